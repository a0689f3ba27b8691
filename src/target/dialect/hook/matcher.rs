//! Translates a hook's matcher, which is a regular expression over an agent's tool names.

use crate::target::dialect::permission::wildcard_matches;
use crate::target::dialect::tool::{self, ToolNames};

/// The native names of the tools that `matcher` matches, and whether all of them have one.
pub fn encode_matcher(matcher: &str, names: &ToolNames) -> (Vec<String>, bool) {
    let (mut encoded, mut is_complete) = (Vec::new(), true);
    for alternative in split_alternatives(matcher) {
        let native = encode_alternative(alternative, names);
        is_complete &= !native.is_empty();
        for name in native {
            if !encoded.contains(&name) {
                encoded.push(name);
            }
        }
    }
    (encoded, is_complete)
}

/// The alternatives of `a|b` or `^(a|b)$`. A more complex expression is one alternative.
pub fn split_alternatives(matcher: &str) -> Vec<&str> {
    let inner = matcher.trim_start_matches('^').trim_end_matches('$');
    let group = inner.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let inner = group.map_or(inner, |group| group.trim_start_matches("?:"));
    if inner.contains(['(', ')', '[', '{']) {
        return vec![matcher];
    }
    let parts = inner.split(['|', ',']);
    parts.map(|part| part.trim().trim_start_matches('^').trim_end_matches('$')).collect()
}

fn encode_alternative(alternative: &str, names: &ToolNames) -> Vec<String> {
    let wildcard = alternative.replace(".*", "*");
    if !wildcard.chars().all(|c| c.is_alphanumeric() || "_-*".contains(c)) {
        return Vec::new();
    }
    let name = if alternative == "mcp__.*" { "mcp__.*__.*" } else { alternative };
    let listed = names.iter().filter(|(name, _)| !name.contains('%'));
    let matching = listed.filter(|(name, _)| wildcard_matches(&wildcard, name));
    let mut native: Vec<_> = matching.flat_map(|(_, native)| native.clone()).collect();
    if native.is_empty() {
        native = tool::find_native_names(names, name);
    }
    native
}
