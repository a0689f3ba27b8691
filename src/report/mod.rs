//! Formats results for terminals and for programs. It computes no result, and prints nothing.

pub mod diagnostics;
pub mod findings;
pub mod history;
pub mod import;
pub mod inspect;
pub mod layers;
mod markdown;
mod page;
pub mod plan;
pub mod propose;
pub mod review;
pub mod status;
pub mod targets;
mod text;
pub mod which;

use std::borrow::Cow;

use serde::Serialize;

pub use self::page::Page;
pub use self::text::{Text, TextStyle};
use crate::base::secret;
use crate::base::text::sanitize_for_terminal;

/// Incremented when a field of any JSON report is removed or changes its meaning.
pub const SCHEMA_VERSION: u32 = 1;

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Versioned<T> {
    schema_version: u32,
    #[serde(flatten)]
    report: T,
}

/// Formats `report`, which must be a struct, as a JSON document that starts with `schemaVersion`.
pub fn format_report_json(report: &impl Serialize) -> String {
    format_json(Versioned { schema_version: SCHEMA_VERSION, report }, secret::mask_secrets)
}

/// As [`format_report_json`], for instructions that an agent will follow, whose examples must stay
/// intact.
pub fn format_prose_json(report: &impl Serialize) -> String {
    format_json(Versioned { schema_version: SCHEMA_VERSION, report }, secret::mask_prose)
}

/// Every JSON report is written here, with `mask` applied to each string.
fn format_json(document: impl Serialize, mask: fn(&str) -> Cow<'_, str>) -> String {
    let mut document = serde_json::to_value(document).expect("a report has only string keys");
    secret::mask_strings(&mut document, mask);
    format!("{document:#}\n")
}

/// `text` without secrets and control characters, for a terminal, Markdown or XML.
fn sanitize(text: &str) -> Cow<'_, str> {
    match secret::mask_secrets(text) {
        Cow::Borrowed(text) => sanitize_for_terminal(text),
        Cow::Owned(masked) => sanitize_for_terminal(&masked).into_owned().into(),
    }
}

/// Formats at most `limit` of `items`, as in "a, b and 3 more".
pub fn format_list(items: &[impl ToString], limit: usize) -> String {
    let names: Vec<_> =
        items.iter().take(limit).map(|item| replace_line_breaks(&item.to_string())).collect();
    match items.len() - names.len() {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}

/// A newline or tab in `name` could be mistaken for another row or column.
fn replace_line_breaks(name: &str) -> String {
    name.replace(['\n', '\t'], "\u{fffd}")
}
