//! Selects the agents to inspect: named, enabled, detected from their files, or a profile.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::base::error::Result;
use crate::model::ProjectConfig;
use crate::system::walk::Tree;
use crate::target::classify::{AgentPaths, FileKind};
use crate::target::{AGENTS_MD, Catalog, RuleDirectory, Target};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Selection {
    /// The enabled agents, or without a project those whose files are present.
    #[default]
    Default,
    /// Target names or aliases.
    Targets(Vec<String>),
    Profile(Profile),
}

/// A fixed load model that is independent of client releases.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Profile {
    /// AGENTS.md, copilot-instructions.md, and instructions files that have `applyTo`
    VscodeCopilotStatic,
    /// Root and nested AGENTS.md alone
    PortableAgentsMd,
    /// Lists files, and asserts nothing about what loads
    Inventory,
}

impl Selection {
    pub fn profile(&self) -> Option<Profile> {
        if let Self::Profile(profile) = self { Some(*profile) } else { None }
    }

    /// Whether the agents are those whose files are present.
    pub(super) fn is_by_presence(&self, config: Option<&ProjectConfig>) -> bool {
        *self == Self::Default && config.is_none_or(|config| config.targets.is_empty())
    }

    pub(super) fn resolve_agents(
        &self,
        catalog: &Catalog,
        config: Option<&ProjectConfig>,
        (paths, tree): (&AgentPaths, &Tree),
    ) -> Result<Vec<Target>> {
        let known = catalog.names();
        let names: BTreeSet<&str> = match (self, config) {
            (Self::Profile(profile), _) => return Ok(profile.build_target().into_iter().collect()),
            (Self::Targets(names), _) => {
                names.iter().map(|name| known.resolve_name(name)).collect::<Result<_, _>>()?
            }
            (Self::Default, Some(config)) if !self.is_by_presence(Some(config)) => {
                config.targets.keys().map(String::as_str).collect()
            }
            (Self::Default, _) => return Ok(detect_agents(paths, tree)),
        };
        Ok(names.into_iter().filter_map(|name| catalog.get(name)).cloned().collect())
    }
}

impl Profile {
    pub fn name(self) -> &'static str {
        match self {
            Self::VscodeCopilotStatic => "vscode-copilot-static",
            Self::PortableAgentsMd => "portable-agents-md",
            Self::Inventory => "inventory",
        }
    }

    fn build_target(self) -> Option<Target> {
        let text = match self {
            Self::VscodeCopilotStatic => include_str!("profiles/vscode-copilot-static.toml"),
            Self::PortableAgentsMd => include_str!("profiles/portable-agents-md.toml"),
            Self::Inventory => return None,
        };
        let target = toml_edit::de::from_str(text).expect("a profile is a valid descriptor");
        Some(Target { name: self.name().into(), ..target })
    }

    /// Whether profiles skip `pattern`, because it has braces, an extglob or a negation.
    pub(super) fn is_unsupported_pattern(pattern: &str) -> bool {
        let extglobs = ["?(", "*(", "+(", "@(", "!("];
        pattern.starts_with('!')
            || pattern.contains(['{', '}'])
            || extglobs.iter().any(|opening| pattern.contains(opening))
    }
}

/// Finds the dialect in which `agent` reads the rule at `path`, and the base directory of its
/// globs.
pub fn find_rule_dialect<'a, 'p>(
    agent: &'a Target,
    path: &'p str,
) -> Option<(&'a RuleDirectory, &'p str)> {
    agent.rules.iter().find_map(|rules| Some((rules, rules.locate_rule(path)?.0)))
}

/// Detects agents from their files. No agent owns `AGENTS.md`, so the portable profile represents
/// its readers.
fn detect_agents(paths: &AgentPaths, tree: &Tree) -> Vec<Target> {
    let files = tree.agent_files().filter(|(_, kind)| *kind != FileKind::SkillFile);
    let mut agents: Vec<_> =
        files.filter_map(|(file, _)| paths.find_owner(file.path.as_str())).collect();
    agents.sort_by_key(|agent| &agent.name);
    agents.dedup_by_key(|agent| &agent.name);
    let is_shared = tree.agent_files().any(|(file, _)| file.path.file_name() == AGENTS_MD);
    let portable = is_shared.then(|| Profile::PortableAgentsMd.build_target()).flatten();
    agents.into_iter().cloned().chain(portable).collect()
}
