//! `ruleform prompt` and `guidelines`.

use camino::Utf8PathBuf;

use super::format::{Format, FormatFlags};
use super::{Context, Outcome, loading};
use crate::analysis::which;
use crate::base::error::Result;
use crate::report;
use crate::report::layers as view;
use crate::report::layers::GuidelinesJson;
use crate::source::{PromptRequest, Sources};

/// Print a command or skill with all its context, for an agent
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ruleform prompt review --path src/api.ts | claude -p")]
pub struct Prompt {
    /// The name of a command or skill
    step: Option<String>,
    /// Add the rules that apply to this path from the project's root; repeat it for more
    #[arg(long = "path", value_name = "PATH")]
    paths: Vec<Utf8PathBuf>,
    /// Select the rules that this target receives
    #[arg(long, value_name = "NAME")]
    target: Option<String>,
    #[command(flatten)]
    run: RunFlags,
}

/// Print a language's merged coding guidelines
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ruleform guidelines rust --instructions 'Never use mocks.'")]
pub struct Guidelines {
    /// csharp, go, java, python, rust, typescript, or a language in the config
    #[arg(value_name = "LANG")]
    language: String,
    #[command(flatten)]
    run: RunFlags,
}

#[derive(clap::Args)]
struct RunFlags {
    /// Text for this run only, which overrides every layer and is not stored
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    instructions: Option<String>,
    /// Fail rather than fetch a git source
    #[arg(long)]
    offline: bool,
    #[command(flatten)]
    format: FormatFlags,
}

impl Prompt {
    pub fn run(self, context: &Context) -> Result<Outcome> {
        let project = loading::open_project_at(&context.find_project_root()?, self.run.offline);
        let (names, sources) = project.load_sources()?;
        context.print_diagnostics(&sources.warnings);
        let paths = self.paths.iter().map(|path| which::to_project_path(project.root(), path));
        let prompt = sources.prompt(PromptRequest {
            step: self.step.as_deref(),
            paths: &paths.collect::<Result<Vec<_>>>()?,
            target: self.target.map(|name| names.resolve_name(&name)).transpose()?,
            instructions: self.run.instructions.as_deref(),
        })?;
        match self.run.format.get() {
            Format::Json => context.print_raw(report::format_prose_json(&prompt))?,
            Format::Text => context.print(|text| text.push_prose(&prompt.text))?,
        }
        Ok(Outcome::Success)
    }
}

impl Guidelines {
    pub fn run(self, context: &Context) -> Result<Outcome> {
        let root = context.find_root()?;
        let sources = match root.join(crate::base::layout::ROOT_DIRECTORY).is_dir() {
            true => loading::open_project_at(&root, self.run.offline).load_sources()?.1,
            false => Sources::default(),
        };
        let merged = sources.guidelines(&self.language, self.run.instructions.as_deref())?;
        if self.run.format.get() == Format::Json {
            context.print_raw(report::format_prose_json(&GuidelinesJson::new(&merged)))?;
            return Ok(Outcome::Success);
        }
        context.print(|text| text.push_prose(&merged.text))?;
        if !context.is_quiet() {
            context.print_stderr(|text| view::write_guidelines_summary(text, &merged));
        }
        context.print_diagnostics(&merged.contradictions);
        Ok(Outcome::Success)
    }
}
