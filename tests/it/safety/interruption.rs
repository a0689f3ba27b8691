//! Kills each command that edits sources at every step. The parent module does so for `apply`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use rayon::prelude::*;

use crate::sandbox::Sandbox;

const CONFIG: &str = "version = \"1.0\"\n[targets.claude-code]\n[targets.codex]\n";
const MAX_STEP_COUNT: usize = 60;

/// Every file but the state and the cache.
fn read_files(project: &Sandbox) -> BTreeMap<PathBuf, String> {
    let files = project.read_files("").into_iter();
    files
        .filter(|(path, _)| !path.starts_with(".stdai/state") && !path.starts_with(".stdai/cache"))
        .map(|(path, bytes)| (path, String::from_utf8_lossy(&bytes).into_owned()))
        .collect()
}

#[track_caller]
fn assert_lines_exist(project: &Sandbox, lines: &[&str], context: &str) {
    let mut files = read_files(project);
    files.retain(|path, _| path.extension() != Some("tmp".as_ref()));
    for line in lines {
        assert!(files.values().any(|text| text.contains(line)), "{context} lost `{line}`");
    }
}

/// After a kill at any step of `command`, `lines` survive an immediate `apply`, and running
/// `command` again gives the files of a run that was never killed.
fn kill_at_every_step(project: &Sandbox, command: &str, lines: &[&str]) {
    let finish = |project: &Sandbox| {
        project.run_ok(command);
        project.run_ok("ruleform apply --yes");
        read_files(project)
    };
    let expected = finish(&project.duplicate());
    assert_ne!(expected, read_files(project), "`{command}` must change a file");
    let completes_before = |&step: &usize| {
        let killed = project.duplicate();
        let status = killed.run_failing(command, step, "kill").status;
        if status == Some(0) {
            return true;
        }
        let context = format!("`{command}`, killed at step {step},");
        assert_eq!(status, Some(137), "{context}");
        let applied = killed.duplicate();
        applied.run("ruleform apply --yes");
        assert_lines_exist(&applied, lines, &context);
        assert_eq!(finish(&killed), expected, "{context}");
        false
    };
    let steps = Vec::from_iter(1..MAX_STEP_COUNT);
    let last_step =
        steps.chunks(4).find_map(|chunk| chunk.par_iter().copied().find_first(completes_before));
    assert!(last_step.is_some_and(|step| step > 5), "`{command}` completed at step {last_step:?}");
}

fn create_applied_project() -> Sandbox {
    let project = Sandbox::new();
    project.write(".stdai/config.toml", CONFIG);
    project.write(".stdai/standards/root.md", "Be brief.\n");
    project.write(".stdai/standards/rules/api.md", "---\nglobs: src/**\n---\nValidate input.\n");
    project.run_ok("ruleform apply --yes");
    project
}

#[test]
fn import_survives_a_kill_at_every_step() {
    let project = Sandbox::new();
    project.write("CLAUDE.md", "Be brief.\n");
    project.write(".cursor/rules/api.mdc", "---\nglobs: src/**\n---\nValidate input.\n");
    project.write(".claude/skills/ship/SKILL.md", "---\ndescription: Ships\n---\nShip it.\n");
    project.write(".claude/skills/ship/notes.txt", "Tag the release.\n");
    project.write(".mcp.json", r#"{"mcpServers": {"docs": {"command": "docs-server"}}}"#);
    let lines = ["Be brief.", "Validate input.", "Ship it.", "Tag the release.", "docs-server"];
    kill_at_every_step(&project, "ruleform import --yes", &lines);
}

#[test]
fn adopt_survives_a_kill_at_every_step() {
    let project = create_applied_project();
    for (path, line) in [("AGENTS.md", "Be brief."), (".claude/rules/api.md", "Validate input.")] {
        let text = &read_files(&project)[&PathBuf::from(path)];
        project.write(path, text.replace(line, &format!("{line}\nAdded to {path}.")));
    }
    let lines = ["Added to AGENTS.md.", "Added to .claude/rules/api.md."];
    kill_at_every_step(&project, "ruleform adopt --yes", &lines);
}

#[test]
fn an_edit_survives_a_killed_adopt_whose_sources_are_restored() {
    let project = create_applied_project();
    let (path, committed) = (".claude/rules/api.md", read_files(&project));
    project.write(path, committed[&PathBuf::from(path)].clone() + "Added by hand.\n");
    let is_killed = |step: &usize| {
        let killed = project.duplicate();
        if killed.run_failing("ruleform adopt --yes", *step, "kill").status == Some(0) {
            return false;
        }
        let sources = committed.iter().filter(|(path, _)| path.starts_with(".stdai"));
        sources.for_each(|(path, text)| killed.write(path, text));
        killed.run("ruleform apply --yes");
        assert_lines_exist(&killed, &["Added by hand."], &format!("adopt, killed at step {step},"));
        true
    };
    assert!((1..MAX_STEP_COUNT).take_while(is_killed).count() > 10);
}

#[test]
fn pull_survives_a_kill_at_every_step() {
    let pack = Sandbox::new();
    let commit_rule = |text: &str| {
        pack.write("standards/rules/shared.md", text);
        for line in ["git init -q", "git add .", "git commit -qm rule"] {
            pack.run_ok(line);
        }
    };
    commit_rule("First edition.\n");
    let project = create_applied_project();
    let source = format!("[sources.org]\nurl = '{}'\n", pack.root().display());
    project.write(".stdai/config.toml", [CONFIG, &source].concat());
    project.run_ok("ruleform apply --yes");
    commit_rule("Second edition.\n");
    kill_at_every_step(&project, "ruleform pull --update", &["Be brief.", " edition."]);
}

#[test]
fn propose_survives_a_kill_at_every_step() {
    let command = "ruleform propose --yes --add 'Never edit a merged migration.'";
    kill_at_every_step(&create_applied_project(), command, &["Be brief.", "Validate input."]);
}

#[test]
fn undo_survives_a_kill_at_every_step() {
    let project = Sandbox::new();
    project.write("CLAUDE.md", "Be brief.\n");
    project.write(".cursor/rules/api.mdc", "---\nglobs: src/**\n---\nValidate input.\n");
    project.run_ok("ruleform import --yes");
    project.run_ok("ruleform apply --yes");
    project.run_ok("ruleform undo --yes");
    // This undo deletes the sources, which the originals must outlast.
    let originals = {
        let undone = project.duplicate();
        undone.run_ok("ruleform undo --yes");
        read_files(&undone)
    };
    let lines = ["Be brief.", "Validate input."];
    let is_killed = |step: &usize| {
        let killed = project.duplicate();
        if killed.run_failing("ruleform undo --yes", *step, "kill").status == Some(0) {
            return false;
        }
        let applied = killed.duplicate();
        applied.run("ruleform apply --yes");
        assert_lines_exist(&applied, &lines, &format!("undo, killed at step {step},"));
        killed.run_ok("ruleform undo --yes");
        assert_eq!(read_files(&killed), originals, "step {step}");
        true
    };
    assert!((6..MAX_STEP_COUNT - 1).contains(&(1..MAX_STEP_COUNT).take_while(is_killed).count()));
}

#[test]
fn undo_of_an_apply_survives_a_kill_at_every_step() {
    let project = Sandbox::new();
    project.write("CLAUDE.md", "Be brief.\n");
    project.write(".cursorrules", "Validate input.\n");
    project.run_ok("ruleform import --yes");
    let imported = read_files(&project);
    project.run_ok("ruleform apply --yes");
    let is_killed = |step: &usize| {
        let killed = project.duplicate();
        if killed.run_failing("ruleform undo --yes", *step, "kill").status == Some(0) {
            return false;
        }
        killed.run_ok("ruleform undo --yes");
        assert_eq!(read_files(&killed), imported, "step {step}");
        killed.run_ok("ruleform apply --yes");
        assert_eq!(read_files(&killed), read_files(&project), "step {step}");
        true
    };
    assert!((6..MAX_STEP_COUNT - 1).contains(&(1..MAX_STEP_COUNT).take_while(is_killed).count()));
}
