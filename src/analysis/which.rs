//! Finds the source documents that apply to a path, independently of the agent.

use camino::Utf8Path;

use crate::base::diagnostic::{Diagnostic, DiagnosticCode};
use crate::base::error::Result;
use crate::base::path::ProjectPath;
use crate::format::glob::{GlobDialect, Scope};
use crate::model::{Activation, Document, DocumentKind};

pub struct DocumentMatch<'a> {
    pub document: &'a Document,
    /// The globs that match. Empty for a document that has none.
    pub globs: Vec<String>,
}

/// Converts `file`, which is absolute or relative to `root`, to a project path.
pub fn to_project_path(root: &Utf8Path, file: &Utf8Path) -> Result<ProjectPath> {
    let relative = file.strip_prefix(root).unwrap_or(file);
    let parts: Vec<_> = relative.iter().collect();
    let path = ProjectPath::resolve("", &parts.join("/")).filter(|_| relative.is_relative());
    Ok(path.ok_or_else(|| {
        Diagnostic::error(DiagnosticCode::OutsideProject, format!("{file} is not in the project"))
    })?)
}

/// Returns the matches, sorted by priority, type and name. An empty `kinds` selects all types.
pub fn find_matching_documents<'a>(
    documents: &'a [Document],
    path: &ProjectPath,
    kinds: &[DocumentKind],
    include_global: bool,
) -> Vec<DocumentMatch<'a>> {
    let matches =
        |scope: &Scope| scope.build_matcher(GlobDialect::default()).matches(path.as_str());
    let as_match = |document: &'a Document| {
        let globs = match &document.activation {
            Activation::Paths(scope) if matches(scope) => scope.to_globs(),
            Activation::Paths(_) => return None,
            _ => include_global.then(Vec::new)?,
        };
        let is_matching = |glob: &String| {
            !glob.starts_with('!') && Scope::parse([&**glob]).is_ok_and(|scope| matches(&scope))
        };
        let globs = globs.into_iter().filter(is_matching).collect();
        Some(DocumentMatch { document, globs })
    };
    let is_selected = |kind| {
        kinds.contains(&kind)
            || kinds.is_empty() && !matches!(kind, DocumentKind::Root | DocumentKind::Check)
    };
    let mut found: Vec<_> = documents
        .iter()
        .filter(|document| is_selected(document.kind))
        .filter_map(as_match)
        .collect();
    found.sort_by_key(|found| (found.document.priority, found.document.kind.directory_name()));
    found
}
