//! Patches JSON and JSONC, preserving the file's formatting.

use std::collections::HashSet;
use std::ops::Range;

use jsonc_parser::common::Ranged;
use jsonc_parser::tokens::Token;
use jsonc_parser::{CollectOptions, ParseOptions, Scanner, ast};
use serde_json::{Value, json};

use super::ParseError;
use super::changes::{Child, ChildDiff};
use super::json_printer::{JsonPrinter, fits_line, print_inline};

/// JSON with comments and trailing commas. The parser's defaults are more permissive than any
/// agent.
pub const JSONC: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

pub fn is_object(text: &str) -> bool {
    text.trim_start().starts_with('{') && parse_ast(text).is_ok()
}

pub(super) fn parse_value(text: &str) -> Result<Value, ParseError> {
    let Some(root) = parse_ast(text)? else { return Ok(json!({})) };
    reject_duplicate_keys(&root)?;
    Ok(root.into())
}

/// If `is_jsonc` is set, a file without entries gets trailing commas, as Prettier formats it.
pub fn patch(text: &str, old: &Value, new: &Value, is_jsonc: bool) -> Option<String> {
    let Some(root) = parse_ast(text).ok()? else {
        return patch(&format!("{text}{{}}\n"), old, new, is_jsonc);
    };
    let first_child = list_children(&root).first().map(|(span, _)| span.start);
    let unit =
        first_child.map(|offset| get_line_indent(text, offset)).filter(|indent| !indent.is_empty());
    let printer = JsonPrinter { indent_unit: unit.unwrap_or("  "), has_trailing_commas: false };
    let mut patcher = JsonPatcher { text, printer, edits: Vec::new() };
    patcher.printer.has_trailing_commas = list_children(&root)
        .last()
        .map_or(is_jsonc, |(last, _)| patcher.find_comma_after(last).is_some());
    patcher.patch_value(&root, old, new);
    Some(patcher.apply_edits())
}

fn parse_ast(text: &str) -> Result<Option<ast::Value<'_>>, ParseError> {
    let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &JSONC);
    parsed.map(|result| result.value).map_err(|error| {
        ParseError::new(format!("it is not valid JSON ({})", error.kind()), error.range().start)
    })
}

/// Agents differ in which duplicate key they use, so an edit could have no effect.
fn reject_duplicate_keys(node: &ast::Value) -> Result<(), ParseError> {
    let mut seen = HashSet::new();
    for member in node.as_object().into_iter().flat_map(|object| &object.properties) {
        if !seen.insert(member.name.as_str()) {
            return Err(ParseError::new("it has a duplicate key", member.start()));
        }
    }
    list_children(node).iter().try_for_each(|(_, child)| reject_duplicate_keys(child))
}

/// Each child's value, and its span with its key.
fn list_children<'a, 'text>(
    node: &'a ast::Value<'text>,
) -> Vec<(Range<usize>, &'a ast::Value<'text>)> {
    match node {
        ast::Value::Object(object) => {
            object.properties.iter().map(|p| (get_span(p), &p.value)).collect()
        }
        ast::Value::Array(array) => array.elements.iter().map(|e| (get_span(e), e)).collect(),
        _ => Vec::new(),
    }
}

fn get_span(node: &impl Ranged) -> Range<usize> {
    node.start()..node.end()
}

fn get_line_indent(text: &str, offset: usize) -> &str {
    let line = &text[text[..offset].rfind('\n').map_or(0, |newline| newline + 1)..offset];
    &line[..line.len() - line.trim_start().len()]
}

/// The tokens of `text`, each with its byte range.
fn scan_tokens(text: &str) -> impl Iterator<Item = (Token<'_>, Range<usize>)> {
    let mut scanner = Scanner::new(text, &Default::default());
    std::iter::from_fn(move || {
        Some((scanner.scan().ok()??, scanner.token_start()..scanner.token_end()))
    })
}

fn is_comment(token: &Token) -> bool {
    matches!(token, Token::CommentLine(_) | Token::CommentBlock(_))
}

struct JsonPatcher<'a> {
    text: &'a str,
    printer: JsonPrinter<'a>,
    edits: Vec<(Range<usize>, String)>,
}

impl<'a> JsonPatcher<'a> {
    fn patch_value(&mut self, node: &ast::Value, old: &Value, new: &Value) {
        if old == new {
            return;
        }
        let line_start = self.text[..node.start()].rfind('\n').map_or(0, |newline| newline + 1);
        let indent = get_line_indent(self.text, node.start());
        let prefix = &self.text[line_start + indent.len()..node.start()];
        let has_comma = self.find_comma_after(&get_span(node)).is_some();
        let print = |value| self.printer.print_value(value, indent, prefix, has_comma);
        let fits = |line: &str| fits_line(line, indent, prefix, has_comma);
        // A container that is as Prettier formats it stays so, and any other keeps its layout.
        let old_text = &self.text[get_span(node)];
        let is_inline =
            fits(old_text) && print_inline(old, true).is_some_and(|line| line == old_text);
        let is_reprinted = (old.is_array() && print(old) == old_text)
            || (is_inline && !print_inline(new, true).is_some_and(|line| fits(&line)));
        match ChildDiff::compute(old, new).filter(|_| !is_reprinted) {
            Some(changes) => self.patch_container(node, &changes),
            None => self.edits.push((get_span(node), print(new))),
        }
    }

    fn patch_container(&mut self, node: &ast::Value, changes: &ChildDiff) {
        let content_range = node.start() + 1..node.end() - 1;
        let nodes = list_children(node);
        let last_kept = changes.existing.iter().rposition(|(_, new)| new.is_some());
        if last_kept.is_none()
            && changes.added.is_empty()
            && self.find_comments(&content_range).is_empty()
        {
            return self.edits.push((content_range, String::new()));
        }
        let has_trailing_comma =
            nodes.last().map_or(self.printer.has_trailing_commas, |(last, _)| {
                self.find_comma_after(last).is_some()
            });
        let mut is_first = true;
        for (index, ((span, node), ((_, old), new))) in
            nodes.iter().zip(&changes.existing).enumerate()
        {
            match new {
                Some(new) => self.patch_value(node, old, new),
                None => self.remove_child(span, is_first),
            }
            is_first &= new.is_none();
            if Some(index) == last_kept {
                self.set_comma(span, has_trailing_comma || !changes.added.is_empty());
            }
        }
        if !changes.added.is_empty() {
            let child_bounds =
                nodes.first().zip(nodes.last()).map(|(a, b)| (a.0.start, b.0.clone()));
            self.append_children(content_range, child_bounds, &changes.added, has_trailing_comma);
        }
    }

    /// `child_bounds` is the start offset of the first child and the range of the last child.
    fn append_children(
        &mut self,
        content_range: Range<usize>,
        child_bounds: Option<(usize, Range<usize>)>,
        added: &[Child],
        has_trailing_comma: bool,
    ) {
        let text = self.text;
        let outer = get_line_indent(text, content_range.start);
        let has_newline = |gap: Range<usize>| text[gap].contains('\n');
        let indent = match &child_bounds {
            Some((first, last)) if has_newline(content_range.start..*first) => {
                Some(get_line_indent(text, last.start).to_owned())
            }
            Some((_, last)) if !has_newline(last.end..content_range.end) => None,
            _ => Some(format!("{outer}{}", self.printer.indent_unit)),
        };
        let separator = indent.as_ref().map_or(" ".into(), |indent| format!("\n{indent}"));
        let printed = added.iter().enumerate().map(|(index, child)| {
            let has_comma = has_trailing_comma || index + 1 < added.len();
            format!("{separator}{}", self.print_child(*child, indent.as_deref(), has_comma))
        });
        let mut new =
            printed.collect::<Vec<_>>().join(",") + if has_trailing_comma { "," } else { "" };
        let offset = text[..content_range.end].trim_end().len();
        let mut replaced = offset..offset;
        if child_bounds.is_none() && !has_newline(offset..content_range.end) {
            new += &format!("\n{outer}");
            replaced.end = content_range.end;
        }
        self.edits.push((replaced, new));
    }

    /// Removes `child` and its comma, preserving the comments inside it.
    fn remove_child(&mut self, child: &Range<usize>, is_first: bool) {
        let text = self.text;
        let end = self.find_comma_after(child).map_or(child.end, |comma| comma + 1);
        let comments = self.find_comments(&(child.start..end));
        let before = text[..child.start].trim_end().len();
        let after = text.len() - text[end..].trim_start_matches([' ', '\t']).len();
        let ends_line = text[after..].starts_with('\n');
        self.edits.push(if !comments.is_empty() {
            let gap = format!("\n{}", get_line_indent(text, child.start));
            (child.start..after, comments.join(&gap) + if ends_line { "" } else { &gap })
        } else if !ends_line && (is_first || text[before..child.start].contains('\n')) {
            (child.start..after, String::new())
        } else {
            (before..end, String::new())
        });
    }

    fn set_comma(&mut self, child: &Range<usize>, is_required: bool) {
        match self.find_comma_after(child) {
            None if is_required => self.edits.push((child.end..child.end, ",".into())),
            Some(comma) if !is_required => self.edits.push((comma..comma + 1, String::new())),
            _ => {}
        }
    }

    fn find_comma_after(&self, child: &Range<usize>) -> Option<usize> {
        let (token, span) =
            scan_tokens(&self.text[child.end..]).find(|(token, _)| !is_comment(token))?;
        (token == Token::Comma).then_some(child.end + span.start)
    }

    fn find_comments(&self, span: &Range<usize>) -> Vec<&'a str> {
        let text = &self.text[span.clone()];
        scan_tokens(text)
            .filter(|(token, _)| is_comment(token))
            .map(|(_, span)| &text[span])
            .collect()
    }

    /// Prints on one line if `indent` is `None`.
    fn print_child(&self, (key, value): Child, indent: Option<&str>, has_comma: bool) -> String {
        let key = key.map_or(String::new(), |key| format!("{}: ", json!(key)));
        let Some(indent) = indent else { return format!("{key}{value}") };
        let printed = self.printer.print_value(value, indent, &key, has_comma);
        key + &printed
    }

    fn apply_edits(mut self) -> String {
        self.edits.sort_by_key(|(range, _)| range.start);
        let mut patched = String::new();
        let mut consumed_end = 0;
        for (range, new) in &self.edits {
            // Two adjacent removals can overlap in the whitespace between them.
            patched += &self.text[consumed_end..range.start.max(consumed_end)];
            patched += new;
            consumed_end = consumed_end.max(range.end);
        }
        patched + &self.text[consumed_end..]
    }
}
