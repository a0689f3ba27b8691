//! One root layout for each enabled target, and the channels that those layouts provide.
//!
//! A probe file is put in every channel, and the load model determines which targets load it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::spec::LoadCounts;
use crate::base::path::ProjectPath;
use crate::format::glob::Scope;
use crate::target;
use crate::target::dialect::rule;
use crate::target::{File, Files, Mode, RootLayout, Target};

/// A location for a document.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Channel {
    /// Its text, in a root file.
    Inline(ProjectPath),
    /// A manifest line in a root file.
    Pointer(ProjectPath),
    /// The file of this name in a nested root's directory.
    NestedFile(ProjectPath),
    /// A file in the rule directory of the target with this index.
    RuleFile(usize, Mode),
    SkillDirectory(ProjectPath),
}

/// The probe files that do not depend on the root layouts.
pub struct ProbeFiles {
    files: Files,
    channels: BTreeMap<ProjectPath, Channel>,
}

pub struct LayoutAssignment<'a> {
    /// One for each enabled target; `None` if it has no root file.
    pub layouts: Vec<Option<&'a RootLayout>>,
    /// The targets that load each channel, by index.
    channel_readers: BTreeMap<Channel, Vec<(usize, LoadCounts)>>,
}

impl ProbeFiles {
    pub fn new(targets: &[&Target]) -> Self {
        let mut probes = Self { files: Files::new(), channels: BTreeMap::new() };
        let scope = Scope::from_directory("sample");
        for (index, target) in targets.iter().enumerate() {
            // A layout must still work when a user adds a personal root file.
            probes.files.extend(target.personal.clone().map(|path| (path, File::new("personal"))));
            for directory in &target.skills.writes {
                let path = format!("{directory}/{}/SKILL.md", directory.as_str().replace('/', "-"));
                probes.add_probe(
                    ProjectPath::new(&path).ok(),
                    Channel::SkillDirectory(directory.clone()),
                    "",
                );
            }
            for name in target.layouts.iter().flat_map(|layout| &layout.nested) {
                let path = format!("sample-{}-/{name}", name.as_str().replace('/', "-"));
                probes.add_probe(
                    ProjectPath::new(&path).ok(),
                    Channel::NestedFile(name.clone()),
                    "",
                );
            }
            let Some(rules) = target.get_output_rule_directory() else { continue };
            for &mode in rules.modes.keys().chain([&Mode::Always]) {
                let name = format!("sample-{index}-{mode:?}");
                let rule = rule::Rule { name: &name, description: "sample", scope: &scope };
                let header = rule::encode(&rule, mode, rules, None, targets);
                probes.add_probe(
                    rules.path.expand(&name).ok(),
                    Channel::RuleFile(index, mode),
                    &header,
                );
            }
        }
        probes
    }

    fn add_probe(&mut self, path: Option<ProjectPath>, channel: Channel, text: &str) {
        if let Some(path) = path {
            self.files.insert(path.clone(), File::new(text));
            self.channels.insert(path, channel);
        }
    }
}

impl<'a> LayoutAssignment<'a> {
    /// `choice` holds an index into each target's layouts.
    pub fn new(targets: &[&'a Target], choice: &[usize], probes: &ProbeFiles) -> Self {
        let layouts = targets.iter().zip(choice).map(|(target, &index)| target.layouts.get(index));
        let mut assignment = Self { layouts: layouts.collect(), channel_readers: BTreeMap::new() };
        let mut files = probes.files.clone();
        files.extend(assignment.create_root_probes(targets));
        let (roots, mirrors) = (assignment.list_root_files(), assignment.list_mirrors());
        let channel_of = |path: &ProjectPath| {
            let root = mirrors.get(path).or(roots.get(path));
            root.map(|&root| Channel::Inline(root.clone())).or(probes.channels.get(path).cloned())
        };
        for (index, target) in targets.iter().enumerate() {
            let loads = target::load_instructions(target, &files).into_iter();
            for load in
                loads.chain(target::load_skills(target, &files)).filter(|load| load.is_loaded())
            {
                let Some(channel) = channel_of(&load.path) else { continue };
                let counts = LoadCounts::from_trigger(&load.trigger);
                if let Channel::Inline(root) = &channel {
                    // To another agent, `.claude/CLAUDE.md` is only a nested file of that
                    // directory.
                    if counts.at_start == 0 {
                        continue;
                    }
                    let pointers =
                        LoadCounts { pointers: counts.at_start, ..LoadCounts::default() };
                    assignment.record_load(Channel::Pointer(root.clone()), index, pointers);
                }
                assignment.record_load(channel, index, counts);
            }
        }
        assignment
    }

    pub fn get_readers(&self, channel: &Channel) -> &[(usize, LoadCounts)] {
        self.channel_readers.get(channel).map_or(&[], Vec::as_slice)
    }

    /// Every root file that may hold text.
    pub fn list_root_files(&self) -> BTreeSet<&'a ProjectPath> {
        self.layouts.iter().flatten().flat_map(|layout| &layout.files).collect()
    }

    pub fn list_imports(&self) -> BTreeMap<&'a ProjectPath, &'a ProjectPath> {
        self.layouts.iter().flatten().flat_map(|layout| &layout.imports).collect()
    }

    pub fn list_mirrors(&self) -> BTreeMap<&'a ProjectPath, &'a ProjectPath> {
        self.layouts.iter().flatten().flat_map(|layout| &layout.mirrors).collect()
    }

    fn record_load(&mut self, channel: Channel, target: usize, counts: LoadCounts) {
        let channel_readers = self.channel_readers.entry(channel).or_default();
        match channel_readers.last_mut() {
            Some((last, total)) if *last == target => *total += counts,
            _ => channel_readers.push((target, counts)),
        }
    }

    fn create_root_probes(&self, targets: &[&Target]) -> Files {
        let mut files = Files::new();
        for root in self.list_root_files() {
            files.insert(
                root.clone(),
                File::new(rule::encode_root_header(root, targets) + root.as_str()),
            );
        }
        for (file, imported) in self.list_imports() {
            let line = format!("@{}", imported.relative_to(file.folder()));
            files.insert(file.clone(), File::new(line));
        }
        for (mirror, original) in self.list_mirrors() {
            files.extend(files.get(original).cloned().map(|file| (mirror.clone(), file)));
        }
        for (target, layout) in targets.iter().zip(&self.layouts) {
            if let (Some(listed), Some(layout)) = (&target.listed, layout) {
                let wrap = |value: Value, key: &String| json!({ key: value });
                let settings = listed.setting.key.iter().rfold(json!(layout.listed), wrap);
                files.insert(listed.setting.file.clone(), File::from_settings(settings));
            }
        }
        files
    }
}
