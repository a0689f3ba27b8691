//! Merges bodies by `##` section. Every section remembers its file.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::text_file::TextFile;
use crate::base::diagnostic::{Diagnostic, DiagnosticCode};
use crate::base::text;
use crate::format::markdown;
use crate::model::output::Origin;
use crate::model::{Body, BodyPart, Document};

#[derive(Clone, Debug)]
pub(super) struct Section {
    /// `None` for the text before the first heading.
    pub heading: Option<String>,
    pub file: Arc<TextFile>,
    pub range: Range<usize>,
    pub change: Change,
    /// Rises with each layer.
    pub layer: usize,
}

/// What the latest merge did to a section.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Change {
    Kept,
    Replaced,
    Added,
}

impl Section {
    pub fn text(&self) -> &str {
        &self.file.text[self.range.clone()]
    }

    /// Headings match without regard to case or spacing.
    fn key(&self) -> Option<String> {
        self.heading.as_ref().map(|heading| heading.to_lowercase().split_whitespace().collect())
    }
}

/// The sections of the body that starts at `start`.
pub(super) fn split(file: &Arc<TextFile>, start: usize) -> Result<Vec<Section>, Diagnostic> {
    let section = |markdown::MarkdownSection { heading, range }| {
        let range = start + range.start..start + range.end;
        Section { heading, file: file.clone(), range, change: Change::Kept, layer: 0 }
    };
    let sections: Vec<_> =
        markdown::split_sections(&file.text[start..]).into_iter().map(section).collect();
    let mut seen = HashMap::new();
    for section in &sections {
        if let Some(first) = seen.insert(section.key(), section) {
            let heading = text::collapse_whitespace(section.heading.as_deref().unwrap_or_default());
            let message = format!("the heading `{heading}` comes twice in a file that is merged");
            return Err(Diagnostic::error(DiagnosticCode::DuplicateHeading, message)
                .label(file.locate(first.range.clone()), "first here")
                .label(file.locate(section.range.clone()), "and again here")
                .help("rename one, or join the two sections"));
        }
    }
    Ok(sections)
}

/// A section replaces its namesake in place, and a new one is appended.
pub(super) fn merge(lower: &mut Vec<Section>, upper: Vec<Section>) {
    let layer = lower.iter().map(|section| section.layer + 1).max().unwrap_or(0);
    let places: HashMap<_, _> = lower.iter().map(Section::key).zip(0..).collect();
    for section in upper {
        match places.get(&section.key()) {
            Some(&at) => lower[at] = Section { change: Change::Replaced, layer, ..section },
            None => lower.push(Section { change: Change::Added, layer, ..section }),
        }
    }
    // Text without a heading would otherwise join the section before it.
    lower.sort_by_key(|section| section.heading.is_some());
}

impl Document {
    pub(super) fn set_sections(&mut self, sections: &[Section]) {
        (self.body, self.parts) = Default::default();
        self.append(sections.iter().map(|section| (&section.file.origin, section.text())));
    }

    /// Adds texts to the body, each after a blank line and as a part of its own.
    pub(super) fn append<'a>(&mut self, texts: impl Iterator<Item = (&'a Origin, &'a str)>) {
        let mut body = self.body.text.to_string();
        for (origin, text) in texts {
            if self.parts.is_empty() && !body.is_empty() {
                self.parts.push(BodyPart { range: 0..body.len(), origin: self.origin.clone() });
            }
            let start = body.len();
            body.extend([if start == 0 { "" } else { "\n" }, &Body::from_text(text).text]);
            match self.parts.last_mut().filter(|last| last.origin == *origin) {
                Some(last) => last.range.end = body.len(),
                None => {
                    self.parts.push(BodyPart { range: start..body.len(), origin: origin.clone() })
                }
            }
        }
        self.body.text = body.into();
    }
}
