use std::collections::BTreeMap;

use camino::Utf8Path;
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};
use rayon::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::base::layout::{CONFIG, STANDARDS};
use crate::project::Project;
use crate::project::plan::PlanOptions;
use crate::target::Catalog;

type Files = BTreeMap<String, String>;

fn write_files(root: &Utf8Path, files: &Files) {
    for (path, text) in files {
        std::fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
        std::fs::write(root.join(path), text).unwrap();
    }
}

/// Imports if `runs_import`, applies, and returns every file outside `.stdai/`.
fn apply_project(files: &Files, runs_import: bool) -> Files {
    let directory = tempfile::tempdir().unwrap();
    let root = Utf8Path::from_path(directory.path()).unwrap();
    write_files(root, files);
    let project = Project::open(root, LoadOptions::default());
    let lock = project.lock(|| {}).unwrap();
    if runs_import {
        let scaffold = Scaffold { targets: Vec::new(), minimal: true, source: None };
        let imported = import(
            &Project::open(root, LoadOptions::default()),
            None,
            scaffold,
            &LoadOptions::default(),
        )
        .unwrap();
        project.apply(&lock, &project.plan_edits(&imported.edits).unwrap()).unwrap();
    }
    let plan = project.plan(&project.load().unwrap(), &PlanOptions::default()).unwrap();
    assert_eq!(plan.summary().blocked, 0, "{:#?}", plan.changes);
    project.apply(&lock, &plan).unwrap();
    let paths = ignore::WalkBuilder::new(root).standard_filters(false).build().flatten();
    let read = paths.filter_map(|entry| {
        let path = entry.path().strip_prefix(root).ok()?.to_str()?.replace('\\', "/");
        Some((path, std::fs::read_to_string(entry.path()).ok()?))
    });
    read.filter(|(path, _)| !path.starts_with(".stdai/")).collect()
}

fn generate_fields(fields: Value) -> impl Strategy<Value = crate::format::fields::Fields> {
    let fields: Vec<_> = fields.as_object().unwrap().clone().into_iter().collect();
    let count = fields.len();
    prop::sample::subsequence(fields, 0..=count).prop_map(crate::format::fields::Fields::from_iter)
}

fn generate_body() -> impl Strategy<Value = String> {
    let lines = [
        "## Heading",
        "Use $ARGUMENTS, then $0 and $1.",
        "Status: !`git status`",
        "See [the guide](../../../docs/guide.md#top).",
        "Ask @acme/ui about {{ x }} and !{y}.",
        "```sh\nawk '{print $1}' \"\"\" \\\n```",
        "---",
        "Règle: 日本語",
    ];
    let lines = prop::sample::subsequence(lines.to_vec(), 0..4).prop_shuffle();
    ("[a-z]{6}", lines)
        .prop_map(|(word, lines)| format!("Text {word}.\n\n{}\n", lines.join("\n\n")))
}

fn generate_document(
    path: &'static str,
    fields: Value,
) -> impl Strategy<Value = Option<(String, String)>> {
    let text = (generate_fields(fields), generate_body())
        .prop_map(|(header, body)| dialect::source_text(&header, &body));
    prop::option::weighted(0.8, text.prop_map(move |text| (format!("{STANDARDS}/{path}"), text)))
}

fn generate_sources() -> impl Strategy<Value = Files> {
    let rule = json!({"description": "When: it matters", "globs": ["src/**/*.{ts,tsx}", "*.sql"], "alwaysApply": false});
    let skill = json!({"description": "Ships it", "when_to_use": "On release.", "argument_hint": "[tag]",
        "allowed_tools": ["Read", "Bash(git add:*)"], "disable_model_invocation": true, "license": "MIT", "future": 1});
    let subagent = json!({"description": "true", "allowed_tools": ["Read", "Grep", "Edit"], "disallowed_tools": ["Bash"],
        "model": "sonnet", "effort": "high", "max_turns": 3, "color": "teal"});
    let documents = vec![
        generate_document("root.md", json!({})),
        generate_document("nested/pkg/root.md", json!({})),
        generate_document("rules/style.md", json!({"priority": "low"})),
        generate_document("rules/web/api.md", rule),
        generate_document("references/design.md", json!({"description": "Background"})),
        generate_document("skills/ship/SKILL.md", skill.clone()),
        generate_document("commands/git/go.md", skill),
        generate_document("subagents/critic.md", subagent),
    ];
    let servers = generate_fields(json!({
        "local": {"command": "srv", "args": ["-x", "${workspaceFolder}"], "env": {"K": "${K}", "L": "1"}},
        "remote": {"url": "https://example.com/mcp", "headers": {"Authorization": "Bearer ${TOKEN}"}},
        "stream": {"type": "sse", "url": "https://example.com/events"},
    }));
    (documents, servers).prop_map(|(documents, servers)| {
        let mut files: Files = documents.into_iter().flatten().collect();
        if files.keys().any(|path| path.ends_with("SKILL.md")) {
            files.insert(format!("{STANDARDS}/skills/ship/notes/a.md"), "a\r\n".into());
        }
        files.insert(staged::SERVERS.into(), json!({"servers": servers}).to_string());
        files
    })
}

/// Markers are disabled, because import skips a file that has one.
fn check_round_trip(target: &str, mut sources: Files) -> Result<(), TestCaseError> {
    let config = (CONFIG.to_owned(), format!("inject = false\n[targets.{target}]\n"));
    sources.extend([config.clone()]);
    let expected = apply_project(&sources, false);
    let actual = apply_project(&expected.clone().into_iter().chain([config]).collect(), true);
    let paths = expected.keys().chain(actual.keys());
    let mut comparisons = paths.map(|path| (path, expected.get(path), actual.get(path)));
    prop_assert_eq!(comparisons.find(|(_, expected, actual)| expected != actual), None);
    Ok(())
}

/// Each case applies twice, so each target gets one. `PROPTEST_CASES` sets the count per target.
#[test]
fn importing_the_outputs_of_any_target_reproduces_them() {
    let cases = std::env::var("PROPTEST_CASES").map_or(1, |count| count.parse().unwrap());
    let catalog = Catalog::embedded();
    let targets = Vec::from_iter(catalog.all().map(|target| target.name.to_string()));
    let failures = targets.par_iter().filter_map(|target| {
        // The seed depends on the name alone, so a new target does not change the other cases.
        let seed = target.bytes().map(u64::from).sum();
        let mut runner = TestRunner::new(ProptestConfig {
            cases,
            rng_seed: RngSeed::Fixed(seed),
            max_shrink_iters: 100,
            failure_persistence: None,
            ..Default::default()
        });
        let result = runner.run(&generate_sources(), |sources| check_round_trip(target, sources));
        result.err().map(|error| format!("{target}: {error}"))
    });
    let failures: Vec<_> = failures.collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
