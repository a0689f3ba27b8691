//! Finds the important paths that have no scoped instructions.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;

use super::matching::{PathSet, ScopeMatches, Selector};
use super::{Inspected, Inspection};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location, Severity};
use crate::base::error::Result;
use crate::base::path::{ProjectPath, list_ancestors};
use crate::base::text::format_count;
use crate::format::glob::Scope;
use crate::system::walk::MANIFESTS;

/// The extensions of code files, which include tests.
const CODE_EXTENSIONS: &str = "c cc cpp h hpp cs dart ex exs go java js jsx mjs cjs kt lua php py rb rs scala \
    sh sql svelte swift tf ts tsx vue zig";
const CI_GLOBS: &str = "/.github/workflows/** /.circleci/** /.buildkite/** .gitlab-ci.yml \
    azure-pipelines.yml Jenkinsfile Dockerfile Makefile";

#[derive(Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Coverage {
    pub important: usize,
    pub covered: usize,
    pub uncovered: Vec<CoverageGap>,
}

/// The topmost directory without a covered path, or the uncovered files of a partly covered one.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CoverageGap {
    /// `.` for the root.
    pub folder: String,
    pub paths: Vec<ProjectPath>,
}

impl Inspection {
    /// `important` replaces the globs of `[coverage]`, which replace the built-in ones.
    pub fn coverage(&self, important: &[String]) -> Result<Inspected<Coverage>> {
        let important = self.build_important_selector(important)?;
        let (coverage, mut findings) =
            self.compute_coverage(&important, &self.match_scopes([&important])?);
        findings.extend(self.collect_stack_findings());
        self.build_result(coverage, findings)
    }

    pub(super) fn build_important_selector(&self, requested: &[String]) -> Result<Selector> {
        let configured = self.project.config.as_ref().map(|config| &config.important);
        let globs = if requested.is_empty() {
            configured.map_or(requested, Vec::as_slice)
        } else {
            requested
        };
        let parse = |globs: &[String]| {
            Scope::parse(globs.iter().map(String::as_str)).map_err(|error| {
                Diagnostic::error(
                    DiagnosticCode::InvalidGlob,
                    format!("invalid glob in the important paths: {error}"),
                )
                .help("correct `--important`, or `[coverage]` in config.toml")
            })
        };
        let mut scope = parse(globs)?;
        if globs.iter().all(|glob| glob.starts_with('!')) {
            let code = CODE_EXTENSIONS.split_whitespace().map(|extension| format!("*.{extension}"));
            let others = CI_GLOBS.split_whitespace().chain(MANIFESTS.split_whitespace());
            scope.include =
                parse(&code.chain(others.map(str::to_owned)).collect::<Vec<_>>())?.include;
        }
        Ok(Selector::exact(scope))
    }

    pub(super) fn compute_coverage(
        &self,
        important: &Selector,
        matches: &ScopeMatches,
    ) -> (Coverage, Vec<Diagnostic>) {
        if self.agents.is_empty() && self.options.selection.profile().is_some() {
            return Default::default();
        }
        let scopes = self.list_layers().filter(|(_, layer)| layer.is_active());
        let scopes: HashSet<_> = scopes.filter_map(|(_, layer)| layer.scope.as_ref()).collect();
        let scoped = scopes.into_iter().filter(|scope| !scope.is_everything());
        let guided_paths = scoped
            .map(|scope| matches.get_matched(scope))
            .fold(matches.empty_set().clone(), PathSet::union);
        let paths = |set: PathSet| {
            // The scripts of a skill are instructions, so they need no coverage.
            let is_code = |path: &ProjectPath| {
                path.below(crate::base::layout::ROOT_DIRECTORY).is_none()
                    && self.tree.get(path.as_str()).is_some_and(|entry| entry.kind.is_none())
            };
            matches.list_paths(&set).into_iter().filter(is_code).collect::<Vec<_>>()
        };
        let all = matches.get_matched(important);
        let (covered, uncovered_paths) = (
            paths(all.clone().intersection(&guided_paths)),
            paths(all.clone().difference(&guided_paths)),
        );
        let important = covered.len() + uncovered_paths.len();
        let uncovered = group_gaps(&covered, uncovered_paths);
        let findings = uncovered.iter().map(report_gap).collect();
        (Coverage { important, covered: covered.len(), uncovered }, findings)
    }
}

fn group_gaps(covered: &[ProjectPath], uncovered_paths: Vec<ProjectPath>) -> Vec<CoverageGap> {
    let covered_directories: HashSet<_> =
        covered.iter().flat_map(|path| list_ancestors(path.as_str())).collect();
    let mut gaps = BTreeMap::<_, Vec<_>>::new();
    for path in uncovered_paths {
        let directory = list_ancestors(path.as_str())
            .find(|directory| !covered_directories.contains(directory))
            .unwrap_or(path.folder());
        gaps.entry(if directory.is_empty() { "." } else { directory }.to_owned())
            .or_default()
            .push(path);
    }
    gaps.into_iter().map(|(directory, paths)| CoverageGap { folder: directory, paths }).collect()
}

fn report_gap(CoverageGap { folder: directory, paths }: &CoverageGap) -> Diagnostic {
    let message = format!(
        "no scoped guidance for {} in {directory}/",
        format_count(paths.len(), "important file")
    );
    Diagnostic::new(Severity::Info, DiagnosticCode::MissingCoverage, message)
        .at(Location::file(&paths[0]))
}
