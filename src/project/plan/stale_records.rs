//! Discards the records that no longer prove that a file may be replaced.
//!
//! The state stays in place while git changes the files around it, and a take-over depends on
//! sources that can go. A path without a record is foreign, so `import` takes it again.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::io;

use super::takeover::SourceIndex;
use super::{Disk, FileState, PathState};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::base::path::ProjectPath;
use crate::format::editor::ConfigFileEditor;
use crate::project::state::lock::Lock;
use crate::project::state::{
    COMMITTED_IGNORE_FILE, Fingerprint, Hash, Record, StateSnapshot, normalize_newlines,
};
use crate::target::dialect::marker::has_marker;

/// Revises the rows that describe another branch or a removed project, and returns their paths.
pub(super) fn discard_stale_rows(
    disk: &Disk,
    lock: Option<&Lock>,
    state: &mut StateSnapshot,
) -> io::Result<Vec<ProjectPath>> {
    // Both files go with `git clean`, a stash, or a switch to a branch without the project.
    let ignore_file = ProjectPath::new(COMMITTED_IGNORE_FILE).map_err(io::Error::other)?;
    let is_project_removed = lock.is_none()
        && !state.rows.is_empty()
        && !state.is_unmigrated
        && disk.observe(&ignore_file)? == PathState::Node(FileState::Absent);
    let mut revised_paths = Vec::new();
    for (path, row) in state.rows.iter_mut().filter(|(_, row)| !row.personal) {
        let in_lock = lock.and_then(|lock| lock.records.get(path)).map_or(&[][..], Vec::as_slice);
        if in_lock == row.records {
            continue;
        }
        let old_records = row.records.clone();
        if is_project_removed {
            row.records.clear();
        } else if in_lock.is_empty() && !state.pending_rows.contains_key(path) {
            discard_replaced_by_git(disk, path, &mut row.records)?;
        }
        // A take-over counts by the lock file alone, which is written last and moves with the sources.
        retain_takeovers(&mut row.records, |_| false);
        if row.records != old_records {
            revised_paths.push(path.clone());
        }
    }
    state.rows.retain(|_, row| !row.records.is_empty());
    for row in state.pending_rows.values_mut().flatten().filter(|row| !row.personal) {
        retain_takeovers(&mut row.records, |_| false);
    }
    if is_project_removed {
        state.pending_rows.clear();
    }
    Ok(revised_paths)
}

/// Discards the take-overs whose text the sources lack, and returns their paths.
pub(super) fn discard_expired_takeovers(
    disk: &Disk,
    lock: &mut Lock,
    state: &mut StateSnapshot,
) -> io::Result<Vec<ProjectPath>> {
    let index = LazyCell::new(|| SourceIndex::read(disk, &BTreeMap::new()));
    let in_state = state.rows.iter_mut().map(|(path, row)| (path, &mut row.records));
    let mut expired_paths = BTreeSet::new();
    for (path, records) in lock.records.iter_mut().chain(in_state) {
        if !records.iter().any(Record::has_takeover) {
            continue;
        }
        let index = index.as_ref().map_err(|error| io::Error::other(error.to_string()))?;
        let is_valid = |fingerprints: Option<&[_]>| match fingerprints {
            _ if index.is_protected(disk, path) => false,
            Some(fingerprints) => index.contains_all(fingerprints),
            None => match disk.observe(path) {
                Ok(PathState::Node(original)) => index.contains_most_of(&original),
                _ => true,
            },
        };
        if retain_takeovers(records, is_valid) {
            expired_paths.insert(path.clone());
        }
    }
    lock.records.retain(|_, records| !records.is_empty());
    state.rows.retain(|_, row| !row.records.is_empty());
    Ok(Vec::from_iter(expired_paths))
}

pub(super) fn report_expired_takeover(path: &ProjectPath) -> Diagnostic {
    let message = format!("{path} is yours again, because the sources lack text that it has");
    Diagnostic::warning(DiagnosticCode::TakeoverExpired, message).at(Location::file(path)).help(
        "copy that text to a source, or import the file again if its source is gone; \
         if the text is obsolete, delete the file or the entry",
    )
}

/// Returns whether a take-over was removed. `is_valid` gets its fingerprints, if it has any.
fn retain_takeovers(
    records: &mut Vec<Record>,
    is_valid: impl Fn(Option<&[Fingerprint]>) -> bool,
) -> bool {
    let mut is_changed = false;
    records.retain_mut(|record| match record {
        Record::File(_) => true,
        Record::Taken(takeover) => {
            let is_kept = is_valid(takeover.fingerprints.as_deref());
            is_changed |= !is_kept;
            is_kept
        }
        Record::Shared(shared) => {
            let entry_count = shared.entries.len();
            shared.entries.retain(|entry| !entry.taken || is_valid(Some(&entry.fingerprints)));
            is_changed |= shared.entries.len() < entry_count;
            entry_count == 0 || !shared.entries.is_empty()
        }
    });
    is_changed
}

/// Discards the records of outputs and entries whose hand-written originals git has put back.
fn discard_replaced_by_git(
    disk: &Disk,
    path: &ProjectPath,
    records: &mut Vec<Record>,
) -> io::Result<()> {
    let PathState::Node(node) = disk.observe(path)? else { return Ok(()) };
    let Some(bytes) = node.bytes().map(normalize_newlines) else { return Ok(()) };
    records.retain_mut(|record| match record {
        Record::File(file) => {
            file.section
                || file.split(&bytes).is_some()
                || has_marker(&bytes)
                || !disk.is_tracked(path)
        }
        Record::Shared(shared) => {
            let Ok(file) = ConfigFileEditor::parse(path, node.content()) else { return true };
            shared.entries.retain(|entry| {
                let actual = file.get(&entry.slot).ok().flatten();
                actual.is_none_or(|value| Hash::from_value(&entry.slot, value) == entry.hash)
                    || !disk.is_tracked(path)
            });
            !shared.entries.is_empty()
        }
        Record::Taken(_) => true,
    });
    Ok(())
}
