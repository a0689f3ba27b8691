//! Imports hooks, so that each still fires once in the agent that had it.

use serde_json::{Value, json};

use super::{Addition, Settings, add_all, admit, check_secrets, source, speakers, take};
use crate::base::diagnostic::DiagnosticCode;
use crate::base::error::Result;
use crate::format::editor::EntryAddress;
use crate::format::fields;
use crate::import::Job;
use crate::import::account::{Fate, Place};
use crate::import::repository::Reason;
use crate::model::{Hook, Policy, TargetNames};
use crate::source::policy::HOOKS;
use crate::target::dialect::hook::{self, NativeHook, matcher};
use crate::target::{HookFile, Target};

/// The hooks of the sources, and for each that this import adds, its place in `additions`.
struct Known {
    hooks: Vec<(Hook, Option<usize>)>,
    additions: Vec<Addition>,
}

pub fn import(job: &mut Job) -> Result<()> {
    let hooks = job.existing.policy.hooks.iter().map(|hook| (hook.clone(), None));
    let (mut known, mut settings) =
        (Known { hooks: hooks.collect(), additions: Vec::new() }, Settings::default());
    let mut files: Vec<_> =
        speakers(job).into_iter().filter_map(|t| Some((t, t.hooks.as_ref()?))).collect();
    files.sort_by_key(|(_, file)| !file.native);
    for (target, file) in files {
        let value = settings.of(job, &file.file);
        for found in hook::decode(file, value) {
            import_one(job, &mut known, (target, file), &found);
        }
    }
    add_all(&mut job.staged, &source(HOOKS), "imported hooks", &known.additions)
}

fn import_one(
    job: &mut Job,
    known: &mut Known,
    (target, file): (&Target, &HookFile),
    found: &NativeHook,
) {
    let secrets = check_secrets(found.value);
    let label = match secrets {
        Ok(()) => hook::format_label(found.event, found.value),
        Err(_) => format!("hook {}", found.event),
    };
    let place = Place::entry(
        &file.file,
        label,
        EntryAddress::Element(file.get_list_keys(found.event)),
        found.value,
    );
    let for_event = known.hooks.iter().filter(|(hook, _)| {
        let event =
            file.encode_event(&hook.event).filter(|_| !hook.is_native).unwrap_or(&hook.event);
        hook.audience.includes(&target.name) && event.eq_ignore_ascii_case(found.event)
    });
    let twin_of = |command: &String| {
        for_event.clone().find(|(hook, _)| commands(&hook.fields.clone().into()).contains(command))
    };
    let twins: Vec<_> = commands(found.value).iter().map(twin_of).collect();
    let twin = twins.iter().copied().flatten().next().cloned();
    let is_generated = twin.is_some()
        && job.repository.link_above(&file.file).is_none()
        && twins.iter().all(|twin| matches!(twin, Some((_, None))))
        && !job.switched_off.contains(&(target.name.clone(), "hooks"));
    if let Some(peer) = job.peer.as_ref().filter(|_| is_generated) {
        job.account.explain(&place, Fate::TakenOver, format!("{} generated it", peer.tool));
        return job.take_over(&place);
    }
    if !admit(job, &place) {
        return;
    }
    let is_same = |(hook, _): &(Hook, _)| {
        let encoded = hook::encode(hook, target, file).value;
        hook.audience.includes(&target.name)
            && encoded.list == file.get_list_keys(found.event)
            && encoded.elements.iter().any(|element| loosely(element) == loosely(found.value))
    };
    if known.hooks.iter().any(is_same) {
        return take(job, target, &place, (Fate::Merged, HOOKS));
    }
    let is_legacy =
        job.existing.warnings.iter().any(|warning| warning.code == DiagnosticCode::LegacyHooks);
    let added = secrets.and_then(|()| match twin {
        _ if is_legacy => Err("hooks.json is in stdagent's old shape; delete it first".into()),
        Some((hook, _)) if hook.is_native || file.native => {
            known.add(&job.names, (target, file), found)
        }
        Some((_, None)) => {
            Err("hooks.json runs the same command in another way; remove one".into())
        }
        Some((_, Some(at))) => {
            known.add(&job.names, (target, file), found)?;
            exclude(&mut known.additions[at].1, &target.name);
            Ok(())
        }
        None => known.add(&job.names, (target, file), found),
    });
    match added {
        Ok(()) => take(job, target, &place, (Fate::Imported, HOOKS)),
        Err(reason) => job.account.explain(&place, Fate::LeftAlone, reason),
    }
}

impl Known {
    fn add(
        &mut self,
        names: &TargetNames,
        owner: (&Target, &HookFile),
        found: &NativeHook,
    ) -> Result<(), Reason> {
        let (addition, hook) = addition(names, owner, found)?;
        self.hooks.push((hook, Some(self.additions.len())));
        self.additions.push(addition);
        Ok(())
    }
}

/// An agent's element as `hooks.json` has it, proved to load.
pub fn addition(
    names: &TargetNames,
    (target, file): (&Target, &HookFile),
    found: &NativeHook,
) -> Result<(Addition, Hook), Reason> {
    let table = (!file.native).then_some(&*target.name);
    let list: Vec<_> = table.into_iter().chain(["hooks", found.event]).map(String::from).collect();
    let addition = (list, found.value.clone());
    Ok((addition.clone(), load(names, &addition)?))
}

pub fn load(names: &TargetNames, (list, value): &Addition) -> Result<Hook, Reason> {
    let alone = list.iter().rfold(json!([value]), |inner, key| json!({ key: inner }));
    let policy =
        Policy::of_text(HOOKS, &alone.to_string(), names).map_err(|error| error.message)?;
    policy.hooks.into_iter().next().ok_or_else(|| "it has no `hooks` list".into())
}

/// Keeps a shared hook from one agent.
pub fn exclude(group: &mut Value, target: &str) {
    if let Some(only) = group.get_mut("targets").and_then(Value::as_array_mut) {
        return only.retain(|name| name != target);
    }
    let mut others = group["exclude_targets"].as_array().cloned().unwrap_or_default();
    others.extend(Some(json!(target)).filter(|name| !others.contains(name)));
    group["exclude_targets"] = others.into();
}

/// The commands of a hook, without the ways in which they reach the project's directory.
fn commands(hook: &Value) -> Vec<String> {
    let relative = |command: String| {
        let rest = command.rsplit_once("_DIR").map_or(&*command, |(_, rest)| rest);
        rest.trim_start_matches(['}', '"', '.', '/']).replace('"', "")
    };
    hook::list_actions(hook).into_iter().map(relative).collect()
}

/// The same for two elements that differ only in how they spell a matcher or a variable.
fn loosely(element: &Value) -> Value {
    let mut element =
        fields::map_strings(element, &mut |text| text.replace("${", "$").replace("_DIR}", "_DIR"));
    if let Some(matcher) = element.as_object_mut().and_then(|fields| fields.remove("matcher")) {
        let mut names = matcher::split_alternatives(matcher.as_str().unwrap_or_default());
        names.retain(|name| !matches!(*name, "" | "*" | ".*"));
        names.sort_unstable();
        if !names.is_empty() {
            element["matcher"] = json!(names);
        }
    }
    element
}
