//! The descriptor of one agent, as `targets/NAME.toml` declares it.
//!
//! Every table takes `evidence`, which names an entry of the descriptor's `[evidence]` table.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    CheckFiles, DocumentFormat, Files, HookFile, IgnoreFile, McpFile, PermissionFile,
    RuleDirectory, UserScope,
};
use crate::base::path::ProjectPath;
use crate::model::DocumentKind;
use crate::model::output::TargetName;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Target {
    /// The descriptor's file name.
    #[serde(skip_deserializing)]
    pub name: TargetName,
    pub title: String,
    /// Alternative names, on one line.
    #[serde(default)]
    pub aliases: Vec<String>,
    pub protocol: Protocol,
    /// The agent cannot open a file by itself, so a manifest line has no effect.
    #[serde(default)]
    pub ignores_pointers: bool,
    /// Some of its products read no other agent's files, so text must be in files of its own.
    #[serde(default)]
    pub needs_own_files: bool,
    /// The agent's per-user root file, which it loads in addition to the team's.
    pub personal: Option<ProjectPath>,
    /// Other per-user files, which are never imported or committed.
    #[serde(default)]
    pub private: Vec<ProjectPath>,
    pub evidence: BTreeMap<String, Evidence>,

    /// The root files that it loads, in the order in which it loads them.
    #[serde(default)]
    pub loads: Vec<RootFile>,
    pub listed: Option<FileListSetting>,
    #[serde(default)]
    pub imports: Imports,
    /// The supported layouts of root files, most conventional first.
    #[serde(default)]
    pub layouts: Vec<RootLayout>,
    /// The rule directories that it loads, other agents' included.
    #[serde(default)]
    pub rules: Vec<RuleDirectory>,
    #[serde(default)]
    pub skills: SkillDirectories,

    /// The files generated for one skill, with paths relative to the skill's directory.
    #[serde(default)]
    pub skill: Vec<DocumentFormat>,
    /// The files generated for one command. If empty, it becomes a skill or a manifest line.
    #[serde(default)]
    pub command: Vec<DocumentFormat>,
    /// The files generated for one subagent. If empty, it becomes a manifest line.
    #[serde(default)]
    pub subagent: Vec<DocumentFormat>,
    /// Its names for Claude Code's tools. A tool that is not listed has no equivalent.
    #[serde(default)]
    pub tools: BTreeMap<String, Vec<String>>,
    #[serde(default)]
    pub mcp: Vec<McpFile>,
    #[serde(default)]
    pub settings: Vec<RequiredSetting>,
    pub hooks: Option<HookFile>,
    /// A rule is written to the first of these that can express it.
    #[serde(default)]
    pub permissions: Vec<PermissionFile>,
    pub ignore: Option<IgnoreFile>,
    pub user: Option<UserScope>,
    pub checks: Option<CheckFiles>,
    #[serde(default)]
    pub limits: Limits,
}

/// The family whose conventions the agent follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Protocol {
    AgentsMd,
    ClaudeMd,
    Cursor,
    Clinerules,
    WindsurfStyle,
    Copilot,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Evidence {
    pub level: EvidenceLevel,
    pub source: String,
    pub date: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum EvidenceLevel {
    /// Observed in the real client's request to a model.
    Observed,
    /// Stated by the vendor's docs or source.
    Documented,
    Assumed,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct RootFile {
    pub file: ProjectPath,
    #[serde(default)]
    pub nested: Nested,
    /// The file is loaded only in subdirectories.
    #[serde(default)]
    pub nested_only: bool,
    /// Any of these in the same directory hides it.
    #[serde(default)]
    pub unless: Vec<ProjectPath>,
    /// Any of these at the project root hides it at every level.
    #[serde(default)]
    pub unless_at_root: Vec<ProjectPath>,
    /// A file that contains only comments does not hide it.
    #[serde(default)]
    pub ignores_blank_rivals: bool,
    /// `@path` imports in it are expanded.
    #[serde(default)]
    pub imports: bool,
    /// At the project root, it is dropped when an earlier file has the same bytes.
    #[serde(default)]
    pub merges_copies: bool,
    pub evidence: String,
}

/// When the same file in a subdirectory loads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Nested {
    #[default]
    Never,
    OnRead,
    /// Only when the agent is started in or below that directory.
    StartedThere,
}

/// A setting that lists more root files, by path or glob.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct FileListSetting {
    pub setting: Setting,
    #[serde(default)]
    pub nested: Nested,
    #[serde(default)]
    pub imports: bool,
    pub evidence: String,
}

/// A path of keys in a JSON, TOML or YAML file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Setting {
    pub file: ProjectPath,
    pub key: Vec<String>,
}

/// A setting that is written whenever the file `with`, or a file in that directory, is generated.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct RequiredSetting {
    pub setting: Setting,
    pub value: Value,
    pub with: ProjectPath,
    pub evidence: String,
}

/// How `@path` imports behave in the files that expand them.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Imports {
    pub depth: usize,
    /// A file that is already loaded is not imported again.
    pub once: bool,
    /// An `@word` that names no file is replaced by an error.
    pub breaks_handles: bool,
}

/// One arrangement of an agent's root files.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct RootLayout {
    /// The files that may contain its text and manifest, preferred first. Unused ones are not
    /// written.
    pub files: Vec<ProjectPath>,
    /// The names of the files that may hold a nested root.
    #[serde(default)]
    pub nested: Vec<ProjectPath>,
    /// Each key is a file that starts with an import of its value.
    #[serde(default)]
    pub imports: BTreeMap<ProjectPath, ProjectPath>,
    /// Each key is a file with the same bytes as its value.
    #[serde(default)]
    pub mirrors: BTreeMap<ProjectPath, ProjectPath>,
    /// Those of `files` that load only when the `listed` setting names them.
    #[serde(default)]
    pub listed: Vec<ProjectPath>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct SkillDirectories {
    /// Every directory that it reads, in order of precedence for duplicate names.
    pub reads: Vec<ProjectPath>,
    /// The directories that ruleform may write for it, most conventional first.
    pub writes: Vec<ProjectPath>,
    /// A name in two directories is offered to the model twice.
    #[serde(default)]
    pub lists_twice: bool,
    pub evidence: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Limits {
    /// All text that loads at start, together.
    pub start: Option<Limit>,
    /// One root or rule file.
    pub file: Option<Limit>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Limit {
    pub size: usize,
    pub unit: Unit,
    /// The project setting that raises it.
    pub raised_by: Option<Setting>,
    pub evidence: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    Bytes,
    Characters,
}

impl Target {
    /// The rule directory that ruleform writes for this target.
    pub fn get_output_rule_directory(&self) -> Option<&RuleDirectory> {
        self.rules.iter().find(|directory| directory.write)
    }

    pub fn get_formats(&self, kind: DocumentKind) -> &[DocumentFormat] {
        match kind {
            DocumentKind::Skill => &self.skill,
            DocumentKind::Command => &self.command,
            DocumentKind::Subagent => &self.subagent,
            _ => &[],
        }
    }
}

impl Default for Imports {
    fn default() -> Self {
        Self { depth: 5, once: false, breaks_handles: false }
    }
}

impl FileListSetting {
    /// The paths and globs that the setting lists in `files`.
    pub fn list_entries<'a>(&self, files: &'a Files) -> impl Iterator<Item = &'a str> + use<'a> {
        let items = match self.setting.read_value(files) {
            Some(Value::Array(items)) => items.as_slice(),
            value => value.map(std::slice::from_ref).unwrap_or_default(),
        };
        items.iter().filter_map(Value::as_str)
    }
}

impl Limit {
    /// The size after any setting in `files` that raises it.
    pub fn resolve_size(&self, files: &Files) -> usize {
        let raised = self.raised_by.as_ref().and_then(|setting| setting.read_value(files));
        raised.and_then(|size| size.as_u64()?.try_into().ok()).unwrap_or(self.size)
    }
}

impl Setting {
    fn read_value<'a>(&self, files: &'a Files) -> Option<&'a Value> {
        self.find_value(files.get(&self.file)?.settings(&self.file))
    }

    pub fn find_value<'a>(&self, document: &'a Value) -> Option<&'a Value> {
        self.key.iter().try_fold(document, |value, key| value.get(key))
    }
}

impl Unit {
    /// Characters are counted as UTF-16 code units, as the clients count them.
    pub fn measure(self, text: &str) -> usize {
        match self {
            Self::Characters if !text.is_ascii() => text.encode_utf16().count(),
            _ => text.len(),
        }
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Bytes => "bytes",
            Self::Characters => "characters",
        }
    }
}
