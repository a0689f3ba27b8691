//! A directory of rule files, and the frontmatter dialect in which an agent reads it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::PathTemplate;
use crate::format::fields::Fields;
use crate::format::glob;
use crate::format::glob::{GlobDialect, Scope};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct RuleDirectory {
    pub path: PathTemplate,
    /// ruleform writes this directory for the agent.
    #[serde(default)]
    pub write: bool,
    #[serde(default)]
    pub subfolders: bool,
    /// The same directory below `DIR/` loads when a file there is read.
    #[serde(default)]
    pub nested: bool,
    /// `@path` imports are expanded, and load at start whatever the rule's scope.
    #[serde(default)]
    pub imports: bool,
    /// The dialect has a `description` key.
    #[serde(default)]
    pub description: bool,
    pub globs: Option<GlobField>,
    /// The modes of the dialect, each with the fixed fields that select it. `{name}` in a value
    /// is the rule's name.
    #[serde(default)]
    pub modes: BTreeMap<Mode, Fields>,
    /// Whether a file that selects no mode is loaded.
    #[serde(default)]
    pub otherwise: LoadBehavior,
    /// Whether a file with invalid frontmatter is loaded.
    #[serde(default)]
    pub invalid: LoadBehavior,
    /// Modes that the dialect defines and the client does not implement.
    #[serde(default)]
    pub treats: BTreeMap<Mode, LoadBehavior>,
    /// Fields that make this agent skip a file. They are written only in another agent's directory.
    #[serde(default)]
    pub skip: Fields,
    pub evidence: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Always,
    Paths,
    Auto,
    Manual,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum LoadBehavior {
    #[default]
    Always,
    Never,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct GlobField {
    pub key: String,
    /// Read when `key` is absent.
    pub or: Option<String>,
    pub style: GlobStyle,
    #[serde(default)]
    pub dialect: GlobDialect,
    /// A comma separates patterns although the style is `list`.
    #[serde(default)]
    pub splits_commas: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum GlobStyle {
    /// A YAML list.
    List,
    /// One quoted string, joined by commas.
    Quoted,
    /// Joined by commas without quotes, which is not always YAML.
    Bare,
}

impl GlobField {
    /// The field's value for `scope`. `None` matches every path.
    pub fn encode_scope(&self, scope: Option<&Scope>) -> Value {
        let is_list = self.style == GlobStyle::List;
        let encode =
            |scope: &Scope| scope.encode_patterns(self.dialect, self.splits_commas || !is_list);
        let patterns = scope.map_or_else(|| vec!["**".to_owned()], encode);
        if is_list { patterns.into() } else { patterns.join(",").into() }
    }
}

impl RuleDirectory {
    pub fn glob_dialect(&self) -> GlobDialect {
        self.globs.as_ref().map(|field| field.dialect).unwrap_or_default()
    }

    /// The mode that `fields` select in this dialect, whether or not the client implements it.
    pub fn decode_mode(&self, fields: &Fields) -> Option<Mode> {
        let selects = |mode: Mode| {
            self.modes.get(&mode).is_some_and(|fixed| {
                fixed.iter().all(|(key, expected)| match fields.get(key) {
                    _ if expected.as_str() == Some("{name}") => true,
                    None | Some(Value::Null) => expected == &Value::Bool(false),
                    Some(value) => value == expected,
                })
            })
        };
        let is_marked_always = self.modes.get(&Mode::Always).is_some_and(|fixed| !fixed.is_empty());
        let description = fields.get("description").and_then(Value::as_str);
        [
            (Mode::Always, is_marked_always),
            (Mode::Paths, !self.extract_globs(fields).is_empty()),
            (Mode::Auto, description.is_some_and(|text| !text.is_empty())),
            (Mode::Manual, true),
            (Mode::Always, true),
        ]
        .into_iter()
        .find_map(|(mode, is_possible)| (is_possible && selects(mode)).then_some(mode))
    }

    /// The globs in `fields`, split as the agent splits them.
    pub fn extract_globs<'a>(&self, fields: &'a Fields) -> Vec<&'a str> {
        let Some(field) = &self.globs else { return Vec::new() };
        let value = fields.get(&field.key).or_else(|| fields.get(field.or.as_ref()?));
        let items = match value {
            Some(Value::Array(items)) => items.as_slice(),
            value => value.map(std::slice::from_ref).unwrap_or_default(),
        };
        let patterns = items.iter().filter_map(Value::as_str).filter(|text| !text.is_empty());
        // In the quoted style, the items of a list are not split.
        let is_joined = field.style == GlobStyle::Quoted && value.is_some_and(Value::is_string);
        match is_joined || field.style == GlobStyle::Bare || field.splits_commas {
            true => patterns.flat_map(glob::split_list).collect(),
            false => patterns.collect(),
        }
    }

    /// If `path` is a rule here, the parent of this rule directory and the rule's name.
    pub fn locate_rule<'a>(&self, path: &'a str) -> Option<(&'a str, &'a str)> {
        let inner = path.match_indices('/').filter(|_| self.nested);
        let inner = inner.map(|(index, _)| (&path[..index], &path[index + 1..]));
        std::iter::once(("", path)).chain(inner).find_map(|(directory, rest)| {
            let name = self.path.extract_name(rest)?;
            (self.subfolders || !name.contains('/')).then_some((directory, name))
        })
    }

    pub fn is_skipped(&self, fields: &Fields) -> bool {
        !self.skip.is_empty() && self.skip.iter().all(|(key, value)| fields.get(key) == Some(value))
    }
}
