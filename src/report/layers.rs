//! What `pull` changed, and what each layer contributed to a language's guidelines.

use serde::Serialize;

use super::diagnostics::DiagnosticJson;
use super::plan::FileJson;
use super::{Text, TextStyle, plan};
use crate::base::text;
use crate::model::output::Origin;
use crate::project::plan::{Action, Change, Diff, Plan};
use crate::source::{FileChange, Guidelines, Pull, PulledSource};

pub fn write_pull(text: &mut Text, pull: &Pull) {
    if pull.sources.is_empty() {
        text.write_line("There is no git source to pull.");
    }
    for source in &pull.sources {
        text.write_styled(TextStyle::Bold, &source.name);
        let commit = abbreviate_commit(&source.commit);
        match source.previous.as_deref().map(abbreviate_commit) {
            None => text.write_line(format!(": pinned at {commit}")),
            Some(previous) if previous == commit => text.write_line(format!(": stays at {commit}")),
            Some(previous) => text.write_line(format!(": {previous} -> {commit}")),
        }
        let Some(changes) = &source.changes else {
            text.write_styled_line(
                TextStyle::Dim,
                "  The previous commit is unavailable, so there is no diff.",
            );
            continue;
        };
        let source_plan =
            Plan { changes: changes.iter().map(to_change).collect(), ..Plan::default() };
        plan::write_changes(text, &source_plan);
    }
    if pull.pins.is_some() {
        text.end_section();
        text.write_line("Updated .stdai/sources.lock. Run `ruleform apply`, and commit both.");
    }
}

fn abbreviate_commit(commit: &str) -> &str {
    commit.get(..12).unwrap_or(commit)
}

fn to_change(file: &FileChange) -> Change {
    let (action, cause) = match (&file.before, &file.after) {
        (None, _) => (Action::Create, "new"),
        (_, None) => (Action::Delete, "removed"),
        _ => (Action::Update, "changed"),
    };
    let [before, after] = [&file.before, &file.after].map(|side| side.clone().unwrap_or_default());
    Change { diff: Some(Diff { before, after }), ..Change::new(&file.path, action, cause) }
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct PullJson<'a> {
    sources: Vec<SourceJson<'a>>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct SourceJson<'a> {
    name: &'a str,
    previous: Option<&'a str>,
    commit: &'a str,
    /// `null` if the previous commit is no longer available.
    changes: Option<Vec<FileJson<'a>>>,
}

impl<'a> PullJson<'a> {
    pub fn new(pull: &'a Pull) -> Self {
        let file = |file: &'a FileChange| FileJson::new(&file.path, to_change(file).action);
        let source = |source: &'a PulledSource| SourceJson {
            name: &source.name,
            previous: source.previous.as_deref(),
            commit: &source.commit,
            changes: source.changes.as_ref().map(|changes| changes.iter().map(file).collect()),
        };
        Self { sources: pull.sources.iter().map(source).collect() }
    }
}

pub fn write_guidelines_summary(text: &mut Text, guidelines: &Guidelines) {
    let or_none = |value: String| if value.is_empty() { "none".into() } else { value };
    let file = |origin: &Option<Origin>| origin.iter().map(ToString::to_string).collect();
    let rows = [
        ("Defaults", file(&guidelines.defaults)),
        ("Team file", file(&guidelines.team)),
        ("Kept from the defaults", guidelines.kept.join(", ")),
        ("Replaced by the team", guidelines.replaced.join(", ")),
        ("Added by the team", guidelines.added.join(", ")),
        (
            "Overrides",
            text::collapse_whitespace(guidelines.overrides.as_deref().unwrap_or_default()),
        ),
        ("Contradictions", guidelines.contradictions.len().to_string()),
    ];
    text.write_styled_line(TextStyle::Bold, format!("Guidelines for {}", guidelines.language));
    text.write_table(2, &rows.map(|(label, value)| [format!("{label}:"), or_none(value)]));
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct GuidelinesJson<'a> {
    #[serde(flatten)]
    guidelines: &'a Guidelines,
    contradictions: Vec<DiagnosticJson<'a>>,
}

impl<'a> GuidelinesJson<'a> {
    pub fn new(guidelines: &'a Guidelines) -> Self {
        Self {
            guidelines,
            contradictions: guidelines.contradictions.iter().map(Into::into).collect(),
        }
    }
}
