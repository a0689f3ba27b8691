//! Detects hand edits of entries whose identity is their text: list elements and permission keys.
//!
//! Such an edit removes a recorded member and adds an unrecorded one. A member that has been in
//! the file together with the recorded one, according to the state or to git, is the user's own.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use serde_json::{Value, json};

use super::{Disk, Records};
use crate::base::path::ProjectPath;
use crate::format::editor::{ConfigFileEditor, EntryAddress};
use crate::model::output::{ManagedEntry, TargetName};
use crate::project::state::{EntryRecord, Hash, Record, State};
use crate::system::git::Git;
use crate::target::{Catalog, RuleStorage};

/// Two values are similar if they share more than this fraction of their words.
const SIMILARITY_THRESHOLD: f64 = 0.5;
/// The number of a file's commits that are searched for a version with the recorded member.
const REVISION_LIMIT: &str = "--max-count=20";

#[derive(Default)]
pub struct ElementEdits<'a> {
    pub edited: Vec<EditedElement<'a>>,
    /// Desired entries that were removed from the file and have no replacement.
    pub deleted: Vec<&'a ManagedEntry>,
    /// Desired entries that a hand edit of the paired record has already written.
    pub transferred: Vec<(&'a ManagedEntry, &'a EntryRecord)>,
}

pub struct EditedElement<'a> {
    /// What the sources generate now. It differs from `claim` if they have changed too.
    pub entry: &'a ManagedEntry,
    pub claim: &'a EntryRecord,
    /// The slot and the value of the replacement.
    pub slot: EntryAddress,
    pub value: Value,
}

struct Member<'a> {
    id: Hash,
    slot: EntryAddress,
    value: &'a Value,
}

/// The keys of an object whose lists (`true`) or whose own keys (`false`) hold the managed entries.
type Container<'a> = (bool, &'a [String]);

impl<'a> ElementEdits<'a> {
    pub fn find(
        disk: &Disk,
        catalog: &Catalog,
        records: &'a Records,
        path: &ProjectPath,
        file: &ConfigFileEditor,
        desired: &'a [ManagedEntry],
    ) -> Self {
        let mut edits = Self::default();
        let all_claims = list_claims(catalog, path, records.list_for_path(path));
        let containers = list_containers(all_claims.iter().copied());
        let members = list_members(file, &containers);
        let present: HashSet<_> = members.iter().map(|member| member.id).collect();
        let is_missing = |claim: &&EntryRecord| !present.contains(&hash_identity(claim.identity()));
        // The records of an interrupted run name entries that were never written.
        if !all_claims.iter().any(is_missing) || records.state.pending_rows.contains_key(path) {
            return edits;
        }
        let row = records.state.rows.get(path);
        // Git replaces a tracked file together with the lock file. Only ruleform writes any other.
        let is_tracked = disk.is_tracked(path);
        let written = match row {
            _ if is_tracked && records.has_lock() => records.in_lock(path),
            Some(row) => &row.records,
            None if disk.is_in_repository() => &[],
            None => records.in_lock(path),
        };
        let mut missing = list_claims(catalog, path, written.iter());
        missing.retain(|claim| is_missing(claim) && !claim.taken);
        let owned = all_claims.iter().filter(|claim| !claim.taken);
        let owned: HashSet<_> = owned.map(|claim| hash_identity(claim.identity())).collect();
        let stored = row.and_then(|row| read_member_index(disk, row.hash?)).unwrap_or_default();
        let stored_ids: HashSet<_> = stored.iter().collect();
        let is_new =
            |member: &&Member| !owned.contains(&member.id) && !stored_ids.contains(&member.id);
        let candidates: Vec<_> = members.iter().filter(is_new).collect();
        let mut baselines = vec![stored];
        if is_tracked && !candidates.is_empty() {
            baselines.extend(read_committed_indexes(disk, path, &containers, &missing));
        }

        let desired_by_id: HashMap<_, _> =
            desired.iter().map(|entry| (hash_identity(identify_entry(entry)), entry)).collect();
        let find_desired =
            |claim: &EntryRecord| desired_by_id.get(&hash_identity(claim.identity())).copied();
        let pairs = pair_members(&missing, &candidates, &members, &baselines, &find_desired);
        let mut unwritten: Vec<_> = desired.iter().collect();
        unwritten.retain(|entry| {
            let id = hash_identity(identify_entry(entry));
            !present.contains(&id) && !owned.contains(&id)
        });
        for (claim, pair) in missing.into_iter().zip(pairs) {
            let Some(member) = pair else {
                edits.deleted.extend(find_desired(claim));
                continue;
            };
            if let Some(entry) = desired_by_id.get(&member.id) {
                edits.transferred.push((entry, claim));
                continue;
            }
            // Without this, the new version from the sources would be written next to the edit.
            let take_new_version = || {
                let words = split_words(&member.slot, member.value);
                let index = unwritten.iter().position(|entry| {
                    is_same_list(&entry.slot, &claim.slot)
                        && (entry.label == claim.label
                            || measure_similarity(&words, &split_words(&entry.slot, &entry.value))
                                > SIMILARITY_THRESHOLD)
                })?;
                Some(unwritten.remove(index))
            };
            if let Some(entry) = find_desired(claim).or_else(take_new_version) {
                let (slot, value) = (member.slot.clone(), member.value.clone());
                edits.edited.push(EditedElement { entry, claim, slot, value });
            }
        }
        edits
    }
}

/// For each of `missing`, the candidate that replaced it.
fn pair_members<'m, 'e>(
    missing: &[&EntryRecord],
    candidates: &[&'m Member<'m>],
    members: &[Member],
    baselines: &[Vec<Hash>],
    find_desired: &dyn Fn(&EntryRecord) -> Option<&'e ManagedEntry>,
) -> Vec<Option<&'m Member<'m>>> {
    let candidate_words: Vec<_> =
        candidates.iter().map(|member| split_words(&member.slot, member.value)).collect();
    let mut scored = Vec::new();
    for (claim_index, claim) in missing.iter().enumerate() {
        let id = hash_identity(claim.identity());
        let versions: Vec<_> = baselines.iter().filter(|ids| ids.contains(&id)).collect();
        let known: HashSet<_> = versions.iter().copied().flatten().copied().collect();
        let same_gap = versions.first().map(|ids| list_members_in_gap(claim, ids, &known, members));
        let words = match find_desired(claim) {
            Some(entry) => split_words(&entry.slot, &entry.value),
            // Only the label is left of the value: `hook EVENT: COMMAND` or `DECISION RULE`.
            None => {
                let label = claim.label.split_once(": ").or(claim.label.split_once(' '));
                split_words(&EntryAddress::Block, &label.unwrap_or_default().1.into())
            }
        };
        for (index, member) in
            candidates.iter().enumerate().filter(|(_, member)| !known.contains(&member.id))
        {
            let is_in_gap = same_gap.as_ref().is_some_and(|ids| ids.contains(&member.id));
            let similarity = if is_same_list(&member.slot, &claim.slot) {
                measure_similarity(&words, &candidate_words[index])
            } else {
                // An unchanged element in a sibling list was moved, as from `allow` to `deny`.
                let is_moved = find_container(&member.slot) == find_container(&claim.slot)
                    && Hash::from_value(&member.slot, member.value) == claim.hash;
                f64::from(is_moved)
            };
            if similarity > SIMILARITY_THRESHOLD || (is_in_gap && similarity > 0.0) {
                scored.push((similarity, is_in_gap, claim_index, index));
            }
        }
    }
    // The sort is stable, so a tie goes to the earlier member: additions are usually appended.
    scored.sort_by(|left, right| right.1.cmp(&left.1).then(right.0.total_cmp(&left.0)));
    let (mut pairs, mut paired) = (vec![None; missing.len()], HashSet::new());
    for (_, _, claim_index, index) in scored {
        if pairs[claim_index].is_none() && paired.insert(index) {
            pairs[claim_index] = Some(candidates[index]);
        }
    }
    pairs
}

/// The members that lie between the same surviving neighbours as `claim` did in `baseline`.
fn list_members_in_gap(
    claim: &EntryRecord,
    baseline: &[Hash],
    baseline_ids: &HashSet<Hash>,
    members: &[Member],
) -> HashSet<Hash> {
    let claim_id = hash_identity(claim.identity());
    let earlier: HashSet<_> = baseline.iter().take_while(|id| **id != claim_id).collect();
    let siblings = members.iter().filter(|member| is_same_list(&member.slot, &claim.slot));
    let ids: Vec<_> = siblings.map(|member| member.id).collect();
    let start = ids.iter().rposition(|id| earlier.contains(id)).map_or(0, |index| index + 1);
    ids[start..].iter().copied().take_while(|id| !baseline_ids.contains(id)).collect()
}

/// What the state stores for a shared file: a hash of each member next to `entries`, in order.
pub fn format_member_index(
    catalog: &Catalog,
    path: &ProjectPath,
    file: &ConfigFileEditor,
    entries: &[EntryRecord],
) -> Option<Arc<[u8]>> {
    let entries = entries.iter().filter(|entry| is_identified_by_text(catalog, path, entry));
    let members = list_members(file, &list_containers(entries));
    let index: String = members.iter().map(|member| format!("{}\n", member.id)).collect();
    (!index.is_empty()).then(|| index.into_bytes().into())
}

fn read_member_index(disk: &Disk, hash: blake3::Hash) -> Option<Vec<Hash>> {
    let bytes = State::open(disk.root()).ok()??.read_blob(&hash.to_hex()).ok()??;
    str::from_utf8(&bytes).ok()?.lines().map(Hash::parse).collect()
}

/// The member indexes of the file's commits, newest first, until each of `missing` is in one.
fn read_committed_indexes(
    disk: &Disk,
    path: &ProjectPath,
    containers: &BTreeSet<Container>,
    missing: &[&EntryRecord],
) -> Vec<Vec<Hash>> {
    let mut unseen: HashSet<_> =
        missing.iter().map(|claim| hash_identity(claim.identity())).collect();
    let git = Git::new(disk.root());
    let commits = git.run(&["rev-list", REVISION_LIMIT, "HEAD", "--", &format!("./{path}")]);
    let mut indexes = Vec::new();
    for commit in String::from_utf8_lossy(&commits.unwrap_or_default()).lines() {
        if unseen.is_empty() {
            break;
        }
        let blob = git.run(&["cat-file", "blob", &format!("{commit}:./{path}")]).ok();
        let Ok(file) = ConfigFileEditor::parse(path, blob.as_deref()) else { continue };
        let ids: Vec<_> = list_members(&file, containers).iter().map(|member| member.id).collect();
        ids.iter().for_each(|id| _ = unseen.remove(id));
        indexes.push(ids);
    }
    indexes
}

/// Whether `slot` is a rule in a permission table of one of `targets`.
pub fn is_permission_key(
    catalog: &Catalog,
    path: &ProjectPath,
    slot: &EntryAddress,
    targets: &[TargetName],
) -> bool {
    let mut files =
        targets.iter().filter_map(|name| catalog.get(name)).flat_map(|target| &target.permissions);
    matches!(slot, EntryAddress::Key(keys) if files.any(|file| {
        file.store == RuleStorage::Table && file.file == *path && file.key.first() == keys.first()
    }))
}

/// The same value as [`EntryRecord::identity`] of the entry's record.
pub fn identify_entry(entry: &ManagedEntry) -> (&EntryAddress, Option<Hash>) {
    identify_value(&entry.slot, &entry.value)
}

fn identify_value<'a>(slot: &'a EntryAddress, value: &Value) -> (&'a EntryAddress, Option<Hash>) {
    (slot, matches!(slot, EntryAddress::Element(_)).then(|| Hash::from_value(slot, value)))
}

fn hash_identity((slot, hash): (&EntryAddress, Option<Hash>)) -> Hash {
    Hash::from_bytes(json!([slot, hash.map(|hash| hash.to_string())]).to_string().as_bytes())
}

fn is_identified_by_text(catalog: &Catalog, path: &ProjectPath, entry: &EntryRecord) -> bool {
    matches!(entry.slot, EntryAddress::Element(_))
        || is_permission_key(catalog, path, &entry.slot, &entry.targets)
}

fn list_claims<'a>(
    catalog: &Catalog,
    path: &ProjectPath,
    records: impl Iterator<Item = &'a Record>,
) -> Vec<&'a EntryRecord> {
    let mut seen = HashSet::new();
    let claims = records.filter_map(Record::as_shared).flat_map(|shared| &shared.entries);
    claims
        .filter(|claim| {
            is_identified_by_text(catalog, path, claim)
                && seen.insert((claim.identity(), claim.taken))
        })
        .collect()
}

fn find_container(slot: &EntryAddress) -> Option<Container<'_>> {
    match slot {
        EntryAddress::Element(keys) => Some((true, keys.split_last()?.1)),
        EntryAddress::Key(keys) => Some((false, keys.split_last()?.1)),
        EntryAddress::Named { .. } | EntryAddress::Block => None,
    }
}

fn list_containers<'a>(claims: impl Iterator<Item = &'a EntryRecord>) -> BTreeSet<Container<'a>> {
    claims.filter_map(|claim| find_container(&claim.slot)).collect()
}

fn is_same_list(left: &EntryAddress, right: &EntryAddress) -> bool {
    left == right
        || (matches!(left, EntryAddress::Key(_)) && find_container(left) == find_container(right))
}

fn list_members<'a>(
    file: &'a ConfigFileEditor,
    containers: &BTreeSet<Container>,
) -> Vec<Member<'a>> {
    let mut members = Vec::new();
    for (holds_lists, keys) in containers {
        let object = keys.iter().fold(file.value(), |value, key| &value[key]).as_object();
        for (key, value) in object.into_iter().flatten() {
            let keys: Vec<_> = keys.iter().chain([key]).cloned().collect();
            let (values, slot) = match holds_lists {
                true => (file.get_elements(&keys).unwrap_or_default(), EntryAddress::Element(keys)),
                false => (std::slice::from_ref(value), EntryAddress::Key(keys)),
            };
            members.extend(values.iter().map(|value| Member {
                id: hash_identity(identify_value(&slot, value)),
                slot: slot.clone(),
                value,
            }));
        }
    }
    members
}

/// The words of a member's scalar values and, for a permission key, of the key.
fn split_words(slot: &EntryAddress, value: &Value) -> BTreeSet<String> {
    let text = match value {
        Value::Array(items) => {
            return items.iter().flat_map(|item| split_words(slot, item)).collect();
        }
        Value::Object(fields) => {
            return fields.values().flat_map(|item| split_words(slot, item)).collect();
        }
        scalar if let EntryAddress::Key(keys) = slot => format!("{} {scalar}", json!(keys.last())),
        scalar => scalar.to_string(),
    };
    let words = text.split(|character: char| !character.is_alphanumeric());
    words.filter(|word| !word.is_empty()).map(String::from).collect()
}

/// The Dice coefficient, from 0 to 1.
fn measure_similarity(left: &BTreeSet<String>, right: &BTreeSet<String>) -> f64 {
    (2 * left.intersection(right).count()) as f64 / (left.len() + right.len()).max(1) as f64
}
