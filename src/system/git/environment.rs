//! Resolves the variables that git exports to a hook, for a call in another directory.
//!
//! They describe the hook's repository as seen from the hook's working directory. Inherited
//! unchanged, `GIT_DIR` makes any directory the top level, and `GIT_INDEX_FILE` gives one
//! repository the index of another.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, OnceLock};

use crate::system::process::Call;

const GIT_DIR: &str = "GIT_DIR";
const WORK_TREE: &str = "GIT_WORK_TREE";
pub const INDEX_FILE: &str = "GIT_INDEX_FILE";
/// Paths into one repository's storage.
const STORAGE_VARIABLES: [&str; 6] = [
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_QUARANTINE_PATH",
    "GIT_GRAFT_FILE",
    "GIT_SHALLOW_FILE",
];
/// Options of the git command that ran the hook. `check-ignore` rejects the pathspec modes.
const INVOCATION_VARIABLES: [&str; 7] = [
    "GIT_PREFIX",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_NAMESPACE",
    "GIT_LITERAL_PATHSPECS",
    "GIT_GLOB_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
];
/// Also exported to hooks. Our own calls keep them, since they name no repository.
const CONFIGURATION_VARIABLES: [&str; 7] = [
    "GIT_CONFIG_PARAMETERS",
    "GIT_EXEC_PATH",
    "GIT_EDITOR",
    "GIT_REFLOG_ACTION",
    "GIT_AUTHOR_NAME",
    "GIT_AUTHOR_EMAIL",
    "GIT_AUTHOR_DATE",
];

pub type Variables = Vec<(&'static str, PathBuf)>;

/// The directory that relative values start from. `None` if no repository variable is set.
static START_DIRECTORY: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let is_inherited = list_repository_variables().any(|name| read_variable(name).is_some());
    is_inherited.then(|| env::current_dir().ok())?
});

/// Both paths are canonical.
struct Repository {
    git_directory: PathBuf,
    work_tree: PathBuf,
}

/// Call this before the process changes its working directory.
pub fn capture_start_directory() {
    LazyLock::force(&START_DIRECTORY);
}

/// Removes everything that git exports to a hook, for a program outside the repository.
pub fn remove_hook_variables(command: &mut Command) {
    remove_repository_variables(command);
    for name in CONFIGURATION_VARIABLES {
        command.env_remove(name);
    }
}

pub fn remove_repository_variables(command: &mut Command) {
    for name in list_repository_variables().chain(INVOCATION_VARIABLES) {
        command.env_remove(name);
    }
}

/// The inherited variables that apply to the repository of `root`, as absolute paths.
/// It starts no process unless one of them is set.
pub fn resolve_variables(root: &Path) -> Variables {
    static INHERITED: OnceLock<Option<Repository>> = OnceLock::new();
    let Some(start) = START_DIRECTORY.as_deref() else { return Variables::new() };
    let inherited = INHERITED.get_or_init(|| find_repository(start, |_| ())).as_ref();
    let discovered = find_repository(root, remove_repository_variables);
    let explicit = inherited.filter(|found| overrides_discovery(found, discovered.as_ref(), root));
    let Some(repository) = explicit.or(discovered.as_ref()) else { return Variables::new() };

    let mut variables = Variables::new();
    if explicit.is_some() {
        variables.push((GIT_DIR, repository.git_directory.clone()));
        variables.push((WORK_TREE, repository.work_tree.clone()));
    }
    let is_inherited = inherited.is_some_and(|it| it.git_directory == repository.git_directory);
    if is_inherited {
        let resolve = |name| Some((name, start.join(read_variable(name)?)));
        variables.extend(STORAGE_VARIABLES.into_iter().filter_map(resolve));
    }
    // Git resolves a relative index path after it has entered the top level.
    let top_level = &inherited.unwrap_or(repository).work_tree;
    let index_file = read_variable(INDEX_FILE).map(|path| top_level.join(path));
    let own_index_file = index_file.filter(|path| {
        match path.parent().and_then(|parent| parent.canonicalize().ok()) {
            Some(parent) if parent.join("HEAD").is_file() => parent == repository.git_directory,
            Some(parent) => is_inherited && parent.is_dir(),
            None => false,
        }
    });
    variables.extend(own_index_file.map(|path| (INDEX_FILE, path)));
    variables
}

/// Whether only the variables can name the repository of `root`, as with a bare dotfiles repository.
fn overrides_discovery(
    inherited: &Repository,
    discovered: Option<&Repository>,
    root: &Path,
) -> bool {
    if !root.canonicalize().is_ok_and(|root| root.starts_with(&inherited.work_tree)) {
        return false;
    }
    match (discovered, read_variable(WORK_TREE)) {
        // A linked worktree has a `.git` file, so `root` is outside it.
        (None, None) => !inherited.git_directory.join("gitdir").exists(),
        (None, Some(_)) => true,
        (Some(_), None) => false,
        // Git exports `.`, which is wrong once the hook has changed its directory.
        (Some(found), Some(work_tree)) if found.git_directory == inherited.git_directory => {
            work_tree.is_absolute()
        }
        (Some(found), Some(_)) => inherited.work_tree.starts_with(&found.work_tree),
    }
}

/// `None` if git finds no work tree from `directory`. The call that follows reports git's error.
fn find_repository(directory: &Path, configure: fn(&mut Command)) -> Option<Repository> {
    let mut command = Command::new("git");
    command.current_dir(directory).args(["rev-parse", "--absolute-git-dir", "--show-toplevel"]);
    configure(&mut command);
    let output = String::from_utf8(Call::new(command, "git rev-parse".into()).run().ok()?).ok()?;
    let mut paths = output.lines().map(|path| Path::new(path).canonicalize().ok());
    Some(Repository { git_directory: paths.next()??, work_tree: paths.next()?? })
}

fn list_repository_variables() -> impl Iterator<Item = &'static str> {
    [GIT_DIR, WORK_TREE, INDEX_FILE].into_iter().chain(STORAGE_VARIABLES)
}

fn read_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}
