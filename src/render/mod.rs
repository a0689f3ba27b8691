//! Renders sources into desired outputs. It performs no I/O.

mod checks;
mod context;
mod documents;
mod hand_written;
mod instructions;
mod layout;
mod lint;
mod losses;
mod mcp;
mod outputs;
mod parts;
mod policy;
mod settings;
mod size;
mod tables;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use self::context::Context;
pub use self::hand_written::report_hand_written_files;
use self::instructions::InstructionWriter;
pub use self::instructions::{
    GLOSSARY, MANIFEST_HEADING, ORIGIN_NOTE, PLACEHOLDER, USER_MANIFEST_HEADING,
};
use self::layout::{DeliverySpec, LayoutAssignment, Placement};
use self::outputs::Outputs;
use crate::base::error::Result;
use crate::base::layout::CONFIG;
use crate::model::output::{Origin, RenderResult};
use crate::model::{Body, Document, DocumentKind};
use crate::source::Sources;
use crate::target::Catalog;

/// Below this many documents, starting a thread costs more than it saves.
const PARALLEL_THRESHOLD: usize = 100;

/// The outputs for all enabled targets, with notes on what each does not receive.
pub fn render(sources: &Sources, catalog: &Catalog) -> Result<RenderResult> {
    let context = Context::new(sources, catalog);
    let glossary = sources.config.inject_type_glossary.then(|| {
        let origin = Origin::new(CONFIG);
        Document::new(DocumentKind::Root, "type-glossary", origin, Body::from_text(GLOSSARY))
    });
    let is_shared = |document: &&Document| {
        let is_blank = document.kind == DocumentKind::Root && document.body.text.is_empty();
        !(document.personal || document.kind == DocumentKind::Check || is_blank)
    };
    let documents: Vec<_> = glossary.iter().chain(&sources.documents).filter(is_shared).collect();

    let (layout, native) = (
        || render_layout_files(&context, &documents),
        || render_native_files(&context, &documents),
    );
    let (mut outputs, native) = match documents.len() < PARALLEL_THRESHOLD {
        true => (layout(), native()),
        false => rayon::join(layout, native),
    };
    outputs.append(native);
    mcp::render_servers(&context, &mut outputs);
    policy::render_policy(&context, &mut outputs);
    checks::render_checks(&context, &mut outputs);
    settings::render_settings(&context, &mut outputs);
    instructions::write_personal(&context, &mut outputs);
    let mut rendered = outputs.finish()?;
    parts::attribute_parts(&sources.documents, &mut rendered.outputs);
    lint::conform_outputs(&sources.documents, &mut rendered.outputs);
    sources.check_outputs(rendered.outputs.iter().map(|output| &output.path))?;
    Ok(rendered)
}

/// Commands and subagents, for the targets that have a native format for them.
fn render_native_files(context: &Context, documents: &[&Document]) -> Outputs {
    let mut outputs = Outputs::default();
    for document in documents
        .iter()
        .filter(|document| matches!(document.kind, DocumentKind::Command | DocumentKind::Subagent))
    {
        for target in
            context.targets.iter().filter(|target| document.audience.includes(&target.name))
        {
            documents::render_document(context, document, target, &mut outputs);
        }
    }
    outputs
}

/// The outputs whose location depends on what the other targets read.
fn render_layout_files<'a>(context: &'a Context<'a>, documents: &[&'a Document]) -> Outputs {
    let mut specs: Vec<_> =
        documents.iter().map(|document| DeliverySpec::new(document, &context.targets)).collect();
    let assignment = layout::choose_layouts(context, &specs);
    loop {
        let mut outputs = write_layout(context, &assignment, documents, &specs);
        if !size::enforce_limits(context, documents, &mut specs, &mut outputs) {
            return outputs;
        }
    }
}

fn write_layout<'a>(
    context: &'a Context<'a>,
    assignment: &'a LayoutAssignment<'a>,
    documents: &[&'a Document],
    specs: &[DeliverySpec],
) -> Outputs {
    let mut writer = InstructionWriter::new(context, assignment);
    let mut placements: HashMap<&DeliverySpec, (Placement, Vec<&Document>)> = HashMap::new();
    for (document, spec) in documents.iter().zip(specs) {
        let create_placement = || (layout::choose_placement(context, assignment, spec), Vec::new());
        let (placement, group) = placements.entry(spec).or_insert_with(create_placement);
        writer.write_document(document, placement);
        group.push(document);
    }
    let mut outputs = writer.finish();
    for (spec, (placement, group)) in &placements {
        layout::report_outcomes(context, assignment, (spec, placement), group, &mut outputs);
    }
    outputs
}
