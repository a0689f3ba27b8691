//! The managed block between two marker lines in a text file.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag};
use serde_json::Value;

use super::ParseError;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MarkerStyle {
    Hash,
    Markdown,
    Stdagent,
}

struct MarkedBlock {
    full_range: Range<usize>,
    content_range: Range<usize>,
}

/// Adds a final newline to the block in `value`. An empty block becomes null.
pub fn normalize_content(value: &Value) -> Value {
    match value.as_str().unwrap_or_default() {
        "" => Value::Null,
        text if text.ends_with('\n') => text.into(),
        text => format!("{text}\n").into(),
    }
}

impl MarkerStyle {
    fn marker_lines(self) -> (&'static str, &'static str) {
        match self {
            Self::Hash => ("# BEGIN ruleform", "# END ruleform"),
            Self::Markdown => ("<!-- ruleform:begin -->", "<!-- ruleform:end -->"),
            Self::Stdagent => ("# BEGIN stdagent", "# END stdagent"),
        }
    }

    pub fn is_present_in(self, text: &str) -> bool {
        matches!(self.find_block(text), Ok(Some(_)))
    }

    pub(super) fn parse_value(self, text: &str) -> Result<Value, ParseError> {
        Ok(self
            .find_block(text)?
            .map_or(Value::Null, |block| normalize_content(&text[block.content_range].into())))
    }

    pub fn patch(self, text: &str, content: Option<&str>) -> Option<String> {
        let (begin, end) = self.marker_lines();
        let add_markers = |content: &str| format!("{begin}\n{content}{end}\n");
        let mut text = text.to_owned();
        match (self.find_block(&text).ok()?, content) {
            (Some(block), Some(content)) => text.replace_range(block.content_range, content),
            // In Markdown, the user placed the markers.
            (Some(block), None) if self == Self::Markdown => {
                text.replace_range(block.content_range, "")
            }
            (Some(MarkedBlock { full_range: Range { start, end }, .. }), None) => {
                let has_added_separator = end == text.len() && text[..start].ends_with("\n\n");
                text.replace_range(start - usize::from(has_added_separator)..end, "");
            }
            (None, Some(content)) => match Self::Stdagent.find_block(&text) {
                Ok(Some(legacy_block)) if self == Self::Hash => {
                    text.replace_range(legacy_block.full_range, &add_markers(content));
                }
                _ if text.is_empty() => text = add_markers(content),
                _ => text = format!("{text}\n{}", add_markers(content)),
            },
            (None, None) => {}
        }
        Some(text)
    }

    fn find_block(self, text: &str) -> Result<Option<MarkedBlock>, ParseError> {
        let (begin, end) = self.marker_lines();
        let mut marker_lines = Vec::new();
        let mut start = 0;
        for line in text.split_inclusive('\n') {
            if [begin, end].contains(&line.trim()) {
                marker_lines.push((line.trim(), start..start + line.len()));
            }
            start += line.len();
        }
        if self == Self::Markdown && !marker_lines.is_empty() {
            let code = find_code_blocks(text);
            marker_lines.retain(|(_, line)| {
                let next = code.partition_point(|block| block.end <= line.start);
                code.get(next).is_none_or(|block| block.start >= line.end)
            });
        }
        match &marker_lines[..] {
            [] => Ok(None),
            [(first, opening), (last, closing)] if (*first, *last) == (begin, end) => {
                let (full_range, content_range) =
                    (opening.start..closing.end, opening.end..closing.start);
                Ok(Some(MarkedBlock { full_range, content_range }))
            }
            [.., (_, line)] => Err(ParseError::new(
                format!("expected one `{begin}` line followed by one `{end}` line"),
                line.start,
            )),
        }
    }
}

/// A marker line inside a code block is an example, and does not delimit a block.
fn find_code_blocks(text: &str) -> Vec<Range<usize>> {
    let events = Parser::new(text).into_offset_iter();
    let blocks = events.filter(|(event, _)| matches!(event, Event::Start(Tag::CodeBlock(_))));
    blocks.map(|(_, range)| range).collect()
}
