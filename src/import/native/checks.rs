//! Finds what agents' code reviews read. It stays with that review, and out of coding context.

use serde_json::json;

use crate::base::path::ProjectPath;
use crate::format::fields::Fields;
use crate::format::frontmatter;
use crate::import::account::Place;
use crate::import::original::Original;
use crate::import::repository::Reason;
use crate::import::{Job, dialect};
use crate::model::DocumentKind;
use crate::target::dialect::marker::strip_markers;
use crate::target::dialect::rule::GLOB_KEYS;
use crate::target::{CheckFiles, Target};

/// Turns the rules that only a review reads into checks, and adds the files in reviews' own places.
pub fn add<'a>(job: &mut Job<'_, 'a>, originals: &mut Vec<Original<'a>>) {
    for rule in originals.iter_mut().filter(|original| original.kind == DocumentKind::Rule) {
        let Some((target, files)) = rule.owner.and_then(|t| Some((t, t.checks.as_ref()?))) else {
            continue;
        };
        if !files.fields.is_empty()
            && target
                .get_output_rule_directory()
                .is_some_and(|rules| rules.is_skipped(&rule.native))
        {
            rule.name =
                files.path.extract_name(rule.path().as_str()).unwrap_or(&rule.name).to_owned();
            rule.header.shift_remove("activation");
            into_check(rule, target, files);
        }
    }
    let repository = job.repository;
    for (target, files) in repository.catalog.all().filter_map(|t| Some((t, t.checks.as_ref()?))) {
        let location = files.path.location();
        // A file at the top level has a name that anyone might have chosen.
        let is_in_use = job.targets.contains(&target.name)
            || originals.iter().any(|original| original.label() == &*target.name);
        let whole = repository.tree.get(location).filter(|_| is_in_use || location.contains('/'));
        let paths =
            whole.map(|entry| &entry.path).into_iter().chain(repository.files_below(location));
        for path in paths.filter(|path| repository.agents.classify_path(path.as_str()).is_none()) {
            let Some(name) = files.path.extract_name(path.as_str()) else { continue };
            match read(job, path, if name.is_empty() { "review" } else { name }) {
                Ok(mut check) => {
                    into_check(&mut check, target, files);
                    originals.push(check);
                }
                Err(reason) => job.account.leave(path, reason),
            }
        }
    }
}

fn read<'a>(job: &Job, path: &ProjectPath, name: &str) -> Result<Original<'a>, Reason> {
    job.repository.check_hand_written(path)?;
    ProjectPath::portable(name).map_err(|error| error.to_string())?;
    let text = job.repository.text(path)?;
    let parsed = frontmatter::parse(&text).map_err(|error| error.message)?;
    let is_shared = |key: &str| key == "description" || GLOB_KEYS.contains(&key);
    let (header, native): (Fields, Fields) =
        parsed.fields.into_iter().partition(|(key, _)| is_shared(key));
    dialect::probe(DocumentKind::Check, &header, &job.names)?;
    let text = job.files().mark(&strip_markers(&text[parsed.body_start..]), path, Some(""), false);
    Ok(Original {
        header,
        native,
        ..Original::new(Place::file(path), DocumentKind::Check, name, text)
    })
}

fn into_check<'a>(original: &mut Original<'a>, target: &'a Target, files: &CheckFiles) {
    (original.kind, original.owner) = (DocumentKind::Check, Some(target));
    original.native.retain(|key, value| {
        files.fields.get(key).is_none_or(|fixed| {
            crate::format::fields::substitute_name(fixed, &original.name) != *value
        })
    });
    original.header.insert("targets".into(), json!([target.name]));
    if files.is_one_file() {
        original.header.insert("scope".into(), "change".into());
    }
}
