//! The results of `propose`: proposals, dropped rules and the count of omitted candidates.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::evidence::{ChangeId, Evidence};

/// In the order in which the groups are confirmed. Routing tries `lint` first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Tier {
    Verifier,
    Lens,
    Context,
    Lint,
}

#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// Sorted by tier, then by rank.
    pub proposals: Vec<Proposal>,
    pub dropped: Vec<DroppedRule>,
    pub left_out: LeftOut,
    /// Rules with one occurrence, which the user may confirm as team rules.
    pub near_misses: Vec<DroppedRule>,
}

#[derive(Clone, Debug)]
pub struct Proposal {
    pub rule: String,
    pub tier: Tier,
    /// The reason for `tier`.
    pub why: String,
    /// The effect of accepting the proposal.
    pub effect: String,
    /// The prerequisite that prevents applying the proposal.
    pub needs: Option<String>,
    /// `None` if the proposal is informational and needs no confirmation.
    pub number: Option<usize>,
    pub seen: Occurrences,
    pub evidence: Vec<Evidence>,
    pub edits: Vec<SourceEdit>,
}

/// A change to the sources.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SourceEdit {
    /// A new check or rule, as the proposal's tier says.
    Add { globs: Vec<String>, covered_by: Vec<String> },
    /// Replaces a sentence with `text`. An empty `text` removes the sentence.
    Rewrite { path: String, range: Range<usize>, text: String },
    /// Gives an existing verifier its `covered_by`.
    Link { path: String, covered_by: Vec<String> },
}

/// A candidate that leads to no edit, with the reason.
#[derive(Clone, Debug)]
pub struct DroppedRule {
    pub rule: String,
    pub reason: String,
    pub seen: Occurrences,
}

/// The number of candidates beyond the limit on proposals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct LeftOut {
    pub count: usize,
    pub bots_only: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Occurrences {
    pub times: usize,
    pub changes: Vec<ChangeId>,
    pub by_bots: bool,
    pub by_people: bool,
}

/// The optional keys of a candidate in a `--candidates` file.
#[derive(Clone, Debug, Default)]
pub struct AgentHints {
    pub tier: Option<Tier>,
    pub why: Option<String>,
    pub globs: Option<Vec<String>>,
    /// The lint configs or tests that wholly enforce it.
    pub covered_by: Vec<String>,
    /// The original rule, if a lint or test enforces part of it and this candidate is the rest.
    pub split_from: Option<String>,
}

impl Occurrences {
    pub fn is_bots_only(&self) -> bool {
        self.by_bots && !self.by_people
    }

    pub fn pull_requests(&self) -> Vec<u64> {
        let numbers = self.changes.iter().filter_map(|change| match change {
            ChangeId::PullRequest(number) => Some(*number),
            _ => None,
        });
        numbers.collect()
    }
}
