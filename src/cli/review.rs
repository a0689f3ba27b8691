//! `ruleform review`.

use std::env;
use std::time::Duration;

use super::context::NonInteractive;
use super::findings::FindingFlags;
use super::{Context, Outcome, loading, progress};
use crate::analysis::review::{CheckStatus, Judge, ReviewPlan};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode};
use crate::base::error::Result;
use crate::base::text::format_count;
use crate::report::findings::Report;
use crate::report::review::list_passed_checks;
use crate::system::walk::Disk;

/// Run the verifiers and lenses on a change, through your judge
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  ruleform review --base main --judge 'claude -p'\n  ruleform review --try --judge 'claude -p'"
)]
pub struct Review {
    /// Review what has changed since this revision
    #[arg(long, value_name = "REV", required_unless_present = "trial", conflicts_with = "trial")]
    base: Option<String>,
    /// Try these checks, or the uncommitted ones, on three files and the change they came from
    #[arg(long = "try", value_name = "CHECK", num_args = 0..)]
    trial: Option<Vec<String>>,
    /// The shell command that reads a prompt on stdin and prints a verdict; else RULEFORM_JUDGE
    #[arg(long, value_name = "COMMAND")]
    judge: Option<String>,
    /// The timeout for one call of the judge
    #[arg(long, value_name = "SECONDS", default_value_t = 120, value_parser = clap::value_parser!(u64).range(1..))]
    timeout: u64,
    /// The maximum number of concurrent calls
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u8).range(1..))]
    jobs: u8,
    /// With --try, skip the confirmation prompt
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    report: FindingFlags,
}

impl Review {
    pub fn run(self, context: &Context) -> Result<Outcome> {
        let project = loading::open_project(context)?;
        let (loaded, disk) =
            (loading::load_project(context, &project)?, Disk::open(project.root())?);
        let review_plan = match &self.base {
            Some(base) => ReviewPlan::for_change(&disk, &loaded, base)?,
            None => ReviewPlan::for_trial(&disk, &loaded, &self.trial.unwrap_or_default())?,
        };
        let command = self
            .judge
            .or_else(|| env::var("RULEFORM_JUDGE").ok())
            .filter(|command| !command.trim().is_empty());
        let (timeout, working_directory) = (Duration::from_secs(self.timeout), env::current_dir()?);
        let judge = command.map(|command| Judge { command, timeout, working_directory });
        if !context.is_quiet() {
            context.print_stderr(|text| {
                text.write_line(format!(
                    "This takes {}.",
                    format_count(review_plan.calls.len(), "judge call")
                ))
            });
        }
        if self.base.is_none() && judge.is_some() && !self.yes {
            context.confirm("Run the judge?", NonInteractive::Proceed)?;
        }
        progress::set_activity("Judging");
        let review = review_plan.run_checks(judge.as_ref(), self.jobs.into())?;
        let report = Report {
            passed: &list_passed_checks(&review),
            ..Report::new("review", &review, &review.findings)
        };
        let outcome = self.report.print(context, report)?;
        // No `--fail-on` turns a missing verdict into a pass.
        match review.results.iter().filter(|result| result.status == CheckStatus::Error).count() {
            0 => Ok(outcome),
            count => Err(Diagnostic::error(
                DiagnosticCode::ReviewIncomplete,
                format!("{} gave no verdict", format_count(count, "judge call")),
            )
            .help("fix the `--judge` command or raise `--timeout`, then run the review again")
            .into()),
        }
    }
}
