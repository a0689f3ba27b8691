//! The instructions that close each command and skill. No layer removes another's text.

use std::collections::{BTreeMap, BTreeSet};

use super::text_file::TextFile;
use super::{Tree, layer};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location, Severity};
use crate::base::layout::INSTRUCTIONS;
use crate::base::text;
use crate::base::text::normalize_document_name;
use crate::model::output::Origin;
use crate::model::{Document, DocumentKind};

const GLOBAL: &str = "global";
const OPENING: &str = "## Instructions\n\nWhere two of these conflict, the later one wins.\n\n";

/// The files of `.stdai/instructions/`, by the flat name of their step.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Instructions(BTreeMap<String, TextFile>);

impl Instructions {
    pub(super) fn read(
        tree: &Tree,
        documents: &[Document],
        problems: &mut Vec<Diagnostic>,
    ) -> Self {
        let listing = tree.list(INSTRUCTIONS, &|_| false);
        problems.extend(listing.problems);
        let steps = documents.iter().filter(|document| document.is_step());
        let steps: BTreeSet<_> = steps.map(|step| key(&step.name)).chain([GLOBAL.into()]).collect();
        let mut files = BTreeMap::new();
        for listed in &listing.files {
            let Some(stem) = listed.path.below(INSTRUCTIONS).and_then(layer::markdown_stem) else {
                continue;
            };
            let step = key(stem);
            match tree.read_text(listed) {
                Ok(file) if steps.contains(&step) => drop(files.insert(step, file)),
                Ok(_) if step == "readme" => {}
                Ok(file) => {
                    let found = unknown(&step, steps.iter().map(String::as_str));
                    let warning = Diagnostic { severity: Severity::Warning, ..found };
                    problems.push(warning.at(Location::file(file.origin)));
                }
                Err(error) => problems.push(error),
            }
        }
        Self(files)
    }

    pub(super) fn add_to(&self, document: &mut Document) {
        if !self.0.is_empty() && document.is_step() {
            let section = self.section(Some(document), None);
            document.append(section.iter().map(|(origin, text)| (*origin, text.as_str())));
        }
    }

    /// The closing section, layer by layer. Empty if no layer has text.
    pub(super) fn section<'a>(
        &'a self,
        step: Option<&Document>,
        inline: Option<&'a TextFile>,
    ) -> Vec<(&'a Origin, String)> {
        let step = step.map(|step| key(&step.name)).filter(|name| name != GLOBAL);
        let layers = [
            ("Global", self.0.get(GLOBAL)),
            ("Per-step", step.and_then(|name| self.0.get(&name))),
            ("Inline", inline),
        ];
        let mut opening = OPENING;
        let labelled = layers.into_iter().filter_map(|(label, file)| {
            let (origin, text) = file.map(|file| (&file.origin, file.text.trim()))?;
            let opening = (!text.is_empty()).then(|| std::mem::take(&mut opening))?;
            Some((origin, format!("{opening}### {label} instructions\n\n{text}\n")))
        });
        labelled.collect()
    }
}

impl Document {
    pub(super) fn is_step(&self) -> bool {
        matches!(self.kind, DocumentKind::Command | DocumentKind::Skill)
    }

    /// Whether one file holds all of it but the Instructions section.
    pub fn is_one_file(&self) -> bool {
        let end = self.end_of_own_text();
        self.parts.iter().all(|part| part.range.start >= end || part.origin == self.origin)
    }

    /// Where the body's Instructions section starts, or else its end.
    pub fn end_of_own_text(&self) -> usize {
        let first = self.parts.iter().find(|part| part.origin.as_str().starts_with(INSTRUCTIONS));
        first.map_or(self.body.text.len(), |part| part.range.start)
    }
}

fn key(name: &str) -> String {
    normalize_document_name(name).replace('/', "-")
}

pub(super) fn unknown<'a>(step: &str, steps: impl Iterator<Item = &'a str>) -> Diagnostic {
    let help =
        text::suggest_closest_match(step, steps).unwrap_or("a step is a command or a skill".into());
    Diagnostic::error(DiagnosticCode::UnknownStep, format!("no step is called `{step}`")).help(help)
}
