//! Recognizes a recorded file after a formatter or an editor has rewritten it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use super::{CanonicalHash, FileRecord, Span, normalize_newlines};
use crate::base::path::ProjectPath;
use crate::format::canonical;
use crate::format::canonical::{BOM, CanonicalBlock, Syntax};
use crate::model::output::{Segment, SegmentKind};

/// The most trailing newlines that are restored. The recorded length is untrusted.
const MAX_FINAL_NEWLINES: usize = 64;

/// The encoded blocks of each body, by its address. Most bodies are in one output for each agent.
#[derive(Default)]
pub struct BodyCache(Mutex<HashMap<usize, Arc<EncodedBlocks>>>);

#[derive(Default)]
struct EncodedBlocks {
    bytes: Vec<u8>,
    count: usize,
}

impl EncodedBlocks {
    fn new(blocks: &[CanonicalBlock]) -> Self {
        let mut bytes = Vec::new();
        for CanonicalBlock { canonical_text, .. } in blocks {
            bytes.extend((canonical_text.len() as u64).to_le_bytes());
            bytes.extend(canonical_text.as_bytes());
        }
        Self { bytes, count: blocks.len() }
    }

    fn parse(syntax: Syntax, text: &[u8]) -> Option<Self> {
        Some(Self::new(&syntax.parse_blocks(&normalize_newlines(text))?))
    }
}

impl BodyCache {
    /// Parses a span's body once, if it follows a comment line and so starts a block of its own.
    fn hash_span(&self, syntax: Syntax, segments: &[Segment]) -> Option<CanonicalHash> {
        let hash_whole = || {
            Some(CanonicalHash::new(&[&EncodedBlocks::parse(
                syntax,
                &Segment::concat_bytes(segments),
            )?]))
        };
        let [prefix @ .., body] = segments else { return hash_whole() };
        let prefix = Segment::concat_bytes(prefix);
        let starts_block = prefix.ends_with(b"-->\n\n") && !body.bytes.starts_with(b"---");
        if syntax != Syntax::Markdown || body.kind != SegmentKind::Body || !starts_block {
            return hash_whole();
        }
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let address = body.bytes.as_ptr().addr();
        let cached = lock().get(&address).cloned();
        let blocks = cached.or_else(|| {
            let blocks = Arc::new(EncodedBlocks::parse(syntax, &body.bytes)?);
            lock().insert(address, blocks.clone());
            Some(blocks)
        })?;
        let hash = Some(CanonicalHash::new(&[&EncodedBlocks::parse(syntax, &prefix)?, &blocks]));
        debug_assert_eq!(hash, hash_whole());
        hash
    }
}

impl CanonicalHash {
    fn new(parts: &[&EncodedBlocks]) -> Self {
        let mut hasher = blake3::Hasher::new();
        for part in parts {
            hasher.update(&part.bytes);
        }
        Self {
            hash: hasher.finalize().into(),
            block_count: parts.iter().map(|part| part.count).sum(),
        }
    }
}

impl Span {
    /// The number of blocks in this span, if `blocks` starts with them.
    pub fn match_blocks(&self, blocks: &[CanonicalBlock]) -> Option<usize> {
        let expected = self.canonical_hash?;
        let actual =
            CanonicalHash::new(&[&EncodedBlocks::new(blocks.get(..expected.block_count)?)]);
        (actual == expected).then_some(expected.block_count)
    }
}

impl FileRecord {
    /// Sets the canonical hash of each span. `segments` are those that the record was made from. A span
    /// that is also in `known_spans` is not parsed again, which keeps an idle run fast.
    pub fn add_canonical_hashes<'a>(
        &mut self,
        path: &ProjectPath,
        segments: &[Segment],
        known_spans: impl Iterator<Item = &'a Span>,
        cache: &BodyCache,
    ) {
        let Some(syntax) = Syntax::from_path(path) else { return };
        let known: HashMap<_, _> =
            known_spans.filter_map(|span| Some((span.hash, span.canonical_hash?))).collect();
        let piece_groups = segments.chunk_by(|left, right| left.origin == right.origin);
        for (span, segments) in self.spans.iter_mut().zip(piece_groups) {
            span.canonical_hash =
                known.get(&span.hash).copied().or_else(|| cache.hash_span(syntax, segments));
        }
    }

    /// The bytes of each span, if `text` differs from the recorded file at `path` at most in
    /// formatting. `text` has LF line endings.
    pub fn split_reformatted(&self, path: &ProjectPath, text: &[u8]) -> Option<Vec<Vec<u8>>> {
        let split_exact =
            |text: &[u8]| Some(self.split(text)?.into_iter().map(Vec::from).collect());
        split_exact(text)
            .or_else(|| {
                self.list_resave_candidates(path, text).iter().find_map(|text| split_exact(text))
            })
            .or_else(|| self.split_by_canonical_hashes(path, text))
    }

    /// Whether [`Self::split_reformatted`] succeeds, or would with some spans from `desired`. A
    /// formatter that rewrites a source and its outputs in one run gives such a mix.
    pub fn matches_reformatted(
        &self,
        path: &ProjectPath,
        text: &[u8],
        desired: Option<&Self>,
    ) -> bool {
        let parse_blocks = || Syntax::from_path(path)?.parse_blocks(text);
        self.split_reformatted(path, text).is_some()
            || desired.is_some_and(|desired| {
                parse_blocks().is_some_and(|blocks| self.matches_mixed(desired, &blocks))
            })
    }

    fn matches_mixed(&self, desired: &Self, blocks: &[CanonicalBlock]) -> bool {
        let remaining = self.spans.iter().try_fold(blocks, |blocks, span| {
            let updated = desired.spans.iter().filter(|other| other.origin == span.origin);
            let block_counts = updated.chain([span]).filter_map(|span| span.match_blocks(blocks));
            Some(&blocks[block_counts.max()?..])
        });
        remaining.is_some_and(<[CanonicalBlock]>::is_empty)
    }

    /// What `text` may have been before an editor changed its BOM, its final newlines or the blank
    /// line after its frontmatter. Scripts and older records have no canonical hash.
    fn list_resave_candidates(&self, path: &ProjectPath, text: &[u8]) -> Vec<Vec<u8>> {
        let Some(content) = canonical::trim_bom_and_newlines(text) else { return Vec::new() };
        let has_frontmatter =
            Syntax::from_path(path) == Some(Syntax::Markdown) && content.starts_with("---\n");
        let unspaced = has_frontmatter.then(|| content.replacen("\n---\n\n", "\n---\n", 1));
        let recorded_length = self.spans.iter().map(Span::length).fold(0, usize::saturating_add);
        let contents = unspaced.as_deref().into_iter().chain([content]);
        let candidates = contents.flat_map(|content| ["", BOM].map(|bom| [bom, content].concat()));
        let pad = |candidate: String| {
            let newline_count = recorded_length.checked_sub(candidate.len())?;
            (newline_count <= MAX_FINAL_NEWLINES)
                .then(|| (candidate + &"\n".repeat(newline_count)).into_bytes())
        };
        candidates.filter_map(pad).collect()
    }

    fn split_by_canonical_hashes(&self, path: &ProjectPath, text: &[u8]) -> Option<Vec<Vec<u8>>> {
        let blocks = Syntax::from_path(path)?.parse_blocks(text)?;
        let (mut remaining, mut start) = (&blocks[..], 0);
        let mut parts = Vec::with_capacity(self.spans.len());
        for (index, span) in self.spans.iter().enumerate() {
            remaining = &remaining[span.match_blocks(remaining)?..];
            let next_role = self.spans.get(index + 1).and_then(|next| next.segments.first());
            let end = match (remaining.first(), next_role) {
                (None, _) => text.len(),
                // The blank line before the first manifest line belongs to the heading.
                (Some(block), Some((SegmentKind::Pointer, _))) => block.line_start,
                (Some(block), _) => block.find_separator_start(text),
            };
            parts.push(text.get(start..end)?.to_vec());
            start = end;
        }
        remaining.is_empty().then_some(parts)
    }
}
