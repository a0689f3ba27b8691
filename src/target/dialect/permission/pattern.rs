//! Converts the pattern of a permission rule to a target's command or path syntax.

use crate::target::{CommandSyntax, PathSyntax};

/// Characters that the shell does not treat literally.
const SHELL_METACHARACTERS: [char; 12] =
    ['"', '\'', '\\', '$', '`', ';', '&', '|', '<', '>', '(', '\n'];
/// Characters that are literal in Claude Code's commands and special in other globs.
const GLOB_METACHARACTERS: [char; 3] = ['?', '[', '{'];

/// An agent's patterns for one rule.
#[derive(Debug, PartialEq, Eq)]
pub struct Patterns {
    pub patterns: Vec<String>,
    /// They match more calls than the source pattern.
    pub is_wider: bool,
}

/// `None` if `syntax` cannot approximate `pattern`. `restricts` is true for `ask` and `deny` rules,
/// which may be widened.
pub fn encode_command(pattern: &str, syntax: CommandSyntax, restricts: bool) -> Option<Patterns> {
    let (start, has_arguments) =
        pattern.strip_suffix(" *").map_or((pattern, false), |start| (start, true));
    let is_literal = !start.contains('*');
    let is_plain = is_literal && !start.contains(SHELL_METACHARACTERS);
    let has_glob_syntax = pattern.contains(GLOB_METACHARACTERS);
    let (patterns, is_wider) = match syntax {
        CommandSyntax::Glob => (vec![pattern.into()], has_glob_syntax),
        CommandSyntax::Colon => match start.split_once(' ') {
            _ if start.split(' ').next()?.contains([':', '*']) => return None,
            None => (vec![start.into()], !has_arguments || has_glob_syntax),
            Some((program, rest)) => {
                let more = has_arguments.then(|| format!("{program}:{rest} *"));
                ([format!("{program}:{rest}")].into_iter().chain(more).collect(), has_glob_syntax)
            }
        },
        CommandSyntax::Prefix if is_plain => (vec![start.into()], !has_arguments),
        // Without the space, `git` would allow `github-cli` too.
        CommandSyntax::Start if is_literal && !restricts => {
            (vec![format!("{start} ")], !has_arguments)
        }
        CommandSyntax::Start if is_literal => (vec![start.into()], !has_arguments),
        CommandSyntax::Words if is_plain => {
            let words: Vec<_> = start.split_whitespace().map(serde_json::Value::from).collect();
            let words: Vec<_> = words.iter().map(ToString::to_string).collect();
            (vec![format!("[{}]", words.join(", "))], !has_arguments)
        }
        CommandSyntax::Regex => {
            (vec![format!("^{}$", build_regex(start, has_arguments, ".*"))], false)
        }
        CommandSyntax::LineRegex if restricts => {
            let command = build_regex(start, has_arguments, ".*");
            (vec![format!(r"(^|[;&|(`\n])\s*{command}\s*($|[;&|)`\n])")], false)
        }
        CommandSyntax::LineRegex => {
            (vec![format!("^{}$", build_regex(start, has_arguments, r"[^;&|<>()`\n]*"))], false)
        }
        CommandSyntax::Prefix | CommandSyntax::Start | CommandSyntax::Words => return None,
    };
    Some(Patterns { patterns, is_wider })
}

fn build_regex(start: &str, has_arguments: bool, wildcard: &str) -> String {
    let escape = |c: char| match c {
        '*' => wildcard.into(),
        '\n' => r"\n".into(),
        _ if r"\.+?()|[]{}^$/".contains(c) => format!(r"\{c}"),
        _ => c.to_string(),
    };
    let arguments = if has_arguments { format!("( {wildcard})?") } else { String::new() };
    start.chars().map(escape).collect::<String>() + &arguments
}

/// As [`encode_command`], for a path.
pub fn encode_path(pattern: &str, syntax: PathSyntax, restricts: bool) -> Option<Patterns> {
    if syntax == PathSyntax::Gitignore {
        return Some(Patterns { patterns: vec![pattern.into()], is_wider: false });
    }
    let glob = anchor_glob(pattern)?;
    // The pattern may name a directory, and then applies to its contents.
    let contents = (restricts && !glob.ends_with("**")).then(|| format!("{glob}/**"));
    let globs = [glob.clone()].into_iter().chain(contents);
    if syntax == PathSyntax::Glob {
        return Some(Patterns { patterns: globs.collect(), is_wider: false });
    }
    let inner = glob.trim_start_matches("**/").trim_end_matches("**");
    let is_any_name = glob.starts_with("**/*") && !inner.contains('/');
    let inner = if is_any_name { inner.trim_start_matches('*') } else { inner };
    if inner.contains(['[', '{', '\\']) || inner.matches("**/").count() > 1 {
        return None;
    }
    let wildcards = globs.flat_map(|glob| match glob.split_once("**/") {
        Some((head, tail)) if !tail.starts_with('*') || tail.contains("**/") => {
            let tails = [tail.replace("**/", ""), tail.replace("**/", "*/")];
            tails
                .iter()
                .flat_map(|tail| [format!("{head}{tail}"), format!("{head}*/{tail}")])
                .collect()
        }
        _ => vec![glob.replace("**/", "")],
    });
    let mut patterns: Vec<_> = wildcards.map(|pattern| pattern.replace("**", "*")).collect();
    patterns.sort();
    patterns.dedup();
    Some(Patterns { patterns, is_wider: inner.replace("**/", "").contains(['*', '?']) })
}

/// `pattern` as a glob relative to the project root. `None` for a path outside the project.
pub fn anchor_glob(pattern: &str) -> Option<String> {
    if pattern.starts_with("//") || pattern.starts_with(['~', '!']) || pattern.starts_with("../") {
        return None;
    }
    let name = pattern.trim_end_matches('/');
    let anywhere = if name.contains('/') || name == "**" { "" } else { "**/" };
    let contents = if pattern.ends_with('/') { "/**" } else { "" };
    Some(format!("{anywhere}{}{contents}", name.trim_start_matches("./").trim_start_matches('/')))
}
