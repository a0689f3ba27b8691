//! The inventory: which instruction files, prompts, agents and settings references exist.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;

use super::lint::SettingsReference;
use super::{Inspected, Inspection, lint};
use crate::base::error::Result;
use crate::base::path::ProjectPath;
use crate::model::DocumentKind;
use crate::model::output::{Origin, TargetName};
use crate::target::classify::{AgentPaths, FileKind};

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Scan {
    /// The number of files in the repository.
    pub path_count: usize,
    pub files: Vec<ScannedFile>,
    pub documents: Vec<ScannedDocument>,
    pub settings_references: Vec<SettingsReference>,
    /// Dependency and build directories, and nested repositories.
    pub skipped: Vec<ProjectPath>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ScannedFile {
    pub path: ProjectPath,
    pub kind: FileKind,
    pub bytes: usize,
    /// The selected agents that load or read the file.
    pub agents: Vec<TargetName>,
    pub valid: bool,
    pub ignored: bool,
    pub generated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub link_to: Option<ProjectPath>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ScannedDocument {
    pub source: Origin,
    pub kind: DocumentKind,
    pub bytes: usize,
}

impl Inspection {
    /// The inventory, with every finding that needs no comparison of texts or budgets.
    pub fn scan(&self) -> Result<Inspected<Scan>> {
        let mut loaders = HashMap::<&str, BTreeSet<_>>::new();
        for (agent, layer) in self.list_layers().filter(|(_, layer)| layer.is_active()) {
            loaders.entry(&layer.file).or_default().insert(agent.clone());
        }
        let agent_paths = AgentPaths::new(&self.agents);
        let files = self.items.iter().filter(|(_, item)| item.kind != FileKind::SkillFile);
        let files = files.map(|(path, item)| {
            let mut agents = loaders.remove(path.as_str()).unwrap_or_default();
            if matches!(item.kind, FileKind::Command | FileKind::Subagent | FileKind::Settings) {
                let readers = agent_paths.list_readers(path.as_str()).into_iter();
                agents.extend(readers.filter_map(|reader| Some(reader.target?.name.clone())));
            }
            ScannedFile {
                path: path.clone(),
                kind: item.kind,
                bytes: item.text().len(),
                agents: agents.into_iter().collect(),
                valid: item.error.is_none(),
                ignored: item.entry.ignored,
                generated: self.generated.contains_key(path),
                link_to: item.entry.real.clone(),
            }
        });
        let documents = self.list_documents().map(|document| ScannedDocument {
            source: document.origin.clone(),
            kind: document.kind,
            bytes: document.body.text.len(),
        });
        let scan = Scan {
            path_count: self.paths.len(),
            files: files.collect(),
            documents: documents.collect(),
            settings_references: lint::collect_settings_references(self)?.0,
            skipped: self.tree.skipped.clone(),
        };
        let globs = lint::collect_written_globs(self);
        let matches = self.match_scopes(globs.iter().flat_map(|glob| &glob.selectors))?;
        self.build_result(scan, self.collect_file_findings(&globs, &matches)?)
    }
}
