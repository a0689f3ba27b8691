//! The documents that match a path. The JSON keeps stdagent's keys, which scripts read.

use serde::Serialize;

use super::Text;
use crate::analysis::which::DocumentMatch;
use crate::base::path::ProjectPath;
use crate::model::Priority;

pub fn write(text: &mut Text, path: &ProjectPath, matches: &[DocumentMatch]) {
    if matches.is_empty() {
        return text.write_line(format!(
            "No globs match {path}. `--include-global` lists the documents without globs."
        ));
    }
    let row = |matched: &DocumentMatch| {
        let globs =
            if matched.globs.is_empty() { "(no globs)".into() } else { matched.globs.join(", ") };
        [matched.document.origin.short().to_owned(), globs]
    };
    text.write_table(0, &matches.iter().map(row).collect::<Vec<_>>());
}

pub fn write_paths(text: &mut Text, matches: &[DocumentMatch]) {
    matches.iter().for_each(|matched| text.write_line(matched.document.origin.as_str()));
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct WhichJson<'a> {
    /// The queried path.
    target: &'a str,
    matches: Vec<MatchJson<'a>>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct MatchJson<'a> {
    r#type: &'a str,
    name: &'a str,
    priority: Priority,
    source: &'a str,
    description: &'a str,
    matched_globs: &'a [String],
    /// It has no globs.
    global: bool,
}

impl<'a> WhichJson<'a> {
    pub fn new(path: &'a ProjectPath, matches: &'a [DocumentMatch]) -> Self {
        let to_json = |DocumentMatch { document, globs }: &'a DocumentMatch| MatchJson {
            r#type: document.kind.directory_name(),
            name: &document.name,
            priority: document.priority,
            source: document.origin.as_str(),
            description: &document.description,
            matched_globs: globs,
            global: globs.is_empty(),
        };
        Self { target: path.as_str(), matches: matches.iter().map(to_json).collect() }
    }
}
