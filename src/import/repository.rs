//! The repository as an import sees it: one walk, and which of its files may be imported.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Mutex, PoisonError};

use camino::Utf8Path;
use serde_json::Value;

use crate::base::diagnostic::Diagnostic;
use crate::base::error::Result;
use crate::base::path::{ProjectPath, list_ancestors};
use crate::base::{limits, text};
use crate::format::editor::{ConfigFileEditor, EntryAddress};
use crate::project::plan;
use crate::project::plan::{FileState, Records, Stdagent, StdagentMatch};
use crate::project::state::{Hash, Record, normalize_newlines};
use crate::source;
use crate::system::git::Git;
use crate::system::walk::{Destination, Limits, Store};
use crate::system::{git, walk};
use crate::target::Catalog;
use crate::target::classify::{AgentPaths, FileKind};
use crate::target::dialect::marker::has_marker;

/// Why a file is left alone, in words that follow its name.
pub type Reason = String;

pub const OWN_OUTPUT: &str = "ruleform manages it already";
pub const HAS_SECTION: &str = "it has a section for ruleform, and the rest is yours";

/// Bounds a cycle of symlink placeholders.
const PLACEHOLDER_HOP_LIMIT: usize = 8;
const TRACKED_IN_PRIVATE_PROJECT: &str =
    "git tracks it but ignores .stdai/, so other clones would lose it";

pub struct Repository<'a> {
    pub catalog: &'a Catalog,
    pub agents: AgentPaths<'a>,
    pub tree: walk::Tree,
    /// It has sources already, which its generated files come from.
    pub is_project: bool,
    /// Git ignores the config, so no source is committed.
    is_private: bool,
    store: walk::Disk,
    disk: plan::Disk,
    records: Records,
    stdagent: Stdagent,
    personal: Vec<ProjectPath>,
    /// What git ignores although no `.gitignore` says so.
    ignored_by_git: HashSet<String>,
    /// The files with conflict markers that would otherwise have been imported.
    conflicts: Mutex<BTreeMap<ProjectPath, Diagnostic>>,
}

impl<'a> Repository<'a> {
    pub fn open(root: &Utf8Path, catalog: &'a Catalog) -> Result<Self> {
        let store = walk::Disk::open(&root.canonicalize_utf8()?)?;
        let agents = AgentPaths::new(catalog.all());
        // In a home directory, only the agents' own directories are entered.
        let towards =
            ProjectPath::new(crate::base::layout::CONFIG).ok().filter(|_| catalog.is_user_scope());
        let mut tree = walk::walk(&store, &agents, &Limits::default(), towards.as_ref())?;
        let disk = plan::Disk::new(root);
        if disk.is_in_repository() && !catalog.is_user_scope() {
            add_tracked_though_ignored(&store, &mut tree)?;
        }
        let stored: Vec<_> = tree.agent_files().map(|(entry, _)| entry.stored_at()).collect();
        Ok(Self {
            is_project: root.join(crate::base::layout::CONFIG).symlink_metadata().is_ok(),
            is_private: !catalog.is_user_scope() && source::Tree::on_disk(root).is_private(),
            records: Records::read(&disk)?,
            stdagent: Stdagent::read(&disk)?,
            personal: catalog.list_personal_files(),
            ignored_by_git: disk.filter_ignored(&stored),
            conflicts: Mutex::default(),
            catalog,
            agents,
            tree,
            store,
            disk,
        })
    }

    /// A file's bytes and its executable bit, through any symlinks that stay in the project.
    pub fn bytes(&self, path: &ProjectPath) -> Result<(Vec<u8>, bool), Reason> {
        let (bytes, executable) = self.read_file(path)?;
        let Err(error) = source::check_conflict_markers(path.as_str(), &bytes) else {
            return Ok((bytes, executable));
        };
        if self.check_shared(path).and_then(|()| self.check_hand_written(path)).is_ok() {
            self.conflicts
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .insert(path.clone(), error);
        }
        Err("it has an unresolved merge conflict".into())
    }

    /// Fails if a file to import has conflict markers, or if git could not say which files it ignores.
    pub fn check_reads(&self) -> Result<()> {
        self.disk.check_git()?;
        let conflicts = self.conflicts.lock().unwrap_or_else(PoisonError::into_inner);
        if conflicts.is_empty() {
            Ok(())
        } else {
            Err(Vec::from_iter(conflicts.values().cloned()).into())
        }
    }

    fn read_file(&self, path: &ProjectPath) -> Result<(Vec<u8>, bool), Reason> {
        let real = self.real(path.as_str()).ok_or("it is not a file inside the project")?;
        match self.disk.observe(&real) {
            Ok(plan::PathState::Node(FileState::File { bytes, executable, .. }))
                if bytes.len() <= limits::SUPPORTING_FILE_BYTES =>
            {
                Ok((bytes.to_vec(), executable))
            }
            Ok(plan::PathState::InSubmodule) => Err("it lies in a submodule".into()),
            Ok(_) => Err("it is larger than the limit of 64 MiB".into()),
            Err(error) => Err(format!("it cannot be read: {}", error.kind())),
        }
    }

    /// The decoded text of `path`. For a symlink placeholder, that is its destination's text.
    pub fn text(&self, path: &ProjectPath) -> Result<String, Reason> {
        let Some(destination) = self.resolve_placeholder(path) else {
            let text = self.decode_file(path)?;
            let is_dangling = !text.contains(char::is_whitespace)
                && self.real(path.as_str()).is_some_and(|real| {
                    self.disk.get_checkout().is_tracked_symlink(real.as_str()).unwrap_or(false)
                });
            return match is_dangling {
                true => Err("it is a symlink checked out as text, and leads to no file".into()),
                false => Ok(text),
            };
        };
        self.check_shared(&destination)?;
        match self.check_hand_written(&destination) {
            Ok(()) => self.decode_file(&destination),
            // The sources have the destination's text already.
            Err(_) => Ok(String::new()),
        }
    }

    /// The final destination of `path`, if it is a document whose only line is the relative path
    /// of an existing file. A zip archive stores a symlink that way, and has no index to confirm it.
    pub fn resolve_placeholder(&self, path: &ProjectPath) -> Option<ProjectPath> {
        use FileKind::{Command, Root, Rule, Skill, Subagent};
        let is_document = path.as_str().ends_with(".md")
            || matches!(
                self.agents.classify_path(path.as_str()),
                Some(Root | Rule | Skill | Command | Subagent)
            );
        let resolve_once = |path: &ProjectPath| {
            let (real, (bytes, _)) = (self.real(path.as_str())?, self.read_file(path).ok()?);
            let target = str::from_utf8(&bytes).ok()?.trim_end();
            (!target.contains('\n') && !target.starts_with('/')).then_some(())?;
            self.real(ProjectPath::resolve(real.folder(), target)?.as_str())
        };
        let first = is_document.then(|| resolve_once(path)).flatten();
        std::iter::successors(first, resolve_once).take(PLACEHOLDER_HOP_LIMIT).last()
    }

    fn decode_file(&self, path: &ProjectPath) -> Result<String, Reason> {
        let (bytes, _) = self.bytes(path)?;
        if bytes.len() > limits::TEXT_FILE_BYTES {
            return Err("it is larger than the limit of 8 MiB".into());
        }
        text::decode(&bytes).ok_or_else(|| "it is not UTF-8 or UTF-16 text".into())
    }

    /// Where a file's bytes are.
    pub fn real(&self, path: &str) -> Option<ProjectPath> {
        let followed = || match self.store.follow(path) {
            Ok(Destination::File(real)) => Some(real),
            _ => None,
        };
        self.tree.get(path).map(|entry| entry.stored_at().clone()).or_else(followed)
    }

    pub fn exists(&self, path: &ProjectPath) -> bool {
        matches!(
            self.store.follow(path.as_str()),
            Ok(Destination::File(_) | Destination::Folder(_))
        )
    }

    pub fn files_below<'s>(&'s self, directory: &'s str) -> impl Iterator<Item = &'s ProjectPath> {
        let start = self.tree.files.partition_point(|entry| entry.path.as_str() < directory);
        let paths = self.tree.files[start..].iter().map(|entry| &entry.path);
        let near = paths.take_while(move |path| path.as_str().starts_with(directory));
        near.filter(move |path| path.below(directory).is_some())
    }

    /// Refuses what belongs to one person, since sources are committed.
    pub fn check_shared(&self, path: &ProjectPath) -> Result<(), Reason> {
        let real = self.real(path.as_str()).unwrap_or_else(|| path.clone());
        let is_ignored = |path: &ProjectPath| {
            let is_listed = self.tree.get(path.as_str()).is_some_and(|entry| !entry.ignored);
            (!is_listed || self.ignored_by_git.contains(path.as_str()))
                && !self.disk.is_tracked(path)
        };
        if is_personal(path, &self.personal)
            || is_personal(&real, &self.personal)
            || source::is_private_path(real.as_str())
        {
            Err("it is personal, and sources are shared".into())
        } else if is_ignored(&real) && !self.catalog.is_user_scope() {
            Err("git ignores it, and sources are committed".into())
        } else {
            self.check_replaceable(path)
        }
    }

    /// Refuses a tracked `path` in a private project, where no committed source would replace it.
    pub fn check_replaceable(&self, path: &ProjectPath) -> Result<(), Reason> {
        match self.is_private && self.disk.is_tracked(self.link_above(path).unwrap_or(path)) {
            true => Err(TRACKED_IN_PRIVATE_PROJECT.into()),
            false => Ok(()),
        }
    }

    /// Refuses what a generator of this project wrote, and what an earlier import took over.
    pub fn check_hand_written(&self, path: &ProjectPath) -> Result<(), Reason> {
        let (bytes, _) = self.read_file(path)?;
        let real = self.real(path.as_str()).unwrap_or_else(|| path.clone());
        let hash = Hash::from_bytes(&normalize_newlines(&bytes));
        let is_ours = |record: &Record| match record {
            Record::Taken(taken) => taken.hash == hash,
            other => other.as_file().is_some(),
        };
        let is_taken_link =
            self.link_above(path).is_some_and(|link| self.records.list_for_path(link).count() > 0);
        let is_marked = || has_marker(&bytes);
        if is_taken_link
            || self.records.list_for_path(&real).any(is_ours)
            || (self.is_project && is_marked())
        {
            Err(OWN_OUTPUT.into())
        } else if ConfigFileEditor::parse(path, Some(&bytes)).is_ok_and(|file| file.has_markers()) {
            Err(HAS_SECTION.into())
        } else if self.is_project
            && self.stdagent.classify_file(path, &bytes) != StdagentMatch::Unknown
        {
            Err("stdagent generated it from these sources".into())
        } else {
            Ok(())
        }
    }

    pub fn holds_our_entry(&self, path: &ProjectPath, slot: &EntryAddress) -> bool {
        let mut entries =
            self.records.list_for_path(path).filter_map(Record::as_shared).flat_map(|r| &r.entries);
        entries.any(|entry| entry.slot == *slot) || self.stdagent.wrote_json(path)
    }

    /// As [`Self::holds_our_entry`], for an entry that is known by its value.
    pub fn holds_our_value(&self, path: &ProjectPath, slot: &EntryAddress, value: &Value) -> bool {
        self.records
            .list_for_path(path)
            .filter_map(Record::as_shared)
            .any(|record| record.holds(slot, value))
    }

    /// The symlink that `path` is, or lies behind.
    pub fn link_above(&self, path: &ProjectPath) -> Option<&ProjectPath> {
        let links = &self.tree.links;
        let folders = list_ancestors(path.as_str());
        let find = |path: &str| links.binary_search_by(|link| link.path.as_str().cmp(path)).ok();
        folders.chain([path.as_str()]).find_map(find).map(|at| &links[at].path)
    }
}

/// Whether a file belongs to one person, by its name or as one of the agents' `known` files.
pub fn is_personal(path: &ProjectPath, known: &[ProjectPath]) -> bool {
    let name = path.file_name();
    known.iter().any(|file| file == path || file.as_str() == name)
        || matches!(name, ".env" | ".env.local" | "settings.local.json")
        || name.ends_with(".local.md")
}

/// The walk passes over whatever an ignore pattern names, but a skill may need such a file.
fn add_tracked_though_ignored(store: &walk::Disk, tree: &mut walk::Tree) -> Result<()> {
    let listed = Git::new(store.root()).run(&[
        "ls-files",
        "-z",
        "--cached",
        "--ignored",
        "--exclude-standard",
    ])?;
    let is_missing = |path: &ProjectPath| {
        tree.get(path.as_str()).is_none() && store.plain_file(path.as_str()).is_some()
    };
    let paths = git::split_records(&listed)
        .filter_map(|path| ProjectPath::new(path).ok())
        .filter(is_missing);
    let entries: Vec<_> =
        paths.map(|path| walk::Entry { path, kind: None, ignored: true, real: None }).collect();
    tree.files.extend(entries);
    tree.files.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(())
}
