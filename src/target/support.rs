//! How each feature is delivered to a target when it is the only one, and the evidence for that.

use serde::Serialize;

use crate::model::DocumentKind;
use crate::target::{
    Evidence, FALLBACK_DIRECTORIES, Mode, Nested, PermissionFile, RuleDirectory, Target,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Feature {
    Root,
    NestedRoots,
    AlwaysRules,
    PathRules,
    AutoRules,
    ManualRules,
    Skills,
    Commands,
    Subagents,
    References,
    Mcp,
    Hooks,
    Permissions,
    Ignore,
}

/// How the documents of one feature are delivered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Route {
    /// In the agent's native format.
    Native,
    /// As text in a root file.
    Inline,
    /// As a rule of another mode.
    Rule,
    Skill,
    /// As permission rules that deny reading.
    Denial,
    /// As a line in a root file that says when to read which file.
    Manifest,
    None,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Support<'a> {
    pub feature: Feature,
    pub route: Route,
    pub paths: Vec<String>,
    /// The weakest evidence among the facts that this depends on.
    pub evidence: Option<&'a Evidence>,
}

/// A route, and its paths, each with the name of its evidence.
type Delivery<'a> = (Route, Vec<(String, &'a str)>);

impl Feature {
    pub const ALL: [Self; 14] = [
        Self::Root,
        Self::NestedRoots,
        Self::AlwaysRules,
        Self::PathRules,
        Self::AutoRules,
        Self::ManualRules,
        Self::Skills,
        Self::Commands,
        Self::Subagents,
        Self::References,
        Self::Mcp,
        Self::Hooks,
        Self::Permissions,
        Self::Ignore,
    ];
}

/// The support of `target` for each of [`Feature::ALL`], in order.
pub fn list_support(target: &Target) -> [Support<'_>; Feature::ALL.len()] {
    Feature::ALL.map(|feature| {
        let (route, paths) = find_delivery(target, feature).unwrap_or((Route::None, Vec::new()));
        let cited = paths.iter().filter_map(|(_, name)| target.evidence.get(*name));
        let evidence = cited.max_by_key(|evidence| evidence.level);
        Support {
            feature,
            route,
            paths: paths.into_iter().map(|(path, _)| path).collect(),
            evidence,
        }
    })
}

fn find_delivery(target: &Target, feature: Feature) -> Option<Delivery<'_>> {
    let rule = |route, mode| {
        let rules =
            target.get_output_rule_directory().filter(|rules| supports_mode(rules, mode))?;
        Some((route, vec![(rules.path.to_string(), rules.evidence.as_str())]))
    };
    let root = |route| Some((route, vec![find_root_file(target)?]));
    let skill = |route| {
        let path = format!("{}/{{name}}/SKILL.md", target.skills.writes.first()?);
        Some((route, vec![(path, target.skills.evidence.as_str())]))
    };
    let formats = |kind| {
        let formats = target.get_formats(kind).iter();
        create_native_delivery(
            formats.map(|format| (format.path.to_string(), format.evidence.as_str())),
        )
    };
    let manifest = |kind| {
        let (_, directory) = FALLBACK_DIRECTORIES.iter().find(|(other, _)| *other == kind)?;
        Some((Route::Manifest, vec![(format!("{directory}/"), find_root_file(target)?.1)]))
    };
    let unscoped =
        |kind| if target.ignores_pointers { root(Route::Inline) } else { manifest(kind) };
    match feature {
        Feature::Root => root(Route::Native).or_else(|| rule(Route::Rule, Mode::Always)),
        Feature::NestedRoots => find_nested_delivery(target)
            .or_else(|| rule(Route::Rule, Mode::Paths))
            .or_else(|| rule(Route::Rule, Mode::Auto))
            .or_else(|| unscoped(DocumentKind::Root)),
        Feature::AlwaysRules => rule(Route::Native, Mode::Always).or_else(|| root(Route::Inline)),
        Feature::PathRules => rule(Route::Native, Mode::Paths)
            .or_else(|| rule(Route::Rule, Mode::Auto))
            .or_else(|| unscoped(DocumentKind::Rule)),
        Feature::AutoRules => {
            rule(Route::Native, Mode::Auto).or_else(|| unscoped(DocumentKind::Rule))
        }
        Feature::ManualRules => {
            rule(Route::Native, Mode::Manual).or_else(|| unscoped(DocumentKind::Rule))
        }
        Feature::Skills => skill(Route::Native).or_else(|| manifest(DocumentKind::Skill)),
        Feature::Commands => formats(DocumentKind::Command)
            .or_else(|| skill(Route::Skill))
            .or_else(|| manifest(DocumentKind::Command)),
        Feature::Subagents => {
            formats(DocumentKind::Subagent).or_else(|| manifest(DocumentKind::Subagent))
        }
        Feature::References => manifest(DocumentKind::Reference),
        Feature::Hooks => create_native_delivery(
            target.hooks.iter().map(|hooks| (hooks.file.to_string(), hooks.evidence.as_str())),
        ),
        Feature::Permissions => find_permission_delivery(target, |_| true),
        Feature::Ignore => {
            let file = target
                .ignore
                .iter()
                .map(|ignore| (ignore.file.to_string(), ignore.evidence.as_str()));
            let denials = || find_permission_delivery(target, PermissionFile::can_deny_reading);
            create_native_delivery(file).or_else(|| Some((Route::Denial, denials()?.1)))
        }
        Feature::Mcp => create_native_delivery(
            target.mcp.iter().map(|mcp| (mcp.file.to_string(), mcp.evidence.as_str())),
        ),
    }
}

fn create_native_delivery<'a>(
    paths: impl Iterator<Item = (String, &'a str)>,
) -> Option<Delivery<'a>> {
    let paths: Vec<_> = paths.collect();
    (!paths.is_empty()).then_some((Route::Native, paths))
}

fn find_permission_delivery(
    target: &Target,
    is_relevant: fn(&PermissionFile) -> bool,
) -> Option<Delivery<'_>> {
    let files = target.permissions.iter().filter(|rules| is_relevant(rules));
    let mut paths: Vec<_> =
        files.map(|rules| (rules.file.to_string(), rules.evidence.as_str())).collect();
    paths.dedup();
    create_native_delivery(paths.into_iter())
}

fn supports_mode(rules: &RuleDirectory, mode: Mode) -> bool {
    (mode == Mode::Always || rules.modes.contains_key(&mode)) && !rules.treats.contains_key(&mode)
}

/// Its most conventional root file, with the evidence that it loads it.
fn find_root_file(target: &Target) -> Option<(String, &str)> {
    let file = target.layouts.first()?.files.first()?;
    let by_name = target.loads.iter().find(|load| load.file == *file).map(|load| &load.evidence);
    let by_setting = target.listed.as_ref().map(|listed| &listed.evidence);
    let as_rule = target.get_output_rule_directory().map(|rules| &rules.evidence);
    Some((file.to_string(), by_name.or(by_setting).or(as_rule)?))
}

fn find_nested_delivery(target: &Target) -> Option<Delivery<'_>> {
    let name = target.layouts.first()?.nested.first()?;
    let mut loads = target.loads.iter().filter(|load| load.nested == Nested::OnRead);
    let load = loads.find(|load| load.file == *name)?;
    Some((Route::Native, vec![(format!("{{folder}}/{name}"), &load.evidence)]))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use serde_json::Value;

    use crate::target::Catalog;

    fn list_cited_evidence(value: &Value) -> Vec<&str> {
        match value {
            Value::Array(items) => items.iter().flat_map(list_cited_evidence).collect(),
            Value::Object(table) => {
                let own = table.get("evidence").and_then(Value::as_str);
                own.into_iter().chain(table.values().flat_map(list_cited_evidence)).collect()
            }
            _ => Vec::new(),
        }
    }

    #[test]
    fn every_fact_cites_evidence_that_its_descriptor_lists() {
        for target in Catalog::embedded().all() {
            let descriptor = serde_json::to_value(target).unwrap();
            let mut cited: BTreeSet<_> = list_cited_evidence(&descriptor).into_iter().collect();
            // An agent without skills has an empty table of them.
            cited.retain(|name| !name.is_empty() || !target.skills.reads.is_empty());
            let listed: BTreeSet<_> = target.evidence.keys().map(String::as_str).collect();
            assert!(!cited.is_empty() && cited.is_subset(&listed), "{}: {cited:?}", target.name);
        }
    }

    #[test]
    fn target_names_and_aliases_are_unique() {
        let catalog = Catalog::embedded();
        let mut seen = BTreeSet::new();
        for target in catalog.all() {
            for name in target.aliases.iter().map(String::as_str).chain([&*target.name]) {
                assert!(seen.insert(name), "{name}");
            }
        }
    }
}
