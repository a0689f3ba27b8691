//! The pages of `diff` and `impact`.

use super::{PageContent, add_paths, add_truncated_table, format_short_list, format_variant};
use crate::analysis::inspect::{Change, Comparison, Impact};
use crate::base::text::format_count;
use crate::report::Page;

impl PageContent for Comparison {
    fn add_to_page(&self, page: &mut Page) {
        add_truncated_table(
            page,
            ["File", "Change"],
            self.files.iter().map(|file| [file.file.to_string(), format_variant(file.change)]),
        );
        for stack in &self.stacks {
            page.add_heading(format!("For {}", format_count(stack.paths.len(), "path")));
            let changes = stack.changes.iter().map(|entry| {
                [
                    describe_change(entry.change).into(),
                    entry.file.to_string(),
                    format_short_list(&entry.agents),
                ]
            });
            add_truncated_table(page, ["Change", "File", "Agents"], changes);
            add_paths(page, &stack.paths);
        }
        page.add_paragraph(match (self.files.len(), self.changed_paths) {
            (0, 0) => "No instruction file or stack changed.".into(),
            (files, paths) => format!(
                "{} changed, and the stacks of {}.",
                format_count(files, "instruction file"),
                format_count(paths, "path")
            ),
        });
    }
}

impl PageContent for Impact {
    fn add_to_page(&self, page: &mut Page) {
        page.add_paragraph(format!(
            "{} was {}.",
            self.file,
            self.change.map_or("not changed".into(), format_variant)
        ));
        let lists = [
            ("gained it", &self.gained),
            ("lost it", &self.lost),
            ("kept it in a changed revision", &self.changed),
        ];
        for (label, paths) in lists {
            page.add_heading(format!("{} {label}", format_count(paths.len(), "path")));
            add_paths(page, paths);
        }
    }
}

fn describe_change(change: Change) -> &'static str {
    match change {
        Change::Gained => "gained",
        Change::Lost => "lost",
        Change::Text => "new text",
        Change::Scope => "new scope",
        Change::Status => "new status",
        Change::Order => "moved up",
    }
}
