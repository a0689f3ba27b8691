//! Finds and reinserts comments in JSONC, TOML and YAML. A comment is text after a comment
//! delimiter whose removal leaves the parsed value unchanged, so no format needs its own lexer.

use crate::format::frontmatter;

#[derive(Clone, Debug, PartialEq)]
pub struct ConfigComment {
    /// Includes the delimiters.
    text: String,
    /// The key on the comment's line or, if there is none, on the next line.
    key: String,
}

/// The comments of `text` that `other` does not contain.
pub fn find_missing<T: PartialEq>(
    text: &str,
    other: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Vec<ConfigComment> {
    let Some(value) = parse(text) else { return Vec::new() };
    let (mut comments, mut scanned_end) = (Vec::new(), 0);
    for (start, _) in text.match_indices(['#', '/']) {
        let rest = &text[start..];
        let line_length = || rest.find('\n').unwrap_or(rest.len());
        let length = match rest.as_bytes() {
            _ if start < scanned_end => continue,
            [b'#', ..] | [b'/', b'/', ..] => line_length(),
            [b'/', b'*', ..] if let Some(index) = rest.find("*/") => index + 2,
            _ => continue,
        };
        let (comment, before, after) = (rest[..length].trim_end(), &text[..start], &rest[length..]);
        let is_present = other.lines().any(|line| line.trim_end().ends_with(comment))
            || (comment.starts_with("/*") && other.contains(comment));
        if !is_present && parse(&format!("{before}{after}")).as_ref() == Some(&value) {
            let lines = before.rsplit('\n').take(1).chain(after.lines());
            let key = lines.map(extract_key).find(|key| !key.is_empty()).unwrap_or_default();
            comments.push(ConfigComment { text: comment.into(), key: key.into() });
            scanned_end = start + length;
        }
    }
    comments
}

/// Inserts each comment above the line with its key, or else at the byte `default_offset`.
pub fn insert_all<T: PartialEq>(
    text: &str,
    comments: &[ConfigComment],
    mut default_offset: usize,
    parse: impl Fn(&str) -> Option<T>,
) -> String {
    let value = parse(text);
    let mut text = text.to_owned();
    for comment in comments {
        let mut line_start = 0;
        let above_key = text.split_inclusive('\n').find_map(|line| {
            let (before, after) = text.split_at(line_start);
            line_start += line.len();
            (!comment.key.is_empty() && extract_key(line) == comment.key).then_some(())?;
            let indent = &line[..line.len() - line.trim_start().len()];
            Some(format!("{before}{indent}{}\n{after}", comment.text))
        });
        match above_key.filter(|candidate| parse(candidate) == value) {
            Some(candidate) => text = candidate,
            None => {
                text.insert_str(default_offset, &format!("{}\n", comment.text));
                default_offset += comment.text.len() + 1;
            }
        }
    }
    text
}

/// The comments in the frontmatter of `document` that the frontmatter of `other` does not contain.
pub fn find_missing_in_frontmatter(document: &str, other: &str) -> Vec<ConfigComment> {
    find_missing(split_frontmatter(document).0, split_frontmatter(other).0, parse_fields)
}

/// Adds `comments` to the frontmatter of `document` as YAML comments, except those that it has.
pub fn add_to_frontmatter(document: &str, comments: &[ConfigComment]) -> String {
    if comments.is_empty() {
        return document.to_owned();
    }
    let (header, body) = split_frontmatter(document);
    let mut yaml_comments: Vec<_> = comments.iter().flat_map(convert_to_yaml).collect();
    yaml_comments.retain(|comment| !header.lines().any(|line| line.ends_with(&comment.text)));
    if yaml_comments.is_empty() {
        return document.to_owned();
    }
    let header = if header.is_empty() { "---\n---\n\n" } else { header };
    let opening_end =
        header.len() - header.trim_start().split_once('\n').unwrap_or_default().1.len();
    insert_all(header, &yaml_comments, opening_end, parse_fields) + body
}

fn convert_to_yaml(comment: &ConfigComment) -> impl Iterator<Item = ConfigComment> {
    comment.text.lines().map(|line| ConfigComment {
        text: match line.trim() {
            line if line.starts_with('#') => line.to_owned(),
            line => format!("# {}", line.trim_matches(['/', '*']).trim()).trim_end().to_owned(),
        },
        key: comment.key.clone(),
    })
}

fn split_frontmatter(document: &str) -> (&str, &str) {
    document.split_at(frontmatter::parse(document).map_or(0, |parsed| parsed.body_start))
}

fn parse_fields(header: &str) -> Option<crate::format::fields::Fields> {
    frontmatter::parse(header).ok().map(|parsed| parsed.fields)
}

/// The first key or list item on `line`. Empty for a comment line or a frontmatter fence.
fn extract_key(line: &str) -> &str {
    let key = line.split([':', '=', '#']).next().unwrap_or_default();
    let key = key.split("//").next().unwrap_or_default();
    key.trim_matches(|character: char| character.is_whitespace() || "\",-".contains(character))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_delimiter_inside_a_value_is_not_a_comment() {
        let document = "---\nurl: 'https://a/#b' # Link.\ntext: |\n  # Heading\n---\n# Title\n";
        let comments = find_missing_in_frontmatter(document, "");
        assert_eq!(comments, [ConfigComment { text: "# Link.".into(), key: "url".into() }]);
    }

    #[test]
    fn comments_go_above_their_key_or_to_the_top_in_order() {
        let edited = "---\n# One.\n# Two.\npaths: a\n# Three.\nname: b\n---\n";
        let comments = find_missing_in_frontmatter(edited, "");
        let expected = "---\n# One.\n# Two.\nglobs: a\n# Three.\nname: b\n---\nText.\n";
        assert_eq!(add_to_frontmatter("---\nglobs: a\nname: b\n---\nText.\n", &comments), expected);
        assert_eq!(add_to_frontmatter(expected, &comments), expected);
    }
}
