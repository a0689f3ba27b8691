//! Maps a path to the instructions that apply to it, and an instruction file to its paths.

use std::collections::{BTreeMap, BTreeSet};

use camino::Utf8Path;
use indexmap::IndexMap;
use serde::Serialize;

use super::matching::ScopeMatches;
use super::stack::{FileName, Layer};
use super::{Inspected, Inspection, Options, ReadExtent};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode};
use crate::base::error::Result;
use crate::base::path::ProjectPath;
use crate::base::text;
use crate::model::output::{Origin, TargetName};
use crate::system::walk::{Destination, Disk, Store};

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Resolution {
    /// For a directory, `DIRECTORY/*`. `None` outside the root.
    pub path: Option<ProjectPath>,
    pub outside_root: bool,
    /// The layers of each agent, in load order. On-demand layers are included for every path.
    pub stacks: BTreeMap<TargetName, Vec<ResolvedLayer>>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ResolvedLayer {
    #[serde(flatten)]
    pub layer: Layer,
    /// The shortest pattern in the scope that matches the path.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub matched: Option<String>,
    pub bytes: usize,
    /// The source documents whose text a generated file contains.
    pub sources: Vec<Origin>,
    /// The source documents that a generated file only references.
    pub pointers: Vec<Origin>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Reach {
    pub file: FileName,
    /// Each layer of the file, with the agents that have that layer.
    pub loads: Vec<ReachedBy>,
    /// The paths to which the file applies for at least one agent.
    pub paths: Vec<ProjectPath>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ReachedBy {
    pub agents: Vec<TargetName>,
    #[serde(flatten)]
    pub layer: Layer,
    pub count: usize,
}

impl Inspection {
    /// Resolves what each agent loads for `path`, which is absolute or relative to `root` and need
    /// not exist. Reads only the files that can apply to `path`.
    pub fn resolve(
        root: &Utf8Path,
        path: &Utf8Path,
        options: Options,
    ) -> Result<Inspected<Resolution>> {
        let disk = Disk::open(root)?;
        let path = match disk.inside(path) {
            None => None,
            Some(path) => match disk.follow(&path)? {
                Destination::Outside => None,
                Destination::Folder(_) => ProjectPath::resolve(&path, "*"),
                _ => ProjectPath::new(&path).ok(),
            },
        };
        let root_wildcard = ProjectPath::new("*").expect("`*` is a valid path");
        let inspection = Self::open_working_tree(
            disk,
            options,
            ReadExtent::ForPath(path.as_ref().unwrap_or(&root_wildcard)),
        )?;
        let stacks = path.as_ref().map(|path| inspection.resolve_stacks(path)).transpose()?;
        let resolution =
            Resolution { outside_root: path.is_none(), path, stacks: stacks.unwrap_or_default() };
        inspection.build_result(resolution, inspection.collect_stack_findings())
    }

    /// The paths to which an instruction file or a source document applies.
    pub fn reach(&self, file: &Utf8Path) -> Result<Inspected<Reach>> {
        let known = self.items.keys().map(ProjectPath::as_str);
        let file = self.resolve_file_name(
            file,
            known.chain(self.list_documents().map(|d| d.origin.as_str())),
        )?;
        let layers: Vec<_> = self.list_layers().filter(|(_, layer)| layer.file == file).collect();
        let scopes = layers.iter().filter_map(|(_, layer)| layer.scope.as_ref());
        let matches = ScopeMatches::new(scopes, &self.paths, &self.work)?;
        let (mut loads, mut reached) = (Vec::<ReachedBy>::new(), matches.empty_set().clone());
        for (agent, layer) in layers {
            let paths = if layer.is_active() {
                layer.get_applicable_paths(&matches)
            } else {
                matches.empty_set()
            };
            reached = reached.union(paths);
            match loads.iter_mut().find(|known| known.layer == *layer) {
                Some(known) => known.agents.push(agent.clone()),
                None => {
                    let (agents, count) = (vec![agent.clone()], matches.count_paths(paths));
                    loads.push(ReachedBy { agents, layer: layer.clone(), count });
                }
            }
        }
        let paths = matches.list_paths(&reached);
        self.build_result(Reach { file, loads, paths }, self.collect_stack_findings())
    }

    /// Finds the entry of `known` that equals `file`, as a project path or relative to the sources.
    pub(super) fn resolve_file_name<'a>(
        &self,
        file: &Utf8Path,
        known: impl Iterator<Item = &'a str>,
    ) -> Result<FileName> {
        let known: BTreeSet<_> = known.collect();
        let path = Disk::open(&self.root)?.inside(file).unwrap_or_default();
        let candidates = [path.clone(), format!("{}/{path}", crate::base::layout::STANDARDS)];
        if let Some(name) = candidates.iter().find_map(|candidate| known.get(candidate.as_str())) {
            return Ok((*name).into());
        }
        let message = match path.as_str() {
            "" => "the file is outside the repository root".into(),
            _ => format!("{path} is not an instruction file or source document"),
        };
        let help = match text::find_closest_match(&path, known) {
            Some(closest) => format!("did you mean {closest}?"),
            None => "run `ruleform scan` to list the instruction files".into(),
        };
        Err(Diagnostic::error(DiagnosticCode::UnknownFile, message).help(help).into())
    }

    fn resolve_stacks(
        &self,
        path: &ProjectPath,
    ) -> Result<BTreeMap<TargetName, Vec<ResolvedLayer>>> {
        let scopes = || self.list_layers().filter_map(|(_, layer)| layer.scope.as_ref());
        let patterns: IndexMap<_, _> =
            scopes().map(|scope| (scope, scope.split_by_pattern())).collect();
        let selectors = scopes().chain(patterns.values().flatten());
        let matches = ScopeMatches::new(selectors, std::slice::from_ref(path), &self.work)?;
        let resolve_layer = |layer: &Layer| {
            if !layer.is_on_demand() && layer.get_applicable_paths(&matches).is_empty() {
                return None;
            }
            let selectors = layer.scope.iter().flat_map(|scope| &patterns[scope]);
            let matched = selectors
                .filter(|selector| !matches.get_matched(selector).is_empty())
                .min_by_key(|s| s.include[0].len());
            let generated = self.generated.get(&*layer.file);
            Some(ResolvedLayer {
                layer: layer.clone(),
                matched: matched.map(|selector| selector.include[0].clone()),
                bytes: self.items.get(&*layer.file)?.text().len(),
                sources: generated.map(|file| file.sources.clone()).unwrap_or_default(),
                pointers: generated.map(|file| file.pointers.clone()).unwrap_or_default(),
            })
        };
        let stacks = self.loaded.iter();
        Ok(stacks
            .map(|(agent, layers)| {
                (agent.clone(), layers.iter().filter_map(resolve_layer).collect())
            })
            .collect())
    }
}
