//! Finds named values in text: `NAME=value`, `"name": "value"`, `Header: value` and `--flag value`.

use std::ops::Range;

use super::names::{NameClass, classify_name};
use super::values::is_word_byte;
use super::{Secret, values};

const SCHEMES: &str = "bearer basic token apikey api-key key bot";
const QUOTES: [char; 2] = ['"', '\''];
/// Bounds the work for each name, so that a scan is linear in the length of its text.
const MAX_VALUE_BYTES: usize = 4096;

#[derive(Default)]
pub struct AssignmentScan {
    pub secrets: Vec<Secret>,
    /// The values of names such as `PROJECT_ID`, in order.
    pub identifiers: Vec<Range<usize>>,
}

struct NamedValue {
    range: Range<usize>,
    is_quoted: bool,
    /// The separator and what follows the value could also be part of a sentence.
    may_be_prose: bool,
}

/// Scans `text` from the byte offset `start`.
pub fn scan_assignments(text: &str, mut start: usize) -> AssignmentScan {
    let (bytes, mut scan) = (text.as_bytes(), AssignmentScan::default());
    let is_name_byte = |byte: &u8| is_word_byte(*byte) || *byte == b'.';
    while let Some(gap) = bytes[start..].iter().position(is_name_byte) {
        let name_start = start + gap;
        start = name_start + bytes[name_start..].iter().take_while(|it| is_name_byte(it)).count();
        let name = &text[name_start..start];
        if let Some(range) = match_attached_password(text, name_start) {
            start = range.end;
            scan.secrets.push(Secret { kind: "a credential", range });
            continue;
        }
        let is_scheme = matches!(name, "Bearer" | "bearer" | "Basic");
        let Some((value_start, may_be_prose)) =
            skip_separator(text, start, is_scheme || name.starts_with('-'))
        else {
            continue;
        };
        let class = match name {
            "-u" | "--user" | "-p" | "-k" | "-t" | "-a" => NameClass::Ambiguous,
            _ if is_scheme => NameClass::Ambiguous,
            _ => classify_name(name),
        };
        if class == NameClass::Other {
            continue;
        }
        let value = read_value(text, value_start, may_be_prose);
        if class == NameClass::Identifier {
            if !text[value.range.clone()].contains([' ', '?']) {
                scan.identifiers.push(value.range);
            }
        } else if let Some(range) = match_credential(text, name, class, &value) {
            start = range.end;
            scan.secrets.push(Secret { kind: "a credential", range });
        }
    }
    scan
}

pub fn contains_mysql_client(text: &str) -> bool {
    text.contains("mysql") || text.contains("mariadb")
}

/// The password in a `-pPASSWORD` argument at the offset `start`, as MySQL's clients take it.
fn match_attached_password(text: &str, start: usize) -> Option<Range<usize>> {
    const CONTEXT_BYTES: usize = 256;
    let before = &text[text.floor_char_boundary(start.saturating_sub(CONTEXT_BYTES))..start];
    if !text[start..].starts_with("-p") || !before.ends_with([' ', '"', '\'']) {
        return None;
    }
    let range = read_value(text, start + 2, false).range;
    let value = &text[range.clone()];
    let command = before.rsplit(['|', ';', '&']).next().unwrap_or_default();
    // Without a client's name, `-print0` and `-pthread` are more likely than a password.
    let is_generated = value.len() >= 8
        && value.contains(|c: char| c.is_ascii_digit())
        && values::count_character_classes(value) == 3
        && !value.contains(['=', ':', '/', '.']);
    let is_secret = (is_generated || contains_mysql_client(command))
        && value.len() >= 4
        && !value.starts_with([',', ']'])
        && !value.contains(' ')
        && !value.bytes().all(|byte| byte.is_ascii_digit() || b":.".contains(&byte))
        && !values::is_placeholder(value);
    is_secret.then_some(range)
}

/// The offset of the value after the name that ends at `name_end`, and whether a sentence could
/// have the same separator. With `is_flag`, the next word or list element is the value.
fn skip_separator(text: &str, name_end: usize, is_flag: bool) -> Option<(usize, bool)> {
    let after_name = &text[name_end..];
    let unquoted = after_name.trim_start_matches('\\').strip_prefix(QUOTES);
    let rest = unquoted.unwrap_or(after_name).trim_start_matches(' ');
    let is_adjacent = rest.len() == after_name.len();
    let (value, may_be_prose) =
        if ["://", "::", "==", "=>", ":?", ":+"].iter().any(|it| rest.starts_with(it)) {
            return None;
        } else if let Some(value) = [":-", ":=", "="].iter().find_map(|it| rest.strip_prefix(it)) {
            // In a shell, `NAME= command` assigns nothing.
            (if is_adjacent { value } else { value.trim_start_matches(' ') }, !is_adjacent)
        } else if let Some(value) = rest.strip_prefix(':') {
            (value.trim_start_matches(' '), true)
        } else if !is_flag {
            return None;
        } else if let Some(element) = rest.strip_prefix(',').filter(|_| unquoted.is_some()) {
            (element.trim_start(), false)
        } else if rest.starts_with(['\n', '\r']) {
            (rest.trim_start().strip_prefix("- ")?, false)
        } else if !is_adjacent && unquoted.is_none() {
            (rest, true)
        } else {
            return None;
        };
    Some((text.len() - value.len(), may_be_prose))
}

fn read_value(text: &str, start: usize, may_be_prose: bool) -> NamedValue {
    let rest = &text[start..text.floor_char_boundary(start + MAX_VALUE_BYTES)];
    let rest = rest.lines().next().unwrap_or_default();
    let escape_length = rest.bytes().take_while(|byte| *byte == b'\\').count();
    if rest[escape_length..].starts_with(QUOTES) {
        let (quote, inner) = rest.split_at(escape_length + 1);
        let is_unescaped = |(index, _): &(usize, &str)| !inner[..*index].ends_with('\\');
        let length = inner.match_indices(quote).find(is_unescaped).map_or(inner.len(), |it| it.0);
        let start = start + quote.len();
        return NamedValue { range: start..start + length, is_quoted: true, may_be_prose: false };
    }
    let scheme_length = rest.len() - strip_scheme(rest).len();
    let is_end = |&(index, character): &(usize, char)| match character {
        // These separate query parameters, connection string fields and commands.
        '&' | ';' => {
            let is_in_name = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
            let next = &rest[index + 1..];
            next.trim_start_matches(is_in_name).starts_with(['=', ' '])
                || !next.starts_with(is_in_name)
        }
        '\\' => rest[index + 1..].starts_with(['n', '"', '\'']),
        _ => character.is_whitespace() || "\"'`".contains(character),
    };
    let end = rest.char_indices().skip_while(|it| it.0 < scheme_length).find(is_end);
    let (value, after) = rest.split_at(end.map_or(rest.len(), |(index, _)| index));
    let is_last = after.trim_start().chars().next().is_none_or(|next| next == '#')
        || after.starts_with(['"', '\'', '\\']);
    let trimmed = match value.contains('{') || value.contains("...") {
        true => value,
        false => value.trim_end_matches([',', '.', ')', '}', '\\']).trim_end_matches(":*"),
    };
    let may_be_prose = may_be_prose && (!is_last || value.ends_with([',', '.']));
    NamedValue { range: start..start + trimmed.len(), is_quoted: false, may_be_prose }
}

fn strip_scheme(value: &str) -> &str {
    let parts = value.split_once(' ').filter(|(scheme, _)| values::is_listed(SCHEMES, scheme));
    parts.map_or(value, |(_, credential)| credential)
}

/// The part of `value` that is a secret.
fn match_credential(
    text: &str,
    name: &str,
    class: NameClass,
    value: &NamedValue,
) -> Option<Range<usize>> {
    let start = value.range.start;
    if class == NameClass::Mnemonic
        && let Some(length) = values::measure_mnemonic(&text[start..])
    {
        return Some(start..start + length);
    }
    let (mut literal, mut end) = (strip_scheme(&text[value.range.clone()]), value.range.end);
    // The default in `${TOKEN:-x}` is as literal as any value.
    let reference = literal.strip_prefix("${").and_then(|inner| inner.strip_suffix('}'));
    if let Some((_, default)) = reference.and_then(|inner| inner.split_once(":-")) {
        (literal, end) = (default, end - 1);
    }
    let is_user = matches!(name, "-u" | "--user");
    if is_user {
        literal = literal.split_once(':')?.1;
    }
    let is_excluded = literal.starts_with("--")
        || values::is_placeholder(literal)
        || values::is_location(literal)
        || (class != NameClass::Password && values::is_provider_name(literal))
        || (!value.is_quoted && (values::is_code(literal) || is_variable(literal)));
    let is_one_word = !literal.contains(' ');
    let has_digit = literal.contains(|c: char| c.is_ascii_digit());
    let is_mixed = has_digit && values::count_character_classes(literal) >= 2;
    let is_definite = !value.may_be_prose || values::is_random(literal, 8);
    let is_secret = match class {
        _ if is_excluded => false,
        NameClass::Password => {
            // In lowercase, a name with a phrase is more often a description than a passphrase.
            let allows_spaces = name.starts_with('-') || !name.contains(char::is_lowercase);
            literal.len() >= 4 && is_definite && (is_one_word || allows_spaces)
        }
        NameClass::Credential if !is_one_word => {
            literal.contains('=') && literal.split([' ', '=']).any(|it| values::is_random(it, 8))
        }
        NameClass::Credential => literal.len() >= 8 && is_definite,
        _ if is_user => literal.len() >= 4 && !literal.bytes().all(|byte| byte.is_ascii_digit()),
        // A short flag may also give a tag or a port mapping.
        _ if name.len() == 2 && literal.contains([':', '/', '.']) => false,
        _ => is_one_word && values::is_random(literal, if is_mixed { 8 } else { 20 }),
    };
    is_secret.then(|| end - literal.len()..end)
}

/// Whether `value` names a credential itself, as in `Client(api_key=openai_key)`.
fn is_variable(value: &str) -> bool {
    let is_identifier = value.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_');
    is_identifier
        && value.contains('_')
        && !matches!(classify_name(value), NameClass::Other | NameClass::Identifier)
}
