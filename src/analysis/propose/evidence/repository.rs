//! Reads the conventions of the repository: lint and CI config, scripts, lock files and
//! CONTRIBUTING.

use super::{Evidence, EvidenceKind, MarkdownFile};
use crate::analysis::propose::lint_catalog::is_linter_config;
use crate::base::path::join;
use crate::base::text;
use crate::system::walk::{Disk, Store};

const LOCK_FILES: [(&str, &str); 8] = [
    ("package-lock.json", "npm"),
    ("pnpm-lock.yaml", "pnpm"),
    ("yarn.lock", "yarn"),
    ("bun.lock", "bun"),
    ("bun.lockb", "bun"),
    ("poetry.lock", "poetry"),
    ("uv.lock", "uv"),
    ("Pipfile.lock", "pipenv"),
];
const SCRIPT_FILES: [&str; 4] = ["package.json", "makefile", "justfile", "tox.ini"];
const AUTOMATION_FILES: [&str; 4] =
    [".gitlab-ci.yml", ".pre-commit-config.yaml", "lefthook.yml", "jenkinsfile"];
const AUTOMATION_DIRECTORIES: [&str; 4] = [".github/workflows", ".circleci", ".husky", ".ci"];
const DOCS_DIRECTORIES: [&str; 2] = [".github", "docs"];

#[derive(Clone, Debug)]
pub struct ConfigFile {
    pub path: String,
    /// Empty for a lock file, of which only the name matters.
    pub text: String,
}

/// Reads the known directories, and skips symlinks and binary files.
pub fn read_conventions(disk: &Disk) -> (Vec<ConfigFile>, Vec<MarkdownFile>) {
    let (mut configs, mut docs) = (Vec::new(), Vec::new());
    for directory in [""].into_iter().chain(AUTOMATION_DIRECTORIES).chain(DOCS_DIRECTORIES) {
        let mut names: Vec<_> =
            disk.list(directory).unwrap_or_default().into_iter().map(|(name, _)| name).collect();
        names.sort();
        for name in names {
            let path = join(directory, &name);
            let lower = name.to_lowercase();
            let is_config = is_linter_config(&name) || SCRIPT_FILES.contains(&&*lower);
            if LOCK_FILES.iter().any(|(lock, _)| *lock == path) {
                configs.push(ConfigFile { path, text: String::new() });
            } else if is_contributor_doc(&lower) {
                docs.extend(
                    disk.text(&path).map(|text| MarkdownFile::new(EvidenceKind::Docs, path, text)),
                );
            } else if is_automation(&path) || (directory.is_empty() && is_config) {
                configs.extend(disk.text(&path).map(|text| ConfigFile { path, text }));
            }
        }
    }
    (configs, docs)
}

fn is_contributor_doc(name: &str) -> bool {
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, "md"));
    ["contributing", "style"].iter().any(|start| stem.starts_with(start))
        && ["md", "rst", "txt"].contains(&extension)
}

fn is_automation(path: &str) -> bool {
    AUTOMATION_FILES.contains(&&*path.to_lowercase())
        || path
            .rsplit_once('/')
            .is_some_and(|(directory, _)| AUTOMATION_DIRECTORIES.contains(&directory))
}

/// The package manager that a lock file belongs to, or that a command installs the project with.
pub fn detect_package_manager(config: &Evidence) -> Option<&'static str> {
    let words: Vec<_> = config.text.split(' ').collect();
    let installs = |manager: &str| {
        words.windows(2).enumerate().any(|(index, pair)| {
            // Followed by a package name, the command installs a tool instead of the project.
            let only_flags = words[index + 2..]
                .iter()
                .take_while(|word| **word != "&&")
                .all(|word| word.starts_with('-') && *word != "-g");
            pair[0] == manager && ["install", "ci", "sync", "i"].contains(&pair[1]) && only_flags
        })
    };
    LOCK_FILES
        .into_iter()
        .find(|(lock, manager)| config.id == *lock || installs(manager))
        .map(|found| found.1)
}

impl ConfigFile {
    /// Whether the file runs automatically, in CI or in a hook.
    pub fn is_automation(&self) -> bool {
        is_automation(&self.path)
    }

    /// The lines that may run something.
    pub fn list_commands(&self) -> impl Iterator<Item = &str> {
        self.list_numbered_commands().map(|(_, line)| line)
    }

    fn list_numbered_commands(&self) -> impl Iterator<Item = (usize, &str)> {
        let runs = self.is_automation() || SCRIPT_FILES.contains(&&*self.path.to_lowercase());
        let lines = (1..).zip(self.text.lines().map(str::trim)).filter(move |_| runs);
        let is_manifest = self.path == "package.json";
        let mut in_scripts = false;
        lines.filter(move |(_, line)| {
            // The rest of package.json names tools that are installed, and perhaps never run.
            in_scripts |= line.contains("\"scripts\"");
            let is_script = in_scripts;
            in_scripts &= !line.trim_end_matches(',').ends_with('}');
            let is_comment = ["#", "name:", "- name:", "components:"]
                .iter()
                .any(|start| line.starts_with(start));
            !is_comment && (is_script || !is_manifest)
        })
    }

    /// Returns one item for the file, and one for each command in it.
    pub fn extract_evidence(&self) -> Vec<Evidence> {
        let programs = &crate::analysis::propose::language::VOCABULARY.tiers.programs;
        let commands = self
            .list_numbered_commands()
            .filter(|(_, line)| line.split([' ', '"']).any(|word| programs.contains(word)));
        let commands = commands.map(|(number, line)| {
            (format!("{}:{number}", self.path), text::collapse_whitespace(line))
        });
        let all = std::iter::once((self.path.clone(), self.path.clone())).chain(commands);
        all.map(|(id, text)| Evidence {
            path: Some(self.path.clone()),
            ..Evidence::new(EvidenceKind::Config, id, text)
        })
        .collect()
    }
}
