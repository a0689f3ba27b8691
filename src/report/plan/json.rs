//! A plan as JSON.

use serde::Serialize;

use super::diff;
use crate::base::path::ProjectPath;
use crate::model::output::{Note, TargetName};
use crate::project::plan::{Action, Blocked, Change, Plan, Summary};
use crate::report::diagnostics::DiagnosticJson;

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct PlanJson<'a> {
    changes: Vec<ChangeJson<'a>>,
    summary: SummaryJson,
    notes: &'a [Note],
    diagnostics: Vec<DiagnosticJson<'a>>,
    /// Whether the changes that are not blocked were made.
    applied: bool,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct ChangeJson<'a> {
    path: &'a str,
    /// `create`, `update`, `delete` or `blocked`.
    action: &'static str,
    /// The entry of a shared file; absent for a whole file.
    #[serde(skip_serializing_if = "Option::is_none")]
    entry: Option<&'a str>,
    /// Why it is blocked.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<Blocked>,
    targets: &'a [TargetName],
    cause: &'a str,
    /// Only `--force` allows it.
    forced: bool,
    /// The new executable bit, where it changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    executable: Option<bool>,
    /// A unified diff, with `--verbose`.
    #[serde(skip_serializing_if = "Option::is_none")]
    diff: Option<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct SummaryJson {
    create: usize,
    update: usize,
    delete: usize,
    blocked: usize,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct FileJson<'a> {
    path: &'a str,
    /// `create`, `update` or `delete`.
    action: &'static str,
}

impl<'a> FileJson<'a> {
    pub fn new(path: &'a ProjectPath, action: Action) -> Self {
        Self { path: path.as_str(), action: action.name() }
    }
}

impl<'a> PlanJson<'a> {
    pub fn new(plan: &'a Plan, with_diffs: bool) -> Self {
        let deadline = diff::compute_deadline();
        let change = |change: &'a Change| ChangeJson {
            path: change.path.as_str(),
            action: change.action.name(),
            entry: change.entry.as_deref(),
            reason: if let Action::Blocked(reason) = change.action { Some(reason) } else { None },
            targets: &change.targets,
            cause: &change.cause,
            forced: change.forced,
            executable: change.executable,
            diff: change
                .diff
                .as_ref()
                .filter(|_| with_diffs)
                .and_then(|d| diff::format_unified_diff(d, deadline)),
        };
        let Summary { create, update, delete, blocked } = plan.summary();
        Self {
            changes: plan.changes.iter().map(change).collect(),
            summary: SummaryJson { create, update, delete, blocked },
            notes: &plan.notes,
            diagnostics: plan.warnings.iter().map(Into::into).collect(),
            applied: false,
        }
    }

    #[must_use]
    pub fn with_applied(self, applied: bool) -> Self {
        Self { applied, ..self }
    }
}
