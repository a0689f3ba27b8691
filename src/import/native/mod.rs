//! Finds every agent's own documents through the descriptors, and who receives each.

mod checks;
mod owner;
mod read;

use std::collections::{BTreeMap, HashMap, HashSet};

pub use self::owner::stand_in;
pub use self::read::{Files, attachments};
use super::Job;
use super::account::{Fate, Place};
use super::original::{Original, Targets};
use super::repository::{OWN_OUTPUT, Reason};
use crate::base::path::ProjectPath;
use crate::model::DocumentKind;
use crate::system::walk::Destination;
use crate::target;
use crate::target::classify::{AgentFile, FileKind};
use crate::target::dialect::document::TargetFormat;
use crate::target::{File, Load, LoadStatus, LoadTrigger, Target};

/// Every hand-written document, shared or not. What cannot be read is accounted for.
pub fn find<'a>(job: &mut Job<'_, 'a>) -> Vec<Original<'a>> {
    let repository = job.repository;
    let mut found = Vec::new();
    for (entry, kind) in repository.tree.agent_files() {
        match read(job, &entry.path, kind) {
            Ok(original) => found.extend(original),
            Err(reason) => job.account.leave(&entry.path, reason),
        }
    }
    checks::add(job, &mut found);
    let kinds = |target| {
        [DocumentKind::Command, DocumentKind::Subagent]
            .map(|kind| TargetFormat::list_all(target, kind))
    };
    let mut readers: Vec<_> = repository.catalog.all().flat_map(kinds).flatten().collect();
    // Of the agents that share a file, the first speaks for it.
    readers.sort_by_key(|reader| !job.targets.contains(&reader.target.name));
    for reader in readers.into_iter().filter(|reader| reader.format.body.is_some()) {
        for (place, name, read) in job.files().listed(reader) {
            let is_ours = place
                .entry
                .as_ref()
                .is_some_and(|e| repository.holds_our_entry(&place.path, &e.slot));
            match if is_ours { Err(OWN_OUTPUT.into()) } else { read } {
                Ok(_) if found.iter().any(|other: &Original| other.places[0] == place) => {}
                Ok(read) => {
                    let original = job.files().assemble(place, &name, reader, read);
                    found.push(Original { owner: Some(reader.target), ..original });
                }
                Err(reason) => job.account.explain(&place, Fate::LeftAlone, reason),
            }
        }
    }
    found
}

fn read<'a>(
    job: &mut Job<'_, 'a>,
    path: &ProjectPath,
    kind: FileKind,
) -> Result<Option<Original<'a>>, Reason> {
    if !matches!(
        kind,
        FileKind::Root | FileKind::Rule | FileKind::Skill | FileKind::Command | FileKind::Subagent
    ) {
        return Ok(None);
    }
    job.repository.check_hand_written(path)?;
    let readings = job.repository.agents.list_readers(path.as_str());
    let owned = owner::of(path.as_str(), &readings, &job.targets);
    let Some(reading) = owned.or(readings.first().copied()) else { return Ok(None) };
    let (files, owner) = (job.files(), owned.and_then(|reading| reading.target));
    let is_own_root = |target: &Target| target.layouts.iter().any(|l| l.files.contains(path));
    let original = match reading {
        AgentFile { rules: Some(rules), directory, name, .. } => {
            let rule = files.rule(path, (directory, name), rules)?;
            let is_plain = rule.native.is_empty() && rule.header["activation"] == "always";
            // Some agents keep their root file among their rules.
            match is_plain && owner.is_some_and(is_own_root) {
                true => Original::new(Place::file(path), DocumentKind::Root, "root", rule.text),
                false => rule,
            }
        }
        AgentFile { format: Some(form), .. } if !form.has_body() => return Ok(None),
        AgentFile { format: Some(form), target: Some(target), name, .. } => {
            let kind = if kind == FileKind::Command {
                DocumentKind::Command
            } else {
                DocumentKind::Subagent
            };
            let mut original =
                files.document(path, name, TargetFormat { target, format: form, kind })?;
            files.add_companions(&mut original);
            original
        }
        _ if kind == FileKind::Skill => files.skill(path, owner)?,
        _ if job.top_level.contains(path) => files.root(path, "")?,
        _ => {
            let nearest = readings
                .iter()
                .map(|reading| reading.directory)
                .min_by_key(|directory| directory.len());
            files.root(path, nearest.unwrap_or_default())?
        }
    };
    ProjectPath::portable(&original.name).map_err(|error| error.to_string())?;
    Ok(Some(Original { owner, ..original }))
}

/// Enables the agents that `originals` speak for. Those of shared places come last, since an
/// agent that is enabled anyway can keep such a place written.
pub fn enable_agents<'a>(job: &mut Job<'_, 'a>, originals: &mut [Original<'a>]) {
    job.targets.extend(originals.iter().filter_map(|original| Some(original.owner?.name.clone())));
    for original in originals.iter_mut().filter(|original| original.owner.is_none()) {
        let readings = job.repository.agents.list_readers(original.path().as_str());
        let Some(target) = stand_in(&readings, &job.targets) else { continue };
        job.targets.insert(target.name.clone());
        original.receivers.insert(target.name.clone());
        if original.kind != DocumentKind::Root && original.kind != DocumentKind::Rule {
            original.reader =
                TargetFormat::list_all(target, original.kind).find(TargetFormat::is_main);
        }
    }
}

/// What each agent loads of the repository's shared files, by the load model.
pub struct Loads<'a>(Vec<(&'a Target, Vec<Load>)>);

impl<'a> Loads<'a> {
    pub fn of(repository: &super::Repository<'a>) -> Self {
        let is_read = |kind| {
            matches!(kind, FileKind::Root | FileKind::Rule | FileKind::Skill | FileKind::Settings)
        };
        let paths = repository.tree.agent_files().filter(|(_, kind)| is_read(*kind));
        let shared = paths.filter(|(entry, _)| repository.check_shared(&entry.path).is_ok());
        let text = |path, kind| {
            if kind == FileKind::Skill { Ok(String::new()) } else { repository.text(path) }
        };
        let files: target::Files = shared
            .filter_map(|(e, kind)| Some((e.path.clone(), File::new(text(&e.path, kind).ok()?))))
            .collect();
        let loads = |target| {
            let mut loads = target::load_instructions(target, &files);
            loads.extend(target::load_skills(target, &files));
            loads.retain(|load| {
                !matches!(load.status, LoadStatus::HiddenBy(_) | LoadStatus::Skipped)
            });
            (target, loads)
        };
        Self(repository.catalog.all().map(loads).collect())
    }

    /// The files that a setting makes an agent load at start, each with that agent.
    pub fn listed(&self) -> impl Iterator<Item = (&'a Target, &ProjectPath)> {
        self.0.iter().flat_map(|(target, loads)| {
            let setting = target.listed.as_ref().map(|listed| &listed.setting.file);
            let is_listed = move |load: &&Load| setting.is_some() && load.via.as_ref() == setting;
            loads
                .iter()
                .filter(is_listed)
                .filter(|l| l.trigger == LoadTrigger::Start)
                .map(|load| (*target, &load.path))
        })
    }

    /// What a setting lists, and what is imported at start from a tool's hidden directory.
    pub fn top_level(&self) -> HashSet<ProjectPath> {
        let loads = self.0.iter().flat_map(|(_, loads)| loads);
        let imported =
            loads.filter(|load| load.via.is_some() && load.trigger == LoadTrigger::Start);
        let hidden = imported.map(|load| &load.path).filter(|path| path.as_str().starts_with('.'));
        hidden.chain(self.listed().map(|(_, path)| path)).cloned().collect()
    }

    /// Whether any agent loads `path` because `importer` imports it.
    pub fn imports(&self, importer: &ProjectPath, path: &ProjectPath) -> bool {
        let mut loads = self.0.iter().flat_map(|(_, loads)| loads);
        loads.any(|load| load.path == *path && load.via.as_ref() == Some(importer))
    }

    /// Notes in each original which of the enabled agents receive it.
    pub fn add_receivers(&self, job: &Job, originals: &mut [Original]) {
        let mut by_path: HashMap<&ProjectPath, Targets> = HashMap::new();
        for (target, loads) in
            self.0.iter().filter(|(target, _)| job.targets.contains(&target.name))
        {
            for load in loads {
                by_path.entry(&load.path).or_default().insert(target.name.clone());
            }
        }
        let mut with_own_copy: BTreeMap<(DocumentKind, String), Targets> = BTreeMap::new();
        for original in originals.iter_mut() {
            original.receivers.extend(original.owner.map(|owner| owner.name.clone()));
            let own = with_own_copy.entry((original.kind, original.name.clone())).or_default();
            own.extend(original.receivers.iter().cloned());
        }
        for original in originals {
            original.receivers.extend(by_path.get(original.path()).into_iter().flatten().cloned());
            let own = &with_own_copy[&(original.kind, original.name.clone())];
            let readings = job.repository.agents.list_readers(original.places[0].path.as_str());
            let others = readings
                .iter()
                .filter(|r| r.format.is_some())
                .filter_map(|r| Some(&r.target?.name));
            let others = others.filter(|name| job.targets.contains(*name) && !own.contains(*name));
            original.receivers.extend(others.cloned());
        }
    }
}

/// Says why each file that nothing has claimed is left alone.
pub fn account_for_the_rest(job: &mut Job) {
    let repository = job.repository;
    let mut rest: Vec<(&ProjectPath, String)> = Vec::new();
    for (entry, kind) in repository.tree.agent_files().filter(|(e, _)| !job.account.covers(&e.path))
    {
        let refusal =
            repository.check_hand_written(&entry.path).and(repository.check_shared(&entry.path));
        let reason = match kind {
            FileKind::Settings => "it holds nothing to import",
            FileKind::SkillFile => "it is not part of a skill that was imported",
            FileKind::Stray => "no agent reads a rule of this name or depth",
            _ => "no agent loads it by itself",
        };
        rest.push((&entry.path, refusal.err().unwrap_or(reason.into())));
    }
    let forms =
        repository.catalog.all().flat_map(|target| target.command.iter().chain(&target.subagent));
    for form in forms.filter(|form| form.path.location().contains('/')) {
        let paths = repository.files_below(form.path.location());
        let unread = paths.filter(|path| repository.agents.classify_path(path.as_str()).is_none());
        rest.extend(
            unread.map(|path| {
                (path, "no agent is known to read a file of this name or depth".into())
            }),
        );
    }
    for link in repository.tree.links.iter().filter(|link| link.is_agents) {
        match link.to {
            Destination::Outside => {
                rest.push((&link.path, "it is a symlink that leaves the project".into()))
            }
            Destination::Missing => {
                rest.push((&link.path, "it is a symlink that leads nowhere".into()))
            }
            _ => {}
        }
    }
    for (path, reason) in rest {
        if !job.account.covers(path) {
            job.account.leave(path, reason);
        }
    }
}
