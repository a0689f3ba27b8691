//! Reads the candidates that the user's agent wrote. The same thresholds apply as to extracted
//! ones.

use std::collections::HashMap;

use serde::Deserialize;

use super::candidate::{Candidate, ConventionIndex};
use super::evidence::{Evidence, EvidenceKind};
use super::statement::{MAX_RULE_BYTES, Statement};
use super::{AgentHints, Tier};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::base::error::Result;
use crate::base::path::ProjectPath;
use crate::base::text::collapse_whitespace;
use crate::format::glob::Scope;
use crate::format::sentences::split_sentences;

/// A `--candidates` file.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SuppliedCandidates {
    #[serde(skip)]
    name: String,
    candidates: Vec<CandidateEntry>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct CandidateEntry {
    rule: String,
    /// Ids or URLs from `propose --evidence`.
    evidence: Vec<String>,
    tier: Option<Tier>,
    why: Option<String>,
    globs: Option<Vec<String>>,
    #[serde(default)]
    covered_by: Vec<ProjectPath>,
    /// The part of the rule that `covered_by` does not enforce.
    uncovered: Option<String>,
}

impl SuppliedCandidates {
    /// `exists` tells whether a path is a file of the project.
    pub fn parse(name: &str, json: &str, exists: impl Fn(&ProjectPath) -> bool) -> Result<Self> {
        let supplied: Self = serde_json::from_str(json)
            .map_err(|error| report_invalid_candidates(name, error.to_string()))?;
        let errors = supplied
            .candidates
            .iter()
            .filter_map(|entry| Some(report_invalid_candidates(name, entry.find_error(&exists)?)));
        let errors: Vec<_> = errors.collect();
        if errors.is_empty() {
            Ok(Self { name: name.to_owned(), ..supplied })
        } else {
            Err(errors.into())
        }
    }

    pub(super) fn build_candidates<'a>(
        &self,
        evidence: &'a [Evidence],
        conventions: &ConventionIndex<'a>,
    ) -> Result<Vec<Candidate<'a>>> {
        let by_url = evidence.iter().filter_map(|item| Some((item.url.as_deref()?, item)));
        let known: HashMap<_, _> =
            by_url.chain(evidence.iter().map(|item| (item.id.as_str(), item))).collect();
        let cited = self.candidates.iter().flat_map(|entry| &entry.evidence);
        let unknown = cited.filter(|id| !known.contains_key(id.as_str())).map(|id| {
            Diagnostic::error(
                DiagnosticCode::UnknownEvidence,
                format!("a candidate cites `{id}`, which is not in the evidence"),
            )
            .at(Location::file(&self.name))
            .help("cite an `id` from `ruleform propose --evidence`, run with the same flags")
        });
        let unknown: Vec<_> = unknown.collect();
        if !unknown.is_empty() {
            return Err(unknown.into());
        }
        let cited =
            |entry: &CandidateEntry| entry.evidence.iter().map(|id| known[id.as_str()]).collect();
        Ok(self
            .candidates
            .iter()
            .map(|entry| entry.build_candidate(cited(entry), conventions))
            .collect())
    }
}

impl CandidateEntry {
    fn find_error(&self, exists: impl Fn(&ProjectPath) -> bool) -> Option<String> {
        let is_one_sentence =
            |rule: &&String| rule.len() <= MAX_RULE_BYTES && split_sentences(rule).len() == 1;
        let mut rules = std::iter::once(&self.rule).chain(&self.uncovered);
        if let Some(rule) = rules.find(|rule| !is_one_sentence(rule)) {
            let start = &rule[..rule.floor_char_boundary(60)];
            return Some(format!(
                "\"{start}\" is not one sentence of at most {MAX_RULE_BYTES} bytes"
            ));
        }
        let bad_glob = Scope::parse(self.globs.iter().flatten().map(String::as_str)).err();
        let missing = self.covered_by.iter().find(|path| !exists(path));
        missing
            .map(|path| format!("`covered_by` names {path}, which is not a file in the project"))
            .or(bad_glob.map(|error| error.to_string()))
    }

    fn build_candidate<'a>(
        &self,
        cited: Vec<&'a Evidence>,
        conventions: &ConventionIndex<'a>,
    ) -> Candidate<'a> {
        let statement = Statement::from_rule(self.uncovered.as_ref().unwrap_or(&self.rule));
        let lines = cited.iter().copied().filter(|evidence| evidence.kind == EvidenceKind::Context);
        let is_opposite = |line: &&Evidence| {
            let said = Statement::from_rule(&line.text).meaning;
            said.similarity(&statement.meaning) > 0.0 && said.opposes(&statement.meaning)
        };
        let (opposed, lines): (Vec<_>, Vec<_>) = lines.partition(is_opposite);
        let cited = cited.into_iter().filter(|evidence| !opposed.contains(evidence)).collect();
        let mut candidate = conventions.build_candidate(statement, cited);
        // The agent can identify a paraphrase that shares no word with the rule.
        candidate.restated_by.retain(|line| !lines.contains(line));
        candidate.restated_by.extend(lines);
        candidate.overrules.retain(|line| !opposed.contains(line));
        candidate.overrules.extend(opposed);
        let covered_by = self.covered_by.iter().filter(|_| self.uncovered.is_none());
        candidate.hints = AgentHints {
            tier: self.tier,
            why: self.why.as_deref().map(collapse_whitespace),
            globs: self.globs.clone(),
            covered_by: covered_by.map(ToString::to_string).collect(),
            split_from: self.uncovered.as_ref().map(|_| collapse_whitespace(&self.rule)),
        };
        candidate
    }
}

fn report_invalid_candidates(name: &str, message: String) -> Diagnostic {
    Diagnostic::error(DiagnosticCode::InvalidCandidates, message)
        .at(Location::file(name))
        .help(r#"write {"candidates": [{"rule": "One sentence.", "evidence": ["comment:1"]}]}"#)
}
