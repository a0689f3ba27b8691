//! The canonical form of a text: its content without the choices that a formatter makes.
//!
//! Two texts with equal canonical forms are equivalent, so a difference between them is not a hand
//! edit. Agents read Markdown unrendered, so escapes, entities and code are compared literally.
//! A text that does not parse has no canonical form. Lock files store hashes of this form:
//! a change to it makes reformatted outputs of earlier releases count as edited.

mod markdown;
#[cfg(test)]
mod tests;

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};
use similar::{Algorithm, DiffTag};

use crate::base::path::ProjectPath;

pub const BOM: &str = "\u{feff}";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Markdown,
    Yaml,
    Json,
}

/// One Markdown block, the frontmatter, or a whole YAML or JSON document.
#[derive(Clone, Debug)]
pub struct CanonicalBlock {
    /// The offset of the block's first line in the parsed text.
    pub line_start: usize,
    pub canonical_text: String,
}

impl Syntax {
    pub fn from_path(path: &ProjectPath) -> Option<Self> {
        match path.file_name().rsplit_once('.')?.1 {
            "md" | "mdc" | "markdown" => Some(Self::Markdown),
            "yaml" | "yml" => Some(Self::Yaml),
            "json" => Some(Self::Json),
            _ => None,
        }
    }

    /// Parses `bytes`, which have LF line endings. Returns `None` if they are not valid.
    pub fn parse_blocks(self, bytes: &[u8]) -> Option<Vec<CanonicalBlock>> {
        let text = decode_text(bytes)?;
        let content = text.strip_prefix(BOM).unwrap_or(text);
        let canonical_text = match self {
            Self::Markdown => return Some(markdown::parse_blocks(text)),
            Self::Yaml => canonicalize_yaml(content)?,
            Self::Json => canonicalize_json(content)?,
        };
        Some(vec![CanonicalBlock { line_start: 0, canonical_text }])
    }
}

impl CanonicalBlock {
    /// The offset in `text` of the blank lines before the block.
    pub fn find_separator_start(&self, text: &[u8]) -> usize {
        let content_end = text[..self.line_start].trim_ascii_end().len();
        let newline = memchr::memchr(b'\n', &text[content_end..self.line_start]);
        newline.filter(|_| content_end > 0).map_or(0, |offset| content_end + offset + 1)
    }
}

/// Whether two versions of the file at `path`, with LF line endings, differ only in formatting.
/// Without a known syntax, that is only a BOM and the final newlines.
pub fn is_equivalent(path: &ProjectPath, left: &[u8], right: &[u8]) -> bool {
    let (left_content, right_content) = (trim_bom_and_newlines(left), trim_bom_and_newlines(right));
    left == right
        || (left_content.is_some() && left_content == right_content)
        || Syntax::from_path(path).is_some_and(|syntax| {
            let blocks = syntax.parse_blocks(left).zip(syntax.parse_blocks(right));
            blocks.is_some_and(|(left, right)| list_texts(&left) == list_texts(&right))
        })
}

pub fn has_bom(bytes: &[u8]) -> bool {
    bytes.starts_with(BOM.as_bytes())
}

/// `edited` with a BOM if and only if `base` has one. Binary data is unchanged.
pub fn restore_bom(base: &[u8], edited: &[u8]) -> Vec<u8> {
    let Some(text) = decode_text(edited) else { return edited.to_vec() };
    let bom = if has_bom(base) { BOM } else { "" };
    [bom, text.strip_prefix(BOM).unwrap_or(text)].concat().into_bytes()
}

/// `bytes` without a leading BOM and trailing newlines. Returns `None` for binary data.
pub fn trim_bom_and_newlines(bytes: &[u8]) -> Option<&str> {
    let text = decode_text(bytes)?;
    Some(text.strip_prefix(BOM).unwrap_or(text).trim_end_matches('\n'))
}

/// Reverts the formatting changes in `edited`, so that its diff from `base` is only the hand edit.
/// Both are versions of the file at `path`, with LF line endings.
pub fn restore_formatting(path: &ProjectPath, base: &str, edited: &str) -> String {
    let bom = if base.starts_with(BOM) { BOM } else { "" };
    let final_newlines = &base[base.trim_end_matches('\n').len()..];
    let [base, edited] = [base, edited]
        .map(|text| format!("{}\n", text.strip_prefix(BOM).unwrap_or(text).trim_end_matches('\n')));
    let restored = Some(path)
        .filter(|path| Syntax::from_path(path) == Some(Syntax::Markdown))
        .map(|_| restore_unchanged_blocks(&base, &edited))
        // Lines in two indentation styles can parse as a different structure.
        .filter(|restored| is_equivalent(path, restored.as_bytes(), edited.as_bytes()));
    [bom, restored.unwrap_or(edited).trim_end_matches('\n'), final_newlines].concat()
}

fn restore_unchanged_blocks(base: &str, edited: &str) -> String {
    let [base_blocks, edited_blocks] = [base, edited].map(markdown::parse_blocks);
    let find_start = |text: &str, blocks: &[CanonicalBlock], index: usize| {
        blocks.get(index).map_or(text.len(), |block| block.find_separator_start(text.as_bytes()))
    };
    let deadline = std::time::Instant::now() + std::time::Duration::from_secs(2);
    let operations = similar::capture_diff_slices_deadline(
        Algorithm::Patience,
        &list_texts(&base_blocks),
        &list_texts(&edited_blocks),
        Some(deadline),
    );
    let mut restored = String::new();
    for (tag, base_range, edited_range) in operations.iter().map(similar::DiffOp::as_tag_tuple) {
        let edited_start = find_start(edited, &edited_blocks, edited_range.start);
        if tag == DiffTag::Equal {
            // The blank lines next to a changed block are part of the edit.
            restored += &edited[edited_start..edited_blocks[edited_range.start].line_start];
            let base_end = find_start(base, &base_blocks, base_range.end);
            restored += base.get(base_blocks[base_range.start].line_start..base_end).unwrap_or("");
        } else {
            restored += &edited[edited_start..find_start(edited, &edited_blocks, edited_range.end)];
        }
    }
    restored
}

fn list_texts(blocks: &[CanonicalBlock]) -> Vec<&str> {
    blocks.iter().map(|block| block.canonical_text.as_str()).collect()
}

/// NUL separates the parts of a canonical text, so input that contains it counts as binary.
fn decode_text(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes).ok().filter(|_| memchr::memchr(0, bytes).is_none())
}

/// `text` without the whitespace between tokens.
fn canonicalize_json(text: &str) -> Option<String> {
    serde_json::from_str::<serde::de::IgnoredAny>(text).ok()?;
    let (mut is_in_string, mut is_escaped) = (false, false);
    let is_significant = |character: &char| {
        is_in_string ^= *character == '"' && !is_escaped;
        is_escaped = *character == '\\' && !is_escaped;
        is_in_string || !character.is_ascii_whitespace()
    };
    Some(text.chars().filter(is_significant).collect())
}

fn canonicalize_yaml(text: &str) -> Option<String> {
    let mut canonical_text = String::new();
    for event in Parser::new_from_str(text) {
        match event.ok()?.0 {
            // Some agents read a value literally, so quotes around it change its meaning.
            Event::Scalar { value, style: ScalarStyle::Plain { .. }, .. } => {
                canonical_text.extend(["\0=", &value]);
            }
            Event::Scalar { value, .. } => canonical_text.extend(["\0\"", &value]),
            Event::SequenceStart { .. } => canonical_text += "\0[",
            Event::MappingStart { .. } => canonical_text += "\0{",
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => canonical_text += "\0]",
            _ => {}
        }
    }
    // The events above omit comments, anchors, tags and the backslashes of escape sequences.
    let is_significant =
        |character: &char| !character.is_whitespace() && !"'\",".contains(*character);
    canonical_text.push('\0');
    // A formatter that changes the kind of quotes also adds or removes their escapes.
    let unescaped = text.trim_start_matches("---\n").replace("\\\"", "");
    canonical_text.extend(unescaped.chars().filter(is_significant));
    Some(canonical_text)
}
