//! An MCP server in one target's config file.

mod decode;
mod encode;
#[cfg(test)]
mod tests;
pub mod variables;

pub use self::decode::{decode, is_empty, list_entries};
pub use self::encode::{encode, encode_name};
use crate::format::editor::EntryAddress;
use crate::format::fields::Fields;
use crate::target::McpFile;

/// The server fields that the source format defines.
pub const SOURCE_FIELDS: [&str; 6] = ["command", "args", "env", "cwd", "url", "headers"];

/// The slot of the server `name` in `file`.
pub fn get_slot(file: &McpFile, name: String) -> EntryAddress {
    match file.known_by.clone() {
        Some(field) => EntryAddress::Named { list: file.key.clone(), field, name },
        None => EntryAddress::Key(file.key.iter().cloned().chain([name]).collect()),
    }
}

/// Whether `fields` has `disabled = true` or `enabled = false`.
pub fn is_disabled(fields: &Fields) -> bool {
    fields.get("disabled").is_some_and(|on| on == true)
        || fields.get("enabled").is_some_and(|on| on == false)
}
