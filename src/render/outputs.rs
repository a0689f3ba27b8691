//! Collects the renderers' outputs, merges equal ones, and reports collisions.

use std::collections::btree_map::Entry as MapEntry;
use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use super::losses::describe_loss;
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::base::error::Result;
use crate::base::layout::CONFIG;
use crate::base::path::{PathError, ProjectPath, list_ancestors};
use crate::format::editor::EntryAddress;
use crate::model::output::{
    Content, ManagedEntry, Note, NoteKind, Origin, Output, RenderResult, Segment, TargetName,
};
use crate::target::Setting;
use crate::target::dialect::TranslationLoss;

#[derive(Default)]
pub struct Outputs {
    outputs: BTreeMap<ProjectPath, Output>,
    /// Each entry's index in its output. The key of a list element includes its value.
    entries: HashMap<(ProjectPath, EntryAddress, String), usize>,
    notes: BTreeMap<(TargetName, NoteKind, String), Vec<Origin>>,
    errors: Vec<Diagnostic>,
}

impl Outputs {
    /// Adds a whole file. A second one at the same path must have the same bytes and mode.
    pub fn add_file(&mut self, output: Output) {
        match self.outputs.entry(output.path.clone()) {
            MapEntry::Vacant(map_entry) => drop(map_entry.insert(output)),
            MapEntry::Occupied(mut map_entry) if is_same_file(map_entry.get(), &output) => {
                add_targets(&mut map_entry.get_mut().targets, &output.targets);
            }
            MapEntry::Occupied(map_entry) => {
                let message = format!("two sources write {}", output.path);
                self.errors.push(create_collision_error(
                    message,
                    find_origin(map_entry.get()),
                    find_origin(&output),
                ));
            }
        }
    }

    /// Adds an entry to a shared file. A second one in the same slot must have the same value.
    pub fn add_entry(&mut self, path: &ProjectPath, mut entry: ManagedEntry) {
        // A hook's label is its command, and the lock file and saved plans store labels.
        entry.label = crate::base::secret::mask_secrets(&entry.label).into_owned();
        let empty = || Output::new(path.clone(), Vec::new(), Content::Entries(Vec::new()));
        let output = self.outputs.entry(path.clone()).or_insert_with(empty);
        let Content::Entries(entries) = &mut output.content else {
            let message = format!("{path} is planned both as a whole file and as a shared one");
            return self.errors.push(create_collision_error(
                message,
                find_origin(output),
                entry.origin.as_ref(),
            ));
        };
        add_targets(&mut output.targets, &entry.targets);
        let is_element = matches!(entry.slot, EntryAddress::Element(_));
        let value = if is_element { entry.value.to_string() } else { String::new() };
        let index = self.entries.entry((path.clone(), entry.slot.clone(), value));
        let index = *index.or_insert(entries.len());
        match entries.get_mut(index) {
            None => entries.push(entry),
            Some(first) if first.value == entry.value => {
                add_targets(&mut first.targets, &entry.targets);
            }
            Some(first) => {
                let message = format!("{} in {path} is planned with two values", entry.label);
                self.errors.push(create_collision_error(
                    message,
                    first.origin.as_ref(),
                    entry.origin.as_ref(),
                ));
            }
        }
    }

    /// Adds a setting that `target` needs, and that comes from no source.
    pub fn add_setting(&mut self, target: &TargetName, setting: &Setting, value: Value) {
        let (slot, label) = (EntryAddress::Key(setting.key.clone()), setting.key.join("."));
        let targets = vec![target.clone()];
        self.add_entry(&setting.file, ManagedEntry { slot, value, label, origin: None, targets });
    }

    /// Notes with the same target, kind and message become one, with all their origins.
    pub fn add_note(
        &mut self,
        target: &TargetName,
        kind: NoteKind,
        message: impl Into<String>,
        origin: Option<&Origin>,
    ) {
        let origins = self.notes.entry((target.clone(), kind, message.into())).or_default();
        origins.extend(origin.cloned());
    }

    /// Adds one note for each of `losses`, which `target` incurs for `origin`.
    pub fn add_losses(&mut self, target: &TargetName, losses: &[TranslationLoss], origin: &Origin) {
        for loss in losses {
            let (kind, message) = describe_loss(loss, target);
            self.add_note(target, kind, message, Some(origin));
        }
    }

    pub fn append(&mut self, other: Self) {
        for output in other.outputs.into_values() {
            match output.content {
                Content::File { .. } => self.add_file(output),
                Content::Entries(entries) => {
                    entries.into_iter().for_each(|entry| self.add_entry(&output.path, entry))
                }
            }
        }
        for (note, origins) in other.notes {
            self.notes.entry(note).or_default().extend(origins);
        }
        self.errors.extend(other.errors);
    }

    /// Unwraps `path`, or reports an error at `origin`, whose name makes it invalid.
    pub fn check_path(
        &mut self,
        path: Result<ProjectPath, PathError>,
        origin: &Origin,
    ) -> Option<ProjectPath> {
        let report = |error: PathError| {
            let error =
                Diagnostic::error(DiagnosticCode::UnportableOutput, format!("the output {error}"));
            self.errors.push(error.at(Location::file(origin)).help("rename the source"));
        };
        path.map_err(report).ok()
    }

    /// Records that `targets` need the file at `path`, although it is written for others.
    pub fn add_importers(&mut self, path: &ProjectPath, targets: &[TargetName]) {
        if let Some(output) = self.outputs.get_mut(path) {
            add_targets(&mut output.importers, targets);
            output.importers.retain(|target| !output.targets.contains(target));
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Output> {
        self.outputs.values()
    }

    pub fn get(&self, path: &str) -> Option<&Output> {
        self.outputs.get(path)
    }

    pub fn finish(mut self) -> Result<RenderResult> {
        self.errors.extend(find_path_collisions(&self.outputs));
        if !self.errors.is_empty() {
            self.errors.dedup();
            return Err(self.errors.into());
        }
        let notes = self.notes.into_iter().map(|((target, kind, message), mut origins)| {
            origins.sort();
            origins.dedup();
            Note { target, kind, message, origins }
        });
        Ok(RenderResult { outputs: self.outputs.into_values().collect(), notes: notes.collect() })
    }
}

/// The origin of `item`, one of several items in the source file `origin`.
pub fn create_item_origin(origin: &Origin, item: &str) -> Origin {
    Origin::new(format!("{origin} \"{item}\""))
}

fn add_targets(targets: &mut Vec<TargetName>, additions: &[TargetName]) {
    for target in additions {
        if let Err(index) = targets.binary_search(target) {
            targets.insert(index, target.clone());
        }
    }
}

fn is_same_file(first: &Output, second: &Output) -> bool {
    match (&first.content, &second.content) {
        (
            Content::File { segments: left, executable: left_mode },
            Content::File { segments: right, executable: right_mode },
        ) => left_mode == right_mode && Segment::concat_bytes(left) == Segment::concat_bytes(right),
        _ => false,
    }
}

fn find_origin(output: &Output) -> Option<&Origin> {
    match &output.content {
        Content::File { segments, .. } => {
            segments.iter().find_map(|segment| segment.origin.as_ref())
        }
        Content::Entries(entries) => entries.iter().find_map(|entry| entry.origin.as_ref()),
    }
}

fn locate_origin(origin: Option<&Origin>) -> Location {
    Location::file(origin.map_or(CONFIG, Origin::as_str))
}

fn create_collision_error(
    message: String,
    first: Option<&Origin>,
    second: Option<&Origin>,
) -> Diagnostic {
    Diagnostic::error(DiagnosticCode::PathCollision, message)
        .label(locate_origin(first), "claimed here")
        .label(locate_origin(second), "and again here")
        .help("rename one, or narrow its `targets`")
}

/// Errors for distinct paths that cannot coexist on every file system.
fn find_path_collisions(outputs: &BTreeMap<ProjectPath, Output>) -> Vec<Diagnostic> {
    let mut errors = Vec::new();
    // Keyed by lower-case path: each file or directory as first written, and its output.
    let mut claims: HashMap<String, (&str, &Output)> = HashMap::with_capacity(outputs.len() * 2);
    for output in outputs.values() {
        let path = output.path.as_str();
        let directories = list_ancestors(path).rev();
        for claim in std::iter::once(path).chain(directories) {
            let Some((existing, other)) = claims.insert(claim.to_lowercase(), (claim, output))
            else {
                continue;
            };
            let message = if existing != claim {
                format!("{existing} and {claim} differ only in letter case")
            } else if claim == path || other.path.as_str() == claim {
                format!("{claim} is planned both as a file and as a directory")
            } else {
                break;
            };
            errors.push(create_collision_error(message, find_origin(other), find_origin(output)));
            break;
        }
    }
    errors
}
