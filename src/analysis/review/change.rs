//! Reads the diffs and files that are sent to the judge.

use std::path::PathBuf;

use crate::base::diagnostic::{Diagnostic, DiagnosticCode};
use crate::base::error::Result;
use crate::system::git;
use crate::system::git::Git;

/// The repository's own diff drivers are programs, which a review must not run.
const DIFF: [&str; 6] =
    ["diff", "--no-ext-diff", "--no-textconv", "--no-color", "--no-renames", "--relative"];

/// A file or a whole change.
#[derive(Debug)]
pub struct ReviewSubject {
    pub name: String,
    /// Empty if the whole file is judged.
    pub diff: String,
    /// `None` for a whole change.
    pub text: Option<String>,
}

/// The difference between a commit and a later one, or the working tree.
pub struct ChangeSet<'a> {
    git: &'a Git,
    from: String,
    to: Option<String>,
    pub name: String,
    pub files: Vec<String>,
}

impl<'a> ChangeSet<'a> {
    /// The changes from the merge base of `base` and `HEAD` to the working tree.
    pub fn since_merge_base(git: &'a Git, base: &str) -> Result<Self> {
        let unknown_revision = |reason: &str| {
            Diagnostic::error(DiagnosticCode::UnknownRevision, format!("`{base}` {reason}"))
                .help("name a branch or a commit; in CI, fetch the full history first")
        };
        let commit = git.find_commit(base)?.ok_or_else(|| unknown_revision("names no commit"))?;
        let from = git.find_merge_base(&commit)?;
        let from = from.ok_or_else(|| unknown_revision("shares no history with HEAD"))?;
        Self::new(git, from, None, "the whole change".into())
    }

    /// The change that a `seen_in` entry names, if this clone has it.
    pub fn from_seen_in(git: &'a Git, entry: &str) -> Result<Option<Self>> {
        let (name, reviewed) = entry.split_once('@').unwrap_or((entry, entry));
        let number = name.strip_prefix('#').and_then(|number| number.parse::<u64>().ok());
        // The reviewed commit still has the violation; the merged commit may not.
        let to = match (git.find_commit(reviewed)?, number) {
            (Some(commit), _) => commit,
            (None, Some(number)) => {
                let merged = format!(r"--grep=(\(#{number}\)$|^Merge pull request #{number} )");
                git.read_line(&["rev-list", "--max-count=1", "--extended-regexp", &merged, "HEAD"])?
            }
            (None, None) => String::new(),
        };
        if to.is_empty() {
            return Ok(None);
        }
        let from = match git.find_merge_base(&to)? {
            Some(merge_base) if merge_base != to => Some(merge_base),
            _ => git.find_commit(&format!("{to}^"))?,
        };
        from.map(|from| Self::new(git, from, Some(to), format!("the change {name}"))).transpose()
    }

    /// The absolute paths of the changed files, including those outside the project.
    pub fn list_repository_files(&self) -> Result<Vec<PathBuf>> {
        let top_level = PathBuf::from(self.git.read_line(&["rev-parse", "--show-toplevel"])?);
        let listing = self.run_diff(&["--name-only", "-z", "--no-relative"], &[])?;
        Ok(git::split_records(&listing).map(|path| top_level.join(path)).collect())
    }

    fn new(git: &'a Git, from: String, to: Option<String>, name: String) -> Result<Self> {
        let change = Self { git, from, to, name, files: Vec::new() };
        let files = git::split_records(&change.run_diff(&["--name-only", "-z"], &[])?)
            .map(String::from)
            .collect();
        Ok(Self { files, ..change })
    }

    pub fn build_file_subject(&self, path: &str, text: String) -> Result<ReviewSubject> {
        let diff = String::from_utf8_lossy(&self.run_diff(&[], &[path])?).into();
        Ok(ReviewSubject { name: path.to_owned(), diff, text: Some(text) })
    }

    /// Includes the commit messages, which state the intent of the change.
    pub fn build_whole_subject(&self) -> Result<ReviewSubject> {
        let range = format!("{}..{}", self.from, self.to.as_deref().unwrap_or("HEAD"));
        let messages = self.git.run(&[
            "log",
            "--no-show-signature",
            "--format=Commit message: %B",
            &range,
            "--",
        ])?;
        let diff = String::from_utf8_lossy(&[messages, self.run_diff(&[], &[])?].concat()).into();
        Ok(ReviewSubject { name: self.name.clone(), diff, text: None })
    }

    fn run_diff(&self, options: &[&str], paths: &[&str]) -> Result<Vec<u8>> {
        let commits: Vec<_> =
            std::iter::once(self.from.as_str()).chain(self.to.as_deref()).collect();
        let call = self.git.call(&[&DIFF[..], options, &commits, &["--"], paths].concat());
        Ok(call.env("GIT_LITERAL_PATHSPECS", Some("1")).run()?)
    }
}
