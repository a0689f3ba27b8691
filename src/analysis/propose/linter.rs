//! Detects the linters of the repository, and the rules that they enforce.

use super::evidence::ConfigFile;
use super::lint_catalog::{CATALOG, KnownRule, LinterSpec, matches_file_name, split_identifiers};

/// The keys and flags after which a config lists rules that are off, and rules that are on.
const DISABLING_KEYS: [&str; 8] = [
    "ignore",
    "extend-ignore",
    "per-file-ignores",
    "--ignore",
    "disable",
    "exclusions",
    "exclude-rules",
    "-A",
];
const ENABLING_KEYS: [&str; 6] = ["select", "extend-select", "--select", "enable", "-D", "-W"];

/// A linter that the repository configures or runs.
#[derive(Debug)]
pub struct Linter<'a> {
    pub name: &'static str,
    spec: &'static LinterSpec,
    configs: Vec<&'a ConfigFile>,
    /// Each script or CI file that runs it, and the line that does.
    runs: Vec<(&'a ConfigFile, &'a str)>,
}

impl<'a> Linter<'a> {
    pub fn detect_all(files: &'a [ConfigFile]) -> Vec<Self> {
        let linters = CATALOG.linters.iter().map(|(name, spec)| {
            let configures = |file: &&ConfigFile| {
                spec.files.iter().any(|pattern| {
                    let (name, text) = pattern.split_once(':').unwrap_or((pattern, ""));
                    matches_file_name(&file.path, name) && file.text.contains(text)
                })
            };
            let commands =
                files.iter().flat_map(|file| file.list_commands().map(move |line| (file, line)));
            let runs = commands.filter(|(_, line)| spec.commands.iter().any(|c| line.contains(c)));
            Self {
                name,
                spec,
                configs: files.iter().filter(configures).collect(),
                runs: runs.collect(),
            }
        });
        linters.filter(|linter| !linter.configs.is_empty() || !linter.runs.is_empty()).collect()
    }

    /// Whether the linter reads any of `paths`. True if no path has an extension.
    pub fn reads_any(&self, paths: &[&str]) -> bool {
        let extensions = paths.iter().filter_map(|path| Some(path.rsplit_once('.')?.1));
        let mut extensions = extensions.peekable();
        extensions.peek().is_none()
            || extensions.any(|e| self.spec.extensions.iter().any(|k| k == e))
    }

    /// Returns the linter's name for `known`, which is empty if running the tool is the rule.
    pub fn get_rule_name(&self, known: &'static KnownRule) -> Option<&'static str> {
        known.by.get(self.name).map(|name| name.trim_end_matches('*'))
    }

    pub fn get_ban_rule(&self) -> Option<&'static str> {
        self.spec.bans.as_deref()
    }

    /// Finds the file that makes the linter fail on a violation of `known`.
    pub fn find_enforcing_file(&self, known: &'static KnownRule) -> Option<&'a str> {
        let name = self.get_rule_name(known)?;
        let runner = self.runs.first().map(|(file, _)| file.path.as_str());
        if name.is_empty() {
            return runner;
        }
        let configs = self.configs.iter().map(|file| (*file, file.text.as_str()));
        let settings = configs.chain(self.runs.iter().copied());
        let settings =
            settings.filter_map(|(file, text)| Some((file, self.is_rule_enabled(text, name)?)));
        let settings: Vec<_> = settings.collect();
        let own_selection = |file: &&ConfigFile| {
            let replaces = |line: &str| {
                ["select", "disable-all", "default: none", "\"recommended\": false"]
                    .iter()
                    .any(|key| line.trim_start().starts_with(key))
            };
            file.text.lines().any(replaces)
        };
        match settings.first() {
            Some((file, _)) => settings.iter().all(|(_, on)| *on).then_some(file.path.as_str()),
            None if known.by[self.name].ends_with('*')
                && !self.configs.iter().any(own_selection) =>
            {
                self.configs.first().map(|file| file.path.as_str()).or(runner)
            }
            None => None,
        }
    }

    /// Returns whether `config` enables `rule`, or `None` if it does not name it. Any exception
    /// counts as disabled, because a rule that is wrongly considered enforced is removed from the
    /// context.
    fn is_rule_enabled(&self, config: &str, rule: &str) -> Option<bool> {
        let denies_warnings = self.runs.iter().any(|(_, line)| {
            line.contains("-D warnings")
                || line.contains("-Dwarnings")
                || line.contains("max-warnings")
        });
        let selects = |name: &str| {
            let digits =
                rule.strip_prefix(name).filter(|rest| rest.bytes().all(|b| b.is_ascii_digit()));
            name == rule || (self.spec.prefixes && (name == "ALL" || digits.is_some()))
        };
        let (mut in_exceptions, mut setting) = (false, None);
        for line in config.lines().map(str::trim).filter(|line| !line.starts_with(['#', '/'])) {
            let mut names = split_identifiers(line).filter(|name| *name != "level").peekable();
            while let Some(name) = names.next() {
                if selects(name) {
                    let is_on = match names.peek().copied() {
                        Some("off" | "0" | "allow" | "false") => false,
                        Some("warn" | "1") => denies_warnings,
                        _ => !in_exceptions,
                    };
                    setting = Some(is_on && setting != Some(false));
                } else if DISABLING_KEYS.contains(&name) {
                    in_exceptions = true;
                } else if ENABLING_KEYS.contains(&name) {
                    in_exceptions = false;
                }
            }
        }
        setting
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::propose::language::Meaning;

    fn is_enforced(rule: &str, path: &str, text: &str) -> bool {
        let files = [ConfigFile { path: path.into(), text: text.into() }];
        let known = KnownRule::find_by_meaning(&Meaning::parse(rule)).unwrap();
        Linter::detect_all(&files).iter().any(|linter| linter.find_enforcing_file(known).is_some())
    }

    #[test]
    fn a_rule_is_enforced_only_where_breaking_it_fails() {
        let eslint = |text| is_enforced("No console.log.", ".eslintrc.json", text);
        assert!(eslint(r#"{"ignorePatterns": [], "rules": {"no-console": "error"}}"#));
        assert!(eslint("ignores: ['dist'],\nrules: {\n'no-console': ['error'],\n}"));
        assert!(!eslint(r#"{"rules": {"no-console": "off", "eqeqeq": "error"}}"#));
        assert!(!eslint(r#"{"rules": {"no-console": "warn"}}"#));
        assert!(!eslint("// 'no-console': 'error'"));
        let ruff = |rule, text| is_enforced(rule, "ruff.toml", text);
        assert!(ruff("No bare except.", "line-length = 99"));
        assert!(!ruff("No bare except.", "select = ['F']"));
        assert!(!ruff("No bare except.", "select = ['E']\nignore = [\n'E722',\n]"));
        assert!(ruff("Add type hints.", "select = ['ANN']"));
        assert!(!ruff("Add type hints.", "select = ['A']"));
        assert!(is_enforced("Avoid unwrap.", "Cargo.toml", "[lints.clippy]\nunwrap_used = 'deny'"));
    }
}
