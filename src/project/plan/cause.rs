//! Why each change is made, in a few words.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::OnceLock;

use super::{Blocked, Goal, Records};
use crate::base::path::ProjectPath;
use crate::format::frontmatter;
use crate::model::ProjectConfig;
use crate::model::output::{Content, Origin, Output, SegmentKind, TargetName};
use crate::project::state::{FileRecord, Hash, Record};
use crate::target::Catalog;
use crate::target::classify::{AgentPaths, FileKind};

pub const EDITED_ORPHAN: &str =
    "edited by hand, and its source is gone; move it to keep it, or delete it with `--force`";
pub const EDITED_SINCE_IMPORT: &str = "changed since it was imported; run `ruleform import` again";

/// Without recorded segments, `adopt` cannot map the edit to a source.
pub const EDITED_WITHOUT_RECORD: &str =
    "edited by hand; copy the edit to its source, then use `--force`";

/// `import` skips the kinds of foreign file below, so it is no remedy for them.
pub const FOREIGN_IGNORED_FILE: &str = "not written by ruleform, and git ignores it; \
    copy its text to .stdai/local/ or .stdai/standards/, then use `--force`";
pub const UNRECORDED_OUTPUT: &str =
    "generated, but no record has its hash; copy any edit to its source, then use `--force`";
pub const FOREIGN_PERSONAL_FILE: &str =
    "not written by ruleform; copy its text to .stdai/local/, then use `--force`";

pub struct Causes<'a> {
    config: &'a ProjectConfig,
    outputs: &'a [Output],
    records: &'a Records,
    goal: Goal,
    desired: OnceLock<HashSet<&'a Origin>>,
    labels: OnceLock<HashSet<&'a str>>,
    index_records: OnceLock<(HashSet<&'a Origin>, HashSet<&'a TargetName>)>,
    /// The source of each line of text. `None` if several have it.
    lines: OnceLock<HashMap<&'a [u8], Option<&'a Origin>>>,
    agent_paths: OnceLock<AgentPaths<'a>>,
}

impl<'a> Causes<'a> {
    pub fn new(
        config: &'a ProjectConfig,
        outputs: &'a [Output],
        records: &'a Records,
        goal: Goal,
    ) -> Self {
        let (desired, labels, recorded, lines, agent_paths) = Default::default();
        Self {
            config,
            outputs,
            records,
            goal,
            desired,
            labels,
            index_records: recorded,
            lines,
            agent_paths,
        }
    }

    /// Whether `path` is part of a skill, command or subagent, which agents invoke by name.
    pub fn is_invoked_by_name(&self, catalog: &'a Catalog, path: &ProjectPath) -> bool {
        use FileKind::{Command, Skill, SkillFile, Subagent};
        let agent_paths = self.agent_paths.get_or_init(|| AgentPaths::new(catalog.all()));
        matches!(
            agent_paths.classify_path(path.as_str()),
            Some(Skill | SkillFile | Command | Subagent)
        )
    }

    pub fn describe_creation(&self, path: &ProjectPath, desired: &FileRecord) -> String {
        if self.records.list_for_path(path).next().is_some() {
            return "it is missing".to_owned();
        }
        let (origins, targets) = self.index_records();
        let all: BTreeSet<_> = desired.origins().collect();
        let new_targets = desired.targets.iter().filter(|target| !targets.contains(target));
        let of_new_sources = || {
            format_phrase(
                all.iter().filter(|o| !origins.contains(*o)).map(|o| o.short()),
                "is new",
                "are new",
            )
        };
        format_phrase(
            new_targets.filter(|_| !targets.is_empty()).map(|t| &**t),
            "was enabled",
            "were enabled",
        )
        .or_else(of_new_sources)
        .or_else(|| {
            format_phrase(all.iter().map(|origin| origin.short()), "now goes here", "now go here")
        })
        .unwrap_or_else(|| "the layout needs it".to_owned())
    }

    pub fn describe_update(&self, recorded: &FileRecord, desired: &FileRecord) -> String {
        let (old, new) = (group_span_hashes(recorded), group_span_hashes(desired));
        let changed =
            new.iter().filter(|(origin, now)| old.get(*origin).is_some_and(|was| was != *now));
        let (moved_in, added): (Vec<&Origin>, Vec<&Origin>) = new
            .keys()
            .filter(|o| !old.contains_key(*o))
            .partition(|o| self.index_records().0.contains(*o));
        let (moved_out, removed): (Vec<&Origin>, Vec<&Origin>) =
            old.keys().filter(|o| !new.contains_key(*o)).partition(|o| self.is_desired(o));
        let phrases = [
            format_phrase(changed.map(|(origin, _)| origin.short()), "changed", "changed"),
            format_phrase(added.into_iter().map(Origin::short), "is new", "are new"),
            format_phrase(removed.into_iter().map(Origin::short), "was removed", "were removed"),
            format_phrase(moved_in.into_iter().map(Origin::short), "now goes here", "now go here"),
            format_phrase(
                moved_out.into_iter().map(Origin::short),
                "no longer goes here",
                "no longer go here",
            ),
        ];
        let phrases: Vec<_> = phrases.into_iter().flatten().collect();
        if !phrases.is_empty() {
            phrases.join("; ")
        } else if recorded.executable != desired.executable {
            "its source's mode changed".to_owned()
        } else if recorded.spans == desired.spans {
            "its source's line ends changed".to_owned()
        } else if recorded.origins().ne(desired.origins()) {
            "the order of its sources changed".to_owned()
        } else {
            "the settings changed".to_owned()
        }
    }

    pub fn describe_deletion<'o>(
        &self,
        targets: &[TargetName],
        origins: impl Iterator<Item = &'o Origin>,
    ) -> String {
        let origins: BTreeSet<_> = origins.collect();
        let removed =
            origins.iter().filter(|origin| !self.is_desired(origin)).map(|origin| origin.short());
        self.describe_withdrawal(targets)
            .or_else(|| format_phrase(removed, "was removed", "were removed"))
            .or_else(|| {
                format_phrase(
                    origins.iter().map(|o| o.short()),
                    "no longer goes here",
                    "no longer go here",
                )
            })
            .unwrap_or_else(|| "the layout no longer needs it".to_owned())
    }

    /// Where the text of an imported file went, now that no output takes its place.
    pub fn describe_imported_file(&self, text: &[u8]) -> String {
        let body = str::from_utf8(text).ok().and_then(|text| frontmatter::parse(text).ok());
        let text = &text[body.map_or(0, |parsed| parsed.body_start)..];
        let sources =
            split_word_lines(text).filter_map(|line| *self.index_sources_by_line().get(line)?);
        let sources: BTreeSet<_> = sources.map(Origin::short).collect();
        format_phrase(sources.into_iter(), "now holds its text", "now hold its text")
            .unwrap_or_else(|| "imported; agents get its text from other files".to_owned())
    }

    fn index_sources_by_line(&self) -> &HashMap<&'a [u8], Option<&'a Origin>> {
        self.lines.get_or_init(|| {
            let (mut sources, mut seen) = (HashMap::new(), HashSet::new());
            for output in self.outputs {
                let Content::File { segments, .. } = &output.content else { continue };
                for segment in segments
                    .iter()
                    .filter(|p| matches!(p.kind, SegmentKind::Body | SegmentKind::Copy))
                {
                    let origin = segment.origin.as_ref();
                    for line in seen
                        .insert(origin)
                        .then(|| split_word_lines(&segment.bytes))
                        .into_iter()
                        .flatten()
                    {
                        let source = sources.entry(line).or_insert(origin);
                        *source = source.filter(|_| *source == origin);
                    }
                }
            }
            sources
        })
    }

    /// Why `targets` get nothing any more, if that is so.
    pub fn describe_withdrawal(&self, targets: &[TargetName]) -> Option<String> {
        if self.goal == Goal::Destroy {
            return Some("generated by ruleform".to_owned());
        }
        let is_disabled = !targets.iter().any(|target| self.config.targets.contains_key(&**target));
        format_phrase(
            targets.iter().filter(|_| is_disabled).map(|t| &**t),
            "was disabled",
            "were disabled",
        )
    }

    pub fn is_desired(&self, origin: &Origin) -> bool {
        let origins = |output: &'a Output| -> Vec<&'a Origin> {
            match &output.content {
                Content::File { segments, .. } => {
                    segments.iter().filter_map(|p| p.origin.as_ref()).collect()
                }
                Content::Entries(entries) => {
                    entries.iter().filter_map(|e| e.origin.as_ref()).collect()
                }
            }
        };
        self.desired
            .get_or_init(|| self.outputs.iter().flat_map(origins).collect())
            .contains(origin)
    }

    /// Whether some shared file is still to hold an entry of this label.
    pub fn is_entry_desired(&self, label: &str) -> bool {
        let entries = self.outputs.iter().flat_map(|output| match &output.content {
            Content::Entries(entries) => &entries[..],
            Content::File { .. } => &[],
        });
        self.labels.get_or_init(|| entries.map(|entry| &*entry.label).collect()).contains(label)
    }

    fn index_records(&self) -> &(HashSet<&'a Origin>, HashSet<&'a TargetName>) {
        self.index_records.get_or_init(|| {
            let all: Vec<_> = self.records.list_all().collect();
            let all = || all.iter().copied();
            (all().flat_map(Record::origins).collect(), all().flat_map(Record::targets).collect())
        })
    }
}

/// The lines that hold a word.
fn split_word_lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| *byte == b'\n').filter(|line| !line.iter().all(u8::is_ascii_punctuation))
}

/// Why something is blocked and what to do, or with `force` what is being overridden.
pub fn describe_block<'o>(
    reason: Blocked,
    origins: impl Iterator<Item = &'o Origin>,
    force: bool,
) -> String {
    let (state, next_step) = find_block_remedy(reason, origins);
    append_force_hint(state, &next_step, force)
}

/// `prune --force` cannot remove a span from a file that differs from its record.
pub fn describe_blocked_prune(reason: Blocked) -> String {
    let (state, next_step) = find_block_remedy(reason, std::iter::empty());
    format!("{state}; {next_step}, or use `apply --force`")
}

/// The state of a blocked path, and the step that keeps its text.
fn find_block_remedy<'o>(
    reason: Blocked,
    origins: impl Iterator<Item = &'o Origin>,
) -> (&'static str, String) {
    let origins = Vec::from_iter(origins.collect::<BTreeSet<_>>());
    match (reason, &origins[..]) {
        (Blocked::Edited, [source]) => {
            ("edited by hand", format!("move the edit to {} with `ruleform adopt`", source.short()))
        }
        (Blocked::Edited, _) => {
            ("edited by hand", "keep the edit with `ruleform adopt`".to_owned())
        }
        _ => ("not written by ruleform", "keep its text with `ruleform import`".to_owned()),
    }
}

/// The cause for a file or entry that has the name of `source` and other content. `import` does
/// not edit an existing source, so it is no remedy.
pub fn describe_name_conflict(source: Option<&Origin>) -> String {
    let source = source.map_or("its source", Origin::short);
    format!("differs from {source}; copy what you need there, then use `--force`")
}

/// `stays_inside` is `None` for a link that dangles.
pub fn describe_symlink_block(target: &str, stays_inside: Option<bool>, force: bool) -> String {
    let (note, next_step) = match stays_inside {
        None => (", which does not exist", "remove it"),
        Some(false) => (", outside the project", "remove it"),
        Some(true) => ("", "take it over with `ruleform import`"),
    };
    append_force_hint(&format!("a symlink to {target}{note}"), next_step, force)
}

pub fn append_force_hint(state: &str, next_step: &str, force: bool) -> String {
    if force {
        format!("{state}; forced")
    } else {
        format!("{state}; {next_step}, or use `--force`")
    }
}

/// The sources whose spans a hand-edited text has lost, found by matching it from both ends.
pub fn find_edited_origins<'r>(
    recorded: &'r FileRecord,
    mut text: &[u8],
) -> impl Iterator<Item = &'r Origin> + use<'r> {
    let mut spans = &recorded.spans[..];
    while let [first, rest @ ..] = spans
        && let Some(part) = first.match_prefix(text)
    {
        (spans, text) = (rest, &text[part.len()..]);
    }
    while let [rest @ .., last] = spans
        && let Some(start) = text.len().checked_sub(last.length())
        && last.match_prefix(&text[start..]).is_some()
    {
        (spans, text) = (rest, &text[..start]);
    }
    // Text that was only added belongs with the file's first source, which is the root document.
    let is_addition = spans.iter().all(|span| span.origin.is_none());
    let first = recorded.origins().take(usize::from(is_addition));
    spans.iter().filter_map(|span| span.origin.as_ref()).chain(first)
}

fn group_span_hashes(record: &FileRecord) -> BTreeMap<&Origin, Vec<Hash>> {
    let mut hashes: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for span in &record.spans {
        span.origin.iter().for_each(|origin| hashes.entry(origin).or_default().push(span.hash));
    }
    hashes
}

/// Such as "a.md, b.md and 3 more changed". `None` without names.
fn format_phrase<'n>(
    names: impl Iterator<Item = &'n str>,
    of_one: &str,
    of_many: &str,
) -> Option<String> {
    Some(match &names.collect::<Vec<_>>()[..] {
        [] => return None,
        [one] => format!("{one} {of_one}"),
        [one, two] => format!("{one} and {two} {of_many}"),
        [one, two, three] => format!("{one}, {two} and {three} {of_many}"),
        [one, two, rest @ ..] => format!("{one}, {two} and {} more {of_many}", rest.len()),
    })
}
