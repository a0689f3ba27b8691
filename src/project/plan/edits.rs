//! Changes to source files, and take-overs of native ones, as a plan that can be shown and undone.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use super::records::Outcome;
use super::takeover::SourceIndex;
use super::{Action, Blocked, Change, Disk, FileOperation, FileState, PathState, Plan, Records};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::base::error::Result;
use crate::base::path::ProjectPath;
use crate::base::text;
use crate::format::editor::{DecodedText, EntryAddress};
use crate::project::state::{EntryRecord, Hash, Record, SharedRecord, Takeover};

/// What `init`, `import`, `adopt`, `pull` and `propose` want done.
#[derive(Clone, Debug, Default)]
pub struct Edits {
    command: &'static str,
    files: BTreeMap<ProjectPath, Edit>,
    taken: BTreeMap<ProjectPath, PendingTakeover>,
}

/// One file's change. Its methods refine it.
#[derive(Clone, Debug, Default)]
pub struct Edit {
    old: Option<Vec<u8>>,
    new: Option<Vec<u8>>,
    executable: Option<bool>,
    cause: String,
}

#[derive(Clone, Debug, Default)]
struct PendingTakeover {
    whole: bool,
    entries: Vec<(EntryRecord, Value)>,
}

impl Edit {
    /// What the plan gives as the reason.
    pub fn with_cause(&mut self, cause: impl Into<String>) -> &mut Self {
        self.cause = cause.into();
        self
    }

    /// Without this, a file keeps its mode and a new one is not executable.
    pub fn executable(&mut self, executable: bool) -> &mut Self {
        self.executable = Some(executable);
        self
    }
}

impl Edits {
    /// `command` is what the history will call the run.
    pub fn new(command: &'static str) -> Self {
        Self { command, ..Self::default() }
    }

    /// Blocked if a different file is there.
    pub fn create(&mut self, path: ProjectPath, bytes: impl Into<Vec<u8>>) -> &mut Edit {
        self.edit(path, None, Some(bytes.into()))
    }

    /// Blocked unless the file holds `old`, byte for byte or as decoded text.
    pub fn replace(
        &mut self,
        path: ProjectPath,
        old: impl Into<Vec<u8>>,
        new: impl Into<Vec<u8>>,
    ) -> &mut Edit {
        self.edit(path, Some(old.into()), Some(new.into()))
    }

    /// Blocked unless the file holds `old`, byte for byte or as decoded text.
    pub fn delete(&mut self, path: ProjectPath, old: impl Into<Vec<u8>>) -> &mut Edit {
        self.edit(path, Some(old.into()), None)
    }

    /// Lets an apply replace or prune this file, or this symlink into the project, as it is now,
    /// while the sources hold its text.
    pub fn take_over(&mut self, path: ProjectPath) {
        self.taken.entry(path).or_default().whole = true;
    }

    /// Lets an apply replace or prune an entry while it has this value and the sources hold it.
    pub fn take_over_entry(
        &mut self,
        path: ProjectPath,
        slot: EntryAddress,
        value: &Value,
        label: impl Into<String>,
    ) {
        let (hash, label) = (
            Hash::from_value(&slot, value),
            crate::base::secret::mask_secrets(&label.into()).into(),
        );
        let entry = EntryRecord {
            slot,
            hash,
            label,
            origin: None,
            targets: Vec::new(),
            taken: true,
            fingerprints: Vec::new(),
        };
        self.taken.entry(path).or_default().entries.push((entry, value.clone()));
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.taken.is_empty()
    }

    pub(crate) fn plan(&self, disk: &Disk) -> Result<Plan> {
        let records = Records::read(disk)?;
        let mut plan = Plan::default();
        plan.work.command = self.command;
        self.add_files_to(disk, &mut plan)?;
        let mut taken = Vec::new();
        if !self.taken.is_empty() {
            let edits =
                self.files.iter().filter_map(|(path, edit)| Some((path, edit.new.as_deref()?)));
            let index = SourceIndex::read(disk, &edits.collect())?;
            for (path, takeover) in &self.taken {
                taken.push((path.clone(), takeover.plan_takeover(disk, &records, &index, path)?));
            }
        }
        records.merge_outcomes_into_plan(disk, taken, &mut plan);
        Ok(plan)
    }

    /// Adds the changes to files, but no take-over, to a plan that does not touch those files.
    pub(crate) fn add_files_to(&self, disk: &Disk, plan: &mut Plan) -> Result<()> {
        for (path, edit) in &self.files {
            let outcome = edit.plan_edit(path, disk.observe(path)?);
            plan.changes.extend(outcome.changes);
            plan.work.steps.extend(outcome.step);
        }
        plan.changes.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(())
    }

    fn edit(&mut self, path: ProjectPath, old: Option<Vec<u8>>, new: Option<Vec<u8>>) -> &mut Edit {
        let edit = Edit { old, new, ..Edit::default() };
        let slot = self.files.entry(path).or_default();
        *slot = edit;
        slot
    }
}

impl Edit {
    fn plan_edit(&self, path: &ProjectPath, found: PathState) -> Outcome {
        let blocked = |reason, cause: &str| {
            Outcome::from_change(Change::new(path, Action::Blocked(reason), cause))
        };
        let before = match found {
            PathState::Node(FileState::Link(_)) => {
                return blocked(Blocked::Symlink, "a symlink; edit its target by hand");
            }
            PathState::Node(node) => node,
            _ => {
                return blocked(
                    Blocked::Obstructed,
                    "a directory, symlink or submodule is in the way",
                );
            }
        };
        let after = match (&self.new, self.executable) {
            (None, _) => FileState::Absent,
            (Some(new), Some(executable)) if !before.has_executable_bit(executable) => {
                FileState::file(&new[..], executable)
            }
            (Some(new), _) => before.with_bytes(self.encode_like(&before, new)),
        };
        let decoded = before.content().and_then(text::decode);
        let is_expected = before.content() == self.old.as_deref()
            || (decoded.is_some() && decoded.as_deref().map(str::as_bytes) == self.old.as_deref());
        if after.fingerprint() == before.fingerprint() {
            return Outcome::default();
        } else if !is_expected && self.old.is_none() {
            return blocked(Blocked::Foreign, "it exists already, and is never overwritten");
        } else if !is_expected {
            return blocked(Blocked::Edited, "it changed meanwhile; run the command again");
        }
        let step = FileOperation::new(path, before, after);
        let change = Change::from_operation(&step, &self.cause);
        Outcome { step: Some(step), ..Outcome::from_change(change) }
    }

    /// An edit that was made to the decoded text keeps the file's encoding and line endings.
    fn encode_like(&self, before: &FileState, new: &[u8]) -> Vec<u8> {
        let saved = before.content().and_then(DecodedText::decode);
        let saved = saved.filter(|saved| self.old.as_deref() == Some(saved.text.as_bytes()));
        match (saved, str::from_utf8(new)) {
            (Some(saved), Ok(text)) => saved.encode(text),
            _ => new.to_vec(),
        }
    }
}

impl PendingTakeover {
    fn plan_takeover(
        &self,
        disk: &Disk,
        records: &Records,
        index: &SourceIndex,
        path: &ProjectPath,
    ) -> Result<Outcome> {
        let mut all = records.in_lock(path).to_vec();
        if all.is_empty() {
            all.extend(
                records.state.rows.get(path).into_iter().flat_map(|row| row.records.clone()),
            );
        }
        if self.whole {
            all.retain(|record| !matches!(record, Record::Taken(_)));
            let (hash, fingerprints) = (hash_original(disk, path)?, index.match_file(disk, path)?);
            all.push(Record::Taken(Takeover { hash, fingerprints: Some(fingerprints) }));
        }
        if !self.entries.is_empty() {
            let mut shared: SharedRecord =
                all.iter().find_map(Record::as_shared).cloned().unwrap_or_default();
            let identities: HashSet<_> =
                self.entries.iter().map(|(new, _)| new.identity()).collect();
            shared.entries.retain(|old| !identities.contains(&old.identity()));
            shared.entries.extend(self.entries.iter().map(|(entry, value)| EntryRecord {
                fingerprints: index.match_entry(&entry.slot, value),
                ..entry.clone()
            }));
            shared.entries.sort_by(|a, b| a.identity().cmp(&b.identity()));
            all.retain(|record| record.as_shared().is_none());
            all.push(Record::Shared(shared));
        }
        Ok(Outcome {
            records: Some(all),
            personal: records.is_personal(path),
            ..Outcome::default()
        })
    }
}

fn hash_original(disk: &Disk, path: &ProjectPath) -> Result<Hash> {
    let stays_inside = |target: &str| {
        let real = (disk.locate(path.as_str()).canonicalize(), disk.root().canonicalize());
        match real {
            (Ok(real), Ok(root)) => real.starts_with(root),
            _ => !target.starts_with('/') && ProjectPath::resolve(path.folder(), target).is_some(),
        }
    };
    let hash = match disk.observe(path)? {
        PathState::Node(FileState::Link(target)) if !stays_inside(&target) => None,
        PathState::Node(node) => node.hash(),
        _ => None,
    };
    hash.ok_or_else(|| {
        let message = format!("{path} is neither a file nor a symlink that stays in the project");
        let error =
            Diagnostic::error(DiagnosticCode::CannotTakeOver, message).at(Location::file(path));
        error.help("replace it with a plain file").into()
    })
}
