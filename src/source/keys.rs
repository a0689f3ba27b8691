//! Resolves a frontmatter key for one kind of document.

use crate::base::text;
use crate::format::frontmatter::keys::{FrontmatterKey, KEYS, find_key};
use crate::format::shape::ValueType::Choice;
use crate::model::DocumentKind;

/// Agents' own keys that only look like slips.
const LOOK_ALIKES: [&str; 2] = ["mode", "agents"];

/// The known key that `written` spells, in snake, kebab or camel case.
pub(super) fn known(written: &str, kind: DocumentKind) -> Option<FrontmatterKey> {
    let written = match (written, kind) {
        ("tools", DocumentKind::Subagent) => "allowed_tools",
        ("skills", DocumentKind::Subagent) => "preload_skills",
        ("scope", DocumentKind::Check) => {
            return Some(FrontmatterKey { name: "scope", shape: Choice(&["file", "change"]) });
        }
        _ => written,
    };
    find_key(written)
}

/// The known key that an unknown one is a slip for. Most unknown keys are some agent's own.
pub(super) fn slip_for(written: &str) -> Option<&'static str> {
    let nearest = text::find_closest_match(written, KEYS.iter().map(|(name, _)| *name))?;
    let allowed = if written.len() < 8 { 1 } else { 2 };
    let is_slip = strsim::damerau_levenshtein(written, nearest) <= allowed;
    (is_slip && !LOOK_ALIKES.contains(&written)).then_some(nearest)
}
