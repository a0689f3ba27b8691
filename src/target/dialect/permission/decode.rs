//! Decodes a target's permission rules. A rule is decoded only if encoding reproduces it exactly.

use serde_json::Value;

use super::encode::{NativeEntry, encode};
use crate::format::editor::EntryAddress;
use crate::model::{Decision, PermissionRule};
use crate::target::dialect::{get_nested, tool};
use crate::target::{PermissionFile, RuleStorage, Target};

/// One rule in an agent's file.
pub struct NativeRule<'a> {
    pub file: &'a PermissionFile,
    pub decision: Decision,
    /// In the target's syntax.
    pub text: String,
    pub slot: EntryAddress,
    pub value: Value,
}

/// The text of the source rule that encodes to `entry`, and allows nothing that `all` does not.
pub fn decode(target: &Target, entry: &NativeRule, all: &[NativeRule]) -> Option<String> {
    let is_exact = |text: &String| {
        encode(target, entry.decision, text).is_some_and(|encoded| {
            let is_same_entry = |rule: &NativeEntry, other: &NativeRule| {
                rule.slot == other.slot && rule.value == other.value
            };
            let mut rules = encoded.entries.iter();
            !encoded.is_wider
                && rules.clone().any(|rule| is_same_entry(rule, entry))
                && (encoded.entries.len() == 1
                    || entry.decision != Decision::Allow
                    || rules.all(|rule| all.iter().any(|other| is_same_entry(rule, other))))
        })
    };
    let mut candidates = list_candidates(entry.file, &entry.text).into_iter();
    candidates.find(|text| PermissionRule::split_rule(text).is_some() && is_exact(text))
}

/// Source rules that might encode to `native`. The caller verifies each by encoding it.
fn list_candidates(file: &PermissionFile, native: &str) -> Vec<String> {
    if file.native {
        return vec![native.into()];
    }
    let inner = |rule: &str| {
        let (head, tail) = rule.split_once('%')?;
        native.strip_prefix(head)?.strip_suffix(tail)
    };
    let mut candidates = tool::decode(&file.tools, native);
    if let Some(pattern) = file.command.as_ref().and_then(|template| inner(&template.rule)) {
        let plain = pattern.trim_start_matches('^').trim_end_matches('$').replace("( .*)?", " *");
        for start in
            [pattern.trim_end().into(), pattern.replacen(':', " ", 1), plain.replace('\\', "")]
        {
            candidates.extend([format!("Bash({start})"), format!("Bash({start} *)")]);
        }
    }
    for (tool, template) in [("Read", &file.read), ("Edit", &file.edit)] {
        if let Some(path) = template.as_ref().and_then(|template| inner(&template.rule)) {
            let deep = path.strip_suffix("/*").map(|directory| format!("{tool}({directory}/**)"));
            candidates.extend(
                [format!("{tool}({path})"), format!("{tool}(/{path})")].into_iter().chain(deep),
            );
        }
    }
    candidates.extend(
        file.fetch.as_deref().and_then(inner).map(|host| format!("WebFetch(domain:{host})")),
    );
    candidates
}

/// Every rule in `settings`, the parsed `file`.
pub fn list_rules<'a>(file: &'a PermissionFile, settings: &Value) -> Vec<NativeRule<'a>> {
    let mut results = Vec::new();
    let mut prefixes = file.list_key_prefixes();
    prefixes.dedup();
    for (keys, listed) in prefixes.iter().zip(file.decisions.keys()) {
        let mut add = |slot, text: Option<&str>, value: &Value| {
            let decision = file
                .decode_decision(value)
                .or((prefixes.len() == file.decisions.len()).then_some(*listed));
            if let Some((decision, text)) = decision.zip(text) {
                results.push(NativeRule {
                    file,
                    decision,
                    text: text.into(),
                    slot,
                    value: value.clone(),
                });
            }
        };
        let key = |path: &[&String]| {
            EntryAddress::Key(keys.iter().chain(path.iter().copied()).cloned().collect())
        };
        match get_nested(settings, keys) {
            Value::Array(items) if file.store == RuleStorage::List => {
                items.iter().for_each(|item| {
                    add(EntryAddress::Element(keys.clone()), file.extract_rule(item), item)
                });
            }
            Value::Object(table) if file.store == RuleStorage::Table => {
                for (name, value) in table {
                    add(key(&[name]), Some(name), value);
                    for (pattern, value) in value.as_object().into_iter().flatten() {
                        add(key(&[name, pattern]), Some(pattern), value);
                    }
                }
            }
            _ => {}
        }
    }
    results
}
