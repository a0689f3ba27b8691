//! Renders a document as a separate file, in a rule directory or a fallback directory.

use std::sync::Arc;

use super::{has_imports, wording};
use crate::base::path::{PathError, ProjectPath};
use crate::base::text::collapse_whitespace;
use crate::format::fields::Fields;
use crate::format::frontmatter;
use crate::format::glob::Scope;
use crate::model::output::{Content, NoteKind, Output, Segment, SegmentKind, TargetName};
use crate::model::{Activation, Document, DocumentKind};
use crate::render::context::{Comment, Context, format_frame, get_rule_name};
use crate::render::outputs::Outputs;
use crate::target::dialect::rule;
use crate::target::dialect::rule::list_reader_dialects;
use crate::target::{Mode, RuleDirectory, Target};

/// Subdirectories are kept only if every enabled target that reads `directory` supports them.
pub fn build_path(
    context: &Context,
    document: &Document,
    directory: &RuleDirectory,
) -> Result<ProjectPath, PathError> {
    let name = get_rule_name(document);
    let keeps_subdirectories =
        list_reader_dialects(&context.targets, directory).all(|dialect| dialect.subfolders);
    directory.path.expand(&if keeps_subdirectories { name } else { name.replace('/', "-") })
}

/// The frontmatter of the rule in `mode`, and the sentence that states a condition which that
/// mode cannot express.
pub fn build_preamble(
    context: &Context,
    document: &Document,
    (target, directory): (&Target, &RuleDirectory),
    mode: Mode,
    outputs: &mut Outputs,
) -> (String, String) {
    let activation = document.get_activation(&target.name);
    let scope = match (&document.directory, activation) {
        (Some(directory), _) => Some(Scope::from_directory(directory.as_str())),
        (None, Activation::Paths(scope)) => Some(scope.clone()),
        _ => None,
    };
    let name = get_rule_name(document).replace('/', "-");
    let description = match collapse_whitespace(document.get_description(&target.name)) {
        text if mode == Mode::Auto && *activation != Activation::Auto => {
            wording::format_scope_description(document, activation, &text)
        }
        text if mode == Mode::Auto && text.is_empty() => name.clone(),
        text => text,
    };
    let scope = scope.unwrap_or_default();
    let is_widened = mode == Mode::Paths && !scope.is_exact_in(directory.glob_dialect());
    if is_widened {
        let message = "cannot exclude paths or match a name at the root alone, so these rules \
                       load for more paths and state their real scope";
        outputs.add_note(&target.name, NoteKind::Widened, message, Some(&document.origin));
    }
    if mode == Mode::Paths && directory.imports && has_imports(document) {
        let message = "loads the @ imports of a scoped rule at startup; use a link instead";
        outputs.add_note(&target.name, NoteKind::Widened, message, Some(&document.origin));
    }

    let rule = rule::Rule { name: &name, description: &description, scope: &scope };
    let overrides = document.overrides.get(&*target.name).map(|table| &table.fields);
    let header = rule::encode(&rule, mode, directory, overrides, &context.targets);
    let is_stated = is_widened || mode == Mode::Always;
    (
        header,
        if is_stated {
            wording::format_condition_sentence(document, activation)
        } else {
            String::new()
        },
    )
}

/// The frontmatter of a fallback file, which tags it with its original type.
pub fn format_fallback_header(document: &Document) -> String {
    let kind = if document.kind == DocumentKind::Root { DocumentKind::Rule } else { document.kind };
    let mut fields = Fields::from_iter([("type".into(), format!("{}s", kind.noun()).into())]);
    if !document.description.is_empty() {
        fields.insert("description".into(), collapse_whitespace(&document.description).into());
    }
    frontmatter::format_block(&fields)
}

pub fn build_output(
    context: &Context,
    document: &Document,
    (path, targets): (ProjectPath, Vec<TargetName>),
    (header, condition): (String, String),
    text: Arc<str>,
) -> Output {
    let origin = Some(&document.origin);
    let marker = context.format_marker(document.origin.as_str(), &targets, Comment::Html);
    let frame = format_frame(&header, &marker, &condition, &text);
    let mut segments = vec![
        Segment::from_text(origin, SegmentKind::Fields, header),
        Segment::from_text(origin, SegmentKind::Boilerplate, frame),
    ];
    segments.retain(|segment| !segment.bytes.is_empty());
    segments.push(Segment::from_text(origin, SegmentKind::Body, text));
    Output::new(path, targets, Content::from_segments(segments))
}
