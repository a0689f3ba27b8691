//! Writes the servers of `mcp.json` to each target's MCP file.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use super::context::Context;
use super::outputs::{Outputs, create_item_origin};
use crate::base::path::ProjectPath;
use crate::format::editor::EntryAddress;
use crate::model::McpServer;
use crate::model::output::{ManagedEntry, NoteKind, Origin, TargetName};
use crate::target::dialect::mcp;
use crate::target::{McpFile, Target};

/// One file, and the targets whose servers go there.
struct Destination<'a> {
    file: &'a McpFile,
    targets: Vec<&'a Target>,
}

pub fn render_servers(context: &Context, outputs: &mut Outputs) {
    let servers = &context.sources.servers;
    let destinations = list_destinations(context);
    for server in servers {
        for destination in destinations.values() {
            destination.write_server(context, server, outputs);
        }
        for target in context
            .targets
            .iter()
            .filter(|target| target.mcp.is_empty() && receives_server(context, target, server))
        {
            let message = "has no project-level file for MCP servers";
            outputs.add_note(
                &target.name,
                NoteKind::Unsupported,
                message,
                Some(&create_server_origin(server)),
            );
        }
    }
}

fn receives_server(context: &Context, target: &Target, server: &McpServer) -> bool {
    let settings = context.sources.config.targets.get(&*target.name);
    settings.is_some_and(|settings| settings.mcp) && server.audience.includes(&target.name)
}

fn create_server_origin(server: &McpServer) -> Origin {
    create_item_origin(&server.origin, &server.name)
}

fn list_destinations<'a>(context: &Context<'a>) -> BTreeMap<&'a ProjectPath, Destination<'a>> {
    let has_servers = |target: &Target| {
        context.sources.servers.iter().any(|server| receives_server(context, target, server))
    };
    let targets = context.targets.iter().copied().filter(|target| has_servers(target));
    let mut files: Vec<_> =
        targets.flat_map(|target| target.mcp.iter().map(move |file| (target, file))).collect();
    files.sort_by_key(|(_, file)| (file.yields_to.is_some(), !file.native));
    let mut destinations = BTreeMap::new();
    for (target, file) in files {
        let preferred = file.yields_to.as_ref().filter(|path| destinations.contains_key(path));
        let new = Destination { file, targets: Vec::new() };
        destinations.entry(preferred.unwrap_or(&file.file)).or_insert(new).targets.push(target);
    }
    destinations
}

impl Destination<'_> {
    fn write_server(&self, context: &Context, server: &McpServer, outputs: &mut Outputs) {
        let recipients =
            self.targets.iter().filter(|target| receives_server(context, target, server));
        let mut targets: Vec<TargetName> = recipients.map(|target| target.name.clone()).collect();
        if targets.is_empty() {
            return;
        }
        // The file's own target is first. Another target's overrides could make its entry invalid.
        let overrides = server.overrides.get(&*targets[0]).cloned().unwrap_or_default();
        let encoded = mcp::encode(server, self.file, &overrides);
        for target in &targets {
            outputs.add_losses(target, &encoded.losses, &create_server_origin(server));
        }
        let Some(value) = encoded.value else { return };
        targets.sort();
        targets.dedup();
        let path = &self.file.file;
        for (key, value) in &self.file.constants {
            let (slot, label) =
                (EntryAddress::Key(vec![key.clone()]), format!("setting \"{key}\""));
            let (value, targets) = (value.clone(), targets.clone());
            outputs.add_entry(path, ManagedEntry { slot, value, label, origin: None, targets });
        }
        let slot = mcp::get_slot(self.file, mcp::encode_name(self.file, server));
        let (label, origin) = (format!("server \"{}\"", server.name), Some(server.origin.clone()));
        outputs.add_entry(path, ManagedEntry { slot, value: value.into(), label, origin, targets });
        self.report_leaks(context, server, outputs);
    }

    fn report_leaks(&self, context: &Context, server: &McpServer, outputs: &mut Outputs) {
        let path = &self.file.file;
        let reads = |file: &McpFile| {
            file.also_reads
                .iter()
                .chain(&file.yields_to)
                .chain([&file.file])
                .any(|other| other == path)
        };
        for target in &context.targets {
            if !receives_server(context, target, server) && target.mcp.iter().any(reads) {
                let message =
                    format!("also reads {path}, which contains servers for other targets");
                outputs.add_note(
                    &target.name,
                    NoteKind::Leaked,
                    message,
                    Some(&create_server_origin(server)),
                );
            }
        }
    }
}
