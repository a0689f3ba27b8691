//! Compares the repository with a baseline: which files changed, and for which paths.
//!
//! The layers of both sides are matched against the current paths, so a new code file is not a
//! change.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use camino::Utf8Path;
use indexmap::IndexMap;
use serde::Serialize;

use super::matching::{PathSet, ScopeMatches};
use super::stack::{FileName, Layer, Stacks};
use super::{Inspected, Inspection, Snapshot, stack};
use crate::base::error::Result;
use crate::base::path::ProjectPath;
use crate::model::output::TargetName;

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Comparison {
    pub files: Vec<ChangedFile>,
    /// Changes, grouped by the paths that they affect. A path may be in several groups.
    pub stacks: Vec<StackChange>,
    /// The number of paths whose stack changed.
    pub changed_paths: usize,
    pub added_paths: usize,
    pub removed_paths: usize,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ChangedFile {
    pub file: FileName,
    pub change: FileChange,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum FileChange {
    Added,
    Removed,
    Changed,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct StackChange {
    pub changes: Vec<LayerChange>,
    pub paths: Vec<ProjectPath>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct LayerChange {
    pub file: FileName,
    pub change: Change,
    pub agents: Vec<TargetName>,
}

/// The change to one file in the stack of a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Change {
    Gained,
    Lost,
    Text,
    Scope,
    Status,
    Order,
}

/// The paths affected by one file. A path is listed if it is affected for at least one agent.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Impact {
    pub file: FileName,
    pub change: Option<FileChange>,
    pub gained: Vec<ProjectPath>,
    pub lost: Vec<ProjectPath>,
    /// The paths to which a modified version of the file still applies.
    pub changed: Vec<ProjectPath>,
}

/// The changes and their agents, keyed by the affected paths.
type ChangesByPaths = IndexMap<PathSet, BTreeMap<(FileName, Change), Vec<TargetName>>>;

impl FileChange {
    /// Returns `None` if `before` equals `after`.
    pub(super) fn from_versions<T: PartialEq>(before: Option<T>, after: Option<T>) -> Option<Self> {
        match (before, after) {
            (None, Some(_)) => Some(Self::Added),
            (Some(_), None) => Some(Self::Removed),
            (before, after) => (before != after).then_some(Self::Changed),
        }
    }
}

impl Inspection {
    pub fn diff(&self, baseline: &Snapshot) -> Result<Inspected<Comparison>> {
        let current = self.build_comparison_snapshot(baseline);
        let (matches, changes) = self.compare_snapshots(baseline, &current)?;
        let names: BTreeSet<_> = baseline.files.keys().chain(current.files.keys()).collect();
        let files = names.into_iter().filter_map(|file| {
            let change =
                FileChange::from_versions(baseline.files.get(file), current.files.get(file))?;
            Some(ChangedFile { file: file.clone(), change })
        });
        let changed_paths =
            matches.count_paths(&changes.keys().fold(matches.empty_set().clone(), PathSet::union));
        let mut stacks = Vec::new();
        for (set, changes) in changes {
            // A listed path costs far more than a matched one.
            self.work.consume(matches.count_paths(&set) * 64)?;
            let changes = changes.into_iter();
            let changes =
                changes.map(|((file, change), agents)| LayerChange { file, change, agents });
            stacks
                .push(StackChange { changes: changes.collect(), paths: matches.list_paths(&set) });
        }
        stacks.sort_by_key(|stack| (stack.changes[0].file.clone(), stack.changes[0].change));
        let before: HashSet<_> = baseline.paths.iter().collect();
        let kept = current.paths.iter().filter(|path| before.contains(path)).count();
        let (added_paths, removed_paths) = (current.paths.len() - kept, before.len() - kept);
        let comparison = Comparison {
            files: files.collect(),
            stacks,
            changed_paths,
            added_paths,
            removed_paths,
        };
        self.build_result(comparison, self.collect_stack_findings())
    }

    pub fn impact(&self, file: &Utf8Path, baseline: &Snapshot) -> Result<Inspected<Impact>> {
        let current = self.build_comparison_snapshot(baseline);
        let (matches, changes) = self.compare_snapshots(baseline, &current)?;
        let file = self.resolve_file_name(
            file,
            baseline.files.keys().chain(current.files.keys()).map(|fingerprint| &**fingerprint),
        )?;
        let paths = |kinds: &[Change]| {
            let has_kind =
                |all: &BTreeMap<_, _>| kinds.iter().any(|&k| all.contains_key(&(file.clone(), k)));
            let sets = changes.iter().filter(|(_, all)| has_kind(all)).map(|(set, _)| set);
            matches.list_paths(&sets.fold(matches.empty_set().clone(), PathSet::union))
        };
        let (gained, lost) = (paths(&[Change::Gained]), paths(&[Change::Lost]));
        let changed = paths(&[Change::Text, Change::Scope, Change::Status]);
        let change = FileChange::from_versions(baseline.files.get(&file), current.files.get(&file));
        self.build_result(
            Impact { file, change, gained, lost, changed },
            self.collect_stack_findings(),
        )
    }

    fn compare_snapshots<'a>(
        &'a self,
        before: &'a Snapshot,
        current: &'a Snapshot,
    ) -> Result<(ScopeMatches<'a>, ChangesByPaths)> {
        before.check_comparable(current)?;
        let all = [&before.intended, &before.loaded, &current.intended, &current.loaded];
        let scopes = all
            .into_iter()
            .flat_map(stack::list_layers)
            .filter_map(|(_, layer)| layer.scope.as_ref());
        let matches = ScopeMatches::new(scopes, &self.paths, &self.work)?;
        let mut comparer = StackComparer {
            inspection: self,
            matches: &matches,
            before,
            current,
            changes: ChangesByPaths::new(),
        };
        comparer.compare_stacks(&before.intended, &current.intended)?;
        comparer.compare_stacks(&before.loaded, &current.loaded)?;
        let changes = comparer.changes;
        Ok((matches, changes))
    }
}

struct StackComparer<'a> {
    inspection: &'a Inspection,
    matches: &'a ScopeMatches<'a>,
    before: &'a Snapshot,
    current: &'a Snapshot,
    changes: ChangesByPaths,
}

/// The active layers of one agent by file, in load order.
type LayersByFile<'a> = IndexMap<&'a FileName, Vec<&'a Layer>>;

impl StackComparer<'_> {
    fn compare_stacks(&mut self, before: &Stacks, after: &Stacks) -> Result<()> {
        for agent in self.before.agents.iter().chain(&self.current.agents).collect::<BTreeSet<_>>()
        {
            let (before, after) =
                (group_by_file(before.get(agent)), group_by_file(after.get(agent)));
            let added = after.keys().filter(|file| !before.contains_key(**file));
            let mut kept = Vec::new();
            for &file in before.keys().chain(added) {
                let layers =
                    [&before, &after].map(|side| side.get(file).map_or(&[][..], Vec::as_slice));
                let paths = self.compare_file(agent, file, layers)?;
                kept.extend(
                    after
                        .get_index_of(file)
                        .filter(|_| !paths.is_empty())
                        .map(|index| (index, file, paths)),
                );
            }
            self.compare_order(agent, &kept)?;
        }
        Ok(())
    }

    /// Records the changes to `file`, and returns the paths that it applies to on both sides.
    fn compare_file(
        &mut self,
        agent: &TargetName,
        file: &FileName,
        layers: [&[&Layer]; 2],
    ) -> Result<PathSet> {
        let empty_set = self.matches.empty_set();
        self.inspection.work.consume(empty_set.operation_cost() * 8)?;
        let [old_paths, new_paths] = layers.map(|side| {
            side.iter()
                .map(|layer| layer.get_applicable_paths(self.matches))
                .fold(empty_set.clone(), PathSet::union)
        });
        let kept = old_paths.clone().intersection(&new_paths);
        self.record_change(agent, file, Change::Gained, &new_paths.difference(&kept));
        self.record_change(agent, file, Change::Lost, &old_paths.difference(&kept));
        let [old, new] = layers.map(|side| side.iter());
        let has_scope_changed = old
            .clone()
            .map(|layer| (layer.when, &layer.scope))
            .ne(new.clone().map(|layer| (layer.when, &layer.scope)));
        let has_status_changed = old.map(|layer| layer.status).ne(new.map(|layer| layer.status));
        let (old, new) = (self.before.files.get(file), self.current.files.get(file));
        let has_text_changed = old.map(|fingerprint| &fingerprint.body)
            != new.map(|fingerprint| &fingerprint.body)
            || (old != new && !has_scope_changed);
        for (change, is_changed) in [
            (Change::Text, has_text_changed),
            (Change::Scope, has_scope_changed),
            (Change::Status, has_status_changed),
        ] {
            self.record_change(agent, file, change, if is_changed { &kept } else { empty_set });
        }
        Ok(kept)
    }

    /// Records reordered files. `kept` is in the old order, with the new index of each file. When
    /// two files swap, the one that moved up is recorded, for the paths that have both.
    fn compare_order(
        &mut self,
        agent: &TargetName,
        kept: &[(usize, &FileName, PathSet)],
    ) -> Result<()> {
        let mut max_new_index = 0;
        for (index, (new_index, file, paths)) in kept.iter().enumerate() {
            max_new_index = max_new_index.max(*new_index);
            if *new_index < max_new_index {
                self.inspection.work.consume(index * paths.operation_cost())?;
                let overtaken =
                    kept[..index].iter().filter(|other| other.0 > *new_index).map(|other| &other.2);
                let swapped = overtaken
                    .fold(self.matches.empty_set().clone(), PathSet::union)
                    .intersection(paths);
                self.record_change(agent, file, Change::Order, &swapped);
            }
        }
        Ok(())
    }

    fn record_change(
        &mut self,
        agent: &TargetName,
        file: &FileName,
        change: Change,
        paths: &PathSet,
    ) {
        if !paths.is_empty() {
            let changes = self.changes.entry(paths.clone()).or_default();
            changes.entry((file.clone(), change)).or_default().push(agent.clone());
        }
    }
}

fn group_by_file(layers: Option<&Vec<Layer>>) -> LayersByFile<'_> {
    let mut files = LayersByFile::new();
    for layer in layers.into_iter().flatten().filter(|layer| layer.is_active()) {
        files.entry(&layer.file).or_default().push(layer);
    }
    files
}
