//! Encodes all permission rules of one target together, because they overlap and share slots.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::encode::{EncodedRule, NativeEntry, build_entry, encode, find_withheld_grant};
use super::subject::Subject;
use crate::format::editor::EntryAddress;
use crate::model::output::{ManagedEntry, Origin};
use crate::model::{Audience, Decision, PermissionRule};
use crate::target::dialect::PermissionLoss;
use crate::target::{PermissionFile, Target};

pub struct EncodedRuleSet<'a> {
    /// Sorted from the loosest decision to the strictest.
    pub entries: Vec<(&'a PermissionFile, ManagedEntry)>,
    pub losses: Vec<(&'a PermissionRule, PermissionLoss)>,
}

/// Encodes `rules` so that `target` is allowed no more than they allow.
pub fn encode_rule_set<'a>(target: &'a Target, rules: &'a [PermissionRule]) -> EncodedRuleSet<'a> {
    let is_native = target.permissions.iter().any(|file| file.native);
    let mut rules: Vec<_> = rules.iter().map(|rule| (rule, Subject::parse(&rule.text))).collect();
    // The strictest rules come first: they constrain the looser ones, and take a shared slot.
    rules.sort_by_key(|(rule, _)| std::cmp::Reverse(rule.decision));
    let mut collector = EntryCollector { target, entries: IndexMap::new() };
    let mut unenforced: Vec<(&PermissionRule, &Subject)> = Vec::new();
    let mut losses = Vec::new();
    for &(rule, ref subject) in &rules {
        let mut stricter = rules.iter().take_while(|(other, _)| other.decision > rule.decision);
        if !is_native && stricter.any(|(_, other)| other.covers(subject)) {
            continue;
        }
        let encoded = encode(target, rule.decision, &rule.text);
        if rule.decision != Decision::Allow {
            losses.extend(
                find_restriction_loss(rule.decision, encoded.as_ref()).map(|loss| (rule, loss)),
            );
            unenforced.extend(encoded.is_none().then_some((rule, subject)));
        } else if encoded.is_none() {
            losses.push((rule, PermissionLoss::UnsupportedAllow));
        } else if let Some((other, _)) =
            unenforced.iter().find(|(_, other)| other.may_overlap(subject))
        {
            losses.push((rule, PermissionLoss::OverlapsUnenforced(other.text.clone())));
            continue;
        } else if let Some(grant) = find_withheld_grant(target, rule) {
            let is_granted = rules.iter().any(|(other, other_subject)| {
                other.audience != Audience::All && other_subject.covers(subject)
            });
            losses.extend((!is_granted).then(|| (rule, PermissionLoss::ExtraGrant(grant.into()))));
            continue;
        }
        encoded.into_iter().for_each(|encoded| collector.add_rule(rule, encoded));
    }
    collector.fill_empty_lists();
    collector.entries.sort_by(|_, (left, _), _, (right, _)| left.cmp(right));
    let entries = collector
        .entries
        .into_iter()
        .map(|((index, ..), (_, entry))| (&target.permissions[index], entry));
    EncodedRuleSet { entries: entries.collect(), losses }
}

fn find_restriction_loss(
    expected: Decision,
    encoded: Option<&EncodedRule>,
) -> Option<PermissionLoss> {
    match encoded {
        None if expected == Decision::Deny => Some(PermissionLoss::UnsupportedDeny),
        None => Some(PermissionLoss::UnsupportedAsk),
        Some(encoded) if encoded.decision < expected => Some(PermissionLoss::DenyAsAsk),
        Some(encoded) => encoded.is_wider.then_some(PermissionLoss::WiderRestriction),
    }
}

struct EntryCollector<'a> {
    target: &'a Target,
    /// Keyed by file index, slot and, for a list element, its value.
    entries: IndexMap<(usize, EntryAddress, String), (Decision, ManagedEntry)>,
}

impl EntryCollector<'_> {
    fn add_rule(&mut self, rule: &PermissionRule, encoded: EncodedRule) {
        let label = format!("{} {}", encoded.decision.as_str(), rule.text);
        for entry in encoded.entries {
            self.add_entry(
                (encoded.file_index, encoded.decision),
                entry,
                &label,
                Some(&rule.origin),
            );
        }
    }

    fn add_entry(
        &mut self,
        (file, decision): (usize, Decision),
        entry: NativeEntry,
        label: &str,
        origin: Option<&Origin>,
    ) {
        let NativeEntry { slot, value } = entry;
        let identity =
            if matches!(slot, EntryAddress::Key(_)) { String::new() } else { value.to_string() };
        let (label, origin, targets) =
            (label.into(), origin.cloned(), vec![self.target.name.clone()]);
        let map_entry = self.entries.entry((file, slot.clone(), identity));
        map_entry.or_insert((decision, ManagedEntry { slot, value, label, origin, targets }));
    }

    fn fill_empty_lists(&mut self) {
        let used: HashSet<_> =
            self.entries.iter().map(|((file, ..), (d, _))| (*file, *d)).collect();
        for (index, file) in self.target.permissions.iter().enumerate() {
            let Some(filler) = &file.filler else { continue };
            let is_written = used.iter().any(|(file, _)| *file == index);
            for (decision, keyword) in &file.decisions {
                if is_written && !used.contains(&(index, *decision)) {
                    let label = format!("placeholder in the list \"{}\"", decision.as_str());
                    self.add_entry(
                        (index, *decision),
                        build_entry(file, keyword, "", filler),
                        &label,
                        None,
                    );
                }
            }
        }
    }
}
