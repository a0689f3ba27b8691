//! Runs another program to its end, with input, captured output and a time-out.

use std::io::{self, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use crate::base::diagnostic::{Diagnostic, DiagnosticCode};
use crate::base::error::Error;

/// How often to look at a program that has closed its output and still runs.
const POLL: Duration = Duration::from_micros(200);

/// A call that has not run yet. It has no `Debug`, since its environment may hold a token.
pub struct Call {
    command: Command,
    name: String,
    input: Vec<u8>,
    timeout: Duration,
}

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error("a program could not be run: {0}")]
    Unavailable(#[from] io::Error),
    #[error("`{name}` failed: {stderr}")]
    Failed { name: String, status: Option<i32>, stderr: String },
    #[error("`{name}` did not finish within {seconds} seconds")]
    TimedOut { name: String, seconds: u64 },
}

impl Call {
    /// `name` is what messages call it.
    pub fn new(command: Command, name: String) -> Self {
        Self { command, name, input: Vec::new(), timeout: Duration::MAX }
    }

    #[must_use]
    pub fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.input = bytes.into();
        self
    }

    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Sets a variable for the program, or with `None` removes it.
    #[must_use]
    pub fn env(mut self, name: &str, value: Option<&str>) -> Self {
        match value {
            Some(value) => self.command.env(name, value),
            None => self.command.env_remove(name),
        };
        self
    }

    /// As `run`, but a time-out, or our own end, also ends whatever the program started.
    /// It cannot read the terminal.
    pub fn run_as_group(mut self) -> Result<Vec<u8>, CallError> {
        let Some(mut guard) = spawn_group_leader(&mut self.command)? else { return self.run() };
        let result = self.run();
        if !matches!(result, Err(CallError::TimedOut { .. })) {
            guard.kill()?;
        }
        guard.wait()?;
        result
    }

    /// Its output. Any exit status but 0 is an error.
    pub fn run(self) -> Result<Vec<u8>, CallError> {
        let Self { mut command, name, input, timeout } = self;
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child =
            command.spawn().map_err(|e| io::Error::new(e.kind(), format!("{name}: {e}")))?;
        // Each pipe has a thread, since the program blocks on whichever one is full.
        if let Some(mut stdin) = child.stdin.take().filter(|_| !input.is_empty()) {
            thread::spawn(move || stdin.write_all(&input));
        }
        let (stdout, stderr) =
            (spawn_reader(child.stdout.take()), spawn_reader(child.stderr.take()));
        let start = Instant::now();
        let left = || timeout.saturating_sub(start.elapsed());
        let stdout = stdout.recv_timeout(timeout);
        while child.try_wait()?.is_none() && !left().is_zero() {
            thread::sleep(POLL.max(start.elapsed() / 100));
        }
        let (Ok(stdout), Some(status)) = (stdout, child.try_wait()?) else {
            child.kill()?;
            child.wait()?;
            return Err(CallError::TimedOut { name, seconds: timeout.as_secs() });
        };
        if status.success() {
            return Ok(stdout?);
        }
        let stderr = stderr.recv_timeout(left()).ok().and_then(Result::ok).unwrap_or_default();
        let stderr = match String::from_utf8_lossy(&stderr).trim() {
            "" => status.to_string(),
            message => message.to_owned(),
        };
        Err(CallError::Failed { name, status: status.code(), stderr })
    }
}

/// Puts `command` in a process group whose leader kills it once the leader's stdin closes.
/// Ctrl-C does not reach another group, but it ends us, which closes that pipe.
#[cfg(unix)]
fn spawn_group_leader(command: &mut Command) -> io::Result<Option<Child>> {
    use std::os::unix::process::CommandExt;
    let mut leader = Command::new("sh");
    leader.args(["-c", "trap '' HUP TTIN TTOU; read -r line; kill -s KILL 0"]).process_group(0);
    let leader =
        leader.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    command.process_group(leader.id().cast_signed());
    Ok(Some(leader))
}

#[cfg(not(unix))]
fn spawn_group_leader(_: &mut Command) -> io::Result<Option<Child>> {
    Ok(None)
}

fn spawn_reader(pipe: Option<impl Read + Send + 'static>) -> mpsc::Receiver<io::Result<Vec<u8>>> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut bytes = Vec::new();
        let read = pipe.map_or(Ok(0), |mut pipe| pipe.read_to_end(&mut bytes));
        sender.send(read.map(|_| bytes))
    });
    receiver
}

impl From<CallError> for Error {
    fn from(error: CallError) -> Self {
        Diagnostic::error(DiagnosticCode::ProgramFailed, error.to_string()).into()
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    fn shell(script: &str) -> Call {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        Call::new(command, "sh".into()).timeout(Duration::from_millis(100))
    }

    #[test]
    fn closing_the_output_does_not_escape_the_time_out() {
        assert!(matches!(shell("exec sleep 9 >&-").run(), Err(CallError::TimedOut { .. })));
    }

    #[test]
    fn a_time_out_ends_the_children_too() {
        let directory = tempfile::tempdir().unwrap();
        let pipe = directory.path().join("pipe");
        assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
        let call = shell(r#"(sleep 9; echo survived) > "$PIPE" & wait"#).env("PIPE", pipe.to_str());
        let heard = thread::spawn(move || std::fs::read_to_string(pipe).unwrap());
        let result = call.timeout(Duration::from_secs(1)).run_as_group();
        assert!(matches!(result, Err(CallError::TimedOut { .. })));
        assert_eq!(heard.join().unwrap(), "");
    }
}
