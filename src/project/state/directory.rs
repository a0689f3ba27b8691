//! `.stdai/state/`, which holds the database and the stat cache.
//!
//! The directory ignores itself with an untracked `.gitignore`, so no branch's ignore rules can
//! expose it. It is not under `.git`, which agents' sandboxes mount read-only.

use std::io;

use camino::Utf8Path;

use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::base::error::Result;
use crate::base::layout;

pub const DIRECTORY: &str = layout::STATE_DIRECTORY;
pub const DATABASE: &str = layout::DATABASE;
pub const UNMIGRATED_DATABASE: &str = layout::UNMIGRATED_DATABASE;

/// The path of the existing database, from `root`.
pub fn find_database(root: &Utf8Path) -> Result<Option<&'static str>> {
    if !exists_without_symlink(root, layout::ROOT_DIRECTORY)? {
        return Ok(None);
    }
    if exists_without_symlink(root, DIRECTORY)? && exists_without_symlink(root, DATABASE)? {
        return Ok(Some(DATABASE));
    }
    Ok(exists_without_symlink(root, UNMIGRATED_DATABASE)?.then_some(UNMIGRATED_DATABASE))
}

/// Renames `file` to the first free `state.db.LABEL-N` in the state directory.
pub fn archive_database(root: &Utf8Path, file: &Utf8Path, label: &str) -> io::Result<()> {
    let mut paths = (1u32..).map(|number| root.join(format!("{DATABASE}.{label}-{number}")));
    let free_path = paths.find(|path| path.symlink_metadata().is_err());
    free_path.map_or(Ok(()), |path| fs_err::rename(file, path))
}

/// SQLite would follow a symlink to anywhere, so one is an error.
fn exists_without_symlink(root: &Utf8Path, path: &str) -> Result<bool> {
    match fs_err::symlink_metadata(root.join(path)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        Err(error) => Err(error.into()),
        Ok(metadata) if metadata.is_symlink() => {
            let message = format!("{path} is a symlink, and ruleform never writes through one");
            let error =
                Diagnostic::error(DiagnosticCode::StateIsSymlink, message).at(Location::file(path));
            Err(error.help("replace the link with what it points to").into())
        }
        Ok(_) => Ok(true),
    }
}
