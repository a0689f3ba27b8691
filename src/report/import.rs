//! The report of an import: the status of every file.

use std::collections::BTreeMap;

use serde::Serialize;

use super::plan::PlanJson;
use super::{Text, TextStyle, format_list};
use crate::base::path::list_ancestors;
use crate::base::text::format_count;
use crate::import::{Fate, Import, Line, Variants};
use crate::model::output::{Origin, TargetName};

/// The maximum number of rows per section without `--verbose`.
const MAX_ROWS: usize = 40;
/// More entries of one file than this, such as permission rules, share a row.
const MAX_ENTRIES_PER_FILE: usize = 8;
/// The maximum number of files listed for one reason.
const MAX_NAMES_PER_REASON: usize = 6;

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ImportJson<'a> {
    #[serde(flatten)]
    plan: PlanJson<'a>,
    /// The targets that the import enables.
    enabled: &'a [TargetName],
    /// Every file and entry that was examined.
    files: Vec<&'a Line>,
    /// Copies that differ, and were all kept.
    variants: &'a [Variants],
}

impl<'a> ImportJson<'a> {
    pub fn new(import: &'a Import, plan: PlanJson<'a>) -> Self {
        let files = import.account.lines().collect();
        Self { plan, enabled: &import.enabled, files, variants: &import.account.variants }
    }
}

pub fn write(text: &mut Text, import: &Import) {
    let filter_by_status =
        |status| import.account.lines().filter(move |line| line.fate == status).collect::<Vec<_>>();
    write_moves(text, "Imported into .stdai/standards/:", &filter_by_status(Fate::Imported));
    write_moves(text, "Merged, since they repeat another file:", &filter_by_status(Fate::Merged));
    write_reasons(text, "Taken over:", &filter_by_status(Fate::TakenOver));
    write_reasons(text, "Left alone:", &filter_by_status(Fate::LeftAlone));
    write_variants(text, &import.account.variants);
    if !import.enabled.is_empty() {
        text.end_section();
        text.write_paragraph(TextStyle::Plain, "Agents to enable: ", &import.enabled.join(", "));
    }
}

/// Returns a line such as "3 imported, 1 merged, 0 taken over, 2 left alone."
pub fn format_counts(import: &Import) -> String {
    let statuses = [
        (Fate::Imported, "imported"),
        (Fate::Merged, "merged"),
        (Fate::TakenOver, "taken over"),
        (Fate::LeftAlone, "left alone"),
    ];
    let count = |status| import.account.lines().filter(|line| line.fate == status).count();
    statuses.map(|(status, label)| format!("{} {label}", count(status))).join(", ") + "."
}

fn format_name(line: &Line) -> String {
    line.entry.as_ref().map_or(line.path.to_string(), |entry| format!("{} {entry}", line.path))
}

fn shorten_origin(source: &str) -> String {
    Origin::new(source).short().to_owned()
}

/// A skill's files share one row.
fn write_moves(text: &mut Text, heading: &str, lines: &[&Line]) {
    let skills =
        lines.iter().filter(|line| line.path.file_name() == "SKILL.md" && !text.is_verbose());
    let mut counts: BTreeMap<&str, usize> = skills.map(|line| (line.path.folder(), 0)).collect();
    let mut rows = Vec::new();
    for line in lines {
        match list_ancestors(line.path.as_str()).find(|directory| counts.contains_key(directory)) {
            Some(directory) if line.path.below(directory) != Some("SKILL.md") => {
                *counts.entry(directory).or_default() += 1
            }
            _ => rows.push(line),
        }
    }
    let row = |line: &&&Line| {
        let sources: Vec<_> = line.sources.iter().map(|source| shorten_origin(source)).collect();
        let more = counts.get(line.path.folder()).filter(|count| **count > 0);
        let more =
            more.map_or(String::new(), |count| format!(" and {}", format_count(*count, "file")));
        [format_name(line), sources.join(", ") + &more]
    };
    let mut table = Vec::new();
    for group in rows.chunk_by(|a, b| a.path == b.path && a.sources == b.sources) {
        if group.len() > text.resolve_limit(MAX_ENTRIES_PER_FILE) {
            let [_, sources] = row(&group[0]);
            table.push([format!("{}, {} entries", group[0].path, group.len()), sources]);
        } else {
            table.extend(group.iter().map(row));
        }
    }
    if !table.is_empty() {
        text.end_section();
        text.write_styled_line(TextStyle::Bold, heading);
        let shown_count = table.len().min(text.resolve_limit(MAX_ROWS));
        text.write_table(2, &table[..shown_count]);
        text.write_omitted_count(table.len() - shown_count);
    }
}

fn write_reasons(text: &mut Text, heading: &str, lines: &[&Line]) {
    let mut by_reason: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for line in lines {
        by_reason
            .entry(line.reason.as_deref().unwrap_or_default())
            .or_default()
            .push(format_name(line));
    }
    if !by_reason.is_empty() {
        text.end_section();
        text.write_styled_line(TextStyle::Bold, heading);
    }
    for (reason, names) in by_reason {
        let names = format_list(&names, text.resolve_limit(MAX_NAMES_PER_REASON));
        text.write_paragraph(TextStyle::Plain, "  ", &names);
        text.write_paragraph(TextStyle::Dim, "      ", reason);
    }
}

fn write_variants(text: &mut Text, variant_groups: &[Variants]) {
    if variant_groups.is_empty() {
        return;
    }
    text.end_section();
    text.write_paragraph(
        TextStyle::Warning,
        "",
        "Copies that differ were all kept, each for its own agents. Merge them when you can:",
    );
    let shown_count = variant_groups.len().min(text.resolve_limit(MAX_ROWS));
    for variants in &variant_groups[..shown_count] {
        text.write_line(format!("  {}", variants.subject));
        let rows = variants.copies.iter().enumerate().map(|(index, copy)| {
            let similarity =
                if index == 0 { String::new() } else { format!("{}% alike", copy.similarity) };
            [shorten_origin(&copy.path), similarity, copy.targets.join(", ")]
        });
        text.write_table(4, &rows.collect::<Vec<_>>());
    }
    text.write_omitted_count(variant_groups.len() - shown_count);
}
