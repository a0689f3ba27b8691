//! Measures instructions in exact bytes and estimated tokens.

use std::collections::{BTreeMap, HashSet};
use std::iter::Sum;
use std::ops::Add;

use rayon::prelude::*;
use serde::Serialize;

use super::stack::{FileName, Layer, Moment};
use super::{Inspected, Inspection, inventory, stack};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::base::error::Result;
use crate::model::BudgetLimits;
use crate::model::output::{Content, RenderResult, Segment, TargetName};
use crate::render::render;
use crate::target::classify::{AgentPaths, FileKind};
use crate::target::{File, Files, Limit, Target, Unit};

const TOKEN_ESTIMATE: &str = "4 ASCII characters, or 1.5 others, count as a token";

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Budget {
    pub token_estimate: &'static str,
    /// The source documents, or without a project the native files. Largest first.
    pub sources: Vec<SourceBudget>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rendered: Option<Vec<AgentBudget>>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct SourceBudget {
    pub file: FileName,
    pub always_on: bool,
    #[serde(flatten)]
    pub size: Size,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct AgentBudget {
    pub agent: TargetName,
    /// The size of the agent's root files at every depth. `sidecarBytes` covers its other files.
    pub root_bytes: usize,
    pub sidecar_bytes: usize,
    /// A file that is sent twice counts twice.
    pub always_on: Size,
    pub on_demand: Size,
    pub limits: Vec<LimitUse>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct LimitUse {
    /// `start` for all always-on text, `file` for the largest file.
    pub on: &'static str,
    pub used: usize,
    pub size: usize,
    pub unit: Unit,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Size {
    pub bytes: usize,
    pub estimated_tokens: usize,
}

impl Size {
    fn measure(bytes: &[u8]) -> Self {
        let ascii = bytes.iter().filter(|byte| byte.is_ascii()).count();
        // Each other character has one leading byte.
        let non_ascii = bytes.iter().filter(|&&byte| byte >= 0xc0).count();
        Self { bytes: bytes.len(), estimated_tokens: (ascii * 3 + non_ascii * 8).div_ceil(12) }
    }
}

impl Add for Size {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let estimated_tokens = self.estimated_tokens + other.estimated_tokens;
        Self { bytes: self.bytes + other.bytes, estimated_tokens }
    }
}

impl Sum for Size {
    fn sum<I: Iterator<Item = Self>>(sizes: I) -> Self {
        sizes.fold(Self::default(), Self::add)
    }
}

impl Inspection {
    /// With `rendered`, also measures what each agent would load after an apply.
    pub fn budget(&self, rendered: bool) -> Result<Inspected<Budget>> {
        let (budget, mut findings) = self.compute_budget(rendered)?;
        findings.extend(self.collect_stack_findings());
        self.build_result(budget, findings)
    }

    pub(super) fn compute_budget(&self, rendered: bool) -> Result<(Budget, Vec<Diagnostic>)> {
        let budget_limits =
            self.project.config.as_ref().map(|config| config.budget).unwrap_or_default();
        let is_needed =
            rendered || budget_limits.always_on_bytes.or(budget_limits.always_on_tokens).is_some();
        let agents = if is_needed {
            self.compute_agent_budgets(&self.render_sources()?)
        } else {
            Vec::new()
        };
        let sources = self.compute_source_budgets();
        let findings = check_budget_limits(budget_limits, &sources, &agents);
        Ok((
            Budget {
                token_estimate: TOKEN_ESTIMATE,
                sources,
                rendered: rendered.then_some(agents),
            },
            findings,
        ))
    }

    /// Empty without valid sources.
    pub(super) fn render_sources(&self) -> Result<RenderResult> {
        self.project
            .sources
            .as_ref()
            .map_or(Ok(RenderResult::default()), |s| render(s, &self.catalog))
    }

    pub(super) fn compute_agent_budgets(&self, rendered: &RenderResult) -> Vec<AgentBudget> {
        let mut files = inventory::collect_valid_files(&self.items);
        files.retain(|path, _| !self.is_generated(path.as_str()));
        let mut output_sizes = BTreeMap::new();
        for output in &rendered.outputs {
            match &output.content {
                Content::File { segments, .. } => {
                    output_sizes.insert(
                        output.path.as_str(),
                        (&output.targets, Size::measure(&Segment::concat_bytes(segments))),
                    );
                }
                // A file with a managed section is mostly hand-written, so its current content is
                // measured.
                Content::Entries(_) if self.generated.contains_key(&output.path) => continue,
                Content::Entries(_) => {}
            }
            files.insert(output.path.clone(), File::from_output(output));
        }
        let stacks = stack::build_loaded_stacks(
            &self.agents,
            &files,
            self.options.selection.profile().is_some(),
        );
        let agent_paths = AgentPaths::new(self.catalog.all());
        let budget = |agent: &Target| {
            let sent: Vec<_> = stacks[&agent.name].iter().filter(|layer| layer.is_sent()).collect();
            let own_outputs =
                output_sizes.iter().filter(|(_, (targets, _))| targets.contains(&agent.name));
            let mut sizes: BTreeMap<_, _> =
                own_outputs.map(|(path, (_, size))| (*path, *size)).collect();
            for layer in &sent {
                sizes
                    .entry(&layer.file)
                    .or_insert_with(|| Size::measure(files[&*layer.file].text().as_bytes()));
            }
            let at_start = || {
                sent.iter().filter(|layer| layer.when == Moment::Start).map(|layer| &*layer.file)
            };
            let always: HashSet<_> = at_start().collect();
            let bytes = |is_root: bool| {
                let sizes = sizes.iter().filter(|(path, _)| {
                    (agent_paths.classify_path(path) == Some(FileKind::Root)) == is_root
                });
                sizes.map(|(_, size)| size.bytes).sum()
            };
            AgentBudget {
                agent: agent.name.clone(),
                root_bytes: bytes(true),
                sidecar_bytes: bytes(false),
                always_on: at_start().map(|path| sizes[path]).sum(),
                on_demand: sizes
                    .iter()
                    .filter(|(path, _)| !always.contains(*path))
                    .map(|(_, size)| *size)
                    .sum(),
                limits: measure_limit_use(agent, &sent, &files),
            }
        };
        self.agents.par_iter().map(budget).collect()
    }

    fn compute_source_budgets(&self) -> Vec<SourceBudget> {
        let at_start = self
            .list_layers()
            .filter(|(_, layer)| layer.when == Moment::Start && layer.is_active());
        let always: HashSet<_> = at_start.map(|(_, layer)| &*layer.file).collect();
        let documents =
            self.list_documents().map(|document| (document.origin.as_str(), &*document.body.text));
        let native_files = self
            .list_written_items()
            .filter(|item| !matches!(item.kind, FileKind::Settings | FileKind::SkillFile));
        let native_files = native_files.filter(|item| {
            self.project.sources.is_none() || !self.generated.contains_key(&item.entry.path)
        });
        let all = documents.chain(native_files.map(|item| (item.entry.path.as_str(), item.text())));
        let budget = |(file, text): (&str, &str)| SourceBudget {
            file: file.into(),
            always_on: always.contains(file),
            size: Size::measure(text.as_bytes()),
        };
        let mut sources: Vec<_> = all.map(budget).collect();
        sources.sort_by(|a, b| (b.size.bytes, &a.file).cmp(&(a.size.bytes, &b.file)));
        sources
    }
}

/// Measures the layers in `sent` against each size limit of `agent`.
fn measure_limit_use(agent: &Target, sent: &[&Layer], files: &Files) -> Vec<LimitUse> {
    let sizes = |limit: &Limit, moments: &[Moment]| {
        let layers = sent.iter().filter(|layer| moments.contains(&layer.when));
        layers.map(|layer| limit.unit.measure(files[&*layer.file].text())).collect::<Vec<_>>()
    };
    let start = agent
        .limits
        .start
        .iter()
        .map(|limit| ("start", limit, sizes(limit, &[Moment::Start]).iter().sum()));
    let largest =
        |limit| sizes(limit, &[Moment::Start, Moment::Read]).into_iter().max().unwrap_or(0);
    let file = agent.limits.file.iter().map(|limit| ("file", limit, largest(limit)));
    let build_limit_use = |(on, limit, used): (_, &Limit, _)| LimitUse {
        on,
        used,
        size: limit.resolve_size(files),
        unit: limit.unit,
    };
    start.chain(file).map(build_limit_use).collect()
}

fn check_budget_limits(
    budget_limits: BudgetLimits,
    sources: &[SourceBudget],
    agents: &[AgentBudget],
) -> Vec<Diagnostic> {
    let mut findings = Vec::new();
    let mut check = |subject: String,
                     file: &str,
                     size: Size,
                     key: &str,
                     maximum: [Option<usize>; 2]| {
        let measures =
            [("bytes", "bytes", size.bytes), ("tokens", "estimated tokens", size.estimated_tokens)];
        for ((suffix, unit, used), maximum) in measures.into_iter().zip(maximum) {
            let Some(maximum) = maximum.filter(|&maximum| used > maximum) else { continue };
            let message = format!("{subject} {used} {unit}, and `{key}_{suffix}` allows {maximum}");
            let help = "shorten or scope some text, or raise the limit under `[budget]`";
            findings.push(
                Diagnostic::error(DiagnosticCode::OverBudget, message)
                    .at(Location::file(file))
                    .help(help),
            );
        }
    };
    for SourceBudget { file, size, .. } in sources {
        check(
            "the text has".into(),
            file,
            *size,
            "source",
            [budget_limits.source_bytes, budget_limits.source_tokens],
        );
    }
    for AgentBudget { agent, always_on, .. } in agents {
        let maximum = [budget_limits.always_on_bytes, budget_limits.always_on_tokens];
        check(
            format!("{agent} starts with"),
            crate::base::layout::CONFIG,
            *always_on,
            "always_on",
            maximum,
        );
    }
    findings
}
