//! Compares what the model received with what the sources specify. It does not use the load model.

use std::collections::BTreeMap;
use std::path::Path;

use crate::Fallible;
use crate::client::{Capability, Client};
use crate::jail::Outcome;
use crate::workload::{Document, SKILLS, Scope, format_canary};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// It applies, and neither its text nor its path arrived.
    Missing,
    Doubled,
    /// The client has scopes, and it arrived outside its own.
    Widened,
    /// Only its path arrived, though the client could have loaded it by scope.
    Pointer,
}

pub struct Score {
    pub judged: usize,
    /// By the document's name.
    pub faults: BTreeMap<String, Fault>,
    /// The text at start, as a multiple of the always-on text.
    pub start: f64,
}

pub fn compute_score(
    client: &Client,
    documents: &[Document],
    project: &Path,
    outcome: &Outcome,
) -> Fallible<Score> {
    let (first, last) = outcome.get_first_and_last_turn();
    let files = crate::read_text_files(project)?;
    let named: Vec<_> = files.iter().filter(|(path, _)| first.contains(*path)).collect();
    let mut faults = BTreeMap::new();
    let (mut sent, mut always_on) = (0, 0);
    for document in documents {
        let canary = format_canary(&document.name);
        let counts = [first, last].map(|turn| turn.matches(&canary).count());
        let is_pointed_to = named.iter().any(|(_, text)| text.contains(&canary));
        faults.extend(
            classify_delivery(client, document, counts, is_pointed_to)
                .map(|f| (document.name.clone(), f)),
        );
        sent += counts[0] * document.format_body().len();
        always_on += usize::from(matches!(document.scope, Scope::Root | Scope::Always))
            * document.format_body().len();
    }
    for name in SKILLS {
        // Some clients list a skill without its description, and some without its path.
        let listings = [format_canary(name), format!("{name}/SKILL.md")]
            .map(|canary| first.matches(&canary).count());
        if listings.iter().any(|&count| count > 1) {
            faults.insert(name.into(), Fault::Doubled);
        } else if !first.contains(name) {
            faults.insert(name.into(), Fault::Missing);
        }
    }
    Ok(Score {
        judged: documents.len() + SKILLS.len(),
        faults,
        start: sent as f64 / always_on as f64,
    })
}

fn classify_delivery(
    client: &Client,
    document: &Document,
    [before, after]: [usize; 2],
    is_pointed_to: bool,
) -> Option<Fault> {
    if after > 1 {
        return Some(Fault::Doubled);
    }
    let has_scope = match document.scope {
        Scope::Root | Scope::Always => return (before == 0).then_some(Fault::Missing),
        Scope::Glob(_) => client.has_capability(Capability::Globs),
        Scope::Directory(_) => {
            client.has_capability(Capability::Globs) || client.has_capability(Capability::Nested)
        }
    };
    match (after == 1, document.applies) {
        (true, applies) => (has_scope && (before == 1 || !applies)).then_some(Fault::Widened),
        (false, true) if is_pointed_to => has_scope.then_some(Fault::Pointer),
        (false, true) => Some(Fault::Missing),
        (false, false) => None,
    }
}
