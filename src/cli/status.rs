//! `ruleform status`.

use super::format::{Format, FormatFlags};
use super::loading::TargetFlags;
use super::{Context, Outcome, loading};
use crate::base::error::Result;
use crate::report::status as view;
use crate::report::status::StatusJson;

/// Show each agent's file status; exit 1 unless all are in sync
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ruleform status --json")]
pub struct Status {
    #[command(flatten)]
    targets: TargetFlags,
    #[command(flatten)]
    format: FormatFlags,
}

impl Status {
    pub fn run(self, context: &Context) -> Result<Outcome> {
        let project = loading::open_project(context)?;
        let plan = loading::plan_read_only(context, &project, &self.targets.to_options())?;
        context.print_diagnostics(&plan.warnings);
        match self.format.get() {
            Format::Text => context.print(|text| view::write(text, &plan))?,
            Format::Json => context.print_json(&StatusJson::new(&plan))?,
        }
        Ok(Outcome::from_success(plan.is_empty()))
    }
}
