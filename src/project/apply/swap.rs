//! Replaces or deletes a file without losing a save that lands after its recheck.
//!
//! Editors do not take the project's lock. So the old file is moved to a temporary name in the
//! same system call that replaces it, compared there, and moved back if it has changed.

use std::io;
use std::path::Path;

use tempfile::TempPath;

use super::temporary::create_temporary_name_builder;
use crate::project::plan::FileState;

/// Puts `staged` at `path`. Returns false, and changes nothing, if `path` did not hold `expected`.
pub fn replace_file(path: &Path, expected: &FileState, staged: TempPath) -> io::Result<bool> {
    if exchange_files(&staged, path).is_err() {
        // Windows and some file systems have no exchange. Any other cause fails this rename too.
        staged.persist(path)?;
        return Ok(true);
    }
    if has_content(&staged, expected) {
        return Ok(true);
    }
    staged.persist(path)?;
    Ok(false)
}

/// Deletes `path`. Returns false, and changes nothing, if it did not hold `expected`.
pub fn delete_file(path: &Path, expected: &FileState) -> io::Result<bool> {
    let directory = path.parent().unwrap_or(path);
    let moved = create_temporary_name_builder()
        .make_in(directory, |temporary| std::fs::rename(path, temporary))?;
    let moved = moved.into_temp_path();
    if has_content(&moved, expected) {
        return moved.close().map(|()| true);
    }
    moved.persist(path)?;
    Ok(false)
}

fn has_content(path: &Path, expected: &FileState) -> bool {
    match expected {
        FileState::Link(target) => {
            path.read_link().is_ok_and(|actual| actual == Path::new(&**target))
        }
        _ => std::fs::read(path).ok().as_deref() == expected.bytes(),
    }
}

#[cfg(any(target_os = "linux", target_os = "macos"))]
fn exchange_files(first: &Path, second: &Path) -> io::Result<()> {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    Ok(renameat_with(CWD, first, CWD, second, RenameFlags::EXCHANGE)?)
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
fn exchange_files(_: &Path, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_save_after_the_recheck_is_kept() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("AGENTS.md");
        let stage_file = || {
            let staged = tempfile::NamedTempFile::new_in(&directory).unwrap();
            std::fs::write(&staged, "generated").unwrap();
            staged.into_temp_path()
        };
        let create_node = |text: &str| FileState::file(text.as_bytes(), false);
        std::fs::write(&path, "saved").unwrap();

        assert!(!replace_file(&path, &create_node("planned"), stage_file()).unwrap());
        assert!(!delete_file(&path, &create_node("planned")).unwrap());
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "saved");

        assert!(replace_file(&path, &create_node("saved"), stage_file()).unwrap());
        assert!(delete_file(&path, &create_node("generated")).unwrap());
        assert_eq!(directory.path().read_dir().unwrap().count(), 0);
    }
}
