//! Applies an edit of an output's globs to the source's list, in which the others stay as written.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::format::glob::{GlobDialect, Scope, split_list};

/// `source` after the edit from `base` to `edited`, which are the globs that an output holds.
/// Returns `None` if a removed glob has no counterpart in `source`.
pub fn merge_globs(source: &Value, base: &Value, edited: &Value) -> Option<Value> {
    let (base, edited) = (list_globs(base)?, list_globs(edited)?);
    let base_patterns: BTreeSet<_> = base.iter().flat_map(|glob| expand_patterns(glob)).collect();
    let removed = base.iter().filter(|glob| !edited.contains(glob));
    let removed: BTreeSet<_> = removed.flat_map(|glob| expand_patterns(glob)).collect();
    let mut unmatched = removed.clone();
    let mut added = edited.iter().copied().filter(|glob| !base.contains(glob));
    let mut merged = Vec::new();
    for glob in list_globs(source)? {
        // Some dialects cannot anchor a file name, and read it at any depth.
        let to_output_pattern = |pattern: String| match base_patterns.contains(&pattern) {
            true => pattern,
            false => format!("**/{pattern}"),
        };
        let patterns: BTreeSet<_> =
            expand_patterns(glob).into_iter().map(to_output_pattern).collect();
        if patterns.is_disjoint(&removed) {
            merged.push(glob);
            continue;
        }
        unmatched.retain(|pattern| !patterns.contains(pattern));
        // An output may list each brace alternative of `glob` separately.
        let is_alternative =
            |other: &&str| base.contains(other) && expand_patterns(other).is_subset(&patterns);
        merged.extend(edited.iter().copied().filter(is_alternative).chain(added.next()));
    }
    merged.extend(added);
    let mut seen = BTreeSet::new();
    merged.retain(|glob| seen.insert(*glob));
    unmatched.is_empty().then(|| match source {
        Value::String(_) => merged.join(", ").into(),
        _ => merged.into(),
    })
}

fn list_globs(value: &Value) -> Option<Vec<&str>> {
    match value {
        Value::String(list) => Some(split_list(list)),
        _ => value.as_array()?.iter().map(Value::as_str).collect(),
    }
}

/// The anchored patterns of `glob`, without braces. An exclusion has none, since no output holds it.
fn expand_patterns(glob: &str) -> BTreeSet<String> {
    let includes = split_list(glob).into_iter().filter(|glob| !glob.starts_with('!'));
    let patterns =
        Scope::parse(includes).unwrap_or_default().encode_patterns(GlobDialect::Anchored, true);
    let normalize = |pattern: String| match pattern.strip_suffix("/**/*") {
        Some(directory) => format!("{directory}/**"),
        None => pattern,
    };
    patterns.into_iter().map(normalize).collect()
}
