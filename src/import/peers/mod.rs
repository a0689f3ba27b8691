//! Converts other generators' source trees.

mod ai;
mod generated;
mod ruler;
mod rulesync;
mod rulesync_policy;
mod servers;

use serde_json::Value;

pub use self::generated::{Generated, take_generated};
use self::servers::{Servers, server_place};
use super::account::Place;
use super::draft::Draft;
use super::original::Original;
use super::repository::Reason;
use super::{Job, dialect, native, original};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::base::error::Result;
use crate::base::path::ProjectPath;
use crate::format::editor::ConfigFileEditor;
use crate::format::frontmatter;
use crate::model::DocumentKind;
use crate::model::output::TargetName;
use crate::target::dialect::marker::strip_markers;

/// Where an import starts from. Agents' own files are imported in every case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Native,
    Rulesync,
    Ruler,
}

pub fn import(job: &mut Job, from: Option<Tool>) -> Result<()> {
    let has = |directory| job.repository.files_below(directory).next().is_some();
    let tools = [(Tool::Rulesync, rulesync::FOLDER), (Tool::Ruler, ruler::FOLDER)];
    if let Some((_, directory)) =
        tools.iter().find(|(tool, directory)| from == Some(*tool) && !has(directory))
    {
        let error = Diagnostic::error(
            DiagnosticCode::NothingToImport,
            format!("there is no {directory}/ folder here"),
        );
        return Err(error
            .help("run `ruleform import` without `--from` to import the agents' own files")
            .into());
    }
    // In a project, such a directory is most likely what an earlier import left behind.
    let detected = tools.iter().find(|(_, directory)| !job.repository.is_project && has(directory));
    match from.or(detected.map(|(tool, _)| *tool)) {
        Some(Tool::Rulesync) => rulesync::import(job)?,
        Some(Tool::Ruler) => ruler::import(job)?,
        _ => {}
    }
    ai::import(job);
    if job.has_drafts() || job.peer.is_some() {
        // Another tool's sources are no agent's files, so they are not taken over.
        job.settle()?;
    }
    for (tool, directory) in tools {
        let paths = job.repository.files_below(directory).filter(|path| !job.account.covers(path));
        let reason = match &job.peer {
            Some(peer) if directory.ends_with(peer.tool) => {
                "ruleform has no counterpart to it".into()
            }
            _ => format!(
                "`ruleform import --from {}` converts it",
                format!("{tool:?}").to_lowercase()
            ),
        };
        paths.collect::<Vec<_>>().into_iter().for_each(|path| job.account.leave(path, &reason));
    }
    Ok(())
}

/// The frontmatter and the text of another tool's source file.
fn read<'a>(
    job: &Job<'_, 'a>,
    path: &ProjectPath,
    kind: DocumentKind,
    name: &str,
) -> Result<Original<'a>, Reason> {
    job.repository.check_shared(path)?;
    ProjectPath::portable(name).map_err(|error| error.to_string())?;
    let text = job.repository.text(path)?;
    let mut parsed = frontmatter::parse(&text).map_err(|error| error.message)?;
    parsed.fields.retain(|_, value| !value.is_null() && value != "");
    let body = strip_markers(&text[parsed.body_start..]);
    // Such tools copy text as it is, so its paths were written for the project root.
    let text = match kind {
        DocumentKind::Skill => job.files().mark(&body, path, Some(""), true),
        _ => job.files().mark_at_root(&body),
    };
    Ok(Original { native: parsed.fields, ..Original::new(Place::file(path), kind, name, text) })
}

/// Each Markdown file below `directory`, with its name.
fn markdown_below<'r>(job: &Job<'r, '_>, directory: &'r str) -> Vec<(&'r ProjectPath, &'r str)> {
    let named = |path: &'r ProjectPath| Some((path, path.below(directory)?.strip_suffix(".md")?));
    job.repository.files_below(directory).filter_map(named).collect()
}

/// Each skill below `directory`, at any depth, with its files.
fn skills<'a>(job: &mut Job<'_, 'a>, directory: &str) -> Vec<Original<'a>> {
    let repository = job.repository;
    let mut skills: Vec<Original> = Vec::new();
    let mut paths: Vec<_> =
        repository.files_below(directory).filter(|path| path.file_name() == "SKILL.md").collect();
    paths.sort_by_key(|path| path.folder());
    for path in paths {
        if skills.iter().any(|outer| path.below(outer.path().folder()).is_some()) {
            continue;
        }
        match repository.check_shared(path).and_then(|()| job.files().skill(path, None)) {
            Ok(skill) => skills.push(Original {
                files: native::attachments(repository, path, &mut job.account),
                ..skill
            }),
            Err(reason) => job.account.leave(path, reason),
        }
    }
    skills
}

/// Drafts a converted document, unless it is invalid or an earlier import has brought it in.
fn add(job: &mut Job, path: &ProjectPath, converted: Result<Original, Reason>) {
    let checked = converted.and_then(|original| {
        original.check_secrets()?;
        let kind =
            if original.kind == DocumentKind::Root { DocumentKind::Rule } else { original.kind };
        dialect::probe(kind, &original.header, &job.names).map(|_| original)
    });
    let original = match checked {
        Ok(original) => original,
        Err(reason) => return job.account.leave(path, reason),
    };
    if let Some(peer) = &mut job.peer {
        peer.learn(&original);
    }
    let mut draft = Draft::of(&original);
    draft.collect_comments(job.repository, &original);
    if draft.kind == DocumentKind::Root {
        draft.stem = "root".into();
    }
    if job.repository.is_project && job.has_source_for(&draft) {
        original
            .all_places()
            .for_each(|place| job.account.leave(&place.path, "a source of that name exists"));
    } else {
        job.add(draft, &original::key(&original.name));
    }
}

/// A JSON or TOML file's value, or null if there is none.
fn settings(job: &Job, path: &str) -> Result<(Option<ProjectPath>, Value)> {
    let path = ProjectPath::new(path).ok();
    let found = path.and_then(|path| Some((job.repository.bytes(&path).ok()?.0, path)));
    let Some((bytes, path)) = found else { return Ok((None, Value::Null)) };
    let value = ConfigFileEditor::parse(&path, Some(&bytes))?.value().clone();
    Ok((Some(path), value))
}

/// As [`settings`], for the first of `names` that `directory` holds.
fn first_settings(
    job: &Job,
    directory: &str,
    names: &[&str],
) -> Result<(Option<ProjectPath>, Value)> {
    for name in names {
        if let found @ (Some(_), _) = settings(job, &format!("{directory}/{name}"))? {
            return Ok(found);
        }
    }
    Ok((None, Value::Null))
}

/// Enables an agent that the tool's config names, or says that ruleform does not know it.
fn enable(job: &mut Job, config: &ProjectPath, name: &str) -> Option<TargetName> {
    let target: Option<TargetName> = job.names.get_canonical_name(name).map(Into::into);
    if target.is_none() {
        let warning = Diagnostic::warning(
            DiagnosticCode::UnknownTarget,
            format!("ruleform has no target `{name}`"),
        );
        job.warnings.push(
            warning
                .at(Location::file(config))
                .help("its files are not generated any more; docs/targets.md tells how to add one"),
        );
    }
    job.targets.extend(target.clone());
    target
}

fn members(table: &Value) -> impl Iterator<Item = (&str, &Value)> {
    table.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value))
}

fn texts(list: &Value) -> Vec<&str> {
    list.as_array()
        .map_or(std::slice::from_ref(list), Vec::as_slice)
        .iter()
        .filter_map(Value::as_str)
        .collect()
}
