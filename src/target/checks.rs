//! Where an agent's code review reads its checks.

use serde::{Deserialize, Serialize};

use super::{GlobField, PathTemplate};
use crate::format::fields::Fields;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct CheckFiles {
    /// With `{name}`, a file for each check. Without, one file with a section for each.
    pub path: PathTemplate,
    /// The fixed frontmatter of each check's file. `{name}` in a value is the check's name.
    #[serde(default)]
    pub fields: Fields,
    /// The dialect has a `description` key.
    #[serde(default)]
    pub description: bool,
    /// Without it, a check's text states its globs.
    pub globs: Option<GlobField>,
    /// The accounts under which this review comments. A comment by one shows that it is enabled.
    #[serde(default)]
    pub reviewers: Vec<String>,
    /// When these files are also loaded into coding context. The plan shows it as a note.
    pub caveat: Option<String>,
    pub evidence: String,
}

impl CheckFiles {
    pub fn is_one_file(&self) -> bool {
        self.path.extract_name(self.path.location()).is_some()
    }
}
