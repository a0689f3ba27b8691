//! Finds the files and servers that stdagent left, which a plan may replace or prune.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::planner::Planner;
use super::stdagent::{StdagentMatch, find_marker};
use super::{FileState, PathState};
use crate::base::error::Result;
use crate::base::layout::MCP_SERVERS;
use crate::base::path::ProjectPath;
use crate::format::editor::{ConfigFileEditor, EntryAddress};
use crate::model::output::{Output, TargetName};
use crate::project::state::{EntryRecord, Hash};

const SERVER_FIELDS: [&str; 6] = ["type", "command", "args", "url", "env", "headers"];

impl Planner<'_> {
    /// The files that stdagent left, that are neither desired nor recorded, with their targets.
    pub(super) fn find_stdagent_orphans(&self) -> Result<BTreeMap<ProjectPath, Vec<TargetName>>> {
        let is_known = |path: &str| {
            Output::find_by_path(self.outputs, path).is_some()
                || self.records.lock.records.contains_key(path)
        };
        let mut orphans = BTreeMap::new();
        for (path, listed) in
            self.stdagent.outputs.iter().filter(|(path, _)| !is_known(path.as_str()))
        {
            let PathState::Node(FileState::File { bytes, .. }) = self.disk.observe(path)? else {
                continue;
            };
            // Its state has_remaining_source the take-over, and someone may use the path again.
            let is_reused = self.records.has_lock()
                && find_marker(&bytes).is_none()
                && self.stdagent.classify_file(path, &bytes) == StdagentMatch::Edited;
            if !is_reused && (self.stdagent.wrote_json(path) || self.catalog.could_generate(path)) {
                orphans.insert(path.clone(), listed.targets.clone());
            }
        }
        // A directory with a generated skill holds only that skill's supporting files.
        let enter = |directory: &ProjectPath| !is_known(&format!("{directory}/SKILL.md"));
        let mut marked: BTreeMap<ProjectPath, BTreeSet<TargetName>> = BTreeMap::new();
        for (location, targets) in self.output_locations() {
            for path in self.disk.list_files(&location, &enter)? {
                let can_be_marked =
                    [".md", ".mdc", ".toml"].iter().any(|end| path.as_str().ends_with(end));
                if can_be_marked && !is_known(path.as_str()) && self.has_marker(&path) {
                    marked.entry(path).or_default().extend(targets.iter().cloned());
                }
            }
        }
        for (path, targets) in marked {
            orphans.entry(path).or_insert_with(|| targets.into_iter().collect());
        }
        Ok(orphans)
    }

    /// Whether this is an MCP file that stdagent wrote whole, and that nobody has touched since.
    pub(super) fn is_stdagents_json(
        &self,
        path: &ProjectPath,
        node: &FileState,
        file: &ConfigFileEditor,
    ) -> bool {
        let Some(bytes) = node.content() else { return false };
        if self.stdagent.wrote_json(path) {
            return self.stdagent.classify_file(path, bytes) == StdagentMatch::Generated;
        }
        // A clone lacks its state, and JSON has no marker. But it copied the servers word for word.
        let tables = file.value().as_object().filter(|tables| tables.len() == 1);
        let servers = tables.and_then(|tables| tables.values().next());
        !self.records.has_lock()
            && servers.is_some_and(|servers| self.read_source_servers().as_ref() == Some(servers))
            && self.outputs.iter().any(|output| self.has_marker(&output.path))
    }

    /// The servers of `mcp.json` with the fields that stdagent knew.
    fn read_source_servers(&self) -> Option<Value> {
        let path = ProjectPath::new(MCP_SERVERS).ok()?;
        let PathState::Node(node) = self.disk.observe(&path).ok()? else { return None };
        let mut servers =
            ConfigFileEditor::parse(&path, node.content()).ok()?.value().get("servers")?.clone();
        for server in servers.as_object_mut()?.values_mut() {
            let is_empty = |value: &Value| [json!(""), json!([]), json!({})].contains(value);
            server
                .as_object_mut()?
                .retain(|key, value| SERVER_FIELDS.contains(&&**key) && !is_empty(value));
        }
        Some(servers)
    }

    /// Claims on each server in a file that stdagent wrote whole.
    pub(super) fn list_stdagent_entries(
        &self,
        path: &ProjectPath,
        file: &ConfigFileEditor,
    ) -> Vec<EntryRecord> {
        let tables = file.value().as_object().into_iter().flatten();
        let servers = tables.flat_map(|(key, table)| {
            table.as_object().into_iter().flatten().map(move |(name, value)| (key, name, value))
        });
        let claims = servers.map(|(key, name, value)| {
            let slot = EntryAddress::Key(vec![key.clone(), name.clone()]);
            EntryRecord {
                hash: Hash::from_value(&slot, value),
                slot,
                label: format!("server {name:?}"),
                origin: None,
                targets: self
                    .stdagent
                    .outputs
                    .get(path)
                    .map(|listed| listed.targets.clone())
                    .unwrap_or_default(),
                taken: true,
                fingerprints: Vec::new(),
            }
        });
        claims.filter(|claim| self.catalog.could_hold_entry(path, &claim.slot)).collect()
    }

    /// An unreadable file is not known to be stdagent's.
    fn has_marker(&self, path: &ProjectPath) -> bool {
        matches!(self.disk.observe(path), Ok(PathState::Node(FileState::File { bytes, .. })) if find_marker(&bytes).is_some())
    }

    /// Those of the enabled targets. Before the first apply, those of every target: stdagent leaves
    /// a disabled target's files behind, but reading every descriptor is too slow for each run.
    fn output_locations(&self) -> BTreeMap<ProjectPath, Vec<TargetName>> {
        let mut targets: BTreeSet<TargetName> =
            self.config.targets.keys().map(|name| name.as_str().into()).collect();
        if !self.records.has_lock() {
            targets.extend(self.catalog.all().map(|target| target.name.clone()));
        }
        let mut locations: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for target in targets {
            let paths = self.catalog.list_output_locations(&target);
            for location in
                paths.iter().filter_map(|path| ProjectPath::new(path.trim_end_matches('/')).ok())
            {
                locations.entry(location).or_default().push(target.clone());
            }
        }
        // Of the targets that share a location, the enabled ones are those whom a change concerns.
        for targets in locations.values_mut() {
            let is_enabled = |target: &TargetName| self.config.targets.contains_key(&**target);
            if targets.iter().any(is_enabled) {
                targets.retain(is_enabled);
            }
        }
        locations
    }
}
