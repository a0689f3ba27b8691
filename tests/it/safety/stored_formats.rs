//! Every file format of the first release remains readable.

use std::fs;
use std::path::PathBuf;

use crate::sandbox::Sandbox;

/// A copy of the project `name` in `testdata/formats/1/`, which the first release wrote.
fn copy_stored_project(name: &str) -> Sandbox {
    let (project, samples) =
        (Sandbox::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/testdata/formats/1"));
    for (path, bytes) in project.read_files(format!("{samples}/{name}")) {
        project.write(path.to_string_lossy().replace(".sample", ""), bytes);
    }
    project
}

#[test]
fn first_release_formats_are_readable() {
    // The lock file alone, then the state alone, proves that the outputs are managed.
    for missing in [".stdai/state.db", ".stdai/outputs.lock"] {
        let project = copy_stored_project("project");
        fs::remove_file(project.path(missing)).unwrap();
        project.run_ok("ruleform destroy --yes");
        let mut paths = Vec::from_iter(project.read_files("").into_keys());
        paths.retain(|path| !path.starts_with(".stdai"));
        assert_eq!(paths, [PathBuf::from("next.plan")]);
    }
    let project = copy_stored_project("project");
    let saved = project.run("ruleform apply next.plan --yes");
    assert!(saved.stderr.contains("stale-plan"), "{saved:?}");
    project.run_ok("ruleform undo --yes");
    assert_eq!(fs::read_to_string(project.path("CLAUDE.md")).unwrap(), "Written by hand.\n");
}

#[test]
fn a_newer_state_is_refused_and_kept() {
    let project = copy_stored_project("project");
    let mut state = fs::read(project.path(".stdai/state.db")).unwrap();
    // The last byte of `user_version` in SQLite's header.
    state[63] = 99;
    project.write(".stdai/state.db", &state);
    let run = project.run("ruleform apply --yes");
    assert!(run.status == Some(2) && run.stderr.contains("upgrade ruleform"), "{run:?}");
    assert_eq!(fs::read(project.path(".stdai/state.db")).unwrap(), state);
}

/// It has a history, a pinned source, a personal layer, a saved plan and an unapplied import.
#[test]
fn a_project_of_the_first_release_applies_and_keeps_its_history() {
    let project = copy_stored_project("full");
    let read_text = |path: &str| fs::read_to_string(project.path(path)).unwrap();
    let (history, pins) =
        (project.run_ok("ruleform history --json"), read_text(".stdai/sources.lock"));
    assert_eq!(history.matches("\"command\"").count(), 3, "{history}");
    project.run_ok("git init -q");
    project.run_ok("ruleform plan --offline");
    assert!(project.path(".stdai/state.db").exists(), "a plan writes nothing");

    let run = project.run("ruleform apply --offline --yes");
    assert_eq!((run.status, run.stderr.as_str()), (Some(0), ""), "{}", run.stdout);
    project.run_ok("ruleform plan --check --offline");
    assert!(!project.path(".stdai/state.db").exists());
    assert_eq!(read_text(".stdai/sources.lock"), pins);
    for text in ["Written by hand.", "Sign every commit.", "Prefer small functions."] {
        assert!(read_text("AGENTS.md").contains(text), "{text}");
    }

    for _ in 0..4 {
        project.run_ok("ruleform undo --yes --force");
    }
    assert_eq!(read_text("CLAUDE.md"), "# Shop\n\nWritten by hand.\n");
    assert_eq!(read_text(".claude/rules/size.md"), "Prefer small functions.\n");
}

#[test]
fn a_saved_plan_of_the_first_release_applies_unless_a_file_has_changed() {
    let project = copy_stored_project("full");
    for path in [".stdai/standards/root.md", ".claude/rules/size.md"] {
        let changed = project.duplicate();
        changed.write(path, "Changed.\n");
        let run = changed.run("ruleform apply next.plan --offline");
        assert!(run.status == Some(1) && run.stderr.contains(path), "{run:?}");
    }
    let run = project.run("ruleform apply next.plan --offline");
    assert!(run.status == Some(0) && run.stderr.contains("plan-from-other-version"), "{run:?}");
    project.run_ok("ruleform plan --check --offline");
}

#[test]
fn a_takeover_of_the_first_release_expires_with_its_source() {
    let project = copy_stored_project("full");
    fs::remove_file(project.path(".stdai/standards/rules/dead.md")).unwrap();
    project.run_ok("ruleform apply --offline --yes");
    let text = fs::read_to_string(project.path(".claude/rules/dead.md")).unwrap();
    assert_eq!(text, "Delete dead code.\n");
}

/// The project has rules of each activation, a skill, per-target overrides and a server.
#[test]
fn a_baseline_of_the_first_release_opens_and_has_the_current_hashes() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/testdata/formats/1/baseline.json");
    let baseline = ruleform::inspect::Snapshot::read(path.into()).unwrap().to_json();
    let current = copy_stored_project("inspected").run_ok("ruleform snapshot");
    let [baseline, current] =
        [baseline, current].map(|json| json.parse::<serde_json::Value>().unwrap());
    assert_eq!(baseline["files"].as_object().unwrap().len(), 7);
    // `modelRevision`, and so `checksum`, changes with the descriptors.
    for key in ["files", "intended", "paths", "limits"] {
        assert_eq!(current[key], baseline[key], "{key}");
    }
}
