//! Every write to the state. A run's intent and old bytes are flushed before any file changes.

use std::collections::BTreeSet;

use camino::Utf8Path;
use rusqlite::{Connection, params};

use super::database::MIGRATIONS;
use super::directory::DATABASE as PATH;
use super::{FileState, Record, Retention, Row, Transaction, database, directory, lock};
use crate::base::error::Result;
use crate::base::path::ProjectPath;

/// Returns the form in which a path of a plan is stored.
type PathEncoder<'a> = &'a dyn Fn(&ProjectPath) -> ProjectPath;

/// The state, open for writing. Whoever holds one holds the project's lock.
#[derive(Debug)]
pub struct Journal {
    connection: Connection,
}

impl Journal {
    /// Creates or upgrades the database. The state directory must exist.
    pub fn open(root: &Utf8Path) -> Result<Self> {
        if directory::find_database(root)?.is_none() {
            // Old bytes can hold secrets. SQLite gives its own journal the same mode.
            super::create_private(&root.join(PATH))?;
        }
        let mut connection = Connection::open(root.join(PATH))?;
        connection.execute_batch("PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL")?;
        let done = database::read_version(&connection)?;
        for (migration, version) in MIGRATIONS.iter().zip(1u32..).skip(done as usize) {
            let upgrade = connection.transaction()?;
            upgrade.execute_batch(migration)?;
            upgrade.pragma_update(None, "user_version", version)?;
            upgrade.commit()?;
        }
        Ok(Self { connection })
    }

    /// Renames a damaged database. It is not deleted, since it may hold the only copy of old bytes.
    pub fn archive_damaged_database(root: &Utf8Path) -> Result<()> {
        Ok(directory::archive_database(root, &root.join(PATH), "damaged")?)
    }

    /// Closes the runs that were killed, once `tidy` has seen the paths that they meant to change.
    /// Where `holds` says that a path lacks the fingerprint that was intended, its old row returns.
    pub fn recover_interrupted_runs(
        &mut self,
        holds: impl Fn(&ProjectPath, Option<&str>) -> bool,
        tidy: impl FnOnce(&[ProjectPath]) -> std::io::Result<()>,
    ) -> Result<()> {
        let settling = self.connection.transaction()?;
        let mut paths = Vec::new();
        let query = "SELECT run, path, after FROM steps
                     WHERE run IN (SELECT id FROM runs WHERE status = 'pending')";
        let steps = settling
            .prepare(query)?
            .query_map([], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)))?
            .collect::<rusqlite::Result<Vec<(i64, String, Option<String>)>>>()?;
        for (run, path, after) in steps {
            let Ok(path) = ProjectPath::new(&path) else { continue };
            if !holds(&path, after.as_deref()) {
                restore_rows(&settling, "run = ? AND path = ?", params![run, path.as_str()])?;
            }
            paths.push(path);
        }
        for (path, row) in database::list_unconfirmed_takeovers(&settling)? {
            put_row(&settling, &path, Some(&row))?;
        }
        tidy(&paths)?;
        settling.execute("UPDATE runs SET status = 'interrupted' WHERE status = 'pending'", [])?;
        Ok(settling.commit()?)
    }

    /// Stores the new rows and, if files will change, a pending run with their old bytes.
    pub fn begin(&mut self, work: &Transaction, encode_path: PathEncoder) -> Result<Option<i64>> {
        // A commit is the deletion of SQLite's own journal, which only EXTRA flushes. Without that,
        // a power loss could keep a renamed output and roll back the old bytes.
        let level = if work.steps.is_empty() { "FULL" } else { "EXTRA" };
        self.connection.pragma_update(None, "synchronous", level)?;
        let journal = self.connection.transaction()?;
        // Outside the run, so that an undo does not bring a stale row back.
        for (path, row) in &work.corrected_rows {
            put_row(&journal, &encode_path(path), row.as_ref())?;
        }
        let run = (!work.steps.is_empty())
            .then(|| insert_run(&journal, work, encode_path))
            .transpose()?;
        for (unencoded, row) in &work.rows {
            let path = &encode_path(unencoded);
            // The first release's row stands in for every profile that has none of its own.
            if row.is_none() && path != unencoded {
                put_row(&journal, unencoded, None)?;
            }
            if let Some(run) = run {
                let save = "INSERT INTO replaced_outputs SELECT ?1, ?2, hash, personal, record
                            FROM (SELECT 1) LEFT JOIN outputs ON path = ?2";
                journal.prepare_cached(save)?.execute(params![run, path.as_str()])?;
            }
            put_row(&journal, path, row.as_ref())?;
        }
        for (hash, bytes) in &work.written {
            put_blob(&journal, *hash, bytes)?;
        }
        if run.is_none() {
            mark_undone(&journal, work)?;
        }
        journal.commit()?;
        self.connection.pragma_update(None, "synchronous", "FULL")?;
        Ok(run)
    }

    /// Marks a run as applied and lets old ones expire.
    pub fn finish(&mut self, run: i64, work: &Transaction) -> Result<()> {
        const UNLESS_KEPT: &str =
            "part_of IS NULL AND id NOT IN (SELECT coalesce(part_of, id) FROM runs WHERE kept)";
        let journal = self.connection.transaction()?;
        journal.execute("UPDATE runs SET status = 'applied' WHERE id = ?", [run])?;
        mark_undone(&journal, work)?;
        let expired = match work.retention {
            Retention::All => None,
            Retention::NotThis => Some(("id = ?", run)),
            Retention::Newest(count) => {
                let older = "id < (SELECT id FROM runs WHERE part_of IS NULL AND undoes IS NULL
                                   ORDER BY id DESC LIMIT 1 OFFSET ? - 1)";
                Some((older, i64::try_from(count.max(1)).unwrap_or(i64::MAX)))
            }
        };
        if let Some((condition, parameter)) = expired {
            let delete = format!("DELETE FROM runs WHERE {condition} AND {UNLESS_KEPT}");
            journal.execute(&delete, [parameter])?;
        }
        drop_unused_blobs(&journal)?;
        Ok(journal.commit()?)
    }

    /// Forgets a run whose files are all as they were before it.
    pub fn abandon(&mut self, run: i64) -> Result<()> {
        let journal = self.connection.transaction()?;
        restore_rows(&journal, "run = ?", [run])?;
        journal.execute("DELETE FROM runs WHERE id = ?", [run])?;
        drop_unused_blobs(&journal)?;
        Ok(journal.commit()?)
    }

    /// Forgets every run and its old bytes, and gives their number.
    pub fn clear(&mut self) -> Result<usize> {
        let journal = self.connection.transaction()?;
        let count = journal.execute("DELETE FROM runs WHERE part_of IS NULL", [])?;
        drop_unused_blobs(&journal)?;
        journal.commit()?;
        // Without this, the bytes would linger in free pages.
        self.connection.execute_batch("VACUUM")?;
        Ok(count)
    }
}

fn insert_run(journal: &Connection, work: &Transaction, encode_path: PathEncoder) -> Result<i64> {
    let kept = work.steps.iter().any(|step| step.requires_backup);
    journal.execute(
        "INSERT INTO runs (command, status, kept, part_of, undoes) VALUES (?, 'pending', ?, ?, ?)",
        params![work.command, kept, work.part_of, work.undoes],
    )?;
    let run = journal.last_insert_rowid();
    let mut insert = journal.prepare("INSERT INTO steps VALUES (?, ?, ?, ?, ?, ?, ?)")?;
    for step in &work.steps {
        let (kind, mode) = match &step.before {
            FileState::Absent => (None, None),
            FileState::File { permissions, .. } => (Some("file"), *permissions),
            FileState::Link(_) => (Some("link"), None),
        };
        let old = step.before.bytes();
        let blob = old.map(|bytes| put_blob(journal, blake3::hash(bytes), bytes)).transpose()?;
        let after = step.after.fingerprint();
        let path = encode_path(&step.path);
        insert.execute(params![run, path.as_str(), kind, blob, mode, after, step.private])?;
    }
    Ok(run)
}

fn mark_undone(journal: &Connection, work: &Transaction) -> Result<()> {
    let update = "UPDATE runs SET status = 'undone' WHERE coalesce(part_of, id) = ?";
    Ok(journal.execute(update, [work.undoes]).map(drop)?)
}

fn put_blob(journal: &Connection, hash: blake3::Hash, bytes: &[u8]) -> Result<String> {
    let hash = hash.to_string();
    let mut insert = journal.prepare_cached("INSERT OR IGNORE INTO blobs VALUES (?, ?)")?;
    insert.execute(params![hash, bytes])?;
    Ok(hash)
}

fn put_row(journal: &Connection, path: &ProjectPath, row: Option<&Row>) -> Result<()> {
    let Some(row) = row else {
        journal.prepare_cached("DELETE FROM outputs WHERE path = ?")?.execute([path.as_str()])?;
        return Ok(());
    };
    let joined = |names: BTreeSet<&str>| Vec::from_iter(names).join(",");
    let targets = joined(row.records.iter().flat_map(Record::targets).map(|t| &**t).collect());
    let origins = joined(row.records.iter().flat_map(Record::origins).map(|o| o.short()).collect());
    let mut record = String::new();
    lock::write_stanzas(&mut record, path, &row.records);
    let hash = row.hash.map(|hash| hash.to_string());
    journal
        .prepare_cached("INSERT OR REPLACE INTO outputs VALUES (?, ?, ?, ?, ?, ?)")?
        .execute(params![path.as_str(), hash, targets, origins, row.personal, record])?;
    Ok(())
}

fn restore_rows(journal: &Connection, which: &str, values: impl rusqlite::Params) -> Result<()> {
    let query = format!("SELECT path, hash, personal, record FROM replaced_outputs WHERE {which}");
    let old = database::query_rows(journal, &query, values)?;
    old.iter().try_for_each(|(path, row)| put_row(journal, path, row.as_ref()))
}

fn drop_unused_blobs(journal: &Connection) -> Result<()> {
    let delete = "DELETE FROM blobs WHERE hash IN (
                      SELECT hash FROM blobs
                      EXCEPT SELECT hash FROM outputs
                      EXCEPT SELECT hash FROM replaced_outputs
                      EXCEPT SELECT before_blob FROM steps)";
    Ok(journal.execute(delete, []).map(drop)?)
}
