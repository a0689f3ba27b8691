//! Diagnostics in compiler style, and as JSON.

use std::collections::HashMap;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use serde::Serialize;

use super::{Text, TextStyle, sanitize};
use crate::base::diagnostic::{Diagnostic, Excerpt, Label, Severity};
use crate::base::text::sanitize_for_terminal;

/// How many diagnostics of one code are shown without `--verbose`.
const MAX_ERRORS_PER_CODE: usize = 20;
const MAX_WARNINGS_PER_CODE: usize = 3;

pub fn write<'a>(text: &mut Text, diagnostics: impl IntoIterator<Item = &'a Diagnostic>) {
    let mut counts = HashMap::new();
    let mut omitted_counts = indexmap::IndexMap::new();
    for diagnostic in diagnostics {
        let limit = if diagnostic.is_error() { MAX_ERRORS_PER_CODE } else { MAX_WARNINGS_PER_CODE };
        let count = counts.entry((diagnostic.severity, diagnostic.code)).or_insert(0);
        *count += 1;
        if *count <= text.resolve_limit(limit) {
            write_diagnostic(text, diagnostic);
        } else {
            *omitted_counts.entry(diagnostic.code).or_insert(0) += 1;
        }
    }
    for (code, count) in omitted_counts {
        text.write_styled_line(
            TextStyle::Dim,
            format!("... and {count} more of [{code}]; `--verbose` shows all\n"),
        );
    }
}

pub fn write_diagnostic(text: &mut Text, diagnostic: &Diagnostic) {
    let level = match diagnostic.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Info => Level::INFO,
    };
    let title = level.primary_title(sanitize(&diagnostic.message)).id(diagnostic.code);
    let mut group = diagnostic.labels.iter().fold(Group::with_title(title), add_label);
    if let Some(help) = &diagnostic.help {
        let mut wrapped = Text::new(false, text.width() - 14, false);
        help.lines().for_each(|line| wrapped.write_paragraph(TextStyle::Plain, "", line));
        group = group.element(Level::HELP.message(wrapped.finish().trim_end().to_owned()));
    }
    let renderer = if text.has_color() { Renderer::styled() } else { Renderer::plain() };
    text.push_raw(&renderer.term_width(text.width()).render(&[group]));
    text.push("\n\n");
}

fn add_label<'a>(group: Group<'a>, label: &'a Label) -> Group<'a> {
    let path = sanitize(&label.location.path);
    let message = Some(sanitize(&label.message)).filter(|message| !message.is_empty());
    match &label.location.excerpt {
        Some(excerpt) if !excerpt.text.is_empty() => {
            let offset =
                |byte_offset: usize| sanitize_for_terminal(&excerpt.text[..byte_offset]).len();
            let span = offset(excerpt.highlight.start)..offset(excerpt.highlight.end);
            let snippet =
                Snippet::source(sanitize_for_terminal(&excerpt.text)).line_start(excerpt.line);
            group.element(
                snippet.path(path).annotation(AnnotationKind::Primary.span(span).label(message)),
            )
        }
        excerpt => {
            let origin = match excerpt {
                Some(Excerpt { line, column, .. }) => {
                    Origin::path(path).line(*line).char_column(*column)
                }
                None => Origin::path(path),
            };
            group.element(origin).elements(message.map(|message| Level::NOTE.message(message)))
        }
    }
}

/// What a command prints in place of its JSON report when it fails.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Failure<'a> {
    diagnostics: Vec<DiagnosticJson<'a>>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DiagnosticJson<'a> {
    severity: Severity,
    code: &'a str,
    message: &'a str,
    locations: Vec<LocationJson<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    help: Option<&'a str>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct LocationJson<'a> {
    path: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    column: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    label: Option<&'a str>,
}

impl<'a> Failure<'a> {
    pub fn new(diagnostics: &'a [Diagnostic]) -> Self {
        Self { diagnostics: diagnostics.iter().map(Into::into).collect() }
    }
}

impl<'a> From<&'a Diagnostic> for DiagnosticJson<'a> {
    fn from(diagnostic: &'a Diagnostic) -> Self {
        let location = |Label { location, message }: &'a Label| LocationJson {
            path: &location.path,
            line: location.excerpt.as_ref().map(|excerpt| excerpt.line),
            column: location.excerpt.as_ref().map(|excerpt| excerpt.column),
            label: Some(message.as_str()).filter(|message| !message.is_empty()),
        };
        Self {
            severity: diagnostic.severity,
            code: diagnostic.code,
            message: &diagnostic.message,
            locations: diagnostic.labels.iter().map(location).collect(),
            help: diagnostic.help.as_deref(),
        }
    }
}
