//! Markdown files as evidence: context files, checks and the contributor documentation.

use super::{Evidence, EvidenceKind};
use crate::format::sentences::split_sentences;

#[derive(Clone, Debug)]
pub struct MarkdownFile {
    pub kind: EvidenceKind,
    pub path: String,
    /// The whole file, with LF line ends.
    pub text: String,
    /// The byte offset of the text after the frontmatter.
    pub body: usize,
    pub globs: Vec<String>,
    /// False for a file from a remote source.
    pub is_editable: bool,
    /// A verifier that has no `covered_by` yet.
    pub is_linkable: bool,
}

impl MarkdownFile {
    pub fn new(kind: EvidenceKind, path: impl Into<String>, text: impl Into<String>) -> Self {
        let (path, text) = (path.into(), text.into());
        let body = crate::format::frontmatter::parse(&text).map_or(0, |parsed| parsed.body_start);
        Self { kind, path, text, body, globs: Vec::new(), is_editable: true, is_linkable: false }
    }

    /// Returns one item for each sentence, identified by its line number.
    pub fn extract_evidence(&self) -> Vec<Evidence> {
        let (mut line, mut offset, mut sentence_number) = (1, 0, 0);
        let found = split_sentences(&self.text[self.body..]).into_iter().map(|sentence| {
            let range = self.body + sentence.range.start..self.body + sentence.range.end;
            let newline_count = self.text[offset..range.start].matches('\n').count();
            (line, offset) = (line + newline_count, range.start);
            sentence_number = if newline_count == 0 { sentence_number + 1 } else { 1 };
            let suffix =
                if sentence_number > 1 { format!(".{sentence_number}") } else { String::new() };
            let evidence =
                Evidence::new(self.kind, format!("{}:{line}{suffix}", self.path), sentence.text);
            Evidence { path: Some(self.path.clone()), range, ..evidence }
        });
        found.collect()
    }
}
