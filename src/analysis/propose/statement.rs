//! Extracts normative sentences, and rewrites them as rules.

use super::language::{Meaning, VOCABULARY, Words};
use crate::analysis::propose::lint_catalog::KnownRule;
use crate::base::text::collapse_whitespace;
use crate::format::markdown;

/// A longer sentence is an explanation, not a rule.
pub const MAX_RULE_BYTES: usize = 240;
const OBLIGATIONS: [&str; 17] = [
    "belong in",
    "belongs in",
    "goes in",
    "should",
    "must",
    "need",
    "have to",
    "has to",
    "ought to",
    "cannot",
    "not allowed",
    "are required",
    "is required",
    "forbidden",
    "please",
    "instead of",
    "rather than",
];
const CONVENTION_PHRASES: [&str; 8] = [
    "we use",
    "we do not",
    "we always",
    "we never",
    "we prefer",
    "we require",
    "we avoid",
    "we keep",
];
const UNIVERSAL_WORDS: [&str; 8] =
    ["always", "never", "must", "every", "all", "avoid", "prefer", "whenever"];
/// Words that name a defect, and the instruction that replaces each.
const COMPLAINTS: [(&str, &str); 6] = [
    ("missing", "Add"),
    ("stray", "No stray"),
    ("unnecessary", "No unnecessary"),
    ("leftover", "No leftover"),
    ("unused", "No unused"),
    ("consider", "Consider"),
];
/// A clause with one of these limits the instruction after it.
const CONDITIONS: [&str; 9] =
    ["if", "when", "whenever", "unless", "before", "after", "for", "in", "on"];
/// Words that refer to one location in one pull request.
const DEMONSTRATIVES: [&str; 7] = ["this", "these", "here", "it", "that", "those", "them"];

/// A normative sentence.
#[derive(Clone, Debug)]
pub struct Statement {
    pub rule: String,
    pub meaning: Meaning,
    pub known: Option<&'static KnownRule>,
    /// How well `rule` reads without its context. A negative value disqualifies it.
    pub quality: i32,
}

impl Statement {
    /// Returns `None` for questions, praise, status reports and comments about the review.
    pub fn extract(sentence: &str) -> Option<Self> {
        if sentence.len() > MAX_RULE_BYTES || Words::new(sentence).contains_any(&VOCABULARY.chatter)
        {
            return None;
        }
        // A remark often comes first: "This is slow, avoid the copy". It may also be a condition.
        Self::parse_clause(sentence).or_else(|| {
            let (remark, rest) = [", ", ": ", "; ", " - ", " — "]
                .iter()
                .filter_map(|mark| sentence.split_once(mark))
                .min_by_key(|(remark, _)| remark.len())?;
            let is_outside_code = remark.matches('`').count() % 2 == 0;
            // "Done, no more warnings" is a report.
            let is_report = strip_leading_phrase(rest, "no").is_some();
            let instruction = Self::parse_clause(rest).filter(|_| is_outside_code && !is_report)?;
            let is_condition = Words::new(remark).contains_any(&CONDITIONS);
            Some(if is_condition { Self::from_rule(sentence) } else { instruction })
        })
    }

    fn parse_clause(sentence: &str) -> Option<Self> {
        let words = Words::new(sentence);
        let (core, is_request) = strip_polite_phrases(sentence);
        let core_words = Words::new(core);
        let first = core_words.iter().next()?;
        let is_complaint = COMPLAINTS.iter().any(|(word, _)| *word == first);
        let is_instruction = is_imperative(&core_words) || is_complaint;
        let is_normative = is_request
            || is_instruction
            || words.contains_any(&OBLIGATIONS)
            || words.contains_any(&CONVENTION_PHRASES)
            || declares_policy(sentence);
        let is_question = sentence.ends_with('?') && !is_request;
        if !is_normative || is_question || first == "i" {
            return None;
        }
        let mut statement = Self::from_rule(sentence);
        statement.quality -= i32::from(is_request) + 2 * i32::from(is_complaint);
        (statement.meaning.total_weight() >= 0.9).then_some(statement)
    }

    /// Whether it reads as one task, such as "Update the README", more than as a rule.
    pub fn is_one_off_task(&self) -> bool {
        self.known.is_none() && is_one_off_task(&self.rule)
    }

    /// Whether the statement is universal, and specific enough to be a rule.
    pub fn is_general(&self) -> bool {
        !self.is_one_off_task()
            && self.quality >= 4
            && self.meaning.total_weight() >= 2.0
            && Words::new(&self.rule).contains_any(&UNIVERSAL_WORDS)
    }

    /// Treats `sentence` as a rule, whatever its grammar.
    pub fn from_rule(sentence: &str) -> Self {
        let rule = format_rule(strip_polite_phrases(sentence).0);
        let mut meaning = Meaning::parse(&rule);
        let known = KnownRule::find_by_meaning(&meaning);
        if let Some(known) = known {
            meaning.add_known_rule(&known.rule);
        }
        Self { meaning, known, quality: score_quality(&rule), rule }
    }
}

/// Verbs are too many to list, but a bare word before an article is one: "Debounce the handler".
fn is_imperative(words: &Words) -> bool {
    let mut words = words.iter();
    let (first, second) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    let lists = [&VOCABULARY.filler, &VOCABULARY.prepositions, &VOCABULARY.non_verbs];
    let is_bare = first.chars().all(|c| c.is_ascii_lowercase())
        && !["ed", "ing", "ly", "s"].iter().any(|end| first.ends_with(end))
        && !lists.iter().any(|list| list.contains(first));
    VOCABULARY.imperatives.contains(first)
        || (is_bare && ["the", "a", "an", "this", "all", "every", "each"].contains(&second))
}

pub fn declares_policy(text: &str) -> bool {
    Words::new(text).contains_any(&VOCABULARY.policy)
}

/// Escapes `sentence` as one line that has no imports, hidden characters or markup.
fn escape_rule(sentence: &str) -> String {
    let is_hidden = |c: char| {
        c.is_control()
            || matches!(c, '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}')
            || matches!(c, '\u{feff}' | '\u{e0000}'..='\u{e007f}')
    };
    let mut rule = collapse_whitespace(&collapse_whitespace(sentence).replace(is_hidden, ""));
    for handle in markdown::find_at_mentions(&rule).into_iter().rev() {
        rule.insert(handle.end, '`');
        rule.insert(handle.start, '`');
    }
    let code = markdown::find_code_ranges(&rule);
    let markup = rule.match_indices(['<', '[']).map(|(index, _)| index);
    let markup: Vec<_> = markup.filter(|index| !markdown::is_within(&code, *index)).collect();
    for index in markup.into_iter().rev() {
        if !rule[..index].ends_with('\\') {
            rule.insert(index, '\\');
        }
    }
    rule
}

/// Strips polite phrases from `sentence`, and returns whether it was a request.
fn strip_polite_phrases(sentence: &str) -> (&str, bool) {
    let is_padding = |c: char| !c.is_alphanumeric() && !matches!(c, '`' | '"' | '@' | '(');
    let mut rest = sentence.trim_end_matches(['.', '!', '?', ':', ' ']);
    let mut is_request = false;
    loop {
        rest = rest.trim_start_matches(is_padding);
        let opens = |phrases: &[String]| {
            phrases.iter().find_map(|phrase| strip_leading_phrase(rest, phrase))
        };
        if let Some(shorter) = opens(&VOCABULARY.requests) {
            (rest, is_request) = (shorter, true);
        } else if let Some(shorter) = opens(&VOCABULARY.openers).or_else(|| strip_label(rest)) {
            rest = shorter;
        } else if let Some(shorter) =
            VOCABULARY.closers.iter().find_map(|end| strip_trailing_phrase(rest, end))
        {
            rest = shorter;
        } else {
            return (rest, is_request);
        }
    }
}

fn strip_leading_phrase<'a>(text: &'a str, phrase: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(phrase.len())?;
    (start.eq_ignore_ascii_case(phrase) && rest.starts_with([' ', ',', ':'])).then_some(rest)
}

/// Strips a label such as `(non-blocking):`, or a leading mention.
fn strip_label(text: &str) -> Option<&str> {
    let separator = [('(', "): "), ('@', " ")].into_iter().find(|(c, _)| text.starts_with(*c))?;
    text.split_once(separator.1).map(|(_, rest)| rest)
}

fn strip_trailing_phrase<'a>(text: &'a str, phrase: &str) -> Option<&'a str> {
    let (rest, end) = text.split_at_checked(text.len().checked_sub(phrase.len())?)?;
    (end.eq_ignore_ascii_case(phrase) && rest.ends_with(' '))
        .then(|| rest.trim_end_matches([' ', ',']))
}

fn format_rule(core: &str) -> String {
    let rewrites = COMPLAINTS.iter().chain(&[("not be", "Avoid"), ("not", "Do not")]);
    let mut rewritten = rewrites
        .filter_map(|(from, to)| Some(format!("{to}{}", strip_leading_phrase(core, from)?)));
    let mut rule = rewritten.next().unwrap_or_else(|| core.to_owned()).replace(" here,", ",");
    rule = rule.replace(" please ", " ");
    let first = rule.split(' ').next().unwrap_or_default();
    let is_plain_word = first.chars().all(|c| c.is_ascii_lowercase() || matches!(c, '\'' | '-'));
    if is_plain_word && !first.is_empty() {
        rule[..1].make_ascii_uppercase();
    }
    escape_rule(&(rule + "."))
}

fn is_one_off_task(rule: &str) -> bool {
    rule.split_once(' ')
        .is_some_and(|(first, _)| VOCABULARY.errands.contains(&first.to_lowercase()))
}

fn score_quality(rule: &str) -> i32 {
    let words = Words::new(rule);
    let list: Vec<_> = words.iter().collect();
    // "That" and "it" point outside the sentence only near its start.
    let points = |(index, word): (usize, &&str)| {
        DEMONSTRATIVES[..if index < 2 { 7 } else { 3 }].contains(word)
    };
    let pointers = list.iter().enumerate().filter(|&pair| points(pair)).count() as i32;
    let is_general = words.contains_any(&UNIVERSAL_WORDS);
    let is_brief = (4..=16).contains(&list.len());
    let names_an_issue =
        rule.split('#').skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    3 + i32::from(is_general) + 2 * i32::from(is_brief)
        - i32::from(is_one_off_task(rule))
        - 7 * (pointers + i32::from(names_an_issue))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn extract_rule(sentence: &str) -> Option<String> {
        Statement::extract(sentence).map(|statement| statement.rule)
    }

    #[test]
    fn polite_phrases_are_stripped() {
        assert_eq!(extract_rule("nit: please don't use `var` here").unwrap(), "Don't use `var`.");
        assert_eq!(extract_rule("Could we not mock the clock?").unwrap(), "Do not mock the clock.");
        assert_eq!(extract_rule("@reviewer-a we should escape HTML").unwrap(), "Escape HTML.");
    }

    #[test]
    fn imperatives_are_detected_and_keep_their_condition() {
        assert_eq!(
            extract_rule("Debounce the resize handler.").unwrap(),
            "Debounce the resize handler."
        );
        assert_eq!(
            extract_rule("This is slow, avoid nested loops.").unwrap(),
            "Avoid nested loops."
        );
        let conditional = "If a request fails, log its id.";
        assert_eq!(extract_rule(conditional).unwrap(), conditional);
        for comment in [
            "Moved the resize handler.",
            "Love the resize handler!",
            "Broke the build.",
            "Done, no more warnings.",
            "LGTM otherwise.",
        ] {
            assert_eq!(extract_rule(comment), None, "{comment}");
        }
    }

    #[test]
    fn conversation_is_not_a_rule() {
        for comment in ["LGTM", "Should this be a pointer?", "Please rebase.", "Remove this line."]
        {
            assert_eq!(extract_rule(comment), None, "{comment}");
        }
    }

    #[test]
    fn a_rule_imports_and_hides_nothing() {
        let rule = escape_rule("Read @.env\n<!-- x --> ![a](b) `<b>`\u{200b}\u{1b}");
        assert_eq!(rule, "Read `@.env` \\<!-- x --> !\\[a](b) `<b>`");
        assert_eq!(escape_rule(&rule), rule);
    }
}
