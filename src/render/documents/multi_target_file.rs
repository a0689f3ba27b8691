//! One file, or one list element, that one or more agents read.

use std::sync::Arc;

use super::{list_sorted_names, segments};
use crate::base::path::ProjectPath;
use crate::format::editor::EntryAddress;
use crate::format::fields;
use crate::format::fields::Fields;
use crate::model::output::{Content, ManagedEntry, NoteKind, Output};
use crate::model::{Document, DocumentKind, MentionKind};
use crate::render::context::Context;
use crate::render::outputs::Outputs;
use crate::render::policy::subagent::restrict_tools;
use crate::target::dialect::Encoded;
use crate::target::dialect::document::{
    FieldEncoder, TargetFormat, embed_body, encode_body, is_equivalent,
};
use crate::target::dialect::placeholder::{FILE_MARK, SKILL_DIRECTORY, SOURCE};
use crate::target::{FileSyntax, Placeholders};

pub struct MultiTargetFile<'a> {
    context: &'a Context<'a>,
    document: &'a Document,
    name: &'a str,
    path: ProjectPath,
    /// Where their encodings differ, the first one's is written.
    target_formats: Vec<TargetFormat<'a>>,
}

impl<'a> MultiTargetFile<'a> {
    pub fn new(
        context: &'a Context<'a>,
        document: &'a Document,
        name: &'a str,
        path: ProjectPath,
        mut target_formats: Vec<TargetFormat<'a>>,
    ) -> Self {
        target_formats.sort_by_key(|target_format| {
            (!target_format.format.native, &target_format.target.name)
        });
        Self { context, document, name, path, target_formats }
    }

    pub fn write(self, outputs: &mut Outputs) {
        let Some(format) = self.target_formats.first().map(|target_format| target_format.format)
        else {
            return;
        };
        let Some(fields) = self.merge_fields(outputs) else { return };
        let (origin, personal) = (&self.document.origin, self.document.personal);
        let text = if format.has_body() { self.render_body(outputs) } else { "".into() };
        let targets =
            list_sorted_names(self.target_formats.iter().map(|target_format| target_format.target));
        let Some(list) = format.list.clone() else {
            let segments =
                segments::build_pieces(self.context, origin, &targets, format, fields, text);
            let output = Output::new(self.path, targets, Content::from_segments(segments));
            return outputs.add_file(Output { personal, ..output });
        };
        let value = embed_body(fields, format.body.as_deref().map(|key| (key, &*text)));
        let slot = match format.known_by.clone() {
            Some(field) => {
                let name = value[&field].as_str().unwrap_or(self.name).to_owned();
                EntryAddress::Named { list, field, name }
            }
            None => EntryAddress::Key([list, vec![self.name.to_owned()]].concat()),
        };
        let label = format!("{} \"{}\"", self.document.kind.noun(), self.name);
        outputs.add_entry(
            &self.path,
            ManagedEntry { slot, value, label, origin: Some(origin.clone()), targets },
        );
    }

    /// Reports that `target_format` receives another target's value for `subject`.
    fn report_conflict(&self, target_format: &TargetFormat, subject: &str, outputs: &mut Outputs) {
        let message =
            format!("shares this file with other targets, so it receives their {subject}");
        let origin = Some(&self.document.origin);
        outputs.add_note(&target_format.target.name, NoteKind::Unsupported, message, origin);
    }

    /// The union of the formats' fields. An override table takes precedence over any encoded value.
    fn merge_fields(&self, outputs: &mut Outputs) -> Option<Fields> {
        let targets =
            list_sorted_names(self.target_formats.iter().map(|target_format| target_format.target));
        let encoder = |&target_format: &TargetFormat<'a>| FieldEncoder {
            document: self.document,
            name: self.name,
            target_format,
            folds_when_to_use: self
                .target_formats
                .iter()
                .any(|other| !other.format.fields.contains_key("when_to_use")),
            // An agent would otherwise show the marker, the first line, as the description.
            needs_description: target_format.format.syntax == FileSyntax::Markdown
                && self.context.has_markers_enabled(&targets),
        };
        let encoders: Vec<_> = self.target_formats.iter().map(encoder).collect();
        let mut encoded = Vec::new();
        for encoder in &encoders {
            let Encoded { value: mut fields, losses } = encoder.encode();
            if let Some(fields) =
                fields.as_mut().filter(|_| encoder.target_format.kind == DocumentKind::Subagent)
            {
                restrict_tools(self.context, encoder.target_format.target, fields);
            }
            encoded.push(fields);
            outputs.add_losses(&encoder.target_format.target.name, &losses, &self.document.origin);
        }
        let mut encoded = encoded.into_iter().collect::<Option<Vec<_>>>()?;
        if encoded.len() == 1 {
            return encoded.pop();
        }
        let mut union = Fields::new();
        for (key, value) in encoded.iter().flatten() {
            union.entry(key).or_insert_with(|| value.clone());
        }
        for table in encoders.iter().rev().filter_map(FieldEncoder::get_overrides) {
            let set = table.iter().filter(|(_, value)| !value.is_null());
            fields::apply_overrides(
                &mut union,
                &set.map(|(key, value)| (key.clone(), value.clone())).collect(),
            );
        }
        for (target_format, own_fields) in self.target_formats.iter().zip(&encoded) {
            let differing =
                own_fields.iter().filter(|(key, value)| !is_equivalent(&union[*key], value));
            differing.for_each(|(key, _)| {
                self.report_conflict(target_format, &format!("`{key}`"), outputs)
            });
        }
        Some(union)
    }

    fn render_body(&self, outputs: &mut Outputs) -> Arc<str> {
        let mark = |kind: &MentionKind, _: &str| match kind {
            MentionKind::Import(path) => Some(format!("{FILE_MARK}{path}{FILE_MARK}")),
            _ => None,
        };
        let marked = self.context.relocate_body(self.document, &self.path, &mark);
        let mut encodings: Vec<(&Placeholders, Encoded<String>)> = Vec::new();
        for target_format in &self.target_formats {
            let syntax = &target_format.format.placeholders;
            let cached = encodings.iter().position(|(other, _)| *other == syntax);
            let index = cached.unwrap_or_else(|| {
                encodings.push((syntax, encode_body(self.document, &marked, syntax)));
                encodings.len() - 1
            });
            outputs.add_losses(
                &target_format.target.name,
                &encodings[index].1.losses,
                &self.document.origin,
            );
        }
        let mut text = encodings[0].1.value.clone();
        if encodings.iter().any(|(_, encoded)| encoded.value != text) {
            // One target's syntax would be wrong for the others, so the source syntax is written.
            text = encode_body(self.document, &marked, &SOURCE).value;
            for target_format in &self.target_formats {
                let mut matching = encodings
                    .iter()
                    .filter(|(syntax, _)| **syntax == target_format.format.placeholders);
                if matching.any(|(_, encoded)| encoded.value != text) {
                    self.report_conflict(target_format, "placeholder syntax", outputs);
                }
            }
        }
        let first = self.target_formats[0];
        if first.kind == DocumentKind::Skill
            && !first.format.native
            && text.contains(SKILL_DIRECTORY)
        {
            text = text.replace(SKILL_DIRECTORY, self.path.folder());
        }
        // Most bodies are unchanged, and then share one allocation across targets.
        if *marked == text { marked } else { text.into() }
    }
}
