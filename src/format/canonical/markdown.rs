//! The canonical form of Markdown, block by block.
//!
//! A block's canonical text does not depend on its siblings, so each source's part of a joined
//! file has the same blocks alone as in that file.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd};

use super::{BOM, CanonicalBlock, canonicalize_yaml};
use crate::base::text::collapse_whitespace;

pub fn parse_blocks(text: &str) -> Vec<CanonicalBlock> {
    let mut builder = BlockBuilder { text, ..BlockBuilder::default() };
    let content = text.strip_prefix(BOM).unwrap_or(text);
    let mut body = content;
    if let Some((yaml, rest)) = split_frontmatter(content) {
        // Formatters leave invalid YAML, such as an unquoted `**/*.ts`, unchanged.
        let fields = canonicalize_yaml(yaml).unwrap_or_else(|| trim_line_ends(yaml));
        builder
            .blocks
            .push(CanonicalBlock { line_start: 0, canonical_text: format!("---{fields}") });
        body = rest;
    }
    let body_start = text.len() - body.len();
    builder.consumed_end = body_start;
    let options = Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES | Options::ENABLE_TASKLISTS;
    for (event, range) in Parser::new_ext(body, options).into_offset_iter() {
        builder.add_event(event, body_start + range.start..body_start + range.end);
    }
    builder.add_link_definitions(text.len());
    builder.blocks
}

#[derive(Default)]
struct BlockBuilder<'a> {
    text: &'a str,
    blocks: Vec<CanonicalBlock>,
    /// The end of the input that `blocks` account for.
    consumed_end: usize,
    /// The offset at which the last block starts.
    previous_offset: usize,
    /// The kind of each enclosing list, item, quote or footnote.
    containers: String,
    /// Whether the last block accepts inline content.
    is_block_open: bool,
    has_pending_space: bool,
    /// The end of the last text event.
    text_end: usize,
    /// The content of the code or HTML block that is being read.
    literal: Option<String>,
    /// The text that ends each open link or image.
    link_suffixes: Vec<String>,
}

impl BlockBuilder<'_> {
    fn add_event(&mut self, event: Event, range: Range<usize>) {
        match event {
            Event::Start(Tag::List(first_number)) => {
                if let Some(number) = first_number {
                    self.open_block(range.start, &format!("list {number}"));
                }
                self.enter_container(if first_number.is_some() { '1' } else { '-' });
            }
            Event::Start(Tag::Item) => {
                // Prettier alternates `-` and `*`. A `+` can contrast with a `-`, as in a diff.
                let is_plus = self.text[range.start..].trim_start().starts_with('+');
                self.open_container(range.start, if is_plus { "item +" } else { "item" }, ' ');
            }
            Event::Start(Tag::BlockQuote(_)) => self.open_container(range.start, "quote", '>'),
            Event::Start(Tag::FootnoteDefinition(label)) => {
                self.open_container(range.start, &format!("footnote {label}"), '^');
                self.consumed_end = range.start + 1;
            }
            Event::End(
                TagEnd::List(_) | TagEnd::Item | TagEnd::BlockQuote(_) | TagEnd::FootnoteDefinition,
            ) => {
                self.containers.pop();
                self.is_block_open = false;
            }
            Event::Start(Tag::Paragraph) => self.open_block(range.start, ""),
            Event::Start(Tag::Heading { level, .. }) => {
                self.open_block(range.start, &level.to_string());
            }
            Event::Start(Tag::Table(alignments)) => {
                self.open_block(range.start, &format!("table {alignments:?}"));
            }
            Event::Start(Tag::CodeBlock(kind)) => {
                let info = match kind {
                    CodeBlockKind::Fenced(info) => collapse_whitespace(&info),
                    CodeBlockKind::Indented => String::new(),
                };
                self.open_block(range.start, &format!("code {info}"));
                self.literal = Some(String::new());
            }
            Event::Start(Tag::HtmlBlock) => {
                self.open_block(range.start, "html");
                self.literal = Some(String::new());
            }
            Event::Rule => {
                self.open_block(range.start, "rule");
                self.close_block(range.end);
            }
            Event::End(TagEnd::CodeBlock | TagEnd::HtmlBlock) => {
                let content = self.literal.take().unwrap_or_default();
                self.push_markup(&trim_line_ends(&content));
                self.close_block(range.end);
            }
            Event::End(TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::Table) => {
                self.close_block(range.end);
            }
            Event::Start(Tag::TableHead | Tag::TableRow) => self.consumed_end = range.start,
            Event::End(TagEnd::TableHead | TagEnd::TableRow) => {
                // The parser drops the cells past the header's column count.
                let excess = self.text.get(self.consumed_end..range.end).unwrap_or_default();
                self.push_markup(&format!(
                    "row {}",
                    collapse_whitespace(excess).trim_matches(['|', ' '])
                ));
            }
            Event::Text(content) | Event::Html(content) if self.literal.is_some() => {
                self.literal.iter_mut().for_each(|literal| *literal += &content);
            }
            inline => self.add_inline_event(inline, range),
        }
    }

    fn add_inline_event(&mut self, event: Event, range: Range<usize>) {
        // The items of a tight list have no paragraph events.
        if !self.is_block_open {
            self.open_block(range.start, "");
        }
        self.consumed_end = self.consumed_end.max(range.end);
        let (before, source) = (&self.text[..range.start], &self.text[range.clone()]);
        match event {
            Event::Text(_) => {
                // The range of an escaped character omits its backslash.
                if before.ends_with('\\') && self.text_end != range.start {
                    self.push_words("\\");
                }
                self.push_words(source);
                self.text_end = range.end;
            }
            Event::HardBreak if source.starts_with('\\') => self.push_words("\\ "),
            Event::SoftBreak | Event::HardBreak => self.has_pending_space = true,
            Event::Code(content) => self.push_markup(&format!("`{content}")),
            Event::InlineHtml(content) => self.push_markup(&collapse_whitespace(&content)),
            Event::FootnoteReference(label) => self.push_words(&format!("[^{label}]")),
            Event::TaskListMarker(is_checked) => self.push_markup(&format!("task {is_checked}")),
            Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis) => {
                let is_prose = is_prose_emphasis(before, source, &self.text[range.end..]);
                self.push_markup(if is_prose { "emphasis" } else { &source[..1] });
            }
            // `__init__` and `**init**` are different names.
            Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) => {
                self.push_markup(&source[..2])
            }
            Event::End(TagEnd::TableCell) => self.push_markup("|"),
            Event::Start(
                ref tag @ (Tag::Link { link_type, ref dest_url, ref title, ref id }
                | Tag::Image { link_type, ref dest_url, ref title, ref id }),
            ) => {
                self.push_words(if matches!(tag, Tag::Image { .. }) { "![" } else { "[" });
                // A reference must give the same text whether or not its definition is in `text`.
                self.link_suffixes.push(match link_type {
                    LinkType::Reference => format!("][{id}]"),
                    LinkType::Collapsed => "][]".into(),
                    LinkType::Shortcut => "]".into(),
                    // The parser has resolved the escapes in `dest_url` and `title`.
                    _ => format!("]\0{dest_url}\0{title}\0{}\0", source.matches('\\').count()),
                });
            }
            Event::End(TagEnd::Link | TagEnd::Image) => {
                let suffix = self.link_suffixes.pop().unwrap_or_default();
                self.push_words(&suffix);
            }
            _ => {}
        }
    }

    fn open_container(&mut self, offset: usize, label: &str, kind: char) {
        self.open_block(offset, label);
        self.enter_container(kind);
    }

    fn enter_container(&mut self, kind: char) {
        self.containers.push(kind);
        self.is_block_open = false;
    }

    fn open_block(&mut self, offset: usize, label: &str) {
        self.add_link_definitions(offset);
        self.push_block(offset, format!("{}\0{label}\0", self.containers));
        (self.is_block_open, self.has_pending_space) = (true, false);
    }

    fn close_block(&mut self, end: usize) {
        self.consumed_end = self.consumed_end.max(end);
        self.is_block_open = false;
    }

    /// Adds a block for the link definitions before `end`, for which the parser emits no events.
    fn add_link_definitions(&mut self, end: usize) {
        let skipped = self.text.get(self.consumed_end..end).unwrap_or_default();
        if let Some(offset) = skipped.find('[') {
            let definitions = collapse_whitespace(&skipped[offset..]).replace('\'', "\"");
            self.push_block(self.consumed_end + offset, definitions);
        }
        self.consumed_end = self.consumed_end.max(end);
    }

    fn push_block(&mut self, offset: usize, canonical_text: String) {
        // The range of a nested list item can start at the end of the previous line.
        let offset = self.text.len() - self.text[offset..].trim_ascii_start().len();
        // A bounded search keeps deeply nested containers on one line from taking quadratic time.
        let previous_start = self.blocks.last().map_or(0, |block| block.line_start);
        let search_start = self.previous_offset.min(offset);
        let newline = self.text[search_start..offset].rfind('\n');
        let line_start = newline.map_or(previous_start, |index| search_start + index + 1);
        self.previous_offset = offset;
        self.blocks.push(CanonicalBlock { line_start, canonical_text });
    }

    /// Appends `markup`, delimited so that no literal text gives the same result.
    fn push_markup(&mut self, markup: &str) {
        self.push_words("\0");
        if let Some(block) = self.blocks.last_mut() {
            block.canonical_text.extend([markup, "\0"]);
        }
    }

    /// Appends `content` with each run of whitespace collapsed.
    fn push_words(&mut self, content: &str) {
        let Some(CanonicalBlock { canonical_text, .. }) = self.blocks.last_mut() else { return };
        for character in content.chars() {
            if character.is_ascii_whitespace() {
                self.has_pending_space = true;
                continue;
            }
            // Formatters can wrap a line between two CJK characters, where there was no space.
            if std::mem::take(&mut self.has_pending_space)
                && !(is_cjk(character) && canonical_text.ends_with(is_cjk))
            {
                canonical_text.push(' ');
            }
            canonical_text.push(character);
        }
    }
}

/// The YAML between the two `---` lines, and the text after them.
fn split_frontmatter(text: &str) -> Option<(&str, &str)> {
    let mut lines = text.split_inclusive('\n');
    let yaml_start = lines.next().filter(|line| line.trim_end() == "---")?.len();
    let mut yaml_end = yaml_start;
    for line in lines {
        if line.trim_end() == "---" {
            return Some((&text[yaml_start..yaml_end], &text[yaml_end + line.len()..]));
        }
        yaml_end += line.len();
    }
    None
}

/// Whether `source` emphasizes whole words. In `src/*/a/*`, the delimiters are part of a glob.
fn is_prose_emphasis(before: &str, source: &str, after: &str) -> bool {
    let is_outside_word = |character: char| !character.is_alphanumeric() && character != '/';
    let is_sentence_end = |rest: &str| !rest.starts_with(char::is_alphanumeric);
    before.chars().next_back().is_none_or(|previous| is_outside_word(previous) && previous != '.')
        && after.chars().next().is_none_or(is_outside_word)
        && after.strip_prefix('.').is_none_or(is_sentence_end)
        && !source[1..].starts_with(['.', '/'])
}

fn trim_line_ends(text: &str) -> String {
    text.trim_end().lines().map(str::trim_end).collect::<Vec<_>>().join("\n")
}

fn is_cjk(character: char) -> bool {
    matches!(character, '\u{2e80}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{ff00}'..='\u{ffef}')
}
