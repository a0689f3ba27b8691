//! Reverses a past run, as a plan that is checked against the disk like any other.

use std::collections::HashSet;

use super::takeover::SourceIndex;
use super::{Action, Blocked, Change, Disk, FileOperation, FileState, PathState, Plan};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode};
use crate::base::error::{Error, Result};
use crate::base::path::ProjectPath;
use crate::project::state::{PastRun, PastStep, Record, State, lock};
use crate::system::home::strip_profile;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct UndoOptions {
    /// A number from the history. `None` is the newest run that is neither undone nor an undo.
    pub run: Option<i64>,
    /// Put back even the files that have changed since. Their present bytes are kept.
    pub force: bool,
}

pub fn plan_undo(disk: &Disk, options: &UndoOptions) -> Result<Plan> {
    let run =
        State::open(disk.root())?.map(|state| state.read_past_run(options.run)).transpose()?;
    let mut run = run.flatten().ok_or_else(|| report_nothing_to_undo(options.run))?;
    disk.decode_profile_keys(&mut run.steps);
    if let Some(path) = run.steps.keys().find_map(strip_profile) {
        return Err(report_other_profile(run.id, &path));
    }
    let cause = format!("undoes run {} ({})", run.id, run.command);
    let mut plan = Plan::default();
    let mut deleted = HashSet::new();
    // Deletions first, since they can clear the way for a link or a file that returns.
    let (creations, others): (Vec<_>, Vec<_>) =
        run.steps.iter().partition(|(_, past)| past.before == FileState::Absent);
    for (path, past) in creations.into_iter().chain(others) {
        let found = match disk.observe(path)? {
            PathState::BlockedByAncestor(_) | PathState::Directory
                if past.before == FileState::Absent =>
            {
                continue;
            }
            found => disk.observe_after_deleting(path, found, &deleted)?,
        };
        let (change, step) = plan_reversal(path, past, found, &cause, options.force);
        deleted.extend(
            step.iter()
                .filter(|step| step.after == FileState::Absent)
                .map(|step| step.path.clone()),
        );
        plan.changes.extend(change);
        plan.work.steps.extend(step);
    }
    if let Some(path) = find_changed_original(disk, &run)? {
        if options.force {
            plan.work.steps.iter_mut().for_each(|step| step.requires_backup = true);
            plan.changes.iter_mut().for_each(|change| change.forced = true);
        } else {
            let cause =
                "it has lost text that the run copied to the sources; restore it, or use `--force`";
            plan.changes.push(Change::new(&path, Action::Blocked(Blocked::Edited), cause));
        }
    }
    if plan.changes.len() > 1 {
        plan.changes.retain(|change| {
            change.path.as_str() != lock::PATH || change.is_blocked() || change.forced
        });
    }
    plan.changes.sort_by(|a, b| a.path.cmp(&b.path));
    plan.work.command = "undo";
    plan.work.undoes = Some(run.id);
    let personal_rows = run.rows.iter().filter(|(_, row)| row.as_ref().is_some_and(|r| r.personal));
    plan.work.personal_paths = personal_rows.map(|(path, _)| path.clone()).collect();
    plan.work.rows = run.rows.into_iter().collect();
    Ok(plan)
}

/// An original that `run` took over, and whose text is now only in the sources that an undo removes.
fn find_changed_original(disk: &Disk, run: &PastRun) -> Result<Option<ProjectPath>> {
    let state = State::read_snapshot(disk.root())?;
    for path in run.rows.keys().filter(|path| !run.steps.contains_key(*path)) {
        for record in state.rows.get(path).into_iter().flat_map(|row| &row.records) {
            if let Record::Taken(takeover) = record
                && let Some(fingerprints) = &takeover.fingerprints
                && !SourceIndex::read_file(disk, path)?.contains_all(fingerprints)
            {
                return Ok(Some(path.clone()));
            }
        }
    }
    Ok(None)
}

fn plan_reversal(
    path: &ProjectPath,
    past: &PastStep,
    found: PathState,
    cause: &str,
    force: bool,
) -> (Option<Change>, Option<FileOperation>) {
    let blocked = |reason, cause| (Some(Change::new(path, Action::Blocked(reason), cause)), None);
    let PathState::Node(now) = found else {
        return blocked(Blocked::Obstructed, "a directory or a symlink is in the way; move it");
    };
    let fingerprint = now.fingerprint();
    let is_as_left = fingerprint == past.after;
    let is_restored =
        if is_as_left { now == past.before } else { fingerprint == past.before.fingerprint() };
    if is_restored {
        return (None, None);
    }
    // Putting back a file that has since been deleted destroys nothing.
    let forced = !is_as_left && now != FileState::Absent;
    if forced && !force {
        return blocked(
            Blocked::Edited,
            "changed since that run; undo the later runs first, or use `--force`",
        );
    }
    let step = FileOperation {
        requires_backup: forced,
        private: past.private,
        ..FileOperation::new(path, now, past.before.clone())
    };
    (Some(Change { forced, ..Change::from_operation(&step, cause) }), Some(step))
}

fn report_other_profile(run: i64, path: &ProjectPath) -> Error {
    let variable = path.as_str().split('/').next().unwrap_or_default();
    let message = format!("run {run} changed {path} while {variable} had another value");
    let help = format!("give {variable} that value, then run `ruleform undo` again");
    Error::Refused(vec![Diagnostic::error(DiagnosticCode::OtherProfile, message).help(help)])
}

fn report_nothing_to_undo(run: Option<i64>) -> Error {
    let message = match run {
        Some(run) => format!("run {run} is not in the history, or is already undone"),
        None => "there is nothing to undo".to_owned(),
    };
    let error = Diagnostic::error(DiagnosticCode::NothingToUndo, message);
    Error::Refused(vec![
        error.help("`ruleform history` lists the runs; `backup_keep` sets how many are kept"),
    ])
}
