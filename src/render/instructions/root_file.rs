//! Assembles a root file from its segments, in a fixed order: marker, import, text, manifest, note.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::wording;
use crate::base::path::ProjectPath;
use crate::model::output::{Content, Origin, Output, Segment, SegmentKind, TargetName};
use crate::model::{Activation, Document, DocumentKind};
use crate::render::context::{Comment, Context, format_comment};
use crate::target::dialect::rule;

#[derive(Default)]
pub struct RootFile<'a> {
    pub targets: BTreeSet<TargetName>,
    pub import: Option<&'a ProjectPath>,
    sections: Vec<Section<'a>>,
    pointers: Vec<Segment>,
}

struct Section<'a> {
    document: &'a Document,
    condition: String,
    text: Arc<str>,
}

impl<'a> RootFile<'a> {
    pub fn add_text(&mut self, document: &'a Document, activation: &Activation, text: Arc<str>) {
        let condition = wording::format_condition_sentence(document, activation);
        self.sections.push(Section { document, condition, text });
    }

    /// Adds a nested root to the file in its own directory, where it needs no condition.
    pub fn add_nested_text(&mut self, document: &'a Document, text: Arc<str>) {
        self.sections.push(Section { document, condition: String::new(), text });
    }

    pub fn add_pointer(&mut self, origin: &Origin, line: String) {
        self.pointers.push(Segment::from_text(Some(origin), SegmentKind::Pointer, line));
    }

    pub fn is_empty(&self) -> bool {
        self.sections.is_empty() && self.pointers.is_empty() && self.import.is_none()
    }

    pub fn into_output(mut self, context: &Context, path: &ProjectPath) -> Output {
        let targets: Vec<_> = self.targets.iter().cloned().collect();
        let is_in_own_directory = |section: &Section| {
            section.document.directory.is_some() && section.condition.is_empty()
        };
        let nested = self
            .sections
            .first()
            .filter(|section| is_in_own_directory(section))
            .map(|section| &section.document.origin);
        let is_personal = self.sections.iter().any(|section| section.document.personal);
        let source = match nested {
            Some(origin) => origin.as_str(),
            None if is_personal => ".stdai/local/",
            None => ".stdai/standards/",
        };
        let mut file = PieceList(Vec::new());
        file.push_frame(None, rule::encode_root_header(path, &context.targets));
        if context.has_markers_enabled(&targets) {
            file.push_paragraph(nested, context.format_marker(source, &targets, Comment::Html));
        }
        if self.is_empty() {
            file.push_paragraph(None, wording::PLACEHOLDER.into());
        }
        if let Some(imported) = self.import {
            file.push_paragraph(None, format!("@{}\n", imported.relative_to(path.folder())));
        }

        let names_sources = nested.is_none() && context.has_markers_enabled(&targets);
        let has_content = !self.sections.is_empty() || !self.pointers.is_empty();
        let has_note = has_content && !is_personal && nested.is_none();
        self.sections.sort_by_key(|section| {
            (section.document.kind != DocumentKind::Root, !section.condition.is_empty())
        });
        for section in self.sections {
            file.push_section(section, names_sources);
        }
        if !self.pointers.is_empty() {
            let heading = if context.is_user_scope {
                wording::USER_MANIFEST_HEADING
            } else {
                wording::MANIFEST_HEADING
            };
            file.push_paragraph(None, heading.into());
            file.0.append(&mut self.pointers);
        }
        if has_note && context.has_origin_note_enabled(&targets) {
            file.push_paragraph(None, wording::ORIGIN_NOTE.into());
        }
        Output {
            personal: is_personal,
            ..Output::new(path.clone(), targets, Content::from_segments(file.0))
        }
    }
}

struct PieceList(Vec<Segment>);

impl PieceList {
    fn push_frame(&mut self, origin: Option<&Origin>, text: String) {
        if !text.is_empty() {
            self.0.push(Segment::from_text(origin, SegmentKind::Boilerplate, text));
        }
    }

    /// The blank line belongs to the following segment, so that it is removed with that source and
    /// git sees an unchanged line between two rules.
    fn push_paragraph(&mut self, origin: Option<&Origin>, text: String) {
        let separator = if self.0.is_empty() { "" } else { "\n" };
        self.push_frame(origin, format!("{separator}{text}"));
    }

    fn push_section(&mut self, section: Section, names_source: bool) {
        let Section { document, condition, text } = section;
        let origin = Some(&document.origin);
        let mut preamble = String::new();
        if names_source {
            preamble += &(format_comment(&format!("From {}", document.origin)) + "\n");
        }
        let has_own_heading = text.starts_with('#') && condition.is_empty();
        if (document.kind != DocumentKind::Root || !condition.is_empty()) && !has_own_heading {
            let title = document.directory.as_ref().map_or(&*document.name, ProjectPath::as_str);
            preamble += &format!("## {}\n\n", wording::escape_markdown(title));
        }
        preamble += &condition;
        if text.is_empty() {
            preamble.pop();
        }
        self.push_paragraph(origin, preamble);
        let fence = wording::find_closing_fence(&text);
        self.0.push(Segment::from_text(origin, SegmentKind::Body, text));
        self.push_frame(origin, fence.unwrap_or_default());
    }
}
