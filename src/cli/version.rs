//! `ruleform version`.

use serde::Serialize;

use super::format::{Format, FormatFlags};
use super::{Context, Outcome};
use crate::base::error::Result;

/// Print the version
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ruleform version --json")]
pub struct Version {
    #[command(flatten)]
    format: FormatFlags,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct VersionReport {
    version: &'static str,
}

impl Version {
    pub fn run(self, context: &Context) -> Result<Outcome> {
        let version = env!("CARGO_PKG_VERSION");
        match self.format.get() {
            Format::Text => context.print(|text| text.write_line(format!("ruleform {version}")))?,
            Format::Json => context.print_json(&VersionReport { version })?,
        }
        Ok(Outcome::Success)
    }
}
