//! A plan, summed up per target.

use std::collections::{BTreeMap, BTreeSet};

use super::{Action, Blocked, Plan};
use crate::base::path::ProjectPath;
use crate::model::output::TargetName;

/// How one target's files stand.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TargetStatus {
    pub target: TargetName,
    /// How many files are as the sources say.
    pub in_sync: usize,
    /// Managed, and due to be updated or deleted.
    pub stale: Vec<ProjectPath>,
    /// Changed by hand.
    pub edited: Vec<ProjectPath>,
    pub missing: Vec<ProjectPath>,
    /// An unmanaged file obstructs the output.
    pub foreign: Vec<ProjectPath>,
}

impl TargetStatus {
    pub fn is_in_sync(&self) -> bool {
        [&self.stale, &self.edited, &self.missing, &self.foreign].iter().all(|list| list.is_empty())
    }
}

impl Plan {
    /// One row for each target that has files or changes, sorted by name.
    pub fn status(&self) -> Vec<TargetStatus> {
        let mut rows: BTreeMap<&TargetName, TargetStatus> = BTreeMap::new();
        for (target, &in_sync) in &self.in_sync {
            rows.entry(target).or_default().in_sync = in_sync;
        }
        let mut seen = BTreeSet::new();
        for change in &self.changes {
            for target in &change.targets {
                let row = rows.entry(target).or_default();
                let (kind, list) = match change.action {
                    Action::Create => ("missing", &mut row.missing),
                    Action::Update | Action::Delete => ("stale", &mut row.stale),
                    Action::Blocked(Blocked::Edited) => ("edited", &mut row.edited),
                    Action::Blocked(_) => ("foreign", &mut row.foreign),
                };
                if seen.insert((target, kind, &change.path)) {
                    list.push(change.path.clone());
                }
            }
        }
        let named = |(name, row): (&TargetName, _)| TargetStatus { target: name.clone(), ..row };
        rows.into_iter().map(named).collect()
    }
}
