//! Where a walk gets its directories and bytes, and how symlinks are followed without leaving it.

use std::io;
use std::sync::Arc;

use camino::Utf8Path;

use super::{Checkout, report_exceeded_limit, report_unreadable_path};
use crate::base::error::Result;
use crate::base::path::{ProjectPath, join};

/// As many as Linux follows in one path.
pub const LINK_HOPS: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Node {
    File,
    Folder,
    Link,
    /// A device, pipe or socket, which is never opened.
    Other,
}

/// What a path stands for once its symlinks are followed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Destination {
    File(ProjectPath),
    /// `None` is the root.
    Folder(Option<ProjectPath>),
    /// It leaves the repository or enters `.git`, and was followed no further.
    Outside,
    Missing,
}

/// A repository's files. Paths count from its root, which is the empty path.
pub trait Store: Sync {
    fn list(&self, directory: &str) -> io::Result<Vec<(String, Node)>>;

    /// What is at `path`, whose directory must be free of symlinks.
    fn node(&self, path: &str) -> io::Result<Option<Node>>;

    /// The text of a symlink. It is relative if the link can stay in the repository.
    fn link_text(&self, path: &str) -> io::Result<String>;

    /// A file's bytes. Of a file larger than `limit`, any `limit + 1` bytes will do.
    fn bytes(&self, path: &ProjectPath, limit: usize) -> io::Result<Vec<u8>>;

    fn is_executable(&self, path: &ProjectPath) -> bool;

    /// Ignore rules that stand in no `.gitignore`.
    fn excludes(&self) -> String {
        String::new()
    }

    /// `None` unless the files are a working tree.
    fn get_checkout(&self) -> Option<&Arc<Checkout>> {
        None
    }

    /// Says that these files are about to be read.
    fn prefetch(&self, _paths: &[&ProjectPath], _limit: usize) -> Result<()> {
        Ok(())
    }

    /// Reads a path that [`Self::follow`] or [`super::Entry::stored_at`] gave.
    fn read(&self, path: &ProjectPath, limit: usize) -> Result<Vec<u8>> {
        let bytes =
            self.bytes(path, limit).map_err(|e| report_unreadable_path(path.as_str(), &e))?;
        if bytes.len() > limit {
            let what = "bytes in one file";
            return Err(report_exceeded_limit(
                limit,
                what,
                "--max-file-bytes",
                Some(path.as_str()),
            ));
        }
        Ok(bytes)
    }

    /// Follows `path` one name at a time, and so never looks at anything outside the root.
    fn follow(&self, path: &str) -> Result<Destination> {
        self.trace_path(path, &mut |_, _| ())
    }

    /// As [`Self::follow`], and calls `visit` for each node on the way. For a missing node, `visit`
    /// receives the whole path that was being resolved.
    fn trace_path(
        &self,
        path: &str,
        visit: &mut dyn FnMut(&str, Option<Node>),
    ) -> Result<Destination> {
        let mut pending: Vec<String> = path.rsplit('/').map(str::to_owned).collect();
        let (mut at, mut hops) = (None::<ProjectPath>, 0);
        while let Some(name) = pending.pop() {
            let directory = at.as_ref().map_or("", ProjectPath::as_str);
            match (name.as_str(), &at) {
                ("" | ".", _) => continue,
                ("..", Some(inner)) => {
                    at = ProjectPath::new(inner.folder()).ok();
                    continue;
                }
                _ => {}
            }
            let Ok(next) = ProjectPath::new(&join(directory, &name)) else {
                return Ok(Destination::Outside);
            };
            let failed = |error| report_unreadable_path(next.as_str(), &error);
            let node = self.node(next.as_str()).map_err(failed)?;
            if node.is_some() {
                visit(next.as_str(), node);
            } else {
                let rest: Vec<_> = pending.iter().rev().map(String::as_str).collect();
                let missing = ProjectPath::resolve(next.as_str(), &rest.join("/"));
                visit(missing.as_ref().unwrap_or(&next).as_str(), None);
            }
            match node {
                Some(Node::Folder) => at = Some(next),
                Some(Node::File) if pending.is_empty() => return Ok(Destination::File(next)),
                Some(Node::Link) if hops < LINK_HOPS => {
                    let text = self.link_text(next.as_str()).map_err(failed)?;
                    if Utf8Path::new(&text).has_root() {
                        return Ok(Destination::Outside);
                    }
                    pending.extend(text.rsplit('/').map(str::to_owned));
                    hops += 1;
                }
                _ => return Ok(Destination::Missing),
            }
        }
        Ok(Destination::Folder(at))
    }
}
