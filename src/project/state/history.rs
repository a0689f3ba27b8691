//! Past runs, as `history` lists them and `undo` reverses them.

use std::collections::BTreeMap;

use rusqlite::{OptionalExtension, params};

use super::{Action, FileState, Row, State, database, lock};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode};
use crate::base::error::Result;
use crate::base::path::ProjectPath;
use crate::system::home::strip_profile;

/// One command that changed files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run {
    pub id: i64,
    /// Such as `apply`, `prune`, `import` or `undo`.
    pub command: String,
    /// UTC, as RFC 3339.
    pub time: String,
    pub status: RunStatus,
    /// It replaced bytes that ruleform did not write, so it stays until the history is cleared.
    pub kept: bool,
    pub files: Vec<(ProjectPath, Action)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum RunStatus {
    Applied,
    /// It was killed part of the way through.
    Interrupted,
    Undone,
}

/// A run, with what it takes to undo it.
#[derive(Debug)]
pub struct PastRun {
    pub id: i64,
    pub command: String,
    pub steps: BTreeMap<ProjectPath, PastStep>,
    /// The state's rows as they were before it.
    pub rows: BTreeMap<ProjectPath, Option<Row>>,
}

#[derive(Debug)]
pub struct PastStep {
    pub before: FileState,
    /// The fingerprint of what the run left there.
    pub after: Option<String>,
    pub private: bool,
}

/// The runs that count as run `?1`.
const PARTS: &str = "run IN (SELECT id FROM runs WHERE coalesce(part_of, id) = ?1)";

impl State {
    /// Newest first.
    pub fn list_runs(&self) -> Result<Vec<Run>> {
        let mut query = self.connection.prepare(
            "SELECT min(id), command, time, sum(status = 'undone'), sum(status <> 'applied'), sum(kept)
             FROM runs GROUP BY coalesce(part_of, id) ORDER BY 1 DESC",
        )?;
        let runs = query.query_and_then([], |row| {
            let status = match (row.get(3)?, row.get(4)?) {
                (true, _) => RunStatus::Undone,
                (_, true) => RunStatus::Interrupted,
                _ => RunStatus::Applied,
            };
            let (id, command, time, kept) = (row.get(0)?, row.get(1)?, row.get(2)?, row.get(5)?);
            Ok(Run { id, command, time, status, kept, files: self.list_run_files(id)? })
        })?;
        runs.collect()
    }

    /// Run `id`, or else the newest that is no undo. `None` if it is unknown or undone.
    pub fn read_past_run(&self, id: Option<i64>) -> Result<Option<PastRun>> {
        let query = "SELECT id, command FROM runs WHERE part_of IS NULL AND status <> 'undone'
                     AND (id = ?1 OR (?1 IS NULL AND undoes IS NULL)) ORDER BY id DESC";
        let found = self.connection.query_row(query, [id], |row| Ok((row.get(0)?, row.get(1)?)));
        let Some((id, command)) = found.optional()? else { return Ok(None) };
        let query = format!(
            "SELECT path, hash, personal, record FROM replaced_outputs WHERE {PARTS} ORDER BY run DESC"
        );
        let mut rows = BTreeMap::new();
        rows.extend(database::query_rows(&self.connection, &query, [id])?);
        Ok(Some(PastRun { id, command, steps: self.read_run_steps(id)?, rows }))
    }

    fn list_run_files(&self, id: i64) -> Result<Vec<(ProjectPath, Action)>> {
        let mut query = self.connection.prepare_cached(&format!(
            "SELECT path, before_kind IS NULL, after IS NULL, min(run) FROM steps
             WHERE {PARTS} AND path <> ?2 GROUP BY path ORDER BY path"
        ))?;
        let mut rows = query.query(params![id, lock::PATH])?;
        let mut files = Vec::new();
        while let Some(row) = rows.next()? {
            let action = match (row.get(1)?, row.get(2)?) {
                (true, _) => Action::Create,
                (_, true) => Action::Delete,
                _ => Action::Update,
            };
            let path = ProjectPath::try_from(row.get::<_, String>(0)?);
            files.extend(path.map(|path| (strip_profile(&path).unwrap_or(path), action)));
        }
        Ok(files)
    }

    /// Where several parts changed a path: from before the first to after the last.
    fn read_run_steps(&self, id: i64) -> Result<BTreeMap<ProjectPath, PastStep>> {
        let mut query = self.connection.prepare(&format!(
            "SELECT path, before_kind, before_blob, before_mode, after, private FROM steps
             WHERE {PARTS} ORDER BY run"
        ))?;
        let mut rows = query.query([id])?;
        let mut steps = BTreeMap::new();
        while let Some(row) = rows.next()? {
            let Ok(path) = ProjectPath::try_from(row.get::<_, String>(0)?) else { continue };
            let before = match row.get::<_, Option<String>>(1)? {
                None => FileState::Absent,
                Some(kind) => {
                    let bytes = self
                        .read_blob(&row.get::<_, String>(2)?)?
                        .ok_or_else(|| report_lost_backup(&path))?;
                    match kind.as_str() {
                        "link" => FileState::Link(String::from_utf8_lossy(&bytes).into()),
                        _ => FileState::with_permissions(bytes, row.get(3)?),
                    }
                }
            };
            let step = PastStep { before, after: None, private: row.get(5)? };
            steps.entry(path).or_insert(step).after = row.get(4)?;
        }
        Ok(steps)
    }
}

fn report_lost_backup(path: &ProjectPath) -> Diagnostic {
    Diagnostic::error(DiagnosticCode::LostBackup, format!("the state's copy of {path} is damaged"))
        .help("restore the file from version control")
}
