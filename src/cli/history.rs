//! `ruleform undo` and `ruleform history`.

use super::context::NonInteractive;
use super::format::{Format, FormatFlags};
use super::mutation::{
    DRY_RUN_MESSAGE, Mutation, MutationFlags, MutationOptions, MutationStatus, resolve_dry_run,
    run_mutation,
};
use super::plan_mutation::PlanMutation;
use super::{Context, Outcome, loading};
use crate::base::error::Result;
use crate::base::text::format_count;
use crate::project::plan::UndoOptions;
use crate::project::{Project, ProjectLock};
use crate::report::history as view;
use crate::report::history::HistoryJson;

/// Restore the files that the last run changed, byte for byte
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  ruleform undo\n  ruleform undo 12 --yes")]
pub struct Undo {
    /// A number from `ruleform history`; by default, the last run that is not undone
    run: Option<i64>,
    /// Also replace files that have changed since that run
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    flags: MutationFlags,
}

/// List the runs that can be undone
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  ruleform history --verbose\n  ruleform history --clear")]
pub struct History {
    /// Delete every run and its backups, even of files that were forced or taken over
    #[arg(long)]
    clear: bool,
    /// Skip the confirmation prompt
    #[arg(short, long, requires = "clear")]
    yes: bool,
    #[command(flatten)]
    format: FormatFlags,
}

impl Undo {
    pub fn run(self, context: &Context) -> Result<Outcome> {
        let project = loading::open_project(context)?;
        run_mutation(context, &project, self.flags.resolve_options(context, &project), || {
            let plan = project.plan_undo(&UndoOptions { run: self.run, force: self.force })?;
            Ok(Box::new(PlanMutation::new(
                project.clone(),
                plan,
                self.flags,
                NonInteractive::Refuse,
            )))
        })
    }
}

impl History {
    pub fn run(self, context: &Context) -> Result<Outcome> {
        let project = loading::open_project(context)?;
        if self.clear {
            let options = MutationOptions::new(resolve_dry_run(context, &project, false), self.yes);
            run_mutation(context, &project, options, || {
                Ok(Box::new(ClearHistoryMutation { project: &project, cleared_count: 0 }))
            })?;
        }
        let runs = project.history()?;
        match self.format.get() {
            Format::Text if self.clear => {}
            Format::Text => context.print(|text| view::write(text, &runs))?,
            Format::Json => context.print_json(&HistoryJson::new(&runs))?,
        }
        Ok(Outcome::Success)
    }
}

struct ClearHistoryMutation<'a> {
    project: &'a Project,
    cleared_count: usize,
}

impl Mutation for ClearHistoryMutation<'_> {
    fn is_applicable(&self) -> bool {
        true
    }

    fn get_confirmation(&self) -> Option<(&'static str, NonInteractive)> {
        Some((
            "Delete every run from the history? None can be undone afterwards.",
            NonInteractive::Refuse,
        ))
    }

    fn apply(&mut self, lock: &ProjectLock) -> Result<()> {
        self.cleared_count = self.project.clear_history(lock)?;
        Ok(())
    }

    fn print_report(&mut self, context: &Context, status: MutationStatus) -> Result<Outcome> {
        context.print_stderr(|text| match status {
            MutationStatus::DryRun => text.write_line(DRY_RUN_MESSAGE),
            _ => text.write_line(format!("Cleared {}.", format_count(self.cleared_count, "run"))),
        });
        Ok(Outcome::Success)
    }
}
