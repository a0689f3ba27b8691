//! Notes which paths a run looked at, so that a later run can tell that none of them has changed.

use std::fs::{FileType, Metadata};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};

/// Clones share their notes. The default one takes none.
#[derive(Clone, Debug, Default)]
pub struct AccessRecorder {
    lock_log: Option<Arc<Mutex<Option<AccessLog>>>>,
    listener: Option<Sender<Access>>,
}

pub type Access = (Utf8PathBuf, AccessKind);

#[derive(Debug)]
pub struct AccessLog {
    /// Before the first look.
    pub start_time: SystemTime,
    pub accesses: Vec<Access>,
}

/// What a run learnt of a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum AccessKind {
    /// A file's bytes, a link's text or a directory's list.
    Content,
    Absent,
    Directory,
    File,
    /// A link or a device.
    Other,
}

impl AccessRecorder {
    pub fn new() -> Self {
        let access_log = AccessLog { start_time: SystemTime::now(), accesses: Vec::new() };
        Self { lock_log: Some(Arc::new(Mutex::new(Some(access_log)))), listener: None }
    }

    /// Also sends each access to `listener`, even after [`Self::take`].
    #[must_use]
    pub fn with_listener(&self, listener: Option<Sender<Access>>) -> Self {
        Self { listener, ..self.clone() }
    }

    /// The metadata of `path` itself. Records only its kind.
    pub fn stat(&self, path: &Utf8Path) -> Option<Metadata> {
        let metadata = path.symlink_metadata().ok();
        self.record_access(
            path,
            AccessKind::from_file_type(metadata.as_ref().map(Metadata::file_type)),
        );
        metadata
    }

    /// The metadata of what `path` resolves to. Records each symlink on the way, and the content
    /// of a regular file at its end.
    pub fn stat_for_read(&self, path: &Utf8Path) -> Option<Metadata> {
        let (path, metadata) = self.resolve_symlinks(path)?;
        if metadata.is_file() {
            self.record_access(&path, AccessKind::Content);
        }
        Some(metadata)
    }

    /// What `path` resolves to. Records each symlink on the way, and the kind at its end.
    pub fn resolve_symlinks(&self, path: &Utf8Path) -> Option<(Utf8PathBuf, Metadata)> {
        let mut path = path.to_owned();
        for _ in 0..=crate::system::walk::LINK_HOPS {
            let metadata = self.stat(&path)?;
            if !metadata.is_symlink() {
                return Some((path, metadata));
            }
            self.record_access(&path, AccessKind::Content);
            path = path.parent()?.join(path.read_link_utf8().ok()?);
        }
        None
    }

    pub fn record_access(&self, path: &Utf8Path, seen: AccessKind) {
        if let Some(listener) = &self.listener {
            drop(listener.send((path.to_owned(), seen)));
        }
        if let Some(access_log) = self.lock_log().as_deref_mut().and_then(Option::as_mut) {
            access_log.accesses.push((path.to_owned(), seen));
        }
    }

    /// Ends the notes. A caller that drops them says that the run depends on more than they hold.
    pub fn take_log(&self) -> Option<AccessLog> {
        self.lock_log()?.take()
    }

    fn lock_log(&self) -> Option<MutexGuard<'_, Option<AccessLog>>> {
        self.lock_log.as_ref().map(|notes| notes.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl AccessKind {
    pub fn from_file_type(file_type: Option<FileType>) -> Self {
        match file_type {
            None => Self::Absent,
            Some(found) if found.is_dir() => Self::Directory,
            Some(found) if found.is_file() => Self::File,
            Some(_) => Self::Other,
        }
    }
}
