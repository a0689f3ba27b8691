//! `ruleform targets`.

use super::format::{FormatFlags, WithMarkdown as Format};
use super::{Context, Outcome};
use crate::base::error::Result;
use crate::report::targets::TargetsReport;
use crate::source;
use crate::target::Catalog;

/// List the known agents, or show what one of them gets
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  ruleform targets\n  ruleform targets claude-code")]
pub struct Targets {
    /// Show this target's files, and the evidence for them
    name: Option<String>,
    #[command(flatten)]
    format: FormatFlags<Format>,
}

impl Targets {
    pub fn run(self, context: &Context) -> Result<Outcome> {
        let catalog = Catalog::new(&source::project_descriptors(&context.find_root()?)?)?;
        let report = match &self.name {
            Some(name) => TargetsReport::new(catalog.get(catalog.names().resolve_name(name)?)),
            None => TargetsReport::new(catalog.all()),
        };
        match self.format.get() {
            Format::Text if self.name.is_some() => context.print(|text| report.write_details(text)),
            Format::Text => context.print(|text| report.write_list(text)),
            Format::Json => context.print_json(&report),
            Format::Markdown => context.print_raw(report.to_markdown()),
        }?;
        Ok(Outcome::Success)
    }
}
