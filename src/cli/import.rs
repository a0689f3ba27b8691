//! `ruleform import`.

use camino::Utf8Path;

use super::context::NonInteractive;
use super::format::Format;
use super::mutation::{
    BLOCKED_MESSAGE, DRY_RUN_MESSAGE, Mutation, MutationFlags, MutationStatus, run_mutation,
};
use super::{Context, Outcome, loading, progress};
use crate::base::diagnostic::Diagnostic;
use crate::base::error::Result;
use crate::import::scaffold::Scaffold;
use crate::import::{Fate, Tool};
use crate::project::plan::Plan;
use crate::project::{Project, ProjectLock};
use crate::report::import::ImportJson;
use crate::report::plan::PlanJson;
use crate::report::{Text, TextStyle, import as view};
use crate::{import, report};

/// The commands that import files. Each rolls back an interrupted run of either.
pub const IMPORT_COMMANDS: &[&str] = &["import", "init"];

/// Import existing agent files into .stdai/
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  ruleform import --dry-run\n  ruleform import --from rulesync")]
pub struct Import {
    /// Convert this tool's sources too; in a new project they are detected
    #[arg(long, value_enum, value_name = "TOOL")]
    from: Option<SourceTool>,
    #[command(flatten)]
    flags: MutationFlags,
}

#[derive(clap::ValueEnum, Clone, Copy)]
enum SourceTool {
    Native,
    Rulesync,
    Ruler,
}

impl Import {
    pub fn run(self, context: &Context) -> Result<Outcome> {
        // Outside a project or repository, the working directory becomes the project root.
        let root =
            if context.is_global() || context.find_root()? == context.get_working_directory()? {
                context.get_new_project_root()?
            } else {
                context.find_root()?
            };
        let from = self.from.map(|tool| match tool {
            SourceTool::Native => Tool::Native,
            SourceTool::Rulesync => Tool::Rulesync,
            SourceTool::Ruler => Tool::Ruler,
        });
        let scaffold = || Scaffold { targets: Vec::new(), minimal: true, source: None };
        let project = loading::open_project_at(&root, false);
        let options =
            self.flags.resolve_options(context, &project).with_rollback_of(IMPORT_COMMANDS);
        run_mutation(context, &project, options, || {
            let mut import = prepare_import(&root, from, scaffold())?;
            // `apply` can follow any import, so one that finds nothing still creates a project.
            if import.edits.is_empty() && !root.join(crate::base::layout::CONFIG).exists() {
                import.edits = scaffold().edits(&root)?;
            }
            Ok(Box::new(ImportMutation::new(&project, import, self.flags)?))
        })
    }
}

pub fn prepare_import(
    root: &Utf8Path,
    from: Option<Tool>,
    scaffold: Scaffold,
) -> Result<import::Import> {
    progress::set_activity("Looking for agent files");
    import::import(
        &loading::open_project_at(root, false),
        from,
        scaffold,
        &loading::read_load_options(false),
    )
}

/// Writes the imported sources.
pub struct ImportMutation<'a> {
    project: &'a Project,
    import: import::Import,
    plan: Plan,
    format: Format,
}

impl<'a> ImportMutation<'a> {
    pub fn new(project: &'a Project, import: import::Import, flags: MutationFlags) -> Result<Self> {
        let mut plan = project.plan_edits(&import.edits)?;
        plan.warnings.extend(import.warnings.iter().cloned());
        Ok(Self { project, import, plan, format: flags.format.get() })
    }
}

impl Mutation for ImportMutation<'_> {
    fn get_warnings(&self) -> &[Diagnostic] {
        &self.plan.warnings
    }

    fn is_applicable(&self) -> bool {
        !self.plan.is_stopped() && !self.import.edits.is_empty()
    }

    fn get_confirmation(&self) -> Option<(&'static str, NonInteractive)> {
        Some(("Import these files?", NonInteractive::Proceed))
    }

    fn write_preview(&self, text: &mut Text) {
        write_plan(text, &self.import, &self.plan);
    }

    fn apply(&mut self, lock: &ProjectLock) -> Result<()> {
        self.project.apply(lock, &self.plan).map(drop)
    }

    fn print_report(&mut self, context: &Context, status: MutationStatus) -> Result<Outcome> {
        let (import, plan, is_applied) = (&self.import, &self.plan, status.is_applied());
        match self.format {
            Format::Json => {
                let plan = PlanJson::new(plan, context.is_verbose()).with_applied(is_applied);
                context.print_json(&ImportJson::new(import, plan))?;
            }
            Format::Text if context.is_quiet() && is_applied => {}
            Format::Text => context.print(|text| {
                if !status.was_previewed() {
                    write_plan(text, import, plan);
                    text.end_section();
                }
                write_summary(text, import, plan, is_applied);
            })?,
        }
        Ok(Outcome::from_success(!plan.is_stopped()))
    }
}

fn write_plan(text: &mut Text, import: &import::Import, plan: &Plan) {
    if text.is_verbose() || plan.is_stopped() {
        report::plan::write_changes(text, plan);
    }
    view::write(text, import);
}

fn write_summary(text: &mut Text, import: &import::Import, plan: &Plan, is_applied: bool) {
    if import.edits.is_empty() {
        return text.write_line("Nothing new to import.");
    } else if import.account.lines().all(|line| line.fate == Fate::LeftAlone) {
        let verb = if is_applied { "is now" } else { "would become" };
        return text.write_line(format!("Nothing to import, so .stdai/ {verb} an empty project."));
    }
    text.write_styled(
        if is_applied { TextStyle::Success } else { TextStyle::Bold },
        if is_applied { "Done:" } else { "Plan:" },
    );
    text.write_line(format!(" {}", view::format_counts(import)));
    text.write_paragraph(TextStyle::Plain, "", match is_applied {
        true => "Next, `ruleform apply` replaces the originals with generated files. `ruleform undo` reverts this import.",
        false if plan.is_stopped() => BLOCKED_MESSAGE,
        false => DRY_RUN_MESSAGE,
    });
}
