//! Routes each rule to one tier: decides what to add, and which context lines to remove.

use std::collections::BTreeSet;

use super::candidate::{Candidate, ConventionIndex};
use super::evidence::{Evidence, EvidenceKind};
use super::linter::Linter;
use super::statement::Statement;
use super::{DroppedRule, Occurrences, Proposal, ProposalInputs, SourceEdit, Tier, tier};
use crate::format::sentences::split_sentences;

const MISSING_RUNNER: &str = "something that runs checks: `ruleform review` in CI, or an agent's code review (`--code-review`)";
const NO_CODE_REVIEW: &str = "it takes the whole pull request, and code review is not enabled";

pub struct RuleRouter<'a> {
    inputs: &'a ProposalInputs,
    linters: Vec<Linter<'a>>,
}

/// The proposals and dropped rules that one candidate produces.
#[derive(Debug, Default)]
pub struct RoutingResult {
    pub proposals: Vec<Proposal>,
    pub dropped: Vec<DroppedRule>,
}

impl<'a> RuleRouter<'a> {
    pub fn new(inputs: &'a ProposalInputs) -> Self {
        Self { inputs, linters: Linter::detect_all(&inputs.configs) }
    }

    pub fn route_candidate(&self, candidate: &Candidate) -> RoutingResult {
        let mut routed = RoutingResult::default();
        let mut candidate = candidate.clone();
        if let Some(whole) = &candidate.hints.split_from {
            let reason = "a lint or test enforces part of it, so the rest stands alone";
            routed
                .dropped
                .push(DroppedRule { rule: whole.clone(), ..drop_candidate(&candidate, reason) });
        } else if let Some((enforced, rest)) = self.split_enforced_part(&candidate) {
            routed.dropped.push(enforced);
            candidate.statement = rest;
        }
        match self.build_proposals(&candidate) {
            Ok(proposals) => routed.proposals = proposals,
            Err(reason) if candidate.overrules.is_empty() => {
                routed.dropped.push(drop_candidate(&candidate, reason))
            }
            Err(_) => routed.proposals.push(self.propose_correction(&candidate)),
        }
        routed
    }

    fn build_proposals(&self, candidate: &Candidate) -> Result<Vec<Proposal>, String> {
        let find_evidence = |kind| candidate.evidence.iter().find(|evidence| evidence.kind == kind);
        let mut lines = self.filter_editable(&candidate.restated_by);
        lines.retain(|line| !self.inputs.has_link(line));
        if let Some((linter, config)) =
            self.find_enforcing_linter(&candidate.statement, &candidate.list_paths())
        {
            let is_restatement = candidate
                .statement
                .known
                .is_some_and(|known| known.fully_covers(&candidate.statement.meaning));
            let reason = format!("already enforced by {linter} in {config}");
            return if is_restatement {
                self.propose_removal(candidate, &lines, reason)
            } else {
                Err(reason)
            };
        }
        if let Some(check) = find_evidence(EvidenceKind::Check) {
            let reason = format!("already checked by {}", check.id);
            return if self.inputs.has_code_review {
                self.propose_removal(candidate, &lines, reason)
            } else {
                Err(reason)
            };
        }
        let (tier, why) = tier::select_tier(candidate)?;
        let item = Proposal { why, ..build_proposal(candidate, tier, "") };
        match (tier, find_evidence(EvidenceKind::Context)) {
            (Tier::Lint, _) if !candidate.hints.covered_by.is_empty() => self.propose_removal(
                candidate,
                &lines,
                format!("already enforced by {}", candidate.hints.covered_by.join(", ")),
            ),
            (Tier::Lint, line) => Ok(self.propose_lint(candidate, item, line.copied())),
            (Tier::Context, _) if !candidate.overrules.is_empty() => {
                Ok(vec![self.propose_correction(candidate)])
            }
            (Tier::Context, Some(line)) => Err(format!("already in {}", line.id)),
            (Tier::Context, None) => {
                let edits = vec![SourceEdit::Add {
                    globs: self.infer_globs(candidate, tier),
                    covered_by: Vec::new(),
                }];
                Ok(vec![Proposal {
                    effect: "Agents are told before they start.".into(),
                    edits,
                    ..item
                }])
            }
            (Tier::Lens, None) if !self.inputs.has_code_review => Err(NO_CODE_REVIEW.into()),
            (_, Some(line)) if lines.is_empty() => {
                Err(format!("already in {}, which cannot be moved", line.id))
            }
            (Tier::Verifier | Tier::Lens, _) => Ok(self.propose_check(candidate, item, &lines)),
        }
    }

    /// Finds the linter and the config file that already enforce `statement` on `paths`.
    fn find_enforcing_linter(
        &self,
        statement: &Statement,
        paths: &[&str],
    ) -> Option<(&str, &'a str)> {
        let mut linters = self.linters.iter().filter(|linter| linter.reads_any(paths));
        linters
            .find_map(|linter| Some((linter.name, linter.find_enforcing_file(statement.known?)?)))
    }

    /// Splits a sentence with two rules, if a lint enforces exactly one of them.
    fn split_enforced_part(&self, candidate: &Candidate) -> Option<(DroppedRule, Statement)> {
        let (rule, paths) = (&candidate.statement.rule, candidate.list_paths());
        let (first, second) = rule.split_once(", and ")?;
        let (first, second) = (Statement::extract(first)?, Statement::extract(second)?);
        let (enforced, rest) =
            if first.known.is_some() { (first, second) } else { (second, first) };
        let (linter, config) =
            self.find_enforcing_linter(&enforced, &paths).filter(|_| rest.known.is_none())?;
        let reason = format!("already enforced by {linter} in {config}");
        // "Avoid X, and use Y" is one rule with its remedy.
        rest.meaning.choice().is_none().then(|| {
            (DroppedRule { rule: enforced.rule, ..drop_candidate(candidate, reason) }, rest)
        })
    }

    /// Proposes to remove `lines`, which only restate a check.
    fn propose_removal(
        &self,
        candidate: &Candidate,
        lines: &[&Evidence],
        reason: String,
    ) -> Result<Vec<Proposal>, String> {
        if lines.is_empty() {
            return Err(reason);
        }
        let lines = [lines, &self.filter_editable(&candidate.overrules)].concat();
        let effect = format!("Removes {}: it is {reason}.", join_ids(&lines));
        let why = "The context merely restates a check.".into();
        Ok(vec![Proposal {
            why,
            edits: build_removal_edits(&lines),
            ..build_proposal(candidate, Tier::Context, effect)
        }])
    }

    fn propose_lint(
        &self,
        candidate: &Candidate,
        item: Proposal,
        line: Option<&Evidence>,
    ) -> Vec<Proposal> {
        let mut effect = tier::suggest_lint(candidate, &self.linters);
        let context = match line {
            _ if !candidate.overrules.is_empty() => Some(self.propose_correction(candidate)),
            Some(_) => {
                Some(Proposal { number: None, ..build_proposal(candidate, Tier::Context, "") })
            }
            None => None,
        };
        let context =
            context.zip(line.or(candidate.overrules.first().copied())).map(|(context, line)| {
                let note = format!(" The line at {} stays until the lint is enabled.", line.id);
                effect += &note;
                Proposal { effect: (context.effect.clone() + &note).trim().to_owned(), ..context }
            });
        [Proposal { effect, ..item }].into_iter().chain(context).collect()
    }

    fn propose_check(
        &self,
        candidate: &Candidate,
        item: Proposal,
        lines: &[&Evidence],
    ) -> Vec<Proposal> {
        let covered_by = candidate.hints.covered_by.clone();
        let mut effect = match item.tier {
            Tier::Lens => "Review checks each pull request for it".to_owned(),
            _ if covered_by.is_empty() => "Review checks each changed file for it".to_owned(),
            _ => format!("Review passes it as covered by {}", covered_by.join(" and ")),
        };
        let lines = [lines, &self.filter_editable(&candidate.overrules)].concat();
        if !lines.is_empty() {
            effect += &format!(", and {} leaves the context", join_ids(&lines));
        }
        let item = Proposal { effect: effect + ".", ..item };
        if lines.is_empty() || self.inputs.has_code_review {
            let add = SourceEdit::Add { globs: self.infer_globs(candidate, item.tier), covered_by };
            vec![Proposal { edits: [vec![add], build_removal_edits(&lines)].concat(), ..item }]
        } else if candidate.overrules.is_empty() {
            vec![Proposal { needs: Some(MISSING_RUNNER.into()), number: None, ..item }]
        } else {
            vec![self.propose_correction(candidate)]
        }
    }

    /// Proposes to replace the context lines that `candidate` overrules.
    fn propose_correction(&self, candidate: &Candidate) -> Proposal {
        let lines = self.filter_editable(&candidate.overrules);
        let mut edits = build_removal_edits(&lines);
        let is_stated =
            candidate.evidence.iter().any(|evidence| evidence.kind == EvidenceKind::Context);
        if let Some(SourceEdit::Rewrite { text, .. }) = edits.first_mut().filter(|_| !is_stated) {
            text.clone_from(&candidate.statement.rule);
        }
        let effect = format!(
            "{} {}, which says otherwise.",
            if is_stated { "Removes" } else { "Replaces" },
            join_ids(&candidate.overrules)
        );
        let why = "The context disagrees with what the team does.".into();
        let needs = lines
            .is_empty()
            .then(|| "a change in the repository that the line comes from".to_owned());
        Proposal {
            why,
            edits,
            number: needs.is_none().then_some(0),
            needs,
            ..build_proposal(candidate, Tier::Context, effect)
        }
    }

    /// Links each existing verifier that lints wholly enforce, and splits one that they partly do.
    pub fn update_verifiers(&self, conventions: &ConventionIndex) -> Vec<Proposal> {
        let checks = conventions
            .sentences
            .iter()
            .filter(|(evidence, _)| evidence.kind == EvidenceKind::Check);
        let enforced: Vec<_> = checks
            .filter_map(|(line, statement)| {
                let page = self
                    .inputs
                    .find_page(line)
                    .filter(|page| page.is_linkable && page.is_editable)?;
                statement.known.filter(|known| known.fully_covers(&statement.meaning))?;
                let globs: Vec<_> = page.globs.iter().map(String::as_str).collect();
                Some((page, *line, statement, self.find_enforcing_linter(statement, &globs)?.1))
            })
            .collect();
        let pages = enforced.chunk_by(|a, b| a.0.path == b.0.path).map(|found| {
            let (page, _, statement, _) = found[0];
            let lines: Vec<_> = found.iter().map(|(_, line, ..)| *line).collect();
            let covered_by = Vec::from_iter(
                found.iter().map(|(.., config)| config.to_string()).collect::<BTreeSet<_>>(),
            );
            let configs = covered_by.join(", ");
            let (effect, edits) = if lines.len() == split_sentences(&page.text[page.body..]).len() {
                (
                    format!("{} passes without a judge while {configs} is unchanged.", page.path),
                    vec![SourceEdit::Link { path: page.path.clone(), covered_by }],
                )
            } else {
                (
                    format!(
                        "Splits {} off, since {configs} enforces it; the rest is still judged.",
                        join_ids(&lines)
                    ),
                    build_removal_edits(&lines),
                )
            };
            Proposal {
                rule: statement.rule.clone(),
                tier: Tier::Verifier,
                why: "A lint enforces it.".into(),
                effect,
                needs: None,
                number: Some(0),
                seen: Occurrences::default(),
                evidence: lines.into_iter().cloned().collect(),
                edits,
            }
        });
        pages.collect()
    }

    /// Whether a context sentence does no more than repeat what a lint enforces.
    pub fn is_redundant(&self, line: &Evidence, statement: &Statement) -> bool {
        let globs: Vec<_> = self
            .inputs
            .find_page(line)
            .iter()
            .flat_map(|page| &page.globs)
            .map(String::as_str)
            .collect();
        statement.known.is_some_and(|known| known.fully_covers(&statement.meaning))
            && self.find_enforcing_linter(statement, &globs).is_some()
    }

    /// A moved rule keeps its scope. A new rule is scoped to the file types in which it was
    /// violated.
    fn infer_globs(&self, candidate: &Candidate, tier: Tier) -> Vec<String> {
        if let Some(globs) = &candidate.hints.globs {
            return globs.clone();
        }
        let pages: Vec<_> =
            candidate.restated_by.iter().filter_map(|line| self.inputs.find_page(line)).collect();
        let paths = candidate.list_paths();
        let globs: Option<BTreeSet<String>> = if !pages.is_empty() {
            let are_scoped = pages.iter().all(|page| !page.globs.is_empty());
            are_scoped.then(|| pages.iter().flat_map(|page| page.globs.clone()).collect())
        } else if paths.len() < candidate.list_occurrences().count() {
            None
        } else if candidate.list_occurrences().all(|e| e.derived_rule.is_some()) {
            paths
                .iter()
                .map(|path| {
                    (!path.contains(['*', '?', '[', '{', ',', '!', '\\'])).then(|| path.to_string())
                })
                .collect()
        } else {
            let extension = |path: &&str| {
                Some(path.rsplit_once('.')?.1)
                    .filter(|e| e.chars().all(char::is_alphanumeric))
                    .map(|e| format!("**/*.{e}"))
            };
            paths.iter().map(extension).collect::<Option<_>>().filter(|_| tier == Tier::Verifier)
        };
        globs.unwrap_or_default().into_iter().collect()
    }

    fn filter_editable<'e>(&self, lines: &[&'e Evidence]) -> Vec<&'e Evidence> {
        lines
            .iter()
            .copied()
            .filter(|line| self.inputs.find_page(line).is_some_and(|page| page.is_editable))
            .collect()
    }
}

fn build_proposal(candidate: &Candidate, tier: Tier, effect: impl Into<String>) -> Proposal {
    Proposal {
        rule: candidate.statement.rule.clone(),
        tier,
        why: tier::describe_tier(tier).into(),
        effect: effect.into(),
        needs: None,
        number: Some(0),
        seen: candidate.count_occurrences(),
        evidence: candidate.evidence.iter().copied().cloned().collect(),
        edits: Vec::new(),
    }
}

pub fn drop_candidate(candidate: &Candidate, reason: impl Into<String>) -> DroppedRule {
    DroppedRule {
        rule: candidate.statement.rule.clone(),
        reason: reason.into(),
        seen: candidate.count_occurrences(),
    }
}

fn build_removal_edits(lines: &[&Evidence]) -> Vec<SourceEdit> {
    let removal = |line: &&Evidence| {
        Some(SourceEdit::Rewrite {
            path: line.path.clone()?,
            range: line.range.clone(),
            text: String::new(),
        })
    };
    lines.iter().filter_map(removal).collect()
}

fn join_ids(lines: &[&Evidence]) -> String {
    lines.iter().map(|line| line.id.as_str()).collect::<Vec<_>>().join(" and ")
}
