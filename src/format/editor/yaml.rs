//! Patches block-style YAML line by line. The caller's round-trip check detects an incorrect patch.

use serde::Serialize;
use serde_json::{Value, json};
use serde_saphyr::FlowSeq;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

use super::ParseError;
use super::changes::{Child, ChildDiff};
use crate::format::frontmatter::quote_scalar;

pub(super) fn parse_value(text: &str) -> Result<Value, ParseError> {
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
    match serde_saphyr::from_str_with_options(text, options) {
        Ok(Value::Null) => Ok(json!({})),
        Ok(value) => Ok(value),
        Err(error) => {
            let line = error.location().map_or(1, |location| location.line() as usize);
            let offset =
                text.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
            Err(ParseError::new(
                "it is not one valid YAML document, or it has a duplicate key",
                offset,
            ))
        }
    }
}

pub fn patch(text: &str, old: &Value, new: &Value) -> Option<String> {
    patch_container(&text.split_inclusive('\n').collect::<Vec<_>>(), old, new)
}

/// Patches the lines of a mapping or list. Returns `None` unless each child starts its own line.
fn patch_container(lines: &[&str], old: &Value, new: &Value) -> Option<String> {
    let changes = ChildDiff::compute(old, new)?;
    let depth = lines.iter().find(|line| is_content(line)).map_or(0, |line| measure_indent(line));
    let starts_child = |line: &str| {
        is_content(line) && measure_indent(line) == depth && is_element(line) == old.is_array()
    };
    let mut starts: Vec<_> = (0..lines.len()).filter(|&index| starts_child(lines[index])).collect();
    if starts.len() != changes.existing.len() {
        return None;
    }
    starts.push(lines.len());
    let mut patched = lines[..starts[0]].concat();
    let mut gap = String::new();
    for (bounds, (child, new)) in starts.windows(2).zip(&changes.existing) {
        let lines = &lines[bounds[0]..bounds[1]];
        let last = lines.iter().rposition(|line| {
            is_content(line) || (is_comment(line) && measure_indent(line) > depth)
        })?;
        patched += &gap;
        patched += &patch_entry(&lines[..=last], *child, *new)?;
        gap = lines[last + 1..].concat();
    }
    for child in &changes.added {
        patched += &print_child(*child, depth)?;
    }
    Some(patched + &gap)
}

fn patch_entry(lines: &[&str], (key, old): Child, new: Option<&Value>) -> Option<String> {
    let Some(new) = new else { return Some(extract_comments(lines)) };
    if old == new {
        return Some(lines.concat());
    }
    if let Some(patched) = key.and_then(|_| patch_container(&lines[1..], old, new)) {
        return Some(lines[0].to_owned() + &patched);
    }
    if let ([line], Some(_), Value::Array(list)) = (lines, key, new)
        && let (content, comment) = split_comment(line)
        && let Some(open) = content.find('[').filter(|_| old.is_array())
    {
        return Some(format!(
            "{}{}{comment}",
            &content[..open],
            serialize_yaml(&FlowSeq(list))?.trim_end()
        ));
    }
    Some(extract_comments(lines) + &print_child((key, new), measure_indent(lines[0]))?)
}

/// The comments in `lines`, which the caller removes.
fn extract_comments(lines: &[&str]) -> String {
    let mut kept = String::new();
    // In a block scalar, a line that starts with `#` is text.
    let mut scalar_depth = None;
    for line in lines.iter().filter(|line| !line.trim().is_empty()) {
        if scalar_depth.is_some_and(|depth| measure_indent(line) > depth) {
            continue;
        }
        let (content, comment) = split_comment(line);
        let opens_scalar = content.trim_end_matches(['-', '+', '2', '4']).ends_with(['|', '>']);
        scalar_depth = opens_scalar.then(|| line.len() - line.trim_start_matches([' ', '-']).len());
        if is_comment(comment) {
            kept += &format!("{}{}", " ".repeat(measure_indent(lines[0])), comment.trim_start());
        }
    }
    kept
}

/// Splits `line` into its content and its suffix: spaces, any comment and the line ending.
fn split_comment(line: &str) -> (&str, &str) {
    let parse_line = |text: &str| parse_value(text.trim_start()).ok();
    let mut hashes = line.match_indices(" #").map(|(index, _)| index).take(8);
    let end = if is_comment(line) {
        Some(0)
    } else {
        hashes.find(|&index| parse_line(&line[..index]) == parse_line(line))
    };
    line.split_at(line[..end.unwrap_or(line.len())].trim_end().len())
}

fn print_child((key, value): Child, depth: usize) -> Option<String> {
    let text = serialize_yaml(&key.map_or_else(|| json!([value]), |key| json!({ key: value })))?;
    let margin = |line: &str| if line == "\n" { 0 } else { depth };
    Some(text.split_inclusive('\n').map(|line| " ".repeat(margin(line)) + line).collect())
}

fn serialize_yaml(value: &impl Serialize) -> Option<String> {
    let options =
        serde_saphyr::ser_options! { prefer_block_scalars: false, compact_list_indent: false };
    let emitted = serde_saphyr::to_string_with_options(value, options).ok()?;
    // The emitter escapes double quotes, where Prettier switches to single ones.
    let mut requoted = emitted.clone();
    for (event, _) in Parser::new_from_str(&emitted).map_while(Result::ok) {
        if let Event::Scalar { value, style: ScalarStyle::DoubleQuoted { .. }, .. } = event
            && value.contains('"')
        {
            requoted = requoted.replacen(&json!(value).to_string(), &quote_scalar(&value), 1);
        }
    }
    Some(requoted)
}

fn measure_indent(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

fn is_comment(line: &str) -> bool {
    line.trim_start().starts_with('#')
}

fn is_content(line: &str) -> bool {
    !(is_comment(line) || line.starts_with('%') || matches!(line.trim_end(), "" | "---" | "..."))
}

fn is_element(line: &str) -> bool {
    line.split_whitespace().next() == Some("-")
}
