//! Reads `mcp.json`.

use std::collections::BTreeMap;

use jsonc_parser::ast::{self, ObjectProp};
use serde_json::Value;

use super::json;
use super::json::{set_twice, span};
use super::text_file::{Problems, TextFile, unknown_key};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Severity};
use crate::base::text;
use crate::format::fields::Fields;
use crate::format::shape::ValueType;
use crate::model::{McpServer, TargetNames, Transport};

const TOP_LEVEL: [&str; 4] = ["servers", "mcpServers", "version", "$schema"];
const TRANSPORTS: [&str; 6] = ["stdio", "http", "sse", "local", "remote", "streamable-http"];
const KEYS: [(&str, ValueType); 9] = [
    ("type", ValueType::Choice(&TRANSPORTS)),
    ("targets", ValueType::List),
    ("exclude_targets", ValueType::List),
    ("command", ValueType::Text),
    ("args", ValueType::Array),
    ("env", ValueType::TextMap),
    ("cwd", ValueType::Text),
    ("url", ValueType::Text),
    ("headers", ValueType::TextMap),
];

pub(super) fn read(file: &TextFile, names: &TargetNames) -> (Vec<McpServer>, Vec<Diagnostic>) {
    let mut reader = Reader { file, names, problems: file.problems() };
    let servers = reader.servers();
    (servers, reader.problems.found)
}

struct Reader<'a> {
    file: &'a TextFile,
    names: &'a TargetNames,
    problems: Problems<'a>,
}

impl<'a> Reader<'a> {
    fn servers(&mut self) -> Vec<McpServer> {
        let mut servers = BTreeMap::new();
        let Some(top) = json::parse(self.file, &mut self.problems) else { return Vec::new() };
        for property in self.properties(&top, "mcp.json") {
            match property.name.as_str() {
                key @ ("servers" | "mcpServers") => {
                    for entry in self.properties(&property.value, key) {
                        let Some(server) = self.server(entry) else { continue };
                        if servers.insert(server.name.clone(), server).is_some() {
                            self.problems.add(span(&entry.name), set_twice(entry.name.as_str()));
                        }
                    }
                }
                key if TOP_LEVEL.contains(&key) => {}
                key => self.problems.add(span(&property.name), unknown_top_level(key)),
            }
        }
        servers.into_values().collect()
    }

    fn properties<'v>(&mut self, value: &'v ast::Value<'a>, what: &str) -> &'v [ObjectProp<'a>] {
        let help = r#"write {"servers": {"NAME": {"command": "PROGRAM"}}}"#;
        json::properties(value, what, help, &mut self.problems)
    }

    fn server(&mut self, entry: &ObjectProp<'a>) -> Option<McpServer> {
        let name = entry.name.as_str();
        let known_problems = self.problems.found.len();
        let properties = self.properties(&entry.value, name);
        let (mut fields, overrides) = self.fields(properties);
        let audience =
            crate::source::audience::take_audience(&mut fields, self.names, |key, error| {
                let property = properties.iter().find(|property| property.name.as_str() == key);
                self.problems.add(property.and_then(span), error);
            });
        if self.problems.found[known_problems..].iter().any(Diagnostic::is_error) {
            return None;
        }
        let transport = take_transport(name, &mut fields);
        let transport = self.problems.check(span(&entry.name), transport)?;
        let (origin, audience) = (self.file.origin.clone(), audience.unwrap_or_default());
        Some(McpServer { name: name.into(), origin, audience, transport, fields, overrides })
    }

    fn fields(&mut self, properties: &[ObjectProp]) -> (Fields, BTreeMap<String, Fields>) {
        let (mut fields, mut overrides) = (Fields::new(), BTreeMap::new());
        for property in properties {
            let (key, value) = (property.name.as_str(), Value::from(property.value.clone()));
            let target = self.names.get_canonical_name(key);
            let shape = match KEYS.iter().find(|(name, _)| *name == key) {
                Some(_) if value.is_null() => continue,
                Some((_, shape)) => *shape,
                None if target.is_some() => ValueType::Map,
                None => ValueType::Any,
            };
            match (self.problems.check(span(property), shape.normalize_value(key, value)), target) {
                (Some(Value::Object(table)), Some(target)) => {
                    overrides.insert(target.to_owned(), table);
                }
                (value, _) => fields.extend(value.map(|value| (key.to_owned(), value))),
            }
        }
        let known = KEYS.iter().filter_map(|(key, _)| fields.shift_remove_entry(*key));
        let mut ordered: Fields = known.collect();
        ordered.extend(fields);
        (ordered, overrides)
    }
}

fn take_transport(name: &str, fields: &mut Fields) -> Result<Transport, Diagnostic> {
    let stated = fields.shift_remove("type");
    let has = |key| fields.get(key).is_some_and(|value| value != "");
    let (transport, needed) = match stated.as_ref().and_then(Value::as_str) {
        Some("stdio" | "local") => (Transport::Stdio, "command"),
        Some("sse") => (Transport::Sse, "url"),
        None if has("command") || !has("url") => (Transport::Stdio, "command"),
        _ => (Transport::Http, "url"),
    };
    let problem = match has(needed) {
        _ if name.trim().is_empty() || name.contains(char::is_control) => "has no usable name",
        true => return Ok(transport),
        false if transport == Transport::Stdio => "has no `command`",
        false => "has no `url`",
    };
    let help = "a server has a name, and a `command` if it is local or a `url` if it is remote";
    Err(Diagnostic::error(DiagnosticCode::InvalidServer, format!("server `{name}` {problem}"))
        .help(help))
}

/// A slip for `servers` is an error, since every server would be pruned.
fn unknown_top_level(key: &str) -> Diagnostic {
    match text::suggest_closest_match(key, TOP_LEVEL[..2].iter().copied()) {
        Some(help) => unknown_key(Severity::Error, key).help(help),
        None => unknown_key(Severity::Warning, key).help("servers go under `servers`"),
    }
}
