//! Project-relative paths. A [`ProjectPath`] cannot point outside the project.

use std::borrow::Borrow;
use std::fmt;
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use crate::base::diagnostic::{Diagnostic, DiagnosticCode};
use crate::base::limits;

/// A relative, slash-separated path that is free of `.`, `..` and `.git`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(try_from = "String")]
pub struct ProjectPath(Arc<str>);

/// Why a string is not a [`ProjectPath`], or not one that every system can check out.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{path}` {reason}")]
pub struct PathError {
    pub path: String,
    pub reason: &'static str,
}

impl ProjectPath {
    pub fn new(path: &str) -> Result<Self, PathError> {
        let is_too_deep = path.split('/').count() > limits::DIRECTORY_DEPTH;
        let depth_error = is_too_deep.then_some("exceeds the depth limit of 128 directories");
        reject_if_invalid(
            path,
            depth_error.or_else(|| path.split('/').find_map(find_unsafe_reason)),
        )?;
        Ok(Self(path.into()))
    }

    /// As [`Self::new`], for a path that ruleform creates: it must also be valid on Windows and
    /// macOS.
    pub fn portable(path: &str) -> Result<Self, PathError> {
        let checked = Self::new(path)?;
        reject_if_invalid(path, path.split('/').find_map(find_unportable_reason))?;
        Ok(checked)
    }

    /// Resolves `relative` against `directory` (empty for the root). Returns `None` if the result is
    /// outside the project.
    pub fn resolve(directory: &str, relative: &str) -> Option<Self> {
        let mut components = Vec::new();
        for component in directory.split('/').chain(relative.split('/')) {
            match component {
                "" | "." => {}
                ".." => drop(components.pop()?),
                name => components.push(name),
            }
        }
        Self::new(&components.join("/")).ok()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The parent directory; empty at the top level.
    pub fn folder(&self) -> &str {
        self.0.rsplit_once('/').map_or("", |(directory, _)| directory)
    }

    pub fn file_name(&self) -> &str {
        self.0.rsplit_once('/').map_or(&self.0, |(_, name)| name)
    }

    /// This path relative to `directory`, if that is an ancestor.
    pub fn below(&self, directory: &str) -> Option<&str> {
        if directory.is_empty() {
            return Some(&self.0);
        }
        self.0.strip_prefix(directory)?.strip_prefix('/')
    }

    /// Whether this path is `directory` or a descendant of it.
    pub fn is_within(&self, directory: &str) -> bool {
        self.as_str() == directory || self.below(directory).is_some()
    }

    /// Whether the last components of this path equal `tail`.
    pub fn ends_with(&self, tail: &Self) -> bool {
        self.0
            .strip_suffix(tail.as_str())
            .is_some_and(|head| head.is_empty() || head.ends_with('/'))
    }

    /// The relative path from `directory` to this path.
    pub fn relative_to(&self, directory: &str) -> String {
        let from: Vec<_> = directory.split('/').filter(|component| !component.is_empty()).collect();
        let to: Vec<_> = self.0.split('/').collect();
        let pairs = from.iter().zip(&to[..to.len() - 1]);
        let common_count = pairs.take_while(|(a, b)| a == b).count();
        "../".repeat(from.len() - common_count) + &to[common_count..].join("/")
    }

    pub fn on_disk(&self, root: &Utf8Path) -> Utf8PathBuf {
        root.join(&*self.0)
    }
}

impl PathError {
    /// Converts the error to a diagnostic, for a name that the user chose.
    pub fn diagnostic(&self) -> Diagnostic {
        Diagnostic::error(DiagnosticCode::UnportableName, self.to_string()).help("rename it")
    }
}

/// The ancestor directories of `path`, outermost first.
pub fn list_ancestors(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.match_indices('/').map(move |(index, _)| &path[..index])
}

/// The path of `name` in `directory`, which is empty for the root.
pub fn join(directory: &str, name: &str) -> String {
    if directory.is_empty() { name.to_owned() } else { [directory, name].join("/") }
}

fn reject_if_invalid(path: &str, reason: Option<&'static str>) -> Result<(), PathError> {
    reason.map_or(Ok(()), |reason| {
        let path = path.to_owned();
        Err(PathError { path, reason })
    })
}

fn find_unsafe_reason(component: &str) -> Option<&'static str> {
    // Windows strips trailing dots and spaces, and resolves the 8.3 name `git~1` to `.git`.
    let trimmed = component.trim_end_matches(['.', ' ']);
    if matches!(component, "" | "." | "..") {
        Some("is not a normalized relative path inside the project")
    } else if trimmed.eq_ignore_ascii_case(".git") || trimmed.eq_ignore_ascii_case("git~1") {
        Some("is inside .git")
    } else if component.contains('\0') || (cfg!(windows) && component.contains(['\\', ':'])) {
        Some("contains a character that is invalid in file names")
    } else {
        None
    }
}

fn find_unportable_reason(component: &str) -> Option<&'static str> {
    let stem = component.split('.').next().unwrap_or(component).as_bytes();
    let matches_name = |name: &str, bytes: &[u8]| name.as_bytes().eq_ignore_ascii_case(bytes);
    let is_device = match stem {
        [port @ .., b'1'..=b'9'] => matches_name("com", port) || matches_name("lpt", port),
        _ => ["con", "prn", "aux", "nul"].iter().any(|name| matches_name(name, stem)),
    };
    if component.contains(|c: char| c.is_control() || r#"<>:"\|?*"#.contains(c)) {
        Some("contains a character that Windows forbids in file names")
    } else if component.ends_with(['.', ' ']) {
        Some("has a name that ends in a dot or space, which Windows cannot check out")
    } else if is_device {
        Some("uses a name that Windows reserves for a device")
    } else if component.len() > 255 {
        Some("has a name longer than 255 bytes")
    } else {
        None
    }
}

impl TryFrom<String> for ProjectPath {
    type Error = PathError;

    fn try_from(path: String) -> Result<Self, PathError> {
        Self::new(&path)
    }
}

impl Borrow<str> for ProjectPath {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for ProjectPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_outside_the_project_are_rejected() {
        for path in ["", "/etc", "a/../b", "./a", "a//b", ".git/x", "a/.GIT./x"] {
            assert!(ProjectPath::new(path).is_err(), "{path}");
        }
        assert_eq!(ProjectPath::resolve("a", "../../b"), None);
    }

    #[test]
    fn names_invalid_on_windows_are_not_portable() {
        for path in ["a/aux.md", "COM1", "a:b", "a\\b", "end.", "what?.md"] {
            assert!(ProjectPath::portable(path).is_err(), "{path}");
        }
        assert!(ProjectPath::portable("règles/auxiliary.md").is_ok());
    }

    #[test]
    fn relative_to_and_resolve_round_trip() {
        let path = ProjectPath::new("docs/db.md").unwrap();
        assert_eq!(path.relative_to(".claude/rules"), "../../docs/db.md");
        for directory in ["", "docs", "docs/deep", "docs/db.md", "other"] {
            let resolved = ProjectPath::resolve(directory, &path.relative_to(directory));
            assert_eq!(resolved.as_ref(), Some(&path));
        }
    }
}
