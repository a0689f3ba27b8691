//! Builds the source frontmatter of a skill, command or subagent.
//!
//! A field that encoding would not reproduce goes into the target's override table, so decoding a
//! field only adds to what other targets receive.

use serde_json::Value;

use super::probe;
use crate::format::fields::Fields;
use crate::model::{DocumentKind, Override, TargetNames};
use crate::target::dialect::document::{self, TargetFormat, is_equivalent};
use crate::target::dialect::rule::ACTIVATION_KEYS;
use crate::target::dialect::tool::ALLOWED_TOOLS;

/// Decodes `native` into the source fields that are valid for the targets in `names`.
pub fn decode_header(reader: TargetFormat, native: &Fields, names: &TargetNames) -> Fields {
    document::decode_fields(reader, native, &|header| probe(reader.kind, header, names).ok())
}

/// The table with which a source that has `header` gives this agent the fields `native`.
pub fn own_table(
    reader: TargetFormat,
    name: &str,
    header: &Fields,
    native: &Fields,
    names: &TargetNames,
) -> Fields {
    let Ok(mut document) = probe(reader.kind, header, names) else { return native.clone() };
    document.name = name.to_owned();
    let mut table = Fields::new();
    if reader.encode_fields(&document).is_none() {
        let key = reader.format.get_native_key(ALLOWED_TOOLS);
        table.insert(key.into(), native.get(key).cloned().unwrap_or_default());
        let own = Override { fields: table.clone(), ..Override::default() };
        document.overrides.insert(reader.target.name.to_string(), own);
    }
    let rendered = reader.encode_fields(&document).unwrap_or_default();
    for (key, value) in native.iter().filter(|(key, _)| !ACTIVATION_KEYS.contains(&key.as_str())) {
        let is_same = match (rendered.get(key), value.as_str()) {
            (Some(given), Some(text)) if key == "description" => given == text.trim(),
            (Some(given), _) if key != "name" => is_equivalent(given, value),
            (given, _) => given == Some(value),
        };
        if !is_same && (key != "description" || value.is_string()) {
            table.insert(key.clone(), value.clone());
        }
    }
    let is_added = |key: &&String| {
        !native.contains_key(*key) && !matches!(key.as_str(), "name" | "description")
    };
    let added = rendered.keys().filter(is_added).filter(|_| reader.kind != DocumentKind::Skill);
    table.extend(added.map(|key| (key.clone(), Value::Null)));
    table
}
