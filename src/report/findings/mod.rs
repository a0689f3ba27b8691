//! Findings as text, Markdown, JSON, JUnit and SARIF. A finding is a [`Diagnostic`].
//!
//! Only the text format quotes source lines. The others contain paths and line numbers, so they can
//! be shared.

mod junit;
mod sarif;

use serde::Serialize;

use super::diagnostics::DiagnosticJson;
use super::{Page, Text, TextStyle, diagnostics};
use crate::base::diagnostic::{Diagnostic, Location, Severity};
use crate::base::text::format_count;

/// A command's result apart from its findings. `()` is the empty result.
pub trait Answer: Serialize {
    fn page(&self) -> Page;

    /// Whether the page already presents the findings with this code.
    fn shows(&self, _code: &str) -> bool {
        false
    }
}

/// Which findings fail a command, and which are shown.
#[derive(Clone, Copy, Debug)]
pub struct Policy {
    /// `None` never fails.
    pub fail_on: Option<Severity>,
    pub min_severity: Severity,
    pub max_findings: usize,
}

/// One command's result, ready to be shown in any format.
#[derive(Debug)]
pub struct Report<'a, A> {
    pub command: &'a str,
    pub answer: &'a A,
    /// In the order in which to show them.
    pub findings: &'a [Diagnostic],
    /// The names of checks that found nothing, which JUnit lists as passed.
    pub passed: &'a [String],
    pub policy: Policy,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ReportJson<'a, A> {
    command: &'a str,
    #[serde(flatten)]
    answer: &'a A,
    summary: Summary,
    findings: Vec<DiagnosticJson<'a>>,
}

/// Counts of all findings, shown or not.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct Summary {
    errors: usize,
    warnings: usize,
    infos: usize,
    hidden: usize,
    failed: bool,
}

impl Answer for () {
    fn page(&self) -> Page {
        Page::default()
    }
}

impl Default for Policy {
    fn default() -> Self {
        let fail_on = Some(Severity::Error);
        Self { fail_on, min_severity: Severity::Info, max_findings: usize::MAX }
    }
}

impl Policy {
    fn fails(&self, finding: &Diagnostic) -> bool {
        self.fail_on.is_some_and(|threshold| finding.severity >= threshold)
    }
}

impl<'a, A: Answer> Report<'a, A> {
    pub fn new(command: &'a str, answer: &'a A, findings: &'a [Diagnostic]) -> Self {
        Self { command, answer, findings, passed: &[], policy: Policy::default() }
    }

    /// Whether any finding, shown or not, reaches the `fail_on` severity.
    pub fn fails(&self) -> bool {
        self.findings.iter().any(|finding| self.policy.fails(finding))
    }

    pub fn write(&self, text: &mut Text) {
        let page = self.answer.page();
        page.write(text);
        text.end_section();
        let findings =
            self.select_visible(false).filter(|finding| !self.answer.shows(finding.code));
        let (infos, others): (Vec<_>, Vec<_>) =
            findings.partition(|finding| finding.severity == Severity::Info);
        others.into_iter().for_each(|finding| diagnostics::write_diagnostic(text, finding));
        // There can be hundreds of info findings, so only the first few of each code are written.
        diagnostics::write(text, infos);
        if !self.findings.is_empty() || page.is_empty() {
            text.end_section();
            text.write_styled_line(
                if self.fails() { TextStyle::Error } else { TextStyle::Bold },
                self.format_counts(),
            );
        }
    }

    pub fn markdown(&self) -> String {
        let mut page = self.answer.page();
        page.add_heading("Findings");
        page.add_table(COLUMNS, self.select_visible(false).map(format_row));
        page.add_paragraph(self.format_counts());
        format!("## ruleform {}\n\n{}\n", self.command, page.to_markdown().trim_end())
    }

    pub fn json(&self) -> String {
        let findings = self.select_visible(false).map(Into::into).collect();
        let (command, answer) = (self.command, self.answer);
        super::format_report_json(&ReportJson {
            command,
            answer,
            summary: self.build_summary(),
            findings,
        })
    }

    pub fn junit(&self) -> String {
        let cases = self.select_visible(true).map(|finding| (finding, self.policy.fails(finding)));
        junit::format_report(self.command, &cases.collect::<Vec<_>>(), self.passed)
    }

    pub fn sarif(&self) -> String {
        sarif::format_report(&self.select_visible(true).collect::<Vec<_>>())
    }

    /// Applies the display limits. With `includes_failures`, for CI formats, no failure is hidden.
    fn select_visible(&self, includes_failures: bool) -> impl Iterator<Item = &'a Diagnostic> {
        let (policy, mut remaining) = (self.policy, self.policy.max_findings);
        self.findings.iter().filter(move |finding| {
            let is_visible = finding.severity >= policy.min_severity && remaining > 0;
            remaining -= usize::from(is_visible);
            is_visible || (includes_failures && policy.fails(finding))
        })
    }

    fn build_summary(&self) -> Summary {
        let count =
            |severity| self.findings.iter().filter(|finding| finding.severity == severity).count();
        Summary {
            errors: count(Severity::Error),
            warnings: count(Severity::Warning),
            infos: count(Severity::Info),
            hidden: self.findings.len() - self.select_visible(false).count(),
            failed: self.fails(),
        }
    }

    fn format_counts(&self) -> String {
        let Summary { errors, warnings, infos, hidden, .. } = self.build_summary();
        let counts = [(errors, "error"), (warnings, "warning"), (infos, "info finding")];
        let counts: Vec<_> = counts
            .iter()
            .filter(|count| count.0 > 0)
            .map(|count| format_count(count.0, count.1))
            .collect();
        match (counts.join(", "), hidden) {
            (counts, _) if counts.is_empty() => "No findings.".into(),
            (counts, 0) => format!("{counts}."),
            (counts, _) => format!("{counts}; {hidden} not shown."),
        }
    }
}

pub(super) const COLUMNS: [&str; 4] = ["Severity", "Code", "Where", "Finding"];

pub(super) fn format_row(finding: &Diagnostic) -> [String; 4] {
    let (severity, code) = (format_severity(finding.severity).into(), finding.code.into());
    [severity, code, format_locations(finding).join(", "), finding.message.clone()]
}

fn format_severity(severity: Severity) -> &'static str {
    match severity {
        Severity::Info => "info",
        Severity::Warning => "warning",
        Severity::Error => "error",
    }
}

fn format_locations(finding: &Diagnostic) -> Vec<String> {
    let format_location = |Location { path, excerpt }: &Location| match excerpt {
        Some(excerpt) => format!("{path}:{}", excerpt.line),
        None => path.clone(),
    };
    finding.labels.iter().map(|label| format_location(&label.location)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::diagnostic::DiagnosticCode;

    #[test]
    fn hidden_failure_fails_and_appears_in_ci_formats() {
        let location = Location::span("a b.md", "one\nPRIVATE words", 4..11);
        let findings = [
            Diagnostic::warning(DiagnosticCode::DeadGlob, "shown").at(location.clone()),
            Diagnostic::warning(DiagnosticCode::NotLoaded, "hidden"),
            Diagnostic::error(DiagnosticCode::OverBudget, "<fails> & \u{1}").at(location),
        ];
        let policy = Policy { max_findings: 1, ..Policy::default() };
        let report = Report { policy, ..Report::new("lint", &(), &findings) };
        assert!(report.fails());
        let views = [report.markdown(), report.json(), report.junit(), report.sarif()];
        let contains_word = |word| views.each_ref().map(|view| view.contains(word));
        assert_eq!(contains_word("dead-glob"), [true; 4]);
        assert_eq!(contains_word("not-loaded"), [false; 4]);
        assert_eq!(contains_word("over-budget"), [false, false, true, true]);
        assert_eq!(contains_word("PRIVATE"), [false; 4]);
        assert!(views[0].ends_with("1 error, 2 warnings; 2 not shown.\n"));
        assert!(views[2].contains("message=\"&lt;fails&gt; &amp; \u{fffd}\""));
        assert!(views[3].contains("\"uri\": \"a%20b.md\""));
    }
}
