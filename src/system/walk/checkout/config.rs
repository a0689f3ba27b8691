//! The git settings that decide whether git needs to be spawned at all.
//!
//! Every `includeIf` is followed regardless of its condition, since git has the final result.
//! The environment is read here because the spawned git inherits the same one.

use std::env;

use camino::{Utf8Path, Utf8PathBuf};

/// Git's own limit.
const INCLUDE_DEPTH: usize = 10;
const SYSTEM_FILES: &[&str] = if cfg!(windows) {
    &["C:/Program Files/Git/etc/gitconfig"]
} else {
    &["/etc/gitconfig", "/usr/local/etc/gitconfig", "/opt/homebrew/etc/gitconfig"]
};

#[derive(Debug, Default, PartialEq)]
pub(super) struct Config {
    pub is_sparse: bool,
    pub has_symlinks: bool,
    pub ignores_case: bool,
    /// Every candidate for `core.excludesFile`, including the default.
    pub excludes_files: Vec<Utf8PathBuf>,
}

type ReadFile<'a> = &'a dyn Fn(&Utf8Path) -> Option<String>;

/// A key in lower case, such as `core.symlinks`, and its value.
type Setting = (String, String);

impl Config {
    /// `local_files` are the repository's own, in order of rising precedence.
    pub fn load(local_files: [Utf8PathBuf; 2], read_file: ReadFile) -> Self {
        let excludes_files = find_xdg_file("ignore").into_iter().collect();
        let mut config = Self { has_symlinks: true, excludes_files, ..Self::default() };
        for file in list_global_files().into_iter().chain(local_files) {
            config.include_file(&file, read_file, 0);
        }
        config.apply_settings(list_environment_settings(), Utf8Path::new(""), read_file, 0);
        config
    }

    fn include_file(&mut self, file: &Utf8Path, read_file: ReadFile, depth: usize) {
        if let Some(text) = read_file(file).filter(|_| depth <= INCLUDE_DEPTH) {
            let directory = file.parent().unwrap_or(file);
            self.apply_settings(parse_settings(&text), directory, read_file, depth);
        }
    }

    fn apply_settings(
        &mut self,
        settings: Vec<Setting>,
        directory: &Utf8Path,
        read_file: ReadFile,
        depth: usize,
    ) {
        for (key, value) in settings {
            let is_true = !["false", "no", "off", "0", ""].contains(&&*value.to_lowercase());
            match key.as_str() {
                "core.sparsecheckout" => self.is_sparse = is_true,
                "core.symlinks" => self.has_symlinks = is_true,
                "core.ignorecase" => self.ignores_case = is_true,
                "core.excludesfile" => self.excludes_files.push(expand_tilde(&value)),
                _ if key.starts_with("include") && key.ends_with(".path") => {
                    self.include_file(&directory.join(expand_tilde(&value)), read_file, depth + 1);
                }
                _ => {}
            }
        }
    }
}

/// Changes whenever the environment selects other git settings, so that a cache can key on it.
pub fn describe_git_environment() -> String {
    let mut settings = list_environment_settings();
    settings.retain(|(key, _)| key.starts_with("core.") || key.starts_with("include"));
    format!("{:?}", (find_home(), find_xdg_file(""), list_global_files(), settings))
}

fn get_variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

pub(super) fn find_home() -> Option<Utf8PathBuf> {
    get_variable("HOME").or_else(|| get_variable("USERPROFILE")).map(Into::into)
}

fn find_xdg_file(name: &str) -> Option<Utf8PathBuf> {
    let directory = get_variable("XDG_CONFIG_HOME").map(Utf8PathBuf::from);
    Some(directory.or_else(|| Some(find_home()?.join(".config")))?.join("git").join(name))
}

fn expand_tilde(path: &str) -> Utf8PathBuf {
    let expanded = path.strip_prefix("~/").and_then(|rest| Some(find_home()?.join(rest)));
    expanded.unwrap_or_else(|| path.into())
}

fn list_global_files() -> Vec<Utf8PathBuf> {
    let mut files = match get_variable("GIT_CONFIG_SYSTEM") {
        _ if get_variable("GIT_CONFIG_NOSYSTEM").is_some_and(|value| value != "0") => Vec::new(),
        Some(file) => vec![file.into()],
        None => SYSTEM_FILES.iter().map(Into::into).collect(),
    };
    match get_variable("GIT_CONFIG_GLOBAL") {
        Some(file) => files.push(file.into()),
        None => {
            files.extend(find_xdg_file("config").into_iter().chain([expand_tilde("~/.gitconfig")]))
        }
    }
    files
}

/// From `GIT_CONFIG_KEY_n`, and from `git -c`, which passes `'key'='value'` pairs to hooks.
fn list_environment_settings() -> Vec<Setting> {
    let count = get_variable("GIT_CONFIG_COUNT").and_then(|count| count.parse().ok());
    let numbered = (0..count.unwrap_or(0_usize)).map_while(|index| {
        let value = get_variable(&format!("GIT_CONFIG_VALUE_{index}")).unwrap_or_default();
        Some((get_variable(&format!("GIT_CONFIG_KEY_{index}"))?.to_lowercase(), value))
    });
    let parameters = get_variable("GIT_CONFIG_PARAMETERS").unwrap_or_default();
    let pairs = parameters.split("' '").filter_map(|pair| {
        let (key, value) = pair.split_once('=')?;
        Some((key.trim_matches('\'').to_lowercase(), value.trim_matches('\'').to_owned()))
    });
    numbered.chain(pairs).collect()
}

/// Subsection names are dropped from the keys.
fn parse_settings(text: &str) -> Vec<Setting> {
    let (mut section, mut settings) = ("", Vec::new());
    for mut line in text.trim_start_matches('\u{feff}').lines().map(str::trim) {
        if let Some((header, rest)) = line.strip_prefix('[').and_then(|line| line.split_once(']')) {
            (section, line) = (header.split_whitespace().next().unwrap_or(""), rest.trim());
        }
        if line.starts_with(char::is_alphabetic) {
            let (name, value) = line.split_once('=').unwrap_or((line, "true"));
            settings
                .push((format!("{section}.{}", name.trim()).to_lowercase(), unquote_value(value)));
        }
    }
    settings
}

fn unquote_value(raw_value: &str) -> String {
    let (mut value, mut is_quoted, mut characters) = (String::new(), false, raw_value.chars());
    while let Some(character) = characters.next() {
        match character {
            '"' => is_quoted = !is_quoted,
            '\\' => value.extend(characters.next()),
            '#' | ';' if !is_quoted => break,
            _ => value.push(character),
        }
    }
    value.trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_are_read_through_quotes_comments_and_includes() {
        let read_file = |file: &Utf8Path| {
            let text = match file.file_name()? {
                "main" => {
                    "[Core] SparseCheckout\n# symlinks\n[includeIf \"gitdir:a/\"]\npath = work"
                }
                "work" => {
                    "[core]\n\texcludesFile = \"/a #b\" ; c\n symlinks = Off\n[x]\nignorecase"
                }
                _ => return None,
            };
            Some(text.to_owned())
        };
        let mut config = Config { has_symlinks: true, ..Config::default() };
        config.include_file("/git/main".into(), &read_file, 0);
        let excludes_files = vec!["/a #b".into()];
        assert_eq!(config, Config { is_sparse: true, excludes_files, ..Config::default() });
    }
}
