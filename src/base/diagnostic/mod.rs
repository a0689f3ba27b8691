//! The diagnostic type for all invalid input. `report` formats it.

mod code;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use self::code::DiagnosticCode;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Info,
    Warning,
    Error,
}

/// An error, warning or notice, with its locations and the next step.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub severity: Severity,
    /// The name of a [`DiagnosticCode`], such as `path-collision`.
    pub code: &'static str,
    pub message: String,
    pub labels: Vec<Label>,
    pub help: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label {
    pub location: Location,
    pub message: String,
}

/// A file path, with an excerpt if the line is known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// Relative to the project root.
    pub path: String,
    pub excerpt: Option<Excerpt>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Excerpt {
    /// 1-based.
    pub line: usize,
    /// 1-based, in characters.
    pub column: usize,
    pub text: String,
    /// A byte range of `text`.
    pub highlight: Range<usize>,
}

impl Diagnostic {
    pub fn new(severity: Severity, code: DiagnosticCode, message: impl Into<String>) -> Self {
        Self {
            severity,
            code: code.as_str(),
            message: message.into(),
            labels: Vec::new(),
            help: None,
        }
    }

    pub fn error(code: DiagnosticCode, message: impl Into<String>) -> Self {
        Self::new(Severity::Error, code, message)
    }

    pub fn warning(code: DiagnosticCode, message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, code, message)
    }

    #[must_use]
    pub fn at(self, location: Location) -> Self {
        self.label(location, "")
    }

    #[must_use]
    pub fn label(mut self, location: Location, message: impl Into<String>) -> Self {
        let message = message.into();
        self.labels.push(Label { location, message });
        self
    }

    #[must_use]
    pub fn help(mut self, next_step: impl Into<String>) -> Self {
        self.help = Some(next_step.into());
        self
    }

    #[must_use]
    pub(crate) fn with_code(self, code: DiagnosticCode) -> Self {
        Self { code: code.as_str(), ..self }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl Location {
    pub fn file(path: impl ToString) -> Self {
        Self { path: path.to_string(), excerpt: None }
    }

    /// The same line and column, without the line's text.
    #[must_use]
    pub fn unquoted(mut self) -> Self {
        self.excerpt.iter_mut().for_each(|e| (e.text, e.highlight) = Default::default());
        self
    }

    /// The line of `text` on which the byte range `span` starts, with its secrets masked.
    pub fn span(path: impl ToString, text: &str, span: Range<usize>) -> Self {
        // Bounds the excerpt, since a minified file is one long line.
        const CONTEXT_BYTES: usize = 120;
        let start = text.floor_char_boundary(span.start);
        let line_start = text[..start].rfind('\n').map_or(0, |offset| offset + 1);
        let line_end = text[start..].find('\n').map_or(text.len(), |offset| start + offset);
        let excerpt_start =
            line_start.max(text.floor_char_boundary(start.saturating_sub(CONTEXT_BYTES)));
        let excerpt_end = line_end.min(text.floor_char_boundary(start + CONTEXT_BYTES));
        let end = text.floor_char_boundary(span.end).clamp(start, excerpt_end);
        let excerpt = Excerpt {
            line: memchr::memchr_iter(b'\n', &text.as_bytes()[..start]).count() + 1,
            column: text[line_start..start].chars().count() + 1,
            text: crate::base::secret::mask_range(text, excerpt_start..excerpt_end),
            highlight: start - excerpt_start..end - excerpt_start,
        };
        Self { path: path.to_string(), excerpt: Some(excerpt) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn span_excerpt_is_its_first_line() {
        let excerpt = Location::span("a.md", "one\né two\nthree", 7..99).excerpt;
        let expected = Excerpt { line: 2, column: 3, text: "é two".into(), highlight: 3..6 };
        assert_eq!(excerpt, Some(expected));
    }
}
