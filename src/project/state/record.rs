//! What we remember about a path: enough to recognise our bytes, piece by piece.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;

use crate::format::editor::Slot;
use crate::model::output::{Entry, Origin, Piece, Role, TargetName};

/// The first half of a BLAKE3 hash, which keeps the lock file's lines short.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Hash(u128);

/// A short hash of one line or phrase.
pub type Fingerprint = u32;

#[derive(Clone, Debug, PartialEq)]
pub enum Record {
    File(FileRecord),
    Shared(SharedRecord),
    /// A file or symlink that we did not write, and were told to take over.
    Taken(Takeover),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Takeover {
    pub hash: Hash,
    /// The text that the sources must hold. The first release recorded none.
    pub fingerprints: Option<Vec<Fingerprint>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct FileRecord {
    pub targets: Vec<TargetName>,
    pub executable: bool,
    /// The spans fill the managed section of a hand-written file.
    pub section: bool,
    pub spans: Vec<Span>,
}

/// Neighbouring pieces of one origin, under one hash.
#[derive(Clone, Debug, PartialEq)]
pub struct Span {
    pub origin: Option<Origin>,
    pub hash: Hash,
    /// Each piece's role, and its length with line ends normalised.
    pub pieces: Vec<(Role, usize)>,
    /// `None` for a file without a known syntax, and in the records of the first release.
    pub canonical_hash: Option<CanonicalHash>,
}

/// The hash of a span's [canonical form](crate::format::canonical).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CanonicalHash {
    pub hash: Hash,
    pub block_count: usize,
}

/// Where a piece lies in an output's normalised bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecordedPiece {
    pub origin: Option<Origin>,
    pub role: Role,
    pub range: Range<usize>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SharedRecord {
    /// We created the file, so it goes with its last entry.
    pub created: bool,
    pub entries: Vec<EntryRecord>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct EntryRecord {
    pub slot: Slot,
    pub hash: Hash,
    pub label: String,
    pub origin: Option<Origin>,
    pub targets: Vec<TargetName>,
    /// We did not write this value.
    pub taken: bool,
    /// For a value that was taken over, the text that the sources must hold.
    pub fingerprints: Vec<Fingerprint>,
}

/// Text with LF line ends, since git may check a file out with CRLF. Binary stays as it is.
pub fn normalised(bytes: &[u8]) -> Cow<'_, [u8]> {
    if memchr::memchr(b'\r', bytes).is_none() || memchr::memchr(0, bytes).is_some() {
        return bytes.into();
    }
    let mut text = Vec::with_capacity(bytes.len());
    let mut from = 0;
    for at in memchr::memmem::find_iter(bytes, b"\r\n") {
        text.extend_from_slice(&bytes[from..at]);
        from = at + 1;
    }
    text.extend_from_slice(&bytes[from..]);
    text.into()
}

/// As [`normalised`], without a copy of bytes that need no change.
pub fn normalised_shared(bytes: Arc<[u8]>) -> Arc<[u8]> {
    match normalised(&bytes) {
        Cow::Owned(changed) => changed.into(),
        Cow::Borrowed(_) => bytes,
    }
}

impl Hash {
    pub fn of(bytes: &[u8]) -> Self {
        blake3::hash(bytes).into()
    }

    /// Of a value, whatever the order of its keys.
    pub fn of_value(slot: &Slot, value: &Value) -> Self {
        if let (Slot::Block, Value::String(text)) = (slot, value) {
            return Self::of(text.trim_matches('\n').as_bytes());
        }
        let mut sorted = value.clone();
        sorted.sort_all_objects();
        Self::of(sorted.to_string().as_bytes())
    }

    pub fn to_fingerprint(self) -> Fingerprint {
        self.0 as Fingerprint
    }

    pub fn parse(hex: &str) -> Option<Self> {
        u128::from_str_radix(hex, 16).ok().filter(|_| hex.len() == 32).map(Self)
    }
}

impl From<blake3::Hash> for Hash {
    fn from(hash: blake3::Hash) -> Self {
        Self(u128::from_be_bytes(std::array::from_fn(|at| hash.as_bytes()[at])))
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

impl Record {
    pub fn as_file(&self) -> Option<&FileRecord> {
        if let Self::File(file) = self { Some(file) } else { None }
    }

    pub fn as_shared(&self) -> Option<&SharedRecord> {
        if let Self::Shared(shared) = self { Some(shared) } else { None }
    }

    pub fn has_takeover(&self) -> bool {
        match self {
            Self::File(_) => false,
            Self::Shared(shared) => shared.entries.iter().any(|entry| entry.taken),
            Self::Taken(_) => true,
        }
    }

    pub fn targets(&self) -> impl Iterator<Item = &TargetName> {
        let entries = self.as_shared().into_iter().flat_map(|shared| &shared.entries);
        let of_file = self.as_file().into_iter().flat_map(|file| &file.targets);
        of_file.chain(entries.flat_map(|entry| &entry.targets))
    }

    pub fn origins(&self) -> impl Iterator<Item = &Origin> {
        let entries = self.as_shared().into_iter().flat_map(|shared| &shared.entries);
        let of_file = self.as_file().into_iter().flat_map(FileRecord::origins);
        of_file.chain(entries.filter_map(|entry| entry.origin.as_ref()))
    }
}

impl FileRecord {
    pub fn new(pieces: &[Piece], targets: &[TargetName], executable: bool) -> Self {
        let spans = pieces.chunk_by(|a, b| a.origin == b.origin).map(|neighbours| {
            let mut hasher = blake3::Hasher::new();
            let pieces = neighbours.iter().map(|piece| {
                let bytes = normalised(&piece.bytes);
                hasher.update(&bytes);
                (piece.role, bytes.len())
            });
            let pieces = pieces.collect();
            Span {
                origin: neighbours[0].origin.clone(),
                hash: hasher.finalize().into(),
                pieces,
                canonical_hash: None,
            }
        });
        Self { targets: targets.to_vec(), executable, section: false, spans: spans.collect() }
    }

    /// Each span's part of `text`, if `text` is exactly what was recorded.
    pub fn split<'a>(&self, mut text: &'a [u8]) -> Option<Vec<&'a [u8]>> {
        let mut parts = Vec::with_capacity(self.spans.len());
        for span in &self.spans {
            let part = span.at_start_of(text)?;
            text = &text[part.len()..];
            parts.push(part);
        }
        text.is_empty().then_some(parts)
    }

    pub fn origins(&self) -> impl Iterator<Item = &Origin> {
        self.spans.iter().filter_map(|span| span.origin.as_ref())
    }

    pub fn pieces(&self) -> Vec<RecordedPiece> {
        let mut end = 0usize;
        let mut pieces = Vec::new();
        for span in &self.spans {
            for &(role, length) in &span.pieces {
                let start = end;
                end = end.saturating_add(length);
                pieces.push(RecordedPiece { origin: span.origin.clone(), role, range: start..end });
            }
        }
        pieces
    }
}

impl Span {
    /// This span's bytes, if `text` starts with them.
    pub fn at_start_of<'a>(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        text.get(..self.length()).filter(|part| Hash::of(part) == self.hash)
    }

    pub fn length(&self) -> usize {
        self.pieces.iter().fold(0, |sum, (_, length)| sum.saturating_add(*length))
    }
}

impl SharedRecord {
    pub fn holds(&self, slot: &Slot, value: &Value) -> bool {
        let hash = Hash::of_value(slot, value);
        self.entries.iter().any(|entry| entry.hash == hash && entry.slot == *slot)
    }
}

impl EntryRecord {
    pub fn new(entry: &Entry) -> Self {
        Self {
            slot: entry.slot.clone(),
            hash: Hash::of_value(&entry.slot, &entry.value),
            label: entry.label.clone(),
            origin: entry.origin.clone(),
            targets: entry.targets.clone(),
            taken: false,
            fingerprints: Vec::new(),
        }
    }

    /// What tells this entry from the file's others. An element is known by its value.
    pub fn identity(&self) -> (&Slot, Option<Hash>) {
        (&self.slot, matches!(self.slot, Slot::Element(_)).then_some(self.hash))
    }
}
