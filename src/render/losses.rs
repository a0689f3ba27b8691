//! Formats each translation loss as a note.

use crate::base::secret;
use crate::base::text::sanitize_for_terminal;
use crate::model::output::NoteKind::{self, Fallback, Limit, Missing, Unsupported};
use crate::target::dialect::{
    HookSkipReason, PermissionLoss, PlaceholderLoss, TranslationLoss, VariableFallback,
};

/// The kind and message of the note for `target`, which is the implied subject of the message.
/// Reports group the targets whose notes are equal, so a message names `target` only if it must.
pub fn describe_loss(loss: &TranslationLoss, target: &str) -> (NoteKind, String) {
    use TranslationLoss as Loss;
    match loss {
        Loss::InferredDescription => (
            Fallback,
            "requires a `description`, so the first line of the body is used; add a `description`"
                .into(),
        ),
        Loss::UnsupportedValue { field, value } => (
            Unsupported,
            format!(
                "does not support `{field}: {}`, so the field is omitted; \
                 set it in this target's table",
                sanitize_for_terminal(value)
            ),
        ),
        Loss::UnsupportedField { kind, field, is_restriction } => {
            let effect = if *is_restriction {
                "that restriction is not enforced"
            } else {
                "the field is omitted"
            };
            (
                Unsupported,
                format!(
                    "has no `{}` in {}s, so {effect}",
                    sanitize_for_terminal(field),
                    kind.noun()
                ),
            )
        }
        Loss::SizeExceeded { kind, field, limit } => {
            let part = field.as_ref().map_or("body".into(), |field| format!("`{field}`"));
            let noun = kind.noun();
            (
                Limit,
                format!("a {noun}'s {part} exceeds the limit of {limit} characters; shorten it"),
            )
        }
        Loss::EmptyToolList => (
            Missing,
            "has none of the subagent's tools and would allow all tools, so the subagent is \
             skipped; list its tools in this target's table"
                .into(),
        ),
        Loss::UnknownAllowedTool => {
            (Unsupported, "has no equivalent of some allowed tools, so they are omitted".into())
        }
        Loss::UnknownDisallowedTool => (
            Unsupported,
            "has no equivalent of some disallowed tools, so they are not denied".into(),
        ),
        Loss::AllowedToolPattern => (
            Unsupported,
            "cannot limit a tool by a pattern such as `Bash(git:*)`, so that tool is not allowed"
                .into(),
        ),
        Loss::DisallowedToolPattern => (
            Unsupported,
            "cannot limit a tool by a pattern such as `Bash(rm:*)`, so the whole tool is denied"
                .into(),
        ),
        Loss::Placeholder(loss) => (Unsupported, describe_placeholder_loss(loss)),
        Loss::UnsupportedTransport(transport) => {
            let transport = format!("{transport:?}").to_lowercase();
            (Unsupported, format!("does not support {transport} servers, so they are skipped"))
        }
        Loss::DisabledServer => {
            (Fallback, "cannot mark a server as disabled, so the server is skipped".into())
        }
        Loss::UnsupportedServerField(field) => (
            Unsupported,
            format!(
                "has no `{}` in servers, so the field is omitted",
                sanitize_for_terminal(field)
            ),
        ),
        Loss::Variable { file, field, fallback } => {
            let (kind, effect) = describe_variable_fallback(*fallback, field);
            (kind, format!("{file} {effect}"))
        }
        Loss::SkippedHook(reason) => {
            (Unsupported, format!("{}, so the hook is skipped", describe_hook_skip(reason)))
        }
        Loss::PartialMatcher => (
            Unsupported,
            "has no equivalent of some tools in `matcher`, so they are omitted".into(),
        ),
        Loss::UnsupportedHookField(field) => {
            (Unsupported, format!("has no `{field}` in hooks, so the field is omitted"))
        }
        Loss::NoProjectDirectory => {
            (Fallback, "has no $CLAUDE_PROJECT_DIR, so the hook's working directory is used".into())
        }
        Loss::Permission(loss) => describe_permission_loss(loss, target),
    }
}

fn describe_placeholder_loss(loss: &PlaceholderLoss) -> String {
    let subject = match loss {
        PlaceholderLoss::Arguments => "`$ARGUMENTS`",
        PlaceholderLoss::SingleArgument => "a single argument such as `$0`",
        PlaceholderLoss::Shell => "a command's output, as in !`date`",
        PlaceholderLoss::File => "a file's contents, as in `@README.md`",
        PlaceholderLoss::Escaped(text) => {
            return format!("would expand `{text}` as a placeholder, so a space is inserted in it");
        }
    };
    format!("has no placeholder for {subject}, so it is written as literal text")
}

fn describe_variable_fallback(fallback: VariableFallback, field: &str) -> (NoteKind, String) {
    match fallback {
        VariableFallback::DefaultDropped => {
            (Unsupported, "has no defaults for variables; set them in the environment".into())
        }
        VariableFallback::DefaultUsed => (
            Fallback,
            "cannot expand a variable that has a default, so the default is written".into(),
        ),
        VariableFallback::CurrentDirectory => (
            Fallback,
            "has no `${workspaceFolder}`, so `.` is written; start the agent at the project root"
                .into(),
        ),
        VariableFallback::Inexpressible => (
            Unsupported,
            format!(
                "cannot expand a variable in `{}`, so the server is skipped; set the value in \
                 this target's table",
                sanitize_for_terminal(field)
            ),
        ),
    }
}

fn describe_hook_skip(reason: &HookSkipReason) -> String {
    match reason {
        HookSkipReason::UnsupportedEvent => "has no equivalent of this event".into(),
        HookSkipReason::UnsupportedMatcher => "has no `matcher` for this event".into(),
        HookSkipReason::UnknownTools => "has no known equivalent of the tools in `matcher`".into(),
        HookSkipReason::UnsupportedType(name) => format!("has no translation for `{name}` hooks"),
        HookSkipReason::UnsupportedField(field) => format!("has no `{field}` in hooks"),
    }
}

fn describe_permission_loss(loss: &PermissionLoss, target: &str) -> (NoteKind, String) {
    match loss {
        PermissionLoss::UnsupportedAllow => {
            (Unsupported, "has no exact equivalent of this `allow` rule, so it is skipped".into())
        }
        PermissionLoss::UnsupportedAsk => (
            Unsupported,
            "has no equivalent of this `ask` rule, so the agent's default applies".into(),
        ),
        PermissionLoss::UnsupportedDeny => (Missing, "cannot enforce this `deny` rule".into()),
        PermissionLoss::DenyAsAsk => {
            (Missing, "cannot enforce this `deny` rule, so it is written as `ask`".into())
        }
        PermissionLoss::WiderRestriction => (
            Fallback,
            "has no exact equivalent of this rule, so a broader restriction is written".into(),
        ),
        PermissionLoss::OverlapsUnenforced(stricter) => (
            Unsupported,
            format!(
                "cannot enforce `{}`, so this overlapping `allow` rule is skipped",
                sanitize_for_terminal(&secret::mask_secrets(stricter))
            ),
        ),
        PermissionLoss::ExtraGrant(grant) => (
            Unsupported,
            format!(
                "its `allow` also {grant}, so a shared rule is skipped; to grant it, add the rule \
                 to \"{target}\": {{\"allow\": [...]}} in permissions.json"
            ),
        ),
    }
}
