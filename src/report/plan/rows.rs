//! Selects a plan's rows. A long plan is grouped by directory, then truncated.

use indexmap::IndexMap;

use crate::base::text::format_count;
use crate::model::output::TargetName;
use crate::project::plan::{Action, Change};
use crate::report::{format_list, replace_line_breaks};

/// A plan with more changes is grouped by directory.
const MAX_UNGROUPED_CHANGES: usize = 30;
const MIN_GROUP_SIZE: usize = 3;
/// The limit applies separately to high-priority and other rows.
const MAX_ROWS_PER_PRIORITY: usize = 60;

pub struct Row<'a> {
    pub action: Action,
    pub name: String,
    pub targets: String,
    pub cause: String,
    /// `None` for a group of changes.
    pub change: Option<&'a Change>,
}

/// Returns the rows and the number of omitted changes.
pub fn build_rows(changes: &[Change], is_verbose: bool) -> (Vec<Row<'_>>, usize) {
    let is_grouped = !is_verbose && changes.len() > MAX_UNGROUPED_CHANGES;
    let mut groups: IndexMap<_, Vec<&Change>> = IndexMap::new();
    for (index, change) in changes.iter().enumerate() {
        let directory =
            get_group_directory(change).filter(|_| is_grouped && !is_high_priority(change));
        let key = directory.map(|directory| (directory, change.action.name(), &change.targets));
        groups.entry(key.ok_or(index)).or_default().push(change);
    }
    let (mut rows, mut omitted_count) = (Vec::new(), 0);
    let mut row_counts = [0; 2];
    for group in groups.values() {
        for part in group.chunks(if group.len() < MIN_GROUP_SIZE { 1 } else { group.len() }) {
            // Separate counts keep ordinary changes from displacing high-priority ones.
            let count = &mut row_counts[usize::from(is_high_priority(part[0]))];
            *count += 1;
            if is_verbose || *count <= MAX_ROWS_PER_PRIORITY {
                rows.push(build_row(part, is_verbose));
            } else {
                omitted_count += part.len();
            }
        }
    }
    (rows, omitted_count)
}

/// An entry can be a command that an agent will run.
fn is_high_priority(change: &Change) -> bool {
    change.is_blocked() || change.forced || change.entry.is_some()
}

/// Returns at most the first two directory components, as in `.claude/skills`.
fn get_group_directory(change: &Change) -> Option<&str> {
    let path = change.path.as_str();
    path.match_indices('/').take(2).last().map(|(slash, _)| &path[..slash])
}

fn build_row<'a>(changes: &[&'a Change], is_verbose: bool) -> Row<'a> {
    let first = changes[0];
    let (action, targets) = (first.action, format_targets(&first.targets, is_verbose));
    if let [change] = changes {
        return Row {
            action,
            name: format_name(change),
            targets,
            cause: format_cause(change),
            change: Some(change),
        };
    }
    let name = format!("{}/", get_group_directory(first).unwrap_or_default());
    let files = format_count(changes.len(), "file");
    let has_one_cause = changes.iter().all(|change| change.cause == first.cause);
    let cause = match (has_one_cause, action) {
        (true, _) => format!("{files}: {}", first.cause),
        (false, Action::Delete) => format!("{files}: {}, and so on", first.cause),
        (false, _) => files,
    };
    Row { action, name, targets, cause, change: None }
}

pub fn format_name(change: &Change) -> String {
    let name = change
        .entry
        .as_ref()
        .map_or(change.path.to_string(), |entry| format!("{}  {entry}", change.path));
    replace_line_breaks(&name)
}

fn format_targets(targets: &[TargetName], is_verbose: bool) -> String {
    if is_verbose || targets.len() <= 3 { targets.join(", ") } else { format_list(targets, 2) }
}

fn format_cause(change: &Change) -> String {
    let mode = match change.executable {
        Some(true) => "; executable",
        Some(false) => "; no longer executable",
        None => "",
    };
    format!("{}{mode}", change.cause.replace('\n', " "))
}
