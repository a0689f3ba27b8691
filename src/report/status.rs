//! The status of each target's files.

use serde::Serialize;

use super::{Text, TextStyle, format_list};
use crate::base::path::ProjectPath;
use crate::base::text::format_count;
use crate::project::plan::{Plan, TargetStatus};

const MAX_PATHS: usize = 3;

pub fn write(text: &mut Text, plan: &Plan) {
    let rows = plan.status();
    let width = rows.iter().map(|row| row.target.len()).max().unwrap_or(0);
    for row in &rows {
        text.push(format!("{:<width$}  ", row.target));
        if row.is_in_sync() {
            text.write_styled(TextStyle::Success, "in sync");
            text.write_line(format!(" ({})", format_count(row.in_sync, "file")));
        } else {
            write_mismatches(text, row);
        }
    }
    for change in plan.changes.iter().filter(|change| change.targets.is_empty()) {
        text.write_paragraph(TextStyle::Warning, "", &format!("{}: {}", change.path, change.cause));
    }
    if !plan.is_empty() {
        text.end_section();
        text.write_line("Run `ruleform plan` to see the changes.");
    } else if rows.is_empty() {
        text.write_line("No target has any files.");
    }
}

fn write_mismatches(text: &mut Text, row: &TargetStatus) {
    let categories = [
        ("stale", &row.stale),
        ("edited", &row.edited),
        ("missing", &row.missing),
        ("foreign", &row.foreign),
    ];
    let mismatches: Vec<_> =
        categories.into_iter().filter(|(_, paths)| !paths.is_empty()).collect();
    let counts: Vec<_> =
        mismatches.iter().map(|(kind, paths)| format!("{} {kind}", paths.len())).collect();
    text.write_styled(TextStyle::Warning, counts.join(", "));
    text.write_line(format!(", {} in sync", row.in_sync));
    let limit = text.resolve_limit(MAX_PATHS);
    for (kind, paths) in mismatches {
        text.write_paragraph(TextStyle::Dim, &format!("  {kind:<9}"), &format_list(paths, limit));
    }
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct StatusJson {
    in_sync: bool,
    targets: Vec<TargetJson>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
struct TargetJson {
    target: String,
    in_sync: bool,
    /// The number of files that match the sources.
    unchanged: usize,
    /// Managed, and due to be updated or deleted.
    stale: Vec<ProjectPath>,
    /// Changed by hand.
    edited: Vec<ProjectPath>,
    missing: Vec<ProjectPath>,
    /// An unmanaged file occupies the output path.
    foreign: Vec<ProjectPath>,
}

impl StatusJson {
    pub fn new(plan: &Plan) -> Self {
        let target = |row: TargetStatus| TargetJson {
            target: row.target.to_string(),
            in_sync: row.is_in_sync(),
            unchanged: row.in_sync,
            stale: row.stale,
            edited: row.edited,
            missing: row.missing,
            foreign: row.foreign,
        };
        Self { in_sync: plan.is_empty(), targets: plan.status().into_iter().map(target).collect() }
    }
}
