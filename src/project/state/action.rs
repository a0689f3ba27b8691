//! What a run does to one file or entry, as plans and the history name it.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Create,
    Update,
    Delete,
    Blocked(Blocked),
}

/// Why something is left as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Blocked {
    /// It was generated, and has been edited since.
    Edited,
    /// ruleform did not write it.
    Foreign,
    Symlink,
    /// A directory, a device or an oversized file is in the way. `--force` does not help.
    Obstructed,
    /// A shared file does not parse. `--force` does not help.
    Unparsable,
}

impl Action {
    /// `create`, `update`, `delete` or `blocked`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Update => "update",
            Self::Delete => "delete",
            Self::Blocked(_) => "blocked",
        }
    }
}
