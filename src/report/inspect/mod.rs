//! The results of the inspect commands, as pages.

mod budget;
mod changes;
mod comment;
mod stacks;

use std::fmt::Display;

use serde::Serialize;

pub use self::comment::{ReviewedPlan, format_comment};
use super::Page;
use super::findings::{Answer, Report};
use crate::analysis::inspect::{Contents, Coverage, Inspected, Scan, by_folder};
use crate::base::diagnostic::DiagnosticCode;
use crate::base::path::ProjectPath;
use crate::base::text::format_count;

/// The maximum number of table rows without `--verbose`.
const MAX_ROWS: usize = 40;

/// A result that can be added to a page.
pub trait PageContent: Serialize {
    /// Whether the page ends with a note on what the load model omits.
    const HAS_MODEL_NOTE: bool = true;

    fn add_to_page(&self, page: &mut Page);

    /// See [`Answer::shows`].
    fn shows(&self, _code: &str) -> bool {
        false
    }
}

impl<A: PageContent> Inspected<A> {
    /// The answer and its findings, ready for any format.
    pub fn report<'a>(&'a self, command: &'a str) -> Report<'a, Self> {
        Report::new(command, self, &self.findings)
    }
}

impl<A: PageContent> Answer for Inspected<A> {
    fn page(&self) -> Page {
        let mut page = Page::default();
        self.answer.add_to_page(&mut page);
        if A::HAS_MODEL_NOTE && !self.agents.is_empty() {
            let agents = join_items(&self.agents);
            page.add_note(format!("A model of {agents}. It leaves out {}.", self.leaves_out));
        }
        page
    }

    fn shows(&self, code: &str) -> bool {
        self.answer.shows(code)
    }
}

impl PageContent for () {
    const HAS_MODEL_NOTE: bool = false;

    fn add_to_page(&self, _: &mut Page) {}
}

impl PageContent for Contents {
    fn add_to_page(&self, page: &mut Page) {
        let (files, paths) = (self.file_count, self.path_count);
        let (files, paths) = (format_count(files, "instruction file"), format_count(paths, "path"));
        page.add_paragraph(format!("The snapshot holds {files} and {paths}."));
    }
}

impl PageContent for Scan {
    fn add_to_page(&self, page: &mut Page) {
        let files = self.files.iter().map(|file| {
            let flags = [
                (!file.valid, "invalid"),
                (file.generated, "generated"),
                (file.ignored, "ignored"),
            ];
            let flags = flags.into_iter().filter(|flag| flag.0).map(|flag| flag.1.to_owned());
            let notes = flags
                .chain(file.link_to.iter().map(|destination| format!("link to {destination}")));
            [
                file.path.to_string(),
                format_variant(file.kind),
                format_number(file.bytes),
                join_items(notes),
                format_short_list(&file.agents),
            ]
        });
        page.add_table(["File", "Kind", "Bytes", "Note", "Agents"], files);
        let documents = self.documents.iter().map(|document| {
            [
                document.source.to_string(),
                format_variant(document.kind),
                format_number(document.bytes),
            ]
        });
        page.add_table(["Source", "Kind", "Bytes"], documents);
        let references = self.settings_references.iter().map(|reference| {
            let path =
                reference.path.as_ref().map_or("outside the root".into(), ToString::to_string);
            [
                reference.setting.clone(),
                path,
                if reference.exists { "" } else { "not found" }.into(),
            ]
        });
        page.add_table(["Setting", "Path", "Note"], references);
        let (files, paths) =
            (format_count(self.files.len(), "agent file"), format_count(self.path_count, "path"));
        let skipped = if self.skipped.is_empty() {
            String::new()
        } else {
            format!(" Skipped: {}.", format_short_list(&self.skipped))
        };
        page.add_paragraph(format!("{files} among {paths}.{skipped}"));
    }
}

impl PageContent for Coverage {
    fn add_to_page(&self, page: &mut Page) {
        let rows = self.uncovered.iter().map(|gap| {
            let names: Vec<_> = gap
                .paths
                .iter()
                .map(|path| path.below(&gap.folder).unwrap_or(path.as_str()))
                .collect();
            [format!("{}/", gap.folder), format_number(names.len()), format_short_list(&names)]
        });
        add_truncated_table(page, ["Without scoped guidance", "Files", "Such as"], rows);
        let important = format_count(self.important, "important path");
        page.add_paragraph(format!("Scoped guidance covers {} of {important}.", self.covered));
    }

    fn shows(&self, code: &str) -> bool {
        code == DiagnosticCode::MissingCoverage
    }
}

/// Adds a table that is truncated to [`MAX_ROWS`] without `--verbose`.
fn add_truncated_table<const N: usize>(
    page: &mut Page,
    header: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) {
    page.add_table(header, rows);
    page.truncate_table(MAX_ROWS);
}

/// Adds a table of `paths`, preceded by counts per directory if they exceed [`MAX_ROWS`].
fn add_paths(page: &mut Page, paths: &[ProjectPath]) {
    let is_long = paths.len() > MAX_ROWS;
    if is_long {
        let directories = by_folder(paths, MAX_ROWS / 2).into_iter();
        add_truncated_table(
            page,
            ["Directory", "Paths"],
            directories.map(|(directory, count)| [directory, format_number(count)]),
        );
    }
    page.add_table(["Path"], paths.iter().map(|path| [path.to_string()]));
    page.truncate_table(if is_long { 5 } else { MAX_ROWS });
}

fn join_items(items: impl IntoIterator<Item: Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// Formats at most four of `items`, and the count of the rest.
fn format_short_list<T: Display>(items: &[T]) -> String {
    super::format_list(items, if items.len() > 4 { 3 } else { 4 })
}

/// Returns the serialized name of an enum variant.
fn format_variant(variant: impl Serialize) -> String {
    serde_json::json!(variant).as_str().unwrap_or_default().to_owned()
}

/// Formats `value` with thousands separators.
fn format_number(value: usize) -> String {
    if value < 1000 {
        value.to_string()
    } else {
        format!("{},{:03}", format_number(value / 1000), value % 1000)
    }
}
