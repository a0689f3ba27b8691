//! Renders skills, commands and subagents in each target's native formats.
//!
//! Targets that read the same file get the union of their fields. Each translation loss becomes a
//! note.

mod multi_target_file;
mod segments;
#[cfg(test)]
pub mod tests;

use std::borrow::Cow;

use indexmap::IndexMap;

use self::multi_target_file::MultiTargetFile;
use super::context::Context;
use super::outputs::Outputs;
use crate::base::path::ProjectPath;
use crate::model::output::{Content, NoteKind, Output, Segment, SegmentKind, TargetName};
use crate::model::{Document, DocumentKind};
use crate::target::Target;
use crate::target::dialect::document::{TargetFormat, build_name_field};

/// The key in `metadata` that records the original type of a document converted to a skill.
pub const TYPE_TAG: &str = "ruleform-type";

/// Writes a command or a subagent in each format of `target`.
pub fn render_document(
    context: &Context,
    document: &Document,
    target: &Target,
    outputs: &mut Outputs,
) {
    let name = build_name_field(document);
    for target_format in TargetFormat::list_all(target, document.kind)
        .filter(|target_format| target_format.applies_to(document))
    {
        let Some(path) = outputs.check_path(target_format.build_path(document), &document.origin)
        else {
            continue;
        };
        let mut target_formats = Vec::new();
        for &other in &context.targets {
            let mut formats = TargetFormat::list_all(other, document.kind);
            let reads_path = |peer: &TargetFormat| {
                let mut templates = peer.format.also_reads.iter().chain([&peer.format.path]);
                templates.any(|template| template.extract_name(path.as_str()).is_some())
            };
            if document.audience.includes(&other.name) {
                target_formats
                    .extend(formats.find(|peer| peer.format.path == target_format.format.path));
            } else if formats.any(|peer| reads_path(&peer)) {
                let (directory, kind) =
                    (target_format.format.path.location(), document.kind.noun());
                let message =
                    format!("also reads {directory}, which contains {kind}s for other targets");
                outputs.add_note(&other.name, NoteKind::Leaked, message, Some(&document.origin));
            }
        }
        MultiTargetFile::new(context, document, &name, path, target_formats).write(outputs);
    }
}

/// Writes one copy of a skill to `skill_directory`, such as `.agents/skills/review`, for all of
/// `targets`. Any other kind of document is converted to a skill first.
pub fn render_skill(
    context: &Context,
    document: &Document,
    skill_directory: &ProjectPath,
    targets: &[&Target],
    outputs: &mut Outputs,
) {
    let document = &*convert_to_skill(document);
    let name = skill_directory.file_name();
    let join_path = |path: &str| ProjectPath::portable(&format!("{skill_directory}/{path}"));
    let mut files: IndexMap<ProjectPath, Vec<TargetFormat>> = IndexMap::new();
    for target_format in
        targets.iter().flat_map(|target| TargetFormat::list_all(target, DocumentKind::Skill))
    {
        let path = target_format.format.path.expand(name).and_then(|path| join_path(path.as_str()));
        if let Some(path) = outputs
            .check_path(path, &document.origin)
            .filter(|_| target_format.applies_to(document))
        {
            files.entry(path).or_default().push(target_format);
        }
    }
    let names = list_sorted_names(targets.iter().copied());
    for file in &document.files {
        let Some(path) = outputs.check_path(join_path(file.path.as_str()), &file.origin) else {
            continue;
        };
        for TargetFormat { target, format, .. } in files.shift_remove(&path).unwrap_or_default() {
            let field = format.when.as_deref().unwrap_or("fields");
            let message = format!(
                "reads `{field}` from {}, which the skill supplies; set it in that file",
                format.path
            );
            outputs.add_note(&target.name, NoteKind::Fallback, message, Some(&document.origin));
        }
        let segment = Segment {
            origin: Some(file.origin.clone()),
            kind: SegmentKind::Copy,
            bytes: file.bytes.clone(),
        };
        let content = Content::File { segments: vec![segment], executable: file.executable };
        outputs.add_file(Output {
            personal: document.personal,
            ..Output::new(path, names.clone(), content)
        });
    }
    for (path, target_formats) in files {
        MultiTargetFile::new(context, document, name, path, target_formats).write(outputs);
    }
    for target_format in
        targets.iter().flat_map(|target| TargetFormat::list_all(target, DocumentKind::Skill))
    {
        if target_format.is_main() && !target_format.format.native && !is_standard_name(name) {
            let message = "may reject a skill whose name is not lower-case words joined by \
                           single hyphens; rename it";
            outputs.add_note(
                &target_format.target.name,
                NoteKind::Limit,
                message,
                Some(&document.origin),
            );
        }
    }
}

fn convert_to_skill(document: &Document) -> Cow<'_, Document> {
    if document.kind == DocumentKind::Skill {
        return Cow::Borrowed(document);
    }
    let mut skill = document.clone();
    crate::format::fields::set_value(
        &mut skill.fields,
        &format!("metadata.{TYPE_TAG}"),
        document.kind.noun().into(),
    );
    if document.kind == DocumentKind::Command {
        skill.fields.insert("disable_model_invocation".into(), true.into());
    }
    Cow::Owned(skill)
}

fn is_standard_name(name: &str) -> bool {
    let is_name_byte = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
    name.split('-').all(|word| !word.is_empty() && word.bytes().all(is_name_byte))
}

fn list_sorted_names<'a>(targets: impl Iterator<Item = &'a Target>) -> Vec<TargetName> {
    let mut names: Vec<_> = targets.map(|target| target.name.clone()).collect();
    names.sort();
    names.dedup();
    names
}
