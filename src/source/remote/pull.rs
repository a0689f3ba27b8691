//! Fetches the pinned commits, or moves the pins and says what that changes.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::lock::{PinChange, Pins};
use super::{Pack, cache};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode};
use crate::base::error::Result;
use crate::base::path::ProjectPath;
use crate::base::text;
use crate::model::{ProjectConfig, SourceLocation};
use crate::source::{LoadOptions, Tree};

#[derive(Clone, Copy, Debug, Default)]
pub struct PullRequest<'a> {
    /// Move each pin to the newest commit of its branch or `rev`.
    pub update: bool,
    /// Only these sources. Empty means every enabled one.
    pub names: &'a [String],
    pub includes_disabled: bool,
}

#[derive(Clone, Debug)]
pub struct Pull {
    pub sources: Vec<PulledSource>,
    pub pins: Option<PinChange>,
}

#[derive(Clone, Debug)]
pub struct PulledSource {
    pub name: String,
    /// The commit that was pinned before.
    pub previous: Option<String>,
    pub commit: String,
    /// Empty for a first pin. `None` if the previous commit can no longer be had.
    pub changes: Option<Vec<FileChange>>,
}

/// A side is `None` where the file does not exist.
#[derive(Clone, Debug)]
pub struct FileChange {
    pub path: ProjectPath,
    pub before: Option<Arc<[u8]>>,
    pub after: Option<Arc<[u8]>>,
}

/// Fills the cache. The caller writes the pins.
pub fn pull(
    project: &Tree,
    config: &ProjectConfig,
    options: &LoadOptions,
    request: PullRequest,
) -> Result<Pull> {
    let mut pins = match Pins::read(project) {
        Err(error)
            if error.code == DiagnosticCode::InvalidPins
                && request.update
                && request.names.is_empty() =>
        {
            Pins::replacing(project)?
        }
        read => read?,
    };
    let unknown = request.names.iter().filter(|name| !config.sources.contains_key(*name));
    let mut errors: Vec<_> = unknown.map(|name| unknown_source(name, config)).collect();
    let mut sources = Vec::new();
    for (name, source) in &config.sources {
        let is_wanted = match request.names {
            [] => source.enabled || request.includes_disabled,
            names => names.contains(name),
        };
        if let (SourceLocation::Git(remote), true) = (&source.location, is_wanted) {
            let pack = Pack { name, paths: &source.paths, remote, project, options };
            match pack.pull(&mut pins, request.update) {
                Ok(pulled) => sources.push(pulled),
                Err(error) => errors.push(error),
            }
        }
    }
    if !errors.is_empty() {
        return Err(errors.into());
    }
    Ok(Pull { sources, pins: pins.change(config) })
}

impl Pack<'_> {
    fn pull(&self, pins: &mut Pins, update: bool) -> Result<PulledSource, Diagnostic> {
        let old = pins.recorded(self.name).cloned();
        let mut old_pins = pins.clone();
        let tree = self.obtain(pins, update)?;
        let commit = pins.get(self.name, self.remote).map(|pin| pin.commit.clone());
        let commit = commit.unwrap_or_default();
        let changes = match old.as_ref().filter(|old| old.commit != commit) {
            None => Some(Vec::new()),
            Some(old) => {
                let can_fetch = old_pins.get(self.name, self.remote).is_some();
                let fetch = || can_fetch.then(|| self.obtain(&mut old_pins, false).ok())?;
                let before = cache::read(self.project, &old.hash).or_else(fetch);
                before.map(|before| changes(&before, &tree))
            }
        };
        let previous = old.map(|old| old.commit);
        Ok(PulledSource { name: self.name.into(), previous, commit, changes })
    }
}

fn changes(before: &Tree, after: &Tree) -> Vec<FileChange> {
    let paths: BTreeSet<_> = before.held.keys().chain(after.held.keys()).collect();
    let changed = paths.into_iter().filter(|path| before.held.get(*path) != after.held.get(*path));
    let change = |path: &ProjectPath| {
        let [before, after] = [before, after].map(|tree| Some(tree.held.get(path)?.bytes.clone()));
        FileChange { path: path.clone(), before, after }
    };
    changed.map(change).collect()
}

fn unknown_source(name: &str, config: &ProjectConfig) -> Diagnostic {
    let help = text::suggest_closest_match(name, config.sources.keys().map(String::as_str));
    let error =
        Diagnostic::error(DiagnosticCode::UnknownSource, format!("no source is called `{name}`"));
    error.help(help.unwrap_or("sources are the [sources.NAME] tables of config.toml".into()))
}
