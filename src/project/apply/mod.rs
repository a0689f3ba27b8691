//! The only code that changes a project. It carries out a plan's steps and decides nothing.
//!
//! The order is: journal the old bytes, stage and flush the new ones, recheck and rename each file,
//! and write the lock file last. An error rolls back. A crash leaves each file wholly old or new.

mod fail;
mod files;
mod flush;
mod lock;
mod privacy;
mod stat_cache;
mod swap;
mod temporary;

use std::collections::HashSet;

pub use self::lock::ProjectLock;
use self::privacy::WrittenPaths;
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::base::error::{Error, Result};
use crate::base::path::list_ancestors;
use crate::project::plan::{
    Disk, FileOperation, FileState, PathState, Plan, Transaction, check_sparse_steps,
};
use crate::project::state;
use crate::project::state::directory::UNMIGRATED_DATABASE;
use crate::project::state::{Journal, State};
use crate::system::recorder::AccessRecorder;

/// What an apply did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Applied {
    /// Its number in the history, if any file changed.
    pub run: Option<i64>,
}

/// `recorder` has recorded every access that the plan depends on.
pub fn apply(lock: &ProjectLock, plan: &Plan, recorder: &AccessRecorder) -> Result<Applied> {
    refuse_if_stopped(plan)?;
    let work = &plan.work;
    let disk = lock.open_disk();
    check_sparse_steps(&disk, &work.steps)?;
    let changes_something =
        !work.steps.is_empty() || work.undoes.is_some() || work.state_is_damaged;
    let mut ignore_files = WrittenPaths::new();
    match privacy::hide_private_paths(&disk, work, &mut ignore_files) {
        Err(error) if changes_something || !work.personal_paths.is_empty() => {
            return Err(add_rollback_hint(error, true));
        }
        _ => {}
    }
    let write_stat_cache = |ignore_files: &[_]| {
        let (settled, access_log) = work.cached_plan.as_ref().zip(recorder.take_log())?;
        stat_cache::write_stat_cache(
            &lock.open_disk(),
            &work.steps,
            ignore_files,
            settled,
            &access_log,
        )
    };
    let changes_state = !work.rows.is_empty()
        || !work.corrected_rows.is_empty()
        || work.state_is_pending
        || disk.root().join(UNMIGRATED_DATABASE).exists();
    if !changes_something && !changes_state {
        return Ok(Applied::default());
    }
    let (mut journal, run) = match begin_run(&disk, work) {
        Ok((journal, Some(run))) => (journal, run),
        Ok((_, None)) => {
            privacy::update_committed_ignore_file(&disk, &mut ignore_files)?;
            write_stat_cache(&ignore_files);
            return Ok(Applied::default());
        }
        Err(error) if changes_something => return Err(add_rollback_hint(error, true)),
        // The state was only catching up with the lock file, which a read-only checkout can do without.
        Err(_) => return Ok(Applied::default()),
    };
    let steps = order_steps(&work.steps);
    let mut done = 0;
    let result = privacy::update_committed_ignore_file(&disk, &mut ignore_files)
        .and_then(|()| files::execute_operations(&disk, &steps, &mut done))
        .and_then(|()| privacy::hide_from_future_repository(&disk, work, &mut ignore_files))
        .and_then(|()| Ok(fail::check_fail_point()?))
        .and_then(|()| journal.finish(run, work));
    match result {
        Ok(()) => {
            write_stat_cache(&ignore_files);
            Ok(Applied { run: Some(run) })
        }
        Err(error) => {
            let rolled_back = roll_back(&disk, &steps[..done]).is_ok();
            if rolled_back {
                // If this fails too, the run stays pending and the next one recovers it.
                drop(journal.abandon(run));
            }
            Err(add_rollback_hint(error, rolled_back))
        }
    }
}

/// Forgets every run and its old bytes, and gives their number.
pub fn clear_history(lock: &ProjectLock) -> Result<usize> {
    if State::open(lock.root())?.is_none() {
        return Ok(0);
    }
    open_recovered_journal(&lock.open_disk())?.clear()
}

fn refuse_if_stopped(plan: &Plan) -> Result<()> {
    let stoppers = plan.changes.iter().filter(|change| change.stops_apply()).map(|change| {
        let message = format!("{} is blocked, so nothing was changed", change.path);
        Diagnostic::error(DiagnosticCode::Blocked, message)
            .at(Location::file(&change.path))
            .help(&change.cause)
    });
    let stoppers: Vec<_> = stoppers.collect();
    if stoppers.is_empty() { Ok(()) } else { Err(Error::Refused(stoppers)) }
}

fn begin_run(disk: &Disk, work: &Transaction) -> Result<(Journal, Option<i64>)> {
    fail::check_fail_point()?;
    let attempt = || {
        let mut journal = open_recovered_journal(disk)?;
        fail::check_fail_point()?;
        journal.begin(work, &|path| disk.encode_profile(path)).map(|run| (journal, run))
    };
    if !work.state_is_damaged {
        match attempt() {
            Err(error) if state::is_damage(&error) => {}
            begun => return begun,
        }
    }
    privacy::prepare_state_directory(disk)?;
    Journal::archive_damaged_database(disk.root())?;
    attempt()
}

/// Opens the journal and closes what a killed run left open. No output changes.
fn open_recovered_journal(disk: &Disk) -> Result<Journal> {
    privacy::prepare_state_directory(disk)?;
    let mut journal = Journal::open(disk.root())?;
    let holds = |path: &_, intended: Option<&str>| match disk
        .observe_uncached(&disk.decode_profile(path))
    {
        Ok(PathState::Node(node)) => node.fingerprint().as_deref() == intended,
        _ => intended.is_none(),
    };
    journal.recover_interrupted_runs(holds, |paths| {
        let paths = Vec::from_iter(paths.iter().map(|path| disk.decode_profile(path)));
        files::remove_temporary_files(disk, &paths)
    })?;
    Ok(journal)
}

/// Writes come before deletions, so that a crash leaves a rule doubled and not missing.
/// Only a deletion that is in a write's way goes first.
fn order_steps(steps: &[FileOperation]) -> Vec<&FileOperation> {
    let folded = |step: &FileOperation| step.path.as_str().to_lowercase();
    let written: HashSet<_> =
        steps.iter().filter(|s| s.after != FileState::Absent).map(folded).collect();
    let needed: HashSet<_> = written.iter().flat_map(|path| list_ancestors(path)).collect();
    let mut ordered: Vec<_> = steps.iter().collect();
    ordered.sort_by_cached_key(|step| {
        let path = folded(step);
        let is_obstruction = || {
            needed.contains(&*path)
                || list_ancestors(&path).chain([&*path]).any(|p| written.contains(p))
        };
        match step.after {
            _ if path == state::lock::PATH => 3,
            FileState::Absent if is_obstruction() => 0,
            FileState::Absent => 2,
            _ => 1,
        }
    });
    ordered
}

fn roll_back(disk: &Disk, done: &[&FileOperation]) -> Result<()> {
    let reversed = |step: &&FileOperation| {
        FileOperation::new(&step.path, step.after.clone(), step.before.clone())
    };
    // One at a time, so that a full disk gains room from each file that goes.
    let results =
        done.iter().rev().map(|step| files::execute_operations(disk, &[&reversed(step)], &mut 0));
    results.fold(Ok(()), Result::and)
}

fn add_rollback_hint(error: Error, rolled_back: bool) -> Error {
    let outcome = if rolled_back {
        "nothing was changed; remove the cause and run the command again"
    } else {
        "some files could not be put back; run the command again to finish, or `ruleform undo`"
    };
    match error {
        Error::Io(error) => {
            Diagnostic::error(DiagnosticCode::WriteFailed, error.to_string()).help(outcome).into()
        }
        Error::Refused(all) => {
            Error::Refused(all.into_iter().map(|one| one.help(outcome)).collect())
        }
        other => other,
    }
}
