//! Views of the known targets, and of what each gets.

use serde::Serialize;

use super::{Text, TextStyle, markdown};
use crate::target::support::{Feature, Route, Support};
use crate::target::{Evidence, EvidenceLevel, Protocol, Target, support};

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TargetsReport<'a> {
    targets: Vec<TargetReport<'a>>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct TargetReport<'a> {
    name: &'a str,
    title: &'a str,
    aliases: &'a [String],
    protocol: Protocol,
    features: Vec<Support<'a>>,
}

const LEGEND: &str = "\
| Cell | The agent gets it |
| --- | --- |
| native | in its own form |
| inline | as text in a root file |
| rule | as a rule of another mode: by path for a nested root, else by its description |
| skill | as a skill that the user invokes |
| denial | as permission rules that deny reading |
| manifest | as a line in a root file that says when to read which file |
| none | not at all, which the plan reports |

**Bold** was observed on the real client, *italic* is assumed, and the rest is documented by the vendor.
";

impl<'a> TargetsReport<'a> {
    pub fn new(targets: impl IntoIterator<Item = &'a Target>) -> Self {
        let report = |target: &'a Target| TargetReport {
            name: &target.name,
            title: &target.title,
            aliases: &target.aliases,
            protocol: target.protocol,
            features: support::list_support(target).into(),
        };
        Self { targets: targets.into_iter().map(report).collect() }
    }

    /// One line for each target.
    pub fn write_list(&self, text: &mut Text) {
        let heading = ["Target", "Agent", "Native forms"].map(String::from);
        let rows = self.targets.iter().map(|target| {
            let native = target.features.iter().filter(|support| support.route == Route::Native);
            let native: Vec<_> = native.map(|support| get_short_title(support.feature)).collect();
            [target.name.into(), target.title.into(), native.join(" ").to_lowercase()]
        });
        text.write_table(0, &[heading].into_iter().chain(rows).collect::<Vec<_>>());
        text.end_section();
        let count = self.targets.len();
        text.write_styled_line(
            TextStyle::Dim,
            format!("{count} targets. `ruleform targets NAME` shows one's files and evidence."),
        );
    }

    pub fn write_details(&self, text: &mut Text) {
        for target in &self.targets {
            target.write(text);
        }
    }

    pub fn to_markdown(&self) -> String {
        let heading = ["Target", "Agent"].into_iter().chain(Feature::ALL.map(get_short_title));
        let heading: Vec<_> = heading.map(String::from).collect();
        let mut page = String::from(
            "# What each agent gets\n\nWith one target enabled. This is the output of `ruleform targets --format markdown`.\n\n",
        );
        page += &markdown::format_row(&heading);
        page += &format!("{}|\n", "| --- ".repeat(heading.len()));
        for target in &self.targets {
            page += markdown::format_row(&[target.name.into(), target.title.into()]).trim_end();
            page.extend(
                target.features.iter().map(|support| format!(" {} |", format_cell(support))),
            );
            page.push('\n');
        }
        format!("{page}\n{LEGEND}")
    }
}

impl TargetReport<'_> {
    fn write(&self, text: &mut Text) {
        text.write_styled(TextStyle::Bold, self.name);
        text.write_line(format!(": {}", self.title));
        if !self.aliases.is_empty() {
            text.write_line(format!("Also called {}", self.aliases.join(", ")));
        }
        let mut sources: Vec<&Evidence> = Vec::new();
        let mut rows = Vec::new();
        for support in &self.features {
            let evidence = support.evidence.map(|evidence| {
                let known_index = sources.iter().position(|source| std::ptr::eq(*source, evidence));
                let index = known_index.unwrap_or(sources.len());
                sources.extend(known_index.is_none().then_some(evidence));
                format!("{} [{}]", format_evidence_level(evidence.level), index + 1)
            });
            let (feature, route) =
                (get_feature_title(support.feature).into(), format_route(support.route).into());
            rows.push([feature, route, evidence.unwrap_or_default(), support.paths.join(", ")]);
        }
        text.end_section();
        text.write_table(2, &rows);
        text.end_section();
        for (index, Evidence { source, date, .. }) in sources.into_iter().enumerate() {
            text.write_paragraph(
                TextStyle::Dim,
                &format!("  [{}] ", index + 1),
                &format!("{source} ({date})"),
            );
        }
    }
}

fn format_cell(support: &Support) -> String {
    let emphasis = match support.evidence.map(|evidence| evidence.level) {
        Some(EvidenceLevel::Observed) => "**",
        Some(EvidenceLevel::Assumed) => "*",
        Some(EvidenceLevel::Documented) | None => "",
    };
    format!("{emphasis}{}{emphasis}", format_route(support.route))
}

fn get_feature_title(feature: Feature) -> &'static str {
    match feature {
        Feature::NestedRoots => "Nested roots",
        Feature::AlwaysRules => "Rules: always",
        Feature::PathRules => "Rules: paths",
        Feature::AutoRules => "Rules: auto",
        Feature::ManualRules => "Rules: manual",
        other => get_short_title(other),
    }
}

fn get_short_title(feature: Feature) -> &'static str {
    match feature {
        Feature::Root => "Root",
        Feature::NestedRoots => "Nested",
        Feature::AlwaysRules => "Always",
        Feature::PathRules => "Paths",
        Feature::AutoRules => "Auto",
        Feature::ManualRules => "Manual",
        Feature::Skills => "Skills",
        Feature::Commands => "Commands",
        Feature::Subagents => "Subagents",
        Feature::References => "References",
        Feature::Mcp => "MCP",
        Feature::Hooks => "Hooks",
        Feature::Permissions => "Permissions",
        Feature::Ignore => "Ignore",
    }
}

fn format_route(route: Route) -> &'static str {
    match route {
        Route::Native => "native",
        Route::Inline => "inline",
        Route::Rule => "rule",
        Route::Skill => "skill",
        Route::Denial => "denial",
        Route::Manifest => "manifest",
        Route::None => "none",
    }
}

fn format_evidence_level(level: EvidenceLevel) -> &'static str {
    match level {
        EvidenceLevel::Observed => "observed",
        EvidenceLevel::Documented => "documented",
        EvidenceLevel::Assumed => "assumed",
    }
}
