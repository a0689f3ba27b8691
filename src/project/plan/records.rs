//! The lock file and the state, read as one, and what a plan makes of them.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;

use super::stale_records::{
    discard_expired_takeovers, discard_stale_rows, report_expired_takeover,
};
use super::{Change, Disk, FileOperation, FileState, PathState, Plan};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::base::error::Result;
use crate::base::limits;
use crate::base::path::ProjectPath;
use crate::model::output::TargetName;
use crate::project::state::lock::Lock;
use crate::project::state::{
    DATABASE, Record, RecordedPiece, Row, State, StateSnapshot, lock, normalize_newlines,
};
use crate::system::git::Git;

#[derive(Debug)]
pub struct Records {
    pub(super) lock: Lock,
    pub(super) state: StateSnapshot,
    /// The lock file's path, and what is there.
    lock_file: (ProjectPath, FileState),
    /// `lock` no longer says what the file does.
    lock_is_stale: bool,
    /// The paths whose rows in `state` no longer say what the database does.
    corrected_paths: Vec<ProjectPath>,
    /// The paths whose take-over the sources no longer back.
    expired_paths: Vec<ProjectPath>,
    /// Whether unchanged outputs are added to the state too, which `--check` does not need.
    pub(super) refreshes_state: bool,
}

pub(super) type Outcomes = BTreeMap<ProjectPath, Outcome>;

/// What is decided for one path.
#[derive(Debug, Default)]
pub(super) struct Outcome {
    pub changes: Vec<Change>,
    pub step: Option<FileOperation>,
    /// What both records should say from now on. `None` leaves them as they are.
    pub records: Option<Vec<Record>>,
    /// The bytes that a new file record describes, or a shared file's member index.
    pub content: Option<Arc<[u8]>>,
    pub personal: bool,
    pub warning: Option<Diagnostic>,
}

/// An output as it was last written: the base from which a hand edit is carried back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecordedOutput {
    /// With LF line endings.
    pub bytes: Vec<u8>,
    pub segments: Vec<RecordedPiece>,
    pub executable: bool,
    /// `bytes` are only the managed section of the file.
    pub section: bool,
}

impl Outcome {
    pub fn forget() -> Self {
        Self { records: Some(Vec::new()), ..Self::default() }
    }

    pub fn from_change(change: Change) -> Self {
        Self { changes: vec![change], ..Self::default() }
    }

    pub fn for_targets(mut self, targets: &[TargetName]) -> Self {
        self.changes.iter_mut().for_each(|change| change.targets = targets.to_vec());
        self
    }
}

impl Records {
    pub fn read(disk: &Disk) -> Result<Self> {
        let mut state = State::read_snapshot(disk.root())?;
        let path = ProjectPath::new(lock::PATH).map_err(io::Error::other)?;
        let node = match disk.observe(&path)? {
            PathState::Node(node) if !node.is_link() => node,
            _ => {
                let message = format!("{path} is not a plain file of at most 64 MiB");
                let error = Diagnostic::error(DiagnosticCode::UnreadableLock, message)
                    .at(Location::file(path));
                return Err(error.help("remove it; `ruleform apply` writes a new one").into());
            }
        };
        let mut lock = node.content().map(lock::parse).transpose()?;
        lock.iter_mut().for_each(|lock| disk.decode_profile_keys(&mut lock.records));
        disk.decode_profile_keys(&mut state.rows);
        disk.decode_profile_keys(&mut state.pending_rows);
        let mut corrected_paths = discard_stale_rows(disk, lock.as_ref(), &mut state)?;
        let mut lock = lock.unwrap_or_default();
        let expired_paths = discard_expired_takeovers(disk, &mut lock, &mut state)?;
        corrected_paths.extend(expired_paths.iter().cloned());
        Ok(Self {
            lock_is_stale: lock.conflicted || lock.damaged || !expired_paths.is_empty(),
            lock_file: (path, node),
            refreshes_state: true,
            lock,
            state,
            corrected_paths,
            expired_paths,
        })
    }

    /// Every record of a path, the lock file's first.
    pub fn list_for_path(&self, path: &ProjectPath) -> impl Iterator<Item = &Record> {
        self.in_lock(path).iter().chain(self.in_state(path))
    }

    /// Every path that either record names.
    pub fn paths(&self) -> BTreeSet<&ProjectPath> {
        let in_state = self.state.rows.keys().chain(self.state.pending_rows.keys());
        self.lock.records.keys().chain(in_state).collect()
    }

    /// Every record of every path.
    pub(super) fn list_all(&self) -> impl Iterator<Item = &Record> {
        self.paths().into_iter().flat_map(|path| self.list_for_path(path))
    }

    /// Whether a take-over of the whole of `path` is recorded.
    pub(super) fn is_taken(&self, path: &ProjectPath) -> bool {
        self.list_for_path(path).any(|record| matches!(record, Record::Taken(_)))
    }

    /// Whether `node` is still what was taken over at `path`.
    pub fn is_as_taken(&self, path: &ProjectPath, node: &FileState) -> bool {
        self.list_for_path(path)
            .any(|record| matches!(record, Record::Taken(taken) if node.hash() == Some(taken.hash)))
    }

    /// What was last written at `path`. Its bytes come from `desired`, the state or the last commit,
    /// whichever matches a record.
    pub fn read_last_written(
        &self,
        disk: &Disk,
        path: &ProjectPath,
        desired: Option<Vec<u8>>,
    ) -> Result<Option<RecordedOutput>> {
        let stored = match self.state.rows.get(path).and_then(|row| row.hash) {
            Some(hash) => State::open(disk.root())?.map(|state| state.read_blob(&hash.to_hex())),
            None => None,
        };
        let stored = stored.transpose()?.flatten().map(|bytes| bytes.to_vec());
        let committed = std::cell::LazyCell::new(|| {
            Git::new(disk.root()).run(&["cat-file", "blob", &format!("HEAD:./{path}")]).ok()
        });
        let mut files: Vec<_> = self.list_for_path(path).filter_map(Record::as_file).collect();
        // Git replaces a tracked output together with the lock file. Only ruleform replaces any other.
        if !disk.is_tracked(path) {
            files.reverse();
        }
        Ok(files.into_iter().find_map(|file| {
            let matching = |bytes: &Option<Vec<u8>>| {
                let bytes = normalize_newlines(bytes.as_deref()?);
                file.split(&bytes).is_some().then(|| bytes.to_vec())
            };
            let bytes = matching(&desired)
                .or_else(|| matching(&stored))
                .or_else(|| matching(&committed))?;
            let (executable, section) = (file.executable, file.section);
            Some(RecordedOutput { bytes, segments: file.segments(), executable, section })
        }))
    }

    pub(super) fn in_lock(&self, path: &ProjectPath) -> &[Record] {
        self.lock.records.get(path).map_or(&[], Vec::as_slice)
    }

    fn in_state(&self, path: &ProjectPath) -> impl Iterator<Item = &Record> {
        let replaced = self.state.pending_rows.get(path).into_iter().flatten();
        replaced.chain(self.state.rows.get(path)).flat_map(|row| &row.records)
    }

    pub(super) fn is_personal(&self, path: &ProjectPath) -> bool {
        self.state.rows.get(path).is_some_and(|row| row.personal)
    }

    /// Says which take-overs have expired, unless the file is gone or a plan replaces it anyway.
    pub(super) fn report_expired_takeovers(
        &self,
        is_left: impl Fn(&ProjectPath) -> bool,
    ) -> Vec<Diagnostic> {
        self.expired_paths
            .iter()
            .filter(|path| is_left(path))
            .map(report_expired_takeover)
            .collect()
    }

    pub(super) fn has_lock(&self) -> bool {
        self.lock_file.1 != FileState::Absent
    }

    /// Drops the lock file's claims that `is_valid_lock_record` doubts and the state does not confirm.
    pub(super) fn validate_lock_records(
        &mut self,
        is_valid_lock_record: impl Fn(&ProjectPath, &Record) -> bool,
    ) -> Vec<Diagnostic> {
        let mut warnings = Vec::new();
        self.lock.records.retain(|path, records| {
            let count = records.len();
            let confirmed = self.state.rows.get(path).map_or(&[][..], |row| &row.records);
            records
                .retain(|record| is_valid_lock_record(path, record) || confirmed.contains(record));
            if records.len() < count {
                let message = format!("the lock file claims {path}, which no target generates");
                let warning = Diagnostic::warning(DiagnosticCode::LockClaimIgnored, message);
                warnings
                    .push(warning.at(Location::file(lock::PATH)).help("the file is left alone"));
            }
            !records.is_empty()
        });
        self.lock_is_stale |= !warnings.is_empty();
        warnings.truncate(20);
        warnings
    }

    /// Adds `outcomes` to a plan, with the changes to both records that follow from them.
    pub(super) fn merge_outcomes_into_plan(
        mut self,
        disk: &Disk,
        outcomes: impl IntoIterator<Item = (ProjectPath, Outcome)>,
        plan: &mut Plan,
    ) {
        let get_row = |path: ProjectPath| (path.clone(), self.state.rows.get(&path).cloned());
        plan.work.corrected_rows = self.corrected_paths.drain(..).map(get_row).collect();
        for (path, mut outcome) in outcomes {
            let exists = outcome.records.as_ref().is_none_or(|records| !records.is_empty());
            if exists && outcome.personal {
                plan.work.personal_paths.push(path.clone());
            } else if exists && outcome.records.is_some() && self.is_personal(&path) {
                plan.work.unhidden_paths.push(path.clone());
            }
            if let Some(records) = outcome.records.take() {
                self.revise_lock(&path, if outcome.personal { &[] } else { &records });
                if self.refreshes_state || outcome.step.is_some() {
                    self.revise_state(path, records, &outcome, plan);
                }
            }
            plan.changes.extend(outcome.changes);
            plan.work.steps.extend(outcome.step);
            plan.warnings.extend(outcome.warning);
        }
        plan.changes.sort_by(|a, b| (&a.path, &a.entry).cmp(&(&b.path, &b.entry)));
        plan.work.state_is_pending = self.state.pending;
        plan.work.state_is_damaged = self.state.damaged;
        for (is_damaged, file) in [(self.state.damaged, DATABASE), (self.lock.damaged, lock::PATH)]
        {
            let warning =
                Diagnostic::warning(DiagnosticCode::DamagedRecord, format!("{file} is damaged"));
            let help = "what cannot be read is not used; `ruleform apply` writes it anew";
            plan.warnings.extend(is_damaged.then(|| warning.at(Location::file(file)).help(help)));
        }
        if self.lock_is_stale {
            self.write_lock(disk, plan);
        }
    }

    fn revise_lock(&mut self, path: &ProjectPath, records: &[Record]) {
        if self.in_lock(path) == records {
            return;
        }
        self.lock_is_stale = true;
        if records.is_empty() {
            self.lock.records.remove(path);
        } else {
            self.lock.records.insert(path.clone(), records.to_vec());
        }
    }

    fn revise_state(
        &self,
        path: ProjectPath,
        records: Vec<Record>,
        outcome: &Outcome,
        plan: &mut Plan,
    ) {
        let old = self.state.rows.get(&path);
        let personal = outcome.personal;
        let is_current = old
            .map_or(records.is_empty(), |old| old.records == records && old.personal == personal);
        let written = outcome.content.clone().map(|bytes| (blake3::hash(&bytes), bytes));
        let hash = written.as_ref().map(|(hash, _)| *hash).or_else(|| old?.hash);
        let is_current = is_current && hash == old.and_then(|old| old.hash);
        if is_current && outcome.step.is_none() && !self.state.pending_rows.contains_key(&path) {
            return;
        }
        // Only text can be merged, so only text is worth a second copy.
        let is_text = |bytes: &[u8]| {
            bytes.len() <= limits::TEXT_FILE_BYTES && memchr::memchr(0, bytes).is_none()
        };
        plan.work.written.extend(written.filter(|(_, bytes)| is_text(bytes)));
        plan.work
            .rows
            .push((path, (!records.is_empty()).then_some(Row { hash, personal, records })));
    }

    fn write_lock(mut self, disk: &Disk, plan: &mut Plan) {
        let (path, before) = self.lock_file;
        let records = self.lock.records.into_iter();
        self.lock.records =
            records.map(|(path, records)| (disk.encode_profile(&path), records)).collect();
        let text =
            lock::format(self.lock.records.iter().map(|(path, records)| (path, &records[..])));
        let after =
            text.map_or(FileState::Absent, |text| FileState::file(text.into_bytes(), false));
        if after.hash() == before.hash() {
            return;
        }
        let step = FileOperation { private: true, ..FileOperation::new(&path, before, after) };
        if plan.changes.iter().all(Change::is_blocked) && !plan.is_stopped() {
            let cause = if self.lock.conflicted {
                "it has a merge conflict"
            } else {
                "the records are out of date"
            };
            plan.changes.push(Change::from_operation(&step, cause));
        }
        plan.work.steps.push(step);
    }
}
