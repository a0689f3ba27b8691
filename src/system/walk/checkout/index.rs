//! The entries of git's index below one directory.

use std::collections::HashSet;

use crate::system::git;
use crate::system::git::{Blob, Git, GitError};
use crate::system::walk::Revision;

#[derive(Debug)]
pub(super) struct Index {
    pub tracked: HashSet<String>,
    pub symlinks: HashSet<String>,
    /// The entries with the skip-worktree bit.
    pub sparse_files: Revision,
}

impl Index {
    pub fn load(git: &Git) -> Result<Self, GitError> {
        // Without `--sparse`, git expands the directory entries of a sparse index.
        let output = git.run(&["ls-files", "-z", "-t", "--stage"])?;
        let [mut tracked, mut symlinks] = std::array::from_fn(|_| HashSet::new());
        let mut sparse_blobs = Vec::new();
        for (header, path) in
            git::split_records(&output).filter_map(|record| record.split_once('\t'))
        {
            let [tag, mode, id, _] = header.split(' ').collect::<Vec<_>>()[..] else {
                continue;
            };
            let blob = Blob::new(id, mode);
            tracked.insert(path.to_owned());
            symlinks.extend(blob.is_symlink.then(|| path.to_owned()));
            // Mode 160000 is a submodule, which has no blob.
            if tag == "S" && mode != "160000" {
                sparse_blobs.push((path.to_owned(), blob));
            }
        }
        let sparse_files = Revision::from_blobs(git, sparse_blobs);
        Ok(Self { tracked, symlinks, sparse_files })
    }
}
