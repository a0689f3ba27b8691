//! Finds files that are never loaded, loaded twice or truncated.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::analysis::inspect::inventory::{InventoryItem, collect_valid_files};
use crate::analysis::inspect::matching::ScopeMatches;
use crate::analysis::inspect::stack::{Layer, State};
use crate::analysis::inspect::{Inspection, Moment, Profile, Selection, stack};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location, Severity};
use crate::base::error::Result;
use crate::target::classify::{AgentPaths, FileKind};
use crate::target::{DocumentFormat, Target};

/// Shorter texts, such as `@AGENTS.md`, are often equal without being copies.
const MIN_DUPLICATE_BYTES: usize = 64;

pub fn check_not_loaded(inspection: &Inspection) -> Vec<Diagnostic> {
    let selection = &inspection.options.selection;
    if selection.profile() == Some(Profile::Inventory) {
        return Vec::new();
    }
    let mut best = HashMap::<_, &Layer>::new();
    for (_, layer) in stack::list_layers(&inspection.loaded) {
        let known = best.entry(inspection.items[&*layer.file].entry.stored_at()).or_insert(layer);
        *known = if layer.is_active() { layer } else { known };
    }
    let subject =
        selection.profile().map_or("no selected agent loads this file".into(), |profile| {
            format!("{} does not load this file", profile.name())
        });
    let finding = |item: &InventoryItem| {
        let (severity, reason) = match (best.get(item.entry.stored_at()), item.kind) {
            (Some(layer), _) if layer.is_active() => return None,
            (Some(Layer { rival: Some(hidden_by), .. }), _) => {
                (Severity::Warning, format!("{hidden_by} hides it"))
            }
            (Some(_), _) => {
                (Severity::Warning, "its frontmatter selects no mode that loads".into())
            }
            (None, FileKind::Stray) if item.entry.path.file_name() == "README.md" => return None,
            (None, FileKind::Stray) => (
                Severity::Warning,
                "its file name or subdirectory does not match the agent's rule pattern".into(),
            ),
            // The files of an agent that `--target` excludes are not findings.
            (None, FileKind::Root | FileKind::Rule)
                if !matches!(selection, Selection::Targets(_)) =>
            {
                (Severity::Info, "it is for another agent".into())
            }
            _ => return None,
        };
        let finding =
            Diagnostic::new(severity, DiagnosticCode::NotLoaded, format!("{subject}: {reason}"));
        Some(
            finding
                .at(Location::file(&item.entry.path))
                .help("move its text to a file that loads, or remove it"),
        )
    };
    inspection
        .list_written_items()
        .filter(|item| item.error.is_none())
        .filter_map(finding)
        .collect()
}

/// The key by which two layers count as the same instruction.
#[derive(PartialEq, Eq, Hash)]
enum Identity<'a> {
    File(&'a str),
    Text(&'a str),
    Source(&'a str),
    Skill(&'a str),
}

pub fn check_duplicate_loads(
    inspection: &Inspection,
    matches: &ScopeMatches,
) -> Result<Vec<Diagnostic>> {
    let mut pairs = BTreeMap::<_, BTreeSet<&str>>::new();
    for (agent, layers) in &inspection.loaded {
        let mut seen = HashMap::<_, Vec<&Layer>>::new();
        for layer in
            layers.iter().filter(|layer| layer.is_sent() && !is_incidental(inspection, layer))
        {
            let item = &inspection.items[&*layer.file];
            for identity in list_identities(inspection, item) {
                let is_skill = matches!(identity, Identity::Skill(_));
                let earlier = seen.entry(identity).or_default();
                inspection.work.consume(earlier.len() * matches.empty_set().operation_cost())?;
                let is_duplicate = |other: &&&Layer| {
                    // The observed clients treat a symlink and its target as one file.
                    let stored = inspection.items[&*other.file].entry.stored_at();
                    (other.file == layer.file || stored != item.entry.stored_at())
                        && (is_skill
                            || other
                                .get_applicable_paths(matches)
                                .intersects(layer.get_applicable_paths(matches)))
                };
                if let Some(first) = earlier.iter().find(is_duplicate) {
                    let via = layer.via.as_ref().filter(|_| first.file == layer.file);
                    pairs.entry((&layer.file, &first.file, via)).or_default().insert(agent);
                }
                earlier.push(layer);
            }
        }
    }
    let finding = |((second, first, via), agents): ((_, _, Option<_>), BTreeSet<_>)| {
        let cause = match via {
            Some(via) => format!("again through {via}"),
            None if first == second => "by two of its own rules".into(),
            None => format!("also from {first}"),
        };
        let message =
            format!("this text reaches {} twice: {cause}", Vec::from_iter(agents).join(", "));
        let help =
            "keep one copy; `ruleform import` and `apply` find a layout that delivers it once";
        Diagnostic::warning(DiagnosticCode::LoadedTwice, message)
            .at(Location::file(second))
            .help(help)
    };
    Ok(pairs.into_iter().map(finding).collect())
}

/// Whether `layer` is one agent's generated root file, such as `.claude/CLAUDE.md`, that another
/// agent loads as a nested file. That happens only on reads in that directory, and no edit can
/// prevent it.
fn is_incidental(inspection: &Inspection, layer: &Layer) -> bool {
    let loading_file = layer.via.as_ref().map_or(&*layer.file, |via| via.as_str());
    let is_root =
        |agent: &Target| agent.loads.iter().any(|root| root.file.as_str() == loading_file);
    layer.when != Moment::Start
        && inspection.is_generated(loading_file)
        && inspection.agents.iter().any(is_root)
}

fn list_identities<'a>(inspection: &'a Inspection, item: &'a InventoryItem) -> Vec<Identity<'a>> {
    let (path, text) = (&item.entry.path, item.body().trim());
    if item.kind == FileKind::Skill {
        return path.folder().rsplit('/').next().map(Identity::Skill).into_iter().collect();
    }
    let sources = inspection.generated.get(path).into_iter().flat_map(|file| &file.sources);
    let mut identities: Vec<_> = sources.map(|origin| Identity::Source(origin.as_str())).collect();
    let is_comparable = identities.is_empty() && text.len() >= MIN_DUPLICATE_BYTES;
    identities.push(if is_comparable {
        Identity::Text(text)
    } else {
        Identity::File(path.as_str())
    });
    identities
}

pub fn check_size_limits(inspection: &Inspection) -> Vec<Diagnostic> {
    let (files, mut findings) = (collect_valid_files(&inspection.items), Vec::new());
    for agent in &inspection.agents {
        let truncated: Vec<_> = inspection.loaded[&agent.name]
            .iter()
            .filter(|layer| layer.status == State::Cut)
            .collect();
        let Some(first) = truncated.first() else { continue };
        let limits = [(&agent.limits.start, "at start"), (&agent.limits.file, "in one file")];
        let limits = limits.into_iter().filter_map(|(limit, scope)| {
            limit.as_ref().map(|limit| {
                format!("{} {} {scope}", limit.resolve_size(&files), limit.unit.noun())
            })
        });
        let more = if truncated.len() > 1 {
            format!(" and {} more", truncated.len() - 1)
        } else {
            String::new()
        };
        let limits = limits.collect::<Vec<_>>().join(" or ");
        let message = format!("{} truncates this file{more}, at its limit of {limits}", agent.name);
        let help = "shorten or scope some text; `ruleform budget --rendered` shows the sizes";
        findings.push(
            Diagnostic::warning(DiagnosticCode::SizeLimit, message)
                .at(Location::file(&first.file))
                .help(help),
        );
    }
    let agent_paths = AgentPaths::new(&inspection.agents);
    let has_form = |item: &&InventoryItem| {
        matches!(item.kind, FileKind::Skill | FileKind::Command | FileKind::Subagent)
    };
    for item in inspection.list_written_items().filter(has_form) {
        findings.extend(agent_paths.list_readers(item.entry.path.as_str()).into_iter().find_map(
            |reader| {
                let agent = reader.target?;
                check_field_lengths(item, agent, reader.format.or(agent.skill.first())?)
            },
        ));
    }
    findings
}

fn check_field_lengths(
    item: &InventoryItem,
    agent: &Target,
    form: &DocumentFormat,
) -> Option<Diagnostic> {
    let fields = &item.file.frontmatter()?.fields;
    let limited = form.fields.iter().filter_map(|(name, rule)| {
        let key = rule.key.as_ref().unwrap_or(name);
        Some((key.as_str(), fields.get(key)?.as_str()?, rule.max?))
    });
    let mut limited =
        limited.chain(form.max_body.map(|max_length| ("text", item.body(), max_length)));
    let (key, value, max_length) =
        limited.find(|(_, value, max_length)| value.chars().count() > *max_length)?;
    let length = value.chars().count();
    let message = format!(
        "the {key} has {length} characters, and {} accepts at most {max_length}",
        agent.name
    );
    Some(
        Diagnostic::warning(DiagnosticCode::SizeLimit, message)
            .at(item.locate_key(key))
            .help("shorten it"),
    )
}
