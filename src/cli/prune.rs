//! `ruleform prune` and `ruleform destroy`: the commands that only delete.

use super::context::NonInteractive;
use super::loading::TargetFlags;
use super::mutation::MutationFlags;
use super::plan_mutation::sync_outputs;
use super::{Context, Outcome, loading};
use crate::base::error::Result;
use crate::project::plan::{Goal, PlanOptions};

/// Remove what no longer has a source, and nothing else
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ruleform prune --dry-run")]
pub struct Prune {
    #[command(flatten)]
    removal: RemovalFlags,
}

/// Remove everything that ruleform wrote; the sources stay
#[derive(clap::Args)]
#[command(
    visible_alias = "clean",
    after_help = "Example:\n  ruleform destroy --target cursor --yes"
)]
pub struct Destroy {
    /// Has no effect: the history is always kept
    #[arg(long, hide = true)]
    keep_backups: bool,
    #[command(flatten)]
    removal: RemovalFlags,
}

#[derive(clap::Args)]
struct RemovalFlags {
    /// Also remove files that were edited by hand; `undo` restores them
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    targets: TargetFlags,
    #[command(flatten)]
    flags: MutationFlags,
}

impl Prune {
    pub fn run(self, context: &Context) -> Result<Outcome> {
        self.removal.run(context, Goal::Prune, NonInteractive::Proceed)
    }
}

impl Destroy {
    pub fn run(self, context: &Context) -> Result<Outcome> {
        self.removal.run(context, Goal::Destroy, NonInteractive::Refuse)
    }
}

impl RemovalFlags {
    fn run(
        self,
        context: &Context,
        goal: Goal,
        non_interactive: NonInteractive,
    ) -> Result<Outcome> {
        let project = loading::open_project(context)?;
        let options = PlanOptions { goal, force: self.force, ..self.targets.to_options() };
        sync_outputs(context, &project, self.flags, non_interactive, None, |project, loaded| {
            project.plan(loaded, &options)
        })
    }
}
