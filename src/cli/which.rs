//! `ruleform which`, with stdagent's flags and JSON.

use camino::Utf8PathBuf;

use super::format::{Format, FormatFlags};
use super::{Context, Outcome, loading};
use crate::analysis::which;
use crate::base::error::Result;
use crate::model::DocumentKind;
use crate::report::which as view;
use crate::report::which::WhichJson;

/// List the source documents whose globs match a file
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ruleform which src/api/users.ts --paths")]
pub struct Which {
    /// A path from the project's root, which need not exist
    file: Utf8PathBuf,
    /// Print only the sources' paths
    #[arg(long, conflicts_with_all = ["json", "format"])]
    paths: bool,
    /// Also list the documents that have no globs
    #[arg(long)]
    include_global: bool,
    /// Only these types, as a comma list
    #[arg(long = "type", value_name = "TYPE", value_delimiter = ',', value_parser = parse_kind)]
    kinds: Vec<DocumentKind>,
    #[command(flatten)]
    format: FormatFlags,
}

impl Which {
    pub fn run(self, context: &Context) -> Result<Outcome> {
        let project = loading::open_project(context)?;
        let loaded = loading::load_project(context, &project)?;
        let path = which::to_project_path(project.root(), &self.file)?;
        let matches = which::find_matching_documents(
            &loaded.sources.documents,
            &path,
            &self.kinds,
            self.include_global,
        );
        match self.format.get() {
            Format::Json => context.print_json(&WhichJson::new(&path, &matches))?,
            Format::Text if self.paths => {
                context.print(|text| view::write_paths(text, &matches))?
            }
            Format::Text => context.print(|text| view::write(text, &path, &matches))?,
        }
        Ok(Outcome::Success)
    }
}

fn parse_kind(name: &str) -> Result<DocumentKind, &'static str> {
    DocumentKind::from_directory_name(name)
        .ok_or("expected a subdirectory of .stdai/standards/, such as `rules`")
}
