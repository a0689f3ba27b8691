//! Identifies the source of a document, an entry or a segment of an output.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::layout::{LOCAL, STANDARDS_PREFIX};

const INLINE_INSTRUCTIONS: &str = "--instructions";

/// A source file: its project path, or `NAME:PATH` inside a named source. `FILE "item"` is one
/// item of that file.
// Lock files and saved plans store only the text, so the kind is derived from it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Origin(Arc<str>);

/// The parsed form of an [`Origin`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OriginKind<'a> {
    /// A path relative to the project root.
    ProjectFile(&'a str),
    /// A file of a named source, or of the built-in source `ruleform`.
    SourceFile { source: &'a str, path: &'a str },
    /// One server, hook, rule or pattern. `file` is the text of its file's origin.
    Item { file: &'a str, item: &'a str },
    /// The argument of `--instructions`.
    InlineInstructions,
    /// Text without a source.
    Empty,
}

impl Origin {
    pub fn new(source: impl Into<Arc<str>>) -> Self {
        Self(source.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The name that plans use, such as `rules/testing.md`.
    pub fn short(&self) -> &str {
        self.0.strip_prefix(STANDARDS_PREFIX).unwrap_or(&self.0)
    }

    pub(crate) fn kind(&self) -> OriginKind<'_> {
        OriginKind::parse(&self.0)
    }

    /// The named source that contains the file or item.
    pub(crate) fn source_name(&self) -> Option<&str> {
        match self.file_kind() {
            OriginKind::SourceFile { source, .. } => Some(source),
            _ => None,
        }
    }

    /// Whether the file or item is in the personal layer.
    pub(crate) fn is_personal(&self) -> bool {
        let OriginKind::ProjectFile(path) = self.file_kind() else { return false };
        path.strip_prefix(LOCAL).is_some_and(|rest| rest.starts_with('/'))
    }

    /// As [`Self::kind`], but for an item it returns the kind of the item's file.
    fn file_kind(&self) -> OriginKind<'_> {
        match self.kind() {
            OriginKind::Item { file, .. } => OriginKind::parse(file),
            kind => kind,
        }
    }
}

impl<'a> OriginKind<'a> {
    fn parse(text: &'a str) -> Self {
        // A source name has no slash or space, so a colon after either is part of a path.
        let is_source_name = |name: &str| !name.is_empty() && !name.contains(['/', ' ']);
        if text.is_empty() {
            Self::Empty
        } else if text == INLINE_INSTRUCTIONS {
            Self::InlineInstructions
        } else if let Some((file, item)) =
            text.strip_suffix('"').and_then(|text| text.split_once(" \""))
        {
            Self::Item { file, item }
        } else if let Some((source, path)) = text.split_once(':')
            && is_source_name(source)
        {
            Self::SourceFile { source, path }
        } else {
            Self::ProjectFile(text)
        }
    }
}

impl From<OriginKind<'_>> for Origin {
    fn from(kind: OriginKind<'_>) -> Self {
        match kind {
            OriginKind::ProjectFile(path) => Self::new(path),
            OriginKind::SourceFile { source, path } => Self::new(format!("{source}:{path}")),
            OriginKind::Item { file, item } => Self::new(format!("{file} \"{item}\"")),
            OriginKind::InlineInstructions => Self::new(INLINE_INSTRUCTIONS),
            OriginKind::Empty => Self::new(""),
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::OriginKind::{Empty, InlineInstructions, Item, ProjectFile, SourceFile};
    use super::*;

    #[test]
    fn every_kind_round_trips_through_its_serialized_text() {
        for (text, kind) in [
            ("", Empty),
            ("--instructions", InlineInstructions),
            (".stdai/standards/a: b.md", ProjectFile(".stdai/standards/a: b.md")),
            ("docs/a \"b\".md", ProjectFile("docs/a \"b\".md")),
            ("org:rules/a: b.md", SourceFile { source: "org", path: "rules/a: b.md" }),
            ("org:mcp.json \"db\"", Item { file: "org:mcp.json", item: "db" }),
            ("ignore \"a \"b:c\"\"", Item { file: "ignore", item: "a \"b:c\"" }),
        ] {
            let json = serde_json::to_value(Origin::from(kind)).unwrap();
            assert_eq!(json, text);
            assert_eq!(serde_json::from_value::<Origin>(json).unwrap().kind(), kind);
        }
    }

    #[test]
    fn accessors_use_the_file_of_an_item() {
        for (text, source_name, is_personal) in [
            ("org:permissions.json \"Bash(git:*)\"", Some("org"), false),
            (".stdai/local/permissions.json \"Bash(git:*)\"", None, true),
            (".stdai/local/rules/a:b.md", None, true),
            (".stdai/locale.md", None, false),
            ("org:.stdai/local/a.md", Some("org"), false),
        ] {
            let origin = Origin::new(text);
            assert_eq!((origin.source_name(), origin.is_personal()), (source_name, is_personal));
        }
    }
}
