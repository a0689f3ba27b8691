//! Converts rulesync's hooks, permissions and ignore list.

use serde_json::{Value, json};

use super::rulesync::FOLDER;
use super::{first_settings, members};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode};
use crate::base::error::Result;
use crate::base::path::ProjectPath;
use crate::format::editor::EntryAddress;
use crate::import::account::{Fate, Place};
use crate::import::original::Targets;
use crate::import::policy::{Addition, add_all, check_secrets, source};
use crate::import::repository::Reason;
use crate::import::{Job, policy};
use crate::model::{Decision, EVENTS, PermissionRule};
use crate::source::policy::{HOOKS, IGNORE, PERMISSIONS};
use crate::target::dialect::hook::format_label;
use crate::target::dialect::permission::find_extra_grant;

/// Files that rulesync writes whole. Beside ours, their hooks would fire twice.
const GENERATED_HOOKS: [&str; 5] = [
    ".github/hooks/copilot-hooks.json",
    ".github/hooks/copilotcli-hooks.json",
    ".grok/hooks/rulesync.json",
    ".kiro/hooks/rulesync.json",
    ".agents/plugins/rulesync/hooks/hooks.json",
];
const GENERATED_RULES: [&str; 1] = [".codex/rules/rulesync.rules"];
/// Hooks as code, which ruleform does not write.
const PLUGINS: [&str; 4] = [
    ".opencode/plugins/rulesync-hooks.js",
    ".kilo/plugins/rulesync-hooks.js",
    ".amp/plugins/rulesync-hooks.ts",
    ".pi/extensions/rulesync-hooks.ts",
];
const TOOLS: [&str; 10] = [
    "Bash",
    "Read",
    "Edit",
    "Write",
    "WebFetch",
    "WebSearch",
    "Grep",
    "Glob",
    "NotebookEdit",
    "Agent",
];

/// Gives the features for which rulesync had anything. `permission_targets` are the agents for
/// which it generated permissions, or `None` for all agents.
pub fn import(job: &mut Job, permission_targets: Option<&Targets>) -> Result<Vec<&'static str>> {
    let found = [
        ("hooks", import_hooks(job)?),
        ("permissions", import_permissions(job, permission_targets)?),
        ("ignore", import_ignore(job)?),
    ];
    Ok(found.into_iter().filter(|(_, has_any)| *has_any).map(|(feature, _)| feature).collect())
}

/// The file's top level under no name, then each tool's block.
fn blocks(file: &Value) -> impl Iterator<Item = (Option<&str>, &Value)> {
    let named = members(file)
        .filter(|(name, block)| block.is_object() && !matches!(*name, "hooks" | "permission"));
    [(None, file)].into_iter().chain(named.map(|(name, block)| (Some(name), block)))
}

fn account(job: &mut Job, path: &ProjectPath, label: String, outcome: Result<&str, Reason>) {
    let place = Place::entry(path, label, EntryAddress::Block, &Value::Null);
    match outcome {
        Ok(name) => job.account.record(&place, Fate::Imported, &source(name)),
        Err(reason) => job.account.explain(&place, Fate::LeftAlone, reason),
    }
}

fn target_of(job: &Job, tool: Option<&str>) -> Result<Option<String>, Reason> {
    let known = |tool| {
        job.names
            .get_canonical_name(tool)
            .map(String::from)
            .ok_or(format!("ruleform has no target `{tool}`"))
    };
    tool.map(known).transpose()
}

fn import_hooks(job: &mut Job) -> Result<bool> {
    let (Some(path), file) = first_settings(job, FOLDER, &["hooks.jsonc", "hooks.json"])? else {
        return Ok(false);
    };
    let mut additions = Vec::new();
    for (tool, block) in blocks(&file) {
        for (event, list) in members(&block["hooks"]) {
            for hook in list.as_array().into_iter().flatten() {
                let shown = if check_secrets(hook).is_ok() { hook } else { &Value::Null };
                let name = format_label(event, shown)
                    + &tool.map_or(String::new(), |tool| format!(" ({tool})"));
                let converted =
                    convert_hook(job, tool, event, hook).map(|hook| additions.push(hook));
                account(job, &path, name, converted.map(|()| HOOKS));
            }
        }
    }
    add_all(&mut job.staged, &source(HOOKS), &format!("from {path}"), &additions)?;
    let repository = job.repository;
    for script in repository.files_below(".rulesync/hooks") {
        job.account.leave(script, "hooks run it from there; if you move it, change hooks.json");
    }
    for plugin in present(job, &PLUGINS) {
        job.account
            .leave(&plugin, "ruleform writes no plugins, so it keeps running rulesync's hooks");
    }
    take_whole(job, &GENERATED_HOOKS);
    Ok(!additions.is_empty())
}

fn convert_hook(
    job: &Job,
    tool: Option<&str>,
    event: &str,
    hook: &Value,
) -> Result<Addition, Reason> {
    check_secrets(hook)?;
    let target = target_of(job, tool)?;
    let mut handler = hook.as_object().cloned().ok_or("it is not an object")?;
    if handler.shift_remove("enabled") == Some(false.into()) {
        return Err("it is switched off".into());
    }
    let named = if event == "beforeSubmitPrompt" { "UserPromptSubmit" } else { event };
    let Some(event) = EVENTS.iter().find(|known| known.eq_ignore_ascii_case(named)) else {
        // rulesync took its other events, and the shape of an entry, from this one agent.
        let is_for =
            |name: &str| target.as_deref().map_or(job.targets.contains(name), |t| t == name);
        let own = is_for("cursor")
            .then(|| (["cursor", "hooks", event].map(String::from).into(), hook.clone()));
        return own.ok_or(
            "Claude Code has no such event; add it to hooks.json under the agent's name".into(),
        );
    };
    // rulesync starts such a command from the project's directory.
    if let Some(Value::String(command)) = handler.get_mut("command")
        && command.starts_with('.')
        && !command.starts_with(". ")
        && hook.get("args").is_none()
    {
        *command = format!("\"$CLAUDE_PROJECT_DIR\"/{}", command.trim_start_matches("./"));
    }
    let matcher = handler.shift_remove("matcher").map(|matcher| ("matcher", matcher));
    let fields = target.map(|target| ("targets", json!([target]))).into_iter().chain(matcher);
    let addition = (
        vec!["hooks".into(), (*event).into()],
        fields.chain([("hooks", json!([handler]))]).collect(),
    );
    policy::hooks::load(&job.names, &addition).map(|_| addition)
}

fn import_permissions(job: &mut Job, permission_targets: Option<&Targets>) -> Result<bool> {
    let (Some(path), file) =
        first_settings(job, FOLDER, &["permissions.jsonc", "permissions.json"])?
    else {
        return Ok(false);
    };
    let mut additions = Vec::new();
    for (tool, block) in blocks(&file) {
        let prefix = tool.map_or(String::new(), |tool| format!("{tool}: "));
        for (key, _) in members(block).filter(|(key, _)| tool.is_some() && *key != "permission") {
            let reason =
                "it is a setting of one agent and no rule; keep it in that agent's own file";
            account(job, &path, format!("{prefix}setting \"{key}\""), Err(reason.into()));
        }
        for (category, rules) in members(&block["permission"]) {
            let whole = rules.is_string().then_some(("*", rules));
            for (pattern, word) in members(rules).chain(whole) {
                let converted =
                    convert_rule(job, &file, permission_targets, tool, (category, pattern, word));
                let outcome = converted.map(|rules| additions.extend(rules)).map(|()| PERMISSIONS);
                account(job, &path, format!("{prefix}{category} \"{pattern}\""), outcome);
            }
        }
    }
    add_all(&mut job.staged, &source(PERMISSIONS), &format!("from {path}"), &additions)?;
    if !job.account.covers(&path) {
        job.account.leave(&path, "it holds nothing to import");
    }
    take_whole(job, &GENERATED_RULES);
    Ok(!additions.is_empty())
}

fn convert_rule(
    job: &mut Job,
    file: &Value,
    permission_targets: Option<&Targets>,
    tool: Option<&str>,
    (category, pattern, word): (&str, &str, &Value),
) -> Result<Vec<Addition>, Reason> {
    let decision =
        word.as_str().and_then(Decision::from_name).ok_or("it is not allow, ask or deny")?;
    let texts = rule_texts(category, pattern, decision);
    if texts.is_empty() || texts.iter().any(|text| PermissionRule::split_rule(text).is_none()) {
        return Err("Claude Code's notation cannot say it".into());
    }
    // In rulesync a tool's block replaces a shared category, and here it only adds to it.
    let replacing = blocks(file).filter(|(_, block)| block["permission"].get(category).is_some());
    let replacing: Vec<_> =
        replacing.filter_map(|(tool, _)| job.names.get_canonical_name(tool?)).collect();
    let restricts = decision != Decision::Allow;
    let recipients = permission_targets.filter(|_| !restricts);
    let mut tables: Vec<Option<String>> = match target_of(job, tool)? {
        None if !replacing.is_empty() || recipients.is_some() => recipients
            .unwrap_or(&job.targets)
            .iter()
            .filter(|name| !replacing.contains(&&***name))
            .map(|name| Some(name.to_string()))
            .collect(),
        target => vec![target],
    };
    if tool.is_none() && !restricts {
        tables
            .retain(|table| table.as_ref().is_none_or(|name| admit_approval(job, name, &texts[0])));
    }
    if tables.is_empty() {
        return Err("no enabled agent receives it".into());
    }
    let lists = tables
        .into_iter()
        .map(|table| table.into_iter().chain([decision.as_str().into()]).collect::<Vec<_>>());
    Ok(lists.flat_map(|list| texts.iter().map(move |text| (list.clone(), json!(text)))).collect())
}

/// Whether the shared approval `rule` goes into the table of the target `name`. One that grants
/// more there does so only if rulesync has already generated that agent's rules.
fn admit_approval(job: &mut Job, name: &str, rule: &str) -> bool {
    let Some(target) = job.repository.catalog.get(name) else { return false };
    let Some(grant) = find_extra_grant(target, rule) else { return true };
    let is_generated = present(job, &GENERATED_RULES)
        .iter()
        .any(|path| target.permissions.iter().any(|file| file.file.folder() == path.folder()));
    let message =
        format!("{name} does not get rulesync's shared `allow` rules: there, one also {grant}");
    if !is_generated && !job.warnings.iter().any(|warning| warning.message == message) {
        let help =
            format!("to grant one, add it to \"{name}\": {{\"allow\": [...]}} in permissions.json");
        job.warnings
            .push(Diagnostic::warning(DiagnosticCode::ApprovalWithheld, message).help(help));
    }
    is_generated
}

fn rule_texts(category: &str, pattern: &str, decision: Decision) -> Vec<String> {
    let restricts = decision != Decision::Allow;
    let tools = match TOOLS.into_iter().find(|tool| tool.eq_ignore_ascii_case(category)) {
        // Claude Code checks paths against `Edit` rules alone.
        Some("Write") if restricts && pattern != "*" => vec!["Edit"],
        Some(tool) => vec![tool],
        None if category.starts_with("mcp__") => vec![category],
        None if category == "*" && restricts => vec!["Bash", "Read", "Edit"],
        None => Vec::new(),
    };
    let text = |tool: &str| match tool {
        _ if pattern == "*" => tool.into(),
        "WebFetch" if !pattern.contains([':', '/']) => format!("WebFetch(domain:{pattern})"),
        _ => format!("{tool}({pattern})"),
    };
    tools.into_iter().map(text).collect()
}

fn import_ignore(job: &mut Job) -> Result<bool> {
    let mut paths = present(job, &[".rulesync/.aiignore", ".rulesyncignore"]).into_iter();
    let Some(path) = paths.next() else { return Ok(false) };
    paths.for_each(|unused| job.account.leave(&unused, format!("rulesync reads {path} instead")));
    match job.repository.text(&path) {
        Ok(_) if job.staged.exists(&source(IGNORE)) => {
            job.account.leave(&path, "a source of that name exists")
        }
        Ok(text) => {
            job.staged.write(&source(IGNORE), text.into(), None, &format!("from {path}"))?;
            job.account.record(&Place::file(&path), Fate::Imported, &source(IGNORE));
        }
        Err(reason) => job.account.leave(&path, reason),
    }
    Ok(true)
}

fn present(job: &Job, paths: &[&str]) -> Vec<ProjectPath> {
    paths
        .iter()
        .filter_map(|path| job.repository.real(path).filter(|real| real.as_str() == *path))
        .collect()
}

/// Takes over those of `paths` that are there, since rulesync writes them whole.
pub fn take_whole(job: &mut Job, paths: &[&str]) {
    for path in present(job, paths) {
        job.account.explain(&Place::file(&path), Fate::TakenOver, "rulesync generated it");
        job.edits.take_over(path);
    }
}
