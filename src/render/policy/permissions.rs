//! Writes the encoded permission rules of one target, and reports their losses.

use indexmap::IndexMap;

use crate::model::output::{Content, NoteKind, Output, Segment, SegmentKind};
use crate::model::{Decision, PermissionRule};
use crate::render::context::{Comment, Context};
use crate::render::outputs::{Outputs, create_item_origin};
use crate::target::dialect::{TranslationLoss, permission};
use crate::target::{RuleStorage, Target};

pub fn render_permissions(
    context: &Context,
    target: &Target,
    rules: &[PermissionRule],
    outputs: &mut Outputs,
) {
    if target.permissions.is_empty() {
        let denies = rules.iter().any(|rule| rule.decision == Decision::Deny);
        let kind = if denies { NoteKind::Missing } else { NoteKind::Unsupported };
        for rule in rules {
            let message = "has no permission file in this scope, so no permission rule is enforced";
            outputs.add_note(&target.name, kind, message, Some(&rule.origin));
        }
        return;
    }
    let encoded = permission::encode_rule_set(target, rules);
    for (rule, loss) in encoded.losses {
        let origin = create_item_origin(&rule.origin, &rule.text);
        outputs.add_losses(&target.name, &[TranslationLoss::Permission(loss)], &origin);
    }
    let mut lines: IndexMap<_, Vec<Segment>> = IndexMap::new();
    for (file, entry) in encoded.entries {
        match entry.value.as_str().filter(|_| file.store == RuleStorage::Lines) {
            Some(line) => {
                let segment = Segment::from_text(
                    entry.origin.as_ref(),
                    SegmentKind::Fields,
                    format!("{line}\n"),
                );
                lines.entry(&file.file).or_default().push(segment);
            }
            None => outputs.add_entry(&file.file, entry),
        }
    }
    for (path, mut segments) in lines {
        let targets = vec![target.name.clone()];
        let marker =
            context.format_marker(".stdai/standards/permissions.json", &targets, Comment::Hash);
        segments.splice(
            ..0,
            (!marker.is_empty())
                .then(|| Segment::from_text(None, SegmentKind::Boilerplate, marker)),
        );
        outputs.add_file(Output::new(path.clone(), targets, Content::from_segments(segments)));
    }
}
