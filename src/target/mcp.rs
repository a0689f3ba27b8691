//! How an agent's project-level file declares MCP servers.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::base::path::ProjectPath;
use crate::format::fields::Fields;
use crate::model::Transport;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct McpFile {
    pub file: ProjectPath,
    /// The keys of the table, or list, of servers.
    pub key: Vec<String>,
    /// Servers are a list, and this field holds each one's name.
    pub known_by: Option<String>,
    /// The agent reads that file instead where it exists, so when another target writes it,
    /// this agent's servers go there.
    pub yields_to: Option<ProjectPath>,
    /// Other agents' files that it reads as well.
    #[serde(default)]
    pub also_reads: Vec<ProjectPath>,
    /// Top-level fields that the file requires.
    #[serde(default)]
    pub constants: Fields,
    /// The source format is this agent's own, so unknown fields are copied unchanged.
    #[serde(default)]
    pub native: bool,
    pub stdio: Option<ServerSchema>,
    pub http: Option<ServerSchema>,
    pub sse: Option<ServerSchema>,
    /// A reference to the variable `NAME`.
    pub variable: Option<String>,
    /// The same, with the fallback `DEFAULT`.
    pub variable_with_default: Option<String>,
    /// Other reference syntaxes that it expands, such as `$NAME`. Only import uses them.
    #[serde(default)]
    pub also_expands: Vec<String>,
    /// It expands VS Code's `${workspaceFolder}`, `${userHome}` and the like.
    #[serde(default)]
    pub editor_variables: bool,
    /// It asks the user for the value of `${input:ID}`.
    #[serde(default)]
    pub input_variables: bool,
    /// A server's name may contain only letters, digits, `_` and `-`.
    #[serde(default)]
    pub plain_names: bool,
    /// The source fields in which references are expanded. Empty means all.
    #[serde(default)]
    pub variables_in: Vec<String>,
    #[serde(default)]
    pub variables_by_name: VariablesByName,
    /// Servers inherit the agent's environment, so `K = "${K}"` can be omitted.
    #[serde(default)]
    pub inherits_environment: bool,
    pub evidence: String,
}

/// One transport's entry.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ServerSchema {
    /// Written first, such as the transport's name. A field below replaces one of these.
    #[serde(default)]
    pub constants: Fields,
    /// Source fields and the agent's keys for them. Dots make nested tables, and `command` and
    /// `args` under one key make one list.
    pub fields: IndexMap<String, String>,
}

/// Keys that name a variable, for agents that expand no references.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct VariablesByName {
    /// A list of the variables to forward.
    pub env: Option<String>,
    /// A table from header to variable.
    pub headers: Option<String>,
    /// The variable that holds the bearer token.
    pub bearer: Option<String>,
}

impl McpFile {
    pub fn get_shape(&self, transport: Transport) -> Option<&ServerSchema> {
        match transport {
            Transport::Stdio => self.stdio.as_ref(),
            Transport::Http => self.http.as_ref(),
            Transport::Sse => self.sse.as_ref(),
        }
    }

    pub fn expands_in(&self, field: &str) -> bool {
        self.variables_in.is_empty() || self.variables_in.iter().any(|name| name == field)
    }
}
