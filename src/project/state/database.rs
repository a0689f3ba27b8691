//! Opening the state database and reading what it says about each output.

use std::collections::BTreeMap;
use std::sync::Arc;

use camino::Utf8Path;
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension};

use super::directory::{DATABASE as PATH, UNMIGRATED_DATABASE, find_database};
use super::{Record, check_version, lock};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::base::error::{Error, Result};
use crate::base::path::ProjectPath;

/// Applied in order. `PRAGMA user_version` counts those that a database has had.
pub(super) const MIGRATIONS: [&str; 1] = [include_str!("../../../state/001-initial.sql")];

/// An existing database, for reading.
#[derive(Debug)]
pub struct State {
    pub(super) connection: Connection,
    is_unmigrated: bool,
}

/// What this checkout last wrote or took over at one path.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    /// Of the exact bytes, where the whole file is managed.
    pub hash: Option<blake3::Hash>,
    pub personal: bool,
    pub records: Vec<Record>,
}

/// Everything that planning needs from the state.
#[derive(Debug, Default)]
pub struct StateSnapshot {
    pub rows: BTreeMap<ProjectPath, Row>,
    /// The rows that an unfinished run replaced. The disk can hold either version.
    pub pending_rows: BTreeMap<ProjectPath, Option<Row>>,
    /// A run is unfinished.
    pub pending: bool,
    /// The file is not a usable database.
    pub damaged: bool,
    /// The database is still where the first release kept it.
    pub is_unmigrated: bool,
}

impl State {
    /// `None` if there is no state yet.
    pub fn open(root: &Utf8Path) -> Result<Option<Self>> {
        let Some(path) = find_database(root)? else { return Ok(None) };
        // A read-only connection cannot roll back a commit that a crash cut short. Nothing else writes.
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(root.join(path), flags)?;
        let is_unmigrated = path == UNMIGRATED_DATABASE;
        Ok((read_version(&connection)? > 0).then_some(Self { connection, is_unmigrated }))
    }

    /// A damaged state reads as an empty one, since the lock file can stand in for it.
    pub fn read_snapshot(root: &Utf8Path) -> Result<StateSnapshot> {
        match Self::open(root).and_then(|state| state.map(Self::read).transpose()) {
            Err(error) if is_damage(&error) => {
                Ok(StateSnapshot { damaged: true, ..StateSnapshot::default() })
            }
            read => read.map(Option::unwrap_or_default),
        }
    }

    pub fn read_blob(&self, hash: &str) -> Result<Option<Arc<[u8]>>> {
        let mut query = self.connection.prepare_cached("SELECT bytes FROM blobs WHERE hash = ?")?;
        let bytes: Option<Vec<u8>> = query.query_row([hash], |row| row.get(0)).optional()?;
        Ok(bytes.filter(|bytes| blake3::hash(bytes).to_hex().as_str() == hash).map(Arc::from))
    }

    fn read(self) -> Result<StateSnapshot> {
        let reading = self.connection.unchecked_transaction()?;
        let current = query_rows(&reading, "SELECT path, hash, personal, record FROM outputs", [])?;
        let replaced = "SELECT path, hash, personal, record FROM replaced_outputs
                        WHERE run IN (SELECT id FROM runs WHERE status = 'pending')";
        let current = current.into_iter().filter_map(|(path, row)| Some((path, row?)));
        Ok(StateSnapshot {
            rows: current.chain(list_unconfirmed_takeovers(&reading)?).collect(),
            pending_rows: query_rows(&reading, replaced, [])?.into_iter().collect(),
            pending: reading.prepare("SELECT 1 FROM runs WHERE status = 'pending'")?.exists([])?,
            damaged: false,
            is_unmigrated: self.is_unmigrated,
        })
    }
}

/// The rows of the edited files that an interrupted `adopt` took over, as they were before its apply.
/// The newer rows would record the edit as generated even after the user has restored the sources.
pub(super) fn list_unconfirmed_takeovers(
    connection: &Connection,
) -> Result<Vec<(ProjectPath, Row)>> {
    let query = "SELECT path, hash, personal, record FROM replaced_outputs
                 WHERE run IN (SELECT id FROM runs WHERE status = 'pending' AND part_of IS NOT NULL)";
    let replaced =
        query_rows(connection, query, [])?.into_iter().filter_map(|(path, row)| Some((path, row?)));
    Ok(replaced.filter(|(_, row)| row.records.iter().any(Record::has_takeover)).collect())
}

/// Runs a query whose columns are path, hash, personal and record.
pub(super) fn query_rows(
    connection: &Connection,
    query: &str,
    parameters: impl rusqlite::Params,
) -> Result<Vec<(ProjectPath, Option<Row>)>> {
    let mut statement = connection.prepare(query)?;
    let read = statement.query_map(parameters, |columns| {
        let text = |index| Ok::<_, rusqlite::Error>(columns.get_ref(index)?.as_str().ok());
        let hash = text(1)?.and_then(|hex| blake3::Hash::from_hex(hex).ok());
        let personal = columns.get::<_, Option<bool>>(2)?.unwrap_or_default();
        let row = text(3)?.map(|stanzas| {
            let records =
                lock::parse_stanzas(stanzas).flatten().map(|(_, record)| record).collect();
            Row { hash, personal, records }
        });
        Ok(text(0)?.and_then(|path| ProjectPath::new(path).ok()).map(|path| (path, row)))
    })?;
    Ok(read.filter_map(|row| row.transpose()).collect::<rusqlite::Result<_>>()?)
}

pub(super) fn read_version(connection: &Connection) -> Result<u32> {
    let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    check_version(PATH, version.into(), MIGRATIONS.len() as u64)?;
    Ok(version)
}

/// Whether this error means that the database is beyond use.
pub fn is_damage(error: &Error) -> bool {
    matches!(error, Error::Invalid(all) if all.iter().any(|one| one.code == DiagnosticCode::DamagedState))
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        // `Unknown` is how SQLite reports a missing table or column.
        let is_damage = error.sqlite_error_code().is_none_or(|code| {
            matches!(
                code,
                ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown
            )
        });
        let (code, help) = if is_damage {
            (
                DiagnosticCode::DamagedState,
                "run `ruleform apply`, which sets the file aside and starts a new one",
            )
        } else {
            (
                DiagnosticCode::StateFailed,
                "check that the disk has room and that you may write to .stdai/",
            )
        };
        let message = format!("cannot use {PATH}: {error}");
        Diagnostic::error(code, message).at(Location::file(PATH)).help(help).into()
    }
}
