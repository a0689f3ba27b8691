//! Adopts edits of permission rules. A `deny` or `ask` rule is replaced only by one that covers it,
//! and a shared `allow` rule only by one that it covers.

use serde_json::Value;

use super::Adopter;
use crate::base::path::ProjectPath;
use crate::format::editor::{ConfigFileEditor, EntryAddress};
use crate::import::policy::{check_secrets, permissions};
use crate::import::repository::Reason;
use crate::model::output::ManagedEntry;
use crate::model::{Audience, Decision, PermissionRule};
use crate::source::policy::PERMISSIONS;
use crate::target::Target;
use crate::target::dialect::permission;
use crate::target::dialect::permission::{Subject, encode, find_withheld_grant};

impl<'a> Adopter<'a> {
    /// Adopts the deletion of `entry`, if it is a permission rule.
    pub fn adopt_deleted_rule(
        &mut self,
        path: &ProjectPath,
        entry: &ManagedEntry,
    ) -> Result<(), Reason> {
        let Some(target) = self.find_permission_target(path, entry) else { return Ok(()) };
        for rule in self.find_source_rules(target, entry) {
            if rule.decision != Decision::Allow {
                return Err(describe_lifted_restriction(rule));
            } else if is_translated(target, rule) {
                return Err(describe_shared_rule(rule));
            }
            self.replace_rule(path, rule, None)?;
        }
        Ok(())
    }

    /// Adopts the replacement of `entry` by `value` at `slot`.
    pub fn adopt_edited_rule(
        &mut self,
        (path, file): (&ProjectPath, &ConfigFileEditor),
        entry: &ManagedEntry,
        (slot, value): (&EntryAddress, &Value),
    ) -> Result<(), Reason> {
        let target =
            self.find_permission_target(path, entry).ok_or("ruleform derives this setting")?;
        let files = target.permissions.iter().filter(|permissions| permissions.file == *path);
        let all: Vec<_> = files
            .flat_map(|permissions| permission::list_rules(permissions, file.value()))
            .collect();
        let found = all.iter().find(|found| found.slot == *slot && found.value == *value);
        let found = found.ok_or("it is no longer a permission rule")?;
        check_secrets(&Value::from(&*found.text))?;
        let mut new_rule = permissions::read(target, found, &all)
            .ok_or("no source rule gives exactly the new one")?;
        new_rule.audience = Audience::Only(vec![target.name.to_string()]);
        let old_rules = self.find_source_rules(target, entry);
        let mut additions = Vec::from_iter(old_rules.is_empty().then(|| new_rule.clone()));
        for old_rule in old_rules {
            let (old, new) = (Subject::parse(&old_rule.text), Subject::parse(&new_rule.text));
            let is_approval = old_rule.decision == Decision::Allow;
            if new_rule.decision < old_rule.decision {
                return Err(describe_lifted_restriction(old_rule));
            }
            let (is_narrowed, is_widened) = (old.covers(&new), new.covers(&old));
            let is_replaceable = match is_approval {
                true => is_narrowed || old_rule.audience == new_rule.audience,
                false => is_widened,
            };
            let successor =
                PermissionRule { audience: old_rule.audience.clone(), ..new_rule.clone() };
            if is_widened && (is_translated(target, old_rule) || !is_replaceable) {
                // The new rule includes the shared one, which the other agents keep.
                additions.push(new_rule.clone());
            } else if is_replaceable {
                self.replace_rule(path, old_rule, Some(&successor))?;
            } else if is_translated(target, old_rule) {
                return Err(describe_shared_rule(old_rule));
            } else if is_approval {
                self.replace_rule(path, old_rule, None)?;
                additions.push(new_rule.clone());
            } else {
                additions.push(successor);
            }
        }
        let additions: Vec<_> = additions.iter().map(permissions::addition).collect();
        self.add_elements(PERMISSIONS, path, &additions)?;
        let label = format!("{} {}", new_rule.decision.as_str(), new_rule.text);
        self.edits.take_over_entry(path.clone(), slot.clone(), value, label);
        Ok(())
    }

    /// The target for which `entry` is a permission rule.
    fn find_permission_target(
        &self,
        path: &ProjectPath,
        entry: &ManagedEntry,
    ) -> Option<&'a Target> {
        let (EntryAddress::Key(keys) | EntryAddress::Element(keys)) = &entry.slot else {
            return None;
        };
        let mut targets = entry.targets.iter().filter_map(|name| self.loaded.catalog.get(name));
        targets.find(|target| {
            let files = target.permissions.iter().filter(|file| file.file == *path);
            files.flat_map(|file| file.list_key_prefixes()).any(|prefix| keys.starts_with(&prefix))
        })
    }

    /// The rules of `permissions.json` that generate `entry`. None generates an ignored path's denial.
    fn find_source_rules(&self, target: &Target, entry: &ManagedEntry) -> Vec<&'a PermissionRule> {
        let generates_entry = |rule: &&PermissionRule| {
            rule.audience.includes(&target.name)
                && find_withheld_grant(target, rule).is_none()
                && encode(target, rule.decision, &rule.text).is_some_and(|translation| {
                    translation
                        .entries
                        .iter()
                        .any(|own| own.slot == entry.slot && own.value == entry.value)
                })
        };
        self.loaded.sources.policy.rules.iter().filter(generates_entry).collect()
    }

    /// Replaces `old` in `permissions.json` with `new`, which has the same audience, or removes it.
    fn replace_rule(
        &mut self,
        from: &ProjectPath,
        old: &PermissionRule,
        new: Option<&PermissionRule>,
    ) -> Result<(), Reason> {
        self.check_local(&old.origin)?;
        let names = self.names.clone();
        let is_old = |(list, text): &(Vec<String>, Value)| {
            let table = list.iter().find_map(|key| names.get_canonical_name(key));
            text.as_str().map(str::trim) == Some(&old.text)
                && list.last().is_some_and(|word| word == old.decision.as_str())
                && table.map_or(Audience::All, |name| Audience::Only(vec![name.into()]))
                    == old.audience
        };
        let in_place =
            new.filter(|new| new.decision == old.decision).map(|new| Value::from(&*new.text));
        let replaced = self.replace_elements(PERMISSIONS, from, &is_old, in_place.as_ref())?;
        let addition =
            new.filter(|_| in_place.is_none() || replaced.is_empty()).map(permissions::addition);
        self.add_elements(PERMISSIONS, from, addition.as_slice())
    }
}

/// Whether `rule` is for every agent, and `target` has only a translation of it.
fn is_translated(target: &Target, rule: &PermissionRule) -> bool {
    rule.audience == Audience::All && !target.permissions.iter().any(|file| file.native)
}

fn describe_shared_rule(rule: &PermissionRule) -> Reason {
    format!("`{}` is a rule for every agent", rule.text)
}

fn describe_lifted_restriction(rule: &PermissionRule) -> Reason {
    format!(
        "it lifts the `{}` rule `{}`, which adopt never does",
        rule.decision.as_str(),
        rule.text
    )
}
