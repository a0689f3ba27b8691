//! Reads `hooks.json`: Claude Code's `hooks` table, and tables for single targets beside it.

use jsonc_parser::ast::{self, ObjectProp};
use serde_json::Value;

use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Severity};
use crate::base::text;
use crate::format::fields::Fields;
use crate::format::shape::ValueType;
use crate::model::{Audience, EVENTS, Hook, TargetNames};
use crate::source::json::span;
use crate::source::text_file::{Problems, TextFile};
use crate::source::{json, text_file};

const EXAMPLE: &str =
    r#"write {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "./check.sh"}]}]}}"#;

pub(super) fn read(file: &TextFile, names: &TargetNames, problems: &mut Problems) -> Vec<Hook> {
    let Some(top) = json::parse(file, problems) else { return Vec::new() };
    let mut reader = Reader { file, names, problems, hooks: Vec::new() };
    if is_flat(&top) {
        let message = "these hooks are in stdagent's old flat shape, so they stay off";
        let warning = Diagnostic::warning(DiagnosticCode::LegacyHooks, message);
        reader
            .problems
            .add(None, warning.help(format!("delete the file or, to run them, {EXAMPLE}")));
        return Vec::new();
    }
    for property in reader.properties(&top, "hooks.json") {
        match (property.name.as_str(), names.get_canonical_name(property.name.as_str())) {
            ("hooks", _) => reader.events(&property.value, None),
            ("version" | "$schema" | "description", _) => {}
            (_, Some(target)) => reader.own_table(property, target),
            (key, None) => reader.problems.add(span(&property.name), unknown_key(key, names)),
        }
    }
    reader.hooks
}

/// Whether every entry is a command by itself. stdagent stopped running those long ago.
fn is_flat(top: &ast::Value) -> bool {
    let events = top.as_object().and_then(|top| top.get_object("hooks"));
    let lists = events.into_iter().flat_map(|events| &events.properties);
    let entries = lists.filter_map(|event| event.value.as_array()).flat_map(|list| &list.elements);
    let mut entries = entries.filter_map(ast::Value::as_object).peekable();
    entries.peek().is_some()
        && entries.all(|entry| entry.get("hooks").is_none() && entry.get("command").is_some())
}

struct Reader<'a, 'f> {
    file: &'a TextFile,
    names: &'a TargetNames,
    problems: &'a mut Problems<'f>,
    hooks: Vec<Hook>,
}

impl Reader<'_, '_> {
    fn own_table(&mut self, table: &ObjectProp, target: &str) {
        for property in self.properties(&table.value, target) {
            match property.name.as_str() {
                "hooks" => self.events(&property.value, Some(target)),
                key => self.invalid(&property.name, format!("`{key}` belongs under `hooks`")),
            }
        }
    }

    fn events(&mut self, events: &ast::Value, target: Option<&str>) {
        for ObjectProp { name, value, .. } in self.properties(events, "hooks") {
            let event = name.as_str();
            if target.is_none() && !EVENTS.contains(&event) {
                self.problems.add(span(name), unknown_event(event));
            }
            let Some(list) = value.as_array() else {
                self.invalid(value, format!("`{event}` must be a list"));
                continue;
            };
            for entry in &list.elements {
                let Value::Object(mut fields) = Value::from(entry.clone()) else {
                    self.invalid(entry, format!("each entry of `{event}` must be an object"));
                    continue;
                };
                let audience = match target {
                    Some(target) => Audience::Only(vec![target.into()]),
                    None => self.check_group(entry, &mut fields),
                };
                let (origin, is_native) = (self.file.origin.clone(), target.is_some());
                self.hooks.push(Hook { origin, event: event.into(), audience, is_native, fields });
            }
        }
    }

    fn check_group(&mut self, entry: &ast::Value, fields: &mut Fields) -> Audience {
        let shapes = [
            ("matcher", ValueType::Text),
            ("targets", ValueType::List),
            ("exclude_targets", ValueType::List),
        ];
        for (key, shape) in shapes {
            let Some(value) = fields.get_mut(key) else { continue };
            *value = self
                .problems
                .check(span(entry), shape.normalize_value(key, value.take()))
                .unwrap_or_default();
        }
        match entry.as_object().and_then(|group| group.get_array("hooks")) {
            Some(handlers) => handlers.elements.iter().for_each(|h| self.check_handler(h)),
            None => self.invalid(entry, "an entry needs a `hooks` list".into()),
        }
        let report = |_: &str, error| self.problems.add(span(entry), error);
        let audience =
            crate::source::audience::take_audience(fields, self.names, report).unwrap_or_default();
        for handler in fields.get_mut("hooks").and_then(Value::as_array_mut).into_iter().flatten() {
            if let Some(handler) = handler.as_object_mut().filter(|h| !h.contains_key("type")) {
                handler.shift_insert(0, "type".into(), "command".into());
            }
        }
        audience
    }

    fn check_handler(&mut self, node: &ast::Value) {
        let handler = Value::from(node.clone());
        let is_command = handler.get("type").is_none_or(|kind| kind == "command");
        let is_blank = handler["command"].as_str().is_none_or(|text| text.trim().is_empty());
        let is_seconds = |timeout: &Value| timeout.as_f64().is_some_and(|seconds| seconds > 0.0);
        if is_command && is_blank {
            self.invalid(node, "a hook needs a `command`".into());
        } else if !handler.get("timeout").is_none_or(is_seconds) {
            self.invalid(node, "`timeout` must be a number of seconds above 0".into());
        }
    }

    fn properties<'v, 't>(
        &mut self,
        value: &'v ast::Value<'t>,
        what: &str,
    ) -> &'v [ObjectProp<'t>] {
        json::properties(value, what, EXAMPLE, self.problems)
    }

    fn invalid(&mut self, node: &impl jsonc_parser::common::Ranged, message: String) {
        self.problems
            .add(span(node), Diagnostic::error(DiagnosticCode::InvalidHook, message).help(EXAMPLE));
    }
}

/// A slip is an error, since the hook would never fire. Any other name may be a new event.
fn unknown_event(event: &str) -> Diagnostic {
    let message = format!("`{event}` is not one of Claude Code's events");
    let is_slip =
        |meant: &&str| strsim::osa_distance(&event.to_lowercase(), &meant.to_lowercase()) <= 2;
    match text::find_closest_match(event, EVENTS).filter(is_slip) {
        Some(meant) => Diagnostic::error(DiagnosticCode::UnknownEvent, message)
            .help(text::format_suggestion(meant)),
        None => Diagnostic::warning(DiagnosticCode::UnknownEvent, message)
            .help("put another agent's event in a table named after that target"),
    }
}

/// An error, since whatever stands under the key would be pruned.
fn unknown_key(key: &str, names: &TargetNames) -> Diagnostic {
    let meant = text::find_closest_match(key, ["hooks"]).or(names.find_closest_match(key));
    let help = meant.map_or(EXAMPLE.into(), text::format_suggestion);
    text_file::unknown_key(Severity::Error, key).help(help)
}
