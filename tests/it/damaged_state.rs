//! Diagnostics for a state database whose rows are damaged, which a journey cannot set up.

use std::fs;

use crate::sandbox::Sandbox;

#[test]
fn undo_without_an_intact_backup_fails_and_changes_nothing() {
    for statement in ["DELETE FROM blobs", "UPDATE blobs SET bytes = x'00'"] {
        let project = Sandbox::new();
        project.write(".stdai/config.toml", "[targets.codex]\n");
        project.write(".stdai/standards/root.md", "Generated text.\n");
        project.write("AGENTS.md", "Hand-written text.\n");
        project.run_ok("ruleform apply --yes --force");
        let expected = fs::read(project.path("AGENTS.md")).unwrap();
        let state = rusqlite::Connection::open(project.path(".stdai/state/state.db")).unwrap();
        assert!(state.execute(statement, []).unwrap() > 0);
        drop(state);
        let run = project.run("ruleform undo --yes");
        assert!(
            run.status == Some(2) && run.stderr.contains("[lost-backup]"),
            "{statement}: {run:?}"
        );
        assert_eq!(fs::read(project.path("AGENTS.md")).unwrap(), expected);
    }
}
