//! What became of every file that an import came across.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use crate::base::path::ProjectPath;
use crate::format::editor::EntryAddress;
use crate::model::output::TargetName;

/// A file, or one entry of a shared file.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub path: ProjectPath,
    pub entry: Option<PlacedEntry>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PlacedEntry {
    pub label: String,
    pub slot: EntryAddress,
    pub value: Value,
}

#[derive(Clone, Debug, Default)]
pub struct Account {
    lines: BTreeMap<(ProjectPath, Option<String>), Line>,
    pub variants: Vec<Variants>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Line {
    pub path: ProjectPath,
    /// The entry of a shared file; absent for a whole file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entry: Option<String>,
    pub fate: Fate,
    /// The source files that hold its text.
    pub sources: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Fate {
    Imported,
    /// A source that came from another file holds its text.
    Merged,
    /// It has nothing of its own to import, and the next apply replaces or removes it.
    TakenOver,
    LeftAlone,
}

/// Copies of one document that differ, and were all kept.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Variants {
    /// Such as `rule "testing"`.
    pub subject: String,
    pub copies: Vec<Variant>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Variant {
    pub path: String,
    pub targets: Vec<TargetName>,
    /// The percentage of lines that it has in common with the first copy.
    pub similarity: u8,
}

impl Fate {
    /// Of several copies, the first is imported and the others are merged into it.
    pub(super) fn of_copy(index: usize) -> Self {
        if index == 0 { Self::Imported } else { Self::Merged }
    }
}

impl Place {
    pub fn file(path: &ProjectPath) -> Self {
        Self { path: path.clone(), entry: None }
    }

    pub fn entry(path: &ProjectPath, label: String, slot: EntryAddress, value: &Value) -> Self {
        Self { path: path.clone(), entry: Some(PlacedEntry { label, slot, value: value.clone() }) }
    }
}

impl Account {
    /// Sorted by path.
    pub fn lines(&self) -> impl Iterator<Item = &Line> {
        self.lines.values()
    }

    /// Whether anything is said of the file or of one of its entries.
    pub fn covers(&self, path: &ProjectPath) -> bool {
        self.lines.range((path.clone(), None)..).next().is_some_and(|((found, _), _)| found == path)
    }

    pub fn of_file(&self, path: &ProjectPath) -> Option<&Line> {
        self.lines.get(&(path.clone(), None))
    }

    /// A place whose text went into several sources is recorded once for each.
    pub fn record(&mut self, place: &Place, fate: Fate, source: &str) {
        let line = self.line(place, fate);
        line.fate = line.fate.min(fate);
        if !line.sources.iter().any(|known| known == source) {
            line.sources.push(source.to_owned());
        }
    }

    pub fn explain(&mut self, place: &Place, fate: Fate, reason: impl Into<String>) {
        self.line(place, fate).reason = Some(reason.into());
    }

    pub fn leave(&mut self, path: &ProjectPath, reason: impl Into<String>) {
        self.explain(&Place::file(path), Fate::LeftAlone, reason);
    }

    fn line(&mut self, place: &Place, fate: Fate) -> &mut Line {
        let (path, entry) = (place.path.clone(), place.entry.as_ref().map(|e| e.label.clone()));
        let key = (path.clone(), entry.clone());
        self.lines.entry(key).or_insert(Line {
            path,
            entry,
            fate,
            sources: Vec::new(),
            reason: None,
        })
    }
}

impl Variants {
    /// Each copy is its path, its targets and its text.
    pub fn of(subject: String, copies: Vec<(String, Vec<TargetName>, &str)>) -> Self {
        let first = copies.first().map_or("", |copy| copy.2);
        let variant =
            |(path, targets, text)| Variant { path, targets, similarity: similarity(first, text) };
        Self { subject, copies: copies.into_iter().map(variant).collect() }
    }
}

/// Counts lines whatever their order, which takes linear time.
pub(super) fn similarity(first: &str, second: &str) -> u8 {
    let mut counts = BTreeMap::<&str, [usize; 2]>::new();
    for (side, text) in [first, second].into_iter().enumerate() {
        for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
            counts.entry(line).or_default()[side] += 1;
        }
    }
    let shared: usize = counts.values().map(|[a, b]| 2 * a.min(b)).sum();
    let all: usize = counts.values().map(|[a, b]| a + b).sum();
    (100 * shared).checked_div(all).map_or(100, |percent| percent as u8)
}
