//! The table of `review`'s checks and verdicts.

use super::Page;
use super::findings::Answer;
use crate::analysis::review::{CheckResult, CheckStatus, Review};

impl Answer for Review {
    fn page(&self) -> Page {
        let mut page = Page::default();
        let row = |result: &CheckResult| {
            [format_status(result.status).into(), result.check.clone(), result.subject.clone()]
        };
        page.add_table(["Result", "Check", "On"], self.results.iter().map(row));
        if self.results.is_empty() {
            page.add_paragraph("No check applies.");
        }
        page
    }
}

/// The test cases that JUnit lists as passed.
pub fn list_passed_checks(review: &Review) -> Vec<String> {
    let passed = review
        .results
        .iter()
        .filter(|result| matches!(result.status, CheckStatus::Pass | CheckStatus::Covered));
    passed
        .map(|result| {
            format!("{}: {} ({})", result.check, result.subject, format_status(result.status))
        })
        .collect()
}

fn format_status(status: CheckStatus) -> &'static str {
    match status {
        CheckStatus::Pass => "pass",
        CheckStatus::Covered => "covered",
        CheckStatus::Fail => "fail",
        CheckStatus::Error => "error",
    }
}
