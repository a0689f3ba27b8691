//! A path with a placeholder for a document's name.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::path::{PathError, ProjectPath};

const PLACEHOLDER: &str = "{name}";

/// A path such as `.claude/rules/{name}.md`. Without `{name}` it is one fixed file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(try_from = "String")]
pub struct PathTemplate(String);

impl PathTemplate {
    pub fn expand(&self, name: &str) -> Result<ProjectPath, PathError> {
        ProjectPath::portable(&self.0.replace(PLACEHOLDER, name))
    }

    /// The name that expands to `path`; empty for a fixed file.
    pub fn extract_name<'a>(&self, path: &'a str) -> Option<&'a str> {
        match self.0.split_once(PLACEHOLDER) {
            Some((prefix, suffix)) => {
                path.strip_prefix(prefix)?.strip_suffix(suffix).filter(|name| !name.is_empty())
            }
            None => (self.0 == path).then_some(""),
        }
    }

    /// The directory that contains every such path, or the fixed file itself.
    pub fn location(&self) -> &str {
        match self.0.split_once(PLACEHOLDER) {
            Some((prefix, _)) => prefix.rsplit_once('/').map_or("", |(directory, _)| directory),
            None => &self.0,
        }
    }
}

impl TryFrom<String> for PathTemplate {
    type Error = PathError;

    fn try_from(template: String) -> Result<Self, PathError> {
        ProjectPath::portable(&template)?;
        Ok(Self(template))
    }
}

impl fmt::Display for PathTemplate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
