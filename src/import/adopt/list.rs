//! Edits a YAML list of strings in frontmatter, and retains the text of its other elements.

use std::ops::Range;

use serde_json::Value;
use serde_saphyr::granit_parser::{Event, Parser};
use similar::{Algorithm, DiffTag};

use crate::format::frontmatter;

/// `block`, the lines of the list `key`, with its elements changed from `old` to `new`.
/// Returns `None` if the result would not parse as `new`.
pub fn patch_list(block: &str, key: &str, old: &Value, new: &Value) -> Option<String> {
    let [old_items, new_items] = [old, new]
        .map(|list| list.as_array()?.iter().map(Value::as_str).collect::<Option<Vec<_>>>());
    let (old_items, new_items) = (old_items?, new_items?);
    let events = Parser::new_from_str(block).map_while(Result::ok);
    let scalars = events.filter(|(event, _)| matches!(event, Event::Scalar { .. })).skip(1);
    let ranges: Vec<Range<usize>> =
        scalars.map(|(_, span)| span.byte_range()).collect::<Option<_>>()?;
    let first = ranges.first().filter(|_| ranges.len() == old_items.len())?;
    let find_line_start = |offset: usize| block[..offset].rfind('\n').map_or(0, |index| index + 1);
    let find_line_end =
        |offset: usize| block[offset..].find('\n').map_or(block.len(), |index| offset + index + 1);
    let prefix = &block[find_line_start(first.start)..first.start];
    let is_block_style = prefix.trim() == "-";

    // For each element of `new`: the index of the element that it retains or replaces, and its text.
    let mut elements = Vec::new();
    for change in similar::capture_diff_slices(Algorithm::Myers, &old_items, &new_items) {
        let (tag, mut old_indexes, new_indexes) = change.as_tag_tuple();
        for item in &new_items[new_indexes] {
            let index = old_indexes.next();
            elements.push(match index.filter(|_| tag == DiffTag::Equal) {
                Some(retained) => (index, block[ranges[retained].clone()].to_owned()),
                None => (index, frontmatter::quote_scalar(item)),
            });
        }
    }
    let last = ranges.last()?;
    let patched = if is_block_style {
        let format_lines = |(index, text): (Option<usize>, String)| {
            let Some(index) = index else { return Some(format!("{prefix}{text}\n")) };
            let range = &ranges[index];
            // The comment lines above an element belong to it.
            let previous = index.checked_sub(1).map(|previous| ranges[previous].end);
            let start = previous.map_or(find_line_start(range.start), find_line_end);
            let suffix = &block[range.end..find_line_end(range.end)];
            Some([block.get(start..range.start)?, &text, suffix].concat())
        };
        let lines: String = elements.into_iter().map(format_lines).collect::<Option<_>>()?;
        [&block[..find_line_start(first.start)], &lines, &block[find_line_end(last.end)..]].concat()
    } else {
        let mut patched = block[..first.start].to_owned();
        for (position, (index, text)) in elements.iter().enumerate() {
            patched += match index.filter(|index| *index > 0) {
                _ if position == 0 => "",
                Some(index) => &block[ranges[index - 1].end..ranges[index].start],
                None => ", ",
            };
            patched += text;
        }
        patched + &block[last.end..]
    };
    let parsed = frontmatter::parse(&format!("---\n{patched}---\n")).ok()?;
    (parsed.fields.get(key) == Some(new)).then_some(patched)
}
