//! Gathers the agents' MCP servers into `mcp.json`. A secret never leaves the file that it is in.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Job;
use super::account::{Fate, Place, Variants};
use super::dialect::{restriction, server};
use super::original::Targets;
use super::repository::{OWN_OUTPUT, Reason};
use super::staged::SERVERS;
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::base::error::Result;
use crate::base::path::ProjectPath;
use crate::base::secret;
use crate::format::editor::ConfigFileEditor;
use crate::format::fields::Fields;
use crate::model::{Audience, McpServer};
use crate::target::dialect::mcp;
use crate::target::{McpFile, Target};

/// One agent's entry for a server.
pub struct Copy<'a> {
    target: &'a Target,
    file: &'a McpFile,
    place: Place,
    native: Fields,
    server: McpServer,
}

/// The entries that can be imported, by name. Their agents are enabled.
pub fn find<'a>(job: &mut Job<'_, 'a>) -> BTreeMap<String, Vec<Copy<'a>>> {
    let repository = job.repository;
    let mut files: Vec<_> =
        repository.catalog.all().flat_map(|t| t.mcp.iter().map(move |f| (t, f))).collect();
    files.retain(|(_, file)| repository.tree.get(file.file.as_str()).is_some());
    // Of the agents that share a file, the first speaks for it. A symlink is only a second name.
    files.sort_by_key(|(t, file)| (&file.file, !job.targets.contains(&t.name), !file.native));
    files.dedup_by_key(|(_, file)| file.file.clone());
    files.sort_by_key(|(_, file)| (!file.native, repository.link_above(&file.file).is_some()));
    let mut found: BTreeMap<String, Vec<Copy>> = BTreeMap::new();
    let mut stuck = BTreeMap::new();
    for (target, file) in files {
        let parsed = match parse(job, &file.file) {
            Ok(parsed) => parsed,
            Err(reason) => {
                job.account.leave(&file.file, reason);
                continue;
            }
        };
        let mut keys = parsed.value().as_object().into_iter().flat_map(Fields::keys);
        let has_more = keys.any(|key| {
            !file.key.contains(key) && !file.constants.contains_key(key) && key != "$schema"
        });
        if has_more && repository.link_above(&file.file).is_some() {
            job.account.leave(&file.file, "it lies behind a symlink, and holds other settings too");
            continue;
        }
        for (name, value) in mcp::list_entries(file, parsed.value()) {
            let place = Place::entry(
                &file.file,
                format!("server \"{name}\""),
                mcp::get_slot(file, name.into()),
                value,
            );
            match read(job, (target, file), name, &place) {
                Ok(copy) => found.entry(name.to_owned()).or_default().extend(copy),
                Err(reason) => {
                    stuck.extend((reason != OWN_OUTPUT).then(|| (name.to_owned(), &file.file)));
                    job.account.explain(&place, Fate::LeftAlone, reason);
                }
            }
        }
    }
    // A source server of that name would be written over the entry that stays.
    for (name, path) in stuck {
        for copy in found.remove(&name).unwrap_or_default() {
            job.account.explain(
                &copy.place,
                Fate::LeftAlone,
                format!("the server of that name in {path} stays too"),
            );
        }
    }
    job.targets.extend(found.values().flatten().map(|copy| copy.target.name.clone()));
    found
}

fn parse(job: &Job, path: &ProjectPath) -> Result<ConfigFileEditor, Reason> {
    let (bytes, _) = job.repository.bytes(path)?;
    ConfigFileEditor::parse(path, Some(&bytes)).map_err(|error| error.message)
}

/// `None` for an entry that another tool generated, which is only taken over.
fn read<'a>(
    job: &mut Job<'_, 'a>,
    (target, file): (&'a Target, &'a McpFile),
    name: &str,
    place: &Place,
) -> Result<Option<Copy<'a>>, Reason> {
    let entry = place.entry.as_ref().ok_or("it is no entry")?;
    if job.repository.holds_our_entry(&place.path, &entry.slot) {
        return Err(OWN_OUTPUT.into());
    }
    check_secrets(job, &place.path, name, &entry.value)?;
    job.repository.check_replaceable(&place.path)?;
    if let Some(peer) = job.peer.as_ref().filter(|peer| peer.servers.contains(name)) {
        job.account.explain(place, Fate::TakenOver, format!("{} generated it", peer.tool));
        job.take_over(place);
        job.targets.extend(
            job.peer.iter().filter(|peer| peer.takes_any_agent).map(|_| target.name.clone()),
        );
        return Ok(None);
    }
    job.repository.check_shared(&place.path)?;
    let native = entry.value.as_object().cloned().unwrap_or_default();
    let server = mcp::decode(name, file, &native)
        .filter(|_| !name.trim().is_empty() && !name.contains(char::is_control));
    let server = server.ok_or("it has neither a command nor an address")?;
    Ok(Some(Copy { target, file, place: place.clone(), native, server }))
}

/// Refuses a server with a literal secret, and says where that is but never what.
pub fn check_secrets(
    job: &mut Job,
    path: &ProjectPath,
    name: &str,
    value: &Value,
) -> Result<(), Reason> {
    let Some((key, kind)) = secret::find_in_settings(value).into_iter().next() else {
        return Ok(());
    };
    let message = format!(
        "the server \"{name}\" has what looks like {kind} in `{key}`, so it stays where it is"
    );
    let help = "put a reference such as `${TOKEN}` in its place, and run `ruleform import` again";
    job.warnings.push(
        Diagnostic::warning(DiagnosticCode::LiteralSecret, message)
            .at(Location::file(path))
            .help(help),
    );
    Err(format!("`{key}` looks like a secret"))
}

pub fn merge(job: &mut Job, found: BTreeMap<String, Vec<Copy>>) -> Result<()> {
    for (name, copies) in found.into_iter().filter(|(_, copies)| !copies.is_empty()) {
        match job.existing.servers.iter().find(|server| server.name == name).cloned() {
            Some(existing) => copies.iter().for_each(|copy| merge_into(job, &existing, copy)),
            None => add(job, &copies)?,
        }
    }
    Ok(())
}

fn merge_into(job: &mut Job, existing: &McpServer, copy: &Copy) {
    let table = server::own_table(existing, copy.file, &copy.native);
    let has_table =
        existing.overrides.get(&*copy.target.name).map_or(table.is_empty(), |own| *own == table);
    if has_table && existing.audience.includes(&copy.target.name) {
        job.account.record(&copy.place, Fate::Merged, existing.origin.as_str());
        job.take_over(&copy.place);
    } else {
        let reason = "mcp.json has a different server of that name; rename or remove one";
        job.account.explain(&copy.place, Fate::LeftAlone, reason);
    }
}

/// One server, whose tables give each agent its own entry back.
fn add(job: &mut Job, copies: &[Copy]) -> Result<()> {
    let tables = |server: &McpServer| -> Vec<Fields> {
        copies.iter().map(|copy| server::own_table(server, copy.file, &copy.native)).collect()
    };
    // One agent's entry can say more than another's, as `${workspaceFolder}` does beside `.`.
    let keys_needed = |copy: &&Copy| tables(&copy.server).iter().map(Fields::len).sum::<usize>();
    let mut server = copies.iter().min_by_key(keys_needed).unwrap_or(&copies[0]).server.clone();
    let kept: Vec<_> = copies.iter().zip(tables(&server)).collect();
    // An agent has one table, however many files it has.
    let is_stuck = |(copy, table): &(&Copy, Fields)| {
        let rivals =
            |(other, own): &(&Copy, Fields)| other.target.name == copy.target.name && own != table;
        copy.file.get_shape(server.transport).is_none() || kept.iter().any(rivals)
    };
    if kept.iter().any(is_stuck) {
        let reason = "the servers of this name differ more than one source can say; rename one";
        copies.iter().for_each(|copy| job.account.explain(&copy.place, Fate::LeftAlone, reason));
        return Ok(());
    }
    let differ =
        kept.iter().any(|(copy, table)| !table.is_empty() && copy.server.fields != server.fields);
    let targets: Targets = copies.iter().map(|copy| copy.target.name.clone()).collect();
    let restricted: Option<Vec<_>> = kept.iter().map(|(_, table)| restriction(table)).collect();
    if let Some(keys) = &restricted {
        let what = format!("the server \"{}\"", server.name);
        job.warn_restricted(&copies[0].place.path, &what, keys[0], &targets);
    }
    if differ || restricted.is_some() || copies.iter().all(|copy| mcp::is_disabled(&copy.native)) {
        server.audience = Audience::Only(targets.iter().map(ToString::to_string).collect());
    }
    let tables = kept.iter().filter(|(_, table)| !table.is_empty());
    server.overrides =
        tables.map(|(copy, table)| (copy.target.name.to_string(), table.clone())).collect();
    job.staged.add_server(&server.name, server::source_value(&server))?;
    for (index, (copy, _)) in kept.iter().enumerate() {
        job.account.record(&copy.place, Fate::of_copy(index), SERVERS);
        job.take_over(&copy.place);
    }
    if differ {
        let texts: Vec<_> = kept
            .iter()
            .map(|(copy, _)| format!("{:#}", Value::from(copy.server.fields.clone())))
            .collect();
        let listed = kept
            .iter()
            .zip(&texts)
            .map(|((c, _), text)| (c.place.path.to_string(), vec![c.target.name.clone()], &**text));
        job.account
            .variants
            .push(Variants::of(format!("server \"{}\"", server.name), listed.collect()));
    }
    Ok(())
}
