//! `ruleform init`.

use super::context::NonInteractive;
use super::import::{IMPORT_COMMANDS, ImportMutation, prepare_import};
use super::mutation::{MutationFlags, run_mutation};
use super::plan_mutation::PlanMutation;
use super::{Context, Outcome, loading};
use crate::base::error::Result;
use crate::import::scaffold::Scaffold;

/// Start a project: create .stdai/ with a small example
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  ruleform init\n  ruleform init --target claude-code --target cursor"
)]
pub struct Init {
    /// An agent to enable; repeat it, or give a comma list. `ruleform targets` lists them
    #[arg(long = "target", value_name = "NAME", value_delimiter = ',')]
    targets: Vec<String>,
    /// Omit the example
    #[arg(long)]
    minimal: bool,
    /// A git repository of shared rules to add as a source
    #[arg(long, value_name = "URL")]
    source: Option<String>,
    #[command(flatten)]
    flags: MutationFlags,
}

impl Init {
    pub fn run(self, context: &Context) -> Result<Outcome> {
        let root = context.get_new_project_root()?;
        let project = loading::open_project_at(&root, false);
        let scaffold = Scaffold {
            targets: self.targets,
            minimal: self.minimal || context.is_global(),
            source: self.source,
        };
        let options =
            self.flags.resolve_options(context, &project).with_rollback_of(IMPORT_COMMANDS);
        run_mutation(context, &project, options, || {
            let edits = scaffold.edits(&root)?;
            let import = prepare_import(&root, None, scaffold)?;
            if !import.edits.is_empty() {
                return Ok(Box::new(ImportMutation::new(&project, import, self.flags)?));
            }
            let plan = project.plan_edits(&edits)?;
            let prefix = if context.is_global() { "~/" } else { "" };
            let next_step = format!(
                "Next, edit the files in {prefix}.stdai/standards/ and run `ruleform apply`."
            );
            let mutation =
                PlanMutation::new(project.clone(), plan, self.flags, NonInteractive::Proceed);
            Ok(Box::new(PlanMutation { next_step: Some(next_step), ..mutation }))
        })
    }
}
