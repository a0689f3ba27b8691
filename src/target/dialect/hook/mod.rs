//! A hook in one target's hook file.

mod encode;
pub mod matcher;
#[cfg(test)]
mod tests;

use serde_json::Value;

pub use self::encode::{HookElements, encode};
use super::get_nested;
use crate::format::fields;
use crate::target::{HookFile, HookShape};

/// The fields that specify a hook's action, in any target's format.
const ACTION_FIELDS: [&str; 6] = ["command", "bash", "powershell", "prompt", "url", "tool"];

/// One element of an agent's file, under that agent's name for the event.
pub struct NativeHook<'v> {
    pub event: &'v str,
    pub value: &'v Value,
}

/// Lists the hooks in `settings`, the parsed `file`. They keep the target's event and field names.
pub fn decode<'v>(file: &HookFile, settings: &'v Value) -> Vec<NativeHook<'v>> {
    let items = |list: &'v Value| list.as_array().into_iter().flatten();
    let hooks = get_nested(settings, &file.key);
    if file.shape == HookShape::List {
        let event = |value: &'v Value| {
            fields::get_value(value.as_object()?, file.fields.get("event")?)?.as_str()
        };
        return items(hooks)
            .filter_map(|value| Some(NativeHook { event: event(value)?, value }))
            .collect();
    }
    let lists = hooks.as_object().into_iter().flatten();
    lists
        .flat_map(|(event, list)| items(list).map(move |value| NativeHook { event, value }))
        .collect()
}

/// The label of `element` in a plan. It includes the command, which must be visible without a diff.
pub fn format_label(event: &str, element: &Value) -> String {
    format!("hook {event}: {}", list_actions(element).join(", ").replace('\n', "\\n"))
}

/// The actions in `hook`, at any depth.
pub fn list_actions(hook: &Value) -> Vec<String> {
    match hook {
        Value::Array(items) => items.iter().flat_map(list_actions).collect(),
        Value::Object(fields) => {
            let arguments = fields.get("args").map_or(String::new(), |args| format!(" {args}"));
            let native = ACTION_FIELDS.iter().filter_map(|key| fields.get(*key)?.as_str());
            native
                .map(|action| format!("{action}{arguments}"))
                .chain(fields.values().flat_map(list_actions))
                .collect()
        }
        _ => Vec::new(),
    }
}
