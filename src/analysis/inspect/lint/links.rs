//! Finds links, imports and symlinks whose target is missing or outside the repository.

use std::ops::Range;

use rayon::prelude::*;

use crate::analysis::inspect::Inspection;
use crate::analysis::inspect::inventory::InventoryItem;
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::base::error::Result;
use crate::base::path::ProjectPath;
use crate::format::markdown;
use crate::model::{Document, MentionKind};
use crate::source;
use crate::system::walk::Destination;
use crate::target::classify::FileKind;

pub fn check_symlinks(inspection: &Inspection) -> impl Iterator<Item = Diagnostic> {
    inspection.tree.links.iter().filter(|link| link.is_agents).filter_map(|link| {
        let (code, message) = match link.to {
            Destination::Outside => (
                DiagnosticCode::SymlinkOutside,
                "the symlink leaves the repository, and was not followed",
            ),
            Destination::Missing => {
                (DiagnosticCode::BrokenSymlink, "the symlink's target does not exist")
            }
            _ => return None,
        };
        let help = "point it at a path in the repository, or remove it";
        Some(Diagnostic::warning(code, message).at(Location::file(&link.path)).help(help))
    })
}

pub fn check_links(inspection: &Inspection) -> Result<Vec<Diagnostic>> {
    let is_markdown = |item: &&InventoryItem| {
        !matches!(item.kind, FileKind::Settings | FileKind::SkillFile | FileKind::Stray)
            && item.entry.path.as_str().contains(".md")
    };
    let items: Vec<_> = inspection.list_written_items().filter(is_markdown).collect();
    let native_findings = items.into_par_iter().map(|item| check_native_file(inspection, item));
    let mut findings = native_findings.collect::<Result<Vec<_>>>()?;
    for document in inspection.list_documents() {
        findings.push(check_source_document(inspection, document)?);
    }
    Ok(findings.into_iter().flatten().collect())
}

fn check_native_file(inspection: &Inspection, item: &InventoryItem) -> Result<Vec<Diagnostic>> {
    let (path, text) = (&item.entry.path, item.text());
    let locate = |range: Range<usize>| {
        inspection.work.consume(text.len() / 8).map(|()| Location::span(path, text, range))
    };
    let mut findings = Vec::new();
    // A link may also be relative to the root, so it is broken only if that lookup fails too.
    let directories = [item.entry.stored_at().folder(), path.folder(), ""];
    for range in markdown::find_link_destinations(text) {
        let written = &text[range.clone()];
        let from_root = written.strip_prefix("mdc:");
        let Some(written) = source::local_path(from_root.unwrap_or(written)) else { continue };
        let directories = if from_root.is_some() { &[""][..] } else { &directories };
        if let Some(target) =
            find_missing_target(inspection, directories, &written.replace("%20", " "))?
        {
            findings.push(report_broken_link(target.as_ref()).at(locate(range)?));
        }
    }
    if matches!(item.kind, FileKind::Root | FileKind::Rule | FileKind::Reference) {
        for range in
            markdown::find_at_mentions(text).into_iter().filter(|r| is_import(&text[r.clone()]))
        {
            if let Some(target) =
                find_missing_target(inspection, &directories, &text[range.start + 1..range.end])?
            {
                findings.push(report_broken_import(target.as_ref()).at(locate(range)?));
            }
        }
    }
    Ok(findings)
}

fn check_source_document(inspection: &Inspection, document: &Document) -> Result<Vec<Diagnostic>> {
    let (text, mut findings) = (&document.body.text, Vec::new());
    for mention in &document.body.mentions {
        let finding = match &mention.kind {
            MentionKind::Link(path) => find_missing_target(inspection, &[""], path.as_str())?
                .map(|_| report_broken_link(Some(path))),
            MentionKind::Handle if is_import(&text[mention.range.clone()]) => {
                Some(report_broken_import(
                    ProjectPath::resolve("", &text[mention.range.clone()][1..]).as_ref(),
                ))
            }
            _ => None,
        };
        if let Some(finding) = finding {
            inspection.work.consume(text.len())?;
            findings
                .push(finding.at(inspection.locate_body_range(document, mention.range.clone())?));
        }
    }
    Ok(findings)
}

/// Excludes packages (`@acme/ui`), mentions (`@alice`) and per-user paths (`@~/x.md`).
fn is_import(handle: &str) -> bool {
    [".md", ".mdc", ".txt"].iter().any(|extension| handle.ends_with(extension))
        && !handle[1..].starts_with(['~', '/'])
        && !handle.contains(['*', '<', '{', '$', '[', ':'])
}

/// Returns `Some` if `written` exists relative to none of `directories`. The inner value is the
/// expected path, or `None` if that is outside the repository.
fn find_missing_target(
    inspection: &Inspection,
    directories: &[&str],
    written: &str,
) -> Result<Option<Option<ProjectPath>>> {
    inspection.work.consume(1000)?;
    for directory in directories {
        let found = inspection.reader.store.follow(&format!("{directory}/{written}"))?;
        if matches!(found, Destination::File(_) | Destination::Folder(_)) {
            return Ok(None);
        }
    }
    Ok(Some(ProjectPath::resolve(directories[0], written)))
}

fn report_broken_link(target: Option<&ProjectPath>) -> Diagnostic {
    Diagnostic::warning(
        DiagnosticCode::BrokenLink,
        format!("the link {}", describe_missing_target(target)),
    )
    .help("correct or remove it")
}

fn report_broken_import(target: Option<&ProjectPath>) -> Diagnostic {
    let help = "correct it, or put it in backticks if it is not an import";
    Diagnostic::warning(
        DiagnosticCode::BrokenImport,
        format!("the import {}", describe_missing_target(target)),
    )
    .help(help)
}

fn describe_missing_target(target: Option<&ProjectPath>) -> String {
    target.map_or("leaves the repository".into(), |path| {
        format!("names {path}, which is not in the repository")
    })
}
