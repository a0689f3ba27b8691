//! The findings. Each check is a function from an inspection to diagnostics.

mod content;
mod globs;
mod links;
mod loading;
mod orphans;
mod settings;

use self::globs::WrittenGlob;
pub use self::globs::collect_written_globs;
pub use self::settings::{SettingsReference, collect_settings_references};
use super::matching::ScopeMatches;
use super::{Inspected, Inspection};
use crate::base::diagnostic::Diagnostic;
use crate::base::error::Result;

impl Inspection {
    /// Every finding, for sources and native files.
    pub fn lint(&self) -> Result<Inspected<()>> {
        let (globs, important) = (collect_written_globs(self), self.build_important_selector(&[])?);
        let matches =
            self.match_scopes(globs.iter().flat_map(|glob| &glob.selectors).chain([&important]))?;
        let mut findings = self.collect_file_findings(&globs, &matches)?;
        findings.extend(self.find_contradictions(&matches)?);
        findings.extend(self.compute_coverage(&important, &matches).1);
        findings.extend(self.compute_budget(false)?.1);
        self.build_result((), findings)
    }

    /// Collects the findings that exclude a file from the stacks, which affect every analysis.
    pub(super) fn collect_stack_findings(&self) -> Vec<Diagnostic> {
        let errors = self.list_distinct_items().filter_map(|item| item.error.clone());
        let sources =
            self.project.diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).cloned();
        errors
            .chain(sources)
            .chain(links::check_symlinks(self))
            .chain(globs::check_unsupported_patterns(self))
            .collect()
    }

    pub(super) fn collect_file_findings(
        &self,
        globs: &[WrittenGlob],
        matches: &ScopeMatches,
    ) -> Result<Vec<Diagnostic>> {
        let warnings =
            self.project.diagnostics.iter().filter(|diagnostic| !diagnostic.is_error()).cloned();
        let (references, settings_findings) = collect_settings_references(self)?;
        let checks = [
            self.collect_stack_findings(),
            warnings.collect(),
            settings_findings,
            content::check_content(self)?,
            links::check_links(self)?,
            globs::check_dead_globs(self, globs, matches)?,
            loading::check_not_loaded(self),
            loading::check_duplicate_loads(self, matches)?,
            loading::check_size_limits(self),
            orphans::check_orphans(self, &references),
        ];
        Ok(checks.into_iter().flatten().collect())
    }
}
