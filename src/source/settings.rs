//! Reads `config.toml` into a [`Config`], with every problem at its line.

use serde::Deserialize;

use super::guidelines;
use super::table::Table;
use super::text_file::TextFile;
use crate::base::diagnostic::{Diagnostic, DiagnosticCode};
use crate::base::path::ProjectPath;
use crate::base::text;
use crate::model::{
    GitRemote, LanguageSettings, NamedSource, ProjectConfig, SourceLocation, TargetNames,
    TargetSettings,
};

pub(super) const VERSION: &str = "1.0";

pub(super) fn read(file: &TextFile, names: &TargetNames) -> (ProjectConfig, Vec<Diagnostic>) {
    let (mut config, mut problems) = (ProjectConfig::default(), file.problems());
    match toml_edit::Document::parse(file.text.as_str()) {
        // A save that was cut short would otherwise disable every target, and prune its files.
        Ok(document) if document.is_empty() => {
            let help = "restore it, or enable a target with a line such as `[targets.codex]`";
            problems.add(
                None,
                Diagnostic::error(DiagnosticCode::EmptyConfig, "the config is empty").help(help),
            );
        }
        Ok(document) => Table::read(document.as_table(), None, &mut problems, |table| {
            read_options(table, &mut config);
            read_targets(table, &mut config, names);
            read_layers(table, &mut config);
        }),
        Err(error) => {
            let message = format!("invalid TOML: {}", text::collapse_whitespace(error.message()));
            let help = "check the quotes and brackets, and that no key or table comes twice";
            problems.add(
                error.span(),
                Diagnostic::error(DiagnosticCode::InvalidToml, message).help(help),
            );
        }
    }
    (config, problems.found)
}

fn read_options(table: &mut Table, config: &mut ProjectConfig) {
    if let Some(version) = table.get::<String>("version").filter(|version| version != VERSION) {
        let message = format!("this ruleform reads version {VERSION} of the config, not {version}");
        let error = Diagnostic::error(DiagnosticCode::UnsupportedVersion, message);
        table.report("version", error.help("upgrade ruleform, or write `version = \"1.0\"`"));
    }
    table.set("inject", &mut config.inject);
    table.set("inject_whatis", &mut config.inject_whatis);
    table.set("inject_type_glossary", &mut config.inject_type_glossary);
    table.set("scoped_rules", &mut config.scoped_rules);
    table.set("gitignore", &mut config.gitignore);
    table.set("dry_run", &mut config.dry_run);
    table.set("verbose", &mut config.verbose);
    table.set("backup", &mut config.backup);
    if let Some(count) = table.get::<i64>("backup_keep") {
        config.backup_keep = usize::try_from(count).unwrap_or(0).max(1);
    }
    table.table("budget", |budget| {
        budget.set("always_on_bytes", &mut config.budget.always_on_bytes);
        budget.set("always_on_tokens", &mut config.budget.always_on_tokens);
        budget.set("source_bytes", &mut config.budget.source_bytes);
        budget.set("source_tokens", &mut config.budget.source_tokens);
    });
    table.table("coverage", |coverage| coverage.set("important", &mut config.important));
    // stdagent's keys that change nothing here.
    table.get::<String>("name");
    table.get::<bool>("auto_pull");
    table.table("external", |external| external.set("enabled", &mut false));
}

fn read_targets(table: &mut Table, config: &mut ProjectConfig, names: &TargetNames) {
    table.each("targets", |name, target| {
        let mut settings = TargetSettings::default();
        target.set("mcp", &mut settings.mcp);
        target.set("hooks", &mut settings.hooks);
        target.set("permissions", &mut settings.permissions);
        target.set("ignore", &mut settings.ignore);
        target.get::<bool>("convert");
        read_markers(target, &mut settings);
        let is_enabled = target.get("enabled").unwrap_or(true);
        if let Some(name) = target.check(names.resolve_name(name)).filter(|_| is_enabled) {
            config.targets.insert(name.into(), settings);
        }
    });
    table.each("overrides", |name, overrides| {
        let target = overrides.check(names.resolve_name(name));
        let settings = target.and_then(|name| config.targets.get_mut(name));
        read_markers(overrides, settings.unwrap_or(&mut TargetSettings::default()));
    });
}

fn read_markers(table: &mut Table, settings: &mut TargetSettings) {
    table.set("inject", &mut settings.inject);
    table.set("inject_whatis", &mut settings.inject_whatis);
}

fn read_layers(table: &mut Table, config: &mut ProjectConfig) {
    table.set("disable", &mut config.disable);
    table.each("sources", |name, source| {
        let read = named_source(name, source);
        config.sources.extend(source.check(read).map(|source| (name.into(), source)));
    });
    table.each("languages", |name, language| {
        let name = guidelines::canonical(name);
        let read = language_settings(&name, language);
        config.languages.extend(language.check(read).map(|settings| (name, settings)));
    });
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub(super) enum Auth {
    None,
    Ssh,
    HttpsToken,
}

fn named_source(name: &str, table: &mut Table) -> Result<NamedSource, Diagnostic> {
    let mut text = |key| table.get::<String>(key).filter(|text| !text.is_empty());
    let [url, directory, branch, rev, token_env] =
        ["url", "path", "branch", "rev", "token_env"].map(&mut text);
    let (auth, paths) = (table.get::<Auth>("auth"), table.get::<Vec<String>>("paths"));
    let (enabled, allow) = (table.get("enabled").unwrap_or(true), table.get("allow"));
    let invalid = |problem: &str, help: &str| {
        Diagnostic::error(DiagnosticCode::InvalidSource, format!("source `{name}` {problem}"))
            .help(help)
    };
    if !is_made_of(name, "-_.") {
        return Err(invalid("has an unusable name", "use letters, digits and hyphens"));
    }
    let reference = rev.unwrap_or(format!("refs/heads/{}", branch.as_deref().unwrap_or("main")));
    if !is_made_of(&reference, "-_./+@#") {
        return Err(invalid("has an unusable `branch` or `rev`", "name a branch, tag or commit"));
    }
    if auth == Some(Auth::HttpsToken) && token_env.is_none() {
        return Err(invalid("has no `token_env`", "name the variable that holds the token"));
    }
    let token_env = token_env.filter(|_| auth.is_none_or(|auth| auth == Auth::HttpsToken));
    let place = match (url, directory) {
        (Some(url), None) => SourceLocation::Git(GitRemote { url, reference, token_env }),
        (None, Some(directory)) => SourceLocation::Directory(directory),
        _ => return Err(invalid("needs either `url` or `path`", "set exactly one of the two")),
    };
    let paths = paths.filter(|paths| !paths.is_empty()).unwrap_or(vec!["standards".into()]);
    let paths = paths.iter().map(|path| match path.trim_end_matches('/') {
        "" | "." => Some(String::new()),
        path => Some(ProjectPath::resolve("", path)?.to_string()),
    });
    let outside = || invalid("has `paths` that leave it", "name folders such as `standards/`");
    let paths = paths.collect::<Option<_>>().ok_or_else(outside)?;
    Ok(NamedSource { enabled, location: place, paths, allow: allow.unwrap_or_default() })
}

/// Whether it starts with a letter or digit, and has no signs but `signs`.
fn is_made_of(word: &str, signs: &str) -> bool {
    word.starts_with(char::is_alphanumeric)
        && word.chars().all(|c| c.is_alphanumeric() || signs.contains(c))
}

fn language_settings(name: &str, table: &mut Table) -> Result<LanguageSettings, Diagnostic> {
    let written = table.get::<String>("guidelines");
    let is_mandatory = table.get("mandatory_guidelines").unwrap_or(false);
    let scope = guidelines::scope(name, &table.get::<Vec<String>>("globs").unwrap_or_default())?;
    let inside = |path: String| {
        ProjectPath::resolve("", &path).filter(|_| !path.starts_with('/')).ok_or_else(|| {
            Diagnostic::error(
                DiagnosticCode::SourceOutsideProject,
                format!("`{path}` is not in the project"),
            )
            .help("write `guidelines` as a path from the project root")
        })
    };
    Ok(LanguageSettings { guidelines: written.map(inside).transpose()?, is_mandatory, scope })
}
