//! Text decoding, terminal sanitization and typo suggestions.

use std::borrow::Cow;

/// Decodes UTF-8, or UTF-16 with a BOM, to text with LF line endings. Returns `None` for any other
/// encoding.
pub fn decode(bytes: &[u8]) -> Option<String> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    // A NUL indicates UTF-16 without a BOM, or a binary file.
    (!malformed && !text.contains('\0')).then(|| text.replace("\r\n", "\n"))
}

/// Replaces the characters that could move the cursor, recolour or reorder a terminal's text.
pub fn sanitize_for_terminal(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| {
        (c.is_control() && !matches!(c, '\n' | '\t'))
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if text.contains(is_unsafe) { text.replace(is_unsafe, "\u{fffd}").into() } else { text.into() }
}

/// Joins the words of `text` with single spaces.
pub fn collapse_whitespace(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Formats `count` with the singular or plural of `noun`: "1 rule", "2 rules".
pub fn format_count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The candidate most similar to `input`, if it is similar enough to indicate a typo.
pub fn find_closest_match<'a>(
    input: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let input = input.to_lowercase();
    let similarity = |word: &str| strsim::jaro_winkler(&input, &word.to_lowercase());
    let scored = candidates.into_iter().map(|word| (similarity(word), word));
    let best = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (best.0 > 0.85).then_some(best.1)
}

/// The help text for a typo.
pub fn format_suggestion(suggestion: &str) -> String {
    format!("did you mean `{suggestion}`?")
}

/// [`did_you_mean`] for the [`nearest`] word.
pub fn suggest_closest_match<'a>(
    input: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<String> {
    find_closest_match(input, candidates).map(format_suggestion)
}

/// A file or folder name as a document's name: `API_v2.1` becomes `api-v2-1`.
pub fn normalize_document_name(file_stem: &str) -> String {
    file_stem.to_lowercase().replace(['_', '.', ' '], "-")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decode_normalizes_bom_and_line_endings() {
        assert_eq!(decode(b"\xef\xbb\xbfa\r\nb").unwrap(), "a\nb");
        assert_eq!(decode(b"\xff\xfea\0\r\0\n\0").unwrap(), "a\n");
        assert_eq!(decode(b"caf\xe9"), None);
        assert_eq!(decode(b"a\0b\0"), None);
    }

    #[test]
    fn control_characters_are_replaced() {
        assert_eq!(sanitize_for_terminal("a\x1b[2J\tb\r\n"), "a\u{fffd}[2J\tb\u{fffd}\n");
    }
}
