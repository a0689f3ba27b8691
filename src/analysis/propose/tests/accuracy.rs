//! Precision and recall on the model-labelled comments in `testdata/propose/`.
//! `cargo test accuracy -- --nocapture` prints the figures.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use crate::analysis::propose::candidate::{Candidate, ConventionIndex, extract_candidates};
use crate::analysis::propose::evidence::parse_comments;
use crate::analysis::propose::tier;

#[derive(Debug)]
struct Score {
    /// The share of found rules that match a labelled group, not counting duplicates.
    precision: f64,
    /// The share of labelled groups that were found.
    recall: f64,
    /// The share of correct rules that have the labelled tier.
    tiers: f64,
    /// The share of labelled comments that the correct rule cites.
    comment_recall: f64,
}

fn compute_score(table: &str) -> Score {
    let rows: Vec<Vec<_>> = table.lines().skip(1).map(|line| line.split('\t').collect()).collect();
    let api = rows.iter().enumerate().map(|(id, row)| {
        let (url, kind) =
            if row[4] == "-" { ("issue_url", "issues") } else { ("pull_request_url", "pulls") };
        json!({
            "id": id, url: format!("/{kind}/{}", row[2]), "path": (row[4] != "-").then_some(row[4]),
            "user": {"login": row[3], "type": if row[3] == "Copilot" { "Bot" } else { "User" }},
            "body": row[5].replace("\\n", "\n"),
        })
    });
    let evidence = parse_comments("labelled", &json!(api.collect::<Vec<_>>()).to_string()).unwrap();
    let labels: BTreeMap<_, _> = evidence.iter().map(|comment| &comment.id).zip(&rows).collect();
    let mut found = extract_candidates(&evidence, &ConventionIndex::new(&evidence));
    found.retain(Candidate::is_established);
    let (mut groups, mut right_tiers, mut cited) = (BTreeSet::new(), 0, 0);
    for candidate in &found {
        let cites: Vec<_> = candidate.evidence.iter().map(|comment| labels[&comment.id]).collect();
        let count = |group: &str| cites.iter().filter(|row| row[0] == group).count();
        let majority = cites.iter().find(|row| row[0] != "-" && count(row[0]) * 2 > cites.len());
        if let Some(row) = majority.filter(|row| groups.insert(row[0])) {
            let tier = tier::select_tier(candidate).map(|(tier, _)| json!(tier));
            right_tiers += usize::from(tier == Ok(json!(row[1])));
            cited += count(row[0]);
        }
    }
    let labelled: Vec<_> = rows.iter().map(|row| row[0]).filter(|group| *group != "-").collect();
    let share = |part: usize, whole: usize| {
        print!("{part}/{whole} ");
        part as f64 / whole as f64
    };
    let score = Score {
        precision: share(groups.len(), found.len()),
        recall: share(groups.len(), BTreeSet::from_iter(&labelled).len()),
        tiers: share(right_tiers, groups.len()),
        comment_recall: share(cited, labelled.len()),
    };
    println!("{score:.2?}");
    score
}

#[test]
fn tuning_set_meets_the_thresholds() {
    let score = compute_score(include_str!("../../../../testdata/propose/tuning.tsv"));
    assert!(
        score.precision >= 0.9
            && score.recall >= 0.8
            && score.tiers >= 0.8
            && score.comment_recall >= 0.6
    );
}

#[test]
fn held_out_set_meets_the_thresholds() {
    let score = compute_score(include_str!("../../../../testdata/propose/held-out.tsv"));
    assert!(score.precision >= 0.85 && score.recall >= 0.7);
}

#[test]
fn comments_on_other_topics_meet_the_thresholds() {
    let score = compute_score(include_str!("../../../../testdata/propose/later.tsv"));
    assert!(score.precision >= 0.85 && score.recall >= 0.7);
}
