//! What a plan tells `apply` to do: whole-file steps, and the rows that the state should hold.

use std::sync::Arc;

use crate::base::path::ProjectPath;
use crate::project::state::stat_cache::CachedPlan;
use crate::project::state::{Hash, Row, normalize_newlines};

#[derive(Clone, Debug, Default)]
pub struct Transaction {
    /// What the history calls the run.
    pub command: &'static str,
    /// At most one for each path.
    pub steps: Vec<FileOperation>,
    /// The rows that change. `None` removes one.
    pub rows: Vec<(ProjectPath, Option<Row>)>,
    /// The rows that were stale before this run, as they should have been.
    pub corrected_rows: Vec<(ProjectPath, Option<Row>)>,
    /// The personal outputs that exist after this run, which git must ignore.
    pub personal_paths: Vec<ProjectPath>,
    /// The paths that agents reserve for one person, in any directory.
    pub reserved_paths: Vec<ProjectPath>,
    /// The outputs that stop being personal.
    pub unhidden_paths: Vec<ProjectPath>,
    /// The text behind the new rows, which `adopt` needs as the base of a merge.
    pub written: Vec<(blake3::Hash, Arc<[u8]>)>,
    pub retention: Retention,
    pub undoes: Option<i64>,
    pub part_of: Option<i64>,
    /// An earlier run was killed, and its journal is still open.
    pub state_is_pending: bool,
    pub state_is_damaged: bool,
    /// The next plan, if this one leaves no change and no warning.
    pub cached_plan: Option<CachedPlan>,
}

/// Which runs keep their old bytes once this one is done. A step that requires a backup always keeps its run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Retention {
    #[default]
    All,
    Newest(usize),
    NotThis,
}

#[derive(Clone, Debug)]
pub struct FileOperation {
    pub path: ProjectPath,
    /// What planning saw. The step fails if anything else is there.
    pub before: FileState,
    pub after: FileState,
    /// It replaces bytes that ruleform did not write.
    pub requires_backup: bool,
    /// The file can hold the user's entries, so its text is never shown.
    pub private: bool,
}

/// What a path holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FileState {
    Absent,
    /// Without `permissions`, it gets the ordinary mode of a new file.
    File {
        bytes: Arc<[u8]>,
        executable: bool,
        permissions: Option<u32>,
    },
    Link(Arc<str>),
}

impl FileOperation {
    pub fn new(path: &ProjectPath, before: FileState, after: FileState) -> Self {
        Self { path: path.clone(), before, after, requires_backup: false, private: false }
    }
}

impl FileState {
    pub fn file(bytes: impl Into<Arc<[u8]>>, executable: bool) -> Self {
        Self::File { bytes: bytes.into(), executable, permissions: None }
    }

    pub fn with_permissions(bytes: Arc<[u8]>, permissions: Option<u32>) -> Self {
        let executable = permissions.is_some_and(|bits| bits & 0o100 != 0);
        Self::File { bytes, executable, permissions }
    }

    /// This file with other bytes and the same permissions, which may be guarding a secret.
    pub fn with_bytes(&self, bytes: impl Into<Arc<[u8]>>) -> Self {
        match self {
            Self::File { permissions, .. } => Self::with_permissions(bytes.into(), *permissions),
            Self::Absent | Self::Link(_) => Self::file(bytes, false),
        }
    }

    /// A file's content or a link's target.
    pub fn bytes(&self) -> Option<&[u8]> {
        match self {
            Self::Absent => None,
            Self::File { bytes, .. } => Some(bytes),
            Self::Link(target) => Some(target.as_bytes()),
        }
    }

    pub fn content(&self) -> Option<&[u8]> {
        self.bytes().filter(|_| !self.is_link())
    }

    pub fn is_link(&self) -> bool {
        matches!(self, Self::Link(_))
    }

    pub fn is_executable(&self) -> bool {
        matches!(self, Self::File { executable: true, .. })
    }

    /// Whether the executable bit is as given. A system without the bit agrees with either.
    pub fn has_executable_bit(&self, expected: bool) -> bool {
        !cfg!(unix) || self.is_executable() == expected
    }

    /// Of the bytes, with line endings normalised.
    pub fn hash(&self) -> Option<Hash> {
        self.bytes().map(|bytes| Hash::from_bytes(&normalize_newlines(bytes)))
    }

    /// Equal for two nodes that differ at most in line endings, or in permissions other than execution.
    pub fn fingerprint(&self) -> Option<String> {
        let kind = match self {
            Self::Link(_) => "link",
            _ if cfg!(unix) && self.is_executable() => "executable",
            _ => "file",
        };
        self.hash().map(|hash| format!("{kind} {hash}"))
    }
}
