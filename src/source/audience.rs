//! Reads `targets` and `exclude_targets`.

use crate::base::diagnostic::{Diagnostic, DiagnosticCode};
use crate::format::fields::Fields;
use crate::format::shape::iterate_strings;
use crate::model::{Audience, TargetNames};

/// Takes the checked `targets` and `exclude_targets` out of `fields`, reporting by key.
pub(super) fn take_audience(
    fields: &mut Fields,
    names: &TargetNames,
    mut report: impl FnMut(&str, Diagnostic),
) -> Option<Audience> {
    let mut take = |key| {
        let list = fields.shift_remove(key)?;
        // `*` is how other tools say every target.
        let listed = iterate_strings(&list).filter(|name| *name != "*" || key != "targets");
        let mut known: Vec<String> = listed
            .filter_map(|name| names.resolve_name(name).map_err(|error| report(key, error)).ok())
            .map(String::from)
            .collect();
        known.sort();
        known.dedup();
        Some(if iterate_strings(&list).any(|name| name == "*") { Vec::new() } else { known })
    };
    let (only, except) = match (take("targets"), take("exclude_targets")) {
        (None, None) => return None,
        (only, except) => (only.unwrap_or_default(), except.unwrap_or_default()),
    };
    match (only.is_empty(), except.is_empty()) {
        (true, true) => Some(Audience::All),
        (false, true) => Some(Audience::Only(only)),
        (true, false) => Some(Audience::Except(except)),
        (false, false) => {
            let message = "`targets` and `exclude_targets` are both set";
            let error = Diagnostic::error(DiagnosticCode::ConflictingKeys, message)
                .help("keep one of the two");
            report("exclude_targets", error);
            None
        }
    }
}
