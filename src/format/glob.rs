//! Parses a rule's globs, and encodes and matches them in each agent's dialect.
//!
//! Rendering and inspection share this matcher.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use serde::{Deserialize, Serialize};

use crate::base::limits;

/// The paths that a rule applies to. Every pattern is anchored at the project root.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Scope {
    pub include: Vec<String>,
    pub exclude: Vec<String>,
}

/// How an agent reads the patterns in its rule files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum GlobDialect {
    /// A pattern without a slash matches at any depth.
    #[default]
    Basename,
    /// Every pattern starts at the project root.
    Anchored,
    /// As a line of `.gitignore` after a trailing `/**` is dropped, without regard to case.
    Gitignore,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum GlobError {
    #[error("a rule may have at most {} globs", limits::GLOBS_PER_RULE)]
    TooMany,
    #[error("a glob may have at most {} characters", limits::GLOB_CHARACTERS)]
    TooLong,
    #[error("braces may expand to at most {} patterns", limits::EXPANDED_PATTERNS)]
    TooManyExpanded,
    #[error("`{0}` is not a valid glob: {1}")]
    Invalid(String, String),
}

/// Splits a comma list, keeping the commas inside braces and brackets.
pub fn split_list(list: &str) -> Vec<&str> {
    let mut depth = 0usize;
    let is_top_level_comma = |c| {
        match c {
            '{' | '[' => depth += 1,
            '}' | ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        c == ',' && depth == 0
    };
    let items = list.split(is_top_level_comma).map(str::trim);
    items.filter(|item| !item.is_empty()).collect()
}

impl Scope {
    /// Parses `globs` in the source syntax: a pattern without a slash matches at any depth, a
    /// leading `/` or `./` anchors it, a trailing `/` matches the whole directory, and `!`
    /// excludes.
    pub fn parse<'a>(globs: impl IntoIterator<Item = &'a str>) -> Result<Self, GlobError> {
        let mut scope = Self::default();
        for (index, glob) in globs.into_iter().enumerate() {
            if index == limits::GLOBS_PER_RULE {
                return Err(GlobError::TooMany);
            }
            let (list, pattern) = match glob.strip_prefix('!') {
                Some(negated) => (&mut scope.exclude, negated),
                None => (&mut scope.include, glob),
            };
            validate_pattern(pattern)?;
            for pattern in anchor_alternatives(pattern)? {
                if !list.contains(&pattern) {
                    list.push(pattern);
                }
            }
        }
        if scope.include.is_empty() && !scope.exclude.is_empty() {
            scope.include.push("**".into());
        }
        expand_braces(scope.include.iter().chain(&scope.exclude))?;
        Ok(scope)
    }

    /// The scope of all paths under `directory`.
    pub fn from_directory(directory: &str) -> Self {
        Self { include: vec!["**".into()], exclude: Vec::new() }.with_directory_prefix(directory)
    }

    /// Prefixes each pattern with `directory` (empty for the root).
    #[must_use]
    pub fn with_directory_prefix(mut self, directory: &str) -> Self {
        if !directory.is_empty() {
            // A character class is the only escape that every dialect supports.
            let prefix = globset::escape(directory).replace(',', "?") + "/";
            self.include.iter_mut().chain(&mut self.exclude).for_each(|p| p.insert_str(0, &prefix));
        }
        self
    }

    /// The globs in the source syntax. They round-trip through [`Self::parse`].
    pub fn to_globs(&self) -> Vec<String> {
        let include = self.include.iter().map(|p| anchor_to_root(p));
        let exclude = self.exclude.iter().map(|p| anchor_to_root(p));
        include.chain(exclude.map(|p| format!("!{p}"))).collect()
    }

    /// Whether the scope matches every path, as `**` does.
    pub fn matches_all_paths(&self) -> bool {
        self.exclude.is_empty() && self.include.iter().any(|p| p == "**" || p == "**/*")
    }

    /// Whether `dialect` can express the scope exactly. No dialect has negation, and `Basename`
    /// cannot anchor a file name at the root.
    pub fn is_exact_in(&self, dialect: GlobDialect) -> bool {
        let is_anchored = |pattern: &String| anchor_to_root(pattern) != *pattern;
        self.exclude.is_empty()
            && !(dialect == GlobDialect::Basename && self.include.iter().any(is_anchored))
    }

    /// Encodes `include` for `dialect`, expanding braces if `splits_commas` is set. `exclude` is
    /// omitted, since no agent supports negation.
    pub fn encode_patterns(&self, dialect: GlobDialect, splits_commas: bool) -> Vec<String> {
        let expanded = splits_commas.then(|| expand_braces(&self.include).ok());
        let patterns = expanded.flatten().unwrap_or_else(|| self.include.clone());
        let encode_pattern = |pattern: String| match dialect {
            GlobDialect::Anchored | GlobDialect::Basename => pattern,
            GlobDialect::Gitignore => match pattern.strip_suffix("/**") {
                // `src/**` would be read as `src`, which matches at any depth.
                Some(directory) if !directory.contains('/') => pattern + "/*",
                _ => anchor_to_root(&pattern),
            },
        };
        let replace_commas = |p: String| if splits_commas { p.replace(',', "?") } else { p };
        patterns.into_iter().map(encode_pattern).map(replace_commas).collect()
    }

    /// Decodes `patterns` to the scope that an agent with `dialect` matches.
    pub fn decode_patterns<'a>(
        patterns: impl IntoIterator<Item = &'a str>,
        dialect: GlobDialect,
    ) -> Self {
        let mut scope = Self::default();
        for pattern in patterns {
            scope.include.extend(dialect.decode_pattern(pattern));
        }
        scope
    }

    /// Compiles the scope. A pattern that is not a valid glob matches nothing.
    pub fn build_matcher(&self, dialect: GlobDialect) -> ScopeMatcher {
        let compile = |patterns: &[String]| {
            let mut set = GlobSetBuilder::new();
            for glob in patterns.iter().filter_map(|p| compile(p, dialect).ok()) {
                set.add(glob);
            }
            set.build().unwrap_or_default()
        };
        ScopeMatcher { include: compile(&self.include), exclude: compile(&self.exclude) }
    }
}

impl GlobDialect {
    fn decode_pattern(self, pattern: &str) -> Vec<String> {
        if pattern.starts_with('!') {
            // Each pattern is matched separately, so a negation is ignored or matches all other
            // paths.
            let matches_others = self != Self::Gitignore;
            return matches_others.then(|| "**".into()).into_iter().collect();
        }
        let plain = pattern.trim_start_matches("./");
        match self {
            Self::Basename if !plain.contains('/') => vec![prefix_any_depth(plain)],
            Self::Basename | Self::Anchored => vec![plain.into()],
            Self::Gitignore => {
                let line = pattern.strip_suffix("/**").unwrap_or(pattern);
                let line = line.trim_end_matches('/');
                let line = match line.contains('/') {
                    true => line.trim_start_matches('/').into(),
                    false => prefix_any_depth(line),
                };
                vec![format!("{line}/**"), line]
            }
        }
    }
}

#[derive(Clone, Debug)]
pub struct ScopeMatcher {
    include: GlobSet,
    exclude: GlobSet,
}

impl ScopeMatcher {
    pub fn matches(&self, path: &str) -> bool {
        self.include.is_match(path) && !self.exclude.is_match(path)
    }
}

/// One anchored pattern, for callers that match many scopes in a single set.
pub fn compile(pattern: &str, dialect: GlobDialect) -> Result<globset::Glob, globset::Error> {
    GlobBuilder::new(pattern)
        .literal_separator(true)
        .backslash_escape(true)
        .empty_alternates(true)
        .case_insensitive(dialect == GlobDialect::Gitignore)
        .build()
}

fn validate_pattern(pattern: &str) -> Result<(), GlobError> {
    let invalid = |reason: &str| GlobError::Invalid(pattern.into(), reason.into());
    if pattern.chars().count() > limits::GLOB_CHARACTERS {
        Err(GlobError::TooLong)
    } else if pattern.is_empty() || pattern.contains(char::is_control) {
        Err(invalid("it is empty or contains a control character"))
    } else if pattern.contains(['[', '{', '}', '\\']) {
        let compiled = compile(pattern, GlobDialect::Anchored);
        compiled.map(drop).map_err(|e| invalid(&e.kind().to_string()))
    } else {
        Ok(())
    }
}

/// `{*.md,docs/**}` mixes an unanchored pattern with an anchored one, so it must be expanded.
fn anchor_alternatives(pattern: &str) -> Result<Vec<String>, GlobError> {
    let alternatives = expand_braces([pattern])?;
    if alternatives.iter().any(|p| p.contains('/') != pattern.contains('/')) {
        return Ok(alternatives.iter().map(|p| anchor_pattern(p)).collect());
    }
    Ok(vec![anchor_pattern(pattern)])
}

fn anchor_pattern(pattern: &str) -> String {
    if !pattern.contains('/') {
        return prefix_any_depth(pattern);
    }
    let rooted = pattern.trim_start_matches("./").trim_start_matches('/');
    match rooted.is_empty() || rooted.ends_with('/') {
        true => format!("{rooted}**"),
        false => rooted.into(),
    }
}

fn prefix_any_depth(name: &str) -> String {
    match name.strip_prefix("**") {
        Some("") => name.into(),
        // People write `**.ts` for `**/*.ts`.
        Some(rest) => format!("**/*{rest}"),
        None => format!("**/{name}"),
    }
}

fn anchor_to_root(pattern: &str) -> String {
    match pattern.contains('/') || pattern == "**" {
        true => pattern.into(),
        false => format!("/{pattern}"),
    }
}

fn expand_braces(patterns: impl IntoIterator<Item: AsRef<str>>) -> Result<Vec<String>, GlobError> {
    let mut pending: Vec<String> = patterns.into_iter().map(|p| p.as_ref().into()).collect();
    pending.reverse();
    let mut expanded = Vec::new();
    while let Some(pattern) = pending.pop() {
        match find_brace_group(&pattern) {
            None => expanded.push(pattern),
            Some(delimiters) => {
                let (head, tail) =
                    (&pattern[..delimiters[0]], &pattern[delimiters[delimiters.len() - 1] + 1..]);
                let choices = delimiters.windows(2).rev().map(|w| &pattern[w[0] + 1..w[1]]);
                pending.extend(choices.map(|choice| format!("{head}{choice}{tail}")));
            }
        }
        if expanded.len() + pending.len() > limits::EXPANDED_PATTERNS {
            return Err(GlobError::TooManyExpanded);
        }
    }
    Ok(expanded)
}

/// The offsets of the first brace group's `{`, commas and `}`.
fn find_brace_group(pattern: &str) -> Option<Vec<usize>> {
    let (mut delimiters, mut depth, mut in_class) = (Vec::new(), 0, false);
    let mut characters = pattern.char_indices();
    while let Some((offset, character)) = characters.next() {
        match character {
            '\\' => drop(characters.next()),
            '[' | ']' => in_class = character == '[',
            '{' | ',' | '}' if !in_class && (depth > 0 || character == '{') => {
                depth += usize::from(character == '{');
                if depth == 1 {
                    delimiters.push(offset);
                }
                depth -= usize::from(character == '}');
                if depth == 0 {
                    return Some(delimiters);
                }
            }
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::GlobDialect::{Anchored, Basename, Gitignore};
    use super::*;

    fn parse_scope(list: &str) -> Scope {
        Scope::parse(split_list(list)).unwrap()
    }

    fn agent_matches(patterns: &[String], dialect: GlobDialect, path: &str) -> bool {
        let read = Scope::decode_patterns(patterns.iter().map(String::as_str), dialect);
        read.build_matcher(dialect).matches(path)
    }

    #[test]
    fn braces_are_not_split_and_expand_for_comma_dialects() {
        let scope = parse_scope("web/**/*.{css,less}, docs/**");
        assert_eq!(scope.include, ["web/**/*.{css,less}", "docs/**"]);
        let encoded = scope.encode_patterns(Basename, true);
        assert_eq!(encoded, ["web/**/*.css", "web/**/*.less", "docs/**"]);
    }

    #[test]
    fn dialects_match_what_the_real_clients_matched() {
        for (pattern, path, expected) in [
            ("**/*.ts", ".hidden/z.ts", [true, true, true]),
            ("src/**/*", "pkg/src/a.ts", [false, false, false]),
            ("src/**", "pkg/src/a.ts", [true, false, false]),
            ("*.ts", "src/a.ts", [true, true, false]),
            ("src/[ab].ts", "src/a.ts", [true, true, true]),
            ("src/", "src/a.ts", [true, false, false]),
            ("/src/*.ts", "src/a.ts", [true, false, false]),
            ("SRC/*.TS", "src/a.ts", [true, false, false]),
            ("./src/*.ts", "src/a.ts", [false, true, true]),
            ("./*.ts", "src/a.ts", [false, true, false]),
            ("!src/**", "other/d.txt", [false, true, true]),
        ] {
            let matches = |dialect| agent_matches(&[pattern.into()], dialect, path);
            assert_eq!([Gitignore, Basename, Anchored].map(matches), expected, "{pattern}");
        }
    }

    #[test]
    fn encoded_patterns_match_the_same_paths_in_every_dialect() {
        let paths = ["a.ts", "src/a.ts", "pkg/src/a.ts", "src/b/c.md", "b.md"];
        for list in ["src/**", "*.ts", "/*.ts", "./src/*.ts", "src/", "{*.md,pkg/**}", "**.md"] {
            let scope = parse_scope(list);
            assert_eq!(Scope::parse(scope.to_globs().iter().map(String::as_str)).unwrap(), scope);
            for dialect in
                [Gitignore, Basename, Anchored].into_iter().filter(|d| scope.is_exact_in(*d))
            {
                for path in paths {
                    let actual =
                        agent_matches(&scope.encode_patterns(dialect, true), dialect, path);
                    let expected = scope.build_matcher(Anchored).matches(path);
                    assert_eq!(actual, expected, "{list} on {path} in {dialect:?}");
                }
            }
        }
    }

    #[test]
    fn a_directory_with_glob_characters_matches_only_itself() {
        let matcher = Scope::from_directory("app/[id]").build_matcher(Anchored);
        assert!(matcher.matches("app/[id]/page.tsx") && !matcher.matches("app/i/page.tsx"));
    }

    #[test]
    fn excessive_brace_expansion_is_rejected() {
        let pattern = "{a,b}".repeat(60);
        assert_eq!(Scope::parse([&*pattern]), Err(GlobError::TooManyExpanded));
    }
}
