//! Reads `permissions.json`: `allow`, `ask` and `deny`, in Claude Code's notation.

use jsonc_parser::ast::{self, ObjectProp};

use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Severity};
use crate::base::text;
use crate::model::{Audience, Decision, PermissionRule, TargetNames};
use crate::source::json::span;
use crate::source::text_file::{Problems, TextFile};
use crate::source::{json, text_file};

const EXAMPLE: &str = r#"write {"allow": ["Bash(npm test *)"], "deny": ["Read(.env)"]}"#;

pub(super) fn read(
    file: &TextFile,
    names: &TargetNames,
    problems: &mut Problems,
) -> Vec<PermissionRule> {
    let Some(top) = json::parse(file, problems) else { return Vec::new() };
    let mut reader = Reader { file, names, problems, rules: Vec::new() };
    reader.table(&top, "permissions.json", &Audience::All);
    reader.rules
}

struct Reader<'a, 'f> {
    file: &'a TextFile,
    names: &'a TargetNames,
    problems: &'a mut Problems<'f>,
    rules: Vec<PermissionRule>,
}

impl Reader<'_, '_> {
    fn table(&mut self, table: &ast::Value, what: &str, audience: &Audience) {
        for ObjectProp { name, value, .. } in json::properties(table, what, EXAMPLE, self.problems)
        {
            let key = name.as_str();
            let target = self.names.get_canonical_name(key).filter(|_| *audience == Audience::All);
            match (key, Decision::from_name(key), target) {
                (_, Some(decision), _) => self.list(value, decision, audience),
                (_, _, Some(target)) => {
                    self.table(value, key, &Audience::Only(vec![target.into()]))
                }
                // As Claude Code's settings wrap the lists.
                ("permissions", ..) => self.table(value, key, audience),
                ("$schema" | "version", ..) => {}
                _ => self.problems.add(span(name), unknown_key(key, self.names)),
            }
        }
    }

    fn list(&mut self, list: &ast::Value, decision: Decision, audience: &Audience) {
        let invalid =
            |message| Diagnostic::error(DiagnosticCode::InvalidPermission, message).help(EXAMPLE);
        let Some(items) = list.as_array() else {
            let message = format!("`{}` must be a list", decision.as_str());
            return self.problems.add(span(list), invalid(message));
        };
        for item in &items.elements {
            let text = item.as_string_lit().map(|text| text.value.trim());
            match text.filter(|text| PermissionRule::split_rule(text).is_some()) {
                Some(text) => self.rules.push(PermissionRule {
                    origin: self.file.origin.clone(),
                    decision,
                    text: text.into(),
                    audience: audience.clone(),
                }),
                None => self
                    .problems
                    .add(span(item), invalid("a rule is `Tool` or `Tool(pattern)`".into())),
            }
        }
    }
}

/// An error, since a slip for `deny` would lift every denial.
fn unknown_key(key: &str, names: &TargetNames) -> Diagnostic {
    let meant = text::find_closest_match(key, Decision::ALL.map(Decision::as_str))
        .or(names.find_closest_match(key));
    let keys = "the keys are `allow`, `ask`, `deny` and the names of targets";
    let help = meant.map_or(keys.into(), text::format_suggestion);
    text_file::unknown_key(Severity::Error, key).help(help)
}
