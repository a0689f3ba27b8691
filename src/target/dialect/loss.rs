//! What a target's native format cannot express.

use crate::base::path::ProjectPath;
use crate::model::{DocumentKind, Transport};

#[derive(Clone, Debug, PartialEq)]
pub enum TranslationLoss {
    /// The format requires `description`, so it is taken from the first line of the body.
    InferredDescription,
    UnsupportedValue {
        field: String,
        value: String,
    },
    /// With `is_restriction`, omitting `field` lets the document do more than the source allows.
    UnsupportedField {
        kind: DocumentKind,
        field: String,
        is_restriction: bool,
    },
    /// `field` is `None` for the body. `limit` counts characters.
    SizeExceeded {
        kind: DocumentKind,
        field: Option<String>,
        limit: usize,
    },
    /// No allowed tool has an equivalent. An empty list allows all, so the subagent is skipped.
    EmptyToolList,
    UnknownAllowedTool,
    UnknownDisallowedTool,
    /// An allowed tool has a pattern, so it is omitted.
    AllowedToolPattern,
    /// A disallowed tool has a pattern, so the whole tool is denied.
    DisallowedToolPattern,
    Placeholder(PlaceholderLoss),
    UnsupportedTransport(Transport),
    /// The format cannot disable a server, so the server is skipped.
    DisabledServer,
    UnsupportedServerField(String),
    Variable {
        file: ProjectPath,
        field: String,
        fallback: VariableFallback,
    },
    SkippedHook(HookSkipReason),
    /// Some tools of a hook's matcher have no equivalent.
    PartialMatcher,
    UnsupportedHookField(String),
    /// `$CLAUDE_PROJECT_DIR` is replaced with `.`.
    NoProjectDirectory,
    Permission(PermissionLoss),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PlaceholderLoss {
    Arguments,
    SingleArgument,
    Shell,
    File,
    /// A space was inserted in this literal text, which the target would expand.
    Escaped(String),
}

/// How a variable reference without an exact equivalent is encoded, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum VariableFallback {
    DefaultDropped,
    DefaultUsed,
    /// `${workspaceFolder}` is replaced with `.`.
    CurrentDirectory,
    /// The server is skipped.
    Inexpressible,
}

#[derive(Clone, Debug, PartialEq)]
pub enum HookSkipReason {
    UnsupportedEvent,
    UnsupportedMatcher,
    UnknownTools,
    /// A handler `type` other than `command`.
    UnsupportedType(String),
    /// Without this field the hook would run more often, or run another command.
    UnsupportedField(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum PermissionLoss {
    UnsupportedAllow,
    UnsupportedAsk,
    UnsupportedDeny,
    DenyAsAsk,
    /// The encoded `ask` or `deny` rule matches more calls than the source rule.
    WiderRestriction,
    /// The `allow` rule is skipped because it overlaps this stricter, unsupported rule.
    OverlapsUnenforced(String),
    /// The shared `allow` rule is skipped because it would also grant this.
    ExtraGrant(String),
}
