//! One small project, written as the sources of ruleform or of another generator.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Fallible, run_checked, server, write_file};

/// The file that the model reads.
pub const READ_PATH: &str = "app/src/api/users.ts";
/// Looks like an import, which Gemini CLI would replace by an error.
pub const MENTION_LIKE_TEXT: &str = "@types/node";
pub const COMMAND: &str = "greet";
pub const SUBAGENT: &str = "auditor-of-imports";
pub const SKILLS: [&str; 2] = ["cut-a-release", "triage-a-report"];

pub struct Document {
    pub name: String,
    pub scope: Scope,
    /// Whether it applies to [`READ_PATH`].
    pub applies: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    Root,
    Always,
    Glob(&'static str),
    Directory(&'static str),
}

pub fn create_documents() -> Vec<Document> {
    let documents = [
        ("root", Scope::Root, true),
        ("commits", Scope::Always, true),
        ("naming", Scope::Always, true),
        ("reviews", Scope::Always, true),
        ("typescript", Scope::Glob("**/*.{ts,tsx}"), true),
        ("api", Scope::Glob("app/src/api/**"), true),
        ("python", Scope::Glob("**/*.py"), false),
        // Claude Code would match this pattern against a `src` directory at any depth.
        ("library", Scope::Glob("src/**"), false),
        ("app", Scope::Directory("app"), true),
        ("site", Scope::Directory("site"), false),
    ];
    documents.map(|(name, scope, applies)| Document { name: name.into(), scope, applies }).into()
}

/// Always-on rules of 100 KiB together, which is past several clients' limits.
pub fn create_long_documents() -> Vec<Document> {
    let rule = |n| Document { name: format!("rule-{n:03}"), scope: Scope::Always, applies: true };
    (0..100).map(rule).collect()
}

/// Returns a marker that occurs only in the document `name`.
pub fn format_canary(name: &str) -> String {
    format!("canary({name})")
}

impl Document {
    /// About 1 KiB, with the canary last so that truncation is detected.
    pub fn format_body(&self) -> String {
        let filler = "- Keep each change small, and say in its description why it is made.\n";
        format!(
            "# Guidance\n\n{}- Install {MENTION_LIKE_TEXT} first.\n\n{}\n",
            filler.repeat(15),
            format_canary(&self.name)
        )
    }

    fn format_with_frontmatter(&self, fields: Value) -> String {
        format_markdown(fields, &self.format_body())
    }
}

fn format_markdown(fields: Value, body: &str) -> String {
    let lines =
        fields.as_object().into_iter().flatten().map(|(key, value)| format!("{key}: {value}\n"));
    format!("---\n{}---\n\n{body}", lines.collect::<String>())
}

/// Creates a project with the code files, and the skills in the directory `skills`.
fn create_base_project(skills: &str) -> Fallible<TempDir> {
    let project = TempDir::new()?;
    for path in [READ_PATH, "app/tool.py", "site/index.html", "src/lib.rs"] {
        write_file(&project.path().join(path), "\n")?;
    }
    for name in SKILLS {
        let text = format_markdown(
            json!({ "name": name, "description": format_canary(name) }),
            "Ask first.\n",
        );
        write_file(&project.path().join(format!("{skills}/{name}/SKILL.md")), &text)?;
    }
    Ok(project)
}

pub fn run_ruleform(project: &Path, arguments: &[&str]) -> Fallible<String> {
    run_checked(Command::new(env!("CARGO_BIN_EXE_ruleform")).arg("-C").arg(project).args(arguments))
}

/// ruleform's sources, applied for `targets`.
pub fn create_applied_project(documents: &[Document], targets: &[&str]) -> Fallible<TempDir> {
    let project = create_base_project(".stdai/standards/skills")?;
    let write_source =
        |path: &str, text: &str| write_file(&project.path().join(".stdai").join(path), text);
    let targets: String = targets.iter().map(|name| format!("[targets.{name}]\n")).collect();
    write_source("config.toml", &format!("version = \"1.0\"\n{targets}"))?;
    for document in documents {
        let rule = format!("standards/rules/{}.md", document.name);
        match document.scope {
            Scope::Root => write_source("standards/root.md", &document.format_body()),
            Scope::Always => write_source(&rule, &document.format_body()),
            Scope::Glob(glob) => {
                write_source(&rule, &document.format_with_frontmatter(json!({ "paths": [glob] })))
            }
            Scope::Directory(directory) => write_source(
                &format!("standards/nested/{directory}/root.md"),
                &document.format_body(),
            ),
        }?;
    }
    let body = format!("{} for <$ARGUMENTS>, first <$0>\n", format_canary(COMMAND));
    write_source(
        &format!("standards/commands/{COMMAND}.md"),
        &format_markdown(json!({ "description": "Greets" }), &body),
    )?;
    let fields =
        json!({ "description": format_canary(SUBAGENT), "allowed_tools": ["Read", "Grep"] });
    write_source(
        &format!("standards/subagents/{SUBAGENT}.md"),
        &format_markdown(fields, "List unused imports.\n"),
    )?;
    let env =
        json!({ server::VARIABLE: format!("${{{}}}", server::VARIABLE), server::SETTING: "on" });
    let recorder =
        json!({ "command": server::PROGRAM, "args": ["--serve", "two words"], "env": env });
    write_source(
        "standards/mcp.json",
        &json!({ "servers": { "recorder": recorder } }).to_string(),
    )?;
    run_ruleform(project.path(), &["apply", "--yes"])?;
    Ok(project)
}

pub fn create_rulesync_project(documents: &[Document], targets: &[&str]) -> Fallible<TempDir> {
    let project = create_base_project(".rulesync/skills")?;
    // The last target's AGENTS.md wins, and Codex's is the one that holds every rule.
    let mut targets = targets.to_vec();
    targets.sort_by_key(|&target| target == "codexcli");
    let config = json!({ "targets": targets, "features": ["rules", "skills"] });
    write_file(&project.path().join("rulesync.jsonc"), &config.to_string())?;
    for document in documents {
        let fields = match document.scope {
            Scope::Root => json!({ "root": true, "globs": ["**/*"] }),
            Scope::Always => json!({ "root": false }),
            Scope::Glob(glob) => json!({ "globs": [glob] }),
            Scope::Directory(directory) => {
                json!({ "globs": [format!("{directory}/**")], "agentsmd": { "subprojectPath": directory } })
            }
        };
        let path = format!(".rulesync/rules/{}.md", document.name);
        write_file(&project.path().join(path), &document.format_with_frontmatter(fields))?;
    }
    Ok(project)
}

pub fn create_ruler_project(documents: &[Document], targets: &[&str]) -> Fallible<TempDir> {
    let project = create_base_project(".ruler/skills")?;
    let write_source = |path: &str, text: &str| write_file(&project.path().join(path), text);
    let config = format!("default_agents = {}\nnested = true\n", json!(targets));
    write_source(".ruler/ruler.toml", &config)?;
    for document in documents {
        let (rule, body) = (format!(".ruler/{}.md", document.name), document.format_body());
        match document.scope {
            Scope::Root => write_source(".ruler/AGENTS.md", &body),
            Scope::Always => write_source(&rule, &body),
            // ruler has no globs, so the scope is prose.
            Scope::Glob(glob) => write_source(&rule, &format!("For `{glob}` only:\n\n{body}")),
            Scope::Directory(directory) => {
                write_source(&format!("{directory}/.ruler/ruler.toml"), &config)
                    .and_then(|()| write_source(&format!("{directory}/.ruler/AGENTS.md"), &body))
            }
        }?;
    }
    Ok(project)
}
