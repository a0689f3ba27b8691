//! Converts rulesync's `.rulesync/` directory and `rulesync.jsonc`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::rulesync_policy::take_whole;
use super::{
    Generated, Servers, add, enable, first_settings, markdown_below, members, read, settings,
    skills, texts,
};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::base::error::Result;
use crate::base::layout::CONFIG;
use crate::base::path::ProjectPath;
use crate::format::fields::Fields;
use crate::format::glob::Scope;
use crate::import::Job;
use crate::import::account::{Fate, Place};
use crate::import::original::{Original, Targets};
use crate::import::repository::Reason;
use crate::model::DocumentKind;
use crate::target::AGENTS_MD;
use crate::target::dialect::rule;
use crate::target::dialect::rule::ACTIVATION_KEYS;

pub const FOLDER: &str = ".rulesync";

/// The features that a target can have off, under the same names in both tools.
const SWITCHES: [&str; 4] = ["mcp", "hooks", "permissions", "ignore"];

/// Names that stand for a shared place, which other targets write.
const FORMATS: [(&str, &str); 2] =
    [("agentsmd", AGENTS_MD), ("agentsskills", ".agents/skills/a/SKILL.md")];

/// Whether rulesync adds such a line to the root files that it writes.
pub fn is_boilerplate(line: &str) -> bool {
    const STARTS: [&str; 7] = [
        "Please also reference the following",
        "rules[",
        "- path:",
        "description:",
        "applyTo",
        "@",
        "# Additional Conventions",
    ];
    STARTS.iter().any(|start| line.starts_with(start))
        || line.contains("/memories/")
        || line.starts_with("As this project's AI coding tool")
}

pub fn import(job: &mut Job) -> Result<()> {
    let (path, config) = settings(job, "rulesync.jsonc")?;
    let named: Vec<(&str, &Value)> = match &config["targets"] {
        Value::Object(targets) => {
            targets.iter().map(|(name, features)| (name.as_str(), features)).collect()
        }
        list => texts(list)
            .into_iter()
            .map(|name| (name, config["features"].get(name).unwrap_or(&config["features"])))
            .collect(),
    };
    let takes_any_agent = named.is_empty() || named.iter().any(|(name, _)| *name == "*");
    job.peer = Some(Generated::new("rulesync", takes_any_agent));
    let mut permission_targets = Targets::new();
    if let Some(path) = &path {
        job.account.record(&Place::file(path), Fate::Imported, CONFIG);
        let (formats, agents): (Vec<_>, Vec<_>) =
            named.iter().partition(|(name, _)| *name == "*" || format(name).is_some());
        for (name, features) in agents {
            let target = enable(job, path, name);
            permission_targets
                .extend(target.clone().filter(|_| has_feature(features, "permissions")));
            let lacked = SWITCHES.into_iter().filter(|feature| !has_feature(features, feature));
            job.switched_off.extend(lacked.filter_map(|feature| Some((target.clone()?, feature))));
        }
        for place in formats.iter().filter_map(|(name, _)| format(name)) {
            let target =
                super::native::stand_in(&job.repository.agents.list_readers(place), &job.targets);
            job.targets.extend(target.map(|target| target.name.clone()));
        }
    }

    let mut rules = markdown_below(job, ".rulesync/rules");
    rules.sort_by_key(|(_, name)| name.starts_with(".curated/"));
    for (path, name) in rules {
        let name = name.trim_start_matches(".curated/");
        let converted = read(job, path, DocumentKind::Rule, name)
            .and_then(|original| convert_rule(job, original));
        add(job, path, converted);
        take_memories(job, name);
    }
    for (directory, kind) in [
        (".rulesync/commands", DocumentKind::Command),
        (".rulesync/subagents", DocumentKind::Subagent),
    ] {
        for (path, name) in markdown_below(job, directory) {
            let converted = read(job, path, kind, name).and_then(|original| convert(job, original));
            add(job, path, converted);
        }
    }
    for skill in skills(job, ".rulesync/skills") {
        let path = skill.path().clone();
        let converted = convert(job, skill);
        add(job, &path, converted);
    }
    let used =
        super::rulesync_policy::import(job, (!takes_any_agent).then_some(&permission_targets))?;
    job.switched_off.retain(|(_, feature)| *feature == "mcp" || used.contains(feature));
    import_servers(job)
}

fn format(name: &str) -> Option<&'static str> {
    FORMATS.iter().find(|(known, _)| *known == name).map(|(_, place)| *place)
}

fn has_feature(features: &Value, name: &str) -> bool {
    match features {
        Value::Object(switches) => {
            switches.iter().any(|(key, on)| (key == name || key == "*") && on != false)
        }
        Value::Null => true,
        list => texts(list).iter().any(|feature| *feature == name || *feature == "*"),
    }
}

/// Keeps the shared fields, and renames the targets and their tables.
fn convert<'a>(job: &mut Job, mut original: Original<'a>) -> Result<Original<'a>, Reason> {
    let (mut header, mut tables) = (Fields::new(), BTreeMap::<String, Fields>::new());
    for (key, value) in std::mem::take(&mut original.native) {
        match (job.names.get_canonical_name(&key), value) {
            (Some(target), Value::Object(table)) => {
                tables.entry(target.into()).or_default().extend(table)
            }
            (_, value) if key == "targets" => header.extend(audience(job, &value)?),
            (_, Value::Object(_)) if !crate::format::frontmatter::keys::is_known_field(&key) => {
                let message =
                    format!("the table `{key}` names no target of ruleform, and is left out");
                let warning = Diagnostic::warning(DiagnosticCode::UnknownTarget, message)
                    .at(Location::file(original.path()));
                job.warnings.extend(format(&key).is_none().then_some(warning));
            }
            (_, value) if key != "name" => drop(header.insert(key, value)),
            _ => {}
        }
    }
    tables.retain(|_, table| !table.is_empty());
    header.extend(tables.into_iter().map(|(target, table)| (target, table.into())));
    Ok(Original { header, ..original })
}

fn audience(job: &Job, targets: &Value) -> Result<Option<(String, Value)>, Reason> {
    let named = texts(targets);
    let mut known: Vec<String> = named
        .iter()
        .filter_map(|name| job.names.get_canonical_name(name))
        .map(Into::into)
        .collect();
    for place in named.iter().filter_map(|name| format(name)) {
        let target =
            super::native::stand_in(&job.repository.agents.list_readers(place), &job.targets);
        known.extend(target.map(|target| target.name.to_string()));
    }
    known.sort();
    known.dedup();
    match named.contains(&"*") {
        true => Ok(None),
        false if known.is_empty() => Err("it is meant for no target that ruleform has".into()),
        false => Ok(Some(("targets".into(), json!(known)))),
    }
}

fn convert_rule<'a>(job: &mut Job, mut original: Original<'a>) -> Result<Original<'a>, Reason> {
    let native = &mut original.native;
    if native.shift_remove("localRoot") == Some(true.into()) {
        return Err("it is personal, and sources are shared".into());
    }
    let is_root = native.shift_remove("root") == Some(true.into());
    let directory = native.get("agentsmd").and_then(|table| table["subprojectPath"].as_str());
    let directory = directory
        .filter(|directory| !is_root && *directory != "auto")
        .and_then(|f| ProjectPath::resolve("", f));
    let globs = native.shift_remove("globs").unwrap_or_default();
    let scope = Scope::parse(texts(&globs).into_iter().flat_map(crate::format::glob::split_list))
        .map_err(|e| e.to_string())?;
    let mut rule = convert(job, original)?;
    if is_root || directory.is_some() {
        rule.header.retain(|key, _| key == "targets");
        return Ok(Original { kind: DocumentKind::Root, directory, ..rule });
    }
    if scope.include.is_empty() && job.targets.contains("cursor") {
        // rulesync leaves such a rule to the model in this one dialect.
        let table = rule.header.entry("cursor").or_insert(json!({}));
        table.as_object_mut().map(|table| table.entry("alwaysApply").or_insert(false.into()));
    } else if !scope.include.is_empty() && !scope.matches_all_paths() {
        rule.header.insert("globs".into(), globs.clone());
    }
    let description = rule.header.get("description").cloned().unwrap_or_default();
    for (name, table) in &mut rule.header {
        let rules =
            job.repository.catalog.get(name).and_then(|target| target.get_output_rule_directory());
        if let (Some(rules), Value::Object(table)) = (rules, table) {
            *table = rule_table(rules, table, (&globs, &description))?;
        }
    }
    Ok(rule)
}

/// A table in one dialect's vocabulary may choose a mode, which sources spell in their own way.
fn rule_table(
    rules: &crate::target::RuleDirectory,
    table: &Fields,
    (globs, description): (&Value, &Value),
) -> Result<Fields, Reason> {
    let glob_key = rules.globs.as_ref().map(|field| &field.key);
    let selects = |key: &String| {
        rules.modes.values().any(|fixed| fixed.get(key).is_some_and(|value| value != "{name}"))
    };
    let mut native = table.clone();
    if !table.keys().any(|key| selects(key) || Some(key) == glob_key) {
        native.retain(|key, _| !ACTIVATION_KEYS.contains(&key.as_str()));
        return Ok(native);
    }
    native.entry("description").or_insert(description.clone());
    if let Some(key) = glob_key {
        native.entry(key).or_insert(table.get("globs").unwrap_or(globs).clone());
    }
    let mut header = rule::decode(rules, "", &native)?;
    header.source.retain(|key, _| key != "description" || table.contains_key(key));
    Ok(header.source.into_iter().chain(header.overrides).collect())
}

/// For agents without a rule directory, rulesync writes each rule into `memories/`, which no agent
/// loads by itself.
fn take_memories(job: &mut Job, name: &str) {
    let folders = job.repository.catalog.all().flat_map(|target| &target.skills.reads);
    let paths = folders
        .filter_map(|skills| ProjectPath::resolve(skills.folder(), &format!("memories/{name}.md")));
    let mut paths: Vec<_> = paths.collect();
    paths.sort();
    paths.dedup();
    take_whole(job, &Vec::from_iter(paths.iter().map(ProjectPath::as_str)));
}

fn import_servers(job: &mut Job) -> Result<()> {
    let found = first_settings(job, FOLDER, &["mcp.jsonc", "mcp.json", ".mcp.json"])?;
    let (Some(path), file) = found else { return Ok(()) };
    let mut servers = Servers::default();
    for (name, server) in members(&file["mcpServers"]) {
        let mut native = server.as_object().cloned().unwrap_or_default();
        // These two are for rulesync itself, which gives them to no agent.
        native.retain(|key, _| key != "description" && key != "exposed");
        match native.shift_remove("targets").map_or(Ok(None), |targets| audience(job, &targets)) {
            Ok(targets) => servers.share(&path, name, native, targets.into_iter().collect()),
            Err(reason) => {
                job.account.explain(&super::server_place(&path, name), Fate::LeftAlone, reason)
            }
        }
    }
    for (tool, block) in members(&file) {
        servers.replace(job, &path, tool, &block["mcpServers"]);
    }
    servers.add(job)
}
