//! The frontmatter that selects a rule's mode in one target's rule directory.

use serde_json::{Value, json};

use crate::base::path::ProjectPath;
use crate::format::fields::Fields;
use crate::format::frontmatter::QuoteStyle;
use crate::format::glob::{GlobDialect, Scope};
use crate::format::{frontmatter, glob};
use crate::target::{GlobStyle, LoadBehavior, Mode, RuleDirectory, Target};

/// The source keys that select when a document loads. They are reserved in override tables too.
pub const ACTIVATION_KEYS: [&str; 5] = ["activation", "alwaysApply", "applyTo", "globs", "paths"];

/// The [`ACTIVATION_KEYS`] whose values are globs.
pub const GLOB_KEYS: &[&str] = ACTIVATION_KEYS.split_at(2).1;

pub struct Rule<'a> {
    pub name: &'a str,
    pub description: &'a str,
    /// Used only in [`Mode::Paths`].
    pub scope: &'a Scope,
}

/// Encodes the frontmatter of `rule`. `overrides` is its override table for this target. `targets`
/// are all enabled targets: the others that read `directory` get their `skip` fields.
pub fn encode(
    rule: &Rule,
    mode: Mode,
    directory: &RuleDirectory,
    overrides: Option<&Fields>,
    targets: &[&Target],
) -> String {
    let mut fields = Fields::new();
    if directory.description && !rule.description.is_empty() {
        fields.insert("description".into(), rule.description.into());
    }
    if let Some(globs) = directory.globs.as_ref().filter(|_| mode == Mode::Paths) {
        fields.insert(globs.key.clone(), globs.encode_scope(Some(rule.scope)));
    }
    for (key, value) in directory.modes.get(&mode).into_iter().flatten() {
        let named = value.as_str().map(|text| Value::from(text.replace("{name}", rule.name)));
        fields.insert(key.clone(), named.unwrap_or_else(|| value.clone()));
    }
    // In some dialects, a description alone turns a manual rule into an automatic one.
    if mode == Mode::Manual && directory.decode_mode(&fields) != Some(mode) {
        fields.shift_remove("description");
    }
    let skips = list_reader_dialects(targets, directory)
        .filter(|dialect| !dialect.write)
        .map(|dialect| &dialect.skip);
    fields.extend(
        overrides
            .into_iter()
            .chain(skips)
            .flatten()
            .map(|(key, value)| (key.clone(), value.clone())),
    );

    let style = directory.globs.as_ref().and_then(|globs| match globs.style {
        GlobStyle::List => None,
        GlobStyle::Quoted => Some((globs.key.as_str(), QuoteStyle::Quoted)),
        GlobStyle::Bare => Some((globs.key.as_str(), QuoteStyle::Bare)),
    });
    frontmatter::format_block_with_styles(&fields, style.as_slice())
}

/// The dialect in which each of `targets` reads `directory`.
pub fn list_reader_dialects<'a>(
    targets: &'a [&Target],
    directory: &'a RuleDirectory,
) -> impl Iterator<Item = &'a RuleDirectory> {
    targets.iter().flat_map(|target| &target.rules).filter(|other| other.path == directory.path)
}

/// The frontmatter of the root file `path`. In a rule directory it must be an always-on rule.
pub fn encode_root_header(path: &ProjectPath, targets: &[&Target]) -> String {
    let mut directories = targets.iter().filter_map(|target| target.get_output_rule_directory());
    let header = directories.find_map(|directory| {
        let (_, name) = directory.locate_rule(path.as_str())?;
        let rule = Rule { name, description: "", scope: &Scope::default() };
        Some(encode(&rule, Mode::Always, directory, None, targets))
    });
    header.unwrap_or_default()
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RuleHeader {
    /// `description`, `activation` and `globs`.
    pub source: Fields,
    /// The fields that are specific to this dialect.
    pub overrides: Fields,
}

/// Decodes the frontmatter `native`. `directory` is the parent of the rule directory, and is empty
/// at the top level.
pub fn decode(
    rules: &RuleDirectory,
    directory: &str,
    native: &Fields,
) -> Result<RuleHeader, String> {
    let native = &normalize_booleans(native);
    let default_mode =
        if rules.otherwise == LoadBehavior::Always { Mode::Always } else { Mode::Manual };
    let mut mode = rules.decode_mode(native).unwrap_or(default_mode);
    let mut globs = decode_globs(rules, native);
    let mut scope =
        Scope::parse(globs.iter().map(String::as_str)).map_err(|error| error.to_string());
    if mode == Mode::Always && !directory.is_empty() {
        (mode, scope) = (Mode::Paths, Ok(Scope::parse(["**"]).unwrap_or_default()));
    }
    match scope {
        Err(error) if mode == Mode::Paths => return Err(error),
        Ok(scope) if !directory.is_empty() => {
            globs = scope.with_directory_prefix(directory).to_globs()
        }
        // Globs that do not select the mode are kept only if they narrow the scope.
        Ok(scope) if mode == Mode::Paths || !scope.matches_all_paths() => {}
        _ => globs.clear(),
    }

    let mut header = RuleHeader::default();
    let description = native.get("description").filter(|value| !value.is_null());
    let description = description
        .map(|value| value.as_str().map_or(value.to_string(), |text| text.trim().into()));
    header.source.extend(
        description.filter(|text| !text.is_empty()).map(|text| ("description".into(), text.into())),
    );
    header.source.insert("activation".into(), json!(mode));
    if !globs.is_empty() {
        header.source.insert("globs".into(), globs.into());
    }
    let fixed = rules.modes.get(&mode);
    let is_decoded = |key: &str, value: &Value| {
        let selects = |fields: &Fields| fields.get(key).is_some_and(|fixed| fixed != "{name}");
        key == "description"
            || value.is_null()
            || ACTIVATION_KEYS.contains(&key)
            || rules.globs.as_ref().is_some_and(|field| field.key == key)
            || fixed.is_some_and(selects)
            || (mode == Mode::Paths && rules.modes.values().any(selects))
    };
    let overrides = native.iter().filter(|(key, value)| !is_decoded(key, value));
    header.overrides = overrides.map(|(key, value)| (key.clone(), value.clone())).collect();
    Ok(header)
}

/// Agents that parse the line as text accept a quoted `"true"`.
fn normalize_booleans(native: &Fields) -> Fields {
    let mut fields = native.clone();
    if let Some(flag) =
        native.get("alwaysApply").and_then(|value| value.as_str()?.parse::<bool>().ok())
    {
        fields.insert("alwaysApply".into(), flag.into());
    }
    fields
}

/// The globs in source syntax. If the target's own key has none, other dialects' keys are read.
fn decode_globs(rules: &RuleDirectory, native: &Fields) -> Vec<String> {
    let mut patterns = rules.extract_globs(native);
    if patterns.is_empty() {
        let others = native.iter().filter(|(key, _)| GLOB_KEYS.contains(&key.as_str()));
        let items = others.flat_map(|(_, value)| {
            value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
        });
        patterns = items.filter_map(Value::as_str).flat_map(glob::split_list).collect();
    }
    let dialect = rules.globs.as_ref().map(|field| field.dialect).unwrap_or_default();
    let decode_glob = |pattern: &str| {
        let pattern = pattern.trim_matches(['"', '\'', ' ']);
        let name = pattern.rsplit('/').next().unwrap_or(pattern);
        let may_be_directory = !name.is_empty() && !name.contains(['*', '.', '{', '?']);
        match dialect {
            GlobDialect::Anchored
                if !pattern.contains('/') && !pattern.starts_with(['!']) && pattern != "**" =>
            {
                vec![format!("/{pattern}")]
            }
            GlobDialect::Gitignore if may_be_directory && !pattern.starts_with('!') => {
                let depth = if pattern.contains('/') { "" } else { "**/" };
                vec![pattern.to_owned(), format!("{depth}{pattern}/**")]
            }
            _ => vec![pattern.to_owned()],
        }
    };
    patterns.into_iter().flat_map(decode_glob).filter(|pattern| !pattern.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::Catalog;

    #[test]
    fn every_mode_of_every_rule_directory_round_trips() {
        let scope = Scope::parse(["src/**/*.rs"]).unwrap();
        let rule = Rule { name: "style", description: "Style", scope: &scope };
        for target in Catalog::embedded().all() {
            let Some(rules) = target.get_output_rule_directory() else { continue };
            for &mode in rules.modes.keys() {
                let text = encode(&rule, mode, rules, None, &[target]);
                let decoded =
                    decode(rules, "", &frontmatter::parse(&text).unwrap().fields).unwrap();
                let globs = (mode == Mode::Paths).then(|| json!(["src/**/*.rs"]));
                assert_eq!(decoded.source["activation"], json!(mode), "{}: {text}", target.name);
                assert_eq!(decoded.source.get("globs"), globs.as_ref(), "{}: {text}", target.name);
            }
        }
    }
}
