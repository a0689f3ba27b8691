//! Goes through every desired and every recorded path, and gathers the outcomes into a plan.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use rayon::prelude::*;

use super::cause::Causes;
use super::planner::Planner;
use super::records::{Outcome, Outcomes};
use super::stdagent::Stdagent;
use super::{
    Action, Blocked, Change, Disk, FileState, Goal, PathState, Plan, PlanOptions, Records,
    Retention, checkout,
};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::base::error::Result;
use crate::base::path::ProjectPath;
use crate::model::ProjectConfig;
use crate::model::output::{Content, Output, RenderResult, TargetName};
use crate::project::state::Record;
use crate::target::Catalog;

/// Below this many outputs, starting threads costs more than they save.
const MIN_PARALLEL_COUNT: usize = 256;

pub fn plan(
    disk: &Disk,
    catalog: &Catalog,
    config: &ProjectConfig,
    rendered: &RenderResult,
    options: &PlanOptions,
) -> Result<Plan> {
    let mut plan = Plan::default();
    let mut records = Records::read(disk)?;
    plan.warnings = records.validate_lock_records(|path, record| {
        is_valid_lock_record(disk, catalog, &rendered.outputs, path, record)
    });
    let outputs = if options.goal == Goal::Destroy { &[] } else { &rendered.outputs[..] };
    let planner = Planner {
        disk,
        catalog,
        config,
        options,
        outputs,
        records: &records,
        stdagent: Stdagent::read(disk)?,
        causes: Causes::new(config, outputs, &records, options.goal),
        waiting: match options.goal {
            Goal::Prune => super::pending_moves::find_pending_targets(outputs, &records),
            Goal::Apply | Goal::Destroy => HashSet::new(),
        },
        body_cache: Default::default(),
        selection: resolve_selection(catalog, &options.targets)?,
    };
    planner.check_selection()?;
    disk.prefetch(outputs.iter().map(|output| &output.path))?;
    let mut outcomes = planner.plan_paths()?;
    plan.warnings.extend(checkout::defer_sparse_changes(disk, &mut outcomes, options.check)?);
    plan.warnings.extend(checkout::report_replaced_symlinks(disk, &outcomes)?);
    plan.warnings.extend(records.report_expired_takeovers(|path| {
        let is_resolved = |outcome: &Outcome| {
            outcome.records.is_some() && !outcome.changes.iter().any(Change::is_blocked)
        };
        let is_file = Output::find_by_path(outputs, path.as_str())
            .is_some_and(|output| matches!(output.content, Content::File { .. }));
        disk.has_file(path) && !(is_file && outcomes.get(path).is_some_and(is_resolved))
    }));
    plan.in_sync = planner.count_in_sync(&outcomes);
    if options.goal == Goal::Apply {
        let selected = rendered.notes.iter().filter(|note| planner.is_any_selected([&note.target]));
        plan.notes = selected.cloned().collect();
    }
    let enabled_targets = config.targets.keys().filter_map(|name| catalog.get(name));
    plan.work.reserved_paths =
        enabled_targets.filter_map(|target| target.personal.clone()).collect();
    plan.work.command = options.goal.command();
    plan.work.retention = if config.backup && !options.no_backup {
        Retention::Newest(config.backup_keep)
    } else {
        Retention::NotThis
    };
    records.refreshes_state = !options.check;
    records.merge_outcomes_into_plan(disk, outcomes, &mut plan);
    Ok(plan)
}

fn resolve_selection(catalog: &Catalog, spellings: &[String]) -> Result<Vec<String>> {
    if spellings.is_empty() {
        return Ok(Vec::new());
    }
    let names = catalog.names();
    spellings.iter().map(|spelling| Ok(names.resolve_name(spelling)?.to_owned())).collect()
}

/// Whether a target could have led to this record. Anyone can edit the lock file.
fn is_valid_lock_record(
    disk: &Disk,
    catalog: &Catalog,
    outputs: &[Output],
    path: &ProjectPath,
    record: &Record,
) -> bool {
    let desired = Output::find_by_path(outputs, path.as_str()).map(|output| &output.content);
    let is_file = || matches!(desired, Some(Content::File { .. })) || catalog.could_generate(path);
    match record {
        Record::File(_) => is_file(),
        // Removing a link destroys no text, and is how a linked directory of outputs is taken over.
        Record::Taken(_) => {
            let holds_output =
                || outputs.iter().any(|o| o.path == *path || o.path.below(path.as_str()).is_some());
            is_file() || (disk.is_symlink(path) && holds_output())
        }
        Record::Shared(shared) => {
            let expected: HashSet<_> = match desired {
                Some(Content::Entries(entries)) => {
                    entries.iter().map(|entry| &entry.slot).collect()
                }
                _ => HashSet::new(),
            };
            let mut slots = shared.entries.iter().map(|entry| &entry.slot);
            slots.all(|slot| expected.contains(slot) || catalog.could_hold_entry(path, slot))
        }
    }
}

impl<'a> Planner<'a> {
    /// Applying a target that is not enabled would succeed without doing what was asked.
    fn check_selection(&self) -> Result<()> {
        let is_recorded = |name: &str| {
            self.records.list_all().flat_map(Record::targets).any(|target| **target == *name)
        };
        let is_idle =
            |name: &&String| !self.config.targets.contains_key(*name) && !is_recorded(name);
        match self.selection.iter().find(is_idle).filter(|_| self.options.goal == Goal::Apply) {
            None => Ok(()),
            Some(name) => Err(Diagnostic::error(
                DiagnosticCode::TargetNotEnabled,
                format!("{name} is not enabled"),
            )
            .at(Location::file(crate::base::layout::CONFIG))
            .help(format!("add `[targets.{name}]` to enable it"))
            .into()),
        }
    }

    fn plan_paths(&self) -> Result<Outcomes> {
        let (mut outcomes, blocked_by) = self.plan_desired_outputs()?;
        let obstacles = match self.options.goal {
            Goal::Apply => group_obstructions(&blocked_by),
            Goal::Prune | Goal::Destroy => BTreeMap::new(),
        };
        let mut orphans = self.plan_orphans(&obstacles)?;
        if self.options.goal == Goal::Prune {
            let unwritten = blocked_by.iter().map(|(output, _)| *output);
            outcomes = self.retain_removals(outcomes, unwritten, &mut orphans)?;
        } else {
            self.plan_obstructed_outputs(blocked_by, &orphans, &mut outcomes)?;
            self.plan_case_only_renames(&orphans, &mut outcomes)?;
        }
        self.keep_needed_ignore_files(&mut orphans)?;
        outcomes.append(&mut orphans);
        if !self.catalog.is_user_scope() {
            self.plan_gitignore(&mut outcomes)?;
        }
        if self.options.check {
            self.skip_ignored_outputs(&mut outcomes);
        }
        Ok(outcomes)
    }

    /// The outcomes of the outputs whose paths can be read, and what was found for the others.
    fn plan_desired_outputs(&self) -> Result<(Outcomes, Vec<(&'a Output, PathState)>)> {
        let is_selected =
            |output: &&Output| self.is_any_selected(output.targets.iter().chain(&output.importers));
        let selected: Vec<_> = self.outputs.iter().filter(is_selected).collect();
        let decide = |output: &&Output| match self.disk.observe(&output.path)? {
            PathState::Node(node) => self.plan_output(output, node).map(Ok),
            other => Ok(Err(other)),
        };
        let (mut outcomes, mut blocked_by) = (Vec::with_capacity(selected.len()), Vec::new());
        // In batches, so that the outcomes are not all held twice.
        for batch in selected.chunks(4 * MIN_PARALLEL_COUNT) {
            let decided: Result<Vec<_>> = if batch.len() < MIN_PARALLEL_COUNT {
                batch.iter().map(decide).collect()
            } else {
                batch.par_iter().map(decide).collect()
            };
            for (&output, decided) in batch.iter().zip(decided?) {
                match decided {
                    Ok(outcome) => outcomes.push((output.path.clone(), outcome)),
                    Err(found) => blocked_by.push((output, found)),
                }
            }
        }
        Ok((outcomes.into_iter().collect(), blocked_by))
    }

    fn plan_output(&self, output: &Output, node: FileState) -> Result<Outcome> {
        let outcome = match &output.content {
            Content::File { segments, executable } => {
                self.plan_file(output, segments, *executable, node)?
            }
            Content::Entries(entries) => self.plan_entries(&output.path, entries, node),
        };
        Ok(Outcome { personal: output.personal, ..outcome })
    }

    /// The paths that are recorded, are stdagent's or are in the way, and that nothing desires.
    fn plan_orphans(&self, obstacles: &BTreeMap<ProjectPath, Vec<TargetName>>) -> Result<Outcomes> {
        let left_by_stdagent = self.find_stdagent_orphans()?;
        let all = self.records.paths().into_iter().chain(left_by_stdagent.keys());
        let is_orphan = |path: &&ProjectPath| {
            Output::find_by_path(self.outputs, path.as_str()).is_none()
                && path.as_str() != super::gitignore::PATH
                && !self.catalog.is_in_other_profile(
                    path,
                    self.records.list_for_path(path).flat_map(Record::targets),
                )
        };
        let orphans: BTreeSet<_> = all.chain(obstacles.keys()).filter(is_orphan).collect();
        let decide = |path: &ProjectPath| {
            let is_shared =
                self.records.list_for_path(path).any(|record| record.as_shared().is_some())
                    || (self.stdagent.wrote_json(path) && !self.catalog.could_generate(path));
            let outcome = match self.disk.observe(path)? {
                PathState::Node(node)
                    if let Some(outcome) =
                        self.plan_symlinked_orphan(path, &node, obstacles.get(path))? =>
                {
                    outcome
                }
                PathState::Node(node @ FileState::File { .. }) if is_shared => {
                    self.plan_entries(path, &[], node)
                }
                PathState::Node(node) if !is_shared || obstacles.contains_key(path) => {
                    let targets = obstacles.get(path).or_else(|| left_by_stdagent.get(path));
                    self.plan_orphan(path, node, targets, obstacles.contains_key(path))?
                }
                // The path is no longer a readable file, so it is not managed.
                _ => Outcome::forget(),
            };
            Ok((path.clone(), Outcome { personal: self.records.is_personal(path), ..outcome }))
        };
        orphans.into_iter().map(decide).collect()
    }

    /// Leaves a skill's `.gitignore` to the user if deleting it would expose a file that stays.
    fn keep_needed_ignore_files(&self, orphans: &mut Outcomes) -> Result<()> {
        let deleted_paths: HashSet<_> = list_deleted_paths(orphans).cloned().collect();
        let is_ignore_file = |path: &&ProjectPath| path.file_name() == super::gitignore::PATH;
        for path in deleted_paths.iter().filter(is_ignore_file) {
            let Ok(directory) = ProjectPath::new(path.folder()) else { continue };
            let is_users = |file: &ProjectPath| {
                !deleted_paths.contains(file)
                    && Output::find_by_path(self.outputs, file.as_str()).is_none()
            };
            if self.disk.list_files(&directory, &|_| true)?.iter().any(is_users) {
                orphans.insert(path.clone(), Outcome::forget());
            }
        }
        Ok(())
    }

    fn plan_obstructed_outputs(
        &self,
        blocked_by: Vec<(&Output, PathState)>,
        orphans: &Outcomes,
        outcomes: &mut Outcomes,
    ) -> Result<()> {
        let deleted = list_deleted_paths(orphans).cloned().collect();
        for (output, found) in blocked_by {
            let obstructed = |what: &str| {
                let cause = format!("{what} is in the way; move it");
                let change = Change::new(&output.path, Action::Blocked(Blocked::Obstructed), cause);
                Outcome::from_change(change).for_targets(&output.targets)
            };
            let outcome = match self.disk.observe_after_deleting(&output.path, found, &deleted)? {
                PathState::Node(node) => self.plan_output(output, node)?,
                // One blocked line, the obstacle's own, stands for everything behind it.
                PathState::BlockedByAncestor(obstacle)
                    if orphans.get(&obstacle).is_some_and(is_stopped) =>
                {
                    Outcome::default()
                }
                PathState::BlockedByAncestor(obstacle) => obstructed(obstacle.as_str()),
                PathState::Directory => obstructed("a directory"),
                PathState::Unreadable => obstructed("a device, or a file over 64 MiB,"),
                PathState::InSubmodule => Outcome {
                    warning: Some(report_output_in_submodule(&output.path)),
                    ..Outcome::forget()
                },
            };
            outcomes.insert(output.path.clone(), outcome);
        }
        Ok(())
    }

    /// Where letter case is ignored, a renamed output is the very file that is deleted as an orphan.
    fn plan_case_only_renames(&self, orphans: &Outcomes, outcomes: &mut Outcomes) -> Result<()> {
        let folded: HashMap<_, _> =
            list_deleted_paths(orphans).map(|path| (path.as_str().to_lowercase(), path)).collect();
        for output in self.outputs.iter().filter(|_| !folded.is_empty()) {
            let twin = folded.get(&output.path.as_str().to_lowercase());
            if twin.is_some_and(|twin| self.disk.is_same_file(twin, &output.path)) {
                outcomes.insert(output.path.clone(), self.plan_output(output, FileState::Absent)?);
            }
        }
        Ok(())
    }

    fn skip_ignored_outputs(&self, outcomes: &mut Outcomes) {
        let is_absent = |outcome: &Outcome| {
            outcome.step.as_ref().is_some_and(|step| step.before == FileState::Absent)
        };
        let absent: Vec<_> = outcomes
            .iter()
            .filter(|(_, outcome)| is_absent(outcome))
            .map(|(path, _)| path)
            .collect();
        for path in self.disk.filter_ignored(&absent) {
            outcomes.remove(path.as_str());
        }
    }

    fn count_in_sync(&self, outcomes: &Outcomes) -> BTreeMap<TargetName, usize> {
        let enabled = self.config.targets.keys().map(|name| TargetName::from(name.as_str()));
        let mut counts: BTreeMap<_, _> =
            enabled.filter(|name| self.is_any_selected([name])).map(|name| (name, 0)).collect();
        for output in self.outputs {
            let is_current = |outcome: &Outcome| {
                outcome.changes.is_empty() && outcome.records.is_some() && outcome.warning.is_none()
            };
            if outcomes.get(&output.path).is_some_and(is_current) {
                for target in &output.targets {
                    counts.get_mut(target).into_iter().for_each(|count| *count += 1);
                }
            }
        }
        counts
    }
}

/// The symlinks and files that stand where outputs need a directory, with those outputs' targets.
fn group_obstructions(
    blocked_by: &[(&Output, PathState)],
) -> BTreeMap<ProjectPath, Vec<TargetName>> {
    let mut obstacles: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for (output, found) in blocked_by {
        if let PathState::BlockedByAncestor(obstacle) = found {
            obstacles.entry(obstacle.clone()).or_default().extend(output.targets.iter().cloned());
        }
    }
    obstacles.into_iter().map(|(path, targets)| (path, targets.into_iter().collect())).collect()
}

fn list_deleted_paths(outcomes: &Outcomes) -> impl Iterator<Item = &ProjectPath> {
    let steps = outcomes.values().filter_map(|outcome| outcome.step.as_ref());
    steps.filter(|step| step.after == FileState::Absent).map(|step| &step.path)
}

fn is_stopped(outcome: &Outcome) -> bool {
    outcome.changes.iter().any(Change::stops_apply)
}

fn report_output_in_submodule(path: &ProjectPath) -> Diagnostic {
    Diagnostic::warning(
        DiagnosticCode::InSubmodule,
        format!("{path} lies in a submodule, so it is not written"),
    )
    .at(Location::file(path))
    .help("give the submodule its own .stdai/")
}
