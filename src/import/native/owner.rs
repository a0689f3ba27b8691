//! Which agent a file speaks for, where several agents read it.

use crate::import::original::Targets;
use crate::target::classify::{AgentFile, FileKind};
use crate::target::{EvidenceLevel, Protocol, Target};

/// The reading of the agent whose own file `path` is. `None` for a place that agents share.
pub fn of<'a, 'p>(
    path: &str,
    readings: &[AgentFile<'a, 'p>],
    enabled: &Targets,
) -> Option<AgentFile<'a, 'p>> {
    let only = |is_meant: &dyn Fn(&AgentFile, &Target) -> bool| {
        let mut meant =
            readings.iter().filter(|r| r.target.is_some_and(|target| is_meant(r, target)));
        let first = *meant.next()?;
        let name = |reading: &AgentFile| reading.target.map(|target| target.name.clone());
        meant.all(|other| name(other) == name(&first)).then_some(first)
    };
    let by_name = || only(&|reading, target| is_named_after(path, reading, target));
    let by_writer = || only(&|reading, target| writes(path, reading, target));
    let owner = only(&|_, _| true).or_else(by_name).or_else(by_writer);
    // No other agent need be enabled for a place that a chosen one writes.
    let is_enabled =
        |reading: &AgentFile| reading.target.is_some_and(|t| enabled.contains(&t.name));
    let is_writer = |reading: &AgentFile| reading.target.is_some_and(|t| writes(path, reading, t));
    let chosen = readings.iter().copied().find(|reading| is_enabled(reading) && is_writer(reading));
    owner.filter(is_enabled).or(chosen).or(owner)
}

/// As in `.cursorrules`, `CLAUDE.md` or `.github/copilot-instructions.md`.
fn is_named_after(path: &str, reading: &AgentFile, target: &Target) -> bool {
    let own = path[reading.directory.len()..].trim_start_matches('/');
    let own =
        if reading.kind == FileKind::Root { own } else { own.split('/').next().unwrap_or(own) };
    let name = target.name.split('-').next().unwrap_or_default();
    own.to_lowercase().split(['.', '/', '-']).any(|word| word.starts_with(name))
}

fn writes(path: &str, reading: &AgentFile, target: &Target) -> bool {
    match (reading.rules, reading.format) {
        (Some(rules), _) => rules.write,
        (_, Some(form)) => form.path.extract_name(path).is_some(),
        _ if reading.kind == FileKind::Root => target.layouts.first().is_some_and(|layout| {
            let name = path[reading.directory.len()..].trim_start_matches('/');
            layout.files.iter().chain(&layout.nested).any(|file| file.as_str() == name)
        }),
        _ => target.skills.writes.iter().any(|directory| path.starts_with(directory.as_str())),
    }
}

/// The agent that keeps a shared place written: an enabled one that depends on such places, or
/// else the one of those that is best known.
pub fn stand_in<'a>(readings: &[AgentFile<'a, '_>], enabled: &Targets) -> Option<&'a Target> {
    readings.iter().filter_map(|reading| reading.target).min_by_key(|target| {
        let is_observed = target.evidence.values().any(|e| e.level == EvidenceLevel::Observed);
        (
            target.protocol != Protocol::AgentsMd,
            !enabled.contains(&target.name),
            !is_observed,
            &target.name,
        )
    })
}
