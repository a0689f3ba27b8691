//! Every known target: the embedded descriptors, and those that a project adds or amends.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{PermissionFile, Precedence, Target};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::base::error::Result;
use crate::base::path::ProjectPath;
use crate::format::fields::merge_values;
use crate::model::TargetNames;

/// Name, aliases and text.
const EMBEDDED: &[(&str, &[&str], &str)] = include!(concat!(env!("OUT_DIR"), "/targets.rs"));

#[derive(Debug)]
pub struct Catalog {
    targets: BTreeMap<String, Descriptor>,
    is_user_scope: bool,
}

#[derive(Debug, Default)]
struct Descriptor {
    aliases: &'static [&'static str],
    text: &'static str,
    parsed: OnceLock<Target>,
}

impl Catalog {
    pub fn embedded() -> Self {
        let targets = EMBEDDED.iter().map(|&(name, aliases, text)| {
            (name.to_owned(), Descriptor { aliases, text, parsed: OnceLock::new() })
        });
        Self { targets: targets.collect(), is_user_scope: false }
    }

    /// Adds a project's descriptors. One named after an embedded target is merged into it: tables
    /// merge key by key, and any other value replaces the embedded one.
    pub fn new(project_descriptors: &[(ProjectPath, String)]) -> Result<Self> {
        let mut catalog = Self::embedded();
        let mut errors = Vec::new();
        for (path, text) in project_descriptors {
            let name = path.file_name().trim_end_matches(".toml");
            let descriptor = catalog.targets.entry(name.to_owned()).or_default();
            match parse_descriptor(name, descriptor.text, path, text) {
                Ok(target) => descriptor.parsed = target.into(),
                Err(error) => errors.push(error.help("see docs/targets.md for the format")),
            }
        }
        if errors.is_empty() { Ok(catalog) } else { Err(errors.into()) }
    }

    /// Converts every target to user scope. `resolve_variable` returns a home variable's directory.
    #[must_use]
    pub fn into_user_scope(
        mut self,
        resolve_variable: &dyn Fn(&str) -> Option<ProjectPath>,
    ) -> Self {
        let targets: Vec<_> =
            self.all().map(|target| target.clone().into_user_scope(resolve_variable)).collect();
        for (descriptor, target) in self.targets.values_mut().zip(targets) {
            descriptor.parsed = target.into();
        }
        Self { is_user_scope: true, ..self }
    }

    pub fn is_user_scope(&self) -> bool {
        self.is_user_scope
    }

    /// The permission file of `target` at `path`, if the order of its rules sets their precedence.
    pub fn find_ordered_rules(&self, target: &str, path: &ProjectPath) -> Option<&PermissionFile> {
        let mut files = self.get(target)?.permissions.iter();
        files.find(|rules| rules.file == *path && rules.wins != Precedence::Strictest)
    }

    /// Looks up a target by its canonical `name`.
    pub fn get(&self, name: &str) -> Option<&Target> {
        let descriptor = self.targets.get(name)?;
        Some(descriptor.parsed.get_or_init(|| {
            let target = toml_edit::de::from_str(descriptor.text);
            let target = target.unwrap_or_else(|error| panic!("targets/{name}.toml: {error}"));
            Target { name: name.into(), ..target }
        }))
    }

    /// In name order. This parses every descriptor.
    pub fn all(&self) -> impl Iterator<Item = &Target> {
        self.targets.keys().filter_map(|name| self.get(name))
    }

    pub fn names(&self) -> TargetNames {
        let names = self.targets.iter().flat_map(|(name, descriptor)| {
            let aliases = match descriptor.parsed.get() {
                Some(target) => target.aliases.clone(),
                None => descriptor.aliases.iter().map(|&alias| alias.to_owned()).collect(),
            };
            aliases.into_iter().chain([name.clone()]).map(|alias| (alias, name.clone()))
        });
        names.collect()
    }
}

fn parse_descriptor(
    name: &str,
    base: &str,
    path: &ProjectPath,
    text: &str,
) -> Result<Target, Diagnostic> {
    let invalid =
        |message: &str| Diagnostic::error(DiagnosticCode::InvalidDescriptor, message.trim());
    fn parse<T: DeserializeOwned>(path: &ProjectPath, text: &str) -> Result<T, (String, Location)> {
        toml_edit::de::from_str(text).map_err(|error| {
            (error.message().into(), Location::span(path, text, error.span().unwrap_or_default()))
        })
    }
    let target = if base.is_empty() {
        parse(path, text)
    } else {
        parse(path, base).and_then(|mut merged: Value| {
            merge_values(&mut merged, parse(path, text)?);
            serde_json::from_value(merged)
                .map_err(|error| (error.to_string(), Location::file(path)))
        })
    };
    let target: Target = target.map_err(|(message, location)| invalid(&message).at(location))?;
    if name.is_empty() || !name.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'-')) {
        let message = "a target's name may contain only lower-case letters, digits and hyphens";
        return Err(invalid(message).at(Location::file(path)));
    }
    Ok(Target { name: name.into(), ..target })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_path(text: &str) -> ProjectPath {
        ProjectPath::new(text).unwrap()
    }

    #[test]
    fn every_embedded_descriptor_parses_with_its_build_time_aliases() {
        let catalog = Catalog::embedded();
        for (name, aliases, _) in EMBEDDED {
            assert_eq!(catalog.get(name).unwrap().aliases, *aliases, "{name}");
        }
    }

    #[test]
    fn a_project_descriptor_merges_into_the_embedded_one() {
        let amendment =
            (parse_path(".stdai/targets/codex.toml"), "limits.start.size = 9".to_owned());
        let catalog = Catalog::new(&[amendment]).unwrap();
        let limit = catalog.get("codex").unwrap().limits.start.as_ref().unwrap();
        assert_eq!((limit.size, limit.raised_by.is_some()), (9, true));
    }

    #[test]
    fn a_descriptor_cannot_point_outside_the_project() {
        let text = "layouts = [{ files = [\"../AGENTS.md\"] }]".to_owned();
        let error = Catalog::new(&[(parse_path(".stdai/targets/codex.toml"), text)]).unwrap_err();
        assert!(error.to_string().contains("not a normalized relative path"), "{error}");
    }
}
