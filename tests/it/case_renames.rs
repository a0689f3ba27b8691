//! Renames of a source that change only the letter case of an output path.
//! Document names are lowercased, so these tests rename a supporting file of a skill.

use std::fs;

use crate::sandbox::Sandbox;

const OLD_SOURCE: &str = ".stdai/standards/skills/ship/docs/Api.txt";
const NEW_SOURCE: &str = ".stdai/standards/skills/ship/docs/api.txt";

fn create_renamed_project() -> Sandbox {
    let project = Sandbox::new();
    project.write(".stdai/config.toml", "inject = false\n[targets.claude-code]\n");
    project
        .write(".stdai/standards/skills/ship/SKILL.md", "---\ndescription: Ships\n---\nShip it.\n");
    project.write(OLD_SOURCE, "Old text.\n");
    project.run_ok("ruleform apply --yes");
    assert_only_output(&project, "Api.txt", "Old text.\n");
    fs::rename(project.path(OLD_SOURCE), project.path(NEW_SOURCE)).unwrap();
    project
}

/// Compares the directory listing, because `Path::exists` ignores case on some file systems.
#[track_caller]
fn assert_only_output(project: &Sandbox, name: &str, text: &str) {
    assert_eq!(
        Vec::from_iter(project.read_files(".claude/skills/ship/docs")),
        [(name.into(), text.into())]
    );
}

#[test]
fn case_only_rename_renames_the_output_and_can_be_undone() {
    for text in ["Old text.\n", "New text.\n"] {
        let project = create_renamed_project();
        project.write(NEW_SOURCE, text);
        project.run_ok("ruleform apply --yes");
        assert_only_output(&project, "api.txt", text);
        project.run_ok("ruleform plan --check");
        project.run_ok("ruleform undo --yes");
        assert_only_output(&project, "Api.txt", "Old text.\n");
    }
}

#[test]
fn case_only_rename_preserves_a_hand_edit() {
    let project = create_renamed_project();
    project.write(".claude/skills/ship/docs/Api.txt", "Edited.\n");
    project.run("ruleform apply --yes");
    let files = project.read_files(".claude/skills/ship/docs");
    assert_eq!(files[std::path::Path::new("Api.txt")], b"Edited.\n");
}
