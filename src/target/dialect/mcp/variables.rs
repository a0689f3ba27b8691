//! Variable references in a server's values. They are translated and never resolved.

use crate::target::McpFile;
use crate::target::dialect::VariableFallback;

/// Editors' variables for the project directory.
const WORKSPACE: [&str; 2] = ["workspaceFolder", "workspaceRoot"];

/// The other editor variables, which are not environment variables.
const EDITOR: [&str; 5] = ["userHome", "workspaceFolderBasename", "pathSeparator", "cwd", "/"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part<'a> {
    Text(&'a str),
    Variable {
        name: &'a str,
        default: Option<&'a str>,
    },
    /// The content of a reference that only an editor can expand.
    Editor(&'a str),
}

/// Splits `text` at `${NAME}`, `${env:NAME}`, `${NAME:-default}` and editor references.
pub fn parse_parts(mut text: &str) -> Vec<Part<'_>> {
    let mut parts = Vec::new();
    while let Some((before, (inner, after))) =
        text.split_once("${").and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
    {
        parts.push(Part::Text(before));
        parts.push(
            parse_reference(inner).unwrap_or(Part::Text(&text[before.len()..][..inner.len() + 3])),
        );
        text = after;
    }
    parts.push(Part::Text(text));
    parts.retain(|part| *part != Part::Text(""));
    parts
}

fn parse_reference(inner: &str) -> Option<Part<'_>> {
    let is_interactive =
        ["input:", "config:", "command:"].iter().any(|kind| inner.starts_with(kind));
    if is_interactive || WORKSPACE.contains(&inner) || EDITOR.contains(&inner) {
        return Some(Part::Editor(inner));
    }
    let (name, default) =
        inner.split_once(":-").map_or((inner, None), |(name, default)| (name, Some(default)));
    let name = name.strip_prefix("env:").unwrap_or(name);
    (measure_name(name) == name.len() && !name.is_empty())
        .then_some(Part::Variable { name, default })
}

fn measure_name(text: &str) -> usize {
    let length = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len());
    if text.starts_with(|c: char| c.is_ascii_digit()) { 0 } else { length }
}

/// `text` in the syntax of `file`. `expands` is whether the agent expands references in this field.
pub fn encode_variables(
    text: &str,
    file: &McpFile,
    expands: bool,
    fallbacks: &mut Vec<VariableFallback>,
) -> String {
    let mut encoded = String::new();
    for part in parse_parts(text) {
        let (text, fallback) = match part {
            Part::Text(text) => (text.to_owned(), None),
            Part::Variable { name, default } => encode_variable(name, default, file, expands),
            Part::Editor(inner) => encode_editor_variable(inner, file),
        };
        encoded += &text;
        fallbacks.extend(fallback);
    }
    encoded
}

fn encode_variable(
    name: &str,
    default: Option<&str>,
    file: &McpFile,
    expands: bool,
) -> (String, Option<VariableFallback>) {
    let plain = file.variable.as_ref().filter(|_| expands);
    let with_default = file.variable_with_default.as_ref().filter(|_| expands);
    let fill = |template: &str, default: &str| {
        let segments: Vec<_> =
            template.split("NAME").map(|segment| segment.replace("DEFAULT", default)).collect();
        segments.join(name)
    };
    match (default, with_default, plain) {
        (Some(default), Some(template), _) => (fill(template, default), None),
        (Some(_), None, Some(template)) => {
            (fill(template, ""), Some(VariableFallback::DefaultDropped))
        }
        (Some(default), None, None) => (default.into(), Some(VariableFallback::DefaultUsed)),
        (None, _, Some(template)) => (fill(template, ""), None),
        (None, _, None) => (String::new(), Some(VariableFallback::Inexpressible)),
    }
}

fn encode_editor_variable(inner: &str, file: &McpFile) -> (String, Option<VariableFallback>) {
    let is_known = if inner.contains(':') { file.input_variables } else { file.editor_variables };
    match is_known {
        true => (format!("${{{inner}}}"), None),
        false if WORKSPACE.contains(&inner) => {
            (".".into(), Some(VariableFallback::CurrentDirectory))
        }
        false => (String::new(), Some(VariableFallback::Inexpressible)),
    }
}

/// `text`, a value from `file`, with its references in the source syntax.
pub fn decode_variables(text: &str, file: &McpFile) -> String {
    let templates = file.variable.iter().chain(&file.also_expands);
    let templates: Vec<_> = templates.filter_map(|template| template.split_once("NAME")).collect();
    let (mut source, mut rest) = (String::new(), text);
    while let Some(next) = rest.chars().next() {
        let found = templates.iter().find_map(|(opener, closer)| {
            let after = rest.strip_prefix(opener)?;
            let (name, after) = after.split_at(measure_name(after));
            Some((name, after.strip_prefix(closer).filter(|_| !name.is_empty())?))
        });
        match found {
            Some((name, _)) => source.extend(["${", name, "}"]),
            None => source.push(next),
        }
        rest = found.map_or(&rest[next.len_utf8()..], |(_, after)| after);
    }
    source
}
