//! The data that sources parse into and that rendering returns. It has no I/O.

mod check;
mod config;
mod document;
mod hook;
mod names;
mod origin;
pub mod output;
mod permission;
mod policy;
mod server;

pub use self::config::{
    BudgetLimits, GitRemote, Gitignore, LanguageSettings, NamedSource, ProjectConfig, ScopedRules,
    SourceCapability, SourceLocation, TargetSettings,
};
pub use self::document::{
    Activation, Audience, Body, BodyPart, Document, DocumentKind, Mention, MentionKind, Override,
    Priority, SupportingFile,
};
pub use self::hook::{EVENTS, Hook, TOOL_EVENTS};
pub use self::names::TargetNames;
pub use self::origin::OriginKind;
pub use self::permission::{Decision, PermissionRule};
pub use self::policy::{IgnoreList, Policy};
pub use self::server::{McpServer, Transport};
