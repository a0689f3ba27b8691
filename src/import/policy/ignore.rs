//! Imports ignore files. Lists are not joined, since a `!` line of one would open up the other.

use serde_json::Value;

use super::{source, speakers};
use crate::base::error::Result;
use crate::base::path::ProjectPath;
use crate::format::editor::{ConfigFileEditor, EntryAddress};
use crate::import::Job;
use crate::import::account::{Fate, Place};
use crate::import::repository::{OWN_OUTPUT, Reason};
use crate::model::IgnoreList;
use crate::model::output::Origin;
use crate::source::policy::IGNORE;
use crate::target::IgnoreFile;

pub fn import(job: &mut Job) -> Result<()> {
    let mut files: Vec<_> =
        speakers(job).into_iter().filter_map(|t| Some((t, t.ignore.as_ref()?))).collect();
    files.retain(|(_, ignore)| job.repository.exists(&ignore.file));
    files.sort_by_key(|(_, ignore)| ignore.caveat.is_some());
    let mut known = job.existing.policy.ignored.last().cloned();
    for (target, ignore) in files {
        let path = &ignore.file;
        if job.account.covers(path) {
            continue;
        }
        match read(job, ignore, known.as_ref()) {
            Err(reason) => job.account.leave(path, reason),
            Ok(list) => {
                let fate = if known.is_some() { Fate::Merged } else { Fate::Imported };
                job.account.record(&Place::file(path), fate, &source(IGNORE));
                job.targets.insert(target.name.clone());
                if known.is_none() {
                    job.staged.write(
                        &source(IGNORE),
                        list.text.clone().into(),
                        None,
                        &format!("from {path}"),
                    )?;
                }
                mark_as_ours(job, path, &list.text.as_str().into())?;
                known.get_or_insert(list);
            }
        }
    }
    Ok(())
}

fn read(job: &Job, ignore: &IgnoreFile, known: Option<&IgnoreList>) -> Result<IgnoreList, Reason> {
    let (repository, path) = (job.repository, &ignore.file);
    let text = repository.text(path)?;
    let file =
        ConfigFileEditor::parse(path, Some(text.as_bytes())).map_err(|error| error.message)?;
    // After `git clean`, the block is the only copy of its patterns.
    let block = file.value().as_str().filter(|_| file.has_markers());
    let is_orphaned = block.is_some() && !repository.holds_our_entry(path, &EntryAddress::Block);
    let list = IgnoreList::new(Origin::new(source(IGNORE)), block.unwrap_or(&text));
    let is_known = known.is_some_and(|known| known.patterns().eq(list.patterns()));
    repository.check_replaceable(path)?;
    if file.has_markers() && !(is_orphaned && (known.is_none() || is_known)) {
        Err(OWN_OUTPUT.into())
    } else if repository.link_above(path).is_some() {
        Err("it is a symlink; remove it, and ruleform writes the file".into())
    } else if is_known {
        Ok(list)
    } else if known.is_some() || job.staged.exists(&source(IGNORE)) {
        Err("it differs from the `ignore` source, whose paths are added beside yours".into())
    } else if list.patterns().next().is_none() {
        Err("it holds nothing to import".into())
    } else if let Some(caveat) = &ignore.caveat {
        Err(format!("{caveat}, and the `ignore` source forbids reading"))
    } else {
        repository.check_shared(path).map(|()| list)
    }
}

/// Puts the markers around the file's lines, so that they are not there twice after an apply.
fn mark_as_ours(job: &mut Job, path: &ProjectPath, block: &Value) -> Result<()> {
    let current = ConfigFileEditor::parse(path, job.staged.read(path.as_str())?.as_deref())?;
    let mut file =
        if current.has_markers() { current } else { ConfigFileEditor::parse(path, None)? };
    file.set(&EntryAddress::Block, block)?;
    job.staged.write(path.as_str(), file.to_bytes()?, None, "its lines become ruleform's block")?;
    job.edits.take_over_entry(path.clone(), EntryAddress::Block, block, "ignored paths");
    Ok(())
}
