//! Reports each inexact delivery of a placement as a note, per target and with the cause.

use super::{Channel, DeliverySpec, DocumentClass, LayoutAssignment, Placement, TargetRequirement};
use crate::model::output::NoteKind;
use crate::model::{Document, DocumentKind};
use crate::render::context::Context;
use crate::render::outputs::Outputs;
use crate::target::Mode;

/// All of `documents` have `spec`.
pub fn report_outcomes(
    context: &Context,
    assignment: &LayoutAssignment,
    (spec, placement): (&DeliverySpec, &Placement),
    documents: &[&Document],
    outputs: &mut Outputs,
) {
    for (index, outcome) in placement.outcomes.iter().enumerate() {
        let Some(outcome) = *outcome else { continue };
        let loaded_channels = placement.channels.iter().filter_map(|(channel, _)| {
            let (_, counts) =
                assignment.get_readers(channel).iter().find(|(target, _)| *target == index)?;
            Some((channel, *counts))
        });
        let has_copy = loaded_channels.clone().any(|(_, counts)| counts.count_copies() > 0);
        let is_inline = loaded_channels.clone().any(|(_, counts)| counts.at_start > 0);
        let loads_if_started_there =
            loaded_channels.clone().any(|(_, counts)| counts.by_start_directory > 0);
        let causes = loaded_channels.filter(|(_, counts)| match has_copy {
            true => counts.count_copies() > 0,
            false => counts.pointers > 0 || outcome == NoteKind::Leaked,
        });
        let locations: Vec<_> = causes
            .flat_map(|(channel, _)| describe_channel(context, assignment, channel, outcome))
            .collect();
        let locations = locations.join(" and ");
        let requirement = spec.requirements[index];
        for document in documents {
            // No agent has native references, so a manifest line is their normal delivery.
            if document.kind == DocumentKind::Reference && outcome == NoteKind::Fallback {
                continue;
            }
            let subject = describe_documents(spec.class, requirement, document.kind);
            let message = match outcome {
                NoteKind::Leaked => {
                    format!("also loads {subject} meant for other targets, from {locations}")
                }
                NoteKind::Doubled => format!("loads {subject} twice, because it reads {locations}"),
                NoteKind::Widened => {
                    format!("always loads {subject}, because it reads {locations}")
                }
                NoteKind::Pointer if requirement == TargetRequirement::Deferred => {
                    format!(
                        "cannot load all {subject} within its size limit, so {locations} points \
                         to those of lowest priority"
                    )
                }
                NoteKind::Pointer if requirement == TargetRequirement::Text(Mode::Always) => {
                    format!(
                        "gets a pointer to some {subject}, because {locations} exceeds another \
                         target's size limit"
                    )
                }
                NoteKind::Pointer => format!(
                    "gets {subject} by a pointer in {locations}, because other targets would \
                     load its native files incorrectly"
                ),
                NoteKind::Fallback if is_inline => {
                    format!("has no {subject}, so {locations} contains them with their conditions")
                }
                NoteKind::Fallback if loads_if_started_there => {
                    format!(
                        "loads {subject} only when started there, so {locations} points to them"
                    )
                }
                NoteKind::Fallback => {
                    format!("has no {subject}, so {locations} says when to read them")
                }
                NoteKind::Unsupported => format!("does not support {subject}"),
                _ => format!(
                    "does not get these {subject}, because no file that it reads can contain them"
                ),
            };
            outputs.add_note(
                &context.targets[index].name,
                outcome,
                message,
                Some(&document.origin),
            );
        }
    }
}

fn describe_documents(
    class: DocumentClass,
    requirement: TargetRequirement,
    kind: DocumentKind,
) -> String {
    match (class, requirement) {
        (DocumentClass::Root, _) => "root text".into(),
        (DocumentClass::NestedRoot, _) => "nested roots".into(),
        (_, TargetRequirement::Text(Mode::Always) | TargetRequirement::Deferred) => {
            "always-on rules".into()
        }
        (_, TargetRequirement::Text(Mode::Paths)) => "path-scoped rules".into(),
        (_, TargetRequirement::Text(_)) => "on-demand rules".into(),
        _ => format!("{}s", kind.noun()),
    }
}

fn describe_channel(
    context: &Context,
    assignment: &LayoutAssignment,
    channel: &Channel,
    outcome: NoteKind,
) -> Vec<String> {
    match channel {
        Channel::Inline(root) | Channel::Pointer(root) => {
            let mirrors =
                assignment.list_mirrors().into_iter().filter(|(_, original)| *original == root);
            let mirrors =
                mirrors.map(|(mirror, _)| mirror).filter(|_| outcome == NoteKind::Doubled);
            std::iter::once(root).chain(mirrors).map(ToString::to_string).collect()
        }
        Channel::NestedFile(name) => vec![format!("nested {name} files")],
        Channel::SkillDirectory(directory) => vec![format!("{directory}/")],
        Channel::RuleFile(owner, _) => {
            let rules = context.targets[*owner].get_output_rule_directory().into_iter();
            rules.map(|rules| format!("{}/", rules.path.location())).collect()
        }
    }
}
