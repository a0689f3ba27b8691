//! `ruleform plan`.

use camino::Utf8PathBuf;

use super::context::is_env_flag_set;
use super::format::{FormatFlags, WithMarkdown as Format};
use super::loading::TargetFlags;
use super::{Context, Outcome, loading};
use crate::analysis::inspect;
use crate::analysis::inspect::PullRequest;
use crate::base::diagnostic::{Diagnostic, DiagnosticCode};
use crate::base::error::Result;
use crate::base::text::format_count;
use crate::project::plan::{PlanOptions, SavedPlan};
use crate::report::inspect::{ReviewedPlan, format_comment};
use crate::report::plan as view;
use crate::report::plan::PlanJson;
use crate::system::git::Git;

/// Show what `apply` would change, and why
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  ruleform plan\n  ruleform plan --check\n  ruleform plan --out next.plan\n  \
                  ruleform plan --base main --format markdown"
)]
pub struct Plan {
    /// Exit 1 if `apply` would change something, or anything is blocked
    #[arg(long)]
    check: bool,
    /// Save the plan, for `ruleform apply FILE`
    #[arg(long, value_name = "FILE")]
    out: Option<Utf8PathBuf>,
    /// Also show what differs from this git revision, for a review
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// Exit 1 unless every rule reaches every agent once, in its scope
    #[arg(long)]
    strict_delivery: bool,
    /// Plan to replace files that were edited by hand, or that are unmanaged
    #[arg(long)]
    force: bool,
    /// Plan to keep outputs whose source was deleted
    #[arg(long)]
    no_prune: bool,
    /// Fail rather than fetch a git source
    #[arg(long)]
    offline: bool,
    #[command(flatten)]
    targets: TargetFlags,
    #[command(flatten)]
    format: FormatFlags<Format>,
}

impl Plan {
    pub fn run(self, context: &Context) -> Result<Outcome> {
        let Self { check, force, no_prune, .. } = self;
        let project = loading::open_project_at(&context.find_project_root()?, self.offline);
        let options = PlanOptions { check, force, no_prune, ..self.targets.to_options() };
        let mut plan = match &self.out {
            None => loading::plan_read_only(context, &project, &options)?,
            Some(file) => {
                SavedPlan::check_output_path(file)?;
                let loaded = loading::load_project(context, &project)?;
                let plan = project.plan(&loaded, &options)?;
                fs_err::write(file, project.save_plan(&loaded, &options, &plan)?)?;
                plan
            }
        };
        let git = Git::new(project.root());
        if check && !context.is_global() && is_before_commit(&git) {
            let load_options = loading::read_load_options(self.offline);
            inspect::check_staged_outputs(&project, &git, (&options, &load_options), &mut plan)?;
        }
        let passes_check = plan.is_empty() && !plan.warnings.iter().any(Diagnostic::is_error);
        context.print_diagnostics(&plan.warnings);
        let scope = inspect::Options::for_plan(&options, loading::read_load_options(self.offline));
        let base = self.base.map(|revision| {
            // Later commits of the base branch would otherwise show as reverted by this one.
            let merge_base = git.find_merge_base(&revision)?;
            PullRequest::of(project.root(), &merge_base.unwrap_or(revision), scope)
        });
        let base = base.transpose()?;
        match self.format.get() {
            Format::Json => {
                let plan = PlanJson::new(&plan, context.is_verbose());
                context.print_json(&ReviewedPlan::new(plan, base.as_ref()))?;
            }
            Format::Markdown => context.print_raw(format_comment(&plan, base.as_ref()))?,
            Format::Text if check && plan.is_empty() && (context.is_quiet() || !passes_check) => {}
            Format::Text => context.print(|text| {
                view::write(text, &plan);
                base.iter().for_each(|base| base.write(text));
                if let Some(file) = &self.out {
                    text.write_line(format!("Saved. `ruleform apply {file}` does exactly this."));
                }
            })?,
        }
        let failure_count = plan.notes.iter().filter(|note| note.kind.is_delivery_fault()).count();
        let fails_delivery = self.strict_delivery && failure_count > 0;
        if fails_delivery {
            let message =
                format!("the plan's notes list {}", format_count(failure_count, "delivery fault"));
            context.print_diagnostics(&[Diagnostic::error(
                DiagnosticCode::StrictDelivery,
                message,
            )
            .help("`--verbose` lists every note; fix their sources or narrow their `targets`")]);
        }
        Ok(Outcome::from_success(!fails_delivery && (!check || passes_check)))
    }
}

/// Whether this is a hook of `git commit`, or a `pre-commit run` that simulates one.
fn is_before_commit(git: &Git) -> bool {
    // pre-commit sets the second variable when it checks existing commits, as before a push.
    let is_manual_run = || {
        is_env_flag_set("PRE_COMMIT")
            && std::env::var_os("PRE_COMMIT_TO_REF").is_none()
            && git.is_in_repository()
    };
    git.has_hook_index() || is_manual_run()
}
