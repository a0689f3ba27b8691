//! Finishes the root files together: their imports, mirrors, and the settings that list them.

use std::collections::BTreeMap;

use super::root_file::RootFile;
use crate::base::path::ProjectPath;
use crate::format::editor::EntryAddress;
use crate::model::output::{ManagedEntry, Output};
use crate::render::context::Context;
use crate::render::layout::LayoutAssignment;
use crate::render::outputs::Outputs;
use crate::target::{RootLayout, Target};

pub type RootSet<'a> = BTreeMap<ProjectPath, RootFile<'a>>;

pub fn write_root_files<'a>(
    context: &Context,
    assignment: &LayoutAssignment<'a>,
    mut files: RootSet<'a>,
    outputs: &mut Outputs,
) {
    for (file, imported) in assignment.list_imports() {
        if files.contains_key(imported) {
            files.entry(file.clone()).or_default().import = Some(imported);
        }
    }
    // The layout was chosen with every root file present. An empty one still prevents an agent from
    // falling back to another target's file.
    for path in assignment.list_root_files() {
        if hides_written_file(context, assignment, path, &files) {
            files.entry(path.clone()).or_default();
        }
    }

    let layouts = context.targets.iter().zip(&assignment.layouts);
    let layouts: Vec<_> =
        layouts.filter_map(|(target, layout)| Some((*target, (*layout)?))).collect();
    for (target, layout) in &layouts {
        for path in &layout.files {
            if let Some(file) = files.get_mut(path) {
                file.targets.insert(target.name.clone());
            }
        }
        add_listing_entries(target, layout, &files, outputs);
    }
    for (path, file) in files {
        let mut output = file.into_output(context, &path);
        for (target, layout) in &layouts {
            for (mirror, _) in layout.mirrors.iter().filter(|(_, original)| **original == path) {
                let targets = vec![target.name.clone()];
                outputs.add_file(Output::new(mirror.clone(), targets, output.content.clone()));
            }
            if layout.imports.values().any(|imported| *imported == path) && output.targets.len() > 1
            {
                output.targets.retain(|name| *name != target.name);
                output.importers.push(target.name.clone());
            }
        }
        outputs.add_file(output);
    }
}

fn hides_written_file(
    context: &Context,
    assignment: &LayoutAssignment,
    path: &ProjectPath,
    files: &RootSet,
) -> bool {
    let mirrors = assignment.list_mirrors();
    let is_written = |path: &ProjectPath| {
        files.get(*mirrors.get(path).unwrap_or(&path)).is_some_and(|file| !file.is_empty())
    };
    context.targets.iter().flat_map(|target| &target.loads).any(|loaded| {
        let is_written_anywhere =
            || files.keys().any(|other| other.file_name() == loaded.file.as_str());
        (loaded.unless.contains(path) && is_written(&loaded.file))
            || (loaded.unless_at_root.contains(path) && is_written_anywhere())
    })
}

fn add_listing_entries(
    target: &Target,
    layout: &RootLayout,
    files: &RootSet,
    outputs: &mut Outputs,
) {
    let Some(listed) = &target.listed else { return };
    for path in &layout.listed {
        let is_nested_copy = |other: &ProjectPath| other.file_name() == path.as_str();
        if files.contains_key(path)
            || (layout.nested.contains(path) && files.keys().any(is_nested_copy))
        {
            let entry = ManagedEntry {
                slot: EntryAddress::Element(listed.setting.key.clone()),
                value: path.as_str().into(),
                label: format!("{} \"{path}\"", listed.setting.key.join(".")),
                origin: None,
                targets: vec![target.name.clone()],
            };
            outputs.add_entry(&listed.setting.file, entry);
        }
    }
}
