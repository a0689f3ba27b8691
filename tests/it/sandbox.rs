//! A temporary project, and the binary run in it with a clean environment.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

/// `project/` beside an empty `home/`.
pub struct Sandbox {
    _guard: TempDir,
    base_directory: PathBuf,
}

#[derive(Debug, Default)]
pub struct Run {
    /// `None` if a signal ended it.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        let guard = TempDir::new().unwrap();
        let base_directory =
            if cfg!(windows) { guard.path().into() } else { guard.path().canonicalize().unwrap() };
        let sandbox = Self { _guard: guard, base_directory };
        fs::create_dir(sandbox.root()).unwrap();
        fs::create_dir(sandbox.home()).unwrap();
        sandbox
    }

    pub fn root(&self) -> PathBuf {
        self.base_directory.join("project")
    }

    pub fn home(&self) -> PathBuf {
        self.base_directory.join("home")
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.root().join(path)
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Every file below `directory` except `.git`, keyed by relative path, with its bytes.
    pub fn read_files(&self, directory: impl AsRef<Path>) -> BTreeMap<PathBuf, Vec<u8>> {
        let base_directory = self.path(directory);
        let mut walk = ignore::WalkBuilder::new(&base_directory);
        let entries =
            walk.standard_filters(false).filter_entry(|entry| entry.file_name() != ".git").build();
        let files = entries.map(|entry| entry.unwrap().into_path()).filter(|path| path.is_file());
        files
            .map(|path| {
                (path.strip_prefix(&base_directory).unwrap().into(), fs::read(&path).unwrap())
            })
            .collect()
    }

    /// `ruleform`, or a program on the `PATH`, set to run in the project.
    pub fn build_command(&self, program: &str) -> Command {
        let is_ruleform = program == "ruleform";
        let mut command =
            Command::new(if is_ruleform { env!("CARGO_BIN_EXE_ruleform") } else { program });
        let inherited =
            ["PATH", "SYSTEMROOT", "TEMP"].map(|name| Some((name, std::env::var_os(name)?)));
        command.current_dir(self.root()).stdin(Stdio::null()).env_clear();
        command.envs(inherited.into_iter().flatten());
        command.env("HOME", self.home()).env("USERPROFILE", self.home());
        command
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_CEILING_DIRECTORIES", &self.base_directory);
        for role in ["AUTHOR", "COMMITTER"] {
            command.env(format!("GIT_{role}_NAME"), "test");
            command.env(format!("GIT_{role}_EMAIL"), "test@example.com");
        }
        command.env("GIT_CONFIG_COUNT", "1");
        command.env("GIT_CONFIG_KEY_0", "init.defaultBranch").env("GIT_CONFIG_VALUE_0", "main");
        command
    }

    /// Runs a line such as `ruleform apply --yes` or `git init`, split as a shell would.
    pub fn run(&self, line: &str) -> Run {
        let words = shlex::split(line).unwrap();
        self.build_command(&words[0]).args(&words[1..]).output().unwrap().into()
    }

    /// As [`Self::run`], with step `step` of the write failing according to `failure_mode`: `kill`, `full` or `denied`.
    pub fn run_failing(&self, line: &str, step: usize, failure_mode: &str) -> Run {
        let words = shlex::split(line).unwrap();
        let mut command = self.build_command(&words[0]);
        command.args(&words[1..]).env("RULEFORM_FAIL_AT", format!("{step}:{failure_mode}"));
        command.output().unwrap().into()
    }

    /// A new sandbox with a copy of the project's files, without `.git`.
    pub fn duplicate(&self) -> Self {
        let copy = Self::new();
        self.read_files("").into_iter().for_each(|(path, bytes)| copy.write(path, bytes));
        copy
    }

    /// As [`Self::run`], for a line that must succeed. Returns its stdout.
    #[track_caller]
    pub fn run_ok(&self, line: &str) -> String {
        let run = self.run(line);
        assert_eq!(run.status, Some(0), "{line}\n{}{}", run.stdout, run.stderr);
        run.stdout
    }
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            status: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}
