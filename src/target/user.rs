//! The `[user]` table of a descriptor: what an agent reads in the home directory.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{HookFile, IgnoreFile, McpFile, PermissionFile};
use crate::base::path::ProjectPath;

/// Resolves a home variable to a directory, relative to the home directory.
pub(super) type VariableResolver<'a> = &'a dyn Fn(&str) -> Option<ProjectPath>;

/// Paths are relative to the home directory.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct UserScope {
    /// The file that it loads in every project.
    pub root: Option<ProjectPath>,
    /// Other agents' root files that it loads as well.
    pub also: Vec<ProjectPath>,
    /// Other agents' root files that it loads when its own is absent.
    pub otherwise: Vec<ProjectPath>,
    /// Project files and directories that it reads at the same path in the home directory.
    pub same: Vec<ProjectPath>,
    /// Those that it reads at another path. A feature in neither list is unsupported in user scope.
    pub moved: BTreeMap<ProjectPath, ProjectPath>,
    /// For each home variable, the paths that it relocates and their names in its directory.
    pub variables: BTreeMap<String, BTreeMap<ProjectPath, String>>,
    /// These four replace the project's tables.
    pub mcp: Option<Vec<McpFile>>,
    pub hooks: Option<HookFile>,
    pub permissions: Option<Vec<PermissionFile>>,
    pub ignore: Option<IgnoreFile>,
    pub evidence: String,
}

impl UserScope {
    /// The user-scope path for the project `path`, before variables are applied.
    pub(super) fn map_project_path(&self, path: &str) -> Option<String> {
        let same = self.same.iter().map(|path| (path, path.to_string()));
        rebase_path(path, same.chain(self.moved.iter().map(|(from, to)| (from, to.to_string()))))
    }

    pub(super) fn apply_variables(&self, path: &str, resolve_variable: VariableResolver) -> String {
        let moves = self
            .variables
            .iter()
            .filter_map(|(name, moves)| Some((resolve_variable(name)?, moves)));
        let moves = moves.flat_map(|(directory, moves)| {
            moves.iter().map(move |(from, name)| {
                (from, format!("{directory}/{name}").trim_end_matches('/').into())
            })
        });
        rebase_path(path, moves).unwrap_or_else(|| path.into())
    }
}

/// `path`, with its longest prefix in `moves` replaced.
fn rebase_path<'a>(
    path: &str,
    moves: impl Iterator<Item = (&'a ProjectPath, String)>,
) -> Option<String> {
    let suffixes = moves.filter_map(|(from, to)| Some((path.strip_prefix(from.as_str())?, to)));
    let matches = suffixes.filter(|(suffix, _)| suffix.is_empty() || suffix.starts_with('/'));
    matches.min_by_key(|(suffix, _)| suffix.len()).map(|(suffix, to)| to + suffix)
}
