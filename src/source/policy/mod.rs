//! What agents run and may do: `hooks.json`, `permissions.json` and `ignore`.

mod hooks;
mod permissions;

use super::text_file::TextFile;
use crate::base::diagnostic::{Diagnostic, DiagnosticCode};
use crate::base::limits;
use crate::model::output::Origin;
use crate::model::{IgnoreList, Policy, TargetNames};

pub const HOOKS: &str = "hooks.json";
pub const PERMISSIONS: &str = "permissions.json";
pub const IGNORE: &str = "ignore";
pub(super) const FILES: [&str; 3] = [HOOKS, PERMISSIONS, IGNORE];

impl Policy {
    /// What the file `name` would give if it held `text`, or its first error.
    pub fn of_text(name: &str, text: &str, names: &TargetNames) -> Result<Self, Diagnostic> {
        let mut policy = Self::default();
        let problems =
            policy.read(name, &TextFile { origin: Origin::new(name), text: text.into() }, names);
        problems.into_iter().find(Diagnostic::is_error).map_or(Ok(policy), Err)
    }

    /// Adds the file `name`, which is one of [`FILES`].
    pub(super) fn read(
        &mut self,
        name: &str,
        file: &TextFile,
        names: &TargetNames,
    ) -> Vec<Diagnostic> {
        let mut problems = file.problems();
        let count = match name {
            HOOKS => {
                self.hooks = hooks::read(file, names, &mut problems);
                self.hooks.len()
            }
            PERMISSIONS => {
                self.rules = permissions::read(file, names, &mut problems);
                self.rules.len()
            }
            _ => {
                let list = IgnoreList::new(file.origin.clone(), &file.text);
                self.ignored.extend(Some(list).filter(|list| list.patterns().next().is_some()));
                self.ignored.iter().flat_map(IgnoreList::patterns).count()
            }
        };
        if count > limits::POLICY_ITEMS {
            let message = format!("{} has more than the limit of 5,000 entries", file.origin);
            problems.add(
                None,
                Diagnostic::error(DiagnosticCode::LimitExceeded, message)
                    .help("join some with wildcards"),
            );
        }
        problems.found
    }
}
