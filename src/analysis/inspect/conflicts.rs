//! Finds instructions that contradict each other on a shared path.

use std::collections::{BTreeSet, HashMap};

use super::inventory::InventoryItem;
use super::matching::{PathSet, ScopeMatches};
use super::{Inspected, Inspection};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::base::error::Result;
use crate::base::text::format_count;
use crate::format::contradiction;
use crate::format::contradiction::SentenceLocation;
use crate::model::Document;
use crate::model::output::TargetName;

struct ScopedText<'a> {
    source: TextSource<'a>,
    paths: PathSet,
    agents: BTreeSet<&'a TargetName>,
}

#[derive(Clone, Copy)]
enum TextSource<'a> {
    Source(&'a Document),
    Native(&'a InventoryItem),
}

impl Inspection {
    pub fn conflicts(&self) -> Result<Inspected<()>> {
        let mut findings = self.find_contradictions(&self.match_scopes([])?)?;
        findings.extend(self.collect_stack_findings());
        self.build_result((), findings)
    }

    pub(super) fn find_contradictions(&self, matches: &ScopeMatches) -> Result<Vec<Diagnostic>> {
        let scoped_texts = self.collect_scoped_texts(matches);
        let texts: Vec<_> =
            scoped_texts.iter().map(|scoped_text| scoped_text.source.body()).collect();
        let have_common_scope = |a: usize, b: usize| {
            // Once the work budget is exhausted, returning true ends each search early.
            self.work.consume(scoped_texts[a].paths.operation_cost()).is_err()
                || scoped_texts[a].intersects(&scoped_texts[b])
        };
        let found = contradiction::find_contradictions(&texts, have_common_scope);
        self.work.consume(0)?;
        let locate = |SentenceLocation { text_index: text, range }: &SentenceLocation| {
            self.work.consume(texts[*text].len())?;
            match scoped_texts[*text].source {
                TextSource::Source(document) => self.locate_body_range(document, range.clone()),
                TextSource::Native(item) => {
                    let span = item.body_start() + range.start..item.body_start() + range.end;
                    Ok(Location::span(&item.entry.path, item.text(), span))
                }
            }
        };
        let finding = |found: contradiction::Contradiction| {
            let shared = scoped_texts[found.first.text_index]
                .paths
                .clone()
                .intersection(&scoped_texts[found.second.text_index].paths);
            let message = format!("two instructions disagree on {}", found.topic.description());
            let shared = format_count(matches.count_paths(&shared), "path");
            Ok(Diagnostic::warning(DiagnosticCode::Contradiction, message)
                .at(locate(&found.second)?)
                .at(locate(&found.first)?)
                .help(format!("both apply to {shared}; remove one, or narrow its scope")))
        };
        found.into_iter().map(finding).collect()
    }

    fn collect_scoped_texts<'a>(&'a self, matches: &ScopeMatches) -> Vec<ScopedText<'a>> {
        let mut reach = HashMap::<&str, (PathSet, BTreeSet<_>)>::new();
        for (agent, layer) in self.list_layers().filter(|(_, layer)| layer.is_active()) {
            let stored = self.items.get(&*layer.file).map(|item| item.entry.stored_at().as_str());
            let name = stored.unwrap_or(&layer.file);
            let (paths, mut agents) =
                reach.remove(name).unwrap_or((matches.empty_set().clone(), BTreeSet::new()));
            agents.insert(agent);
            reach.insert(name, (paths.union(layer.get_applicable_paths(matches)), agents));
        }
        let sources = self
            .list_documents()
            .map(|document| (document.origin.as_str(), TextSource::Source(document)));
        let native_files = self
            .list_written_items()
            .map(|item| (item.entry.stored_at().as_str(), TextSource::Native(item)));
        let scoped_text = |(name, source)| {
            let (paths, agents) = reach.remove(name).filter(|(paths, _)| !paths.is_empty())?;
            Some(ScopedText { source, paths, agents })
        };
        sources.chain(native_files).filter_map(scoped_text).collect()
    }
}

impl ScopedText<'_> {
    /// Sources for disjoint agents differ by design. Native files usually differ by drift.
    fn intersects(&self, other: &Self) -> bool {
        let are_sources =
            matches!((self.source, other.source), (TextSource::Source(_), TextSource::Source(_)));
        self.paths.intersects(&other.paths)
            && !(are_sources && self.agents.is_disjoint(&other.agents))
    }
}

impl<'a> TextSource<'a> {
    fn body(self) -> &'a str {
        match self {
            Self::Source(document) => &document.body.text,
            Self::Native(item) => item.body(),
        }
    }
}
