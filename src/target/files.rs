//! The input files of the load model. Each is parsed once, on first use.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use crate::base::path::ProjectPath;
use crate::format::editor::ConfigFileEditor;
use crate::format::frontmatter::Frontmatter;
use crate::format::{frontmatter, markdown};
use crate::model::output::{Content, ManagedEntry, Output, Segment};

pub type Files = BTreeMap<ProjectPath, Arc<File>>;

#[derive(Debug, Default)]
pub struct File {
    text: String,
    frontmatter: OnceLock<Option<Frontmatter>>,
    handles: OnceLock<Vec<String>>,
    settings: OnceLock<Value>,
}

impl File {
    pub fn new(text: impl Into<String>) -> Arc<Self> {
        Arc::new(Self { text: text.into(), ..Self::default() })
    }

    /// A settings file that is already parsed.
    pub fn from_settings(settings: Value) -> Arc<Self> {
        Arc::new(Self { settings: settings.into(), ..Self::default() })
    }

    /// The content of `output` in an empty project. Binary content yields an empty file.
    pub fn from_output(output: &Output) -> Arc<Self> {
        let in_empty_file = |entries: &[ManagedEntry]| {
            let mut file = ConfigFileEditor::parse(&output.path, None)?;
            entries.iter().try_for_each(|entry| file.set(&entry.slot, &entry.value))?;
            file.to_bytes()
        };
        let bytes = match &output.content {
            Content::File { segments, .. } => Segment::concat_bytes(segments),
            Content::Entries(entries) => in_empty_file(entries).unwrap_or_default(),
        };
        Self::new(String::from_utf8(bytes).unwrap_or_default())
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether the file contains only one-line HTML comments.
    pub fn is_blank(&self) -> bool {
        let mut lines = self.text.lines().map(str::trim);
        lines.all(|line| line.is_empty() || (line.starts_with("<!--") && line.ends_with("-->")))
    }

    /// `None` if it does not parse.
    pub fn frontmatter(&self) -> Option<&Frontmatter> {
        self.frontmatter.get_or_init(|| frontmatter::parse(&self.text).ok()).as_ref()
    }

    /// Each `@word` outside code, without its `@`.
    pub fn handles(&self) -> &[String] {
        self.handles.get_or_init(|| {
            let ranges = markdown::find_at_mentions(&self.text).into_iter();
            ranges.map(|range| self.text[range.start + 1..range.end].to_owned()).collect()
        })
    }

    /// The paths that the `@word`s of the file at `path` refer to, whether or not they exist.
    pub fn list_imports(&self, path: &ProjectPath) -> impl Iterator<Item = ProjectPath> {
        let handles = self.handles().iter().filter(|handle| !handle.starts_with('/'));
        handles.filter_map(|handle| ProjectPath::resolve(path.folder(), handle))
    }

    /// Null if the file does not parse, because the agent then reads no settings from it either.
    pub fn settings(&self, path: &ProjectPath) -> &Value {
        self.settings.get_or_init(|| {
            let parsed = ConfigFileEditor::parse(path, Some(self.text.as_bytes()));
            parsed.map(|file| file.value().clone()).unwrap_or_default()
        })
    }
}
