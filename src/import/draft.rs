//! A source document that is about to be written, and the choice of its name.

use std::collections::HashSet;

use serde_json::json;

use super::account::Place;
use super::dialect::links;
use super::original::{Attachment, Original, Targets};
use super::repository::Repository;
use super::{dialect, original};
use crate::base::layout::STANDARDS;
use crate::base::path::ProjectPath;
use crate::base::text::normalize_document_name;
use crate::format::editor::comments;
use crate::format::editor::comments::ConfigComment;
use crate::format::fields::Fields;
use crate::model::{Document, DocumentKind};
use crate::target::FileSyntax;
use crate::target::dialect::document;
use crate::target::dialect::marker::MARKER;

pub struct Draft {
    pub kind: DocumentKind,
    /// What agents call it.
    pub name: String,
    /// Its path below its kind's directory, without `.md`.
    pub stem: String,
    pub directory: Option<ProjectPath>,
    pub header: Fields,
    /// The comments among the originals' fields.
    pub comments: Vec<ConfigComment>,
    /// With its paths marked.
    pub text: String,
    pub files: Vec<Attachment>,
    /// The first is imported, and the others are merged into it.
    pub places: Vec<Place>,
}

/// The names that sources have or are about to get.
pub struct Names(HashSet<(DocumentKind, String)>);

impl Draft {
    pub fn of(original: &Original) -> Self {
        let Original { kind, name, directory, header, text, files, places, .. } = original.clone();
        Self {
            kind,
            stem: normalize_document_name(&name),
            name,
            directory,
            header,
            comments: Vec::new(),
            text,
            files,
            places,
        }
    }

    /// Collects the comments in the frontmatter, or in the whole TOML or YAML file, of `original`.
    pub fn collect_comments(&mut self, repository: &Repository, original: &Original) {
        let path = original.path();
        let Ok(text) = repository.text(path) else { return };
        let marker = text.lines().find(|line| line.contains(MARKER)).unwrap_or_default();
        let found =
            match original.reader.filter(|reader| reader.format.syntax != FileSyntax::Markdown) {
                Some(reader) => comments::find_missing(&text, marker, |text| {
                    document::parse_file(reader.format, path, text).ok()
                }),
                None => comments::find_missing_in_frontmatter(&text, ""),
            };
        for comment in found {
            if !self.comments.contains(&comment) {
                self.comments.push(comment);
            }
        }
    }

    /// Below the project root.
    pub fn path(&self) -> String {
        match (self.kind, &self.directory) {
            (DocumentKind::Root, None) => format!("{STANDARDS}/root.md"),
            (DocumentKind::Root, Some(directory)) => {
                format!("{STANDARDS}/nested/{directory}/root.md")
            }
            (DocumentKind::Skill, _) => format!("{STANDARDS}/skills/{}/SKILL.md", self.stem),
            (kind, _) => format!("{STANDARDS}/{}/{}.md", kind.directory_name(), self.stem),
        }
    }

    pub fn limit_to(&mut self, targets: &Targets) {
        self.header.insert("targets".into(), json!(targets));
    }

    /// A second root for one place can only be a rule.
    fn turn_into_rule(&mut self, label: &str) {
        let (key, value, place) = match self.directory.take() {
            Some(directory) => (
                "globs",
                json!(crate::format::glob::Scope::from_directory(directory.as_str()).to_globs()),
                original::key(directory.as_str()),
            ),
            None => ("priority", json!("high"), "root".into()),
        };
        self.header.insert(key.into(), value);
        self.kind = DocumentKind::Rule;
        self.name = format!("{}-{label}", place.trim_start_matches('-'));
        self.stem.clone_from(&self.name);
    }

    /// The file's text. `moved` gives the source that an imported file became.
    pub fn source_text(&self, moved: &dyn Fn(&ProjectPath) -> Option<ProjectPath>) -> String {
        let mut header = Fields::new();
        if self.kind != DocumentKind::Root && self.name != self.stem {
            header.insert("output_name".into(), self.name.as_str().into());
        }
        header.extend(self.header.clone());
        let implied = dialect::implied_activation(&header);
        header.retain(|key, value| key != "activation" || value != implied);
        let text = dialect::source_text(&header, &self.body_at(&self.path(), moved));
        comments::add_to_frontmatter(&text, &self.comments)
    }

    pub fn body_at(
        &self,
        path: &str,
        moved: &dyn Fn(&ProjectPath) -> Option<ProjectPath>,
    ) -> String {
        links::spell(&self.text, path, self.directory.as_ref(), moved)
    }
}

impl Names {
    pub fn of(existing: &[Document]) -> Self {
        let name = |document: &Document| {
            Self::entry(document.kind, document.directory.as_ref(), &document.name)
        };
        Self(existing.iter().map(name).collect())
    }

    fn entry(
        kind: DocumentKind,
        directory: Option<&ProjectPath>,
        name: &str,
    ) -> (DocumentKind, String) {
        (kind, directory.map_or_else(|| original::key(name), |directory| format!("{directory}/")))
    }

    pub fn has(&self, draft: &Draft) -> bool {
        self.0.contains(&Self::entry(draft.kind, draft.directory.as_ref(), &draft.stem))
    }

    /// Gives the draft a file that no other source has, marked with `label` if need be.
    pub fn claim(&mut self, draft: &mut Draft, label: &str, exists: &dyn Fn(&str) -> bool) {
        let is_taken = |names: &Self, draft: &Draft| names.has(draft) || exists(&draft.path());
        if draft.kind == DocumentKind::Root && is_taken(self, draft) {
            draft.turn_into_rule(label);
        }
        let stem = draft.stem.trim_end_matches(&format!("-{label}")).to_owned();
        for attempt in 1.. {
            if !is_taken(self, draft) {
                break;
            }
            draft.stem = if attempt == 1 {
                format!("{stem}-{label}")
            } else {
                format!("{stem}-{label}-{attempt}")
            };
        }
        self.0.insert(Self::entry(draft.kind, draft.directory.as_ref(), &draft.stem));
    }
}
