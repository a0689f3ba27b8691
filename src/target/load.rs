//! The load model: which of a set of files an agent started at the root loads, and when.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::{
    File, FileListSetting, Files, LoadBehavior, Mode, Nested, RootFile, RuleDirectory, Target,
};
use crate::base::path::ProjectPath;
use crate::format::glob::{GlobDialect, Scope};

/// One occasion on which an agent considers a file. A file that is loaded twice has two.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Load {
    pub path: ProjectPath,
    pub trigger: LoadTrigger,
    pub status: LoadStatus,
    /// The file that imports or lists it.
    pub via: Option<ProjectPath>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LoadTrigger {
    Start,
    /// On reading a path in the scope, which is matched with the dialect's case rule.
    PathRead(Scope, GlobDialect),
    /// Only if the agent is started in or below this directory.
    StartedIn(String),
    /// When the model selects it by its description.
    ModelSelection,
    /// When the user asks for it.
    UserRequest,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LoadStatus {
    Loaded,
    /// The agent prefers this other file.
    HiddenBy(ProjectPath),
    /// This other file has the same bytes, and only it is sent.
    MergedWith(ProjectPath),
    /// Its frontmatter makes the agent skip it.
    Skipped,
    /// Part or all of it exceeds the agent's size limit.
    Truncated,
}

impl Load {
    fn new(path: &ProjectPath, trigger: LoadTrigger) -> Self {
        Self { path: path.clone(), trigger, status: LoadStatus::Loaded, via: None }
    }

    pub fn is_loaded(&self) -> bool {
        self.status == LoadStatus::Loaded
    }
}

/// Root files, rules and their imports, in the order in which `target` loads them.
pub fn load_instructions(target: &Target, files: &Files) -> Vec<Load> {
    let mut model = LoadModel { target, files, loads: Vec::new(), importers: Vec::new() };
    for root_file in &target.loads {
        model.add_root_files(root_file);
    }
    if let Some(listed) = &target.listed {
        model.add_listed_files(listed);
    }
    for directory in &target.rules {
        model.add_rules(directory);
    }
    model.expand_imports();
    model.apply_size_limits();
    model.loads
}

/// Each `SKILL.md` in the agent's skill directories.
pub fn load_skills(target: &Target, files: &Files) -> Vec<Load> {
    let mut winners = BTreeMap::new();
    let mut loads = Vec::new();
    for directory in &target.skills.reads {
        for path in files.keys() {
            let name =
                path.below(directory.as_str()).and_then(|rest| rest.strip_suffix("/SKILL.md"));
            let Some(name) = name.filter(|name| !name.contains('/')) else { continue };
            let mut load = Load::new(path, LoadTrigger::ModelSelection);
            let winner = *winners.entry(name).or_insert(path);
            if winner != path && !target.skills.lists_twice {
                load.status = LoadStatus::HiddenBy(winner.clone());
            }
            loads.push(load);
        }
    }
    loads
}

struct LoadModel<'a> {
    target: &'a Target,
    files: &'a Files,
    loads: Vec<Load>,
    /// The files whose imports are expanded, and when those load.
    importers: Vec<(ProjectPath, LoadTrigger)>,
}

impl<'a> LoadModel<'a> {
    fn add_load(&mut self, load: Load, import_trigger: Option<LoadTrigger>) {
        if let Some(trigger) = import_trigger.filter(|_| load.is_loaded()) {
            self.importers.push((load.path.clone(), trigger));
        }
        self.loads.push(load);
    }

    /// Each file called `name` that the agent looks for, with its directory and its trigger.
    fn find_files(
        &self,
        name: &str,
        nested: Nested,
    ) -> Vec<(&'a ProjectPath, &'a str, LoadTrigger)> {
        let at_root =
            self.files.get_key_value(name).map(|(path, _)| (path, "", LoadTrigger::Start));
        let candidates = (nested != Nested::Never).then(|| self.files.keys()).into_iter().flatten();
        let nested_files = candidates.filter_map(|path| {
            let directory = path.as_str().strip_suffix(name)?.strip_suffix('/')?;
            let trigger = match nested {
                Nested::OnRead => create_directory_trigger(directory),
                _ => LoadTrigger::StartedIn(directory.into()),
            };
            // `.claude/CLAUDE.md` is a separate root file, not a nested `CLAUDE.md`.
            let mut known = self.target.loads.iter().map(|root_file| root_file.file.as_str());
            let is_other =
                known.any(|file| file.len() > name.len() && path.as_str().ends_with(file));
            (!is_other).then_some((path, directory, trigger))
        });
        at_root.into_iter().chain(nested_files).collect()
    }

    fn add_root_files(&mut self, root_file: &RootFile) {
        for (path, directory, trigger) in self.find_files(root_file.file.as_str(), root_file.nested)
        {
            if root_file.nested_only && directory.is_empty() {
                continue;
            }
            let siblings = root_file.unless.iter();
            let siblings =
                siblings.filter_map(|name| ProjectPath::resolve(directory, name.as_str()));
            let mut competitors = siblings.chain(root_file.unless_at_root.iter().cloned());
            let mut load = Load::new(path, trigger.clone());
            let hides = |file: &Arc<File>| !(root_file.ignores_blank_rivals && file.is_blank());
            if let Some(competitor) =
                competitors.find(|competitor| self.files.get(competitor).is_some_and(hides))
            {
                load.status = LoadStatus::HiddenBy(competitor);
            } else if root_file.merges_copies && directory.is_empty() {
                load.status =
                    self.find_earlier_copy(path).map_or(LoadStatus::Loaded, LoadStatus::MergedWith);
            }
            self.add_load(load, root_file.imports.then_some(trigger));
        }
    }

    fn find_earlier_copy(&self, path: &ProjectPath) -> Option<ProjectPath> {
        let mut earlier =
            self.loads.iter().filter(|load| load.is_loaded() && load.trigger == LoadTrigger::Start);
        let copy = earlier.find(|load| self.files[&load.path].text() == self.files[path].text());
        copy.map(|load| load.path.clone())
    }

    fn add_listed_files(&mut self, listed: &FileListSetting) {
        let setting = &listed.setting;

        let mut seen: HashSet<_> = self
            .loads
            .iter()
            .filter(|load| load.is_loaded())
            .map(|load| load.path.clone())
            .collect();
        for item in listed.list_entries(self.files) {
            let matches = if item.contains(['*', '?', '[', '{']) {
                let anchored = GlobDialect::Anchored;
                let matcher = Scope::decode_patterns([item], anchored).build_matcher(anchored);
                let paths = self.files.keys().filter(|path| matcher.matches(path.as_str()));
                paths.map(|path| (path, "", LoadTrigger::Start)).collect()
            } else {
                self.find_files(item.trim_start_matches("./"), listed.nested)
            };
            for (path, _, trigger) in
                matches.into_iter().filter(|(path, ..)| seen.insert((*path).clone()))
            {
                let via = Some(setting.file.clone());
                self.add_load(
                    Load { via, ..Load::new(path, trigger.clone()) },
                    listed.imports.then_some(trigger),
                );
            }
        }
    }

    fn add_rules(&mut self, rules: &RuleDirectory) {
        for (path, file) in self.files {
            let Some((directory, _)) = rules.locate_rule(path.as_str()) else { continue };
            let base = if directory.is_empty() {
                LoadTrigger::Start
            } else {
                create_directory_trigger(directory)
            };
            let load = match find_rule_trigger(rules, file, directory) {
                Some(LoadTrigger::Start) => Load::new(path, base.clone()),
                Some(trigger) => Load::new(path, trigger),
                None => Load {
                    status: LoadStatus::Skipped,
                    ..Load::new(path, LoadTrigger::UserRequest)
                },
            };
            self.add_load(load, rules.imports.then_some(base));
        }
    }

    fn expand_imports(&mut self) {
        let loaded =
            self.loads.iter().filter(|load| load.is_loaded() && load.trigger == LoadTrigger::Start);
        let mut seen: HashSet<_> = loaded.map(|load| load.path.clone()).collect();
        for (importer, trigger) in std::mem::take(&mut self.importers) {
            // Each file is visited once per importer, which also bounds cycles and fan-out.
            let mut visited = HashSet::from([importer.clone()]);
            let mut level = vec![importer];
            for _ in 0..self.target.imports.depth {
                let mut next = Vec::new();
                for importer_path in &level {
                    for path in list_existing_imports(importer_path, self.files) {
                        let is_repeat = self.target.imports.once && seen.contains(&path);
                        if !is_repeat && visited.insert(path.clone()) {
                            let via = Some(importer_path.clone());
                            self.loads.push(Load { via, ..Load::new(&path, trigger.clone()) });
                            next.push(path);
                        }
                    }
                }
                if trigger == LoadTrigger::Start {
                    seen.extend(next.iter().cloned());
                }
                level = next;
            }
        }
        if self.target.imports.once {
            // A file imported at startup is not loaded again on a read.
            self.loads.retain(|load| {
                !(matches!(load.trigger, LoadTrigger::PathRead(..))
                    && load.is_loaded()
                    && seen.contains(&load.path))
            });
        }
    }

    fn apply_size_limits(&mut self) {
        let limits = &self.target.limits;

        let mut startup_size = 0;
        for load in self.loads.iter_mut().filter(|load| load.is_loaded()) {
            let text = self.files[&load.path].text();
            let mut is_truncated =
                limits.file.as_ref().is_some_and(|limit| limit.unit.measure(text) > limit.size);
            if let Some(limit) = &limits.start {
                let total = startup_size + limit.unit.measure(text);
                let is_counted =
                    matches!(load.trigger, LoadTrigger::Start | LoadTrigger::StartedIn(_));
                is_truncated |= is_counted && total > limit.resolve_size(self.files);
                if load.trigger == LoadTrigger::Start {
                    startup_size = total;
                }
            }
            if is_truncated {
                load.status = LoadStatus::Truncated;
            }
        }
    }
}

fn create_directory_trigger(directory: &str) -> LoadTrigger {
    LoadTrigger::PathRead(Scope::from_directory(directory), GlobDialect::Anchored)
}

fn list_existing_imports<'a>(
    importer_path: &'a ProjectPath,
    files: &'a Files,
) -> impl Iterator<Item = ProjectPath> {
    files[importer_path].list_imports(importer_path).filter(|path| files.contains_key(path))
}

/// The trigger of a rule file, or `None` if it never loads. Its globs are relative to `directory`.
fn find_rule_trigger(rules: &RuleDirectory, file: &File, directory: &str) -> Option<LoadTrigger> {
    let apply_behavior =
        |behavior| (behavior == LoadBehavior::Always).then_some(LoadTrigger::Start);
    let Some(parsed) = file.frontmatter() else { return apply_behavior(rules.invalid) };
    if rules.is_skipped(&parsed.fields) {
        return None;
    }
    let Some(mode) = rules.decode_mode(&parsed.fields) else {
        return apply_behavior(rules.otherwise);
    };
    if let Some(&behavior) = rules.treats.get(&mode) {
        return apply_behavior(behavior);
    }
    Some(match mode {
        Mode::Always => LoadTrigger::Start,
        Mode::Auto => LoadTrigger::ModelSelection,
        Mode::Manual => LoadTrigger::UserRequest,
        Mode::Paths => {
            let dialect = rules.glob_dialect();
            let patterns = rules.extract_globs(&parsed.fields);
            if patterns == ["**"] && dialect != GlobDialect::Anchored {
                return Some(LoadTrigger::Start);
            }
            LoadTrigger::PathRead(
                Scope::decode_patterns(patterns, dialect).with_directory_prefix(directory),
                dialect,
            )
        }
    })
}
