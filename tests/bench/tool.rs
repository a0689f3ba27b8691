//! One tool in its own copy of the project, timed as a whole process.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use fs_err as fs;
use tempfile::TempDir;

use crate::Fallible;
use crate::project::Project;
use crate::sources::{self, Files};

/// Each figure is the median of at least `MIN_RUNS` runs, and of more while they are cheap.
const MIN_RUNS: usize = 3;
const MAX_RUNS: usize = 41;
const SAMPLING_TIMEOUT: Duration = Duration::from_secs(4);

pub struct Tool {
    program: PathBuf,
    directory: TempDir,
    /// Every path in the project before the tool first ran.
    sources: Vec<PathBuf>,
}

impl Tool {
    pub fn new(
        program: PathBuf,
        project: &Project,
        format: fn(&Project) -> Files,
    ) -> Fallible<Self> {
        let directory = TempDir::new()?;
        sources::write_project(directory.path(), project, format)?;
        Ok(Self { program, sources: list_paths(directory.path())?, directory })
    }

    pub fn time_command(
        &self,
        arguments: &str,
        prepare: impl Fn() -> Fallible,
    ) -> Fallible<Duration> {
        measure_median(prepare, || {
            run_command(self.build_command(&self.program).args(arguments.split(' ')))
        })
    }

    pub fn time_first_run(&self, arguments: &str) -> Fallible<Duration> {
        self.time_command(arguments, || self.remove_outputs())
    }

    pub fn time_idle_run(&self, arguments: &str) -> Fallible<Duration> {
        self.time_command(arguments, || Ok(()))
    }

    pub fn time_after_edit(&self, arguments: &str, rule: &str) -> Fallible<Duration> {
        self.time_command(arguments, || {
            let mut file = fs::OpenOptions::new().append(true).open(self.resolve_path(rule))?;
            Ok(file.write_all(b"- One more line.\n")?)
        })
    }

    /// The lower bound for a first run: copying the same outputs, and flushing them.
    pub fn time_copy_of_outputs(&self) -> Fallible<Duration> {
        let scratch = TempDir::new()?;
        let (from, to) = (scratch.path().join("from"), scratch.path().join("to"));
        for output in self.list_outputs()?.iter().filter(|path| path.is_file()) {
            let copy = from.join(output.strip_prefix(self.directory.path())?);
            fs::create_dir_all(copy.parent().unwrap_or(&from))?;
            fs::copy(output, copy)?;
        }
        let clear = || {
            fs::create_dir_all(&to)?;
            fs::remove_dir_all(&to)?;
            run_command(&mut Command::new("sync"))
        };
        measure_median(clear, || {
            run_command(Command::new("cp").arg("-r").arg(&from).arg(&to))?;
            run_command(Command::new("sync").arg("--file-system").arg(&to))
        })
    }

    pub fn measure_peak_mebibytes(&self, arguments: &str) -> Fallible<f64> {
        let report = tempfile::NamedTempFile::new()?;
        let mut time = self.build_command(Path::new("/usr/bin/time"));
        time.args(["--format=%M", "--output"]).arg(report.path()).arg(&self.program);
        run_command(time.args(arguments.split(' ')))?;
        Ok(fs::read_to_string(report.path())?.trim().parse::<f64>()? / 1024.0)
    }

    pub fn resolve_path(&self, path: &str) -> PathBuf {
        self.directory.path().join(path)
    }

    pub fn remove_outputs(&self) -> Fallible {
        for path in self.list_outputs()?.iter().rev() {
            match fs::symlink_metadata(path)?.is_dir() {
                true => fs::remove_dir(path)?,
                false => fs::remove_file(path)?,
            }
        }
        // Otherwise the run would pay for flushing these deletions.
        run_command(&mut Command::new("sync"))
    }

    fn list_outputs(&self) -> Fallible<Vec<PathBuf>> {
        let mut paths = list_paths(self.directory.path())?;
        paths.retain(|path| self.sources.binary_search(path).is_err());
        Ok(paths)
    }

    fn build_command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.directory.path());
        command
    }
}

pub fn run_command(command: &mut Command) -> Fallible {
    let output = command.stdin(Stdio::null()).stdout(Stdio::null()).output();
    match output.map_err(|error| format!("cannot start {command:?}: {error}"))? {
        output if output.status.success() => Ok(()),
        output => Err(format!("{command:?}: {}", String::from_utf8_lossy(&output.stderr)).into()),
    }
}

fn measure_median(
    prepare: impl Fn() -> Fallible,
    operation: impl Fn() -> Fallible,
) -> Fallible<Duration> {
    let sampling_start = Instant::now();
    let mut samples = Vec::new();
    while samples.len() < MIN_RUNS
        || (samples.len() < MAX_RUNS && sampling_start.elapsed() < SAMPLING_TIMEOUT)
    {
        prepare()?;
        let start = Instant::now();
        operation()?;
        samples.push(start.elapsed());
    }
    samples.sort();
    Ok(samples[samples.len() / 2])
}

fn list_paths(directory: &Path) -> Fallible<Vec<PathBuf>> {
    let walk = ignore::WalkBuilder::new(directory).standard_filters(false).build();
    let mut paths = walk.map(|entry| Ok(entry?.into_path())).collect::<Fallible<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}
