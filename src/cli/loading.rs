//! Opens, loads and plans a project with the options from the flags and the environment.

use std::env;
use std::mem::ManuallyDrop;

use camino::Utf8Path;

use super::context::{is_env_flag_set, is_home};
use super::{Context, progress};
use crate::base::error::Result;
use crate::project::plan::{Plan, PlanOptions};
use crate::project::{Loaded, Project};
use crate::source::LoadOptions;

#[derive(clap::Args)]
pub struct TargetFlags {
    /// Only this target; repeat it, or give a comma list
    #[arg(long = "target", value_name = "NAME", value_delimiter = ',')]
    targets: Vec<String>,
}

impl TargetFlags {
    pub fn to_options(&self) -> PlanOptions {
        PlanOptions { targets: self.targets.clone(), ..PlanOptions::default() }
    }
}

pub fn open_project(context: &Context) -> Result<Project> {
    Ok(open_project_at(&context.find_project_root()?, false))
}

pub fn open_project_at(root: &Utf8Path, offline: bool) -> Project {
    let open = if is_home(root) { Project::open_home } else { Project::open };
    open(root, read_load_options(offline))
}

pub fn read_load_options(offline: bool) -> LoadOptions {
    let hosts = env::var("RULEFORM_TOKEN_HOSTS").unwrap_or_default();
    LoadOptions {
        offline: offline || is_env_flag_set("STDAI_NO_PULL"),
        token_hosts: hosts
            .split([',', ' '])
            .filter(|host| !host.is_empty())
            .map(Into::into)
            .collect(),
        variable: Some(|name| env::var(name).ok()),
        progress: Some(|message| {
            // Git may ask for a passphrase on the same terminal.
            progress::pause();
            let _ = console::Term::stderr()
                .write_line(&crate::base::text::sanitize_for_terminal(message));
        }),
    }
}

/// Reads and renders the sources, and applies the config's `verbose` to `context`.
pub fn load_project(context: &Context, project: &Project) -> Result<Loaded> {
    progress::set_activity("Reading the sources");
    let loaded = project.load()?;
    context.default_to_verbose(loaded.sources.config.verbose);
    progress::set_activity("Planning");
    Ok(loaded)
}

/// Returns the empty plan if the stat cache proves that no input has changed.
pub fn load_cached_plan(
    context: &Context,
    project: &Project,
    options: &PlanOptions,
) -> Option<Plan> {
    let (plan, verbose) = project.load_cached_plan(options)?;
    context.default_to_verbose(verbose);
    Some(plan)
}

/// Plans for a read-only command that exits afterwards.
pub fn plan_read_only(context: &Context, project: &Project, options: &PlanOptions) -> Result<Plan> {
    load_cached_plan(context, project, options).map(Ok).unwrap_or_else(|| {
        // Dropping a large project would take a tenth of the run.
        let loaded = ManuallyDrop::new(load_project(context, project)?);
        project.plan(&loaded, options)
    })
}
