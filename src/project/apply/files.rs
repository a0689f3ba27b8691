//! Atomic changes to files: staged under a temporary name, rechecked, then renamed.

use std::collections::BTreeSet;
use std::io::{self, Write};

use camino::Utf8Path;
use rayon::prelude::*;
use tempfile::TempPath;

use super::flush::flush_paths;
use super::temporary::{TEMPORARY_PREFIX, TEMPORARY_SUFFIX, create_temporary_name_builder};
use super::{fail, swap};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::base::error::{Error, Result};
use crate::base::path::{ProjectPath, list_ancestors};
use crate::project::plan::{Disk, FileOperation, FileState, PathState};

/// Below this many files, starting threads costs more than they save.
const MIN_PARALLEL_COUNT: usize = 128;

/// Carries out `steps` in order, counting in `done` those that took effect.
pub fn execute_operations(disk: &Disk, steps: &[&FileOperation], done: &mut usize) -> Result<()> {
    let stage = |step: &&FileOperation| {
        stage_file(disk, step).map_err(|error| add_path_context(step, &error))
    };
    let staged: Vec<_> = match steps.len() < MIN_PARALLEL_COUNT {
        true => steps.iter().map(stage).collect::<io::Result<_>>()?,
        false => steps.par_iter().map(stage).collect::<io::Result<_>>()?,
    };
    // Otherwise a rename could reach the disk before the bytes that it names.
    let files = steps.iter().zip(&staged).filter(|(step, _)| !step.after.is_link());
    flush_paths(
        &files.filter_map(|(_, staged)| Some(staged.as_ref()?.to_path_buf())).collect::<Vec<_>>(),
    )?;
    for (step, staged) in steps.iter().zip(staged) {
        fail::check_fail_point().map_err(|error| add_path_context(step, &error))?;
        recheck_file(disk, step)?;
        if !commit_file(disk, step, staged).map_err(|error| add_path_context(step, &error))? {
            return Err(report_concurrent_change(step));
        }
        *done += 1;
    }
    fail::check_fail_point()?;
    // Not before now: a directory that a deletion empties can be holding a staged file.
    let deleted = steps.iter().filter(|step| step.after == FileState::Absent);
    deleted.for_each(|step| remove_empty_parents(disk, &step.path));
    let directories = list_parent_directories(steps.iter().map(|step| &step.path));
    // Some systems cannot flush a directory, and the journal holds the old bytes in any case.
    let directories =
        directories.into_iter().map(|directory| disk.locate(directory).into_std_path_buf());
    drop(flush_paths(&directories.filter(|directory| directory.is_dir()).collect::<Vec<_>>()));
    Ok(())
}

/// Removes the temporary files and empty directories that a killed run left around `paths`.
pub fn remove_temporary_files(disk: &Disk, paths: &[ProjectPath]) -> io::Result<()> {
    for directory in list_parent_directories(paths.iter()) {
        if !is_plain_directory(disk, directory) {
            continue;
        }
        for child in fs_err::read_dir(disk.locate(directory))? {
            let child = child?;
            let name = child.file_name();
            let name = name.to_string_lossy();
            if name.starts_with(TEMPORARY_PREFIX) && name.ends_with(TEMPORARY_SUFFIX) {
                fs_err::remove_file(child.path())?;
            }
        }
    }
    paths.iter().for_each(|path| remove_empty_parents(disk, path));
    Ok(())
}

/// Writes the new content into the nearest directory that exists, which is on the same file system.
fn stage_file(disk: &Disk, step: &FileOperation) -> io::Result<Option<TempPath>> {
    if step.after == FileState::Absent {
        return Ok(None);
    }
    if let Some(top) =
        list_ancestors(step.path.as_str()).next().filter(|top| disk.is_named_by_variable(top))
    {
        fs_err::create_dir_all(disk.locate(top))?;
    }
    let existing = list_ancestors(step.path.as_str())
        .take_while(|directory| is_directory(&disk.locate(directory)));
    let directory = disk.locate(existing.last().unwrap_or_default());
    let mut builder = create_temporary_name_builder();
    let FileState::File { bytes, executable, permissions } = &step.after else {
        let target = String::from_utf8_lossy(step.after.bytes().unwrap_or_default());
        let link = builder.make_in(directory, |path| symlink(&*target, path))?;
        return Ok(Some(link.into_temp_path()));
    };
    // The umask narrows this mode, as it does for any new file.
    if let Some(mode) =
        to_unix_permissions(permissions.unwrap_or(if *executable { 0o777 } else { 0o666 }))
    {
        builder.permissions(mode);
    }
    let mut file = builder.tempfile_in(directory)?;
    if let Some(exact) = permissions.and_then(to_unix_permissions) {
        file.as_file().set_permissions(exact)?;
    }
    fail::check_fail_point()?;
    file.as_file_mut().write_all(bytes)?;
    Ok(Some(file.into_temp_path()))
}

fn recheck_file(disk: &Disk, step: &FileOperation) -> Result<()> {
    let is_as_planned = match disk.observe_uncached(&step.path)? {
        PathState::Node(node) => {
            node.bytes() == step.before.bytes()
                && node.is_link() == step.before.is_link()
                && node.has_executable_bit(step.before.is_executable())
        }
        PathState::Directory if step.before == FileState::Absent => {
            remove_empty_tree(disk.locate(step.path.as_str()).as_std_path()).is_ok()
        }
        _ => false,
    };
    if is_as_planned { Ok(()) } else { Err(report_concurrent_change(step)) }
}

fn report_concurrent_change(step: &FileOperation) -> Error {
    let message = format!("{} changed after the plan was made", step.path);
    let error =
        Diagnostic::error(DiagnosticCode::ChangedMeanwhile, message).at(Location::file(&step.path));
    Error::Refused(vec![error])
}

/// Returns false if the file changed after its recheck, and is left as it is.
fn commit_file(disk: &Disk, step: &FileOperation, staged: Option<TempPath>) -> io::Result<bool> {
    let file = disk.locate(step.path.as_str());
    let Some(staged) = staged else { return swap::delete_file(file.as_std_path(), &step.before) };
    if step.before != FileState::Absent {
        return swap::replace_file(file.as_std_path(), &step.before, staged);
    }
    let placed = match staged.persist_noclobber(&file) {
        Err(failed) if failed.error.kind() == io::ErrorKind::NotFound => {
            std::fs::create_dir_all(disk.locate(step.path.folder()))
                .and_then(|()| Ok(failed.path.persist_noclobber(&file)?))
        }
        placed => Ok(placed?),
    };
    placed.inspect_err(|_| remove_empty_parents(disk, &step.path)).map(|()| true)
}

fn remove_empty_parents(disk: &Disk, path: &ProjectPath) {
    let existing =
        list_ancestors(path.as_str()).take_while(|directory| is_directory(&disk.locate(directory)));
    for directory in existing.collect::<Vec<_>>().iter().rev() {
        if disk.is_named_by_variable(directory)
            || std::fs::remove_dir(disk.locate(directory)).is_err()
        {
            return;
        }
    }
}

fn remove_empty_tree(directory: &std::path::Path) -> io::Result<()> {
    for child in fs_err::read_dir(directory)? {
        let child = child?;
        if child.file_type()?.is_dir() {
            remove_empty_tree(&child.path())?;
        }
    }
    fs_err::remove_dir(directory)
}

/// The root, and every directory above any of `paths`.
fn list_parent_directories<'a>(paths: impl Iterator<Item = &'a ProjectPath>) -> BTreeSet<&'a str> {
    paths.flat_map(|path| list_ancestors(path.as_str())).chain([""]).collect()
}

/// Whether `directory` exists, with no symlink on the way to it.
fn is_plain_directory(disk: &Disk, directory: &str) -> bool {
    list_ancestors(directory)
        .chain([directory])
        .all(|directory| is_directory(&disk.locate(directory)))
}

fn is_directory(path: &Utf8Path) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir())
}

fn add_path_context(step: &FileOperation, error: &io::Error) -> io::Error {
    let verb = if step.after == FileState::Absent { "delete" } else { "write" };
    // The temporary file's name, which `tempfile` appends, would only distract.
    let reason = error.to_string();
    let reason = reason.split(" at path ").next().unwrap_or_default();
    io::Error::new(error.kind(), format!("cannot {verb} {}: {reason}", step.path))
}

#[cfg(unix)]
use std::os::unix::fs::symlink;
#[cfg(windows)]
use std::os::windows::fs::symlink_file as symlink;

#[cfg(unix)]
fn to_unix_permissions(bits: u32) -> Option<std::fs::Permissions> {
    Some(std::os::unix::fs::PermissionsExt::from_mode(bits & 0o777))
}

#[cfg(not(unix))]
fn to_unix_permissions(_: u32) -> Option<std::fs::Permissions> {
    None
}
