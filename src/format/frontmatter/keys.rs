//! The frontmatter keys of the source format.

use crate::format::shape::ValueType;
use crate::format::shape::ValueType::{Boolean, Choice, Count, List, Map, Text, Words};

#[derive(Clone, Copy, Debug)]
pub struct FrontmatterKey {
    pub name: &'static str,
    pub shape: ValueType,
}

/// The value of `type`, which is also the directory, of each kind but the root.
pub const TYPES: [&str; 6] = ["rules", "skills", "commands", "references", "subagents", "checks"];
pub const KEYS: &[(&str, ValueType)] = &[
    ("type", Choice(&TYPES)),
    ("name", Text),
    ("output_name", Text),
    ("description", Text),
    ("priority", Choice(&["high", "normal", "low"])),
    ("targets", List),
    ("exclude_targets", List),
    ("extends", Boolean),
    ("activation", Choice(&["always", "paths", "auto", "manual"])),
    ("alwaysApply", Boolean),
    ("applyTo", List),
    ("globs", List),
    ("paths", List),
    ("version", Text),
    ("tags", List),
    ("argument_hint", Text),
    ("allowed_tools", Words),
    ("disallowed_tools", Words),
    ("model", Text),
    ("disable_model_invocation", Boolean),
    ("user_invocable", Boolean),
    ("when_to_use", Text),
    ("arguments", Words),
    ("effort", Text),
    ("context", Text),
    ("agent", Text),
    ("shell", Text),
    ("hooks", Map),
    ("license", Text),
    ("compatibility", Text),
    ("metadata", Map),
    ("readonly", Boolean),
    ("background", Boolean),
    ("isolation", Text),
    ("memory", Text),
    ("permission_mode", Text),
    ("max_turns", Count),
    ("preload_skills", List),
    ("covered_by", List),
    ("seen_in", List),
];

/// The keys that together give an activation.
pub const ACTIVATION_KEYS: [&str; 5] = ["activation", "alwaysApply", "applyTo", "globs", "paths"];

/// Keys that stdagent accepts but writes to no output.
pub const IGNORED_KEYS: [&str; 3] = ["external_source", "external_path", "agentsmd"];

/// Looks up `key` in snake, kebab or camel case.
pub fn find_key(key: &str) -> Option<FrontmatterKey> {
    let found = KEYS.iter().find(|(name, _)| normalize_key(name).eq(normalize_key(key)));
    found.map(|&(name, shape)| FrontmatterKey { name, shape })
}

/// Whether `name` is a canonical key of the source format, as opposed to a target-specific key.
pub fn is_known_field(name: &str) -> bool {
    KEYS.iter().any(|(known, _)| *known == name)
}

/// Whether `key` is a key of the source format in any case style, or an alias of one.
pub fn is_known_key(key: &str) -> bool {
    find_key(key).is_some() || ["tools", "skills"].contains(&key)
}

fn normalize_key(key: &str) -> impl Iterator<Item = u8> {
    key.bytes().filter(|byte| !b"_-".contains(byte)).map(|byte| byte.to_ascii_lowercase())
}
