//! The read-only inputs that every step of planning shares.

use std::collections::HashSet;

use super::cause::Causes;
use super::stdagent::Stdagent;
use super::{Disk, Goal, PlanOptions, Records};
use crate::model::ProjectConfig;
use crate::model::output::{Output, TargetName};
use crate::target::Catalog;

pub(super) struct Planner<'a> {
    pub disk: &'a Disk,
    pub catalog: &'a Catalog,
    pub config: &'a ProjectConfig,
    pub options: &'a PlanOptions,
    /// What should exist, sorted by path. For `destroy`, nothing.
    pub outputs: &'a [Output],
    pub records: &'a Records,
    pub stdagent: Stdagent,
    pub causes: Causes<'a>,
    /// In a prune, the targets whose new layout is not written yet.
    pub waiting: HashSet<&'a TargetName>,
    /// Valid while `outputs` are borrowed.
    pub body_cache: crate::project::state::BodyCache,
    /// Canonical names. Empty selects every target.
    pub selection: Vec<String>,
}

impl Planner<'_> {
    /// Whether `--target` covers something that is written for `targets`.
    pub fn is_any_selected<'t>(&self, targets: impl IntoIterator<Item = &'t TargetName>) -> bool {
        self.selection.is_empty() || targets.into_iter().any(|target| self.is_selected(target))
    }

    /// Whether something of `targets` that is no longer desired is to be removed.
    pub fn should_remove(&self, targets: &[TargetName]) -> bool {
        // Destroying one target leaves what it shares with another.
        let is_shared = self.options.goal == Goal::Destroy
            && !self.selection.is_empty()
            && !targets.iter().all(|target| self.is_selected(target));
        !self.options.no_prune && !is_shared && self.is_any_selected(targets)
    }

    fn is_selected(&self, target: &TargetName) -> bool {
        self.selection.iter().any(|selected| **selected == **target)
    }
}
