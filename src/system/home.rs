//! The home directory as a project, for user scope.
//!
//! A home variable such as `CODEX_HOME` can name a directory outside it. Paths there are spelled
//! `$CODEX_HOME/...`, so they are still relative, and still cannot leave the directory that the user named.

use camino::{Utf8Path, Utf8PathBuf};

use crate::base::path::ProjectPath;

/// Starts the name of the directory that contains a symlink's destination.
const LINK_PREFIX: &str = "$symlink=";
const ENCODED_SEPARATOR: &str = "%2F";

#[derive(Clone, Copy, Debug)]
pub struct Home {
    /// Looks up an environment variable.
    pub variable: fn(&str) -> Option<String>,
}

impl Home {
    /// Where the variable `name` leads, as a path of the project in `root`.
    pub fn resolve_variable(self, root: &Utf8Path, name: &str) -> Option<ProjectPath> {
        let directory = self.read_variable(root, name)?;
        let inside =
            directory.strip_prefix(root).ok().map(|rest| rest.iter().collect::<Vec<_>>().join("/"));
        let inside = inside.and_then(|rest| ProjectPath::new(&rest).ok());
        inside.or_else(|| ProjectPath::new(&format!("${name}")).ok())
    }

    /// Where a path that starts with a variable lies on disk.
    pub fn locate(self, root: &Utf8Path, path: &str) -> Option<Utf8PathBuf> {
        let (name, rest) = path.split_once('/').unwrap_or((path, ""));
        if let Some(link) = name.strip_prefix(LINK_PREFIX) {
            let link = link.replace(ENCODED_SEPARATOR, "/");
            let link = self.locate(root, &link).unwrap_or_else(|| root.join(link));
            return Some(link.canonicalize_utf8().ok()?.parent()?.join(rest));
        }
        // Even with an empty `rest` this ends in a separator, so a link that the user named is followed.
        Some(self.read_variable(root, name.strip_prefix('$')?)?.join(rest))
    }

    /// A relative value would mean another directory in every project, so it counts as unset.
    fn read_variable(self, root: &Utf8Path, name: &str) -> Option<Utf8PathBuf> {
        let value = (self.variable)(name)?;
        let directory =
            value.strip_prefix("~/").map_or(value.as_str().into(), |rest| root.join(rest));
        directory.is_absolute().then_some(directory)
    }
}

/// The path of the file `file_name` outside the home directory that the symlink `link` resolves to.
pub fn encode_link_destination(link: &ProjectPath, file_name: &str) -> Option<ProjectPath> {
    let link = link.as_str().replace('/', ENCODED_SEPARATOR);
    ProjectPath::new(&format!("{LINK_PREFIX}{link}/{file_name}")).ok()
}

/// A path of the home project, as an agent in any other directory must be given it.
pub fn format_home_path(path: &str) -> String {
    if path.starts_with('$') { path.into() } else { format!("~/{path}") }
}

/// A recorded path such as `$CODEX_HOME@HASH/AGENTS.md`, as a plan names it. `None` if it has no profile.
pub fn strip_profile(stored: &ProjectPath) -> Option<ProjectPath> {
    let (first, rest) = stored.as_str().strip_prefix('$')?.split_once('/')?;
    ProjectPath::new(&format!("${}/{rest}", first.split_once('@')?.0)).ok()
}
