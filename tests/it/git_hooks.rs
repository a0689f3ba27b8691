//! The binary inside real git hooks, where git exports the variables of its repository.
#![cfg(unix)]

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::sandbox::Sandbox;

const CONFIG: &str = "version = \"1.0\"\n[targets.claude-code]\n";
/// Fails every file, and gives the repository variables that reached it as the reason.
const REVIEW: &str = r#"review --base HEAD --judge 'echo "{\"verdict\": \"fail\", \"reason\": \"[$GIT_DIR$GIT_WORK_TREE$GIT_INDEX_FILE$GIT_PREFIX$GIT_AUTHOR_DATE]\"}"'"#;

/// Installs a pre-commit hook for every repository. `script` may call `ruleform`.
fn install_hook(sandbox: &Sandbox, script: &str) {
    let (hook, binary) = (sandbox.home().join("hooks/pre-commit"), env!("CARGO_BIN_EXE_ruleform"));
    sandbox.write(&hook, format!("#!/bin/sh\nruleform() {{ '{binary}' \"$@\"; }}\n{script}\n"));
    fs::set_permissions(&hook, fs::Permissions::from_mode(0o755)).unwrap();
    sandbox.run_ok(&format!(
        "git config --global core.hooksPath {}",
        hook.parent().unwrap().display()
    ));
}

/// A repository in `directory` whose project is `app/`, with one check and two committed files.
fn create_repository(sandbox: &Sandbox, directory: &str) {
    sandbox.write(format!("{directory}/app/.stdai/config.toml"), CONFIG);
    sandbox.write(format!("{directory}/app/.stdai/standards/checks/errors.md"), "Name a step.\n");
    sandbox.write(format!("{directory}/app/a.c"), "int a;\n");
    sandbox.write(format!("{directory}/app/b.c"), "int b;\n");
    sandbox.run_ok(&format!("ruleform -C {directory}/app apply --yes"));
    for arguments in ["init -q", "add -A", "commit -qm Start"] {
        sandbox.run_ok(&format!("git -C {directory} {arguments}"));
    }
}

/// Runs `git_arguments` with a hook that reviews after `prefix`, and returns the report.
fn review_in_hook(sandbox: &Sandbox, prefix: &str, git_arguments: &str) -> String {
    install_hook(sandbox, &format!("{prefix} {REVIEW}"));
    let run = sandbox.run(&format!("git {git_arguments}"));
    assert!(run.stderr.contains("errors: []"), "{prefix}; git {git_arguments}\n{}", run.stderr);
    run.stderr
}

#[test]
fn a_project_in_a_subdirectory_is_reviewed_from_every_kind_of_hook() {
    let sandbox = Sandbox::new();
    create_repository(&sandbox, "main");
    sandbox.run_ok("git -C main worktree add -q ../linked");
    for work_tree in ["main", "linked"] {
        sandbox.write(format!("{work_tree}/app/a.c"), "int changed;\n");
        sandbox.run_ok(&format!("git -C {work_tree} add app/a.c"));
        for prefix in ["ruleform -C app", "cd app && ruleform"] {
            for commit in ["commit -m x", "commit -am x", "--literal-pathspecs commit -m x app/a.c"]
            {
                let report = review_in_hook(&sandbox, prefix, &format!("-C {work_tree} {commit}"));
                assert!(report.contains("--> a.c"), "{report}");
            }
        }
    }
    for prefix in ["ruleform -C app", "cd app && ruleform"] {
        review_in_hook(&sandbox, prefix, "-C main --git-dir=.git --work-tree=. commit -m x");
    }
}

#[test]
fn the_temporary_index_is_read_for_its_own_repository_only() {
    let sandbox = Sandbox::new();
    create_repository(&sandbox, "main");
    create_repository(&sandbox, "other");
    sandbox.run_ok("git -C main worktree add -q ../linked");
    sandbox.run_ok("git -C other worktree add -q ../other-linked");
    for work_tree in ["main", "linked", "other", "other-linked"] {
        sandbox.write(format!("{work_tree}/app/a.c"), "int changed;\n");
        sandbox.write(format!("{work_tree}/app/{work_tree}.c"), "int added;\n");
        sandbox.run_ok(&format!("git -C {work_tree} add app/{work_tree}.c"));
    }
    for work_tree in ["main", "linked"] {
        // `git commit PATH` builds an index without the staged file.
        let partial_commit = format!("-C {work_tree} commit -m x app/a.c");
        let report = review_in_hook(&sandbox, "ruleform -C app", &partial_commit);
        assert!(!report.contains(&format!("--> {work_tree}.c")), "{report}");
        for other in ["other", "other-linked"] {
            for prefix in ["ruleform -C ../OTHER/app", "cd ../OTHER/app && ruleform"] {
                for commit in [&partial_commit, &format!("-C {work_tree} commit -m x")] {
                    let report = review_in_hook(&sandbox, &prefix.replace("OTHER", other), commit);
                    assert!(report.contains(&format!("--> {other}.c")), "{report}");
                }
            }
        }
    }
}

#[test]
fn a_repository_that_only_the_variables_name_is_used() {
    let sandbox = Sandbox::new();
    create_repository(&sandbox, "main");
    fs::rename(sandbox.path("main/.git"), sandbox.path("detached.git")).unwrap();
    sandbox.write("main/app/a.c", "int changed;\n");
    let commit = "-C main --git-dir=../detached.git --work-tree=. commit -am x";
    assert!(review_in_hook(&sandbox, "ruleform -C app", commit).contains("--> a.c"));
}

#[test]
fn personal_outputs_are_ignored_after_an_apply_in_a_linked_worktree() {
    let sandbox = Sandbox::new();
    create_repository(&sandbox, "main");
    sandbox.run_ok("git -C main worktree add -q ../linked");
    sandbox.write("linked/app/.stdai/local/root.md", "Personal text.\n");
    install_hook(&sandbox, "ruleform -C app apply --yes");
    sandbox.run_ok("git -C linked commit --allow-empty -m x");
    assert!(sandbox.path("linked/app/CLAUDE.local.md").exists());
    sandbox.run_ok("git -C linked check-ignore app/CLAUDE.local.md");
}

/// A committed project in `app/`, whose hook is the entry of `ruleform-check`.
fn create_checked_project(config: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run_ok("git init -q");
    install_hook(&sandbox, "ruleform -C app plan --check --quiet");
    sandbox.write("app/.stdai/config.toml", config);
    sandbox.write("app/.stdai/standards/mcp.json", r#"{"servers": {"a": {"command": "run"}}}"#);
    write_rule(&sandbox, "old", "Old.");
    sandbox.run_ok("git add -A");
    sandbox.run_ok("git commit -qm Start");
    sandbox
}

fn write_rule(sandbox: &Sandbox, name: &str, text: &str) {
    sandbox.write(format!("app/.stdai/standards/rules/{name}.md"), format!("{text}\n"));
    sandbox.run_ok("ruleform -C app apply --yes");
}

/// Asserts that `commit` fails with `expected`, and that the advised command resolves it.
fn assert_rejected(sandbox: &Sandbox, commit: &str, expected: &str) {
    let run = sandbox.run(commit);
    assert!(run.status != Some(0) && run.stderr.contains(expected), "{commit}\n{}", run.stderr);
    sandbox.run_ok(run.stderr.split('`').find(|part| part.starts_with("git add")).unwrap());
    sandbox.run_ok("git commit -qm Complete");
    assert_eq!(sandbox.run_ok("git status --porcelain"), "");
}

#[test]
fn a_commit_that_lacks_an_output_is_rejected() {
    let sandbox = create_checked_project(CONFIG);
    write_rule(&sandbox, "new rule", "New.");
    sandbox.run_ok("git add app/.stdai");
    // An idle apply writes the stat cache, from which the hook's plan then comes.
    sandbox.run_ok("ruleform -C app apply --yes");
    sandbox.run_ok("ruleform -C app plan --check");
    assert_rejected(&sandbox, "git commit -m x", "the commit lacks .claude/rules/new");

    write_rule(&sandbox, "old", "Changed.");
    let stale = "the staged .claude/rules/old.md does not match";
    assert_rejected(&sandbox, "git commit -m x app/.stdai/standards", stale);

    write_rule(&sandbox, "old", "Changed again.");
    sandbox.run_ok("git add app/.stdai/standards app/.claude");
    assert_rejected(&sandbox, "git commit -m x", "the staged .stdai/outputs.lock does not match");

    write_rule(&sandbox, "third", "Third.");
    sandbox.run_ok("git add app/.stdai");
    assert_rejected(&sandbox, "git commit -am x", "the commit lacks .claude/rules/third.md");

    sandbox.run_ok("git rm -q app/.stdai/standards/rules/third.md");
    sandbox.run_ok("ruleform -C app apply --yes");
    sandbox.run_ok("git add app/.stdai");
    assert_rejected(
        &sandbox,
        "git commit -m x",
        "the staged .claude/rules/third.md does not match",
    );
}

#[test]
fn a_consistent_commit_passes_whatever_is_unstaged() {
    for config in [CONFIG.to_owned(), format!("gitignore = \"generated\"\n{CONFIG}")] {
        let sandbox = create_checked_project(&config);
        write_rule(&sandbox, "old", "Staged.");
        sandbox.run_ok("git add -A");
        sandbox.write("app/.stdai/local/root.md", "Personal text.\n");
        write_rule(&sandbox, "later", "Not staged.");
        sandbox.run_ok("git add --intent-to-add app/.stdai/standards");
        let servers = r#"{"mcpServers": {"own": {"command": "own"},"#;
        let shared = fs::read_to_string(sandbox.path("app/.mcp.json")).unwrap();
        sandbox.write("app/.mcp.json", servers.to_owned() + shared.splitn(3, '{').last().unwrap());
        sandbox.run_ok("git commit -qm First");
        sandbox.write("app/unrelated.c", "int a;\n");
        sandbox.run_ok("git add app/unrelated.c");
        sandbox.run_ok("git commit -qm Unrelated");
    }
}

#[test]
fn a_manual_pre_commit_run_checks_the_index_only_if_sources_are_staged() {
    let sandbox = create_checked_project(CONFIG);
    let passes_check = |variables: &[(&str, &str)]| {
        let mut command = sandbox.build_command("ruleform");
        command.args(["-C", "app", "plan", "--check"]).envs(variables.iter().copied());
        command.output().unwrap().status.success()
    };
    write_rule(&sandbox, "new", "New.");
    assert!(passes_check(&[("PRE_COMMIT", "1")]));
    sandbox.run_ok("git add app/.stdai");
    assert!(!passes_check(&[("PRE_COMMIT", "1")]));
    assert!(passes_check(&[("PRE_COMMIT", "1"), ("PRE_COMMIT_TO_REF", "HEAD")]));
}

/// pre-commit runs its hooks with the unstaged changes of tracked files stashed.
#[test]
fn an_output_whose_change_is_stashed_is_no_hand_edit() {
    let sandbox = create_checked_project(CONFIG);
    let script = "git diff > .git/unstaged.patch; git checkout -q -- .
        ruleform -C app plan --check --quiet; status=$?
        git apply --allow-empty .git/unstaged.patch; exit $status";
    install_hook(&sandbox, script);
    write_rule(&sandbox, "old", "Changed.");
    sandbox.run_ok("git add app/.stdai");
    assert!(!sandbox.run("git commit -m x").stderr.contains("adopt"));
    assert_rejected(&sandbox, "git commit -m x", "the staged .claude/rules/old.md does not match");

    fs::remove_file(sandbox.path("app/.stdai/standards/rules/old.md")).unwrap();
    sandbox.run_ok("ruleform -C app apply --yes");
    sandbox.run_ok("git add app/.stdai");
    assert_rejected(&sandbox, "git commit -m x", "the staged .claude/rules/old.md does not match");
}
