//! One document as an import finds it, in an agent's files or in another tool's sources.

use std::collections::BTreeSet;

use serde_json::Value;

use super::account::Place;
use super::repository::Reason;
use crate::base::path::ProjectPath;
use crate::base::text::normalize_document_name;
use crate::format::fields::Fields;
use crate::model::DocumentKind;
use crate::model::output::TargetName;
use crate::target::Target;
use crate::target::dialect::document::TargetFormat;

pub type Targets = BTreeSet<TargetName>;

#[derive(Clone)]
pub struct Original<'a> {
    /// Its main file or entry, then any others that hold a part of it.
    pub places: Vec<Place>,
    pub kind: DocumentKind,
    /// As its file spells it.
    pub name: String,
    /// The directory of a nested root.
    pub directory: Option<ProjectPath>,
    /// The agent whose file it is. Nobody owns a place that agents share.
    pub owner: Option<&'a Target>,
    /// The enabled agents that receive this copy.
    pub receivers: Targets,
    /// Source fields.
    pub header: Fields,
    /// Fields in the owner's vocabulary: all of them if there is a `reader`, else the unknown ones.
    pub native: Fields,
    pub reader: Option<TargetFormat<'a>>,
    /// With its paths marked.
    pub text: String,
    pub files: Vec<Attachment>,
}

/// A skill's supporting file.
#[derive(Clone)]
pub struct Attachment {
    pub from: ProjectPath,
    pub below_skill: String,
    pub bytes: Vec<u8>,
    pub executable: bool,
}

impl Original<'_> {
    pub fn new(place: Place, kind: DocumentKind, name: &str, text: String) -> Self {
        Self {
            places: vec![place],
            kind,
            name: name.to_owned(),
            directory: None,
            owner: None,
            receivers: Targets::new(),
            header: Fields::new(),
            native: Fields::new(),
            reader: None,
            text,
            files: Vec::new(),
        }
    }

    pub fn path(&self) -> &ProjectPath {
        &self.places[0].path
    }

    /// Every place that holds a part of it, supporting files included.
    pub fn all_places(&self) -> impl Iterator<Item = Place> {
        self.places.iter().cloned().chain(self.files.iter().map(|file| Place::file(&file.from)))
    }

    /// Refuses a literal secret in the servers or hooks that its frontmatter declares.
    pub fn check_secrets(&self) -> Result<(), Reason> {
        let values = self.header.values().chain(self.native.values());
        values
            .filter(|value: &&Value| !value.is_string())
            .try_for_each(super::policy::check_secrets)
    }

    /// What tells this copy from the others in a name, such as `cursor`.
    pub fn label(&self) -> &str {
        self.owner.map_or("shared", |owner| &owner.name)
    }

    pub fn has_content_of(&self, other: &Self) -> bool {
        let same_file = |(a, b): (&Attachment, &Attachment)| {
            a.below_skill == b.below_skill && a.bytes == b.bytes
        };
        self.text == other.text
            && self.files.len() == other.files.len()
            && self.files.iter().zip(&other.files).all(same_file)
    }
}

/// The name under which documents clash, since some agents have no directories and some disks no case.
pub fn key(name: &str) -> String {
    normalize_document_name(name).replace('/', "-")
}
