//! Imports permission rules. One is taken only if rendering gives exactly it back.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{Addition, Settings, add_all, admit, check_secrets, source, speakers, take};
use crate::base::error::Result;
use crate::base::path::ProjectPath;
use crate::format::editor::EntryAddress;
use crate::import::Job;
use crate::import::account::{Fate, Place};
use crate::model::output::Origin;
use crate::model::{Audience, Decision, PermissionRule};
use crate::source::policy::PERMISSIONS;
use crate::target::dialect::get_nested;
use crate::target::dialect::permission::{self, NativeRule};
use crate::target::{PermissionFile, RuleStorage, Target};

pub fn import(job: &mut Job) -> Result<()> {
    let (mut rules, mut settings) = (job.existing.policy.rules.clone(), Settings::default());
    let known = rules.len();
    let mut targets = speakers(job);
    targets.sort_by_key(|target| !target.permissions.iter().any(|file| file.native));
    for target in targets {
        let mut found = Vec::new();
        for file in target.permissions.iter().filter(|file| file.store != RuleStorage::Lines) {
            let value = settings.of(job, &file.file);
            spell_out(job, file, value)?;
            found.extend(permission::list_rules(file, value));
        }
        found.retain(|entry| {
            let Err(reason) = check_secrets(&Value::from(&*entry.text)) else {
                return admit(job, &entry.place());
            };
            let label = format!("a rule under \"{}\"", entry.decision.as_str());
            let place = Place::entry(&entry.file.file, label, entry.slot.clone(), &entry.value);
            job.account.explain(&place, Fate::LeftAlone, reason);
            false
        });
        let has_looser_rule = rules
            .iter()
            .any(|rule| rule.decision != Decision::Deny && rule.audience.includes(&target.name));
        if has_looser_rule
            && job.existing.policy.rules.is_empty()
            && found.iter().any(NativeRule::denies_every_tool)
        {
            keep_apart(job, target, &found);
        } else if !found.is_empty() {
            import_for(job, target, &found, &mut rules);
        }
    }
    let additions: Vec<_> = rules[known..].iter().map(addition).collect();
    add_all(&mut job.staged, &source(PERMISSIONS), "imported permissions", &additions)
}

/// Turns `"edit": "deny"` into `"edit": {"*": "deny"}`, which means the same and has room for rules.
fn spell_out(job: &mut Job, file: &PermissionFile, settings: &mut Value) -> Result<()> {
    let (RuleStorage::Table, [table, _tool, _rule]) = (file.store, &file.key[..]) else {
        return Ok(());
    };
    let paths = [&file.read, &file.edit].into_iter().flatten().map(|spelling| &spelling.tool);
    let tools = file.command.iter().map(|spelling| &spelling.tool).chain(paths);
    let places = tools.map(|tool| vec![table.clone(), tool.clone()]);
    for keys in places.chain([vec![table.clone()]]) {
        let word = get_nested(settings, &keys);
        if file.decode_decision(word).is_some() && job.repository.link_above(&file.file).is_none() {
            let long = json!({ "*": word });
            *keys.iter().fold(&mut *settings, |value, key| &mut value[key]) = long.clone();
            let cause = "one word becomes a table that means the same";
            job.staged.edit(file.file.as_str(), cause, |file| {
                file.set(&EntryAddress::Key(keys), &long)
            })?;
        }
    }
    Ok(())
}

/// Another agent's `ask` rules would override this agent's default denial.
fn keep_apart(job: &mut Job, target: &Target, found: &[NativeRule]) {
    let name = &target.name;
    let reason = format!(
        "{name} denies every tool by default, so it gets `permissions = false` and no shared `ask` rule"
    );
    found.iter().for_each(|entry| job.account.explain(&entry.place(), Fate::LeftAlone, &reason));
    job.targets.insert(name.clone());
    job.switched_off.push((name.clone(), "permissions"));
}

fn import_for(
    job: &mut Job,
    target: &Target,
    found: &[NativeRule],
    rules: &mut Vec<PermissionRule>,
) {
    let before = encode_entries(target, rules);
    let read = |entry: &NativeRule| {
        read(target, entry, found).filter(|_| !before.contains(&entry.identity()))
    };
    let candidates: Vec<_> = found.iter().map(read).collect();
    let all: Vec<_> = rules.iter().chain(candidates.iter().flatten()).cloned().collect();
    let after = encode_entries(target, &all);
    for (entry, candidate) in found.iter().zip(candidates) {
        if after.contains(&entry.identity()) {
            let fate = if candidate.is_some() { Fate::Imported } else { Fate::Merged };
            rules.extend(candidate);
            take(job, target, &entry.place(), (fate, PERMISSIONS));
        } else {
            let reason = "no rule in permissions.json would give exactly this, so it stays yours";
            job.account.explain(&entry.place(), Fate::LeftAlone, reason);
        }
    }
}

fn encode_entries(
    target: &Target,
    rules: &[PermissionRule],
) -> HashSet<(ProjectPath, EntryAddress, Value)> {
    let rules: Vec<_> =
        rules.iter().filter(|rule| rule.audience.includes(&target.name)).cloned().collect();
    let entries = permission::encode_rule_set(target, &rules).entries.into_iter();
    let entries = entries.filter(|(file, _)| file.store != RuleStorage::Lines);
    entries.map(|(file, entry)| (file.file.clone(), entry.slot, entry.value)).collect()
}

pub fn addition(rule: &PermissionRule) -> Addition {
    let table = match &rule.audience {
        Audience::Only(targets) => &targets[..],
        _ => &[],
    };
    (
        table.iter().cloned().chain([rule.decision.as_str().into()]).collect(),
        rule.text.clone().into(),
    )
}

/// The source rule that translates to `entry`, and allows nothing that `all` does not.
pub fn read(target: &Target, entry: &NativeRule, all: &[NativeRule]) -> Option<PermissionRule> {
    let text = permission::decode(target, entry, all)?;
    // An approval was given to one agent. A restriction is safe to share.
    let audience = if entry.file.native && entry.decision != Decision::Allow {
        Audience::All
    } else {
        Audience::Only(vec![target.name.to_string()])
    };
    Some(PermissionRule {
        origin: Origin::new(source(PERMISSIONS)),
        decision: entry.decision,
        text,
        audience,
    })
}

impl NativeRule<'_> {
    pub fn place(&self) -> Place {
        let text = match &self.slot {
            EntryAddress::Key(keys) if keys.len() > 2 => keys[1..].join(" "),
            _ => self.text.clone(),
        };
        Place::entry(
            &self.file.file,
            format!("{} {text}", self.decision.as_str()),
            self.slot.clone(),
            &self.value,
        )
    }

    fn denies_every_tool(&self) -> bool {
        let is_tool =
            matches!(&self.slot, EntryAddress::Key(keys) if keys.len() < self.file.key.len());
        is_tool && self.text == "*" && self.decision == Decision::Deny
    }

    fn identity(&self) -> (ProjectPath, EntryAddress, Value) {
        (self.file.file.clone(), self.slot.clone(), self.value.clone())
    }
}
