//! The frontmatter serializer. Each scalar is on one line, and round-trips through ruleform's
//! parser and through YAML 1.1 and 1.2.

use std::fmt::Write;

use serde_json::Value;

use crate::base::text;
use crate::format::fields::Fields;

/// Words that some YAML version parses as a boolean or null.
const KEYWORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];

/// The quote style that a dialect requires for one top-level value, regardless of YAML's rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QuoteStyle {
    /// Without quotes, for an agent that takes the rest of the line literally.
    Bare,
    /// In quotes.
    Quoted,
}

/// Serializes `fields` between two `---` lines. Returns an empty string if `fields` is empty.
pub fn format_block(fields: &Fields) -> String {
    format_block_with_styles(fields, &[])
}

/// Serializes a frontmatter block, with an explicit quote style for each key in `quote_styles`.
pub fn format_block_with_styles(fields: &Fields, quote_styles: &[(&str, QuoteStyle)]) -> String {
    if fields.is_empty() {
        return String::new();
    }
    let mut output = String::from("---\n");
    for (key, value) in fields {
        write_scalar(&mut output, key);
        output.push(':');
        match (quote_styles.iter().find(|(styled_key, _)| styled_key == key), value) {
            (Some((_, QuoteStyle::Bare)), Value::String(text)) => {
                write_bare_line(&mut output, text)
            }
            (Some((_, QuoteStyle::Quoted)), Value::String(text)) => {
                write_quoted_line(&mut output, text)
            }
            _ => write_mapping_value(&mut output, value, 0),
        }
    }
    output + "---\n"
}

/// Serializes `fields` as a standalone YAML document.
pub fn format_yaml(fields: &Fields) -> String {
    let mut output = String::new();
    write_mapping(&mut output, fields, 0);
    output
}

/// Writes the first key at the current position, and the others at column `indent`.
fn write_mapping(output: &mut String, fields: &Fields, indent: usize) {
    for (index, (key, value)) in fields.iter().enumerate() {
        write_padding(output, if index == 0 { 0 } else { indent });
        write_scalar(output, key);
        output.push(':');
        write_mapping_value(output, value, indent);
    }
}

fn write_mapping_value(output: &mut String, value: &Value, indent: usize) {
    let is_block = match value {
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
        _ => false,
    };
    output.push(if is_block { '\n' } else { ' ' });
    write_padding(output, if is_block { indent + 2 } else { 0 });
    write_node(output, value, indent + 2);
}

fn write_node(output: &mut String, value: &Value, indent: usize) {
    match value {
        Value::Object(fields) if !fields.is_empty() => write_mapping(output, fields, indent),
        Value::Array(items) if !items.is_empty() => write_sequence(output, items, indent),
        Value::String(text) => {
            write_scalar(output, text);
            output.push('\n');
        }
        other => drop(writeln!(output, "{other}")),
    }
}

fn write_sequence(output: &mut String, items: &[Value], indent: usize) {
    for (index, item) in items.iter().enumerate() {
        write_padding(output, if index == 0 { 0 } else { indent });
        output.push('-');
        match item {
            // Vendors' examples quote every glob, needed or not.
            Value::String(text) if text.contains(['*', '?', '[', '{', '/', '.']) => {
                write_quoted_line(output, text);
            }
            _ => {
                output.push(' ');
                write_node(output, item, indent + 2);
            }
        }
    }
}

fn write_padding(output: &mut String, width: usize) {
    output.extend(std::iter::repeat_n(' ', width));
}

fn write_scalar(output: &mut String, text: &str) {
    if is_plain(text) { output.push_str(text) } else { write_quoted(output, text) }
}

fn is_plain(text: &str) -> bool {
    let starts_with_word = text.starts_with(|c: char| c.is_alphabetic() || "/($".contains(c));
    // No number, date or time has a space and lacks a colon.
    let starts_with_count = text.starts_with(char::is_numeric) && text.contains(' ');
    (starts_with_word || (starts_with_count && !text.contains(':')))
        && !text.ends_with(|c: char| c.is_whitespace() || c == ':')
        && !text.contains(needs_escape)
        // ruleform's parser continues an unquoted description with examples onto the following
        // lines.
        && ![": ", " #", "---", "<example"].iter().any(|part| text.contains(part))
        && !KEYWORDS.iter().any(|word| word.eq_ignore_ascii_case(text))
}

/// Whether YAML requires an escape for `c`. Tabs and line endings count.
pub fn needs_escape(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// `text` as a quoted YAML scalar.
pub fn quote_scalar(text: &str) -> String {
    let mut scalar = String::new();
    write_quoted(&mut scalar, text);
    scalar
}

fn write_quoted(output: &mut String, text: &str) {
    // Prettier prefers single quotes where they replace every escape.
    let has_other_escapes = text.contains(|c| c == '\\' || needs_escape(c)) || text.contains("---");
    if text.contains('"') && !has_other_escapes {
        return output.extend(["'", &text.replace('\'', "''"), "'"]);
    }
    output.push('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => output.extend(['\\', c]),
            '\n' => output.push_str("\\n"),
            '\t' => output.push_str("\\t"),
            // A reader that splits at any `---` would end the frontmatter here.
            '-' if output.ends_with("--") => output.push_str("\\u002d"),
            _ if needs_escape(c) => drop(write!(output, "\\u{:04x}", u32::from(c))),
            _ => output.push(c),
        }
    }
    output.push('"');
}

fn write_quoted_line(output: &mut String, text: &str) {
    output.push(' ');
    write_quoted(output, text);
    output.push('\n');
}

fn write_bare_line(output: &mut String, text: &str) {
    let line = text::collapse_whitespace(&text.replace(needs_escape, " "));
    output.extend([if line.is_empty() { "" } else { " " }, &line, "\n"]);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;
    use crate::format::frontmatter::parse;

    fn build_fields(value: Value) -> Fields {
        serde_json::from_value(value).unwrap()
    }

    #[test]
    fn scalars_are_quoted_only_if_required() {
        let long = "word ".repeat(60) + "end";
        let written = format_block(&build_fields(json!({
            "a": "Note: be brief", "b": "true", "c": long, "d": "No", "e": "1.10", "f": "3 steps",
            "g": "one\ntwo --- three", "paths": ["src/**", "Read"], "h": {"i": [{"j": 1, "k": []}]},
        })));
        let expected = format!(
            "---\na: \"Note: be brief\"\nb: \"true\"\nc: {long}\nd: \"No\"\ne: \"1.10\"\n\
             f: 3 steps\ng: \"one\\ntwo --\\u002d three\"\npaths:\n  - \"src/**\"\n  - Read\n\
             h:\n  i:\n    - j: 1\n      k: []\n---\n"
        );
        assert_eq!(written, expected);
        assert_eq!(format_block(&Fields::new()), "");
    }

    #[test]
    fn an_explicit_quote_style_writes_one_line() {
        let fields = build_fields(json!({"globs": "*.ts,\nx: 1", "applyTo": "src"}));
        let quote_styles = [("globs", QuoteStyle::Bare), ("applyTo", QuoteStyle::Quoted)];
        let expected = "---\nglobs: *.ts, x: 1\napplyTo: \"src\"\n---\n";
        assert_eq!(format_block_with_styles(&fields, &quote_styles), expected);
    }

    fn generate_special_text() -> impl Strategy<Value = String> {
        let token = "description|user|<example>|on|: | #|---|\n|a|a |[-\\[\\]{}'\"*&!|>#,:?\\\\\t\r ]|[1é\u{85}\u{a0}\u{2028}]|.";
        prop::collection::vec(token, 0..5).prop_map(|tokens| tokens.concat())
    }

    fn generate_fields() -> impl Strategy<Value = Fields> {
        let leaf = prop_oneof![
            4 => generate_special_text().prop_map(Value::from),
            1 => any::<i32>().prop_map(Value::from),
            1 => any::<Option<bool>>().prop_map(Value::from),
        ];
        let value = leaf.prop_recursive(3, 8, 3, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
                prop::collection::vec((generate_special_text(), inner), 0..3)
                    .prop_map(Value::from_iter),
            ]
        });
        let key = prop_oneof![Just("description".to_owned()), generate_special_text()];
        prop::collection::vec((key, value), 1..4).prop_map(Fields::from_iter)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn every_value_round_trips(fields in generate_fields()) {
            let written = format_block(&fields);
            let read = parse(&written).map(|parsed| parsed.fields);
            prop_assert_eq!(read.as_ref(), Ok(&fields), "{}", written);
            let strict = serde_saphyr::from_str::<Fields>(&format_yaml(&fields)).ok();
            prop_assert_eq!(strict, Some(fields), "{}", written);
        }
    }
}
