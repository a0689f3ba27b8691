//! Named sources: git repositories, pinned in `sources.lock` and cached, and local directories.
//!
//! A source that cannot be had is an error, so that its outputs are never taken for orphans.

mod cache;
mod fetch;
mod lock;
mod pull;

use serde_json::Value;

pub use self::lock::PinChange;
use self::lock::{PINS, Pin, Pins};
pub use self::pull::{FileChange, Pull, PullRequest, PulledSource, pull};
use super::layer::{Layer, LayerReader};
use super::{LoadOptions, Sources, Tree};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::base::layout::CONFIG;
use crate::base::path::ProjectPath;
use crate::model::{DocumentKind, GitRemote, NamedSource, SourceCapability, SourceLocation};

/// Where a source keeps language defaults, beside the directories in its `paths`.
const LANGUAGES: &str = "languages";

/// The layers of every enabled source, lowest first. Sets `sources.pins`.
pub(super) fn layers(
    project: &Tree,
    reader: &LayerReader,
    options: &LoadOptions,
    sources: &mut Sources,
) -> Vec<Layer> {
    let Some(mut pins) = sources.check(Pins::read(project)) else { return Vec::new() };
    let mut layers = Vec::new();
    for (name, source) in &sources.config.sources {
        let found = match &source.location {
            _ if !source.enabled => continue,
            SourceLocation::Directory(directory) => {
                read_folder(project, reader, name, source, directory)
            }
            SourceLocation::Git(remote) => {
                let pack = Pack { name, paths: &source.paths, remote, project, options };
                pack.obtain(&mut pins, false).and_then(|tree| read(&tree, "", reader, name, source))
            }
        };
        match found {
            Ok(found) => layers.extend(found),
            Err(error) => sources.warnings.push(error),
        }
    }
    sources.pins = pins.change(&sources.config);
    layers
}

fn read_folder(
    project: &Tree,
    reader: &LayerReader,
    name: &str,
    source: &NamedSource,
    directory: &str,
) -> Result<Vec<Layer>, Diagnostic> {
    let is_relative = camino::Utf8Path::new(directory).is_relative();
    let ignored_error = || {
        let help = format!("commit it with `git add --force {directory}`, or use a `url` source");
        unavailable(name, &format!("git ignores {directory}, so a clone lacks it")).help(help)
    };
    let Some(inside) = ProjectPath::resolve("", directory).filter(|_| is_relative) else {
        let tree =
            project.open_external(directory).map_err(|e| unavailable(name, &e.to_string()))?;
        let tree = tree.ok_or_else(ignored_error)?.named(name);
        let mut layers = read(&tree, "", reader, name, source)?;
        layers.iter_mut().for_each(|layer| layer.linked.clear());
        layers[0].problems.extend(tree.take_ignore_diagnostics());
        return Ok(layers);
    };
    if project.is_ignored(inside.as_str()) {
        return Err(ignored_error());
    }
    let mut layers = read(project, inside.as_str(), reader, name, source)?;
    layers[0].linked.push(inside);
    Ok(layers)
}

/// One layer for the language defaults, and one for each of `paths` below `top`.
fn read(
    tree: &Tree,
    top: &str,
    reader: &LayerReader,
    name: &str,
    source: &NamedSource,
) -> Result<Vec<Layer>, Diagnostic> {
    let at = |path: &str| ProjectPath::resolve(top, path).map_or(String::new(), |p| p.to_string());
    let mut layers = vec![reader.read_defaults(tree, &at(LANGUAGES))];
    for path in &source.paths {
        let mut layer = reader.read(tree, &at(path));
        let is_empty = layer.drafts.is_empty()
            && layer.servers.is_empty()
            && layer.policy.list_origins().is_empty();
        let exists = || !tree.list(&at(path), &|_| false).files.is_empty();
        if is_empty && layer.problems.is_empty() && layers[0].drafts.is_empty() && !exists() {
            let help = "check its `path` or `url`; `paths = [\".\"]` reads its top folder";
            return Err(unavailable(name, &format!("it has no documents in `{path}/`")).help(help));
        }
        withhold_commands(&mut layer, name, &source.allow);
        layers.push(layer);
    }
    Ok(layers)
}

/// Takes out what would run on the user's machine, unless the config allows it.
fn withhold_commands(layer: &mut Layer, name: &str, allowed: &[SourceCapability]) {
    let mut withheld = layer.policy.remove_disallowed(allowed);
    if !allowed.contains(&SourceCapability::Mcp) {
        let servers = std::mem::take(&mut layer.servers);
        withheld
            .extend(servers.first().map(|server| (SourceCapability::Mcp, server.origin.clone())));
    }
    for (_, draft) in &mut layer.drafts {
        let document = &mut draft.document;
        let tables = document.overrides.values_mut().map(|table| &mut table.fields);
        for fields in tables.chain([&mut document.fields]) {
            fields.retain(|key, value| {
                let lacking =
                    needed_for(document.kind, key, value).filter(|p| !allowed.contains(p));
                withheld.extend(lacking.map(|needed| (needed, document.origin.clone())));
                lacking.is_none()
            });
        }
    }
    layer.problems.extend(withheld.into_iter().map(|(permission, origin)| {
        let (what, word) = match permission {
            SourceCapability::Mcp => ("MCP servers", "mcp"),
            SourceCapability::Hooks => ("hooks", "hooks"),
            SourceCapability::Permissions => ("advance approvals", "permissions"),
        };
        let message =
            format!("the {what} of source `{name}` are left out, since they run commands");
        let help = format!("to take them, add `allow = [\"{word}\"]` under [sources.{name}]");
        Diagnostic::warning(DiagnosticCode::SourceNotAllowed, message)
            .at(Location::file(origin))
            .help(help)
    }));
}

/// What the config must allow before a frontmatter field may run commands, or let them run unasked.
fn needed_for(kind: DocumentKind, key: &str, value: &Value) -> Option<SourceCapability> {
    let restricts = matches!(value.as_str(), Some("default" | "plan" | "dontAsk"));
    match key {
        "hooks" => Some(SourceCapability::Hooks),
        "mcpServers" | "mcp-servers" | "mcp_servers" => Some(SourceCapability::Mcp),
        "permission_mode" | "permissionMode" if !restricts => Some(SourceCapability::Permissions),
        // A subagent's list narrows its tools. A skill's or command's approves them in advance.
        "allowed_tools" | "allowed-tools" if kind != DocumentKind::Subagent => {
            Some(SourceCapability::Permissions)
        }
        _ => None,
    }
}

/// A git source, and what it takes to get its files.
struct Pack<'a> {
    name: &'a str,
    paths: &'a [String],
    remote: &'a GitRemote,
    project: &'a Tree,
    options: &'a LoadOptions,
}

impl Pack<'_> {
    /// The files at its pin. Without a pin, or with `update`, it pins the newest commit.
    fn obtain(&self, pins: &mut Pins, update: bool) -> Result<Tree, Diagnostic> {
        let pin = pins.get(self.name, self.remote).filter(|_| !update);
        // Other `paths` give other files, from the same commit.
        let hash = pin.filter(|pin| pin.paths == self.paths).map(|pin| pin.hash.as_str());
        if let Some(tree) = hash.and_then(|hash| cache::read(self.project, hash)) {
            return Ok(tree.named(self.name));
        }
        drop(self.project.recorder.take_log());
        let (commit, tree) = fetch::fetch(self, pin.map(|pin| pin.commit.as_str()))?;
        let stored = cache::write(self.project.root(), &tree);
        let found = stored.map_err(|error| cache::unwritable(self.name, &error))?;
        if hash.is_some_and(|hash| hash != found) {
            let message = format!("the files of source `{}` do not match their pin", self.name);
            let error =
                Diagnostic::error(DiagnosticCode::SourceMismatch, message).at(Location::file(PINS));
            return Err(
                error.help("restore the lock file, or pin again with `ruleform pull --update`")
            );
        }
        pins.set(self.name, Pin::new(self.remote, self.paths, commit, found));
        Ok(tree.named(self.name))
    }
}

fn unavailable(name: &str, reason: &str) -> Diagnostic {
    let message = format!("source `{name}` cannot be had: {reason}");
    Diagnostic::error(DiagnosticCode::SourceUnavailable, message).at(Location::file(CONFIG))
}
