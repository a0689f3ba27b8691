//! Reads the inputs of `propose`.

use std::collections::BTreeMap;
use std::io::Read;

use camino::{Utf8Path, Utf8PathBuf};

use super::evidence::{EvidenceKind, MarkdownFile};
use super::{ProposalInputs, SuppliedCandidates, evidence};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::base::error::Result;
use crate::base::limits::STORED_FILE_BYTES;
use crate::base::text;
use crate::format::frontmatter;
use crate::format::glob::Scope;
use crate::model::output::Output;
use crate::model::{Activation, Document};
use crate::project::Loaded;
use crate::system::git::Git;
use crate::system::walk;
use crate::system::walk::{Disk, Limits};
use crate::target::Catalog;
use crate::target::classify::{AgentPaths, FileKind};
use crate::target::dialect::marker::MARKER;

/// The evidence to read in addition to the repository.
#[derive(Debug, Default)]
pub struct EvidenceRequest {
    pub comments: Vec<Utf8PathBuf>,
    pub github: bool,
    pub ci_logs: Vec<Utf8PathBuf>,
    /// Whether `--code-review` was given.
    pub code_review: bool,
}

impl ProposalInputs {
    /// `loaded` is `None` in a repository without `.stdai/`.
    pub fn gather(disk: &Disk, loaded: Option<&Loaded>, request: &EvidenceRequest) -> Result<Self> {
        let mut occurrences = Vec::new();
        for file in &request.comments {
            occurrences.extend(evidence::parse_comments(file.as_str(), &read_input(file)?)?);
        }
        if request.github {
            occurrences.extend(evidence::fetch_github_comments(disk.root())?);
        }
        for file in &request.ci_logs {
            occurrences.extend(evidence::parse_ci_log(file.as_str(), &read_input(file)?));
        }
        occurrences.extend(evidence::read_history(&Git::new(disk.root()))?);
        let (configs, mut pages) = evidence::read_conventions(disk);
        pages.extend(read_hand_written_pages(disk, loaded)?);
        let documents = loaded.iter().flat_map(|loaded| &loaded.sources.documents);
        pages.extend(documents.flat_map(|document| read_source_pages(disk, document)));
        let mut inputs = Self::new(occurrences, configs, pages);
        inputs.has_code_review |=
            request.code_review || loaded.is_some_and(|loaded| inputs.has_reviewer(loaded));
        Ok(inputs)
    }

    /// Whether the review bot of an enabled agent has commented, which shows that code review is
    /// enabled.
    fn has_reviewer(&self, loaded: &Loaded) -> bool {
        let targets =
            loaded.sources.config.targets.keys().filter_map(|name| loaded.catalog.get(name));
        let reviewers: Vec<_> = targets
            .flat_map(|target| &target.checks)
            .flat_map(|checks| &checks.reviewers)
            .collect();
        let reviews =
            self.evidence.iter().filter(|evidence| evidence.bot && evidence.path.is_some());
        reviews
            .filter_map(|evidence| evidence.author.as_ref())
            .any(|author| reviewers.contains(&author))
    }
}

impl SuppliedCandidates {
    pub fn read(disk: &Disk, file: &Utf8Path) -> Result<Self> {
        Self::parse(file.as_str(), &read_input(file)?, |path| disk.text(path.as_str()).is_some())
    }
}

/// Reads a file named on the command line. Invalid UTF-8, which logs may contain, is replaced.
fn read_input(file: &Utf8Path) -> Result<String> {
    let mut bytes = Vec::new();
    fs_err::File::open(file)?.take(STORED_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > STORED_FILE_BYTES {
        let message = format!("{file} exceeds the limit of {STORED_FILE_BYTES} bytes");
        return Err(Diagnostic::error(DiagnosticCode::FileTooLarge, message)
            .at(Location::file(file))
            .help("split it, and pass each part")
            .into());
    }
    Ok(text::decode(&bytes).unwrap_or_else(|| String::from_utf8_lossy(&bytes).into_owned()))
}

/// Returns one entry for each source file of `document`, if it is a rule, root or check.
fn read_source_pages(disk: &Disk, document: &Document) -> Vec<MarkdownFile> {
    let kind = match document.kind {
        _ if document.personal => return Vec::new(),
        crate::model::DocumentKind::Root | crate::model::DocumentKind::Rule => {
            EvidenceKind::Context
        }
        crate::model::DocumentKind::Check => EvidenceKind::Check,
        _ => return Vec::new(),
    };
    let globs = match (&document.activation, &document.directory) {
        (_, Some(directory)) => Scope::from_directory(directory.as_str()).to_globs(),
        (Activation::Paths(scope), _) => scope.to_globs(),
        _ => Vec::new(),
    };
    let body = &document.body.text;
    let whole = document.parts.is_empty().then_some((&document.origin, 0..body.len()));
    let mut texts: BTreeMap<_, String> = BTreeMap::new();
    for (origin, range) in
        document.parts.iter().map(|part| (&part.origin, part.range.clone())).chain(whole)
    {
        *texts.entry(origin.as_str()).or_default() += &body[range];
    }
    let pages = texts.into_iter().map(|(origin, text)| {
        let file_text =
            origin.starts_with(crate::base::layout::STANDARDS).then(|| disk.text(origin)).flatten();
        MarkdownFile {
            globs: globs.clone(),
            is_editable: file_text.is_some(),
            is_linkable: kind == EvidenceKind::Check
                && !document.is_lens()
                && !document.fields.contains_key("covered_by"),
            ..MarkdownFile::new(kind, origin, file_text.unwrap_or(text))
        }
    });
    pages.collect()
}

/// Reads the hand-written root files and rules of all agents, except personal and ignored ones.
fn read_hand_written_pages(disk: &Disk, loaded: Option<&Loaded>) -> Result<Vec<MarkdownFile>> {
    let catalog = match loaded {
        Some(loaded) => &loaded.catalog,
        None => &Catalog::embedded(),
    };
    let (agents, personal) = (AgentPaths::new(catalog.all()), catalog.list_personal_files());
    let tree = walk::walk(disk, &agents, &Limits::default(), None)?;
    let files = tree.agent_files().filter(|(entry, kind)| {
        let is_output = loaded.is_some_and(|loaded| {
            Output::find_by_path(&loaded.rendered.outputs, entry.path.as_str()).is_some()
        });
        matches!(kind, FileKind::Root | FileKind::Rule)
            && !entry.ignored
            && !is_output
            && !personal.contains(&entry.path)
    });
    let pages = files.filter_map(|(entry, _)| {
        let text = disk.text(entry.path.as_str()).filter(|text| !text.contains(MARKER))?;
        let reader = agents.list_readers(entry.path.as_str()).into_iter().next()?;
        let fields = frontmatter::parse(&text).map(|parsed| parsed.fields).unwrap_or_default();
        if reader.rules.is_some_and(|rules| rules.is_skipped(&fields)) {
            return None;
        }
        let patterns = reader.rules.map(|rules| rules.extract_globs(&fields)).unwrap_or_default();
        let globs = match Scope::parse(patterns) {
            _ if !reader.directory.is_empty() => Scope::from_directory(reader.directory).to_globs(),
            Ok(scope) if !scope.matches_all_paths() => scope.to_globs(),
            _ => Vec::new(),
        };
        Some(MarkdownFile {
            globs,
            ..MarkdownFile::new(EvidenceKind::Context, entry.path.as_str(), text)
        })
    });
    Ok(pages.collect())
}
