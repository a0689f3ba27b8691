//! The flags of every command that reports findings, and the printing of its report.

use clap::{Args, ValueEnum};

use super::{Context, Outcome};
use crate::base::diagnostic::{Diagnostic, Severity};
use crate::base::error::Result;
use crate::report::findings::{Answer, Policy, Report};

#[derive(Args)]
#[command(next_help_heading = "Report")]
pub struct FindingFlags {
    /// The output format
    #[arg(long, value_enum, default_value = "text", group = "view", default_value_ifs([
        ("json", "true", "json"), ("junit", "true", "junit"), ("sarif", "true", "sarif"),
    ]))]
    format: Format,
    /// Short for `--format json`
    #[arg(long, group = "view")]
    json: bool,
    /// Short for `--format junit`
    #[arg(long, group = "view")]
    junit: bool,
    /// Short for `--format sarif`
    #[arg(long, group = "view")]
    sarif: bool,
    /// Exit 1 if any finding, shown or not, has at least this severity
    #[arg(long, value_enum, value_name = "LEVEL", default_value = "error")]
    fail_on: Level,
    /// Hide findings of a lower severity
    #[arg(long, value_enum, value_name = "LEVEL", default_value = "info")]
    min_severity: Level,
    /// Show at most N findings
    #[arg(long, value_name = "N")]
    max_findings: Option<usize>,
}

#[derive(ValueEnum, Clone, Copy, PartialEq, Eq)]
enum Format {
    Text,
    Markdown,
    Json,
    Junit,
    Sarif,
}

#[derive(ValueEnum, Clone, Copy)]
enum Level {
    None,
    Info,
    Warning,
    Error,
}

impl FindingFlags {
    /// Prints `report` under these flags' policy.
    pub fn print<A: Answer>(&self, context: &Context, report: Report<A>) -> Result<Outcome> {
        let report = Report { policy: self.to_policy(), ..report };
        match self.format {
            Format::Text => context.print(|text| report.write(text)),
            Format::Markdown => context.print_raw(report.markdown()),
            Format::Json => context.print_raw(report.json()),
            Format::Junit => context.print_raw(report.junit()),
            Format::Sarif => context.print_raw(report.sarif()),
        }?;
        Ok(Outcome::from_success(!report.fails()))
    }

    /// Whether a command may print its own JSON document instead of this format.
    pub fn is_text_or_json(&self) -> bool {
        matches!(self.format, Format::Text | Format::Json)
    }

    /// Prints `findings` on stderr, for a command whose stdout is such a document.
    pub fn print_diagnostics(&self, context: &Context, findings: &[Diagnostic]) -> Outcome {
        let report = Report { policy: self.to_policy(), ..Report::new("", &(), findings) };
        if !findings.is_empty() {
            context.print_stderr(|text| report.write(text));
        }
        Outcome::from_success(!report.fails())
    }

    fn to_policy(&self) -> Policy {
        Policy {
            fail_on: self.fail_on.to_severity(),
            min_severity: self.min_severity.to_severity().unwrap_or(Severity::Info),
            max_findings: self.max_findings.unwrap_or(usize::MAX),
        }
    }
}

impl Level {
    fn to_severity(self) -> Option<Severity> {
        match self {
            Self::None => None,
            Self::Info => Some(Severity::Info),
            Self::Warning => Some(Severity::Warning),
            Self::Error => Some(Severity::Error),
        }
    }
}
