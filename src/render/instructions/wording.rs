//! The generated sentences in instruction files: conditions, manifest lines and notes.

use crate::base::text::collapse_whitespace;
use crate::format::glob::Scope;
use crate::format::markdown;
use crate::format::markdown::format_code_span;
use crate::model::{Activation, Document, DocumentKind};

pub const MANIFEST_HEADING: &str = "\
## Read when relevant

Read each file below when its condition holds. Paths start at the repository root.

";

pub const USER_MANIFEST_HEADING: &str = "\
## Read when relevant

Read each file below when its condition holds.

";

pub const ORIGIN_NOTE: &str = "\
## About this file

ruleform generates this file from `.stdai/standards/`. To change it, edit the
sources there and run `ruleform apply`.
";

/// The content of a root file that only prevents a fallback to another. A blank file would not.
pub const PLACEHOLDER: &str = "This project has no root instructions for this agent.\n";

pub const GLOSSARY: &str = "\
## Kinds of guidance

- A **rule** is a constraint to follow, always or within its stated scope.
- A **skill** is a procedure to load when a task matches its description.
- A **command** is a prompt that the user runs by name.
- A **reference** is background to read when it is needed.
- A **subagent** is a role to take on, or to delegate to, for one kind of task.
";

/// One manifest line, which says when to read `path`. Each agent may have its own activation.
pub fn format_pointer(document: &Document, activations: &[&Activation], path: &str) -> String {
    let mut conditions: Vec<_> =
        activations.iter().map(|activation| format_condition(document, activation)).collect();
    conditions.dedup();
    let line = format!("- Read {} {}", format_code_span(path), conditions.join(", or "));
    match document.description.as_str() {
        "" => line + ".\n",
        description => format!("{line}: {}\n", escape_markdown(description)),
    }
}

/// The sentence that states an `activation` which the file cannot encode. Empty if always on.
pub fn format_condition_sentence(document: &Document, activation: &Activation) -> String {
    let description = escape_markdown(&document.description);
    match activation {
        _ if is_always_on(document, activation) => String::new(),
        Activation::Auto if !description.is_empty() => {
            format!("Apply this only when it is relevant: {description}\n\n")
        }
        _ => format!("Apply this only {}.\n\n", format_condition(document, activation)),
    }
}

/// A description that tells the model when to select a scoped rule.
pub fn format_scope_description(
    document: &Document,
    activation: &Activation,
    description: &str,
) -> String {
    collapse_whitespace(&format!("Use {}. {description}", format_condition(document, activation)))
}

fn is_always_on(document: &Document, activation: &Activation) -> bool {
    match activation {
        Activation::Always => document.directory.is_none(),
        Activation::Paths(scope) => scope.matches_all_paths(),
        Activation::Auto | Activation::Manual => false,
    }
}

fn format_condition(document: &Document, activation: &Activation) -> String {
    if let Some(directory) = &document.directory {
        return format!("when working in {}", format_code_span(&format!("{directory}/")));
    }
    let name = format_code_span(&document.name);
    match (document.kind, activation) {
        (DocumentKind::Command, _) => {
            format!("when the user runs {}", format_code_span(&format!("/{}", document.name)))
        }
        (DocumentKind::Skill, _) => format!("when a task calls for the skill {name}"),
        (DocumentKind::Subagent, _) => format!("when a task calls for the role {name}"),
        (DocumentKind::Rule, _) if is_always_on(document, activation) => "before any work".into(),
        (_, Activation::Paths(scope)) => format!("when working on {}", format_globs(scope)),
        (_, Activation::Manual) => format!("when the user asks for the rule {name}"),
        _ => "when it is relevant".into(),
    }
}

fn format_globs(scope: &Scope) -> String {
    let list = |patterns: &[String]| {
        patterns.iter().map(|pattern| format_code_span(pattern)).collect::<Vec<_>>().join(", ")
    };
    match scope.exclude.as_slice() {
        [] => list(&scope.include),
        excluded => format!("{} (except {})", list(&scope.include), list(excluded)),
    }
}

/// Plain text as one line of Markdown that imports no file, comments nothing out, and has no markup
/// for a formatter to rewrite. Each word that could do so becomes a code span.
pub fn escape_markdown(description: &str) -> String {
    let mut line = collapse_whitespace(description).replace("<!--", "&lt;!--");
    for word in markdown::find_markup_words(&line).into_iter().rev() {
        line.replace_range(word.clone(), &format_code_span(&line[word]));
    }
    for handle in markdown::find_at_mentions(&line).into_iter().rev() {
        line.replace_range(handle.clone(), &format_code_span(&line[handle]));
    }
    line
}

/// The line that closes a code fence left open in `text`, so that it ends with its rule.
pub fn find_closing_fence(text: &str) -> Option<String> {
    let mut open: Option<&str> = None;
    for line in text.lines().filter(|line| line.starts_with(['`', '~'])) {
        let rest = line.trim_start_matches(&line[..1]);
        let fence = &line[..line.len() - rest.len()];
        match open {
            Some(opening) if fence.starts_with(opening) && rest.trim().is_empty() => open = None,
            None if fence.len() >= 3 && !rest.contains('`') => open = Some(fence),
            _ => {}
        }
    }
    // The scan ignores indented fences, so the Markdown parser confirms the result.
    let followed = format!("{}\nafter", open.and(Some(text))?);
    let is_open = markdown::is_within(&markdown::find_code_ranges(&followed), followed.len() - 1);
    open.filter(|_| is_open).map(|fence| format!("{fence}\n"))
}
