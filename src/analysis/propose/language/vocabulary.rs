//! The word lists of `vocabulary.toml`, and a sentence as words to look up in them.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use rust_stemmers::{Algorithm, Stemmer};
use serde::{Deserialize, Deserializer};

pub static VOCABULARY: LazyLock<Vocabulary> = LazyLock::new(|| {
    toml_edit::de::from_str(include_str!("vocabulary.toml")).expect("the vocabulary is valid")
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Vocabulary {
    pub filler: WordSet,
    pub common: WordSet,
    pub negations: WordSet,
    pub prepositions: WordSet,
    pub modals: WordSet,
    pub imperatives: WordSet,
    pub non_verbs: WordSet,
    pub errands: WordSet,
    synonyms: Vec<String>,
    pub rivals: Vec<WordSet>,
    pub chatter: Vec<String>,
    pub policy: Vec<String>,
    pub openers: Vec<String>,
    pub requests: Vec<String>,
    pub closers: Vec<String>,
    pub tiers: TierCues,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TierCues {
    pub mechanical: Vec<String>,
    pub whole_change: Vec<String>,
    pub knowledge: Vec<String>,
    pub programs: WordSet,
    pub vague: WordSet,
}

pub struct WordSet(HashSet<String>);

impl WordSet {
    pub fn contains(&self, word: &str) -> bool {
        self.0.contains(word)
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }
}

impl<'de> Deserialize<'de> for WordSet {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(String::deserialize(deserializer)?.split_whitespace().map(String::from).collect()))
    }
}

/// The one term for a word, its inflections and its synonyms.
pub fn normalize_term(word: &str) -> String {
    static SYNONYMS: LazyLock<HashMap<String, String>> = LazyLock::new(|| {
        let lines = VOCABULARY.synonyms.iter().map(|line| line.split(' ').map(stem_word));
        let lines = lines.map(Vec::from_iter);
        lines.flat_map(|line| line.clone().into_iter().map(move |s| (s, line[0].clone()))).collect()
    });
    let stem = stem_word(word);
    SYNONYMS.get(&stem).cloned().unwrap_or(stem)
}

fn stem_word(word: &str) -> String {
    Stemmer::create(Algorithm::English).stem(word).into_owned()
}

/// A sentence in lowercase, with contractions expanded and a space around every word.
pub struct Words(String);

impl Words {
    pub fn new(sentence: &str) -> Self {
        let words: Vec<_> = tokenize(&expand_contractions(sentence)).map(String::from).collect();
        Self(format!(" {} ", words.join(" ")))
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.split_whitespace()
    }

    /// Whether the phrase occurs as whole words, of which the last may be a plural.
    pub fn contains(&self, phrase: &str) -> bool {
        self.0.contains(phrase)
            && self.0.match_indices(phrase).any(|(index, _)| {
                let rest = &self.0[index + phrase.len()..];
                self.0[..index].ends_with(' ') && (rest.starts_with(' ') || rest.starts_with("s "))
            })
    }

    pub fn contains_any(&self, phrases: &[impl AsRef<str>]) -> bool {
        phrases.iter().any(|phrase| self.contains(phrase.as_ref()))
    }
}

pub fn expand_contractions(sentence: &str) -> String {
    let lower = sentence.to_lowercase().replace('’', "'");
    let lower = lower.replace("can't", "cannot").replace("won't", "will not");
    lower.replace("n't", " not").replace("cannot", "cannot not").replace("dont ", "do not ")
}

/// Words, with `console.log`, `src/gen` and `follow-up` each kept whole.
pub fn tokenize(text: &str) -> impl Iterator<Item = &str> {
    let joins = |c: char| matches!(c, '.' | '/' | '-' | '_' | '\'');
    let words = text.split(move |c: char| !c.is_alphanumeric() && !joins(c));
    let words = words.map(move |word| word.trim_matches(joins));
    words.filter_map(|word| word.split('\'').next()).filter(|word| !word.is_empty())
}
