//! TOML, patched through a document model that keeps comments and order.

use serde_json::Value;
use toml_edit::visit_mut::{self, VisitMut};
use toml_edit::{
    Array, ArrayOfTables, Decor, DocumentMut, InlineTable, Item, KeyMut, RawString, Table,
    TableLike,
};

use super::ParseError;
use super::changes::ChildDiff;

pub(super) fn parse_value(text: &str) -> Result<Value, ParseError> {
    toml_edit::de::from_str(text).map_err(|error: toml_edit::de::Error| {
        // The parser's other messages can quote a value.
        let is_duplicate = error.message().starts_with("duplicate key");
        let reason = if is_duplicate { "it has a duplicate key" } else { "it is not valid TOML" };
        ParseError::new(reason, error.span().map_or(0, |span| span.start))
    })
}

pub fn patch(text: &str, old: &Value, new: &Value) -> Option<String> {
    let mut document: DocumentMut = text.parse().ok()?;
    // If the file has only comments, new entries go after them.
    let mut head = String::new();
    if document.is_empty() {
        head = text.to_owned();
        document.set_trailing("");
    }
    let mut patcher = TomlPatcher::default();
    patcher.patch_table(document.as_table_mut(), false, &ChildDiff::compute(old, new)?)?;
    let body = document.to_string();
    let body = if text.starts_with('\n') { &body } else { body.trim_start_matches('\n') };
    Some(head + &patcher.comments + body)
}

#[derive(Default)]
struct TomlPatcher {
    /// The comments of removed items, which move to the top of the file.
    comments: String,
}

impl TomlPatcher {
    fn patch_table(
        &mut self,
        table: &mut dyn TableLike,
        is_inline: bool,
        changes: &ChildDiff,
    ) -> Option<()> {
        for ((key, old), new) in &changes.existing {
            let (key, item) = table.get_key_value_mut((*key)?)?;
            match new {
                Some(new) => self.patch_item(item, old, new)?,
                None => {
                    let name = key.get().to_owned();
                    self.visit_table_like_kv_mut(key, item);
                    table.remove(&name);
                }
            }
        }
        for (key, value) in &changes.added {
            table
                .insert((*key)?, if is_inline { to_value(value)?.into() } else { to_item(value)? });
        }
        Some(())
    }

    fn patch_item(&mut self, item: &mut Item, old: &Value, new: &Value) -> Option<()> {
        match (item, ChildDiff::compute(old, new)) {
            _ if old == new => {}
            (Item::Value(value), _) => self.patch_value(value, old, new)?,
            (Item::Table(table), Some(changes)) => {
                let dotted = table.is_dotted();
                self.patch_table(table, dotted, &changes)?;
                table.set_implicit(table.is_implicit() && !table.is_empty());
            }
            (Item::ArrayOfTables(tables), Some(changes)) if is_table_list(new) => {
                self.patch_tables(tables, &changes)?
            }
            (item, _) => {
                self.visit_item_mut(item);
                *item = to_item(new)?;
            }
        }
        Some(())
    }

    fn patch_tables(&mut self, tables: &mut ArrayOfTables, changes: &ChildDiff) -> Option<()> {
        for (mut table, ((_, old), new)) in
            std::mem::take(tables).into_iter().zip(&changes.existing)
        {
            match new {
                Some(new) => {
                    self.patch_table(&mut table, false, &ChildDiff::compute(old, new)?)?;
                    tables.push(table);
                }
                None => self.visit_table_mut(&mut table),
            }
        }
        for (_, value) in &changes.added {
            tables.push(to_table(value)?);
        }
        Some(())
    }

    fn patch_value(
        &mut self,
        value: &mut toml_edit::Value,
        old: &Value,
        new: &Value,
    ) -> Option<()> {
        match (value, ChildDiff::compute(old, new)) {
            _ if old == new => {}
            (toml_edit::Value::InlineTable(table), Some(changes)) => {
                let count = table.len();
                self.patch_table(table, true, &changes)?;
                if table.len() != count && !table.to_string().contains('\n') {
                    table.fmt();
                }
            }
            (toml_edit::Value::Array(array), Some(changes)) => self.patch_array(array, &changes)?,
            (value, _) => {
                let decor = value.decor().clone();
                *value = to_value(new)?;
                *value.decor_mut() = decor;
            }
        }
        Some(())
    }

    fn patch_array(&mut self, array: &mut Array, changes: &ChildDiff) -> Option<()> {
        let last_prefix = array.iter().last().and_then(|last| last.decor().prefix()?.as_str());
        let indent = last_prefix.and_then(|prefix| Some(prefix[prefix.rfind('\n')?..].to_owned()));
        let elements: Vec<_> = array.iter().cloned().collect();
        array.clear();
        for (mut element, ((_, old), new)) in elements.into_iter().zip(&changes.existing) {
            match new {
                Some(new) => {
                    self.patch_value(&mut element, old, new)?;
                    array.push_formatted(element);
                }
                None => self.visit_value_mut(&mut element),
            }
        }
        for (_, value) in &changes.added {
            let prefix = indent.as_deref().unwrap_or(if array.is_empty() { "" } else { " " });
            array.push_formatted(to_value(value)?.decorated(prefix, ""));
        }
        Some(())
    }

    fn keep_comments(&mut self, decor: &Decor) {
        let texts =
            [decor.prefix(), decor.suffix()].into_iter().flatten().filter_map(RawString::as_str);
        for comment in texts.flat_map(str::lines).map(str::trim).filter(|line| !line.is_empty()) {
            self.comments += &format!("{comment}\n");
        }
    }
}

/// Collects the comments of an item before its removal.
impl VisitMut for TomlPatcher {
    fn visit_table_mut(&mut self, table: &mut Table) {
        self.keep_comments(table.decor());
        visit_mut::visit_table_mut(self, table);
    }

    fn visit_table_like_kv_mut(&mut self, key: KeyMut<'_>, item: &mut Item) {
        self.keep_comments(key.leaf_decor());
        self.visit_item_mut(item);
    }

    fn visit_value_mut(&mut self, value: &mut toml_edit::Value) {
        self.keep_comments(value.decor());
        visit_mut::visit_value_mut(self, value);
    }
}

fn is_table_list(value: &Value) -> bool {
    value.as_array().is_some_and(|list| !list.is_empty() && list.iter().all(Value::is_object))
}

/// Returns `None` if `value` contains a null, which TOML cannot represent.
fn to_item(value: &Value) -> Option<Item> {
    Some(match value {
        Value::Object(_) => to_table(value)?.into(),
        Value::Array(list) if is_table_list(value) => {
            list.iter().map(to_table).collect::<Option<ArrayOfTables>>()?.into()
        }
        _ => to_value(value)?.into(),
    })
}

fn to_table(value: &Value) -> Option<Table> {
    let mut table = Table::new();
    for (key, member) in value.as_object()? {
        table.insert(key, to_item(member)?);
    }
    table.set_implicit(!table.is_empty());
    Some(table)
}

fn to_value(value: &Value) -> Option<toml_edit::Value> {
    Some(match value {
        Value::Null => return None,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => {
            number.as_i64().map(Into::into).or(number.as_f64().map(Into::into))?
        }
        Value::String(text) => text.into(),
        Value::Array(list) => list.iter().map(to_value).collect::<Option<Array>>()?.into(),
        Value::Object(members) => {
            let members =
                members.iter().map(|(key, member)| Some((key.as_str(), to_value(member)?)));
            members.collect::<Option<InlineTable>>()?.into()
        }
    })
}
