//! The reported part of a plan: one change per file, or per entry of a shared file.

use std::sync::Arc;

use super::{Action, Blocked, FileOperation, FileState};
use crate::base::path::ProjectPath;
use crate::model::output::TargetName;
use crate::project::state::normalize_shared_newlines;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub path: ProjectPath,
    /// The entry of a shared file, such as `server "docs"`. `None` for a whole file.
    pub entry: Option<String>,
    pub action: Action,
    pub targets: Vec<TargetName>,
    /// Why, such as `rules/testing.md changed`. When blocked, it includes the next step.
    pub cause: String,
    /// `None` where there is nothing to show, or showing it could reveal a value of the user's.
    pub diff: Option<Diff>,
    /// The new executable bit, where it changes.
    pub executable: Option<bool>,
    /// Only `--force` allows this change.
    pub forced: bool,
}

/// The two sides of a change, with LF line endings. An absent side is empty. Either may be binary.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Diff {
    pub before: Arc<[u8]>,
    pub after: Arc<[u8]>,
}

impl Diff {
    pub(super) fn new(before: Option<Arc<[u8]>>, after: Option<Arc<[u8]>>) -> Self {
        let side =
            |bytes: Option<Arc<[u8]>>| bytes.map(normalize_shared_newlines).unwrap_or_default();
        Self { before: side(before), after: side(after) }
    }
}

impl Change {
    /// The change that a step makes, shown whole unless it is private.
    pub(super) fn from_operation(step: &FileOperation, cause: impl Into<String>) -> Self {
        let action = match (&step.before, &step.after) {
            (FileState::Absent, _) => Action::Create,
            (_, FileState::Absent) => Action::Delete,
            _ => Action::Update,
        };
        let content = |node: &FileState| match node {
            FileState::File { bytes, .. } => Some(bytes.clone()),
            FileState::Absent | FileState::Link(_) => None,
        };
        let executable = step.after.is_executable();
        let changes_mode = action != Action::Delete && !step.before.has_executable_bit(executable);
        Self {
            diff: (!step.private).then(|| Diff::new(content(&step.before), content(&step.after))),
            executable: changes_mode.then_some(executable),
            ..Self::new(&step.path, action, cause)
        }
    }

    pub(crate) fn new(path: &ProjectPath, action: Action, cause: impl Into<String>) -> Self {
        Self {
            path: path.clone(),
            entry: None,
            action,
            targets: Vec::new(),
            cause: cause.into(),
            diff: None,
            executable: None,
            forced: false,
        }
    }

    pub fn is_blocked(&self) -> bool {
        matches!(self.action, Action::Blocked(_))
    }

    /// A blocked file stops the whole apply. A blocked entry or an unparsable file is only skipped.
    pub fn stops_apply(&self) -> bool {
        let is_skipped =
            self.entry.is_some() || self.action == Action::Blocked(Blocked::Unparsable);
        self.is_blocked() && !is_skipped
    }
}
