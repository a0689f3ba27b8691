//! The confirmation state machine. It performs no I/O.

use super::router::RoutingResult;
use super::{DroppedRule, Findings, Proposal, Tier};

pub struct Confirmation {
    pub findings: Findings,
    /// For each proposal: `None` until it is answered, then whether it was accepted.
    answers: Vec<Option<bool>>,
    has_shown_last_group: bool,
}

/// The proposals of one tier, which are confirmed together.
pub struct ProposalGroup<'a> {
    pub tier: Tier,
    pub items: Vec<&'a Proposal>,
    pub near_misses: &'a [DroppedRule],
    /// Whether this is the last group, after which the dropped rules are shown.
    pub is_last: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GroupAnswer {
    /// Accepts the group, except the proposals numbered in `without`.
    Go {
        without: Vec<usize>,
    },
    /// Rejects the whole group.
    None,
    Add(String),
    /// Accepts the near miss at this index as a rule.
    Keep(usize),
    Quit,
}

impl GroupAnswer {
    pub fn parse(line: &str) -> Option<Self> {
        let (word, rest) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
        let rest = rest.trim();
        let numbers = || {
            rest.split([' ', ','])
                .filter(|n| !n.is_empty())
                .map(|n| n.parse().ok())
                .collect::<Option<_>>()
        };
        Some(match (word.to_lowercase().as_str(), rest.as_bytes()) {
            ("go" | "y" | "yes", []) => Self::Go { without: Vec::new() },
            ("none" | "n" | "no", []) => Self::None,
            ("quit" | "q", []) => Self::Quit,
            ("skip", [_, ..]) => Self::Go { without: numbers()? },
            ("add", [_, ..]) => Self::Add(rest.to_owned()),
            ("keep", [letter @ b'a'..=b'z']) => Self::Keep(usize::from(letter - b'a')),
            _ => return None,
        })
    }
}

impl Confirmation {
    pub fn new(findings: Findings) -> Self {
        Self {
            answers: vec![None; findings.proposals.len()],
            findings,
            has_shown_last_group: false,
        }
    }

    /// Returns `None` once every group is answered.
    pub fn current_group(&self) -> Option<ProposalGroup<'_>> {
        let near_misses = self.findings.near_misses.as_slice();
        let near_miss_tier = (!near_misses.is_empty()).then_some(Tier::Context);
        let tiers = || self.list_unanswered().map(|item| item.tier).chain(near_miss_tier);
        let tier = tiers().min()?;
        Some(ProposalGroup {
            tier,
            items: self.list_unanswered().filter(|item| item.tier == tier).collect(),
            near_misses: if tier == Tier::Context { near_misses } else { &[] },
            is_last: !self.has_shown_last_group && tiers().all(|other| other == tier),
        })
    }

    /// Applies `answer` to the current group, and routes any rule that it adds. Returns false and
    /// changes nothing if `answer` names an item outside the group.
    pub fn apply_answer(
        &mut self,
        answer: GroupAnswer,
        route: impl FnOnce(&str) -> RoutingResult,
    ) -> bool {
        let Some(ProposalGroup { items, near_misses, .. }) = self.current_group() else {
            return false;
        };
        let contains_number =
            |number: &usize| items.iter().any(|item| item.number == Some(*number));
        match answer {
            GroupAnswer::Go { without } if without.iter().all(contains_number) => {
                self.answer_group(|number| !without.contains(&number))
            }
            GroupAnswer::None => self.reject_group(),
            GroupAnswer::Add(rule) => self.add_routed(route(&rule)),
            GroupAnswer::Keep(position) if position < near_misses.len() => {
                let miss = self.findings.near_misses.remove(position);
                self.add_routed(route(&miss.rule));
            }
            _ => return false,
        }
        true
    }

    pub fn reject_group(&mut self) {
        self.answer_group(|_| false);
    }

    /// Accepts every proposal except those in `without`. `Err` holds a number that no proposal has.
    pub fn accept_all_except(&mut self, without: &[usize]) -> Result<(), usize> {
        if let Some(unknown) = without
            .iter()
            .find(|number| self.list_unanswered().all(|item| item.number != Some(**number)))
        {
            return Err(*unknown);
        }
        while self.current_group().is_some() {
            self.answer_group(|number| !without.contains(&number));
        }
        Ok(())
    }

    /// Adds a rule that the user entered to its group, even if that group was already answered.
    pub fn add_routed(&mut self, routed: RoutingResult) {
        for mut proposal in routed.proposals {
            let last = self.findings.proposals.iter().filter_map(|item| item.number).max();
            proposal.number = proposal.number.map(|_| last.unwrap_or(0) + 1);
            self.findings.proposals.push(proposal);
            self.answers.push(None);
        }
        self.findings.dropped.extend(routed.dropped);
    }

    pub fn list_accepted(&self) -> Vec<&Proposal> {
        self.filter_by_answer(Some(true)).collect()
    }

    fn list_unanswered(&self) -> impl Iterator<Item = &Proposal> {
        self.filter_by_answer(None)
    }

    fn filter_by_answer(&self, answer: Option<bool>) -> impl Iterator<Item = &Proposal> {
        let items = self.findings.proposals.iter().zip(&self.answers);
        items.filter(move |(_, given)| **given == answer).map(|(item, _)| item)
    }

    fn answer_group(&mut self, accepts: impl Fn(usize) -> bool) {
        let Some(ProposalGroup { tier, is_last, .. }) = self.current_group() else { return };
        for (item, answer) in self.findings.proposals.iter().zip(&mut self.answers) {
            if item.tier == tier {
                answer.get_or_insert(item.number.is_some_and(&accepts));
            }
        }
        if tier == Tier::Context {
            self.findings.near_misses.clear();
        }
        self.has_shown_last_group |= is_last;
    }
}
