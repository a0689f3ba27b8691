//! The managed block in the root `.gitignore`, which keeps outputs out of git where that is asked for.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::io;

use super::planner::Planner;
use super::records::Outcomes;
use super::{FileState, Goal, PathState};
use crate::base::error::Result;
use crate::base::path::ProjectPath;
use crate::format::editor::{ConfigFileEditor, DecodedText, EntryAddress};
use crate::model::Gitignore;
use crate::model::output::{Content, ManagedEntry, Output};
use crate::project::state::Record;

pub const PATH: &str = ".gitignore";
/// With this line, the choice that stdagent's block stood for has_remaining_source that block.
const INHERITED: &str =
    "# Outputs stay out of git, as under stdagent. To commit them, set gitignore = \"off\".";

impl Planner<'_> {
    /// Comes last, since the block follows what the other outcomes record.
    pub(super) fn plan_gitignore(&self, outcomes: &mut Outcomes) -> Result<()> {
        let path = ProjectPath::new(PATH).map_err(io::Error::other)?;
        let PathState::Node(node) = self.disk.observe(&path)? else { return Ok(()) };
        let file = ConfigFileEditor::parse(&path, node.content()).ok();
        let replaces_stdagents =
            file.as_ref().is_some_and(|file| file.has_stdagent_block() && !file.has_markers());
        let block = file.as_ref().and_then(|file| file.value().as_str());
        let is_inherited = self.config.gitignore.is_none()
            && (replaces_stdagents || block.is_some_and(|block| block.starts_with(INHERITED)));
        let mode = self.config.gitignore.unwrap_or(if is_inherited {
            Gitignore::Generated
        } else {
            Gitignore::Off
        });
        let mut desired = Vec::new();
        if mode != Gitignore::Off && self.options.goal != Goal::Destroy {
            let heading = is_inherited.then(|| INHERITED.to_owned());
            let mut lines: Vec<_> =
                heading.into_iter().chain(self.list_patterns(mode, block, outcomes)).collect();
            if self.options.goal == Goal::Prune {
                let present: BTreeSet<_> = block.unwrap_or_default().lines().collect();
                lines.retain(|line| present.contains(line.as_str()));
                if lines.is_empty() {
                    return Ok(());
                }
            }
            let value = (lines.join("\n") + "\n").into();
            let label = "ignore block".to_owned();
            desired.push(ManagedEntry {
                slot: EntryAddress::Block,
                value,
                label,
                origin: None,
                targets: Vec::new(),
            });
        } else if self.records.list_for_path(&path).next().is_none()
            || matches!(node, FileState::Link(_))
        {
            return Ok(());
        }
        let mut outcome = self.plan_entries(&path, &desired, node);
        outcome.step.iter_mut().for_each(|step| step.requires_backup |= replaces_stdagents);
        for change in
            outcome.changes.iter_mut().filter(|change| !change.is_blocked() && !change.forced)
        {
            change.cause = match (desired.is_empty(), replaces_stdagents) {
                (true, _) => "no output is ignored any more",
                (_, true) => "it replaces stdagent's block",
                _ => "it lists the outputs that git ignores",
            }
            .to_owned();
        }
        if let Some(step) = outcome.step.as_mut().filter(|_| self.options.goal == Goal::Destroy) {
            let remaining = self.list_remaining_files(block, outcomes)?;
            if !remaining.is_empty() {
                step.after = step.before.with_bytes(append_patterns(&step.after, &remaining));
                for change in &mut outcome.changes {
                    change.cause =
                        format!("files with your entries stay ignored: {}", remaining.join(", "));
                }
            }
        }
        outcomes.insert(path, outcome);
        Ok(())
    }

    /// The shared files that have a line in `block`.
    fn list_ignored_shared_files(&self, block: Option<&str>) -> BTreeSet<ProjectPath> {
        // Listing the catalog's shared files parses every descriptor, so it is done on demand.
        let shared_files = LazyCell::new(|| self.catalog.list_shared_files());
        let lines = block.unwrap_or_default().lines().filter(|line| !line.starts_with("/**"));
        let is_shared = |path: &ProjectPath| match Output::find_by_path(self.outputs, path.as_str())
        {
            Some(output) => matches!(output.content, Content::Entries(_)),
            None => shared_files.contains(path),
        };
        lines
            .filter_map(|line| ProjectPath::new(line.strip_prefix('/')?).ok())
            .filter(is_shared)
            .collect()
    }

    /// The shared files that `block` ignores and that still exist after `outcomes`.
    fn list_remaining_files(
        &self,
        block: Option<&str>,
        outcomes: &Outcomes,
    ) -> Result<Vec<String>> {
        let mut remaining = Vec::new();
        for path in self.list_ignored_shared_files(block) {
            let step = outcomes.get(&path).and_then(|outcome| outcome.step.as_ref());
            let is_deleted = step.is_some_and(|step| step.after == FileState::Absent);
            if !is_deleted && self.disk.observe(&path)? != PathState::Node(FileState::Absent) {
                remaining.push(path.to_string());
            }
        }
        Ok(remaining)
    }

    fn list_patterns(
        &self,
        mode: Gitignore,
        block: Option<&str>,
        outcomes: &Outcomes,
    ) -> BTreeSet<String> {
        // A shared file that was there before the first apply is the user's to commit or not.
        let is_generated = |record: &Record| match record {
            Record::File(file) => !file.section,
            Record::Shared(shared) => shared.created,
            Record::Taken(_) => false,
        };
        let mut paths: BTreeSet<_> = self.records.lock.records.keys().collect();
        paths.extend(
            self.outputs.iter().filter(|output| !output.personal).map(|output| &output.path),
        );
        // Any clone can hold private entries in an ignored shared file, so its line is never removed.
        let ignored_shared_files = self.list_ignored_shared_files(block);
        paths.extend(&ignored_shared_files);
        paths.retain(|path| {
            let revised = outcomes.get(*path).and_then(|outcome| outcome.records.as_deref());
            let records = revised.unwrap_or_else(|| self.records.in_lock(path));
            let is_unwritten_file = || {
                let output = Output::find_by_path(self.outputs, path.as_str());
                revised.is_none()
                    && output.is_some_and(|output| matches!(output.content, Content::File { .. }))
            };
            let is_portable = path.file_name() == "AGENTS.md" || path.below(".agents").is_some();
            (ignored_shared_files.contains(*path)
                || records.iter().any(is_generated)
                || (records.is_empty() && is_unwritten_file()))
                && path.as_str() != PATH
                && !(mode == Gitignore::Portable && is_portable)
        });
        let personal =
            self.catalog.list_personal_files().into_iter().map(|file| match file.folder() {
                // Agents read these in every directory.
                "" => format!("/**{}", format_ignore_pattern(file.as_str())),
                _ => format_ignore_pattern(file.as_str()),
            });
        paths.into_iter().map(|path| format_ignore_pattern(path.as_str())).chain(personal).collect()
    }
}

/// The content of `gitignore` with an unmanaged line for each of `paths`.
fn append_patterns(gitignore: &FileState, paths: &[String]) -> Vec<u8> {
    let lines: String = paths.iter().map(|path| format_ignore_pattern(path) + "\n").collect();
    match gitignore.content().and_then(DecodedText::decode) {
        Some(saved) if saved.lacks_final_newline() => {
            saved.encode(&format!("{}\n{lines}", saved.text))
        }
        Some(saved) => saved.encode(&format!("{}{lines}", saved.text)),
        None => lines.into_bytes(),
    }
}

/// The line of an ignore file that matches this path and no other.
pub fn format_ignore_pattern(path: &str) -> String {
    let mut pattern = String::from("/");
    for character in path.chars() {
        if matches!(character, '\\' | '*' | '?' | '[') {
            pattern.push('\\');
        }
        pattern.push(if character.is_control() { '?' } else { character });
    }
    pattern
}
