//! An MCP server, as `mcp.json` declares it. Variable references in its values stay unresolved.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Audience;
use crate::format::fields::Fields;
use crate::model::output::Origin;

#[derive(Clone, Debug, PartialEq)]
pub struct McpServer {
    pub name: String,
    pub origin: Origin,
    pub audience: Audience,
    pub transport: Transport,
    /// The normalized `command`, `args`, `env`, `cwd`, `url` and `headers`, then unknown keys
    /// verbatim. Never contains `type`.
    pub fields: Fields,
    /// Per-target tables, by canonical target name, with verbatim keys.
    pub overrides: BTreeMap<String, Fields>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Transport {
    Stdio,
    Http,
    Sse,
}
