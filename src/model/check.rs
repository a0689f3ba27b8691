//! The fields that only a check has.

use super::Document;
use crate::format::shape;

impl Document {
    /// Whether the check is a lens, which reviews a whole change. Any other is a verifier, which
    /// reviews one file.
    pub fn is_lens(&self) -> bool {
        self.fields.get("scope").is_some_and(|scope| scope == "change")
    }

    /// Each file that enforces the check, as `PATH@HASH`.
    pub fn covered_by(&self) -> Vec<&str> {
        self.get_strings("covered_by")
    }

    /// Where the check came from: `#8`, a commit, or both as `#8@COMMIT`.
    pub fn seen_in(&self) -> Vec<&str> {
        self.get_strings("seen_in")
    }

    fn get_strings(&self, key: &str) -> Vec<&str> {
        self.fields.get(key).into_iter().flat_map(shape::iterate_strings).collect()
    }
}
