//! The ordered layers of each agent: as the load model computes them, and as the sources intend.

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::agents::{Profile, find_rule_dialect};
use super::matching::{PathSet, ScopeMatches, Selector};
use crate::base::path::ProjectPath;
use crate::format::glob::Scope;
use crate::model::output::TargetName;
use crate::model::{Activation, Document, DocumentKind};
use crate::source::Sources;
use crate::target::{Files, Load, LoadStatus, LoadTrigger, Target, load_instructions, load_skills};

/// A native file's path, or a source document's origin.
pub type FileName = Arc<str>;

pub type Stacks = BTreeMap<TargetName, Vec<Layer>>;

/// One way in which an agent loads a file. The stack of a path is the layers that apply to it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Layer {
    pub file: FileName,
    pub when: Moment,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<Selector>,
    pub status: State,
    /// The file that hides this one, or that it is merged with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rival: Option<ProjectPath>,
    /// The file that imports or lists it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub via: Option<ProjectPath>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Moment {
    Start,
    /// On reading a path in the scope.
    Read,
    /// Only when the agent is started in the directory of the scope.
    StartedThere,
    /// When the model selects the file by its description.
    Chosen,
    Asked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum State {
    Loaded,
    /// A size limit truncates or excludes the file.
    Cut,
    /// Its text is loaded from an identical file.
    Merged,
    Hidden,
    Skipped,
}

impl Layer {
    /// Whether the agent loads the text, from this file or from a copy.
    pub fn is_active(&self) -> bool {
        !matches!(self.status, State::Hidden | State::Skipped)
    }

    /// Whether this file itself is sent.
    pub fn is_sent(&self) -> bool {
        matches!(self.status, State::Loaded | State::Cut)
    }

    /// Whether the layer loads on request of the model or the user, independently of the path.
    pub(crate) fn is_on_demand(&self) -> bool {
        matches!(self.when, Moment::Chosen | Moment::Asked)
    }

    /// Returns the paths that the layer applies to, which is none for an on-demand layer.
    pub(super) fn get_applicable_paths<'m>(&self, matches: &'m ScopeMatches) -> &'m PathSet {
        match (&self.scope, self.when) {
            (Some(scope), _) => matches.get_matched(scope),
            (None, Moment::Start) => matches.full_set(),
            (None, _) => matches.empty_set(),
        }
    }

    fn new(file: &str, when: Moment, scope: Option<Selector>) -> Self {
        Self { file: file.into(), when, scope, status: State::Loaded, rival: None, via: None }
    }

    fn from_load(load: Load) -> Self {
        let (when, scope) = match load.trigger {
            LoadTrigger::Start => (Moment::Start, None),
            LoadTrigger::PathRead(scope, dialect) => {
                (Moment::Read, Some(Selector::new(scope, dialect)))
            }
            LoadTrigger::StartedIn(directory) => {
                (Moment::StartedThere, Some(Selector::exact(Scope::from_directory(&directory))))
            }
            LoadTrigger::ModelSelection => (Moment::Chosen, None),
            LoadTrigger::UserRequest => (Moment::Asked, None),
        };
        let (status, rival) = match load.status {
            LoadStatus::Loaded => (State::Loaded, None),
            LoadStatus::Truncated => (State::Cut, None),
            LoadStatus::Skipped => (State::Skipped, None),
            LoadStatus::HiddenBy(rival) => (State::Hidden, Some(rival)),
            LoadStatus::MergedWith(rival) => (State::Merged, Some(rival)),
        };
        Self { status, rival, via: load.via, ..Self::new(load.path.as_str(), when, scope) }
    }

    fn from_document(document: &Document, agent: &str) -> Self {
        let (when, scope) = match (&document.directory, document.get_activation(agent)) {
            (Some(directory), _) => (Moment::Read, Some(Scope::from_directory(directory.as_str()))),
            (None, Activation::Always) => (Moment::Start, None),
            (None, Activation::Paths(scope)) => (Moment::Read, Some(scope.clone())),
            (None, Activation::Auto) => (Moment::Chosen, None),
            (None, Activation::Manual) => (Moment::Asked, None),
        };
        Self::new(document.origin.as_str(), when, scope.map(Selector::exact))
    }
}

/// Computes the layers that each of `agents` loads from `files`.
pub fn build_loaded_stacks<'a>(
    agents: impl IntoIterator<Item = &'a Target>,
    files: &Files,
    is_profile: bool,
) -> Stacks {
    let stack = |agent: &Target| {
        let loads = load_instructions(agent, files).into_iter().chain(load_skills(agent, files));
        let mut layers: Vec<_> = loads.map(Layer::from_load).collect();
        // Layers that load at startup precede those that load on a read.
        layers.sort_by_key(|layer| layer.when != Moment::Start);
        if is_profile {
            for layer in &mut layers {
                narrow_for_profile(layer, agent, files);
            }
        }
        (agent.name.clone(), layers)
    };
    Vec::from_iter(agents).into_par_iter().map(stack).collect()
}

/// Computes the root documents and rules that `sources` assigns to each of `agents`.
pub fn build_intended_stacks(agents: &[Target], sources: &Sources) -> Stacks {
    let stack = |agent: &Target| {
        let documents =
            list_instructions(sources).filter(|document| document.audience.includes(&agent.name));
        (
            agent.name.clone(),
            documents.map(|document| Layer::from_document(document, &agent.name)).collect(),
        )
    };
    agents.iter().map(stack).collect()
}

pub fn list_instructions(sources: &Sources) -> impl Iterator<Item = &Document> {
    let filter_by_kind =
        |kind| sources.documents.iter().filter(move |document| document.kind == kind);
    filter_by_kind(DocumentKind::Root).chain(filter_by_kind(DocumentKind::Rule))
}

pub fn list_layers(stacks: &Stacks) -> impl Iterator<Item = (&TargetName, &Layer)> {
    stacks.iter().flat_map(|(agent, layers)| layers.iter().map(move |layer| (agent, layer)))
}

fn narrow_for_profile(layer: &mut Layer, agent: &Target, files: &Files) -> Option<()> {
    let (rules, _) = find_rule_dialect(agent, &layer.file).filter(|_| layer.scope.is_some())?;
    let patterns = rules.extract_globs(&files.get(&*layer.file)?.frontmatter()?.fields);
    let supported =
        patterns.into_iter().filter(|pattern| !Profile::is_unsupported_pattern(pattern));
    layer.scope =
        Some(Selector::exact(Scope::decode_patterns(supported, rules.globs.as_ref()?.dialect)));
    Some(())
}
