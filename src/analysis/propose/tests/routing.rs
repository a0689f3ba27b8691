//! Tier selection, and the routing of each rule to exactly one tier.

use serde_json::json;

use super::*;
use crate::analysis::propose::SourceEdit;

const CONSOLE: &str = "Never use `console.log`.";
const CHANGELOG: &str = "Add a changelog entry.";

fn build_rewrite(path: &str, range: std::ops::Range<usize>, text: &str) -> SourceEdit {
    SourceEdit::Rewrite { path: path.into(), range, text: text.into() }
}

#[test]
fn the_cheapest_tier_wins() {
    for (rule, tier) in [
        (CONSOLE, Tier::Lint),
        ("Do not use `moment`.", Tier::Lint),
        (WRAP, Tier::Verifier),
        (CHANGELOG, Tier::Lens),
        ("Run `make seed` before the tests.", Tier::Context),
        ("Never edit a merged migration.", Tier::Context),
    ] {
        assert_eq!(
            list_tiers(
                &new_fixture().with_comments(rule, &[1, 2]).with_code_review().into_findings()
            ),
            [tier],
            "{rule}"
        );
    }
    assert_eq!(
        list_reasons(&new_fixture().with_comments("Keep the code clean.", &[1, 2]).into_findings()),
        ["too vague to check or to act on"]
    );
}

#[test]
fn a_lint_names_the_linter_that_runs_or_else_a_test_and_is_never_applied() {
    let item = |rule, fixture: Fixture| {
        fixture.with_comments(rule, &[1, 2]).into_findings().proposals.remove(0)
    };
    let eslint = || new_fixture().with_config(("eslint.config.js", "export default []"));
    assert_eq!(item(CONSOLE, eslint()).effect, "Turn on `no-console` in eslint.");
    assert_eq!(
        item("Do not use `moment`.", eslint()).effect,
        "Forbid `moment` with `no-restricted-syntax` in eslint."
    );
    assert_eq!(item(CONSOLE, new_fixture()).effect, "Add a test that fails on it.");
    assert_eq!(item(CONSOLE, eslint()).edits, []);
}

#[test]
fn a_lens_needs_code_review() {
    let said = || new_fixture().with_comments(CHANGELOG, &[1, 2]);
    assert_eq!(
        list_reasons(&said().into_findings()),
        ["it takes the whole pull request, and code review is not enabled"]
    );
    let ci = (".github/workflows/review.yml", "- run: ruleform review --base origin/main");
    assert_eq!(list_tiers(&said().with_config(ci).into_findings()), [Tier::Lens]);
}

#[test]
fn what_is_enforced_is_dropped_and_leaves_the_context_if_that_merely_restates_it() {
    let enforced =
        || new_fixture().with_comments("Remove the console.log.", &[1, 2]).with_config(ESLINT);
    assert_eq!(
        list_reasons(&enforced().into_findings()),
        ["already enforced by eslint in .eslintrc.json"]
    );
    for fixture in [enforced(), new_fixture().with_config(ESLINT)] {
        let findings = fixture.with_context(CONSOLE).into_findings();
        assert_eq!(list_tiers(&findings), [Tier::Context]);
        assert_eq!(findings.proposals[0].edits, [build_rewrite("a.md", 0..CONSOLE.len(), "")]);
    }
    let says_more = "Never use `console.log`; import the tracer from `src/telemetry`.";
    assert_eq!(list_rules(&enforced().with_context(says_more).into_findings()), [""; 0]);
}

#[test]
fn a_context_line_moves_to_a_check_only_if_something_runs_it() {
    for rule in [WRAP, CHANGELOG] {
        let new_fixture = || new_fixture().with_comments(rule, &[1]).with_context(rule);
        let [moved] = &new_fixture().with_code_review().into_findings().proposals[..] else {
            panic!()
        };
        assert_eq!(
            moved.edits,
            [
                SourceEdit::Add { globs: vec![], covered_by: vec![] },
                build_rewrite("a.md", 0..rule.len(), "")
            ]
        );
        let [held] = &new_fixture().into_findings().proposals[..] else { panic!() };
        assert!(held.number.is_none() && held.needs.is_some() && held.edits.is_empty());
    }
}

#[test]
fn a_line_with_a_link_stays_where_it_is() {
    let findings = new_fixture()
        .with_comments(WRAP, &[1, 2])
        .with_context("[Wrap errors](docs/e.md) with context.")
        .with_code_review()
        .into_findings();
    assert_eq!(list_reasons(&findings), ["already in a.md:1, which cannot be moved"]);
}

#[test]
fn a_context_line_stays_until_its_lint_is_enabled() {
    let findings =
        new_fixture().with_comments(CONSOLE, &[1, 2]).with_context(CONSOLE).into_findings();
    assert_eq!(list_tiers(&findings), [Tier::Context, Tier::Lint]);
    for item in findings.proposals {
        assert!(
            item.effect.ends_with("The line at a.md:1 stays until the lint is enabled.")
                && item.edits.is_empty()
        );
    }
}

#[test]
fn an_existing_rule_is_not_proposed_again() {
    let command = "Run `make seed` before the tests.";
    assert_eq!(
        list_reasons(
            &new_fixture().with_comments(command, &[1, 2]).with_context(command).into_findings()
        ),
        ["already in a.md:1"]
    );
    assert_eq!(
        list_reasons(
            &new_fixture()
                .with_comments(WRAP, &[1, 2])
                .with_page(EvidenceKind::Check, "c.md", WRAP)
                .into_findings()
        ),
        ["already checked by c.md:1"]
    );
}

#[test]
fn a_wholly_enforced_verifier_is_linked_and_a_partly_enforced_one_is_split() {
    let edits = |check: &str| {
        new_fixture()
            .with_config(ESLINT)
            .with_page(EvidenceKind::Check, "c.md", check)
            .into_findings()
            .proposals
            .remove(0)
            .edits
    };
    assert_eq!(
        edits(CONSOLE),
        [SourceEdit::Link { path: "c.md".into(), covered_by: vec![ESLINT.0.into()] }]
    );
    assert_eq!(edits(&format!("{CONSOLE} {WRAP}")), [build_rewrite("c.md", 0..CONSOLE.len(), "")]);

    let found = new_fixture()
        .with_config(ESLINT)
        .with_comments("Never use `console.log`, and wrap errors with context.", &[1, 2])
        .into_findings();
    assert_eq!(
        (list_rules(&found), list_tiers(&found), &*found.dropped[0].rule),
        (vec![WRAP], vec![Tier::Verifier], CONSOLE)
    );

    let given = |uncovered: Option<&str>| {
        let entry = json!({"rule": "Wrap and escape errors.", "evidence": ["comment:0", "comment:1"], "covered_by": ["t.rs"], "uncovered": uncovered});
        let item = new_fixture()
            .with_comments("a", &[1, 2])
            .route_supplied(json!([entry]))
            .unwrap()
            .proposals
            .remove(0);
        (item.rule, item.edits)
    };
    assert_eq!(given(None).1, [SourceEdit::Add { globs: vec![], covered_by: vec!["t.rs".into()] }]);
    assert_eq!(
        given(Some(WRAP)),
        (WRAP.into(), vec![SourceEdit::Add { globs: vec![], covered_by: vec![] }])
    );
}

#[test]
fn what_the_repository_does_wins_over_the_context_and_a_tie_does_not() {
    let ci = (
        ".github/workflows/ci.yml",
        "- run: pnpm install --frozen-lockfile\n- run: npm install -g x",
    );
    let pnpm = || new_fixture().with_config(ci).with_context("Always use npm.");
    let [item] = &pnpm().into_findings().proposals[..] else { panic!() };
    assert_eq!((item.tier, item.number), (Tier::Context, Some(1)));
    assert_eq!(item.edits, [build_rewrite("a.md", 0..15, "Use pnpm as the package manager.")]);
    assert_eq!(list_rules(&pnpm().with_config(("package-lock.json", "")).into_findings()), [""; 0]);
    assert_eq!(
        list_rules(
            &pnpm()
                .with_comments("Use pnpm so that the workspace links resolve.", &[1, 2])
                .into_findings()
        )
        .len(),
        1
    );
}

#[test]
fn recent_pull_requests_overrule_the_context_unless_as_many_back_it() {
    let (old, new) = ("Always mock the database in tests.", "Never mock the database in tests.");
    let new_fixture = || new_fixture().with_comments(new, &[1, 2]).with_context(old);
    assert_eq!(
        new_fixture().into_findings().proposals[0].edits,
        [build_rewrite("a.md", 0..old.len(), new)]
    );
    assert_eq!(
        new_fixture().with_code_review().into_findings().proposals[0].edits[1],
        build_rewrite("a.md", 0..old.len(), "")
    );
    let later: Vec<_> = (10..120).collect();
    let findings = new_fixture().with_comments("LGTM", &later).into_findings();
    assert_eq!(
        list_reasons(&findings),
        ["a.md:1 says otherwise, and the evidence does not outweigh it"]
    );
}

#[test]
fn context_conflicts_are_resolved_by_evidence_then_by_majority() {
    let new_fixture = || {
        new_fixture().with_context("Use yarn.").with_page(
            EvidenceKind::Context,
            "b.md",
            "Use pnpm.",
        )
    };
    assert_eq!(
        new_fixture().with_config(("yarn.lock", "")).into_findings().proposals[0].edits,
        [build_rewrite("b.md", 0..9, "")]
    );
    let findings =
        new_fixture().with_page(EvidenceKind::Context, "c.md", "Use pnpm.").into_findings();
    assert_eq!(
        (list_rules(&findings), &findings.proposals[0].edits),
        (vec!["Use pnpm."], &vec![build_rewrite("a.md", 0..9, "")])
    );
    assert_eq!(
        list_reasons(&new_fixture().into_findings()),
        ["a.md:1 and b.md:1 disagree, and nothing decides between them"]
    );
}

#[test]
fn a_command_of_another_package_manager_is_corrected() {
    let with_pnpm = |text| new_fixture().with_config(("pnpm-lock.yaml", "")).with_context(text);
    let findings = with_pnpm("Run `npm test` before committing.").into_findings();
    assert_eq!(list_rules(&findings), ["Run `pnpm run test` before committing."]);
    for fine in [
        "Never run `npm test`.",
        "Run `npm publish`.",
        "Run `npm test` as [the guide](a.md) says.",
        "Run `pnpm test`, not `npm test`.",
    ] {
        assert!(with_pnpm(fine).into_findings().proposals.is_empty(), "{fine}");
    }
    let both = with_pnpm("Run `npm test` first.").with_config(("package-lock.json", ""));
    assert!(both.into_findings().proposals.is_empty());
}
