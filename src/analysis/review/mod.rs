//! Runs verifiers and lenses through the user's judge command. It modifies no file.

mod change;
mod command;
pub mod coverage;
mod judge;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::PathBuf;
use std::sync::Arc;

use rayon::prelude::*;
use serde::Serialize;

use self::change::{ChangeSet, ReviewSubject};
pub use self::judge::Judge;
use self::judge::JudgeVerdict;
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location, Severity};
use crate::base::error::Result;
use crate::base::limits::TEXT_FILE_BYTES;
use crate::base::text;
use crate::format::glob::GlobDialect;
use crate::model::output::Output;
use crate::model::{Activation, Document, DocumentKind};
use crate::project::Loaded;
use crate::system::git;
use crate::system::git::Git;
use crate::system::walk::{Disk, Store};

const TRIAL_FILE_COUNT: usize = 3;

/// One call of the judge.
pub struct JudgeCall<'a> {
    check: &'a Document,
    subject: Arc<ReviewSubject>,
}

/// The judge calls of a review, computed before any is made.
pub struct ReviewPlan<'a> {
    pub calls: Vec<JudgeCall<'a>>,
    /// The files that the change under review modifies, which the judge command must not use.
    changed_files: Vec<PathBuf>,
    review: Review,
    /// The severity of a failed check. In a trial it is informational.
    severity: Severity,
}

#[derive(Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Review {
    pub results: Vec<CheckResult>,
    #[serde(skip)]
    pub findings: Vec<Diagnostic>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CheckResult {
    pub check: String,
    pub subject: String,
    pub status: CheckStatus,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum CheckStatus {
    Pass,
    /// The files in `covered_by` enforce the check, so the judge was not called.
    Covered,
    Fail,
    /// The judge gave no verdict.
    Error,
}

impl<'a> ReviewPlan<'a> {
    /// Plans every check on the changes since `base`.
    pub fn for_change(disk: &Disk, loaded: &'a Loaded, base: &str) -> Result<Self> {
        let git = Git::new(disk.root());
        let change = ChangeSet::since_merge_base(&git, base)?;
        let mut plan = Self::new(Severity::Error);
        plan.changed_files = change.list_repository_files()?;
        // Several checks may apply to one file, which is read and diffed once.
        let mut subjects: HashMap<Option<&str>, Option<Arc<ReviewSubject>>> = HashMap::new();
        for check in list_checks(loaded) {
            let files =
                filter_applicable_paths(check, loaded, change.files.iter().map(String::as_str));
            if files.is_empty() || plan.is_covered(disk, check) {
                continue;
            }
            let files =
                if check.is_lens() { vec![None] } else { files.into_iter().map(Some).collect() };
            for file in files {
                let subject = match subjects.entry(file) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(entry) => {
                        entry.insert(build_subject(disk, &change, file)?.map(Arc::new))
                    }
                };
                plan.calls.extend(subject.clone().map(|subject| JudgeCall { check, subject }));
            }
        }
        Ok(plan)
    }

    /// Plans the checks in `names`, or else the uncommitted ones, each on three files and its
    /// `seen_in` change.
    pub fn for_trial(disk: &Disk, loaded: &'a Loaded, names: &[String]) -> Result<Self> {
        let git = Git::new(disk.root());
        let tracked = git.run(&["ls-files", "-z"])?;
        let mut plan = Self::new(Severity::Info);
        for check in select_trial_checks(&git, loaded, names)? {
            let mut origins =
                check.seen_in().into_iter().map(|entry| ChangeSet::from_seen_in(&git, entry));
            let origin = origins.find_map(Result::transpose).transpose()?;
            let mut files = filter_applicable_paths(check, loaded, git::split_records(&tracked));
            let is_from_origin = |path: &&str| {
                origin.iter().any(|change| change.files.iter().any(|file| file == path))
            };
            files.sort_by_cached_key(|path| (!is_from_origin(path), path.starts_with('.')));
            let files = files.into_iter().filter_map(|path| {
                Some(ReviewSubject {
                    name: path.to_owned(),
                    diff: String::new(),
                    text: Some(disk.text(path)?),
                })
            });
            let mut subjects: Vec<_> =
                files.take(if check.is_lens() { 0 } else { TRIAL_FILE_COUNT }).collect();
            match origin {
                Some(change) => subjects.push(change.build_whole_subject()?),
                None => plan.review.findings.push(report_missing_origin(check)),
            }
            plan.calls.extend(
                subjects.into_iter().map(|subject| JudgeCall { check, subject: subject.into() }),
            );
        }
        Ok(plan)
    }

    fn new(severity: Severity) -> Self {
        Self { calls: Vec::new(), changed_files: Vec::new(), review: Review::default(), severity }
    }

    fn is_covered(&mut self, disk: &Disk, check: &Document) -> bool {
        let stale_coverage = coverage::find_stale_coverage(disk, check);
        let is_covered = stale_coverage.is_empty() && !check.covered_by().is_empty();
        if is_covered {
            let files: Vec<_> = check
                .covered_by()
                .iter()
                .filter_map(|entry| Some(entry.rsplit_once('@')?.0))
                .collect();
            self.review.results.push(CheckResult {
                check: check.name.clone(),
                subject: files.join(", "),
                status: CheckStatus::Covered,
            });
        }
        self.review.findings.extend(stale_coverage);
        is_covered
    }

    /// Makes the judge calls, `jobs` at a time. `judge` is required only if there are calls.
    pub fn run_checks(mut self, judge: Option<&Judge>, jobs: usize) -> Result<Review> {
        if self.calls.is_empty() {
            return Ok(self.review);
        }
        let judge = judge.ok_or_else(|| {
            Diagnostic::error(DiagnosticCode::NoJudge, "there are checks to run, and no judge to run them")
                .help("pass a command that reads a prompt on stdin, as in `--judge 'claude -p'`, or set RULEFORM_JUDGE")
        })?;
        let judge = judge.isolate_command(&self.changed_files)?;
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(jobs)
            .build()
            .map_err(std::io::Error::other)?;
        let verdicts: Vec<_> = pool.install(|| {
            self.calls.par_iter().with_max_len(1).map(|call| judge.request_verdict(call)).collect()
        });
        for (call, verdict) in self.calls.iter().zip(verdicts) {
            let (name, subject) = (&call.check.name, &call.subject.name);
            let (status, finding) = match verdict {
                Ok(JudgeVerdict::Pass { .. }) => (CheckStatus::Pass, None),
                Ok(JudgeVerdict::Fail { reason, line }) => {
                    let finding = Diagnostic::new(
                        self.severity,
                        DiagnosticCode::CheckFailed,
                        format!("{name}: {reason}"),
                    );
                    (CheckStatus::Fail, Some(finding.at(call.locate_line(line))))
                }
                Err(reason) => {
                    let finding = Diagnostic::error(
                        DiagnosticCode::JudgeFailed,
                        format!("{name} was not judged on {subject}: {reason}"),
                    );
                    (CheckStatus::Error, Some(finding.at(call.locate_line(None))))
                }
            };
            self.review.results.push(CheckResult {
                check: name.clone(),
                subject: subject.clone(),
                status,
            });
            self.review.findings.extend(finding);
        }
        Ok(self.review)
    }
}

impl JudgeCall<'_> {
    /// Returns the location of `line`, or of the file. For a whole change, returns the check's
    /// source file.
    fn locate_line(&self, line: Option<usize>) -> Location {
        let ReviewSubject { name, text: Some(text), .. } = &*self.subject else {
            return Location::file(&self.check.origin);
        };
        let starts =
            std::iter::once(0).chain(text.match_indices('\n').map(|(offset, _)| offset + 1));
        match starts.zip(1..).find(|(start, number)| Some(*number) == line && *start < text.len()) {
            Some((start, _)) => Location::span(name, text, start..text.len()),
            None => Location::file(name),
        }
    }
}

fn list_checks(loaded: &Loaded) -> impl Iterator<Item = &Document> {
    loaded.sources.documents.iter().filter(|document| document.kind == DocumentKind::Check)
}

fn select_trial_checks<'a>(
    git: &Git,
    loaded: &'a Loaded,
    names: &[String],
) -> Result<Vec<&'a Document>> {
    let known = || list_checks(loaded).map(|check| check.name.as_str());
    if let Some(name) = names.iter().find(|name| known().all(|known| known != *name)) {
        let help = text::suggest_closest_match(name, known())
            .unwrap_or_else(|| "put checks in .stdai/standards/checks/".into());
        return Err(Diagnostic::error(
            DiagnosticCode::UnknownCheck,
            format!("there is no check called `{name}`"),
        )
        .help(help)
        .into());
    }
    let committed = git.run(&[
        "ls-tree",
        "-r",
        "-z",
        "--name-only",
        "HEAD",
        "--",
        crate::base::layout::ROOT_DIRECTORY,
    ])?;
    let is_new = |check: &Document| {
        check.origin.as_str().starts_with(crate::base::layout::ROOT_DIRECTORY)
            && git::split_records(&committed).all(|path| path != check.origin.as_str())
    };
    let selected: Vec<_> = list_checks(loaded)
        .filter(|check| if names.is_empty() { is_new(check) } else { names.contains(&check.name) })
        .collect();
    let none =
        Diagnostic::error(DiagnosticCode::NoNewCheck, "there is no uncommitted check to try")
            .help("name one, as in `--try NAME`");
    if selected.is_empty() { Err(none.into()) } else { Ok(selected) }
}

fn report_missing_origin(check: &Document) -> Diagnostic {
    Diagnostic::warning(
        DiagnosticCode::OriginNotFound,
        format!("this clone has no change that {} came from", check.name),
    )
    .at(Location::file(&check.origin))
    .help("name a commit or a merged pull request in `seen_in`")
}

/// Filters `paths` to those that `check` applies to. Sources and outputs are included only if its
/// globs match them.
fn filter_applicable_paths<'p>(
    check: &Document,
    loaded: &Loaded,
    paths: impl Iterator<Item = &'p str>,
) -> Vec<&'p str> {
    if let Activation::Paths(scope) = &check.activation {
        let matcher = scope.build_matcher(GlobDialect::default());
        return paths.filter(|path| matcher.matches(path)).collect();
    }
    let is_output = |path: &str| Output::find_by_path(&loaded.rendered.outputs, path).is_some();
    paths
        .filter(|path| {
            check.is_lens()
                || !(is_output(path)
                    || path.split('/').next() == Some(crate::base::layout::ROOT_DIRECTORY))
        })
        .collect()
}

/// Builds the subject for `file`, or for the whole change if `file` is `None`.
fn build_subject(
    disk: &Disk,
    change: &ChangeSet,
    file: Option<&str>,
) -> Result<Option<ReviewSubject>> {
    let Some(path) = file else { return change.build_whole_subject().map(Some) };
    read_for_review(disk, path)?.map(|text| change.build_file_subject(path, text)).transpose()
}

/// Returns `None` for a deleted file, a symlink or a binary file. Text in a legacy encoding is
/// decoded lossily.
fn read_for_review(disk: &Disk, path: &str) -> Result<Option<String>> {
    let Some(path) = disk.plain_file(path) else { return Ok(None) };
    let bytes = disk.bytes(&path, TEXT_FILE_BYTES)?;
    Ok(text::decode(&bytes)
        .or_else(|| (!bytes.contains(&0)).then(|| String::from_utf8_lossy(&bytes).into_owned())))
}
