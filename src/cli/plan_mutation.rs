//! The mutation that applies one plan and reports its changes.

use super::context::NonInteractive;
use super::format::Format;
use super::mutation::{
    BLOCKED_MESSAGE, DRY_RUN_MESSAGE, Mutation, MutationFlags, MutationStatus, run_mutation,
};
use super::{Context, Outcome, loading};
use crate::base::diagnostic::Diagnostic;
use crate::base::error::Result;
use crate::project::plan::{Plan, PlanOptions};
use crate::project::{Loaded, Project, ProjectLock};
use crate::report::plan::PlanJson;
use crate::report::{Text, TextStyle, plan as view};

pub struct PlanMutation {
    pub project: Project,
    pub plan: Plan,
    pub format: Format,
    /// A forced plan always uses [`NonInteractive::Refuse`].
    pub non_interactive: NonInteractive,
    /// A line to print after a run in which nothing was blocked.
    pub next_step: Option<String>,
}

/// Plans from the sources with `create_plan`, and applies the plan. If `cache_options` are the
/// options that `create_plan` uses, the stat cache may replace the load and the planning.
pub fn sync_outputs(
    context: &Context,
    project: &Project,
    flags: MutationFlags,
    non_interactive: NonInteractive,
    cache_options: Option<&PlanOptions>,
    create_plan: impl FnOnce(&Project, &Loaded) -> Result<Plan>,
) -> Result<Outcome> {
    run_mutation(context, project, flags.resolve_options(context, project), || {
        let cached_plan =
            cache_options.and_then(|options| loading::load_cached_plan(context, project, options));
        let (project, plan) = match cached_plan {
            Some(plan) => (project.clone(), plan),
            None => {
                let project = project.with_access_recording();
                let plan = create_plan(&project, &loading::load_project(context, &project)?)?;
                (project, plan)
            }
        };
        Ok(Box::new(PlanMutation::new(project, plan, flags, non_interactive)))
    })
}

impl PlanMutation {
    pub fn new(
        project: Project,
        plan: Plan,
        flags: MutationFlags,
        non_interactive: NonInteractive,
    ) -> Self {
        Self { project, plan, format: flags.format.get(), non_interactive, next_step: None }
    }
}

impl Mutation for PlanMutation {
    fn get_warnings(&self) -> &[Diagnostic] {
        &self.plan.warnings
    }

    fn is_applicable(&self) -> bool {
        !self.plan.is_stopped()
    }

    fn get_confirmation(&self) -> Option<(&'static str, NonInteractive)> {
        let has_changes = self.plan.changes.len() > self.plan.summary().blocked;
        let non_interactive =
            if self.plan.is_forced() { NonInteractive::Refuse } else { self.non_interactive };
        has_changes.then_some(("Make these changes?", non_interactive))
    }

    fn write_preview(&self, text: &mut Text) {
        view::write(text, &self.plan);
    }

    fn apply(&mut self, lock: &ProjectLock) -> Result<()> {
        self.project.apply(lock, &self.plan).map(drop)
    }

    fn print_report(&mut self, context: &Context, status: MutationStatus) -> Result<Outcome> {
        let (plan, is_applied) = (&self.plan, status.is_applied());
        let is_unblocked = plan.summary().blocked == 0;
        match self.format {
            Format::Json => context
                .print_json(&PlanJson::new(plan, context.is_verbose()).with_applied(is_applied)),
            Format::Text if !is_applied => context.print(|text| write_unapplied(text, plan)),
            Format::Text if context.is_quiet() && is_unblocked => Ok(()),
            Format::Text => context.print(|text| {
                write_result(text, plan, status.was_previewed());
                self.next_step
                    .iter()
                    .filter(|_| is_unblocked)
                    .for_each(|line| text.write_line(line));
            }),
        }?;
        Ok(Outcome::from_success(is_unblocked))
    }
}

fn write_result(text: &mut Text, plan: &Plan, was_previewed: bool) {
    if plan.is_empty() {
        return text.write_styled_line(TextStyle::Success, "No changes.");
    }
    if !was_previewed {
        view::write_changes(text, plan);
        view::write_notes(text, &plan.notes);
        text.end_section();
    }
    view::write_applied(text, plan);
}

fn write_unapplied(text: &mut Text, plan: &Plan) {
    if plan.is_stopped() {
        // Notes would only push the blocked file out of sight.
        view::write_changes(text, plan);
        text.end_section();
        view::write_summary(text, plan);
        text.write_line(BLOCKED_MESSAGE);
    } else {
        view::write(text, plan);
        text.write_line(DRY_RUN_MESSAGE);
    }
}
