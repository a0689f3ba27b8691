//! The cost of a layout, compared lexicographically in the order of [`Metric`].

use std::iter::Sum;
use std::ops::{Add, Sub};

use crate::model::output::NoteKind;

#[derive(Clone, Copy, Debug)]
pub enum Metric {
    Missing,
    Leaked,
    Doubled,
    Widened,
    Pointer,
    /// An agent depends on another agent's file, or its root text is not in its root file.
    ForeignFile,
    /// The sum of each target's index in its list of root layouts.
    LayoutRank,
    /// The sum of the rank of each target's best channel.
    ChannelRank,
    Files,
    /// Agents share skill directories by design, so their order only breaks ties.
    SkillDirectoryRank,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost([i32; Metric::SkillDirectoryRank as usize + 1]);

impl Cost {
    pub fn new(metric: Metric, amount: usize) -> Self {
        let mut cost = Self::default();
        cost.0[metric as usize] = i32::try_from(amount).unwrap_or(i32::MAX);
        cost
    }

    pub fn from_outcome(outcome: Option<NoteKind>) -> Self {
        let metric = match outcome {
            Some(NoteKind::Missing) => Metric::Missing,
            Some(NoteKind::Leaked) => Metric::Leaked,
            Some(NoteKind::Doubled) => Metric::Doubled,
            Some(NoteKind::Widened) => Metric::Widened,
            Some(NoteKind::Pointer) => Metric::Pointer,
            _ => return Self::default(),
        };
        Self::new(metric, 1)
    }

    /// Whether every metric before `metric` is zero.
    pub fn is_within(self, metric: Metric) -> bool {
        self.0[..metric as usize].iter().all(|&amount| amount == 0)
    }
}

impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index] + other.0[index]))
    }
}

impl Sub for Cost {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index] - other.0[index]))
    }
}

impl Sum for Cost {
    fn sum<Costs: Iterator<Item = Self>>(costs: Costs) -> Self {
        costs.fold(Self::default(), Add::add)
    }
}
