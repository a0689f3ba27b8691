//! A skill, command or subagent in one target's file format.

mod decode;
mod encode;
mod serialize;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use serde_json::{Value, json};

pub use self::decode::{decode_body, decode_fields, parse_file, split_body};
pub use self::encode::{FieldEncoder, encode_body};
pub use self::serialize::{embed_body, serialize_toml, serialize_yaml};
use crate::base::path::{PathError, ProjectPath};
use crate::base::text::normalize_document_name;
use crate::format::fields::Fields;
use crate::format::shape::split_words;
use crate::model::{Document, DocumentKind};
use crate::target::{DocumentFormat, Target};

/// The Agent Skills format, for a target whose descriptor has no skill format.
static AGENT_SKILL: LazyLock<[DocumentFormat; 1]> = LazyLock::new(|| {
    let format = json!({"path": "SKILL.md", "evidence": "", "fields": {
        "name": {"required": true, "max": 64},
        "description": {"required": true, "max": 1024},
        "license": {},
        "compatibility": {"max": 500},
        "metadata": {},
        "allowed_tools": {"key": "allowed-tools", "list": "spaces"},
    }});
    [serde_json::from_value(format).expect("the Agent Skills format is valid")]
});

/// A target, and one of its formats for a kind of document.
#[derive(Clone, Copy)]
pub struct TargetFormat<'a> {
    pub target: &'a Target,
    pub format: &'a DocumentFormat,
    pub kind: DocumentKind,
}

impl<'a> TargetFormat<'a> {
    /// Every format that `target` has for documents of `kind`.
    pub fn list_all(target: &'a Target, kind: DocumentKind) -> impl Iterator<Item = Self> {
        let formats = match target.get_formats(kind) {
            [] if kind == DocumentKind::Skill => &*AGENT_SKILL,
            formats => formats,
        };
        formats.iter().map(move |format| Self { target, format, kind })
    }

    /// Whether this is the first unconditional format, which receives overrides and unknown fields.
    pub fn is_main(&self) -> bool {
        let main = Self::list_all(self.target, self.kind)
            .find(|target_format| target_format.format.when.is_none());
        main.is_some_and(|main| std::ptr::eq(main.format, self.format))
    }

    /// The fields for a file that only this target reads. `None` if `document` is skipped.
    pub fn encode_fields(self, document: &Document) -> Option<Fields> {
        let name = &build_name_field(document);
        let folds_when_to_use = !self.format.fields.contains_key("when_to_use");
        let encoder = FieldEncoder {
            document,
            name,
            target_format: self,
            folds_when_to_use,
            needs_description: false,
        };
        encoder.encode().value
    }

    pub fn applies_to(&self, document: &Document) -> bool {
        let is_set = |field: &String| document.fields.get(field).is_some_and(|flag| flag == true);
        self.format.when.as_ref().is_none_or(is_set)
    }

    pub fn build_path(&self, document: &Document) -> Result<ProjectPath, PathError> {
        match self.format.subfolders {
            true => self.format.path.expand(&document.name),
            false => self.format.path.expand(&document.flat_name()),
        }
    }
}

/// Whether two field values are equal, treating comma- and space-separated strings as lists.
pub fn is_equivalent(left: &Value, right: &Value) -> bool {
    fn list_words(value: &Value) -> Option<Vec<&str>> {
        match value {
            Value::Array(items) => items.iter().map(Value::as_str).collect(),
            value => value.as_str().map(split_words),
        }
    }
    left == right || (list_words(left).is_some() && list_words(left) == list_words(right))
}

/// The `name` field. Agents require a normalized name for a subagent, whatever its file name.
pub fn build_name_field(document: &Document) -> String {
    match document.kind {
        DocumentKind::Subagent => normalize_document_name(&document.flat_name()),
        _ => document.flat_name(),
    }
}
