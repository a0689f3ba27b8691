//! Renders the personal layer, which is written only to the targets' per-user files.

use super::root_set::RootSet;
use crate::model::output::NoteKind;
use crate::model::{DocumentKind, MentionKind};
use crate::render::context::Context;
use crate::render::outputs::Outputs;

pub fn write_personal(context: &Context, outputs: &mut Outputs) {
    let mut files = RootSet::new();
    for document in context.sources.documents.iter().filter(|document| document.personal) {
        let is_text = matches!(document.kind, DocumentKind::Root | DocumentKind::Rule);
        let mut written = Vec::new();
        for target in
            context.targets.iter().filter(|target| document.audience.includes(&target.name))
        {
            let Some(path) = target.personal.as_ref().filter(|_| is_text) else {
                let message = format!(
                    "has no personal file for {}s, so they are skipped",
                    document.kind.noun()
                );
                outputs.add_note(
                    &target.name,
                    NoteKind::Unsupported,
                    message,
                    Some(&document.origin),
                );
                continue;
            };
            let file = files.entry(path.clone()).or_default();
            file.targets.insert(target.name.clone());
            if !written.contains(&path) {
                written.push(path);
                let text = context.relocate_body(document, path, &|kind, _| match kind {
                    MentionKind::Import(file) => {
                        Some(format!("@{}", file.relative_to(path.folder())))
                    }
                    _ => None,
                });
                file.add_text(document, document.get_activation(&target.name), text);
            }
        }
    }
    for (path, file) in files {
        outputs.add_file(file.into_output(context, &path));
    }
}
