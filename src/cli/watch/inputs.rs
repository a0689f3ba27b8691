//! The paths that the latest load read, and which file system events concern them.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use notify::EventKind;
use notify::event::ModifyKind;

use crate::system::recorder::{Access, AccessKind};

/// Keyed by the path that events carry: a canonical parent directory and a name.
#[derive(Default)]
pub(super) struct Inputs(HashMap<PathBuf, AccessKind>);

impl Inputs {
    pub fn from_accesses(accesses: impl Iterator<Item = Access>) -> Self {
        let (mut inputs, mut canonical_directories) = (HashMap::new(), HashMap::new());
        for (path, access_kind) in accesses {
            // Below a missing directory, the input is that directory's creation.
            let input = path.ancestors().enumerate().find_map(|(depth, path)| {
                let (parent, name) = (path.parent()?, path.file_name()?);
                let directory =
                    canonical_directories.entry(parent.to_owned()).or_insert_with(|| {
                        parent.canonicalize().ok().filter(|canonical| canonical.is_dir())
                    });
                Some((
                    directory.as_ref()?.join(name),
                    if depth == 0 { access_kind } else { AccessKind::Absent },
                ))
            });
            if let Some((path, access_kind)) = input {
                let strongest = inputs.entry(path).or_insert(access_kind);
                *strongest = access_kind.min(*strongest);
            }
        }
        Self(inputs)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The directories in which a change to an input shows as an event.
    pub fn list_directories(&self) -> BTreeSet<&Path> {
        let parents = self.0.keys().filter_map(|path| path.parent());
        let listed = self.0.iter().filter(|(path, access_kind)| {
            **access_kind == AccessKind::Content
                && path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir())
        });
        parents.chain(listed.map(|(path, _)| path.as_path())).collect()
    }

    pub fn is_affected(&self, path: &Path, kind: EventKind) -> bool {
        let changes_entry = matches!(
            kind,
            EventKind::Create(_) | EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_))
        );
        match self.0.get(path) {
            Some(AccessKind::Content) => true,
            Some(AccessKind::Directory) => changes_entry,
            Some(access_kind) => read_access_kind(path) != *access_kind,
            None => {
                changes_entry
                    && path.parent().and_then(|parent| self.0.get(parent))
                        == Some(&AccessKind::Content)
            }
        }
    }

    /// Whether an input in one of `directories` has changed since `start`, when nothing watched them.
    pub fn has_changed_since(&self, directories: &BTreeSet<&Path>, start: SystemTime) -> bool {
        let is_covered =
            |path: &Path| path.ancestors().take(2).any(|ancestor| directories.contains(ancestor));
        self.0.iter().filter(|(path, _)| is_covered(path)).any(|(path, access_kind)| {
            match access_kind {
                AccessKind::Content => path
                    .symlink_metadata()
                    .and_then(|m| m.modified())
                    .is_ok_and(|time| time >= start),
                _ => read_access_kind(path) != *access_kind,
            }
        })
    }
}

fn read_access_kind(path: &Path) -> AccessKind {
    AccessKind::from_file_type(path.symlink_metadata().ok().map(|metadata| metadata.file_type()))
}
