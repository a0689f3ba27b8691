//! Observes the disk and decides what to do with each output. It never writes.

mod build;
mod cause;
mod change;
mod checkout;
mod conflict;
mod disk;
mod edits;
mod elements;
mod entries;
mod file;
mod gitignore;
mod ownership;
mod pending_moves;
mod planner;
mod profile;
mod prune;
mod records;
mod saved;
mod stale_records;
mod status;
mod stdagent;
mod stdagent_outputs;
mod symlink;
mod takeover;
mod undo;

use std::collections::BTreeMap;

use camino::Utf8PathBuf;

pub use self::build::plan;
pub use self::change::{Change, Diff};
pub use self::checkout::check_sparse_steps;
pub use self::disk::{Disk, PathState};
pub use self::edits::Edits;
pub(crate) use self::elements::{EditedElement, ElementEdits, is_permission_key};
pub use self::gitignore::format_ignore_pattern;
pub use self::records::{RecordedOutput, Records};
pub use self::saved::SavedPlan;
pub use self::status::TargetStatus;
pub use self::stdagent::{Stdagent, StdagentMatch};
pub(crate) use self::symlink::find_link_destination;
pub use self::undo::{UndoOptions, plan_undo};
pub use super::state::{Action, Blocked, FileOperation, FileState, Retention, Transaction};
use crate::base::diagnostic::Diagnostic;
use crate::model::output::{Note, TargetName};

/// What a plan aims at.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Goal {
    /// Make the outputs match the sources.
    #[default]
    Apply,
    /// Remove the outputs that have no source.
    Prune,
    /// Remove every managed file and entry.
    Destroy,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PlanOptions {
    pub goal: Goal,
    /// Only these targets, by any of their names. Empty means all.
    pub targets: Vec<String>,
    /// Replace or delete what is edited, foreign or a symlink. The old bytes are kept for `undo`.
    pub force: bool,
    /// Leave orphans in place.
    pub no_prune: bool,
    /// Keep no old bytes for `undo`, except what is forced or taken over.
    pub no_backup: bool,
    /// Skip absent outputs that git ignores, as `--check` does.
    pub check: bool,
}

/// Everything that an apply would do, decided before anything is written.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// Sorted by path. The lock file is listed only when nothing else changes.
    pub changes: Vec<Change>,
    /// What the agents do not get as the sources say.
    pub notes: Vec<Note>,
    /// From the sources, the records and the disk.
    pub warnings: Vec<Diagnostic>,
    /// How many files of each target need no change.
    pub in_sync: BTreeMap<TargetName, usize>,
    pub(crate) work: Transaction,
    /// The root of the project that made it, and the hash of `changes` at that time.
    pub(crate) provenance: Option<(Utf8PathBuf, blake3::Hash)>,
}

impl PlanOptions {
    /// Whether it aims to bring every target up to date.
    pub(crate) fn is_whole(&self) -> bool {
        self.goal == Goal::Apply && self.targets.is_empty()
    }
}

impl Goal {
    fn command(self) -> &'static str {
        match self {
            Self::Apply => "apply",
            Self::Prune => "prune",
            Self::Destroy => "destroy",
        }
    }
}

/// How many changes of each kind a plan has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    pub create: usize,
    pub update: usize,
    pub delete: usize,
    pub blocked: usize,
}

impl Plan {
    /// Whether there is nothing to do and nothing is blocked, so that `--check` passes.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    /// Whether a blocked file keeps the whole plan from being applied.
    pub fn is_stopped(&self) -> bool {
        self.changes.iter().any(Change::stops_apply)
    }

    /// Whether it replaces or deletes something that only `--force` allows.
    pub fn is_forced(&self) -> bool {
        self.changes.iter().any(|change| change.forced)
    }

    /// Covers what each change would do, but not its description.
    pub(crate) fn hash_changes(&self) -> blake3::Hash {
        let mut hasher = blake3::Hasher::new();
        for Change { path, entry, action, .. } in &self.changes {
            for field in [path.as_str(), entry.as_deref().unwrap_or_default(), action.name()] {
                hasher.update(field.as_bytes()).update(b"\0");
            }
        }
        hasher.finalize()
    }

    pub(crate) fn deletes(&self, path: &crate::base::path::ProjectPath) -> bool {
        self.work.steps.iter().any(|step| step.path == *path && step.after == FileState::Absent)
    }

    pub fn summary(&self) -> Summary {
        let mut summary = Summary::default();
        for change in &self.changes {
            match change.action {
                Action::Create => summary.create += 1,
                Action::Update => summary.update += 1,
                Action::Delete => summary.delete += 1,
                Action::Blocked(_) => summary.blocked += 1,
            }
        }
        summary
    }
}
