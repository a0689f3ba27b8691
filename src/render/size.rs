//! Keeps always-on text within each agent's size limit, without truncating it.

use std::collections::BTreeMap;

use super::context::Context;
use super::layout::{DeliverySpec, DocumentClass, TargetRequirement};
use super::outputs::Outputs;
use crate::base::path::list_ancestors;
use crate::model::Document;
use crate::model::output::{Content, NoteKind, Output};
use crate::target;
use crate::target::{File, Files, Limit, Load, LoadStatus, LoadTrigger, Mode, Setting, Target};

/// The overhead that an agent adds to each file in its prompt.
const OVERHEAD_PER_FILE: usize = 128;
/// The length of a manifest line without its name and description.
const POINTER_LENGTH: usize = 64;

/// Raises the limits that have a setting. For the others, defers the lowest-priority rules in
/// `specs` and returns true: the outputs must then be rendered again.
pub fn enforce_limits(
    context: &Context,
    documents: &[&Document],
    specs: &mut [DeliverySpec],
    outputs: &mut Outputs,
) -> bool {
    let mut has_deferred = false;
    for (index, target) in context.targets.iter().enumerate() {
        if target.limits.start.is_none() && target.limits.file.is_none() {
            continue;
        }
        let loadable = outputs.iter().filter(|output| may_load(target, output));
        let files: Files =
            loadable.map(|output| (output.path.clone(), File::from_output(output))).collect();
        let mut loads = target::load_instructions(target, &files);
        loads.retain(|load| matches!(load.status, LoadStatus::Loaded | LoadStatus::Truncated));
        report_oversized_files(target, &loads, &files, outputs);

        let Some(limit) = &target.limits.start else { continue };
        let size = measure_startup_size(limit, &loads, &files);
        match &limit.raised_by {
            _ if size <= limit.size => {}
            Some(setting) => raise_limit(target, limit, setting, size, outputs),
            None if defer_rules(index, limit, size - limit.size, documents, specs) => {
                has_deferred = true
            }
            None => {
                let (max_size, unit) = (limit.size, limit.unit.noun());
                let message = format!(
                    "loads at most {max_size} {unit} at startup, which the root text exceeds; \
                     shorten it"
                );
                outputs.add_note(&target.name, NoteKind::Limit, message, None);
            }
        }
    }
    has_deferred
}

fn may_load(target: &Target, output: &Output) -> bool {
    let mut layouts = target.layouts.iter();
    let is_skill =
        target.skills.reads.iter().any(|directory| output.path.below(directory.as_str()).is_some());
    (target.reads_path(&output.path) && !is_skill)
        || layouts.any(|layout| layout.listed.contains(&output.path))
        || target.listed.as_ref().is_some_and(|listed| listed.setting.file == output.path)
}

/// The size loaded at startup in the directory with the largest chain of root files.
fn measure_startup_size(limit: &Limit, loads: &[Load], files: &Files) -> usize {
    let mut sizes_by_directory: BTreeMap<&str, usize> = BTreeMap::new();
    for load in loads {
        let directory = match &load.trigger {
            LoadTrigger::Start => "",
            LoadTrigger::StartedIn(directory) => directory,
            _ => continue,
        };
        let size = limit.unit.measure(files[&load.path].text());
        *sizes_by_directory.entry(directory).or_default() += size + OVERHEAD_PER_FILE;
    }
    let chain = |directory: &str| {
        let parents = list_ancestors(directory).chain((!directory.is_empty()).then_some(""));
        parents.chain([directory]).filter_map(|directory| sizes_by_directory.get(directory)).sum()
    };
    sizes_by_directory.keys().map(|directory| chain(directory)).max().unwrap_or(0)
}

fn raise_limit(
    target: &Target,
    limit: &Limit,
    setting: &Setting,
    size: usize,
    outputs: &mut Outputs,
) {
    let key = setting.key.join(".");
    let (max_size, unit) = (limit.size, limit.unit.noun());
    let message = format!(
        "loads at most {max_size} {unit} by default, so {key} is raised in {}",
        setting.file
    );
    outputs.add_note(&target.name, NoteKind::Fallback, message, None);
    // A power of two rarely changes, so branches that edit rules do not conflict over it.
    outputs.add_setting(&target.name, setting, size.next_power_of_two().into());
}

/// Defers rules until they save `excess` units. Returns whether any rule was deferred.
fn defer_rules(
    target: usize,
    limit: &Limit,
    mut excess: usize,
    documents: &[&Document],
    specs: &mut [DeliverySpec],
) -> bool {
    let initial_excess = excess;
    for (document, spec) in documents.iter().zip(specs).rev() {
        let pointer = POINTER_LENGTH + document.name.len() + document.description.len();
        let saving = limit.unit.measure(&document.body.text).saturating_sub(pointer);
        let requirement = &mut spec.requirements[target];
        if excess > 0
            && saving > 0
            && spec.class == DocumentClass::Rule
            && *requirement == TargetRequirement::Text(Mode::Always)
        {
            *requirement = TargetRequirement::Deferred;
            excess = excess.saturating_sub(saving);
        }
    }
    excess < initial_excess
}

fn report_oversized_files(target: &Target, loads: &[Load], files: &Files, outputs: &mut Outputs) {
    let Some(limit) = &target.limits.file else { return };
    let is_oversized = |load: &&Load| limit.unit.measure(files[&load.path].text()) > limit.size;
    for load in loads.iter().filter(is_oversized) {
        let origin = match outputs.get(load.path.as_str()).map(|output| &output.content) {
            Some(Content::File { segments, .. }) => segments
                .iter()
                .max_by_key(|segment| segment.bytes.len())
                .and_then(|segment| segment.origin.clone()),
            _ => None,
        };
        let (max_size, unit) = (limit.size, limit.unit.noun());
        let message = format!(
            "loads at most {max_size} {unit} per file, which these sources exceed; split them"
        );
        outputs.add_note(&target.name, NoteKind::Limit, message, origin.as_ref());
    }
}
