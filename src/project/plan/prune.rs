//! Narrows a plan to removals: whole orphans, entries, and a lost source's segments inside a file.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::ownership::Ownership;
use super::planner::Planner;
use super::records::{Outcome, Outcomes};
use super::{Action, Change, FileState, PathState, cause, stdagent};
use crate::base::error::Result;
use crate::model::output::{Content, Origin, Output, Segment, SegmentKind, TargetName};
use crate::project::state::{FileRecord, Record, Span, normalize_newlines};

/// Text that the sources still call for, in outputs that do not have it yet.
#[derive(Default)]
struct PendingContent<'a> {
    by_origin: HashMap<&'a Origin, Vec<&'a Output>>,
    /// Under its longest line, so that one pass over an orphan finds the texts that it holds.
    by_line: HashMap<&'a [u8], Vec<(&'a [u8], &'a Output)>>,
}

impl<'a> PendingContent<'a> {
    fn add(&mut self, output: &'a Output, segment: &'a Segment) {
        let Some(origin) = &segment.origin else { return };
        self.by_origin.entry(origin).or_default().push(output);
        let text = segment.bytes.trim_ascii();
        if matches!(segment.kind, SegmentKind::Body | SegmentKind::Copy) && !text.is_empty() {
            let longest =
                split_trimmed_lines(text).max_by_key(|line| line.len()).unwrap_or_default();
            self.by_line.entry(longest).or_default().push((text, output));
        }
    }

    /// Whether one of `targets` would lose something if `text`, from `origins`, went now.
    fn is_needed_by<'o>(
        &self,
        text: &[u8],
        mut origins: impl Iterator<Item = &'o Origin>,
        targets: &[TargetName],
    ) -> bool {
        let serves = |output: &Output| {
            output.targets.iter().chain(&output.importers).any(|t| targets.contains(t))
        };
        let mut texts =
            split_trimmed_lines(text).filter_map(|line| self.by_line.get(line)).flatten();
        origins.any(|origin| {
            self.by_origin.get(origin).is_some_and(|all| all.iter().any(|o| serves(o)))
        }) || texts.any(|(moved, output)| {
            serves(output) && memchr::memmem::find(text, &normalize_newlines(moved)).is_some()
        })
    }
}

fn split_trimmed_lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii)
}

impl<'a> Planner<'a> {
    /// Narrows the outcomes of an apply, `desired` and `orphans`, to removals.
    pub(super) fn retain_removals(
        &self,
        mut desired: Outcomes,
        obstructed: impl Iterator<Item = &'a Output>,
        orphans: &mut Outcomes,
    ) -> Result<Outcomes> {
        let is_file = |output: &&Output| matches!(output.content, Content::File { .. });
        let stale = desired.iter().filter(|(_, outcome)| !outcome.changes.is_empty());
        let stale: Vec<_> = stale
            .filter_map(|(path, _)| Output::find_by_path(self.outputs, path.as_str()))
            .filter(is_file)
            .collect();
        let pending: Vec<_> = stale.iter().copied().chain(obstructed).collect();
        let unwritten = self.collect_pending_content(&pending, &desired);
        // Of a shared file, only removals were planned. Being blocked by a link is no removal.
        desired.retain(|path, outcome| {
            let is_shared =
                Output::find_by_path(self.outputs, path.as_str()).filter(is_file).is_none();
            is_shared && !outcome.changes.iter().any(Change::stops_apply)
        });
        // A source whose text has moved keeps its manifest lines too.
        let mut moved = HashSet::new();
        orphans.retain(|path, outcome| {
            let Some(change) = outcome.changes.first().filter(|change| change.entry.is_none())
            else {
                return true;
            };
            let text = change.diff.as_ref().map_or(&[][..], |diff| &diff.before);
            let marked = stdagent::parse_marked_source(text);
            let origins = || self.records.list_for_path(path).flat_map(Record::origins);
            let is_needed = (self.records.is_taken(path) && !pending.is_empty())
                || (self.is_needed_until_apply(path, &change.targets)
                    && self.has_remaining_source(origins()))
                || unwritten.is_needed_by(
                    text,
                    marked.iter().chain(self.records.list_for_path(path).flat_map(Record::origins)),
                    &change.targets,
                );
            moved.extend(origins().filter(|_| is_needed));
            !is_needed
        });
        for output in stale {
            if let Some(outcome) = self.remove_orphaned_spans(output, &unwritten, &moved)? {
                desired
                    .insert(output.path.clone(), Outcome { personal: output.personal, ..outcome });
            }
        }
        Ok(desired)
    }

    fn collect_pending_content(
        &self,
        pending: &[&'a Output],
        outcomes: &Outcomes,
    ) -> PendingContent<'a> {
        let mut unwritten = PendingContent::default();
        for output in pending {
            let Content::File { segments, .. } = &output.content else { continue };
            let changes = outcomes.get(&output.path).and_then(|outcome| outcome.changes.first());
            let exists = changes.is_some_and(|change| change.action != Action::Create);
            let recorded = self.records.list_for_path(&output.path).filter(|_| exists);
            let written: HashSet<_> = recorded.flat_map(Record::origins).collect();
            let new = segments
                .iter()
                .filter(|segment| segment.origin.as_ref().is_some_and(|o| !written.contains(o)));
            new.for_each(|segment| unwritten.add(output, segment));
        }
        unwritten
    }

    /// Takes the spans of lost sources out of a file that is still desired. `None` if it has none.
    fn remove_orphaned_spans(
        &self,
        output: &Output,
        unwritten: &PendingContent,
        moved: &HashSet<&Origin>,
    ) -> Result<Option<Outcome>> {
        let path = &output.path;
        let (
            Content::File { segments, executable },
            PathState::Node(node @ FileState::File { .. }),
        ) = (&output.content, self.disk.observe(path)?)
        else {
            return Ok(None);
        };
        let content = Segment::concat_bytes(segments);
        let desired = self.build_record(output, segments, *executable);
        let actual = self.find_managed_part(path, node, Some((segments, &content)));
        let expected: HashSet<_> = desired.origins().chain(moved.iter().copied()).collect();
        let ownership = self.classify_ownership(&actual, None);
        let recorded = match ownership {
            Ownership::Managed(recorded) => recorded,
            Ownership::Blocked(reason) => {
                let mut recorded = self.records.in_lock(path).iter().flat_map(Record::origins);
                // Removing a span needs the recorded offsets, so `--force` cannot help.
                let cause = cause::describe_blocked_prune(reason);
                let change = Change {
                    targets: output.targets.clone(),
                    ..Change::new(path, Action::Blocked(reason), cause)
                };
                return Ok(recorded
                    .any(|origin| !expected.contains(origin))
                    .then(|| Outcome::from_change(change)));
            }
            Ownership::Absent | Ownership::Taken(_) => return Ok(None),
        };
        let text = actual.text.clone().unwrap_or_default();
        let mut spans: Vec<_> = recorded
            .spans
            .iter()
            .zip(recorded.split_reformatted(path, &text).unwrap_or_default())
            .collect();
        let mut lost: HashSet<_> =
            recorded.origins().filter(|origin| !expected.contains(origin)).collect();
        if self.is_needed_until_apply(path, &recorded.targets) {
            lost.retain(|origin| !self.causes.is_desired(origin));
        }
        for (span, part) in &spans {
            let is_moved = |origin: &&Origin| {
                lost.contains(origin)
                    && unwritten.is_needed_by(part, [*origin].into_iter(), &output.targets)
            };
            span.origin.as_ref().filter(is_moved).map(|origin| lost.remove(origin));
        }
        // A merged document has_remaining_source its top file, whose heading and scope the other layers need.
        for (span, next) in recorded.spans.iter().zip(recorded.spans.iter().skip(1)) {
            let opens = span.segments.iter().any(|(role, _)| *role != SegmentKind::Body);
            let goes_on = matches!(next.segments.first(), Some((SegmentKind::Body, _)));
            span.origin.as_ref().filter(|_| opens && goes_on).map(|origin| lost.remove(origin));
        }
        spans.retain(|(span, _)| span.origin.as_ref().is_none_or(|origin| !lost.contains(origin)));
        let mut left = FileRecord {
            spans: spans.iter().map(|(span, _)| (*span).clone()).collect(),
            ..recorded.clone()
        };
        // With no source left, the file is about to be replaced or has only its frame to lose.
        if lost.is_empty()
            || (left.origins().next().is_none() && desired.origins().next().is_some())
        {
            return Ok(None);
        }
        let mut bytes = Vec::from_iter(spans.iter().map(|(_, part)| &part[..])).concat();
        let has_origin = |span: &&Span| span.origin.is_some();
        let list_hashes = |record: &FileRecord| {
            let spans = record.spans.iter().filter(has_origin);
            Vec::from_iter(spans.map(|span| (span.origin.clone(), span.hash)))
        };
        if list_hashes(&left) == list_hashes(&desired) {
            // Only frames differ, such as the heading of a manifest that is now empty.
            (left, bytes) = (FileRecord { section: left.section, ..desired.clone() }, content);
        }
        let cause = self.causes.describe_deletion(&output.targets, lost.into_iter());
        let bytes: Arc<[u8]> = bytes.into();
        let outcome = self.plan_replacement(
            actual,
            ownership,
            Some((bytes.clone(), left.executable)),
            cause,
        )?;
        Ok(Some(Outcome {
            records: Some(vec![Record::File(left)]),
            content: Some(bytes),
            ..outcome.for_targets(&output.targets)
        }))
    }
}
