//! What each enabled target requires of a document, and the classification of what it loads.

use std::ops::AddAssign;

use crate::model::output::NoteKind;
use crate::model::{Activation, Document, DocumentKind, ScopedRules};
use crate::target::{LoadTrigger, Mode, Target};

/// Documents with equal specs get the same placement, so each spec is solved once.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DeliverySpec {
    pub class: DocumentClass,
    /// One for each enabled target, in order.
    pub requirements: Vec<TargetRequirement>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum DocumentClass {
    Root,
    NestedRoot,
    Rule,
    /// A skill, or a command for the agents that have no commands.
    Skill,
    /// A reference, or a subagent for the agents that have no subagents.
    Reference,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum TargetRequirement {
    /// The document excludes this agent.
    Excluded,
    /// The target receives the document in a native format, outside the layout.
    NativeFormat,
    /// The target supports no documents of this class.
    Unsupported,
    Text(Mode),
    /// Always on, but it would exceed the target's size limit.
    Deferred,
    /// The agent must be able to discover the document.
    Listed,
    /// As `Listed`, with overrides for this target, so in its own directory if possible.
    ListedWithOverrides,
}

/// How many times one target loads a document, by trigger.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LoadCounts {
    pub at_start: u8,
    pub by_path: u8,
    pub by_model: u8,
    pub by_user: u8,
    pub by_start_directory: u8,
    pub pointers: u8,
}

/// The properties of a target that the classification of a delivery depends on.
#[derive(Clone, Copy, Debug)]
pub struct DeliveryPolicy {
    pub requirement: TargetRequirement,
    /// One of its own channels could load the document with the required trigger.
    pub has_native_channel: bool,
    /// Without such a channel, it should get the text inline rather than a manifest line.
    pub prefers_inline: bool,
    pub follows_pointers: bool,
    pub merges_by_name: bool,
    /// The document exceeds some target's size limit, so others may share its manifest line.
    pub is_deferred: bool,
}

impl DeliverySpec {
    pub fn new(document: &Document, targets: &[&Target]) -> Self {
        let class = match document.kind {
            DocumentKind::Root if document.directory.is_some() => DocumentClass::NestedRoot,
            DocumentKind::Root => DocumentClass::Root,
            DocumentKind::Rule => DocumentClass::Rule,
            DocumentKind::Skill | DocumentKind::Command => DocumentClass::Skill,
            DocumentKind::Reference | DocumentKind::Subagent | DocumentKind::Check => {
                DocumentClass::Reference
            }
        };
        let requirement = |target: &&Target| match class {
            _ if !document.audience.includes(&target.name) => TargetRequirement::Excluded,
            _ if document.kind != DocumentKind::Skill
                && !target.get_formats(document.kind).is_empty() =>
            {
                TargetRequirement::NativeFormat
            }
            _ if !class.is_supported_by(target) => TargetRequirement::Unsupported,
            DocumentClass::Root => TargetRequirement::Text(Mode::Always),
            DocumentClass::NestedRoot => TargetRequirement::Text(Mode::Paths),
            DocumentClass::Rule => {
                TargetRequirement::Text(get_mode(document.get_activation(&target.name)))
            }
            DocumentClass::Skill if document.overrides.contains_key(&*target.name) => {
                TargetRequirement::ListedWithOverrides
            }
            DocumentClass::Skill | DocumentClass::Reference => TargetRequirement::Listed,
        };
        Self { class, requirements: targets.iter().map(requirement).collect() }
    }

    /// The specs of nearly every project. Scoring them even when absent keeps the layout stable
    /// when the first such document is added or the last one is removed.
    pub fn list_defaults(targets: &[&Target]) -> [Self; 4] {
        [
            (DocumentClass::Root, Mode::Always),
            (DocumentClass::NestedRoot, Mode::Paths),
            (DocumentClass::Rule, Mode::Always),
            (DocumentClass::Rule, Mode::Paths),
        ]
        .map(|(class, mode)| {
            let requirement = |target: &&Target| {
                if class.is_supported_by(target) {
                    TargetRequirement::Text(mode)
                } else {
                    TargetRequirement::Unsupported
                }
            };
            Self { class, requirements: targets.iter().map(requirement).collect() }
        })
    }
}

impl DocumentClass {
    fn is_supported_by(self, target: &Target) -> bool {
        !target.layouts.is_empty()
            || match self {
                Self::Root | Self::NestedRoot | Self::Rule => {
                    target.get_output_rule_directory().is_some()
                }
                Self::Skill => !target.skills.writes.is_empty(),
                Self::Reference => false,
            }
    }
}

fn get_mode(activation: &Activation) -> Mode {
    match activation {
        Activation::Paths(scope) if !scope.matches_all_paths() => Mode::Paths,
        Activation::Always | Activation::Paths(_) => Mode::Always,
        Activation::Auto => Mode::Auto,
        Activation::Manual => Mode::Manual,
    }
}

impl TargetRequirement {
    pub fn needs_channel(self) -> bool {
        !matches!(self, Self::Excluded | Self::NativeFormat | Self::Unsupported)
    }

    pub fn is_met_natively(self, counts: LoadCounts) -> bool {
        0 < match self {
            Self::Text(Mode::Always) => counts.at_start,
            Self::Text(Mode::Paths) => counts.by_path,
            Self::Text(Mode::Manual) => counts.by_user,
            Self::Text(Mode::Auto) | Self::Listed | Self::ListedWithOverrides => counts.by_model,
            Self::Excluded | Self::NativeFormat | Self::Unsupported | Self::Deferred => 0,
        }
    }
}

impl LoadCounts {
    pub fn from_trigger(when: &LoadTrigger) -> Self {
        let mut counts = Self::default();
        *match when {
            LoadTrigger::Start => &mut counts.at_start,
            LoadTrigger::PathRead(..) => &mut counts.by_path,
            LoadTrigger::ModelSelection => &mut counts.by_model,
            LoadTrigger::UserRequest => &mut counts.by_user,
            LoadTrigger::StartedIn(_) => &mut counts.by_start_directory,
        } = 1;
        counts
    }

    pub fn is_zero(self) -> bool {
        self == Self::default()
    }

    /// The copies that an agent started at the root can load.
    pub fn count_copies(self) -> u8 {
        self.at_start + self.by_path + self.by_model + self.by_user
    }
}

impl AddAssign for LoadCounts {
    fn add_assign(&mut self, other: Self) {
        self.at_start += other.at_start;
        self.by_path += other.by_path;
        self.by_model += other.by_model;
        self.by_user += other.by_user;
        self.by_start_directory += other.by_start_directory;
        self.pointers += other.pointers;
    }
}

impl DeliveryPolicy {
    pub fn new(
        spec: &DeliverySpec,
        requirement: TargetRequirement,
        target: &Target,
        scoped_rules: ScopedRules,
    ) -> Self {
        let is_text = matches!(requirement, TargetRequirement::Text(_));
        let follows_pointers = !(is_text && target.ignores_pointers);
        Self {
            requirement,
            has_native_channel: false,
            prefers_inline: !follows_pointers
                || (spec.class == DocumentClass::Rule && scoped_rules == ScopedRules::Inline),
            follows_pointers,
            merges_by_name: spec.class == DocumentClass::Skill && !target.skills.lists_twice,
            is_deferred: spec.requirements.contains(&TargetRequirement::Deferred),
        }
    }

    /// `None` if the document loads as its source specifies. [`NoteKind::Fallback`] if it loads in
    /// the closest way that the target supports, which is not a delivery error.
    pub fn classify_delivery(&self, counts: LoadCounts) -> Option<NoteKind> {
        let is_discoverable = counts.by_model > 0 || (counts.pointers > 0 && self.follows_pointers);
        let kind = match self.requirement {
            TargetRequirement::NativeFormat => return None,
            TargetRequirement::Unsupported => NoteKind::Unsupported,
            TargetRequirement::Excluded => return (!counts.is_zero()).then_some(NoteKind::Leaked),
            TargetRequirement::Deferred if counts.at_start > 0 || !is_discoverable => {
                NoteKind::Missing
            }
            TargetRequirement::Deferred => NoteKind::Pointer,
            _ if counts.count_copies() > 1 && !self.merges_by_name => NoteKind::Doubled,
            requirement if requirement.is_met_natively(counts) => return None,
            TargetRequirement::Text(Mode::Always) if is_discoverable && self.is_deferred => {
                NoteKind::Pointer
            }
            TargetRequirement::Text(Mode::Always) => NoteKind::Missing,
            _ if counts.at_start > 0 && self.prefers_inline && !self.has_native_channel => {
                NoteKind::Fallback
            }
            _ if counts.at_start > 0 => NoteKind::Widened,
            _ if !is_discoverable => NoteKind::Missing,
            _ if self.has_native_channel || self.prefers_inline => NoteKind::Pointer,
            _ => NoteKind::Fallback,
        };
        Some(kind)
    }
}

#[cfg(test)]
mod tests {
    use NoteKind::{Doubled, Fallback, Leaked, Missing, Pointer, Unsupported, Widened};

    use super::*;

    #[test]
    fn delivery_is_classified_by_requirement_policy_and_load_counts() {
        let (always, paths) =
            (TargetRequirement::Text(Mode::Always), TargetRequirement::Text(Mode::Paths));
        let none = LoadCounts::default();
        let start = LoadCounts { at_start: 1, ..none };
        let by_path = LoadCounts { by_path: 1, ..none };
        let pointer = LoadCounts { pointers: 1, ..none };
        let selected = LoadCounts { by_model: 1, ..none };
        let default: fn(&mut DeliveryPolicy) = |_| {};
        let native: fn(&mut DeliveryPolicy) = |policy| policy.has_native_channel = true;
        let inline: fn(&mut DeliveryPolicy) = |policy| policy.prefers_inline = true;
        let native_inline: fn(&mut DeliveryPolicy) =
            |policy| (policy.has_native_channel, policy.prefers_inline) = (true, true);
        let no_pointers: fn(&mut DeliveryPolicy) = |policy| policy.follows_pointers = false;
        let merges: fn(&mut DeliveryPolicy) = |policy| policy.merges_by_name = true;
        let deferred: fn(&mut DeliveryPolicy) = |policy| policy.is_deferred = true;
        for (requirement, configure, counts, expected) in [
            (TargetRequirement::NativeFormat, default, none, None),
            (TargetRequirement::Unsupported, default, start, Some(Unsupported)),
            (TargetRequirement::Excluded, default, none, None),
            (TargetRequirement::Excluded, default, pointer, Some(Leaked)),
            (TargetRequirement::Deferred, default, pointer, Some(Pointer)),
            (TargetRequirement::Deferred, default, none, Some(Missing)),
            (
                TargetRequirement::Deferred,
                default,
                LoadCounts { at_start: 1, ..pointer },
                Some(Missing),
            ),
            (always, default, start, None),
            (always, default, LoadCounts { by_path: 1, ..start }, Some(Doubled)),
            (always, default, pointer, Some(Missing)),
            (always, deferred, pointer, Some(Pointer)),
            (always, deferred, none, Some(Missing)),
            (paths, default, by_path, None),
            (paths, default, start, Some(Widened)),
            (paths, inline, start, Some(Fallback)),
            (paths, native_inline, start, Some(Widened)),
            (paths, default, LoadCounts { by_start_directory: 1, ..none }, Some(Missing)),
            (paths, default, pointer, Some(Fallback)),
            (paths, default, selected, Some(Fallback)),
            (paths, no_pointers, pointer, Some(Missing)),
            (paths, native, pointer, Some(Pointer)),
            (paths, inline, pointer, Some(Pointer)),
            (TargetRequirement::Text(Mode::Auto), default, selected, None),
            (
                TargetRequirement::Text(Mode::Manual),
                default,
                LoadCounts { by_user: 1, ..none },
                None,
            ),
            (TargetRequirement::Listed, default, LoadCounts { by_model: 2, ..none }, Some(Doubled)),
            (TargetRequirement::Listed, merges, LoadCounts { by_model: 2, ..none }, None),
        ] {
            let mut policy = DeliveryPolicy {
                requirement,
                has_native_channel: false,
                prefers_inline: false,
                follows_pointers: true,
                merges_by_name: false,
                is_deferred: false,
            };
            configure(&mut policy);
            assert_eq!(policy.classify_delivery(counts), expected, "{policy:?}, {counts:?}");
        }
    }
}
