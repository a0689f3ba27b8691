//! A validated, merged source document. It contains no target-specific paths.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::path::ProjectPath;
use crate::format::fields::Fields;
use crate::format::frontmatter::keys::TYPES;
use crate::format::glob::Scope;
use crate::model::output::Origin;

#[derive(Clone, Debug, PartialEq)]
pub struct Document {
    pub kind: DocumentKind,
    /// Includes subdirectories, as in `web/css`. A root document is named `root`.
    pub name: String,
    /// The directory of a nested root.
    pub directory: Option<ProjectPath>,
    pub origin: Origin,
    pub priority: Priority,
    pub audience: Audience,
    /// Empty when there is none.
    pub description: String,
    /// A rule's mode. Any other kind is `Paths` if it has globs, else `Always`.
    pub activation: Activation,
    /// The remaining fields: known keys in snake_case with normalized values (a list is always an
    /// array), and unknown keys verbatim.
    pub fields: Fields,
    /// By canonical target name.
    pub overrides: BTreeMap<String, Override>,
    pub body: Body,
    /// The origin of each range of a merged body, in order. Empty if the whole body is from
    /// `origin`.
    pub parts: Vec<BodyPart>,
    /// A skill's supporting files, sorted by path.
    pub files: Vec<SupportingFile>,
    /// From `.stdai/local/`.
    pub personal: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum DocumentKind {
    Root,
    Rule,
    Skill,
    Command,
    Reference,
    Subagent,
    /// A verifier or lens for code review, which stays out of coding context.
    Check,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Priority {
    High,
    #[default]
    Normal,
    Low,
}

/// The targets that an item applies to, by canonical name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Audience {
    #[default]
    All,
    Only(Vec<String>),
    Except(Vec<String>),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Activation {
    #[default]
    Always,
    Paths(Scope),
    /// The model decides from the description.
    Auto,
    /// Only when the user asks.
    Manual,
}

/// A frontmatter table named after a target.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Override {
    pub description: Option<String>,
    pub activation: Option<Activation>,
    /// The remaining keys, verbatim, since they are in the target's native format.
    pub fields: Fields,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Body {
    /// Has LF line endings, no leading or trailing blank lines, and one final newline unless empty.
    pub text: Arc<str>,
    /// Sorted by offset, and never inside code.
    pub mentions: Vec<Mention>,
}

/// A byte range of a merged body, and its source file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BodyPart {
    pub range: Range<usize>,
    pub origin: Origin,
}

/// A byte range of a body that must be rewritten when the text moves to another path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mention {
    pub range: Range<usize>,
    pub kind: MentionKind,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MentionKind {
    /// The path part of a relative link or image, without any `#fragment`.
    Link(ProjectPath),
    /// The path part of a link to another source document.
    Document(Origin),
    /// An `@path` that names a file. The range includes the `@`.
    Import(ProjectPath),
    /// An `@word` that names no file. The range includes the `@`.
    Handle,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SupportingFile {
    /// Relative to the skill's directory.
    pub path: ProjectPath,
    pub origin: Origin,
    pub bytes: Arc<[u8]>,
    pub executable: bool,
}

impl Document {
    /// Creates a document for every target, with default values for all other fields.
    pub fn new(kind: DocumentKind, name: impl Into<String>, origin: Origin, body: Body) -> Self {
        Self {
            kind,
            name: name.into(),
            directory: None,
            origin,
            priority: Priority::default(),
            audience: Audience::default(),
            description: String::new(),
            activation: Activation::default(),
            fields: Fields::new(),
            overrides: BTreeMap::new(),
            body,
            parts: Vec::new(),
            files: Vec::new(),
            personal: false,
        }
    }

    /// The key that identifies the document across layers: `rules/db`, `root` or `nested/svc`.
    pub fn id(&self) -> String {
        match (self.kind, &self.directory) {
            (DocumentKind::Root, None) => "root".into(),
            (DocumentKind::Root, Some(directory)) => format!("nested/{directory}"),
            (kind, _) => format!("{}/{}", kind.directory_name(), self.name),
        }
    }

    /// The source file of the body's byte at `offset`.
    pub fn get_origin_at(&self, offset: usize) -> &Origin {
        let index = self.parts.partition_point(|part| part.range.end <= offset);
        self.parts.get(index).map_or(&self.origin, |part| &part.origin)
    }

    /// The name for targets without subdirectories: `web/css` becomes `web-css`.
    pub fn flat_name(&self) -> String {
        self.name.replace('/', "-")
    }

    pub fn get_activation(&self, target: &str) -> &Activation {
        let target_override = self.overrides.get(target);
        target_override.and_then(|fields| fields.activation.as_ref()).unwrap_or(&self.activation)
    }

    pub fn get_description(&self, target: &str) -> &str {
        let target_override = self.overrides.get(target);
        target_override.and_then(|fields| fields.description.as_ref()).unwrap_or(&self.description)
    }
}

impl Body {
    /// Creates a body without mentions from `text`, trimming leading and trailing blank lines.
    pub fn from_text(text: &str) -> Self {
        let text = text.trim_end();
        // The first line keeps its indentation, which may make it code.
        let blank = &text[..text.len() - text.trim_start().len()];
        let text = &text[blank.rfind('\n').map_or(0, |index| index + 1)..];
        let end = if text.is_empty() { "" } else { "\n" };
        Self { text: [text, end].concat().into(), mentions: Vec::new() }
    }
}

/// In the order of [`TYPES`].
const KINDS: [DocumentKind; 6] = [
    DocumentKind::Rule,
    DocumentKind::Skill,
    DocumentKind::Command,
    DocumentKind::Reference,
    DocumentKind::Subagent,
    DocumentKind::Check,
];

impl DocumentKind {
    /// Parses a `type` value or the name of a subdirectory of `standards/`.
    pub fn from_directory_name(directory: &str) -> Option<Self> {
        TYPES.iter().position(|name| *name == directory).map(|index| KINDS[index])
    }

    /// The subdirectory of `standards/` for this kind; empty for the root.
    pub fn directory_name(self) -> &'static str {
        KINDS.iter().position(|kind| *kind == self).map_or("", |index| TYPES[index])
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Root => "root",
            Self::Rule => "rule",
            Self::Skill => "skill",
            Self::Command => "command",
            Self::Reference => "reference",
            Self::Subagent => "subagent",
            Self::Check => "check",
        }
    }
}

impl Audience {
    pub fn includes(&self, target: &str) -> bool {
        match self {
            Self::All => true,
            Self::Only(names) => names.iter().any(|name| name == target),
            Self::Except(names) => names.iter().all(|name| name != target),
        }
    }
}
