//! Keeps the state, the personal layer and personal outputs out of git, on every branch.
//!
//! A committed ignore file leaves with its branch, so this also uses the two kinds that stay:
//! an untracked `.gitignore` that ignores its own directory, and git's `info/exclude`.
//! None of these edits is undone, since the files that they hide outlive the run.

use std::io::{self, Write};

use camino::{Utf8Path, Utf8PathBuf};

use super::files;
use super::flush::flush_paths;
use super::temporary::{TEMPORARY_PREFIX, TEMPORARY_SUFFIX};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::base::error::Result;
use crate::base::layout::{LOCAL, ROOT_DIRECTORY};
use crate::base::path::ProjectPath;
use crate::project::plan::{Disk, FileOperation, PathState, Transaction, format_ignore_pattern};
use crate::project::state::directory::{DATABASE, DIRECTORY, UNMIGRATED_DATABASE};
use crate::project::state::{COMMITTED_IGNORE_FILE, State, directory};
use crate::system::git::Git;

/// Below `.stdai`. The last three are stdagent's, whose own block ruleform's replaces.
const PRIVATE_PATTERNS: [&str; 7] =
    ["/state.db*", "/state.lock", "/cache/", "/local/", "/state.json", "/backups/", "/logs/"];

/// The ignore files that a run wrote, which its own reads of them do not account for.
pub type WrittenPaths = Vec<Utf8PathBuf>;

/// Adds what `.stdai/.gitignore` lacks. It protects a clone in which ruleform has not run yet.
pub fn update_committed_ignore_file(disk: &Disk, written: &mut WrittenPaths) -> Result<()> {
    let path = ProjectPath::new(COMMITTED_IGNORE_FILE).map_err(io::Error::other)?;
    if disk.get_checkout().is_outside_sparse_checkout(path.as_str())? {
        return Ok(());
    }
    let before = match disk.observe_uncached(&path)? {
        PathState::Node(node) if !node.is_link() => node,
        _ => return Err(report_irregular_ignore_file(path.as_str()).into()),
    };
    let old = before.content().unwrap_or_default();
    let Some(added) = format_missing_lines(old, PRIVATE_PATTERNS.map(String::from)) else {
        return Ok(());
    };
    // No step covers this write, so the temporary file of a killed one is removed here.
    files::remove_temporary_files(disk, std::slice::from_ref(&path))?;
    let after = before.with_bytes([old, added.as_bytes()].concat());
    written.push(path.on_disk(disk.root()));
    files::execute_operations(disk, &[&FileOperation::new(&path, before, after)], &mut 0)
}

/// Creates the state directory, and moves a state of the first release into it.
pub fn prepare_state_directory(disk: &Disk) -> Result<()> {
    let root = disk.root();
    let database = directory::find_database(root)?;
    fs_err::create_dir_all(root.join(DIRECTORY))?;
    ignore_directory(root, DIRECTORY)?;
    if database == Some(UNMIGRATED_DATABASE) {
        // Opening it rolls back a hot journal, which would not follow the rename.
        drop(State::open(root));
        fs_err::rename(root.join(UNMIGRATED_DATABASE), root.join(DATABASE))?;
    }
    for entry in root.join(ROOT_DIRECTORY).read_dir_utf8()?.flatten() {
        match entry.file_name().strip_prefix("state.db") {
            Some(".stat_cache") => fs_err::remove_file(entry.path())?,
            // It can hold the only copy of old bytes.
            Some(_) => directory::archive_database(root, entry.path(), "previous")?,
            None => {}
        }
    }
    if database != Some(DATABASE) {
        // SQLite flushes only the database's own directory. Some systems cannot flush one.
        drop(flush_paths(&[root.join(ROOT_DIRECTORY).into()]));
    }
    Ok(())
}

/// Makes git ignore every private path, and fails if a personal output could still be staged.
pub fn hide_private_paths(
    disk: &Disk,
    work: &Transaction,
    written: &mut WrittenPaths,
) -> Result<()> {
    let local = disk.root().join(LOCAL);
    if local.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
        written.extend(ignore_directory(disk.root(), LOCAL)?);
    }
    if !disk.is_in_repository() {
        return Ok(());
    }
    let mut personal_paths = Vec::from_iter(&work.personal_paths);
    personal_paths.retain(|path| disk.locate(path.as_str()).starts_with(disk.root()));
    let updated = update_exclude_file(disk.root(), &personal_paths, work);
    if personal_paths.is_empty() {
        // The directories ignore themselves, so a read-only `.git` need not stop this run.
        written.extend(updated.ok().flatten());
        return Ok(());
    }
    written.extend(updated?);
    let ignored = disk.filter_ignored(&personal_paths);
    personal_paths.retain(|path| !ignored.contains(path.as_str()));
    let errors =
        personal_paths.iter().map(|path| report_exposed_output(path, disk.is_tracked(path)));
    let errors: Vec<_> = errors.collect();
    disk.check_git()?;
    if errors.is_empty() { Ok(()) } else { Err(errors.into()) }
}

/// Outside a repository, lists the personal outputs in the root `.gitignore`, for a later `git init`.
/// It runs after the steps, which can change that file.
pub fn hide_from_future_repository(
    disk: &Disk,
    work: &Transaction,
    written: &mut WrittenPaths,
) -> Result<()> {
    let file = disk.root().join(".gitignore");
    if work.personal_paths.is_empty()
        || disk.is_user_scope()
        || disk.is_in_repository()
        || file.is_symlink()
    {
        return Ok(());
    }
    let patterns = work.personal_paths.iter().map(|path| format_ignore_pattern(path.as_str()));
    written.extend(append_missing_lines(&file, patterns)?.then_some(file));
    Ok(())
}

/// Returns the path of `directory`'s `.gitignore` if it had to be written.
fn ignore_directory(root: &Utf8Path, directory: &str) -> Result<Option<Utf8PathBuf>> {
    let path = format!("{directory}/.gitignore");
    let file = root.join(&path);
    if file.is_symlink() {
        return Err(report_irregular_ignore_file(&path).into());
    }
    Ok(append_missing_lines(&file, ["*".to_owned()])?.then_some(file))
}

/// Returns the path of `info/exclude` if it had to be written.
fn update_exclude_file(
    root: &Utf8Path,
    personal_paths: &[&ProjectPath],
    work: &Transaction,
) -> Result<Option<Utf8PathBuf>> {
    let Transaction { reserved_paths, unhidden_paths, .. } = work;
    let (prefix, file) = locate_exclude_file(root)?;
    let format_pattern = |path: &str| format_ignore_pattern(&format!("{prefix}{path}"));
    let mut is_written = false;
    if !unhidden_paths.is_empty()
        && let Ok(old) = fs_err::read_to_string(&file)
    {
        let obsolete = Vec::from_iter(unhidden_paths.iter().map(|p| format_pattern(p.as_str())));
        let is_kept = |line: &&str| !obsolete.iter().any(|pattern| pattern == line.trim_end());
        let mut staged = tempfile::NamedTempFile::new_in(file.with_file_name(""))?;
        staged
            .write_all(String::from_iter(old.split_inclusive('\n').filter(is_kept)).as_bytes())?;
        staged.as_file().set_permissions(file.metadata()?.permissions())?;
        staged.persist(&file).map_err(io::Error::from)?;
        is_written = true;
    }
    // A killed run leaves temporary files, which can hold a personal output or a user's token.
    let patterns = [format!("{TEMPORARY_PREFIX}*{TEMPORARY_SUFFIX}")]
        .into_iter()
        .chain(PRIVATE_PATTERNS.map(|pattern| format_pattern(ROOT_DIRECTORY) + pattern))
        .chain(personal_paths.iter().map(|path| format_pattern(path.as_str())))
        // Without the prefix too, since the project's directory can be renamed.
        .chain(
            personal_paths
                .iter()
                .filter(|path| reserved_paths.contains(path))
                .map(|path| format!("**{}", format_ignore_pattern(path.as_str()))),
        );
    is_written |= append_missing_lines(&file, patterns)?;
    Ok(is_written.then_some(file))
}

/// The project's prefix in its work tree, and the `info/exclude` that all work trees share.
fn locate_exclude_file(root: &Utf8Path) -> Result<(String, Utf8PathBuf)> {
    if root.join(".git").is_dir() {
        // The usual layout, which saves starting git.
        return Ok((String::new(), root.join(".git/info/exclude")));
    }
    let lines =
        Git::new(root).read_line(&["rev-parse", "--show-prefix", "--git-path", "info/exclude"])?;
    let (prefix, file) = lines.split_once('\n').unwrap_or(("", &lines));
    Ok((prefix.to_owned(), root.join(file)))
}

/// Returns whether `file` lacked any of `lines`. If it has all, it is not opened for writing.
fn append_missing_lines(
    file: &Utf8Path,
    lines: impl IntoIterator<Item = String>,
) -> io::Result<bool> {
    let old = match fs_err::read(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        read => read?,
    };
    let Some(added) = format_missing_lines(&old, lines) else { return Ok(false) };
    file.parent().map(fs_err::create_dir_all).transpose()?;
    fs_err::OpenOptions::new().append(true).create(true).open(file)?.write_all(added.as_bytes())?;
    Ok(true)
}

/// The text to append to `old` so that it has all of `expected`.
fn format_missing_lines(old: &[u8], expected: impl IntoIterator<Item = String>) -> Option<String> {
    let old = String::from_utf8_lossy(old);
    let present: std::collections::HashSet<_> = old.lines().collect();
    let missing = expected.into_iter().filter(|line| !present.contains(line.as_str()));
    let added: String = missing.map(|line| line + "\n").collect();
    let separator = if old.is_empty() || old.ends_with('\n') { "" } else { "\n" };
    (!added.is_empty()).then(|| format!("{separator}{added}"))
}

fn report_irregular_ignore_file(path: &str) -> Diagnostic {
    let message = format!("{path} is not a regular file, so git would not ignore private files");
    let error =
        Diagnostic::error(DiagnosticCode::StateNotIgnored, message).at(Location::file(path));
    error.help("remove it; ruleform writes a new one")
}

fn report_exposed_output(path: &ProjectPath, is_tracked: bool) -> Diagnostic {
    let (cause, help) = if is_tracked {
        ("git tracks it", format!("run `git rm --cached -- {path}`, then apply again"))
    } else {
        let pattern = format_ignore_pattern(path.as_str());
        let help = format!("add the line `{pattern}` after that rule, then apply again");
        ("a `!` rule in a .gitignore includes it", help)
    };
    let message = format!("{path} is a personal output that could be committed, because {cause}");
    Diagnostic::error(DiagnosticCode::PersonalNotIgnored, message)
        .at(Location::file(path))
        .help(help)
}
