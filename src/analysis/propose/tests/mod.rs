//! Each rule of `propose` as a test, on evidence built in memory.

mod accuracy;
mod confirmation;
mod routing;
mod selection;

use super::evidence::{ChangeId, ConfigFile, Evidence, EvidenceKind, MarkdownFile};
use super::{Findings, ProposalInputs, Proposer, SuppliedCandidates, Tier};

const ESLINT: (&str, &str) = (".eslintrc.json", r#"{"rules": {"no-console": "error"}}"#);
const WRAP: &str = "Wrap errors with context.";

#[derive(Default)]
struct Fixture {
    comments: Vec<Evidence>,
    configs: Vec<ConfigFile>,
    pages: Vec<MarkdownFile>,
    has_code_review: bool,
}

impl Fixture {
    /// Adds a comment by a person with `text` to each of `pull_requests`.
    fn with_comments(mut self, text: &str, pull_requests: &[u64]) -> Self {
        for number in pull_requests {
            let comment = Evidence::new(
                EvidenceKind::Comment,
                format!("comment:{}", self.comments.len()),
                text,
            );
            self.comments
                .push(Evidence { change: Some(ChangeId::PullRequest(*number)), ..comment });
        }
        self
    }

    fn with_bot_comments(self, text: &str, pull_requests: &[u64]) -> Self {
        let mut fixture = self.with_comments(text, pull_requests);
        fixture
            .comments
            .iter_mut()
            .rev()
            .take(pull_requests.len())
            .for_each(|comment| comment.bot = true);
        fixture
    }

    fn with_config(mut self, (path, text): (&str, &str)) -> Self {
        self.configs.push(ConfigFile { path: path.into(), text: text.into() });
        self
    }

    fn with_page(mut self, kind: EvidenceKind, path: &str, text: &str) -> Self {
        self.pages.push(MarkdownFile {
            is_linkable: kind == EvidenceKind::Check,
            ..MarkdownFile::new(kind, path, text)
        });
        self
    }

    fn with_context(self, text: &str) -> Self {
        self.with_page(EvidenceKind::Context, "a.md", text)
    }

    fn with_code_review(self) -> Self {
        Self { has_code_review: true, ..self }
    }

    fn into_inputs(self) -> ProposalInputs {
        let inputs = ProposalInputs::new(self.comments, self.configs, self.pages);
        ProposalInputs { has_code_review: inputs.has_code_review || self.has_code_review, ..inputs }
    }

    fn into_findings(self) -> Findings {
        Proposer::new(&self.into_inputs()).compute_findings(None).unwrap()
    }

    fn route_supplied(self, candidates: serde_json::Value) -> crate::base::error::Result<Findings> {
        let json = serde_json::json!({"candidates": candidates}).to_string();
        let supplied = SuppliedCandidates::parse("c.json", &json, |path| path.as_str() != "gone")?;
        Proposer::new(&self.into_inputs()).compute_findings(Some(&supplied))
    }
}

fn new_fixture() -> Fixture {
    Fixture::default()
}

fn list_rules(findings: &Findings) -> Vec<&str> {
    findings.proposals.iter().map(|item| item.rule.as_str()).collect()
}

fn list_tiers(findings: &Findings) -> Vec<Tier> {
    findings.proposals.iter().map(|item| item.tier).collect()
}

fn list_reasons(findings: &Findings) -> Vec<&str> {
    findings.dropped.iter().map(|decision| decision.reason.as_str()).collect()
}
