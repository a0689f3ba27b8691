//! Removes the text that ruleform added to a generated file whose sources are gone.

use std::collections::HashSet;

use super::original::Original;
use super::repository::Repository;
use crate::base::path::ProjectPath;
use crate::model::DocumentKind;
use crate::render::{GLOSSARY, MANIFEST_HEADING, ORIGIN_NOTE, PLACEHOLDER, USER_MANIFEST_HEADING};
use crate::target::dialect::marker::strip_markers;

pub fn strip_boilerplate(repository: &Repository, originals: &mut [Original]) {
    let imported_paths: HashSet<_> = originals.iter().map(|o| o.path().clone()).collect();
    // A manifest line is the only route to a file that exists and is not imported.
    let is_required = |path: &str| {
        ProjectPath::new(path.trim_start_matches("~/"))
            .is_ok_and(|path| !imported_paths.contains(&path) && repository.exists(&path))
    };
    for original in
        originals.iter_mut().filter(|o| matches!(o.kind, DocumentKind::Root | DocumentKind::Rule))
    {
        let lines = original.text.split_inclusive('\n');
        let mut text: String = lines.filter(|line| !is_named_source_comment(line)).collect();
        for heading in [MANIFEST_HEADING, USER_MANIFEST_HEADING] {
            text = remove_manifest(&text, heading, &is_required);
        }
        for block in [ORIGIN_NOTE, PLACEHOLDER, GLOSSARY] {
            text = text.replace(&format!("{block}\n"), "").replace(block, "");
        }
        if text != original.text {
            original.text = strip_markers(&text);
        }
    }
}

/// Whether `line` is a comment such as `<!-- From team:rules/db.md -->`.
fn is_named_source_comment(line: &str) -> bool {
    let comment =
        line.trim_end().strip_prefix("<!-- From ").and_then(|rest| rest.strip_suffix("-->"));
    comment.map(str::trim_end).is_some_and(|origin| {
        origin.ends_with(".md")
            && origin.contains(':')
            && !origin.contains("://")
            && !origin.contains(' ')
    })
}

/// Removes the manifest under `heading`, unless one of its paths `is_required`.
fn remove_manifest(text: &str, heading: &str, is_required: &dyn Fn(&str) -> bool) -> String {
    let Some((before, mut after)) = text.split_once(heading) else { return text.to_owned() };
    while let Some((line, rest)) = after.split_once('\n')
        && let Some((path, _)) = line.strip_prefix("- Read `").and_then(|tail| tail.split_once('`'))
    {
        if is_required(path) {
            return text.to_owned();
        }
        after = rest;
    }
    [before, after.trim_start_matches('\n')].concat()
}
