//! The comments, commits, logs and files that rules are derived from. Their content is never
//! executed or followed.

mod ci;
mod comments;
mod history;
mod pages;
mod repository;

use std::fmt;
use std::ops::Range;

use serde::Serialize;

pub use self::ci::parse_ci_log;
pub use self::comments::{fetch_github_comments, parse_comments};
pub use self::history::read_history;
pub use self::pages::MarkdownFile;
pub use self::repository::{ConfigFile, detect_package_manager, read_conventions};

/// One item that a candidate can cite.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Evidence {
    /// Such as `comment:81`, `commit:1a2b3c4d5e` or `CONTRIBUTING.md:12`.
    pub id: String,
    pub kind: EvidenceKind,
    pub text: String,
    #[serde(flatten)]
    pub change: Option<ChangeId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub author: Option<String>,
    pub bot: bool,
    /// The file that the item refers to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// The commit that was under review.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// The rule derived from the item, if its text states none.
    #[serde(rename = "lesson", skip_serializing_if = "Option::is_none")]
    pub derived_rule: Option<String>,
    /// For a sentence of a Markdown file, its byte range in that file.
    #[serde(skip)]
    pub range: Range<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum EvidenceKind {
    Comment,
    Commit,
    CiLog,
    /// A sentence of the contributor documentation.
    Docs,
    /// A lock file, a linter's config, or a command that CI or a script runs.
    Config,
    /// A sentence of a root file or rule.
    Context,
    /// A sentence of a verifier or a lens.
    Check,
}

/// A pull request, or the commit or log that represents one whose number is unknown.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum ChangeId {
    PullRequest(u64),
    Commit(String),
    Log(String),
}

impl Evidence {
    pub fn new(kind: EvidenceKind, id: impl Into<String>, text: impl Into<String>) -> Self {
        let (id, text) = (id.into(), text.into());
        let (change, author, path, url, revision, derived_rule, range) = Default::default();
        Self {
            id,
            kind,
            text,
            change,
            author,
            bot: false,
            path,
            url,
            revision,
            derived_rule,
            range,
        }
    }

    /// Whether the item records a violation of a rule, as opposed to a written convention.
    pub fn is_occurrence(&self) -> bool {
        matches!(self.kind, EvidenceKind::Comment | EvidenceKind::Commit | EvidenceKind::CiLog)
    }
}

impl fmt::Display for ChangeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PullRequest(number) => write!(f, "#{number}"),
            Self::Commit(name) | Self::Log(name) => f.write_str(name),
        }
    }
}

/// Parses the number after the first occurrence of `marker` that is followed by one.
fn parse_number_after(text: &str, marker: &str) -> Option<u64> {
    text.split(marker)
        .skip(1)
        .find_map(|rest| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok())
}
