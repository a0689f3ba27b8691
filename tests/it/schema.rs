//! Checks a JSON document against a schema in this repository. It supports the keywords that our
//! schemas use, and fails on any other.

use serde_json::Value;

/// `schema` is a path from the repository root, optionally with a `#/pointer`.
#[track_caller]
pub fn assert_valid(schema: &str, document: &Value) {
    let (file, pointer) = schema.split_once('#').unwrap_or((schema, ""));
    let text = std::fs::read_to_string(format!("{}/{file}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let root_schema: Value = text.parse().unwrap();
    if let Err(error) = validate(&root_schema, root_schema.pointer(pointer).unwrap(), document) {
        panic!("{schema}: {error}");
    }
}

fn validate(root_schema: &Value, schema: &Value, value: &Value) -> Result<(), String> {
    let Some(keywords) = schema.as_object() else {
        return if schema == true { Ok(()) } else { Err(format!("{value} is not allowed")) };
    };
    let validate_nested = |schema: &Value, value: &Value| validate(root_schema, schema, value);
    let (items, fields) =
        (|| value.as_array().into_iter().flatten(), || value.as_object().into_iter().flatten());
    for (keyword, rule) in keywords {
        let mut list = rule.as_array().map_or(std::slice::from_ref(rule), Vec::as_slice).iter();
        let is_valid = match keyword.as_str() {
            "$schema" | "$defs" | "title" | "description" | "format" | "then" => true,
            "$ref" => {
                validate_nested(root_schema.pointer(&rule.as_str().unwrap()[1..]).unwrap(), value)
                    .map(|()| true)?
            }
            "type" => list.any(|name| name == get_type_name(value)),
            "const" => rule == value,
            "enum" => list.any(|known| known == value),
            "minimum" => value.as_i64().is_none_or(|number| Some(number) >= rule.as_i64()),
            "maximum" => value.as_i64().is_none_or(|number| Some(number) <= rule.as_i64()),
            "minItems" => Some(items().count() as u64) >= rule.as_u64(),
            "maxItems" => Some(items().count() as u64) <= rule.as_u64(),
            "required" => {
                !value.is_object() || list.all(|key| value.get(key.as_str().unwrap()).is_some())
            }
            "items" => items().try_for_each(|item| validate_nested(rule, item)).map(|()| true)?,
            "prefixItems" => {
                list.zip(items()).all(|(schema, item)| validate_nested(schema, item).is_ok())
            }
            "properties" => fields()
                .try_for_each(|(key, field)| {
                    rule.get(key).map_or(Ok(()), |s| validate_nested(s, field))
                })
                .map(|()| true)?,
            "additionalProperties" => {
                let mut others =
                    fields().filter(|(key, _)| schema["properties"].get(key).is_none());
                others.try_for_each(|(_, field)| validate_nested(rule, field)).map(|()| true)?
            }
            "allOf" => list.try_for_each(|schema| validate_nested(schema, value)).map(|()| true)?,
            "anyOf" => list.any(|schema| validate_nested(schema, value).is_ok()),
            "oneOf" => list.filter(|schema| validate_nested(schema, value).is_ok()).count() == 1,
            "if" => {
                validate_nested(rule, value).is_err()
                    || validate_nested(&schema["then"], value).map(|()| true)?
            }
            unknown => panic!("unsupported schema keyword `{unknown}`"),
        };
        if !is_valid {
            return Err(format!("{value} violates `{keyword}`: {rule}"));
        }
    }
    Ok(())
}

fn get_type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

#[test]
fn invalid_missing_and_unknown_fields_are_rejected() {
    let schema = serde_json::json!({
        "required": ["a"], "properties": { "a": { "items": { "type": "integer" } } }, "additionalProperties": false,
    });
    let passes = |text: &str| validate(&schema, &schema, &text.parse().unwrap()).is_ok();
    assert_eq!(
        [r#"{"a": [1]}"#, r#"{"a": [""]}"#, "{}", r#"{"a": [], "b": 1}"#].map(passes),
        [true, false, false, false]
    );
}
