//! Finds the targets whose text moves to another file, import or setting.
//!
//! `prune` must keep an output whose content moves to a path that `apply` has not written yet.

use std::collections::HashSet;

use super::Records;
use super::planner::Planner;
use crate::base::path::ProjectPath;
use crate::model::output::{Content, Origin, Output, Segment, SegmentKind, TargetName};
use crate::project::state::{EntryRecord, FileRecord, Record};

pub(super) fn find_pending_targets<'a>(
    outputs: &'a [Output],
    records: &Records,
) -> HashSet<&'a TargetName> {
    let all: Vec<_> = records.list_all().collect();
    let known: HashSet<_> = all.iter().flat_map(|record| record.origins()).collect();
    let labels: HashSet<_> = list_entry_records(&all).map(|claim| &claim.label).collect();
    let mut waiting = HashSet::new();
    for output in outputs {
        let recorded: Vec<_> = records.list_for_path(&output.path).collect();
        match &output.content {
            Content::Entries(entries) => {
                let here: HashSet<_> =
                    list_entry_records(&recorded).map(|claim| &claim.label).collect();
                let new = entries.iter().filter(|entry| {
                    !here.contains(&entry.label)
                        && (entry.origin.is_none() || labels.contains(&entry.label))
                });
                waiting.extend(new.flat_map(|entry| &entry.targets));
            }
            Content::File { segments, .. } => {
                let here: HashSet<_> = recorded.iter().flat_map(|r| r.origins()).collect();
                let mut origins = segments.iter().filter_map(|segment| segment.origin.as_ref());
                if origins.any(|origin| known.contains(origin) && !here.contains(origin))
                    || may_gain_import(segments, &recorded)
                {
                    waiting.extend(output.targets.iter().chain(&output.importers));
                }
            }
        }
    }
    waiting
}

fn list_entry_records<'a>(records: &[&'a Record]) -> impl Iterator<Item = &'a EntryRecord> {
    records.iter().filter_map(|record| record.as_shared()).flat_map(|shared| &shared.entries)
}

fn may_gain_import(segments: &[Segment], recorded: &[&Record]) -> bool {
    let is_import =
        |p: &Segment| p.kind == SegmentKind::Boilerplate && p.bytes.trim_ascii().starts_with(b"@");
    segments.iter().any(is_import) && {
        let expected = FileRecord::new(segments, &[], false);
        let mut files = recorded.iter().filter_map(|record| record.as_file());
        let get_first_hash = |file: &FileRecord| file.spans.first().map(|span| span.hash);
        !files.any(|file| get_first_hash(file) == get_first_hash(&expected))
    }
}

impl Planner<'_> {
    /// Whether a waiting agent may get its text through `path`, which was written for `targets`.
    pub(super) fn is_needed_until_apply(&self, path: &ProjectPath, targets: &[TargetName]) -> bool {
        let may_import = |name: &TargetName| {
            let mut layouts = self.catalog.get(name).into_iter().flat_map(|t| &t.layouts);
            layouts.any(|layout| layout.imports.values().any(|imported| imported == path))
        };
        self.waiting.iter().any(|name| targets.contains(name) || may_import(name))
    }

    /// Whether something from `origins` would go because of the layout, and not with its sources.
    pub(super) fn has_remaining_source<'o>(
        &self,
        origins: impl Iterator<Item = &'o Origin>,
    ) -> bool {
        let mut origins = origins.peekable();
        origins.peek().is_none() || origins.any(|origin| self.causes.is_desired(origin))
    }
}
