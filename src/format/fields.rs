//! Reads and writes values in nested tables by dotted key path.

use serde_json::Value;

/// The keys and values of frontmatter, a server or a hook, in their written order.
pub type Fields = serde_json::Map<String, Value>;

/// Tables merge key by key, and any other value replaces the one in `base`.
pub fn merge_values(base: &mut Value, overrides: Value) {
    match (base, overrides) {
        (Value::Object(base), Value::Object(overrides)) => {
            for (key, value) in overrides {
                merge_values(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, overrides) => *base = overrides,
    }
}

pub fn get_value<'a>(fields: &'a Fields, key_path: &str) -> Option<&'a Value> {
    match key_path.split_once('.') {
        Some((key, rest)) => get_value(fields.get(key)?.as_object()?, rest),
        None => fields.get(key_path),
    }
}

/// Sets the value at `key_path`. A table is merged into an existing table.
pub fn set_value(fields: &mut Fields, key_path: &str, value: Value) {
    let (key, value) = match key_path.split_once('.') {
        Some((key, rest)) => {
            let nest = |inner, key: &str| Value::from_iter([(key, inner)]);
            (key, rest.rsplit('.').fold(value, nest))
        }
        None => (key_path, value),
    };
    merge_values(fields.entry(key).or_insert(Value::Null), value);
}

/// Whether the per-target `table` sets the first key of `key_path`, so the source field needs no
/// translation.
pub fn is_overridden(table: Option<&Fields>, key_path: &str) -> bool {
    let key = key_path.split('.').next().unwrap_or(key_path);
    table.is_some_and(|table| table.contains_key(key))
}

/// Applies the per-target `table` to `fields`. A null value removes its key.
pub fn apply_overrides(fields: &mut Fields, table: &Fields) {
    for (key, value) in table {
        match value {
            Value::Null => fields.shift_remove(key),
            value => fields.insert(key.clone(), value.clone()),
        };
    }
}

/// A copy of `value` with `transform` applied to each string.
pub fn map_strings(value: &Value, transform: &mut impl FnMut(&str) -> String) -> Value {
    match value {
        Value::String(text) => transform(text).into(),
        Value::Array(items) => items.iter().map(|item| map_strings(item, transform)).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(key, value)| (key.clone(), map_strings(value, transform))).collect()
        }
        other => other.clone(),
    }
}

/// A descriptor's constant, with `name` in place of `{name}`.
pub fn substitute_name(constant: &Value, name: &str) -> Value {
    map_strings(constant, &mut |text| text.replace("{name}", name))
}
