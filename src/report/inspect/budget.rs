//! The page of `budget`, with its bar chart.

use super::{PageContent, add_truncated_table, format_number};
use crate::analysis::inspect::{AgentBudget, Budget, Size};
use crate::report::Page;

const BAR_WIDTH: usize = 24;

impl PageContent for Budget {
    const HAS_MODEL_NOTE: bool = false;

    fn add_to_page(&self, page: &mut Page) {
        match &self.rendered {
            Some(agents) => add_agents(page, agents),
            None => add_sources(page, self),
        }
        page.add_note(format!("Bytes are exact. Tokens are estimates: {}.", self.token_estimate));
    }
}

fn add_sources(page: &mut Page, budget: &Budget) {
    let max_bytes = budget.sources.first().map_or(0, |source| source.size.bytes);
    let rows = budget.sources.iter().map(|source| {
        let Size { bytes, estimated_tokens } = source.size;
        let (always_bytes, demand_bytes) = if source.always_on { (bytes, 0) } else { (0, bytes) };
        [
            source.file.to_string(),
            format_number(bytes),
            format_number(estimated_tokens),
            format_bar(always_bytes, demand_bytes, max_bytes),
        ]
    });
    add_truncated_table(page, ["Source", "Bytes", "Est. tokens", "█ always on, ░ on demand"], rows);
    let [always_bytes, demand_bytes] = [true, false].map(|always_on| {
        let size: Size = budget
            .sources
            .iter()
            .filter(|source| source.always_on == always_on)
            .map(|source| source.size)
            .sum();
        format!(
            "{} bytes (about {} tokens)",
            format_number(size.bytes),
            format_number(size.estimated_tokens)
        )
    });
    page.add_paragraph(format!("Always on: {always_bytes}. On demand: {demand_bytes}."));
}

fn add_agents(page: &mut Page, agents: &[AgentBudget]) {
    let max_bytes =
        agents.iter().map(|agent| agent.always_on.bytes + agent.on_demand.bytes).max().unwrap_or(0);
    let chart = agents.iter().map(|AgentBudget { agent, always_on, on_demand, .. }| {
        let [always_bytes, tokens, demand_bytes] =
            [always_on.bytes, always_on.estimated_tokens, on_demand.bytes].map(format_number);
        [
            agent.to_string(),
            always_bytes,
            tokens,
            demand_bytes,
            format_bar(always_on.bytes, on_demand.bytes, max_bytes),
        ]
    });
    page.add_table(
        ["Agent", "Always on", "Est. tokens", "On demand", "█ always on, ░ on demand"],
        chart,
    );
    let files = agents.iter().map(|agent| {
        let limits = agent.limits.iter().map(|limit| {
            let scope = if limit.on == "start" { "at start" } else { "in one file" };
            let percent = (limit.used * 100).div_ceil(limit.size.max(1));
            format!("{percent}% of {} {} {scope}", format_number(limit.size), limit.unit.noun())
        });
        [
            agent.agent.to_string(),
            format_number(agent.root_bytes),
            format_number(agent.sidecar_bytes),
            super::join_items(limits),
        ]
    });
    page.add_table(["Agent", "Root bytes", "Sidecar bytes", "Limits"], files);
}

fn format_bar(always_bytes: usize, demand_bytes: usize, max_bytes: usize) -> String {
    let cells = |bytes: usize| (bytes * BAR_WIDTH).div_ceil(max_bytes.max(1));
    "█".repeat(cells(always_bytes))
        + &"░".repeat(cells(always_bytes + demand_bytes) - cells(always_bytes))
}
