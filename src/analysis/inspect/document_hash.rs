//! The hash of a source document in a baseline.
//!
//! Baselines store it, so the hashed text is a file format: every literal here is fixed, whatever
//! the Rust types are called.

use std::borrow::Cow;

use serde_json::Value;

use crate::format::fields::Fields;
use crate::model::{Activation, Audience, Document, Override, Priority, SupportingFile};
use crate::project::state::Hash;

/// Hashes everything in `document` that affects an agent. `normalize` is applied to the bytes of
/// each supporting file.
pub fn hash_document(document: &Document, normalize: fn(&[u8]) -> Cow<[u8]>) -> String {
    let overrides = document.overrides.iter().map(|(name, table)| (name, encode_override(table)));
    let header = [
        quote_string(&document.name),
        encode_priority(document.priority).into(),
        encode_audience(&document.audience),
        quote_string(&document.description),
        encode_activation(&document.activation),
        encode_fields(&document.fields),
        encode_map(overrides),
        encode_list(document.files.iter().map(|file| encode_file(file, normalize))),
    ];
    hash_text(&format!("({})\n{}", header.join(", "), document.body.text))
}

pub fn hash_text(text: &str) -> String {
    Hash::from_bytes(text.as_bytes()).to_string()
}

fn encode_priority(priority: Priority) -> &'static str {
    match priority {
        Priority::High => "High",
        Priority::Normal => "Normal",
        Priority::Low => "Low",
    }
}

fn encode_audience(audience: &Audience) -> String {
    match audience {
        Audience::All => "All".into(),
        Audience::Only(names) => format!("Only({})", encode_strings(names)),
        Audience::Except(names) => format!("Except({})", encode_strings(names)),
    }
}

fn encode_activation(activation: &Activation) -> String {
    match activation {
        Activation::Always => "Always".into(),
        Activation::Paths(scope) => format!(
            "Paths(Scope {{ include: {}, exclude: {} }})",
            encode_strings(&scope.include),
            encode_strings(&scope.exclude)
        ),
        Activation::Auto => "Auto".into(),
        Activation::Manual => "Manual".into(),
    }
}

fn encode_override(Override { description, activation, fields }: &Override) -> String {
    format!(
        "Override {{ description: {}, activation: {}, fields: {} }}",
        encode_option(description.as_deref().map(quote_string)),
        encode_option(activation.as_ref().map(encode_activation)),
        encode_fields(fields)
    )
}

fn encode_file(file: &SupportingFile, normalize: fn(&[u8]) -> Cow<[u8]>) -> String {
    let hex = Hash::from_bytes(&normalize(&file.bytes)).to_string();
    let hash = u128::from_str_radix(&hex, 16).expect("a hash is 32 hexadecimal digits");
    format!("(Origin({}), Hash({hash}))", quote_string(file.origin.as_str()))
}

fn encode_fields(fields: &Fields) -> String {
    encode_map(fields.iter().map(|(key, value)| (key, encode_value(value))))
}

fn encode_value(value: &Value) -> String {
    match value {
        Value::Null => "Null".into(),
        Value::Bool(value) => format!("Bool({value})"),
        Value::Number(value) => format!("Number({value})"),
        Value::String(value) => format!("String({})", quote_string(value)),
        Value::Array(values) => format!("Array {}", encode_list(values.iter().map(encode_value))),
        Value::Object(fields) => format!("Object {}", encode_fields(fields)),
    }
}

fn encode_option(value: Option<String>) -> String {
    value.map_or_else(|| "None".into(), |value| format!("Some({value})"))
}

fn encode_map<'a>(entries: impl Iterator<Item = (&'a String, String)>) -> String {
    let entries = entries.map(|(key, value)| format!("{}: {value}", quote_string(key)));
    format!("{{{}}}", Vec::from_iter(entries).join(", "))
}

fn encode_strings(values: &[String]) -> String {
    encode_list(values.iter().map(|value| quote_string(value)))
}

fn encode_list(values: impl Iterator<Item = String>) -> String {
    format!("[{}]", Vec::from_iter(values).join(", "))
}

/// Encodes `text` as a Rust string literal.
fn quote_string(text: &str) -> String {
    format!("{text:?}")
}
