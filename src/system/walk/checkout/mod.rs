//! What git knows about a working tree and the file system does not show: ignored files, files
//! outside a sparse checkout, and symlinks that are checked out as text.
//!
//! Each query first reads git's configuration and ignore files in process. It spawns git only if
//! those allow a positive result. The recorder records every file that a result depends on.

mod config;
mod ignored;
mod index;

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::sync::OnceLock;

use camino::{Utf8Path, Utf8PathBuf};

use self::config::Config;
pub use self::config::describe_git_environment;
pub use self::ignored::IgnoreMatcher;
use self::index::Index;
use super::{Revision, Store};
use crate::base::limits;
use crate::base::path::{ProjectPath, list_ancestors};
use crate::system::git;
use crate::system::git::{Git, GitError};
use crate::system::recorder::AccessRecorder;

/// `PATH_MAX` on macOS, and so the longest target of a portable symlink.
const SYMLINK_TARGET_BYTES: u64 = 1024;

/// Paths are relative to `root`, which may be a subdirectory of the working tree.
#[derive(Debug)]
pub struct Checkout {
    root: Utf8PathBuf,
    recorder: AccessRecorder,
    repository: OnceLock<Option<Repository>>,
    /// An error is git's own message.
    index: OnceLock<Result<Index, String>>,
}

#[derive(Debug)]
struct Repository {
    top_level: Utf8PathBuf,
    /// The path of the checkout's `root` from `top_level`; empty if they are equal.
    prefix: String,
    git_directory: Utf8PathBuf,
    /// Differs from `git_directory` in a linked worktree.
    common_directory: Utf8PathBuf,
    config: Config,
}

impl Checkout {
    /// Reads nothing yet.
    pub fn new(root: &Utf8Path, recorder: &AccessRecorder) -> Self {
        let (repository, index) = Default::default();
        Self { root: root.to_owned(), recorder: recorder.clone(), repository, index }
    }

    /// The canonical root of the working tree. `None` outside a repository.
    pub fn find_top_level(&self) -> Option<&Utf8Path> {
        Some(&self.find_repository()?.top_level)
    }

    pub fn is_tracked(&self, path: &str) -> io::Result<bool> {
        Ok(self.load_index()?.is_some_and(|index| index.tracked.contains(path)))
    }

    /// Whether the index lists `path` as a symlink, whatever its type on disk is.
    pub fn is_tracked_symlink(&self, path: &str) -> io::Result<bool> {
        Ok(self.load_index()?.is_some_and(|index| index.symlinks.contains(path)))
    }

    /// The tracked files that a sparse checkout omits. `None` if the checkout is not sparse.
    pub fn load_sparse_files(&self) -> io::Result<Option<&Revision>> {
        if !self.find_repository().is_some_and(|repository| repository.config.is_sparse) {
            return Ok(None);
        }
        Ok(self.load_index()?.map(|index| &index.sparse_files))
    }

    /// Whether a sparse checkout omits `path` or one of its parent directories.
    pub fn is_outside_sparse_checkout(&self, path: &str) -> io::Result<bool> {
        let Some(sparse_files) = self.load_sparse_files()? else { return Ok(false) };
        let is_omitted = |path: &str| {
            matches!(sparse_files.node(path), Ok(Some(_)))
                && self.recorder.stat(&self.root.join(path)).is_none()
        };
        Ok(list_ancestors(path).chain([path]).any(is_omitted))
    }

    /// The value of `core.symlinks`.
    pub fn has_symlinks(&self) -> bool {
        self.find_repository().is_none_or(|repository| repository.config.has_symlinks)
    }

    /// Whether `root` is the home directory, whose sources are user scope.
    pub fn is_home_directory(&self) -> bool {
        config::find_home()
            .is_some_and(|home| home.canonicalize_utf8().is_ok_and(|home| home == self.root))
    }

    /// Whether git ignores `root` as a whole.
    pub fn is_root_ignored(&self) -> io::Result<bool> {
        let Some(Repository { top_level, prefix, .. }) = self.find_repository() else {
            return Ok(false);
        };
        let mut matcher = IgnoreMatcher::new(Self::new(top_level, &self.recorder).into());
        Ok(!prefix.is_empty() && matcher.is_ignored(prefix, true) && matcher.confirm_matches()?)
    }

    /// Whether an ignore pattern matches the file `path`, tracked or not. It spawns no process.
    pub fn matches_ignore_pattern(&self, path: &str) -> bool {
        let mut matcher = IgnoreMatcher::new(Self::new(&self.root, &self.recorder).into());
        matcher.match_patterns(path, false) != (false, false)
    }

    /// The target of `path`, if it is a symlink that `core.symlinks = false` checked out as text.
    pub fn read_symlink_placeholder(&self, path: &str) -> io::Result<Option<String>> {
        if self.has_symlinks() {
            return Ok(None);
        }
        let text = self.read_file(&self.root.join(path), SYMLINK_TARGET_BYTES);
        let Some(target) = text.filter(|text| !text.is_empty() && !text.contains('\n')) else {
            return Ok(None);
        };
        if let Some((directory, rest)) = self.split_at_submodule(path) {
            return self.open_submodule(directory).read_symlink_placeholder(rest);
        }
        Ok(self.is_tracked_symlink(path)?.then_some(target))
    }

    /// Those of `paths` that git ignores. A tracked file, or a directory that holds one, is not ignored.
    pub fn check_ignore<'a>(
        &self,
        paths: impl IntoIterator<Item = &'a str>,
    ) -> io::Result<HashSet<String>> {
        let mut paths_by_submodule = BTreeMap::<_, Vec<_>>::new();
        for path in paths.into_iter().filter(|_| self.find_repository().is_some()) {
            let (directory, rest) = self.split_at_submodule(path).unwrap_or(("", path));
            paths_by_submodule.entry(directory).or_default().push(rest);
        }
        let mut ignored = HashSet::new();
        for (directory, paths) in paths_by_submodule {
            self.open_submodule(directory).record_index_read();
            // The prefix keeps a leading colon from being read as pathspec magic.
            let input: String = paths.iter().map(|path| format!("./{path}\0")).collect();
            let git = Git::new(self.root.join(directory));
            let output = match git.call(&["check-ignore", "-z", "--stdin"]).input(input).run() {
                // Exit status 1 means that no path is ignored.
                Err(GitError::Failed { status: Some(1), .. }) => Vec::new(),
                result => result.map_err(io::Error::other)?,
            };
            let paths =
                git::split_records(&output).map(|path| path.strip_prefix("./").unwrap_or(path));
            ignored.extend(paths.map(|path| crate::base::path::join(directory, path)));
        }
        Ok(ignored)
    }

    fn find_repository(&self) -> Option<&Repository> {
        let discover = || {
            let root = self.root.canonicalize_utf8().ok()?;
            let top_level = root.ancestors().find(|directory| self.has_git_entry(directory))?;
            let resolve_pointer = |file: Utf8PathBuf, prefix: &str| {
                let text = self.read_text_file(&file)?;
                file.parent()?.join(text.strip_prefix(prefix)?.trim()).canonicalize_utf8().ok()
            };
            let dot_git = top_level.join(".git");
            let git_directory = resolve_pointer(dot_git.clone(), "gitdir:").unwrap_or(dot_git);
            let common_directory = resolve_pointer(git_directory.join("commondir"), "")
                .unwrap_or_else(|| git_directory.clone());
            let local_files =
                [common_directory.join("config"), git_directory.join("config.worktree")];
            Some(Repository {
                config: Config::load(local_files, &|file| self.read_text_file(file)),
                prefix: root.strip_prefix(top_level).ok()?.iter().collect::<Vec<_>>().join("/"),
                top_level: top_level.to_owned(),
                git_directory,
                common_directory,
            })
        };
        self.repository.get_or_init(discover).as_ref()
    }

    fn load_index(&self) -> io::Result<Option<&Index>> {
        if self.find_repository().is_none() {
            return Ok(None);
        }
        let load = || {
            self.record_index_read();
            Index::load(&Git::new(&self.root)).map_err(|error| error.to_string())
        };
        self.index.get_or_init(load).as_ref().map(Some).map_err(|e| io::Error::other(e.clone()))
    }

    fn record_index_read(&self) {
        if let Some(repository) = self.find_repository() {
            self.recorder.stat_for_read(&repository.git_directory.join("index"));
        }
    }

    /// The innermost nested repository above `path`, and the rest of `path`.
    fn split_at_submodule<'a>(&self, path: &'a str) -> Option<(&'a str, &'a str)> {
        let mut directories = list_ancestors(path.trim_end_matches('/')).rev();
        let directory = directories.find(|parent| self.has_git_entry(&self.root.join(parent)))?;
        Some((directory, &path[directory.len() + 1..]))
    }

    fn open_submodule(&self, directory: &str) -> Self {
        Self::new(&self.root.join(directory), &self.recorder)
    }

    fn has_git_entry(&self, directory: &Utf8Path) -> bool {
        let dot_git = directory.join(".git");
        // Git does not take a directory without `HEAD` for a repository.
        self.recorder.resolve_symlinks(&dot_git).is_some_and(|(_, metadata)| {
            !metadata.is_dir() || self.recorder.stat(&dot_git.join("HEAD")).is_some()
        })
    }

    /// The `.gitignore` of `directory`, which is relative to the top level.
    fn read_ignore_file(&self, repository: &Repository, directory: &str) -> Option<String> {
        let path = ProjectPath::resolve(directory, ".gitignore")?;
        self.read_text_file(&path.on_disk(&repository.top_level)).or_else(|| {
            let path = ProjectPath::new(path.below(&repository.prefix)?).ok()?;
            let bytes = self.load_sparse_files().ok()??.bytes(&path, limits::TEXT_FILE_BYTES);
            Some(String::from_utf8_lossy(&bytes.ok()?).into_owned())
        })
    }

    pub fn read_text_file(&self, file: &Utf8Path) -> Option<String> {
        self.read_file(file, limits::TEXT_FILE_BYTES as u64)
    }

    /// `None` unless `file` is a readable regular file of at most `byte_limit` bytes.
    fn read_file(&self, file: &Utf8Path, byte_limit: u64) -> Option<String> {
        let metadata = self.recorder.stat_for_read(file)?;
        let bytes =
            (metadata.is_file() && metadata.len() <= byte_limit).then(|| std::fs::read(file));
        Some(String::from_utf8_lossy(&bytes?.ok()?).into_owned())
    }
}
