//! The order of the groups, and what each answer does.

use super::*;
use crate::analysis::propose::{Confirmation, GroupAnswer};

/// The groups that were shown, with `!` on the last, and the rules that were accepted.
fn run_confirmation(fixture: Fixture, lines: &[&str]) -> (Vec<String>, Vec<String>) {
    let inputs = fixture.into_inputs();
    let proposer = Proposer::new(&inputs);
    let mut confirmation = Confirmation::new(proposer.compute_findings(None).unwrap());
    let mut shown = Vec::new();
    for line in lines {
        let group = confirmation.current_group().unwrap();
        let numbers: Vec<_> = group.items.iter().filter_map(|item| item.number).collect();
        let (asks, last) =
            ("?".repeat(group.near_misses.len()), if group.is_last { "!" } else { "" });
        shown.push(format!("{:?} {numbers:?}{asks}{last}", group.tier));
        if !GroupAnswer::parse(line).is_some_and(|answer| {
            confirmation.apply_answer(answer, |rule| proposer.route_rule(rule))
        }) {
            shown.push("refused".into());
        }
    }
    assert!(confirmation.current_group().is_none());
    (shown, confirmation.list_accepted().into_iter().map(|item| item.rule.clone()).collect())
}

fn build_three_rules() -> Fixture {
    new_fixture()
        .with_comments("Avoid `unwrap`.", &[1, 2, 3, 4])
        .with_comments("Escape HTML in templates.", &[1, 2])
        .with_comments(WRAP, &[1, 2, 3])
}

#[test]
fn groups_come_in_order_without_the_empty_ones() {
    let (shown, accepted) =
        run_confirmation(build_three_rules(), &["skip 3", "maybe", "skip 2", "none"]);
    assert_eq!(
        shown,
        [
            "Verifier [1, 2]",
            "refused",
            "Verifier [1, 2]",
            "refused",
            "Verifier [1, 2]",
            "Lint [3]!"
        ]
    );
    assert_eq!(accepted, [WRAP]);
}

#[test]
fn an_added_rule_is_routed_and_confirmed_even_if_its_group_has_passed() {
    let (shown, accepted) = run_confirmation(
        build_three_rules(),
        &["none", "add validate webhook payloads", "go", "none"],
    );
    assert_eq!(shown, ["Verifier [1, 2]", "Lint [3]!", "Verifier [4]", "Lint [3]!"]);
    assert_eq!(accepted, ["Validate webhook payloads."]);
}

#[test]
fn the_context_group_asks_about_two_near_misses_at_most() {
    let fixture = new_fixture()
        .with_comments("Always escape HTML in templates.", &[1])
        .with_comments("Always validate webhook payloads.", &[2]);
    let fixture = fixture
        .with_comments("Never edit a merged migration.", &[3])
        .with_bot_comments("Never deploy from a laptop.", &[4]);
    let (shown, accepted) = run_confirmation(fixture, &["keep c", "keep a", "go"]);
    assert_eq!(shown, ["Context []??!", "refused", "Context []??!", "Context [1]?!"]);
    assert_eq!(accepted, ["Never edit a merged migration."]);
}

#[test]
fn an_unnumbered_item_is_never_accepted() {
    let (shown, accepted) =
        run_confirmation(new_fixture().with_comments(WRAP, &[1, 2]).with_context(WRAP), &["go"]);
    assert_eq!((shown, accepted), (vec!["Verifier []!".into()], vec![]));
}
