//! Static analysis of a repository's instructions, on the load model.
//!
//! It writes nothing, runs none of the repository's code and uses no network.
//!
//! ```
//! use ruleform::inspect::{Inspection, Options};
//!
//! let directory = tempfile::tempdir()?;
//! std::fs::write(directory.path().join("AGENTS.md"), "Use pnpm. Never use pnpm.")?;
//! let inspection = Inspection::open(directory.path().try_into()?, Options::default())?;
//! let conflicts = inspection.conflicts()?;
//! assert_eq!(conflicts.findings[0].code, "contradiction");
//! assert!(conflicts.report("conflicts").sarif().contains("AGENTS.md"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod agents;
mod budget;
mod conflicts;
mod coverage;
mod diff;
mod document_hash;
mod inventory;
mod lint;
mod matching;
mod pull_request;
mod read;
mod resolve;
mod scan;
mod snapshot;
mod stack;
mod staged;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use camino::Utf8PathBuf;
use serde::Serialize;

pub use self::agents::{Profile, Selection};
pub use self::budget::{AgentBudget, Budget, Size};
pub use self::coverage::Coverage;
pub use self::diff::{Change, Comparison, FileChange, Impact};
use self::inventory::{GeneratedFile, Inventory, InventoryReader};
pub use self::matching::Selector;
use self::matching::{ScopeMatches, WorkBudget};
pub use self::pull_request::{EditedFile, PullRequest, by_folder};
use self::read::{ProjectSources, ReadExtent};
pub use self::resolve::{Reach, Resolution, ResolvedLayer};
pub use self::scan::Scan;
pub use self::snapshot::{Contents, Snapshot};
use self::stack::Stacks;
pub use self::stack::{Layer, Moment, State};
pub(crate) use self::staged::check_staged_outputs;
use crate::base::diagnostic::{Diagnostic, Location};
use crate::base::error::Result;
use crate::base::path::ProjectPath;
use crate::base::secret;
use crate::model::Document;
use crate::model::output::TargetName;
use crate::source::LoadOptions;
use crate::system::walk;
pub use crate::system::walk::Limits;
use crate::system::walk::{Entry, Tree};
use crate::target::{Catalog, Target};

/// The inputs that static analysis of a repository cannot observe.
pub const LEAVES_OUT: &str =
    "user and organisation instructions, and which instruction a host lets win";

#[derive(Clone, Debug)]
pub struct Options {
    pub selection: Selection,
    pub limits: Limits,
    /// Offline by default: git sources come from the cache.
    pub sources: LoadOptions,
}

/// A repository that is read once. Each method runs one analysis on it.
pub struct Inspection {
    root: Utf8PathBuf,
    options: Options,
    catalog: Arc<Catalog>,
    reader: InventoryReader,
    work: WorkBudget,
    tree: Tree,
    /// The files that scopes are matched against.
    paths: Vec<ProjectPath>,
    items: Inventory,
    generated: BTreeMap<ProjectPath, GeneratedFile>,
    project: ProjectSources,
    agents: Vec<Target>,
    loaded: Stacks,
    intended: Stacks,
}

/// The result of an analysis, with its assumptions and the findings that affect it.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Inspected<A> {
    pub profile: Option<Profile>,
    pub agents: Vec<TargetName>,
    pub leaves_out: &'static str,
    #[serde(flatten)]
    pub answer: A,
    /// Sorted by descending severity, then by location.
    #[serde(skip)]
    pub findings: Vec<Diagnostic>,
}

impl Default for Options {
    fn default() -> Self {
        let sources = LoadOptions { offline: true, ..LoadOptions::default() };
        Self { selection: Selection::Default, limits: Limits::default(), sources }
    }
}

impl<A> Inspected<A> {
    pub fn map<B>(self, transform: impl FnOnce(A) -> B) -> Inspected<B> {
        let Self { profile, agents, leaves_out, answer, findings } = self;
        Inspected { profile, agents, leaves_out, answer: transform(answer), findings }
    }
}

impl Inspection {
    fn list_layers(&self) -> impl Iterator<Item = (&TargetName, &Layer)> {
        stack::list_layers(&self.intended).chain(stack::list_layers(&self.loaded))
    }

    /// Matches the scope of every layer, and `extra_selectors`, against every path.
    fn match_scopes<'a>(
        &'a self,
        extra_selectors: impl IntoIterator<Item = &'a Selector>,
    ) -> Result<ScopeMatches<'a>> {
        let scopes = self.list_layers().filter_map(|(_, layer)| layer.scope.as_ref());
        ScopeMatches::new(scopes.chain(extra_selectors), &self.paths, &self.work)
    }

    fn list_documents(&self) -> impl Iterator<Item = &Document> {
        self.project.sources.iter().flat_map(|sources| &sources.documents)
    }

    /// Whether `path` is generated from the sources, so that its findings are reported on them.
    fn is_generated(&self, path: &str) -> bool {
        !self.intended.is_empty() && self.generated.get(path).is_some_and(|file| !file.is_partial)
    }

    /// Lists the hand-written files, without symlinks to them.
    fn list_written_items(&self) -> impl Iterator<Item = &inventory::InventoryItem> {
        self.list_distinct_items().filter(|item| !self.is_generated(item.entry.path.as_str()))
    }

    fn list_distinct_items(&self) -> impl Iterator<Item = &inventory::InventoryItem> {
        let is_alias =
            |entry: &Entry| entry.real.as_ref().is_some_and(|r| self.items.contains_key(r));
        self.items.values().filter(move |item| !is_alias(&item.entry))
    }

    /// Maps `range` in the body of `document` to a location in its source file.
    fn locate_body_range(&self, document: &Document, range: Range<usize>) -> Result<Location> {
        let (origin, body) = (document.get_origin_at(range.start), &*document.body.text);
        let text = self.reader.read_text(origin.as_str())?.unwrap_or_default();
        let offset_in_file = text.rfind(body.trim_end()).map(|start| start + range.start);
        Ok(match offset_in_file.or_else(|| text.find(&body[range.clone()])) {
            Some(start) => Location::span(origin, &text, start..start + range.len()),
            None => Location::file(origin),
        })
    }

    fn build_result<A>(&self, answer: A, mut findings: Vec<Diagnostic>) -> Result<Inspected<A>> {
        let max_findings = self.options.limits.findings;
        if findings.len() > max_findings {
            return Err(walk::report_exceeded_limit(
                max_findings,
                "findings",
                "--max-total-findings",
                None,
            ));
        }
        findings.iter_mut().for_each(|finding| self.redact_finding(finding));
        findings.sort_by_cached_key(|finding| {
            let position = finding.labels.first().map(|label| &label.location);
            let position = position.map(|location| {
                (location.path.clone(), location.excerpt.as_ref().map(|e| (e.line, e.column)))
            });
            (Reverse(finding.severity), position, finding.code, finding.message.clone())
        });
        findings.dedup();
        let agents = self.agents.iter().map(|agent| agent.name.clone()).collect();
        let profile = self.options.selection.profile();
        Ok(Inspected { profile, agents, leaves_out: LEAVES_OUT, answer, findings })
    }

    fn redact_finding(&self, finding: &mut Diagnostic) {
        finding.message = finding.message.replace(&format!("{}/", self.root), "");
        for location in finding.labels.iter_mut().map(|label| &mut label.location) {
            let is_markdown = location.path.contains(".md");
            if !is_markdown
                || location.excerpt.iter().any(|e| !secret::find_in_text(&e.text).is_empty())
            {
                *location = location.clone().unquoted();
            }
        }
    }
}
