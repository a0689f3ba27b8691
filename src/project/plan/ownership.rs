//! The ownership tables: whose a file or an entry is, and what may be done with it.

use super::Blocked;
use super::stdagent::StdagentMatch;
use crate::project::state::{FileRecord, Hash};

/// Whose bytes are on disk.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Ownership<'a> {
    Absent,
    Managed(&'a FileRecord),
    /// ruleform did not write exactly these bytes, but may replace them.
    Taken(TakeoverReason),
    Blocked(Blocked),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TakeoverReason {
    /// `import` or `adopt` copied its text to the sources.
    Imported,
    /// It has the desired text, and another executable bit.
    ModeDiffers,
    /// A merge left only recorded or desired spans in it.
    Merged,
    GeneratedByStdagent,
}

/// How an existing file compares with the records of its path.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum FileMatch<'a> {
    /// Exactly, or apart from formatting.
    Recorded(&'a FileRecord),
    Takeover,
    Symlink,
    MergeOfRecords,
    /// It matches no record of ruleform's. The verdict is by stdagent's records.
    None(StdagentMatch),
}

/// What to do with one entry of a shared file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum EntryAction {
    /// It is neither desired nor present.
    Forget,
    Keep,
    Create,
    Update,
    Delete,
    Blocked(Blocked),
}

impl TakeoverReason {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Imported => "taken over",
            Self::ModeDiffers => "its mode differs",
            Self::Merged => "git merged it",
            Self::GeneratedByStdagent => "taken over from stdagent",
        }
    }
}

/// `file_match` is `None` for an absent file. `is_recorded` says whether its path has any record.
pub(super) fn classify_file(file_match: Option<FileMatch<'_>>, is_recorded: bool) -> Ownership<'_> {
    match file_match {
        None => Ownership::Absent,
        Some(FileMatch::Recorded(record)) => Ownership::Managed(record),
        Some(FileMatch::Takeover) => Ownership::Taken(TakeoverReason::Imported),
        Some(FileMatch::Symlink) => Ownership::Blocked(Blocked::Symlink),
        Some(FileMatch::MergeOfRecords) => Ownership::Taken(TakeoverReason::Merged),
        Some(FileMatch::None(StdagentMatch::Generated)) => {
            Ownership::Taken(TakeoverReason::GeneratedByStdagent)
        }
        Some(FileMatch::None(StdagentMatch::Unknown)) if !is_recorded => {
            Ownership::Blocked(Blocked::Foreign)
        }
        Some(FileMatch::None(_)) => Ownership::Blocked(Blocked::Edited),
    }
}

pub(super) fn classify_entry(
    desired: Option<Hash>,
    actual: Option<Hash>,
    recorded: &[Hash],
) -> EntryAction {
    match (desired, actual) {
        (None, None) => EntryAction::Forget,
        (Some(_), None) => EntryAction::Create,
        (Some(desired), Some(actual)) if desired == actual => EntryAction::Keep,
        (_, Some(_)) if recorded.is_empty() => EntryAction::Blocked(Blocked::Foreign),
        (_, Some(actual)) if !recorded.contains(&actual) => EntryAction::Blocked(Blocked::Edited),
        (Some(_), Some(_)) => EntryAction::Update,
        (None, Some(_)) => EntryAction::Delete,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_replaceable_only_by_a_record_or_a_takeover() {
        let record = FileRecord::default();
        let (edited, foreign) =
            (Ownership::Blocked(Blocked::Edited), Ownership::Blocked(Blocked::Foreign));
        for (file_match, is_recorded, expected) in [
            (None, true, Ownership::Absent),
            (Some(FileMatch::Recorded(&record)), true, Ownership::Managed(&record)),
            (Some(FileMatch::Takeover), true, Ownership::Taken(TakeoverReason::Imported)),
            (Some(FileMatch::MergeOfRecords), true, Ownership::Taken(TakeoverReason::Merged)),
            (Some(FileMatch::Symlink), true, Ownership::Blocked(Blocked::Symlink)),
            (
                Some(FileMatch::None(StdagentMatch::Generated)),
                false,
                Ownership::Taken(TakeoverReason::GeneratedByStdagent),
            ),
            (Some(FileMatch::None(StdagentMatch::Edited)), false, edited),
            (Some(FileMatch::None(StdagentMatch::Unknown)), true, edited),
            (Some(FileMatch::None(StdagentMatch::Unknown)), false, foreign),
        ] {
            assert_eq!(classify_file(file_match, is_recorded), expected, "{file_match:?}");
        }
    }

    #[test]
    fn an_entry_changes_only_if_its_value_is_recorded() {
        let [old, new, other] =
            ["old", "new", "other"].map(|text| Hash::from_bytes(text.as_bytes()));
        for (desired, actual, recorded, expected) in [
            (None, None, &[old][..], EntryAction::Forget),
            (Some(new), None, &[old], EntryAction::Create),
            (Some(new), Some(new), &[], EntryAction::Keep),
            (Some(new), Some(old), &[other, old], EntryAction::Update),
            (None, Some(old), &[old], EntryAction::Delete),
            (Some(new), Some(other), &[], EntryAction::Blocked(Blocked::Foreign)),
            (Some(new), Some(other), &[old], EntryAction::Blocked(Blocked::Edited)),
            (None, Some(other), &[old], EntryAction::Blocked(Blocked::Edited)),
        ] {
            assert_eq!(
                classify_entry(desired, actual, recorded),
                expected,
                "{desired:?} {actual:?}"
            );
        }
    }
}
