//! Finds code, links, `@word`s and sections in Markdown. It gives byte ranges into the original
//! text, and never renders it.

use std::ops::Range;

use memchr::{memchr, memchr_iter, memmem};
use pulldown_cmark::{Event, HeadingLevel, LinkType, Options, Parser, Tag, TagEnd};

/// A `##` section, or the text before the first one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MarkdownSection {
    /// The heading's words; `None` for the text before the first heading.
    pub heading: Option<String>,
    /// From the heading's line to the next section.
    pub range: Range<usize>,
}

/// Code spans and code blocks, in order.
pub fn find_code_ranges(text: &str) -> Vec<Range<usize>> {
    let is_code = |event: &Event| matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_)));
    create_parser(text)
        .into_offset_iter()
        .filter(|(event, _)| is_code(event))
        .map(|(_, offset)| offset)
        .collect()
}

/// Whether `offset` lies in one of `ranges`, which are in order and do not overlap.
pub fn is_within(ranges: &[Range<usize>], offset: usize) -> bool {
    let next = ranges.partition_point(|range| range.end <= offset);
    ranges.get(next).is_some_and(|range| range.contains(&offset))
}

/// Each `@word` outside code that starts the text or follows whitespace. A range includes the
/// `@` and excludes trailing punctuation.
pub fn find_at_mentions(text: &str) -> Vec<Range<usize>> {
    let find_word = |offset: usize| {
        let starts_word = text[..offset].chars().next_back().is_none_or(char::is_whitespace);
        let rest = starts_word.then(|| &text[offset + 1..])?;
        let word =
            rest.split(|c: char| c.is_whitespace() || "`，。、；：！？（）".contains(c)).next()?;
        let word = word.trim_end_matches(|c| ".,;:!?)]}>\"'*".contains(c));
        (!word.is_empty()).then(|| offset..offset + 1 + word.len())
    };
    let mut found: Vec<_> = memchr_iter(b'@', text.as_bytes()).filter_map(find_word).collect();
    if !found.is_empty() {
        let code = find_code_ranges(text);
        found.retain(|handle| !is_within(&code, handle.start));
    }
    found
}

/// Each word of the single `line`, outside code spans and inline links, that Markdown could read
/// as emphasis, HTML, an escape or a bare URL. A range excludes surrounding punctuation.
pub fn find_markup_words(line: &str) -> Vec<Range<usize>> {
    let is_markup = |word: &&str| {
        let is_email =
            word.split_once('@').is_some_and(|(user, host)| !user.is_empty() && host.contains('.'));
        let has_edge_underscore = word
            .split(|character: char| !character.is_alphanumeric() && character != '_')
            .any(|part| part.starts_with('_') || part.ends_with('_'));
        is_email
            || has_edge_underscore
            || (word.len() > 1 && word.contains(['*', '<', '\\']))
            || ["://", "www.", "~~", "]["].iter().any(|pattern| word.contains(pattern))
    };
    let words = line.split(' ').map(|word| {
        word.trim_start_matches(['(', '"', '\''])
            .trim_end_matches(['.', ',', ';', ':', ')', '"', '\''])
    });
    let offset_of = |word: &str| word.as_ptr().addr() - line.as_ptr().addr();
    let mut found: Vec<_> =
        words.filter(is_markup).map(|word| offset_of(word)..offset_of(word) + word.len()).collect();
    if !found.is_empty() {
        let is_protected =
            |event: &Event| matches!(event, Event::Code(_) | Event::Start(Tag::Link { .. }));
        let events =
            create_parser(line).into_offset_iter().filter(|(event, _)| is_protected(event));
        for (_, protected) in events {
            found.retain(|word| word.end <= protected.start || protected.end <= word.start);
        }
    }
    found
}

/// The destination of each link, image and link definition, as written and without any angle
/// brackets, in order. One that contains backslash escapes or entities is skipped.
pub fn find_link_destinations(text: &str) -> Vec<Range<usize>> {
    let bytes = text.as_bytes();
    if !memchr_iter(b']', bytes).any(|offset| matches!(bytes.get(offset + 1), Some(b'(' | b':'))) {
        return Vec::new();
    }
    let events = create_parser(text).into_offset_iter();
    let definitions = events.reference_definitions().iter();
    let mut found: Vec<_> = definitions
        .filter_map(|(_, link)| find_destination(text, link.span.clone(), "]:", &link.dest))
        .collect();
    for (event, range) in events {
        if let Event::Start(
            Tag::Link { link_type: LinkType::Inline, dest_url, .. }
            | Tag::Image { link_type: LinkType::Inline, dest_url, .. },
        ) = event
        {
            found.extend(find_destination(text, range, "](", &dest_url));
        }
    }
    found.sort_by_key(|range| range.start);
    found.dedup();
    found
}

/// Splits `text` at its top-level `##` headings. Blank text before the first is not a section.
pub fn split_sections(text: &str) -> Vec<MarkdownSection> {
    let mut sections = vec![MarkdownSection { heading: None, range: 0..text.len() }];
    for (start, heading) in find_h2_headings(text) {
        let start = text[..start].rfind('\n').map_or(0, |offset| offset + 1);
        if let Some(previous) = sections.last_mut() {
            previous.range.end = start;
        }
        sections.push(MarkdownSection { heading: Some(heading), range: start..text.len() });
    }
    sections.retain(|section| !text[section.range.clone()].trim().is_empty());
    sections
}

fn create_parser(text: &str) -> Parser<'_> {
    // Without this, `[^1]: note` would be read as a link definition.
    Parser::new_ext(text, Options::ENABLE_FOOTNOTES)
}

/// Searches from the end, since a link's own text may hold an image.
fn find_destination(
    text: &str,
    link: Range<usize>,
    opener: &str,
    url: &str,
) -> Option<Range<usize>> {
    text[link.clone()].rmatch_indices(opener).find_map(|(offset, _)| {
        let rest = text[link.start + offset + opener.len()..].trim_start();
        let rest = rest.strip_prefix('<').unwrap_or(rest);
        let start = text.len() - rest.len();
        (!url.is_empty() && rest.starts_with(url)).then(|| start..start + url.len())
    })
}

fn find_h2_headings(text: &str) -> Vec<(usize, String)> {
    let bytes = text.as_bytes();
    if memchr(b'#', bytes).is_none() && memmem::find(bytes, b"\n-").is_none() {
        return Vec::new();
    }
    let (mut headings, mut depth, mut open) = (Vec::new(), 0, None);
    for (event, range) in create_parser(text).into_offset_iter() {
        match (event, &mut open) {
            (Event::Start(tag), _) => {
                if depth == 0 && matches!(tag, Tag::Heading { level: HeadingLevel::H2, .. }) {
                    open = Some((range.start, String::new()));
                }
                depth += 1;
            }
            (Event::End(tag), _) => {
                depth -= 1;
                headings.extend(open.take_if(|_| matches!(tag, TagEnd::Heading(_))));
            }
            (Event::Text(words) | Event::Code(words) | Event::InlineHtml(words), Some(heading)) => {
                heading.1.push_str(&words);
            }
            (Event::SoftBreak, Some(heading)) => heading.1.push(' '),
            _ => {}
        }
    }
    headings
}

/// `text` as a code span whose delimiter is longer than any run of backticks in it.
pub fn format_code_span(text: &str) -> String {
    let delimiter = "`".repeat(count_longest_backtick_run(text) + 1);
    let padding = if delimiter.len() > 1 { " " } else { "" };
    format!("{delimiter}{padding}{text}{padding}{delimiter}")
}

pub fn count_longest_backtick_run(text: &str) -> usize {
    text.split(|character| character != '`').map(str::len).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find_substrings(text: &str, find: fn(&str) -> Vec<Range<usize>>) -> Vec<&str> {
        find(text).into_iter().map(|range| &text[range]).collect()
    }

    #[test]
    fn handles_are_words_outside_code() {
        let text = "@a.md, me@x.org and @acme/ui. ` @no` @\n\n```\n@no\n```\n见 @b/c.md。好";
        assert_eq!(find_substrings(text, find_at_mentions), ["@a.md", "@acme/ui", "@b/c.md"]);
    }

    #[test]
    fn markup_words_are_found_outside_code_and_links() {
        let line = "(**/*.ts), __init__.py a_b 2 * 3 Vec<T> `*x*` [y](https://a.b) https://a.b.";
        assert_eq!(
            find_substrings(line, find_markup_words),
            ["**/*.ts", "__init__.py", "Vec<T>", "https://a.b"]
        );
    }

    #[test]
    fn links_are_found_in_every_syntax() {
        let text =
            "[a.md](a.md#x \"t\") [![i](i.png)](<b c.md>) `[n](no.md)` [r]\n\n[r]: ../r.md\n";
        assert_eq!(
            find_substrings(text, find_link_destinations),
            ["a.md#x", "i.png", "b c.md", "../r.md"]
        );
    }

    #[test]
    fn only_top_level_headings_start_sections() {
        let text = "# T\n\n## One `x`\n```\n## no\n```\n> ## no\n\n### Sub\nTwo\n---\nend";
        let sections = split_sections(text);
        let headings: Vec<_> = sections.iter().map(|s| s.heading.as_deref()).collect();
        assert_eq!(headings, [None, Some("One x"), Some("Two")]);
        assert_eq!(sections.iter().map(|s| &text[s.range.clone()]).collect::<String>(), text);
    }
}
