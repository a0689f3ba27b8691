//! Attributes each part of a merged body to its source file.

use std::collections::HashMap;

use crate::model::Document;
use crate::model::output::{Content, Output, Segment, SegmentKind};

/// Splits the body of every merged document in `outputs` into one segment per part.
pub fn attribute_parts(documents: &[Document], outputs: &mut [Output]) {
    let merged = documents.iter().filter(|document| !document.parts.is_empty());
    let merged: HashMap<_, _> = merged.map(|document| (&document.origin, document)).collect();
    let find_document = |segment: &Segment| {
        merged.get(segment.origin.as_ref().filter(|_| segment.kind == SegmentKind::Body)?).copied()
    };
    for output in outputs {
        if let Content::File { segments, .. } = &mut output.content
            && segments.iter().any(|segment| find_document(segment).is_some())
        {
            let split_pieces =
                segments.drain(..).flat_map(|segment| match find_document(&segment) {
                    Some(document) => split_body(document, &segment.bytes),
                    None => vec![segment],
                });
            *segments = split_pieces.collect();
        }
    }
}

/// Splits by line count, because rewriting links and placeholders changes byte offsets only.
fn split_body(document: &Document, text: &[u8]) -> Vec<Segment> {
    let mut lines = text.split_inclusive(|byte| *byte == b'\n');
    let segments = document.parts.iter().map(|part| {
        let is_last = part.range.end == document.body.text.len();
        let line_count = document.body.text[part.range.clone()].lines().count();
        let part_lines = lines.by_ref().take(if is_last { usize::MAX } else { line_count });
        let bytes = part_lines.flatten().copied().collect();
        Segment { origin: Some(part.origin.clone()), kind: SegmentKind::Body, bytes }
    });
    segments.filter(|segment| !segment.bytes.is_empty()).collect()
}
