//! Getting staged files and changed directories onto the disk.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use rayon::prelude::*;

/// Flushes wait on the disk and not on a core, so they gain from more threads than there are cores.
const THREADS: usize = 8;
/// From this many paths, one flush of their file system beats one for each, although it also
/// waits for other programs' writes.
#[cfg(target_os = "linux")]
const MIN_SYNCFS_COUNT: usize = 100;

/// Flushes files, or directories where the system can open one.
pub fn flush_paths(paths: &[PathBuf]) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    if paths.len() >= MIN_SYNCFS_COUNT {
        return flush_file_systems(paths);
    }
    // Windows flushes only what is open for writing.
    let flush = |path| File::options().read(true).write(cfg!(windows)).open(path)?.sync_all();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(paths.len().clamp(1, THREADS));
    pool.build().map_err(io::Error::other)?.install(|| paths.par_iter().try_for_each(flush))
}

#[cfg(target_os = "linux")]
fn flush_file_systems(paths: &[PathBuf]) -> io::Result<()> {
    use std::os::unix::fs::MetadataExt;
    let mut flushed = std::collections::HashSet::new();
    for path in paths {
        if flushed.insert(path.metadata()?.dev()) {
            rustix::fs::syncfs(File::open(path)?)?;
        }
    }
    Ok(())
}
