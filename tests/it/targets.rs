//! Each target's golden fixture, and the support table.
//!
//! `UPDATE_DOCS=1 cargo test targets` rewrites the expected files after an intended change.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use rayon::prelude::*;
use serde_json::Value;

use crate::sandbox::Sandbox;

const PACKAGE_ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Each feature of the support table, with text that only that feature's source contains.
const FEATURE_MARKERS: [(&str, &str); 14] = [
    ("root", "(root)"),
    ("nested-roots", "(nested)"),
    ("always-rules", "(always)"),
    ("path-rules", "(paths)"),
    ("auto-rules", "(auto)"),
    ("manual-rules", "(manual)"),
    ("skills", "(skill)"),
    ("commands", "(command "),
    ("subagents", "(subagent)"),
    ("references", "(reference)"),
    ("mcp", "marker-mcp"),
    ("hooks", "marker-hook"),
    ("permissions", "marker-permission"),
    ("ignore", "marker-ignore"),
];

type Files = BTreeMap<String, String>;

#[test]
fn support_table_is_current() {
    let table = Sandbox::new().run_ok("ruleform targets --format markdown");
    assert_eq!(diff_golden_file("docs/support.md", &table), None);
}

#[test]
fn each_target_matches_its_fixture_and_support_table_row() {
    let report: Value =
        serde_json::from_str(&Sandbox::new().run_ok("ruleform targets --json")).unwrap();
    let targets = report["targets"].as_array().unwrap();
    assert!(targets.len() >= 28);
    let failures: Vec<_> = targets.par_iter().flat_map_iter(check_target).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// Returns one message for each mismatch with `target`'s support table row or golden file.
fn check_target(target: &Value) -> Vec<String> {
    let name = target["name"].as_str().unwrap();
    let files = render_fixture(name);
    let features = target["features"].as_array().unwrap();
    let feature_names: Vec<_> = features.iter().map(|support| &support["feature"]).collect();
    assert_eq!(feature_names, FEATURE_MARKERS.map(|(feature, _)| feature));
    let mismatches = features
        .iter()
        .zip(FEATURE_MARKERS)
        .filter(|(support, (_, marker))| !is_delivered_as_declared(support, marker, &files))
        .map(|(support, _)| format!("{name}: the output does not match {support}"));
    let golden_path = format!("testdata/targets/{name}.txt");
    mismatches.chain(diff_golden_file(&golden_path, &summarize_files(&files))).collect()
}

fn render_fixture(target: &str) -> Files {
    let sandbox = Sandbox::new();
    for (path, bytes) in sandbox.read_files(Path::new(PACKAGE_ROOT).join("testdata/targets/source"))
    {
        sandbox.write(path, bytes);
    }
    sandbox.write(
        ".stdai/config.toml",
        format!("version = \"1.0\"\ninject = false\n[targets.{target}]\n"),
    );
    // Some targets accept an `allow` rule only from their own table.
    let permissions_path = ".stdai/standards/permissions.json";
    let permissions = fs::read_to_string(sandbox.path(permissions_path)).unwrap();
    let mut permissions: Value = serde_json::from_str(&permissions).unwrap();
    permissions[target]["allow"] = serde_json::json!(["Bash(marker-permission-target *)"]);
    sandbox.write(permissions_path, permissions.to_string());
    sandbox.run_ok("ruleform apply --yes");
    let files = sandbox.read_files("").into_iter().filter(|(path, _)| !path.starts_with(".stdai"));
    let decode = |bytes| String::from_utf8(bytes).unwrap();
    files.map(|(path, bytes)| (path.to_str().unwrap().replace('\\', "/"), decode(bytes))).collect()
}

/// Whether `marker` occurs in the paths that `support`, one cell of the support table, declares.
fn is_delivered_as_declared(support: &Value, marker: &str, files: &Files) -> bool {
    // Crush restricts only whole tools, and such a rule has no argument to hold a marker.
    let has_tool_rule =
        |text: &str| support["feature"] == "permissions" && text.contains(r#""disabled_tools""#);
    let mut actual_paths = files
        .iter()
        .filter(|(_, text)| text.contains(marker) || has_tool_rule(text))
        .map(|(path, _)| path);
    let mut templates = support["paths"].as_array().unwrap().iter().filter_map(Value::as_str);
    match support["route"].as_str().unwrap() {
        "none" => actual_paths.next().is_none(),
        "manifest" => actual_paths.any(|path| files.values().any(|text| text.contains(path))),
        _ => templates.any(|template| {
            let prefix = template.split('{').next().unwrap();
            let suffix = template.rsplit('}').next().unwrap();
            actual_paths.clone().any(|path| path.starts_with(prefix) && path.ends_with(suffix))
        }),
    }
}

/// Returns one line for each file. Prose is reduced to its markers and path references, so that
/// rewording the boilerplate changes no fixture.
fn summarize_files(files: &Files) -> String {
    let summarize_file = |(path, text): (&String, &String)| {
        let is_data = [".json", ".jsonc", ".toml", ".yaml", ".yml", "modes"]
            .iter()
            .any(|suffix| path.ends_with(suffix));
        let frontmatter_end = text
            .strip_prefix("---\n")
            .and_then(|rest| rest.find("---\n"))
            .map_or(0, |offset| offset + 8);
        let (data, prose) = text.split_at(if is_data { text.len() } else { frontmatter_end });
        let mut parts: Vec<_> = data.split_whitespace().map(String::from).collect();
        for line in prose.lines() {
            let references = files.keys().filter(|path| line.contains(&format!("`{path}`")));
            parts.extend(references.map(|path| format!("->{path}")));
            let has_marker = line.starts_with(['(', '@']) || line.contains("marker-");
            parts.extend(has_marker.then(|| line.into()));
        }
        format!("{path}: {}\n", parts.join(" "))
    };
    files.iter().map(summarize_file).collect()
}

/// Returns a failure message with a diff if the file at `path` differs from `actual`.
fn diff_golden_file(path: &str, actual: &str) -> Option<String> {
    let file = Path::new(PACKAGE_ROOT).join(path);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&file, actual).unwrap();
    }
    let expected = fs::read_to_string(file).unwrap_or_default().replace("\r\n", "\n");
    let diff = similar::TextDiff::from_lines(expected.as_str(), actual);
    let diff = diff.unified_diff().context_radius(0).to_string();
    (expected != actual)
        .then(|| format!("{path} is stale; run `UPDATE_DOCS=1 cargo test targets`\n{diff}"))
}
