//! `ruleform adopt`.

use camino::Utf8PathBuf;

use super::context::NonInteractive;
use super::format::Format;
use super::mutation::{Mutation, MutationFlags, MutationStatus, run_mutation};
use super::plan_mutation::PlanMutation;
use super::{Context, Outcome, loading};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode};
use crate::base::error::Result;
use crate::base::path::ProjectPath;
use crate::import;
use crate::project::plan::Plan;
use crate::project::{Project, ProjectLock};
use crate::report::plan::PlanJson;
use crate::report::{Text, plan as view};

/// Keep hand edits: move them into the sources, then apply
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  ruleform adopt\n  ruleform adopt CLAUDE.md --dry-run")]
pub struct Adopt {
    /// Only the edits of these generated files or directories
    #[arg(value_name = "PATH")]
    paths: Vec<Utf8PathBuf>,
    #[command(flatten)]
    flags: MutationFlags,
}

impl Adopt {
    pub fn run(self, context: &Context) -> Result<Outcome> {
        let project = loading::open_project(context)?;
        let paths = self.resolve_paths(context, &project)?;
        let options = self.flags.resolve_options(context, &project).with_rollback_of(&["adopt"]);
        run_mutation(context, &project, options, || {
            let loaded = loading::load_project(context, &project)?;
            let edits =
                import::adopt(&project, &loaded, &paths, &loading::read_load_options(false))?;
            let plan = project.plan_edits(&edits)?;
            let has_edits = !edits.is_empty();
            if has_edits && (options.is_dry_run || plan.is_stopped()) {
                let project = project.clone();
                return Ok(Box::new(PlanMutation::new(
                    project,
                    plan,
                    self.flags,
                    NonInteractive::Proceed,
                )));
            }
            let format = self.flags.format.get();
            Ok(Box::new(AdoptMutation {
                project: &project,
                plan,
                has_edits,
                sync_plan: None,
                format,
            }))
        })
    }

    fn resolve_paths(&self, context: &Context, project: &Project) -> Result<Vec<ProjectPath>> {
        let working_directory = context.get_working_directory()?;
        let resolve_path = |path: &Utf8PathBuf| {
            let absolute = working_directory.join(path);
            let relative = absolute
                .strip_prefix(project.root())
                .ok()
                .map(|rest| rest.as_str().replace('\\', "/"));
            let resolved = relative.and_then(|rest| ProjectPath::resolve("", &rest));
            resolved.ok_or_else(|| {
                Diagnostic::error(
                    DiagnosticCode::NotAnOutput,
                    format!("{path} is not inside the project"),
                )
                .help("pass the path of a generated file, or no path to adopt every edit")
                .into()
            })
        };
        self.paths
            .iter()
            .filter(|path| working_directory.join(path) != project.root())
            .map(resolve_path)
            .collect()
    }
}

/// Writes the hand edits to the sources, then updates the outputs.
struct AdoptMutation<'a> {
    project: &'a Project,
    plan: Plan,
    has_edits: bool,
    /// The plan for the outputs, once `plan` is applied.
    sync_plan: Option<Plan>,
    format: Format,
}

impl Mutation for AdoptMutation<'_> {
    fn is_applicable(&self) -> bool {
        self.has_edits
    }

    fn get_confirmation(&self) -> Option<(&'static str, NonInteractive)> {
        Some(("Change these sources, and apply them?", NonInteractive::Proceed))
    }

    fn write_preview(&self, text: &mut Text) {
        view::write(text, &self.plan);
    }

    fn apply(&mut self, lock: &ProjectLock) -> Result<()> {
        self.sync_plan = Some(self.project.apply_and_sync(lock, &self.plan)?);
        Ok(())
    }

    fn print_report(&mut self, context: &Context, _: MutationStatus) -> Result<Outcome> {
        let plan = &mut self.plan;
        let final_line = match self.sync_plan.take() {
            None => Some("No generated file has a hand edit. `ruleform import` imports new files."),
            Some(mut sync_plan) => {
                let is_stopped = sync_plan.is_stopped();
                sync_plan.changes.retain(|change| !is_stopped || change.is_blocked());
                plan.changes
                    .retain(|change| change.path.as_str() != crate::project::state::lock::PATH);
                plan.changes.append(&mut sync_plan.changes);
                context.print_diagnostics(&sync_plan.warnings);
                is_stopped.then_some("The sources have the edit, but a blocked file prevents updating the outputs. Resolve it and run `ruleform apply`.")
            }
        };
        let is_unblocked = plan.summary().blocked == 0;
        match self.format {
            Format::Json => context.print_json(
                &PlanJson::new(plan, context.is_verbose()).with_applied(!plan.is_empty()),
            ),
            Format::Text if context.is_quiet() && is_unblocked => Ok(()),
            Format::Text => context.print(|text| {
                if !plan.is_empty() {
                    view::write_changes(text, plan);
                    text.end_section();
                    view::write_applied(text, plan);
                }
                final_line.iter().for_each(|line| text.write_line(line));
            }),
        }?;
        Ok(Outcome::from_success(is_unblocked))
    }
}
