//! Encodes a hook for one target's hook file.

use serde_json::Value;

use super::matcher;
use crate::format::fields;
use crate::format::fields::Fields;
use crate::model::{Hook, TOOL_EVENTS};
use crate::target::dialect::{Encoded, HookSkipReason, TranslationLoss};
use crate::target::{HookFile, HookShape, Target};

/// Without one of these a hook would run more often, or run something else.
const REQUIRED_FIELDS: [&str; 3] = ["if", "args", "shell"];

/// The list elements that one hook becomes.
#[derive(Debug, Default)]
pub struct HookElements {
    /// The key path of the list.
    pub list: Vec<String>,
    /// Empty if the hook is skipped.
    pub elements: Vec<Value>,
}

pub fn encode(hook: &Hook, target: &Target, file: &HookFile) -> Encoded<HookElements> {
    let mut encoder = HookEncoder { hook, file, encoded: Encoded::default() };
    if hook.is_native || file.native {
        encoder.copy_unchanged();
    } else if let Err(reason) = encoder.translate_hook(target) {
        encoder.record_loss(TranslationLoss::SkippedHook(reason));
    }
    encoder.encoded
}

struct HookEncoder<'a> {
    hook: &'a Hook,
    file: &'a HookFile,
    encoded: Encoded<HookElements>,
}

impl HookEncoder<'_> {
    fn copy_unchanged(&mut self) {
        let mut fields = self.hook.fields.clone();
        if let Some(key) = self.file.fields.get("event") {
            fields::set_value(&mut fields, key, self.hook.event.clone().into());
        }
        let mut element = Value::from(fields);
        if self.file.project_folder.is_some() && !self.hook.is_native {
            element = fields::map_strings(&element, &mut |text| self.encode_command(text));
        }
        self.encoded.value.list = self.file.get_list_keys(&self.hook.event);
        self.encoded.value.elements.push(element);
    }

    fn translate_hook(&mut self, target: &Target) -> Result<(), HookSkipReason> {
        let (hook, file) = (self.hook, self.file);
        let event = file.encode_event(&hook.event).ok_or(HookSkipReason::UnsupportedEvent)?;
        let matcher = self.encode_matcher(target)?;
        let mut handlers = Vec::new();
        for handler in hook.handlers() {
            match self.encode_handler(handler, event, matcher.as_deref()) {
                Ok(handler) => handlers.push(Value::from(handler)),
                Err(reason) => self.record_loss(TranslationLoss::SkippedHook(reason)),
            }
        }
        if file.shape == HookShape::Grouped && !handlers.is_empty() {
            let matcher = matcher.map(|matcher| ("matcher", Value::from(matcher)));
            handlers = vec![matcher.into_iter().chain([("hooks", handlers.into())]).collect()];
        }
        (self.encoded.value.list, self.encoded.value.elements) =
            (file.get_list_keys(event), handlers);
        Ok(())
    }

    fn encode_matcher(&mut self, target: &Target) -> Result<Option<String>, HookSkipReason> {
        let (file, event) = (self.file, &self.hook.event);
        let Some(matcher) = self.hook.matcher() else { return Ok(file.match_all.clone()) };
        let is_tool_event = TOOL_EVENTS.contains(&event.as_str());
        if file.matches.contains(event) || (is_tool_event && file.native_tools) {
            return Ok(Some(matcher.into()));
        } else if !is_tool_event {
            return Err(HookSkipReason::UnsupportedMatcher);
        }
        let (names, is_complete) =
            matcher::encode_matcher(matcher, file.tools.as_ref().unwrap_or(&target.tools));
        if names.is_empty() {
            return Err(HookSkipReason::UnknownTools);
        } else if !is_complete {
            self.record_loss(TranslationLoss::PartialMatcher);
        }
        Ok(Some(file.matcher.replace('%', &names.join("|"))))
    }

    fn encode_handler(
        &mut self,
        source: &Fields,
        event: &str,
        matcher: Option<&str>,
    ) -> Result<Fields, HookSkipReason> {
        let file = self.file;
        let kind = source.get("type").and_then(Value::as_str).unwrap_or("command");
        if kind != "command" {
            return Err(HookSkipReason::UnsupportedType(kind.into()));
        }
        let is_unsupported = |key: &&String| *key != "type" && !file.fields.contains_key(*key);
        let unsupported: Vec<_> = source.keys().filter(is_unsupported).collect();
        let is_required =
            |key: &&&String| REQUIRED_FIELDS.contains(&key.as_str()) && source[**key] != "bash";
        if let Some(key) = unsupported.iter().find(is_required) {
            return Err(HookSkipReason::UnsupportedField((*key).clone()));
        }
        for key in unsupported {
            self.record_loss(TranslationLoss::UnsupportedHookField(key.clone()));
        }
        let mut handler = Fields::new();
        for (field, key) in &file.fields {
            let value = match (field.as_str(), source.get(field)) {
                ("event", _) => Some(event.into()),
                ("matcher", _) => matcher.map(Value::from),
                ("name", None) => Some(generate_name(event, matcher, source).into()),
                ("command", Some(Value::String(command))) => {
                    Some(self.encode_command(command).into())
                }
                ("timeout", Some(seconds)) => {
                    seconds.as_f64().map(|seconds| self.encode_timeout(seconds).into())
                }
                (_, value) => value.cloned(),
            };
            value.into_iter().for_each(|value| fields::set_value(&mut handler, key, value));
        }
        Ok(handler)
    }

    fn encode_timeout(&self, seconds: f64) -> u64 {
        (if self.file.milliseconds { (seconds * 1000.0).round() } else { seconds.ceil() }) as u64
    }

    fn encode_command(&mut self, command: &str) -> String {
        const VARIABLE: &str = "${CLAUDE_PROJECT_DIR}";
        let braced = command.replace("$CLAUDE_PROJECT_DIR", VARIABLE);
        if braced.contains(VARIABLE) && self.file.project_folder.is_none() {
            self.record_loss(TranslationLoss::NoProjectDirectory);
        }
        braced.replace(VARIABLE, self.file.project_folder.as_deref().unwrap_or("."))
    }

    fn record_loss(&mut self, loss: TranslationLoss) {
        self.encoded.losses.push(loss);
    }
}

/// A name for targets that require one. It does not depend on the order of hooks.
fn generate_name(event: &str, matcher: Option<&str>, handler: &Fields) -> String {
    let command = handler.get("command").and_then(Value::as_str).unwrap_or_default();
    let hash = blake3::hash(format!("{}\n{command}", matcher.unwrap_or_default()).as_bytes());
    format!("{event}-{}", &hash.to_hex()[..8])
}
