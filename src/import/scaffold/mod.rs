//! The files that a new project starts with.

use std::collections::BTreeSet;

use camino::Utf8Path;

use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::base::error::Result;
use crate::base::layout::{CONFIG, INSTRUCTIONS, STANDARDS};
use crate::base::path::ProjectPath;
use crate::model::TargetNames;
use crate::project::plan::Edits;
use crate::target::Catalog;

const DEFAULT_TARGETS: &str = include_str!("targets.txt");
const EXAMPLE: [(&str, &str); 3] = [
    (".stdai/standards/root.md", include_str!("root.md")),
    (".stdai/standards/rules/docs.md", include_str!("docs.md")),
    (".stdai/standards/commands/recap.md", include_str!("recap.md")),
];

pub struct Scaffold {
    /// By any of their names. With none, the default ones.
    pub targets: Vec<String>,
    pub minimal: bool,
    /// The URL of a git source.
    pub source: Option<String>,
}

impl Scaffold {
    pub fn edits(&self, root: &Utf8Path) -> Result<Edits> {
        if root.join(CONFIG).symlink_metadata().is_ok() {
            return Err(Diagnostic::error(
                DiagnosticCode::AlreadyInitialised,
                "this is already a project",
            )
            .at(Location::file(CONFIG))
            .help("run `ruleform plan`; to enable another agent, add it under [targets]")
            .into());
        }
        let mut edits = Edits::new("init");
        let config = self.config()?;
        let keep = format!("{INSTRUCTIONS}/.gitkeep");
        let mut files = vec![(CONFIG, config.as_str()), (keep.as_str(), "")];
        // Someone who has begun to write sources needs no example.
        if !root.join(STANDARDS).exists() {
            files.extend(if self.minimal {
                &[(".stdai/standards/rules/.gitkeep", "")][..]
            } else {
                &EXAMPLE
            });
        }
        for (path, text) in files {
            edits
                .create(ProjectPath::new(path).expect("a fixed path"), text)
                .with_cause("new project");
        }
        Ok(edits)
    }

    pub fn config(&self) -> Result<String> {
        let names: TargetNames = Catalog::embedded().names();
        let mut targets = BTreeSet::new();
        let defaults = DEFAULT_TARGETS.lines().filter(|_| self.targets.is_empty());
        for name in self.targets.iter().map(String::as_str).chain(defaults) {
            targets.insert(names.resolve_name(name)?);
        }
        let mut config = String::from(
            "version = \"1.0\"\n\n# The agents to write files for. `ruleform targets` lists them all.\n[targets]\n",
        );
        for name in targets {
            config += &format!("{name} = {{ enabled = true }}\n");
        }
        if let Some(url) = &self.source {
            config += &format!("\n[sources.shared]\nurl = {}\n", toml_edit::Value::from(url));
        }
        Ok(config)
    }
}
