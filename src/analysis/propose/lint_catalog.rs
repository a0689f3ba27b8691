//! The known linters and lint rules of `lints.toml`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::language::Meaning;

pub static CATALOG: LazyLock<LintCatalog> = LazyLock::new(|| {
    toml_edit::de::from_str(include_str!("lints.toml")).expect("the lint catalog is valid")
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LintCatalog {
    pub linters: BTreeMap<String, LinterSpec>,
    rules: Vec<KnownRule>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LinterSpec {
    pub extensions: Vec<String>,
    pub files: Vec<String>,
    pub commands: Vec<String>,
    pub bans: Option<String>,
    #[serde(default)]
    pub prefixes: bool,
}

#[derive(Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct KnownRule {
    pub rule: String,
    when: Vec<String>,
    pub by: BTreeMap<String, String>,
}

impl KnownRule {
    pub fn find_by_meaning(meaning: &Meaning) -> Option<&'static Self> {
        let holds = |condition: &str| match condition.split_at(1) {
            ("-", word) => meaning.get_polarity(word).is_some_and(|side| side == -2),
            ("+", word) => meaning
                .get_polarity(word)
                .is_some_and(|side| side > 0 || (side == 0 && !meaning.forbids())),
            ("!", word) => meaning.get_polarity(word).is_none(),
            _ => meaning.get_polarity(condition).is_some(),
        };
        CATALOG.rules.iter().find(|known| known.when.iter().any(|all| all.split(' ').all(holds)))
    }

    /// Whether this rule covers all of `meaning`, so that a lint enforces the whole sentence.
    pub fn fully_covers(&self, meaning: &Meaning) -> bool {
        let own = Meaning::parse(&format!("{} {}", self.rule, self.when.join(" ")));
        // How to run a tool is knowledge, even where CI runs it too.
        meaning.is_within(&[&own]) && !self.by.values().all(|name| name == "*")
    }

    /// Finds the rule that `line`, a line of linter output, names.
    pub fn find_in_output(line: &str) -> Option<&'static Self> {
        // A plain word, such as `revive`, is ambiguous.
        let is_distinct = |name: &&str| !name.chars().all(|c| c.is_ascii_lowercase());
        CATALOG.rules.iter().find(|known| {
            let names = known.by.values().map(|name| name.trim_end_matches('*'));
            names
                .filter(is_distinct)
                .any(|name| line.contains(name) && split_identifiers(line).any(|n| n == name))
        })
    }
}

pub fn is_linter_config(file_name: &str) -> bool {
    let patterns = CATALOG.linters.values().flat_map(|spec| &spec.files);
    patterns
        .filter_map(|pattern| pattern.split(':').next())
        .any(|name| matches_file_name(file_name, name))
}

pub fn matches_file_name(file_name: &str, pattern: &str) -> bool {
    pattern.strip_suffix('*').map_or(file_name == pattern, |start| file_name.starts_with(start))
}

pub fn split_identifiers(line: &str) -> impl Iterator<Item = &str> {
    let is_separator = |c: char| !c.is_alphanumeric() && !matches!(c, '-' | '_' | '/' | '@');
    line.split(is_separator).filter(|name| !name.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_opposite_of_a_known_rule_is_not_that_rule() {
        for opposite in ["Use default exports.", "Use console.log.", "Never add type hints."] {
            assert_eq!(KnownRule::find_by_meaning(&Meaning::parse(opposite)), None, "{opposite}");
        }
    }
}
