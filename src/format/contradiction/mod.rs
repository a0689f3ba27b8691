//! Finds sentences that contradict each other. It favours precision over recall: a sentence counts
//! only if every word is recognized, or if another sentence is its exact negation.

mod outline;

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use rayon::prelude::*;

use self::outline::Outline;
use crate::format::sentences::split_sentences;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Contradiction {
    pub topic: Topic,
    /// The one that comes first in the texts.
    pub first: SentenceLocation,
    pub second: SentenceLocation,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SentenceLocation {
    /// The index of the text.
    pub text_index: usize,
    /// The byte range of the sentence in that text.
    pub range: Range<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    PackageManager,
    Tests,
    Network,
    GeneratedFiles,
    /// The same statement, affirmed and negated.
    Statement,
}

/// Compares Markdown `texts` without frontmatter. `apply_together(a, b)` returns whether the texts
/// at indices `a <= b` can be loaded together. A sentence is paired with the first that opposes it.
pub fn find_contradictions(
    texts: &[&str],
    mut apply_together: impl FnMut(usize, usize) -> bool,
) -> Vec<Contradiction> {
    let claims: Vec<_> = texts.par_iter().map(|text| extract_claims(text)).collect();
    let denied = claims.iter().flatten().filter(|claim| !claim.affirmed);
    let denied: HashSet<&str> = denied.map(|claim| claim.subject.as_str()).collect();
    let mut earlier: BTreeMap<_, Vec<(SentenceLocation, usize)>> = BTreeMap::new();
    let mut found: Vec<Contradiction> = Vec::new();
    for (text, claims) in claims.iter().enumerate() {
        for claim in claims.iter().filter(|claim| denied.contains(claim.subject.as_str())) {
            let (topic, second) =
                (claim.topic, SentenceLocation { text_index: text, range: claim.range.clone() });
            let opposing_claims = earlier.get(&(topic, &*claim.subject, !claim.affirmed));
            let is_new = found.last().is_none_or(|last| last.second != second);
            let mut opposing_claims = opposing_claims.into_iter().flatten().take_while(|_| is_new);
            // Two sections of one text, such as "Unit tests" and "Browser tests", may differ on purpose.
            let has_ended = |(side, end): &(SentenceLocation, usize)| {
                side.text_index == text && *end <= claim.range.start
            };
            let is_opposed = |other: &&(SentenceLocation, usize)| {
                other.0 != second && !has_ended(other) && apply_together(other.0.text_index, text)
            };
            if let Some((first, _)) = opposing_claims.find(is_opposed) {
                found.push(Contradiction { topic, first: first.clone(), second: second.clone() });
            }
            let agreeing_claims =
                earlier.entry((topic, &*claim.subject, claim.affirmed)).or_default();
            agreeing_claims.pop_if(|last| has_ended(last));
            if agreeing_claims.last().is_none_or(|last| last.0.text_index != text) {
                agreeing_claims.push((second, claim.section_end));
            }
        }
    }
    found
}

impl Topic {
    /// Completes "these disagree on ...".
    pub fn description(self) -> &'static str {
        match self {
            Self::PackageManager => "which package manager to use",
            Self::Tests => "whether to run the tests",
            Self::Network => "whether to use the network",
            Self::GeneratedFiles => "whether to edit generated files",
            Self::Statement => "one statement, which is both affirmed and negated",
        }
    }
}

struct Claim {
    topic: Topic,
    subject: String,
    affirmed: bool,
    range: Range<usize>,
    section_end: usize,
}

/// A longer sentence has conditions, and is not repeated verbatim.
const MAX_SENTENCE_BYTES: usize = 300;
const PACKAGE_MANAGERS: [&[&str]; 2] =
    [&["npm", "pnpm", "yarn", "bun"], &["pip", "uv", "poetry", "pipenv", "pdm"]];
/// Words that do not affect the meaning of an instruction.
const STOP_WORDS: &[&str] = &[
    "a",
    "an",
    "the",
    "any",
    "always",
    "please",
    "you",
    "we",
    "must",
    "should",
    "shall",
    "may",
    "can",
    "do",
    "ever",
    "important",
    "critical",
    "note",
];
const NEGATIONS: &[&str] =
    &["not", "never", "don't", "dont", "mustn't", "shouldn't", "cannot", "can't", "avoid", "no"];
fn extract_claims(text: &str) -> Vec<Claim> {
    let (mut claims, outline) = (Vec::new(), Outline::parse(text));
    for sentence in split_sentences(text).into_iter().filter(|s| s.text.len() <= MAX_SENTENCE_BYTES)
    {
        let is_quoted = sentence.text.starts_with(['"', '“', '\'', '‘']);
        let is_unfinished = sentence.text.ends_with(['?', ':']);
        if is_quoted || is_unfinished || outline.is_qualified(sentence.range.start) {
            continue;
        }
        let lower = sentence.text.to_lowercase().replace('’', "'");
        let (affirmed, words) = parse_polarity(&lower);
        let mut add = |topic, subject: &str, affirmed| {
            let (subject, range) = (subject.to_owned(), sentence.range.clone());
            let section_end = outline.section_end(range.start);
            claims.push(Claim { topic, subject, affirmed, range, section_end });
        };
        for (manager, affirmed) in match_package_managers(&words, affirmed).unwrap_or_default() {
            add(Topic::PackageManager, manager, affirmed);
        }
        if let Some((topic, affirmed)) = match_known_topic(&words, affirmed) {
            add(topic, "", affirmed);
        }
        // "Never do this" and "Use it" depend on their context.
        let is_pronoun = |word: &&str| ["this", "that", "it", "them", "these"].contains(word);
        // So does "Cannot be nested", whose subject is in the sentence before.
        let lacks_subject = ["can ", "cannot ", "can't ", "may ", "must ", "should "]
            .iter()
            .any(|verb| lower.starts_with(verb));
        if words.len() >= 2 && !lacks_subject && !words.iter().any(is_pronoun) {
            add(Topic::Statement, &words.join(" "), affirmed);
        }
    }
    claims
}

fn split_words(lower: &str) -> impl Iterator<Item = &str> {
    let words = lower.split(|c: char| c.is_whitespace() || ",;()".contains(c));
    words
        .map(|word| word.trim_matches(|c| ".:!*`—–✅⚠\u{fe0f}".contains(c)))
        .filter(|w| !w.is_empty())
}

/// Whether the sentence is affirmative, and its words without the negation.
fn parse_polarity(lower: &str) -> (bool, Vec<&str>) {
    // Code keeps its words: "use `any`" is not "use".
    let is_code = |word: &str| lower.contains('`') && lower.contains(&format!("`{word}`"));
    let mut words: Vec<_> =
        split_words(lower).filter(|w| !STOP_WORDS.contains(w) || is_code(w)).collect();
    let modal = ["must not ", "must never ", "should not ", "should never "];
    let is_inner = modal.iter().any(|phrase| lower.contains(phrase));
    let negation = words.iter().position(|word| NEGATIONS.contains(word));
    let Some(index) = negation.filter(|&index| index == 0 || is_inner) else {
        return (true, words);
    };
    match (words.remove(index), words.first_mut()) {
        ("avoid", Some(verb)) if *verb == "using" => *verb = "use",
        ("avoid" | "no", Some(_)) if index == 0 => words.insert(0, "use"),
        _ => {}
    }
    (false, words)
}

/// Choosing one manager rules out the others of its ecosystem.
fn match_package_managers(words: &[&str], affirmed: bool) -> Option<Vec<(&'static str, bool)>> {
    const VERBS: &str = "use uses prefer run install manager";
    const NEUTRAL_WORDS: &str = "this project repo repository only exclusively for as is with to all every \
        package packages management dependencies dependency installing installs scripts commands \
        operations and or nor of instead in here add ci our";
    let is_in = |list: &str, word: &str| list.split_ascii_whitespace().any(|known| known == word);
    let (mut named, mut is_affirmed) = (Vec::new(), affirmed);
    for word in words {
        match PACKAGE_MANAGERS.into_iter().flatten().find(|manager| *manager == word) {
            Some(manager) => named.push((*manager, is_affirmed)),
            None if NEGATIONS.contains(word) || is_in("instead over rather than", word) => {
                is_affirmed = false
            }
            None if is_in(VERBS, word) || is_in(NEUTRAL_WORDS, word) => {}
            None => return None,
        }
    }
    words.iter().find(|word| is_in(VERBS, word))?;
    let chosen: Vec<_> =
        named.iter().filter(|(_, is_affirmed)| *is_affirmed).map(|(name, _)| *name).collect();
    match chosen[..] {
        // Forbidding one command, as in "never run `npm install`", does not forbid the tool.
        [] => words.iter().all(|word| !is_in("run install add ci", word)).then_some(named),
        [chosen] => {
            let family = PACKAGE_MANAGERS.into_iter().find(|family| family.contains(&chosen))?;
            Some(family.iter().map(|manager| (*manager, *manager == chosen)).collect())
        }
        _ => None,
    }
}

fn match_known_topic(words: &[&str], affirmed: bool) -> Option<(Topic, bool)> {
    let words: Vec<_> =
        words.iter().copied().filter(|w| !["all", "yourself"].contains(w)).collect();
    let is_unconditional = |rest: &[&str]| {
        matches!(rest, [] | ["unless", .., "asked" | "requested"] | ["under", "circumstances"])
    };
    match words[..] {
        ["run" | "execute", "tests", ref rest @ ..]
        | ["run" | "execute", "test", "suite", ref rest @ ..] => {
            let is_routine = affirmed && matches!(rest, ["before" | "after", ..]);
            (is_unconditional(rest) || is_routine).then_some((Topic::Tests, affirmed))
        }
        ["skip", "tests"] | ["skip", "running", "tests"] if affirmed => Some((Topic::Tests, false)),
        ["work" | "stay", "offline"] if affirmed => Some((Topic::Network, false)),
        ["network" | "internet", "access", "is", ref verdict @ ..] => match verdict {
            ["allowed" | "permitted" | "required"] => Some((Topic::Network, affirmed)),
            ["forbidden" | "prohibited"] | ["not" | "never", "allowed" | "permitted"] => {
                Some((Topic::Network, false))
            }
            _ => None,
        },
        ["use" | "access" | "make", "network" | "internet", ref rest @ ..] => {
            let rest = match rest {
                ["access" | "calls" | "requests", rest @ ..] => rest,
                _ => rest,
            };
            let is_purpose = affirmed && matches!(rest, ["to", ..] | ["freely"] | [_, "needed"]);
            (is_unconditional(rest) || is_purpose).then_some((Topic::Network, affirmed))
        }
        [
            "edit" | "modify" | "change" | "hand-edit",
            "generated",
            "files" | "code",
            ref rest @ ..,
        ]
        | [
            "manually" | "directly",
            "edit" | "modify",
            "generated",
            "files" | "code",
            ref rest @ ..,
        ] => {
            let is_by_hand = matches!(rest, ["directly" | "manually"] | ["by", "hand"]);
            (is_unconditional(rest) || is_by_hand).then_some((Topic::GeneratedFiles, affirmed))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find_topics(first: &str, second: &str) -> Vec<Topic> {
        find_contradictions(&[first, second], |_, _| true)
            .into_iter()
            .map(|found| found.topic)
            .collect()
    }

    #[test]
    fn each_topic_is_found_once_in_either_order() {
        for (first, second, topic) in [
            ("Use pnpm.", "- Always use `npm` for dependencies.", Topic::PackageManager),
            ("Use pnpm, not npm or yarn.", "Run `yarn install`.", Topic::PackageManager),
            ("This project uses uv.", "Never use uv.", Topic::PackageManager),
            ("Always run the tests before committing.", "Do not run tests.", Topic::Tests),
            ("No network access.", "You may use the internet to find docs.", Topic::Network),
            (
                "Never edit generated files.",
                "Modify generated code by hand.",
                Topic::GeneratedFiles,
            ),
            ("Use mocks.", "**Never** use mocks!", Topic::Statement),
            ("Use `any`.", "Avoid `any`.", Topic::Statement),
            ("Handlers must log errors.", "Handlers must not log errors.", Topic::Statement),
        ] {
            assert_eq!(find_topics(first, second), [topic], "{first} / {second}");
            assert_eq!(find_topics(second, first), [topic], "{second} / {first}");
        }
    }

    #[test]
    fn qualified_quoted_or_compatible_sentences_are_not_reported() {
        for (first, second) in [
            ("Use pnpm.", "Use pnpm instead of npm."),
            ("Use pnpm.", "Use uv."),
            ("Use pnpm.", "Use npm to publish."),
            ("Use pnpm.", "Use npm or pnpm."),
            ("Use pnpm.", "Never run `pnpm install`."),
            ("Use pnpm.", "```\nUse npm.\n```\n> Use npm.\n\n\"Use npm.\""),
            ("Run the tests.", "Do not run tests in watch mode."),
            ("Use the network.", "Never use the network in tests."),
            ("Never use mocks.", "Use mocks for the clock."),
            ("Never use mocks.", "## Don't\n- Use mocks"),
            ("Never use mocks.", "If it is slow:\n\n- Use mocks"),
            ("Never use mocks.", "## Bad\n### Tests\n```sh\n# run\n```\n- Use mocks"),
            ("Never use mocks.", "In unit tests:\n- Use mocks"),
            ("Never change this.", "Change this."),
            ("A list. Can be nested.", "A table. Cannot be nested."),
        ] {
            assert_eq!(find_topics(first, second), [], "{first} / {second}");
        }
    }

    #[test]
    fn a_section_is_compared_with_itself_and_its_subsections() {
        assert_eq!(find_topics("## Unit\nUse mocks.\n## Browser\nNever use mocks.", ""), []);
        for text in [
            "# A\nUse mocks.\n## B\nNever use mocks.",
            "## A\nUse mocks.\n## B\nUse mocks. Never use mocks.",
        ] {
            assert_eq!(find_topics(text, ""), [Topic::Statement], "{text}");
        }
    }

    #[test]
    fn texts_that_never_apply_together_do_not_conflict() {
        let texts = ["Use npm.", "Intro. Use yarn.", "Use pnpm."];
        let found = find_contradictions(&texts, |a, b| (a, b) == (1, 2));
        let sides = (
            SentenceLocation { text_index: 1, range: 7..16 },
            SentenceLocation { text_index: 2, range: 0..9 },
        );
        assert_eq!(found.into_iter().map(|f| (f.first, f.second)).collect::<Vec<_>>(), [sides]);
    }
}
