//! Subtracts the paragraphs that existing sources contain from the text of an original.

use std::collections::HashMap;

use super::dialect::links;
use super::original::Targets;
use crate::base::path::ProjectPath;
use crate::format::markdown;
use crate::model::Document;

/// Bounds the search for a known prefix of one paragraph, which is quadratic.
const PREFIX_LINE_LIMIT: usize = 64;

pub struct ParagraphIndex<'d> {
    documents: &'d [&'d Document],
    documents_by_key: HashMap<String, Vec<&'d Document>>,
}

/// The result of [`ParagraphIndex::subtract_from`].
#[derive(Default)]
pub struct Difference<'d> {
    /// The paragraphs that no source has, each after its heading and its introduction.
    pub missing_text: String,
    /// The sources that have the other paragraphs.
    pub sources: Vec<&'d Document>,
}

impl<'d> ParagraphIndex<'d> {
    pub fn new(documents: &'d [&'d Document]) -> Self {
        let mut documents_by_key: HashMap<_, Vec<_>> = HashMap::new();
        for document in documents {
            for paragraph in split_paragraphs(&document.body.text) {
                documents_by_key.entry(to_key(paragraph)).or_default().push(*document);
            }
        }
        Self { documents, documents_by_key }
    }

    /// Removes from the marked `text` what every one of `targets` gets from a source.
    /// `nested_directory` is the directory of a nested root.
    pub fn subtract_from(
        &self,
        text: &str,
        nested_directory: Option<&ProjectPath>,
        targets: &Targets,
    ) -> Difference<'d> {
        let mut difference = Difference::default();
        let (mut heading, mut introduction) = ("", "");
        for (index, paragraph) in split_paragraphs(text).into_iter().enumerate() {
            // A line that is appended without a blank line continues the last paragraph.
            let line_ends = paragraph.match_indices('\n').map(|(offset, _)| offset + 1);
            let prefix_ends: Vec<_> = line_ends.take(PREFIX_LINE_LIMIT).collect();
            let is_divisible = !is_verbatim(paragraph) && !paragraph.contains("\n ");
            let prefixes = prefix_ends.into_iter().rev().filter(|_| is_divisible);
            let known = [paragraph.len()].into_iter().chain(prefixes).find_map(|end| {
                Some((end, self.find_source(&paragraph[..end], nested_directory, targets)?))
            });
            difference.sources.extend(known.map(|(_, source)| source));
            let missing = &paragraph[known.map_or(0, |(end, _)| end)..];
            if paragraph.starts_with('#') {
                (heading, introduction) = ("", "");
            }
            if !missing.trim().is_empty() {
                difference.missing_text.extend([heading, introduction, missing]);
                (heading, introduction) = ("", "");
            } else if paragraph.starts_with('#') {
                let is_title = index == 0 && paragraph.starts_with("# ");
                heading = if is_title { "" } else { paragraph };
            } else if paragraph.trim_end().ends_with(':') {
                introduction = paragraph;
            } else if !is_list_item(paragraph) {
                introduction = "";
            }
        }
        difference
    }

    fn find_source(
        &self,
        paragraph: &str,
        nested_directory: Option<&ProjectPath>,
        targets: &Targets,
    ) -> Option<&'d Document> {
        let get_holders = |text: &str| {
            let holders = self.documents_by_key.get(&to_key(text)).into_iter().flatten().copied();
            holders.filter(|source| targets.iter().all(|target| source.audience.includes(target)))
        };
        if !paragraph.contains('\0') {
            return get_holders(paragraph).next();
        }
        // Each source spells a link relative to its own path.
        self.documents.iter().find_map(|document| {
            let origin = document.origin.as_str();
            let spelled = links::spell(paragraph, origin, nested_directory, &|_| None);
            get_holders(&spelled).find(|source| source.origin == document.origin)
        })
    }
}

/// Splits `text` at blank lines, headings and top-level list items, but never inside code.
/// Each slice includes its indented continuation and its trailing blank lines.
fn split_paragraphs(text: &str) -> Vec<&str> {
    let code_ranges = markdown::find_code_ranges(text);
    let (mut starts, mut offset, mut previous_line) = (vec![0], 0, "");
    for line in text.split_inclusive('\n') {
        let is_boundary = previous_line.trim().is_empty()
            || previous_line.starts_with('#')
            || line.starts_with('#')
            || is_list_item(line);
        if offset > 0
            && is_boundary
            && !line.starts_with(char::is_whitespace)
            && !(markdown::is_within(&code_ranges, offset - 1)
                && markdown::is_within(&code_ranges, offset))
        {
            starts.push(offset);
        }
        (offset, previous_line) = (offset + line.len(), line);
    }
    starts.push(text.len());
    starts.array_windows().map(|&[start, end]| &text[start..end]).collect()
}

fn is_list_item(line: &str) -> bool {
    let unnumbered = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let markers =
        if unnumbered.len() < line.len() { &[". ", ") "][..] } else { &["- ", "* ", "+ "] };
    markers.iter().any(|marker| unnumbered.starts_with(marker))
}

/// Whether `paragraph` is a table or contains fenced code, whose line structure is significant.
fn is_verbatim(paragraph: &str) -> bool {
    paragraph.starts_with('|') || paragraph.contains("```") || paragraph.contains("~~~")
}

fn to_key(paragraph: &str) -> String {
    match is_verbatim(paragraph) {
        true => paragraph.trim_end().to_owned(),
        false => Vec::from_iter(paragraph.split_whitespace()).join(" "),
    }
}
