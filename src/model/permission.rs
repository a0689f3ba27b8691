//! A permission rule, in Claude Code's notation.

use serde::{Deserialize, Serialize};

use super::Audience;
use super::output::Origin;

/// From loosest to strictest. Where rules overlap, the strictest wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    Allow,
    Ask,
    Deny,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PermissionRule {
    pub origin: Origin,
    pub decision: Decision,
    /// `Tool` or `Tool(pattern)`.
    pub text: String,
    pub audience: Audience,
}

impl Decision {
    pub const ALL: [Self; 3] = [Self::Allow, Self::Ask, Self::Deny];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::Ask => "ask",
            Self::Deny => "deny",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|decision| decision.as_str() == name)
    }
}

impl PermissionRule {
    /// Splits `text` into its tool and pattern. Returns `None` if it is not a valid rule.
    pub fn split_rule(text: &str) -> Option<(&str, Option<&str>)> {
        let (tool, pattern) = match text.split_once('(') {
            Some((tool, rest)) => (tool, Some(rest.strip_suffix(')')?)),
            None => (text, None),
        };
        let is_name = !tool.is_empty() && !tool.contains(|c: char| c.is_whitespace() || c == ')');
        (is_name && pattern.is_none_or(|pattern| !pattern.trim().is_empty()))
            .then_some((tool, pattern))
    }
}
