//! The diffs of a plan. Each is computed only if it is shown, and all share one timeout.

use std::time::{Duration, Instant};

use console::truncate_str;
use similar::{DiffableStr, TextDiff};

use super::rows;
use crate::base::secret;
use crate::base::text::{format_count, sanitize_for_terminal};
use crate::project::plan::{Action, Blocked, Change, Diff};
use crate::report::{Text, TextStyle};

/// After this timeout, a diff is still correct but may not be minimal.
const DIFF_TIMEOUT: Duration = Duration::from_millis(500);
/// Screen lines, without `--verbose`.
const MAX_LINES_PER_DIFF: usize = 24;
const MAX_LINES_PER_PLAN: usize = 160;
/// A diff with more changed lines is summarized by its line counts.
const MAX_CHANGED_LINES: usize = 60;
const MAX_LINE_WIDTH: usize = 1000;
const INDENT: &str = "      ";

/// Returns a unified diff without file headers or secrets, or `None` if a side is binary.
pub fn format_unified_diff(diff: &Diff, deadline: Instant) -> Option<String> {
    let as_text = |bytes| str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let (before, after) = (as_text(&diff.before)?, as_text(&diff.after)?);
    let lines = TextDiff::configure().deadline(deadline).diff_lines(before, after);
    // The unmasked sides are compared, so that a changed secret still shows as a changed line.
    // They are masked whole, since the name of a value may lie outside its hunk.
    let masked = [before, after].map(secret::mask_secrets);
    let [before, after] = masked.each_ref().map(|side| side.as_ref().tokenize_lines());
    let mut unified = String::new();
    for hunk in lines.unified_diff().context_radius(2).iter_hunks() {
        unified += &format!("{}\n", hunk.header());
        for change in hunk.iter_changes() {
            let new_line = || after.get(change.new_index()?);
            let line = change.old_index().map_or_else(new_line, |index| before.get(index))?;
            let line_end = if line.ends_with_newline() { "" } else { "\n" };
            unified += &format!("{}{line}{line_end}", change.tag());
        }
    }
    Some(unified)
}

pub fn compute_deadline() -> Instant {
    Instant::now() + DIFF_TIMEOUT
}

pub struct DiffWriter {
    deadline: Instant,
    remaining_lines: usize,
    /// The changed lines of each written diff, with the name of its row.
    written_diffs: Vec<(String, String)>,
    has_omissions: bool,
}

impl DiffWriter {
    pub fn new() -> Self {
        Self {
            deadline: compute_deadline(),
            remaining_lines: MAX_LINES_PER_PLAN,
            written_diffs: Vec::new(),
            has_omissions: false,
        }
    }

    pub fn has_omissions(&self) -> bool {
        self.has_omissions
    }

    pub fn write(&mut self, text: &mut Text, change: &Change) {
        let Some(diff) = change.diff.as_ref().filter(|diff| diff.before != diff.after) else {
            return;
        };
        let is_shown_by_default = match change.action {
            Action::Update | Action::Blocked(Blocked::Edited) => true,
            Action::Create => change.entry.is_some(),
            Action::Delete | Action::Blocked(_) => change.forced,
        };
        let is_within_limits = self.remaining_lines > 0 && Instant::now() < self.deadline;
        if !(text.is_verbose() || is_shown_by_default && is_within_limits) {
            self.has_omissions |= is_shown_by_default;
            return;
        }
        match format_unified_diff(diff, self.deadline) {
            None => {
                let (before, after) = (diff.before.len(), diff.after.len());
                text.write_styled_line(
                    TextStyle::Dim,
                    format!("{INDENT}binary: {before} bytes become {after}"),
                );
            }
            Some(lines) if text.is_verbose() => {
                for line in lines.lines() {
                    text.write_styled_line(get_line_style(line), format!("{INDENT}{line}"));
                }
            }
            Some(lines) => self.write_abbreviated(text, change, &lines),
        }
    }

    fn write_abbreviated(&mut self, text: &mut Text, change: &Change, diff: &str) {
        let changed: String =
            diff.split_inclusive('\n').filter(|line| line.starts_with(['+', '-'])).collect();
        let count = |sign| changed.lines().filter(|line| line.starts_with(sign)).count();
        let (added, removed) = (count('+'), count('-'));
        if added + removed > MAX_CHANGED_LINES {
            self.has_omissions = true;
            let summary = format!("{} added, {removed} removed", format_count(added, "line"));
            return text.write_paragraph(TextStyle::Dim, INDENT, &summary);
        }
        if let Some((_, name)) = self.written_diffs.iter().find(|(earlier, _)| *earlier == changed)
        {
            if change.entry.is_some() && change.action == Action::Create {
                self.has_omissions = true;
                return;
            }
            return text.write_paragraph(TextStyle::Dim, INDENT, &format!("same diff as {name}"));
        }
        let lines = match (&change.entry, change.action) {
            (Some(_), Action::Create) if changed.starts_with("+{\n") => {
                let parts: Vec<_> = changed.lines().map(|line| line[1..].trim_start()).collect();
                &format!("+{}", parts.join(" "))
            }
            // An entry is not a whole file, so its line numbers would mislead.
            (Some(_), _) => diff.split_once('\n').map_or(diff, |(_, rest)| rest),
            (None, _) => diff,
        };
        self.write_lines(text, lines);
        self.written_diffs.push((changed, rows::format_name(change)));
    }

    fn write_lines(&mut self, text: &mut Text, diff: &str) {
        let mut line_budget = MAX_LINES_PER_DIFF;
        let mut lines = diff.lines();
        while line_budget > 0
            && let Some(line) = lines.next()
        {
            let (parts, is_truncated) =
                wrap_diff_line(line, MAX_LINE_WIDTH.min(text.width() - INDENT.len()), line_budget);
            line_budget -= parts.len();
            self.has_omissions |= is_truncated;
            parts.iter().for_each(|part| {
                text.write_styled_line(get_line_style(line), format!("{INDENT}{part}").trim_end())
            });
        }
        self.remaining_lines =
            self.remaining_lines.saturating_sub(MAX_LINES_PER_DIFF - line_budget);
        if let omitted_count @ 1.. = lines.count() {
            self.has_omissions = true;
            text.write_styled_line(
                TextStyle::Dim,
                format!("{INDENT}... {}", format_count(omitted_count, "more line")),
            );
        }
    }
}

fn get_line_style(line: &str) -> TextStyle {
    match line.as_bytes().first() {
        Some(b'+') => TextStyle::Success,
        Some(b'-') => TextStyle::Error,
        Some(b'@') => TextStyle::Accent,
        _ => TextStyle::Dim,
    }
}

/// Wraps a changed line onto at most `line_budget` screen lines, and returns whether it was
/// truncated. A context line is truncated to one screen line.
fn wrap_diff_line(line: &str, width: usize, line_budget: usize) -> (Vec<String>, bool) {
    let line = sanitize_for_terminal(&line[..line.floor_char_boundary(4 * width * line_budget)])
        .replace('\t', "    ");
    if !line.starts_with(['+', '-']) {
        return (vec![truncate_str(&line, width, "...").into_owned()], false);
    }
    let (mut parts, mut rest) = (Vec::new(), line.as_str());
    while !rest.is_empty() && parts.len() < line_budget {
        let fitting_length = rest.floor_char_boundary(truncate_str(rest, width - 1, "").len());
        let word_end = rest[..fitting_length]
            .rfind(' ')
            .filter(|&offset| fitting_length < rest.len() && offset > fitting_length / 2);
        let (part, remainder) = rest.split_at(word_end.map_or(fitting_length, |offset| offset + 1));
        parts.push(format!("{}{part}", if parts.is_empty() { "" } else { " " }));
        rest = remainder;
    }
    (parts, !rest.is_empty())
}
