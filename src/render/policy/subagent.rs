//! Repeats the project's restrictions in a subagent whose tool list is a permission table.
//!
//! Such a table takes precedence over the agent's settings, so `bash: allow` alone would lift
//! every `deny` and `ask` rule for commands.

use serde_json::{Value, json};

use super::collect_rules;
use crate::format::editor::EntryAddress;
use crate::format::fields::Fields;
use crate::model::Decision;
use crate::render::context::Context;
use crate::render::outputs::Outputs;
use crate::target::dialect::permission;
use crate::target::{RuleStorage, Target};

/// Narrows each tool that `fields` allows by the restrictions that `target` receives.
pub fn restrict_tools(context: &Context, target: &Target, fields: &mut Fields) {
    for file in target.permissions.iter().filter(|file| file.store == RuleStorage::Table) {
        let Some(tools) = file.key.first().and_then(|key| fields.get_mut(key)) else { continue };
        let mut rules = collect_rules(context, target, &mut Outputs::default());
        rules.retain(|rule| rule.decision != Decision::Allow);
        let entries = permission::encode_rule_set(target, &rules).entries;
        let is_allowed = |value: &Value| file.decode_decision(value) == Some(Decision::Allow);
        // The entries are sorted from loosest to strictest, and the last match wins.
        for (_, entry) in entries.iter().filter(|(other, _)| other.file == file.file) {
            let EntryAddress::Key(keys) = &entry.slot else { continue };
            let Some(tool) = keys.get(1).and_then(|name| tools.get_mut(name)) else { continue };
            match keys.get(2) {
                None if is_allowed(tool) => *tool = entry.value.clone(),
                Some(pattern) if is_allowed(tool) => {
                    *tool = json!({"*": tool, pattern: entry.value})
                }
                Some(pattern) if tool.is_object() => tool[pattern] = entry.value.clone(),
                _ => {}
            }
        }
    }
}
