//! Keeps the records of each value of a home variable apart.
//!
//! A plan names `$CODEX_HOME/AGENTS.md`, and the records store it as `$CODEX_HOME@HASH/AGENTS.md`,
//! with a hash of the variable's value. Every other path is stored as it is.

use std::collections::BTreeMap;

use super::Disk;
use crate::base::path::ProjectPath;
use crate::system::home::strip_profile;

const HASH_DIGIT_COUNT: usize = 12;

impl Disk {
    pub fn encode_profile(&self, path: &ProjectPath) -> ProjectPath {
        let encode = |(variable, rest)| {
            let directory = self.is_named_by_variable(variable).then(|| self.locate(variable))?;
            let hash = blake3::hash(Vec::from_iter(&directory).join("/").as_bytes()).to_hex();
            ProjectPath::new(&format!("{variable}@{}/{rest}", &hash[..HASH_DIGIT_COUNT])).ok()
        };
        path.as_str().split_once('/').and_then(encode).unwrap_or_else(|| path.clone())
    }

    /// A path of another profile stays as it is stored.
    pub fn decode_profile(&self, stored: &ProjectPath) -> ProjectPath {
        let path = strip_profile(stored).filter(|path| self.encode_profile(path) == *stored);
        path.unwrap_or_else(|| stored.clone())
    }

    /// A key of the first release has no profile, and gives way to this profile's own.
    pub(super) fn decode_profile_keys<T>(&self, map: &mut BTreeMap<ProjectPath, T>) {
        let own = map.extract_if(.., |stored, _| {
            stored.as_str().starts_with('$') && self.decode_profile(stored) != *stored
        });
        let decoded =
            Vec::from_iter(own.map(|(stored, value)| (self.decode_profile(&stored), value)));
        map.extend(decoded);
    }
}
