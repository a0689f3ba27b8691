//! The `.ai/` directories that stdagent adopts: guidelines, rules and skills.

use super::{add, markdown_below, read, skills};
use crate::import::Job;
use crate::import::original::Original;
use crate::model::DocumentKind;

pub fn import(job: &mut Job) {
    for (directory, kind) in [
        (".ai/guidelines", DocumentKind::Rule),
        (".ai/rules", DocumentKind::Rule),
        (".ai/skills", DocumentKind::Skill),
    ] {
        for (path, name) in markdown_below(job, directory) {
            if directory == ".ai/rules" && path.file_name() == "index.md" {
                job.account.leave(path, "it only lists the other rules");
            } else if kind == DocumentKind::Rule || !name.contains('/') {
                add(job, path, read(job, path, kind, name).map(in_source_terms));
            }
        }
    }
    for skill in skills(job, ".ai/skills") {
        add(job, &skill.path().clone(), Ok(skill));
    }
}

/// These files are in the source's vocabulary already, and their place gives their name and type.
fn in_source_terms(mut original: Original) -> Original {
    original.header = std::mem::take(&mut original.native);
    original.header.retain(|key, _| key != "name" && key != "type");
    original
}
