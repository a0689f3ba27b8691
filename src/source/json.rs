//! Reads a source in JSON, with or without comments and trailing commas, keeping its positions.

use std::collections::HashSet;
use std::ops::Range;

use jsonc_parser::ast::{self, ObjectProp};
use jsonc_parser::common::Ranged;
use jsonc_parser::errors::ParseErrorKind;
use jsonc_parser::{CollectOptions, parse_to_ast};

use super::text_file::{Problems, TextFile};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode};
use crate::base::limits;
use crate::format::editor::JSONC;

/// `None` if the file is empty, or once its error is recorded.
pub(super) fn parse<'a>(file: &'a TextFile, problems: &mut Problems) -> Option<ast::Value<'a>> {
    match parse_to_ast(&file.text, &CollectOptions::default(), &JSONC) {
        Ok(parsed) => parsed.value.filter(|value| is_sound(value, 0, problems)),
        Err(error) if matches!(error.kind(), ParseErrorKind::NestingDepthExceeded) => {
            problems.add(Some(error.range().start..error.range().end), too_deep());
            None
        }
        Err(error) => {
            let message = format!("invalid JSON: {}", error.kind());
            let diagnostic = Diagnostic::error(DiagnosticCode::InvalidJson, message);
            let at = error.range().start..error.range().end;
            problems.add(Some(at), diagnostic.help("check the commas, quotes and braces"));
            None
        }
    }
}

fn too_deep() -> Diagnostic {
    let message = "the file is nested deeper than the limit of 64 levels";
    Diagnostic::error(DiagnosticCode::LimitExceeded, message).help("flatten it")
}

/// Reports repeated keys and deep nesting, both of which the parser lets through.
fn is_sound(value: &ast::Value, depth: usize, problems: &mut Problems) -> bool {
    match value {
        _ if depth > limits::NESTING_DEPTH => {
            problems.add(span(value), too_deep());
            false
        }
        ast::Value::Array(array) => array.elements.iter().all(|v| is_sound(v, depth + 1, problems)),
        ast::Value::Object(object) => {
            let mut seen = HashSet::new();
            object.properties.iter().all(|ObjectProp { name, value, .. }| {
                let is_new = seen.insert(name.as_str());
                if !is_new {
                    problems.add(span(name), set_twice(name.as_str()));
                }
                is_new && is_sound(value, depth + 1, problems)
            })
        }
        _ => true,
    }
}

/// The members of `value`, which the user knows as `what`.
pub(super) fn properties<'v, 't>(
    value: &'v ast::Value<'t>,
    what: &str,
    help: &str,
    problems: &mut Problems,
) -> &'v [ObjectProp<'t>] {
    if let ast::Value::Object(object) = value {
        return &object.properties;
    }
    let error =
        Diagnostic::error(DiagnosticCode::InvalidValue, format!("`{what}` must be an object"));
    problems.add(span(value), error.help(help));
    &[]
}

pub(super) fn set_twice(key: &str) -> Diagnostic {
    Diagnostic::error(DiagnosticCode::DuplicateKey, format!("`{key}` is set twice"))
        .help("remove one of the two")
}

pub(super) fn span(node: &impl Ranged) -> Option<Range<usize>> {
    Some(node.start()..node.end())
}
