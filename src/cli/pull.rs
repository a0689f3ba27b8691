//! `ruleform pull`.

use super::context::NonInteractive;
use super::format::{Format, FormatFlags};
use super::mutation::{Mutation, MutationOptions, MutationStatus, resolve_dry_run, run_mutation};
use super::{Context, Outcome, loading};
use crate::base::diagnostic::Diagnostic;
use crate::base::error::Result;
use crate::project::plan::Plan;
use crate::project::{Project, ProjectLock};
use crate::report::layers::{PullJson, write_pull};
use crate::source::{self, PullRequest};

/// Fetch the git sources at their pins, or move the pins
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  ruleform pull\n  ruleform pull --update --source org")]
pub struct Pull {
    /// Move each pin to the newest commit of its branch, and show what changed
    #[arg(long)]
    update: bool,
    /// Only this source; repeat it, or give a comma list
    #[arg(long = "source", value_name = "NAME", value_delimiter = ',')]
    sources: Vec<String>,
    /// Disabled sources too
    #[arg(long)]
    all: bool,
    /// Show what would change, without updating the pins
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    format: FormatFlags,
}

impl Pull {
    pub fn run(self, context: &Context) -> Result<Outcome> {
        let project = loading::open_project(context)?;
        let options = MutationOptions::new(resolve_dry_run(context, &project, self.dry_run), true);
        run_mutation(context, &project, options, || {
            let (update, names) = (self.update, &self.sources);
            let (pull, plan) =
                project.plan_pull(PullRequest { update, names, includes_disabled: self.all })?;
            Ok(Box::new(PullMutation { project: &project, pull, plan, format: self.format.get() }))
        })
    }
}

/// Writes the new pins.
struct PullMutation<'a> {
    project: &'a Project,
    pull: source::Pull,
    plan: Plan,
    format: Format,
}

impl Mutation for PullMutation<'_> {
    fn get_warnings(&self) -> &[Diagnostic] {
        &self.plan.warnings
    }

    fn is_applicable(&self) -> bool {
        self.pull.pins.is_some()
    }

    fn get_confirmation(&self) -> Option<(&'static str, NonInteractive)> {
        None
    }

    fn apply(&mut self, lock: &ProjectLock) -> Result<()> {
        self.project.apply(lock, &self.plan).map(drop)
    }

    fn print_report(&mut self, context: &Context, status: MutationStatus) -> Result<Outcome> {
        if !status.is_applied() {
            self.pull.pins = None;
        }
        match self.format {
            Format::Json => context.print_json(&PullJson::new(&self.pull))?,
            Format::Text if context.is_quiet() => {}
            Format::Text => context.print(|text| write_pull(text, &self.pull))?,
        }
        Ok(Outcome::Success)
    }
}
