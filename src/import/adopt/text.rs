//! Carries changes of text and frontmatter into a source file, and leaves the rest of it as it is.

use similar::{DiffTag, TextMerge};

use super::list::patch_list;
use super::place::line_changes;
use crate::format::editor::comments;
use crate::format::fields::Fields;
use crate::format::frontmatter;
use crate::format::frontmatter::Frontmatter;

/// `None` if both sides changed the same lines.
pub fn merge(base: &str, ours: &str, theirs: &str) -> Option<String> {
    let merged = TextMerge::from_lines(base, ours, theirs);
    (!merged.is_conflicted()).then(|| merged.to_string())
}

/// The source text that would be rendered as `expected`. Rendering keeps lines apart, so a line that
/// `rendered` has already keeps its spelling in `source`, and any other comes from `unspelled`.
pub fn in_source_spelling(source: &str, rendered: &str, expected: &str, unspelled: &str) -> String {
    let lines = |text| str::split_inclusive(text, '\n').collect::<Vec<_>>();
    let (kept, new) = (lines(source), lines(unspelled));
    if kept.len() != lines(rendered).len() || new.len() != lines(expected).len() {
        return unspelled.to_owned();
    }
    let stretch = |(tag, old, added): (DiffTag, std::ops::Range<usize>, _)| match tag {
        DiffTag::Equal => kept.get(old).unwrap_or_default().concat(),
        _ => new.get::<std::ops::Range<usize>>(added).unwrap_or_default().concat(),
    };
    line_changes(rendered, expected).iter().map(|change| stretch(change.as_tag_tuple())).collect()
}

/// The file with another body, after the same frontmatter.
pub fn with_body(file: &str, parsed: &Frontmatter, body: &str) -> String {
    let (head, rest) = file.split_at(parsed.body_start);
    let gap = &rest[..rest.len() - rest.trim_start_matches('\n').len()];
    match head {
        "" => super::super::dialect::source_text(&Fields::new(), body),
        head => format!("{}\n{gap}{body}", head.trim_end()),
    }
}

/// The file with other frontmatter. Keys that do not change keep their lines, and comments stay.
pub fn with_fields(file: &str, parsed: &Frontmatter, fields: &Fields) -> String {
    let text = rewrite_fields(file, parsed, fields);
    comments::add_to_frontmatter(&text, &comments::find_missing_in_frontmatter(file, &text))
}

fn rewrite_fields(file: &str, parsed: &Frontmatter, fields: &Fields) -> String {
    let body = &file[parsed.body_start..];
    let starts: Vec<_> = parsed
        .fields
        .keys()
        .filter_map(|key| Some((key, parsed.find_key_span(key)?.start)))
        .collect();
    let Some((_, first)) = starts.first().filter(|_| !fields.is_empty()) else {
        return super::super::dialect::source_text(fields, body.trim_start_matches('\n'));
    };
    let fence = file[..parsed.body_start].trim_end().len() - "---".len();
    let written = |key: &String| {
        frontmatter::format_yaml(
            &fields.get(key).map(|v| (key.clone(), v.clone())).into_iter().collect(),
        )
    };
    let mut text = file[..*first].to_owned();
    for (index, (key, start)) in starts.iter().enumerate() {
        let block = &file[*start..starts.get(index + 1).map_or(fence, |next| next.1)];
        let (old, new) = (parsed.fields.get(*key), fields.get(*key));
        if new == old {
            text += block;
        } else if let Some(list) =
            old.zip(new).and_then(|(old, new)| patch_list(block, key, old, new))
        {
            text += &list;
        } else {
            text += &written(key);
            text.extend(block.split_inclusive('\n').filter(|line| line.starts_with('#')));
        }
    }
    text.extend(fields.keys().filter(|key| !parsed.fields.contains_key(*key)).map(written));
    text + &file[fence..]
}
