//! Gathers the agents' hooks, permissions and ignore files into the three sources.
//!
//! Hooks and restrictions in the sources' own vocabulary are shared with every agent. Approvals,
//! and entries in another agent's vocabulary, go into that agent's table.

pub mod hooks;
mod ignore;
pub mod permissions;

use std::collections::BTreeMap;

use serde_json::Value;

use super::Job;
use super::account::{Fate, Place};
use super::repository::{OWN_OUTPUT, Reason};
use super::staged::Staged;
use crate::base::error::Result;
use crate::base::layout::STANDARDS;
use crate::base::path::ProjectPath;
use crate::base::secret;
use crate::format::editor::{ConfigFileEditor, EntryAddress};
use crate::target::Target;

/// An element for a list in one of the sources.
pub type Addition = (Vec<String>, Value);

pub fn import(job: &mut Job) -> Result<()> {
    hooks::import(job)?;
    permissions::import(job)?;
    ignore::import(job)
}

pub fn source(name: &str) -> String {
    format!("{STANDARDS}/{name}")
}

pub fn add_all(staged: &mut Staged, path: &str, cause: &str, additions: &[Addition]) -> Result<()> {
    if additions.is_empty() {
        return Ok(());
    }
    staged.edit(path, cause, |file| {
        additions
            .iter()
            .try_for_each(|(list, value)| file.set(&EntryAddress::Element(list.clone()), value))
    })
}

/// Every target, the enabled ones first: of those that share a place, the first speaks for it.
fn speakers<'a>(job: &Job<'_, 'a>) -> Vec<&'a Target> {
    let mut targets: Vec<_> = job.repository.catalog.all().collect();
    targets.sort_by_key(|target| !job.targets.contains(&target.name));
    targets
}

/// Reads each settings file once, however many agents and features it serves.
#[derive(Default)]
struct Settings(BTreeMap<ProjectPath, Value>);

impl Settings {
    /// Null if there is none, or once it is accounted for as unreadable.
    fn of(&mut self, job: &mut Job, path: &ProjectPath) -> &mut Value {
        self.0.entry(path.clone()).or_insert_with(|| {
            let Ok((bytes, _)) = job.repository.bytes(path) else { return Value::Null };
            let parsed = ConfigFileEditor::parse(path, Some(&bytes));
            let parsed = parsed.map_err(|error| job.account.leave(path, error.message));
            parsed.map(|file| file.value().clone()).unwrap_or_default()
        })
    }
}

/// Refuses a literal secret, and never says what it is.
pub fn check_secrets(value: &Value) -> Result<(), Reason> {
    match secret::find_in_settings(value).first() {
        Some((_, kind)) => Err(format!("it holds what looks like {kind}")),
        None => Ok(()),
    }
}

/// Whether an entry may go into shared sources. If not, it is accounted for.
fn admit(job: &mut Job, place: &Place) -> bool {
    let Some(entry) = &place.entry else { return false };
    let verdict = match job.repository.holds_our_value(&place.path, &entry.slot, &entry.value) {
        true => Err(OWN_OUTPUT.into()),
        // Taking the link over would put the rest of the settings out of reach.
        false if job.repository.link_above(&place.path).is_some() => {
            Err("it lies behind a symlink".into())
        }
        false => job.repository.check_shared(&place.path),
    };
    verdict.map_err(|reason| job.account.explain(place, Fate::LeftAlone, reason)).is_ok()
}

fn take(job: &mut Job, target: &Target, place: &Place, (fate, name): (Fate, &str)) {
    job.targets.insert(target.name.clone());
    job.account.record(place, fate, &source(name));
    job.take_over(place);
}
