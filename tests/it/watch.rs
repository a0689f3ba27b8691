//! `apply --watch`, against saves, renames, broken sources and git.

use std::fs;
use std::process::{Child, Stdio};
use std::thread::sleep;
use std::time::Duration;

use crate::sandbox::Sandbox;

const ROOT: &str = ".stdai/standards/root.md";

struct WatchProcess {
    child: Child,
    sandbox: Sandbox,
}

impl WatchProcess {
    fn start() -> Self {
        let sandbox = Sandbox::new();
        sandbox.write(".stdai/config.toml", "[targets.codex]\n");
        sandbox.write(".gitignore", "AGENTS.md\noutputs.lock\n");
        sandbox.write(ROOT, "first\n");
        sandbox.run_ok("git init");
        let log = fs::File::create(sandbox.home().join("log")).unwrap();
        let mut command = sandbox.build_command("ruleform");
        command
            .args(["apply", "--watch"])
            .stdout(Stdio::from(log.try_clone().unwrap()))
            .stderr(log);
        let watcher = Self { child: command.spawn().unwrap(), sandbox };
        watcher.wait_for_text("../home/log", "Watching");
        watcher
    }

    /// Polls until the file at `path` contains `text`. The timeout only prevents a hang.
    #[track_caller]
    fn wait_for_text(&self, path: &str, text: &str) {
        let read = |path| fs::read_to_string(self.sandbox.path(path)).unwrap_or_default();
        let has_appeared = (0..3000).any(|_| {
            sleep(Duration::from_millis(10));
            read(path).contains(text)
        });
        assert!(has_appeared, "{path} never contained {text:?}\n{}", read("../home/log"));
    }
}

impl Drop for WatchProcess {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

#[test]
fn watch_applies_saves_renames_and_new_directories_after_an_invalid_source() {
    let watcher = WatchProcess::start();
    let sandbox = &watcher.sandbox;
    sandbox.write(ROOT, "---\nbroken\n");
    watcher.wait_for_text("../home/log", "error[");
    watcher.wait_for_text("AGENTS.md", "first");
    sandbox.write("saved", "second\n");
    fs::rename(sandbox.path("saved"), sandbox.path(ROOT)).unwrap();
    watcher.wait_for_text("AGENTS.md", "second");
    for text in ["third", "fourth"] {
        sandbox.write(".stdai/standards/rules/deep/new.md", text);
        watcher.wait_for_text("AGENTS.md", text);
    }
}

#[test]
fn watch_applies_a_branch_switch_and_a_replaced_directory() {
    let watcher = WatchProcess::start();
    let sandbox = &watcher.sandbox;
    for line in ["git add -A", "git commit -m first", "git switch -c other"] {
        sandbox.run_ok(line);
    }
    sandbox.write(ROOT, "second\n");
    watcher.wait_for_text("AGENTS.md", "second");
    sandbox.run_ok("git commit -am second");
    sandbox.run_ok("git switch main");
    watcher.wait_for_text("AGENTS.md", "first");
    // Windows refuses to rename a directory that is being watched.
    if cfg!(unix) {
        fs::rename(sandbox.path(".stdai"), sandbox.path("away")).unwrap();
        watcher.wait_for_text("../home/log", "no-project");
        fs::rename(sandbox.path("away"), sandbox.path(".stdai")).unwrap();
    }
    for text in ["third", "fourth"] {
        sandbox.write(ROOT, text);
        watcher.wait_for_text("AGENTS.md", text);
    }
}

#[test]
fn watch_never_overwrites_a_hand_edit() {
    let watcher = WatchProcess::start();
    watcher.sandbox.write("AGENTS.md", "mine\n");
    watcher.sandbox.write(ROOT, "second\n");
    watcher.wait_for_text("../home/log", "edited by hand");
    watcher.wait_for_text("AGENTS.md", "mine");
    assert_eq!(watcher.sandbox.run("ruleform apply --watch --force").status, Some(2));
}

#[test]
fn watch_tracks_every_file_that_the_load_read() {
    let watcher = WatchProcess::start();
    let sandbox = &watcher.sandbox;
    let config = "[targets.codex]\n[sources.org]\npath = '../org'\n\
                  [languages.go]\nguidelines = 'docs/style/go.md'\n";
    sandbox.write(".stdai/config.toml", config);
    // The load fails, since the `path` source does not exist yet.
    watcher.wait_for_text("../home/log", "source-unavailable");
    for text in ["org one", "org two"] {
        sandbox.write("../org/standards/rules/shared.md", text);
        watcher.wait_for_text("AGENTS.md", text);
    }
    sandbox.write("../org/standards/rules/second.md", "org three");
    watcher.wait_for_text("AGENTS.md", "org three");
    sandbox.write("docs/style/go.md", "## Team\n\nteam text\n");
    watcher.wait_for_text(".stdai/outputs.lock", "docs/style/go.md");
    sandbox.write(".git/info/exclude", "root.md\n");
    watcher.wait_for_text("../home/log", "root.md is skipped");
}
