//! The address of one entry in a shared file.

use serde::{Deserialize, Serialize};

/// The location of an entry in a shared file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum EntryAddress {
    /// The value at this key path.
    Key(Vec<String>),
    /// One element, identified by its value, of the list at this key path.
    Element(Vec<String>),
    /// The element of the list at `list` whose `field` is `name`.
    Named { list: Vec<String>, field: String, name: String },
    /// The text between the two marker lines.
    Block,
}
