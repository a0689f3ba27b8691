//! Splits Markdown prose into sentences. Code blocks, block quotes, headings, tables, HTML and
//! `<details>` elements are skipped.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::base::text::collapse_whitespace;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sentence {
    /// On one line, without emphasis or link targets. Code spans keep their backticks.
    pub text: String,
    /// The byte range in the Markdown.
    pub range: Range<usize>,
}

pub fn split_sentences(markdown: &str) -> Vec<Sentence> {
    let mut splitter =
        SentenceSplitter { markdown, found: Vec::new(), text: String::new(), range: None };
    let (mut skipped_depth, mut details_depth) = (0_usize, 0_usize);
    for (event, range) in Parser::new_ext(markdown, Options::ENABLE_TABLES).into_offset_iter() {
        match event {
            Event::Start(tag) if is_skipped(tag.to_end()) => {
                if !matches!(tag, Tag::Image { .. }) {
                    splitter.finish_sentence();
                }
                skipped_depth += 1;
            }
            Event::End(tag) if is_skipped(tag) => skipped_depth -= 1,
            Event::Html(html) | Event::InlineHtml(html) => {
                details_depth += html.matches("<details").count();
                details_depth = details_depth.saturating_sub(html.matches("</details").count());
            }
            _ if skipped_depth + details_depth > 0 => {}
            event => splitter.add_event(&event, range),
        }
    }
    splitter.finish_sentence();
    splitter.found
}

fn is_skipped(tag: TagEnd) -> bool {
    use TagEnd::{BlockQuote, CodeBlock, Heading, Image, Table};
    matches!(tag, BlockQuote(_) | CodeBlock | Heading(_) | Image | Table)
}

struct SentenceSplitter<'a> {
    markdown: &'a str,
    found: Vec<Sentence>,
    text: String,
    range: Option<Range<usize>>,
}

impl SentenceSplitter<'_> {
    fn add_event(&mut self, event: &Event, range: Range<usize>) {
        match event {
            Event::Text(text) if **text == self.markdown[range.clone()] => self.split_text(range),
            Event::Text(text) => self.push_text(text, range),
            Event::Code(_) => self.push_text(&self.markdown[range.clone()], range),
            Event::SoftBreak | Event::HardBreak => self.text.push(' '),
            Event::Start(Tag::Emphasis | Tag::Strong | Tag::Link { .. }) => {
                self.range.get_or_insert(range.start..range.start);
            }
            Event::End(TagEnd::Emphasis | TagEnd::Strong | TagEnd::Link) => {
                if let Some(open) = &mut self.range {
                    open.end = range.end;
                }
            }
            _ => self.finish_sentence(),
        }
    }

    fn split_text(&mut self, range: Range<usize>) {
        let markdown = self.markdown;
        let mut start = range.start;
        for (offset, _) in markdown[range.clone()].match_indices(['.', '!', '?']) {
            let stop = range.start + offset + 1;
            let rest = markdown[stop..].trim_start_matches(['*', '_', ')', '"']);
            let is_abbreviation = ["e.g.", "i.e.", " vs.", " etc."]
                .iter()
                .any(|abbreviation| markdown[..stop].ends_with(abbreviation));
            if rest.chars().next().is_none_or(char::is_whitespace) && !is_abbreviation {
                let end = markdown.len() - rest.len();
                self.push_text(&markdown[start..end.min(range.end)], start..end);
                self.finish_sentence();
                start = end.min(range.end);
            }
        }
        self.push_text(&markdown[start..range.end], start..range.end);
    }

    fn push_text(&mut self, text: &str, range: Range<usize>) {
        self.text.push_str(text);
        if !text.trim().is_empty() {
            let start = range.start + text.len() - text.trim_start().len();
            self.range.get_or_insert(start..start).end = range.end;
        }
    }

    fn finish_sentence(&mut self) {
        let text = collapse_whitespace(&std::mem::take(&mut self.text));
        if let Some(range) = self.range.take().filter(|_| !text.is_empty()) {
            self.found.push(Sentence { text, range });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_sentence_has_its_plain_text_and_byte_range() {
        let markdown = "- **Never call `a. b`.** See [it](x.md), e.g.\n  now. Done\n  - Inner\n";
        let found = split_sentences(markdown);
        let texts: Vec<_> = found.iter().map(|sentence| sentence.text.as_str()).collect();
        assert_eq!(texts, ["Never call `a. b`.", "See it, e.g. now.", "Done", "Inner"]);
        let bytes: Vec<_> = found.iter().map(|found| &markdown[found.range.clone()]).collect();
        assert_eq!(
            bytes,
            ["**Never call `a. b`.**", "See [it](x.md), e.g.\n  now.", "Done", "Inner"]
        );
    }

    #[test]
    fn non_prose_blocks_are_skipped() {
        let markdown = "# Title\n> Quoted.\n\n```\ncode\n```\n<details>\n\nFolded.\n\n</details>\n\n\
                        |a|\n|-|\n|cell|\n\n![picture](x) Mine.";
        let texts: Vec<_> = split_sentences(markdown).into_iter().map(|found| found.text).collect();
        assert_eq!(texts, ["Mine."]);
    }
}
