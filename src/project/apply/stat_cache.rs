//! Writes the stat cache after an apply, if every path that the plan depended on has a valid entry.
//!
//! Two writes in one clock tick have equal `ctime`. So a path that was read must
//! be older than the run, and a path that was written is read back after the next tick.

use std::collections::{BTreeMap, HashSet};
use std::io::Write;
use std::time::{Duration, SystemTime};

use camino::Utf8PathBuf;

use crate::base::layout::ROOT_DIRECTORY;
use crate::base::path::list_ancestors;
use crate::project::plan::{Disk, FileOperation, PathState};
use crate::project::state;
use crate::project::state::stat_cache;
use crate::project::state::stat_cache::{CachedPlan, StatEntry, Version};
use crate::system::recorder::{AccessKind, AccessLog};

/// The longest tick of a kernel's clock for file times.
const TICK: Duration = Duration::from_millis(10);

/// `None` if no stat cache was written, which only makes the next run slower.
/// `ignore_files` are those that the run wrote outside its steps.
pub fn write_stat_cache(
    disk: &Disk,
    steps: &[FileOperation],
    ignore_files: &[Utf8PathBuf],
    settled: &CachedPlan,
    access_log: &AccessLog,
) -> Option<()> {
    let root = disk.root();
    let ignore_files =
        ignore_files.iter().map(|path| path.strip_prefix(root).unwrap_or(path).as_str());
    let touched = steps.iter().map(|step| step.path.as_str());
    let mut touched: HashSet<_> =
        touched.flat_map(|path| list_ancestors(path).chain([path])).collect();
    // The next plan would ask of each new directory whether it has become a submodule.
    let directories = steps.iter().flat_map(|step| list_ancestors(step.path.as_str()));
    let probes: HashSet<_> =
        directories.filter(|f| !f.starts_with('.')).map(|f| format!("{f}/.git")).collect();
    let mut accesses: BTreeMap<_, _> =
        probes.iter().map(|probe| (&**probe, AccessKind::Absent)).collect();
    for (path, seen) in &access_log.accesses {
        let path = path.strip_prefix(root).unwrap_or(path).as_str();
        let known = accesses.entry(path).or_insert(*seen);
        *known = (*seen).min(*known);
    }
    for path in &touched {
        // The next plan would list an agent's new directories. It does not list directories of code.
        let is_listed = path.starts_with('.') && *path != ROOT_DIRECTORY;
        let known = accesses.entry(path).or_insert(AccessKind::Directory);
        *known = if is_listed { AccessKind::Content } else { *known };
    }
    for path in ignore_files.flat_map(|path| list_ancestors(path).chain([path])) {
        // Only if the plan depended on it. A file that was absent now has content that matters.
        if let Some(seen) = accesses.get_mut(path) {
            *seen = if *seen == AccessKind::Absent { AccessKind::Content } else { *seen };
            touched.insert(path);
        }
    }
    accesses.extend(steps.iter().map(|step| (step.path.as_str(), AccessKind::Content)));

    // A torn stat cache fails its own digest, so it needs no atomic write.
    drop(std::fs::remove_file(root.join(stat_cache::PATH)));
    let mut file = state::create_private(&root.join(stat_cache::PATH)).ok()?.into_file();
    let now = wait_for_next_tick(&file)?;
    let recorded_paths: Vec<_> =
        accesses.iter().map(|(path, seen)| (*path, *seen == AccessKind::Content)).collect();
    let marks = stat_cache::stat_paths(root, &recorded_paths)?;
    let is_certain = |((path, seen), mark): ((&&str, &AccessKind), &StatEntry)| match mark.content {
        _ if touched.contains(path) => mark.content.is_none_or(|version| version.changed < now),
        Some(version) => version.changed + TICK < access_log.start_time,
        None => mark.kind == *seen,
    };
    let is_as_written = |step: &FileOperation| match disk.observe(&step.path) {
        Ok(PathState::Node(node)) => {
            node.bytes() == step.after.bytes()
                && node.has_executable_bit(step.after.is_executable())
        }
        _ => false,
    };
    if !accesses.iter().zip(&marks).all(is_certain) || !steps.iter().all(is_as_written) {
        return None;
    }
    file.write_all(stat_cache::format(root, settled, &recorded_paths, &marks)?.as_bytes()).ok()
}

/// A time on the disk's clock that is later than all that has been written, read off a new file.
/// `None` where that clock is coarse or behind the system's, as on some network drives.
fn wait_for_next_tick(file: &std::fs::File) -> Option<SystemTime> {
    let clock = || Some(Version::from_metadata(&file.metadata().ok()?)?.changed);
    let created = clock()?;
    for _ in 0..40 {
        let before = SystemTime::now();
        file.set_modified(before).ok()?;
        match clock()? {
            now if now > created && now + TICK >= before => return Some(now),
            _ => std::thread::sleep(TICK / 20),
        }
    }
    None
}
