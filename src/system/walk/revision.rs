//! A git commit as a [`Store`], read without a checkout.

use std::collections::HashMap;
use std::io;
use std::sync::OnceLock;

use rayon::prelude::*;

use super::{Node, Store};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode};
use crate::base::error::Result;
use crate::base::limits;
use crate::base::path::ProjectPath;
use crate::system::git::{Blob, Git, GitError};

/// Blobs per git process. Several run at once, and none holds much.
const BATCH: usize = 2048;

#[derive(Debug)]
pub struct Revision {
    git: Git,
    folders: HashMap<String, Vec<(String, Node)>>,
    files: HashMap<String, File>,
}

#[derive(Debug)]
struct File {
    blob: Blob,
    size: OnceLock<usize>,
    bytes: OnceLock<Vec<u8>>,
}

impl Revision {
    /// What lies below `git.root` in `revision`.
    pub fn open(git: &Git, revision: &str) -> Result<Self> {
        let commit = git.find_commit(revision)?.ok_or_else(|| {
            Diagnostic::error(
                DiagnosticCode::UnknownRevision,
                format!("`{revision}` names no commit"),
            )
            .help("in a shallow clone, fetch it first")
        })?;
        let store = Self::from_blobs(git, git.list_tree(&commit)?);
        let needed_by_walk = store
            .files
            .iter()
            .filter(|(path, file)| file.blob.is_symlink || path.ends_with(".gitignore"));
        store.fetch(needed_by_walk.map(|(path, _)| path.as_str()), limits::TEXT_FILE_BYTES)?;
        Ok(store)
    }

    /// Reads no blob yet.
    pub fn from_blobs(git: &Git, blobs: Vec<(String, Blob)>) -> Self {
        let folders = HashMap::from([(String::new(), Vec::new())]);
        let mut store = Self { git: git.clone(), folders, files: HashMap::new() };
        for (path, blob) in blobs {
            store.add(&path, if blob.is_symlink { Node::Link } else { Node::File });
            store.files.insert(path, File { blob, size: OnceLock::new(), bytes: OnceLock::new() });
        }
        store
    }

    fn add(&mut self, mut path: &str, mut node: Node) {
        loop {
            let (directory, name) = path.rsplit_once('/').unwrap_or(("", path));
            if let Some(listing) = self.folders.get_mut(directory) {
                return listing.push((name.into(), node));
            }
            self.folders.insert(directory.into(), vec![(name.into(), node)]);
            (path, node) = (directory, Node::Folder);
        }
    }

    /// Sizes come first, so that a huge file is never read. `ls-tree` would size every code file.
    fn fetch<'a>(
        &self,
        paths: impl Iterator<Item = &'a str>,
        limit: usize,
    ) -> Result<(), GitError> {
        let files: Vec<_> = paths.filter_map(|path| self.files.get(path)).collect();
        let unmeasured: Vec<_> = files.iter().filter(|file| file.size.get().is_none()).collect();
        if !unmeasured.is_empty() {
            let ids: Vec<_> = unmeasured.iter().map(|file| file.blob.id.as_str()).collect();
            for (file, size) in unmeasured.iter().zip(self.git.read_sizes(&ids)?) {
                file.size.get_or_init(|| size);
            }
        }
        // What does not fit is read singly, by a reader that counts bytes and gives up.
        let mut total = 0;
        let absent =
            files.into_iter().filter(|file| file.size() <= limit && file.bytes.get().is_none());
        let expected: Vec<_> = absent
            .take_while(|file| {
                total += file.size();
                total <= limits::SCANNED_TEXT_BYTES
            })
            .collect();
        expected.par_chunks(BATCH).try_for_each(|files| {
            let ids: Vec<_> = files.iter().map(|file| file.blob.id.as_str()).collect();
            for (file, bytes) in files.iter().zip(self.git.read_blobs(&ids)?) {
                file.bytes.get_or_init(|| bytes);
            }
            Ok(())
        })
    }

    fn blob(&self, path: &str, limit: usize) -> io::Result<Vec<u8>> {
        let file = self.files.get(path).ok_or(io::ErrorKind::NotFound)?;
        self.fetch([path].into_iter(), limit).map_err(io::Error::other)?;
        if file.size() > limit {
            return Ok(vec![0; limit + 1]);
        }
        Ok(file.bytes.get().ok_or(io::ErrorKind::FileTooLarge)?.clone())
    }
}

impl File {
    fn size(&self) -> usize {
        self.size.get().copied().unwrap_or(0)
    }
}

impl Store for Revision {
    fn list(&self, directory: &str) -> io::Result<Vec<(String, Node)>> {
        Ok(self.folders.get(directory).ok_or(io::ErrorKind::NotFound)?.clone())
    }

    fn node(&self, path: &str) -> io::Result<Option<Node>> {
        Ok(match self.files.get(path) {
            Some(file) if file.blob.is_symlink => Some(Node::Link),
            Some(_) => Some(Node::File),
            None => self.folders.contains_key(path).then_some(Node::Folder),
        })
    }

    fn link_text(&self, path: &str) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&self.blob(path, limits::TEXT_FILE_BYTES)?).into_owned())
    }

    fn bytes(&self, path: &ProjectPath, limit: usize) -> io::Result<Vec<u8>> {
        self.blob(path.as_str(), limit)
    }

    fn is_executable(&self, path: &ProjectPath) -> bool {
        self.files.get(path.as_str()).is_some_and(|file| file.blob.is_executable)
    }

    fn prefetch(&self, paths: &[&ProjectPath], limit: usize) -> Result<()> {
        Ok(self.fetch(paths.iter().map(|path| path.as_str()), limit)?)
    }
}
