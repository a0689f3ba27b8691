//! Turns an edit of an output's fields into an edit of its source's frontmatter.
//!
//! A change goes to every agent where sources can say it, and else into the table of the agent
//! whose file was edited.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::globs::merge_globs;
use crate::base::text;
use crate::format::fields::Fields;
use crate::format::shape::split_words;
use crate::import::dialect::{form, implied_activation};
use crate::import::repository::Reason;
use crate::model::{Activation, Document, DocumentKind, TargetNames};
use crate::target::dialect::document::TargetFormat;
use crate::target::dialect::rule;
use crate::target::dialect::rule::{ACTIVATION_KEYS, GLOB_KEYS};
use crate::target::dialect::tool::{ALLOWED_TOOLS, DISALLOWED_TOOLS};
use crate::target::{RuleDirectory, Target};

pub const CONFLICT: &str = "its source has changed in the same place";

/// One output's fields: as written, as edited, and as the sources give them now.
pub struct Versions {
    pub base: Fields,
    pub edited: Fields,
    pub current: Fields,
}

/// A source's frontmatter, being edited on behalf of one agent.
pub struct Header<'a> {
    pub fields: Fields,
    pub document: &'a Document,
    pub target: &'a Target,
    pub names: &'a TargetNames,
}

impl Versions {
    /// The keys that the edit changes.
    pub fn changed(&self) -> Result<Vec<&String>, Reason> {
        let keys: BTreeSet<_> = self.base.keys().chain(self.edited.keys()).collect();
        let is_news = |key: &&String| {
            ![&self.base, &self.current].iter().any(|old| old.get(*key) == self.edited.get(*key))
        };
        let changed: Vec<_> = keys.into_iter().filter(is_news).collect();
        let conflicts = changed.iter().any(|key| self.current.get(*key) != self.base.get(*key));
        if conflicts { Err(CONFLICT.into()) } else { Ok(changed) }
    }
}

impl Header<'_> {
    pub fn adopt_rule(&mut self, rules: &RuleDirectory, versions: &Versions) -> Result<(), Reason> {
        let changed = versions.changed()?;
        let (base, edited) =
            (rule::decode(rules, "", &versions.base)?, rule::decode(rules, "", &versions.edited)?);
        let differs = |key: &str| base.source.get(key) != edited.source.get(key);
        if differs("description") {
            self.adopt_description(
                base.source.get("description"),
                edited.source.get("description"),
            )?;
        }
        if differs("activation") || differs("globs") {
            self.adopt_activation(base.source.get("globs"), edited.source.clone())?;
        }
        for key in changed
            .into_iter()
            .filter(|key| base.overrides.contains_key(*key) || edited.overrides.contains_key(*key))
        {
            set(self.table(), key, edited.overrides.get(key));
        }
        Ok(())
    }

    pub fn adopt_description(
        &mut self,
        base: Option<&Value>,
        edited: Option<&Value>,
    ) -> Result<(), Reason> {
        let stated = text::collapse_whitespace(self.document.get_description(&self.target.name));
        let mut edited = edited.and_then(Value::as_str);
        let written = text::collapse_whitespace(base.and_then(Value::as_str).unwrap_or_default());
        // `when_to_use` is written after the description for agents that lack the field.
        if let Some(when) = self
            .document
            .fields
            .get("when_to_use")
            .and_then(Value::as_str)
            .filter(|_| written != stated)
        {
            let own = edited.and_then(|text| text.strip_suffix(when)).map(str::trim_end);
            if own.is_none() {
                self.set_shared("when_to_use", None);
            }
            edited = own.or(edited);
        } else if self.document.kind == DocumentKind::Rule
            && !written.is_empty()
            && written != stated
        {
            return Err("ruleform worded this description from the rule's scope".into());
        }
        let has_own = self.table_of_source().is_some_and(|table| table.description.is_some());
        set(
            if has_own { self.table() } else { &mut self.fields },
            "description",
            edited.map(Value::from).as_ref(),
        );
        Ok(())
    }

    fn adopt_activation(
        &mut self,
        base_globs: Option<&Value>,
        mut expected: Fields,
    ) -> Result<(), Reason> {
        if self.document.kind == DocumentKind::Root {
            return Err("a root's scope is its folder, so move the source instead".into());
        }
        expected.retain(|key, _| ACTIVATION_KEYS.contains(&key.as_str()));
        let edited_globs = expected.get("globs").cloned();
        // No agent is given the exclusions, so their absence is no edit.
        if let (Activation::Paths(scope), Some(Value::Array(globs))) =
            (self.document.get_activation(&self.target.name), expected.get_mut("globs"))
        {
            globs.extend(
                scope.to_globs().into_iter().filter(|glob| glob.starts_with('!')).map(Value::from),
            );
        }
        let has_own = self.table_of_source().is_some_and(|table| table.activation.is_some());
        let fields = if has_own { self.table() } else { &mut self.fields };
        let spelled = GLOB_KEYS.iter().find(|key| fields.contains_key(**key)).unwrap_or(&"globs");
        let implied = implied_activation(&expected);
        if let (Some(source), Some(base), Some(edited)) =
            (fields.get(*spelled), base_globs, edited_globs)
            && let Some(merged) = merge_globs(source, base, &edited)
        {
            expected.insert("globs".into(), merged);
        }
        let mode = expected.get("activation").filter(|mode| has_own || *mode != implied);
        for key in ACTIVATION_KEYS {
            set(
                fields,
                key,
                if key == *spelled {
                    expected.get("globs")
                } else {
                    mode.filter(|_| key == "activation")
                },
            );
        }
        Ok(())
    }

    pub fn adopt_form(&mut self, reader: TargetFormat, versions: &Versions) -> Result<(), Reason> {
        let changed = versions.changed()?;
        let (base, edited) = (
            form::decode_header(reader, &versions.base, self.names),
            form::decode_header(reader, &versions.edited, self.names),
        );
        let is_own = |header: &Self, key: &str| {
            header.table_of_source().is_some_and(|table| table.fields.contains_key(key))
        };
        let fields: BTreeSet<_> =
            base.keys().chain(edited.keys()).filter(|f| base.get(*f) != edited.get(*f)).collect();
        for field in fields {
            match field.as_str() {
                "description" => self.adopt_description(base.get(field), edited.get(field))?,
                "paths" => self.adopt_activation(
                    base.get(field),
                    edited
                        .get(field)
                        .map(|globs| ("globs".into(), globs.clone()))
                        .into_iter()
                        .collect(),
                )?,
                // Another agent's list is a translation, and says less than the source's.
                ALLOWED_TOOLS | DISALLOWED_TOOLS if !reader.format.native => {}
                DISALLOWED_TOOLS if !includes_tools(edited.get(field), base.get(field)) => {
                    return Err(format!(
                        "it removes a tool from `{field}`, which would lift a denial"
                    ));
                }
                // A wider approval goes to the agent's own table below. A subagent's list approves nothing.
                ALLOWED_TOOLS
                    if self.document.kind != DocumentKind::Subagent
                        && !includes_tools(base.get(field), edited.get(field)) => {}
                _ if is_own(self, reader.format.get_native_key(field)) => {}
                _ => self.set_shared(field, edited.get(field)),
            }
        }
        let mut shared = self.fields.clone();
        shared.retain(|key, _| self.names.get_canonical_name(key).is_none() && key != "type");
        let needed =
            form::own_table(reader, &self.document.name, &shared, &versions.edited, self.names);
        for key in changed.into_iter().filter(|key| *key != "description") {
            if needed.contains_key(key) || is_own(self, key) {
                set(self.table(), key, needed.get(key));
            }
        }
        Ok(())
    }

    /// Sets a field under the spelling that the source has for it.
    fn set_shared(&mut self, field: &str, value: Option<&Value>) {
        let gives_field = |(key, value): &(&String, &Value)| {
            let alone = Fields::from_iter([((*key).clone(), (*value).clone())]);
            super::super::dialect::probe(self.document.kind, &alone, self.names)
                .is_ok_and(|d| d.fields.contains_key(field))
        };
        let spelled = self.fields.iter().find(gives_field).map_or(field, |(key, _)| key).to_owned();
        set(&mut self.fields, &spelled, value);
    }

    fn table_of_source(&self) -> Option<&crate::model::Override> {
        self.document.overrides.get(&*self.target.name)
    }

    fn table(&mut self) -> &mut Fields {
        let spelled = self
            .fields
            .keys()
            .find(|key| self.names.get_canonical_name(key) == Some(&self.target.name));
        let key = spelled.map_or(&*self.target.name, String::as_str).to_owned();
        let table = self.fields.entry(key).or_insert(Value::Null);
        if !table.is_object() {
            *table = json!({});
        }
        table.as_object_mut().expect("it was just made a table")
    }
}

/// Whether the tool list `superset` has every tool of `subset`. Either may be a string or an array.
fn includes_tools(superset: Option<&Value>, subset: Option<&Value>) -> bool {
    fn list_tools(list: Option<&Value>) -> BTreeSet<&str> {
        let items = list.and_then(Value::as_array).into_iter().flatten().chain(list);
        items.filter_map(Value::as_str).flat_map(split_words).collect()
    }
    list_tools(subset).is_subset(&list_tools(superset))
}

pub fn set(fields: &mut Fields, key: &str, value: Option<&Value>) {
    match value {
        Some(value) => fields.insert(key.into(), value.clone()),
        None => fields.shift_remove(key),
    };
}
