//! Finds and masks literal secrets. It reports their location and kind, never their value.
//!
//! One scanner reads every syntax as text, so a value that is flagged in a setting is also found
//! in the JSON, TOML, YAML or command line that prints the setting.

mod assignments;
mod formats;
mod names;
#[cfg(test)]
mod tests;
mod values;

use std::borrow::Cow;
use std::ops::Range;

use serde_json::{Value, json};

const MASK: &str = "***";
/// The shortest value that counts in prose, where short ones are mostly examples.
const MIN_PROSE_LENGTH: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Secret {
    /// With its article, such as "a GitHub token".
    pub kind: &'static str,
    pub range: Range<usize>,
}

/// The secrets in prose or code, in order: known formats, and random values of a credential's name.
pub fn find_in_text(text: &str) -> Vec<Secret> {
    let is_random =
        |secret: &Secret, length| values::is_random(&text[secret.range.clone()], length);
    let mut secrets: Vec<_> = formats::find_private_keys(text).collect();
    secrets.extend(formats::find_url_credentials(text).filter(|secret| is_random(secret, 8)));
    secrets.extend(formats::find_dsn_passwords(text).filter(|secret| is_random(secret, 8)));
    let mut line_end = 0;
    for word in values::find_long_words(text, MIN_PROSE_LENGTH) {
        secrets.extend(formats::match_token(text, word.clone()));
        if word.start >= line_end && values::is_random(&text[word.clone()], MIN_PROSE_LENGTH) {
            let line_start = text[..word.start].rfind('\n').map_or(0, |index| index + 1);
            line_end = text[word.end..].find('\n').map_or(text.len(), |index| word.end + index);
            let named =
                assignments::scan_assignments(&text[..line_end], line_start).secrets.into_iter();
            secrets.extend(named.filter(|secret| is_random(secret, MIN_PROSE_LENGTH)));
        }
    }
    merge_overlaps(secrets)
}

/// The kind of secret in a setting, such as an MCP server's variable, header or URL.
/// A reference (`${TOKEN}`) or a placeholder (`<your key>`) is none.
pub fn classify_value(name: &str, value: &str) -> Option<&'static str> {
    find_all(&json!({ name: value }).to_string()).first().map(|secret| secret.kind)
}

/// The key path (`env.TOKEN`) and kind of each secret in `settings`, such as one MCP server.
pub fn find_in_settings(settings: &Value) -> Vec<(String, &'static str)> {
    let mut secrets = Vec::new();
    collect_secrets(settings, "", "", &mut secrets);
    secrets
}

/// Replaces every value that [`in_text`] or [`in_settings`] flags. The line count is unchanged.
pub fn mask_secrets(text: &str) -> Cow<'_, str> {
    replace_secrets(text, &find_all(text))
}

/// Replaces only what [`in_text`] flags, for instructions whose examples must stay intact.
pub fn mask_prose(text: &str) -> Cow<'_, str> {
    replace_secrets(text, &find_in_text(text))
}

/// Applies `mask_string` to every string in `value`.
pub fn mask_strings(value: &mut Value, mask_string: fn(&str) -> Cow<'_, str>) {
    match value {
        Value::String(text) => {
            if let Cow::Owned(masked) = mask_string(text) {
                *text = masked;
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| mask_strings(item, mask_string)),
        Value::Object(fields) => fields.values_mut().for_each(|it| mask_strings(it, mask_string)),
        _ => {}
    }
}

/// `text[range]` with one `*` for each byte of a secret, so that offsets into it stay valid.
pub fn mask_range(text: &str, range: Range<usize>) -> String {
    // The name of a value, or the header of a private key, may precede `range`.
    const CONTEXT_BYTES: usize = 4096;
    let start = text.floor_char_boundary(range.start.saturating_sub(CONTEXT_BYTES));
    let end = text.floor_char_boundary(range.end + CONTEXT_BYTES);
    let mut window = text[start..end].to_owned();
    for secret in find_all(&window) {
        window.replace_range(secret.range.clone(), &"*".repeat(secret.range.len()));
    }
    window[range.start - start..range.end - start].to_owned()
}

/// Every secret in `text`, which may hold settings in any syntax.
fn find_all(text: &str) -> Vec<Secret> {
    let assignments::AssignmentScan { secrets: named, identifiers } =
        assignments::scan_assignments(text, 0);
    let mut secrets: Vec<_> = formats::find_private_keys(text).collect();
    let words: Vec<_> = values::find_long_words(text, MIN_PROSE_LENGTH).collect();
    secrets.extend(words.iter().filter_map(|word| formats::match_token(text, word.clone())));
    secrets.extend(formats::find_url_credentials(text).chain(named));
    secrets.extend(formats::find_dsn_passwords(text));
    let is_identifier = |word: &Range<usize>| {
        let index = identifiers.partition_point(|identifier| identifier.end < word.end);
        identifiers.get(index).is_some_and(|identifier| identifier.start <= word.start)
    };
    let unnamed = words.into_iter().filter(|word| !is_identifier(word));
    let mut previous_end = 0;
    for word in unnamed {
        if word.start >= previous_end
            && let Some(secret) = formats::match_high_entropy(text, word)
        {
            previous_end = secret.range.end;
            secrets.push(secret);
        }
    }
    merge_overlaps(secrets)
}

/// Of overlapping secrets, the one that comes first in `secrets` gives the kind.
fn merge_overlaps(secrets: Vec<Secret>) -> Vec<Secret> {
    let mut ranked: Vec<_> = secrets.into_iter().enumerate().collect();
    ranked.sort_by_key(|(_, secret)| secret.range.start);
    ranked.dedup_by(|(later_rank, later), (rank, earlier)| {
        let overlaps = later.range.start < earlier.range.end;
        if overlaps {
            earlier.range.end = earlier.range.end.max(later.range.end);
            if later_rank < rank {
                (*rank, earlier.kind) = (*later_rank, later.kind);
            }
        }
        overlaps
    });
    ranked.into_iter().map(|(_, secret)| secret).collect()
}

fn replace_secrets<'a>(text: &'a str, secrets: &[Secret]) -> Cow<'a, str> {
    if secrets.is_empty() {
        return text.into();
    }
    let (mut masked, mut offset) = (String::new(), 0);
    for Secret { range, .. } in secrets {
        masked.extend([&text[offset..range.start], MASK]);
        let value = text[range.clone()].replace("\r\n", "\n");
        let line_ends = value.matches(['\r', '\n']);
        masked.extend(line_ends.flat_map(|line_end| [line_end, MASK]));
        offset = range.end;
    }
    (masked + &text[offset..]).into()
}

/// `name` is the key or flag before `value`. For a list of arguments, it is the program.
fn collect_secrets(
    value: &Value,
    path: &str,
    name: &str,
    secrets: &mut Vec<(String, &'static str)>,
) {
    match value {
        Value::String(text) => {
            secrets.extend(classify_value(name, text).map(|kind| (path.into(), kind)))
        }
        Value::Object(fields) => {
            for (key, value) in fields {
                let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
                let program = fields.get("command").and_then(Value::as_str);
                let name = program.filter(|_| value.is_array()).unwrap_or(key);
                collect_secrets(value, &mask_secrets(&path), name, secrets);
            }
        }
        Value::Array(items) => {
            let (mut flag, mut is_mysql) = ("", assignments::contains_mysql_client(name));
            for (index, item) in items.iter().enumerate() {
                let (path, text) = (format!("{path}[{index}]"), item.as_str().unwrap_or_default());
                match is_mysql && text.starts_with("-p") {
                    true => collect_secrets(&format!("mysql {text}").into(), &path, flag, secrets),
                    false => collect_secrets(item, &path, flag, secrets),
                }
                is_mysql |= assignments::contains_mysql_client(text);
                let is_flag = |text: &&str| text.starts_with('-') && !text.contains(['=', ' ']);
                flag = item.as_str().filter(is_flag).unwrap_or_default();
            }
        }
        _ => {}
    }
}
