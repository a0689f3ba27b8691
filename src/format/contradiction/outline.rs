//! Finds the headings and lead-in lines that qualify the sentences under them.

use std::ops::Range;

use super::{NEGATIONS, split_words};
use crate::format::markdown::{find_code_ranges, is_within};

/// Words in a heading or lead-in that make the sentences under it conditional or negated.
const QUALIFIERS: &[&str] = &[
    "if",
    "when",
    "unless",
    "option",
    "alternatively",
    "otherwise",
    "example",
    "examples",
    "bad",
    "wrong",
    "incorrect",
    "anti",
    "antipatterns",
    "don'ts",
    "mistakes",
    "pitfalls",
    "forbidden",
    "prohibited",
    "❌",
    "🚫",
];

pub struct Outline {
    /// The lines under a heading or lead-in such as "Don't:" or "If you use Yarn:".
    qualified_ranges: Vec<Range<usize>>,
    /// Each heading's text, subsections included, in order.
    sections: Vec<Range<usize>>,
}

struct OpenSection {
    index: usize,
    level: usize,
    is_qualified: bool,
}

impl Outline {
    pub fn parse(text: &str) -> Self {
        let has_fence = text.contains("```") || text.contains("~~~");
        let code = if has_fence { find_code_ranges(text) } else { Vec::new() };
        let (mut qualified_ranges, mut sections) = (Vec::new(), Vec::<Range<usize>>::new());
        let (mut open, mut lead_in, mut offset) = (Vec::<OpenSection>::new(), false, 0);
        for line in text.split_inclusive('\n') {
            let content = line.trim();
            let is_item = line.starts_with(|c: char| c.is_whitespace() || c.is_ascii_digit())
                || ["- ", "* ", "+ "].iter().any(|bullet| line.starts_with(bullet));
            let is_label =
                content.starts_with("**") && content.ends_with("**") && !content.contains('.');
            let title = content.trim_start_matches('#');
            let level = content.len() - title.len();
            if level > 0 && !is_within(&code, offset + line.len() - line.trim_start().len()) {
                while let Some(closed) = open.pop_if(|section| section.level >= level) {
                    sections[closed.index].end = offset;
                }
                // A title such as "Example app" does not qualify the whole document.
                let inherits =
                    open.last().is_some_and(|outer| outer.is_qualified && outer.level > 1);
                let is_qualified = inherits || has_qualifier(title);
                open.push(OpenSection { index: sections.len(), level, is_qualified });
                sections.push(offset..usize::MAX);
                lead_in = false;
            } else if is_label || content.trim_end_matches('*').ends_with(':') {
                lead_in = has_qualifier(content) || (is_item && lead_in);
            } else if !is_item {
                lead_in = false;
            }
            let heading = open.last().is_some_and(|section| section.is_qualified);
            if heading || lead_in || content.contains(['❌', '🚫']) {
                qualified_ranges.push(offset..offset + line.len());
            }
            offset += line.len();
        }
        Self { qualified_ranges, sections }
    }

    pub fn is_qualified(&self, offset: usize) -> bool {
        is_within(&self.qualified_ranges, offset)
    }

    /// The end offset of the section that contains `offset`.
    pub fn section_end(&self, offset: usize) -> usize {
        let started_count = self.sections.partition_point(|section| section.start <= offset);
        self.sections[..started_count].last().map_or(usize::MAX, |section| section.end)
    }
}

fn has_qualifier(line: &str) -> bool {
    let lower = line.to_lowercase().replace('’', "'").replace('-', " ");
    matches!(split_words(&lower).next(), Some("in" | "for"))
        || split_words(&lower).any(|word| QUALIFIERS.contains(&word) || NEGATIONS.contains(&word))
}
