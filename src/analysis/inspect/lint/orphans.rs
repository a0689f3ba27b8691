//! Finds prompts, custom agents and instruction files that no agent loads.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::SettingsReference;
use crate::analysis::inspect::inventory::InventoryItem;
use crate::analysis::inspect::{Inspection, Profile};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location, Severity};
use crate::system::walk::Entry;
use crate::target::PathTemplate;
use crate::target::classify::FileKind;

/// The modes that a prompt's `agent` key can name without any file.
const BUILT_IN_AGENTS: [&str; 4] = ["agent", "ask", "edit", "plan"];

pub fn check_orphans(inspection: &Inspection, references: &[SettingsReference]) -> Vec<Diagnostic> {
    if inspection.options.selection.profile() == Some(Profile::Inventory) {
        return Vec::new();
    }
    let mut findings = find_misplaced_files(inspection, references);
    findings.extend(find_undefined_agents(inspection));
    findings
}

/// Finds files outside their expected directory. A double extension such as `.prompt.md` identifies
/// the file type.
fn find_misplaced_files(
    inspection: &Inspection,
    references: &[SettingsReference],
) -> Vec<Diagnostic> {
    let mut expected_locations = BTreeSet::new();
    for target in inspection.catalog.all() {
        let rules = target
            .get_output_rule_directory()
            .map(|rules| (&rules.path, DiagnosticCode::NotLoaded));
        let commands =
            target.command.iter().map(|form| (&form.path, DiagnosticCode::OrphanedPrompt));
        let subagents =
            target.subagent.iter().map(|form| (&form.path, DiagnosticCode::OrphanedAgent));
        let templates = commands.chain(subagents).chain(rules);
        expected_locations.extend(
            templates.filter_map(|(path, code)| {
                Some((get_double_extension(path)?, path.location(), code))
            }),
        );
    }
    let is_listed = |entry: &Entry| {
        let mut listed = references.iter().filter_map(|reference| reference.path.as_ref());
        listed.any(|path| *path == entry.path || entry.path.below(path.as_str()).is_some())
    };
    let linked: HashSet<_> = inspection.items.values().map(|item| item.entry.stored_at()).collect();
    let finding = |entry: &Entry| {
        let (_, directory, code) =
            expected_locations.iter().find(|(suffix, ..)| entry.path.as_str().ends_with(suffix))?;
        let is_reached = is_listed(entry)
            || linked.contains(&entry.path)
            || entry.path.below(crate::base::layout::ROOT_DIRECTORY).is_some();
        let finding = Diagnostic::new(Severity::Info, *code, "no agent looks for this file here");
        (!is_reached).then(|| {
            finding
                .at(Location::file(&entry.path))
                .help(format!("move it to {directory}/ if it is meant for this repository"))
        })
    };
    inspection.tree.files.iter().filter(|entry| entry.kind.is_none()).filter_map(finding).collect()
}

fn get_double_extension(template: &PathTemplate) -> Option<String> {
    let suffix = template.to_string().split_once("{name}")?.1.to_owned();
    (suffix.matches('.').count() == 2 && !suffix.contains('/')).then_some(suffix)
}

/// Finds prompts whose `agent` key names an undefined custom agent.
fn find_undefined_agents(inspection: &Inspection) -> impl Iterator<Item = Diagnostic> {
    fn get_string_field<'a>(item: &'a InventoryItem, key: &str) -> Option<&'a str> {
        item.file.frontmatter()?.fields.get(key).and_then(Value::as_str)
    }
    let subagents = inspection.items.values().filter(|item| item.kind == FileKind::Subagent);
    let names = subagents.flat_map(|item| {
        [item.entry.path.file_name().split('.').next(), get_string_field(item, "name")]
    });
    let known: HashSet<_> = names.flatten().chain(BUILT_IN_AGENTS).map(str::to_lowercase).collect();
    let is_prompt = |item: &&InventoryItem| {
        item.kind == FileKind::Command && item.entry.path.as_str().ends_with(".prompt.md")
    };
    inspection.list_written_items().filter(is_prompt).filter_map(move |item| {
        get_string_field(item, "agent").filter(|name| !known.contains(&name.to_lowercase()))?;
        let finding = Diagnostic::warning(
            DiagnosticCode::OrphanedPrompt,
            "the prompt names an agent that the repository does not define",
        );
        Some(finding.at(item.locate_key("agent")).help("add that agent, or correct the name"))
    })
}
