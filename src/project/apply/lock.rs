//! One writer per project. The system releases the lock when its holder dies.

use std::fs::{File, TryLockError};
use std::io;

use camino::{Utf8Path, Utf8PathBuf};

use crate::project::plan::Disk;
use crate::system::home::Home;

/// Proof that no other run is changing the project.
#[derive(Debug)]
pub struct ProjectLock {
    root: Utf8PathBuf,
    home: Option<Home>,
    _held: File,
}

impl ProjectLock {
    /// Calls `on_wait` first if another run holds the lock.
    pub(crate) fn acquire(
        root: &Utf8Path,
        home: Option<Home>,
        on_wait: impl FnOnce(),
    ) -> io::Result<Self> {
        let file = open_lock_file(root)?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) => {
                on_wait();
                file.lock()?;
            }
        }
        Ok(Self { root: root.to_owned(), home, _held: file })
    }

    pub(crate) fn open_disk(&self) -> Disk {
        Disk::new(&self.root).with_home(self.home)
    }

    pub(crate) fn root(&self) -> &Utf8Path {
        &self.root
    }
}

/// The project's directory itself, so that a run which changes nothing creates nothing.
#[cfg(unix)]
fn open_lock_file(root: &Utf8Path) -> io::Result<File> {
    Ok(fs_err::File::open(root)?.into_file())
}

#[cfg(not(unix))]
fn open_lock_file(root: &Utf8Path) -> io::Result<File> {
    let path = root.join(crate::base::layout::PROCESS_LOCK);
    fs_err::create_dir_all(path.parent().unwrap_or(root))?;
    let mut options = fs_err::OpenOptions::new();
    Ok(options.write(true).create(true).open(path)?.into_file())
}
