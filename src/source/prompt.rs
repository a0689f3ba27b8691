//! Assembles one run's prompt: a step, its references, the rules for some paths, and instructions.

use serde::Serialize;

use super::Sources;
use super::text_file::TextFile;
use crate::base::diagnostic::{Diagnostic, DiagnosticCode};
use crate::base::path::ProjectPath;
use crate::base::text;
use crate::format::glob::GlobDialect;
use crate::format::markdown;
use crate::model::output::Origin;
use crate::model::{Activation, Document, DocumentKind, MentionKind};

#[derive(Clone, Copy, Debug, Default)]
pub struct PromptRequest<'a> {
    /// A command's or skill's name, alone or after its directory.
    pub step: Option<&'a str>,
    pub paths: &'a [ProjectPath],
    /// By canonical name. Without one, only rules that every enabled target gets are included.
    pub target: Option<&'a str>,
    pub instructions: Option<&'a str>,
}

#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Prompt {
    pub text: String,
    /// The files in it, in order.
    pub sources: Vec<Origin>,
}

impl Sources {
    pub fn prompt(&self, request: PromptRequest) -> Result<Prompt, Diagnostic> {
        let mut prompt = Prompt::default();
        let step = request.step.map(|name| self.step(name, request.target)).transpose()?;
        if let Some(step) = step {
            prompt.add(&step.origin, "", &own_text(step));
            for reference in self.references(step) {
                let heading = format!("## Reference: {}\n\n", reference.name);
                prompt.add(&reference.origin, &heading, &own_text(reference));
            }
            prompt.add_linked_files(step);
        }
        let mut rules: Vec<_> =
            self.documents.iter().filter(|d| self.applies(d, request)).collect();
        rules.sort_by_key(|rule| (rule.personal, rule.kind, &rule.directory));
        for rule in rules {
            let heading = format!("## Rule: {}\n\n", rule.id().trim_start_matches("rules/"));
            prompt.add(&rule.origin, &heading, &own_text(rule));
        }
        let inline = request.instructions.map(TextFile::inline);
        for (origin, text) in self.instructions.section(step, inline.as_ref()) {
            prompt.add(origin, "", &text);
        }
        if prompt.text.is_empty() {
            let error = Diagnostic::error(
                DiagnosticCode::EmptyPrompt,
                "there is nothing to put in the prompt",
            );
            return Err(error.help("name a command or skill, or give `--path` or `--instructions`"));
        }
        Ok(prompt)
    }

    fn step(&self, name: &str, target: Option<&str>) -> Result<&Document, Diagnostic> {
        let name = name.trim_start_matches('/');
        let is_meant = |step: &&Document| target.is_none_or(|name| step.audience.includes(name));
        let steps = || self.documents.iter().filter(|document| document.is_step()).filter(is_meant);
        let is_named = |step: &&Document| {
            [&step.name, &step.flat_name(), &step.id()].iter().any(|n| *n == name)
        };
        let mut found: Vec<_> = steps().filter(is_named).collect();
        found.sort_by_key(|step| step.personal);
        match found[..] {
            [first, second, ..] if first.personal == second.personal => {
                let help = "write `commands/NAME` or `skills/NAME`, or choose with `--target`";
                let message = format!("{} and {} are both `{name}`", first.origin, second.origin);
                Err(Diagnostic::error(DiagnosticCode::AmbiguousStep, message).help(help))
            }
            [step, ..] => Ok(step),
            [] => Err(super::steps::unknown(name, steps().map(|step| step.name.as_str()))),
        }
    }

    /// The references that `step` links to, and those that they link to, each once.
    fn references<'a>(&'a self, step: &'a Document) -> Vec<&'a Document> {
        let (mut found, mut next) = (vec![step], 0);
        while let Some(&document) = found.get(next) {
            next += 1;
            for path in document.body.mentions.iter().filter_map(|mention| target(&mention.kind)) {
                let is_linked = |d: &&Document| d.origin.as_str() == path;
                if !found.iter().any(is_linked) {
                    let linked = self.documents.iter().find(is_linked);
                    found
                        .extend(linked.filter(|document| document.kind == DocumentKind::Reference));
                }
            }
        }
        found.split_off(1)
    }

    fn applies(&self, document: &Document, request: PromptRequest) -> bool {
        let (is_meant, activation) = match request.target {
            Some(target) => (document.audience.includes(target), document.get_activation(target)),
            None => {
                let mut enabled = self.config.targets.keys();
                (enabled.all(|target| document.audience.includes(target)), &document.activation)
            }
        };
        let mut paths = request.paths.iter().filter(|_| is_meant);
        match (document.kind, &document.directory, activation) {
            (DocumentKind::Root, Some(at), _) => paths.any(|path| path.is_within(at.as_str())),
            (DocumentKind::Root, ..) | (DocumentKind::Rule, _, Activation::Always) => {
                paths.next().is_some()
            }
            (DocumentKind::Rule, _, Activation::Paths(scope)) => {
                let matcher = scope.build_matcher(GlobDialect::Anchored);
                paths.any(|path| matcher.matches(path.as_str()))
            }
            _ => false,
        }
    }
}

impl Prompt {
    fn add(&mut self, origin: &Origin, heading: &str, text: &str) {
        if !text.trim().is_empty() {
            let gap = if self.text.is_empty() { "" } else { "\n" };
            self.text.extend([gap, heading, text.trim_end(), "\n"]);
            self.sources.push(origin.clone());
        }
    }

    /// A skill's own Markdown files that it links to, which the agent could not find from here.
    fn add_linked_files(&mut self, skill: &Document) {
        let body = &skill.body.text;
        let paths = markdown::find_link_destinations(body)
            .into_iter()
            .filter_map(|at| body[at].split('#').next());
        let linked: Vec<_> = paths.filter_map(|path| ProjectPath::resolve("", path)).collect();
        for file in skill.files.iter().filter(|file| linked.contains(&file.path)) {
            let is_markdown = super::layer::markdown_stem(file.path.as_str()).is_some();
            if let Some(text) = text::decode(&file.bytes).filter(|_| is_markdown) {
                self.add(&file.origin, &format!("## Reference: {}\n\n", file.path), &text);
            }
        }
    }
}

/// The body without its Instructions section, and with paths that start at the project root.
fn own_text(document: &Document) -> String {
    let body = &document.body.text[..document.end_of_own_text()];
    let (mut text, mut copied) = (String::new(), 0);
    for mention in document.body.mentions.iter().filter(|m| m.range.end <= body.len()) {
        if let Some(path) = target(&mention.kind) {
            let sign = if matches!(mention.kind, MentionKind::Import(_)) { "@" } else { "" };
            text.extend([&body[copied..mention.range.start], sign, &path.replace(' ', "%20")]);
            copied = mention.range.end;
        }
    }
    text + &body[copied..]
}

fn target(mention: &MentionKind) -> Option<&str> {
    match mention {
        MentionKind::Link(path) | MentionKind::Import(path) => Some(path.as_str()),
        MentionKind::Document(origin) => Some(origin.as_str()),
        MentionKind::Handle => None,
    }
}
