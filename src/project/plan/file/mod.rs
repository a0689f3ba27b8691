//! Plans one generated file, or the managed section of a hand-written one.

mod reformatted;

use std::collections::BTreeSet;
use std::sync::Arc;

use self::reformatted::Repair;
use super::ownership::{FileMatch, Ownership, TakeoverReason, classify_file};
use super::planner::Planner;
use super::records::Outcome;
use super::stdagent::StdagentMatch;
use super::{Action, Blocked, Change, Diff, FileOperation, FileState, Goal, cause};
use crate::base::error::Result;
use crate::base::path::ProjectPath;
use crate::format::canonical::Syntax;
use crate::format::editor::{ConfigFileEditor, EntryAddress};
use crate::model::output::{Origin, Output, Segment, SegmentKind, TargetName};
use crate::project::state::{
    FileRecord, Record, Span, lock, normalize_newlines, normalize_shared_newlines,
};
use crate::target::dialect::marker::has_marker;

const SECTION_MARKER: &[u8] = b"<!-- ruleform:begin -->";

/// The part of a file that can be managed.
pub(super) struct Actual<'a> {
    path: &'a ProjectPath,
    node: FileState,
    /// With LF line endings. `None` for no file, or for an empty section.
    pub text: Option<Arc<[u8]>>,
    /// The hand-written file around a managed section.
    surroundings: Option<ConfigFileEditor>,
}

impl<'a> Actual<'a> {
    fn from_whole_file(path: &'a ProjectPath, node: FileState) -> Self {
        let text = match &node {
            FileState::File { bytes, .. } => Some(normalize_shared_newlines(bytes.clone())),
            _ => node.bytes().map(|bytes| normalize_newlines(bytes).into()),
        };
        Self { path, node, text, surroundings: None }
    }

    fn from_section(path: &'a ProjectPath, node: &FileState) -> Option<Self> {
        let file = parse_section_file(path, node.content()?)?;
        let text = file.value().as_str().map(|text| text.trim_matches('\n'));
        let text = text
            .filter(|text| !text.is_empty())
            .map(|text| format!("{text}\n").into_bytes().into());
        Some(Self { path, node: node.clone(), text, surroundings: Some(file) })
    }

    fn is_section(&self) -> bool {
        self.surroundings.is_some()
    }

    fn has_mode(&self, executable: bool) -> bool {
        !self.node.is_link() && (self.is_section() || self.node.has_executable_bit(executable))
    }

    /// The step that puts `text` in place of this part, and the change that shows it.
    pub fn plan_replacement(
        self,
        text: Option<Arc<[u8]>>,
        executable: bool,
        cause: String,
    ) -> Result<(FileOperation, Change)> {
        let Some(mut file) = self.surroundings else {
            let after = text.map_or(FileState::Absent, |text| FileState::file(text, executable));
            let step = FileOperation::new(self.path, self.node, after);
            let change = Change::from_operation(&step, cause);
            return Ok((step, change));
        };
        let section = pad_section(&String::from_utf8_lossy(text.as_deref().unwrap_or_default()));
        file.set(&EntryAddress::Block, &section.into())?;
        let after = self.node.with_bytes(file.to_bytes()?);
        let diff = Some(Diff::new(self.text, text));
        let change = Change { diff, ..Change::new(self.path, Action::Update, cause) };
        Ok((FileOperation::new(self.path, self.node, after), change))
    }
}

/// Adds the blank lines that Prettier puts between a section marker and Markdown.
fn pad_section(text: &str) -> String {
    match text {
        "" => String::new(),
        _ if text.starts_with("<!--") => format!("{text}\n"),
        _ => format!("\n{text}\n"),
    }
}

fn parse_section_file(path: &ProjectPath, bytes: &[u8]) -> Option<ConfigFileEditor> {
    memchr::memmem::find(bytes, SECTION_MARKER).filter(|_| path.as_str().ends_with(".md"))?;
    ConfigFileEditor::parse(path, Some(bytes)).ok().filter(ConfigFileEditor::has_markers)
}

impl<'a> Planner<'a> {
    pub(super) fn plan_file(
        &self,
        output: &Output,
        segments: &[Segment],
        executable: bool,
        node: FileState,
    ) -> Result<Outcome> {
        let path = &output.path;
        let content: Arc<[u8]> = match segments {
            [only] => only.bytes.clone(),
            _ => Segment::concat_bytes(segments).into(),
        };
        let actual = self.find_managed_part(path, node, Some((segments, &content)));
        let mut desired = self.build_record(output, segments, executable);
        desired.section = actual.is_section();
        let has_text =
            !actual.node.is_link() && actual.text.as_deref() == Some(&normalize_newlines(&content));
        let is_identical = has_text
            && actual.has_mode(executable)
            && !self.has_changed_line_endings(&actual, &content);
        let ownership =
            match (!is_identical).then(|| self.classify_ownership(&actual, Some(&desired))) {
                None => Ownership::Managed(&desired),
                Some(Ownership::Blocked(Blocked::Foreign)) if has_text => {
                    Ownership::Taken(TakeoverReason::ModeDiffers)
                }
                Some(ownership) => ownership,
            };
        // Rewriting a reformatted file would only make the formatter run again.
        let is_equivalent = is_identical
            || (actual.has_mode(executable) && actual.is_reformatted(ownership, &content));
        let mirror_text = self.read_reformatted_mirror(path, &content).filter(|_| !desired.section);
        let repair = is_equivalent
            .then(|| Self::find_repair(&actual, segments, &content, mirror_text.as_ref()))
            .flatten();
        let outcome = match repair {
            Some(Repair { warning: warning @ Some(_), .. }) if self.options.check => {
                Outcome { warning, ..Outcome::default() }
            }
            Some(Repair { bytes, cause, .. }) => self.plan_replacement(
                actual,
                Ownership::Managed(&desired),
                Some((bytes, executable)),
                cause,
            )?,
            None if is_equivalent => Outcome::default(),
            None => {
                let cause = self.describe_change(output, &actual, ownership, &desired);
                let bytes = mirror_text.unwrap_or_else(|| content.clone());
                self.plan_replacement(actual, ownership, Some((bytes, executable)), cause)?
            }
        };
        let mut outcome = outcome.for_targets(&output.targets);
        let is_current = outcome.changes.is_empty();
        if is_current || outcome.step.is_some() {
            let records = vec![Record::File(desired)];
            // An idle run would otherwise hold a second copy of every output.
            let is_stored =
                || self.records.state.rows.get(path).is_some_and(|row| row.records == records);
            let is_content_unneeded = is_current && (self.options.check || is_stored());
            outcome.content = (!is_content_unneeded).then_some(content);
            outcome.records = Some(records);
        }
        Ok(outcome)
    }

    /// The record of `output`, whose content is `segments`.
    pub(super) fn build_record(
        &self,
        output: &Output,
        segments: &[Segment],
        executable: bool,
    ) -> FileRecord {
        let mut record = FileRecord::new(segments, &output.targets, executable);
        let known_spans = self.list_file_records(&output.path).flat_map(|file| &file.spans);
        record.add_canonical_hashes(&output.path, segments, known_spans, &self.body_cache);
        record
    }

    fn describe_change(
        &self,
        output: &Output,
        actual: &Actual,
        ownership: Ownership,
        desired: &FileRecord,
    ) -> String {
        let path = actual.path;
        let is_unrecorded = self.list_file_records(path).next().is_none() && !self.options.force;
        let is_marked = || actual.text.as_deref().is_some_and(has_marker);
        match ownership {
            Ownership::Absent => self.causes.describe_creation(path, desired),
            Ownership::Managed(recorded) => self.causes.describe_update(recorded, desired),
            Ownership::Taken(reason) => reason.describe().to_owned(),
            Ownership::Blocked(Blocked::Edited) if is_unrecorded && self.records.is_taken(path) => {
                self.find_manual_remedy(path, desired.origins().next())
                    .unwrap_or_else(|| cause::EDITED_SINCE_IMPORT.to_owned())
            }
            Ownership::Blocked(Blocked::Edited) if is_unrecorded => {
                cause::EDITED_WITHOUT_RECORD.to_owned()
            }
            Ownership::Blocked(Blocked::Foreign) if is_unrecorded && is_marked() => {
                cause::UNRECORDED_OUTPUT.to_owned()
            }
            Ownership::Blocked(Blocked::Foreign) if is_unrecorded && output.personal => {
                cause::FOREIGN_PERSONAL_FILE.to_owned()
            }
            Ownership::Blocked(Blocked::Foreign)
                if is_unrecorded
                    && let Some(remedy) =
                        self.find_manual_remedy(path, desired.origins().next()) =>
            {
                remedy
            }
            Ownership::Blocked(Blocked::Symlink) => {
                self.describe_blocked_symlink(path, &actual.node)
            }
            Ownership::Blocked(reason) => {
                let recorded = self.list_file_records(path).next().unwrap_or(desired);
                let edited = cause::find_edited_origins(
                    recorded,
                    actual.text.as_deref().unwrap_or_default(),
                );
                cause::describe_block(reason, edited, self.options.force)
            }
        }
    }

    /// The advice for a blocked `path` that `import` would decline. `source` is its desired origin.
    fn find_manual_remedy(&self, path: &ProjectPath, source: Option<&Origin>) -> Option<String> {
        if self.causes.is_invoked_by_name(self.catalog, path) {
            return Some(cause::describe_name_conflict(source));
        }
        self.is_ignored_by_import(path).then(|| cause::FOREIGN_IGNORED_FILE.to_owned())
    }

    fn is_ignored_by_import(&self, path: &ProjectPath) -> bool {
        !self.catalog.is_user_scope()
            && self.disk.get_checkout().matches_ignore_pattern(path.as_str())
            && !self.disk.is_tracked(path)
    }

    /// A path that nothing desires. `targets` stands in where no record names any.
    pub(super) fn plan_orphan(
        &self,
        path: &ProjectPath,
        node: FileState,
        targets: Option<&Vec<TargetName>>,
        is_obstruction: bool,
    ) -> Result<Outcome> {
        let actual = self.find_managed_part(path, node, None);
        let ownership = self.classify_ownership(&actual, None);
        let is_recorded = self.records.list_for_path(path).next().is_some();
        let recorded: BTreeSet<_> =
            self.records.list_for_path(path).flat_map(Record::targets).cloned().collect();
        let targets = targets.cloned().unwrap_or_else(|| recorded.into_iter().collect());
        // The state can describe another branch, where this path was generated.
        let is_stale_state_record =
            || is_recorded && self.records.in_lock(path).is_empty() && self.disk.is_tracked(path);
        let ownership = match ownership {
            Ownership::Absent => return Ok(Outcome::forget()),
            _ if is_stale_state_record() && !is_obstruction => return Ok(Outcome::forget()),
            _ if is_stale_state_record() => Ownership::Blocked(Blocked::Foreign),
            _ if is_obstruction => ownership,
            // The user has replaced the output, so it is no longer managed.
            Ownership::Blocked(Blocked::Foreign | Blocked::Symlink) => return Ok(Outcome::forget()),
            // `destroy` keeps an imported original, since no output has replaced it.
            Ownership::Taken(TakeoverReason::Imported)
                if self.options.goal == Goal::Destroy && self.is_any_selected([]) =>
            {
                return Ok(Outcome::forget());
            }
            _ if !self.should_remove(&targets) => return Ok(Outcome::default()),
            _ => ownership,
        };
        let cause = match ownership {
            Ownership::Managed(recorded) => {
                self.causes.describe_deletion(&recorded.targets, recorded.origins())
            }
            Ownership::Blocked(Blocked::Symlink) => {
                self.describe_blocked_symlink(path, &actual.node)
            }
            Ownership::Blocked(Blocked::Foreign)
                if !self.options.force && self.is_ignored_by_import(path) =>
            {
                cause::FOREIGN_IGNORED_FILE.to_owned()
            }
            Ownership::Blocked(reason) if is_obstruction || self.options.force => {
                cause::describe_block(reason, std::iter::empty(), self.options.force)
            }
            Ownership::Blocked(_) if self.records.is_taken(path) => self
                .find_manual_remedy(path, None)
                .unwrap_or_else(|| cause::EDITED_SINCE_IMPORT.to_owned()),
            Ownership::Blocked(_) => cause::EDITED_ORPHAN.to_owned(),
            Ownership::Taken(TakeoverReason::Imported) => {
                self.causes.describe_imported_file(actual.text.as_deref().unwrap_or_default())
            }
            Ownership::Taken(reason) => format!("{}, and not needed", reason.describe()),
            Ownership::Absent => String::new(),
        };
        let mut outcome =
            self.plan_replacement(actual, ownership, None, cause)?.for_targets(&targets);
        outcome.records = outcome.step.is_some().then(Vec::new);
        Ok(outcome)
    }

    /// Replaces or deletes what is there, unless its ownership forbids that.
    pub(super) fn plan_replacement(
        &self,
        actual: Actual,
        ownership: Ownership,
        new: Option<(Arc<[u8]>, bool)>,
        cause: String,
    ) -> Result<Outcome> {
        let executable = new.as_ref().is_some_and(|(_, executable)| *executable);
        let text = actual.text.clone();
        let (mut step, mut change) =
            actual.plan_replacement(new.map(|(bytes, _)| bytes), executable, cause)?;
        match ownership {
            Ownership::Absent => {}
            // A file that matches only in canonical form may hold an intended change of formatting.
            Ownership::Managed(recorded) => {
                step.requires_backup = text.is_some_and(|text| recorded.split(&text).is_none());
            }
            Ownership::Taken(_) => step.requires_backup = true,
            Ownership::Blocked(_) if self.options.force => {
                (step.requires_backup, change.forced) = (true, true)
            }
            Ownership::Blocked(reason) => {
                return Ok(Outcome::from_change(Change {
                    action: Action::Blocked(reason),
                    ..change
                }));
            }
        }
        Ok(Outcome { step: Some(step), ..Outcome::from_change(change) })
    }

    /// The managed section of a hand-written file that has one, or else the whole file.
    pub(super) fn find_managed_part<'p>(
        &self,
        path: &'p ProjectPath,
        node: FileState,
        desired: Option<(&[Segment], &[u8])>,
    ) -> Actual<'p> {
        let section = Actual::from_section(path, &node);
        let whole = Actual::from_whole_file(path, node);
        let Some(section) = section else { return whole };
        let fits = desired.is_none_or(|(segments, content)| {
            let needs_own_file = segments
                .iter()
                .any(|segment| matches!(segment.kind, SegmentKind::Fields | SegmentKind::Copy));
            !needs_own_file && parse_section_file(path, content).is_none()
        });
        let was_section = self.list_file_records(path).any(|record| record.section);
        let is_managed = || {
            matches!(
                self.classify_ownership(&whole, None),
                Ownership::Managed(_) | Ownership::Taken(_)
            )
        };
        if fits && (was_section || !is_managed()) { section } else { whole }
    }

    pub(super) fn classify_ownership(
        &self,
        actual: &Actual,
        desired: Option<&FileRecord>,
    ) -> Ownership<'a> {
        let file_match = actual.text.as_ref().map(|text| self.match_records(actual, text, desired));
        classify_file(file_match, self.records.list_for_path(actual.path).next().is_some())
    }

    /// Tries the cheapest comparison first. `text` is that of `actual`.
    fn match_records(
        &self,
        actual: &Actual,
        text: &[u8],
        desired: Option<&FileRecord>,
    ) -> FileMatch<'a> {
        let files =
            || self.list_file_records(actual.path).filter(|file| actual.has_mode(file.executable));
        if let Some(recorded) = files().find(|file| file.split(text).is_some()) {
            FileMatch::Recorded(recorded)
        } else if self.records.is_as_taken(actual.path, &actual.node) {
            FileMatch::Takeover
        } else if actual.node.is_link() {
            FileMatch::Symlink
        } else if let Some(recorded) =
            files().find(|file| file.matches_reformatted(actual.path, text, desired))
        {
            FileMatch::Recorded(recorded)
        } else if self.is_merge_of_records(actual.path, text, desired) {
            FileMatch::MergeOfRecords
        } else {
            let whole = actual.node.content().filter(|_| !actual.is_section());
            FileMatch::None(whole.map_or(StdagentMatch::Unknown, |bytes| {
                self.stdagent.classify_file(actual.path, bytes)
            }))
        }
    }

    pub(super) fn describe_blocked_symlink(&self, path: &ProjectPath, link: &FileState) -> String {
        let target = String::from_utf8_lossy(link.bytes().unwrap_or_default());
        let root = self.disk.root();
        let real =
            self.disk.locate(path.as_str()).canonicalize().ok().zip(root.canonicalize().ok());
        let is_inside = real.as_ref().is_some_and(|(real, root)| real.starts_with(root));
        let is_ignored = ProjectPath::resolve(path.folder(), &target)
            .is_some_and(|destination| self.is_ignored_by_import(&destination));
        if is_inside && is_ignored {
            let state = format!("a symlink to {target}, which git ignores");
            return cause::append_force_hint(&state, "remove it", self.options.force);
        }
        cause::describe_symlink_block(
            &target,
            real.map(|(real, root)| real.starts_with(root)),
            self.options.force,
        )
    }

    fn list_file_records(&self, path: &ProjectPath) -> impl Iterator<Item = &'a FileRecord> {
        self.records.list_for_path(path).filter_map(Record::as_file)
    }

    /// Whether a merge that had conflicts left nothing here but spans that are recorded or desired.
    fn is_merge_of_records(
        &self,
        path: &ProjectPath,
        text: &[u8],
        desired: Option<&FileRecord>,
    ) -> bool {
        let in_lock = self.records.in_lock(path).iter().filter_map(Record::as_file);
        let sides = str::from_utf8(text).ok().and_then(lock::split_conflict_sides);
        if in_lock.count() < if sides.is_some() { 1 } else { 2 } || text.is_empty() {
            return false;
        }
        let files =
            desired.into_iter().chain(self.records.list_for_path(path).filter_map(Record::as_file));
        let spans: Vec<_> = files.flat_map(|file| &file.spans).collect();
        let has_only_spans = |text: &[u8]| {
            is_made_of(text, &spans, |span, text| span.match_prefix(text).map(<[u8]>::len))
                || Syntax::from_path(path)
                    .and_then(|syntax| syntax.parse_blocks(text))
                    .is_some_and(|blocks| is_made_of(&blocks, &spans, Span::match_blocks))
        };
        match sides {
            Some(sides) => sides.iter().all(|side| has_only_spans(side.as_bytes())),
            None => has_only_spans(text),
        }
    }

    /// Whether only the source's line endings changed since this exact file was written.
    fn has_changed_line_endings(&self, actual: &Actual, content: &[u8]) -> bool {
        let Some(bytes) = actual.node.content().filter(|bytes| *bytes != content) else {
            return false;
        };
        self.records
            .state
            .rows
            .get(actual.path)
            .is_some_and(|row| row.hash == Some(blake3::hash(bytes)))
    }
}

/// Whether `items` are a sequence of `spans`. `match_prefix` returns the length of a span that
/// starts a slice.
fn is_made_of<T>(
    mut items: &[T],
    spans: &[&Span],
    match_prefix: impl Fn(&Span, &[T]) -> Option<usize>,
) -> bool {
    // Spans mostly come in order, so each search starts after the last match.
    let mut next = 0;
    while !items.is_empty() {
        let found = (next..spans.len()).chain(0..next).find_map(|index| {
            Some((index, match_prefix(spans[index], items).filter(|length| *length > 0)?))
        });
        let Some((index, length)) = found else { return false };
        (next, items) = (index + 1, &items[length..]);
    }
    true
}
