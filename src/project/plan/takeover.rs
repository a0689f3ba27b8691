//! Whether the sources still hold the text of a file or entry that was taken over.
//!
//! An import translates frontmatter, links and placeholders, so the bytes never match. A take-over
//! therefore records a fingerprint of each line or phrase of the original that the sources held
//! when it was made, and is valid while they hold them all. Only letters and digits count, so the
//! sources may be reformatted, renamed, merged and added to.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io;

use serde_json::Value;

use super::{Disk, FileState, PathState};
use crate::base::layout::{CONFIG, LOCAL, STANDARDS};
use crate::base::path::ProjectPath;
use crate::base::{limits, text};
use crate::format::editor::EntryAddress;
use crate::format::frontmatter;
use crate::model::output::Origin;
use crate::project::state::{Fingerprint, Hash, normalize_newlines};
use crate::source;
use crate::source::{LoadOptions, Sources, Tree};
use crate::target::Catalog;

/// A longer file, such as a skill's data file, is fingerprinted whole if a source is a copy of it.
const LINE_BY_LINE_BYTES: usize = 256 << 10;
/// What separates keys, values, link destinations and placeholders from the text around them.
const DELIMITERS: &str = "()[]{}<>\"'$@:=,;|\\";

/// Prose can mention a command or a pattern, which does not make it a source of that entry.
#[derive(Clone, Copy)]
enum Namespace {
    AnySource,
    NonMarkdownSource,
}

/// The fingerprints of the source files that are loaded. A backup or a skipped file is not among them.
#[derive(Default)]
pub(super) struct SourceIndex {
    fingerprints: HashSet<Fingerprint>,
    /// The paths outside `.stdai/` that are read as sources.
    external_paths: Vec<ProjectPath>,
    is_private: bool,
}

impl SourceIndex {
    /// `edits` holds the files that are about to be written.
    pub fn read(disk: &Disk, edits: &BTreeMap<&ProjectPath, &[u8]>) -> io::Result<Self> {
        let mut index = Self::default();
        let sources = load_sources(disk, edits);
        let paths = match &sources {
            Some(sources) => list_loaded_paths(sources),
            // No apply follows while they are broken, so their take-overs can wait for the repair.
            None => list_source_paths(disk, edits)?,
        };
        for path in &paths {
            match edits.get(path) {
                Some(bytes) => index.add_file(path.as_str(), bytes),
                None => visit_files(disk, path, &mut |bytes| index.add_file(path.as_str(), bytes))?,
            }
        }
        let Some(sources) = sources else { return Ok(index) };
        for document in &sources.documents {
            // A git or `path` source has no file in the project.
            if !document.origin.as_str().starts_with(STANDARDS) || !document.is_one_file() {
                index.add_file(document.origin.as_str(), document.body.text.as_bytes());
            }
            document.files.iter().for_each(|file| index.add_file(file.path.as_str(), &file.bytes));
        }
        Ok(Self { external_paths: sources.borrowed, is_private: sources.is_private, ..index })
    }

    /// The index of the one file at `path`.
    pub fn read_file(disk: &Disk, path: &ProjectPath) -> io::Result<Self> {
        let mut index = Self::default();
        visit_files(disk, path, &mut |bytes| index.add_file(path.as_str(), bytes))?;
        Ok(index)
    }

    /// Whether the original at `path` must stay whatever the sources hold: it is a source itself,
    /// or git tracks it and would track no copy of it.
    pub fn is_protected(&self, disk: &Disk, path: &ProjectPath) -> bool {
        self.external_paths.iter().any(|source| path.is_within(source.as_str()))
            || (self.is_private && disk.is_tracked(path))
    }

    pub fn contains_all(&self, fingerprints: &[Fingerprint]) -> bool {
        fingerprints.iter().all(|fingerprint| self.fingerprints.contains(fingerprint))
    }

    /// What the sources hold of the file at `path`, or of the files that a symlink there leads to.
    pub fn match_file(&self, disk: &Disk, path: &ProjectPath) -> io::Result<Vec<Fingerprint>> {
        let mut matches = BTreeSet::new();
        visit_files(disk, path, &mut |bytes| {
            let whole = hash_whole_file(bytes);
            let is_copy = self.fingerprints.contains(&whole);
            match text::decode(bytes).filter(|_| !is_copy || bytes.len() <= LINE_BY_LINE_BYTES) {
                Some(text) => matches.extend(text.lines().flat_map(|line| self.match_line(line))),
                None => matches.extend(is_copy.then_some(whole)),
            }
        })?;
        Ok(Vec::from_iter(matches))
    }

    /// What the sources hold of an entry's name and value.
    pub fn match_entry(&self, slot: &EntryAddress, value: &Value) -> Vec<Fingerprint> {
        let name = if let EntryAddress::Key(keys) = slot { keys.last() } else { None };
        let text = format!("{}:{value}", name.map_or("", String::as_str));
        let matches = split_phrases(&text).filter_map(|phrase| {
            let namespaces = [Namespace::NonMarkdownSource, Namespace::AnySource];
            namespaces.into_iter().find_map(|namespace| self.find_text(phrase, namespace))
        });
        Vec::from_iter(BTreeSet::from_iter(matches))
    }

    /// For a take-over of the first release, which recorded no fingerprints: whether the sources
    /// hold most of the body of `original`.
    pub fn contains_most_of(&self, original: &FileState) -> bool {
        let Some(bytes) = original.content() else { return true };
        let Some(text) = text::decode(bytes) else {
            return self.fingerprints.contains(&hash_whole_file(bytes));
        };
        let body = &text[frontmatter::parse(&text).map_or(0, |parsed| parsed.body_start)..];
        let lines = body.lines().filter(|line| !line.starts_with('@'));
        let (mut found_length, mut missing_length) = (0, 0);
        for phrase in lines.flat_map(split_phrases) {
            match hash_text(phrase, Namespace::AnySource) {
                Some(fingerprint) if self.fingerprints.contains(&fingerprint) => {
                    found_length += phrase.len()
                }
                Some(_) => missing_length += phrase.len(),
                None => {}
            }
        }
        found_length >= missing_length
    }

    fn match_line(&self, line: &str) -> Vec<Fingerprint> {
        let find = |text| self.find_text(text, Namespace::AnySource);
        find(line).map_or_else(|| split_phrases(line).filter_map(find).collect(), |line| vec![line])
    }

    fn find_text(&self, text: &str, namespace: Namespace) -> Option<Fingerprint> {
        hash_text(text, namespace).filter(|fingerprint| self.fingerprints.contains(fingerprint))
    }

    fn add_file(&mut self, path: &str, bytes: &[u8]) {
        self.fingerprints.insert(hash_whole_file(bytes));
        let is_markdown = path.ends_with(".md");
        let text = (bytes.len() <= limits::TEXT_FILE_BYTES).then(|| text::decode(bytes));
        for line in text.flatten().unwrap_or_default().lines() {
            self.fingerprints.extend(hash_text(line, Namespace::AnySource));
            for phrase in split_phrases(line) {
                self.fingerprints.extend(hash_text(phrase, Namespace::AnySource));
                if !is_markdown {
                    self.fingerprints.extend(hash_text(phrase, Namespace::NonMarkdownSource));
                }
            }
        }
    }
}

/// `None` if they do not load without a network.
fn load_sources(disk: &Disk, edits: &BTreeMap<&ProjectPath, &[u8]>) -> Option<Sources> {
    let tree = Tree::on_disk(disk.root());
    let mut tree = if disk.is_user_scope() { tree.including_ignored() } else { tree };
    edits.iter().for_each(|(path, bytes)| tree.insert((*path).clone(), *bytes, false));
    let names = Catalog::new(&source::descriptors(&tree).ok()?).ok()?.names();
    source::parse(&tree, &names, &LoadOptions { offline: true, ..LoadOptions::default() }).ok()
}

fn list_loaded_paths(sources: &Sources) -> BTreeSet<ProjectPath> {
    let documents = sources.documents.iter().flat_map(|document| {
        document.parts.iter().map(|part| &part.origin).chain([&document.origin])
    });
    let servers = sources.servers.iter().map(|server| &server.origin);
    let origins = documents.chain(servers).chain(sources.policy.list_origins()).map(Origin::as_str);
    origins.chain([CONFIG]).filter_map(|path| ProjectPath::new(path).ok()).collect()
}

fn list_source_paths(
    disk: &Disk,
    edits: &BTreeMap<&ProjectPath, &[u8]>,
) -> io::Result<BTreeSet<ProjectPath>> {
    let mut paths: BTreeSet<_> = edits.keys().copied().cloned().collect();
    for location in [CONFIG, STANDARDS, LOCAL] {
        paths.extend(
            disk.list_files(&ProjectPath::new(location).map_err(io::Error::other)?, &|_| true)?,
        );
    }
    Ok(paths)
}

/// Visits the file at `path`, or each file that a symlink there leads to inside the project.
fn visit_files(disk: &Disk, path: &ProjectPath, visit: &mut dyn FnMut(&[u8])) -> io::Result<()> {
    let destination = match disk.observe(path)? {
        PathState::Node(FileState::Link(_)) => resolve_symlink(disk, path),
        PathState::Node(FileState::File { bytes, .. }) => {
            visit(&bytes);
            None
        }
        _ => None,
    };
    let Some(destination) = destination else { return Ok(()) };
    for file in disk.list_files(&destination, &|_| true)? {
        if let PathState::Node(FileState::File { bytes, .. }) = disk.observe(&file)? {
            visit(&bytes);
        }
    }
    Ok(())
}

fn resolve_symlink(disk: &Disk, link: &ProjectPath) -> Option<ProjectPath> {
    let real = disk.locate(link.as_str()).canonicalize_utf8().ok()?;
    let relative = real.strip_prefix(disk.root().canonicalize_utf8().ok()?).ok()?;
    ProjectPath::new(&Vec::from_iter(relative).join("/")).ok()
}

fn split_phrases(line: &str) -> impl Iterator<Item = &str> {
    // An escaped line break in a JSON, TOML or YAML string is a real one in Markdown.
    line.split("\\n").flat_map(|part| part.split(|character| DELIMITERS.contains(character)))
}

/// `None` if `text` has no letter or digit.
fn hash_text(text: &str, namespace: Namespace) -> Option<Fingerprint> {
    // A formatter renumbers lists.
    let unnumbered = text.trim_start().trim_start_matches(|c: char| c.is_ascii_digit());
    let text = unnumbered.strip_prefix(". ").unwrap_or(text);
    let mut key = String::with_capacity(text.len() + 1);
    key.push(char::from(namespace as u8));
    key.extend(text.chars().filter(|character| character.is_alphanumeric()));
    (key.len() > 1).then(|| Hash::from_bytes(key.as_bytes()).to_fingerprint())
}

fn hash_whole_file(bytes: &[u8]) -> Fingerprint {
    Hash::from_bytes(&normalize_newlines(bytes)).to_fingerprint()
}
