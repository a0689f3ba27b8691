//! Resolves git's conflict markers in a shared file before its entries are planned.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::planner::Planner;
use super::records::Outcome;
use super::{Action, Blocked, Change, FileOperation, FileState};
use crate::base::diagnostic::Diagnostic;
use crate::base::path::ProjectPath;
use crate::format::editor::{ConfigFileEditor, DecodedText, EntryAddress};
use crate::model::output::ManagedEntry;
use crate::project::state::{EntryRecord, Hash, Record, lock};
use crate::system::git::Git;

const HAND_EDIT: &str = "a side holds a hand edit";

impl Planner<'_> {
    /// Plans the entries of the file `node`, which may have conflict markers.
    pub(super) fn edit_file(
        &self,
        path: &ProjectPath,
        desired: &[ManagedEntry],
        node: FileState,
    ) -> Result<Outcome, Diagnostic> {
        let parsed = ConfigFileEditor::parse(path, node.content());
        // In a structured file that parses, marker lines are part of a string.
        let is_structured = parsed.as_ref().is_ok_and(|file| file.value().is_object());
        let is_candidate = !is_structured && self.list_claims(path).next().is_some();
        let saved = node.content().filter(|_| is_candidate).and_then(DecodedText::decode);
        let Some((sides, saved)) =
            saved.and_then(|saved| Some((lock::split_conflict_sides(&saved.text)?, saved)))
        else {
            return self.edit_entries(path, desired, node, parsed?);
        };
        let block = |reason: &str| {
            let alternative =
                if reason == HAND_EDIT { ", or discard the edit with `--force`" } else { "" };
            let cause = format!("it has a merge conflict, and {reason}; resolve it{alternative}");
            Ok(Outcome::from_change(Change::new(path, Action::Blocked(Blocked::Unparsable), cause)))
        };
        let (text, discards_edit) = match self.merge_conflict(path, desired, &sides) {
            Ok(merged) => merged,
            Err(reason) => return block(&reason),
        };
        let merged = node.with_bytes(saved.encode(&text));
        let file = ConfigFileEditor::parse(path, merged.content())?;
        let mut outcome = self.edit_entries(path, desired, merged.clone(), file)?;
        if outcome.changes.iter().any(Change::is_blocked) {
            return block(HAND_EDIT);
        }
        let after = outcome.step.map_or(merged, |step| step.after);
        let step = FileOperation {
            requires_backup: true,
            private: true,
            ..FileOperation::new(path, node, after)
        };
        let change = Change::from_operation(&step, "it has a merge conflict");
        outcome.changes.push(Change { forced: discards_edit, ..change });
        outcome.step = Some(step);
        Ok(outcome)
    }

    fn list_claims(&self, path: &ProjectPath) -> impl Iterator<Item = &EntryRecord> {
        self.records
            .list_for_path(path)
            .filter_map(Record::as_shared)
            .flat_map(|shared| &shared.entries)
    }

    /// The merged text, and whether `--force` discarded a hand edit. The error is a reason.
    fn merge_conflict(
        &self,
        path: &ProjectPath,
        desired: &[ManagedEntry],
        sides: &[String; 2],
    ) -> Result<(String, bool), String> {
        let parse = |bytes: &[u8]| ConfigFileEditor::parse(path, Some(bytes)).ok();
        let [Some(mut left), Some(mut right)] = sides.each_ref().map(|side| parse(side.as_bytes()))
        else {
            return Err("a side does not parse".into());
        };
        // Stage 1 of the index is the merge base, until the conflict is marked as resolved.
        let base = Git::new(self.disk.root()).run(&["cat-file", "blob", &format!(":1:./{path}")]);
        let base = base.ok().and_then(|bytes| parse(&bytes));
        let claimed: HashSet<_> =
            self.list_claims(path).map(|claim| (&claim.slot, claim.hash)).collect();
        let mut discards_edit = false;
        for slot in claimed.iter().map(|(slot, _)| *slot).collect::<BTreeSet<_>>() {
            let read = |file: &ConfigFileEditor| file.get(slot).ok().flatten().cloned();
            let (Some(left_value), Some(right_value)) = (read(&left), read(&right)) else {
                continue;
            };
            if left_value == right_value {
                continue;
            }
            let base_value = base.as_ref().and_then(read);
            let desired_value =
                desired.iter().find(|entry| entry.slot == *slot).map(|entry| &entry.value);
            let references: Vec<_> = base_value.iter().chain(desired_value).collect();
            let is_generated = |value: &Value| {
                claimed.contains(&(slot, Hash::from_value(slot, value)))
                    || references.contains(&value)
                    || (*slot == EntryAddress::Block && has_only_lines_of(value, &references))
            };
            discards_edit |= !is_generated(&left_value) || !is_generated(&right_value);
            if discards_edit && !self.options.force {
                return Err(HAND_EDIT.into());
            }
            let resolved = desired_value.unwrap_or(&left_value);
            for side in [&mut left, &mut right] {
                side.set(slot, resolved).map_err(|error| error.message)?;
            }
        }
        Ok((left.merge_sides(&right, base.as_ref())?, discards_edit))
    }
}

/// Git merges a block line by line, so a side can be a mix of two generated blocks.
fn has_only_lines_of(block: &Value, references: &[&Value]) -> bool {
    let known: HashSet<_> =
        references.iter().filter_map(|text| text.as_str()).flat_map(str::lines).collect();
    block.as_str().is_some_and(|text| text.lines().all(|line| known.contains(line)))
}
