//! The one place that runs the git program.

mod environment;

use std::collections::HashSet;
use std::process::Command;
use std::sync::OnceLock;

use camino::Utf8PathBuf;

pub use self::environment::{capture_start_directory, remove_hook_variables};
use crate::system::process::Call;
pub use crate::system::process::CallError as GitError;

/// Git, as run in one directory.
#[derive(Clone, Debug)]
pub struct Git {
    pub root: Utf8PathBuf,
    /// The repository variables of every call, resolved on first use.
    variables: OnceLock<environment::Variables>,
}

/// A file in a commit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Blob {
    pub id: String,
    pub is_executable: bool,
    pub is_symlink: bool,
}

impl Blob {
    pub fn new(id: &str, mode: &str) -> Self {
        Self { id: id.into(), is_executable: mode == "100755", is_symlink: mode == "120000" }
    }
}

impl Git {
    pub fn new(root: impl Into<Utf8PathBuf>) -> Self {
        Self { root: root.into(), variables: OnceLock::new() }
    }

    /// A bare repository of our own.
    pub fn scratch(root: impl Into<Utf8PathBuf>) -> Self {
        Self { root: root.into(), variables: vec![("GIT_DIR", ".".into())].into() }
    }

    /// Runs `git ARGS` and returns its output. Any exit status but 0 is an error.
    pub fn run(&self, args: &[&str]) -> Result<Vec<u8>, GitError> {
        self.call(args).run()
    }

    /// As [`Self::run`], for output that is one line of text.
    pub fn read_line(&self, args: &[&str]) -> Result<String, GitError> {
        Ok(String::from_utf8_lossy(&self.run(args)?).trim_end().to_owned())
    }

    /// The full hash of the commit that `revision` names.
    pub fn resolve_commit(&self, revision: &str) -> Result<String, GitError> {
        self.read_line(&[
            "rev-parse",
            "--verify",
            "--end-of-options",
            &format!("{revision}^{{commit}}"),
        ])
    }

    /// The id of the object that `name` names. `None` if there is none; an error if git fails.
    pub fn find_object(&self, name: &str) -> Result<Option<String>, GitError> {
        self.find_line(&["rev-parse", "--verify", "--quiet", "--end-of-options", name])
    }

    /// As [`Self::find_object`], for a commit.
    pub fn find_commit(&self, revision: &str) -> Result<Option<String>, GitError> {
        self.find_object(&format!("{revision}^{{commit}}"))
    }

    /// The merge base of `revision` and `HEAD`. `None` if either is unknown or they share no history.
    pub fn find_merge_base(&self, revision: &str) -> Result<Option<String>, GitError> {
        match (self.find_commit(revision)?, self.find_commit("HEAD")?) {
            (Some(commit), Some(head)) => self.find_line(&["merge-base", &commit, &head]),
            _ => Ok(None),
        }
    }

    /// As [`Self::line`], for a command whose exit status 1 means that there is no result.
    fn find_line(&self, args: &[&str]) -> Result<Option<String>, GitError> {
        match self.read_line(args) {
            Err(GitError::Failed { status: Some(1), .. }) => Ok(None),
            result => result.map(Some),
        }
    }

    /// Whether `root` or a directory above it has a `.git`. It starts no process.
    pub fn is_in_repository(&self) -> bool {
        self.root.ancestors().any(|directory| directory.join(".git").exists())
    }

    /// Whether git has exported this repository's index, as it does to the hooks of a commit.
    pub fn has_hook_index(&self) -> bool {
        self.get_variables().iter().any(|(name, _)| *name == environment::INDEX_FILE)
    }

    /// As [`Self::tree`], for the commit that the index would give.
    pub fn list_index(&self) -> Result<Vec<(String, Blob)>, GitError> {
        let listing = self.run(&["ls-files", "--stage", "-z"])?;
        // `git add --intent-to-add` makes an entry that no commit includes.
        let intended = self.run(&[
            "diff-files",
            "--name-only",
            "-z",
            "--relative",
            "--diff-filter=A",
            "--ita-invisible-in-index",
        ])?;
        let intended: HashSet<_> = split_records(&intended).collect();
        let parse_entry = |record: &str| {
            let (fields, path) = record.split_once('\t')?;
            let [mode, id, "0"] = fields.split(' ').collect::<Vec<_>>()[..] else { return None };
            let is_file = mode != "160000" && !intended.contains(path);
            is_file.then(|| (path.to_owned(), Blob::new(id, mode)))
        };
        Ok(split_records(&listing).filter_map(parse_entry).collect())
    }

    /// Every file below `root` in `commit`, by its path from `root`. Submodules are left out.
    pub fn list_tree(&self, commit: &str) -> Result<Vec<(String, Blob)>, GitError> {
        let listing = self.run(&["ls-tree", "-r", "-z", commit])?;
        let entry = |record: &str| {
            let (facts, path) = record.split_once('\t')?;
            let mut facts = facts.split_whitespace();
            let (mode, _, id) =
                (facts.next()?, facts.next().filter(|kind| *kind == "blob")?, facts.next()?);
            Some((path.to_owned(), Blob::new(id, mode)))
        };
        Ok(split_records(&listing).filter_map(entry).collect())
    }

    /// The sizes of the blobs with these ids, in order. One that is missing counts as empty.
    pub fn read_sizes(&self, ids: &[&str]) -> Result<Vec<usize>, GitError> {
        let output = self.run_batch("--batch-check=%(objectsize)", ids)?;
        Ok(String::from_utf8_lossy(&output).lines().map(|size| size.parse().unwrap_or(0)).collect())
    }

    fn run_batch(&self, mode: &str, ids: &[&str]) -> Result<Vec<u8>, GitError> {
        let input: String = ids.iter().flat_map(|id| [id, "\n"]).collect();
        self.call(&["cat-file", "--buffer", mode]).input(input).run()
    }

    /// The contents of the blobs with these ids, in order and from one process.
    pub fn read_blobs(&self, ids: &[&str]) -> Result<Vec<Vec<u8>>, GitError> {
        let output = self.run_batch("--batch=%(objectsize)", ids)?;
        let mut rest = output.as_slice();
        let mut next = || {
            let (size, after) = rest.split_at(memchr::memchr(b'\n', rest)? + 1);
            let size = str::from_utf8(size).ok()?.trim_end().parse().ok()?;
            let (blob, after) = after.split_at_checked(size)?;
            rest = after.get(1..)?;
            Some(blob.to_vec())
        };
        let missing = |id| GitError::Failed {
            name: "git cat-file".into(),
            status: None,
            stderr: format!("the object {id} is missing"),
        };
        ids.iter().map(|id| next().ok_or_else(|| missing(id))).collect()
    }

    pub fn call(&self, args: &[&str]) -> Call {
        let mut command = self.build_command("git");
        // Commands that only read must not refresh the index.
        command.env("GIT_OPTIONAL_LOCKS", "0").args(args);
        let name = args.iter().find(|arg| !arg.starts_with('-') && !arg.contains('='));
        Call::new(command, format!("git {}", name.unwrap_or(&"")))
    }

    /// A command for `program` in `root`, in which git sees the repository of `root`.
    pub fn build_command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        environment::remove_repository_variables(&mut command);
        command.current_dir(&self.root).envs(self.get_variables().iter().cloned());
        command
    }

    fn get_variables(&self) -> &environment::Variables {
        self.variables.get_or_init(|| environment::resolve_variables(self.root.as_std_path()))
    }
}

/// The paths in the output of a call with `-z`. One that is not UTF-8 is left out.
pub fn split_records(output: &[u8]) -> impl Iterator<Item = &str> {
    let records = output.split(|byte| *byte == 0).filter(|record| !record.is_empty());
    records.filter_map(|record| str::from_utf8(record).ok())
}
