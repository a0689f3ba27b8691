//! Encodes a document's fields and body for one target.

use std::sync::LazyLock;

use serde_json::Value;

use super::TargetFormat;
use crate::base::text;
use crate::format::fields;
use crate::format::fields::Fields;
use crate::format::frontmatter::keys::is_known_field;
use crate::model::{Activation, Document, DocumentKind};
use crate::target::dialect::placeholder::FILE_MARK;
use crate::target::dialect::tool::{ALLOWED_TOOLS, DISALLOWED_TOOLS};
use crate::target::dialect::{Encoded, TranslationLoss, placeholder, tool};
use crate::target::{FieldRule, ListStyle, Placeholders, RuleDirectory, Unit};

/// Fields that no agent uses, so omitting them is not a loss.
const METADATA_FIELDS: [&str; 5] = ["name", "version", "tags", "external_source", "external_path"];

/// Fields whose omission lets a document do more than the source allows.
const RESTRICTIONS: [&str; 4] = [DISALLOWED_TOOLS, "readonly", "permission_mode", "isolation"];

/// The Agent Skills fields that every target accepts, whatever its descriptor lists.
const SKILL_FIELDS: [&str; 3] = ["license", "compatibility", "metadata"];

static UNCHANGED: LazyLock<FieldRule> = LazyLock::new(FieldRule::default);

/// Encodes the fields of one document in one format.
pub struct FieldEncoder<'a> {
    pub document: &'a Document,
    /// The document's name, without directories.
    pub name: &'a str,
    pub target_format: TargetFormat<'a>,
    /// Some reader of the file lacks `when_to_use`.
    pub folds_when_to_use: bool,
    /// A description is written even if the format does not require one.
    pub needs_description: bool,
}

impl FieldEncoder<'_> {
    /// The value is `None` if the document cannot be encoded safely.
    pub fn encode(&self) -> Encoded<Option<Fields>> {
        let mut losses = Vec::new();
        Encoded { value: self.build_fields(&mut losses), losses }
    }

    fn build_fields(&self, losses: &mut Vec<TranslationLoss>) -> Option<Fields> {
        let format = self.target_format.format;
        let mut source = self.collect_source_fields(losses);
        let mut fields = Fields::new();
        for (field, rule) in &format.fields {
            let key = format.get_native_key(field);
            let Some(value) = source.shift_remove(field) else { continue };
            if fields::is_overridden(self.get_overrides(), key) {
                // Reserves the key's position in the field order.
                fields::set_value(&mut fields, key, value);
            } else if let Some(value) = self.encode_value(field, rule, value, losses) {
                fields::set_value(&mut fields, key, value);
            } else if losses.last() == Some(&TranslationLoss::EmptyToolList) {
                return None;
            }
        }
        for (key, constant) in &format.constants {
            fields.entry(key).or_insert_with(|| fields::substitute_name(constant, self.name));
        }
        if self.target_format.is_main() {
            self.add_unlisted_fields(source, &mut fields, losses);
        }
        self.get_overrides()
            .into_iter()
            .for_each(|table| fields::apply_overrides(&mut fields, table));
        self.check_sizes(&fields, losses);
        Some(fields)
    }

    /// The document's override table for this target, which applies to the main format only.
    pub fn get_overrides(&self) -> Option<&Fields> {
        let table = self.document.overrides.get(&*self.target_format.target.name);
        table.filter(|_| self.target_format.is_main()).map(|table| &table.fields)
    }

    fn collect_source_fields(&self, losses: &mut Vec<TranslationLoss>) -> Fields {
        let (document, target) = (self.document, self.target_format.target);
        let mut source = document.fields.clone();
        let mut description = document.get_description(&target.name).to_owned();
        let rule = self.target_format.format.fields.get("description");
        let is_required = rule.is_some_and(|rule| rule.required);
        if self.folds_when_to_use
            && let Some(Value::String(when)) = source.shift_remove("when_to_use")
        {
            description = format!("{description} {when}").trim().to_owned();
        }
        if description.is_empty() && (is_required || (rule.is_some() && self.needs_description)) {
            description =
                infer_description(&document.body.text).unwrap_or_else(|| self.name.into());
            if is_required {
                losses.push(TranslationLoss::InferredDescription);
            }
        }
        source.insert("name".into(), self.name.into());
        if !description.is_empty() {
            source.insert("description".into(), description.into());
        }
        if let Activation::Paths(scope) = document.get_activation(&target.name) {
            let dialect = target
                .get_output_rule_directory()
                .map(RuleDirectory::glob_dialect)
                .unwrap_or_default();
            source.insert("paths".into(), scope.encode_patterns(dialect, false).into());
        }
        source
    }

    fn encode_value(
        &self,
        field: &str,
        rule: &FieldRule,
        value: Value,
        losses: &mut Vec<TranslationLoss>,
    ) -> Option<Value> {
        let Value::Array(items) = &value else {
            return self.encode_scalar(field, rule, value, losses);
        };
        let Some(texts) = items.iter().map(Value::as_str).collect::<Option<Vec<_>>>() else {
            return Some(value);
        };
        match field {
            ALLOWED_TOOLS | DISALLOWED_TOOLS if !self.reads_source_tools() => {
                self.encode_tools(field, rule, &texts, losses)
            }
            _ => Some(format_list(field, rule, &texts)),
        }
    }

    fn encode_scalar(
        &self,
        field: &str,
        rule: &FieldRule,
        value: Value,
        losses: &mut Vec<TranslationLoss>,
    ) -> Option<Value> {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        if let Some(native) = rule.values.get(&text) {
            return Some(native.clone());
        }
        let is_allowed = rule.accepts_value(&text);
        if !is_allowed && !is_default(field, &value) {
            losses.push(TranslationLoss::UnsupportedValue { field: field.into(), value: text });
        }
        is_allowed.then_some(value)
    }

    /// The Agent Skills format names tools as Claude Code does.
    fn reads_source_tools(&self) -> bool {
        let TargetFormat { target, format, kind } = self.target_format;
        format.native || (kind == DocumentKind::Skill && target.tools.is_empty())
    }

    fn encode_tools(
        &self,
        field: &str,
        rule: &FieldRule,
        tools: &[&str],
        losses: &mut Vec<TranslationLoss>,
    ) -> Option<Value> {
        if field == ALLOWED_TOOLS && tools.contains(&"*") {
            return None;
        }
        let Encoded { value: names, losses: tool_losses } =
            tool::encode(self.target_format.target, field, tools);
        losses.extend(tool_losses);
        // Agents interpret an empty list as all tools.
        if names.is_empty() && (field != ALLOWED_TOOLS || rule.list != ListStyle::Switches) {
            if field == ALLOWED_TOOLS && self.target_format.kind == DocumentKind::Subagent {
                losses.push(TranslationLoss::EmptyToolList);
            }
            return None;
        }
        Some(format_list(field, rule, &names.iter().map(String::as_str).collect::<Vec<_>>()))
    }

    /// Copies or reports the fields of `source` that the format does not list.
    fn add_unlisted_fields(
        &self,
        source: Fields,
        fields: &mut Fields,
        losses: &mut Vec<TranslationLoss>,
    ) {
        let TargetFormat { format, kind, .. } = self.target_format;
        for (field, value) in source {
            if METADATA_FIELDS.contains(&field.as_str())
                || fields::is_overridden(self.get_overrides(), &field)
            {
                continue;
            }
            let is_standard = kind == DocumentKind::Skill && SKILL_FIELDS.contains(&field.as_str());
            if is_standard || (format.native && !is_known_field(&field)) {
                fields.extend(
                    self.encode_value(&field, &UNCHANGED, value, losses)
                        .map(|value| (field, value)),
                );
            } else if !is_default(&field, &value) && !self.is_expressed(&field) {
                let is_restriction = RESTRICTIONS.contains(&field.as_str())
                    || (field == ALLOWED_TOOLS && kind == DocumentKind::Subagent);
                losses.push(TranslationLoss::UnsupportedField { kind, field, is_restriction });
            }
        }
    }

    /// Whether the target expresses `field` by another mechanism.
    fn is_expressed(&self, field: &str) -> bool {
        let TargetFormat { target, format, kind } = self.target_format;
        let mut formats = target.get_formats(kind).iter();
        let has_argument_syntax =
            format.placeholders.named.is_some() || format.placeholders.positional.is_some();
        formats.any(|format| {
            format.when.as_deref() == Some(field) || format.fields.contains_key(field)
        }) || (field == "disable_model_invocation" && kind == DocumentKind::Command)
            || (field == "arguments" && has_argument_syntax)
    }

    fn check_sizes(&self, fields: &Fields, losses: &mut Vec<TranslationLoss>) {
        let TargetFormat { format, kind, .. } = self.target_format;
        let size = |text: &str| Unit::Characters.measure(text);
        let values = format.fields.iter().filter_map(|(field, rule)| {
            let value = fields::get_value(fields, format.get_native_key(field))?.as_str()?;
            Some((Some(field.clone()), rule.max.filter(|max| size(value) > *max)?))
        });
        let body = format.max_body.filter(|max| size(&self.document.body.text) > *max);
        for (field, limit) in values.chain(body.map(|max| (None, max))) {
            losses.push(TranslationLoss::SizeExceeded { kind, field, limit });
        }
    }
}

/// Converts the placeholders of `marked`, the body of `document` with each imported path between
/// two [`FILE_MARK`]s, to `syntax`.
pub fn encode_body(document: &Document, marked: &str, syntax: &Placeholders) -> Encoded<String> {
    let Document { kind, fields, .. } = document;
    if *kind == DocumentKind::Subagent {
        // A subagent takes no arguments, so its body has no placeholders.
        let parts = marked.split(FILE_MARK).zip(["", "@"].into_iter().cycle());
        let value = parts.flat_map(|(part, prefix)| [prefix, part]).collect();
        return Encoded { value, losses: Vec::new() };
    }
    let names = fields.get("arguments").and_then(Value::as_array).into_iter().flatten();
    let names = names.filter_map(Value::as_str).map(str::to_owned).collect();
    let declares_arguments = fields.keys().any(|field| field.starts_with("argument"));
    placeholder::encode(marked, syntax, names, *kind == DocumentKind::Skill && !declares_arguments)
}

fn format_list(field: &str, rule: &FieldRule, items: &[&str]) -> Value {
    let switch = |on: bool| rule.values.get(&on.to_string()).cloned().unwrap_or(on.into());
    match rule.list {
        ListStyle::Switches => {
            let others = (field == ALLOWED_TOOLS).then(|| ("*", switch(false)));
            others
                .into_iter()
                .chain(items.iter().map(|&item| (item, switch(field == ALLOWED_TOOLS))))
                .collect()
        }
        // An empty string would be read as an absent list.
        _ if items.is_empty() => items.into(),
        ListStyle::List => items.into(),
        ListStyle::Commas => items.join(", ").into(),
        ListStyle::Spaces => items.join(" ").into(),
    }
}

/// Whether `value` is the default of `field`.
fn is_default(field: &str, value: &Value) -> bool {
    match value {
        Value::Bool(flag) => *flag == (field == "user_invocable"),
        Value::String(text) => text.is_empty() || (field == "model" && text == "inherit"),
        Value::Array(items) if field == ALLOWED_TOOLS => *items == ["*"],
        Value::Array(items) => items.is_empty(),
        other => other.is_null(),
    }
}

/// The first line of prose in `body`, without its heading marker.
fn infer_description(body: &str) -> Option<String> {
    const MAX_LENGTH: usize = 200;
    let mut lines = body.lines().map(|line| line.trim_start_matches(['#', ' ']).trim_end());
    let line =
        lines.find(|line| line.contains(char::is_alphanumeric) && !line.starts_with(['<', '`']))?;
    let kept = &line[..line.floor_char_boundary(MAX_LENGTH)];
    let kept = kept.rsplit_once(' ').filter(|_| kept.len() < line.len()).map_or(kept, |cut| cut.0);
    Some(text::collapse_whitespace(kept))
}
