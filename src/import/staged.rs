//! Source files as they will be, held in memory until they are known to load.

use std::collections::BTreeMap;

use camino::Utf8Path;
use serde_json::Value;

use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::base::error::Result;
use crate::base::layout::STANDARDS;
use crate::base::path::ProjectPath;
use crate::format::editor::{ConfigFileEditor, EntryAddress};
use crate::format::fields::Fields;
use crate::model::TargetNames;
use crate::project::plan::{Disk, Edits, PathState, format_ignore_pattern};
use crate::source;
use crate::source::{LoadOptions, Sources, Tree};

pub const SERVERS: &str = crate::base::layout::MCP_SERVERS;

pub struct Staged {
    disk: Disk,
    files: BTreeMap<ProjectPath, File>,
}

struct File {
    /// What is on disk.
    old: Option<Vec<u8>>,
    new: Vec<u8>,
    executable: Option<bool>,
    cause: String,
}

impl Staged {
    pub fn new(root: &Utf8Path) -> Self {
        Self { disk: Disk::new(root), files: BTreeMap::new() }
    }

    /// Whether anything is at `path`, or is going to be.
    pub fn exists(&self, path: &str) -> bool {
        self.files.contains_key(path) || self.disk.root().join(path).symlink_metadata().is_ok()
    }

    /// The file's bytes, with the changes so far.
    pub fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        match self.files.get(path) {
            Some(file) => Ok(Some(file.new.clone())),
            None => self.on_disk(&checked(path)?),
        }
    }

    pub fn write(
        &mut self,
        path: &str,
        new: Vec<u8>,
        executable: Option<bool>,
        cause: &str,
    ) -> Result<()> {
        let path = checked(path)?;
        let file = File { old: self.on_disk(&path)?, new, executable, cause: cause.to_owned() };
        self.files.insert(path, file);
        Ok(())
    }

    /// Changes a JSON or TOML source in place, so that its comments and order stay.
    pub fn edit(
        &mut self,
        path: &str,
        cause: &str,
        change: impl FnOnce(&mut ConfigFileEditor) -> Result<(), Diagnostic>,
    ) -> Result<()> {
        let mut file = ConfigFileEditor::parse(&checked(path)?, self.read(path)?.as_deref())?;
        change(&mut file)?;
        self.write(path, file.to_bytes()?, None, cause)
    }

    pub fn add_server(&mut self, name: &str, server: Fields) -> Result<()> {
        self.edit(SERVERS, "imported servers", |file| {
            let slot = EntryAddress::Key(vec![servers_key(file.value(), name).into(), name.into()]);
            file.set(&slot, &server.into())
        })
    }

    pub fn sources(&self, names: &TargetNames, options: &LoadOptions) -> Result<Sources> {
        let mut tree = Tree::on_disk(self.disk.root());
        for (path, file) in &self.files {
            tree.insert(path.clone(), &file.new[..], file.executable.unwrap_or_default());
        }
        source::parse(&tree, names, options)
    }

    pub fn add_to(mut self, edits: &mut Edits) {
        // If the file cannot be read, the next load warns of each ignored source.
        drop(self.unignore_new_sources());
        for (path, File { old, new, executable, cause }) in self.files {
            let edit = match old {
                Some(old) => edits.replace(path, old, new),
                None => edits.create(path, new),
            };
            executable.into_iter().fold(edit.with_cause(cause), |edit, bit| edit.executable(bit));
        }
    }

    /// Exempts new sources from ignore patterns such as `build/`, since an ignored source is not read.
    fn unignore_new_sources(&mut self) -> Result<()> {
        let new_files = self.files.iter().filter(|(_, file)| file.old.is_none());
        let paths: Vec<_> = new_files.map(|(path, _)| path).collect();
        let matches = Tree::on_disk(self.disk.root()).list_pattern_matches(&paths);
        let below_standards = |path: &&str| {
            Some(format!(
                "!{}\n",
                format_ignore_pattern(path.strip_prefix(STANDARDS)?.strip_prefix('/')?)
            ))
        };
        let lines: String = matches.iter().filter_map(below_standards).collect();
        if lines.is_empty() {
            return Ok(());
        }
        let path = format!("{STANDARDS}/.gitignore");
        let mut bytes = self.read(&path)?.unwrap_or_default();
        bytes.extend(bytes.last().is_some_and(|byte| *byte != b'\n').then_some(b'\n'));
        bytes.extend(lines.bytes());
        self.write(&path, bytes, None, "git would ignore a new source")
    }

    fn on_disk(&self, path: &ProjectPath) -> Result<Option<Vec<u8>>> {
        Ok(match self.disk.observe(path)? {
            PathState::Node(node) => node.content().map(<[u8]>::to_vec),
            _ => None,
        })
    }
}

/// The key of `mcp.json` under which the server `name` is, or belongs.
pub fn servers_key(file: &Value, name: &str) -> &'static str {
    let is_other = file["mcpServers"].get(name).is_some() || file.get("servers").is_none();
    if is_other && file.get("mcpServers").is_some() { "mcpServers" } else { "servers" }
}

fn checked(path: &str) -> Result<ProjectPath, Diagnostic> {
    ProjectPath::portable(path).map_err(|error| {
        Diagnostic::error(DiagnosticCode::UnportableName, error.to_string())
            .at(Location::file(path))
            .help("rename it")
    })
}
