//! The pages of `resolve` and `reach`.

use std::collections::HashSet;

use super::{
    PageContent, add_paths, add_truncated_table, format_number, format_short_list, join_items,
};
use crate::analysis::inspect::{Layer, Moment, Reach, Resolution, ResolvedLayer, State};
use crate::base::text::format_count;
use crate::report::Page;

impl PageContent for Resolution {
    fn add_to_page(&self, page: &mut Page) {
        let Some(path) = &self.path else {
            return page.add_paragraph("The path is outside the root.");
        };
        if self.stacks.is_empty() {
            page.add_paragraph(format!("No instructions are known to apply to {path}."));
        }
        for (agent, stack) in &self.stacks {
            page.add_heading(agent.as_ref());

            // A file that is hidden but also imported is still loaded.
            let sent: HashSet<_> = stack
                .iter()
                .filter(|resolved| resolved.layer.is_sent())
                .map(|resolved| &resolved.layer.file)
                .collect();
            let stack = stack.iter().filter(|resolved| {
                resolved.layer.is_sent() || !sent.contains(&resolved.layer.file)
            });
            let (on_demand, applying): (Vec<_>, Vec<_>) =
                stack.partition(|resolved| resolved.layer.is_on_demand());
            if applying.is_empty() {
                page.add_paragraph(format!("Nothing loads for {path}."));
            }
            add_truncated_table(
                page,
                ["File", "Bytes", "When", "Source"],
                applying.into_iter().map(format_row),
            );
            let on_demand: Vec<_> = on_demand
                .iter()
                .filter(|resolved| resolved.layer.is_sent())
                .map(|resolved| &resolved.layer.file)
                .collect();
            if !on_demand.is_empty() {
                page.add_note(format!(
                    "On demand, for any path: {}.",
                    format_short_list(&on_demand)
                ));
            }
        }
        if self.stacks.values().flatten().any(|resolved| !resolved.pointers.is_empty()) {
            page.add_note(format!("A pointer says when to read a document. `ruleform which {path}` lists those whose globs match."));
        }
    }
}

impl PageContent for Reach {
    fn add_to_page(&self, page: &mut Page) {
        let rows = self.loads.iter().map(|load| {
            let scope = load.layer.scope.as_ref().map(|scope| {
                let excluded = scope.exclude.iter().map(|pattern| format!("!{pattern}"));
                format_short_list(
                    &scope.include.iter().cloned().chain(excluded).collect::<Vec<_>>(),
                )
            });
            [
                join_items(&load.agents),
                format_number(load.count),
                describe_load(&load.layer, scope.as_deref()),
            ]
        });
        page.add_table(["Agents", "Paths", "When"], rows);
        match self.loads.is_empty() {
            true => page.add_paragraph(format!("No chosen agent loads {} by itself.", self.file)),
            false => page.add_heading(format!(
                "{} applies to {}",
                self.file,
                format_count(self.paths.len(), "path")
            )),
        }
        add_paths(page, &self.paths);
    }
}

fn format_row(resolved: &ResolvedLayer) -> [String; 4] {
    let sources: Vec<_> = resolved.sources.iter().map(|origin| origin.short()).collect();
    let pointers = (!resolved.pointers.is_empty())
        .then(|| format!("points to {}", format_count(resolved.pointers.len(), "document")));
    let sources = join_items(
        Some(format_short_list(&sources))
            .filter(|list| !list.is_empty())
            .into_iter()
            .chain(pointers),
    );
    [
        resolved.layer.file.to_string(),
        format_number(resolved.bytes),
        describe_load(&resolved.layer, resolved.matched.as_deref()),
        sources,
    ]
}

fn describe_load(layer: &Layer, pattern: Option<&str>) -> String {
    let (pattern, rival) = (pattern.unwrap_or_default(), join_items(&layer.rival));
    let when = match layer.when {
        Moment::Start => "at start".into(),
        Moment::Read => format!("on reading {pattern}"),
        Moment::StartedThere => format!("if started in {}", pattern.trim_end_matches('*')),
        Moment::Chosen => "when the model picks it".into(),
        Moment::Asked => "when asked for".into(),
    };
    let via = layer.via.iter().map(|via| format!(", through {via}")).collect::<String>();
    match layer.status {
        State::Loaded => format!("{when}{via}"),
        State::Cut => format!("{when}{via}, but truncated at a size limit"),
        State::Merged => format!("once, as a copy of {rival}"),
        State::Hidden => format!("never: {rival} hides it"),
        State::Skipped => "never: its frontmatter is skipped".into(),
    }
}
