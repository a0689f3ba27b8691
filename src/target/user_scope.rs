//! Rewrites a descriptor for user scope, where the home directory is the project root.

use super::user::VariableResolver;
use super::{DocumentFormat, Nested, PathTemplate, RootFile, RootLayout, Target, UserScope};
use crate::base::path::ProjectPath;

impl Target {
    /// This target with the home directory as its project root, so later stages need no special
    /// case.
    #[must_use]
    pub fn into_user_scope(mut self, resolve_variable: VariableResolver) -> Self {
        let user = self.user.clone().unwrap_or_default();
        let resolve_user_path = |path: &ProjectPath| {
            ProjectPath::new(&user.apply_variables(path.as_str(), resolve_variable)).ok()
        };
        let map_text = |path: &str| {
            Some(user.apply_variables(&user.map_project_path(path)?, resolve_variable))
        };
        let map_path = |path: &ProjectPath| ProjectPath::new(&map_text(path.as_str())?).ok();
        let map_template =
            |path: &PathTemplate| PathTemplate::try_from(map_text(&path.to_string())?).ok();

        let root = user.root.as_ref().and_then(resolve_user_path);
        self.set_user_root(root, &user);
        self.rules.retain_mut(|rules| {
            rules.nested = false;
            try_replace(&mut rules.path, map_template)
        });
        self.skills.reads.retain_mut(|directory| try_replace(directory, map_path));
        self.skills.writes.retain_mut(|directory| try_replace(directory, map_path));
        for formats in [&mut self.command, &mut self.subagent] {
            let map_format = |format: &mut DocumentFormat| {
                format.also_reads.retain_mut(|value| try_replace(value, map_template));
                try_replace(&mut format.path, map_template)
            };
            // A document needs all of its formats.
            if !formats.iter_mut().all(map_format) {
                formats.clear();
            }
        }
        self.checks = self
            .checks
            .and_then(|mut checks| try_replace(&mut checks.path, map_template).then_some(checks));
        self.settings.retain_mut(|required| {
            try_replace(&mut required.setting.file, map_path)
                && try_replace(&mut required.with, map_path)
        });
        let resolve_path = |is_user_path: bool, path: &ProjectPath| {
            if is_user_path { resolve_user_path(path) } else { map_path(path) }
        };
        self.mcp = user.mcp.clone().unwrap_or(self.mcp);
        self.mcp.retain_mut(|mcp| {
            mcp.yields_to = None;
            mcp.also_reads.retain_mut(|path| try_replace(path, map_path));
            try_replace(&mut mcp.file, |path| resolve_path(user.mcp.is_some(), path))
        });
        self.hooks = user.hooks.clone().or(self.hooks).and_then(|mut hooks| {
            hooks.also_runs.retain_mut(|path| try_replace(path, map_path));
            try_replace(&mut hooks.file, |path| resolve_path(user.hooks.is_some(), path))
                .then_some(hooks)
        });
        self.permissions = user.permissions.clone().unwrap_or(self.permissions);
        self.permissions.retain_mut(|rules| {
            try_replace(&mut rules.file, |path| resolve_path(user.permissions.is_some(), path))
        });
        self.ignore = user.ignore.clone().or(self.ignore).and_then(|mut ignore| {
            try_replace(&mut ignore.file, |path| resolve_path(user.ignore.is_some(), path))
                .then_some(ignore)
        });
        self
    }

    fn set_user_root(&mut self, root: Option<ProjectPath>, user: &UserScope) {
        let imports = self.loads.iter().any(|file| file.imports);
        let load = |file: &ProjectPath| RootFile {
            file: file.clone(),
            nested: Nested::Never,
            nested_only: false,
            unless: Vec::new(),
            unless_at_root: root
                .iter()
                .filter(|_| user.otherwise.contains(file))
                .cloned()
                .collect(),
            ignores_blank_rivals: false,
            imports,
            merges_copies: false,
            evidence: user.evidence.clone(),
        };
        self.loads = root.iter().chain(&user.also).chain(&user.otherwise).map(load).collect();
        let layout = |file| RootLayout { files: vec![file], ..RootLayout::default() };
        self.layouts = root.map(layout).into_iter().collect();
        (self.listed, self.personal, self.limits.start) = (None, None, None);
        self.private.clear();
    }
}

/// Replaces `value` with the result of `find`. Returns false if that is `None`.
fn try_replace<T>(value: &mut T, find: impl FnOnce(&T) -> Option<T>) -> bool {
    find(value).map(|replacement| *value = replacement).is_some()
}
