//! Assembles the fields, marker and body of a document into the segments of a file.

use std::sync::Arc;

use crate::format::editor::format_json;
use crate::format::fields::Fields;
use crate::format::frontmatter;
use crate::model::output::{Origin, Segment, SegmentKind, TargetName};
use crate::render::context::{Comment, Context, format_frame};
use crate::target::dialect::document::{embed_body, serialize_toml, serialize_yaml};
use crate::target::{DocumentFormat, FileSyntax};

pub fn build_pieces(
    context: &Context,
    origin: &Origin,
    targets: &[TargetName],
    format: &DocumentFormat,
    fields: Fields,
    text: Arc<str>,
) -> Vec<Segment> {
    let marker = |comment| context.format_marker(origin.as_str(), targets, comment);
    let body = format.body.as_deref().map(|key| (key, &*text));
    let parts = match format.syntax {
        FileSyntax::Markdown => {
            let head = frontmatter::format_block(&fields);
            let frame = format_frame(&head, &marker(Comment::Html), "", &text);
            vec![
                (SegmentKind::Fields, head.into()),
                (SegmentKind::Boilerplate, frame.into()),
                (SegmentKind::Body, text),
            ]
        }
        FileSyntax::Toml => {
            vec![
                (SegmentKind::Boilerplate, marker(Comment::Hash).into()),
                (SegmentKind::Fields, serialize_toml(fields, body).into()),
            ]
        }
        FileSyntax::Yaml => {
            vec![
                (SegmentKind::Boilerplate, marker(Comment::Hash).into()),
                (SegmentKind::Fields, serialize_yaml(fields, body).into()),
            ]
        }
        FileSyntax::Json => {
            vec![(SegmentKind::Fields, format_json(&embed_body(fields, body)).into())]
        }
    };
    let parts = parts.into_iter().filter(|(_, text): &(SegmentKind, Arc<str>)| !text.is_empty());
    parts.map(|(role, text)| Segment::from_text(Some(origin), role, text)).collect()
}
