//! Another tool's MCP servers: shared ones, and those that replace them for one agent.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::members;
use crate::base::error::Result;
use crate::base::path::ProjectPath;
use crate::format::editor::EntryAddress;
use crate::format::fields::Fields;
use crate::import::Job;
use crate::import::account::{Fate, Place};
use crate::import::dialect::server;
use crate::import::repository::Reason;
use crate::import::servers::check_secrets;
use crate::import::staged::SERVERS;

#[derive(Default)]
pub struct Servers(BTreeMap<String, Server>);

struct Server {
    path: ProjectPath,
    /// In the source's own shape.
    entry: Fields,
    /// `targets`, `exclude_targets` and the targets' tables.
    by_target: Fields,
}

pub fn server_place(path: &ProjectPath, name: &str) -> Place {
    Place::entry(
        path,
        format!("server \"{name}\""),
        EntryAddress::Key(vec![name.into()]),
        &Value::Null,
    )
}

impl Servers {
    pub fn share(&mut self, path: &ProjectPath, name: &str, entry: Fields, by_target: Fields) {
        self.0.insert(name.into(), Server { path: path.clone(), entry, by_target });
    }

    /// Gives `agent` the servers of `table` in place of the shared ones. A null takes one away.
    pub fn replace(&mut self, job: &Job, path: &ProjectPath, agent: &str, table: &Value) {
        let catalog = job.repository.catalog;
        let Some(target) = job.names.get_canonical_name(agent).and_then(|name| catalog.get(name))
        else {
            return;
        };
        for (name, own) in members(table) {
            let Some(own) = own.as_object() else {
                self.0.get_mut(name).into_iter().for_each(|server| server.exclude(&target.name));
                continue;
            };
            let server = self.0.entry(name.into()).or_insert_with(|| {
                let entry =
                    own.clone().into_iter().filter(|(key, _)| server::is_portable(key)).collect();
                Server {
                    path: path.clone(),
                    entry,
                    by_target: Fields::from_iter([("targets".into(), json!([]))]),
                }
            });
            if let Some(Value::Array(targets)) = server.by_target.get_mut("targets") {
                targets.push(json!(target.name));
            }
            let table = server::replacing_table(catalog, target, &server.entry, own);
            server
                .by_target
                .extend((!table.is_empty()).then(|| (target.name.to_string(), table.into())));
        }
    }

    pub fn add(self, job: &mut Job) -> Result<()> {
        for (name, server) in self.0 {
            let place = server_place(&server.path, &name);
            match server.source_value(job, &name) {
                Ok(value) => {
                    job.staged.add_server(&name, value)?;
                    job.account.record(&place, Fate::Imported, SERVERS);
                    job.peer.iter_mut().for_each(|peer| peer.servers.extend([name.clone()]));
                }
                Err(reason) => job.account.explain(&place, Fate::LeftAlone, reason),
            }
        }
        Ok(())
    }
}

impl Server {
    fn exclude(&mut self, target: &str) {
        if let Some(Value::Array(targets)) = self.by_target.get_mut("targets") {
            targets.retain(|name| name != target);
        } else if let Value::Array(others) =
            self.by_target.entry("exclude_targets").or_insert(json!([]))
        {
            others.push(target.into());
        }
    }

    fn source_value(self, job: &mut Job, name: &str) -> Result<Fields, Reason> {
        if job.existing.servers.iter().any(|server| server.name == name) {
            return Err("a source of that name exists".into());
        } else if self.by_target.get("targets") == Some(&json!([])) {
            return Err("it is meant for no target that ruleform has".into());
        }
        job.repository.check_shared(&self.path)?;
        let read = server::read_plain(job.repository.catalog, name, &self.entry);
        let mut value =
            server::source_value(&read.ok_or("it has neither a command nor an address")?);
        value.extend(self.entry.into_iter().filter(|(key, _)| !server::is_portable(key)));
        value.extend(self.by_target);
        check_secrets(job, &self.path, name, &value.clone().into())?;
        Ok(value)
    }
}
