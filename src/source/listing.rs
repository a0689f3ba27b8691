//! Lists the files below a source directory. A symlink is followed only while it stays in the tree.

use super::ignored::{SkippedPath, Trace, find_ignored_node, is_private_path, is_reportable};
use super::tree::Refusal;
use crate::base::limits;
use crate::base::path::{ProjectPath, join};
use crate::system::walk::{Destination, IgnoreMatcher, Node, Store};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Listed {
    pub path: ProjectPath,
    /// Where the bytes are, which differs behind a symlink.
    pub real: ProjectPath,
}

/// Whether to pass over a path, given whole.
pub(super) type Skip<'a> = &'a dyn Fn(&str) -> bool;

#[derive(Default)]
pub(super) struct Walk<'a> {
    pub files: Vec<Listed>,
    /// Where the symlinks lead.
    pub linked: Vec<ProjectPath>,
    pub refusals: Vec<(String, Refusal)>,
    pub skipped: Vec<SkippedPath>,
    matcher: Option<&'a mut IgnoreMatcher>,
    /// The real directories that the walk has entered by way of links.
    open: Vec<String>,
    visited: usize,
}

/// What `path` stands for. Nothing at all is `Missing`, but a broken symlink is refused.
/// With a `matcher`, so is a path that leads through an ignored node.
pub(super) fn locate(
    store: &dyn Store,
    path: &str,
    matcher: Option<&mut IgnoreMatcher>,
) -> Result<Destination, Refusal> {
    let mut trace = Trace::new();
    let found = store.trace_path(path, &mut |path, node| trace.push((path.into(), node)));
    let found = found.map_err(|error| Refusal::Unreadable(error.to_string()))?;
    if found == Destination::Missing && !matches!(store.node(path), Ok(Some(_))) {
        return Ok(found);
    }
    if let Some(ignored_path) = matcher.and_then(|matcher| find_ignored_node(matcher, &trace)) {
        let is_directory = !matches!(found, Destination::File(_));
        return Err(Refusal::Ignored { ignored_path, is_directory });
    }
    match found {
        Destination::Outside => Err(Refusal::Escapes),
        Destination::Missing => {
            Err(Refusal::unreadable("it is a broken symlink, or no regular file"))
        }
        found => Ok(found),
    }
}

impl<'a> Walk<'a> {
    pub fn run(
        store: &dyn Store,
        directory: &str,
        skip: Skip,
        matcher: Option<&'a mut IgnoreMatcher>,
    ) -> Walk<'static> {
        let mut walk = Self { matcher, ..Self::default() };
        if let Err(why) = walk.follow(store, directory, directory, skip) {
            walk.record_refusal(directory.into(), why);
            // Past the limit, reading what was listed would only delay the refusal.
            walk.files.clear();
        }
        walk.refusals.sort_by(|a, b| a.0.cmp(&b.0));
        let Self { files, linked, refusals, skipped, .. } = walk;
        Walk { files, linked, refusals, skipped, ..Walk::default() }
    }

    fn record_refusal(&mut self, path: String, refusal: Refusal) {
        match refusal {
            Refusal::Ignored { ignored_path, is_directory } => {
                if is_reportable(&path, is_directory) {
                    self.skipped.push(SkippedPath { path, ignored_path });
                }
            }
            refusal => self.refusals.push((path, refusal)),
        }
    }

    fn is_ignored(&mut self, path: &str, is_directory: bool) -> bool {
        self.matcher
            .as_mut()
            .is_some_and(|matcher| is_private_path(path) || matcher.is_ignored(path, is_directory))
    }

    fn follow(
        &mut self,
        store: &dyn Store,
        path: &str,
        at: &str,
        skip: Skip,
    ) -> Result<(), Refusal> {
        let (real, is_file) = match locate(store, at, self.matcher.as_deref_mut())? {
            Destination::File(real) => (Some(real), true),
            Destination::Folder(real) => (real, false),
            _ => return Ok(()),
        };
        self.linked.extend(real.clone().filter(|real| real.as_str() != path));
        let real = real.as_ref().map_or("", ProjectPath::as_str);
        if is_file {
            return self.file(path, real);
        }
        if self.open.iter().any(|open| camino::Utf8Path::new(open).starts_with(real)) {
            return Err(Refusal::unreadable("it is a symlink to a folder that holds it"));
        }
        self.open.push(real.into());
        let walked = self.folder(store, path, real, skip);
        self.open.pop();
        walked
    }

    fn folder(
        &mut self,
        store: &dyn Store,
        path: &str,
        real: &str,
        skip: Skip,
    ) -> Result<(), Refusal> {
        if path.split('/').count() >= limits::DIRECTORY_DEPTH {
            return Err(Refusal::unreadable("it is deeper than the limit of 128 folders"));
        }
        for (name, node) in store.list(real)? {
            let (path, real) = (join(path, &name), join(real, &name));
            if skip(&path) {
                continue;
            }
            self.visited += 1;
            let visited = match node {
                _ if self.visited > limits::SOURCE_FILES => Err(Refusal::TooMany),
                Node::File | Node::Folder if self.is_ignored(&real, node == Node::Folder) => {
                    Err(Refusal::Ignored { ignored_path: real, is_directory: node == Node::Folder })
                }
                Node::File => self.file(&path, &real),
                Node::Folder => self.folder(store, &path, &real, skip),
                Node::Link | Node::Other => self.follow(store, &path, &real, skip),
            };
            match visited {
                Err(Refusal::TooMany) => return visited,
                Err(why) => self.record_refusal(path, why),
                Ok(()) => {}
            }
        }
        Ok(())
    }

    fn file(&mut self, path: &str, real: &str) -> Result<(), Refusal> {
        let checked = |path| ProjectPath::new(path).map_err(|e| Refusal::Unreadable(e.to_string()));
        let listed = checked(path)?;
        let real = if real == path { listed.clone() } else { checked(real)? };
        self.files.push(Listed { path: listed, real });
        Ok(())
    }
}
