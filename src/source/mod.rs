//! Reads `.stdai/` into documents. It never knows a target's paths.
//!
//! A [`Tree`] gives files, each `standards/` directory gives a layer of drafts, and the layers are
//! stacked into the documents that every later stage sees.

mod audience;
mod conflict_markers;
mod conflicts;
mod guidelines;
mod header;
mod ignored;
mod json;
mod keys;
mod layer;
mod listing;
mod lookup;
mod mcp;
mod mentions;
mod merge;
pub mod policy;
mod prompt;
mod remote;
#[cfg(test)]
pub(crate) mod schema;
pub mod secrets;
mod settings;
mod stack;
mod steps;
mod table;
#[cfg(test)]
mod tests;
mod text_file;
mod tree;

use camino::Utf8Path;

pub use self::conflict_markers::check_conflict_markers;
pub use self::guidelines::Guidelines;
pub use self::ignored::is_private_path;
pub use self::mentions::local_path;
#[cfg(test)]
pub use self::prompt::Prompt;
pub use self::prompt::PromptRequest;
pub use self::tree::Tree;
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::base::error::Result;
use crate::base::layout::{CONFIG, DESCRIPTORS, ROOT_DIRECTORY, STANDARDS};
use crate::base::path::ProjectPath;
use crate::model::{Document, McpServer, Policy, ProjectConfig, TargetNames};
pub use crate::source::remote::{FileChange, PinChange, Pull, PullRequest, PulledSource, pull};

/// A project's valid sources.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sources {
    pub config: ProjectConfig,
    /// Sorted by priority, then name, then origin.
    pub documents: Vec<Document>,
    /// Sorted by name.
    pub servers: Vec<McpServer>,
    pub policy: Policy,
    pub warnings: Vec<Diagnostic>,
    /// The files and directories outside `.stdai/` that were read as sources.
    pub borrowed: Vec<ProjectPath>,
    /// The paths whose existence decides what a link or `@word` becomes, sorted.
    pub mentioned: Vec<ProjectPath>,
    /// Git ignores the config, so every output is personal.
    pub is_private: bool,
    /// Set if a git source has no pin yet, or a pin has no source.
    pub pins: Option<PinChange>,
    pub languages: guidelines::Languages,
    pub instructions: steps::Instructions,
}

/// What loading needs from the command line and the environment.
#[derive(Clone, Debug, Default)]
pub struct LoadOptions {
    /// Fail rather than fetch a git source.
    pub offline: bool,
    /// The hosts that a `token_env` value may be sent to.
    pub token_hosts: Vec<String>,
    /// Looks up the variable that `token_env` names.
    pub variable: Option<fn(&str) -> Option<String>>,
    /// Is told of each fetch before it starts.
    pub progress: Option<fn(&str)>,
}

/// Reads the project in `tree`. An error holds every problem that was found.
pub fn parse(tree: &Tree, names: &TargetNames, options: &LoadOptions) -> Result<Sources> {
    let (config, problems) = settings::read(&config_file(tree)?, names);
    let mut sources = Sources { config, warnings: problems, ..Sources::default() };
    stack::read(tree, names, options, &mut sources);
    sources.is_private = tree.is_private();
    sources.warnings.extend(misplaced(tree).chain(tree.take_ignore_diagnostics()));
    if sources.warnings.iter().any(Diagnostic::is_error) {
        return Err(sources.warnings.into());
    }
    Ok(sources)
}

/// The config alone, with its warnings.
pub fn config(tree: &Tree, names: &TargetNames) -> Result<(ProjectConfig, Vec<Diagnostic>)> {
    let (config, problems) = settings::read(&config_file(tree)?, names);
    if problems.iter().any(Diagnostic::is_error) {
        Err(problems.into())
    } else {
        Ok((config, problems))
    }
}

/// The texts of `.stdai/targets/*.toml`, sorted by path.
pub fn project_descriptors(root: &Utf8Path) -> Result<Vec<(ProjectPath, String)>> {
    descriptors(&Tree::on_disk(root))
}

/// As [`project_descriptors`], for any tree.
pub fn descriptors(tree: &Tree) -> Result<Vec<(ProjectPath, String)>> {
    let listing = tree.list(DESCRIPTORS, &|path| !path.ends_with(".toml"));
    let (mut texts, mut problems) = (Vec::new(), listing.problems);
    for listed in listing.files {
        match tree.read_text(&listed) {
            Ok(file) => texts.push((listed.path, file.text)),
            Err(error) => problems.push(error),
        }
    }
    if problems.is_empty() { Ok(texts) } else { Err(problems.into()) }
}

/// Sources that lie one directory too high would otherwise be passed over without a word.
fn misplaced(tree: &Tree) -> impl Iterator<Item = Diagnostic> {
    let names = ["root.md", "mcp.json", "rules", "skills", "commands", "references", "subagents"];
    let paths = names.into_iter().map(|name| format!("{ROOT_DIRECTORY}/{name}"));
    paths.filter(|path| !matches!(tree.find(path), Ok(None))).map(|path| {
        Diagnostic::warning(DiagnosticCode::UnreadFile, format!("{path} is not read"))
            .at(Location::file(path))
            .help(format!("move it into {STANDARDS}/"))
    })
}

fn config_file(tree: &Tree) -> Result<text_file::TextFile, Diagnostic> {
    tree.open(CONFIG)?.ok_or_else(|| {
        Diagnostic::error(DiagnosticCode::NoProject, format!("there is no {CONFIG}"))
            .help("run `ruleform init`, or `ruleform import` to start from existing agent files")
    })
}

impl Sources {
    /// The value, or `None` once its error is recorded.
    fn check<T>(&mut self, result: Result<T, Diagnostic>) -> Option<T> {
        result.map_err(|error| self.warnings.push(error)).ok()
    }

    /// Fails if one of `outputs` would be read back as a source on the next run.
    pub fn check_outputs<'a>(&self, outputs: impl Iterator<Item = &'a ProjectPath>) -> Result<()> {
        let folders = || self.borrowed.iter().map(ProjectPath::as_str).chain([ROOT_DIRECTORY]);
        let is_source = |path: &&ProjectPath| folders().any(|directory| path.is_within(directory));
        let error = |path: &ProjectPath| {
            Diagnostic::error(
                DiagnosticCode::OutputInSources,
                format!("{path} is both an output and a source"),
            )
            .at(Location::file(path))
            .help("move its text into .stdai/standards/, and remove what points to it")
        };
        let errors: Vec<_> = outputs.filter(is_source).map(error).collect();
        if errors.is_empty() { Ok(()) } else { Err(errors.into()) }
    }
}
