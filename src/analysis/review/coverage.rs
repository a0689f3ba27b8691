//! `covered_by`: the files that enforce a check, each with its recorded hash.

use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::model::Document;
use crate::system::walk::Disk;

const HASH_LENGTH: usize = 16;

/// Formats `PATH@HASH` for the current content of `path`. Returns `None` if it is not a text file
/// in the project.
pub fn format_entry(disk: &Disk, path: &str) -> Option<String> {
    let hash = blake3::hash(disk.text(path)?.as_bytes()).to_hex();
    Some(format!("{path}@{}", &hash[..HASH_LENGTH]))
}

/// Returns a warning for each `covered_by` file that is missing or differs from its recorded hash.
pub fn find_stale_coverage(disk: &Disk, check: &Document) -> Vec<Diagnostic> {
    let warnings = check.covered_by().into_iter().filter_map(|recorded| {
        let is_hash = |hash: &str| hash.bytes().all(|byte| byte.is_ascii_hexdigit());
        let path = recorded
            .rsplit_once('@')
            .filter(|(_, hash)| is_hash(hash))
            .map_or(recorded, |(path, _)| path);
        let (state, help) = match format_entry(disk, path) {
            Some(current) if current == recorded => return None,
            Some(current) => (
                "does not have its recorded hash",
                format!("if it still enforces the check, write `{current}` in `covered_by`"),
            ),
            None => ("does not exist", "remove it from `covered_by`".to_owned()),
        };
        let message = format!("{path} {state}, so {} is judged", check.name);
        Some(
            Diagnostic::warning(DiagnosticCode::CoverageLapsed, message)
                .at(Location::file(&check.origin))
                .help(help),
        )
    });
    warnings.collect()
}
