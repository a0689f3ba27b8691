//! Agents as data: the descriptor types, the dialects, and the model of what an agent loads.
//!
//! Nothing here performs I/O or branches on a target's name.

mod catalog;
mod checks;
pub mod classify;
mod descriptor;
pub mod dialect;
mod document_format;
mod files;
mod hooks;
mod load;
mod locations;
mod mcp;
mod permissions;
mod rule_directory;
pub mod support;
mod template;
mod user;
mod user_scope;

pub use self::catalog::Catalog;
pub use self::checks::CheckFiles;
pub use self::descriptor::{
    Evidence, EvidenceLevel, FileListSetting, Limit, Nested, Protocol, RootFile, RootLayout,
    Setting, Target, Unit,
};
pub use self::document_format::{DocumentFormat, FieldRule, FileSyntax, ListStyle, Placeholders};
pub use self::files::{File, Files};
pub use self::hooks::{HookFile, HookShape};
pub use self::load::{Load, LoadStatus, LoadTrigger, load_instructions, load_skills};
pub use self::locations::is_fallback;
pub use self::mcp::{McpFile, ServerSchema};
pub use self::permissions::{
    CommandSyntax, IgnoreFile, PathSyntax, PermissionFile, Precedence, RuleStorage, RuleTemplate,
};
pub use self::rule_directory::{GlobField, GlobStyle, LoadBehavior, Mode, RuleDirectory};
pub use self::template::PathTemplate;
pub use self::user::UserScope;

/// The root file that agents share.
pub const AGENTS_MD: &str = "AGENTS.md";

/// The directory for each kind of document that a target has no native format for.
pub const FALLBACK_DIRECTORIES: [(crate::model::DocumentKind, &str); 6] = {
    use crate::model::DocumentKind;
    [
        (DocumentKind::Root, ".agents/instructions"),
        (DocumentKind::Rule, ".agents/instructions"),
        (DocumentKind::Skill, ".agents/procedures"),
        (DocumentKind::Command, ".agents/prompts"),
        (DocumentKind::Reference, ".agents/references"),
        (DocumentKind::Subagent, ".agents/subagents"),
    ]
};
