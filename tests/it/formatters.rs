//! The real Prettier and markdownlint, run over what ruleform writes.
//!
//! Install them with `npm install --prefix tests/formatters`. Without them each test reports that
//! it skipped, or fails if `RULEFORM_REQUIRE_FORMATTERS` is set.

use std::collections::HashSet;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde_json::Value;

use crate::sandbox::{Run, Sandbox};

const PACKAGE_DIRECTORY: &str = env!("CARGO_MANIFEST_DIR");
const PRETTIER_SCRIPT: &str = "prettier/bin/prettier.cjs";
const MARKDOWNLINT_SCRIPT: &str = "markdownlint-cli2/markdownlint-cli2-bin.mjs";
const COMMON_TARGETS: [&str; 5] = ["claude-code", "codex", "copilot", "cursor", "gemini"];

#[test]
fn outputs_of_clean_sources_pass_prettier_and_markdownlint() {
    if !check_installation() {
        return;
    }
    let targets = list_targets();
    let targets: Vec<_> = targets.iter().map(String::as_str).collect();
    let mut configurations: Vec<_> = targets.chunks(1).map(|target| ("", target)).collect();
    configurations.extend([
        ("", &targets[..]),
        ("", &COMMON_TARGETS),
        ("inject_type_glossary = true\nscoped_rules = \"inline\"", &COMMON_TARGETS),
    ]);
    let rendered = configurations.par_iter().map(|(settings, targets)| {
        let project = create_project(settings, targets);
        project.run_ok("ruleform apply --yes");
        project.read_files("")
    });
    // Most files are the same for many targets, and each is checked once.
    let (collection, mut seen) = (Sandbox::new(), HashSet::new());
    for (index, files) in rendered.collect::<Vec<_>>().into_iter().enumerate() {
        for (mut path, bytes) in files {
            if path.extension().is_some_and(|extension| extension == "mdc") {
                path.add_extension("md");
            }
            let is_new = seen.insert((path.extension().map(ToOwned::to_owned), bytes.clone()));
            if is_new || path.ends_with(".prettierrc.json") {
                collection.write(Path::new(&index.to_string()).join(path), bytes);
            }
        }
    }
    assert!(seen.len() > targets.len());
    assert_clean(&collection);
}

#[test]
fn incremental_changes_and_managed_sections_pass_prettier() {
    if !check_installation() {
        return;
    }
    let project = create_project("", &["aider", "claude-code", "codex", "kilo-code"]);
    project.write("CLAUDE.md", "# Ours\n\n<!-- ruleform:begin -->\n<!-- ruleform:end -->\n");
    project.write("AGENTS.md", "# Ours\n\n<!-- ruleform:begin -->\n<!-- ruleform:end -->\n");
    // The list of denials grows past one line, then shrinks to one again.
    for denial_count in [1, 8, 2] {
        let denials = (0..denial_count).map(|index| format!("Bash(command-{index} *)"));
        let permissions = serde_json::json!({"deny": Vec::from_iter(denials)});
        project.write(".stdai/standards/permissions.json", permissions.to_string());
        project.run_ok("ruleform apply --yes");
        run_tool(&project, PRETTIER_SCRIPT, &["--check", ".", "!.stdai"]);
    }
}

#[test]
fn sources_from_init_import_and_adopt_pass_prettier_and_markdownlint() {
    if !check_installation() {
        return;
    }
    let initialized = Sandbox::new();
    initialized.run_ok("ruleform init");
    initialized.run_ok("ruleform apply --yes");
    assert_clean(&initialized);

    let project = Sandbox::new();
    project.write("CLAUDE.md", "# Project\n\nBe brief.\n");
    let rule = "---\ndescription: 'A \"rule\": one'\npaths: [src/**]\n---\n\n# Rule\n\nFirst.\n";
    project.write(".claude/rules/rule.md", rule);
    project.write(".mcp.json", r#"{"mcpServers": {"a": {"command": "a", "args": ["-q", "-v"]}}}"#);
    project.write(".claude/settings.json", r#"{"permissions": {"deny": ["Bash(rm *)"]}}"#);
    run_tool(&project, PRETTIER_SCRIPT, &["--write", "."]);
    project.run_ok("ruleform import --yes");
    project.run_ok("ruleform apply --yes");
    assert_clean(&project);
    replace_text(&project, ".claude/rules/rule.md", "First.", "Second.");
    replace_text(&project, ".claude/rules/rule.md", "src/**", "lib/**");
    replace_text(&project, ".mcp.json", "-q", "-x");
    project.run_ok("ruleform adopt --yes");
    project.run_ok("ruleform apply --yes");
    assert_clean(&project);
}

#[test]
fn other_prettier_settings_neither_block_nor_loop() {
    if !check_installation() {
        return;
    }
    let settings = [
        r#"{"singleQuote": true, "proseWrap": "always", "printWidth": 40, "semi": false}"#,
        r#"{"proseWrap": "never", "useTabs": true, "tabWidth": 4, "arrowParens": "avoid"}"#,
    ];
    for (settings, ignored) in settings.into_iter().zip([".stdai\n", ""]) {
        let project = create_project("", &[&COMMON_TARGETS[..], &["goose", "roo-code"]].concat());
        project.write(".prettierrc", settings);
        project.write(".prettierignore", ignored);
        project.run_ok("ruleform apply --yes");
        let unformatted = project.read_files("")[Path::new("AGENTS.md")].clone();
        run_tool(&project, PRETTIER_SCRIPT, &["--write", "."]);
        assert_ne!(project.read_files("")[Path::new("AGENTS.md")], unformatted);
        if !ignored.is_empty() {
            // A rewritten code fence is a hand edit while its source is unchanged.
            assert_eq!(project.run("ruleform apply --yes").status, Some(1));
            project.run_ok("ruleform adopt --yes");
            run_tool(&project, PRETTIER_SCRIPT, &["--write", "."]);
            project.run_ok("ruleform plan --check");
        }
        project.run_ok("ruleform apply --yes");
        project.run_ok("ruleform plan --check");
        run_tool(&project, PRETTIER_SCRIPT, &["--check", "."]);

        // A clone has only the lock file to recognize the reformatted outputs by.
        for command in ["init -q", "add -A", "commit -qm formatted", "clone -q . ../clone"] {
            project.run_ok(&format!("git {command}"));
        }
        replace_text(&project, "../clone/.stdai/standards/root.md", "Project", "Renamed");
        fs::remove_file(project.path("../clone/.stdai/standards/rules/commits.md")).unwrap();
        let read_root_file = || fs::read_to_string(project.path("../clone/AGENTS.md")).unwrap();
        project.run_ok("ruleform -C ../clone prune --yes");
        assert!(!read_root_file().contains("# Commits") && read_root_file().contains("# Project"));
        project.run_ok("ruleform -C ../clone apply --yes");
        assert!(read_root_file().contains("# Renamed"));
        project.run_ok("ruleform -C ../clone destroy --yes");
        assert!(!project.path("../clone/.claude").exists());
    }
}

fn locate_script(script: &str) -> PathBuf {
    Path::new(PACKAGE_DIRECTORY).join("tests/formatters/node_modules").join(script)
}

/// Returns false, after reporting the skip, if the tools are not installed.
fn check_installation() -> bool {
    if [PRETTIER_SCRIPT, MARKDOWNLINT_SCRIPT].iter().all(|script| locate_script(script).exists()) {
        return true;
    }
    let cause = "Prettier or markdownlint is missing; run `npm install --prefix tests/formatters`";
    assert!(std::env::var_os("RULEFORM_REQUIRE_FORMATTERS").is_none(), "{cause}");
    // The test harness captures `eprintln!`, but not a direct write.
    let thread = std::thread::current();
    writeln!(std::io::stderr(), "SKIPPED {}: {cause}", thread.name().unwrap_or("test")).unwrap();
    false
}

#[track_caller]
fn run_tool(project: &Sandbox, script: &str, arguments: &[&str]) {
    let output = project.build_command("node").arg(locate_script(script)).args(arguments).output();
    let run = Run::from(output.unwrap());
    assert_eq!(run.status, Some(0), "{script} {arguments:?}\n{}{}", run.stdout, run.stderr);
}

#[track_caller]
fn assert_clean(project: &Sandbox) {
    run_tool(project, PRETTIER_SCRIPT, &["--check", "."]);
    run_tool(project, MARKDOWNLINT_SCRIPT, &["**/*.md"]);
}

fn list_targets() -> Vec<String> {
    let report: Value =
        serde_json::from_str(&Sandbox::new().run_ok("ruleform targets --json")).unwrap();
    let targets = report["targets"].as_array().unwrap();
    targets.iter().map(|target| target["name"].as_str().unwrap().to_owned()).collect()
}

/// A project with the sources in `testdata/formatters`, which have every feature and pass both tools.
fn create_project(settings: &str, targets: &[&str]) -> Sandbox {
    let project = Sandbox::new();
    for (path, bytes) in
        project.read_files(Path::new(PACKAGE_DIRECTORY).join("testdata/formatters"))
    {
        project.write(path, bytes);
    }
    let tables: String = targets.iter().map(|target| format!("[targets.{target}]\n")).collect();
    project.write(".stdai/config.toml", format!("{settings}\n{tables}"));
    project
}

#[track_caller]
fn replace_text(project: &Sandbox, path: &str, old: &str, new: &str) {
    let text = fs::read_to_string(project.path(path)).unwrap();
    assert!(text.contains(old), "{path} lacks {old:?}:\n{text}");
    project.write(path, text.replace(old, new));
}
