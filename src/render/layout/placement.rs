//! Chooses the channels for one spec, by local search over the targets' own channels.

use super::assignment::{Channel, LayoutAssignment};
use super::cost::{Cost, Metric};
use super::spec::{DeliveryPolicy, DeliverySpec, DocumentClass, LoadCounts, TargetRequirement};
use crate::model::ScopedRules;
use crate::model::output::NoteKind;
use crate::target::{Mode, RootLayout, Target};

/// The channels for the documents of one spec, and the outcome for each target.
#[derive(Clone, Debug)]
pub struct Placement {
    /// Each with the indices of the targets that it serves.
    pub channels: Vec<(Channel, Vec<usize>)>,
    /// One for each enabled target.
    pub outcomes: Vec<Option<NoteKind>>,
    pub cost: Cost,
}

pub fn optimize_placement(
    spec: &DeliverySpec,
    targets: &[&Target],
    assignment: &LayoutAssignment,
    scoped_rules: ScopedRules,
) -> Placement {
    let problem = PlacementProblem::new(spec, targets, assignment, scoped_rules);
    let mut best = problem.find_local_minimum(problem.create_empty_state(), None);
    // Greedy descent picks a shared channel first, even where several private ones cost less.
    let mut candidates: Vec<_> = (0..problem.channels.len()).collect();
    while let Some(banned) = candidates.pop() {
        if best.chosen[banned] && !best.compute_cost().is_within(Metric::Files) {
            let mut candidate = best.clone();
            problem.toggle_channel(&mut candidate, banned);
            let candidate = problem.find_local_minimum(candidate, Some(banned));
            if candidate.compute_cost() < best.compute_cost() {
                best = problem.find_local_minimum(candidate, None);
                candidates = (0..problem.channels.len()).collect();
            }
        }
    }
    problem.build_placement(&best)
}

/// The channels of `target` for `requirement`, most conventional first.
fn list_own_channels(
    class: DocumentClass,
    requirement: TargetRequirement,
    (index, target): (usize, &Target),
    layout: Option<&RootLayout>,
) -> Vec<Channel> {
    let roots = || layout.into_iter().flat_map(|layout| &layout.files).cloned();
    let (inline, pointers) = (roots().map(Channel::Inline), roots().map(Channel::Pointer));
    let rule_file = |mode: Mode| {
        let rules = target.get_output_rule_directory()?;
        (mode == Mode::Always || rules.modes.contains_key(&mode))
            .then_some(Channel::RuleFile(index, mode))
    };
    let always = rule_file(Mode::Always).into_iter();
    match (class, requirement) {
        (
            _,
            TargetRequirement::Excluded
            | TargetRequirement::NativeFormat
            | TargetRequirement::Unsupported,
        ) => Vec::new(),
        (DocumentClass::Root, _) => inline.chain(always).collect(),
        (DocumentClass::Reference, _) => pointers.collect(),
        (_, TargetRequirement::Listed | TargetRequirement::ListedWithOverrides) => target
            .skills
            .writes
            .iter()
            .cloned()
            .map(Channel::SkillDirectory)
            .chain(pointers)
            .collect(),
        (_, TargetRequirement::Deferred) => pointers.chain(rule_file(Mode::Auto)).collect(),
        (_, TargetRequirement::Text(Mode::Always)) => always.chain(inline).collect(),
        (_, TargetRequirement::Text(mode)) => {
            let nested = layout.filter(|_| class == DocumentClass::NestedRoot).into_iter();
            let nested = nested.flat_map(|layout| &layout.nested).cloned().map(Channel::NestedFile);
            let described = rule_file(Mode::Auto).filter(|_| mode == Mode::Paths);
            let exact = nested.chain(rule_file(mode));
            exact.chain(described).chain(pointers).chain(always).chain(inline).collect()
        }
    }
}

struct PlacementProblem<'a> {
    class: DocumentClass,
    channels: Vec<Channel>,
    /// For each channel, the targets that load it.
    channel_readers: Vec<&'a [(usize, LoadCounts)]>,
    agents: Vec<TargetNode>,
}

struct TargetNode {
    policy: DeliveryPolicy,
    needs_own_files: bool,
    links: Vec<ChannelEdge>,
}

/// A channel that a target loads.
struct ChannelEdge {
    channel: usize,
    counts: LoadCounts,
    /// Its index among the target's own channels, if it is one.
    rank: Option<usize>,
}

#[derive(Clone)]
struct SearchState {
    chosen: Vec<bool>,
    agent_costs: Vec<Cost>,
}

impl SearchState {
    fn compute_cost(&self) -> Cost {
        let files = self.chosen.iter().filter(|&&chosen| chosen).count();
        self.agent_costs.iter().copied().sum::<Cost>() + Cost::new(Metric::Files, files)
    }
}

impl<'a> PlacementProblem<'a> {
    fn new(
        spec: &DeliverySpec,
        targets: &[&Target],
        assignment: &'a LayoutAssignment,
        scoped: ScopedRules,
    ) -> Self {
        let own = |(index, &target)| {
            list_own_channels(
                spec.class,
                spec.requirements[index],
                (index, target),
                assignment.layouts[index],
            )
        };
        let own: Vec<_> = targets.iter().enumerate().map(own).collect();
        let mut channels: Vec<_> = own.iter().flatten().cloned().collect();
        channels.sort();
        channels.dedup();

        let agent = |(target, &requirement): (&&Target, &TargetRequirement)| TargetNode {
            policy: DeliveryPolicy::new(spec, requirement, target, scoped),
            needs_own_files: target.needs_own_files
                && matches!(requirement, TargetRequirement::Text(_)),
            links: Vec::new(),
        };
        let mut agents: Vec<_> = targets.iter().zip(&spec.requirements).map(agent).collect();
        let channel_readers: Vec<_> =
            channels.iter().map(|channel| assignment.get_readers(channel)).collect();
        for (channel, channel_readers) in channel_readers.iter().enumerate() {
            for &(index, counts) in *channel_readers {
                let rank = own[index].iter().position(|own| *own == channels[channel]);
                let policy = &mut agents[index].policy;
                policy.has_native_channel |=
                    rank.is_some() && policy.requirement.is_met_natively(counts);
                agents[index].links.push(ChannelEdge { channel, counts, rank });
            }
        }
        Self { class: spec.class, channels, channel_readers, agents }
    }

    fn create_empty_state(&self) -> SearchState {
        let chosen = vec![false; self.channels.len()];
        let agent_costs =
            self.agents.iter().map(|agent| self.compute_agent_cost(agent, &chosen)).collect();
        SearchState { chosen, agent_costs }
    }

    /// Toggles the channel that lowers the cost most, until none does. `banned` is never toggled.
    fn find_local_minimum(&self, mut state: SearchState, banned: Option<usize>) -> SearchState {
        loop {
            let allowed = (0..self.channels.len()).filter(|&channel| Some(channel) != banned);
            match allowed
                .map(|channel| (self.compute_toggle_cost(&mut state, channel), channel))
                .min()
            {
                Some((change, channel)) if change < Cost::default() => {
                    self.toggle_channel(&mut state, channel);
                }
                _ => return state,
            }
        }
    }

    /// What toggling `channel` would add to the cost.
    fn compute_toggle_cost(&self, state: &mut SearchState, channel: usize) -> Cost {
        state.chosen[channel] ^= true;
        let change = |&(index, _): &(usize, LoadCounts)| {
            self.compute_agent_cost(&self.agents[index], &state.chosen) - state.agent_costs[index]
        };
        let change: Cost = self.channel_readers[channel].iter().map(change).sum();
        state.chosen[channel] ^= true;
        let file = Cost::new(Metric::Files, 1);
        if state.chosen[channel] { change - file } else { change + file }
    }

    fn toggle_channel(&self, state: &mut SearchState, channel: usize) {
        state.chosen[channel] ^= true;
        for &(index, _) in self.channel_readers[channel] {
            state.agent_costs[index] = self.compute_agent_cost(&self.agents[index], &state.chosen);
        }
    }

    fn compute_agent_cost(&self, agent: &TargetNode, chosen: &[bool]) -> Cost {
        let (counts, rank) = agent.sum_loads(chosen);
        let convention = match (agent.policy.requirement, rank) {
            (requirement, _) if !requirement.needs_channel() || counts.is_zero() => Cost::default(),
            (TargetRequirement::ListedWithOverrides, Some(0)) => Cost::default(),
            (TargetRequirement::ListedWithOverrides, _) => Cost::new(Metric::ForeignFile, 1),
            (_, rank) if self.class == DocumentClass::Skill => {
                Cost::new(Metric::SkillDirectoryRank, rank.unwrap_or(self.channels.len()))
            }
            (_, Some(1..)) if self.class == DocumentClass::Root => {
                Cost::new(Metric::ForeignFile, 1)
            }
            (_, Some(rank)) => Cost::new(Metric::ChannelRank, rank),
            (_, None) => Cost::new(Metric::ForeignFile, 1),
        };
        let outcome = agent.classify_outcome(counts, rank);
        // If two copies are unavoidable, a third still costs more.
        let extra_copies =
            if outcome == Some(NoteKind::Doubled) { counts.count_copies() - 2 } else { 0 };
        Cost::from_outcome(outcome) + Cost::new(Metric::Doubled, extra_copies.into()) + convention
    }

    fn build_placement(&self, state: &SearchState) -> Placement {
        let serves = |&&(index, counts): &&(usize, LoadCounts)| {
            let agent = &self.agents[index];
            let has_copy = agent.sum_loads(&state.chosen).0.count_copies() > 0;
            agent.policy.requirement.needs_channel() && !(counts.pointers > 0 && has_copy)
        };
        let chosen = (0..self.channels.len()).filter(|&channel| state.chosen[channel]);
        let channels = chosen.map(|channel| {
            let served =
                self.channel_readers[channel].iter().filter(serves).map(|&(index, _)| index);
            (self.channels[channel].clone(), served.collect())
        });
        let outcomes = self.agents.iter().map(|agent| {
            let (counts, rank) = agent.sum_loads(&state.chosen);
            agent.classify_outcome(counts, rank)
        });
        Placement {
            channels: channels.collect(),
            outcomes: outcomes.collect(),
            cost: state.compute_cost(),
        }
    }
}

impl TargetNode {
    /// The total load counts, and the rank of the best own channel that delivers the document.
    fn sum_loads(&self, chosen: &[bool]) -> (LoadCounts, Option<usize>) {
        let links = || self.links.iter().filter(|link| chosen[link.channel]);
        let mut counts = LoadCounts::default();
        links().for_each(|link| counts += link.counts);
        let delivers =
            |link: &&ChannelEdge| link.counts.pointers == 0 || counts.count_copies() == 0;
        (counts, links().filter(delivers).filter_map(|link| link.rank).min())
    }

    fn classify_outcome(&self, counts: LoadCounts, rank: Option<usize>) -> Option<NoteKind> {
        if self.needs_own_files && rank.is_none() {
            return Some(NoteKind::Missing);
        }
        self.policy.classify_delivery(counts)
    }
}
