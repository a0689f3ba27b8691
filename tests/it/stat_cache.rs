//! After each kind of change, the stat cache gives the result that reading every file gives.
#![cfg(unix)]

use std::fs;
use std::time::Duration;

use crate::sandbox::Sandbox;

const CACHE: &str = ".stdai/state/stat-cache";
const PLAN: &str = "ruleform plan --check --json";
const SETUP: &str = r#"
git init -q
mkdir -p .stdai/standards/rules .stdai/standards/skills/s docs ../org-1/standards ../home/dotfiles
printf '[targets.codex]\n[sources.org]\npath = "../org"\n' > .stdai/config.toml
printf '[languages.go]\nguidelines = "docs/go.md"\n' >> .stdai/config.toml
echo 'Root. See @../../docs/guide.md' > .stdai/standards/root.md
echo 'Rule.' > .stdai/standards/rules/a.md
echo 'Forced.' > .stdai/standards/rules/forced.md
printf -- '---\ndescription: S\n---\nRun it.\n' > .stdai/standards/skills/s/SKILL.md
echo true > .stdai/standards/skills/s/run.sh
echo 'Linked.' > docs/linked.md
echo 'Guide.' > docs/guide.md
echo 'Org.' > ../org-1/standards/org.md
echo forced.md > .gitignore
git add --force .stdai/standards/rules/forced.md
ln -s ../../../docs/linked.md .stdai/standards/rules/linked.md
ln -s org-1 ../org
ln -s notes/override.md AGENTS.override.md
touch ../home/dotfiles/gitconfig
ln -s dotfiles/gitconfig ../home/.gitconfig
"#;

fn run_shell(sandbox: &Sandbox, script: &str) {
    assert!(
        sandbox.build_command("sh").args(["-ec", script]).status().unwrap().success(),
        "{script}"
    );
}

fn create_cached_project(setup: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    run_shell(&sandbox, setup);
    // A file that is as recent as the run is never cached.
    std::thread::sleep(Duration::from_millis(25));
    sandbox.run_ok("ruleform apply --yes");
    sandbox
}

fn run_plan(sandbox: &Sandbox) -> (Option<i32>, String, String) {
    let run = sandbox.run(PLAN);
    (run.status, run.stdout, run.stderr)
}

#[test]
fn a_cached_plan_equals_an_uncached_one_after_each_change() {
    for change in [
        "echo New > docs/linked.md",
        "echo '## New' > docs/go.md",
        "rm docs/guide.md",
        "mkdir notes; echo Override > notes/override.md",
        "echo New > ../org/standards/org.md",
        "echo New > ../org/standards/new.md",
        "cp -R ../org-1 ../org-2; echo New > ../org-2/standards/org.md; rm ../org; ln -s org-2 ../org",
        "echo a.md >> .gitignore",
        "echo run.sh > .stdai/standards/skills/.gitignore",
        "echo /standards/rules/a.md >> .stdai/.gitignore",
        "echo '*.md' > docs/.gitignore",
        "echo a.md >> .git/info/exclude",
        "mkdir -p ~/.config/git; echo a.md > ~/.config/git/ignore",
        "echo a.md > ~/list; printf '[core]\nexcludesFile = ~/list\n' > ~/dotfiles/gitconfig",
        "echo a.md > ~/list; git config core.excludesFile ~/list",
        "git rm -q --cached .stdai/standards/rules/forced.md",
    ] {
        let sandbox = create_cached_project(SETUP);
        assert!(!fs::read(sandbox.path(CACHE)).unwrap().is_empty(), "no cache before `{change}`");
        let before = run_plan(&sandbox);
        run_shell(&sandbox, change);
        let cached = run_plan(&sandbox);
        fs::remove_file(sandbox.path(CACHE)).unwrap();
        let uncached = run_plan(&sandbox);
        assert_ne!(uncached, before, "`{change}` has no effect");
        assert_eq!(cached, uncached, "after `{change}`");
    }
}

#[test]
fn the_cache_is_keyed_on_the_variables_that_select_git_settings() {
    let sandbox =
        create_cached_project(&format!("{SETUP}mkdir -p ~/x/git; echo a.md > ~/x/git/ignore"));
    sandbox.run_ok(PLAN);
    let mut command = sandbox.build_command("ruleform");
    command.args(["plan", "--check"]).env("XDG_CONFIG_HOME", sandbox.home().join("x"));
    assert_eq!(command.output().unwrap().status.code(), Some(1));
}

#[test]
fn a_mention_of_a_new_output_is_not_cached() {
    let sandbox = create_cached_project(
        "mkdir -p .stdai/standards/rules; echo '[targets.claude-code]' > .stdai/config.toml
         echo Root. > .stdai/standards/root.md; echo 'See @CLAUDE.md' > .stdai/standards/rules/a.md",
    );
    let cached = run_plan(&sandbox);
    drop(fs::remove_file(sandbox.path(CACHE)));
    assert_eq!(cached, run_plan(&sandbox));
}

#[test]
fn an_ordinary_checkout_is_planned_without_git() {
    let sandbox = create_cached_project(&format!(
        "{SETUP}git rm -qf .stdai/standards/rules/forced.md; echo .DS_Store >> .gitignore
         touch .stdai/standards/.DS_Store"
    ));
    fs::remove_file(sandbox.path(CACHE)).unwrap();
    let run = sandbox
        .build_command("ruleform")
        .args(["plan", "--check"])
        .env("PATH", "")
        .output()
        .unwrap();
    assert!(run.status.success() && run.stderr.is_empty(), "{run:?}");
}
