//! Decides what to do with an output that a formatter or an editor has rewritten.

use std::sync::Arc;

use super::Actual;
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::base::path::ProjectPath;
use crate::format::canonical;
use crate::format::canonical::Syntax;
use crate::model::output::{Content, Output, Segment, SegmentKind};
use crate::project::plan::PathState;
use crate::project::plan::ownership::Ownership;
use crate::project::plan::planner::Planner;
use crate::project::state::normalize_newlines;

/// A rewrite of a file whose content is in sync, for the agents that depend on its exact bytes.
pub struct Repair {
    pub bytes: Arc<[u8]>,
    pub cause: String,
    /// What `--check` reports in place of the change. Without it, the check fails.
    pub warning: Option<Diagnostic>,
}

impl Actual<'_> {
    /// Whether another program has rewritten the file, and it differs from `content` only in
    /// formatting. A file that is exactly as recorded follows its source's formatting instead.
    pub(super) fn is_reformatted(&self, ownership: Ownership, content: &[u8]) -> bool {
        let Some(text) = &self.text else { return false };
        let is_rewritten = match ownership {
            Ownership::Managed(recorded) => recorded.split(text).is_none(),
            Ownership::Blocked(_) => true,
            Ownership::Absent | Ownership::Taken(_) => false,
        };
        is_rewritten && canonical::is_equivalent(self.path, text, &normalize_newlines(content))
    }

    fn has_bom_mismatch(&self, content: &[u8]) -> bool {
        self.text.as_deref().is_some_and(canonical::has_bom) != canonical::has_bom(content)
    }
}

impl Planner<'_> {
    /// The repair that `actual` needs, which is equivalent to `content`, the join of `segments`.
    /// `mirror_text` is the result of [`Self::read_reformatted_mirror`].
    pub(super) fn find_repair(
        actual: &Actual,
        segments: &[Segment],
        content: &Arc<[u8]>,
        mirror_text: Option<&Arc<[u8]>>,
    ) -> Option<Repair> {
        let path = actual.path;
        let (code, problem, is_fatal) = if actual.has_bom_mismatch(content) {
            // A BOM before a shebang, or in a script's data file, breaks the script.
            let is_script_file = segments.iter().any(|segment| segment.kind == SegmentKind::Copy)
                && Syntax::from_path(path) != Some(Syntax::Markdown);
            let problem = match canonical::has_bom(content) {
                true => "lacks the byte order mark of its source",
                false => "has a byte order mark, which some agents misread",
            };
            (DiagnosticCode::ByteOrderMark, problem, is_script_file)
        } else if mirror_text.is_some()
            && actual.text.as_deref() == Some(&normalize_newlines(content))
        {
            let problem = "is not formatted like its mirror, so an agent loads both";
            (DiagnosticCode::MirrorMismatch, problem, false)
        } else {
            return None;
        };
        let warning = Diagnostic::warning(code, format!("{path} {problem}"))
            .at(Location::file(path))
            .help("run `ruleform apply`");
        Some(Repair {
            bytes: mirror_text.unwrap_or(content).clone(),
            cause: format!("it {problem}"),
            warning: (!is_fatal).then_some(warning),
        })
    }

    /// The text of the output that mirrors `path`, or that `path` mirrors, if it is a reformatted
    /// `content`. An agent loads the pair once only while their bytes are equal.
    pub(super) fn read_reformatted_mirror(
        &self,
        path: &ProjectPath,
        content: &[u8],
    ) -> Option<Arc<[u8]>> {
        let targets = self.config.targets.keys().filter_map(|name| self.catalog.get(name));
        let pairs = targets.flat_map(|target| &target.layouts).flat_map(|layout| &layout.mirrors);
        let mut both_orders = pairs.flat_map(|(left, right)| [(left, right), (right, left)]);
        let (_, mirror_path) = both_orders.find(|(candidate, _)| *candidate == path)?;
        let mirror = Output::find_by_path(self.outputs, mirror_path.as_str())?;
        let (Content::File { segments, .. }, Ok(PathState::Node(node))) =
            (&mirror.content, self.disk.observe(mirror_path))
        else {
            return None;
        };
        let actual = self.find_managed_part(mirror_path, node, Some((segments, content)));
        let is_retained = Segment::concat_bytes(segments) == content
            && !actual.is_section()
            && actual.has_mode(false)
            && actual.text.as_deref() != Some(content)
            && !actual.has_bom_mismatch(content)
            && actual.is_reformatted(self.classify_ownership(&actual, None), content);
        actual.text.filter(|_| is_retained)
    }
}
