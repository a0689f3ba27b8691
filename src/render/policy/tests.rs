use serde_json::{Value, json};

use super::*;
use crate::model::output::{Content, RenderResult, Segment};
use crate::render::documents::tests::{has_note, parse_sources};
use crate::target::Catalog;

fn render_source(targets: &str, name: &str, source: Value) -> RenderResult {
    let (sources, catalog) = parse_sources(targets, &[(name, &source.to_string())]);
    let mut outputs = Outputs::default();
    render_policy(&Context::new(&sources, catalog), &mut outputs);
    outputs.finish().unwrap()
}

fn list_values(rendered: &RenderResult, path: &str) -> Value {
    match rendered
        .outputs
        .iter()
        .find(|output| output.path.as_str() == path)
        .map(|output| &output.content)
    {
        Some(Content::Entries(entries)) => {
            entries.iter().map(|entry| entry.value.clone()).collect()
        }
        Some(Content::File { segments, .. }) => {
            String::from_utf8_lossy(&Segment::concat_bytes(&segments[1..])).into()
        }
        None => Value::Null,
    }
}

fn render_hook(targets: &str, event: &str, group: Value) -> RenderResult {
    render_source(targets, "hooks.json", json!({"hooks": {event: [group]}}))
}

#[test]
fn a_hook_that_would_run_more_often_is_skipped() {
    for (event, group, reason) in [
        (
            "PreToolUse",
            json!({"matcher": "Nothing", "hooks": [{"command": "x"}]}),
            "no known equivalent",
        ),
        (
            "PreToolUse",
            json!({"matcher": "(?!Bash).*", "hooks": [{"command": "x"}]}),
            "no known equivalent",
        ),
        ("PreToolUse", json!({"hooks": [{"command": "x", "if": "Bash(rm *)"}]}), "no `if`"),
        ("Notification", json!({"matcher": "idle_prompt", "hooks": [{"command": "x"}]}), "matcher"),
        ("Stop", json!({"hooks": [{"type": "prompt", "prompt": "Done?"}]}), "`prompt` hooks"),
    ] {
        let rendered = render_hook("gemini", event, group);
        assert!(rendered.outputs.is_empty() && has_note(&rendered, "gemini", reason), "{reason}");
    }
}

#[test]
fn matchers_use_native_tool_names() {
    for (matcher, expected) in [
        ("^(Edit|MultiEdit|Write)$", "^(replace|write_file)$"),
        ("Web.*", "^(web_fetch|google_web_search)$"),
        ("mcp__docs__.*", "^(mcp_docs_.*)$"),
    ] {
        let rendered = render_hook(
            "gemini",
            "PreToolUse",
            json!({"matcher": matcher, "hooks": [{"command": "x"}]}),
        );
        assert_eq!(list_values(&rendered, ".gemini/settings.json")[0]["matcher"], expected);
    }
}

#[test]
fn a_hook_in_a_file_that_others_run_is_written_once() {
    let paths = |rendered: &RenderResult| {
        rendered.outputs.iter().map(|output| output.path.to_string()).collect::<Vec<_>>()
    };
    let group = json!({"hooks": [{"command": "x"}]});
    let all = render_hook("claude-code copilot cursor grok-build", "Stop", group.clone());
    assert_eq!(
        (paths(&all), all.outputs[0].targets.len()),
        (vec![".claude/settings.json".into()], 4)
    );
    assert_eq!(paths(&render_hook("cursor grok-build", "Stop", group)), [".cursor/hooks.json"]);
    let only = json!({"targets": ["claude"], "hooks": [{"command": "x"}]});
    assert!(has_note(
        &render_hook("claude-code copilot", "Stop", only),
        "copilot",
        "also runs the hooks in"
    ));
}

#[test]
fn an_allow_never_widens() {
    let rules = json!({"allow": ["Bash(git status)", "Bash(git * main)", "Bash(npm test:*)", "Bash(echo $X *)"]});
    let rendered = render_source("codex", "permissions.json", json!({"codex": rules}));
    let expected = "prefix_rule(pattern = [\"npm\", \"test\"], decision = \"allow\")\n";
    assert_eq!(list_values(&rendered, ".codex/rules/ruleform.rules"), expected);
}

#[test]
fn an_allow_that_overlaps_an_unenforced_deny_is_skipped() {
    let rules = json!({"allow": ["Bash(git *)", "Bash(ls *)"], "deny": ["Bash(git * --force)"]});
    let rendered = render_source("factory", "permissions.json", rules);
    assert_eq!(list_values(&rendered, ".factory/settings.json"), json!(["ls"]));
    assert!(has_note(&rendered, "factory", "cannot enforce"));
}

#[test]
fn an_allow_that_a_deny_covers_is_skipped() {
    let rules =
        json!({"allow": ["Bash(git push origin *)", "Bash(git *)"], "deny": ["Bash(git push *)"]});
    let rendered = render_source("roo-code", "permissions.json", json!({"roo-code": rules}));
    assert_eq!(list_values(&rendered, ".vscode/settings.json"), json!(["git ", "git push"]));
}

#[test]
fn template_syntax_in_a_rule_is_literal() {
    let rendered =
        render_source("opencode", "permissions.json", json!({"deny": ["Bash(x {decision} %)"]}));
    let Content::Entries(entries) = &rendered.outputs[0].content else { panic!() };
    assert_eq!(json!(entries[0].slot), json!({"key": ["permission", "bash", "x {decision} %"]}));
}

#[test]
fn a_lock_file_may_claim_every_policy_output_in_either_scope() {
    let names: Vec<_> = Catalog::embedded().all().map(|target| target.name.to_string()).collect();
    let hooks = r#"{"hooks": {"PreToolUse": [{"hooks": [{"command": "x"}]}]}}"#;
    let rules = r#"{"allow": ["Bash(a *)", "WebFetch"], "ask": ["Bash(b *)"], "deny": ["Bash(c *)", "Edit", "Read(d)"]}"#;
    let files = [("hooks.json", hooks), ("permissions.json", rules), ("ignore", "e")];
    let (sources, project) = parse_sources(&names.join(" "), &files);
    for catalog in [project, &Catalog::embedded().into_user_scope(&|_| None)] {
        let mut outputs = Outputs::default();
        render_policy(&Context::new(&sources, catalog), &mut outputs);
        for output in outputs.finish().unwrap().outputs {
            let path = &output.path;
            let is_claimable = match &output.content {
                Content::Entries(all) => {
                    all.iter().all(|entry| catalog.could_hold_entry(path, &entry.slot))
                }
                Content::File { .. } => catalog.could_generate(path),
            };
            assert!(is_claimable, "{path}");
        }
    }
}

#[test]
fn an_ignore_list_over_the_limit_is_rejected() {
    let read =
        |lines| crate::model::Policy::of_text("ignore", &"a\n".repeat(lines), &Default::default());
    assert!(read(5_000).is_ok());
    assert_eq!(read(5_001).unwrap_err().code, "limit-exceeded");
}
