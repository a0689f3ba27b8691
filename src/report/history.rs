//! Past runs, newest first.

use serde::Serialize;

use super::plan::{FileJson, get_action_symbol};
use super::{Text, TextStyle, replace_line_breaks};
use crate::project::plan::Action;
use crate::project::state::{Run, RunStatus};

pub fn write(text: &mut Text, runs: &[Run]) {
    if runs.is_empty() {
        return text.write_line("No runs are recorded.");
    }
    let id_width = runs.iter().map(|run| run.id.to_string().len()).fold(3, usize::max);
    text.write_styled_line(
        TextStyle::Bold,
        format!("{:>id_width$}  {:<20}  {:<8}  Files", "Run", "Time", "Command"),
    );
    for run in runs {
        let count =
            |action| run.files.iter().filter(|(_, file_action)| *file_action == action).count();
        let actions = [Action::Create, Action::Update, Action::Delete].into_iter();
        let counts = actions.filter(|&action| count(action) > 0);
        let counts: Vec<_> = counts
            .map(|action| format!("{}{}", get_action_symbol(action).0, count(action)))
            .collect();
        let status = match run.status {
            RunStatus::Applied => "",
            RunStatus::Interrupted => "  interrupted",
            RunStatus::Undone => "  undone",
        };
        text.push(format!(
            "{:>id_width$}  {:<20}  {:<8}  {}",
            run.id,
            run.time,
            run.command,
            counts.join(" ")
        ));
        text.write_styled_line(
            TextStyle::Warning,
            format!("{status}{}", if run.kept { "  kept" } else { "" }),
        );
        for (path, action) in run.files.iter().take(text.resolve_limit(0)) {
            text.write_styled_line(
                get_action_symbol(*action).1,
                format!(
                    "{:id_width$}  {} {}",
                    "",
                    get_action_symbol(*action).0,
                    replace_line_breaks(path.as_str())
                ),
            );
        }
    }
    if runs.iter().any(|run| run.kept) {
        text.end_section();
        text.write_paragraph(TextStyle::Dim, "", "A kept run replaced bytes that ruleform did not write. Its backups remain until `ruleform history --clear`.");
    }
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct HistoryJson<'a> {
    runs: Vec<RunJson<'a>>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct RunJson<'a> {
    id: i64,
    command: &'a str,
    /// UTC, as RFC 3339.
    time: &'a str,
    status: RunStatus,
    /// It replaced bytes that ruleform did not write, and stays until the history is cleared.
    kept: bool,
    files: Vec<FileJson<'a>>,
}

impl<'a> HistoryJson<'a> {
    pub fn new(runs: &'a [Run]) -> Self {
        let run = |run: &'a Run| RunJson {
            id: run.id,
            command: &run.command,
            time: &run.time,
            status: run.status,
            kept: run.kept,
            files: run.files.iter().map(|(path, action)| FileJson::new(path, *action)).collect(),
        };
        Self { runs: runs.iter().map(run).collect() }
    }
}
