//! The input of every renderer: the sources, the enabled targets, markers and link relocation.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::lint::is_line_too_long;
use crate::base::path::{PathError, ProjectPath};
use crate::model::output::{Origin, TargetName};
use crate::model::{Document, DocumentKind, MentionKind, TargetSettings};
use crate::source::Sources;
use crate::system::home;
use crate::target::dialect::marker::MARKER;
use crate::target::{Catalog, FALLBACK_DIRECTORIES, Target, is_fallback};

pub struct Context<'a> {
    pub sources: &'a Sources,
    /// The enabled targets, in name order.
    pub targets: Vec<&'a Target>,
    /// The project root is the home directory, and agents read its outputs from other directories.
    pub is_user_scope: bool,
    /// The generated copy of each reference, which links to it point at.
    references: HashMap<&'a Origin, ProjectPath>,
    skill_names: HashSet<String>,
    nested_directories: HashSet<&'a str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comment {
    Html,
    Hash,
}

/// Returns the replacement for an import or a handle, given its kind and its current text.
pub type MentionRewriter<'a> = &'a dyn Fn(&MentionKind, &str) -> Option<String>;

impl<'a> Context<'a> {
    pub fn new(sources: &'a Sources, catalog: &'a Catalog) -> Self {
        let names = sources.config.targets.keys();
        let targets: Vec<_> = names.filter_map(|name| catalog.get(name)).collect();
        let is_generated = |document: &&Document| {
            document.kind == DocumentKind::Reference
                && !document.personal
                && targets.iter().any(|target| document.audience.includes(&target.name))
        };
        let references = sources.documents.iter().filter(is_generated);
        let references = references
            .filter_map(|document| Some((&document.origin, build_fallback_path(document).ok()?)));
        let shared = || sources.documents.iter().filter(|document| !document.personal);
        let skills = shared().filter(|document| document.kind == DocumentKind::Skill);
        Self {
            sources,
            is_user_scope: catalog.is_user_scope(),
            references: references.collect(),
            skill_names: skills.map(Document::flat_name).collect(),
            nested_directories: shared()
                .filter_map(|document| Some(document.directory.as_ref()?.as_str()))
                .collect(),
            targets,
        }
    }

    /// The directory name of a skill, or of a command that is converted to one.
    pub fn get_skill_name(&self, document: &Document) -> String {
        let name = document.flat_name();
        let is_taken = document.kind != DocumentKind::Skill && self.skill_names.contains(&name);
        if is_taken { format!("{name}-{}", document.kind.noun()) } else { name }
    }

    /// Whether `@word` names an output path. It is then quoted: an import would load that text
    /// twice, and whether it resolves would depend on an earlier apply.
    fn is_output_reference(&self, word: &str) -> bool {
        let Some(path) = ProjectPath::resolve("", word.trim_start_matches("../")) else {
            return false;
        };
        let directory = path.folder();
        let is_output_directory = directory.is_empty()
            || directory.starts_with('.')
            || self.nested_directories.contains(directory);
        is_fallback(&path)
            || (is_output_directory
                && self.targets.iter().any(|target| target.could_generate(&path)))
    }

    /// The one-line marker for a file of `targets`, with its newline. Empty if markers are off.
    pub fn format_marker(&self, source: &str, targets: &[TargetName], comment: Comment) -> String {
        if !self.has_markers_enabled(targets) {
            return String::new();
        }
        let (home, flag) = if self.is_user_scope { ("~/", " --global") } else { ("", "") };
        let home = if source.starts_with(crate::base::layout::ROOT_DIRECTORY) { home } else { "" };
        // A path of any length fits a linter's line limit as the last word.
        let text = match source {
            _ if source.contains(':') => {
                format!("{MARKER}. Override it in {home}.stdai/standards/. From {source}")
            }
            _ if source.ends_with("/standards/") || source == ".stdai/local/" => {
                format!("{MARKER}. Edit {home}{source} and run `ruleform apply{flag}`.")
            }
            _ => format!("{MARKER}. Run `ruleform apply{flag}` after editing {home}{source}"),
        };
        match comment {
            Comment::Html => format_comment(&text),
            Comment::Hash => format!("# {text}\n"),
        }
    }

    pub fn has_markers_enabled(&self, targets: &[TargetName]) -> bool {
        self.is_enabled_for_any(targets, |settings| settings.inject, self.sources.config.inject)
    }

    pub fn has_origin_note_enabled(&self, targets: &[TargetName]) -> bool {
        let default = self.sources.config.inject_whatis;
        !self.is_user_scope
            && self.has_markers_enabled(targets)
            && self.is_enabled_for_any(targets, |settings| settings.inject_whatis, default)
    }

    fn is_enabled_for_any(
        &self,
        targets: &[TargetName],
        get_override: fn(&TargetSettings) -> Option<bool>,
        default: bool,
    ) -> bool {
        let settings = &self.sources.config.targets;
        targets.iter().any(|name| settings.get(&**name).and_then(get_override).unwrap_or(default))
    }

    /// `path` as it is written in a manifest line.
    pub fn format_path(&self, path: &ProjectPath) -> String {
        if self.is_user_scope { home::format_home_path(path.as_str()) } else { path.to_string() }
    }

    /// The body of `document`, with its links rewritten to be relative to the output `to`.
    pub fn relocate_body(
        &self,
        document: &Document,
        to: &ProjectPath,
        rewrite_mention: MentionRewriter,
    ) -> Arc<str> {
        let body = &document.body;
        if body.mentions.is_empty() {
            return body.text.clone();
        }
        let link = |path: &ProjectPath| match self.is_user_scope {
            true => escape_link(&home::format_home_path(path.as_str())),
            false => escape_link(&path.relative_to(to.folder())),
        };
        let mut text = String::with_capacity(body.text.len());
        let mut copied_end = 0;
        for mention in &body.mentions {
            let original = &body.text[mention.range.clone()];
            let replacement = match &mention.kind {
                MentionKind::Link(path) => Some(link(path)),
                MentionKind::Document(origin) => match self.references.get(origin) {
                    Some(generated) => Some(link(generated)),
                    None => get_local_path(origin).as_ref().map(link),
                },
                _ if self.is_output_reference(&original[1..]) => Some(format!("`{original}`")),
                // A directory that a variable names has no relative path to the home directory.
                MentionKind::Import(path) if self.is_user_scope && to.as_str().starts_with('$') => {
                    Some(format!("@{}", home::format_home_path(path.as_str())))
                }
                kind => rewrite_mention(kind, original),
            };
            if let Some(replacement) = replacement {
                text.push_str(&body.text[copied_end..mention.range.start]);
                text.push_str(&replacement);
                copied_end = mention.range.end;
            }
        }
        text.push_str(&body.text[copied_end..]);
        text.into()
    }
}

/// A one-line HTML comment. A long one has no space before `-->`, because line length rules exempt
/// the last word.
pub fn format_comment(text: &str) -> String {
    let padded = format!("<!-- {text} -->");
    if is_line_too_long(&padded) { format!("<!-- {text}-->\n") } else { padded + "\n" }
}

/// The text between a file's `frontmatter` and its `body`: the `marker` and the `preamble`, with
/// one blank line between any two parts, as Prettier formats them.
pub fn format_frame(frontmatter: &str, marker: &str, preamble: &str, body: &str) -> String {
    let mut needs_separator = !frontmatter.is_empty();
    let mut frame = String::new();
    for part in [marker, preamble].into_iter().filter(|part| !part.is_empty()) {
        frame.extend([if needs_separator { "\n" } else { "" }, part.trim_end(), "\n"]);
        needs_separator = true;
    }
    // Without a leading blank line, a body that starts with `---` would be read as frontmatter.
    if (needs_separator && !body.is_empty()) || body.starts_with("---") {
        frame.push('\n');
    }
    frame
}

/// The output path of `document` for targets that have no native format for it.
pub fn build_fallback_path(document: &Document) -> Result<ProjectPath, PathError> {
    let directory = FALLBACK_DIRECTORIES.iter().find(|(kind, _)| *kind == document.kind);
    let directory = directory.unwrap_or(&FALLBACK_DIRECTORIES[0]).1;
    let name = get_rule_name(document);
    ProjectPath::portable(&match document.kind {
        DocumentKind::Skill => format!("{directory}/{}/SKILL.md", document.flat_name()),
        _ => format!("{directory}/{name}.md"),
    })
}

/// The name of the rule file for `document`. A nested root is named after its directory.
pub fn get_rule_name(document: &Document) -> String {
    match &document.directory {
        Some(directory) => format!("nested/{directory}"),
        None => document.name.clone(),
    }
}

/// A document from another repository has no path in this one.
fn get_local_path(origin: &Origin) -> Option<ProjectPath> {
    ProjectPath::portable(origin.as_str()).ok()
}

fn escape_link(path: &str) -> String {
    let escapes = [('%', "%25"), (' ', "%20"), ('(', "%28"), (')', "%29"), ('#', "%23")];
    escapes
        .iter()
        .fold(path.to_owned(), |path, (character, escape)| path.replace(*character, escape))
}
