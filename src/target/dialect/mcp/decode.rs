//! Decodes a server from one target's MCP file.

use serde_json::{Value, json};

use super::{SOURCE_FIELDS, variables};
use crate::format::fields;
use crate::format::fields::Fields;
use crate::model::output::Origin;
use crate::model::{Audience, McpServer, Transport};
use crate::target::{McpFile, ServerSchema};

/// Each server in `value`, the parsed `file`, with its name.
pub fn list_entries<'a>(file: &McpFile, value: &'a Value) -> Vec<(&'a str, &'a Value)> {
    match (file.key.iter().try_fold(value, |value, key| value.get(key)), &file.known_by) {
        (Some(Value::Object(servers)), None) => {
            servers.iter().map(|(name, value)| (name.as_str(), value)).collect()
        }
        (Some(Value::Array(servers)), Some(key)) => {
            servers.iter().filter_map(|server| Some((server[key].as_str()?, server))).collect()
        }
        _ => Vec::new(),
    }
}

/// Decodes the portable fields of the entry `native`. `None` if it matches no transport.
pub fn decode(name: &str, file: &McpFile, native: &Fields) -> Option<McpServer> {
    let (transport, shape) = detect_transport(file, native)?;
    let mut fields = Fields::new();
    for field in SOURCE_FIELDS {
        let Some(key) = shape.fields.get(field) else { continue };
        let is_joined = shape.fields.get("args") == shape.fields.get("command");
        let value = match (field, fields::get_value(native, key)) {
            ("command", Some(Value::Array(items))) => items.first().cloned(),
            ("args", Some(Value::Array(items))) if is_joined => items.get(1..).map(Value::from),
            ("args", Some(Value::String(_))) if is_joined => None,
            (_, value) => value.cloned(),
        };
        let decode_text = |value| {
            fields::map_strings(&value, &mut |text| variables::decode_variables(text, file))
        };
        let value = value.and_then(|value| coerce_to_strings(field, value)).map(decode_text);
        fields
            .extend(value.filter(|value| !is_empty(value)).map(|value| (field.to_owned(), value)));
    }
    add_named_variables(file, native, &mut fields);
    let is_usable =
        fields.contains_key(if transport == Transport::Stdio { "command" } else { "url" });
    let (name, origin, overrides) =
        (name.to_owned(), Origin::new(file.file.as_str()), Default::default());
    is_usable.then_some(McpServer {
        name,
        origin,
        audience: Audience::All,
        transport,
        fields,
        overrides,
    })
}

fn detect_transport<'a>(
    file: &'a McpFile,
    native: &Fields,
) -> Option<(Transport, &'a ServerSchema)> {
    let declared = ["type", "transport"].iter().find_map(|key| native.get(*key)?.as_str());
    let score_transport = |transport| {
        let shape = file.get_shape(transport)?;
        let key =
            shape.fields.get(if transport == Transport::Stdio { "command" } else { "url" })?;
        let url = fields::get_value(native, key)?.as_str().unwrap_or_default();
        let contradicts = shape
            .constants
            .iter()
            .any(|(key, value)| native.get(key).is_some_and(|actual| actual != value));
        let is_sse = declared.map_or(url.ends_with("/sse"), |declared| {
            declared == "sse" || url.ends_with("/sse") && declared == "remote"
        });
        let is_unmarked = shape.constants.keys().any(|key| !native.contains_key(key));
        Some((
            (contradicts, is_unmarked, is_sse != (transport == Transport::Sse)),
            transport,
            shape,
        ))
    };
    let candidates =
        [Transport::Stdio, Transport::Http, Transport::Sse].into_iter().filter_map(score_transport);
    let (_, transport, shape) = candidates.min_by_key(|candidate| candidate.0)?;
    // Some agents interpret `url` as SSE unless `type` is set.
    let declares_http =
        transport == Transport::Sse && declared.is_some_and(|declared| declared.contains("http"));
    Some((if declares_http { Transport::Http } else { transport }, shape))
}

/// `value` with its scalars as strings, if it has the type that `field` requires.
fn coerce_to_strings(field: &str, value: Value) -> Option<Value> {
    let text = |value: Value| match value {
        Value::Bool(_) | Value::Number(_) => Some(Value::from(value.to_string())),
        value => value.is_string().then_some(value),
    };
    match (field, value) {
        ("args", Value::Array(items)) => items.into_iter().map(text).collect(),
        ("env" | "headers", Value::Object(table)) => {
            table.into_iter().map(|(key, value)| Some((key, text(value)?))).collect()
        }
        ("command" | "cwd" | "url", value) => text(value),
        _ => None,
    }
}

fn add_named_variables(file: &McpFile, native: &Fields, fields: &mut Fields) {
    let names = &file.variables_by_name;
    let find = |key: &Option<String>| fields::get_value(native, key.as_ref()?);
    let mut set = |field: &str, key: &str, value: String| {
        fields::set_value(fields, field, json!({key: value}))
    };
    for name in
        find(&names.env).and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
    {
        set("env", name, format!("${{{name}}}"));
    }
    if let Some(name) = find(&names.bearer).and_then(Value::as_str) {
        set("headers", "Authorization", format!("Bearer ${{{name}}}"));
    }
    for (header, name) in find(&names.headers).and_then(Value::as_object).into_iter().flatten() {
        name.as_str().into_iter().for_each(|name| set("headers", header, format!("${{{name}}}")));
    }
}

pub fn is_empty(value: &Value) -> bool {
    value.is_null() || *value == json!([]) || *value == json!({}) || value == ""
}
