//! A hook, in Claude Code's notation.

use serde_json::Value;

use super::Audience;
use super::output::Origin;
use crate::format::fields::Fields;

/// The events whose matcher applies to tool names.
pub const TOOL_EVENTS: [&str; 5] =
    ["PreToolUse", "PostToolUse", "PostToolUseFailure", "PermissionRequest", "PermissionDenied"];

/// Claude Code's events.
pub const EVENTS: [&str; 31] = [
    "SessionStart",
    "SessionEnd",
    "Setup",
    "UserPromptSubmit",
    "UserPromptExpansion",
    "PreToolUse",
    "PostToolUse",
    "PostToolUseFailure",
    "PostToolBatch",
    "PermissionRequest",
    "PermissionDenied",
    "Stop",
    "StopFailure",
    "SubagentStart",
    "SubagentStop",
    "PreCompact",
    "PostCompact",
    "Notification",
    "MessageDisplay",
    "InstructionsLoaded",
    "TaskCreated",
    "TaskCompleted",
    "TeammateIdle",
    "ConfigChange",
    "CwdChanged",
    "FileChanged",
    "DirectoryAdded",
    "WorktreeCreate",
    "WorktreeRemove",
    "Elicitation",
    "ElicitationResult",
];

/// One element of an event's list.
#[derive(Clone, Debug, PartialEq)]
pub struct Hook {
    pub origin: Origin,
    pub event: String,
    pub audience: Audience,
    /// Whether it is declared in a target's table, so that `event` and `fields` are in that
    /// target's native format.
    pub is_native: bool,
    /// Verbatim, without `targets` and `exclude_targets`.
    pub fields: Fields,
}

impl Hook {
    /// Returns `None` if the hook matches every occurrence of its event.
    pub fn matcher(&self) -> Option<&str> {
        let is_ignored = matches!(self.event.as_str(), "UserPromptSubmit" | "Stop");
        let matcher = self.fields.get("matcher")?.as_str()?;
        (!is_ignored && !matches!(matcher, "" | "*" | ".*")).then_some(matcher)
    }

    pub fn handlers(&self) -> impl Iterator<Item = &Fields> {
        let handlers = self.fields.get("hooks").and_then(Value::as_array);
        handlers.into_iter().flatten().filter_map(Value::as_object)
    }
}
