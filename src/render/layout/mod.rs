//! Chooses the location of each document, so that every agent loads it once.
//!
//! There are two nested searches, neither of which enumerates subsets of targets: one over the
//! targets' root layouts, and one over the channels for each distinct spec.

mod assignment;
mod cost;
mod notes;
mod placement;
mod spec;

use std::collections::{BTreeMap, HashMap};

use self::assignment::ProbeFiles;
pub use self::assignment::{Channel, LayoutAssignment};
use self::cost::{Cost, Metric};
pub use self::notes::report_outcomes;
pub use self::placement::Placement;
pub use self::spec::{DeliverySpec, DocumentClass, TargetRequirement};
use super::context::Context;
use crate::target::{AGENTS_MD, Target};

/// Root layouts are scored on the most frequent specs, so that a project in which every rule has
/// its own audience still plans quickly. Every spec is then placed separately.
const MAX_SCORED_SPECS: usize = 12;

/// The root layouts with the lowest cost for `specs`.
pub fn choose_layouts<'a>(context: &Context<'a>, specs: &[DeliverySpec]) -> LayoutAssignment<'a> {
    let targets = &context.targets;
    let probes = ProbeFiles::new(targets);
    let scored_specs = list_most_frequent_specs(specs, targets);
    let mut costs: HashMap<Vec<usize>, Cost> = HashMap::new();
    let mut compute_cost = |choice: &Vec<usize>| {
        *costs.entry(choice.clone()).or_insert_with(|| {
            let assignment = LayoutAssignment::new(targets, choice, &probes);
            let placement_costs =
                scored_specs.iter().map(|spec| choose_placement(context, &assignment, spec).cost);
            placement_costs.sum::<Cost>() + Cost::new(Metric::LayoutRank, choice.iter().sum())
        })
    };

    let conventional = vec![0; targets.len()];
    if compute_cost(&conventional).is_within(Metric::LayoutRank) {
        return LayoutAssignment::new(targets, &conventional, &probes);
    }
    // Sharing AGENTS.md often lowers the cost only if every target does, so that is a second start.
    let shared = targets.iter().map(|target| {
        let mut layouts = target.layouts.iter();
        layouts.position(|layout| layout.files.iter().any(|file| file.as_str() == AGENTS_MD))
    });
    let starts = [conventional, shared.map(Option::unwrap_or_default).collect()];
    let mut best = starts.into_iter().min_by_key(&mut compute_cost).unwrap_or_default();
    loop {
        let previous = best.clone();
        for (index, target) in targets.iter().enumerate() {
            for layout in 0..target.layouts.len() {
                let mut candidate = best.clone();
                candidate[index] = layout;
                if compute_cost(&candidate) < compute_cost(&best) {
                    best = candidate;
                }
            }
        }
        if best == previous {
            return LayoutAssignment::new(targets, &best, &probes);
        }
    }
}

pub fn choose_placement(
    context: &Context,
    assignment: &LayoutAssignment,
    spec: &DeliverySpec,
) -> Placement {
    placement::optimize_placement(
        spec,
        &context.targets,
        assignment,
        context.sources.config.scoped_rules,
    )
}

fn list_most_frequent_specs(specs: &[DeliverySpec], targets: &[&Target]) -> Vec<DeliverySpec> {
    let defaults = DeliverySpec::list_defaults(targets);
    let mut counts = BTreeMap::new();
    for spec in specs {
        // A document listed for every target cannot leak, whatever the root layouts are.
        let is_text = !matches!(spec.class, DocumentClass::Skill | DocumentClass::Reference);
        if (is_text || spec.requirements.contains(&TargetRequirement::Excluded))
            && !defaults.contains(spec)
        {
            *counts.entry(spec).or_insert(0usize) += 1;
        }
    }
    let mut others: Vec<_> = counts.into_iter().collect();
    others.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    let others = others.into_iter().map(|(spec, _)| spec.clone());
    defaults.into_iter().chain(others).take(MAX_SCORED_SPECS).collect()
}
