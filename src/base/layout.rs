//! The paths that ruleform itself uses, relative to the project root.

pub const ROOT_DIRECTORY: &str = ".stdai";
pub const CONFIG: &str = ".stdai/config.toml";
pub const STANDARDS: &str = ".stdai/standards";
pub const STANDARDS_PREFIX: &str = ".stdai/standards/";
pub const MCP_SERVERS: &str = ".stdai/standards/mcp.json";
/// The personal layer.
pub const LOCAL: &str = ".stdai/local";
pub const INSTRUCTIONS: &str = ".stdai/instructions";
pub const DESCRIPTORS: &str = ".stdai/targets";
/// The globs of files that are not sources.
pub const IGNORE_FILE: &str = ".stdaiignore";

pub const OUTPUTS_LOCK: &str = ".stdai/outputs.lock";
pub const SOURCES_LOCK: &str = ".stdai/sources.lock";
/// Written with the first state, and committed.
pub const COMMITTED_IGNORE_FILE: &str = ".stdai/.gitignore";

/// The cache of remote sources.
pub const SOURCE_CACHE: &str = ".stdai/cache";
/// The file that a run locks while it writes. On Unix, a run locks the directory instead.
#[cfg(not(unix))]
pub const PROCESS_LOCK: &str = ".stdai/state.lock";
pub const STATE_DIRECTORY: &str = ".stdai/state";
pub const DATABASE: &str = ".stdai/state/state.db";
pub const STAT_CACHE: &str = ".stdai/state/stat-cache";
/// The database path of the first release. It is read there until a run writes.
pub const UNMIGRATED_DATABASE: &str = ".stdai/state.db";
