//! A decoded source file, and the problems found in it.

use std::ops::Range;

use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location, Severity};
use crate::base::text;
use crate::model::OriginKind;
use crate::model::output::Origin;

/// Finding a line takes a pass over the text, so later problems name only the file.
const EXCERPTS_PER_FILE: usize = 100;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct TextFile {
    pub origin: Origin,
    pub text: String,
}

/// Collects the problems of one file.
#[derive(Debug)]
pub(super) struct Problems<'a> {
    file: &'a TextFile,
    pub found: Vec<Diagnostic>,
}

impl TextFile {
    pub fn decode(origin: Origin, bytes: &[u8]) -> Result<Self, Diagnostic> {
        let Some(text) = text::decode(bytes) else {
            let message = format!("{origin} is not UTF-8, nor UTF-16 with a byte-order mark");
            let error = Diagnostic::error(DiagnosticCode::InvalidEncoding, message)
                .help("save it as UTF-8");
            return Err(error.at(Location::file(origin)));
        };
        // A lone CR ends a line in Markdown and YAML too.
        let text = if text.contains('\r') { text.replace('\r', "\n") } else { text };
        Ok(Self { origin, text })
    }

    /// Text from the command line.
    pub fn inline(text: &str) -> Self {
        Self { origin: OriginKind::InlineInstructions.into(), text: text.into() }
    }

    pub fn locate(&self, span: Range<usize>) -> Location {
        Location::span(&self.origin, &self.text, span)
    }

    pub fn problems(&self) -> Problems<'_> {
        Problems { file: self, found: Vec::new() }
    }
}

impl Problems<'_> {
    pub fn add(&mut self, span: Option<Range<usize>>, diagnostic: Diagnostic) {
        let location = match span.filter(|_| self.found.len() < EXCERPTS_PER_FILE) {
            Some(span) => self.file.locate(span),
            None => Location::file(&self.file.origin),
        };
        self.found.push(diagnostic.at(location));
    }

    /// The value, or `None` once its error is recorded.
    pub fn check<T>(
        &mut self,
        span: Option<Range<usize>>,
        result: Result<T, Diagnostic>,
    ) -> Option<T> {
        result.map_err(|diagnostic| self.add(span, diagnostic)).ok()
    }
}

pub(super) fn unknown_key(severity: Severity, key: &str) -> Diagnostic {
    Diagnostic::new(severity, DiagnosticCode::UnknownKey, format!("unknown key `{key}`"))
}
