//! Looking at the project's files without ever following a symlink or entering a submodule.

use std::collections::{HashMap, HashSet};
use std::fs::Metadata;
use std::io::{self, Read};
use std::sync::{OnceLock, PoisonError, RwLock};

use camino::{Utf8Path, Utf8PathBuf};

use super::FileState;
use crate::base::diagnostic::{Diagnostic, DiagnosticCode};
use crate::base::error::Result;
use crate::base::limits;
use crate::base::path::{ProjectPath, list_ancestors};
use crate::system::home::Home;
use crate::system::recorder::{AccessKind, AccessRecorder};
use crate::system::walk;
use crate::system::walk::{Checkout, Store};

const LARGEST_FILE: u64 = limits::SUPPORTING_FILE_BYTES as u64;

#[derive(Debug)]
pub struct Disk {
    root: Utf8PathBuf,
    /// In user scope, where some paths lie outside `root`.
    home: Option<Home>,
    /// For each directory, what every path below it is, unless the directory is an ordinary one.
    directories: RwLock<HashMap<String, Option<PathState>>>,
    repository: OnceLock<Option<Repository>>,
    checkout: Checkout,
    /// The first failure of git in a query that returned a safe default instead.
    git_error: OnceLock<String>,
    recorder: AccessRecorder,
}

#[derive(Debug)]
struct Repository {
    /// From the project's root. One that is not checked out has no `.git` to know it by.
    submodules: Vec<Utf8PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PathState {
    Node(FileState),
    Directory,
    /// A device, a pipe, or a file past the size limit.
    Unreadable,
    /// Below this path, which is a symlink or a file.
    BlockedByAncestor(ProjectPath),
    InSubmodule,
}

impl Disk {
    pub fn new(root: &Utf8Path) -> Self {
        let (directories, repository, git_error, recorder) = Default::default();
        let checkout = Checkout::new(root, &recorder);
        Self {
            root: root.to_owned(),
            home: None,
            directories,
            repository,
            checkout,
            git_error,
            recorder,
        }
    }

    #[must_use]
    pub fn with_home(self, home: Option<Home>) -> Self {
        Self { home, ..self }
    }

    #[must_use]
    pub fn with_recorder(self, recorder: &AccessRecorder) -> Self {
        Self { recorder: recorder.clone(), checkout: Checkout::new(&self.root, recorder), ..self }
    }

    /// Whether an agent would find a file at `path`, following symlinks as it does.
    pub fn has_file(&self, path: &ProjectPath) -> bool {
        match self.recorder.resolve_symlinks(&self.locate(path.as_str())) {
            Some((_, metadata)) => metadata.is_file(),
            None => matches!(self.read_from_index(path), Ok(Some(_))),
        }
    }

    /// Where a file or directory of the project lies.
    pub fn locate(&self, path: &str) -> Utf8PathBuf {
        self.home
            .and_then(|home| home.locate(&self.root, path))
            .unwrap_or_else(|| self.root.join(path))
    }

    /// Whether a home variable names this directory, which is then the user's even when empty.
    pub fn is_named_by_variable(&self, directory: &str) -> bool {
        !directory.contains('/')
            && self.home.is_some_and(|home| home.locate(&self.root, directory).is_some())
    }

    pub fn is_user_scope(&self) -> bool {
        self.home.is_some()
    }

    pub fn root(&self) -> &Utf8Path {
        &self.root
    }

    /// A file outside a sparse checkout is read from git's index.
    pub fn observe(&self, path: &ProjectPath) -> io::Result<PathState> {
        Ok(
            match self.find_blocking_ancestor(path.folder())?.map_or_else(|| self.read(path), Ok)? {
                PathState::Node(FileState::Absent) => {
                    PathState::Node(self.read_from_index(path)?.unwrap_or(FileState::Absent))
                }
                found => found,
            },
        )
    }

    /// Reads those of `paths` that are outside a sparse checkout with one git process.
    pub fn prefetch<'a>(&self, paths: impl Iterator<Item = &'a ProjectPath>) -> Result<()> {
        let Some(index) = self.checkout.load_sparse_files()? else { return Ok(()) };
        index.prefetch(&paths.collect::<Vec<_>>(), limits::SUPPORTING_FILE_BYTES)
    }

    /// Whether `path` is a symlink, even one that git checked out as text.
    pub fn is_symlink(&self, path: &ProjectPath) -> bool {
        matches!(self.observe(path), Ok(PathState::Node(FileState::Link(_))))
            || matches!(self.checkout.read_symlink_placeholder(path.as_str()), Ok(Some(_)))
    }

    pub fn get_checkout(&self) -> &Checkout {
        &self.checkout
    }

    /// What is on disk now: without the index, and without what was seen of the directories before.
    pub fn observe_uncached(&self, path: &ProjectPath) -> io::Result<PathState> {
        for directory in list_ancestors(path.as_str()) {
            if let Some(found) = self.find_non_directory(directory)? {
                return Ok(found);
            }
        }
        self.read(path)
    }

    /// Everything but directories at or below `location`. Symlinks are listed, not followed.
    pub fn list_files(
        &self,
        location: &ProjectPath,
        enter: &dyn Fn(&ProjectPath) -> bool,
    ) -> io::Result<Vec<ProjectPath>> {
        match self.find_blocking_ancestor(location.as_str())? {
            Some(PathState::BlockedByAncestor(file)) if file == *location => return Ok(vec![file]),
            Some(_) => return Ok(Vec::new()),
            None => {}
        }
        let mut files = Vec::new();
        let directory = self.locate(location.as_str());
        self.recorder.record_access(&directory, AccessKind::Content);
        for child in fs_err::read_dir(directory)? {
            let child = child?;
            let name = child.file_name();
            let Ok(path) = ProjectPath::new(&format!("{location}/{}", name.display())) else {
                continue;
            };
            if !child.file_type()?.is_dir() {
                files.push(path);
            } else if enter(&path) {
                files.extend(self.list_files(&path, enter)?);
            }
        }
        Ok(files)
    }

    /// What a write to `path` will find once the paths that are `deleted` have gone.
    pub fn observe_after_deleting(
        &self,
        path: &ProjectPath,
        found: PathState,
        deleted: &HashSet<ProjectPath>,
    ) -> io::Result<PathState> {
        let is_cleared = match &found {
            PathState::BlockedByAncestor(obstacle) => deleted.contains(obstacle),
            PathState::Directory if self.find_blocking_ancestor(path.as_str())?.is_none() => {
                self.list_files(path, &|_| true)?.iter().all(|file| deleted.contains(file))
            }
            _ => false,
        };
        Ok(if is_cleared { PathState::Node(FileState::Absent) } else { found })
    }

    /// Whether `a` and `b` are one file, as on a case-insensitive file system.
    pub fn is_same_file(&self, a: &ProjectPath, b: &ProjectPath) -> bool {
        let real = |path: &ProjectPath| self.locate(path.as_str()).canonicalize().ok();
        real(a).is_some_and(|a| Some(a) == real(b))
    }

    /// Whether git tracks `path`. If git fails, it is true and [`Self::check_git`] has the error.
    pub fn is_tracked(&self, path: &ProjectPath) -> bool {
        self.record_git_error(self.checkout.is_tracked(path.as_str())).unwrap_or(true)
    }

    /// Those of `paths` that git ignores. If git fails, it is empty and [`Self::check_git`] has the error.
    pub fn filter_ignored(&self, paths: &[&ProjectPath]) -> HashSet<String> {
        // Git refuses a whole batch for one path behind a symlink, so the symlink stands for it.
        let to_query = |path: &ProjectPath| match self.find_blocking_ancestor(path.folder()) {
            Ok(Some(PathState::BlockedByAncestor(obstacle))) => obstacle,
            _ => path.clone(),
        };
        let queries: Vec<_> = paths.iter().map(|path| to_query(path)).collect();
        let result = self.checkout.check_ignore(queries.iter().map(ProjectPath::as_str));
        let ignored = self.record_git_error(result).unwrap_or_default();
        let pairs = paths.iter().zip(&queries);
        pairs
            .filter(|(_, query)| ignored.contains(query.as_str()))
            .map(|(path, _)| path.to_string())
            .collect()
    }

    /// Fails with git's own message if [`Self::is_tracked`] or [`Self::ignored`] had no result.
    pub fn check_git(&self) -> Result<()> {
        let Some(message) = self.git_error.get() else { return Ok(()) };
        let help = "run the command again once `git status` works here";
        Err(Diagnostic::error(DiagnosticCode::GitFailed, message).help(help).into())
    }

    fn record_git_error<T>(&self, result: io::Result<T>) -> Option<T> {
        result.map_err(|error| self.git_error.get_or_init(|| error.to_string())).ok()
    }

    fn read_from_index(&self, path: &ProjectPath) -> io::Result<Option<FileState>> {
        let index = self.checkout.load_sparse_files()?;
        let Some(index) = index.filter(|_| self.locate(path.as_str()) == path.on_disk(&self.root))
        else {
            return Ok(None);
        };
        Ok(match index.node(path.as_str())? {
            Some(walk::Node::Link) => Some(FileState::Link(index.link_text(path.as_str())?.into())),
            Some(walk::Node::File) => {
                let bytes = index.bytes(path, limits::SUPPORTING_FILE_BYTES)?;
                Some(FileState::file(bytes, index.is_executable(path)))
            }
            _ => None,
        })
    }

    pub fn is_in_repository(&self) -> bool {
        self.repository().is_some()
    }

    fn find_blocking_ancestor(&self, directory: &str) -> io::Result<Option<PathState>> {
        if directory.is_empty() {
            return Ok(None);
        }
        if let Some(known) =
            self.directories.read().unwrap_or_else(PoisonError::into_inner).get(directory)
        {
            return Ok(known.clone());
        }
        let mut found = self
            .find_blocking_ancestor(directory.rsplit_once('/').map_or("", |(parent, _)| parent))?;
        if found.is_none() {
            found = self.find_non_directory(directory)?;
        }
        if matches!(found, None | Some(PathState::Node(_)))
            && self.is_submodule(directory, found.is_none())
        {
            found = Some(PathState::InSubmodule);
        }
        let mut directories = self.directories.write().unwrap_or_else(PoisonError::into_inner);
        directories.insert(directory.to_owned(), found.clone());
        Ok(found)
    }

    fn find_non_directory(&self, directory: &str) -> io::Result<Option<PathState>> {
        Ok(match self.metadata(&self.locate(directory), None)? {
            None => Some(PathState::Node(FileState::Absent)),
            Some(metadata) if metadata.is_dir() => None,
            Some(_) => Some(PathState::BlockedByAncestor(
                ProjectPath::new(directory).map_err(io::Error::other)?,
            )),
        })
    }

    fn is_submodule(&self, directory: &str, exists: bool) -> bool {
        // People keep an agent's home in a repository of its own.
        if self.home.is_some() {
            return false;
        }
        self.repository()
            .is_some_and(|repository| repository.submodules.iter().any(|s| s == directory))
            || (exists && self.exists(&self.root.join(directory).join(".git")))
    }

    fn repository(&self) -> Option<&Repository> {
        let find = || {
            let root = self.root.canonicalize_utf8().ok()?;
            let top = self.checkout.find_top_level()?;
            let text = self.checkout.read_text_file(&top.join(".gitmodules")).unwrap_or_default();
            let settings = text.lines().filter_map(|line| line.split_once('='));
            let paths = settings.filter(|(key, _)| key.trim() == "path");
            let paths = paths.map(|(_, path)| top.join(path.trim().trim_matches('"')));
            let inside = paths.filter_map(|path| Some(path.strip_prefix(&root).ok()?.to_owned()));
            Some(Repository { submodules: inside.collect() })
        };
        self.repository.get_or_init(find).as_ref()
    }

    fn exists(&self, path: &Utf8Path) -> bool {
        matches!(self.metadata(path, None), Ok(Some(_)))
    }

    /// `more` is the access to record if `path` exists.
    fn metadata(&self, path: &Utf8Path, more: Option<AccessKind>) -> io::Result<Option<Metadata>> {
        let metadata = match fs_err::symlink_metadata(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            other => Some(other?),
        };
        let kind = AccessKind::from_file_type(metadata.as_ref().map(Metadata::file_type));
        self.recorder.record_access(path, more.filter(|_| metadata.is_some()).unwrap_or(kind));
        Ok(metadata)
    }

    fn read(&self, path: &ProjectPath) -> io::Result<PathState> {
        let file = self.locate(path.as_str());
        let Some(metadata) = self.metadata(&file, Some(AccessKind::Content))? else {
            return Ok(PathState::Node(FileState::Absent));
        };
        Ok(if metadata.is_dir() {
            PathState::Directory
        } else if metadata.is_symlink() {
            let target = fs_err::read_link(&file)?;
            target.to_str().map_or(PathState::Unreadable, |target| {
                PathState::Node(FileState::Link(target.into()))
            })
        } else if metadata.is_file() && metadata.len() <= LARGEST_FILE {
            let mut bytes = Vec::with_capacity(metadata.len() as usize + 1);
            // `take` also spares the second `stat` that reading a bare file would make.
            fs_err::File::open(&file)?.take(LARGEST_FILE + 1).read_to_end(&mut bytes)?;
            PathState::Node(FileState::with_permissions(bytes.into(), get_permissions(&metadata)))
        } else {
            PathState::Unreadable
        })
    }
}

#[cfg(unix)]
fn get_permissions(metadata: &Metadata) -> Option<u32> {
    Some(std::os::unix::fs::MetadataExt::mode(metadata) & 0o777)
}

#[cfg(not(unix))]
fn get_permissions(_: &Metadata) -> Option<u32> {
    None
}
