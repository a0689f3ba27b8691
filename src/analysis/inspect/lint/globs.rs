//! Finds globs that match no file, and globs that a profile does not support.

use std::collections::{BTreeMap, HashSet};

use crate::analysis::inspect::agents::{Profile, find_rule_dialect};
use crate::analysis::inspect::matching::{ScopeMatches, Selector};
use crate::analysis::inspect::{Inspection, stack};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::base::error::Result;
use crate::format::frontmatter;
use crate::format::glob::Scope;
use crate::model::Activation;

/// One glob as written in its file.
pub struct WrittenGlob<'a> {
    file: &'a str,
    pattern: &'a str,
    /// The glob as interpreted by each agent that uses it.
    pub selectors: Vec<Selector>,
}

pub fn collect_written_globs(inspection: &Inspection) -> Vec<WrittenGlob<'_>> {
    let mut globs = BTreeMap::<_, Vec<_>>::new();
    let written: HashSet<_> =
        inspection.list_written_items().map(|item| item.entry.path.as_str()).collect();
    for agent in &inspection.agents {
        let scoped = inspection.loaded[&agent.name].iter().filter(|layer| layer.scope.is_some());
        for file in scoped.filter_map(|layer| written.get(&*layer.file)) {
            let Some((rules, directory)) = find_rule_dialect(agent, file) else { continue };
            let (Some(field), Some(parsed)) =
                (&rules.globs, inspection.items[*file].file.frontmatter())
            else {
                continue;
            };
            for pattern in
                rules.extract_globs(&parsed.fields).into_iter().filter(|p| !p.starts_with('!'))
            {
                let scope = Scope::decode_patterns([pattern], field.dialect)
                    .with_directory_prefix(directory);
                globs
                    .entry((*file, pattern))
                    .or_default()
                    .push(Selector::new(scope, field.dialect));
            }
        }
    }
    for document in inspection.project.sources.iter().flat_map(stack::list_instructions) {
        let Activation::Paths(scope) = &document.activation else { continue };
        for pattern in &scope.include {
            let scope = Scope { include: vec![pattern.clone()], exclude: scope.exclude.clone() };
            globs.insert((document.origin.as_str(), pattern), vec![Selector::exact(scope)]);
        }
    }
    let glob = |((file, pattern), selectors)| WrittenGlob { file, pattern, selectors };
    globs.into_iter().map(glob).collect()
}

pub fn check_dead_globs(
    inspection: &Inspection,
    globs: &[WrittenGlob],
    matches: &ScopeMatches,
) -> Result<Vec<Diagnostic>> {
    let is_dead = |glob: &&WrittenGlob| {
        glob.selectors.iter().all(|scope| matches.get_matched(scope).is_empty())
    };
    let mut findings = Vec::new();
    for file_globs in globs.chunk_by(|a, b| a.file == b.file) {
        let dead: Vec<_> = file_globs.iter().filter(is_dead).collect();
        let reported: Vec<_> =
            dead.iter().filter(|glob| !is_unsupported(inspection, glob)).collect();
        let Some(first) = reported.first().filter(|_| !inspection.agents.is_empty()) else {
            continue;
        };
        let patterns: Vec<_> = reported.iter().map(|glob| format_pattern(glob.pattern)).collect();
        let verb = if patterns.len() == 1 { "matches" } else { "match" };
        let effect =
            if dead.len() == file_globs.len() { ", so the rule applies nowhere" } else { "" };
        let message = format!("{} {verb} no file{effect}", patterns.join(", "));
        let text = inspection.reader.read_text(first.file)?.unwrap_or_default();
        let finding =
            Diagnostic::warning(DiagnosticCode::DeadGlob, message).at(locate_glob(first, &text));
        findings.push(
            finding
                .help("correct or remove it; ignored files and build directories are not matched"),
        );
    }
    Ok(findings)
}

pub fn check_unsupported_patterns(inspection: &Inspection) -> Vec<Diagnostic> {
    let Some(profile) = inspection.options.selection.profile() else { return Vec::new() };
    let mut findings = Vec::new();
    for (path, item) in &inspection.items {
        let rules =
            inspection.agents.first().and_then(|agent| find_rule_dialect(agent, path.as_str()));
        let (Some((rules, _)), Some(parsed)) = (rules, item.file.frontmatter()) else { continue };
        for pattern in rules
            .extract_globs(&parsed.fields)
            .into_iter()
            .filter(|p| Profile::is_unsupported_pattern(p))
        {
            let message =
                format!("{} does not support {}", profile.name(), format_pattern(pattern));
            let glob = WrittenGlob { file: path.as_str(), pattern, selectors: Vec::new() };
            let help = "list each pattern separately, without braces, extglobs or negation";
            let finding =
                Diagnostic::warning(DiagnosticCode::UnsupportedPattern, message).help(help);
            findings.push(finding.at(locate_glob(&glob, item.text())));
        }
    }
    findings
}

fn is_unsupported(inspection: &Inspection, glob: &WrittenGlob) -> bool {
    inspection.options.selection.profile().is_some()
        && Profile::is_unsupported_pattern(glob.pattern)
}

/// Formats `pattern` for a report, which must not contain an absolute path.
fn format_pattern(pattern: &str) -> String {
    let is_absolute = pattern.starts_with(['/', '~']) || pattern.get(1..2) == Some(":");
    if is_absolute { "a glob with an absolute path".into() } else { format!("`{pattern}`") }
}

fn locate_glob(glob: &WrittenGlob, text: &str) -> Location {
    let header = &text[..frontmatter::parse(text).map_or(0, |parsed| parsed.body_start)];
    // The glob of a source is stored anchored, which may have added a prefix or a suffix.
    let variants =
        [glob.pattern, glob.pattern.trim_start_matches("**/"), glob.pattern.trim_end_matches('*')];
    let span = variants
        .into_iter()
        .find_map(|variant| header.rfind(variant).map(|offset| offset..offset + variant.len()));
    span.map_or_else(|| Location::file(glob.file), |span| Location::span(glob.file, text, span))
}
