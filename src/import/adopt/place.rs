//! Finds the segment of an output that each changed line belongs to.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use similar::{Algorithm, DiffOp, DiffTag, TextDiff};

use crate::model::output::SegmentKind;
use crate::project::state::RecordedPiece;

/// A hand edit, sorted by where it goes.
#[derive(Debug, Default, PartialEq)]
pub struct Placed {
    /// The new text of each body that changed, by the index of its segment.
    pub bodies: BTreeMap<usize, String>,
    /// Text in a root file that belongs to no segment.
    pub added: String,
}

pub fn line_changes(old: &str, new: &str) -> Vec<DiffOp> {
    let mut config = TextDiff::configure();
    config
        .algorithm(Algorithm::Patience)
        .timeout(Duration::from_secs(2))
        .diff_lines(old, new)
        .ops()
        .to_vec()
}

/// `segments` cover `base`, in whole lines. An error is the line that has no source.
pub fn place(
    base: &str,
    segments: &[RecordedPiece],
    edited: &str,
    is_root_file: bool,
) -> Result<Placed, String> {
    let mut end = 0;
    let with_piece = |text| {
        let segment = segments.partition_point(|segment| segment.range.end <= end);
        end += str::len(text);
        Line {
            text,
            segment,
            is_body: segments.get(segment).is_some_and(|segment| segment.role == SegmentKind::Body),
        }
    };
    let old: Vec<_> = base.split_inclusive('\n').map(with_piece).collect();
    let new: Vec<_> = edited.split_inclusive('\n').collect();
    let bodies: Vec<_> =
        (0..segments.len()).filter(|at| segments[*at].role == SegmentKind::Body).collect();
    let mut placed = Placed::default();
    for change in line_changes(base, edited) {
        let (tag, range, added) = change.as_tag_tuple();
        if tag == DiffTag::Equal {
            old[range]
                .iter()
                .filter(|line| line.is_body)
                .for_each(|line| placed.push(line.segment, line.text));
            continue;
        }
        let added = new.get(added).unwrap_or_default().concat();
        let home = match replaced_body(&old[range.clone()], &added)? {
            Some(segment) => Some((segment, added)),
            None if added.trim().is_empty() && !is_inside_body(&old, &range) => continue,
            None => match (neighbour(&old, &range, &added, is_root_file), &bodies[..]) {
                (None, _) if is_root_file => {
                    placed.added += &added;
                    None
                }
                (None, [only]) => Some((*only, added)),
                (None, _) => return Err(added.trim().lines().next().unwrap_or_default().into()),
                (home, _) => home,
            },
        };
        home.into_iter().for_each(|(segment, text)| placed.push(segment, &text));
    }
    for (index, segment) in
        segments.iter().enumerate().filter(|(_, segment)| segment.role == SegmentKind::Body)
    {
        if placed.bodies.entry(index).or_default().trim_matches('\n')
            == base[segment.range.clone()].trim_matches('\n')
        {
            placed.bodies.remove(&index);
        }
    }
    Ok(placed)
}

struct Line<'a> {
    text: &'a str,
    segment: usize,
    is_body: bool,
}

impl Placed {
    fn push(&mut self, segment: usize, text: &str) {
        self.bodies.entry(segment).or_default().push_str(text);
    }
}

/// The one body that these lines were in. Besides that, only blank lines and comments may go.
fn replaced_body(removed: &[Line], added: &str) -> Result<Option<usize>, String> {
    let body = removed.iter().find(|line| line.is_body).map(|line| line.segment);
    let is_free = |line: &&Line| {
        let is_comment = line.text.starts_with("<!-- ") && !added.contains("<!-- ");
        Some(line.segment) == body || (!line.is_body && (line.text.trim().is_empty() || is_comment))
    };
    removed
        .iter()
        .find(|line| !is_free(line))
        .map_or(Ok(body), |line| Err(line.text.trim().to_owned()))
}

fn is_inside_body(old: &[Line], range: &Range<usize>) -> bool {
    let before = range.start.checked_sub(1).map(|at| &old[at]);
    before.zip(old.get(range.end)).is_some_and(|(a, b)| a.is_body && a.segment == b.segment)
}

/// The body that new text touches, with nothing but blank lines between them.
fn neighbour(
    old: &[Line],
    range: &Range<usize>,
    added: &str,
    is_root_file: bool,
) -> Option<(usize, String)> {
    let has_text = |line: &Line| line.is_body || !line.text.trim().is_empty();
    let before = old[..range.start].iter().rev().enumerate().find(|(_, line)| has_text(line));
    let after = old[range.end..].iter().enumerate().find(|(_, line)| has_text(line));
    // A new paragraph at the very end is meant for the file, not for whichever rule comes last.
    let is_for_file = is_root_file && after.is_none() && added.starts_with('\n');
    match (before, after) {
        (Some((gap, line)), _) if line.is_body && !is_for_file => {
            Some((line.segment, "\n".repeat(gap) + added))
        }
        (_, Some((gap, line))) if line.is_body => {
            Some((line.segment, added.to_owned() + &"\n".repeat(gap)))
        }
        _ => None,
    }
}
