//! Translates between Claude Code's tool names and a target's. An encoded list never allows more
//! than the source without reporting a loss.

use std::collections::BTreeMap;

use super::{Encoded, TranslationLoss};
use crate::target::Target;

pub type ToolNames = BTreeMap<String, Vec<String>>;

pub const ALLOWED_TOOLS: &str = "allowed_tools";
pub const DISALLOWED_TOOLS: &str = "disallowed_tools";

/// The names in `target` for `tools`, the value of the list `field`.
pub fn encode(target: &Target, field: &str, tools: &[&str]) -> Encoded<Vec<String>> {
    let (mut names, mut losses) = (Vec::new(), Vec::new());
    for tool in tools {
        let (name, pattern) = tool.split_once('(').unwrap_or((tool, "*)"));
        let is_narrowed = !matches!(pattern, "*)" | ":*)");
        let native = find_native_names(&target.tools, name.trim());
        losses.extend(match (field == ALLOWED_TOOLS, native.is_empty(), is_narrowed) {
            (true, true, _) => Some(TranslationLoss::UnknownAllowedTool),
            (false, true, _) => Some(TranslationLoss::UnknownDisallowedTool),
            (true, _, true) => Some(TranslationLoss::AllowedToolPattern),
            (false, _, true) => Some(TranslationLoss::DisallowedToolPattern),
            _ => None,
        });
        for native in native.into_iter().filter(|_| field != ALLOWED_TOOLS || !is_narrowed) {
            if !names.contains(&native) {
                names.push(native);
            }
        }
    }
    Encoded { value: names, losses }
}

/// The native names that the table `tools` has for the source tool `name`.
pub fn find_native_names(tools: &ToolNames, name: &str) -> Vec<String> {
    let by_pattern = || {
        let mut patterns = tools.iter().filter(|(pattern, _)| pattern.contains('%'));
        patterns.find_map(|(pattern, native)| {
            native.iter().map(|template| rewrite_name(name, pattern, template)).collect()
        })
    };
    tools.get(name).cloned().or_else(by_pattern).unwrap_or_default()
}

/// The source names for the tool `native`.
pub fn decode(tools: &ToolNames, native: &str) -> Vec<String> {
    let exact = tools.iter().filter(|(_, names)| names.iter().any(|name| name == native));
    let exact: Vec<_> = exact.map(|(name, _)| name.clone()).collect();
    let patterns = tools.iter().filter(|(name, _)| exact.is_empty() && name.contains('%'));
    let mut matches =
        patterns.filter_map(|(name, templates)| rewrite_name(native, templates.first()?, name));
    matches.next().map_or_else(|| exact.clone(), |name| vec![name])
}

/// Substitutes what each `%` of `from` matches in `name` for the `%`s of `to`.
fn rewrite_name(name: &str, from: &str, to: &str) -> Option<String> {
    let mut parts = from.split('%');
    let mut rest = name.strip_prefix(parts.next()?)?;
    let mut rewritten = to.to_owned();
    for part in parts {
        let (matched, after) = if part.is_empty() { (rest, "") } else { rest.split_once(part)? };
        rewritten = rewritten.replacen('%', matched, 1);
        rest = after;
    }
    (rest.is_empty() && !rewritten.contains('%')).then_some(rewritten)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::Catalog;

    #[test]
    fn every_tool_name_round_trips() {
        for target in Catalog::embedded().all() {
            for name in target.tools.keys().map(|name| name.replace('%', "docs")) {
                let encoded = encode(target, ALLOWED_TOOLS, &[&name]);
                assert_eq!(encoded.value.is_empty(), !encoded.losses.is_empty(), "{name}");
                for native in encoded.value {
                    let decoded = decode(&target.tools, &native);
                    assert!(decoded.contains(&name), "{}: {name}, {decoded:?}", target.name);
                }
            }
        }
    }
}
