//! Hides the files that git ignores from a source tree, so that a clone plans the same outputs.

use std::collections::BTreeSet;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::tree::Refusal;
use super::{Tree, layer, listing};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::base::layout::{CONFIG, ROOT_DIRECTORY};
use crate::base::path::{ProjectPath, list_ancestors};
use crate::model::output::Origin;
use crate::system::recorder::AccessKind;
use crate::system::walk;
use crate::system::walk::{Checkout, IgnoreMatcher, Node, Store};

/// Build and run products, which nobody intends as sources.
const CLUTTER_SUFFIXES: [&str; 7] = [".pyc", ".pyo", ".log", ".tmp", ".class", ".o", ".egg-info"];
const CLUTTER_NAMES: [&str; 4] = [".idea", ".vscode", ".cache", "venv"];

/// The subdirectories of `.stdai/` that are never shared.
const PRIVATE_DIRECTORIES: [&str; 3] = ["local", "state", "cache"];

/// Clones share their state.
#[derive(Clone)]
pub(super) struct IgnoreFilter(Arc<Mutex<FilterState>>);

struct FilterState {
    matcher: IgnoreMatcher,
    skipped: BTreeSet<SkippedPath>,
    is_private: Option<bool>,
    /// The first failure of git.
    error: Option<io::Error>,
}

/// Each node on the way to a path. `None` is a missing one.
pub(super) type Trace = Vec<(String, Option<Node>)>;

/// A source that was not read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SkippedPath {
    pub path: String,
    /// What git ignores. It differs from `path` behind a symlink or below an ignored directory.
    pub ignored_path: String,
}

impl Tree {
    /// The tree of a `path` source outside the project. `None` if it lies in the project's
    /// repository and git ignores all of it.
    pub(super) fn open_external(&self, directory: &str) -> io::Result<Option<Self>> {
        let root = self.root.join(directory);
        // The inode shows when a symlink on the way is retargeted.
        if self.recorder.resolve_symlinks(&root).is_some() {
            self.recorder.record_access(&root, AccessKind::Content);
        }
        let tree = Self::on_disk_before(&root, &self.recorder).including_ignored();
        let Some(checkout) = tree.get_checkout().filter(|_| self.get_filter().is_some()) else {
            return Ok(Some(tree));
        };
        if checkout.is_root_ignored()? {
            let own_top_level = self.get_checkout().and_then(|own| own.find_top_level());
            let is_other_repository = checkout.find_top_level() != own_top_level;
            return Ok(is_other_repository.then_some(tree));
        }
        Ok(Some(Self { filter: Some(IgnoreFilter::new(checkout.clone(), false)), ..tree }))
    }

    /// For user scope, where a dotfiles repository commonly ignores everything.
    #[must_use]
    pub fn including_ignored(self) -> Self {
        Self { filter: None, ..self }
    }

    /// Whether git ignores the project's config. Every source is then read, and none is shared.
    pub fn is_private(&self) -> bool {
        self.filter
            .as_ref()
            .zip(self.store.as_deref())
            .is_some_and(|(f, store)| f.is_private(store))
    }

    /// Whether git ignores `path`, or a node on the way to it, so that a clone lacks it.
    pub(super) fn is_ignored(&self, path: &str) -> bool {
        self.find_ignored_path(path).is_some()
    }

    /// The nodes on the way to `paths` that an ignore pattern matches, outermost first.
    pub fn list_pattern_matches<'a>(&self, paths: &[&'a ProjectPath]) -> BTreeSet<&'a str> {
        let nodes = || {
            let nodes_of =
                |path: &'a str| list_ancestors(path).map(|p| (p, true)).chain([(path, false)]);
            paths.iter().flat_map(move |path| nodes_of(path.as_str()))
        };
        let Some(filter) = self.get_filter() else { return BTreeSet::new() };
        filter.run_query(|matcher| {
            let matches = nodes()
                .filter(|(path, is_directory)| matcher.match_patterns(path, *is_directory).1);
            matches.map(|(path, _)| path).collect()
        })
    }

    /// The warnings about the sources that git ignores, or git's error.
    pub(super) fn take_ignore_diagnostics(&self) -> Vec<Diagnostic> {
        self.filter.iter().flat_map(|f| f.take_diagnostics(|path| self.origin(path))).collect()
    }

    pub(super) fn find_ignored_path(&self, path: &str) -> Option<String> {
        let (filter, store) = (self.get_filter()?, self.store.as_deref()?);
        match filter.run_query(|matcher| listing::locate(store, path, Some(matcher))) {
            Err(Refusal::Ignored { ignored_path, .. }) if !self.held.contains_key(path) => {
                Some(ignored_path)
            }
            _ => None,
        }
    }

    pub(super) fn get_filter(&self) -> Option<&IgnoreFilter> {
        self.filter.as_ref().filter(|_| !self.is_private())
    }

    pub(super) fn get_checkout(&self) -> Option<&Arc<Checkout>> {
        self.store.as_ref()?.get_checkout()
    }
}

impl IgnoreFilter {
    /// `is_project` is false for a `path` source, whose own config does not count.
    pub fn new(checkout: Arc<Checkout>, is_project: bool) -> Self {
        let (matcher, skipped) = (IgnoreMatcher::new(checkout), BTreeSet::new());
        let is_private = (!is_project).then_some(false);
        Self(Arc::new(Mutex::new(FilterState { matcher, skipped, is_private, error: None })))
    }

    /// Whether git ignores the config, so that no clone has the project at all.
    pub fn is_private(&self, store: &dyn Store) -> bool {
        let known = self.lock_state().is_private;
        known.unwrap_or_else(|| {
            let mut trace = Trace::new();
            drop(store.trace_path(CONFIG, &mut |path, node| trace.push((path.into(), node))));
            let is_private = self.run_query(|matcher| find_ignored_node(matcher, &trace).is_some());
            *self.lock_state().is_private.insert(is_private)
        })
    }

    /// Repeats `query` until git has confirmed every result that it took from the matcher.
    /// If git fails, the matches stand and [`Self::take_diagnostics`] has the error.
    pub fn run_query<T>(&self, query: impl Fn(&mut IgnoreMatcher) -> T) -> T {
        let state = &mut *self.lock_state();
        loop {
            let result = query(&mut state.matcher);
            match state.matcher.confirm_matches() {
                Ok(false) => continue,
                Ok(true) => {}
                Err(error) => drop(state.error.get_or_insert(error)),
            }
            return result;
        }
    }

    pub fn record_skipped(&self, skipped: impl IntoIterator<Item = SkippedPath>) {
        self.lock_state().skipped.extend(skipped);
    }

    pub fn take_diagnostics(&self, to_origin: impl Fn(&str) -> Origin) -> Vec<Diagnostic> {
        let state = &mut *self.lock_state();
        let skipped = std::mem::take(&mut state.skipped);
        match state.error.take() {
            Some(error) => {
                let message = format!("cannot determine which sources git ignores: {error}");
                let help = "run the command again once `git status` works here";
                vec![Diagnostic::error(DiagnosticCode::GitFailed, message).help(help)]
            }
            None => skipped.iter().map(|file| file.to_warning(to_origin(&file.path))).collect(),
        }
    }

    fn lock_state(&self) -> MutexGuard<'_, FilterState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl SkippedPath {
    fn to_warning(&self, origin: Origin) -> Diagnostic {
        let Self { path, ignored_path } = self;
        if is_private_path(ignored_path) {
            let message = format!("{origin} is skipped, because {ignored_path} is private");
            return Diagnostic::warning(DiagnosticCode::IgnoredSource, message)
                .at(Location::file(origin))
                .help("remove the symlink; to share the file, move it to .stdai/standards/");
        }
        let subject = if path == ignored_path { "it" } else { ignored_path };
        let message = format!("{origin} is skipped, because git ignores {subject}");
        let is_plain = ignored_path.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c));
        let quote = if is_plain { "" } else { "\"" };
        Diagnostic::warning(DiagnosticCode::IgnoredSource, message).at(Location::file(origin)).help(
            format!(
                "to share it, run `git add --force {quote}{ignored_path}{quote}`; \
             otherwise move it to .stdai/local/, or list it in .stdaiignore"
            ),
        )
    }
}

/// The last node of `trace` that git ignores, so that advice names a file and not its directory.
pub(super) fn find_ignored_node(matcher: &mut IgnoreMatcher, trace: &Trace) -> Option<String> {
    let is_ignored = |(path, node): &&(String, Option<Node>)| match node {
        _ if is_private_path(path) => true,
        Some(node) => matcher.is_ignored(path, *node == Node::Folder),
        // A pattern for directories may be the reason that a clone lacks it.
        None => matcher.is_ignored(&format!("{path}/"), true),
    };
    trace.iter().rfind(is_ignored).map(|(path, _)| path.clone())
}

/// Whether `path` is in one of [`PRIVATE_DIRECTORIES`]. Git does not ignore those before the first
/// apply, so its result is not sufficient.
pub fn is_private_path(path: &str) -> bool {
    path.split('/').zip(path.split('/').skip(1)).any(|(parent, name)| {
        parent.eq_ignore_ascii_case(ROOT_DIRECTORY)
            && PRIVATE_DIRECTORIES.iter().any(|directory| name.eq_ignore_ascii_case(directory))
    })
}

/// Whether the author could have intended the ignored `path` as a source.
pub(super) fn is_reportable(path: &str, is_directory: bool) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let is_clutter = walk::is_dependency_directory(name)
        || CLUTTER_NAMES.contains(&name)
        || CLUTTER_SUFFIXES.iter().any(|suffix| name.ends_with(suffix));
    !is_clutter && (is_directory || layer::could_be_source(path) || name.ends_with(".toml"))
}
