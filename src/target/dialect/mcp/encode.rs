//! Encodes a server for one target's MCP file.

use serde_json::Value;

use super::variables::Part;
use super::{SOURCE_FIELDS, is_disabled, variables};
use crate::format::fields;
use crate::format::fields::Fields;
use crate::model::McpServer;
use crate::target::dialect::{Encoded, TranslationLoss, VariableFallback};
use crate::target::{McpFile, ServerSchema};

/// `overrides` is the server's override table for this target. The value is `None` if the server
/// could not work in `file`.
pub fn encode(server: &McpServer, file: &McpFile, overrides: &Fields) -> Encoded<Option<Fields>> {
    let Some(shape) = file.get_shape(server.transport) else {
        let losses = vec![TranslationLoss::UnsupportedTransport(server.transport)];
        return Encoded { value: None, losses };
    };
    let mut entry = Fields::new();
    entry.extend(file.known_by.clone().map(|key| (key, encode_name(file, server).into())));
    entry.extend(shape.constants.clone());
    let mut encoder = ServerEncoder { server, file, shape, overrides, entry, losses: Vec::new() };
    let is_usable = encoder.add_listed_fields() && encoder.add_unlisted_fields();
    fields::apply_overrides(&mut encoder.entry, overrides);
    if !is_usable {
        // For a skipped server, only the cause is reported.
        encoder.losses.drain(..encoder.losses.len() - 1);
    }
    Encoded { value: is_usable.then_some(encoder.entry), losses: encoder.losses }
}

pub fn encode_name(file: &McpFile, server: &McpServer) -> String {
    let is_invalid = |c: char| file.plain_names && !c.is_ascii_alphanumeric() && c != '_';
    server.name.replace(is_invalid, "-")
}

struct ServerEncoder<'a> {
    server: &'a McpServer,
    file: &'a McpFile,
    shape: &'a ServerSchema,
    overrides: &'a Fields,
    entry: Fields,
    losses: Vec<TranslationLoss>,
}

impl ServerEncoder<'_> {
    fn add_listed_fields(&mut self) -> bool {
        let shape = self.shape;
        for (field, key) in &shape.fields {
            let Some(value) = self.server.fields.get(field) else { continue };
            if fields::is_overridden(Some(self.overrides), key) {
                // Reserves the key's position in the field order.
                fields::set_value(&mut self.entry, key, Value::Null);
                continue;
            }
            let (value, by_name) = self.extract_named_variables(field, value);
            let Some(value) = self.encode_references(field, &value) else { return false };
            let is_joined =
                shape.fields.get("command") == Some(key) && shape.fields.get("args") == Some(key);
            if is_joined {
                self.extend_list(key, value);
            } else if value.as_object().is_none_or(|table| !table.is_empty()) {
                fields::set_value(&mut self.entry, key, value);
            }
            by_name
                .into_iter()
                .for_each(|(key, value)| fields::set_value(&mut self.entry, &key, value));
        }
        true
    }

    /// `command` comes first whatever the descriptor's order.
    fn extend_list(&mut self, key: &str, value: Value) {
        let list = fields::get_value(&self.entry, key).and_then(Value::as_array);
        let mut list = list.cloned().unwrap_or_default();
        match value {
            Value::Array(arguments) => list.extend(arguments),
            command => list.insert(0, command),
        }
        fields::set_value(&mut self.entry, key, list.into());
    }

    fn add_unlisted_fields(&mut self) -> bool {
        let (server, shape) = (self.server, self.shape);
        let is_other =
            |field: &str| !shape.fields.contains_key(field) && !self.overrides.contains_key(field);
        let others = server.fields.iter().filter(|(field, _)| is_other(field));
        let others: Fields = others.map(|(field, value)| (field.clone(), value.clone())).collect();
        if is_disabled(&others) {
            self.losses.push(TranslationLoss::DisabledServer);
            return false;
        }
        for (field, value) in others {
            if self.file.native && !SOURCE_FIELDS.contains(&field.as_str()) {
                let Some(value) = self.encode_references(&field, &value) else { return false };
                self.entry.insert(field, value);
            } else if !matches!(field.as_str(), "disabled" | "enabled") {
                self.losses.push(TranslationLoss::UnsupportedServerField(field));
            }
        }
        true
    }

    /// Removes from `value` the variables that the agent takes by name or inherits, and returns
    /// them under their native keys.
    fn extract_named_variables(&self, field: &str, value: &Value) -> (Value, Fields) {
        let (file, names, mut by_name) = (self.file, &self.file.variables_by_name, Fields::new());
        let expands = file.variable.is_some() && file.expands_in(field);
        let Some(mut table) = value.as_object().filter(|_| !expands).cloned() else {
            return (value.clone(), by_name);
        };
        let mut forwarded = Vec::new();
        table.retain(|key, value| {
            let is_token = field == "headers" && key.eq_ignore_ascii_case("authorization");
            match (
                variables::parse_parts(value.as_str().unwrap_or_default()).as_slice(),
                &names.bearer,
                &names.headers,
            ) {
                ([Part::Variable { name, default: None }], ..) if field == "env" && name == key => {
                    forwarded.push(key.clone());
                    return names.env.is_none() && !file.inherits_environment;
                }
                ([Part::Text("Bearer "), Part::Variable { name, default: None }], Some(to), _)
                    if is_token =>
                {
                    by_name.insert(to.clone(), (*name).into());
                }
                ([Part::Variable { name, default: None }], _, Some(to)) if field == "headers" => {
                    by_name.entry(to).or_insert(Value::Null)[key] = (*name).into();
                }
                _ => return true,
            }
            false
        });
        by_name.extend(
            names.env.clone().filter(|_| !forwarded.is_empty()).map(|to| (to, forwarded.into())),
        );
        (table.into(), by_name)
    }

    /// `None` if a reference is inexpressible, because the server would receive it as literal text.
    fn encode_references(&mut self, field: &str, value: &Value) -> Option<Value> {
        let (file, mut fallbacks) = (self.file, Vec::new());
        let encode_text = &mut |text: &str| {
            variables::encode_variables(text, file, file.expands_in(field), &mut fallbacks)
        };
        let value = fields::map_strings(value, encode_text);
        fallbacks.sort();
        self.losses.extend(fallbacks.iter().map(|&fallback| TranslationLoss::Variable {
            file: file.file.clone(),
            field: field.into(),
            fallback,
        }));
        (fallbacks.last() != Some(&VariableFallback::Inexpressible)).then_some(value)
    }
}
