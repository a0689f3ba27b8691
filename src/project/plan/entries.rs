//! Plans the managed entries of a shared file. No value of the user's is ever shown.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde_json::Value;

use super::elements::{EditedElement, ElementEdits};
use super::ownership::{EntryAction, TakeoverReason, classify_entry};
use super::planner::Planner;
use super::records::Outcome;
use super::{Action, Blocked, Change, Diff, FileOperation, FileState, Goal, cause, elements};
use crate::base::diagnostic::{Diagnostic, Severity};
use crate::base::path::ProjectPath;
use crate::format::editor::{ConfigFileEditor, EntryAddress};
use crate::model::output::{ManagedEntry, Origin};
use crate::project::state::{EntryRecord, Hash, Record, SharedRecord};

/// What is desired and recorded for one entry.
#[derive(Default)]
struct EntryState<'a> {
    desired: Option<(&'a ManagedEntry, &'a EntryRecord)>,
    /// The lock file's first.
    claims: Vec<&'a EntryRecord>,
    is_in_lock: bool,
    /// The hand edit that replaced this list element or permission key.
    edit: Option<&'a EditedElement<'a>>,
}

/// The edit of one file, as it grows.
struct FileEdit<'a> {
    path: &'a ProjectPath,
    file: ConfigFileEditor,
    changes: Vec<Change>,
    entries: Vec<EntryRecord>,
    requires_backup: bool,
}

impl Planner<'_> {
    pub(super) fn plan_entries(
        &self,
        path: &ProjectPath,
        desired: &[ManagedEntry],
        node: FileState,
    ) -> Outcome {
        let targets = || {
            let recorded = self.records.list_for_path(path).flat_map(Record::targets);
            let all: BTreeSet<_> =
                desired.iter().flat_map(|entry| &entry.targets).chain(recorded).collect();
            all.into_iter().cloned().collect()
        };
        let result = if node.is_link() && !self.records.is_as_taken(path, &node) {
            self.edit_symlinked_file(path, desired, node)
        } else {
            self.edit_file(path, desired, node)
        };
        match result {
            Ok(mut outcome) => {
                let file_changes =
                    outcome.changes.iter_mut().filter(|change| change.entry.is_none());
                file_changes.for_each(|change| change.targets = targets());
                outcome
            }
            Err(_) if desired.is_empty() && !self.should_remove(&targets()) => Outcome::default(),
            Err(problem) => {
                let cause = format!("{}; fix it and apply again", problem.message);
                let change = Change::new(path, Action::Blocked(Blocked::Unparsable), cause);
                let warning = Some(Diagnostic { severity: Severity::Warning, ..problem });
                Outcome { warning, ..Outcome::from_change(Change { targets: targets(), ..change }) }
            }
        }
    }

    /// Plans the entries of `file`, which is the parsed content of `node`.
    pub(super) fn edit_entries(
        &self,
        path: &ProjectPath,
        desired: &[ManagedEntry],
        node: FileState,
        file: ConfigFileEditor,
    ) -> Result<Outcome, Diagnostic> {
        let shared = || self.records.list_for_path(path).filter_map(Record::as_shared);
        let is_from_stdagent =
            shared().next().is_none() && self.is_stdagents_json(path, &node, &file);
        let inherited =
            if is_from_stdagent { self.list_stdagent_entries(path, &file) } else { Vec::new() };
        let expected: Vec<_> = desired.iter().map(EntryRecord::new).collect();
        let element_edits = match node.content() {
            Some(_) => {
                ElementEdits::find(self.disk, self.catalog, self.records, path, &file, desired)
            }
            None => ElementEdits::default(),
        };
        let mut cases: BTreeMap<_, EntryState> = BTreeMap::new();
        for (entry, record) in desired.iter().zip(&expected) {
            cases.entry(record.identity()).or_default().desired = Some((entry, record));
        }
        let in_lock = self.records.in_lock(path).iter().filter_map(Record::as_shared);
        for claim in in_lock.flat_map(|shared| &shared.entries).chain(&inherited) {
            cases.entry(claim.identity()).or_default().is_in_lock = true;
        }
        for claim in shared().flat_map(|shared| &shared.entries).chain(&inherited) {
            cases.entry(claim.identity()).or_default().claims.push(claim);
        }
        for edit in &element_edits.edited {
            let case = cases.entry(elements::identify_entry(edit.entry)).or_default();
            (case.edit, case.claims) = (Some(edit), vec![edit.claim]);
        }
        for (entry, claim) in &element_edits.transferred {
            let case = cases.entry(elements::identify_entry(entry)).or_default();
            case.claims.push(claim);
            case.is_in_lock = true;
        }
        let actual = read_actual_values(&file, cases.keys())?;
        let position: HashMap<_, _> =
            expected.iter().map(EntryRecord::identity).zip(1usize..).collect();
        let mut cases: Vec<_> = cases.iter().zip(actual).collect();
        // Removals first, since a new entry may lie inside a removed one. Then as rendered.
        cases.sort_by_key(|((identity, _), _)| position.get(*identity));
        let mut file_edit = FileEdit {
            path,
            file,
            changes: Vec::new(),
            entries: Vec::new(),
            requires_backup: node.is_link(),
        };
        let absent = cases.iter().filter(|(_, actual)| actual.is_none());
        let unwritten: HashSet<_> =
            absent.filter_map(|((_, case), _)| Some(case.desired?.1.hash)).collect();
        for ((_, case), actual) in cases {
            let is_renamed =
                |claim: &&&EntryRecord| case.desired.is_none() && unwritten.contains(&claim.hash);
            if let Some(claim) =
                case.claims.first().filter(is_renamed).filter(|_| self.options.goal == Goal::Prune)
            {
                file_edit.entries.push((*claim).clone());
                continue;
            }
            self.plan_entry(case, actual, &mut file_edit)?;
        }
        let created = node.content().is_none()
            || is_from_stdagent
            || shared().next().is_some_and(|s| s.created);
        // While an edit is unresolved, the old index is the evidence that the element is new.
        let member_index = (element_edits.edited.is_empty() || self.options.force).then(|| {
            elements::format_member_index(self.catalog, path, &file_edit.file, &file_edit.entries)
        });
        Ok(Outcome { content: member_index.flatten(), ..file_edit.finish(node, created)? })
    }

    fn plan_entry(
        &self,
        case: &EntryState,
        actual: Option<Value>,
        file_edit: &mut FileEdit,
    ) -> Result<(), Diagnostic> {
        let Some(subject) = case.desired.map(|(_, record)| record).or(case.claims.first().copied())
        else {
            return Ok(());
        };
        let hash = actual.as_ref().map(|value| Hash::from_value(&subject.slot, value));
        let actual = actual.or_else(|| Some(case.edit?.value.clone()));
        let matching = case.claims.iter().copied().find(|claim| Some(claim.hash) == hash);
        let retained_claim = matching.or(case.claims.first().copied());
        // An edited element has another value than every record, whatever its own hash is.
        let actual_hash = hash.or(case.edit.map(|_| Hash::from_bytes(b"edited element")));
        let recorded = Vec::from_iter(case.claims.iter().map(|claim| claim.hash));
        let action = classify_entry(case.desired.map(|_| subject.hash), actual_hash, &recorded);
        // The state can describe another branch, where this entry was managed.
        let is_stale_state_record = || {
            let is_mid_run = self.records.state.pending_rows.contains_key(file_edit.path);
            let may_be_lost = case.desired.is_some() && (is_mid_run || !self.records.has_lock());
            !case.is_in_lock && !may_be_lost && self.disk.is_tracked(file_edit.path)
        };
        if action == EntryAction::Keep {
            // An equal entry that predates the first apply stays the user's.
            file_edit.entries.extend(
                (retained_claim.is_some() && !is_stale_state_record()).then(|| subject.clone()),
            );
            return Ok(());
        } else if action == EntryAction::Forget
            || (case.desired.is_none() && is_stale_state_record())
        {
            return Ok(());
        } else if !self.should_change(file_edit.path, case, subject) {
            file_edit.entries.extend(retained_claim.cloned());
            return Ok(());
        }
        let obstacle = if let EntryAction::Blocked(reason) = action { Some(reason) } else { None };
        let mut change =
            self.describe_entry_change(file_edit.path, case, subject, actual.is_some(), obstacle);
        if let Some(reason) = obstacle.filter(|_| !self.options.force) {
            file_edit.changes.push(Change { action: Action::Blocked(reason), ..change });
            file_edit.entries.extend(retained_claim.cloned());
            return Ok(());
        }
        let is_managed = actual.is_none() || matching.is_some_and(|claim| !claim.taken);
        let new = case.desired.map(|(entry, _)| &entry.value);
        let (before, after) =
            (actual.as_ref().filter(|_| is_managed).map(format_value), new.map(format_value));
        change.diff = Some(Diff::new(before.map(Into::into), after.map(Into::into)));
        file_edit.requires_backup |= !is_managed;
        file_edit.changes.push(change);
        file_edit.entries.extend(new.map(|_| subject.clone()));
        if let Some(edit) = case.edit {
            file_edit.file.remove(&edit.slot, &edit.value)?;
        }
        match new {
            Some(value) => {
                file_edit.file.set(&subject.slot, value)?;
                let mut targets = subject.targets.iter();
                if let Some(rules) =
                    targets.find_map(|t| self.catalog.find_ordered_rules(t, file_edit.path))
                {
                    file_edit.file.reorder_entry(&subject.slot, value, |others| {
                        rules.find_insertion_index(value, others)
                    });
                }
                Ok(())
            }
            None => file_edit.file.remove(&subject.slot, &actual.unwrap_or_default()),
        }
    }

    fn should_change(&self, path: &ProjectPath, case: &EntryState, subject: &EntryRecord) -> bool {
        match (case.desired, self.options.goal) {
            (Some(_), Goal::Apply) => {
                subject.targets.is_empty() || self.is_any_selected(&subject.targets)
            }
            // For a prune, the ignore block is desired with fewer lines and no new one.
            (Some(_), _) => path.as_str() == super::gitignore::PATH,
            // An imported entry goes only once its source's entries are written.
            (None, goal) => {
                let is_needed = self.is_needed_until_apply(path, &subject.targets)
                    && (subject.origin.is_none() || self.causes.is_entry_desired(&subject.label));
                (goal == Goal::Apply || !subject.taken)
                    && !is_needed
                    && self.should_remove(&subject.targets)
            }
        }
    }

    fn describe_entry_change(
        &self,
        path: &ProjectPath,
        case: &EntryState,
        subject: &EntryRecord,
        exists: bool,
        obstacle: Option<Blocked>,
    ) -> Change {
        let source = subject.origin.as_ref().map_or("the settings", Origin::short);
        let action = match (exists, case.desired) {
            (false, _) => Action::Create,
            (true, Some(_)) => Action::Update,
            (true, None) => Action::Delete,
        };
        let cause = match (obstacle, action) {
            (Some(_), Action::Delete) if !self.options.force => cause::EDITED_ORPHAN.to_owned(),
            (Some(Blocked::Foreign), _) if !self.options.force => {
                cause::describe_name_conflict(subject.origin.as_ref())
            }
            (Some(reason), _) => {
                cause::describe_block(reason, subject.origin.iter(), self.options.force)
            }
            (None, Action::Create) if case.claims.is_empty() => format!("new in {source}"),
            (None, Action::Create) => "it is missing".to_owned(),
            _ if case.claims.iter().any(|claim| claim.taken) => {
                TakeoverReason::Imported.describe().to_owned()
            }
            (None, Action::Delete) => self
                .causes
                .describe_withdrawal(&subject.targets)
                .unwrap_or_else(|| match self.causes.is_entry_desired(&subject.label) {
                    true => "it no longer goes here".to_owned(),
                    false => format!("removed from {source}"),
                }),
            (None, _) => format!("{source} changed"),
        };
        Change {
            entry: Some(subject.label.clone()),
            targets: subject.targets.clone(),
            forced: obstacle.is_some() && self.options.force,
            ..Change::new(path, action, cause)
        }
    }
}

impl FileEdit<'_> {
    fn finish(mut self, before: FileState, created: bool) -> Result<Outcome, Diagnostic> {
        let mut step = None;
        if !self.changes.iter().all(Change::is_blocked) {
            let after = if created && self.file.is_empty() {
                FileState::Absent
            } else {
                before.with_bytes(self.file.to_bytes()?)
            };
            step = Some(FileOperation {
                requires_backup: self.requires_backup,
                private: true,
                ..FileOperation::new(self.path, before, after)
            });
        }
        self.entries.sort_by(|a, b| a.identity().cmp(&b.identity()));
        let record = SharedRecord { created, entries: self.entries };
        let records =
            Vec::from_iter((!record.entries.is_empty()).then_some(Record::Shared(record)));
        Ok(Outcome { changes: self.changes, step, records: Some(records), ..Outcome::default() })
    }
}

/// What the file holds for each identity. Each list is hashed once, however many elements are managed.
fn read_actual_values<'a>(
    file: &ConfigFileEditor,
    identities: impl Iterator<Item = &'a (&'a EntryAddress, Option<Hash>)>,
) -> Result<Vec<Option<Value>>, Diagnostic> {
    let mut lists: HashMap<&EntryAddress, HashMap<Hash, &Value>> = HashMap::new();
    let mut values = Vec::new();
    for &(slot, hash) in identities {
        let (EntryAddress::Element(list), Some(hash)) = (slot, hash) else {
            values.push(file.get(slot)?.cloned());
            continue;
        };
        if !lists.contains_key(slot) {
            let hashed =
                file.get_elements(list)?.iter().map(|value| (Hash::from_value(slot, value), value));
            lists.insert(slot, hashed.collect());
        }
        values.push(lists[slot].get(&hash).map(|&value| value.clone()));
    }
    Ok(values)
}

fn format_value(value: &Value) -> Vec<u8> {
    match value {
        Value::String(lines) if lines.ends_with('\n') => lines.clone().into_bytes(),
        _ => format!("{value:#}\n").into_bytes(),
    }
}
