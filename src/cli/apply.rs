//! `ruleform apply`, and stdagent's `sync` and `fix`.

use camino::Utf8PathBuf;

use super::context::NonInteractive;
use super::loading::TargetFlags;
use super::mutation::MutationFlags;
use super::plan_mutation::sync_outputs;
use super::{Context, Outcome, loading, progress};
use crate::base::diagnostic::{Diagnostic, Severity};
use crate::base::error::Result;
use crate::cli::watch::Watcher;
use crate::project::Project;
use crate::project::plan::PlanOptions;
use crate::report::TextStyle;

/// Make every agent's files match the sources
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  ruleform apply\n  ruleform apply --target cursor --yes\n  ruleform apply --watch"
)]
pub struct Apply {
    /// A plan saved by `plan --out`; it is refused if anything has changed since
    #[arg(conflicts_with_all = ["force", "no_prune", "no_backup", "targets", "watch"])]
    file: Option<Utf8PathBuf>,
    /// Replace files that were edited by hand, or that are unmanaged; `undo` restores them
    #[arg(long)]
    force: bool,
    /// Keep running, and apply whenever a source is saved
    #[arg(long, conflicts_with_all = ["force", "json", "format"])]
    watch: bool,
    #[command(flatten)]
    common: ApplyFlags,
}

/// stdagent's name for `apply --yes`
#[derive(clap::Args)]
#[command(
    visible_alias = "fix",
    after_help = "Example:\n  ruleform sync --target codex,cursor --strict"
)]
pub struct Sync {
    /// Treat warnings about the sources as errors
    #[arg(long)]
    strict: bool,
    /// Has no effect: a sync never adopts other tools' files
    #[arg(long, hide = true)]
    no_external: bool,
    #[command(flatten)]
    common: ApplyFlags,
}

#[derive(clap::Args)]
struct ApplyFlags {
    /// Keep outputs whose source was deleted
    #[arg(long)]
    no_prune: bool,
    /// Store no backups for `undo`, except of files that are forced or taken over
    #[arg(long)]
    no_backup: bool,
    /// Fail rather than fetch a git source
    #[arg(long, alias = "no-pull")]
    offline: bool,
    #[command(flatten)]
    targets: TargetFlags,
    #[command(flatten)]
    flags: MutationFlags,
}

impl ApplyFlags {
    fn open_project(&self, context: &Context) -> Result<(Project, PlanOptions)> {
        let Self { no_prune, no_backup, .. } = *self;
        let project = loading::open_project_at(&context.find_project_root()?, self.offline);
        Ok((project, PlanOptions { no_prune, no_backup, ..self.targets.to_options() }))
    }
}

impl Apply {
    pub fn run(self, context: &Context) -> Result<Outcome> {
        let (project, options) = self.common.open_project(context)?;
        let options = PlanOptions { force: self.force, ..options };
        if self.watch {
            return watch_and_apply(context, &project, &options, self.common.flags);
        }
        let cache_options = self.file.is_none().then_some(&options);
        sync_outputs(
            context,
            &project,
            self.common.flags,
            NonInteractive::Proceed,
            cache_options,
            |project, loaded| match &self.file {
                Some(file) => project.plan_saved(loaded, file),
                None => project.plan(loaded, &options),
            },
        )
    }
}

impl Sync {
    pub fn run(self, context: &Context) -> Result<Outcome> {
        let (project, options) = self.common.open_project(context)?;
        let flags = MutationFlags { yes: true, ..self.common.flags };
        sync_outputs(
            context,
            &project,
            flags,
            NonInteractive::Proceed,
            Some(&options),
            |project, loaded| {
                let warnings = loaded.sources.warnings.iter();
                let to_error = |warning: &Diagnostic| Diagnostic {
                    severity: Severity::Error,
                    ..warning.clone()
                };
                let fatal =
                    warnings.filter(|warning| self.strict && warning.severity == Severity::Warning);
                let errors: Vec<_> = fatal.map(to_error).collect();
                if errors.is_empty() { project.plan(loaded, &options) } else { Err(errors.into()) }
            },
        )
    }
}

/// Runs until interrupted. A failed iteration is reported, and retried after the next change.
fn watch_and_apply(
    context: &Context,
    project: &Project,
    options: &PlanOptions,
    flags: MutationFlags,
) -> Result<Outcome> {
    let mut watcher = Watcher::new(project.root())?;
    let project = &project.with_read_listener(watcher.get_listener());
    loop {
        let result = sync_outputs(
            context,
            project,
            MutationFlags { yes: true, ..flags },
            NonInteractive::Proceed,
            None,
            |project, loaded| project.plan(loaded, options),
        );
        if let Err(error) = result {
            context.print_error(error);
        }
        if watcher.watch_inputs()? {
            continue;
        }
        context.print_stderr(|text| {
            text.write_styled_line(TextStyle::Dim, "Watching for changes. Ctrl-C stops.\n")
        });
        progress::pause();
        watcher.wait_for_change(|| {
            context.print_stderr(|text| text.write_line("Waiting for git to finish."))
        })?;
    }
}
