//! The file format of a skill, command or subagent for one agent.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use globset::{Glob, GlobSet};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::PathTemplate;
use crate::format::fields::Fields;

/// One file, or one element of a list in a shared file. A document may need several formats.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct DocumentFormat {
    pub path: PathTemplate,
    /// Other locations of such documents, with lower precedence for duplicate names.
    #[serde(default)]
    pub also_reads: Vec<PathTemplate>,
    #[serde(default)]
    pub subfolders: bool,
    #[serde(default, rename = "format")]
    pub syntax: FileSyntax,
    /// The document is an element of the list at these keys, and `path` is a shared file.
    pub list: Option<Vec<String>>,
    /// The field that identifies an element of `list`. Without it, `list` is a table keyed by name.
    pub known_by: Option<String>,
    /// The key of the body, in formats other than Markdown.
    pub body: Option<String>,
    /// The file is written only when this source field is true.
    pub when: Option<String>,
    /// Source fields that the agent has, in the order in which they are written.
    #[serde(default)]
    pub fields: IndexMap<String, FieldRule>,
    /// Fields that are always written. `{name}` in a value is the document's name.
    #[serde(default)]
    pub constants: Fields,
    /// The source format is this agent's own: unknown fields and tool names are copied unchanged.
    #[serde(default)]
    pub native: bool,
    #[serde(default)]
    pub placeholders: Placeholders,
    /// The maximum length of the body, in characters.
    pub max_body: Option<usize>,
    pub evidence: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum FileSyntax {
    /// YAML frontmatter, if there are any fields, and then the body.
    #[default]
    Markdown,
    Toml,
    Yaml,
    Json,
}

/// How one source field is written. `{}` keeps its name and value.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct FieldRule {
    /// The agent's key, if it differs. Dots make nested tables.
    pub key: Option<String>,
    pub list: ListStyle,
    /// Maps source values, as strings, to the agent's values.
    pub values: Fields,
    /// Globs for the other values that the agent accepts. With neither, it accepts any value.
    pub accepts: Vec<String>,
    /// The agent ignores the document without it.
    pub required: bool,
    /// The maximum length of the value, in characters.
    pub max: Option<usize>,
    #[serde(skip)]
    accepted_globs: OnceLock<GlobSet>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum ListStyle {
    #[default]
    List,
    Commas,
    Spaces,
    /// A table from tool to a boolean, which `values` may map. `*` matches all other tools.
    Switches,
}

/// The agent's syntax for Claude Code's placeholders. `%` is the number, command or path.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Placeholders {
    pub arguments: Option<String>,
    pub positional: Option<String>,
    /// The number of the first positional argument.
    pub first: usize,
    pub named: Option<String>,
    pub shell: Option<String>,
    pub file: Option<String>,
    /// Other literal placeholders, from the source syntax to the agent's.
    pub other: BTreeMap<String, String>,
}

impl DocumentFormat {
    pub fn has_body(&self) -> bool {
        self.body.is_some() || (self.syntax == FileSyntax::Markdown && self.list.is_none())
    }

    /// The agent's key for the source `field`, which defaults to the field's name.
    pub fn get_native_key<'a>(&'a self, field: &'a str) -> &'a str {
        self.fields.get(field).and_then(|rule| rule.key.as_deref()).unwrap_or(field)
    }
}

impl FieldRule {
    /// Whether the agent accepts `value` unchanged.
    pub fn accepts_value(&self, value: &str) -> bool {
        let compile = || {
            let globs = self.accepts.iter().filter_map(|glob| Glob::new(glob).ok());
            GlobSet::new(globs).unwrap_or_default()
        };
        (self.values.is_empty() && self.accepts.is_empty())
            || self.accepted_globs.get_or_init(compile).is_match(value)
    }
}
