//! Quotes the unquoted values that YAML would reject or truncate.
//!
//! The result has as many lines as the input, so errors can point into the original.

use serde_json::Value;

use crate::format::glob;

/// Keys whose value is prose, so `[file]` is not a list.
const PROSE_KEYS: [&str; 4] = ["description", "when_to_use", "argument-hint", "argument_hint"];

/// Markers that introduce examples in a description.
const EXAMPLE_MARKERS: [&str; 3] = ["<example", "Example:", "Examples:"];

/// The roles in an example dialogue in a description.
const DIALOGUE_ROLES: [&str; 2] = ["user", "assistant"];

pub(super) fn quote_bare_values(mut lines: &[&str]) -> String {
    let mut yaml = String::new();
    while let [first, rest @ ..] = lines {
        let line = YamlLine::split(first);
        let mut continuation_count = line.count_continuation_lines(rest);
        let replacement = line.find_replacement(&rest[..continuation_count]);
        if let Some(value) = replacement {
            yaml.extend([line.head, &value.to_string(), &"\n".repeat(continuation_count + 1)]);
        } else {
            // Lines below a key without a value are entries of their own.
            continuation_count = if line.value.starts_with('#') { 0 } else { continuation_count };
            yaml.extend(lines[..=continuation_count].iter().flat_map(|line| [line, "\n"]));
        }
        lines = &rest[continuation_count..];
    }
    yaml
}

/// A `key: value` or `- value` line. Any other line has an empty value.
struct YamlLine<'a> {
    /// Everything before the value.
    head: &'a str,
    key: Option<&'a str>,
    /// The column of the key, or of the dash.
    column: usize,
    value: &'a str,
}

impl<'a> YamlLine<'a> {
    fn split(line: &'a str) -> Self {
        let (mut rest, mut dash) = (line.trim_start_matches(' '), None);
        while let Some(item) = rest.strip_prefix("- ") {
            dash = Some(line.len() - rest.len());
            rest = item.trim_start_matches(' ');
        }
        let key = parse_key(rest);
        let (column, value) = match (key, dash) {
            (Some(key), _) => (line.len() - rest.len(), rest[key.len() + 1..].trim_start()),
            (None, Some(dash)) if !is_mapping(rest) => (dash, rest),
            (None, _) => (0, ""),
        };
        Self { head: &line[..line.len() - value.len()], key, column, value: value.trim_end() }
    }

    /// The number of lines in `following_lines` that continue this value.
    fn count_continuation_lines(&self, following_lines: &[&str]) -> usize {
        if self.value.is_empty() {
            return 0;
        }
        let is_multiline = self.head.starts_with("description:") && is_bare(self.value);
        // A description that contains `Examples:` continues across paragraphs and dialogue.
        let has_examples = is_multiline
            && (self.value.ends_with(':')
                || EXAMPLE_MARKERS.iter().any(|marker| self.value.contains(marker)));
        let has_dialogue = has_examples || (is_multiline && has_colon(self.value));
        let mut continuation_count = 0;
        for (index, line) in
            following_lines.iter().enumerate().filter(|(_, l)| !l.trim().is_empty())
        {
            let is_comment = line.trim_start().starts_with('#');
            let is_continuation = match parse_key(line) {
                _ if is_comment && is_bare(self.value) => false,
                _ if line.len() - line.trim_start_matches(' ').len() > self.column => true,
                Some(key) if DIALOGUE_ROLES.contains(&key) => has_dialogue,
                Some(key) => has_examples && key.starts_with(char::is_uppercase),
                None => {
                    has_examples
                        || (is_multiline && index == continuation_count && !has_colon(line))
                }
            };
            if !is_continuation {
                break;
            }
            continuation_count = index + 1;
        }
        continuation_count
    }

    /// The intended value, if YAML would parse a different one.
    fn find_replacement(&self, continuation_lines: &[&str]) -> Option<Value> {
        let is_prose = self.key.is_some_and(|key| PROSE_KEYS.contains(&key));
        let value = strip_comment(self.value);
        let is_text = match self.value.as_bytes().first()? {
            b'#' => !value.is_empty() && continuation_lines.is_empty(),
            b'&' => false,
            b'|' | b'>' => value.contains(|c: char| !"|>+-".contains(c) && !c.is_ascii_digit()),
            b'"' | b'\'' | b'[' | b'{' => {
                let (group, after) = self.value.split_at(find_group_end(self.value)?);
                let is_standalone = after.is_empty() || after.trim_start().starts_with('#');
                if is_standalone && group.starts_with('[') && !is_prose {
                    return parse_bare_list(group);
                }
                let is_bracketed_text = group.starts_with(['[', '{']) && !group.contains(':');
                !is_standalone || (is_bracketed_text && group.len() > 2 && !group.contains('"'))
            }
            b'!' => !value.starts_with("!!"),
            b'*' | b'@' | b'`' | b'%' | b',' | b']' | b'}' => true,
            _ if continuation_lines.is_empty() && !is_prose => {
                has_yaml_syntax(value) && !is_commented_boolean(value)
            }
            // Under any other key, an indented `key: value` is an indentation error, not a
            // continuation.
            _ if !is_prose => has_yaml_syntax(value),
            _ => has_yaml_syntax(value) || !continuation_lines.is_empty(),
        };
        let contains_key = !is_prose && continuation_lines.iter().any(|line| has_colon(line));
        (is_text && !contains_key).then(|| fold_lines(value, continuation_lines).into())
    }
}

fn parse_key(text: &str) -> Option<&str> {
    let end = text.find(|c: char| !c.is_alphanumeric() && !"_-.$".contains(c))?;
    let after = text[end..].strip_prefix(':')?;
    (end > 0 && (after.is_empty() || after.starts_with([' ', '\t']))).then_some(&text[..end])
}

/// Whether a list item is a mapping whose first key is quoted or has spaces.
fn is_mapping(item: &str) -> bool {
    match item.starts_with(['"', '\'', '[', '{']) {
        true => find_group_end(item).is_some_and(|end| item[end..].starts_with(':')),
        false => has_colon(item) && !item.ends_with(')'),
    }
}

fn is_bare(value: &str) -> bool {
    !value.starts_with(['"', '\'', '[', '{', '|', '>', '#', '&'])
}

fn has_colon(text: &str) -> bool {
    text.contains(": ") || text.ends_with(':')
}

fn has_yaml_syntax(value: &str) -> bool {
    has_colon(value) || value.contains(" #") || value.starts_with("- ") || value.starts_with("? ")
}

fn is_commented_boolean(value: &str) -> bool {
    matches!(value.split_once(" #"), Some(("true" | "false", _)))
}

/// A comment's `#` has whitespace on both sides, so `Fix #12 first` has no comment.
fn strip_comment(value: &str) -> &str {
    let is_space = |byte: Option<&u8>| byte.is_none_or(u8::is_ascii_whitespace);
    let bytes = value.as_bytes();
    let is_standalone =
        |index: &usize| is_space(bytes[..*index].last()) && is_space(bytes.get(index + 1));
    memchr::memchr_iter(b'#', bytes)
        .find(is_standalone)
        .map_or(value, |index| value[..index].trim_end())
}

/// The offset after the quote or bracket group that starts `value`, if it closes on this line.
fn find_group_end(value: &str) -> Option<usize> {
    let (mut depth, mut quote, mut previous) = (0usize, None, b',');
    let mut bytes = value.bytes().enumerate().peekable();
    while let Some((index, byte)) = bytes.next() {
        match (quote, byte) {
            (Some(b'"'), b'\\') => drop(bytes.next()),
            (Some(b'\''), b'\'') if bytes.next_if(|(_, next)| *next == b'\'').is_some() => {}
            (Some(open), _) if open == byte => quote = None,
            (None, b'"' | b'\'') if b"[{,:".contains(&previous) => quote = Some(byte),
            (None, b'[' | b'{') => depth += 1,
            (None, b']' | b'}') => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth == 0 && quote.is_none() {
            return Some(index + 1);
        }
        previous = if byte == b' ' { previous } else { byte };
    }
    None
}

/// Parses `[*.ts, src/*.{a,b}]`, whose items YAML would parse as aliases and collections.
fn parse_bare_list(group: &str) -> Option<Value> {
    let inner = group.strip_prefix('[')?.strip_suffix(']')?;
    let items = glob::split_list(inner);
    let is_glob = |item: &&str| {
        item.starts_with(['*', '!', '@']) || (is_bare(item) && item.contains(['{', '[']))
    };
    let is_plain = !inner.contains(['"', '\'']) && !has_colon(inner);
    (is_plain && items.iter().any(is_glob)).then(|| items.into())
}

/// Folds lines as YAML does, except that an unindented line keeps its line break.
fn fold_lines(first: &str, continuation_lines: &[&str]) -> String {
    let mut text = first.to_owned();
    for line in continuation_lines {
        if line.trim().is_empty() || !line.starts_with(' ') {
            text.push('\n');
        } else if !text.ends_with('\n') {
            text.push(' ');
        }
        text.push_str(line.trim());
    }
    text
}
