//! Builds source files from what `target::dialect` decodes. Import and adopt share it. It has no I/O.

pub mod form;
pub mod links;
pub mod server;

use serde_json::Value;

use crate::base::path::ProjectPath;
use crate::format::fields::Fields;
use crate::format::frontmatter;
use crate::model::{Document, DocumentKind, TargetNames};
use crate::source;
use crate::source::Tree;

/// The `activation` that goes without saying beside these fields.
pub fn implied_activation(header: &Fields) -> &'static str {
    if header.contains_key("globs") { "paths" } else { "always" }
}

/// The text of a source file.
pub fn source_text(header: &Fields, body: &str) -> String {
    match frontmatter::format_block(header) {
        head if head.is_empty() && body.starts_with("---") => format!("---\n---\n\n{body}"),
        head if head.is_empty() || body.is_empty() => head + body,
        head => format!("{head}\n{body}"),
    }
}

/// The document that a source with this frontmatter would be, or what is wrong with it.
pub fn probe(kind: DocumentKind, header: &Fields, names: &TargetNames) -> Result<Document, String> {
    let path = format!("{}/probe.md", kind.directory_name());
    parse_alone(&[(&path, &source_text(header, "text\n"))], names)
}

/// Whether sources would take a file of this name as part of a skill, and not as a leftover.
pub fn is_supporting_file(below_skill: &str) -> bool {
    let files = [("skills/probe/SKILL.md", ""), (&format!("skills/probe/{below_skill}"), "")];
    parse_alone(&files, &TargetNames::default()).is_ok_and(|skill| !skill.files.is_empty())
}

/// The key in an agent's own table that takes tools or rights away.
pub fn restriction(table: &Fields) -> Option<&str> {
    let restricts = |key: &str, value: &Value| match value {
        Value::Array(tools) => key.ends_with("tools") && tools.iter().any(|tool| tool != "*"),
        Value::Object(_) => key == "tools" || key == "permission",
        value => value == "read-only",
    };
    table.iter().find(|(key, value)| restricts(&key.to_lowercase(), value)).map(|(key, _)| &**key)
}

fn parse_alone(files: &[(&str, &str)], names: &TargetNames) -> Result<Document, String> {
    let mut tree = Tree::default();
    let paths = files
        .iter()
        .map(|(path, text)| (format!("{}/{path}", crate::base::layout::STANDARDS), *text));
    for (path, text) in paths.chain([(crate::base::layout::CONFIG.into(), "[targets]")]) {
        tree.insert(ProjectPath::new(&path).map_err(|e| e.to_string())?, text.as_bytes(), false);
    }
    let mut sources =
        source::parse(&tree, names, &Default::default()).map_err(|e| e.to_string())?;
    match sources.warnings.first() {
        Some(warning) => Err(warning.message.clone()),
        None => sources.documents.pop().ok_or_else(|| "it holds no document".into()),
    }
}
