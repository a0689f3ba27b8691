//! Moves an entry among its siblings, for the files in which the first or the last match wins.

use serde_json::Value;

use super::{Child, ConfigFileEditor, get_or_insert};
use crate::format::editor::EntryAddress;

impl ConfigFileEditor {
    /// Moves the entry just set in `slot` to the index that `choose_index` returns for its siblings, if
    /// any.
    pub fn reorder_entry(
        &mut self,
        slot: &EntryAddress,
        value: &Value,
        choose_index: impl FnOnce(&[Child]) -> Option<usize>,
    ) {
        match slot {
            EntryAddress::Key(keys) => {
                let Some((name, table)) = keys.split_last() else { return };
                let Value::Object(members) = get_or_insert(&mut self.value, table) else { return };
                let siblings = members.iter().filter(|(key, _)| *key != name);
                let siblings: Vec<_> =
                    siblings.map(|(key, value)| (Some(key.as_str()), value)).collect();
                if let Some(index) = choose_index(&siblings) {
                    members.shift_insert(index, name.clone(), value.clone());
                }
            }
            EntryAddress::Element(list) => {
                let Value::Array(elements) = get_or_insert(&mut self.value, list) else { return };
                let Some((_, siblings)) = elements.split_last().filter(|(last, _)| *last == value)
                else {
                    return;
                };
                let siblings: Vec<_> = siblings.iter().map(|element| (None, element)).collect();
                if let Some(index) = choose_index(&siblings) {
                    elements[index..].rotate_right(1);
                    self.element_indices.clear();
                }
            }
            EntryAddress::Named { .. } | EntryAddress::Block => {}
        }
    }
}
