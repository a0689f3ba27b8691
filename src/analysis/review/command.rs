//! Keeps the relative file paths in a judge command valid when it starts in another directory.

use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::base::diagnostic::{Diagnostic, DiagnosticCode};

/// Set for the judge, to the directory in which `review` runs.
pub const DIRECTORY_VARIABLE: &str = "RULEFORM_WORKING_DIRECTORY";
const PREFIX: &str = if cfg!(windows) {
    "\"%RULEFORM_WORKING_DIRECTORY%\"\\"
} else {
    "\"$RULEFORM_WORKING_DIRECTORY\"/"
};

/// Programs whose first operand is a file, without any version suffix.
const FILE_READERS: &str = "sh bash dash ash zsh ksh fish python pypy node bun tsx ruby perl php \
    lua pwsh rscript source cat";

/// Prefixes each word of `command` that is the relative path of a file in `working_directory`.
/// A file in `changed_files` is an error, since the change under review would supply the judge.
pub fn anchor_paths(
    command: &str,
    working_directory: &Path,
    changed_files: &[PathBuf],
) -> Result<String, Diagnostic> {
    let mut anchored = command.to_owned();
    let words = split_words(command);
    for (position, range) in words.iter().enumerate().rev() {
        let word = command[range.clone()].replace(['"', '\''], "");
        // Any other bare word is a subcommand, or a program that the shell finds on the `PATH`.
        let is_path = word.contains(std::path::is_separator)
            || position > 0 && word.contains('.')
            || is_file_operand(command, &words[..position], range.start);
        let path = working_directory.join(&word);
        if !is_path || Path::new(&word).is_absolute() || !path.is_file() {
            continue;
        }
        let target = path.canonicalize().ok();
        if changed_files.iter().any(|changed| changed.canonicalize().ok() == target) {
            let message = format!("the judge command uses {word}, which the change modifies");
            let help =
                format!("if you trust that file, give its absolute path: {}", path.display());
            return Err(Diagnostic::error(DiagnosticCode::JudgeModified, message).help(help));
        }
        anchored.insert_str(range.start, PREFIX);
    }
    Ok(anchored)
}

/// Whether the word at the offset `start` of `command`, after `previous_words`, is redirected to
/// standard input or is the first operand of one of [`FILE_READERS`].
fn is_file_operand(command: &str, previous_words: &[Range<usize>], start: usize) -> bool {
    let before = command[..start].trim_end();
    // `-c` takes a command, and `-m` a module.
    let is_option = |word: &str| word.starts_with('-') && !word.ends_with(['c', 'm']);
    let program = previous_words.iter().rfind(|range| !is_option(&command[(*range).clone()]));
    (before.ends_with('<') && !before.ends_with("<<"))
        || program.is_some_and(|range| {
            let path = command[range.clone()].trim_matches(['"', '\'']).to_ascii_lowercase();
            let name = path.rsplit(std::path::is_separator).next().unwrap_or_default();
            let name = name.trim_end_matches(".exe");
            let name = name.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.');
            FILE_READERS.split_ascii_whitespace().any(|reader| reader == name)
                && !command[range.end..start].contains([';', '&', '|', '>', '\n'])
        })
}

/// The words of a shell command, with their quotes. The value in `--name=value` is a word.
fn split_words(command: &str) -> Vec<Range<usize>> {
    let (mut words, mut start, mut quote) = (Vec::new(), 0, None);
    for (index, character) in command.char_indices() {
        match quote {
            Some(open) if character == open => quote = None,
            None if matches!(character, '"' | '\'') => quote = Some(character),
            None if character.is_ascii_whitespace() || ";&|<>()=".contains(character) => {
                words.push(start..index);
                start = index + 1;
            }
            _ => {}
        }
    }
    words.push(start..command.len());
    words.retain(|word| !word.is_empty());
    words
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn only_relative_paths_of_files_are_anchored() {
        let directory = tempfile::tempdir().unwrap();
        for name in ["judge.sh", "my judge.py", "exec", "judge"] {
            std::fs::write(directory.path().join(name), "").unwrap();
        }
        for (command, expected) in [
            ("./judge.sh -p", "@./judge.sh -p"),
            (
                "python 'my judge.py' --rules=judge.sh|cat",
                "python @'my judge.py' --rules=@judge.sh|cat",
            ),
            ("sh judge exec", "sh @judge exec"),
            ("/usr/bin/python3.14 -u judge <exec", "/usr/bin/python3.14 -u @judge <@exec"),
            ("python -m judge; sh -c judge; cat | judge; codex exec", ""),
            ("judge.sh exec -m vendor/model-4.1 'see judge.sh'", ""),
            (r#"cd "$(mktemp -d)" && claude -p"#, ""),
        ] {
            let anchored = anchor_paths(command, directory.path(), &[]).unwrap();
            let expected = if expected.is_empty() { command } else { expected };
            assert_eq!(anchored.replace(PREFIX, "@"), expected);
        }
    }
}
