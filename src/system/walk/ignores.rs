//! Which paths git's ignore rules hide.

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::base::path::ProjectPath;

/// One ignore file, and those of the directories above it.
pub(super) struct Ignores<'a> {
    directory: String,
    rules: Gitignore,
    outer: Option<&'a Ignores<'a>>,
}

impl<'a> Ignores<'a> {
    pub fn read(directory: &str, text: &str, outer: Option<&'a Self>) -> Self {
        Self { directory: directory.to_owned(), rules: compile_patterns(text, false), outer }
    }

    pub fn hide(&self, path: &ProjectPath, is_folder: bool) -> bool {
        let rest = path.below(&self.directory).unwrap_or(path.as_str());
        match self.rules.matched(rest, is_folder) {
            ignore::Match::None => self.outer.is_some_and(|outer| outer.hide(path, is_folder)),
            verdict => verdict.is_ignore(),
        }
    }
}

pub(super) fn compile_patterns(text: &str, ignores_case: bool) -> Gitignore {
    let mut builder = GitignoreBuilder::new(".");
    builder.case_insensitive(ignores_case).ok();
    for line in text.trim_start_matches('\u{feff}').lines() {
        // Git skips an invalid pattern too.
        builder.add_line(None, &translate_pattern(line)).ok();
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

/// Git has POSIX character classes and no brace expansion. The matcher has the reverse.
fn translate_pattern(line: &str) -> String {
    const TRANSLATIONS: [(&str, &str); 10] = [
        ("[:alnum:]", "a-zA-Z0-9"),
        ("[:alpha:]", "a-zA-Z"),
        ("[:digit:]", "0-9"),
        ("[:lower:]", "a-z"),
        ("[:upper:]", "A-Z"),
        ("[:xdigit:]", "a-fA-F0-9"),
        ("\\{", "{"),
        ("\\}", "}"),
        ("{", "\\{"),
        ("}", "\\}"),
    ];
    let translations = TRANSLATIONS.iter().filter(|_| line.contains(['[', '{', '}']));
    translations.fold(line.to_owned(), |line, (from, to)| line.replace(from, to))
}
