//! Hooks, permission rules and ignore lists.

use super::output::Origin;
use super::{Decision, Hook, PermissionRule, SourceCapability};

/// Layers are concatenated, lowest first, so a higher layer cannot remove a deny rule.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Policy {
    pub hooks: Vec<Hook>,
    pub rules: Vec<PermissionRule>,
    pub ignored: Vec<IgnoreList>,
}

/// Paths that agents must not read, in gitignore's syntax.
#[derive(Clone, Debug, PartialEq)]
pub struct IgnoreList {
    pub origin: Origin,
    /// Whole lines, comments included.
    pub text: String,
}

impl Policy {
    pub fn append_layer(&mut self, upper: Self) {
        self.hooks.extend(upper.hooks);
        self.rules.extend(upper.rules);
        self.ignored.extend(upper.ignored);
    }

    /// Removes the hooks and allow rules unless `allowed` lists them. Returns one origin for each
    /// removed category.
    pub fn remove_disallowed(
        &mut self,
        allowed: &[SourceCapability],
    ) -> Vec<(SourceCapability, Origin)> {
        let mut withheld = Vec::new();
        if !allowed.contains(&SourceCapability::Hooks) {
            withheld
                .extend(self.hooks.drain(..).next().map(|h| (SourceCapability::Hooks, h.origin)));
        }
        if !allowed.contains(&SourceCapability::Permissions) {
            let allow_rules = self.rules.extract_if(.., |rule| rule.decision == Decision::Allow);
            withheld.extend(
                allow_rules.last().map(|rule| (SourceCapability::Permissions, rule.origin)),
            );
        }
        withheld
    }

    /// The source files of all hooks, rules and ignore lists.
    pub fn list_origins(&self) -> Vec<&Origin> {
        let hooks = self.hooks.iter().map(|hook| &hook.origin);
        let rules = self.rules.iter().map(|rule| &rule.origin);
        let ignored = self.ignored.iter().map(|list| &list.origin);
        let mut origins: Vec<_> = hooks.chain(rules).chain(ignored).collect();
        origins.dedup();
        origins
    }
}

impl IgnoreList {
    pub fn new(origin: Origin, text: &str) -> Self {
        Self { origin, text: format!("{}\n", text.trim_matches('\n')) }
    }

    pub fn patterns(&self) -> impl Iterator<Item = &str> {
        let lines = self.text.lines().map(str::trim_end);
        lines.filter(|line| !line.is_empty() && !line.starts_with('#'))
    }
}
