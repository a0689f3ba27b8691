//! Writes each hook to the hook files, so that every target runs it once.

use serde_json::Value;

use super::is_enabled;
use crate::base::path::ProjectPath;
use crate::format::editor::EntryAddress;
use crate::model::Hook;
use crate::model::output::{ManagedEntry, NoteKind, TargetName};
use crate::render::context::Context;
use crate::render::outputs::{Outputs, create_item_origin};
use crate::target::dialect::Encoded;
use crate::target::dialect::hook::{self, HookElements};
use crate::target::{HookFile, Target};

pub fn render_hooks(context: &Context, outputs: &mut Outputs) {
    for hook in &context.sources.policy.hooks {
        let receives_hook = |target: &Target| {
            hook.audience.includes(&target.name)
                && is_enabled(context, target, |settings| settings.hooks)
        };
        let mut written = Vec::new();
        // Targets that run another target's file come last, when that file's content is known.
        let mut targets = context.targets.clone();
        targets.sort_by_key(|target| target.hooks.as_ref().map(|file| file.also_runs.len()));
        for target in targets {
            deliver_hook(hook, (target, receives_hook(target)), &mut written, outputs);
        }
    }
}

fn deliver_hook<'a>(
    hook: &Hook,
    (target, is_recipient): (&'a Target, bool),
    written: &mut Vec<(&'a HookFile, HookElements)>,
    outputs: &mut Outputs,
) {
    let origin = create_item_origin(&hook.origin, &hook.event);
    let Some(file) = &target.hooks else {
        if is_recipient {
            let message = "has no hook file in this scope, so the hook is skipped";
            outputs.add_note(&target.name, NoteKind::Unsupported, message, Some(&origin));
        }
        return;
    };
    let inherited = written.iter().find(|(other, _)| file.also_runs.contains(&other.file));
    let Encoded { value: encoded, losses } = hook::encode(hook, target, file);
    if let Some((other, inherited_elements)) =
        inherited.filter(|_| file.encode_event(&hook.event).is_some())
    {
        if is_recipient {
            return write_entries(hook, (other, inherited_elements), &target.name, outputs);
        }
        let message =
            format!("also runs the hooks in {}, including those for other targets", other.file);
        return outputs.add_note(&target.name, NoteKind::Leaked, message, Some(&origin));
    }
    if is_recipient {
        outputs.add_losses(&target.name, &losses, &origin);
        if !encoded.elements.is_empty() {
            write_entries(hook, (file, &encoded), &target.name, outputs);
            written.push((file, encoded));
        }
    }
}

fn write_entries(
    hook: &Hook,
    (file, encoded): (&HookFile, &HookElements),
    target: &TargetName,
    outputs: &mut Outputs,
) {
    let mut add = |path: &ProjectPath, slot, value: &Value, label, origin| {
        let (value, targets) = (value.clone(), vec![target.clone()]);
        outputs.add_entry(path, ManagedEntry { slot, value, label, origin, targets });
    };
    for (keys, (name, value)) in file.list_constant_keys().zip(&file.constants) {
        add(&file.file, EntryAddress::Key(keys), value, format!("setting \"{name}\""), None);
    }
    for element in &encoded.elements {
        let (slot, origin) =
            (EntryAddress::Element(encoded.list.clone()), Some(hook.origin.clone()));
        add(&file.file, slot, element, hook::format_label(&hook.event, element), origin);
    }
}
