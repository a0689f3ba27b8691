//! Proposals as text, a group at a time, and as JSON.

use serde::Serialize;

use super::plan::PlanJson;
use super::{Text, TextStyle};
use crate::analysis::propose::evidence::{Evidence, EvidenceKind};
use crate::analysis::propose::{
    Confirmation, DroppedRule, Findings, LeftOut, MAX_PROPOSALS, Occurrences, Proposal,
    ProposalGroup, Tier,
};
use crate::base::text::format_count;

const MAX_CHANGES: usize = 6;
const MAX_DROPPED_RULES: usize = 10;

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ProposalsJson<'a> {
    proposals: Vec<ProposalJson<'a>>,
    dropped: Vec<DroppedJson<'a>>,
    left_out: LeftOut,
    near_misses: Vec<DroppedJson<'a>>,
    /// What was written, as one run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    plans: Vec<PlanJson<'a>>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct ProposalJson<'a> {
    number: Option<usize>,
    rule: &'a str,
    tier: Tier,
    #[serde(flatten)]
    seen: SeenJson,
    why: &'a str,
    effect: &'a str,
    needs: Option<&'a str>,
    evidence: Vec<Citation<'a>>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct DroppedJson<'a> {
    rule: &'a str,
    reason: &'a str,
    #[serde(flatten)]
    seen: SeenJson,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct SeenJson {
    pull_requests: Vec<u64>,
    times: usize,
    bots_only: bool,
    seen_on: String,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct Citation<'a> {
    id: &'a str,
    kind: EvidenceKind,
    url: Option<&'a str>,
}

/// What `propose --evidence` prints.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct EvidenceJson<'a> {
    pub evidence: &'a [Evidence],
}

impl<'a> ProposalsJson<'a> {
    pub fn new(findings: &'a Findings, plans: Vec<PlanJson<'a>>) -> Self {
        let to_json = |all: &'a [DroppedRule]| {
            all.iter()
                .map(|rule| DroppedJson {
                    rule: &rule.rule,
                    reason: &rule.reason,
                    seen: (&rule.seen).into(),
                })
                .collect()
        };
        Self {
            proposals: findings.proposals.iter().map(ProposalJson::from).collect(),
            dropped: to_json(&findings.dropped),
            left_out: findings.left_out,
            near_misses: to_json(&findings.near_misses),
            plans,
        }
    }
}

impl<'a> From<&'a Proposal> for ProposalJson<'a> {
    fn from(item: &'a Proposal) -> Self {
        let to_citation = |evidence: &'a Evidence| Citation {
            id: &evidence.id,
            kind: evidence.kind,
            url: evidence.url.as_deref(),
        };
        Self {
            number: item.number,
            rule: &item.rule,
            tier: item.tier,
            seen: (&item.seen).into(),
            why: &item.why,
            effect: &item.effect,
            needs: item.needs.as_deref(),
            evidence: item.evidence.iter().map(to_citation).collect(),
        }
    }
}

impl From<&Occurrences> for SeenJson {
    fn from(seen: &Occurrences) -> Self {
        Self {
            pull_requests: seen.pull_requests(),
            times: seen.times,
            bots_only: seen.is_bots_only(),
            seen_on: format_occurrences(seen),
        }
    }
}

/// Writes every group of proposals, without prompting.
pub fn write(text: &mut Text, findings: &Findings) {
    let mut confirmation = Confirmation::new(findings.clone());
    if confirmation.current_group().is_none() {
        text.write_styled_line(TextStyle::Bold, "Nothing to propose.");
        write_dropped_rules(text, findings);
    }
    while let Some(group) = confirmation.current_group() {
        text.end_section();
        write_group(text, &group, findings);
        confirmation.reject_group();
    }
}

pub fn write_group(text: &mut Text, group: &ProposalGroup, findings: &Findings) {
    text.write_paragraph(TextStyle::Bold, "", match group.tier {
        Tier::Verifier => "Verifiers judge each changed file against one rule during review, and cost no context while coding.",
        Tier::Lens => "Lenses judge a whole pull request against one rule during review.",
        Tier::Context => "Context is what agents are told before they start, so each line costs attention in every task.",
        Tier::Lint => "Lints are checked by a tool, for free. They are proposed only: ruleform changes no linter.",
    });
    group.items.iter().for_each(|item| write_item(text, item));
    if !group.near_misses.is_empty() {
        text.end_section();
        text.write_line("  Seen only once. Are these rules of yours?");
    }
    for (near_miss, letter) in group.near_misses.iter().zip('a'..) {
        text.push(format!("   {letter}. {} ", near_miss.rule));
        text.write_styled_line(TextStyle::Dim, format_occurrences(&near_miss.seen));
    }
    if group.is_last {
        write_dropped_rules(text, findings);
    }
}

fn write_item(text: &mut Text, item: &Proposal) {
    text.push(item.number.map_or_else(|| "   -  ".to_owned(), |number| format!("{number:>4}. ")));
    text.push(format!("{} ", item.rule));
    match &item.needs {
        Some(needs) => {
            text.write_styled(TextStyle::Warning, format!("Not applied: it needs {needs}."))
        }
        None => text.write_styled(TextStyle::Accent, &item.effect),
    }
    text.write_styled_line(
        TextStyle::Dim,
        format!(" {}", format_occurrences(&item.seen)).trim_end(),
    );
    if text.is_verbose() {
        text.write_line(format!("      {}", item.why));
        for evidence in &item.evidence {
            text.write_styled_line(
                TextStyle::Dim,
                format!("      {}", evidence.url.as_ref().unwrap_or(&evidence.id)),
            );
        }
    }
}

fn write_dropped_rules(text: &mut Text, findings: &Findings) {
    let Findings { dropped, left_out, .. } = findings;
    if dropped.is_empty() && left_out.count == 0 {
        return;
    }
    text.end_section();
    text.write_styled_line(TextStyle::Bold, "These change nothing.");
    let shown_count = dropped.len().min(text.resolve_limit(MAX_DROPPED_RULES));
    dropped[..shown_count].iter().for_each(|dropped_rule| write_dropped(text, dropped_rule));
    if shown_count < dropped.len() {
        text.write_line(format!(
            "   -  {} more were dropped; --verbose lists them.",
            dropped.len() - shown_count
        ));
    }
    if left_out.count > 0 {
        let (count, bots) = (format_count(left_out.count, "more candidate"), left_out.bots_only);
        text.write_line(format!(
            "   -  Left out past the first {MAX_PROPOSALS}: {count}, {bots} of them bots only."
        ));
    }
}

pub fn write_dropped(text: &mut Text, dropped_rule: &DroppedRule) {
    text.push(format!("   -  {} Dropped: {}.", dropped_rule.rule, dropped_rule.reason));
    text.write_styled_line(
        TextStyle::Dim,
        format!(" {}", format_occurrences(&dropped_rule.seen)).trim_end(),
    );
}

fn format_occurrences(seen: &Occurrences) -> String {
    if seen.changes.is_empty() {
        return String::new();
    }
    let mut names: Vec<_> =
        seen.changes.iter().take(MAX_CHANGES).map(ToString::to_string).collect();
    if seen.changes.len() > MAX_CHANGES {
        names.push(format!("and {} more", seen.changes.len() - MAX_CHANGES));
    }
    let author_note = match (seen.by_bots, seen.by_people) {
        (true, true) => " (from bots and people)",
        (true, false) => " (bots only)",
        (false, _) => "",
    };
    format!("Seen on {}{author_note}.", names.join(", "))
}
