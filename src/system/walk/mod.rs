//! The one walk of a repository, on disk or at a git revision.
//!
//! It fails closed: a limit or an unreadable directory gives [`Error::Incomplete`], never a part.

mod checkout;
mod disk;
mod ignores;
mod revision;
mod store;
#[cfg(test)]
mod tests;

use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use self::checkout::{Checkout, IgnoreMatcher, describe_git_environment};
pub use self::disk::Disk;
use self::ignores::Ignores;
pub use self::revision::Revision;
pub use self::store::{Destination, LINK_HOPS, Node, Store};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::base::path::{ProjectPath, join};
use crate::target::classify::{AgentPaths, FileKind};

/// Folders that hold nothing but other people's code or caches.
const DEPENDENCY_FOLDERS: &str = "node_modules bower_components .venv site-packages __pycache__ \
    .tox .mypy_cache .pytest_cache .ruff_cache .gradle .next .nuxt .svelte-kit .turbo .terraform";
/// `src/target` or `docs/build` is source, so these count only at the root or beside a manifest.
const BUILD_FOLDERS: &str = "target build dist out coverage vendor venv Pods";
/// The files that mark the top directory of a package.
pub const MANIFESTS: &str = "Cargo.toml package.json go.mod pyproject.toml setup.py pom.xml \
    build.gradle build.gradle.kts Gemfile composer.json CMakeLists.txt Podfile mix.exs pubspec.yaml";

/// How much a scan takes on before it gives up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Limits {
    pub paths: usize,
    pub depth: usize,
    pub file_bytes: usize,
    pub text_bytes: usize,
    pub findings: usize,
    /// Steps of analysis, such as one pattern tried on one path.
    pub work: usize,
}

#[derive(Debug, Default)]
pub struct Tree {
    /// Sorted by path.
    pub files: Vec<Entry>,
    /// Every symlink that the walk met, sorted by path.
    pub links: Vec<Link>,
    /// Dependency and build directories, submodules and other repositories, sorted.
    pub skipped: Vec<ProjectPath>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub path: ProjectPath,
    /// `None` for a file that belongs to no agent.
    pub kind: Option<FileKind>,
    /// Only agent files are listed in spite of this.
    pub ignored: bool,
    /// Where the bytes are, if `path` is a symlink or lies behind one.
    pub real: Option<ProjectPath>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Link {
    pub path: ProjectPath,
    pub to: Destination,
    /// It stands where an agent looks. Only such a link is followed into a directory.
    pub is_agents: bool,
}

/// Lists every file. With `towards`, it enters only agents' directories and those above that path.
pub fn walk(
    store: &dyn Store,
    agents: &AgentPaths,
    limits: &Limits,
    towards: Option<&ProjectPath>,
) -> Result<Tree> {
    let walker = Walker { store, agents, limits, towards, seen: AtomicUsize::new(0) };
    let excluded = Ignores::read("", &store.excludes(), None);
    let mut tree = walker.visit(&Folder::default(), Some(&excluded))?;
    tree.files.par_sort_unstable_by(|a, b| a.path.cmp(&b.path));
    tree.links.sort_by(|a, b| a.path.cmp(&b.path));
    tree.skipped.sort();
    Ok(tree)
}

pub fn is_dependency_directory(name: &str) -> bool {
    DEPENDENCY_FOLDERS.split_ascii_whitespace().any(|known| known == name)
}

/// The error for a scan that `path` cut short.
pub fn report_unreadable_path(path: &str, error: &std::io::Error) -> Error {
    // An error from git has no kind, and its message holds no absolute path of ours.
    let cause = error.get_ref().map_or(error.kind().to_string(), ToString::to_string);
    let message = format!("the scan is incomplete, since a path cannot be read: {cause}");
    let location = Location::file(if path.is_empty() { "." } else { path });
    let help = "make it readable, or list its folder in .gitignore";
    Error::Incomplete(vec![
        Diagnostic::error(DiagnosticCode::UnreadablePath, message).at(location).help(help),
    ])
}

/// The error for a scan that passed the limit which `flag` sets.
pub fn report_exceeded_limit(limit: usize, what: &str, flag: &str, path: Option<&str>) -> Error {
    let message = format!("the scan is incomplete: it passed the limit of {limit} {what}");
    let help = format!("list what need not be scanned in .gitignore, or raise `{flag}`");
    let diagnostic = Diagnostic::error(DiagnosticCode::LimitExceeded, message).help(help);
    Error::Incomplete(vec![path.map(Location::file).into_iter().fold(diagnostic, Diagnostic::at)])
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            paths: limits::SCANNED_PATHS,
            depth: limits::DIRECTORY_DEPTH,
            file_bytes: limits::TEXT_FILE_BYTES,
            text_bytes: limits::SCANNED_TEXT_BYTES,
            findings: limits::FINDINGS,
            work: 2_000_000_000,
        }
    }
}

impl Tree {
    pub fn get(&self, path: &str) -> Option<&Entry> {
        let at = self.files.binary_search_by(|entry| entry.path.as_str().cmp(path));
        at.ok().map(|at| &self.files[at])
    }

    pub fn agent_files(&self) -> impl Iterator<Item = (&Entry, FileKind)> {
        self.files.iter().filter_map(|entry| Some((entry, entry.kind?)))
    }

    fn absorb(mut self, mut other: Self) -> Self {
        self.files.append(&mut other.files);
        self.links.append(&mut other.links);
        self.skipped.append(&mut other.skipped);
        self
    }
}

impl Entry {
    /// The path to give to [`Store::read`].
    pub fn stored_at(&self) -> &ProjectPath {
        self.real.as_ref().unwrap_or(&self.path)
    }
}

struct Walker<'a> {
    store: &'a dyn Store,
    agents: &'a AgentPaths<'a>,
    limits: &'a Limits,
    towards: Option<&'a ProjectPath>,
    seen: AtomicUsize,
}

#[derive(Default)]
struct Folder {
    path: String,
    /// Differs from `path` behind a symlink.
    real: String,
    depth: usize,
    ignored: bool,
    /// The directories that links led to on the way here. Meeting one again is a cycle.
    followed: Vec<ProjectPath>,
}

impl Walker<'_> {
    fn visit(&self, directory: &Folder, outer: Option<&Ignores>) -> Result<Tree> {
        let listing = self
            .store
            .list(&directory.real)
            .map_err(|e| report_unreadable_path(&directory.path, &e))?;
        if !directory.path.is_empty() && listing.iter().any(|(name, _)| name == ".git") {
            let skipped = ProjectPath::new(&directory.path).into_iter().collect();
            return Ok(Tree { skipped, ..Tree::default() });
        }
        self.count(directory, listing.len())?;
        let own = self.own_ignores(directory, &listing, outer)?;
        let ignores = own.as_ref().or(outer);
        let (mut tree, mut inner) = (Tree::default(), Vec::new());
        for (name, node) in &listing {
            // Only `.git`, in any of its spellings, is refused here.
            let Ok(path) = ProjectPath::new(&join(&directory.path, name)) else { continue };
            let is_folder = *node == Node::Folder;
            let ignored = directory.ignored || ignores.is_some_and(|i| i.hide(&path, is_folder));
            let is_linked = *node == Node::Link || !directory.followed.is_empty();
            let real = is_linked.then(|| ProjectPath::resolve(&directory.real, name)).flatten();
            let entry = Entry { kind: None, path, ignored, real };
            match node {
                Node::File => self.add_file(entry, &mut tree),
                Node::Link => inner.extend(self.add_link(entry, directory, &mut tree)?),
                Node::Folder if self.is_skipped(&entry.path, &listing) => {
                    tree.skipped.push(entry.path);
                }
                Node::Folder => inner.extend(self.enter(entry, directory)),
                Node::Other => {}
            }
        }
        // Not `try_reduce`: which error it returns would depend on timing.
        let trees: Vec<_> = inner.par_iter().map(|inner| self.visit(inner, ignores)).collect();
        trees.into_iter().try_fold(tree, |tree, inner| Ok(tree.absorb(inner?)))
    }

    fn count(&self, directory: &Folder, entries: usize) -> Result<()> {
        let Limits { paths, depth, .. } = *self.limits;
        let depth = depth.min(limits::DIRECTORY_DEPTH);
        if self.seen.fetch_add(entries, Ordering::Relaxed) + entries > paths {
            Err(report_exceeded_limit(paths, "paths", "--max-paths", None))
        } else if entries > 0 && directory.depth >= depth {
            Err(report_exceeded_limit(
                depth,
                "levels of folders",
                "--max-depth",
                Some(&directory.path),
            ))
        } else {
            Ok(())
        }
    }

    fn own_ignores<'a>(
        &self,
        directory: &Folder,
        listing: &[(String, Node)],
        outer: Option<&'a Ignores<'a>>,
    ) -> Result<Option<Ignores<'a>>> {
        let found = listing.iter().any(|(name, node)| name == ".gitignore" && *node == Node::File);
        let path = found.then(|| ProjectPath::resolve(&directory.real, ".gitignore")).flatten();
        let Some(path) = path else { return Ok(None) };
        let bytes = self.store.read(&path, limits::TEXT_FILE_BYTES)?;
        Ok(Some(Ignores::read(&directory.path, &String::from_utf8_lossy(&bytes), outer)))
    }

    fn add_file(&self, entry: Entry, tree: &mut Tree) {
        let kind = self.agents.classify_path(entry.path.as_str());
        if kind.is_some() || !entry.ignored {
            tree.files.push(Entry { kind, ..entry });
        }
    }

    fn add_link(&self, entry: Entry, parent: &Folder, tree: &mut Tree) -> Result<Option<Folder>> {
        let path = entry.path.clone();
        let leads_to_agent_files = self.agents.may_contain_agent_files(path.as_str());
        let is_agents = leads_to_agent_files || self.agents.classify_path(path.as_str()).is_some();
        if entry.ignored && !is_agents {
            return Ok(None);
        }
        let to = self.store.follow(entry.stored_at().as_str())?;
        tree.links.push(Link { path, to: to.clone(), is_agents });
        match to {
            Destination::File(real) => self.add_file(Entry { real: Some(real), ..entry }, tree),
            Destination::Folder(Some(real)) if leads_to_agent_files => {
                let is_above = entry.stored_at().below(real.as_str()).is_some();
                if !is_above && !parent.followed.contains(&real) {
                    let inner = self.enter(Entry { real: Some(real.clone()), ..entry }, parent);
                    let followed = parent.followed.iter().cloned().chain([real]).collect();
                    return Ok(inner.map(|inner| Folder { followed, ..inner }));
                }
            }
            _ => {}
        }
        Ok(None)
    }

    fn is_skipped(&self, path: &ProjectPath, siblings: &[(String, Node)]) -> bool {
        let is_in = |list: &str, name: &str| list.split_ascii_whitespace().any(|n| n == name);
        is_dependency_directory(path.file_name())
            || (is_in(BUILD_FOLDERS, path.file_name())
                && !self.agents.may_contain_agent_files(path.as_str())
                && (path.folder().is_empty() || siblings.iter().any(|s| is_in(MANIFESTS, &s.0))))
    }

    fn enter(&self, entry: Entry, parent: &Folder) -> Option<Folder> {
        let path = entry.path.as_str();
        let is_wanted = !entry.ignored && self.towards.is_none_or(|goal| goal.is_within(path));
        (is_wanted || self.agents.may_contain_agent_files(path)).then(|| Folder {
            path: path.to_owned(),
            real: entry.stored_at().to_string(),
            depth: parent.depth + 1,
            ignored: entry.ignored,
            followed: parent.followed.clone(),
        })
    }
}
