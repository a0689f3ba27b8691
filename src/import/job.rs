//! The state of one import, which every step adds to.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::account::{Account, Fate, Line, Place, PlacedEntry};
use super::draft::{Draft, Names};
use super::native::Files;
use super::original::Targets;
use super::peers::Generated;
use super::repository::Repository;
use super::staged::Staged;
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::base::error::{Error, Result};
use crate::base::path::ProjectPath;
use crate::format::editor::EntryAddress;
use crate::import::scaffold::Scaffold;
use crate::model::output::{RenderResult, TargetName};
use crate::model::{DocumentKind, TargetNames};
use crate::project::plan::Edits;
use crate::render;
use crate::source::{LoadOptions, Sources};
use crate::target::AGENTS_MD;
use crate::target::classify::FileKind;

pub struct Job<'r, 'a> {
    pub repository: &'r Repository<'a>,
    pub names: TargetNames,
    /// The sources so far. None of them is ever changed.
    pub existing: Sources,
    pub staged: Staged,
    /// The agents that will be enabled.
    pub targets: Targets,
    /// Of those, the ones that go without a feature, such as `mcp`.
    pub switched_off: Vec<(TargetName, &'static str)>,
    /// What another tool generated, if its sources were imported.
    pub peer: Option<Generated>,
    /// The root files that count for the whole project, although they lie in a subdirectory.
    pub top_level: HashSet<ProjectPath>,
    /// Each file that stays where it is and is still imported with `@`, with its importer.
    pub kept_imports: BTreeMap<ProjectPath, ProjectPath>,
    pub account: Account,
    pub edits: Edits,
    pub warnings: Vec<Diagnostic>,
    scaffold: Scaffold,
    options: &'r LoadOptions,
    drafts: Vec<Draft>,
    links: BTreeSet<&'r ProjectPath>,
    taken_names: Names,
}

impl<'r, 'a> Job<'r, 'a> {
    pub fn new(
        repository: &'r Repository<'a>,
        staged: Staged,
        scaffold: Scaffold,
        options: &'r LoadOptions,
    ) -> Result<Self> {
        let names: TargetNames = repository.catalog.names();
        let existing = if repository.is_project {
            staged.sources(&names, options)?
        } else {
            Sources::default()
        };
        let mut targets: Targets =
            existing.config.targets.keys().map(|name| name.as_str().into()).collect();
        for name in &scaffold.targets {
            targets.insert(names.resolve_name(name)?.into());
        }
        Ok(Self {
            taken_names: Names::of(&existing.documents),
            edits: Edits::new("import"),
            switched_off: Vec::new(),
            peer: None,
            top_level: HashSet::new(),
            kept_imports: BTreeMap::new(),
            account: Account::default(),
            warnings: Vec::new(),
            drafts: Vec::new(),
            links: BTreeSet::new(),
            repository,
            names,
            existing,
            staged,
            targets,
            scaffold,
            options,
        })
    }

    pub fn files(&self) -> Files<'_, 'a> {
        Files { repository: self.repository, names: &self.names }
    }

    pub fn has_drafts(&self) -> bool {
        !self.drafts.is_empty()
    }

    /// Lets the next apply replace or remove `place`. A symlink above it is decided last.
    pub fn take_over(&mut self, place: &Place) {
        match (self.repository.link_above(&place.path), &place.entry) {
            (Some(link), _) => self.links.extend([link]),
            (None, None) => self.edits.take_over(place.path.clone()),
            (None, Some(PlacedEntry { label, slot, value })) => {
                self.edits.take_over_entry(place.path.clone(), slot.clone(), value, label);
            }
        }
    }

    /// Once the account is complete. A link stays if an agent reaches something through it that
    /// was not imported, since replacing the link would take that away.
    pub fn take_over_links(&mut self) {
        let is_read = |line: &&Line| {
            let kind = self.repository.agents.classify_path(line.path.as_str());
            kind.is_some_and(|kind| !matches!(kind, FileKind::SkillFile | FileKind::Stray))
        };
        let left = self.account.lines().filter(|line| line.fate == Fate::LeftAlone).filter(is_read);
        let needed: HashMap<_, _> = left
            .filter_map(|line| Some((self.repository.link_above(&line.path)?, &line.path)))
            .collect();
        for link in &self.links {
            let Some(path) = needed.get(link) else {
                self.edits.take_over((*link).clone());
                continue;
            };
            let message = format!("the symlink {link} stays, since not all of {path} was imported");
            let warning =
                Diagnostic::warning(DiagnosticCode::LeftInTheWay, message).at(Location::file(link));
            self.warnings.push(
                warning.help(
                    "`ruleform apply` stops at it; put a copy of what it leads to in its place",
                ),
            );
        }
    }

    /// Says why something with one copy is kept from the other agents, if there are any.
    pub fn warn_restricted(&mut self, path: &ProjectPath, what: &str, key: &str, own: &Targets) {
        if !self.targets.is_subset(own) {
            let message = format!(
                "{what} is restricted by `{key}`, which other agents would not get, so it keeps to its own"
            );
            let warning = Diagnostic::warning(DiagnosticCode::KeptRestricted, message)
                .at(Location::file(path));
            self.warnings
                .push(warning.help("to share it anyway, remove `targets` from its source"));
        }
    }

    pub fn has_source_for(&self, draft: &Draft) -> bool {
        self.taken_names.has(draft)
    }

    /// Queues a document under a free name, and gives its path for now.
    pub fn add(&mut self, mut draft: Draft, label: &str) -> String {
        self.taken_names.claim(&mut draft, label, &|path| self.staged.exists(path));
        let path = draft.path();
        self.drafts.push(draft);
        path
    }

    /// Stages the queued documents and the enabled agents, and proves that the sources render.
    /// It gives the outputs, and the places that the documents came from.
    pub fn settle(&mut self) -> Result<(RenderResult, Vec<Place>)> {
        let mut drafts = std::mem::take(&mut self.drafts);
        self.stage_config()?;
        let rendered = loop {
            self.stage(&drafts)?;
            self.existing = self.staged.sources(&self.names, self.options)?;
            match render::render(&self.existing, self.repository.catalog) {
                Err(Error::Invalid(errors)) if rename_colliding(&mut drafts, &errors) => {}
                result => break result?,
            }
        };
        let mut taken = Vec::new();
        for draft in &drafts {
            let path = draft.path();
            for (index, place) in draft.places.iter().enumerate() {
                self.account.record(place, Fate::of_copy(index), &path);
                taken.push(place.clone());
            }
            for file in &draft.files {
                let place = Place::file(&file.from);
                self.account.record(&place, Fate::Imported, &beside(&path, &file.below_skill));
                taken.push(place);
            }
        }
        Ok((rendered, taken))
    }

    fn stage(&mut self, drafts: &[Draft]) -> Result<()> {
        let mut moved: HashMap<&ProjectPath, String> = HashMap::new();
        for draft in drafts.iter().rev() {
            // Every layout that needs a shared root file writes it again in the same place.
            let paths =
                draft.places.iter().map(|place| &place.path).filter(|p| p.file_name() != AGENTS_MD);
            let is_main = |path: &&ProjectPath| {
                draft.kind != DocumentKind::Skill || path.file_name() == "SKILL.md"
            };
            moved.extend(paths.filter(is_main).map(|path| (path, draft.path())));
            moved.extend(
                draft
                    .files
                    .iter()
                    .map(|file| (&file.from, beside(&draft.path(), &file.below_skill))),
            );
        }
        for draft in drafts {
            let (path, cause) = (draft.path(), format!("from {}", draft.places[0].path));
            let text = draft.source_text(&|file| ProjectPath::new(moved.get(file)?).ok());
            self.staged.write(&path, text.into_bytes(), None, &cause)?;
            for file in &draft.files {
                self.staged.write(
                    &beside(&path, &file.below_skill),
                    file.bytes.clone(),
                    Some(file.executable),
                    &cause,
                )?;
            }
        }
        Ok(())
    }

    fn stage_config(&mut self) -> Result<()> {
        let cause = "the agents that were found";
        if !self.repository.is_project {
            self.scaffold.targets = self.targets.iter().map(ToString::to_string).collect();
            self.staged.write(
                crate::base::layout::CONFIG,
                self.scaffold.config()?.into_bytes(),
                None,
                cause,
            )?;
        }
        let is_new = |name: &&TargetName| {
            self.repository.is_project && !self.existing.config.targets.contains_key(&***name)
        };
        let enabled = self.targets.iter().filter(is_new).map(|name| (name, "enabled", true));
        let switches: Vec<_> = enabled
            .chain(self.switched_off.iter().map(|(name, key)| (name, *key, false)))
            .collect();
        if switches.is_empty() {
            return Ok(());
        }
        self.staged.edit(crate::base::layout::CONFIG, cause, |config| {
            switches.iter().try_for_each(|(name, key, on)| {
                config.set(
                    &EntryAddress::Key(vec!["targets".into(), name.to_string(), key.to_string()]),
                    &(*on).into(),
                )
            })
        })
    }
}

/// Two copies can keep one name only while their agents read different directories.
fn rename_colliding(drafts: &mut [Draft], errors: &[Diagnostic]) -> bool {
    let paths: Vec<_> =
        errors.iter().flat_map(|error| &error.labels).map(|label| &label.location.path).collect();
    let collides = |draft: &Draft| {
        let own = draft.path();
        paths.iter().any(|path| path.starts_with(own.strip_suffix("SKILL.md").unwrap_or(&own)))
    };
    let renamed = drafts.iter_mut().filter(|draft| {
        draft.kind != DocumentKind::Root && draft.name != draft.stem && collides(draft)
    });
    renamed.map(|draft| draft.name.clone_from(&draft.stem)).count() > 0
}

fn beside(skill: &str, below_skill: &str) -> String {
    format!("{}{below_skill}", skill.trim_end_matches("SKILL.md"))
}
