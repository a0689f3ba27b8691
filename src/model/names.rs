//! The names and aliases of targets.

use std::collections::BTreeMap;

use crate::base::diagnostic::{Diagnostic, DiagnosticCode};
use crate::base::text;

/// Maps each name and alias of a target to its canonical name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TargetNames(BTreeMap<String, String>);

impl TargetNames {
    pub fn get_canonical_name(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// The canonical name of the closest match for the misspelled `input`.
    pub fn find_closest_match(&self, input: &str) -> Option<&str> {
        self.get_canonical_name(text::find_closest_match(input, self.0.keys().map(String::as_str))?)
    }

    /// As [`Self::canonical`], with an error that suggests the closest match.
    pub fn resolve_name(&self, name: &str) -> Result<&str, Diagnostic> {
        self.get_canonical_name(name).ok_or_else(|| {
            let help = match self.find_closest_match(name) {
                Some(name) => text::format_suggestion(name),
                None => "run `ruleform targets` to list the valid names".into(),
            };
            Diagnostic::error(DiagnosticCode::UnknownTarget, format!("`{name}` is not a target"))
                .help(help)
        })
    }
}

impl FromIterator<(String, String)> for TargetNames {
    fn from_iter<I: IntoIterator<Item = (String, String)>>(pairs: I) -> Self {
        Self(pairs.into_iter().collect())
    }
}
