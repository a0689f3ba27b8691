//! Keeps a Markdown output as clean for Prettier and markdownlint as its sources are.
//!
//! Joining documents, or adding a condition or a manifest, can violate a markdownlint rule that no
//! source violates. Rewriting headings or wrapping lines would change the author's text, so a
//! comment after the marker disables exactly those rules.

use std::collections::{BTreeSet, HashMap};

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Parser, Tag};

use super::tables::realign_tables;
use crate::format::canonical::Syntax;
use crate::model::Document;
use crate::model::output::{Content, Origin, Output, Segment, SegmentKind};
use crate::target::dialect::marker::{DIRECTIVE_PREFIX, MARKER};

const MAX_LINE_LENGTH: usize = 80;
const HEADING_INCREMENT: &str = "MD001";
const LINE_LENGTH: &str = "MD013";
const DUPLICATE_HEADING: &str = "MD024";
const SINGLE_TITLE: &str = "MD025";
const FIRST_LINE_HEADING: &str = "MD041";
const CODE_BLOCK_STYLE: &str = "MD046";
const DUPLICATE_DEFINITION: &str = "MD053";

/// Whether `line` violates markdownlint's default length, which exempts the last word.
pub fn is_line_too_long(line: &str) -> bool {
    line.len() > MAX_LINE_LENGTH
        && line
            .trim_end_matches(|character: char| !character.is_whitespace())
            .encode_utf16()
            .count()
            >= MAX_LINE_LENGTH
}

/// Realigns the tables of each Markdown file in `outputs`, and adds its directive if it needs one.
pub fn conform_outputs(documents: &[Document], outputs: &mut [Output]) {
    let mut source_texts: HashMap<&Origin, &str> = HashMap::with_capacity(documents.len());
    for Document { origin, body, parts, .. } in documents {
        source_texts.insert(origin, &body.text);
        source_texts
            .extend(parts.iter().map(|part| (&part.origin, &body.text[part.range.clone()])));
    }
    for output in outputs {
        if Syntax::from_path(&output.path) == Some(Syntax::Markdown)
            && let Content::File { segments, .. } = &mut output.content
        {
            conform_file(segments, &source_texts);
        }
    }
}

fn conform_file(segments: &mut [Segment], source_texts: &HashMap<&Origin, &str>) {
    let count_long_lines = |text: &str| text.lines().filter(|line| is_line_too_long(line)).count();
    let mut violations = BTreeSet::new();
    let is_marker = |segment: &Segment| {
        let comment = get_text(segment).trim_start().strip_prefix("<!-- ");
        comment.is_some_and(|comment| comment.starts_with(MARKER))
    };
    // Only frontmatter can precede the marker.
    let marker_index = segments
        .iter()
        .take(2)
        .position(|segment| segment.kind == SegmentKind::Boilerplate && is_marker(segment));
    for segment in &mut segments[marker_index.unwrap_or(0)..] {
        let source = match (segment.kind, &segment.origin) {
            (SegmentKind::Fields | SegmentKind::Copy, _) => continue,
            (SegmentKind::Body, Some(origin)) => {
                source_texts.get(origin).copied().unwrap_or_default()
            }
            _ => "",
        };
        if *segment.bytes == *source.as_bytes() {
            continue;
        }
        if let Some(realigned) = realign_tables(source, get_text(segment)) {
            segment.bytes = realigned.into_bytes().into();
        }
        if count_long_lines(get_text(segment)) > count_long_lines(source) {
            violations.insert(LINE_LENGTH);
        }
    }
    // With markers disabled, no comment is added to an output.
    let Some(index) = marker_index else { return };
    violations.extend(find_structure_violations(&segments[index..]));
    if !violations.is_empty() {
        let directive =
            format!("-->\n{DIRECTIVE_PREFIX}{} -->\n", Vec::from_iter(violations).join(" "));
        let frame = get_text(&segments[index]).replacen("-->\n", &directive, 1);
        segments[index].bytes = frame.into_bytes().into();
    }
}

/// The rules that `segments` violate together. A violation inside one segment is its source's own.
fn find_structure_violations(segments: &[Segment]) -> BTreeSet<&'static str> {
    let is_visible = |segment: &&Segment| match segment.kind {
        SegmentKind::Fields | SegmentKind::Copy => false,
        SegmentKind::Body | SegmentKind::Pointer => true,
        SegmentKind::Boilerplate => {
            get_text(segment).lines().any(|line| !line.is_empty() && !line.starts_with("<!--"))
        }
    };
    let visible: Vec<_> = segments.iter().filter(is_visible).collect();
    let mut violations = BTreeSet::new();
    if visible.iter().all(|segment| segment.kind == SegmentKind::Body) && visible.len() <= 1 {
        return violations;
    }
    // Each maps to the index of the first segment that has it.
    let (mut heading_texts, mut code_styles) = (HashMap::new(), HashMap::new());
    let (mut first_title, mut previous_heading) = (None, None);
    let (mut starts_with_title, mut link_labels) = (None, BTreeSet::new());
    for (index, segment) in
        visible.iter().enumerate().filter(|(_, segment)| segment.kind != SegmentKind::Pointer)
    {
        let text = get_text(segment);
        let events = Parser::new(text).into_offset_iter();
        for (label, _) in events.reference_definitions().iter() {
            if !link_labels.insert(label.to_lowercase()) {
                violations.insert(DUPLICATE_DEFINITION);
            }
        }
        for (event, range) in events {
            let Event::Start(tag) = event else { continue };
            if tag != Tag::HtmlBlock {
                starts_with_title
                    .get_or_insert(matches!(tag, Tag::Heading { level: HeadingLevel::H1, .. }));
            }
            let checks = match tag {
                Tag::Heading { level, .. } => {
                    let words =
                        text[range].lines().next().unwrap_or_default().trim_matches(['#', ' ']);
                    let previous = previous_heading.replace((index, level as usize));
                    let skips_level = previous.is_some_and(|(other, other_level)| {
                        other != index && level as usize > other_level + 1
                    });
                    let is_title = level == HeadingLevel::H1;
                    vec![
                        (HEADING_INCREMENT, skips_level),
                        (DUPLICATE_HEADING, *heading_texts.entry(words).or_insert(index) != index),
                        (SINGLE_TITLE, is_title && *first_title.get_or_insert(index) != index),
                    ]
                }
                Tag::CodeBlock(kind) => {
                    let is_indented = kind == CodeBlockKind::Indented;
                    code_styles.entry(is_indented).or_insert(index);
                    let other_style = code_styles.get(&!is_indented);
                    vec![(CODE_BLOCK_STYLE, other_style.is_some_and(|&other| other != index))]
                }
                _ => continue,
            };
            violations.extend(checks.into_iter().filter(|check| check.1).map(|check| check.0));
        }
    }
    // A project whose documents have no titles does not enforce this rule.
    let has_body = visible.iter().any(|segment| segment.kind == SegmentKind::Body);
    if starts_with_title == Some(false) && (first_title.is_some() || !has_body) {
        violations.insert(FIRST_LINE_HEADING);
    }
    violations
}

fn get_text(segment: &Segment) -> &str {
    str::from_utf8(&segment.bytes).unwrap_or_default()
}
