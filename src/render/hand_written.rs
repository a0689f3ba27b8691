//! How generated root files and hand-written ones affect each other.

use std::collections::BTreeSet;

use super::context::Context;
use crate::base::path::ProjectPath;
use crate::model::output::{Note, NoteKind, Output, RenderResult};
use crate::source::Sources;
use crate::target;
use crate::target::{Catalog, File, Files, LoadStatus, Target};

/// Reports each root file that hides another. `exists` is whether an unmanaged path is on disk.
pub fn report_hand_written_files(
    rendered: &RenderResult,
    sources: &Sources,
    catalog: &Catalog,
    exists: &dyn Fn(&ProjectPath) -> bool,
) -> Vec<Note> {
    let output = |path: &ProjectPath| Output::find_by_path(&rendered.outputs, path.as_str());
    let is_managed = |path: &ProjectPath| output(path).is_some();
    let nested = sources.documents.iter().filter_map(|document| document.directory.as_ref());
    let directories: BTreeSet<_> = nested.map(ProjectPath::as_str).chain([""]).collect();
    let mut notes = Vec::new();
    for target in Context::new(sources, catalog).targets {
        // Which file hides which depends on their names alone.
        let candidates = list_competing_files(target).into_iter().flat_map(|name| {
            directories
                .iter()
                .filter_map(move |directory| ProjectPath::resolve(directory, name.as_str()))
        });
        let present = candidates.filter(|path| is_managed(path) || exists(path));
        let files: Files = present.map(|path| (path.clone(), File::new(path.as_str()))).collect();
        for load in target::load_instructions(target, &files) {
            let LoadStatus::HiddenBy(competitor) = &load.status else { continue };
            let hidden = &load.path;
            let is_needed =
                || output(hidden).is_some_and(|managed| managed.targets.contains(&target.name));
            let (kind, message) = if is_managed(competitor) && !is_managed(hidden) {
                let hint = "`ruleform import` imports it into the sources";
                (
                    NoteKind::Hidden,
                    format!("reads {competitor} and not the hand-written {hidden}; {hint}"),
                )
            } else if !is_managed(competitor) && is_needed() {
                let hint = "import or remove that file";
                (
                    NoteKind::Missing,
                    format!("reads the hand-written {competitor} and not {hidden}; {hint}"),
                )
            } else {
                continue;
            };
            notes.push(Note { target: target.name.clone(), kind, message, origins: Vec::new() });
        }
    }
    notes
}

/// The root files that hide, or are hidden by, another.
fn list_competing_files(target: &Target) -> BTreeSet<&ProjectPath> {
    let conditional = target
        .loads
        .iter()
        .filter(|root| !(root.unless.is_empty() && root.unless_at_root.is_empty()));
    conditional
        .flat_map(|root| root.unless.iter().chain(&root.unless_at_root).chain([&root.file]))
        .collect()
}
