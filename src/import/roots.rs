//! Merges the root files of each directory section by section.
//!
//! What every agent received becomes the root. Each other section stays with the agents that
//! received it.

use std::collections::{BTreeMap, HashMap, HashSet};

use indexmap::IndexMap;
use serde_json::json;

use super::Job;
use super::account::{Fate, Variants};
use super::dialect::links;
use super::draft::Draft;
use super::native::Loads;
use super::original::{Original, Targets};
use super::paragraphs::ParagraphIndex;
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::base::path::ProjectPath;
use crate::format::glob::Scope;
use crate::format::markdown;
use crate::model::{Activation, Document, DocumentKind};
use crate::target::dialect::marker::strip_markers;

/// Drops the imports of files that are imported themselves, which would deliver them twice, and
/// counts an always-on rule as a root file if it has a root file's text.
pub fn prepare(job: &mut Job, loads: &Loads, originals: &mut [Original]) {
    let is_text =
        |original: &Original| matches!(original.kind, DocumentKind::Root | DocumentKind::Rule);
    let is_always_on = |original: &Original| {
        original.directory.is_none()
            && original.header.get("activation").is_none_or(|mode| mode == "always")
    };
    let texts = originals.iter().filter(|original| is_text(original));
    let imported: HashMap<_, _> =
        texts.map(|o| (o.path().clone(), (is_always_on(o), o.directory.clone()))).collect();
    for original in originals.iter_mut().filter(|original| is_text(original)) {
        for path in links::imports(&original.text).collect::<Vec<_>>() {
            let is_generated = || {
                job.repository.agents.classify_path(path.as_str()).is_some_and(|kind| {
                    kind == crate::target::classify::FileKind::Root
                        && job.repository.check_hand_written(&path).is_err()
                })
            };
            let is_loaded = loads.imports(original.path(), &path);
            match imported.get(&path) {
                Some((false, directory))
                    if is_loaded && (directory.is_none() || *directory != original.directory) =>
                {
                    job.warnings.push(import_dropped(original.path(), &path));
                }
                None if !is_generated() => {
                    job.kept_imports.insert(path, original.path().clone());
                    continue;
                }
                _ => {}
            }
            if is_loaded || original.kind == DocumentKind::Root {
                original.text = links::drop_import(&original.text, &path);
            }
            original.text = links::quote_import(&original.text, &path);
        }
    }
    let roots = originals
        .iter()
        .filter(|o| o.kind == DocumentKind::Root && o.directory.is_none() && !o.text.is_empty());
    let roots: HashSet<_> = roots.map(|root| root.text.clone()).collect();
    for rule in originals.iter_mut().filter(|o| o.kind == DocumentKind::Rule && is_always_on(o)) {
        if rule.native.is_empty() && roots.contains(&rule.text) {
            (rule.kind, rule.name, rule.header) =
                (DocumentKind::Root, "root".into(), Default::default());
        }
    }
}

/// A root file that ruleform once generated may still point at nested ones. As sources they would
/// get a second manifest line, so they stay, like every other file that such a line names.
pub fn leave_pointed_at(job: &mut Job, originals: &mut Vec<Original>) {
    let roots =
        originals.iter().filter(|root| root.kind == DocumentKind::Root && root.directory.is_none());
    let lines =
        roots.flat_map(|root| root.text.lines()).filter_map(|line| line.strip_prefix("- Read `"));
    let named = lines.filter_map(|line| line.split_once("` when working in `"));
    let named: HashSet<_> = named.map(|(path, _)| path.to_owned()).collect();
    for nested in
        originals.extract_if(.., |o| o.directory.is_some() && named.contains(o.path().as_str()))
    {
        job.account.leave(nested.path(), "a manifest line in the root text points to it");
    }
}

fn import_dropped(importer: &ProjectPath, imported: &ProjectPath) -> Diagnostic {
    let message = format!(
        "{importer} imports {imported}, which from now on loads only under its own condition"
    );
    Diagnostic::warning(DiagnosticCode::ImportNarrowed, message)
        .at(Location::file(importer))
        .help("to load it at all times, give its source `activation: always`")
}

pub fn merge(job: &mut Job, roots: Vec<Original>) {
    let mut by_folder: BTreeMap<Option<ProjectPath>, Vec<Original>> = BTreeMap::new();
    for root in roots {
        if root.text.is_empty() {
            job.account.explain(&root.places[0], Fate::TakenOver, "it has no text of its own");
            job.take_over(&root.places[0]);
        } else {
            by_folder.entry(root.directory.clone()).or_default().push(root);
        }
    }
    let existing = job.existing.documents.clone();
    for (directory, mut files) in by_folder {
        files.sort_by_cached_key(|file| {
            (job.repository.link_above(file.path()).is_some(), file.owner.is_some())
        });
        let holds_root_text = |document: &&Document| match document.kind {
            DocumentKind::Root => document.directory == directory || document.directory.is_none(),
            DocumentKind::Rule => match (&document.activation, &directory) {
                (Activation::Paths(scope), Some(directory)) => {
                    scope.to_globs() == Scope::from_directory(directory.as_str()).to_globs()
                }
                (activation, _) => *activation == Activation::Always,
            },
            _ => false,
        };
        let existing: Vec<_> =
            existing.iter().filter(|d| !d.personal).filter(holds_root_text).collect();
        merge_folder(job, &files, &existing);
    }
}

/// A section's text and, since a file may repeat one, its number among the equal ones.
type SectionKey<'t> = (&'t str, usize);

fn merge_folder(job: &mut Job, files: &[Original], existing: &[&Document]) {
    let mut sections: IndexMap<SectionKey, Vec<usize>> = IndexMap::new();
    for (index, file) in files.iter().enumerate() {
        let mut seen: HashMap<&str, usize> = HashMap::new();
        for section in markdown::split_sections(&file.text) {
            let text = file.text[section.range].trim_end();
            let count = seen.entry(text).and_modify(|count| *count += 1).or_default();
            sections.entry((text, *count)).or_default().push(index);
        }
    }
    let receivers = |holders: &[usize]| -> Targets {
        holders.iter().flat_map(|&at| files[at].receivers.clone()).collect()
    };
    let everyone = receivers(&Vec::from_iter(0..files.len()));
    let has_root =
        existing.iter().any(|d| d.kind == DocumentKind::Root && d.directory == files[0].directory);

    let paragraph_index = ParagraphIndex::new(existing);
    // `None` is the group for every agent, and comes first.
    let mut groups: IndexMap<Option<Targets>, (String, Vec<usize>)> =
        IndexMap::from([(None, Default::default())]);
    for ((text, _), holders) in &sections {
        let targets = receivers(holders);
        let difference = paragraph_index.subtract_from(text, files[0].directory.as_ref(), &targets);
        for source in &difference.sources {
            holders.iter().for_each(|&at| {
                job.account.record(&files[at].places[0], Fate::Merged, source.origin.as_str())
            });
        }
        if difference.missing_text.is_empty() {
            continue;
        }
        let (body, from) =
            groups.entry((has_root || targets != everyone).then_some(targets)).or_default();
        body.extend([difference.missing_text.trim_end(), "\n\n"]);
        from.extend(holders.iter().filter(|at| !from.contains(at)).copied().collect::<Vec<_>>());
    }
    groups.retain(|_, (body, _)| !body.is_empty());
    let differ =
        groups.keys().any(Option::is_some) && files.iter().any(|file| file.text != files[0].text);
    for (targets, (body, from)) in groups {
        let first = &files[from[0]];
        let places = from.iter().map(|&at| files[at].places[0].clone()).collect();
        let mut draft = Draft { text: strip_markers(&body), places, ..Draft::of(first) };
        match targets {
            // Agents that are enabled later read a shared file too.
            Some(targets) if first.owner.is_none() && !has_root => {
                let others: Vec<_> = job.targets.difference(&targets).collect();
                draft.header.insert("exclude_targets".into(), json!(others));
            }
            Some(targets) => draft.limit_to(&targets),
            None => {}
        }
        job.add(draft, first.label());
    }
    files.iter().for_each(|file| job.take_over(&file.places[0]));
    if differ {
        let subject = files[0]
            .directory
            .as_ref()
            .map_or("the root file".into(), |f| format!("the root file of {f}/"));
        let copies = files
            .iter()
            .map(|f| (f.path().to_string(), Vec::from_iter(f.receivers.clone()), &*f.text));
        job.account.variants.push(Variants::of(subject, copies.collect()));
    }
}
