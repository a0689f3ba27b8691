//! Turns accepted proposals into changes to the sources, for one undoable apply.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use super::evidence::{ChangeId, MarkdownFile};
use super::language::{VOCABULARY, Words};
use super::{Proposal, ProposalInputs, SourceEdit, Tier};
use crate::analysis::review::coverage;
use crate::base::diagnostic::{Diagnostic, DiagnosticCode};
use crate::base::error::Result;
use crate::base::layout::STANDARDS;
use crate::base::path::ProjectPath;
use crate::format::fields::Fields;
use crate::format::frontmatter;
use crate::model::DocumentKind;
use crate::project::plan::Edits;
use crate::source::Sources;
use crate::system::walk::{Disk, Store};

const MAX_NAME_WORDS: usize = 5;
const MAX_NAME_BYTES: usize = 48;
const MAX_SEEN_IN_ENTRIES: usize = 5;

pub fn build_source_edits(
    disk: &Disk,
    sources: &Sources,
    inputs: &ProposalInputs,
    accepted: &[&Proposal],
) -> Result<Edits> {
    let mut edits = Edits::new("propose");
    let mut names: HashSet<_> =
        sources.documents.iter().map(|document| document.flat_name()).collect();
    let mut rewrites: BTreeMap<&str, Vec<(Range<usize>, String)>> = BTreeMap::new();
    for proposal in accepted {
        for edit in &proposal.edits {
            match edit {
                SourceEdit::Add { globs, covered_by } => {
                    let path = find_unused_path(disk, proposal, &mut names)?;
                    let header = frontmatter::format_block(&build_frontmatter(
                        proposal,
                        globs,
                        format_covered_by(disk, covered_by),
                    ));
                    let separator = if header.is_empty() { "" } else { "\n" };
                    edits
                        .create(path, format!("{header}{separator}{}\n", proposal.rule))
                        .with_cause("proposed");
                }
                SourceEdit::Rewrite { path, range, text } => {
                    rewrites.entry(path).or_default().push((range.clone(), text.clone()))
                }
                SourceEdit::Link { path, covered_by } => {
                    rewrites.entry(path).or_default().push(insert_covered_by(
                        &inputs.pages[path],
                        format_covered_by(disk, covered_by),
                    ));
                }
            }
        }
    }
    for (path, rewrites) in rewrites {
        let (page, path) = (&inputs.pages[path], parse_project_path(path)?);
        let text = apply_rewrites(&page.text, rewrites);
        let has_no_content = text[page.body.min(text.len())..]
            .lines()
            .all(|line| line.trim().is_empty() || line.starts_with('#'));
        let is_rule =
            path.below(&format!("{STANDARDS}/{}", DocumentKind::Rule.directory_name())).is_some();
        if is_rule && has_no_content {
            edits.delete(path, page.text.as_str()).with_cause("its rule is enforced elsewhere");
        } else {
            edits.replace(path, page.text.as_str(), text).with_cause("proposed");
        }
    }
    Ok(edits)
}

/// Adds the skill with which the user's agent finds candidates and runs the confirmation.
pub fn build_skill_edits() -> Result<Edits> {
    let mut edits = Edits::new("propose");
    let path = parse_project_path(&format!(
        "{STANDARDS}/{}/propose-rules/SKILL.md",
        DocumentKind::Skill.directory_name()
    ))?;
    edits.create(path, include_str!("skill.md")).with_cause("the skill for `propose`");
    Ok(edits)
}

fn parse_project_path(path: &str) -> Result<ProjectPath> {
    Ok(ProjectPath::new(path)
        .map_err(|error| Diagnostic::error(DiagnosticCode::InvalidPath, error.to_string()))?)
}

/// Returns an unused path, named after the first significant words of the rule.
fn find_unused_path(
    disk: &Disk,
    proposal: &Proposal,
    used_names: &mut HashSet<String>,
) -> Result<ProjectPath> {
    let words = Words::new(&proposal.rule);
    let significant = words.iter().filter(|word| {
        !VOCABULARY.filler.contains(word) && !VOCABULARY.prepositions.contains(word)
    });
    let parts = significant
        .take(MAX_NAME_WORDS)
        .flat_map(|word| word.split(|c: char| !c.is_ascii_alphanumeric()));
    let parts: Vec<_> = parts
        .filter(|part| !part.is_empty())
        .map(|part| if part == "not" { "no" } else { part })
        .collect();
    // One word alone could be a name that Windows reserves.
    let mut stem =
        if parts.len() < 2 { [&parts[..], &["rule"]].concat().join("-") } else { parts.join("-") };
    stem.truncate(MAX_NAME_BYTES);
    let kind =
        if proposal.tier == Tier::Context { DocumentKind::Rule } else { DocumentKind::Check };
    let (stem, mut count) = (stem.trim_end_matches('-'), 1);
    loop {
        let name = if count == 1 { stem.to_owned() } else { format!("{stem}-{count}") };
        let path = format!("{STANDARDS}/{}/{name}.md", kind.directory_name());
        if used_names.insert(name) && !matches!(disk.node(&path), Ok(Some(_))) {
            return parse_project_path(&path);
        }
        count += 1;
    }
}

fn build_frontmatter(proposal: &Proposal, globs: &[String], covered_by: Vec<String>) -> Fields {
    let mut fields = Fields::new();
    let mut seen_in = Vec::new();
    if proposal.tier != Tier::Context {
        fields.insert(
            "scope".into(),
            if proposal.tier == Tier::Lens { "change" } else { "file" }.into(),
        );
        seen_in.extend(
            proposal
                .seen
                .changes
                .iter()
                .rev()
                .filter_map(|change| format_seen_in(proposal, change))
                .take(MAX_SEEN_IN_ENTRIES),
        );
    }
    for (key, list) in [("globs", globs.to_vec()), ("covered_by", covered_by), ("seen_in", seen_in)]
    {
        if !list.is_empty() {
            fields.insert(key.into(), list.into());
        }
    }
    fields
}

/// Formats the `seen_in` entry with which `review --try` finds `change`.
fn format_seen_in(proposal: &Proposal, change: &ChangeId) -> Option<String> {
    let seen = proposal.evidence.iter().filter(|evidence| evidence.change.as_ref() == Some(change));
    match (change, seen.filter_map(|evidence| evidence.revision.as_ref()?.get(..10)).next()) {
        (ChangeId::Log(_), _) => None,
        (ChangeId::PullRequest(_), Some(reviewed)) => Some(format!("{change}@{reviewed}")),
        _ => Some(change.to_string()),
    }
}

fn format_covered_by(disk: &Disk, paths: &[String]) -> Vec<String> {
    paths.iter().filter_map(|path| coverage::format_entry(disk, path)).collect()
}

/// Inserts `covered_by` at the end of the frontmatter, and leaves the rest as it was written.
fn insert_covered_by(page: &MarkdownFile, covered_by: Vec<String>) -> (Range<usize>, String) {
    let fields = Fields::from_iter([("covered_by".to_owned(), covered_by.into())]);
    match page.text[..page.body].rfind("\n---") {
        Some(offset) => (offset + 1..offset + 1, frontmatter::format_yaml(&fields)),
        None => (0..0, frontmatter::format_block(&fields)),
    }
}

fn apply_rewrites(text: &str, mut rewrites: Vec<(Range<usize>, String)>) -> String {
    // Apply in reverse order, so that earlier ranges stay valid. A replacement takes precedence
    // over a removal of the same sentence.
    rewrites.sort_by_key(|(range, new)| (std::cmp::Reverse(range.start), new.is_empty()));
    rewrites.dedup_by_key(|(range, _)| range.start);
    let mut text = text.to_owned();
    for (range, new) in rewrites {
        let range = range.start..range.end.min(text.len());
        let range = if new.is_empty() { expand_removal_range(&text, range) } else { range };
        text.replace_range(range, &new);
    }
    text
}

/// Expands `sentence` to its whole line if it is alone on it, and otherwise to the adjacent
/// whitespace.
fn expand_removal_range(text: &str, sentence: Range<usize>) -> Range<usize> {
    let start = text[..sentence.start].rfind('\n').map_or(0, |offset| offset + 1);
    let end =
        text[sentence.end..].find('\n').map_or(text.len(), |offset| sentence.end + offset + 1);
    let (before, after) = (&text[start..sentence.start], &text[sentence.end..end]);
    let is_bullet = before.chars().all(|c| c.is_ascii_digit() || " \t-*+.)".contains(c));
    // A list item that continues on the next line must keep its marker.
    let is_continued = !before.trim().is_empty()
        && text[end..].starts_with(' ')
        && !text[end..].trim_start().starts_with(['-', '*', '+']);
    if !after.trim().is_empty() || (is_bullet && is_continued) {
        sentence.start..text.len() - text[sentence.end..].trim_start().len()
    } else if !is_bullet {
        start + before.trim_end().len()..sentence.end
    } else if text[end..].starts_with('\n') && (start == 0 || text[..start].ends_with("\n\n")) {
        start..end + 1
    } else if end == text.len() && text[..start].ends_with("\n\n") {
        start - 1..end
    } else {
        start..end
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::sentences::split_sentences;

    #[test]
    fn removing_a_sentence_preserves_adjacent_sentences() {
        for (text, expected) in [
            ("- A.\n- **Go.**\n- B.\n", "- A.\n- B.\n"),
            ("A. Go. B.\n", "A. B.\n"),
            ("1. A. Go.\n", "1. A.\n"),
            ("A.\n\nGo.\n\nB.\n", "A.\n\nB.\n"),
            ("A.\n\nGo. Go.", "A.\n"),
            ("- Go.\n  B.\n", "- B.\n"),
        ] {
            let removed =
                split_sentences(text).into_iter().filter(|sentence| sentence.text == "Go.");
            assert_eq!(
                apply_rewrites(
                    text,
                    removed.map(|sentence| (sentence.range, String::new())).collect()
                ),
                expected
            );
        }
    }
}
