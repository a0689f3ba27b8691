//! Adopts the edit of an entry in a shared file: an MCP server, or a document in a list.

use serde_json::{Value, json};

use super::Adopter;
use super::fields::{Versions, set};
use crate::base::path::ProjectPath;
use crate::base::secret;
use crate::format::editor::{ConfigFileEditor, EntryAddress};
use crate::format::fields::Fields;
use crate::import::dialect::server;
use crate::import::repository::Reason;
use crate::import::staged::servers_key;
use crate::model::output::ManagedEntry;
use crate::model::{DocumentKind, McpServer};
use crate::project::state::{EntryRecord, Hash};
use crate::target::dialect::document::TargetFormat;
use crate::target::dialect::{document, mcp};
use crate::target::{McpFile, Target};

impl<'a> Adopter<'a> {
    pub fn adopt_entry(
        &mut self,
        path: &ProjectPath,
        entry: &ManagedEntry,
        record: &EntryRecord,
        edited: &Value,
    ) -> Result<(), Reason> {
        if entry.slot == EntryAddress::Block {
            return self.adopt_ignored(path, entry, edited);
        }
        let base = self.written_value(path, entry, record).ok_or(super::BASE_IS_GONE)?;
        let catalog = &self.loaded.catalog;
        let targets = || entry.targets.iter().filter_map(|name| catalog.get(name));
        let readers = targets()
            .flat_map(|t| {
                [DocumentKind::Command, DocumentKind::Subagent]
                    .map(|kind| TargetFormat::list_all(t, kind))
            })
            .flatten();
        let is_document = self.document(entry.origin.as_ref()).is_ok();
        if let Some(reader) = readers
            .filter(|_| is_document)
            .find(|r| r.format.path.extract_name(path.as_str()).is_some())
        {
            let read = [
                document::split_body(reader.format, &base)?,
                document::split_body(reader.format, edited)?,
                document::split_body(reader.format, &entry.value)?,
            ];
            return self.adopt_table(path, entry.origin.as_ref(), reader, read);
        }
        let files =
            catalog.all().flat_map(|target| target.mcp.iter().map(move |file| (target, file)));
        let files = files.filter(|(_, file)| file.file == *path);
        let own = files
            .min_by_key(|(target, file)| (!entry.targets.contains(&target.name), !file.native));
        let (owner, file) = own.ok_or("ruleform derives this setting")?;
        // An agent's servers can be in the file of another.
        let target = targets()
            .find(|target| target.name == owner.name)
            .or(targets().next())
            .unwrap_or(owner);
        let is_meant =
            |server: &&McpServer| mcp::get_slot(file, mcp::encode_name(file, server)) == entry.slot;
        let server = self
            .loaded
            .sources
            .servers
            .iter()
            .find(is_meant)
            .ok_or("ruleform derives this setting")?;
        if let Some((key, _)) = secret::find_in_settings(edited).first() {
            return Err(format!(
                "`{key}` looks like a secret; put a reference such as `${{TOKEN}}` in its place"
            ));
        }
        let table = |value: &Value| value.as_object().cloned().ok_or("it is no longer a server");
        let versions =
            Versions { base: table(&base)?, edited: table(edited)?, current: table(&entry.value)? };
        self.adopt_server(server, (target, file), &versions)
    }

    /// The records hold only a hash, so the value comes from the sources or from the last commit.
    fn written_value(
        &self,
        path: &ProjectPath,
        entry: &ManagedEntry,
        record: &EntryRecord,
    ) -> Option<Value> {
        let is_it = |value: &Value| Hash::from_value(&entry.slot, value) == record.hash;
        let committed = || self.committed(path)?.get(&entry.slot).ok()?.cloned().filter(is_it);
        Some(entry.value.clone()).filter(is_it).or_else(committed)
    }

    fn adopt_server(
        &mut self,
        source: &McpServer,
        (target, file): (&Target, &McpFile),
        versions: &Versions,
    ) -> Result<(), Reason> {
        self.check_local(&source.origin)?;
        let changed = versions.changed()?;
        let mut expected = versions.current.clone();
        changed.iter().for_each(|key| set(&mut expected, key, versions.edited.get(*key)));
        let read = |native| {
            mcp::decode(&source.name, file, native).ok_or("it has neither a command nor an address")
        };
        let (before, after) = (read(&versions.current)?, read(&expected)?);

        let mut table = source.overrides.get(&*target.name).cloned().unwrap_or_default();
        let mut updated = source.clone();
        let shape = file.get_shape(after.transport);
        let is_own = |field: &str| {
            shape
                .and_then(|shape| shape.fields.get(field))
                .is_some_and(|key| table.contains_key(key))
        };
        for field in mcp::SOURCE_FIELDS
            .into_iter()
            .filter(|f| before.fields.get(*f) != after.fields.get(*f) && !is_own(f))
        {
            let value = carried(
                source.fields.get(field),
                before.fields.get(field),
                after.fields.get(field),
            );
            set(&mut updated.fields, field, value.as_ref());
        }
        if before.transport != after.transport {
            updated.transport = after.transport;
        }
        let needed = server::own_table(&updated, file, &expected);
        changed.iter().for_each(|key| set(&mut table, key, needed.get(*key)));

        let mut changes: Vec<(String, Option<Value>)> = Vec::new();
        let fields = mcp::SOURCE_FIELDS
            .into_iter()
            .filter(|field| source.fields.get(*field) != updated.fields.get(*field));
        changes.extend(fields.map(|field| (field.into(), updated.fields.get(field).cloned())));
        changes.extend(
            (source.transport != updated.transport)
                .then(|| ("type".into(), Some(json!(updated.transport)))),
        );
        if table != source.overrides.get(&*target.name).cloned().unwrap_or_default() {
            changes.push((target.name.to_string(), (!table.is_empty()).then(|| table.into())));
        }
        self.write_server(source, &file.file, changes)
    }

    fn write_server(
        &mut self,
        source: &McpServer,
        from: &ProjectPath,
        changes: Vec<(String, Option<Value>)>,
    ) -> Result<(), Reason> {
        for (key, value) in &changes {
            let earlier =
                self.server_changes.insert((source.name.clone(), key.clone()), value.clone());
            if earlier.is_some_and(|earlier| earlier != *value) {
                return Err(format!("another file has a different edit of `{key}`"));
            }
        }
        let edit = |file: &mut ConfigFileEditor| {
            let list = servers_key(file.value(), &source.name);
            let written: Fields =
                file.value()[list][&source.name].as_object().cloned().unwrap_or_default();
            changes.into_iter().try_for_each(|(key, value)| {
                let spelled = written
                    .keys()
                    .find(|own| self.names.get_canonical_name(own) == Some(&key))
                    .cloned()
                    .unwrap_or(key);
                let slot = EntryAddress::Key(vec![list.into(), source.name.clone(), spelled]);
                match value {
                    Some(value) => file.set(&slot, &value),
                    None => file.remove(&slot, &Value::Null),
                }
            })
        };
        let path = self.resolve_source(source.origin.as_str())?;
        self.staged.edit(&path, &super::cause(from), edit).map_err(|error| error.to_string())
    }
}

/// The change from `before` to `after`, made to the source's value. What the edit leaves alone
/// keeps the source's spelling, which can say more than this agent's does.
fn carried(source: Option<&Value>, before: Option<&Value>, after: Option<&Value>) -> Option<Value> {
    match (source, before, after) {
        (Some(Value::Object(source)), ..) => {
            let table = |value: Option<&Value>| {
                value.and_then(Value::as_object).cloned().unwrap_or_default()
            };
            let (before, after, mut source) = (table(before), table(after), source.clone());
            for key in
                before.keys().chain(after.keys()).filter(|key| before.get(*key) != after.get(*key))
            {
                set(&mut source, key, after.get(key));
            }
            (!source.is_empty()).then(|| source.into())
        }
        (Some(Value::Array(source)), Some(Value::Array(before)), Some(Value::Array(after)))
            if source.len() == before.len() =>
        {
            let spelled =
                |item| before.iter().position(|old| old == item).map_or(item, |at| &source[at]);
            Some(after.iter().map(spelled).cloned().collect())
        }
        _ => after.cloned(),
    }
}
