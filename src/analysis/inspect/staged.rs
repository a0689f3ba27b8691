//! Checks that the commit which git is about to make would pass `plan --check` in a clone.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use camino::Utf8Path;

use crate::base::diagnostic::{Diagnostic, DiagnosticCode};
use crate::base::error::Result;
use crate::base::limits;
use crate::base::path::ProjectPath;
use crate::project::plan::{Action, Disk, PathState, Plan, PlanOptions};
use crate::project::state::lock;
use crate::project::{Project, plan};
use crate::source::{LoadOptions, Tree};
use crate::system::git;
use crate::system::git::Git;
use crate::system::walk::{Node, Revision, Store};
use crate::{render, source};

/// Above this many paths, the advice names their top-level directories.
const MAX_LISTED_PATHS: usize = 8;

/// Adds an error to `plan`, the plan of the working tree, for each output whose staged content the
/// staged sources do not generate.
pub fn check_staged_outputs(
    project: &Project,
    git: &Git,
    (options, load_options): (&PlanOptions, &LoadOptions),
    plan: &mut Plan,
) -> Result<()> {
    let staged =
        git.run(&["diff", "--cached", "--name-only", "-z", "--relative", "--no-renames"])?;
    let staged: BTreeSet<_> = git::split_records(&staged).collect();
    if staged.is_empty() {
        return Ok(());
    }
    let head_lock = read_lock(git, "HEAD")?;
    let working_lock = fs_err::read(git.root.join(lock::PATH)).unwrap_or_default();
    let (head_records, working_records) =
        (lock::parse(&head_lock)?.records, lock::parse(&working_lock)?.records);
    let mut recorded = BTreeSet::new();
    for (path, records) in head_records.iter().chain(&working_records) {
        let origins = records.iter().flat_map(|record| record.origins());
        recorded.extend(origins.map(|origin| origin.as_str()).chain([path.as_str()]));
    }
    let is_managed = |path: &&str| {
        path.split('/').next() == Some(crate::base::layout::ROOT_DIRECTORY)
            || recorded.contains(path)
    };
    if !staged.iter().any(is_managed) {
        return Ok(());
    }
    // pre-commit stashes unstaged changes, so only the lock file shows that these have any.
    let is_outdated = |path: &&ProjectPath| {
        head_records.get(*path) != working_records.get(*path) && !staged.contains(path.as_str())
    };
    let outdated: BTreeSet<_> = head_records.keys().filter(is_outdated).collect();
    if !plan.changes.iter().all(|change| outdated.contains(&change.path)) {
        return Ok(());
    }
    let list_unstaged =
        || git.call(&["ls-files", "-z", "--modified", "--others", "--exclude-standard"]);
    if outdated.is_empty()
        && !git::split_records(&list_unstaged().run()?).any(|path| is_managed(&path))
    {
        return Ok(());
    }
    // The unstaged changes may be meant for a later commit, so only a plan of the index can tell.
    let mismatches = plan_index(project, git, (options, load_options), &head_lock)?;
    if mismatches.is_empty() {
        return Ok(());
    }
    // The advice is for the regular index, and `git commit PATH` gives the hook another.
    let unstaged = list_unstaged().env("GIT_INDEX_FILE", None).run()?;
    let mut unstaged: BTreeSet<_> = git::split_records(&unstaged).filter(is_managed).collect();
    let stashed = outdated.iter().map(|path| path.as_str());
    unstaged.extend(
        stashed.filter(|path| mismatches.contains_key(*path) && git.root.join(path).exists()),
    );
    let mut help = Some(match unstaged.is_empty() {
        true => "run `git commit` without paths".into(),
        false => {
            format!("run `{}`, then `git commit` without paths", format_add_command(git, unstaged)?)
        }
    });
    // The plan takes a stashed output for a hand edit, and would advise `adopt`.
    plan.changes.retain(|change| !mismatches.contains_key(change.path.as_str()));
    for message in mismatches.into_values() {
        plan.warnings.push(Diagnostic {
            help: help.take(),
            ..Diagnostic::error(DiagnosticCode::UnstagedOutput, message)
        });
    }
    Ok(())
}

/// The lock file in `revision`; empty if there is none.
fn read_lock(git: &Git, revision: &str) -> Result<Vec<u8>> {
    let id = git.find_object(&format!("{revision}:./{}", lock::PATH))?;
    Ok(id.map(|id| git.read_blobs(&[&id])).transpose()?.unwrap_or_default().concat())
}

/// Plans the staged sources against the staged outputs, and describes each difference by its path.
fn plan_index(
    project: &Project,
    git: &Git,
    (options, load_options): (&PlanOptions, &LoadOptions),
    head_lock: &[u8],
) -> Result<BTreeMap<String, String>> {
    let describe_absence = |path: &str| (path.to_owned(), format!("the commit lacks {path}"));
    let index = Arc::new(Revision::from_blobs(git, git.list_index()?));
    // A project may share its outputs and keep all of its sources out of git.
    if index.node(crate::base::layout::ROOT_DIRECTORY)?.is_none() {
        return Ok(BTreeMap::new());
    }
    if index.node(crate::base::layout::CONFIG)?.is_none() {
        return Ok([describe_absence(crate::base::layout::CONFIG)].into());
    }
    let tree = Tree::in_store(project.root(), index.clone());
    let catalog = project.load_catalog(&tree)?;
    let sources = source::parse(&tree, &catalog.names(), load_options)?;
    let mut rendered = render::render(&sources, &catalog)?;
    let working_tree = project.open_disk();
    // An output inside a submodule is never written.
    rendered.outputs.retain(|it| matches!(working_tree.observe(&it.path), Ok(PathState::Node(_))));

    let directory = tempfile::tempdir()?;
    let clone_root: &Utf8Path = directory.path().try_into().map_err(std::io::Error::other)?;
    Git::new(clone_root).run(&["init", "--quiet", "--template="])?;
    let mut paths: BTreeSet<_> = rendered.outputs.iter().map(|it| it.path.clone()).collect();
    paths.extend([lock::PATH, ".gitignore"].into_iter().flat_map(ProjectPath::new));
    // An empty revision is the index.
    for bytes in [head_lock, &read_lock(git, "")?] {
        paths.extend(lock::parse(bytes)?.records.into_keys());
    }
    copy_files(&index, &paths, clone_root)?;

    let plan_clone =
        || plan::plan(&Disk::new(clone_root), &catalog, &sources.config, &rendered, options);
    let plan = plan_clone()?;
    // The staged lock file no longer lists an output whose deletion is unstaged.
    fs_err::create_dir_all(clone_root.join(crate::base::layout::ROOT_DIRECTORY))?;
    fs_err::write(clone_root.join(lock::PATH), head_lock)?;
    let mut deletions = plan_clone()?.changes;
    deletions
        .retain(|change| change.action == Action::Delete && change.path.as_str() != lock::PATH);

    let changed = plan.changes.iter().chain(&deletions).map(|change| &change.path);
    let differing: BTreeSet<_> =
        plan.work.steps.iter().map(|step| &step.path).chain(changed).collect();
    let ignored = working_tree.filter_ignored(&Vec::from_iter(differing.iter().copied()));
    let describe = |path: &ProjectPath| match index.node(path.as_str()) {
        Ok(None) => describe_absence(path.as_str()),
        _ => (path.to_string(), format!("the staged {path} does not match the staged sources")),
    };
    Ok(differing
        .into_iter()
        .filter(|path| !ignored.contains(path.as_str()))
        .map(describe)
        .collect())
}

/// Writes those of `paths` that are regular files in `index` below `directory`.
fn copy_files(index: &Revision, paths: &BTreeSet<ProjectPath>, directory: &Utf8Path) -> Result<()> {
    let is_file = |path: &&ProjectPath| matches!(index.node(path.as_str()), Ok(Some(Node::File)));
    let files: Vec<_> = paths.iter().filter(is_file).collect();
    index.prefetch(&files, limits::STORED_FILE_BYTES)?;
    for path in files {
        let destination = path.on_disk(directory);
        destination.parent().map_or(Ok(()), fs_err::create_dir_all)?;
        fs_err::write(&destination, index.read(path, limits::STORED_FILE_BYTES)?)?;
        #[cfg(unix)]
        if index.is_executable(path) {
            use std::os::unix::fs::PermissionsExt;
            fs_err::set_permissions(&destination, std::fs::Permissions::from_mode(0o755))?;
        }
    }
    Ok(())
}

/// The command that stages `paths`, from the top level of the repository.
fn format_add_command(git: &Git, mut paths: BTreeSet<&str>) -> Result<String> {
    if paths.len() > MAX_LISTED_PATHS {
        paths = paths.into_iter().filter_map(|path| path.split('/').next()).collect();
    }
    let prefix = git.read_line(&["rev-parse", "--show-prefix"])?;
    let quote = |path: String| match path.chars().all(|c| c.is_alphanumeric() || "./_-".contains(c))
    {
        true => path,
        false => format!("'{}'", path.replace('\'', r"'\''")),
    };
    let arguments: Vec<_> =
        paths.into_iter().map(|path| quote(format!("{prefix}{path}"))).collect();
    Ok(format!("git add -- {}", arguments.join(" ")))
}
