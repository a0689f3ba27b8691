//! The locations that targets read and write, which bound what a lock file may claim.

use super::{Catalog, DocumentFormat, FALLBACK_DIRECTORIES, RuleStorage, Target};
use crate::base::path::ProjectPath;
use crate::format::editor::EntryAddress;
use crate::model::output::TargetName;

impl Catalog {
    /// Whether `path` was written for `targets` with other values of their home variables. It then
    /// belongs to another profile, and must not be pruned.
    pub fn is_in_other_profile<'a>(
        &self,
        path: &ProjectPath,
        targets: impl Iterator<Item = &'a TargetName>,
    ) -> bool {
        let has_moved = |target: &Target| {
            target.user.as_ref().is_some_and(|user| !user.variables.is_empty())
                && !target.could_generate(path)
                && !target.list_entry_locations().iter().any(|(file, _)| file == path.as_str())
        };
        self.is_user_scope()
            && !is_fallback(path)
            && targets.filter_map(|name| self.get(name)).any(has_moved)
    }

    /// Whether some target could generate this whole file, or take it over.
    pub fn could_generate(&self, path: &ProjectPath) -> bool {
        is_fallback(path)
            || self.all().any(|target| target.could_generate(path) || target.reads_path(path))
    }

    /// Whether some target could manage an entry in `slot` of the shared file `path`.
    pub fn could_hold_entry(&self, path: &ProjectPath, slot: &EntryAddress) -> bool {
        let keys = match slot {
            EntryAddress::Key(keys)
            | EntryAddress::Element(keys)
            | EntryAddress::Named { list: keys, .. } => keys,
            EntryAddress::Block => {
                let ignores = |target: &Target| {
                    target.ignore.as_ref().is_some_and(|ignore| ignore.file == *path)
                };
                return path.as_str() == ".gitignore"
                    || self.could_generate(path)
                    || self.all().any(ignores);
            }
        };
        let contains_slot =
            |(file, key): (String, Vec<String>)| file == path.as_str() && keys.starts_with(&key);
        self.all().flat_map(Target::list_entry_locations).any(contains_slot)
    }

    /// The paths of all files that contain both managed and unmanaged entries.
    pub fn list_shared_files(&self) -> std::collections::BTreeSet<ProjectPath> {
        let settings = self.all().flat_map(Target::list_entry_locations);
        let ignore_files =
            self.all().filter_map(|target| Some(target.ignore.as_ref()?.file.clone()));
        settings.filter_map(|(file, _)| ProjectPath::new(&file).ok()).chain(ignore_files).collect()
    }

    /// The files, and the directories of files, that `target` reads and a generator may have
    /// written.
    pub fn list_output_locations(&self, target: &str) -> Vec<String> {
        let Some(target) = self.get(target) else { return Vec::new() };
        let skills =
            target.skills.reads.iter().filter(|directory| target.skills.writes.contains(directory));
        let paths = target.list_root_files().chain(skills).map(ProjectPath::as_str);
        let formats = target.list_file_formats().map(|format| format.path.location());
        let rules = target.get_output_rule_directory().map(|rules| rules.path.location());
        let fallbacks = FALLBACK_DIRECTORIES.iter().map(|(_, directory)| *directory);
        let locations = paths
            .chain(formats)
            .chain(rules)
            .chain(fallbacks)
            .filter(|location| !location.is_empty());
        let mut locations: Vec<_> = locations.map(str::to_owned).collect();
        locations.sort();
        locations.dedup();
        locations
    }

    /// The per-user files of all targets.
    pub fn list_personal_files(&self) -> Vec<ProjectPath> {
        let files = self.all().flat_map(|target| target.personal.iter().chain(&target.private));
        let mut files: Vec<_> = files.cloned().collect();
        files.sort();
        files.dedup();
        files
    }
}

impl Target {
    /// Every top-level root file that any of its layouts writes.
    fn list_root_files(&self) -> impl Iterator<Item = &ProjectPath> {
        let layouts = self.layouts.iter();
        layouts.flat_map(|layout| {
            layout.files.iter().chain(layout.imports.keys()).chain(layout.mirrors.keys())
        })
    }

    fn list_file_formats(&self) -> impl Iterator<Item = &DocumentFormat> {
        self.command.iter().chain(&self.subagent).filter(|format| format.list.is_none())
    }

    /// Whether this target reads `path` as instructions, a skill, a command or a subagent.
    pub fn reads_path(&self, path: &ProjectPath) -> bool {
        let text = path.as_str();
        let mut other_templates = self.list_file_formats().flat_map(|format| &format.also_reads);
        self.loads.iter().any(|root| path.ends_with(&root.file))
            || self.rules.iter().any(|rules| rules.locate_rule(text).is_some())
            || self.skills.reads.iter().any(|directory| path.below(directory.as_str()).is_some())
            || other_templates.any(|template| template.extract_name(text).is_some())
    }

    pub fn could_generate(&self, path: &ProjectPath) -> bool {
        let text = path.as_str();
        let mut nested = self.layouts.iter().flat_map(|layout| &layout.nested);
        self.list_root_files().chain(&self.personal).any(|file| file == path)
            || nested.any(|name| path.ends_with(name))
            || self
                .get_output_rule_directory()
                .is_some_and(|rules| rules.path.extract_name(text).is_some())
            || self.skills.writes.iter().any(|directory| path.below(directory.as_str()).is_some())
            || self.list_file_formats().any(|format| format.path.extract_name(text).is_some())
            || self
                .permissions
                .iter()
                .any(|rules| rules.store == RuleStorage::Lines && rules.file == *path)
            || self.checks.as_ref().is_some_and(|checks| checks.path.extract_name(text).is_some())
    }

    /// Each shared file with managed entries for this target, and the key prefix of those entries.
    fn list_entry_locations(&self) -> Vec<(String, Vec<String>)> {
        let raised_by = self.limits.start.iter().filter_map(|limit| limit.raised_by.as_ref());
        let settings = self.listed.iter().map(|listed| &listed.setting).chain(raised_by);
        let settings = settings.chain(self.settings.iter().map(|required| &required.setting));
        let mut locations: Vec<_> =
            settings.map(|setting| (setting.file.to_string(), setting.key.clone())).collect();
        for format in self.command.iter().chain(&self.subagent) {
            locations.extend(format.list.clone().map(|keys| (format.path.to_string(), keys)));
        }
        if let Some(hooks) = &self.hooks {
            let keys = hooks.list_constant_keys().chain([hooks.key.clone()]);
            locations.extend(keys.map(|keys| (hooks.file.to_string(), keys)));
        }
        for rules in self.permissions.iter().filter(|rules| rules.store != RuleStorage::Lines) {
            locations.extend(
                rules.list_key_prefixes().into_iter().map(|keys| (rules.file.to_string(), keys)),
            );
        }
        for mcp in &self.mcp {
            let keys = mcp.constants.keys().map(|key| vec![key.clone()]).chain([mcp.key.clone()]);
            locations.extend(keys.map(|keys| (mcp.file.to_string(), keys)));
        }
        locations
    }
}

/// Whether `path` is in one of [`FALLBACK_DIRECTORIES`].
pub fn is_fallback(path: &ProjectPath) -> bool {
    FALLBACK_DIRECTORIES.iter().any(|(_, directory)| path.below(directory).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_output_locations_can_be_claimed() {
        let path = |text| ProjectPath::new(text).unwrap();
        let catalog = Catalog::embedded();
        for claimed in ["AGENTS.md", "pkg/CLAUDE.md", ".claude/rules/a/b.md", ".agents/skills/a/x"]
        {
            assert!(catalog.could_generate(&path(claimed)), "{claimed}");
        }
        for claimed in ["src/main.rs", "README.md", ".github/workflows/ci.yml", "NOT-AGENTS.md"] {
            assert!(!catalog.could_generate(&path(claimed)), "{claimed}");
        }
    }
}
