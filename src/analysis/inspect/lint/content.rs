//! Finds invisible characters and secrets.

use std::collections::HashSet;
use std::ops::Range;

use rayon::prelude::*;

use crate::analysis::inspect::Inspection;
use crate::analysis::inspect::inventory::InventoryItem;
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location, Severity};
use crate::base::error::Result;
use crate::base::secret;
use crate::base::text::format_count;
use crate::model::output::Origin;
use crate::source::secrets::{report_secret, report_settings};
use crate::target::classify::FileKind;

pub fn check_content(inspection: &Inspection) -> Result<Vec<Diagnostic>> {
    let mut findings = check_sources(inspection)?;
    let reported: HashSet<_> =
        findings.iter().map(|f| (f.code, f.labels[0].location.path.clone())).collect();
    // Generated files may have been edited, so they are checked too, except for findings that their
    // sources already have.
    let is_duplicate = |finding: &Diagnostic, item: &InventoryItem| {
        let mut origins =
            inspection.generated.get(&item.entry.path).into_iter().flat_map(|file| &file.sources);
        origins.any(|origin| reported.contains(&(finding.code, origin.to_string())))
    };
    let items: Vec<_> = inspection.list_distinct_items().collect();
    let native_findings = items.into_par_iter().map(|item| {
        let mut found = match item.kind {
            FileKind::Settings => check_settings(item),
            _ => check_text(inspection, item.entry.path.as_str(), item.text())?,
        };
        found.retain(|finding| !is_duplicate(finding, item));
        // A git-ignored file may contain secrets.
        found.retain(|finding| {
            !(item.entry.ignored && finding.code == DiagnosticCode::LiteralSecret)
        });
        Ok(found)
    });
    findings.extend(native_findings.collect::<Result<Vec<_>>>()?.into_iter().flatten());
    Ok(findings)
}

fn check_sources(inspection: &Inspection) -> Result<Vec<Diagnostic>> {
    let documents: Vec<_> =
        inspection.list_documents().filter(|document| !document.personal).collect();
    let found = documents.into_par_iter().map(|document| {
        let mut found = Vec::new();
        let fields = serde_json::json!([document.description, document.fields]).to_string();
        // The file is read again only if it has a finding, to compute the line number.
        if [&fields, &*document.body.text].iter().any(|text| has_finding(text)) {
            let origins = document.parts.iter().map(|part| &part.origin).chain([&document.origin]);
            for origin in origins.map(Origin::as_str).collect::<HashSet<_>>() {
                let text = inspection.reader.read_text(origin)?;
                found.extend(check_text(
                    inspection,
                    origin,
                    text.as_ref().map_or(&document.body.text, |t| t),
                )?);
            }
        }
        for file in &document.files {
            let text = str::from_utf8(&file.bytes).unwrap_or_default();
            found.extend(check_text(
                inspection,
                file.origin.as_str(),
                text.trim_start_matches('\u{feff}'),
            )?);
        }
        Ok(found)
    });
    let mut findings: Vec<_> = found.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
    let sources = inspection.project.sources.iter();
    findings.extend(sources.flat_map(|sources| sources.find_secret_settings(Severity::Error)));
    Ok(findings)
}

fn has_finding(text: &str) -> bool {
    find_invisible_characters(text).next().is_some() || !secret::find_in_text(text).is_empty()
}

fn check_text(inspection: &Inspection, path: &str, text: &str) -> Result<Vec<Diagnostic>> {
    let unquoted = |range: Range<usize>| {
        inspection
            .work
            .consume(text.len() / 8)
            .map(|()| Location::span(path, text, range).unquoted())
    };
    let mut findings = Vec::new();
    for found in secret::find_in_text(text) {
        let message = format!("this looks like {}", found.kind);
        findings.push(report_secret(Severity::Error, message, unquoted(found.range)?));
    }
    let hidden: Vec<_> = find_invisible_characters(text).collect();
    // Bidirectional controls and tag characters can reorder or hide text, so they are errors.
    let is_dangerous =
        |c: char| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{e0000}'..);
    if let Some(&(offset, character)) =
        hidden.iter().find(|(_, c)| is_dangerous(*c)).or(hidden.first())
    {
        let count = format_count(hidden.len(), "invisible character");
        let message = format!("the file has {count}, such as U+{:04X}", u32::from(character));
        let build_diagnostic =
            if is_dangerous(character) { Diagnostic::error } else { Diagnostic::warning };
        let help = "remove them: a model reads what a reviewer cannot see";
        findings.push(
            build_diagnostic(DiagnosticCode::InvisibleUnicode, message)
                .at(unquoted(offset..offset)?)
                .help(help),
        );
    }
    Ok(findings)
}

fn check_settings(item: &InventoryItem) -> Vec<Diagnostic> {
    let path = &item.entry.path;
    report_settings(Severity::Error, path.as_str(), item.file.settings(path))
}

/// Finds invisible characters. Joiners, direction marks and variation selectors count only after
/// ASCII or each other.
fn find_invisible_characters(text: &str) -> impl Iterator<Item = (usize, char)> {
    let is_mark = |c| matches!(c, '\u{200c}'..='\u{200f}' | '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}');
    let is_tag = |c| matches!(c, '\u{e0000}'..='\u{e007f}');
    let characters = (!text.is_ascii()).then(|| text.char_indices()).into_iter().flatten();
    characters.filter(move |&(offset, character)| {
        let before = || text[..offset].chars().rev();
        match character {
            '\u{200b}' | '\u{2060}'..='\u{2064}' | '\u{feff}' | '\u{180e}' | '\u{3164}' => true,
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => true,
            // The flags of England, Scotland and Wales are a black flag and six tags.
            _ if is_tag(character) => before().take(6).find(|&c| !is_tag(c)) != Some('🏴'),
            // It follows a digit in a keycap.
            '\u{fe0f}' => before().next().is_some_and(|c| c.is_ascii_alphabetic() || is_mark(c)),
            _ if is_mark(character) => {
                before().next().is_none_or(|c| c.is_ascii() || (is_mark(c) && c != '\u{fe0f}'))
            }
            _ => false,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn emoji_and_scripts_that_need_joiners_are_not_hidden_text() {
        let wales = "🏴\u{e0067}\u{e0062}\u{e0077}\u{e006c}\u{e0073}\u{e007f}";
        let legitimate = format!(
            "⚠\u{fe0f} 1\u{fe0f}\u{20e3} 👩\u{200d}💻 ❤\u{fe0f}\u{200d}🔥 می\u{200c}خواهم {wales}"
        );
        assert_eq!(find_invisible_characters(&legitimate).count(), 0);
        for hidden in ["a\u{200d}b", "a\u{200b}", "\u{202e}", "ok\u{e0041}", "🙂\u{fe01}\u{fe02}"]
        {
            assert_eq!(find_invisible_characters(hidden).count(), 1, "{hidden:?}");
        }
        assert_eq!(find_invisible_characters(&format!("{wales}\u{e0041}")).count(), 1);
    }
}
