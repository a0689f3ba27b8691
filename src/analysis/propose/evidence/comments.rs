//! Reads the JSON of GitHub's review-comment and issue-comment APIs.

use camino::Utf8Path;
use serde::Deserialize;
use serde_json::Value;

use super::{ChangeId, Evidence, EvidenceKind, parse_number_after};
use crate::base::diagnostic::{Diagnostic, DiagnosticCode, Location};
use crate::base::error::Result;
use crate::system::git::Git;
use crate::system::process::{Call, CallError};

#[derive(Deserialize)]
struct GitHubComment {
    id: Option<u64>,
    /// Required but nullable: an object without this key is not a comment.
    #[serde(deserialize_with = "Option::deserialize")]
    body: Option<String>,
    user: Option<GitHubUser>,
    author_association: Option<String>,
    path: Option<String>,
    html_url: Option<String>,
    pull_request_url: Option<String>,
    issue_url: Option<String>,
    original_commit_id: Option<String>,
}

#[derive(Deserialize)]
struct GitHubUser {
    login: String,
    #[serde(rename = "type")]
    kind: Option<String>,
}

/// Parses each format that `gh api` prints: concatenated pages, one array of pages, or one comment
/// per line.
pub fn parse_comments(name: &str, json: &str) -> Result<Vec<Evidence>> {
    let invalid = |error: serde_json::Error| {
        Diagnostic::error(
            DiagnosticCode::InvalidComments,
            format!("failed to parse the file as GitHub comments: {error}"),
        )
        .at(Location::file(name))
        .help("save the output of `gh api --paginate 'repos/{owner}/{repo}/pulls/comments'`")
    };
    let (mut found, mut position) = (Vec::new(), 0);
    for page in serde_json::Deserializer::from_str(json).into_iter() {
        let mut pending = vec![page.map_err(invalid)?];
        while let Some(value) = pending.pop() {
            if let Value::Array(values) = value {
                pending.extend(values.into_iter().rev());
            } else {
                let comment: GitHubComment = serde_json::from_value(value).map_err(invalid)?;
                position += 1;
                found.extend(comment.is_trusted().then(|| comment.into_evidence(name, position)));
            }
        }
    }
    Ok(found)
}

/// Asks `gh` for the review comments and the conversation comments of the repository at `root`.
pub fn fetch_github_comments(root: &Utf8Path) -> Result<Vec<Evidence>> {
    let failed = |error: CallError| {
        Diagnostic::error(DiagnosticCode::GhFailed, error.to_string())
            .help("install GitHub's CLI and run `gh auth login`, or pass --comments FILE")
    };
    let mut found = Vec::new();
    for kind in ["pulls", "issues"] {
        let endpoint = format!("repos/{{owner}}/{{repo}}/{kind}/comments?per_page=100");
        let mut gh = Git::new(root).build_command("gh");
        gh.args(["api", "--paginate", &endpoint]);
        let json = Call::new(gh, "gh api".into()).run().map_err(failed)?;
        found.extend(parse_comments(kind, &String::from_utf8_lossy(&json))?);
    }
    Ok(found)
}

impl GitHubComment {
    /// Anyone can comment on a public repository, and `--yes` would turn their words into rules.
    fn is_trusted(&self) -> bool {
        const TRUSTED: [&str; 4] = ["OWNER", "MEMBER", "COLLABORATOR", "CONTRIBUTOR"];
        let is_app = self.user.as_ref().is_some_and(|user| user.kind.as_deref() == Some("Bot"));
        is_app || self.author_association.as_deref().is_none_or(|it| TRUSTED.contains(&it))
    }

    fn into_evidence(self, file: &str, position: usize) -> Evidence {
        // The two APIs number their comments separately.
        let kind = if self.issue_url.is_some() { "issue-comment" } else { "comment" };
        let id = self.id.map_or_else(|| format!("{file}#{position}"), |id| format!("{kind}:{id}"));
        let number = |url: &Option<String>, marker| parse_number_after(url.as_deref()?, marker);
        // Only `html_url` distinguishes the conversation of a pull request from that of an issue.
        let is_on_issue = number(&self.html_url, "/issues/").is_some();
        let pull_request = number(&self.pull_request_url, "/pulls/")
            .or_else(|| number(&self.html_url, "/pull/"))
            .or_else(|| number(&self.issue_url, "/issues/").filter(|_| !is_on_issue));
        Evidence {
            change: pull_request.map(ChangeId::PullRequest),
            bot: self.user.as_ref().is_some_and(GitHubUser::is_bot),
            author: self.user.map(|user| user.login),
            path: self.path,
            url: self.html_url,
            revision: self.original_commit_id,
            ..Evidence::new(EvidenceKind::Comment, id, self.body.unwrap_or_default())
        }
    }
}

impl GitHubUser {
    fn is_bot(&self) -> bool {
        // Some bots, such as `k8s-ci-robot`, run under an ordinary account.
        self.kind.as_deref() == Some("Bot")
            || ["[bot]", "-bot", "-robot"].iter().any(|end| self.login.ends_with(end))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_of_both_apis_are_read() {
        let json = r#"[{"id": 1, "body": "a", "pull_request_url": "x/pulls/8", "user": null}]
            [[{"id": 1, "body": "b", "issue_url": "x/issues/9", "html_url": "x/pull/9#c",
               "user": {"login": "Copilot", "type": "Bot"}}]]
            {"id": 2, "body": null, "issue_url": "x/issues/3", "html_url": "x/issues/3#c"}"#;
        let read = parse_comments("c.json", json).unwrap();
        let facts: Vec<_> = read.iter().map(|c| (c.id.as_str(), c.change.clone(), c.bot)).collect();
        let on = |number| Some(ChangeId::PullRequest(number));
        let expected = [
            ("comment:1", on(8), false),
            ("issue-comment:1", on(9), true),
            ("issue-comment:2", None, false),
        ];
        assert_eq!(facts, expected);
    }

    #[test]
    fn comments_by_untrusted_authors_are_skipped() {
        let json = r#"[{"id": 1, "body": "a", "author_association": "MEMBER"},
            {"id": 2, "body": "b", "author_association": "NONE", "user": {"login": "a-bot"}},
            {"id": 3, "body": "c", "author_association": "FIRST_TIME_CONTRIBUTOR"},
            {"id": 4, "body": "d", "author_association": "NONE", "user": {"login": "a", "type": "Bot"}}]"#;
        let ids: Vec<_> =
            parse_comments("c.json", json).unwrap().into_iter().map(|it| it.id).collect();
        assert_eq!(ids, ["comment:1", "comment:4"]);
    }

    #[test]
    fn error_responses_and_truncated_files_are_rejected() {
        assert!(parse_comments("c.json", r#"{"message": "Not Found"}"#).is_err());
        assert!(parse_comments("c.json", r#"[{"body": "a"}"#).is_err());
    }
}
