//! Adopts edits of list elements, of hooks, and of the block in an ignore file.

use serde_json::Value;

use super::fields::CONFLICT;
use super::{Adopter, cause, enabled};
use crate::base::path::ProjectPath;
use crate::format::editor::{ConfigFileEditor, EntryAddress};
use crate::import::policy;
use crate::import::policy::{Addition, add_all, check_secrets, hooks};
use crate::import::repository::Reason;
use crate::model::output::ManagedEntry;
use crate::model::{Audience, Hook};
use crate::project::plan::{EditedElement, ElementEdits};
use crate::project::state::{Hash, Record};
use crate::source::policy::{HOOKS, IGNORE};
use crate::target::dialect::hook;
use crate::target::dialect::hook::{encode, format_label};
use crate::target::{HookFile, Target};

impl<'a> Adopter<'a> {
    pub fn adopt_ignored(
        &mut self,
        path: &ProjectPath,
        entry: &ManagedEntry,
        block: &Value,
    ) -> Result<(), Reason> {
        let lists = &self.loaded.sources.policy.ignored;
        lists.iter().try_for_each(|list| self.check_local(&list.origin))?;
        if !self.is_recorded(path, &entry.slot, &entry.value) {
            return Err(super::BASE_IS_GONE.into());
        }
        let (source, text) = (policy::source(IGNORE), block.as_str().unwrap_or_default());
        check_exclusions_are_retained(entry.value.as_str().unwrap_or_default(), text)?;
        let (so_far, _) = self.source_file(&crate::model::output::Origin::new(&*source))?;
        if ![text, entry.value.as_str().unwrap_or_default()].map(str::trim).contains(&so_far.trim())
        {
            return Err("another ignore file is edited in another way".into());
        }
        self.write(&source, text.into(), None, path)
    }

    pub fn adopt_elements(
        &mut self,
        path: &ProjectPath,
        entries: &[ManagedEntry],
        file: &ConfigFileEditor,
    ) -> Result<(), Reason> {
        let edits =
            ElementEdits::find(&self.disk, &self.loaded.catalog, self.records, path, file, entries);
        let is_outdated = |edit: &EditedElement| {
            edit.claim.slot != edit.entry.slot
                || edit.claim.hash != Hash::from_value(&edit.entry.slot, &edit.entry.value)
        };
        if edits.edited.iter().any(is_outdated) {
            return Err(CONFLICT.into());
        }
        let is_hook = |entry: &ManagedEntry| {
            entry.origin.as_ref().is_some_and(|origin| origin.as_str().ends_with(HOOKS))
        };
        for EditedElement { entry, slot, value, .. } in &edits.edited {
            if !is_hook(entry) {
                self.adopt_edited_rule((path, file), entry, (slot, value))?;
            }
        }
        edits.deleted.iter().try_for_each(|entry| self.adopt_deleted_rule(path, entry))?;
        for target in enabled(self.loaded) {
            let Some(hook_file) = target.hooks.as_ref().filter(|hooks| hooks.file == *path) else {
                continue;
            };
            let hooks = self.loaded.sources.policy.hooks.iter();
            for hook in hooks.filter(|hook| hook.audience.includes(&target.name)) {
                self.adopt_hook(hook, (target, hook_file), file, &edits)?;
            }
        }
        Ok(())
    }

    /// Adopts the edits and deletions of the elements that `hook` generates in `settings`.
    fn adopt_hook(
        &mut self,
        hook: &Hook,
        (target, file): (&Target, &HookFile),
        settings: &ConfigFileEditor,
        edits: &ElementEdits,
    ) -> Result<(), Reason> {
        let (path, spelled) = (&file.file, encode(hook, target, file).value);
        let is_generated = |entry: &ManagedEntry| {
            matches!(&entry.slot, EntryAddress::Element(list) if *list == spelled.list)
                && spelled.elements.contains(&entry.value)
        };
        let edited: Vec<_> = edits.edited.iter().filter(|edit| is_generated(edit.entry)).collect();
        if edited.is_empty() && !edits.deleted.iter().any(|entry| is_generated(entry)) {
            return Ok(());
        }
        self.check_local(&hook.origin)?;
        let mut additions = Vec::new();
        for found in hook::decode(file, settings.value()) {
            let list = file.get_list_keys(found.event);
            let is_unchanged = list == spelled.list && spelled.elements.contains(found.value);
            let slot = EntryAddress::Element(list);
            if !is_unchanged
                && !edited.iter().any(|edit| edit.slot == slot && edit.value == *found.value)
            {
                continue;
            }
            check_secrets(found.value)?;
            let (mut addition, _) = hooks::addition(&self.names, (target, file), &found)?;
            match &hook.audience {
                Audience::Only(names) if file.native => {
                    addition.1["targets"] = names.clone().into()
                }
                Audience::Except(names) if file.native => {
                    addition.1["exclude_targets"] = names.clone().into()
                }
                _ => {}
            }
            additions.push(addition);
            self.edits.take_over_entry(
                path.clone(),
                slot,
                found.value,
                format_label(found.event, found.value),
            );
        }
        if additions.len() < edited.len() {
            return Err("it is no longer a hook".into());
        }
        let names = self.names.clone();
        let is_source = |addition: &Addition| {
            hooks::load(&names, addition).is_ok_and(|other| {
                (&other.event, &other.fields, &other.audience)
                    == (&hook.event, &hook.fields, &hook.audience)
            })
        };
        let is_translated = !hook.is_native && !file.native;
        if let [(list, value)] = &additions[..]
            && !is_translated
            && list.last() == Some(&hook.event)
        {
            let replaced = self.replace_elements(HOOKS, path, &is_source, Some(value))?;
            return self.add_elements(
                HOOKS,
                path,
                if replaced.is_empty() { &additions } else { &[] },
            );
        }
        let mut removed = self.replace_elements(HOOKS, path, &is_source, None)?;
        if is_translated {
            // The other agents keep the shared hook, and this one gets its own.
            removed.iter_mut().for_each(|(_, group)| hooks::exclude(group, &target.name));
            removed.retain(|(_, group)| group["targets"] != serde_json::json!([]));
            additions.splice(..0, removed);
        }
        self.add_elements(HOOKS, path, &additions)
    }

    /// Replaces with `new`, or removes, the elements of the source `name` that satisfy `predicate`.
    /// Returns the old elements.
    pub fn replace_elements(
        &mut self,
        name: &str,
        from: &ProjectPath,
        predicate: &dyn Fn(&Addition) -> bool,
        new: Option<&Value>,
    ) -> Result<Vec<Addition>, Reason> {
        let mut matches = Vec::new();
        let source = self.resolve_source(&policy::source(name))?;
        let edit = self.staged.edit(&source, &cause(from), |file| {
            matches = elements_in(Vec::new(), file.value());
            matches.retain(predicate);
            matches.iter().try_for_each(|(list, old)| match new {
                Some(new) => file.replace_element(list, old, new),
                None => file.remove(&EntryAddress::Element(list.clone()), old),
            })
        });
        edit.map(|()| matches).map_err(|error| error.to_string())
    }

    pub fn add_elements(
        &mut self,
        name: &str,
        from: &ProjectPath,
        additions: &[Addition],
    ) -> Result<(), Reason> {
        let source = self.resolve_source(&policy::source(name))?;
        add_all(&mut self.staged, &source, &cause(from), additions)
            .map_err(|error| error.to_string())
    }

    fn is_recorded(&self, path: &ProjectPath, slot: &EntryAddress, value: &Value) -> bool {
        self.records
            .list_for_path(path)
            .filter_map(Record::as_shared)
            .any(|record| record.holds(slot, value))
    }
}

fn elements_in(keys: Vec<String>, value: &Value) -> Vec<Addition> {
    match value {
        Value::Array(items) => items.iter().map(|item| (keys.clone(), item.clone())).collect(),
        Value::Object(members) => {
            let below = |key: &String| keys.iter().chain([key]).cloned().collect();
            members.iter().flat_map(|(key, value)| elements_in(below(key), value)).collect()
        }
        _ => Vec::new(),
    }
}

/// Fails unless `edited` excludes every path that `base` does, since ignored paths are denials.
fn check_exclusions_are_retained(base: &str, edited: &str) -> Result<(), Reason> {
    let [base, edited] = [base, edited].map(|text| {
        let lines = text.lines().map(str::trim_end);
        Vec::from_iter(lines.filter(|line| !line.is_empty() && !line.starts_with('#')))
    });
    // A later pattern overrides an earlier one, so the order of the retained patterns matters.
    let changes = similar::capture_diff_slices(similar::Algorithm::Myers, &base, &edited);
    for change in changes.iter().filter(|change| change.tag() != similar::DiffTag::Equal) {
        if let Some(pattern) = base[change.old_range()].iter().find(|it| !it.starts_with('!')) {
            return Err(format!("it lifts the ignore pattern `{pattern}`, which adopt never does"));
        }
        if let Some(pattern) = edited[change.new_range()].iter().find(|it| it.starts_with('!')) {
            return Err(format!("`{pattern}` lifts an ignore pattern, which adopt never does"));
        }
    }
    Ok(())
}
