//! Warns where one layer of a merged document contradicts another, and says which one wins.

use super::merge::{Change, Section};
use super::text_file::TextFile;
use crate::base::diagnostic::{Diagnostic, DiagnosticCode};
use crate::base::text;
use crate::format::contradiction;
use crate::format::contradiction::SentenceLocation;

const OPENING: &str = "## Precedence\n\nThese lines win over any above that contradict them.\n\n";

/// Adds a closing section that repeats each winning line. The losing line stays, since the rest
/// of it may still hold.
pub(super) fn settle(sections: &mut Vec<Section>) -> Vec<Diagnostic> {
    if sections.windows(2).all(|pair| pair[0].layer == pair[1].layer) {
        return Vec::new();
    }
    let texts: Vec<_> = sections.iter().map(Section::text).collect();
    let found =
        contradiction::find_contradictions(&texts, |a, b| sections[a].layer != sections[b].layer);
    let locate = |side: &SentenceLocation| {
        let Section { file, range, .. } = &sections[side.text_index];
        file.locate(range.start + side.range.start..range.start + side.range.end)
    };
    let (mut warnings, mut winners) = (Vec::new(), Vec::new());
    for found in found {
        let mut sides = [found.first, found.second];
        sides.sort_by_key(|side| sections[side.text_index].layer);
        let [lower, higher] = &sides;
        let section = sections[lower.text_index].heading.as_ref();
        let help = match section {
            Some(heading) => format!("to drop the lower line, write your own `## {heading}`"),
            None => "to drop the lower line, write your own introduction".into(),
        };
        let message = format!("two layers disagree on {}", found.topic.description());
        let warning = Diagnostic::warning(DiagnosticCode::LayerContradiction, message).help(help);
        warnings.push(warning.label(locate(higher), "this wins").label(locate(lower), "over this"));
        let line = format!(
            "- {}\n",
            text::collapse_whitespace(&texts[higher.text_index][higher.range.clone()])
        );
        if !winners.contains(&line) {
            winners.push(line);
        }
    }
    if let Some(top) = sections.iter().max_by_key(|s| s.layer).filter(|_| !winners.is_empty()) {
        let file = TextFile {
            origin: top.file.origin.clone(),
            text: OPENING.to_owned() + &winners.concat(),
        };
        let (heading, range) = (Some("Precedence".into()), 0..file.text.len());
        let (change, layer) = (Change::Added, top.layer);
        sections.push(Section { heading, file: file.into(), range, change, layer });
    }
    warnings
}
