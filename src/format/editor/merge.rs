//! Merges the two sides of a git conflict in a shared file, keeping the entries of both.

use std::collections::HashSet;

use serde_json::{Map, Value};
use similar::{ChangeTag, TextDiff};

use super::{ConfigFileEditor, FileFormat, comments};

impl ConfigFileEditor {
    /// The union of `self` and `other`, without what either removed from `base`. The error is the
    /// reason that a manual merge is required.
    pub fn merge_sides(&self, other: &Self, base: Option<&Self>) -> Result<String, String> {
        let format_text = |file: &Self| file.build_text().ok_or("a side cannot be edited in place");
        if let FileFormat::Text(_) = self.format {
            let base_text = base.map_or("", |base| &base.decoded.text);
            return Ok(merge_lines(&format_text(self)?, &format_text(other)?, base_text));
        }
        let sides = [Some(&self.value), Some(&other.value)];
        let value = merge_values(sides, base.map(|base| &base.value), &mut Vec::new())?;
        let merged = Self { value: value.unwrap_or_default(), ..self.clone() };
        let parse = |text: &str| self.format.parse_value(text).ok();
        let text = format_text(&merged)?;
        let text = comments::insert_all(
            &text,
            &comments::find_missing(&other.decoded.text, &text, parse),
            0,
            parse,
        );
        match parse(&text) == Some(merged.value) {
            true => Ok(text),
            false => Err("the sides cannot be merged in place".into()),
        }
    }
}

/// A three-way merge. `None` is an absent value, and `keys` is the path to the values.
fn merge_values<'a>(
    [left, right]: [Option<&'a Value>; 2],
    base: Option<&Value>,
    keys: &mut Vec<&'a str>,
) -> Result<Option<Value>, String> {
    Ok(match (left, right) {
        _ if left == right || right == base => left.cloned(),
        _ if left == base => right.cloned(),
        (None, changed) | (changed, None) => changed.cloned(),
        (Some(Value::Object(left)), Some(Value::Object(right))) => {
            let mut members = Map::new();
            for key in left.keys().chain(right.keys().filter(|key| !left.contains_key(*key))) {
                keys.push(key);
                let base = base.and_then(|base| base.get(key));
                let merged = merge_values([left.get(key), right.get(key)], base, keys)?;
                members.extend(merged.map(|value| (key.clone(), value)));
                keys.pop();
            }
            Some(members.into())
        }
        // A list of arguments is one value: the union of two would be a different command.
        (Some(Value::Array(left)), Some(Value::Array(right)))
            if !matches!(keys.last(), Some(&("args" | "command"))) =>
        {
            let base = base.and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
            let [in_left, in_right, in_base] =
                [left, right, base].map(|list: &[Value]| list.iter().collect::<HashSet<_>>());
            let kept =
                left.iter().filter(|item| in_right.contains(item) || !in_base.contains(item));
            let added =
                right.iter().filter(|item| !in_left.contains(item) && !in_base.contains(item));
            Some(kept.chain(added).cloned().collect())
        }
        _ => return Err(format!("the sides have different values for `{}`", keys.join("."))),
    })
}

fn merge_lines(left: &str, right: &str, base: &str) -> String {
    let [left_lines, right_lines, base_lines] =
        [left, right, base].map(|text| text.split_inclusive('\n').collect::<HashSet<_>>());
    let is_removed = |line: &str| {
        base_lines.contains(line) && !(left_lines.contains(line) && right_lines.contains(line))
    };
    let diff = TextDiff::from_lines(left, right);
    let changes = diff.iter_all_changes();
    let kept =
        changes.filter(|change| change.tag() == ChangeTag::Equal || !is_removed(change.value()));
    kept.map(|change| format!("{}\n", change.value().trim_end_matches('\n'))).collect()
}
