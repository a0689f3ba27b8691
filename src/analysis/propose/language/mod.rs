//! English heuristics that distinguish rules from other comments, and paraphrases from opposites.

mod meaning;
mod vocabulary;

pub use self::meaning::{Meaning, TermId};
pub use self::vocabulary::{VOCABULARY, Words};

/// The contents of the sentence's code spans.
pub fn list_code_spans(sentence: &str) -> impl Iterator<Item = &str> {
    sentence.split('`').skip(1).step_by(2).filter(|span| !span.is_empty())
}
