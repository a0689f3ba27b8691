//! Classifies paths from the descriptors: which targets read a path, and as what kind of file.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use crate::base::path::ProjectPath;
use crate::model::DocumentKind;
use crate::target::{
    DocumentFormat, FALLBACK_DIRECTORIES, Nested, PathTemplate, RuleDirectory, RuleStorage, Target,
};

/// In order of precedence, for a path that matches several kinds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum FileKind {
    Skill,
    /// A supporting file in a skill's directory.
    SkillFile,
    Command,
    Subagent,
    Rule,
    Root,
    /// A shared file with MCP servers, settings or a list of documents.
    Settings,
    /// No agent loads it by itself: a manifest line, an import or a setting names it.
    Reference,
    /// Markdown in a rule directory, under a name or at a depth that the agent does not read.
    Stray,
}

/// How one target interprets a path.
#[derive(Clone, Copy, Debug)]
pub struct AgentFile<'a, 'p> {
    pub kind: FileKind,
    /// `None` in the fallback directories, which belong to no single target.
    pub target: Option<&'a Target>,
    /// The directory of a nested root file or rule directory; empty at the top level.
    pub directory: &'p str,
    /// The rule's, skill's, command's or subagent's name; otherwise empty.
    pub name: &'p str,
    /// The dialect of a rule.
    pub rules: Option<&'a RuleDirectory>,
    /// The dialect of a command or subagent.
    pub format: Option<&'a DocumentFormat>,
}

#[derive(Debug, Default)]
pub struct AgentPaths<'a> {
    /// Keyed by the first path component, so that most paths cost one lookup per level.
    locations: HashMap<&'a str, Vec<AgentLocation<'a>>>,
}

#[derive(Debug)]
struct AgentLocation<'a> {
    pattern: PathPattern<'a>,
    target: Option<&'a Target>,
    /// The location also applies in subdirectories.
    is_nested: bool,
}

#[derive(Debug)]
enum PathPattern<'a> {
    File(&'a str, FileKind),
    Rules(&'a RuleDirectory),
    Document(&'a PathTemplate, &'a DocumentFormat, FileKind),
    Skills(&'a str),
    Fallback(&'a str),
}

impl<'a> AgentPaths<'a> {
    /// For every known agent, pass `catalog.all()`.
    pub fn new(targets: impl IntoIterator<Item = &'a Target>) -> Self {
        let mut paths = Self::default();
        for target in targets {
            for (pattern, is_nested) in list_path_patterns(target) {
                paths.add_location(AgentLocation { pattern, target: Some(target), is_nested });
            }
        }
        for (_, directory) in
            FALLBACK_DIRECTORIES.iter().filter(|(kind, _)| *kind != DocumentKind::Skill)
        {
            paths.add_location(AgentLocation {
                pattern: PathPattern::Fallback(directory),
                target: None,
                is_nested: false,
            });
        }
        paths
    }

    pub fn classify_path(&self, path: &str) -> Option<FileKind> {
        self.list_matches(path).map(|matched| matched.kind).min()
    }

    /// Each target that reads `path` as the kind that [`Self::classify_path`] returns, in the order
    /// given to `new`.
    pub fn list_readers<'p>(&self, path: &'p str) -> Vec<AgentFile<'a, 'p>> {
        let kind = self.classify_path(path);
        self.list_matches(path).filter(|matched| Some(matched.kind) == kind).collect()
    }

    /// The target that `path` implies is in use: the one that it is named after, or its only
    /// reader. `AGENTS.md` has none.
    pub fn find_owner(&self, path: &str) -> Option<&'a Target> {
        let readers = self.list_readers(path);
        let first = readers.first()?;
        let location = path[first.directory.len()..].to_lowercase();
        let location = location.trim_start_matches('/').trim_start_matches(".github/");
        let is_named = |target: &&Target| {
            let word = target.name.split('-').next().unwrap_or_default();
            location.trim_start_matches('.').starts_with(word)
        };
        let mut targets = readers.iter().filter_map(|reader| reader.target);
        let writer =
            || readers.iter().find(|reader| reader.rules.is_some_and(|rules| rules.write))?.target;
        targets.clone().find(is_named).or_else(writer).or_else(|| {
            let only = targets.next()?;
            targets.all(|other| other.name == only.name).then_some(only)
        })
    }

    /// Whether `directory` is an agent directory, or a descendant or ancestor of one.
    pub fn may_contain_agent_files(&self, directory: &str) -> bool {
        let is_below = |inner: &str, outer| {
            inner.strip_prefix(outer).is_some_and(|rest: &str| rest.starts_with('/'))
        };
        self.list_candidates(directory).any(|(location, _, rest)| {
            let prefix = location.pattern.location();
            let is_directory = !matches!(location.pattern, PathPattern::File(..));
            is_below(prefix, rest) || (is_directory && (prefix == rest || is_below(rest, prefix)))
        })
    }

    fn add_location(&mut self, location: AgentLocation<'a>) {
        let first = location.pattern.location().split('/').next().unwrap_or_default();
        self.locations.entry(first).or_default().push(location);
    }

    fn list_matches<'p>(&self, path: &'p str) -> impl Iterator<Item = AgentFile<'a, 'p>> {
        self.list_candidates(path)
            .filter_map(|(location, directory, rest)| location.match_path(directory, rest))
    }

    /// The locations that may contain `path`, each with its parent directory and the remaining
    /// path.
    fn list_candidates<'p>(
        &self,
        path: &'p str,
    ) -> impl Iterator<Item = (&AgentLocation<'a>, &'p str, &'p str)> {
        // A source can have any name, and no agent reads `.stdai/`.
        let is_source = path.starts_with(".stdai/");
        let inner = path.match_indices('/').filter(move |_| !is_source);
        let splits = [("", path)]
            .into_iter()
            .chain(inner.map(|(index, _)| (&path[..index], &path[index + 1..])));
        splits.flat_map(|(directory, rest)| {
            let locations = self.locations.get(rest.split('/').next().unwrap_or_default());
            let locations = locations.into_iter().flatten();
            locations
                .filter(move |location| location.is_nested || directory.is_empty())
                .map(move |location| (location, directory, rest))
        })
    }
}

fn list_path_patterns(target: &Target) -> Vec<(PathPattern<'_>, bool)> {
    let mut files: BTreeMap<&ProjectPath, (FileKind, bool)> = BTreeMap::new();
    let raised_by = target.limits.start.iter().filter_map(|limit| limit.raised_by.as_ref());
    let settings = target.listed.iter().map(|listed| &listed.setting).chain(raised_by);
    let mcp = target.mcp.iter().flat_map(|mcp| mcp.also_reads.iter().chain([&mcp.file]));
    let rules = target.permissions.iter().filter(|rules| rules.store != RuleStorage::Lines);
    let policy = rules.map(|rules| &rules.file).chain(target.hooks.iter().map(|hooks| &hooks.file));
    let shared =
        settings.map(|setting| &setting.file).chain(mcp).chain(policy).chain(&target.private);
    files.extend(shared.map(|file| (file, (FileKind::Settings, false))));
    let private = target.private.iter().filter(|file| file.as_str().ends_with(".md"));
    let generated = target.layouts.iter().flat_map(|layout| &layout.files);
    let roots = private.chain(generated).chain(&target.personal);
    files.extend(roots.map(|file| (file, (FileKind::Root, false))));
    let loads = target.loads.iter();
    files.extend(loads.map(|load| (&load.file, (FileKind::Root, load.nested != Nested::Never))));

    let files = files.into_iter();
    let mut patterns: Vec<_> = files
        .map(|(file, (kind, is_nested))| (PathPattern::File(file.as_str(), kind), is_nested))
        .collect();
    patterns.extend(target.rules.iter().map(|rules| (PathPattern::Rules(rules), rules.nested)));
    patterns.extend(
        target
            .skills
            .reads
            .iter()
            .map(|directory| (PathPattern::Skills(directory.as_str()), false)),
    );
    for (formats, kind) in
        [(&target.command, FileKind::Command), (&target.subagent, FileKind::Subagent)]
    {
        for format in formats {
            let kind = if format.list.is_some() { FileKind::Settings } else { kind };
            let paths = [&format.path].into_iter().chain(&format.also_reads);
            patterns.extend(paths.map(|path| (PathPattern::Document(path, format, kind), false)));
        }
    }
    patterns
}

impl<'a> PathPattern<'a> {
    fn location(&self) -> &'a str {
        match self {
            Self::File(path, _) | Self::Skills(path) | Self::Fallback(path) => path,
            Self::Rules(rules) => rules.path.location(),
            Self::Document(path, ..) => path.location(),
        }
    }
}

impl<'a> AgentLocation<'a> {
    fn match_path<'p>(&self, directory: &'p str, path: &'p str) -> Option<AgentFile<'a, 'p>> {
        let target = self.target;
        let file =
            |kind, name| AgentFile { kind, target, directory, name, rules: None, format: None };
        let inside = || path.strip_prefix(self.pattern.location())?.strip_prefix('/');
        match self.pattern {
            PathPattern::File(known, kind) => (known == path).then(|| file(kind, "")),
            PathPattern::Fallback(_) => inside().map(|_| file(FileKind::Reference, "")),
            PathPattern::Skills(_) => inside()?.split_once('/').map(|(name, rest)| match rest {
                "SKILL.md" => file(FileKind::Skill, name),
                _ => file(FileKind::SkillFile, name),
            }),
            PathPattern::Document(template, format, kind) => {
                let name = template
                    .extract_name(path)
                    .filter(|name| format.subfolders || !name.contains('/'))?;
                Some(AgentFile { format: Some(format), ..file(kind, name) })
            }
            PathPattern::Rules(rules) => match rules.locate_rule(path) {
                Some(("", name)) => {
                    Some(AgentFile { rules: Some(rules), ..file(FileKind::Rule, name) })
                }
                _ => {
                    let is_markdown = |rest: &&str| rest.ends_with(".md") || rest.ends_with(".mdc");
                    inside().filter(is_markdown).map(|_| file(FileKind::Stray, ""))
                }
            },
        }
    }
}
