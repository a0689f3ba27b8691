//! Runs someone else's program where it can reach nothing: new network, mount and process
//! namespaces, an empty environment, a temporary home and a copy of the project.
//!
//! This executable starts itself again as the namespaces' first process, so the mock model shares
//! the program's loopback and everything ends when it does.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use fs_err as fs;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::model::{MockModel, ToolCall};
use crate::{Fallible, run_checked, server};

const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin";
const RUN_TIMEOUT_SECONDS: &str = "180";
/// Masked by empty directories: homes, local sockets and the clients' machine-wide settings.
const MASKED_DIRECTORIES: [&str; 8] = [
    "/root",
    "/home",
    "/run",
    "/etc/claude-code",
    "/etc/codex",
    "/etc/gemini-cli",
    "/etc/opencode",
    "/etc/qwen-code",
];

/// `<url>`, `<project>` and `<home>` in any of its text are filled in.
#[derive(Default, Serialize, Deserialize)]
pub struct Job {
    /// The directory that contains `node_modules/`.
    pub install: PathBuf,
    pub program: String,
    /// The arguments of each run, in order.
    pub runs: Vec<Vec<String>>,
    pub environment: BTreeMap<String, String>,
    pub home: BTreeMap<String, String>,
    /// The model's first answer.
    pub call: Option<ToolCall>,
    /// What the model says in place of "done".
    pub answer: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Outcome {
    pub succeeded: bool,
    pub output: String,
    /// The text of each request that the model received in the conversation.
    pub turns: Vec<String>,
    pub servers: Vec<server::Start>,
}

impl Outcome {
    /// The conversation at its start and at its end.
    pub fn get_first_and_last_turn(&self) -> (&str, &str) {
        (&self.turns[0], &self.turns[self.turns.len() - 1])
    }
}

impl Job {
    /// Also returns the scratch directory, whose `project/` is the copy as the program left it.
    pub fn run(&self, project: &Path) -> Fallible<(Outcome, TempDir)> {
        let scratch = TempDir::with_prefix_in("ruleform-client-", "/tmp")?;
        let resolve_path = |name| scratch.path().join(name);
        for directory in ["bin", "home", "install", "node", "tmp"] {
            fs::create_dir(resolve_path(directory))?;
        }
        run_checked(Command::new("cp").arg("-R").arg(project).arg(resolve_path("project")))?;
        fs::copy(env::current_exe()?, resolve_path("bin").join(server::PROGRAM))?;
        fs::write(resolve_path("job.json"), serde_json::to_vec(&(self, find_node_prefix()?))?)?;

        let mut unshare = Command::new("unshare");
        unshare.args(["--map-root-user", "--net", "--mount", "--pid", "--fork", "--kill-child"]);
        unshare.arg("--mount-proc").arg(env::current_exe()?).arg("--jailed").arg(scratch.path());
        let outcome = run_checked(unshare.env_clear().env("PATH", SYSTEM_PATH))
            .map_err(|error| format!("no client runs without isolation: {error}"))?;
        Ok((serde_json::from_str(&outcome)?, scratch))
    }
}

/// The directory above the `bin/` of the Node on the `PATH`.
fn find_node_prefix() -> Fallible<PathBuf> {
    let script = "parseInt(process.versions.node) >= 26 ? process.execPath : ''";
    let node = run_checked(Command::new("node").args(["-p", script]))?;
    let prefix = Path::new(node.trim()).ancestors().nth(2);
    Ok(prefix.ok_or("the clients need Node.js 26 or later on the PATH")?.into())
}

/// The part of [`Job::run`] that runs in the namespaces. Prints the outcome.
pub fn run_inside_jail(scratch: &Path) -> Fallible {
    require_isolation()?;
    let text = fs::read_to_string(scratch.join("job.json"))?;
    let (job, node): (Job, PathBuf) = serde_json::from_str(&text)?;
    set_up_namespaces(scratch, &job.install, &node)?;

    let (project, home) = (scratch.join("project"), scratch.join("home"));
    let expand_paths = |text: &str| {
        text.replace("<project>", &project.to_string_lossy())
            .replace("<home>", &home.to_string_lossy())
    };
    let model = MockModel::start(
        job.call.map(|call| ToolCall { input: expand_paths(&call.input), ..call }),
        job.answer,
    )?;
    let expand_placeholders = |text: &String| expand_paths(text).replace("<url>", &model.url);
    for (path, text) in &job.home {
        crate::write_file(&home.join(path), &expand_placeholders(text))?;
    }

    let mut succeeded = true;
    let log = std::fs::File::create(scratch.join("output"))?;
    for arguments in &job.runs {
        let mut command = Command::new("timeout");
        command.args(["--kill-after=2", RUN_TIMEOUT_SECONDS]);
        command.arg(scratch.join("install/node_modules").join(&job.program));
        command.args(arguments.iter().map(expand_placeholders)).current_dir(&project);
        command.env_clear().envs(build_base_environment(scratch));
        command
            .envs(job.environment.iter().map(|(name, value)| (name, expand_placeholders(value))));
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?);
        succeeded &= command.status()?.success();
    }
    let output = String::from_utf8_lossy(&fs::read(scratch.join("output"))?).into_owned();
    let servers = server::read_starts(&scratch.join("bin"))?;
    let outcome = Outcome { succeeded, output, turns: model.get_turns(), servers };
    Ok(serde_json::to_writer(std::io::stdout(), &outcome)?)
}

fn require_isolation() -> Fallible {
    let devices = fs::read_to_string("/proc/net/dev")?;
    let names = devices.lines().filter_map(|line| Some(line.split_once(':')?.0.trim()));
    if std::process::id() != 1 || names.ne(["lo"]) {
        return Err("this is not a new namespace with loopback alone".into());
    }
    Ok(())
}

fn set_up_namespaces(scratch: &Path, install: &Path, node: &Path) -> Fallible {
    run_checked(Command::new("ip").args(["link", "set", "lo", "up"]))?;
    run_checked(Command::new("git").args(["init", "--quiet"]).arg(scratch.join("project")))?;
    for (from, to) in [(install, "install"), (node, "node")] {
        run_checked(Command::new("mount").args(["-n", "--rbind"]).arg(from).arg(scratch.join(to)))?;
    }
    for directory in
        MASKED_DIRECTORIES.into_iter().filter(|directory| Path::new(directory).is_dir())
    {
        run_checked(Command::new("mount").args(["-n", "-t", "tmpfs", "none", directory]))?;
    }
    Ok(())
}

fn build_base_environment(scratch: &Path) -> impl Iterator<Item = (&str, String)> {
    let root = scratch.display();
    let path_variables = [
        ("PATH", format!("{root}/bin:{root}/node/bin:{SYSTEM_PATH}")),
        ("HOME", format!("{root}/home")),
        ("PWD", format!("{root}/project")),
        ("TMPDIR", format!("{root}/tmp")),
    ];
    let fixed = [
        ("SHELL", "/bin/bash"),
        ("LANG", "C.UTF-8"),
        ("TERM", "dumb"),
        ("NO_COLOR", "1"),
        ("DO_NOT_TRACK", "1"),
        (server::VARIABLE, server::VALUE),
    ];
    path_variables.into_iter().chain(fixed.map(|(name, value)| (name, value.to_owned())))
}
