//! The frontmatter parser for sources, import and inspection.
//!
//! It parses strict YAML, without duplicate keys, anchors or tags, after [`loose`] has quoted the
//! values that authors commonly leave unquoted.

pub mod keys;
mod loose;
#[cfg(test)]
mod tests;
mod write;

use std::ops::Range;

use serde_json::Value;
use serde_saphyr::granit_parser::{ErrorKind, Event, Parser, ScalarStyle, StrInput};

pub use self::write::{
    QuoteStyle, format_block, format_block_with_styles, format_yaml, needs_escape, quote_scalar,
};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::base::limits;
use crate::format::fields::Fields;
use crate::format::frontmatter::keys::is_known_key;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Frontmatter {
    pub fields: Fields,
    /// The offset after the closing `---` line; 0 if there is no frontmatter.
    pub body_start: usize,
    /// The first line of each top-level entry, in the order written.
    lines: Vec<(String, Range<usize>)>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct FrontmatterError {
    pub code: DiagnosticCode,
    pub message: String,
    pub help: &'static str,
    pub span: Range<usize>,
}

/// Parses the frontmatter of `text`, which has LF line endings. Missing frontmatter is not an
/// error.
pub fn parse(text: &str) -> Result<Frontmatter, FrontmatterError> {
    let mut lines =
        iterate_line_ranges(text).skip_while(|line| text[line.clone()].trim().is_empty());
    let Some(opening) = lines.next().filter(|line| is_fence(text[line.clone()].trim_start()))
    else {
        return Ok(Frontmatter::default());
    };
    if text.starts_with("---") {
        return parse_block(text, opening, lines);
    }
    // After whitespace, `---` may be a thematic break. The first keys tell the two apart.
    let following = || text[opening.end..].lines().skip(1).map(str::trim);
    let content = following().skip_while(|line| line.is_empty() || line.starts_with('#'));
    let mut keys = content.take_while(|line| !line.is_empty() && !is_fence(line)).map(parse_key);
    let Some(first_key) = keys.next().flatten() else { return Ok(Frontmatter::default()) };
    // Prose such as `Context: a bug` starts with a capital, and usually follows a blank line.
    let is_lowercase = |key: &str| key.starts_with(|c: char| c.is_ascii_lowercase());
    let is_adjacent = following().next().is_some_and(|line| !line.is_empty());
    let has_known_key = keys
        .flatten()
        .chain([first_key])
        .any(|key| is_known_key(key) && (is_lowercase(key) || is_adjacent));
    if has_known_key {
        parse_block(text, opening, lines)
    } else if is_lowercase(first_key) {
        Ok(parse_block(text, opening, lines).unwrap_or_default())
    } else {
        Ok(Frontmatter::default())
    }
}

/// The identifier before the first colon of `line`.
fn parse_key(line: &str) -> Option<&str> {
    let key = line.split_once(':')?.0.trim_matches(['"', '\'']);
    key.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)).then_some(key)
}

/// `lines` are those after the `opening` fence.
fn parse_block(
    text: &str,
    opening: Range<usize>,
    lines: impl Iterator<Item = Range<usize>>,
) -> ParseResult<Frontmatter> {
    let mut block_lines = Vec::new();
    for line in lines {
        if is_fence(&text[line.clone()]) {
            let body_start = text.len().min(line.end + 1);
            return Ok(Frontmatter { body_start, ..parse_yaml(text, &block_lines, opening)? });
        }
        if line.end - opening.end > limits::FRONTMATTER_BYTES {
            let message = "the frontmatter is larger than the limit of 64 KiB";
            let help = "close it with a `---` line, and move long text into the body";
            return Err(FrontmatterError::new(
                DiagnosticCode::LimitExceeded,
                message,
                help,
                opening,
            ));
        }
        block_lines.push(line);
    }
    let (message, help) =
        ("the frontmatter is never closed", "add a `---` line after its last key");
    Err(FrontmatterError::new(DiagnosticCode::UnclosedFrontmatter, message, help, opening))
}

impl Frontmatter {
    /// The byte range of the line that contains the top-level `key`.
    pub fn find_key_span(&self, key: &str) -> Option<Range<usize>> {
        self.lines.iter().find(|(name, _)| name == key).map(|(_, line)| line.clone())
    }
}

impl FrontmatterError {
    fn new(code: DiagnosticCode, message: &str, help: &'static str, span: Range<usize>) -> Self {
        Self { code, message: message.into(), help, span }
    }

    pub fn to_diagnostic(&self, path: impl ToString, text: &str) -> Diagnostic {
        let location = Location::span(path, text, self.span.clone());
        Diagnostic::error(self.code, &self.message).at(location).help(self.help)
    }
}

fn iterate_line_ranges(text: &str) -> impl Iterator<Item = Range<usize>> {
    let ends = memchr::memchr_iter(b'\n', text.as_bytes()).chain([text.len()]);
    ends.scan(0, |start, end| Some(std::mem::replace(start, end + 1)..end))
}

fn is_fence(line: &str) -> bool {
    line.trim_end() == "---"
}

fn parse_yaml(
    text: &str,
    lines: &[Range<usize>],
    opening: Range<usize>,
) -> ParseResult<Frontmatter> {
    let raw_lines: Vec<_> = lines.iter().map(|line| &text[line.clone()]).collect();
    let yaml = loose::quote_bare_values(&raw_lines);
    let events = Parser::new_from_str(&yaml);
    let mut reader = EventReader { events, lines, line: opening, top_level: Vec::new() };
    let fields = match reader.next_event()? {
        Event::StreamEnd { .. } => Fields::new(),
        first => match reader.read_value(first, 0)? {
            Value::Object(fields) if matches!(reader.next_event()?, Event::StreamEnd { .. }) => {
                fields
            }
            _ => {
                return Err(reader
                    .build_syntax_error("the frontmatter is not a mapping of `key: value` lines"));
            }
        },
    };
    Ok(Frontmatter { fields, body_start: 0, lines: reader.top_level })
}

type ParseResult<T> = Result<T, FrontmatterError>;

struct EventReader<'a> {
    events: Parser<'a, StrInput<'a>>,
    /// Quoting preserves the line count, so YAML line numbers are valid for the original text.
    lines: &'a [Range<usize>],
    /// The line of the latest event.
    line: Range<usize>,
    top_level: Vec<(String, Range<usize>)>,
}

impl<'a> EventReader<'a> {
    /// The next event that carries data, or the end of the stream.
    fn next_event(&mut self) -> ParseResult<Event<'a>> {
        loop {
            let (event, span) = match self.events.next() {
                Some(Ok(found)) => found,
                Some(Err(error)) => {
                    self.set_line(error.marker().line());
                    return Err(match error.kind() {
                        ErrorKind::RecursionLimitExceeded => self.build_nesting_error(),
                        _ => self.build_syntax_error(&format!("invalid YAML: {}", error.info())),
                    });
                }
                None => return Err(self.build_syntax_error("unexpected end of the frontmatter")),
            };
            self.set_line(span.start.line());
            if event.is_alias() || event.anchor_id().is_some() || event.tag().is_some() {
                let message = "frontmatter may not use YAML anchors, aliases or tags";
                return Err(self.build_error(
                    DiagnosticCode::InvalidFrontmatter,
                    message,
                    "replace it with the literal value",
                ));
            }
            let is_end = matches!(
                event,
                Event::StreamEnd { .. } | Event::SequenceEnd { .. } | Event::MappingEnd { .. }
            );
            if is_end || event.is_node() {
                return Ok(event);
            }
        }
    }

    fn read_value(&mut self, first: Event<'a>, depth: usize) -> ParseResult<Value> {
        match first {
            Event::Scalar { value, style: ScalarStyle::Plain { .. }, .. } => {
                Ok(parse_plain_scalar(&value))
            }
            Event::Scalar { value, .. } => Ok(value.into()),
            _ if depth == limits::NESTING_DEPTH => Err(self.build_nesting_error()),
            Event::SequenceStart { .. } => self.read_sequence(depth),
            _ => self.read_mapping(depth),
        }
    }

    fn read_sequence(&mut self, depth: usize) -> ParseResult<Value> {
        let mut items = Vec::new();
        loop {
            match self.next_event()? {
                Event::SequenceEnd { .. } => return Ok(items.into()),
                first => items.push(self.read_value(first, depth + 1)?),
            }
        }
    }

    fn read_mapping(&mut self, depth: usize) -> ParseResult<Value> {
        let mut fields = Fields::new();
        loop {
            let key = match self.next_event()? {
                Event::MappingEnd { .. } => return Ok(fields.into()),
                Event::Scalar { value, .. } => value.into_owned(),
                _ => return Err(self.build_syntax_error("a frontmatter key must be a string")),
            };
            if fields.contains_key(&key) {
                let message = format!("`{key}` is set twice");
                return Err(self.build_error(
                    DiagnosticCode::DuplicateKey,
                    &message,
                    "remove one of the two",
                ));
            }
            if depth == 0 {
                self.top_level.push((key.clone(), self.line.clone()));
            }
            let first = self.next_event()?;
            fields.insert(key, self.read_value(first, depth + 1)?);
        }
    }

    fn set_line(&mut self, number: usize) {
        if let Some(line) = self.lines.get(number.saturating_sub(1)).or(self.lines.last()) {
            self.line = line.clone();
        }
    }

    fn build_nesting_error(&self) -> FrontmatterError {
        let message = "the frontmatter is nested deeper than the limit of 64 levels";
        self.build_error(DiagnosticCode::LimitExceeded, message, "reduce the nesting depth")
    }

    fn build_syntax_error(&self, message: &str) -> FrontmatterError {
        let help = "check the quotes and indentation here, and that `---` closes the frontmatter";
        self.build_error(DiagnosticCode::InvalidFrontmatter, message, help)
    }

    fn build_error(
        &self,
        code: DiagnosticCode,
        message: &str,
        help: &'static str,
    ) -> FrontmatterError {
        FrontmatterError::new(code, message, help, self.line.clone())
    }
}

/// An unquoted value is a number only if it round-trips, so `1.10` and `007` are strings.
fn parse_plain_scalar(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" => true.into(),
        "false" | "False" | "FALSE" => false.into(),
        _ if text.starts_with(|c: char| c.is_ascii_digit() || c == '-') => {
            let number = text.parse::<serde_json::Number>().ok();
            number.filter(|n| n.to_string() == text).map_or_else(|| text.into(), Value::Number)
        }
        _ => text.into(),
    }
}
