//! Reads a repository, or a revision of it, into an [`Inspection`].

use std::collections::HashSet;
use std::sync::Arc;

use camino::Utf8Path;

use super::inventory::{Inventory, InventoryReader};
use super::matching::WorkBudget;
use super::{Inspection, Options, inventory, stack};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode};
use crate::base::error::{Error, Result};
use crate::base::path::ProjectPath;
use crate::model::ProjectConfig;
use crate::source;
use crate::source::Sources;
use crate::system::git::Git;
use crate::system::walk;
use crate::system::walk::{Disk, Entry, Revision, Tree};
use crate::target::Catalog;
use crate::target::classify::{AgentPaths, FileKind};

/// The parts of `.stdai/` that exist and are valid.
#[derive(Default)]
pub struct ProjectSources {
    pub config: Option<ProjectConfig>,
    pub sources: Option<Sources>,
    pub diagnostics: Vec<Diagnostic>,
}

/// The part of a repository to read.
#[derive(Clone, Copy)]
pub enum ReadExtent<'a> {
    Full,
    /// Only the files that can apply to this path.
    ForPath(&'a ProjectPath),
    /// Excludes the personal layer, and all ignored files except these.
    Shared(&'a HashSet<ProjectPath>),
}

impl Inspection {
    /// Reads the repository in `root`, which needs no `.stdai/`.
    pub fn open(root: &Utf8Path, options: Options) -> Result<Self> {
        Self::open_working_tree(Disk::open(root)?, options, ReadExtent::Full)
    }

    /// Reads `revision` through git, without a checkout. Uses the descriptors of the working tree.
    pub fn at_revision(root: &Utf8Path, revision: &str, options: Options) -> Result<Self> {
        let git = Git::new(Disk::open(root)?.root());
        let reader = InventoryReader::new(Revision::open(&git, revision)?, options.limits);
        Self::read(&git.root, reader, load_catalog(&git.root)?, options, ReadExtent::Full)
    }

    /// Inspects the working tree with the same options, without the ignored files that this
    /// revision lacks.
    pub fn into_working_tree(self) -> Result<Self> {
        let (root, catalog, options) =
            (self.root.clone(), self.catalog.clone(), self.options.clone());
        let committed = self.tree.files.iter().filter(|entry| entry.ignored);
        let committed = committed.map(|entry| entry.path.clone()).collect();
        drop(self);
        let reader = InventoryReader::new(Disk::open(&root)?, options.limits);
        Self::read(&root, reader, catalog, options, ReadExtent::Shared(&committed))
    }

    pub(super) fn open_working_tree(
        disk: Disk,
        options: Options,
        extent: ReadExtent,
    ) -> Result<Self> {
        let root = disk.root().to_owned();
        Self::read(
            &root,
            InventoryReader::new(disk, options.limits),
            load_catalog(&root)?,
            options,
            extent,
        )
    }

    fn read(
        root: &Utf8Path,
        reader: InventoryReader,
        catalog: Arc<Catalog>,
        options: Options,
        extent: ReadExtent,
    ) -> Result<Self> {
        let sources = &source::Tree::in_store(root, reader.store.clone());
        let agent_paths = AgentPaths::new(catalog.all());
        let ((project, generated), scanned) = rayon::join(
            || {
                (
                    ProjectSources::read(&reader, sources, &catalog, &options, extent),
                    reader.read_generated_files(),
                )
            },
            || find_files(&reader, &agent_paths, extent),
        );
        let (mut tree, mut items) = scanned?;
        let project = project?;
        let agents = options.selection.resolve_agents(
            &catalog,
            project.config.as_ref(),
            (&agent_paths, &tree),
        )?;

        let files = inventory::collect_valid_files(&items);
        let patterns = inventory::collect_listed_patterns(&agents, &files);
        if matches!(extent, ReadExtent::ForPath(_))
            && patterns.iter().any(|p| p.contains(['*', '?', '[', '{']))
        {
            tree = walk::walk(&*reader.store, &agent_paths, &options.limits, None)?;
        }
        let listed = inventory::expand_listed_patterns(&patterns, &tree);
        reader.add_references(&mut items, listed, (&agent_paths, &agents))?;
        let is_profile = options.selection.profile().is_some();
        let loaded = stack::build_loaded_stacks(
            &agents,
            &inventory::collect_valid_files(&items),
            is_profile,
        );
        let reached: HashSet<_> =
            stack::list_layers(&loaded).map(|(_, layer)| &*layer.file).collect();
        items.retain(|path, item| item.entry.kind.is_some() || reached.contains(path.as_str()));

        let documents = project.sources.as_ref().filter(|_| !is_profile);
        let intended = documents
            .map(|sources| stack::build_intended_stacks(&agents, sources))
            .unwrap_or_default();
        let paths =
            tree.files.iter().filter(|entry| !entry.ignored).map(|e| e.path.clone()).collect();
        let (work, generated) = (WorkBudget::new(options.limits.work), generated?);
        Ok(Self {
            root: root.to_owned(),
            options,
            catalog,
            reader,
            work,
            tree,
            paths,
            items,
            generated,
            project,
            agents,
            loaded,
            intended,
        })
    }
}

impl ProjectSources {
    /// An invalid source becomes a finding, because the other files can still be inspected.
    fn read(
        reader: &InventoryReader,
        tree: &source::Tree,
        catalog: &Catalog,
        options: &Options,
        extent: ReadExtent,
    ) -> Result<Self> {
        if reader.store.follow(crate::base::layout::CONFIG)? == walk::Destination::Missing {
            return Ok(Self::default());
        }
        let names = catalog.names();
        let config = source::config(tree, &names).ok().map(|(config, _)| config);
        if let (ReadExtent::ForPath(_), Some(_)) = (extent, &config) {
            return Ok(Self { config, ..Self::default() });
        }
        match source::parse(tree, &names, &options.sources) {
            Ok(mut sources) => {
                let is_shared_only = matches!(extent, ReadExtent::Shared(_));
                if is_shared_only && sources.is_private {
                    return Ok(Self::default());
                }
                sources.documents.retain(|it| !(it.personal && is_shared_only));
                Ok(Self { config, diagnostics: sources.warnings.clone(), sources: Some(sources) })
            }
            Err(Error::Invalid(diagnostics)) => {
                let is_incomplete = |it: &Diagnostic| {
                    [
                        DiagnosticCode::LimitExceeded,
                        DiagnosticCode::UnreadableSource,
                        DiagnosticCode::GitFailed,
                    ]
                    .into_iter()
                    .any(|code| it.code == code)
                };
                match diagnostics.iter().any(is_incomplete) {
                    true => Err(Error::Incomplete(diagnostics)),
                    false => Ok(Self { config, sources: None, diagnostics }),
                }
            }
            Err(error) => Err(error),
        }
    }
}

fn load_catalog(root: &Utf8Path) -> Result<Arc<Catalog>> {
    Ok(Arc::new(Catalog::new(&source::project_descriptors(root)?)?))
}

fn find_files(
    reader: &InventoryReader,
    agent_paths: &AgentPaths,
    extent: ReadExtent,
) -> Result<(Tree, Inventory)> {
    let target_path = if let ReadExtent::ForPath(path) = extent { Some(path) } else { None };
    let mut tree = walk::walk(&*reader.store, agent_paths, &reader.limits, target_path)?;
    if let ReadExtent::Shared(committed) = extent {
        tree.files.retain(|entry| !entry.ignored || committed.contains(&entry.path));
    }
    let should_read = |(entry, kind): &(&Entry, FileKind)| match kind {
        FileKind::Root | FileKind::Rule | FileKind::Settings => true,
        _ if target_path.is_some() => false,
        // The rest of a skill is scripts and assets, which may be large.
        FileKind::SkillFile | FileKind::Reference => entry.path.as_str().ends_with(".md"),
        _ => true,
    };
    let entries = tree.agent_files().filter(should_read).map(|(entry, kind)| (entry.clone(), kind));
    let items = reader.read_items(entries.collect(), agent_paths)?;
    Ok((tree, items))
}
