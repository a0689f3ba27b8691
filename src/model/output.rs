//! The result of rendering and the input of planning: the desired files, as segments with origins.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use super::origin::Origin;
use crate::base::path::ProjectPath;
use crate::format::editor::EntryAddress;

/// A target's canonical name, such as `claude-code`.
pub type TargetName = Arc<str>;

/// All outputs and notes rendered from the sources.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RenderResult {
    /// Sorted by path, and free of collisions.
    pub outputs: Vec<Output>,
    pub notes: Vec<Note>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Output {
    pub path: ProjectPath,
    /// The targets that it is written for, sorted.
    pub targets: Vec<TargetName>,
    /// Targets that need it only because a file of theirs imports it. `--target` counts them.
    pub importers: Vec<TargetName>,
    /// Whether it is from the personal layer, and so excluded from git and the lock file.
    pub personal: bool,
    pub content: Content,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    /// A fully managed file: the concatenation of its segments.
    File { segments: Vec<Segment>, executable: bool },
    /// Managed entries in a file that the user also edits. The path's extension determines the
    /// format.
    Entries(Vec<ManagedEntry>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Segment {
    /// `None` for text without a single source, such as a manifest's heading.
    pub origin: Option<Origin>,
    pub kind: SegmentKind,
    pub bytes: Arc<[u8]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SegmentKind {
    /// Markers, headings and blank lines.
    #[serde(rename = "frame")]
    Boilerplate,
    /// Frontmatter, or a whole TOML, YAML or JSON document.
    Fields,
    /// A document's text.
    Body,
    /// A manifest line that says when to read a file.
    Pointer,
    /// A supporting file, byte for byte.
    Copy,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ManagedEntry {
    pub slot: EntryAddress,
    /// A string for [`EntryAddress::Block`].
    pub value: Value,
    /// The label in a plan, such as `server "docs"`.
    pub label: String,
    pub origin: Option<Origin>,
    pub targets: Vec<TargetName>,
}

/// A difference between the sources and what a target receives. One note covers many documents.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Note {
    pub target: TargetName,
    pub kind: NoteKind,
    /// One sentence, with the cause, that applies to all of `origins`.
    pub message: String,
    pub origins: Vec<Origin>,
}

/// Ordered from most to least severe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum NoteKind {
    Missing,
    Leaked,
    Doubled,
    Widened,
    Pointer,
    /// A new file makes the agent stop reading a hand-written one.
    Hidden,
    /// A size limit of the agent is exceeded.
    Limit,
    /// The agent does not support a field, placeholder or variable.
    Unsupported,
    /// The closest supported feature replaces one that the agent lacks.
    Fallback,
}

impl NoteKind {
    /// Whether `--strict-delivery` fails on it.
    pub fn is_delivery_fault(self) -> bool {
        self <= Self::Limit
    }
}

impl Output {
    pub fn new(path: ProjectPath, targets: Vec<TargetName>, content: Content) -> Self {
        Self { path, targets, importers: Vec::new(), personal: false, content }
    }

    /// `outputs` must be sorted by path.
    pub fn find_by_path<'a>(outputs: &'a [Self], path: &str) -> Option<&'a Self> {
        let index = outputs.binary_search_by(|output| output.path.as_str().cmp(path)).ok()?;
        Some(&outputs[index])
    }
}

impl Content {
    pub fn from_segments(segments: Vec<Segment>) -> Self {
        Self::File { segments, executable: false }
    }
}

impl Segment {
    pub fn from_text(
        origin: Option<&Origin>,
        role: SegmentKind,
        text: impl Into<Arc<str>>,
    ) -> Self {
        Self { origin: origin.cloned(), kind: role, bytes: text.into().into() }
    }

    pub fn concat_bytes(segments: &[Self]) -> Vec<u8> {
        let parts: Vec<&[u8]> = segments.iter().map(|segment| &*segment.bytes).collect();
        parts.concat()
    }
}
