//! A plan as text: one row per change, its diff, the notes, and a summary.

mod diff;
mod json;
mod notes;
mod rows;
#[cfg(test)]
mod tests;

use console::measure_text_width;

use self::diff::DiffWriter;
pub use self::diff::{compute_deadline, format_unified_diff};
pub use self::json::{FileJson, PlanJson};
pub use self::notes::write_notes;
use self::rows::Row;
use super::text::pad_cell;
use super::{Text, TextStyle};
use crate::project::plan::{Action, Plan, Summary};

/// Writes the changes, the notes and the summary line.
pub fn write(text: &mut Text, plan: &Plan) {
    write_changes(text, plan);
    write_notes(text, &plan.notes);
    text.end_section();
    write_summary(text, plan);
}

/// Writes one row per change, each followed by its diff within the line limits.
pub fn write_changes(text: &mut Text, plan: &Plan) {
    let (rows, omitted_count) = rows::build_rows(&plan.changes, text.is_verbose());
    let measure_column = |cell: for<'a> fn(&'a Row) -> &'a String, limit: usize| {
        let widths = rows.iter().map(|row| measure_text_width(cell(row)));
        widths.filter(|&width| width <= limit).max().unwrap_or(0)
    };
    let widths = (
        measure_column(|row| &row.name, 48.min(text.width() / 2)),
        measure_column(|row| &row.targets, 28.min(text.width() / 4)),
    );
    let mut diffs = DiffWriter::new();
    for row in &rows {
        write_row(text, row, widths);
        if let Some(change) = row.change {
            diffs.write(text, change);
        }
    }
    if omitted_count > 0 {
        text.write_styled_line(TextStyle::Dim, format!("  ... and {omitted_count} more"));
    }
    if omitted_count > 0 || diffs.has_omissions() || rows.iter().any(|row| row.change.is_none()) {
        text.write_styled_line(TextStyle::Dim, "  (`--verbose` shows every file and every line)");
    }
}

pub fn write_summary(text: &mut Text, plan: &Plan) {
    if plan.is_empty() {
        return text.write_styled_line(TextStyle::Success, "No changes.");
    }
    let Summary { create, update, delete, blocked } = plan.summary();
    text.write_styled(TextStyle::Bold, "Plan:");
    text.write_line(format!(
        " {create} to add, {update} to change, {delete} to delete{}.",
        format_blocked_suffix(blocked)
    ));
}

/// Writes the summary line of an applied plan.
pub fn write_applied(text: &mut Text, plan: &Plan) {
    let Summary { create, update, delete, blocked } = plan.summary();
    text.write_styled(
        if blocked == 0 { TextStyle::Success } else { TextStyle::Warning },
        "Applied:",
    );
    text.write_line(format!(
        " {create} added, {update} changed, {delete} deleted{}.",
        format_blocked_suffix(blocked)
    ));
}

pub fn get_action_symbol(action: Action) -> (&'static str, TextStyle) {
    match action {
        Action::Create => ("+", TextStyle::Success),
        Action::Update => ("~", TextStyle::Warning),
        Action::Delete => ("-", TextStyle::Error),
        Action::Blocked(_) => ("!", TextStyle::Error),
    }
}

fn format_blocked_suffix(count: usize) -> String {
    if count == 0 { String::new() } else { format!(", {count} blocked") }
}

/// Writes the name, targets and cause. Columns that exceed the width move to the next line.
fn write_row(text: &mut Text, row: &Row, (name_width, targets_width): (usize, usize)) {
    const CONTINUATION_INDENT: &str = "      ";
    let (symbol, style) = get_action_symbol(row.action);
    let cause_style =
        if matches!(row.action, Action::Blocked(_)) { TextStyle::Plain } else { TextStyle::Dim };
    let fits = |line: &str| 4 + measure_text_width(line) <= text.width();
    let with_targets = format!("{}  {}", pad_cell(&row.name, name_width), row.targets);
    let columns = pad_cell(&with_targets, name_width + targets_width + 2) + "  ";
    let (head, inline_cause, continuation) = if fits(&format!("{columns}{}", row.cause)) {
        (columns.as_str(), row.cause.as_str(), String::new())
    } else if fits(&with_targets) || row.targets.is_empty() {
        (with_targets.trim_end(), "", row.cause.clone())
    } else {
        (row.name.as_str(), "", format!("{}: {}", row.targets, row.cause))
    };
    text.write_styled(style, format!("  {symbol} "));
    text.push(head);
    text.write_styled_line(cause_style, inline_cause);
    if !continuation.is_empty() {
        text.write_paragraph(cause_style, CONTINUATION_INDENT, &continuation);
    }
}
