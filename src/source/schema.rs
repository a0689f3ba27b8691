//! The JSON Schemas of `config.toml` and of frontmatter, which editors can check sources against.

use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::settings::Auth;
use crate::format::frontmatter::keys::KEYS;
use crate::format::shape::ValueType;
use crate::model::{Gitignore, ScopedRules, SourceCapability};

pub fn frontmatter() -> Value {
    let properties: Map<_, _> =
        KEYS.iter().map(|(name, shape)| ((*name).into(), of_shape(*shape))).collect();
    json!({
        "description": "Any other key is an agent's own, or a table named after a target.",
        "type": "object",
        "properties": properties,
    })
}

fn of_shape(shape: ValueType) -> Value {
    let text = json!({ "type": ["string", "number", "boolean", "null"] });
    match shape {
        ValueType::Text => text,
        ValueType::Boolean => json!({ "type": ["boolean", "null"] }),
        ValueType::Count => json!({ "type": ["integer", "null"], "minimum": 0 }),
        ValueType::Choice(choices) => json!({ "enum": choices }),
        ValueType::List | ValueType::Words => {
            json!({ "type": ["array", "string", "null"], "items": text })
        }
        ValueType::Array => json!({ "type": "array", "items": text }),
        ValueType::Map => json!({ "type": ["object", "null"] }),
        ValueType::TextMap => json!({ "type": "object", "additionalProperties": text }),
        ValueType::Any => true.into(),
    }
}

/// The reader takes the config key by key, so no one type describes it. A test compares the keys.
pub fn config() -> Value {
    let (flag, text, count, list) =
        (of::<bool>(), of::<String>(), of::<usize>(), of::<Vec<String>>());
    let markers = ["inject", "inject_whatis"];
    let switches = ["enabled", "mcp", "hooks", "permissions", "ignore", "convert"];
    let source = table(&[
        (&["url", "path", "branch", "rev", "token_env"], &text),
        (&["enabled"], &flag),
        (&["auth"], &of::<Auth>()),
        (&["paths"], &list),
        (&["allow"], &of::<Vec<SourceCapability>>()),
    ]);
    let language =
        table(&[(&["guidelines"], &text), (&["mandatory_guidelines"], &flag), (&["globs"], &list)]);
    let ceilings = ["always_on_bytes", "always_on_tokens", "source_bytes", "source_tokens"];
    table(&[
        (&["version"], &json!({ "const": super::settings::VERSION })),
        (&["name"], &text),
        (&markers, &flag),
        (&["inject_type_glossary", "dry_run", "verbose", "backup", "auto_pull"], &flag),
        (&["backup_keep"], &of::<i64>()),
        (&["scoped_rules"], &of::<ScopedRules>()),
        (&["gitignore"], &of::<Gitignore>()),
        (&["disable"], &list),
        (&["targets"], &each(table(&[(&switches, &flag), (&markers, &flag)]))),
        (&["overrides"], &each(table(&[(&markers, &flag)]))),
        (&["sources"], &each(source)),
        (&["languages"], &each(language)),
        (&["budget"], &table(&[(&ceilings, &count)])),
        (&["coverage"], &table(&[(&["important"], &list)])),
        (&["external"], &table(&[(&["enabled"], &flag)])),
    ])
}

fn of<T: JsonSchema>() -> Value {
    let settings = SchemaGenerator::default().settings().clone();
    let mut generator =
        settings.with(|settings| settings.inline_subschemas = true).into_generator();
    generator.subschema_for::<T>().to_value()
}

fn table(groups: &[(&[&str], &Value)]) -> Value {
    let keys = groups
        .iter()
        .flat_map(|&(keys, schema)| keys.iter().map(|&key| (key.into(), schema.clone())));
    json!({ "type": "object", "properties": keys.collect::<Map<_, _>>(), "additionalProperties": false })
}

fn each(entry: Value) -> Value {
    json!({ "type": "object", "additionalProperties": entry })
}
