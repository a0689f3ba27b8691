//! Recognises the files that another tool generated from the sources that were imported.

use std::collections::{HashMap, HashSet};

use super::{ruler, rulesync};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::base::path::ProjectPath;
use crate::base::text;
use crate::import::account::{Fate, Place};
use crate::import::original::Original;
use crate::import::repository::Repository;
use crate::import::{Job, native, original};
use crate::model::DocumentKind;
use crate::target::dialect::marker::strip_markers;

/// What tells a tool's generated files from hand-written ones.
#[derive(Default)]
pub struct Generated {
    pub tool: &'static str,
    /// Its config names no agents, so those whose files it wrote are the ones in use.
    pub takes_any_agent: bool,
    pub servers: HashSet<String>,
    documents: HashSet<(DocumentKind, String)>,
    /// The content of each skill's supporting files, by the skill's name and the path below it.
    files: HashMap<(String, String), Vec<u8>>,
    /// Every line of its sources.
    lines: HashSet<String>,
    /// The lines of each of its roots and rules.
    texts: Vec<Vec<String>>,
}

impl Generated {
    pub fn new(tool: &'static str, takes_any_agent: bool) -> Self {
        Self { tool, takes_any_agent, ..Self::default() }
    }

    /// Notes one of the tool's source documents.
    pub fn learn(&mut self, source: &Original) {
        let (name, own) = (original::key(&source.name), Vec::from_iter(lines(&source.text)));
        self.lines.extend(own.iter().cloned());
        self.files.extend(
            source
                .files
                .iter()
                .map(|file| ((name.clone(), file.below_skill.clone()), file.bytes.clone())),
        );
        let kind_of_file =
            if source.kind == DocumentKind::Root { DocumentKind::Rule } else { source.kind };
        self.documents.extend([(source.kind, name.clone()), (kind_of_file, name)]);
        self.texts.extend((kind_of_file == DocumentKind::Rule && !own.is_empty()).then_some(own));
    }
}

/// Takes a document over without importing it, if the other tool generated it. Returns false if
/// `original` is still to be imported.
pub fn take_generated<'a>(job: &mut Job<'_, 'a>, original: &mut Original<'a>) -> bool {
    let Some(peer) = &job.peer else { return false };
    let own: HashSet<_> = lines(&original.text).collect();
    let is_personal = job.repository.catalog.list_personal_files().contains(original.path());
    let has_name = |kind| peer.documents.contains(&(kind, original::key(&original.name)));
    let holds_a_text = || peer.texts.iter().any(|text| text.iter().all(|line| own.contains(line)));
    let is_generated = match original.kind {
        _ if is_personal => false,
        _ if ruler::is_marked(&original.text) => true,
        DocumentKind::Root => peer.tool != "ruler" && holds_a_text(),
        DocumentKind::Rule => {
            peer.tool != "ruler"
                && (has_name(DocumentKind::Rule) || own.is_subset(&peer.lines) && !own.is_empty())
        }
        // A command becomes a skill where an agent has no commands.
        DocumentKind::Skill => {
            has_name(DocumentKind::Skill)
                || has_name(DocumentKind::Command) && own.is_subset(&peer.lines)
        }
        kind => has_name(kind),
    };
    if !is_generated {
        return false;
    }
    let reason = format!("{} generated it", peer.tool);
    let is_stranger = |line: &String| {
        !peer.lines.contains(line) && !rulesync::is_boilerplate(line) && !ruler::is_marked(line)
    };
    let places = generated_places(job.repository, peer, original);
    let edited_path = match own.iter().any(is_stranger) {
        true => Some(original.path()),
        false => places.iter().map(|place| &place.path).find(|path| {
            original.kind == DocumentKind::Skill
                && is_edited_supporting_file(job.repository, peer, original, path)
        }),
    };
    let refusal = match edited_path {
        Some(path) => {
            job.repository.check_shared(original.path()).and(job.repository.check_shared(path))
        }
        None => job.repository.check_replaceable(original.path()),
    };
    if let Some(path) = edited_path.filter(|_| refusal.is_ok()).cloned() {
        // Someone has edited it, or it is out of date. What no source holds is kept.
        if original.kind == DocumentKind::Root {
            let paragraphs = original
                .text
                .split("\n\n")
                .filter(|text| lines(text).any(|line| is_stranger(&line)));
            original.text = strip_markers(&paragraphs.collect::<Vec<_>>().join("\n\n"));
        }
        let message =
            format!("{path} has text that no source of {} has, which is imported too", peer.tool);
        let warning = Diagnostic::warning(DiagnosticCode::GeneratedFileDiffers, message)
            .at(Location::file(path));
        job.warnings
            .push(warning.help("if that text is out of date, delete the source that it became"));
        return false;
    }
    job.warnings.extend(edited_path.map(|path| report_unimported_edit(path, peer.tool)));
    if peer.takes_any_agent {
        native::enable_agents(job, std::slice::from_mut(original));
    }
    for place in places {
        if let Err(refusal) = &refusal {
            job.account.explain(&place, Fate::LeftAlone, refusal);
        } else {
            job.account.explain(&place, Fate::TakenOver, &reason);
            job.take_over(&place);
        }
    }
    true
}

/// A file that someone has added to a generated skill is not among them.
fn generated_places(repository: &Repository, peer: &Generated, original: &Original) -> Vec<Place> {
    let directory = original.path().folder();
    let is_generated = |path: &&ProjectPath| {
        let below = path.below(directory).unwrap_or_default();
        let mut forms = repository.catalog.all().flat_map(|target| &target.skill);
        peer.files.contains_key(&(original::key(&original.name), below.to_owned()))
            || forms.any(|form| form.path.extract_name(below).is_some())
    };
    match original.kind {
        DocumentKind::Skill => {
            repository.files_below(directory).filter(is_generated).map(Place::file).collect()
        }
        _ => original.places.clone(),
    }
}

/// Whether `path`, a supporting file of `skill`, has content that its source lacks.
fn is_edited_supporting_file(
    repository: &Repository,
    peer: &Generated,
    skill: &Original,
    path: &ProjectPath,
) -> bool {
    let relative_path = path.below(skill.path().folder()).unwrap_or_default().to_owned();
    let Some(expected) = peer.files.get(&(original::key(&skill.name), relative_path)) else {
        return false;
    };
    let Ok((actual, _)) = repository.bytes(path) else { return true };
    match text::decode(expected).zip(text::decode(&actual)) {
        Some((expected, actual)) => expected.trim_end() != actual.trim_end(),
        None => *expected != actual,
    }
}

fn report_unimported_edit(path: &ProjectPath, tool: &str) -> Diagnostic {
    let message = format!("{path} has text that no source of {tool} has, so it is not taken over");
    let help = "copy what you need to .stdai/standards/ or .stdai/local/, then delete the file";
    Diagnostic::warning(DiagnosticCode::GeneratedFileDiffers, message)
        .at(Location::file(path))
        .help(help)
}

/// A line without its paths and placeholders, which each output spells in its own way.
fn lines(marked: &str) -> impl Iterator<Item = String> {
    let words = |line: &str| line.split('\0').step_by(2).collect::<String>().trim().to_owned();
    marked.lines().map(words).filter(|line| line.contains(char::is_alphanumeric))
}
