//! Compares a base revision with the working tree, for a pull request comment.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use camino::Utf8Path;
use rayon::prelude::*;
use serde::Serialize;
use serde_json::Value;

use super::{Change, FileChange, Inspected, Inspection, Options, Selection, Snapshot};
use crate::base::diagnostic::{Diagnostic, Severity};
use crate::base::error::{Error, Result};
use crate::base::path::ProjectPath;
use crate::base::{limits, secret, text};
use crate::format::editor::ConfigFileEditor;
use crate::model::output::{Content, RenderResult, TargetName};
use crate::project::plan::{Diff, PlanOptions};
use crate::project::state::{lock, normalize_newlines};
use crate::source::LoadOptions;
use crate::target::Setting;
use crate::target::classify::FileKind;

/// The maximum number of directories listed for one rule.
const MAX_LISTED_DIRECTORIES: usize = 4;

/// Its findings are the warnings and errors that the base does not have.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct PullRequest {
    /// If false, every source counts as new.
    pub base_is_valid: bool,
    /// The changed sources and hand-written agent files.
    pub files: Vec<EditedFile>,
    pub reach: Vec<ReachChange>,
    pub always_on: Vec<TokenChange>,
    /// MCP servers, hooks and other entries in the agents' settings files.
    pub entries: Vec<EntryChange>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct EditedFile {
    pub file: String,
    pub change: FileChange,
    /// `None` if either version is not text, or may contain a secret.
    #[serde(skip)]
    pub diff: Option<Diff>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ReachChange {
    pub file: String,
    /// Gained or lost.
    pub change: Change,
    pub agents: Vec<TargetName>,
    pub paths: usize,
    /// The path count of each directory. Empty if the change affects every path.
    pub folders: Vec<(String, usize)>,
}

/// The estimated always-on tokens of one agent, before and after the change.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TokenChange {
    pub agent: TargetName,
    pub before: usize,
    pub after: usize,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct EntryChange {
    pub label: String,
    pub change: FileChange,
    pub agents: Vec<TargetName>,
    /// `None` if the entry was removed, or may contain a secret.
    #[serde(skip)]
    pub value: Option<Value>,
}

/// The values of each entry, by label and then by agent.
type EntryValues = BTreeMap<String, BTreeMap<TargetName, Vec<Value>>>;

impl Options {
    /// Selects the same targets as `plan`, and loads the sources with `sources`.
    pub fn for_plan(plan: &PlanOptions, sources: LoadOptions) -> Self {
        let named = (!plan.targets.is_empty()).then(|| Selection::Targets(plan.targets.clone()));
        Self { selection: named.unwrap_or_default(), sources, ..Self::default() }
    }
}

impl PullRequest {
    pub fn of(root: &Utf8Path, revision: &str, options: Options) -> Result<Inspected<Self>> {
        // One inspection at a time, which halves the memory.
        let base = Inspection::at_revision(root, revision, options)?;
        let (snapshot, rendered) = (base.build_snapshot(), base.render_sources());
        let base_is_valid =
            rendered.is_ok() && !base.project.diagnostics.iter().any(Diagnostic::is_error);
        let before = RevisionData::collect(&base, rendered.unwrap_or_default())?;
        let known = match base.lint() {
            // A render error in the base must not block the review of its fix.
            Err(Error::Invalid(diagnostics)) => diagnostics,
            linted => linted?.findings,
        };
        let head = base.into_working_tree()?;
        let mut after = RevisionData::collect(&head, head.render_sources()?)?;
        // A hand-written file that `import` took over still exists.
        for file in before.files.keys().filter(|file| head.is_generated(file)) {
            after.files.extend(
                head.items.get(file.as_str()).map(|item| (file.clone(), item.text().into())),
            );
        }
        let outputs = before.outputs.union(&after.outputs).map(ProjectPath::as_str).collect();
        let answer = Self {
            base_is_valid,
            files: diff_files(&before.files, &after.files, &head),
            reach: diff_reach(&snapshot, &head, &outputs)?,
            always_on: diff_tokens([&before, &after]),
            entries: diff_entries(&before.entries, &after.entries),
        };
        head.build_result(answer, filter_new_findings(&known, head.lint()?.findings))
    }
}

/// The data of one revision that the comparison needs.
struct RevisionData {
    files: FileContents,
    outputs: BTreeSet<ProjectPath>,
    tokens: Vec<(TargetName, usize)>,
    entries: EntryValues,
}

type FileContents = BTreeMap<String, Vec<u8>>;

impl RevisionData {
    fn collect(inspection: &Inspection, rendered: RenderResult) -> Result<Self> {
        let budgets = inspection.compute_agent_budgets(&rendered).into_iter();
        let tokens =
            budgets.map(|budget| (budget.agent, budget.always_on.estimated_tokens)).collect();
        let entries = inspection.collect_entries(&rendered);
        drop(rendered);
        let outputs =
            inspection.generated.keys().filter(|path| inspection.is_generated(path.as_str()));
        Ok(Self {
            files: inspection.read_editable_files()?,
            outputs: outputs.cloned().collect(),
            tokens,
            entries,
        })
    }
}

impl Inspection {
    fn collect_entries(&self, rendered: &RenderResult) -> EntryValues {
        let mut entries = EntryValues::new();
        for output in &rendered.outputs {
            let Content::Entries(managed) = &output.content else { continue };
            let is_setting =
                |origin: &str| origin != crate::base::layout::CONFIG && !origin.ends_with(".md");
            for entry in
                managed.iter().filter(|e| e.origin.as_ref().is_some_and(|o| is_setting(o.as_str())))
            {
                let by_agent = entries.entry(entry.label.clone()).or_default();
                for agent in &entry.targets {
                    by_agent.entry(agent.clone()).or_default().push(entry.value.clone());
                }
            }
        }
        // A hand-written server in an agent's settings file runs too.
        for (agent, mcp) in self.agents.iter().flat_map(|a| a.mcp.iter().map(move |mcp| (a, mcp))) {
            let setting = Setting { file: mcp.file.clone(), key: mcp.key.clone() };
            let servers = self
                .items
                .get(&mcp.file)
                .and_then(|item| setting.find_value(item.file.settings(&mcp.file)));
            for (name, server) in servers.and_then(Value::as_object).into_iter().flatten() {
                let values = entries
                    .entry(format!("server {name:?}"))
                    .or_default()
                    .entry(agent.name.clone());
                let values = values.or_default();
                values.extend((!values.contains(server)).then(|| server.clone()));
            }
        }
        entries
    }

    /// Reads every source file and hand-written agent file.
    fn read_editable_files(&self) -> Result<FileContents> {
        let entries = self
            .tree
            .files
            .iter()
            .filter(|entry| entry.path.below(crate::base::layout::ROOT_DIRECTORY).is_some());
        let stored: Vec<_> = entries.filter(|entry| entry.path.as_str() != lock::PATH).collect();
        let limit = limits::SUPPORTING_FILE_BYTES;
        self.reader
            .store
            .prefetch(&stored.iter().map(|entry| entry.stored_at()).collect::<Vec<_>>(), limit)?;
        let read = stored.into_par_iter().map(|entry| {
            let bytes = self.reader.store.read(entry.stored_at(), limit)?;
            Ok((
                entry.path.to_string(),
                text::decode(&bytes)
                    .map_or_else(|| normalize_newlines(&bytes).into(), String::into_bytes),
            ))
        });
        let mut files = read.collect::<Result<BTreeMap<_, _>>>()?;
        let native_files =
            self.list_written_items().map(|item| (item.entry.path.as_str(), item.text()));

        for (name, text) in
            native_files.chain(self.list_documents().map(|d| (d.origin.as_str(), &*d.body.text)))
        {
            files.entry(name.to_owned()).or_insert_with(|| text.into());
        }
        Ok(files)
    }
}

fn diff_files(before: &FileContents, after: &FileContents, head: &Inspection) -> Vec<EditedFile> {
    let edited = |file: &String| {
        let sides = [before.get(file), after.get(file)];
        let change = FileChange::from_versions(sides[0], sides[1])?;
        let [before, after] = sides.map(|side| side.map_or(&[][..], Vec::as_slice));
        let is_safe = is_safe_to_show(file, before) && is_safe_to_show(file, after);
        let diff = is_safe.then(|| Diff { before: before.into(), after: after.into() });
        Some(EditedFile { file: file.clone(), change, diff })
    };
    let names: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let mut files: Vec<_> = names.into_iter().filter_map(edited).collect();
    // Settings files mostly repeat the sources, so they go last, where a long comment is truncated.
    files.sort_by_key(|edited| {
        head.items.get(&*edited.file).is_some_and(|i| i.kind == FileKind::Settings)
    });
    files
}

fn is_safe_to_show(file: &str, bytes: &[u8]) -> bool {
    let is_settings =
        [".json", ".jsonc", ".toml", ".yml", ".yaml"].iter().any(|end| file.ends_with(end));
    let settings_are_safe = || {
        let parsed = ProjectPath::new(file)
            .ok()
            .and_then(|path| ConfigFileEditor::parse(&path, Some(bytes)).ok());
        parsed.is_some_and(|parsed| secret::find_in_settings(parsed.value()).is_empty())
    };
    str::from_utf8(bytes).is_ok_and(|text| secret::find_in_text(text).is_empty())
        && (bytes.is_empty() || !is_settings || settings_are_safe())
}

fn diff_reach(
    base: &Snapshot,
    head: &Inspection,
    outputs: &BTreeSet<&str>,
) -> Result<Vec<ReachChange>> {
    let mut changes = Vec::new();
    for stack in head.diff(base)?.answer.stacks {
        let is_everywhere = stack.paths.len() == head.paths.len();
        let directories = if is_everywhere {
            Vec::new()
        } else {
            by_folder(&stack.paths, MAX_LISTED_DIRECTORIES)
        };
        for layer in stack.changes {
            if layer.change <= Change::Lost && !outputs.contains(&*layer.file) {
                let (file, paths) = (layer.file.to_string(), stack.paths.len());
                changes.push(ReachChange {
                    file,
                    change: layer.change,
                    agents: layer.agents,
                    paths,
                    folders: directories.clone(),
                });
            }
        }
    }
    changes.sort_by(|a, b| (&a.file, a.change).cmp(&(&b.file, b.change)));
    Ok(changes)
}

/// Counts `paths` by directory, at the greatest depth (at least 1) that gives at most
/// `max_directories` groups.
pub fn by_folder(paths: &[ProjectPath], max_directories: usize) -> Vec<(String, usize)> {
    let mut best = BTreeMap::new();
    for depth in 0..limits::DIRECTORY_DEPTH {
        let mut counts = BTreeMap::new();
        for path in paths {
            let end = path.as_str().match_indices('/').take(depth + 1).last();
            *counts
                .entry(end.map_or("./", |(offset, _)| &path.as_str()[..=offset]))
                .or_insert(0) += 1;
        }
        if counts == best || (depth > 0 && counts.len() > max_directories) {
            break;
        }
        best = counts;
    }
    best.into_iter().map(|(directory, count)| (directory.to_owned(), count)).collect()
}

fn diff_tokens(sides: [&RevisionData; 2]) -> Vec<TokenChange> {
    let mut tokens = BTreeMap::<_, [usize; 2]>::new();
    for (index, side) in sides.into_iter().enumerate() {
        for (agent, count) in &side.tokens {
            tokens.entry(agent.clone()).or_default()[index] = *count;
        }
    }
    tokens
        .into_iter()
        .map(|(agent, [before, after])| TokenChange { agent, before, after })
        .collect()
}

fn diff_entries(before: &EntryValues, after: &EntryValues) -> Vec<EntryChange> {
    let change = |label: &String| {
        let (old, new) = (before.get(label), after.get(label));
        let change = FileChange::from_versions(old, new)?;
        let differs = |agent: &&TargetName| {
            old.and_then(|o| o.get(*agent)) != new.and_then(|n| n.get(*agent))
        };
        let agents: BTreeSet<_> =
            old.into_iter().chain(new).flat_map(BTreeMap::keys).filter(differs).collect();
        let value = agents.iter().find_map(|agent| {
            let known = old.and_then(|old| old.get(*agent));
            new?.get(*agent)?.iter().find(|value| known.is_none_or(|known| !known.contains(value)))
        });
        let value = value.filter(|value| secret::find_in_settings(value).is_empty()).cloned();
        Some(EntryChange {
            label: label.clone(),
            change,
            agents: agents.into_iter().cloned().collect(),
            value,
        })
    };
    before
        .keys()
        .chain(after.keys())
        .collect::<BTreeSet<_>>()
        .into_iter()
        .filter_map(change)
        .collect()
}

/// A finding that only moved to another line is not new.
fn filter_new_findings(before: &[Diagnostic], mut after: Vec<Diagnostic>) -> Vec<Diagnostic> {
    let key = |finding: &Diagnostic| {
        (
            finding.code,
            finding.labels.first().map(|label| label.location.path.clone()),
            finding.message.clone(),
        )
    };
    let mut known = HashMap::new();
    before.iter().for_each(|finding| *known.entry(key(finding)).or_insert(0) += 1);
    after.retain(|finding| {
        let remaining = known.entry(key(finding)).or_insert(0);
        *remaining -= 1;
        *remaining < 0 && finding.severity > Severity::Info
    });
    after
}
