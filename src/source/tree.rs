//! The files that sources are read from: a directory, a git revision, or memory. Nothing else in
//! `source` knows which it is.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};

use super::conflict_markers::check_conflict_markers;
use super::ignored::{IgnoreFilter, SkippedPath};
use super::listing;
use super::listing::{Listed, Skip, Walk};
use super::text_file::TextFile;
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::base::error::Result;
use crate::base::layout::LOCAL;
use crate::base::limits;
use crate::base::path::ProjectPath;
use crate::model::OriginKind;
use crate::model::output::Origin;
use crate::system::git::Git;
use crate::system::recorder::AccessRecorder;
use crate::system::walk::{Destination, Disk, Revision, Store};

#[derive(Clone, Default)]
pub struct Tree {
    pub(super) root: Utf8PathBuf,
    pub(super) store: Option<Arc<dyn Store + Send>>,
    /// These hide the store's files of the same path.
    pub(super) held: BTreeMap<ProjectPath, File>,
    /// The name of the source; `None` for the project.
    pub(super) source_name: Option<String>,
    pub(super) recorder: AccessRecorder,
    /// `None` where the files that git ignores are sources too.
    pub(super) filter: Option<IgnoreFilter>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct File {
    pub bytes: Arc<[u8]>,
    pub executable: bool,
}

/// The files below a directory, without editors' and systems' leftovers.
#[derive(Debug)]
pub(super) struct Listing {
    /// Sorted.
    pub files: Vec<Listed>,
    /// Where the symlinks among them lead.
    pub linked: Vec<ProjectPath>,
    pub problems: Vec<Diagnostic>,
}

/// Why a file cannot be a source.
#[derive(Debug)]
pub(super) enum Refusal {
    TooLarge(usize),
    TooMany,
    Escapes,
    Unreadable(String),
    Ignored { ignored_path: String, is_directory: bool },
}

impl Tree {
    /// A directory that does not exist has no files.
    pub fn on_disk(root: &Utf8Path) -> Self {
        Self::on_disk_before(root, &AccessRecorder::default())
    }

    pub fn on_disk_before(root: &Utf8Path, recorder: &AccessRecorder) -> Self {
        let tree = match root.canonicalize_utf8().ok().and_then(|real| Disk::open(&real).ok()) {
            Some(disk) => Self::in_store(root, Arc::new(disk.before(recorder))),
            None => Self { root: root.into(), ..Self::default() },
        };
        Self { recorder: recorder.clone(), ..tree }
    }

    /// The project in `git.root`, as `revision` has it.
    pub fn at_revision(git: &Git, revision: &str) -> Result<Self> {
        Ok(Self::in_store(&git.root, Arc::new(Revision::open(git, revision)?)))
    }

    /// The project that `store` holds. Git sources are cached below `root`.
    pub fn in_store(root: &Utf8Path, store: Arc<dyn Store + Send>) -> Self {
        let checkout = store.get_checkout().filter(|checkout| !checkout.is_home_directory());
        let filter = checkout.map(|checkout| IgnoreFilter::new(checkout.clone(), true));
        Self { root: root.into(), store: Some(store), filter, ..Self::default() }
    }

    /// Adds a file in memory, or replaces one.
    pub fn insert(&mut self, path: ProjectPath, bytes: impl Into<Arc<[u8]>>, executable: bool) {
        self.held.insert(path, File { bytes: bytes.into(), executable });
    }

    pub(super) fn named(self, source: &str) -> Self {
        Self { source_name: Some(source.to_string()), ..self }
    }

    pub(super) fn root(&self) -> &Utf8Path {
        &self.root
    }

    pub(super) fn origin(&self, path: &str) -> Origin {
        Origin::from(match &self.source_name {
            Some(source) => OriginKind::SourceFile { source, path },
            None => OriginKind::ProjectFile(path),
        })
    }

    pub(super) fn is_file(&self, path: &ProjectPath) -> bool {
        matches!(self.find(path.as_str()), Ok(Some(_)))
    }

    /// The names directly in a directory, if there is one. `None` if it cannot be listed.
    pub(super) fn names_in(&self, directory: &str) -> Option<Vec<String>> {
        let held = self.held.keys().filter_map(|path| match directory {
            "" => Some(path.as_str()),
            _ => path.below(directory),
        });
        let mut names: Vec<_> =
            held.filter_map(|below| Some(below.split('/').next()?.to_owned())).collect();
        if let Some(store) = &self.store
            && let Destination::Folder(real) = store.follow(directory).ok()?
        {
            let listed = store.list(real.as_ref().map_or("", ProjectPath::as_str)).ok()?;
            names.extend(listed.into_iter().map(|(name, _)| name));
        }
        Some(names)
    }

    pub(super) fn list(&self, directory: &str, skip: Skip) -> Listing {
        let skip = |path: &str| is_leftover(path) || skip(path);
        // Git ignores the personal layer by design.
        let filter = self.get_filter().filter(|_| directory != LOCAL);
        let walk = self.store.as_deref().map(|store| match filter {
            Some(filter) => {
                filter.run_query(|matcher| Walk::run(store, directory, &skip, Some(matcher)))
            }
            None => Walk::run(store, directory, &skip, None),
        });
        let Walk { mut files, linked, refusals, skipped, .. } = walk.unwrap_or_default();
        if let Some(filter) = filter {
            filter.record_skipped(skipped);
        }
        let held = self.held.keys().filter(|p| p.below(directory).is_some() && !skip(p.as_str()));
        files.extend(held.map(|path| Listed { path: path.clone(), real: path.clone() }));
        files.sort();
        files.dedup_by(|a, b| a.path == b.path);
        if let Some(store) = &self.store {
            let paths: Vec<_> = files.iter().map(|file| &file.real).collect();
            // Reading reports whatever fails here.
            let _ = store.prefetch(&paths, limits::TEXT_FILE_BYTES);
        }
        let problems = refusals.iter().map(|(path, why)| self.refuse(path, why)).collect();
        Listing { files, linked, problems }
    }

    /// A file with its mode, as a skill needs it.
    pub(super) fn read(&self, file: &Listed) -> Result<File, Diagnostic> {
        let executable = match self.held.get(&file.path) {
            Some(held) => held.executable,
            None => self.store.as_ref().is_some_and(|store| store.is_executable(&file.real)),
        };
        Ok(File { bytes: self.bytes(file, limits::SUPPORTING_FILE_BYTES)?, executable })
    }

    /// Fails if `bytes`, the content of `file`, hold an unresolved merge conflict.
    pub(super) fn check_merged(&self, file: &Listed, bytes: &[u8]) -> Result<(), Diagnostic> {
        check_conflict_markers(self.origin(file.path.as_str()).as_str(), bytes)
    }

    pub(super) fn read_text(&self, file: &Listed) -> Result<TextFile, Diagnostic> {
        let bytes = self.bytes(file, limits::TEXT_FILE_BYTES)?;
        let decoded = TextFile::decode(self.origin(file.path.as_str()), &bytes)?;
        self.check_merged(file, decoded.text.as_bytes())?;
        Ok(decoded)
    }

    /// Reads a text file by name. `None` if there is none, or git ignores it.
    pub(super) fn open(&self, path: &str) -> Result<Option<TextFile>, Diagnostic> {
        if let Some((ignored_path, filter)) = self.find_ignored_path(path).zip(self.get_filter()) {
            filter.record_skipped([SkippedPath { path: path.into(), ignored_path }]);
            return Ok(None);
        }
        let found = self.find(path).map_err(|why| self.refuse(path, &why))?;
        found.map(|file| self.read_text(&file)).transpose()
    }

    /// Reads a file that ruleform writes: even if git ignores it, and with any conflict markers.
    pub(super) fn open_generated(&self, path: &str) -> Result<Option<TextFile>, Diagnostic> {
        let found = self.find(path).map_err(|why| self.refuse(path, &why))?;
        let bytes = found.map(|file| self.bytes(&file, limits::TEXT_FILE_BYTES)).transpose()?;
        bytes.map(|bytes| TextFile::decode(self.origin(path), &bytes)).transpose()
    }

    pub(super) fn find(&self, path: &str) -> Result<Option<Listed>, Refusal> {
        let path = ProjectPath::new(path).map_err(|_| Refusal::Escapes)?;
        let found = match self.store.as_deref() {
            _ if self.held.contains_key(&path) => Destination::File(path.clone()),
            Some(store) => listing::locate(store, path.as_str(), None)?,
            None => Destination::Missing,
        };
        match found {
            Destination::File(real) => Ok(Some(Listed { path, real })),
            Destination::Folder(_) => Err(Refusal::unreadable("it is a folder")),
            _ => Ok(None),
        }
    }

    fn bytes(&self, file: &Listed, limit: usize) -> Result<Arc<[u8]>, Diagnostic> {
        let fits = |size: usize| if size > limit { Err(Refusal::TooLarge(limit)) } else { Ok(()) };
        let read = || match (self.held.get(&file.path), &self.store) {
            (Some(held), _) => fits(held.bytes.len()).map(|()| held.bytes.clone()),
            (None, Some(store)) => {
                let bytes = store.bytes(&file.real, limit)?;
                fits(bytes.len()).map(|()| bytes.into())
            }
            (None, None) => Err(Refusal::unreadable("it does not exist")),
        };
        read().map_err(|why| self.refuse(file.path.as_str(), &why))
    }

    fn refuse(&self, path: &str, why: &Refusal) -> Diagnostic {
        let origin = self.origin(path);
        let (code, problem, help) = match why {
            Refusal::TooLarge(limit) => (
                DiagnosticCode::LimitExceeded,
                format!("is larger than the limit of {} MiB", limit >> 20),
                "split it, or list it in .stdaiignore",
            ),
            Refusal::TooMany => (
                DiagnosticCode::LimitExceeded,
                format!("holds more than the limit of {} source files", limits::SOURCE_FILES),
                "move out what is not a source",
            ),
            Refusal::Escapes => (
                DiagnosticCode::SourceOutsideProject,
                "leads out of the project through a symlink or `..`".into(),
                "copy the file in, or share it through `[sources.NAME]` in config.toml",
            ),
            Refusal::Ignored { ignored_path, .. } => (
                DiagnosticCode::IgnoredSource,
                format!("is behind the ignored {ignored_path}"),
                "commit it",
            ),
            Refusal::Unreadable(reason) => (
                DiagnosticCode::UnreadableSource,
                format!("cannot be read: {reason}"),
                "repair or remove it, or list it in .stdaiignore",
            ),
        };
        Diagnostic::error(code, format!("{origin} {problem}")).at(Location::file(origin)).help(help)
    }
}

impl Refusal {
    pub fn unreadable(reason: &str) -> Self {
        Self::Unreadable(reason.into())
    }
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        Self::Unreadable(error.to_string())
    }
}

/// What editors, interpreters and file managers leave behind differs by machine.
fn is_leftover(path: &str) -> bool {
    const NAMES: [&str; 5] = [".DS_Store", "Thumbs.db", "desktop.ini", "__pycache__", ".git"];
    const STARTS: [&str; 3] = ["._", ".#", "~$"];
    const ENDS: [&str; 6] = ["~", "#", ".swp", ".swo", ".bak", ".orig"];
    let name = path.rsplit('/').next().unwrap_or(path);
    path.split('/').any(|part| NAMES.contains(&part))
        || STARTS.iter().any(|start| name.starts_with(start))
        || ENDS.iter().any(|end| name.ends_with(end))
}
