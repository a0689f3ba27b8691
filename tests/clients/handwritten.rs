//! Projects as people write them, with a canary in every file that some client may load.

use tempfile::TempDir;

use crate::workload::{READ_PATH, format_canary};
use crate::{Fallible, write_file};

/// A file's path, and the text before its canary.
type File = (&'static str, &'static str);

const ROOT_FILES: &[File] = &[
    ("AGENTS.md", "@docs/by-agents.md\n"),
    ("CLAUDE.md", "@AGENTS.md\n"),
    ("GEMINI.md", "@docs/by-gemini.md\n"),
    ("QWEN.md", "`@docs/quoted.md`\n"),
    ("CLAUDE.local.md", ""),
    (".claude/CLAUDE.md", ""),
    (".github/copilot-instructions.md", "@../docs/by-copilot.md\n"),
    (".agents/AGENTS.md", ""),
    (".factory/AGENTS.md", ""),
    (".pi/APPEND_SYSTEM.md", ""),
    (".qwen/QWEN.local.md", "@../docs/by-qwen.md\n"),
    ("docs/by-qwen.md", ""),
    ("docs/by-agents.md", ""),
    ("docs/by-gemini.md", ""),
    ("docs/by-copilot.md", ""),
    ("docs/quoted.md", ""),
    ("app/AGENTS.md", ""),
    ("app/CLAUDE.md", ""),
    ("app/GEMINI.md", ""),
    ("app/.claude/CLAUDE.md", ""),
    ("site/AGENTS.md", ""),
];

const RULES: &[File] = &[
    (".claude/rules/plain.md", ""),
    (".claude/rules/deep/match.md", "---\npaths: [\"**/*.ts\"]\n---\n"),
    (".claude/rules/miss.md", "---\npaths: [\"**/*.py\"]\n---\n"),
    (".claude/rules/any-depth.md", "---\npaths: [\"src/**\"]\n---\n"),
    (".claude/rules/top-only.md", "---\npaths: [\"/*.ts\"]\n---\n"),
    (".claude/rules/negated.md", "---\npaths: [\"**/*.py\", \"!site/**\"]\n---\n"),
    (".claude/rules/skipped.md", "---\napplyTo: no-such-folder/no-such-file\n---\n"),
    ("app/.claude/rules/nested.md", ""),
    (".github/instructions/all.instructions.md", "---\napplyTo: \"**\"\n---\n"),
    (".github/instructions/match.instructions.md", "---\napplyTo: \"*.py,*.ts\"\n---\n"),
    (".github/instructions/dotted.instructions.md", "---\napplyTo: \"./*.ts\"\n---\n"),
    (".github/instructions/miss.instructions.md", "---\napplyTo: \"src/**\"\n---\n"),
    (".github/instructions/described.instructions.md", "---\ndescription: Releases\n---\n"),
    ("app/.github/instructions/nested.instructions.md", ""),
    (".qwen/rules/plain.md", ""),
    (".qwen/rules/match.md", "---\npaths: [\"app/**/*.{ts,tsx}\"]\n---\n"),
    (".qwen/rules/slashless.md", "---\npaths: [\"*.ts\"]\n---\n"),
    (".kilo/rules/scoped.md", "---\npaths: [\"**/*.py\"]\n---\n"),
    (".kilo/rules/deep/plain.md", ""),
    (".kilocode/rules/legacy.md", ""),
    (".clinerules/scoped.md", "---\npaths: [\"**/*.py\"]\n---\n"),
    (".clinerules/deep/plain.md", ""),
    (".cline/rules/plain.md", ""),
    (".continue/rules/deep/plain.md", "---\ndescription: Releases\n---\n"),
    (".continue/rules/scoped.md", "---\nglobs: [\"**/*.ts\"]\n---\n"),
    (".continue/rules/described.md", "---\ndescription: Releases\nalwaysApply: false\n---\n"),
    (".continue/rules/off.md", "---\nalwaysApply: false\n---\n"),
    (".cursor/rules/always.mdc", "---\nalwaysApply: true\n---\n"),
    (".agents/instructions/fallback.md", ""),
];

const LISTED: &[File] = &[
    ("AGENTS.md", ""),
    ("AGENTS.override.md", ""),
    ("app/AGENTS.md", ""),
    (".gemini/instructions.md", ""),
    ("docs/listed.md", ""),
];

const SETTINGS: &[(&str, &str)] = &[
    (
        ".gemini/settings.json",
        r#"{"context": {"fileName": ["AGENTS.md", ".gemini/instructions.md"]}}"#,
    ),
    ("opencode.json", r#"{"instructions": ["AGENTS.md", "docs/*.md"]}"#),
];

const CLAUDE_ONLY: &[File] = &[("CLAUDE.md", ""), ("app/CLAUDE.md", "")];

pub fn create_projects() -> Fallible<[(&'static str, TempDir); 4]> {
    let blank = [("CLAUDE.md", "<!-- Nothing yet. -->\n")];
    Ok([
        (
            "hand-written AGENTS.md beside a blank CLAUDE.md",
            create_project(&[("AGENTS.md", "")], &blank)?,
        ),
        ("hand-written root files and rules", create_project(&[ROOT_FILES, RULES].concat(), &[])?),
        ("hand-written files that settings list", create_project(LISTED, SETTINGS)?),
        ("hand-written CLAUDE.md alone", create_project(CLAUDE_ONLY, &[])?),
    ])
}

fn create_project(files: &[File], settings: &[(&str, &str)]) -> Fallible<TempDir> {
    let project = TempDir::new()?;
    for (path, head) in files {
        write_file(&project.path().join(path), &format!("{head}\n{}\n", format_canary(path)))?;
    }
    for (path, text) in settings.iter().chain(&[(READ_PATH, "\n")]) {
        write_file(&project.path().join(path), text)?;
    }
    Ok(project)
}
