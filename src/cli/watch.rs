//! Waits for a change to an input of the project's load, and debounces the events.

mod inputs;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant, SystemTime};
use std::{io, thread};

use camino::Utf8Path;
use notify::{Event, EventKind, RecommendedWatcher, RecursiveMode, Watcher as _};

use self::inputs::Inputs;
use crate::base::error::Result;
use crate::system::git::Git;
use crate::system::recorder::Access;

/// An editor's save is several events, and the file may be absent between them.
const DEBOUNCE_INTERVAL: Duration = Duration::from_millis(25);
/// The maximum lag of a file's mtime behind the system clock.
const CLOCK_TICK: Duration = Duration::from_millis(10);
const DEBOUNCE_TIMEOUT: Duration = Duration::from_secs(1);
/// Name prefixes of the files that ruleform writes in `.stdai/`.
const NON_SOURCE_PREFIXES: [&str; 4] = ["state", "outputs.lock", "cache", "."];

pub struct Watcher {
    watcher: RecommendedWatcher,
    events: Receiver<notify::Result<Event>>,
    /// `.stdai/`, which is watched recursively.
    source_directory: PathBuf,
    inputs: Inputs,
    /// The directories that are watched for `inputs`.
    input_directories: BTreeSet<PathBuf>,
    accesses: (Sender<Access>, Receiver<Access>),
    iteration_start: SystemTime,
    git_directory: Option<PathBuf>,
}

impl Watcher {
    pub fn new(root: &Utf8Path) -> Result<Self> {
        let (sender, events) = mpsc::channel();
        let watcher = notify::recommended_watcher(move |event: notify::Result<Event>| {
            // Reading the sources causes access events.
            if !matches!(event, Ok(Event { kind: EventKind::Access(_), .. })) {
                let _ = sender.send(event);
            }
        });
        let git_directory = Git::new(root).read_line(&["rev-parse", "--absolute-git-dir"]).ok();
        let watcher = Self {
            watcher: watcher.map_err(io::Error::other)?,
            events,
            source_directory: root.canonicalize()?.join(crate::base::layout::ROOT_DIRECTORY),
            inputs: Inputs::default(),
            input_directories: BTreeSet::new(),
            accesses: mpsc::channel(),
            iteration_start: SystemTime::now(),
            git_directory: git_directory.map(Into::into),
        };
        Ok(watcher)
    }

    /// Receives each path that a load reads.
    pub fn get_listener(&self) -> Sender<Access> {
        self.accesses.0.clone()
    }

    /// Watches what was read since the last call, whether or not the load succeeded. Returns
    /// whether any of it changed before it was watched, so that the load must be repeated.
    pub fn watch_inputs(&mut self) -> Result<bool> {
        let inputs = Inputs::from_accesses(self.accesses.1.try_iter());
        // A run that failed before its load tells nothing about the inputs.
        if !inputs.is_empty() {
            self.inputs = inputs;
        }
        let root = self.source_directory.parent().unwrap_or(&self.source_directory);
        let mut directories = self.inputs.list_directories();
        directories.insert(root);
        directories.extend(self.source_directory.is_dir().then_some(&*self.source_directory));
        directories.retain(|directory| !self.input_directories.contains(*directory));
        for directory in &directories {
            let mode = match directory.strip_prefix(&self.source_directory) {
                Ok(rest) if rest == Path::new("") => RecursiveMode::Recursive,
                Ok(_) => continue,
                Err(_) => RecursiveMode::NonRecursive,
            };
            // Outside the project, a directory may be searchable and yet not readable.
            if let Err(error) = self.watcher.watch(directory, mode)
                && directory.is_dir()
                && (directory.starts_with(root) || directory.read_dir().is_ok())
            {
                return Err(io::Error::other(error).into());
            }
        }
        self.input_directories.extend(directories.iter().map(|directory| directory.to_path_buf()));
        let start = std::mem::replace(&mut self.iteration_start, SystemTime::now());
        Ok(self.inputs.has_changed_since(&directories, start - CLOCK_TICK))
    }

    /// Returns after the next change. Calls `on_git_busy` if a git operation delays that beyond
    /// [`DEBOUNCE_TIMEOUT`].
    pub fn wait_for_change(&mut self, on_git_busy: impl FnOnce()) -> Result<()> {
        let mut changed = Vec::new();
        while changed.is_empty() {
            changed = self.list_changed_sources(self.events.recv().map_err(io::Error::other)?);
        }
        let (start_time, mut on_git_busy) = (Instant::now(), Some(on_git_busy));
        loop {
            let count = changed.len();
            thread::sleep(DEBOUNCE_INTERVAL);
            changed
                .extend(self.events.try_iter().flat_map(|event| self.list_changed_sources(event)));
            let is_overdue = start_time.elapsed() > DEBOUNCE_TIMEOUT;
            if self.is_git_busy() {
                if let Some(callback) = on_git_busy.take_if(|_| is_overdue) {
                    callback();
                }
            } else if changed.len() == count || is_overdue {
                break;
            }
        }
        // A directory that was replaced has lost its subscription.
        self.input_directories
            .retain(|directory| !changed.iter().any(|path| directory.starts_with(path)));
        self.iteration_start = SystemTime::now();
        Ok(())
    }

    fn list_changed_sources(&self, event: notify::Result<Event>) -> Vec<PathBuf> {
        let is_source = |path: &Path| {
            let name = path.strip_prefix(&self.source_directory).ok().and_then(Path::to_str);
            name.is_some_and(|name| {
                !NON_SOURCE_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            })
        };
        match event {
            Ok(event) if !event.need_rescan() => {
                let is_relevant =
                    |path: &&PathBuf| is_source(path) || self.inputs.is_affected(path, event.kind);
                event.paths.iter().filter(is_relevant).cloned().collect()
            }
            // Events were lost, so any file may have changed. The empty path is a prefix of every
            // path.
            _ => vec![PathBuf::new()],
        }
    }

    /// Writing outputs in the middle of a checkout or rebase would make git stop.
    fn is_git_busy(&self) -> bool {
        let markers = ["index.lock", "rebase-merge", "rebase-apply"];
        self.git_directory
            .as_ref()
            .is_some_and(|git| markers.iter().any(|marker| git.join(marker).exists()))
    }
}
