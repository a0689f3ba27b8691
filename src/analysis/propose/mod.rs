//! Finds the rules that a team already expects, and routes each to the cheapest tier that enforces
//! it. Counting and routing are pure; only `gather`, `evidence` and `edits` read files.

mod candidate;
mod cluster;
mod confirm;
mod conflicts;
mod edits;
pub mod evidence;
mod gather;
mod language;
mod lint_catalog;
mod linter;
mod proposal;
mod router;
mod statement;
mod supplied;
#[cfg(test)]
mod tests;
mod tier;

use std::collections::{BTreeMap, HashSet};

use self::candidate::{Candidate, ConventionIndex};
use self::cluster::SimilarityIndex;
pub use self::confirm::{Confirmation, GroupAnswer, ProposalGroup};
use self::conflicts::ConflictResolver;
pub use self::edits::{build_skill_edits, build_source_edits};
use self::evidence::{ConfigFile, Evidence, EvidenceKind, MarkdownFile};
pub use self::gather::EvidenceRequest;
pub use self::proposal::{
    AgentHints, DroppedRule, Findings, LeftOut, Occurrences, Proposal, SourceEdit, Tier,
};
use self::router::{RoutingResult, RuleRouter, drop_candidate};
use self::statement::Statement;
pub use self::supplied::SuppliedCandidates;
use crate::base::error::Result;
use crate::format::markdown;

/// The maximum number of rules that the user is asked to confirm.
pub const MAX_PROPOSALS: usize = 15;
const MAX_NEAR_MISSES: usize = 2;

/// The evidence and the files that proposals are computed from.
#[derive(Debug, Default)]
pub struct ProposalInputs {
    pub evidence: Vec<Evidence>,
    pub configs: Vec<ConfigFile>,
    pub pages: BTreeMap<String, MarkdownFile>,
    /// Whether CI, a hook or a review bot runs checks on pull requests.
    pub has_code_review: bool,
}

pub struct Proposer<'a> {
    inputs: &'a ProposalInputs,
    conventions: ConventionIndex<'a>,
    router: RuleRouter<'a>,
}

impl ProposalInputs {
    pub fn new(
        mut occurrences: Vec<Evidence>,
        configs: Vec<ConfigFile>,
        pages: Vec<MarkdownFile>,
    ) -> Self {
        // Two exports of comments may overlap.
        let mut ids = HashSet::new();
        occurrences.retain(|evidence| ids.insert(evidence.id.clone()));
        let written = configs
            .iter()
            .flat_map(ConfigFile::extract_evidence)
            .chain(pages.iter().flat_map(MarkdownFile::extract_evidence));
        let evidence = occurrences.into_iter().chain(written).collect();
        let automation = configs.iter().filter(|file| file.is_automation());
        let has_code_review = automation
            .flat_map(ConfigFile::list_commands)
            .any(|line| line.contains("ruleform review"));
        let pages = pages.into_iter().map(|page| (page.path.clone(), page)).collect();
        Self { evidence, configs, pages, has_code_review }
    }

    /// Finds the file that contains `line`.
    fn find_page(&self, line: &Evidence) -> Option<&MarkdownFile> {
        self.pages.get(line.path.as_ref()?)
    }

    /// A rule is plain text, so moving or rewriting a line with a link would lose the link.
    fn has_link(&self, line: &Evidence) -> bool {
        self.find_page(line).is_some_and(|page| {
            !markdown::find_link_destinations(&page.text[line.range.clone()]).is_empty()
        })
    }
}

impl<'a> Proposer<'a> {
    pub fn new(inputs: &'a ProposalInputs) -> Self {
        Self {
            inputs,
            conventions: ConventionIndex::new(&inputs.evidence),
            router: RuleRouter::new(inputs),
        }
    }

    /// Uses the `supplied` candidates if given, and otherwise extracts candidates from the
    /// evidence.
    pub fn compute_findings(&self, supplied: Option<&SuppliedCandidates>) -> Result<Findings> {
        let mut candidates = match supplied {
            Some(supplied) => {
                supplied.build_candidates(&self.inputs.evidence, &self.conventions)?
            }
            None => candidate::extract_candidates(&self.inputs.evidence, &self.conventions),
        };
        candidates.sort_by_cached_key(Candidate::compute_rank);
        let resolver = ConflictResolver::new(self.inputs, &self.conventions, &candidates);
        let (established, rare): (Vec<_>, Vec<_>) =
            candidates.into_iter().partition(Candidate::is_established);
        let mut findings =
            Findings { near_misses: self.find_near_misses(&rare), ..Findings::default() };
        if supplied.is_some() {
            findings.dropped.extend(
                rare.iter().map(|candidate| {
                    drop_candidate(candidate, describe_missing_evidence(candidate))
                }),
            );
        }
        let candidates = drop_opposites(established, &mut findings.dropped);
        let mut candidates = resolver.resolve_conflicts(candidates, &mut findings.dropped);
        self.add_redundant_lines(&mut candidates);
        let routed = candidates.iter().map(|candidate| self.router.route_candidate(candidate));
        let verifiers = self.router.update_verifiers(&self.conventions).into_iter();
        let verifiers =
            verifiers.map(|item| RoutingResult { proposals: vec![item], dropped: Vec::new() });
        select_proposals(routed.chain(verifiers).collect(), &mut findings);
        Ok(findings)
    }

    /// Routes a rule that the user entered, which needs no evidence.
    pub fn route_rule(&self, rule: &str) -> RoutingResult {
        self.router.route_candidate(
            &self.conventions.build_candidate(Statement::from_rule(rule), Vec::new()),
        )
    }

    /// Finds general rules that a person stated only once and that could be routed to a tier.
    fn find_near_misses(&self, rare: &[Candidate]) -> Vec<DroppedRule> {
        let by_people = rare.iter().filter(|candidate| {
            candidate.statement.is_general()
                && candidate
                    .list_occurrences()
                    .any(|evidence| evidence.kind == EvidenceKind::Comment && !evidence.bot)
        });
        let mut near: Vec<_> = by_people.collect();
        near.sort_by_cached_key(|candidate| {
            !matches!(tier::select_tier(candidate), Ok((Tier::Context, _)))
        });
        let routable = near
            .into_iter()
            .filter(|candidate| !self.router.route_candidate(candidate).proposals.is_empty());
        routable
            .take(MAX_NEAR_MISSES)
            .map(|candidate| drop_candidate(candidate, describe_missing_evidence(candidate)))
            .collect()
    }

    /// Adds a candidate for each context line that a lint already enforces. It needs no occurrence.
    fn add_redundant_lines(&self, candidates: &mut Vec<Candidate<'a>>) {
        let mut taken: HashSet<_> =
            candidates.iter().flat_map(|c| &c.restated_by).map(|line| &line.id).collect();
        for (line, statement) in &self.conventions.sentences {
            if line.kind == EvidenceKind::Context
                && self.router.is_redundant(line, statement)
                && !taken.contains(&line.id)
            {
                let candidate = self.conventions.build_candidate(statement.clone(), Vec::new());
                taken.extend(candidate.restated_by.iter().map(|line| &line.id));
                candidates.push(candidate);
            }
        }
    }
}

fn describe_missing_evidence(candidate: &Candidate) -> &'static str {
    match candidate.count_occurrences() {
        seen if seen.changes.is_empty() => "seen in no pull request",
        seen if seen.is_bots_only() => "bots alone need two pull requests",
        _ => "seen in one pull request, with no standing convention",
    }
}

/// Merges duplicate candidates, and drops each one that contradicts a higher-ranked one.
fn drop_opposites<'a>(
    ranked: Vec<Candidate<'a>>,
    dropped: &mut Vec<DroppedRule>,
) -> Vec<Candidate<'a>> {
    let (mut index, mut kept) = (SimilarityIndex::default(), Vec::<Candidate>::new());
    for candidate in ranked {
        let statement = &candidate.statement;
        let mut similar =
            index.find_similar(&statement.meaning).into_iter().map(|(position, _)| position);
        match similar.find(|position| {
            kept[*position].statement.rule == statement.rule
                || kept[*position].statement.meaning.denies(&statement.meaning)
        }) {
            Some(position) if kept[position].statement.rule == statement.rule => {
                kept[position].merge_evidence(candidate)
            }
            Some(position) => dropped.push(drop_candidate(
                &candidate,
                format!(
                    "the opposite of \"{}\", which ranks higher",
                    kept[position].statement.rule
                ),
            )),
            None => {
                index.insert(kept.len(), &statement.meaning);
                kept.push(candidate);
            }
        }
    }
    kept
}

/// Keeps the first [`MAX_PROPOSALS`] results, counts the rest, and numbers the proposals in display
/// order.
fn select_proposals(mut routed: Vec<RoutingResult>, findings: &mut Findings) {
    let is_bots_only =
        |routed: &RoutingResult| routed.proposals.iter().any(|item| item.seen.is_bots_only());
    routed.sort_by_key(is_bots_only);
    findings.dropped.extend(routed.iter_mut().flat_map(|routed| routed.dropped.drain(..)));
    routed.retain(|routed| !routed.proposals.is_empty());
    let overflow = routed.split_off(MAX_PROPOSALS.min(routed.len()));
    findings.left_out = LeftOut {
        count: overflow.len(),
        bots_only: overflow.iter().filter(|r| is_bots_only(r)).count(),
    };
    findings.proposals = routed.into_iter().flat_map(|routed| routed.proposals).collect();
    findings.proposals.sort_by_key(|item| item.tier);
    let numbers = findings.proposals.iter_mut().filter_map(|item| item.number.as_mut());
    numbers.zip(1..).for_each(|(number, next)| *number = next);
}
