//! A plan's notes on translation losses, grouped by target.

use std::collections::BTreeMap;

use crate::model::output::{Note, NoteKind, Origin};
use crate::report::{Text, TextStyle, format_list};

const MAX_NOTES_PER_TARGET: usize = 3;
const MAX_ORIGINS: usize = 2;

pub fn write_notes(text: &mut Text, notes: &[Note]) {
    // Agents of one family get the same notes, which are then shown once.
    let mut by_target: BTreeMap<&str, Vec<_>> = BTreeMap::new();
    for note in notes {
        by_target.entry(&note.target).or_default().push((note.kind, &note.message, &note.origins));
    }
    let mut groups: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for (target, mut notes) in by_target {
        notes.sort();
        groups.entry(notes).or_default().push(target);
    }
    for (notes, targets) in groups {
        text.end_section();
        text.write_paragraph(TextStyle::Bold, "", &format!("Notes for {}:", targets.join(", ")));
        let is_truncated = !text.is_verbose() && notes.len() > MAX_NOTES_PER_TARGET + 1;
        let (shown, omitted) =
            notes.split_at(if is_truncated { MAX_NOTES_PER_TARGET } else { notes.len() });
        for (kind, message, origins) in shown {
            write_note(text, *kind, message, origins);
        }
        if !omitted.is_empty() {
            let mut kinds: Vec<_> = omitted.iter().map(|(kind, ..)| format_kind(*kind)).collect();
            kinds.dedup();
            let more = format!(
                "... and {} more ({}); `--verbose` shows all",
                omitted.len(),
                kinds.join(", ")
            );
            text.write_paragraph(TextStyle::Dim, "  ", &more);
        }
    }
}

fn write_note(text: &mut Text, kind: NoteKind, message: &str, origins: &[Origin]) {
    let origins: Vec<_> = origins.iter().map(Origin::short).collect();
    let sources = format_list(&origins, text.resolve_limit(MAX_ORIGINS));
    let content =
        if sources.is_empty() { message.into() } else { format!("{message} ({sources})") };
    let style = if kind <= NoteKind::Doubled { TextStyle::Warning } else { TextStyle::Plain };
    text.write_paragraph(style, &format!("  {:<13}", format_kind(kind)), &content);
}

fn format_kind(kind: NoteKind) -> String {
    format!("{kind:?}").to_lowercase()
}
