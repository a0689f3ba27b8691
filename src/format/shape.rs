//! The value types of frontmatter and `mcp.json`, and the coercions that each accepts.

use serde_json::Value;

use crate::base::diagnostic::{Diagnostic, DiagnosticCode};
use crate::format::glob;

#[derive(Clone, Copy, Debug)]
pub enum ValueType {
    Text,
    Boolean,
    Count,
    Choice(&'static [&'static str]),
    /// A list of strings, or one comma-separated string.
    List,
    /// As `List`, but spaces outside parentheses separate too: `Read Bash(git add:*)`.
    Words,
    /// A list of strings, without coercion from a single string.
    Array,
    Map,
    /// A map with string values.
    TextMap,
    Any,
}

impl ValueType {
    /// Validates `value` and returns its normalized form. An error names `key`.
    pub fn normalize_value(self, key: &str, value: Value) -> Result<Value, Diagnostic> {
        self.coerce(value).ok_or_else(|| {
            let (expected, example) = self.describe_expected();
            let error = Diagnostic::error(
                DiagnosticCode::InvalidValue,
                format!("`{key}` must be {expected}"),
            );
            error.help(format!("write a value such as {example}"))
        })
    }

    fn coerce(self, value: Value) -> Option<Value> {
        match (self, value) {
            (Self::Any, value) | (Self::Map, value @ Value::Object(_)) => Some(value),
            (Self::Text, value) => coerce_to_string(value).map(Value::from),
            (Self::Boolean, value) => match coerce_to_string(value)?.to_lowercase().as_str() {
                "true" | "yes" | "on" => Some(true.into()),
                "false" | "no" | "off" => Some(false.into()),
                _ => None,
            },
            (Self::Count, value) => coerce_to_string(value)?.parse::<u32>().ok().map(Value::from),
            (Self::Choice(choices), value) => coerce_to_string(value)
                .filter(|word| choices.contains(&word.as_str()))
                .map(Value::from),
            (Self::List | Self::Words | Self::Array, Value::Array(items)) => {
                items.into_iter().map(coerce_to_string).collect()
            }
            (Self::List, value) => Some(glob::split_list(&coerce_to_string(value)?).into()),
            (Self::Words, value) => Some(split_words(&coerce_to_string(value)?).into()),
            (Self::TextMap, Value::Object(map)) => {
                map.into_iter().map(|(key, value)| Some((key, coerce_to_string(value)?))).collect()
            }
            _ => None,
        }
    }

    fn describe_expected(self) -> (String, String) {
        let (expected, example) = match self {
            Self::Choice(choices) => {
                return (format!("one of {}", choices.join(", ")), choices[0].into());
            }
            Self::Text | Self::Any => ("a string", "\"some words\""),
            Self::Boolean => ("true or false", "true"),
            Self::Count => ("a non-negative integer", "10"),
            Self::List | Self::Words | Self::Array => ("a list of strings", "[\"a\", \"b\"]"),
            Self::Map | Self::TextMap => ("a map of keys and values", "{\"key\": \"value\"}"),
        };
        (expected.into(), example.into())
    }
}

/// The items of a normalized list.
pub fn iterate_strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

/// Splits a list of tools or arguments at the commas and spaces outside parentheses.
pub fn split_words(list: &str) -> Vec<&str> {
    let mut depth = 0usize;
    let is_separator = |c: char| {
        depth = (depth + usize::from(c == '(')).saturating_sub(usize::from(c == ')'));
        depth == 0 && (c == ',' || c.is_whitespace())
    };
    list.split(is_separator).filter(|word| !word.is_empty()).collect()
}

fn coerce_to_string(value: Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    }
}
