//! Encodes one permission rule for one target.

use serde_json::Value;

use super::pattern::{self, Patterns};
use super::subject::Subject;
use crate::format::editor::EntryAddress;
use crate::model::{Audience, Decision, PermissionRule};
use crate::target::dialect::tool;
use crate::target::{PathSyntax, PermissionFile, RuleStorage, RuleTemplate, Target};

/// One entry in a target's permission file.
pub struct NativeEntry {
    pub slot: EntryAddress,
    pub value: Value,
}

/// The entries that one source rule becomes.
pub struct EncodedRule {
    /// The file's index in the descriptor.
    pub file_index: usize,
    pub decision: Decision,
    pub entries: Vec<NativeEntry>,
    pub is_wider: bool,
}

/// Encodes `rule` for the first file of `target` that can express it. Falls back from `Deny` to
/// `Ask` if none can express it as `Deny`.
pub fn encode(target: &Target, decision: Decision, rule: &str) -> Option<EncodedRule> {
    let mut files = target.permissions.iter().enumerate();
    let encoded = files.find_map(|(index, file)| {
        let keyword = file.decisions.get(&decision)?;
        let (tool, Patterns { patterns, is_wider }) =
            encode_patterns(file, rule, decision != Decision::Allow)?;
        let entries = patterns.iter().map(|rule| build_entry(file, keyword, tool, rule)).collect();
        (!is_wider || decision != Decision::Allow).then_some(EncodedRule {
            file_index: index,
            decision,
            entries,
            is_wider,
        })
    });
    encoded.or_else(|| (decision == Decision::Deny).then(|| encode(target, Decision::Ask, rule))?)
}

/// The native tool name and patterns for `rule`.
fn encode_patterns<'a>(
    file: &'a PermissionFile,
    rule: &str,
    restricts: bool,
) -> Option<(&'a str, Patterns)> {
    fn apply_template<S>(template: &RuleTemplate<S>, mut encoded: Patterns) -> (&str, Patterns) {
        encoded
            .patterns
            .iter_mut()
            .for_each(|pattern| *pattern = template.rule.replace('%', pattern));
        (&template.tool, encoded)
    }
    let exact = |patterns: Vec<String>| {
        (!patterns.is_empty()).then_some(("", Patterns { patterns, is_wider: false }))
    };
    if file.native {
        return exact(vec![rule.into()]);
    }
    let Subject { tool, pattern } = Subject::parse(rule);
    let whole =
        pattern.is_none().then(|| exact(tool::find_native_names(&file.tools, &tool))).flatten();
    let path = |template: Option<&'a RuleTemplate<PathSyntax>>| {
        let encoded =
            pattern::encode_path(pattern.as_deref().unwrap_or("**"), template?.syntax, restricts);
        Some(apply_template(template?, encoded?))
    };
    whole.or_else(|| match tool.as_str() {
        "Bash" => {
            let template = file.command.as_ref()?;
            let pattern = pattern.as_deref().unwrap_or("*");
            Some(apply_template(
                template,
                pattern::encode_command(pattern, template.syntax, restricts)?,
            ))
        }
        "Read" => path(file.read.as_ref()),
        "Edit" => path(file.edit.as_ref()),
        "WebFetch" => {
            let host = pattern.as_deref()?.strip_prefix("domain:")?;
            exact(vec![file.fetch.as_ref()?.replace('%', host)])
        }
        _ => None,
    })
}

/// `rule` is substituted last, so that its text is never treated as a placeholder.
pub fn build_entry(file: &PermissionFile, keyword: &Value, tool: &str, rule: &str) -> NativeEntry {
    let text = |template: &str| {
        let template = template.replace("{decision}", keyword.as_str().unwrap_or_default());
        template.replace("{tool}", tool).replace("{rule}", rule)
    };
    let value = match &file.value {
        template if template == "{decision}" => keyword.clone(),
        template => crate::format::fields::map_strings(template, &mut |template| text(template)),
    };
    let keys = file.key.iter().map(|key| text(key)).filter(|key| !key.is_empty()).collect();
    NativeEntry {
        slot: if file.store == RuleStorage::Table {
            EntryAddress::Key(keys)
        } else {
            EntryAddress::Element(keys)
        },
        value,
    }
}

/// What the `allow` rule `text` would grant in `target` beyond skipping the prompt.
pub fn find_extra_grant<'a>(target: &'a Target, text: &str) -> Option<&'a str> {
    let file = &target.permissions[encode(target, Decision::Allow, text)?.file_index];
    file.extra_grants.get(&Subject::parse(text).tool).map(String::as_str)
}

/// The extra grant because of which `target` does not receive the shared `rule`.
pub fn find_withheld_grant<'a>(target: &'a Target, rule: &PermissionRule) -> Option<&'a str> {
    let is_shared_approval = rule.decision == Decision::Allow && rule.audience == Audience::All;
    is_shared_approval.then(|| find_extra_grant(target, &rule.text))?
}
