//! Carries hand edits of outputs back to their sources, by the outputs' segments.
//!
//! It takes all of the edits or none, and never guesses: what cannot be placed is refused.

mod document;
mod entries;
mod fields;
mod globs;
mod list;
mod permissions;
mod place;
mod policy;
mod skills;
mod text;

use std::collections::HashMap;

use serde_json::Value;

use super::repository::Reason;
use super::staged::Staged;
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::base::error::{Error, Result};
use crate::base::path::ProjectPath;
use crate::base::text as texts;
use crate::format::editor::{ConfigFileEditor, EntryAddress};
use crate::format::frontmatter::Frontmatter;
use crate::format::{canonical, frontmatter};
use crate::model::output::{Content, ManagedEntry, Origin, Output, Segment, SegmentKind};
use crate::model::{Document, TargetNames};
use crate::project::plan::{
    Disk, Edits, FileState, PathState, Records, find_link_destination, is_permission_key,
};
use crate::project::state::{Hash, Record, normalize_newlines};
use crate::project::{Loaded, Project};
use crate::render;
use crate::source::LoadOptions;
use crate::system::git::Git;
use crate::target::Target;
use crate::target::classify::AgentPaths;
use crate::target::dialect::marker::has_marker;

const BASE_IS_GONE: &str =
    "its source has changed too, and what ruleform wrote here is not kept any more";

struct Adopter<'a> {
    project: &'a Project,
    loaded: &'a Loaded,
    records: &'a Records,
    disk: Disk,
    agents: AgentPaths<'a>,
    names: TargetNames,
    staged: Staged,
    edits: Edits,
    /// What this run has set so far, by server and key.
    server_changes: HashMap<(String, String), Option<Value>>,
    refusals: Vec<Diagnostic>,
}

/// The changes to sources that keep the hand edits in or below `only`, or all of them.
pub fn adopt(
    project: &Project,
    loaded: &Loaded,
    only: &[ProjectPath],
    options: &LoadOptions,
) -> Result<Edits> {
    let mut adopter = Adopter {
        records: &project.read_records()?,
        disk: project.open_disk(),
        agents: AgentPaths::new(enabled(loaded)),
        names: loaded.catalog.names(),
        staged: Staged::new(project.root()),
        edits: Edits::new("adopt"),
        server_changes: HashMap::new(),
        refusals: Vec::new(),
        project,
        loaded,
    };
    adopter.check_named(only)?;
    let is_chosen =
        |path: &ProjectPath| only.is_empty() || only.iter().any(|chosen| is_within(path, chosen));
    for output in &loaded.rendered.outputs {
        if is_chosen(&output.path) {
            adopter.adopt_output(output)?;
        }
        adopter.adopt_new_files(output, &is_chosen)?;
    }
    adopter.refuse_orphans(&is_chosen)?;
    adopter.disk.check_git()?;
    let Adopter { staged, mut edits, refusals, names, .. } = adopter;
    if !refusals.is_empty() {
        return Err(Error::Refused(refusals));
    }
    if !edits.is_empty() {
        render::render(&staged.sources(&names, options)?, &loaded.catalog)?;
    }
    staged.add_to(&mut edits);
    Ok(edits)
}

fn enabled(loaded: &Loaded) -> impl Iterator<Item = &Target> {
    loaded.sources.config.targets.keys().filter_map(|name| loaded.catalog.get(name))
}

fn is_within(path: &ProjectPath, chosen: &ProjectPath) -> bool {
    path == chosen || path.below(chosen.as_str()).is_some()
}

fn cause(from: &ProjectPath) -> String {
    format!("the edit of {from}")
}

impl<'a> Adopter<'a> {
    fn check_named(&self, only: &[ProjectPath]) -> Result<()> {
        let recorded = self.records.paths();
        let is_known = |chosen: &&ProjectPath| {
            let in_skill = |path: &ProjectPath| {
                path.file_name() == "SKILL.md" && chosen.below(path.folder()).is_some()
            };
            recorded.iter().any(|path| is_within(path, chosen) || in_skill(path))
        };
        only.iter().find(|chosen| !is_known(chosen)).map_or(Ok(()), |path| {
            let error = Diagnostic::error(
                DiagnosticCode::NotAnOutput,
                format!("ruleform did not write {path}"),
            );
            Err(error
                .at(Location::file(path))
                .help("`ruleform import` brings in hand-written files")
                .into())
        })
    }

    fn adopt_output(&mut self, output: &'a Output) -> Result<()> {
        let path = &output.path;
        let PathState::Node(node) = self.disk.observe(path)? else { return Ok(()) };
        let (segments, executable) = match &output.content {
            Content::Entries(entries) => {
                let (catalog, outputs) = (&self.loaded.catalog, &self.loaded.rendered.outputs);
                let destination = find_link_destination(&self.disk, catalog, outputs, path, &node);
                return self.adopt_entries(
                    path,
                    entries,
                    &destination.map_or(node, |(_, file)| file),
                );
            }
            Content::File { segments, executable } => (segments, *executable),
        };
        let Some(bytes) = self.edited_bytes(path, &node) else { return Ok(()) };
        if canonical::is_equivalent(
            path,
            &normalize_newlines(&bytes),
            &normalize_newlines(&Segment::concat_bytes(segments)),
        ) && node.has_executable_bit(executable)
        {
            return Ok(());
        }
        let recorded = self.project.read_last_written(self.loaded, self.records, path)?;
        // Against the output, a restored original would look like the deletion of every later line.
        if recorded.as_ref().is_some_and(|recorded| has_marker(&recorded.bytes))
            && !has_marker(&bytes)
            && self
                .read_committed(path)
                .is_some_and(|blob| normalize_newlines(&blob) == normalize_newlines(&bytes))
        {
            self.refuse(
                path,
                "",
                "git has replaced it with a committed file that is not generated",
            );
            return Ok(());
        }
        let adopted =
            recorded.as_ref().ok_or(Reason::from(BASE_IS_GONE)).and_then(|recorded| match segments
                .first()
            {
                Some(segment) if segment.kind == SegmentKind::Copy => {
                    self.adopt_copy(path, segment, recorded, &node)
                }
                _ => self.adopt_file(
                    output,
                    recorded,
                    &canonical::restore_formatting(
                        path,
                        &String::from_utf8_lossy(&recorded.bytes),
                        &texts::decode(&bytes).ok_or("it is no longer text")?,
                    ),
                ),
            });
        match adopted {
            Ok(()) => self.edits.take_over(path.clone()),
            Err(reason) => self.refuse(path, "", &reason),
        }
        Ok(())
    }

    /// What the file holds of ours, if we wrote it and someone has changed it since.
    fn edited_bytes(&self, path: &ProjectPath, node: &FileState) -> Option<Vec<u8>> {
        let files: Vec<_> = self.records.list_for_path(path).filter_map(Record::as_file).collect();
        let mut bytes = node.content()?.to_vec();
        if files.first()?.section {
            bytes = ConfigFileEditor::parse(path, Some(&bytes))
                .ok()?
                .get(&EntryAddress::Block)
                .ok()??
                .as_str()?
                .into();
        }
        let is_as_written = files.iter().any(|file| {
            file.split_reformatted(path, &normalize_newlines(&bytes)).is_some()
                && node.has_executable_bit(file.executable)
        });
        (!is_as_written && !self.records.is_as_taken(path, node)).then_some(bytes)
    }

    fn adopt_entries(
        &mut self,
        path: &ProjectPath,
        entries: &[ManagedEntry],
        node: &FileState,
    ) -> Result<()> {
        let recorded: Vec<_> = self
            .records
            .list_for_path(path)
            .filter_map(Record::as_shared)
            .flat_map(|record| &record.entries)
            .collect();
        if recorded.is_empty() || node.content().is_none() {
            return Ok(());
        }
        let file = ConfigFileEditor::parse(path, node.content())?;
        if let Err(reason) = self.adopt_elements(path, entries, &file) {
            self.refuse(path, "", &reason);
        }
        for entry in entries {
            let Some(actual) = file.get(&entry.slot)?.filter(|actual| **actual != entry.value)
            else {
                continue;
            };
            let records: Vec<_> =
                recorded.iter().filter(|record| record.slot == entry.slot).collect();
            let hash = Hash::from_value(&entry.slot, actual);
            let Some(record) =
                records.first().filter(|_| records.iter().all(|record| record.hash != hash))
            else {
                continue;
            };
            let result =
                if is_permission_key(&self.loaded.catalog, path, &entry.slot, &entry.targets) {
                    self.adopt_edited_rule((path, &file), entry, (&entry.slot, actual))
                } else {
                    self.adopt_entry(path, entry, record, actual).map(|()| {
                        self.edits.take_over_entry(
                            path.clone(),
                            entry.slot.clone(),
                            actual,
                            &entry.label,
                        );
                    })
                };
            if let Err(reason) = result {
                self.refuse(path, &format!(" ({})", entry.label), &reason);
            }
        }
        Ok(())
    }

    fn refuse_orphans(&mut self, is_chosen: &dyn Fn(&ProjectPath) -> bool) -> Result<()> {
        for path in self.records.paths().into_iter().filter(|path| is_chosen(path)) {
            if self.output(path).is_none()
                && let PathState::Node(node) = self.disk.observe(path)?
                && self.edited_bytes(path, &node).is_some()
            {
                self.refuse(path, "", "the sources no longer call for this file");
            }
        }
        Ok(())
    }

    fn refuse(&mut self, path: &ProjectPath, entry: &str, reason: &str) {
        let error = Diagnostic::error(
            DiagnosticCode::CannotAdopt,
            format!("cannot adopt the edit of {path}{entry}: {reason}"),
        );
        let help = "nothing was changed; make the edit in .stdai/ yourself, then run `ruleform apply --force`";
        self.refusals.push(error.at(Location::file(path)).help(help));
    }

    fn output(&self, path: &ProjectPath) -> Option<&'a Output> {
        let outputs = &self.loaded.rendered.outputs;
        Output::find_by_path(outputs, path.as_str())
    }

    /// A shared file as the last commit has it.
    fn committed(&self, path: &ProjectPath) -> Option<ConfigFileEditor> {
        ConfigFileEditor::parse(path, Some(&self.read_committed(path)?)).ok()
    }

    fn read_committed(&self, path: &ProjectPath) -> Option<Vec<u8>> {
        Git::new(self.project.root()).run(&["cat-file", "blob", &format!("HEAD:./{path}")]).ok()
    }

    /// The document that one file of this project holds whole.
    fn document(&self, origin: Option<&Origin>) -> Result<&'a Document, Reason> {
        let holds = |document: &&Document| {
            let parts = document.parts.iter().map(|part| &part.origin);
            parts.chain([&document.origin]).any(|own| Some(own) == origin)
        };
        let document = self.loaded.sources.documents.iter().find(holds);
        let document = document.ok_or("no source holds that text any more")?;
        self.check_local(&document.origin)?;
        match document.is_one_file() {
            true => Ok(document),
            false => Err(format!("{} extends a document of another layer", document.origin)),
        }
    }

    fn check_local(&self, origin: &Origin) -> Result<(), Reason> {
        match origin.source_name() {
            Some(source) => Err(format!(
                "that text belongs to the source `{source}`; change it there, or override it here"
            )),
            None => Ok(()),
        }
    }

    /// The project path of the file that holds `source`, which may be or lie behind a symlink.
    fn resolve_source(&self, source: &str) -> Result<String, Reason> {
        let root = self.project.root().canonicalize_utf8().map_err(|error| error.to_string())?;
        let path = root.join(source);
        // A new file is resolved through its nearest existing directory.
        let real = path.ancestors().find_map(|existing| {
            Some(existing.canonicalize_utf8().ok()?.join(path.strip_prefix(existing).ok()?))
        });
        match real.as_ref().and_then(|real| real.strip_prefix(&root).ok()) {
            Some(relative) => Ok(relative.iter().collect::<Vec<_>>().join("/")),
            None => Err(format!(
                "a symlink leads {source} outside the project, where ruleform does not write"
            )),
        }
    }

    /// The bytes of `source` with this run's changes so far.
    fn read_source(&self, source: &str) -> Result<Option<Vec<u8>>, Reason> {
        self.staged.read(&self.resolve_source(source)?).map_err(|error| error.to_string())
    }

    /// A source's text, with this run's changes so far. One that does not exist is empty.
    fn source_file(&self, origin: &Origin) -> Result<(String, Frontmatter), Reason> {
        let bytes = self.read_source(origin.as_str())?;
        let file = texts::decode(&bytes.unwrap_or_default())
            .ok_or_else(|| format!("{origin} is not text"))?;
        let parsed = frontmatter::parse(&file).map_err(|error| error.message)?;
        Ok((file, parsed))
    }

    fn write(
        &mut self,
        source: &str,
        bytes: Vec<u8>,
        executable: Option<bool>,
        from: &ProjectPath,
    ) -> Result<(), Reason> {
        let source = self.resolve_source(source)?;
        self.staged
            .write(&source, bytes, executable, &cause(from))
            .map_err(|error| error.to_string())
    }
}
