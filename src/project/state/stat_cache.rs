//! The stat cache: shows from file metadata alone that nothing has changed since the last full apply.
//!
//! It can only conclude that there is nothing to do. If it is absent, damaged or out of date, the
//! run reads every file as usual. It is a cache, so its format has no version.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::time::SystemTime;

use camino::Utf8Path;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::base::path::ProjectPath;
use crate::base::{layout, limits};
use crate::model::output::{Note, TargetName};
use crate::system::recorder::AccessKind;

pub const PATH: &str = layout::STAT_CACHE;
/// Below this many paths, starting threads costs more than they save.
const MIN_PARALLEL_COUNT: usize = 600;

/// The plan of an unchanged project.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CachedPlan {
    pub notes: Vec<Note>,
    pub in_sync: BTreeMap<TargetName, usize>,
    /// The config's `verbose`.
    pub verbose: bool,
    /// Git's ignore rules can change without a recorded path changing, so `apply` checks these anew.
    pub personal_paths: Vec<ProjectPath>,
}

/// A path from the root, and whether its content matters or only its kind.
pub type RecordedPath<'a> = (&'a str, bool);

/// What is at a path, as far as it matters.
#[derive(Clone, Copy, Debug)]
pub struct StatEntry {
    pub kind: AccessKind,
    pub content: Option<Version>,
}

/// No program can change a file and keep these, since the system sets the time.
#[derive(Clone, Copy, Debug)]
pub struct Version {
    pub changed: SystemTime,
    fields: [u64; 4],
}

/// The cached plan, if the metadata of every recorded path is unchanged.
pub fn read(root: &Utf8Path) -> Option<CachedPlan> {
    let path = root.join(PATH);
    let metadata = path.symlink_metadata().ok()?;
    let is_plain = metadata.is_file() && metadata.len() <= limits::STORED_FILE_BYTES as u64;
    let text = is_plain.then(|| std::fs::read_to_string(path).ok())??;
    let (expected, body) = text.split_once('\0')?;
    let mut fields = body.split('\0');
    let settled = fields.next()?;
    let recorded_paths =
        fields.map(|field| field.split_at_checked(1).map(|(c, path)| (path, c == "c")));
    let marks = stat_paths(root, &recorded_paths.collect::<Option<Vec<_>>>()?)?;
    (compute_digest(root, body, &marks)? == expected).then(|| serde_json::from_str(settled).ok())?
}

pub fn format(
    root: &Utf8Path,
    settled: &CachedPlan,
    recorded_paths: &[RecordedPath],
    marks: &[StatEntry],
) -> Option<String> {
    let mut body = serde_json::to_string(settled).ok()?;
    for (path, content) in recorded_paths {
        body.extend([if *content { "\0c" } else { "\0k" }, path]);
    }
    Some(format!("{}\0{body}", compute_digest(root, &body, marks)?))
}

/// `None` if a path cannot be looked at.
pub fn stat_paths(root: &Utf8Path, recorded_paths: &[RecordedPath]) -> Option<Vec<StatEntry>> {
    let mark = |&(path, content): &RecordedPath| match root.join(path).symlink_metadata() {
        Ok(metadata) => Some(StatEntry {
            kind: AccessKind::from_file_type(Some(metadata.file_type())),
            content: if content { Some(Version::from_metadata(&metadata)?) } else { None },
        }),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
            Some(StatEntry { kind: AccessKind::Absent, content: None })
        }
        Err(_) => None,
    };
    if recorded_paths.len() < MIN_PARALLEL_COUNT {
        recorded_paths.iter().map(mark).collect()
    } else {
        recorded_paths.par_iter().map(mark).collect()
    }
}

/// It also covers this program, git's variables and this checkout's state, so a stat cache from elsewhere never matches.
fn compute_digest(root: &Utf8Path, body: &str, marks: &[StatEntry]) -> Option<String> {
    let program = std::env::current_exe().and_then(|path| path.metadata()).ok()?;
    let state = root.join(super::DATABASE).symlink_metadata().ok()?;
    let own = [Version::from_metadata(&program)?, Version::from_metadata(&state)?];
    let mut bytes: Vec<_> = marks.iter().map(|mark| mark.kind as u8).collect();
    for version in own.iter().chain(marks.iter().filter_map(|mark| mark.content.as_ref())) {
        bytes.extend(version.fields.iter().flat_map(|field| field.to_le_bytes()));
    }
    let mut hasher = blake3::Hasher::new();
    hasher.update(root.as_str().as_bytes()).update(body.as_bytes()).update(&bytes);
    hasher.update(crate::system::walk::describe_git_environment().as_bytes());
    Some(hasher.finalize().to_string())
}

impl Version {
    #[cfg(unix)]
    pub fn from_metadata(metadata: &Metadata) -> Option<Self> {
        use std::os::unix::fs::MetadataExt;
        let (seconds, nanoseconds) =
            (metadata.ctime().try_into().ok()?, metadata.ctime_nsec().try_into().ok()?);
        let changed = SystemTime::UNIX_EPOCH + std::time::Duration::new(seconds, nanoseconds);
        Some(Self {
            changed,
            fields: [metadata.ino(), metadata.len(), seconds, nanoseconds.into()],
        })
    }

    /// Other systems show no time that only they can set, so there is never a stat cache.
    #[cfg(not(unix))]
    pub fn from_metadata(_: &Metadata) -> Option<Self> {
        None
    }
}
