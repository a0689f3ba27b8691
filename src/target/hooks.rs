//! How an agent's file declares hooks.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::base::path::ProjectPath;
use crate::format::fields::Fields;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct HookFile {
    pub file: ProjectPath,
    /// The keys of the table of events, or of the one list.
    pub key: Vec<String>,
    #[serde(default)]
    pub shape: HookShape,
    /// The source format is this agent's own, so hooks are copied unchanged.
    #[serde(default)]
    pub native: bool,
    /// Other agents' files whose hooks it runs as well.
    #[serde(default)]
    pub also_runs: Vec<ProjectPath>,
    /// Settings that the file requires. Dots make nested tables.
    #[serde(default)]
    pub constants: Fields,
    /// The events that it names as Claude Code does.
    #[serde(default)]
    pub events: Vec<String>,
    /// Claude Code's other events, and its names for them.
    #[serde(default)]
    pub renames: BTreeMap<String, String>,
    /// The events, other than tool events, for which it accepts Claude Code's matchers.
    #[serde(default)]
    pub matches: Vec<String>,
    /// The tool names in its matchers, if they differ from the descriptor's `[tools]`.
    pub tools: Option<BTreeMap<String, Vec<String>>>,
    /// Its matchers use Claude Code's tool names.
    #[serde(default)]
    pub native_tools: bool,
    /// A matcher, with `%` for the names joined by `|`.
    #[serde(default = "default_matcher")]
    pub matcher: String,
    /// The matcher for all tools, if a matcher is required.
    pub match_all: Option<String>,
    /// Source fields and its keys for them, in order. ruleform generates `event` and `name`.
    #[serde(default = "default_fields")]
    pub fields: IndexMap<String, String>,
    #[serde(default)]
    pub milliseconds: bool,
    /// The shell expression for the project directory, which replaces `$CLAUDE_PROJECT_DIR`.
    pub project_folder: Option<String>,
    pub evidence: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum HookShape {
    /// A list per event, of matchers with their commands.
    #[default]
    Grouped,
    /// A list per event, of commands.
    Flat,
    /// One list of commands, each naming its event.
    List,
}

impl HookFile {
    /// The agent's name for Claude Code's `event`.
    pub fn encode_event<'a>(&'a self, event: &'a str) -> Option<&'a str> {
        let is_same = self.native || self.events.iter().any(|name| name == event);
        self.renames.get(event).map(String::as_str).or(is_same.then_some(event))
    }

    /// The key path of the list of hooks for the native `event`.
    pub fn get_list_keys(&self, event: &str) -> Vec<String> {
        let event = (self.shape != HookShape::List).then(|| event.to_owned());
        self.key.iter().cloned().chain(event).collect()
    }

    pub fn list_constant_keys(&self) -> impl Iterator<Item = Vec<String>> {
        self.constants.keys().map(|dotted| dotted.split('.').map(String::from).collect())
    }
}

fn default_matcher() -> String {
    "^(%)$".into()
}

fn default_fields() -> IndexMap<String, String> {
    ["type", "command", "timeout"].map(|key| (key.to_owned(), key.to_owned())).into()
}
