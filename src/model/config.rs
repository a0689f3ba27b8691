//! The settings of `.stdai/config.toml`, with defaults applied.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::base::path::ProjectPath;
use crate::format::glob::Scope;

#[derive(Clone, Debug, PartialEq)]
pub struct ProjectConfig {
    /// The enabled targets, by canonical name.
    pub targets: BTreeMap<String, TargetSettings>,
    /// Whether outputs get a generated-file marker.
    pub inject: bool,
    /// Whether root files get the origin note.
    pub inject_whatis: bool,
    pub inject_type_glossary: bool,
    pub scoped_rules: ScopedRules,
    /// `None` when the key is absent, which is `off` unless `.gitignore` has stdagent's block.
    pub gitignore: Option<Gitignore>,
    pub dry_run: bool,
    pub verbose: bool,
    pub backup: bool,
    pub backup_keep: usize,
    /// In name order, which is the order in which they apply.
    pub sources: BTreeMap<String, NamedSource>,
    /// The IDs of inherited documents to exclude, such as `rules/db`.
    pub disable: Vec<String>,
    pub languages: BTreeMap<String, LanguageSettings>,
    pub budget: BudgetLimits,
    /// The globs of the paths that `coverage` counts. Empty means the built-in ones.
    pub important: Vec<String>,
}

/// The maximum sizes that `budget` accepts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BudgetLimits {
    /// The limit on all text that one agent loads at startup.
    pub always_on_bytes: Option<usize>,
    pub always_on_tokens: Option<usize>,
    /// The limit on one document.
    pub source_bytes: Option<usize>,
    pub source_tokens: Option<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TargetSettings {
    pub mcp: bool,
    pub hooks: bool,
    pub permissions: bool,
    pub ignore: bool,
    pub inject: Option<bool>,
    pub inject_whatis: Option<bool>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NamedSource {
    pub enabled: bool,
    pub location: SourceLocation,
    /// Its `standards/` directories, without leading or trailing slashes. An empty string is its
    /// root.
    pub paths: Vec<String>,
    pub allow: Vec<SourceCapability>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum SourceLocation {
    Git(GitRemote),
    /// A directory relative to the project root. It has no pin.
    Directory(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct GitRemote {
    pub url: String,
    /// `rev` as written, or else `refs/heads/BRANCH`.
    pub reference: String,
    pub token_env: Option<String>,
}

/// Something that runs commands, which a source supplies only if the config allows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum SourceCapability {
    Mcp,
    Hooks,
    /// The rules under `allow`. Those that restrict always count.
    Permissions,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LanguageSettings {
    /// The path of the team's guidelines file.
    pub guidelines: Option<ProjectPath>,
    pub is_mandatory: bool,
    pub scope: Scope,
}

/// What an agent without scopes gets for a scoped or on-demand rule.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum ScopedRules {
    #[default]
    Manifest,
    Inline,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Gitignore {
    Off,
    Generated,
    Portable,
}

impl GitRemote {
    /// The URL without credentials, for messages and the lock file.
    pub fn redact_url(&self) -> String {
        let http_parts =
            self.url.split_once("://").filter(|(scheme, _)| scheme.starts_with("http"));
        let Some((scheme, rest)) = http_parts else { return self.url.clone() };
        let authority = rest.split('/').next().unwrap_or(rest);
        format!("{scheme}://{}", &rest[authority.rfind('@').map_or(0, |index| index + 1)..])
    }
}

impl Default for ProjectConfig {
    fn default() -> Self {
        Self {
            targets: BTreeMap::new(),
            inject: true,
            inject_whatis: true,
            inject_type_glossary: false,
            scoped_rules: ScopedRules::default(),
            gitignore: None,
            dry_run: false,
            verbose: false,
            backup: true,
            backup_keep: 5,
            budget: BudgetLimits::default(),
            important: Vec::new(),
            sources: BTreeMap::new(),
            disable: Vec::new(),
            languages: BTreeMap::new(),
        }
    }
}

impl Default for TargetSettings {
    fn default() -> Self {
        Self {
            mcp: true,
            hooks: true,
            permissions: true,
            ignore: true,
            inject: None,
            inject_whatis: None,
        }
    }
}
