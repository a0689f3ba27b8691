//! Turns one Markdown file into a draft: a document that other layers may still change.

use std::sync::Arc;

use serde_json::Value;

use super::keys;
use super::text_file::{Problems, TextFile, unknown_key};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Severity};
use crate::base::path::ProjectPath;
use crate::base::text;
use crate::format::fields::Fields;
use crate::format::frontmatter::Frontmatter;
use crate::format::glob::{GlobError, Scope};
use crate::format::shape::ValueType;
use crate::format::{frontmatter, shape};
use crate::model::{Activation, Body, Document, DocumentKind, Override, Priority, TargetNames};

#[derive(Debug)]
pub(super) struct Draft {
    pub document: Document,
    pub file: Arc<TextFile>,
    pub body_start: usize,
    pub extends: bool,
    pub stated: Stated,
}

/// What the file sets itself, and so does not inherit when it extends another.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Stated {
    pub priority: bool,
    pub audience: bool,
    pub activation: bool,
}

/// Completes `document`, which holds what the file's path says, from the file's text.
pub(super) fn read(
    mut document: Document,
    file: TextFile,
    names: &TargetNames,
) -> (Draft, Vec<Diagnostic>) {
    let mut problems = file.problems();
    let mut parsed = frontmatter::parse(&file.text).unwrap_or_else(|error| {
        problems.found.push(error.to_diagnostic(&file.origin, &file.text));
        Frontmatter::default()
    });
    let written = std::mem::take(&mut parsed.fields);
    let declared =
        written.get("type").and_then(Value::as_str).and_then(DocumentKind::from_directory_name);
    document.kind =
        declared.filter(|_| document.kind != DocumentKind::Root).unwrap_or(document.kind);
    document.body = Body::from_text(&file.text[parsed.body_start..]);

    let mut header = Header { parsed: &parsed, names, problems, spellings: Vec::new() };
    let (extends, stated) = header.fill(&mut document, written);
    let found = header.problems.found;
    (Draft { document, file: file.into(), body_start: parsed.body_start, extends, stated }, found)
}

struct Header<'a> {
    parsed: &'a Frontmatter,
    names: &'a TargetNames,
    problems: Problems<'a>,
    /// Each known key, and how the file spells it.
    spellings: Vec<(&'static str, String)>,
}

impl Header<'_> {
    fn fill(&mut self, document: &mut Document, written: Fields) -> (bool, Stated) {
        let (mut fields, tables) = self.sort(written, document.kind);
        fields.shift_remove("type");
        let extends = fields.shift_remove("extends") == Some(true.into());
        if let Some(name) =
            take_text(&mut fields, "name").filter(|_| document.kind != DocumentKind::Root)
        {
            self.check_name(&name);
            document.name = name;
        }
        if let Some(name) = fields.get("output_name").and_then(Value::as_str) {
            self.check_portable("output_name", name);
        }
        document.description = take_text(&mut fields, "description").unwrap_or_default();
        let priority = fields.shift_remove("priority");
        let priority = priority.and_then(|word| serde_json::from_value::<Priority>(word).ok());
        let audience = crate::source::audience::take_audience(&mut fields, self.names, |k, e| {
            self.report(k, e)
        });
        let is_described = extends || !document.description.is_empty();
        let activation = take_activation(&mut fields, document.kind, is_described)
            .unwrap_or_else(|(key, error)| self.fail(key, error));
        let stated = Stated {
            priority: priority.is_some(),
            audience: audience.is_some(),
            activation: activation.is_some(),
        };
        document.priority = priority.unwrap_or_default();
        document.audience = audience.unwrap_or_default();
        document.activation = activation.unwrap_or_default();
        document.fields = fields;
        for (written, target, table) in tables {
            let own = own_table(table, document.kind, is_described)
                .unwrap_or_else(|error| self.fail(&written, error));
            if document.overrides.insert(target.clone(), own).is_some() {
                self.report(&written, set_twice(&target));
            }
        }
        (extends, stated)
    }

    /// Parts the fields from the tables named after targets, and checks the known ones.
    fn sort(
        &mut self,
        written: Fields,
        kind: DocumentKind,
    ) -> (Fields, Vec<(String, String, Fields)>) {
        let (mut fields, mut tables) = (Fields::new(), Vec::new());
        for (written, value) in written {
            let span = || self.parsed.find_key_span(&written);
            match (keys::known(&written, kind), self.names.get_canonical_name(&written), value) {
                (Some(_), _, Value::Null) | (_, Some(_), Value::Null) => {}
                (Some(key), _, value) => {
                    let checked = key.shape.normalize_value(&written, value);
                    let Some(value) = self.problems.check(span(), checked) else { continue };
                    if fields.insert(key.name.into(), value).is_some() {
                        self.problems.add(span(), set_twice(key.name));
                    }
                    self.spellings.push((key.name, written));
                }
                (None, Some(target), value) => {
                    let checked = ValueType::Map.normalize_value(&written, value);
                    if let Some(Value::Object(table)) = self.problems.check(span(), checked) {
                        tables.push((written, target.into(), table));
                    }
                }
                _ if frontmatter::keys::IGNORED_KEYS.contains(&written.as_str()) => {}
                (None, None, value) => {
                    self.warn_of_slip(&written, &value);
                    fields.insert(written, value);
                }
            }
        }
        (fields, tables)
    }

    fn warn_of_slip(&mut self, written: &str, value: &Value) {
        let target = || self.names.find_closest_match(written).filter(|_| value.is_object());
        if let Some(meant) = keys::slip_for(written).or_else(target) {
            let warning = unknown_key(Severity::Warning, written);
            self.report(written, warning.help(text::format_suggestion(meant)));
        }
    }

    fn check_name(&mut self, name: &str) {
        let is_plain = |c: char| c == '-' || (c.is_alphanumeric() && !c.is_uppercase());
        let is_valid = |part: &str| !part.starts_with('-') && part.chars().all(is_plain);
        if name.split('/').all(is_valid) {
            return self.check_portable("name", name);
        }
        let error =
            Diagnostic::error(DiagnosticCode::InvalidName, format!("`{name}` is not a valid name"));
        self.report(
            "name",
            error.help("use lower-case letters, digits and hyphens, or remove `name`"),
        );
    }

    fn check_portable(&mut self, key: &str, name: &str) {
        if let Err(error) = ProjectPath::portable(name) {
            self.report(key, error.diagnostic());
        }
    }

    fn report(&mut self, key: &str, diagnostic: Diagnostic) {
        let spelling = self.spellings.iter().find(|(name, _)| *name == key);
        let span = self.parsed.find_key_span(spelling.map_or(key, |(_, written)| written));
        self.problems.add(span, diagnostic);
    }

    fn fail<T: Default>(&mut self, key: &str, diagnostic: Diagnostic) -> T {
        self.report(key, diagnostic);
        T::default()
    }
}

/// Reads a table named after a target. Only the keys that decide when it loads are checked.
fn own_table(
    table: Fields,
    kind: DocumentKind,
    is_described: bool,
) -> Result<Override, Diagnostic> {
    let mut fields = Fields::new();
    for (written, value) in table {
        let is_ours = written == "description"
            || frontmatter::keys::ACTIVATION_KEYS.contains(&written.as_str());
        match keys::known(&written, kind).filter(|_| is_ours) {
            Some(_) if value.is_null() => None,
            Some(key) => {
                fields.insert(key.name.into(), key.shape.normalize_value(&written, value)?)
            }
            None => fields.insert(written, value),
        };
    }
    let description = take_text(&mut fields, "description");
    let is_described = is_described || description.is_some();
    let activation = take_activation(&mut fields, kind, is_described).map_err(|(_, e)| e)?;
    Ok(Override { description, activation, fields })
}

/// `None` if no key speaks of it. An error comes with the key to point at.
fn take_activation(
    fields: &mut Fields,
    kind: DocumentKind,
    is_described: bool,
) -> Result<Option<Activation>, (&'static str, Diagnostic)> {
    let mode = take_text(fields, "activation");
    let always = fields.shift_remove("alwaysApply").and_then(|flag| flag.as_bool());
    let scope = take_scope(fields)?;
    let lacks = |mode: &str, key: &str| {
        let message = format!("`activation: {mode}` needs `{key}`");
        let help = format!("add `{key}`, or choose another activation");
        Err((
            "activation",
            Diagnostic::error(DiagnosticCode::InvalidActivation, message).help(help),
        ))
    };
    Ok(Some(match (mode.as_deref(), always, scope) {
        (.., scope) if kind != DocumentKind::Rule => return Ok(scope.map(Activation::Paths)),
        (None, None, None) => return Ok(None),
        (Some("always"), ..) | (None, Some(true), _) => Activation::Always,
        (Some("paths") | None, _, Some(scope)) => Activation::Paths(scope),
        (Some("paths"), _, None) => return lacks("paths", "globs"),
        (Some("auto") | None, ..) if is_described => Activation::Auto,
        (Some("auto"), ..) => return lacks("auto", "description"),
        _ => Activation::Manual,
    }))
}

fn take_scope(fields: &mut Fields) -> Result<Option<Scope>, (&'static str, Diagnostic)> {
    let take = |key| Some((key, fields.shift_remove(key)?));
    let lists: Vec<_> = ["applyTo", "globs", "paths"].into_iter().filter_map(take).collect();
    let globs = lists.iter().flat_map(|(_, list)| shape::iterate_strings(list));
    match Scope::parse(globs.flat_map(crate::format::glob::split_list)) {
        Ok(scope) => Ok(Some(scope).filter(|scope| !scope.include.is_empty())),
        Err(error) => Err((lists[0].0, invalid_glob(error))),
    }
}

pub(super) fn invalid_glob(error: GlobError) -> Diagnostic {
    let help = "write patterns such as `src/**/*.ts`, and fewer or shorter ones";
    Diagnostic::error(DiagnosticCode::InvalidGlob, error.to_string()).help(help)
}

fn take_text(fields: &mut Fields, key: &str) -> Option<String> {
    let text = fields.shift_remove(key)?.as_str()?.trim().to_owned();
    Some(text).filter(|text| !text.is_empty())
}

fn set_twice(key: &str) -> Diagnostic {
    Diagnostic::error(
        DiagnosticCode::DuplicateKey,
        format!("`{key}` is set twice, in two spellings"),
    )
    .help("remove one of the two")
}
