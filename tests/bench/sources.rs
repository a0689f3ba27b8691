//! Writes a project as each tool's sources, for Claude Code, Codex, Cursor, Copilot, Cline and,
//! where the tool has it, Gemini.

use std::path::Path;

use serde_json::{Map, Value, json};

use crate::Fallible;
use crate::project::{Document, Project};

pub type Files = Vec<(String, String)>;

pub fn write_project(
    directory: &Path,
    project: &Project,
    sources: fn(&Project) -> Files,
) -> Fallible {
    let code = project.code_files.iter().map(|path| (path.clone(), format!("// {path}\n")));
    for (path, text) in sources(project).into_iter().chain(code) {
        let path = directory.join(path);
        fs_err::create_dir_all(path.parent().unwrap_or(directory))?;
        fs_err::write(path, text)?;
    }
    Ok(())
}

pub fn generate_ruleform_sources(project: &Project) -> Files {
    let targets = ["claude-code", "codex", "cursor", "copilot", "gemini", "cline"];
    let targets: String = targets.map(|name| format!("[targets.{name}]\n")).concat();
    let mut files = generate_on_demand_sources(project, ".stdai/standards", "subagents");
    let mut add = |path: String, text| files.push((format!(".stdai/{path}"), text));
    add("config.toml".into(), format!("version = \"1.0\"\n{targets}"));
    add("standards/root.md".into(), project.root.body.clone());
    add("standards/mcp.json".into(), json!({ "servers": build_servers() }).to_string());
    for root in &project.nested {
        add(format!("standards/nested/{}/root.md", root.name), root.body.clone());
    }
    for rule in &project.rules {
        add(
            format!("standards/rules/{}.md", rule.name),
            format_markdown(rule, build_scope_fields(rule, "applyTo")),
        );
    }
    files
}

pub fn generate_rulesync_sources(project: &Project) -> Files {
    // The last target's AGENTS.md wins, and Codex's is the one that holds every rule.
    let config = json!({
        "targets": ["claudecode", "cursor", "copilot", "cline", "codexcli"],
        "features": ["rules", "mcp", "commands", "subagents", "skills"],
        "delete": true,
    });
    let mut files = generate_on_demand_sources(project, ".rulesync", "subagents");
    files.push(("rulesync.jsonc".into(), config.to_string()));
    files
        .push((".rulesync/mcp.jsonc".into(), json!({ "mcpServers": build_servers() }).to_string()));
    let mut add = |rule: &Document, fields| {
        let path = format!(".rulesync/rules/{}.md", rule.name.replace('/', "-"));
        files.push((path, format_markdown(rule, fields)));
    };
    add(&project.root, json!({ "root": true, "globs": ["**/*"] }));
    for root in &project.nested {
        let (glob, directory) = (format!("{}/**", root.name), &root.name);
        add(root, json!({ "globs": [glob], "agentsmd": { "subprojectPath": directory } }));
    }
    for rule in &project.rules {
        let always = json!({ "cursor": { "alwaysApply": true } });
        add(rule, if rule.glob.is_some() { build_scope_fields(rule, "globs") } else { always });
    }
    files
}

/// agentsync only makes links, so Codex, Copilot and Gemini get no rules from it.
pub fn generate_agentsync_sources(project: &Project) -> Files {
    let agents: [(&str, &str, &[&str]); 6] = [
        ("claude", "CLAUDE.md", &["rules", "skills", "commands", "agents"]),
        ("codex", "AGENTS.md", &["skills"]),
        ("cursor", "", &["rules", "skills", "commands", "agents"]),
        ("copilot", ".github/copilot-instructions.md", &["skills", "agents"]),
        ("gemini", "GEMINI.md", &["skills"]),
        ("cline", "", &["rules"]),
    ];
    let mut config =
        json!({ "source_dir": ".", "mcp": { "enabled": true }, "mcp_servers": build_servers() });
    for (agent, root_file, directories) in agents {
        config["agents"][agent]["enabled"] = true.into();
        let mut link = |source: &str, destination: String, kind: &str| {
            config["agents"][agent]["targets"][source] =
                json!({ "source": source, "destination": destination, "type": kind });
        };
        for directory in directories {
            let destination = match agent {
                "cline" => ".clinerules".into(),
                "copilot" => format!(".github/{directory}"),
                _ => format!(".{agent}/{directory}"),
            };
            link(directory, destination, "symlink-contents");
        }
        if !root_file.is_empty() {
            link("AGENTS.md", root_file.into(), "symlink");
        }
        for root in project.nested.iter().filter(|_| !root_file.is_empty() && agent != "copilot") {
            link(&format!("{}.md", root.name), format!("{}/{root_file}", root.name), "symlink");
        }
    }
    let mut files = generate_on_demand_sources(project, ".agents", "agents");
    let mut add = |path: &str, text| files.push((format!(".agents/{path}"), text));
    add("agentsync.toml", toml_edit::ser::to_string_pretty(&config).unwrap_or_default());
    add("AGENTS.md", project.root.body.clone());
    project.nested.iter().for_each(|root| add(&format!("{}.md", root.name), root.body.clone()));
    for rule in &project.rules {
        add(
            &format!("rules/{}.md", rule.name),
            format_markdown(rule, build_scope_fields(rule, "paths")),
        );
    }
    files
}

/// Skills, commands and subagents, which have the same format in all three tools.
fn generate_on_demand_sources(project: &Project, base: &str, subagent_directory: &str) -> Files {
    let named = |document: &Document| format_markdown(document, json!({ "name": document.name }));
    let mut files = Files::new();
    for (skill, notes) in &project.skills {
        let directory = format!("{base}/skills/{}", skill.name);
        files.push((format!("{directory}/SKILL.md"), named(skill)));
        files.extend(
            notes.iter().map(|note| (format!("{directory}/{}", note.name), note.body.clone())),
        );
    }
    for (directory, documents) in
        [("commands", &project.commands), (subagent_directory, &project.subagents)]
    {
        files.extend(
            documents.iter().map(|d| (format!("{base}/{directory}/{}.md", d.name), named(d))),
        );
    }
    files
}

fn build_scope_fields(rule: &Document, key: &str) -> Value {
    rule.glob.as_ref().map_or(json!({ "alwaysApply": true }), |glob| json!({ key: [glob] }))
}

fn format_markdown(document: &Document, mut fields: Value) -> String {
    fields["description"] = format!("Guidance for {}", document.name).into();
    let lines =
        fields.as_object().into_iter().flatten().map(|(key, value)| format!("{key}: {value}\n"));
    format!("---\n{}---\n\n{}", lines.collect::<String>(), document.body)
}

fn build_servers() -> Map<String, Value> {
    let server = |n| {
        (format!("server-{n}"), json!({ "command": format!("serve-{n}"), "args": ["--stdio"] }))
    };
    (0..3).map(server).collect()
}
