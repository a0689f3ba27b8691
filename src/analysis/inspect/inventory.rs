//! Reads the agent files that a walk found, and the files that they import or list.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;
use serde_json::Value;

use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::base::error::{Error, Result};
use crate::base::path::ProjectPath;
use crate::base::{limits, text};
use crate::format::frontmatter;
use crate::format::glob::{GlobDialect, GlobError, Scope};
use crate::model::output::{Origin, SegmentKind};
use crate::project::state::{Record, lock};
use crate::system::walk::{Destination, Entry, Limits, Store, Tree, report_exceeded_limit};
use crate::target::classify::{AgentPaths, FileKind};
use crate::target::{File, FileSyntax, Files, RuleDirectory, Target};

#[derive(Debug)]
pub struct InventoryItem {
    pub entry: Entry,
    pub kind: FileKind,
    /// Empty if the file is not text.
    pub file: Arc<File>,
    /// The error that excludes the file from every stack.
    pub error: Option<Diagnostic>,
}

pub type Inventory = BTreeMap<ProjectPath, InventoryItem>;

/// The lock file's record of a generated file.
#[derive(Debug, Default)]
pub struct GeneratedFile {
    /// The source documents whose text the file contains.
    pub sources: Vec<Origin>,
    /// The source documents that the file only references.
    pub pointers: Vec<Origin>,
    /// Whether only a marked section of the file is managed.
    pub is_partial: bool,
}

/// Reads files for one inspection, and enforces `limits` on their total size.
pub struct InventoryReader {
    pub store: Arc<dyn Store + Send>,
    pub limits: Limits,
    bytes_read: AtomicUsize,
}

impl InventoryReader {
    pub fn new(store: impl Store + Send + 'static, limits: Limits) -> Self {
        Self { store: Arc::new(store), limits, bytes_read: AtomicUsize::new(0) }
    }

    /// Returns `None` if `path` is not a text file in the repository.
    pub fn read_text(&self, path: &str) -> Result<Option<String>> {
        match self.store.follow(path)? {
            Destination::File(real) => self.read_decoded(&real),
            _ => Ok(None),
        }
    }

    pub fn read_items(
        &self,
        entries: Vec<(Entry, FileKind)>,
        paths: &AgentPaths,
    ) -> Result<Inventory> {
        let stored: Vec<_> = entries.iter().map(|(entry, _)| entry.stored_at()).collect();
        self.store.prefetch(&stored, self.limits.file_bytes)?;
        let items: Vec<_> =
            entries.into_par_iter().map(|(e, k)| self.read_item(e, k, paths)).collect();
        items.into_iter().map(|item| item.map(|item| (item.entry.path.clone(), item))).collect()
    }

    /// Adds the files in `pending` to `items`, then the transitive imports of those files, root
    /// files and rules.
    pub fn add_references(
        &self,
        items: &mut Inventory,
        mut pending: BTreeSet<ProjectPath>,
        (paths, agents): (&AgentPaths, &[Target]),
    ) -> Result<()> {
        let importers =
            items.values().filter(|i| matches!(i.kind, FileKind::Root | FileKind::Rule));
        pending.extend(importers.flat_map(list_imports));
        for _ in 0..=agents.iter().map(|agent| agent.imports.depth).max().unwrap_or(0) {
            let mut entries = Vec::new();
            for path in pending.iter().filter(|path| !items.contains_key(*path)) {
                if let Destination::File(real) = self.store.follow(path.as_str())? {
                    let real = Some(real).filter(|real| real != path);
                    let entry = Entry { path: path.clone(), kind: None, ignored: false, real };
                    entries.push((entry, FileKind::Reference));
                }
            }
            items.extend(
                self.read_items(entries, paths)?.into_iter().filter(|(_, i)| i.error.is_none()),
            );
            pending =
                pending.iter().filter_map(|path| items.get(path)).flat_map(list_imports).collect();
        }
        Ok(())
    }

    pub fn read_generated_files(&self) -> Result<BTreeMap<ProjectPath, GeneratedFile>> {
        let Destination::File(path) = self.store.follow(lock::PATH)? else {
            return Ok(BTreeMap::new());
        };
        let records = lock::parse(&self.store.read(&path, limits::STORED_FILE_BYTES)?)?.records;
        let generated = |(path, records): (_, Vec<Record>)| {
            let file = records.iter().find_map(Record::as_file)?;
            let list_origins = |role: SegmentKind| {
                let spans = file.spans.iter().filter(|s| s.segments.iter().any(|p| p.0 == role));
                spans.filter_map(|span| span.origin.clone()).collect::<Vec<_>>()
            };
            let sources = [SegmentKind::Body, SegmentKind::Fields, SegmentKind::Copy]
                .map(list_origins)
                .concat();
            let sources = Vec::from_iter(sources.into_iter().collect::<indexmap::IndexSet<_>>());
            Some((
                path,
                GeneratedFile {
                    sources,
                    pointers: list_origins(SegmentKind::Pointer),
                    is_partial: file.section,
                },
            ))
        };
        Ok(records.into_iter().filter_map(generated).collect())
    }

    fn read_decoded(&self, path: &ProjectPath) -> Result<Option<String>> {
        let Limits { file_bytes, text_bytes, .. } = self.limits;
        let bytes = self.store.read(path, file_bytes)?;
        if self.bytes_read.fetch_add(bytes.len(), Ordering::Relaxed) + bytes.len() > text_bytes {
            return Err(report_exceeded_limit(
                text_bytes,
                "bytes of instructions",
                "--max-text-bytes",
                None,
            ));
        }
        Ok(text::decode(&bytes))
    }

    fn read_item(&self, entry: Entry, kind: FileKind, paths: &AgentPaths) -> Result<InventoryItem> {
        let Some(text) = self.read_decoded(entry.stored_at())? else {
            let error = Diagnostic::error(
                DiagnosticCode::InvalidEncoding,
                "the file is not UTF-8 or UTF-16 text",
            );
            let error = error.at(Location::file(&entry.path)).help("save it as UTF-8");
            return Ok(InventoryItem { entry, kind, file: Arc::default(), error: Some(error) });
        };
        let file = File::new(text);
        let error = validate_frontmatter(&entry.path, kind, &file, paths);
        match error {
            Some(error) if error.code == DiagnosticCode::LimitExceeded => {
                Err(Error::Incomplete(vec![error]))
            }
            _ => Ok(InventoryItem { entry, kind, file, error }),
        }
    }
}

impl InventoryItem {
    pub fn text(&self) -> &str {
        self.file.text()
    }

    pub fn body_start(&self) -> usize {
        self.file.frontmatter().map_or(0, |parsed| parsed.body_start)
    }

    pub fn body(&self) -> &str {
        &self.text()[self.body_start()..]
    }

    /// Returns the location of the frontmatter `key`, or of the file if the key is absent.
    pub fn locate_key(&self, key: &str) -> Location {
        match self.file.frontmatter().and_then(|parsed| parsed.find_key_span(key)) {
            Some(span) => Location::span(&self.entry.path, self.text(), span),
            None => Location::file(&self.entry.path),
        }
    }
}

/// Collects the files without errors, as input for the load model.
pub fn collect_valid_files(items: &Inventory) -> Files {
    let valid = items.iter().filter(|(_, item)| item.error.is_none());
    valid.map(|(path, item)| (path.clone(), item.file.clone())).collect()
}

/// The paths and globs that the agents' settings list as instructions.
pub fn collect_listed_patterns<'a>(agents: &[Target], files: &'a Files) -> Vec<&'a str> {
    let listed = agents.iter().filter_map(|agent| agent.listed.as_ref());
    listed
        .flat_map(|listed| listed.list_entries(files))
        .map(|entry| entry.trim_start_matches("./"))
        .collect()
}

/// Expands `patterns` to paths. A pattern without a slash matches in every directory.
pub fn expand_listed_patterns(patterns: &[&str], tree: &Tree) -> BTreeSet<ProjectPath> {
    let mut paths: BTreeSet<_> = patterns.iter().filter_map(|p| ProjectPath::new(p).ok()).collect();
    if !patterns.is_empty() {
        let dialect = GlobDialect::Basename;
        let matcher =
            Scope::decode_patterns(patterns.iter().copied(), dialect).build_matcher(dialect);
        let walked = tree.files.iter().map(|entry| &entry.path);
        paths.extend(walked.filter(|path| matcher.matches(path.as_str())).cloned());
    }
    paths
}

fn list_imports(item: &InventoryItem) -> impl Iterator<Item = ProjectPath> {
    item.file.list_imports(&item.entry.path)
}

fn validate_frontmatter(
    path: &ProjectPath,
    kind: FileKind,
    file: &File,
    paths: &AgentPaths,
) -> Option<Diagnostic> {
    if kind == FileKind::SkillFile || kind > FileKind::Rule {
        return None;
    }
    let readers = paths.list_readers(path.as_str());
    if readers
        .iter()
        .any(|reader| reader.format.is_some_and(|form| form.syntax != FileSyntax::Markdown))
    {
        return None;
    }
    let Some(parsed) = file.frontmatter() else {
        let error = frontmatter::parse(file.text()).err()?.to_diagnostic(path, file.text());
        return Some(match error.code == DiagnosticCode::LimitExceeded {
            true => error,
            false => error.with_code(DiagnosticCode::InvalidFrontmatter),
        });
    };
    readers.iter().filter_map(|reader| reader.rules).find_map(|rules| {
        let span = parsed.find_key_span(&rules.globs.as_ref()?.key)?;
        Some(validate_globs(rules, parsed)?.at(Location::span(path, file.text(), span)))
    })
}

fn validate_globs(rules: &RuleDirectory, parsed: &frontmatter::Frontmatter) -> Option<Diagnostic> {
    let key = &rules.globs.as_ref()?.key;
    let is_text = match parsed.fields.get(key)? {
        Value::Array(items) => items.iter().all(Value::is_string),
        value => value.is_string() || value.is_null(),
    };
    if !is_text {
        let error = Diagnostic::error(
            DiagnosticCode::InvalidFrontmatter,
            format!("`{key}` must be a glob or a list of globs"),
        );
        return Some(error.help("write each glob as a string, such as \"src/**\""));
    }
    // An invalid glob matches nothing, and is reported as `dead-glob`.
    let is_valid = |glob: &&str| !matches!(Scope::parse([*glob]), Err(GlobError::Invalid(..)));
    let error =
        Scope::parse(rules.extract_globs(&parsed.fields).into_iter().filter(is_valid)).err()?;
    Some(Diagnostic::error(DiagnosticCode::LimitExceeded, error.to_string()).help("split the rule"))
}
