//! Which candidates are found and kept, and in what order.

use serde_json::json;

use super::*;
use crate::analysis::propose::LeftOut;

#[test]
fn paraphrases_are_merged_under_the_best_wording() {
    let fixture = new_fixture().with_comments("Can you wrap this error with context?", &[1]);
    let findings =
        fixture.with_comments("Always wrap errors with context.", &[2, 2]).into_findings();
    assert_eq!(list_rules(&findings), ["Always wrap errors with context."]);
    let item = &findings.proposals[0];
    assert_eq!(
        (item.seen.times, item.seen.pull_requests(), item.evidence.len()),
        (3, vec![1, 2], 3)
    );
}

#[test]
fn opposites_are_not_merged_and_only_the_stronger_is_proposed() {
    let both = |affirmed: &[u64], denied: &[u64]| {
        new_fixture()
            .with_comments("Mock the database in tests.", affirmed)
            .with_comments("Never mock the database in tests.", denied)
            .into_findings()
    };
    assert_eq!(list_rules(&both(&[1], &[2])), [""; 0]);
    let findings = both(&[1, 2], &[3, 4, 5]);
    assert_eq!(list_rules(&findings), ["Never mock the database in tests."]);
    assert_eq!(findings.proposals[0].seen.pull_requests(), [3, 4, 5]);
    assert!(list_reasons(&findings)[0].starts_with("the opposite of"));
}

#[test]
fn one_pull_request_needs_a_convention() {
    let is_kept = |fixture: Fixture| !fixture.into_findings().proposals.is_empty();
    let policy = "Our policy is to wrap errors with context.";
    assert!(!is_kept(new_fixture().with_comments(WRAP, &[1, 1, 1])));
    assert!(is_kept(new_fixture().with_comments(WRAP, &[1]).with_page(
        EvidenceKind::Docs,
        "CONTRIBUTING.md",
        WRAP
    )));
    assert!(!is_kept(new_fixture().with_page(EvidenceKind::Docs, "CONTRIBUTING.md", WRAP)));
    assert!(is_kept(
        new_fixture().with_comments("Use pnpm, not npm.", &[1]).with_config(("pnpm-lock.yaml", ""))
    ));
    assert!(!is_kept(
        new_fixture().with_comments("Use npm, not pnpm.", &[1]).with_config(("pnpm-lock.yaml", ""))
    ));
    let ci = (".github/workflows/ci.yml", "- run: make generate");
    assert!(is_kept(
        new_fixture().with_comments("Run `make generate` first.", &[1]).with_config(ci)
    ));
    assert!(is_kept(new_fixture().with_comments(WRAP, &[1]).with_comments(policy, &[1])));
    assert!(
        !is_kept(new_fixture().with_comments(policy, &[1])),
        "the policy must be a different comment"
    );
    assert!(
        !is_kept(new_fixture().with_comments(WRAP, &[1]).with_bot_comments(policy, &[1])),
        "a bot is no convention"
    );
    assert!(!is_kept(new_fixture().with_bot_comments(WRAP, &[1, 1]).with_page(
        EvidenceKind::Docs,
        "CONTRIBUTING.md",
        WRAP
    )));
}

#[test]
fn bots_count_once_in_a_pull_request_and_rank_last() {
    let fixture = new_fixture()
        .with_bot_comments("Escape HTML in templates.", &[1, 1, 1, 2, 3, 4])
        .with_comments(WRAP, &[1, 2]);
    let findings = fixture
        .with_comments("Validate webhook payloads.", &[1, 1])
        .with_bot_comments("Validate webhook payloads.", &[2, 2])
        .into_findings();
    assert_eq!(
        list_rules(&findings),
        ["Validate webhook payloads.", WRAP, "Escape HTML in templates."]
    );
    let seen: Vec<_> =
        findings.proposals.iter().map(|item| (item.seen.times, item.seen.is_bots_only())).collect();
    assert_eq!(seen, [(3, false), (2, false), (4, true)]);
}

#[test]
fn a_must_in_the_context_is_no_candidate_by_itself() {
    let findings = new_fixture()
        .with_context("You must always wrap errors with context.")
        .with_code_review()
        .into_findings();
    assert!(
        findings.proposals.is_empty()
            && findings.dropped.is_empty()
            && findings.near_misses.is_empty()
    );
}

#[test]
fn incidental_shared_words_do_not_merge_statements() {
    let tasks = new_fixture()
        .with_comments("Update the docs on rendering templates.", &[1])
        .with_comments("Update the templates docs for autoescape and caching.", &[2]);
    assert_eq!(list_rules(&tasks.into_findings()), [""; 0]);
    let fix = new_fixture()
        .with_comments("Use Component Testing instead of Testing Patterns.", &[1])
        .with_code_review();
    assert_eq!(
        list_rules(
            &fix.with_context("- Adding test coverage for existing components").into_findings()
        ),
        [""; 0]
    );
}

#[test]
fn fifteen_are_kept_and_the_rest_counted() {
    let rule =
        |n: u8| format!("Always {0}ing {0}o {0}u.", format_args!("zz{}", char::from(b'a' + n)));
    let people = (0..17).fold(new_fixture(), |fixture, n| fixture.with_comments(&rule(n), &[1, 2]));
    let findings = (17..20)
        .fold(people, |fixture, n| fixture.with_bot_comments(&rule(n), &[1, 2, 3]))
        .into_findings();
    assert_eq!(
        (findings.proposals.len(), findings.left_out),
        (15, LeftOut { count: 5, bots_only: 3 })
    );
}

#[test]
fn a_secret_never_becomes_a_rule() {
    let comment = format!("Always use the token ghp_{} for deploys.", "a1B2c3D4e5F6".repeat(3));
    assert_eq!(
        list_rules(&new_fixture().with_comments(&comment, &[1, 2]).into_findings()),
        [""; 0]
    );
}

#[test]
fn supplied_candidates_have_the_same_thresholds() {
    let new_fixture = || {
        new_fixture().with_comments("a", &[1, 2]).with_bot_comments("b", &[3]).with_config(ESLINT)
    };
    let findings = new_fixture().route_supplied(json!([
        {"rule": WRAP, "evidence": ["comment:0", "comment:1"], "tier": "context", "why": "So."},
        {"rule": "Escape HTML.", "evidence": ["comment:0", "comment:0"]},
        {"rule": "Validate payloads.", "evidence": ["comment:2", ".eslintrc.json"]},
        {"rule": "Never call `unwrap`.", "evidence": ["comment:0", "comment:1"], "tier": "verifier"},
    ]));
    let findings = findings.unwrap();
    assert_eq!(
        (list_tiers(&findings), &*findings.proposals[0].why),
        (vec![Tier::Context, Tier::Lint], "So.")
    );
    assert_eq!(
        list_reasons(&findings),
        [
            "seen in one pull request, with no standing convention",
            "bots alone need two pull requests"
        ]
    );
    for (bad, expected_error) in [
        (json!({"rule": WRAP, "evidence": ["comment:9"]}), "not in the evidence"),
        (json!({"rule": "One. Two.", "evidence": []}), "not one sentence"),
        (json!({"rule": WRAP, "evidence": [], "covered_by": ["gone"]}), "not a file"),
        (json!({"rule": WRAP, "evidence": [], "pull_requests": [1, 2]}), "unknown field"),
    ] {
        assert!(
            new_fixture()
                .route_supplied(json!([bad]))
                .unwrap_err()
                .to_string()
                .contains(expected_error),
            "{expected_error}"
        );
    }
}
