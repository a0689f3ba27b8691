//! Finds the markers of an unresolved merge conflict in a text file.

use std::ops::Range;

use memchr::memmem;

use super::layer::markdown_stem;
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::base::text;
use crate::format::markdown;

/// Git's default. The `conflict-marker-size` attribute makes markers longer.
const MARKER_LENGTH: usize = 7;
/// The edit format that prompts describe to models uses the same markers with these labels.
const EDIT_FORMAT_LABELS: [&str; 2] = ["SEARCH", "REPLACE"];

#[derive(Clone)]
struct Marker<'a> {
    symbol: char,
    length: usize,
    label: &'a str,
    span: Range<usize>,
}

/// Fails at the first conflict marker in `bytes`. Binary files pass.
///
/// Git labels every marker that it writes, so one without a label in a Markdown code block is an
/// example.
pub fn check_conflict_markers(path: &str, bytes: &[u8]) -> Result<(), Diagnostic> {
    let has_run = |symbol: u8| memmem::find(bytes, &[symbol; MARKER_LENGTH]).is_some();
    if !has_run(b'<') && !has_run(b'>') || bytes.contains(&0) {
        return Ok(());
    }
    // A supporting file may be in a legacy encoding.
    let text = text::decode(bytes).unwrap_or_else(|| String::from_utf8_lossy(bytes).into_owned());
    let markers = find_markers(&text);
    let is_markdown = markdown_stem(path).is_some() || path.ends_with(".mdc");
    let code = if is_markdown { markdown::find_code_ranges(&text) } else { Vec::new() };
    let is_example =
        |marker: &&Marker| marker.label.is_empty() && markdown::is_within(&code, marker.span.start);
    let Some(marker) = markers.iter().find(|marker| !is_example(marker)) else { return Ok(()) };
    let location = Location::span(path, &text, marker.span.clone());
    let line_number = location.excerpt.as_ref().map_or(1, |excerpt| excerpt.line);
    let message = format!("{path} has an unresolved merge conflict at line {line_number}");
    let help = "resolve the conflict and `git add` the file; to keep an example, indent its markers by a space";
    Err(Diagnostic::error(DiagnosticCode::ConflictMarkers, message).at(location).help(help))
}

/// The opening and closing markers. A line of `=` alone may underline a setext heading.
fn find_markers(text: &str) -> Vec<Marker<'_>> {
    let mut offset = 0;
    let lines = text.split_inclusive('\n').filter_map(|line| {
        offset += line.len();
        parse_marker(line.trim_end(), offset - line.len())
    });
    let candidates: Vec<_> = lines.collect();
    let is_conflict = |index: usize| {
        let Marker { symbol, length, label, .. } = candidates[index];
        let is_followed_by = |distance: usize, symbol: char| {
            candidates
                .get(index + distance)
                .is_some_and(|m| m.symbol == symbol && m.length == length)
        };
        let is_complete = symbol == '<' && is_followed_by(1, '=') && is_followed_by(2, '>');
        // A partly resolved conflict leaves a single marker. Other lengths alone are decoration.
        let is_leftover = symbol != '=' && length == MARKER_LENGTH && !label.is_empty();
        (is_complete || is_leftover) && !EDIT_FORMAT_LABELS.contains(&label)
    };
    let indices = (0..candidates.len()).filter(|index| is_conflict(*index));
    indices.map(|index| candidates[index].clone()).collect()
}

fn parse_marker(line: &str, start: usize) -> Option<Marker<'_>> {
    let symbol = line.chars().next().filter(|symbol| "<=>".contains(*symbol))?;
    let rest = line.trim_start_matches(symbol);
    let (length, span) = (line.len() - rest.len(), start..start + line.len());
    let is_marker = length >= MARKER_LENGTH && (rest.is_empty() || rest.starts_with(' '));
    is_marker.then(|| Marker { symbol, length, label: rest.trim(), span })
}

#[cfg(test)]
mod tests {
    use super::*;

    const CONFLICT: &str = "<<<<<<< HEAD\na\n=======\nb\n>>>>>>> other\n";

    fn find_line(path: &str, text: &str) -> Option<usize> {
        let error = check_conflict_markers(path, text.as_bytes()).err()?;
        Some(error.labels[0].location.excerpt.as_ref()?.line)
    }

    #[test]
    fn every_conflict_style_is_found_at_its_line() {
        for (text, expected_line) in [
            (format!("Intro\n{CONFLICT}"), 2),
            (format!("\u{feff}{}", CONFLICT.replace('\n', "\r\n")), 1),
            ("<<<<<<< ours\na\n||||||| base\nb\n=======\nc\n>>>>>>> theirs".into(), 1),
            ("x\n\n<<<<<<<<<< ours\na\n==========\nb\n>>>>>>>>>> theirs\n".into(), 3),
            ("a\nb\n>>>>>>> 1a2b3c4 (Use tabs)\n".into(), 3),
            (format!("```\n{CONFLICT}```\n"), 2),
        ] {
            assert_eq!(find_line("a.md", &text), Some(expected_line), "{text}");
        }
    }

    #[test]
    fn examples_headings_and_decoration_are_not_conflicts() {
        for text in [
            "Heading\n=======\n\nText.\n",
            "Remove `<<<<<<< HEAD` lines.\n",
            "  <<<<<<< HEAD\n  a\n  =======\n  >>>>>>> other\n",
            "<<<<<<< SEARCH\na\n=======\nb\n>>>>>>> REPLACE\n",
            ">>>>>>>>>>>> Important\n",
        ] {
            assert_eq!(find_line("a.md", text), None, "{text}");
        }
    }

    #[test]
    fn unlabelled_markers_are_an_example_only_in_a_markdown_code_block() {
        let text = "```\n<<<<<<<\na\n=======\nb\n>>>>>>>\n```\n";
        assert_eq!(find_line("a.md", text), None);
        assert_eq!(find_line("a.sh", text), Some(2));
    }
}
