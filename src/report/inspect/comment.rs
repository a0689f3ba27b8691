//! The review comment on a pull request. It always fits GitHub's limit.

use serde::Serialize;

use super::{format_number, format_short_list, format_variant, join_items};
use crate::analysis::inspect::{Change, EditedFile, Inspected, PullRequest};
use crate::base::text::{collapse_whitespace, format_count};
use crate::project::plan::Plan;
use crate::report::diagnostics::DiagnosticJson;
use crate::report::plan::PlanJson;
use crate::report::{Page, Text, findings, markdown, plan};

/// GitHub's limit is in characters, so bytes are safe. The rest is for the action's marker line.
const MAX_COMMENT_BYTES: usize = 65_536 - 1_024;
/// Six tables of this size leave space for diffs.
const MAX_TABLE_BYTES: usize = 7_000;
const MAX_DIFF_BYTES: usize = 6_000;
const MAX_CELL_BYTES: usize = 400;

/// A plan's JSON, and what differs from the base if one was given.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ReviewedPlan<'a> {
    #[serde(flatten)]
    plan: PlanJson<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    base: Option<BaseJson<'a>>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct BaseJson<'a> {
    #[serde(flatten)]
    changes: &'a PullRequest,
    findings: Vec<DiagnosticJson<'a>>,
}

impl<'a> ReviewedPlan<'a> {
    pub fn new(plan: PlanJson<'a>, base: Option<&'a Inspected<PullRequest>>) -> Self {
        let json = |base: &'a Inspected<_>| BaseJson {
            changes: &base.answer,
            findings: base.findings.iter().map(Into::into).collect(),
        };
        Self { plan, base: base.map(json) }
    }
}

/// Formats `plan` and, if given, the `changes` since the base revision.
pub fn format_comment(plan: &Plan, changes: Option<&Inspected<PullRequest>>) -> String {
    let mut comment = String::from("## ruleform\n\n");
    comment += match plan.is_empty() {
        true => "The generated files are current.\n\n",
        false => {
            "**The generated files are not current.** Run `ruleform apply` and commit the result.\n\n"
        }
    };
    let pending = plan.changes.iter().map(|change| {
        let file = format!("{} {}", change.path, change.entry.as_deref().unwrap_or_default());
        [file, change.action.name().into(), change.cause.clone()]
    });
    comment += &build_section("Pending", ["File", "Action", "Why"], pending).to_markdown();
    if let Some(changes) = changes {
        comment.extend(changes.build_sections().iter().map(Page::to_markdown));
        add_diffs(&mut comment, &changes.answer.files);
    }
    comment.trim_end().to_owned() + "\n"
}

impl Inspected<PullRequest> {
    /// Writes the comment's tables, for a terminal.
    pub fn write(&self, text: &mut Text) {
        self.build_sections().iter().for_each(|page| page.write(text));
    }

    fn build_sections(&self) -> Vec<Page> {
        let PullRequest { base_is_valid, files, reach, always_on, entries } = &self.answer;
        let edits = files.iter().map(|edited| [edited.file.clone(), format_variant(edited.change)]);
        let reach = reach.iter().map(|rule| {
            let directories: Vec<_> = rule
                .folders
                .iter()
                .map(|(directory, count)| format!("{directory} ({})", format_number(*count)))
                .collect();
            let directories = if directories.is_empty() {
                "every path".into()
            } else {
                format_short_list(&directories)
            };
            let change = if rule.change == Change::Gained { "gained by" } else { "lost by" };
            let agents =
                if rule.agents == self.agents { "all".into() } else { join_items(&rule.agents) };
            [
                rule.file.clone(),
                format!("{change} {}", format_count(rule.paths, "path")),
                directories,
                agents,
            ]
        });
        let tokens =
            always_on.iter().filter(|tokens| tokens.before != tokens.after).map(|tokens| {
                let sign = if tokens.after > tokens.before { '+' } else { '-' };
                let change =
                    format!("{sign}{}", format_number(tokens.after.abs_diff(tokens.before)));
                [
                    tokens.agent.to_string(),
                    format_number(tokens.before),
                    format_number(tokens.after),
                    change,
                ]
            });
        let entries = entries.iter().map(|entry| {
            let value = entry
                .value
                .iter()
                .map(|value| format!("`{}`", value.to_string().replace('`', "'")));
            [
                entry.label.clone(),
                format_variant(entry.change),
                format_short_list(&entry.agents),
                value.collect(),
            ]
        });
        let mut introduction = Page::default();
        if !base_is_valid {
            introduction
                .add_paragraph("The base's sources are not valid, so every rule counts as new.");
        } else if files.is_empty() {
            introduction.add_paragraph("No source or instruction file differs from the base.");
        }
        vec![
            introduction,
            build_section("Changed sources", ["File", "Change"], edits),
            build_section("Where rules apply", ["Rule", "Change", "Directories", "Agents"], reach),
            build_section(
                "Always-on tokens (estimated)",
                ["Agent", "Before", "After", "Change"],
                tokens,
            ),
            build_section(
                "MCP servers, hooks and permissions",
                ["Entry", "Change", "Agents", "Now"],
                entries,
            ),
            build_section(
                "New findings",
                findings::COLUMNS,
                self.findings.iter().map(findings::format_row),
            ),
        ]
    }
}

fn build_section<const N: usize>(
    title: &str,
    header: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> Page {
    let (mut shown, mut omitted_count, mut byte_count) = (Vec::new(), 0, 0);
    for row in rows.map(|row| {
        row.map(|cell| truncate_text(&crate::base::secret::mask_secrets(&cell), MAX_CELL_BYTES))
    }) {
        byte_count +=
            if byte_count > MAX_TABLE_BYTES { 0 } else { markdown::format_row(&row).len() };
        if byte_count > MAX_TABLE_BYTES { omitted_count += 1 } else { shown.push(row) }
    }
    let mut page = Page::default();
    if shown.len() + omitted_count > 0 {
        page.add_heading(title);
    }
    page.add_table(header, shown);
    if omitted_count > 0 {
        page.add_paragraph(format!("And {} more.", format_number(omitted_count)));
    }
    page
}

fn add_diffs(comment: &mut String, files: &[EditedFile]) {
    const FOOTER_BYTES: usize = 100;
    let deadline = plan::compute_deadline();
    for (index, edited) in files.iter().enumerate() {
        let diff = edited.diff.as_ref().and_then(|diff| plan::format_unified_diff(diff, deadline));
        let body = diff.map_or("Not shown: it is binary, or may hold a secret.\n".into(), |diff| {
            markdown::format_code_block("diff", &truncate_text(&diff, MAX_DIFF_BYTES))
        });
        let file = markdown::escape_xml(&collapse_whitespace(&truncate_text(
            &edited.file,
            MAX_CELL_BYTES,
        )));
        let details =
            format!("<details><summary><code>{file}</code></summary>\n\n{body}\n</details>\n\n");
        if comment.len() + details.len() + FOOTER_BYTES > MAX_COMMENT_BYTES {
            return *comment +=
                &format!("Diffs that did not fit: {}.", format_number(files.len() - index));
        }
        *comment += &details;
    }
}

fn truncate_text(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        text.into()
    } else {
        format!("{}…", &text[..text.floor_char_boundary(bytes)])
    }
}
