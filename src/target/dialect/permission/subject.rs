//! The set of tool calls that a permission rule matches, and whether two such sets overlap.

use super::pattern::anchor_glob;
use crate::model::PermissionRule;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subject<'a> {
    pub tool: String,
    /// `None` for the whole tool. A command's legacy `:*` is normalized to ` *`.
    pub pattern: Option<std::borrow::Cow<'a, str>>,
}

impl<'a> Subject<'a> {
    pub fn parse(rule: &'a str) -> Self {
        let (tool, pattern) = PermissionRule::split_rule(rule).unwrap_or((rule, None));
        let pattern =
            pattern.filter(|pattern| !matches!(*pattern, "*" | ":*") || is_path_tool(tool));
        let pattern = pattern.map(|pattern| match pattern.strip_suffix(":*") {
            Some(start) if tool == "Bash" => format!("{start} *").into(),
            _ => pattern.into(),
        });
        let is_server = tool.strip_prefix("mcp__").is_some_and(|rest| !rest.contains("__"));
        Self { tool: if is_server { format!("{tool}__*") } else { tool.into() }, pattern }
    }

    /// Whether this provably matches every call that `other` matches.
    pub fn covers(&self, other: &Self) -> bool {
        wildcard_matches(&self.tool, &other.tool)
            && match (&self.pattern, &other.pattern) {
                (None, _) => true,
                (Some(wide), Some(narrow)) if self.tool == "Bash" => {
                    wildcard_matches(wide, narrow) || wide.strip_suffix(" *") == Some(narrow)
                }
                (wide, narrow) => wide == narrow,
            }
    }

    /// Whether some call might match both. True if that cannot be decided.
    pub fn may_overlap(&self, other: &Self) -> bool {
        let (Some(left), Some(right)) = (self.get_tool_family(), other.get_tool_family()) else {
            return true;
        };
        have_compatible_affixes(left, right)
            && match (self.widen_pattern(), other.widen_pattern()) {
                (Some(left), Some(right)) => {
                    let variants =
                        |text: &str| [text.to_owned(), text.trim_end_matches(" *").to_owned()];
                    variants(&left).iter().any(|left| {
                        variants(&right).iter().any(|right| have_compatible_affixes(left, right))
                    })
                }
                _ => true,
            }
    }

    /// Agents often have one permission for all read tools, and one for all write tools.
    fn get_tool_family(&self) -> Option<&str> {
        Some(match self.tool.as_str() {
            "*" => return None,
            "Write" | "MultiEdit" | "NotebookEdit" => "Edit",
            "Grep" | "Glob" => "Read",
            tool => tool,
        })
    }

    /// A wildcard pattern that matches a superset of this pattern.
    fn widen_pattern(&self) -> Option<String> {
        let pattern = self.pattern.as_deref()?;
        if !is_path_tool(self.get_tool_family()?) {
            return Some(pattern.into());
        }
        let glob = anchor_glob(pattern)?;
        Some(format!("{}*", glob.split(['*', '?', '[', '{']).next().unwrap_or_default()))
    }
}

fn is_path_tool(tool: &str) -> bool {
    matches!(tool, "Read" | "Edit")
}

/// Whether two wildcard patterns have compatible prefixes and suffixes, as overlapping ones must.
fn have_compatible_affixes(left: &str, right: &str) -> bool {
    match (left.split_once('*'), right.split_once('*')) {
        (None, _) => wildcard_matches(right, left),
        (_, None) => wildcard_matches(left, right),
        (Some((left_prefix, _)), Some((right_prefix, _))) => {
            let [left_suffix, right_suffix] =
                [left, right].map(|text| text.rsplit('*').next().unwrap_or_default());
            (left_prefix.starts_with(right_prefix) || right_prefix.starts_with(left_prefix))
                && (left_suffix.ends_with(right_suffix) || right_suffix.ends_with(left_suffix))
        }
    }
}

/// `*` matches any text, and no other character is special.
pub fn wildcard_matches(pattern: &str, text: &str) -> bool {
    let Some((head, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, tail) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = text.strip_prefix(head).and_then(|text| text.strip_suffix(tail));
    let after = |text, part| str::split_once(text, part).map(|(_, rest)| rest);
    inner.and_then(|inner| middle.split('*').try_fold(inner, after)).is_some()
}
