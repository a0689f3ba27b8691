//! The two records of what ruleform wrote: this checkout's SQLite state and the committed lock file.

mod action;
mod database;
pub mod directory;
mod history;
mod journal;
pub mod lock;
mod record;
mod reformatted;
pub mod stat_cache;
mod transaction;

pub use self::action::{Action, Blocked};
pub use self::database::{Row, State, StateSnapshot, is_damage};
pub use self::directory::DATABASE;
pub use self::history::{PastRun, PastStep, Run, RunStatus};
pub use self::journal::Journal;
pub use self::record::{
    CanonicalHash, EntryRecord, FileRecord, Fingerprint, Hash, Record, RecordedPiece, SharedRecord,
    Span, Takeover, normalize_newlines, normalize_shared_newlines,
};
pub use self::reformatted::BodyCache;
pub use self::transaction::{FileOperation, FileState, Retention, Transaction};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
pub use crate::base::layout::COMMITTED_IGNORE_FILE;

/// Refuses a stored file that a later release wrote.
pub fn check_version(file: &str, found: u64, known: u64) -> Result<(), Diagnostic> {
    if found <= known {
        return Ok(());
    }
    let message =
        format!("{file} has format version {found}, and this ruleform reads up to {known}");
    Err(Diagnostic::error(DiagnosticCode::NewerFormat, message)
        .at(Location::file(file))
        .help("upgrade ruleform"))
}

/// Creates a file that only its owner can read. It fails on a symlink, as on anything that exists.
pub fn create_private(path: &camino::Utf8Path) -> std::io::Result<fs_err::File> {
    let mut options = fs_err::OpenOptions::new();
    #[cfg(unix)]
    fs_err::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create_new(true).open(path)
}
