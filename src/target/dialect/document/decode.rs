//! Decodes a document from one target's format into source fields and a source body.

use serde_json::Value;

use super::TargetFormat;
use crate::base::path::ProjectPath;
use crate::format::editor::ConfigFileEditor;
use crate::format::fields::Fields;
use crate::format::{fields, frontmatter};
use crate::model::{Document, DocumentKind};
use crate::target::dialect::marker::strip_markers;
use crate::target::dialect::tool::{ALLOWED_TOOLS, DISALLOWED_TOOLS};
use crate::target::dialect::{placeholder, tool};
use crate::target::{DocumentFormat, FieldRule, FileSyntax, ListStyle};

/// Parses `text` into its non-null fields and its body.
pub fn parse_file(
    format: &DocumentFormat,
    path: &ProjectPath,
    text: &str,
) -> Result<(Fields, String), String> {
    if format.syntax != FileSyntax::Markdown {
        let file =
            ConfigFileEditor::parse(path, Some(text.as_bytes())).map_err(|error| error.message)?;
        return split_body(format, file.value());
    }
    let mut parsed = frontmatter::parse(text).map_err(|error| error.message)?;
    parsed.fields.retain(|_, value| !value.is_null());
    Ok((parsed.fields, strip_markers(&text[parsed.body_start..])))
}

/// As [`parse_file`], for a `table` that stores the body under a key.
pub fn split_body(format: &DocumentFormat, table: &Value) -> Result<(Fields, String), String> {
    let mut fields = table.as_object().ok_or("the document is not a table of fields")?.clone();
    fields.retain(|_, value| !value.is_null());
    let Some(key) = &format.body else { return Ok((fields, String::new())) };
    match fields.shift_remove(key) {
        Some(Value::String(text)) if !text.contains('\0') => {
            Ok((fields, strip_markers(&text.replace("\r\n", "\n"))))
        }
        _ => Err(format!("the document has no string under `{key}`")),
    }
}

/// The source fields equivalent to `native`, without `name`. `parse_header` parses source
/// frontmatter, and a field that it rejects is omitted.
pub fn decode_fields(
    target_format: TargetFormat,
    native: &Fields,
    parse_header: &dyn Fn(&Fields) -> Option<Document>,
) -> Fields {
    let format = target_format.format;
    let mut header = Fields::new();
    for (field, rule) in format.fields.iter().filter(|(field, _)| *field != "name") {
        let value = fields::get_value(native, format.get_native_key(field));
        header.extend(
            value
                .and_then(|value| decode_value(target_format, field, rule, value))
                .map(|value| (field.clone(), value)),
        );
    }
    let is_listed = |key: &str| {
        key == "name" || format.fields.keys().any(|field| format.get_native_key(field) == key)
    };
    for (key, value) in native.iter().filter(|(key, _)| format.native && !is_listed(key)) {
        // A key such as `type` or `targets` means something else in a source.
        let single_field = Fields::from_iter([(key.clone(), value.clone())]);
        let is_valid =
            parse_header(&single_field).is_some_and(|document| document.fields == single_field);
        if is_valid && !frontmatter::keys::is_known_field(key) {
            header.extend(single_field);
        }
    }
    if parse_header(&header).is_none() {
        let single_field =
            |key: &String, value: &Value| Fields::from_iter([(key.clone(), value.clone())]);
        header.retain(|key, value| parse_header(&single_field(key, value)).is_some());
    }
    header
}

fn decode_value(
    target_format: TargetFormat,
    field: &str,
    rule: &FieldRule,
    value: &Value,
) -> Option<Value> {
    match field {
        _ if target_format.format.native => Some(value.clone()),
        // Model names are specific to one agent.
        "model" => None,
        // In a source command this list would grant its tools without asking.
        ALLOWED_TOOLS if target_format.kind == DocumentKind::Command => None,
        ALLOWED_TOOLS | DISALLOWED_TOOLS => decode_tools(target_format, field, rule, value),
        _ if rule.values.is_empty()
            || value.as_str().is_some_and(|text| rule.accepts_value(text)) =>
        {
            Some(value.clone())
        }
        _ => rule.values.iter().find(|(_, native)| *native == value).map(|(source, _)| {
            source.parse::<bool>().map_or_else(|_| source.as_str().into(), Value::from)
        }),
    }
}

/// A tool without a source name keeps its native name, so the list still restricts.
fn decode_tools(
    target_format: TargetFormat,
    field: &str,
    rule: &FieldRule,
    value: &Value,
) -> Option<Value> {
    let switch = |on: bool| rule.values.get(&on.to_string()).cloned().unwrap_or(on.into());
    let native: Vec<&str> = match value {
        Value::Object(table) if rule.list == ListStyle::Switches => {
            let denies_others = table.get("*") == Some(&switch(false));
            (denies_others == (field == ALLOWED_TOOLS)).then_some(())?;
            let listed = table.iter().filter(|(_, state)| **state == switch(denies_others));
            listed.map(|(name, _)| name.as_str()).collect()
        }
        Value::String(text) => crate::format::shape::split_words(text),
        value => value.as_array()?.iter().filter_map(Value::as_str).collect(),
    };
    let mut tools = Vec::new();
    for name in native {
        let known = tool::decode(&target_format.target.tools, name);
        for tool in if known.is_empty() { vec![name.to_owned()] } else { known } {
            if !tools.contains(&tool) {
                tools.push(tool);
            }
        }
    }
    (field == ALLOWED_TOOLS || !tools.is_empty()).then(|| tools.into())
}

/// `text` with source placeholders, and the names of the arguments that it uses.
pub fn decode_body(target_format: TargetFormat, text: &str) -> (String, Vec<String>) {
    let native = &target_format.format.placeholders;
    if target_format.format.native || target_format.kind == DocumentKind::Subagent {
        return (text.to_owned(), Vec::new());
    }
    placeholder::decode(text, native, target_format.kind == DocumentKind::Skill)
}
