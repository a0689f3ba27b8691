//! Edits managed entries in config files that users also edit. It has no I/O. Errors never quote a
//! value, since it can be a secret.
//!
//! Edits change only the parsed value. Serialization then patches the text where the value differs
//! from the original, and verifies the result by parsing it again.

mod block;
mod changes;
pub mod comments;
mod encoding;
mod json;
mod json_printer;
mod merge;
mod order;
mod slot;
#[cfg(test)]
mod tests;
mod toml;
mod yaml;

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use self::block::MarkerStyle;
pub use self::changes::Child;
pub use self::encoding::DecodedText;
pub use self::json::JSONC;
pub use self::json_printer::format_json;
pub use self::slot::EntryAddress;
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::base::limits;
use crate::base::path::ProjectPath;

#[derive(Clone, Debug)]
pub struct ConfigFileEditor {
    path: ProjectPath,
    format: FileFormat,
    decoded: DecodedText,
    original: Value,
    value: Value,
    /// Caches the index of each element, for each list that was set since the last removal.
    element_indices: HashMap<(Vec<String>, Option<String>), HashMap<Value, usize>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum FileFormat {
    Json,
    Toml,
    Yaml,
    Text(MarkerStyle),
}

/// The cause and byte offset of a parse failure. `reason` never quotes the input.
struct ParseError {
    reason: String,
    offset: usize,
}

impl ParseError {
    fn new(reason: impl Into<String>, offset: usize) -> Self {
        Self { reason: reason.into(), offset }
    }

    fn nesting_exceeded(offset: usize) -> Self {
        Self::new(
            format!("it exceeds the nesting limit of {} levels", limits::NESTING_DEPTH),
            offset,
        )
    }
}

impl FileFormat {
    fn detect(path: &ProjectPath, text: &str) -> Self {
        match path.file_name().rsplit_once('.').map_or("", |(_, extension)| extension) {
            "json" | "jsonc" => Self::Json,
            "toml" => Self::Toml,
            "yaml" | "yml" | "roomodes" if json::is_object(text) => Self::Json,
            "yaml" | "yml" | "roomodes" => Self::Yaml,
            "md" | "mdc" | "markdown" => Self::Text(MarkerStyle::Markdown),
            _ => Self::Text(MarkerStyle::Hash),
        }
    }

    fn parse_value(self, text: &str) -> Result<Value, ParseError> {
        let value = match self {
            Self::Json => json::parse_value(text)?,
            Self::Toml => toml::parse_value(text)?,
            Self::Yaml => yaml::parse_value(text)?,
            Self::Text(markers) => markers.parse_value(text)?,
        };
        if measure_depth(&value) > limits::NESTING_DEPTH {
            Err(ParseError::nesting_exceeded(0))
        } else {
            Ok(value)
        }
    }

    fn patch(self, path: &ProjectPath, text: &str, old: &Value, new: &Value) -> Option<String> {
        match self {
            Self::Json => json::patch(text, old, new, path.as_str().ends_with(".jsonc")),
            Self::Toml => toml::patch(text, old, new),
            Self::Yaml => yaml::patch(text, old, new),
            Self::Text(markers) => markers.patch(text, new.as_str()),
        }
    }
}

impl ConfigFileEditor {
    /// Parses `bytes` in the format that `path` implies. `bytes` is `None` if the file does not
    /// exist.
    pub fn parse(path: &ProjectPath, bytes: Option<&[u8]>) -> Result<Self, Diagnostic> {
        let bytes = bytes.unwrap_or_default();
        let build_error = |reason: &str| {
            Diagnostic::error(
                DiagnosticCode::UnreadableSharedFile,
                format!("cannot read {path}: {reason}"),
            )
            .help("fix the file; ruleform does not modify it until then")
        };
        if bytes.len() > limits::TEXT_FILE_BYTES {
            return Err(
                build_error("it is larger than the limit of 8 MiB").at(Location::file(path))
            );
        }
        let decoded = DecodedText::decode(bytes)
            .ok_or_else(|| build_error("it is not UTF-8 or UTF-16").at(Location::file(path)))?;
        let format = FileFormat::detect(path, &decoded.text);
        let value = format.parse_value(&decoded.text).map_err(|error| {
            build_error(&error.reason).at(Location::span(
                path,
                &decoded.text,
                error.offset..error.offset,
            )
            .unquoted())
        })?;
        let (path, original) = (path.clone(), value.clone());
        Ok(Self { path, format, decoded, original, value, element_indices: HashMap::new() })
    }

    /// The parsed file. For a text file, the managed block or null.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// The value in `slot`. A [`EntryAddress::Element`] is identified by its value, so it gives `None`.
    pub fn get(&self, slot: &EntryAddress) -> Result<Option<&Value>, Diagnostic> {
        self.check_format(slot)?;
        match slot {
            EntryAddress::Block => Ok(self.value.is_string().then_some(&self.value)),
            EntryAddress::Key(keys) => self.find_value(keys),
            EntryAddress::Element(list) => self.get_elements(list).map(|_| None),
            EntryAddress::Named { list, field, name } => {
                Ok(self.get_elements(list)?.iter().find(|element| element[field] == *name))
            }
        }
    }

    /// The list at the key path `list`; empty if absent. In YAML, a string counts as a one-element
    /// list.
    pub fn get_elements(&self, list: &[String]) -> Result<&[Value], Diagnostic> {
        match (self.find_value(list)?, self.format) {
            (Some(Value::Array(elements)), _) => Ok(elements),
            (None, _) | (Some(Value::Null), FileFormat::Yaml) => Ok(&[]),
            (Some(element @ Value::String(_)), FileFormat::Yaml) => {
                Ok(std::slice::from_ref(element))
            }
            _ => Err(self.build_type_error(list, "a list")),
        }
    }

    pub fn set(&mut self, slot: &EntryAddress, value: &Value) -> Result<(), Diagnostic> {
        self.check_format(slot)?;
        match slot {
            EntryAddress::Block => self.value = block::normalize_content(value),
            EntryAddress::Key(keys) => {
                self.find_value(keys)?;
                self.element_indices.retain(|(list, _), _| !list.starts_with(keys));
                *get_or_insert(&mut self.value, keys) = value.clone();
            }
            EntryAddress::Element(list) => self.set_element(list, None, value.clone(), value)?,
            EntryAddress::Named { list, field, name } => {
                self.set_element(list, Some(field), json!(name), value)?;
            }
        }
        Ok(())
    }

    /// Removes the entry in `slot`, and any containers that become empty. `value` identifies the
    /// element for a [`EntryAddress::Element`]; other slots ignore it.
    pub fn remove(&mut self, slot: &EntryAddress, value: &Value) -> Result<(), Diagnostic> {
        self.get(slot)?;
        self.element_indices.clear();
        match slot {
            EntryAddress::Block => self.value = Value::Null,
            EntryAddress::Key(keys) => remove_key(&mut self.value, keys),
            EntryAddress::Element(list) => self.remove_element(list, |element| element == value)?,
            EntryAddress::Named { list, field, name } => {
                self.remove_element(list, |element| element[field] == *name)?;
            }
        }
        Ok(())
    }

    /// Replaces the element `old` of `list` with `new` at the same index, next to its comments.
    pub fn replace_element(
        &mut self,
        list: &[String],
        old: &Value,
        new: &Value,
    ) -> Result<(), Diagnostic> {
        if let Some(index) = self.get_elements(list)?.iter().position(|element| element == old) {
            self.element_indices.clear();
            edit_list(get_or_insert(&mut self.value, list), |elements| {
                elements[index] = new.clone()
            });
        }
        Ok(())
    }

    /// Whether the file has no entries and no comments.
    pub fn is_empty(&self) -> bool {
        let is_blank = |text: String| matches!(text.trim(), "" | "{}");
        self.value.as_object().is_none_or(Map::is_empty) && self.build_text().is_some_and(is_blank)
    }

    /// Whether the file has both marker lines, even around an empty block.
    pub fn has_markers(&self) -> bool {
        matches!(self.format, FileFormat::Text(markers) if markers.is_present_in(&self.decoded.text))
    }

    /// Whether the file has stdagent's block, which setting the managed block replaces.
    pub fn has_stdagent_block(&self) -> bool {
        self.format == FileFormat::Text(MarkerStyle::Hash)
            && MarkerStyle::Stdagent.is_present_in(&self.decoded.text)
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>, Diagnostic> {
        let round_trips =
            |text: &str| self.format.parse_value(text).is_ok_and(|parsed| parsed == self.value);
        let text = self.build_text().filter(|text| round_trips(text)).ok_or_else(|| {
            let message = format!("cannot edit {} without changing unmanaged content", self.path);
            let help = match self.format {
                FileFormat::Text(_) => "remove ruleform's marker lines from the source",
                FileFormat::Yaml => "write the file in block style, without anchors",
                FileFormat::Json | FileFormat::Toml => "remove the source values that this format cannot represent, such as null in TOML",
            };
            Diagnostic::error(DiagnosticCode::UneditableFile, message)
                .at(Location::file(&self.path))
                .help(help)
        })?;
        let unterminated = text.strip_suffix('\n').filter(|_| self.decoded.lacks_final_newline());
        Ok(self.decoded.encode(unterminated.filter(|text| round_trips(text)).unwrap_or(&text)))
    }

    fn build_text(&self) -> Option<String> {
        let text = &self.decoded.text;
        if self.value == self.original {
            return Some(text.clone());
        }
        let newline = if self.decoded.lacks_final_newline() { "\n" } else { "" };
        self.format.patch(&self.path, &format!("{text}{newline}"), &self.original, &self.value)
    }

    fn find_value(&self, keys: &[String]) -> Result<Option<&Value>, Diagnostic> {
        let mut value = &self.value;
        for (depth, key) in keys.iter().enumerate() {
            let member = match value {
                Value::Object(members) => members.get(key),
                Value::Null if self.format == FileFormat::Yaml => None,
                _ => {
                    return Err(self.build_type_error(&keys[..depth], "a table of keys and values"));
                }
            };
            let Some(member) = member else { return Ok(None) };
            value = member;
        }
        Ok(Some(value))
    }

    fn set_element(
        &mut self,
        list: &[String],
        field: Option<&String>,
        identity: Value,
        value: &Value,
    ) -> Result<(), Diagnostic> {
        let key = (list.to_vec(), field.cloned());
        if !self.element_indices.contains_key(&key) {
            let identities = self.get_elements(list)?.iter().map(|e| field.map_or(e, |f| &e[f]));
            let element_indices =
                identities.cloned().enumerate().rev().map(|(index, id)| (id, index));
            self.element_indices.insert(key.clone(), element_indices.collect());
        }
        let length = self.get_elements(list)?.len();
        let index = *self.element_indices.entry(key).or_default().entry(identity).or_insert(length);
        if self.get_elements(list)?.get(index) != Some(value) {
            let end = length.min(index + 1);
            edit_list(get_or_insert(&mut self.value, list), |elements| {
                elements.splice(index..end, [value.clone()]);
            });
        }
        Ok(())
    }

    fn remove_element(
        &mut self,
        list: &[String],
        is_match: impl Fn(&Value) -> bool,
    ) -> Result<(), Diagnostic> {
        let elements = self.get_elements(list)?;
        match elements.iter().position(is_match) {
            Some(_) if elements.len() == 1 => remove_key(&mut self.value, list),
            Some(index) => {
                edit_list(get_or_insert(&mut self.value, list), |all| drop(all.remove(index)))
            }
            None => {}
        }
        Ok(())
    }

    fn check_format(&self, slot: &EntryAddress) -> Result<(), Diagnostic> {
        match (slot, self.format) {
            (EntryAddress::Block, FileFormat::Text(_)) => Ok(()),
            (EntryAddress::Block, _) => Err(self.build_type_error(&[], "plain text")),
            (_, FileFormat::Text(_)) => Err(self.build_type_error(&[], "JSON, TOML or YAML")),
            _ => Ok(()),
        }
    }

    fn build_type_error(&self, keys: &[String], expected: &str) -> Diagnostic {
        let subject = match keys {
            [] => self.path.to_string(),
            _ => format!("`{}` in {}", keys.join("."), self.path),
        };
        Diagnostic::error(DiagnosticCode::WrongContainer, format!("{subject} is not {expected}"))
            .at(Location::file(&self.path))
            .help("fix the file; ruleform does not modify it until then")
    }
}

/// The value at `keys`, inserted if absent. The caller must have validated the container types.
fn get_or_insert<'a>(root: &'a mut Value, keys: &[String]) -> &'a mut Value {
    keys.iter().fold(root, |value, key| &mut value[key])
}

fn edit_list(list: &mut Value, edit: impl FnOnce(&mut Vec<Value>)) {
    let mut elements = match list.take() {
        Value::Array(elements) => elements,
        Value::Null => Vec::new(),
        element => vec![element],
    };
    edit(&mut elements);
    *list = elements.into();
}

fn remove_key(value: &mut Value, keys: &[String]) {
    let (Some(members), [key, rest @ ..]) = (value.as_object_mut(), keys) else { return };
    let is_filled = |value: &Value| value.as_object().is_some_and(|members| !members.is_empty());
    if !rest.is_empty() {
        let Some(child) = members.get_mut(key).filter(|child| is_filled(child)) else { return };
        remove_key(child, rest);
        if is_filled(child) {
            return;
        }
    }
    members.shift_remove(key);
}

fn measure_depth(value: &Value) -> usize {
    match value {
        Value::Array(elements) => 1 + elements.iter().map(measure_depth).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(measure_depth).max().unwrap_or(0),
        _ => 0,
    }
}
