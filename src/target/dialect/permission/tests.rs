use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::Value;

use super::*;
use crate::format::editor::ConfigFileEditor;
use crate::model::Decision;
use crate::target::{Catalog, CommandSyntax, PathSyntax, RuleStorage};

#[test]
fn exactly_encoded_rules_round_trip() {
    let catalog = Catalog::embedded();
    let rules = ["Bash(git push *)", "WebFetch(domain:example.com)"];
    let cases = Decision::ALL.into_iter().flat_map(|decision| rules.map(|rule| (decision, rule)));
    let mut case_count = 0;
    for (target, (decision, rule)) in
        catalog.all().flat_map(|target| cases.clone().map(move |case| (target, case)))
    {
        let Some(encoded) = encode(target, decision, rule) else { continue };
        let file = &target.permissions[encoded.file_index];
        if encoded.is_wider || file.store == RuleStorage::Lines {
            continue;
        }
        let mut settings = ConfigFileEditor::parse(&file.file, None).unwrap();
        encoded.entries.iter().for_each(|entry| settings.set(&entry.slot, &entry.value).unwrap());
        let native_rules = list_rules(file, settings.value());
        let context = format!("{}: {decision:?} {rule}", target.name);
        assert_eq!(native_rules.len(), encoded.entries.len(), "{context}");
        for native in &native_rules {
            assert_eq!(native.decision, encoded.decision, "{context}");
            let Some(decoded) = decode(target, native, &native_rules) else { continue };
            let reencoded = encode(target, native.decision, &decoded).unwrap();
            let values: Vec<&Value> = reencoded.entries.iter().map(|entry| &entry.value).collect();
            assert!(values.contains(&&native.value), "{context}");
            case_count += usize::from(decoded == rule);
        }
    }
    assert!(case_count >= 30, "only {case_count} rules were decoded to their source");
}

#[test]
fn regex_metacharacters_in_a_command_are_escaped() {
    let regex = pattern::encode_command("a.b/(c) *", CommandSyntax::Regex, false).unwrap();
    assert_eq!(regex.patterns, [r"^a\.b\/\(c\)( .*)?$"]);
}

#[test]
fn paths_keep_their_depth() {
    let encoded = |pattern, syntax, restricts| {
        pattern::encode_path(pattern, syntax, restricts)
            .map(|results| (results.patterns.join(" "), results.is_wider))
    };
    for (pattern, syntax, restricts, expected, is_wider) in [
        (".env", PathSyntax::Glob, true, "**/.env **/.env/**", false),
        ("/docs/", PathSyntax::Glob, false, "docs/**", false),
        (".env", PathSyntax::Wildcard, false, "*/.env .env", false),
        ("**/*.ts", PathSyntax::Wildcard, false, "*.ts", false),
        ("./src/*.ts", PathSyntax::Wildcard, false, "src/*.ts", true),
    ] {
        assert_eq!(
            encoded(pattern, syntax, restricts),
            Some((expected.into(), is_wider)),
            "{pattern}"
        );
    }
    assert_eq!(encoded("~/.ssh/**", PathSyntax::Glob, true), None);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(9), cases: 2000, ..Default::default() })]

    #[test]
    fn rules_that_match_one_command_overlap(left in "[ab][ab *]{0,3}[ab*]", right in "[ab*][ab *]{0,3}[ab*]", command in "[ab ]{1,5}") {
        let matches_command = |pattern: &str| wildcard_matches(pattern, &command) || pattern.strip_suffix(" *").is_some_and(|p| wildcard_matches(p, &command) && !p.contains('*'));
        let [first, second] = [&left, &right].map(|pattern| format!("Bash({pattern})"));
        let (first, second) = (Subject::parse(&first), Subject::parse(&second));
        prop_assert!(!(matches_command(&left) && matches_command(&right)) || first.may_overlap(&second));
        prop_assert!(!(first.covers(&second) && matches_command(&right)) || matches_command(&left));
    }
}
