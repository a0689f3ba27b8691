//! Preserves a file's encoding, BOM and line endings across an edit.

use std::ops::Range;
use std::time::{Duration, Instant};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use similar::{Algorithm, DiffTag};

#[derive(Clone, Debug)]
pub struct DecodedText {
    /// With LF line endings and no BOM.
    pub text: String,
    bom: Option<&'static Encoding>,
    /// With the original line endings.
    raw: String,
}

impl DecodedText {
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let text = crate::base::text::decode(bytes)?;
        let raw = UTF_8.decode(bytes).0.into_owned();
        let bom = Encoding::for_bom(bytes).map(|(encoding, _)| encoding);
        Some(Self { text, bom, raw })
    }

    pub fn lacks_final_newline(&self) -> bool {
        !self.text.is_empty() && !self.text.ends_with('\n')
    }

    pub fn encode(&self, text: &str) -> Vec<u8> {
        let bom = if self.bom.is_some() { "\u{feff}" } else { "" };
        let text = format!("{bom}{}", self.restore_line_endings(text));
        if self.bom == Some(UTF_16LE) {
            text.encode_utf16().flat_map(u16::to_le_bytes).collect()
        } else if self.bom == Some(UTF_16BE) {
            text.encode_utf16().flat_map(u16::to_be_bytes).collect()
        } else {
            text.into_bytes()
        }
    }

    /// Unchanged lines keep their line ending, and new lines get the file's most frequent one.
    fn restore_line_endings(&self, text: &str) -> String {
        let (crlf_count, line_count) =
            (self.raw.matches("\r\n").count(), self.raw.matches('\n').count());
        let line_ending = if crlf_count * 2 > line_count { "\r\n" } else { "\n" };
        if crlf_count == 0 || crlf_count == line_count {
            return text.replace('\n', line_ending);
        }
        let [raw, old, new] = [&*self.raw, &self.text, text]
            .map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
        let deadline = Some(Instant::now() + Duration::from_secs(1));
        let operations =
            similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, deadline);
        let restore_range = |(tag, old_lines, new_lines): (_, Range<usize>, Range<usize>)| match tag
        {
            DiffTag::Equal => raw[old_lines].concat(),
            _ => new[new_lines].concat().replace('\n', line_ending),
        };
        operations.iter().map(|operation| restore_range(operation.as_tag_tuple())).collect()
    }
}
