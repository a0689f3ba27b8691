//! Serializes the formats that store the body under a key.

use serde_json::Value;

use crate::format::fields::Fields;
use crate::format::frontmatter;

/// `fields` with `body`, a key and its text, added.
pub fn embed_body(mut fields: Fields, body: Option<(&str, &str)>) -> Value {
    fields.extend(body.map(|(key, text)| (key.to_owned(), text.into())));
    fields.into()
}

pub fn serialize_toml(fields: Fields, body: Option<(&str, &str)>) -> String {
    let mut document = embed_body(fields, body);
    normalize_for_toml(&mut document);
    toml_edit::ser::to_string(&document).expect("every normalized value is valid TOML")
}

/// TOML has no null, and no integer past 63 bits.
fn normalize_for_toml(value: &mut Value) {
    match value {
        Value::Array(items) => {
            items.retain(|item| !item.is_null());
            items.iter_mut().for_each(normalize_for_toml);
        }
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            fields.values_mut().for_each(normalize_for_toml);
        }
        Value::Number(number) if number.is_u64() && !number.is_i64() => {
            *value = number.to_string().into();
        }
        _ => {}
    }
}

pub fn serialize_yaml(mut fields: Fields, body: Option<(&str, &str)>) -> String {
    let Some((key, text)) = body else { return frontmatter::format_yaml(&fields) };
    let is_special = |c: char| frontmatter::needs_escape(c) && c != '\n' && c != '\t';
    if text.is_empty() || text.starts_with(char::is_whitespace) || text.contains(is_special) {
        fields.insert(key.into(), text.into());
        return frontmatter::format_yaml(&fields);
    }
    fields.shift_remove(key);
    let lines =
        text.split_inclusive('\n').flat_map(|line| [if line == "\n" { "" } else { "  " }, line]);
    format!("{}{key}: |\n{}", frontmatter::format_yaml(&fields), lines.collect::<String>())
}
