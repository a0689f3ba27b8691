//! Renders the `ignore` list as a block in a target's ignore file, or else as read-deny rules.

use crate::format::editor::EntryAddress;
use crate::model::output::{ManagedEntry, NoteKind};
use crate::model::{Audience, Decision, PermissionRule};
use crate::render::context::Context;
use crate::render::outputs::{Outputs, create_item_origin};
use crate::target::{PermissionFile, Target};

/// Returns the `deny` rules that replace an ignore file, if `target` has none.
pub fn render_ignore_list(
    context: &Context,
    target: &Target,
    outputs: &mut Outputs,
) -> Vec<PermissionRule> {
    let lists = &context.sources.policy.ignored;
    let Some(top_list) = lists.last() else { return Vec::new() };
    let origin = Some(&top_list.origin);
    if let Some(ignore) = &target.ignore {
        let value = lists.iter().map(|list| list.text.as_str()).collect::<String>().into();
        let (label, targets) = ("ignored paths".into(), vec![target.name.clone()]);
        let entry = ManagedEntry {
            slot: EntryAddress::Block,
            value,
            label,
            origin: origin.cloned(),
            targets,
        };
        outputs.add_entry(&ignore.file, entry);
        if let Some(caveat) = &ignore.caveat {
            outputs.add_note(&target.name, NoteKind::Fallback, caveat, origin);
        }
        return Vec::new();
    }
    if !target.permissions.iter().any(PermissionFile::can_deny_reading) {
        let message = "has no ignore file or read-deny rule, so `ignore` is not enforced";
        outputs.add_note(&target.name, NoteKind::Missing, message, origin);
        return Vec::new();
    }
    let mut deny_rules = Vec::new();
    for (origin, line) in
        lists.iter().flat_map(|list| list.patterns().map(|pattern| (&list.origin, pattern)))
    {
        if line.starts_with('!') {
            let message = "cannot negate a `deny` rule, so these paths stay unreadable";
            outputs.add_note(
                &target.name,
                NoteKind::Fallback,
                message,
                Some(&create_item_origin(origin, line)),
            );
            continue;
        }
        let (origin, text) = (origin.clone(), format_deny_rule(line, context.is_user_scope));
        deny_rules.push(PermissionRule {
            origin,
            decision: Decision::Deny,
            text,
            audience: Audience::All,
        });
    }
    deny_rules
}

/// In user-level settings, Claude Code resolves `/` from their directory and `./` from the project.
fn format_deny_rule(line: &str, is_user_scope: bool) -> String {
    let name = line.trim_end_matches('/');
    let anchor = match name.contains('/') {
        _ if name.starts_with("**/") => "",
        true if is_user_scope => "./",
        true => "/",
        false => "**/",
    };
    let contents = if line.ends_with('/') { "/**" } else { "" };
    format!("Read({anchor}{}{contents})", name.trim_start_matches('/'))
}
