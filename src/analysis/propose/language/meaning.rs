//! The weighted terms of a sentence, each with its polarity: required, forbidden or neutral.

use std::collections::{BTreeMap, HashSet};
use std::sync::LazyLock;

use super::list_code_spans;
use super::vocabulary::{VOCABULARY, expand_contractions, normalize_term, tokenize};

/// Replacements for phrases that negate the rest of a clause, or only appear to.
const PHRASE_REWRITES: [(&str, &str); 13] = [
    (" instead of ", ", not "),
    (" rather than ", ", not "),
    (" in favor of ", ", "),
    (" in favour of ", ", "),
    ("not forget", ""),
    ("pull request", "pr"),
    ("package manager", ""),
    ("personal data", "pii"),
    (" but ", ", "),
    (" so ", ", so "),
    (" because ", ", because "),
    (" since ", ", since "),
    (" - ", ", "),
];
/// A clause that starts with one of these gives a reason, and has no polarity.
const REASONS: [&str; 10] =
    ["so", "because", "since", "it", "that", "this", "they", "which", "as", "otherwise"];
/// The negations that a preceding negation cancels.
const REVERSALS: [&str; 6] = ["without", "remove", "drop", "delete", "avoid", "stop"];
const COMMON_WEIGHT: f32 = 0.45;
/// The terms of a reason weigh less than those of the rule.
const REASON_WEIGHT: f32 = 0.5;
const KNOWN_RULE_WEIGHT: f32 = 2.0;

/// A term's hash. Comparing terms is most of the work, and numbers compare faster than text.
pub type TermId = u64;

fn hash_term(term: &str) -> TermId {
    // FNV-1a, which is the same on every machine.
    term.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    })
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Meaning {
    terms: BTreeMap<TermId, Term>,
    /// Whether the first clause with a polarity is negative.
    forbids: bool,
    /// What follows "use" or "prefer".
    choice: Option<String>,
    /// The words and numbers asked for that exclude others: the line of `rivals`, and the word.
    picks: Vec<(usize, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Term {
    weight: f32,
    /// 2 is required and -2 forbidden; 1 and -1 are their circumstances; 0 is neutral.
    polarity: i8,
}

impl Meaning {
    pub fn parse(sentence: &str) -> Self {
        let mut text = format!(" {} ", expand_contractions(sentence));
        for (phrase, plain) in PHRASE_REWRITES {
            if text.contains(phrase) {
                text = text.replace(phrase, plain);
            }
        }
        if text.contains("prefer") {
            let to_other = text.starts_with(" prefer ") && !text.contains(" prefer to ");
            let turn = if to_other && !text.contains(" over ") && !text.contains(',') {
                " to "
            } else {
                " over "
            };
            text = text.replacen(turn, ", not ", 1);
        }
        if text.contains(" replace ") {
            text = text.replacen(" replace ", " not ", 1).replacen(" with ", ", use ", 1);
        }
        let names = list_code_spans(&text).filter(|span| !span.contains(' '));
        let code: HashSet<_> =
            names.map(|name| name.trim_start_matches('.').trim_end_matches("()")).collect();
        let mut meaning = Self::default();
        let clauses = text.split([',', ';', '—']).flat_map(|clause| clause.split(": "));
        for clause in clauses {
            meaning.parse_clause(&tokenize(clause).collect::<Vec<_>>(), &code);
        }
        meaning
    }

    fn parse_clause(&mut self, clause: &[&str], code: &HashSet<&str>) {
        let words = &*VOCABULARY;
        let has_polarity = self.terms.values().any(|term| term.polarity != 0);
        let is_reason = has_polarity && clause.first().is_some_and(|word| REASONS.contains(word));
        let is_passive_ban = clause.ends_with(&["not", "allowed"])
            || (clause.len() > 2
                && clause.last().is_some_and(|word| words.negations.contains(word)));
        let subject = clause.iter().position(|word| words.modals.contains(word)).unwrap_or(0);
        let (mut polarity, mut previous) = (if is_passive_ban { -2_i8 } else { 2 }, "");
        for (index, &word) in clause.iter().enumerate() {
            let is_code = code.contains(word);
            if !is_reason && polarity > 0 && index >= subject {
                self.record_exclusive_choice(word);
            }
            if words.negations.contains(word) && !is_code {
                // "Do not merge without tests" asks for tests, and "never remove" for keeping.
                let is_double = polarity < 0 && !is_passive_ban && REVERSALS.contains(&word);
                polarity = if is_double { 2 } else { -2 };
            } else if words.prepositions.contains(word) && !is_code {
                polarity =
                    if words.negations.contains(previous) { polarity } else { polarity.signum() };
            } else if is_code || !words.filler.contains(word) {
                let polarity = if is_reason || index < subject { 0 } else { polarity };
                if polarity == 2 && matches!(previous, "use" | "prefer") {
                    self.choice.get_or_insert_with(|| word.to_owned());
                }
                self.add_word(word, polarity, if is_reason { REASON_WEIGHT } else { 1.0 }, is_code);
            }
            previous = word;
        }
    }

    fn record_exclusive_choice(&mut self, word: &str) {
        let rivals = &VOCABULARY.rivals;
        let is_number = word.starts_with(|c: char| c.is_ascii_digit());
        let line = rivals.iter().position(|line| line.contains(word));
        if let Some(line) = line.or(is_number.then_some(rivals.len())) {
            self.picks.push((line, word.to_owned()));
        }
    }

    fn add_word(&mut self, word: &str, polarity: i8, share: f32, is_code: bool) {
        static COMMON: LazyLock<HashSet<String>> =
            LazyLock::new(|| VOCABULARY.common.iter().map(normalize_term).collect());
        if polarity != 0 && self.terms.values().all(|term| term.polarity == 0) {
            self.forbids = polarity < 0;
        }
        let parts = word.split(|c| c == '-' && !is_code).filter(|part| part.chars().count() > 1);
        for name in parts.map(normalize_term) {
            let weight = share * if COMMON.contains(&name) { COMMON_WEIGHT } else { 1.0 };
            let known = self.terms.entry(hash_term(&name)).or_insert(Term { weight, polarity });
            // "Prefer named exports over default exports" is neither for nor against exports.
            if known.polarity * polarity < 0 {
                known.polarity = 0;
            }
        }
    }

    /// Adds a heavily weighted term for `rule`, so that sentences that state it are similar.
    pub fn add_known_rule(&mut self, rule: &str) {
        self.terms.insert(
            hash_term(&format!("#{rule}")),
            Term { weight: KNOWN_RULE_WEIGHT, polarity: 2 },
        );
    }

    pub fn terms(&self) -> impl Iterator<Item = TermId> {
        self.terms.keys().copied()
    }

    /// The sum of the term weights. An uncommon word weighs 1.
    pub fn total_weight(&self) -> f32 {
        self.terms.values().map(|term| term.weight).sum()
    }

    /// Whether the terms that `others` lack weigh at most 1.
    pub fn is_within(&self, others: &[&Self]) -> bool {
        let is_own = |name: &TermId| others.iter().all(|other| !other.terms.contains_key(name));
        let own = self
            .terms
            .iter()
            .filter(|(name, term)| is_own(name) && term.weight < KNOWN_RULE_WEIGHT);
        own.map(|(_, term)| term.weight).sum::<f32>() <= 1.0
    }

    /// Returns the polarity of `word`: positive if required, negative if forbidden.
    pub fn get_polarity(&self, word: &str) -> Option<i8> {
        self.terms.get(&hash_term(&normalize_term(word))).map(|term| term.polarity)
    }

    /// What it says to use.
    pub fn choice(&self) -> Option<&str> {
        self.choice.as_deref()
    }

    pub fn forbids(&self) -> bool {
        self.forbids
    }

    /// The cosine similarity of the terms, from 0 to 1, regardless of polarity.
    pub fn similarity(&self, other: &Self) -> f32 {
        let overlap = |(a, b): (Term, Term)| a.weight * b.weight;
        let (count, shared) = self
            .list_shared_terms(other)
            .map(overlap)
            .fold((0, 0.0), |sum, weight| (sum.0 + 1, sum.1 + weight));
        let size = |meaning: &Self| meaning.terms.values().map(|t| t.weight.powi(2)).sum::<f32>();
        // One word in common is a topic, and a rule only if it is all that both say.
        if count == 0 || (count == 1 && self.terms.len() + other.terms.len() > 3 && shared <= 1.0) {
            return 0.0;
        }
        shared / (size(self) * size(other)).sqrt()
    }

    /// Whether the two cannot be one rule, however alike their words are.
    pub fn opposes(&self, other: &Self) -> bool {
        let polarities = || self.list_shared_terms(other).map(|(a, b)| a.polarity * b.polarity);
        polarities().any(|product| product <= -2)
            || (self.forbids != other.forbids && !polarities().any(|product| product >= 2))
            || (self.picks_against(other) && other.picks_against(self))
            || (self.chooses_against(other) && other.chooses_against(self))
    }

    /// Whether the two say much the same words to opposite effect.
    pub fn denies(&self, other: &Self) -> bool {
        let is_turned = self.list_shared_terms(other).any(|(a, b)| a.polarity * b.polarity == -4);
        is_turned && self.is_within(&[other]) && other.is_within(&[self])
    }

    fn picks_against(&self, other: &Self) -> bool {
        let has_rival = |line: usize| other.picks.iter().any(|pick| pick.0 == line);
        self.picks.iter().any(|pick| has_rival(pick.0) && !other.picks.contains(pick))
    }

    fn chooses_against(&self, other: &Self) -> bool {
        self.choice.as_ref().is_some_and(|choice| {
            choice.split('-').all(|part| other.get_polarity(part).is_none())
                && other.get_polarity(choice).is_none()
        })
    }

    fn list_shared_terms<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = (Term, Term)> + 'a {
        self.terms.iter().filter_map(|(name, term)| Some((*term, *other.terms.get(name)?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn opposites_are_told_from_paraphrases() {
        let opposes = |(a, b): &(&str, &str)| Meaning::parse(a).opposes(&Meaning::parse(b));
        let opposites = [
            ("Use default exports.", "Don't use default exports."),
            ("Use pnpm, not npm.", "Use npm instead of pnpm."),
            ("Prefer interfaces over type aliases.", "Prefer type aliases over interfaces."),
            ("Prefer composition to inheritance.", "Prefer inheritance to composition."),
            ("Use tabs for indentation.", "Use spaces for indentation."),
            ("Indent YAML by 2 spaces.", "Indent YAML by 4 spaces."),
            ("Validate input before saving it.", "Validate input after saving it."),
            ("Secrets must be in the env file.", "Secrets must never be in the env file."),
            ("Use jest for unit tests.", "Use vitest for unit tests."),
            ("Remove deprecated fields.", "Never remove deprecated fields."),
            ("Use lodash helpers.", "Lodash helpers are not allowed."),
            ("Replace moment with dayjs.", "Replace dayjs with moment."),
            ("Mock the database in tests.", "You can't mock the database in tests."),
        ];
        assert_eq!(opposites.iter().find(|pair| !opposes(pair)), None);
        let paraphrases = [
            ("Prefer composition to inheritance.", "Avoid inheritance."),
            ("Avoid `unwrap`.", "Use `?` instead of `unwrap`."),
            ("Never merge without tests.", "Every merge needs tests."),
            ("Prefer named exports over default exports.", "No default exports."),
            ("Don't forget to update the changelog.", "Update the changelog."),
        ];
        assert_eq!(paraphrases.iter().find(|pair| opposes(pair)), None);
    }
}
