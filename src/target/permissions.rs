//! How an agent's files declare permissions and ignored paths.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::path::ProjectPath;
use crate::format::editor::Child;
use crate::model::Decision;

/// One location for rules. In `key` and `value`, `{rule}` is a rule in the agent's syntax, `{tool}`
/// the tool's name and `{decision}` the agent's value for the decision.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct PermissionFile {
    pub file: ProjectPath,
    #[serde(default)]
    pub store: RuleStorage,
    #[serde(default)]
    pub key: Vec<String>,
    #[serde(default = "default_rule_value")]
    pub value: Value,
    /// The supported decisions, and the agent's value for each.
    #[serde(default = "default_decisions")]
    pub decisions: BTreeMap<Decision, Value>,
    #[serde(default)]
    pub wins: Precedence,
    /// The source notation is this agent's own, so rules are copied unchanged.
    #[serde(default)]
    pub native: bool,
    /// A rule that matches nothing, for an agent that rejects the file unless it has every list.
    pub filler: Option<String>,
    /// `Bash(...)`.
    pub command: Option<RuleTemplate<CommandSyntax>>,
    /// `Read(...)`.
    pub read: Option<RuleTemplate<PathSyntax>>,
    /// `Edit(...)`.
    pub edit: Option<RuleTemplate<PathSyntax>>,
    /// `WebFetch(domain:...)`, with `%` for the host.
    pub fetch: Option<String>,
    /// Its rules that match every call of one of Claude Code's tools.
    #[serde(default)]
    pub tools: BTreeMap<String, Vec<String>>,
    /// By source tool name, what an `allow` rule grants here beyond skipping the prompt. Such a
    /// rule is written only from this target's own table.
    #[serde(default)]
    pub extra_grants: BTreeMap<String, String>,
    pub evidence: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum RuleStorage {
    /// `value` is an element of the list at `key`.
    #[default]
    List,
    /// `value` is stored at `key`.
    Table,
    /// `value` is a line of a fully managed file.
    Lines,
}

/// Which of several matching rules takes precedence.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Precedence {
    #[default]
    Strictest,
    First,
    Last,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct RuleTemplate<Syntax> {
    pub syntax: Syntax,
    /// The rule, with `%` for the pattern.
    #[serde(default = "default_rule_template")]
    pub rule: String,
    #[serde(default)]
    pub tool: String,
}

/// An agent's syntax for `git push *`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum CommandSyntax {
    /// `git push *`
    Glob,
    /// `git:push` and `git:push *`
    Colon,
    /// `git push`, matched word by word.
    Prefix,
    /// `git push`, matched as a string prefix.
    Start,
    /// `["git", "push"]`
    Words,
    /// A regular expression over each command of a line.
    Regex,
    /// A regular expression over the whole line, with its `;`, `&&` and `|`.
    LineRegex,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum PathSyntax {
    /// Claude Code's own.
    Gitignore,
    /// Relative to the project root, with `**` for any directories.
    Glob,
    /// Relative to the project root, with a `*` that also matches `/`.
    Wildcard,
}

/// A file in gitignore's syntax.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct IgnoreFile {
    pub file: ProjectPath,
    /// A limitation of this file's enforcement. The plan shows it as a note.
    pub caveat: Option<String>,
    pub evidence: String,
}

impl PermissionFile {
    pub fn can_deny_reading(&self) -> bool {
        self.native || self.read.is_some()
    }

    /// The constant key prefix of the entries, for each decision.
    pub fn list_key_prefixes(&self) -> Vec<Vec<String>> {
        let keywords = self.decisions.values().map(|keyword| keyword.as_str().unwrap_or_default());
        let keys = |keyword: &str| {
            let keys = self.key.iter().map(|key| key.replace("{decision}", keyword));
            keys.take_while(|key| !key.contains('{')).collect()
        };
        keywords.map(keys).collect()
    }

    /// The decision in `value`, an instance of the template `self.value`.
    pub fn decode_decision(&self, value: &Value) -> Option<Decision> {
        let keyword = extract_placeholder("{decision}", &self.value, value)?;
        self.decisions
            .iter()
            .find_map(|(decision, native)| (native == keyword).then_some(*decision))
    }

    /// The rule in `value`, an instance of the template `self.value`.
    pub fn extract_rule<'a>(&self, value: &'a Value) -> Option<&'a str> {
        extract_placeholder("{rule}", &self.value, value)?.as_str()
    }

    /// The index in `siblings` at which `value` takes precedence over the looser rules and as few
    /// others as possible. `None` if order does not matter.
    pub fn find_insertion_index(&self, value: &Value, siblings: &[Child]) -> Option<usize> {
        let decision = self.decode_decision(value)?;
        let has_lower_precedence = |(key, sibling): &Child| match self.decode_decision(sibling) {
            // A `*` rule is the user's default and has lower precedence, unless it denies.
            Some(other) => other < decision || (*key == Some("*") && other != Decision::Deny),
            None => decision == Decision::Deny,
        };
        match self.wins {
            Precedence::Strictest => None,
            Precedence::First => {
                Some(siblings.iter().position(has_lower_precedence).unwrap_or(siblings.len()))
            }
            Precedence::Last => {
                let first = siblings.iter().rposition(has_lower_precedence).map_or(0, |at| at + 1);
                let is_equal =
                    |(_, sibling): &&Child| self.decode_decision(sibling) == Some(decision);
                Some(first + siblings[first..].iter().take_while(is_equal).count())
            }
        }
    }
}

/// The part of `value` at the position of `placeholder` in `template`.
fn extract_placeholder<'a>(
    placeholder: &str,
    template: &Value,
    value: &'a Value,
) -> Option<&'a Value> {
    match template {
        Value::Object(fields) => fields
            .iter()
            .find_map(|(key, inner)| extract_placeholder(placeholder, inner, value.get(key)?)),
        _ => (template == placeholder).then_some(value),
    }
}

fn default_rule_value() -> Value {
    "{rule}".into()
}

fn default_rule_template() -> String {
    "%".into()
}

fn default_decisions() -> BTreeMap<Decision, Value> {
    Decision::ALL.map(|decision| (decision, decision.as_str().into())).into()
}
