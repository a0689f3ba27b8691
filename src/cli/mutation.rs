//! The sequence of every command that modifies a project: lock, roll back an interrupted run,
//! prepare, confirm, apply and report.

use super::context::{NonInteractive, is_env_flag_set};
use super::format::FormatFlags;
use super::{Context, Outcome, progress};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode};
use crate::base::error::Result;
use crate::project::{Project, ProjectLock};
use crate::report::Text;

pub const DRY_RUN_MESSAGE: &str = "Nothing was changed: this was a dry run.";
pub const BLOCKED_MESSAGE: &str = "Nothing was changed: a blocked file stops the whole run.";

#[derive(clap::Args, Clone, Copy)]
pub struct MutationFlags {
    /// Skip the confirmation prompt
    #[arg(short, long)]
    pub yes: bool,
    /// Show the plan, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub format: FormatFlags,
}

#[derive(Clone, Copy)]
pub struct MutationOptions {
    /// The result of [`resolve_dry_run`].
    pub is_dry_run: bool,
    pub skips_confirmation: bool,
    /// The commands whose interrupted run is rolled back first. The partial sources of such a run
    /// would otherwise count as hand-written.
    pub rollback_commands: &'static [&'static str],
}

/// A change that a command has computed and not yet applied.
pub trait Mutation {
    /// The diagnostics to print before the preview.
    fn get_warnings(&self) -> &[Diagnostic] {
        &[]
    }

    /// False if the change is blocked or there is nothing to apply.
    fn is_applicable(&self) -> bool;

    /// The question to ask before [`Self::apply`], and the behaviour without a terminal.
    fn get_confirmation(&self) -> Option<(&'static str, NonInteractive)>;

    /// Writes what precedes the question on a terminal.
    fn write_preview(&self, _text: &mut Text) {}

    fn apply(&mut self, lock: &ProjectLock) -> Result<()>;

    fn print_report(&mut self, context: &Context, status: MutationStatus) -> Result<Outcome>;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MutationStatus {
    DryRun,
    /// [`Mutation::is_applicable`] was false.
    Skipped,
    Applied {
        was_previewed: bool,
    },
}

impl MutationStatus {
    pub fn is_applied(self) -> bool {
        matches!(self, Self::Applied { .. })
    }

    pub fn was_previewed(self) -> bool {
        self == Self::Applied { was_previewed: true }
    }
}

impl MutationFlags {
    pub fn resolve_options(self, context: &Context, project: &Project) -> MutationOptions {
        MutationOptions::new(resolve_dry_run(context, project, self.dry_run), self.yes)
    }
}

impl MutationOptions {
    pub fn new(is_dry_run: bool, skips_confirmation: bool) -> Self {
        Self { is_dry_run, skips_confirmation, rollback_commands: &[] }
    }

    #[must_use]
    pub fn with_rollback_of(self, rollback_commands: &'static [&'static str]) -> Self {
        Self { rollback_commands, ..self }
    }
}

/// Runs the mutation that `prepare` returns. Except in a dry run, `prepare` is called under the
/// project lock, so no other run can make its result stale.
pub fn run_mutation<'a>(
    context: &Context,
    project: &Project,
    options: MutationOptions,
    prepare: impl FnOnce() -> Result<Box<dyn Mutation + 'a>>,
) -> Result<Outcome> {
    let lock = lock_and_recover(context, project, options)?;
    let mut mutation = prepare()?;
    context.print_diagnostics(mutation.get_warnings());
    let status = match &lock {
        None => MutationStatus::DryRun,
        Some(_) if !mutation.is_applicable() => MutationStatus::Skipped,
        Some(lock) => {
            let confirmation = mutation.get_confirmation().filter(|_| !options.skips_confirmation);
            let was_previewed = confirmation.is_some() && context.is_interactive();
            if was_previewed {
                context.print_stderr(|text| mutation.write_preview(text));
            }
            if let Some((question, non_interactive)) = confirmation {
                context.confirm(question, non_interactive)?;
            }
            progress::set_activity("Writing");
            mutation.apply(lock)?;
            MutationStatus::Applied { was_previewed }
        }
    };
    mutation.print_report(context, status)
}

/// Acquires the project lock and rolls back an interrupted run. Returns `None` in a dry run.
pub fn lock_and_recover(
    context: &Context,
    project: &Project,
    options: MutationOptions,
) -> Result<Option<ProjectLock>> {
    if options.is_dry_run {
        return Ok(None);
    }
    let lock = project.lock(|| {
        let message = "Waiting for another ruleform run in this project to finish.";
        context.print_stderr(|text| text.write_line(message));
        progress::set_activity("Waiting");
    })?;
    // The check for an empty list keeps an idle `apply` from opening the state database.
    if !options.rollback_commands.is_empty()
        && let Some(run) = project.roll_back_interrupted_run(&lock, options.rollback_commands)?
        && !context.is_quiet()
    {
        let message =
            format!("Rolled back run {} ({}), which was interrupted.", run.id, run.command);
        context.print_stderr(|text| text.write_line(message));
    }
    Ok(Some(lock))
}

/// Combines `--dry-run`, `STDAI_DRY_RUN` and the config's `dry_run`. Call it once per command,
/// because it warns about the last.
pub fn resolve_dry_run(context: &Context, project: &Project, has_flag: bool) -> bool {
    if has_flag || is_env_flag_set("STDAI_DRY_RUN") {
        return true;
    }
    let is_configured = project.is_dry_run_configured();
    if is_configured {
        let message = "nothing is changed, because .stdai/config.toml has `dry_run = true`";
        context.print_diagnostics(&[Diagnostic::warning(DiagnosticCode::DryRun, message)]);
    }
    is_configured
}
