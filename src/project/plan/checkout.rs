//! The writes that git would not stage as they are: outside a sparse checkout, and over a symlink
//! that is checked out as text.

use std::collections::BTreeSet;

use super::records::{Outcome, Outcomes};
use super::{Disk, FileOperation};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::base::error::{Error, Result};
use crate::base::path::ProjectPath;
use crate::base::text::format_count;

const REPEAT_COMMAND: &str = "repeat the command";

/// Drops each change outside the checkout and keeps that path's records. Returns one diagnostic
/// for all, which is an error if `is_check`: the committed outputs are out of date.
pub(super) fn defer_sparse_changes(
    disk: &Disk,
    outcomes: &mut Outcomes,
    is_check: bool,
) -> Result<Option<Diagnostic>> {
    let mut deferred = Vec::new();
    for (path, outcome) in outcomes {
        let has_change = outcome.step.is_some() || !outcome.changes.is_empty();
        if has_change && disk.get_checkout().is_outside_sparse_checkout(path.as_str())? {
            *outcome = Outcome::default();
            deferred.push(path);
        }
    }
    Ok(deferred.first().map(|first| {
        let outputs = format_count(deferred.len(), "output");
        let message = format!("{outputs} outside the sparse checkout cannot be updated");
        let code = DiagnosticCode::OutsideSparseCheckout;
        let (diagnostic, next_step) = match is_check {
            true => (Diagnostic::error(code, message), "`ruleform apply`"),
            false => (Diagnostic::warning(code, message), REPEAT_COMMAND),
        };
        diagnostic.at(Location::file(first)).help(format_help(&deferred, next_step))
    }))
}

/// Fails if a step writes outside the checkout, as an edit to a source or to the lock file can.
pub fn check_sparse_steps(disk: &Disk, steps: &[FileOperation]) -> Result<()> {
    let mut paths = Vec::new();
    for step in steps {
        let is_outside = disk.get_checkout().is_outside_sparse_checkout(step.path.as_str())?;
        paths.extend(is_outside.then_some(&step.path));
    }
    let Some(first) = paths.first() else { return Ok(()) };
    let message = format!("{first} is outside the sparse checkout, so nothing was changed");
    let error =
        Diagnostic::error(DiagnosticCode::OutsideSparseCheckout, message).at(Location::file(first));
    Err(Error::Refused(vec![error.help(format_help(&paths, REPEAT_COMMAND))]))
}

/// With `core.symlinks = false`, `git add` keeps the symlink mode of an index entry, so it would
/// store a replacement's text as a link target.
pub(super) fn report_replaced_symlinks(
    disk: &Disk,
    outcomes: &Outcomes,
) -> Result<Vec<Diagnostic>> {
    let mut warnings = Vec::new();
    for FileOperation { path, after, .. } in
        outcomes.values().filter_map(|outcome| outcome.step.as_ref())
    {
        if after.content().is_some()
            && disk.get_checkout().read_symlink_placeholder(path.as_str())?.is_some()
        {
            let message =
                format!("{path} becomes a regular file, but git still tracks it as a symlink");
            let help = format!(
                "after the apply, run `git rm --cached --force -- {path}` before `git add`"
            );
            warnings.push(
                Diagnostic::warning(DiagnosticCode::TrackedAsSymlink, message)
                    .at(Location::file(path))
                    .help(help),
            );
        }
    }
    Ok(warnings)
}

fn format_help(paths: &[&ProjectPath], next_step: &str) -> String {
    let to_pattern = |path: &&ProjectPath| match path.as_str().split_once('/') {
        // Only non-cone mode can omit a top-level file.
        None => format!("/{path}"),
        Some((agent_directory, _)) if agent_directory.starts_with('.') => {
            agent_directory.to_owned()
        }
        Some(_) => path.folder().to_owned(),
    };
    let patterns = Vec::from_iter(paths.iter().map(to_pattern).collect::<BTreeSet<_>>());
    format!("run `git sparse-checkout add {}`, then {next_step}", patterns.join(" "))
}
