use serde_json::{Value, json};

use super::*;
use crate::model::output::{Content, RenderResult};
use crate::render::documents::tests::{has_note, parse_sources};

fn render_sample(targets: &str, servers: Value) -> RenderResult {
    let (sources, catalog) =
        parse_sources(targets, &[("mcp.json", &json!({"servers": servers}).to_string())]);
    let mut outputs = Outputs::default();
    render_servers(&Context::new(&sources, catalog), &mut outputs);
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
        _ => Value::Null,
    }
}

#[test]
fn a_remote_server_is_encoded_for_each_target() {
    let server = json!({"url": "https://x", "headers": {"Authorization": "Bearer ${TOKEN}", "K": "${env:K}"}});
    let rendered = render_sample("claude-code codex cursor gemini", json!({"docs": server}));
    let headers = json!({"Authorization": "Bearer ${TOKEN}", "K": "${K}"});
    assert_eq!(
        list_values(&rendered, ".mcp.json"),
        json!([{"type": "http", "url": "https://x", "headers": headers}])
    );
    assert_eq!(
        list_values(&rendered, ".gemini/settings.json"),
        json!([{"httpUrl": "https://x", "headers": headers}])
    );
    assert_eq!(
        list_values(&rendered, ".cursor/mcp.json")[0]["headers"]["Authorization"],
        "Bearer ${env:TOKEN}"
    );
    let by_name = json!([{"url": "https://x", "bearer_token_env_var": "TOKEN", "env_http_headers": {"K": "K"}}]);
    assert_eq!(list_values(&rendered, ".codex/config.toml"), by_name);
    assert_eq!(rendered.notes, []);
}

#[test]
fn a_local_server_is_encoded_for_each_target() {
    let server = json!({"command": "srv", "args": ["${workspaceFolder}/a"], "env": {"K": "${K}", "L": "${L:-1}"}});
    let rendered = render_sample("codex opencode", json!({"db": server}));
    let expected =
        json!([{"command": "srv", "args": ["./a"], "env": {"L": "1"}, "env_vars": ["K"]}]);
    assert_eq!(list_values(&rendered, ".codex/config.toml"), expected);
    let expected = json!([{"type": "local", "command": ["srv", "./a"], "environment": {"K": "{env:K}", "L": "{env:L}"}}]);
    assert_eq!(list_values(&rendered, "opencode.json"), expected);
    assert!(
        has_note(&rendered, "codex", "default is written")
            && has_note(&rendered, "opencode", "no defaults")
    );
}

#[test]
fn an_inexpressible_server_is_skipped_unless_overridden() {
    let servers = json!({
        "a": {"command": "a", "args": ["${KEY}"]},
        "b": {"command": "b", "args": ["${KEY}"], "codex": {"args": ["-k"], "enabled": true}},
        "c": {"type": "sse", "url": "https://x"},
        "d": {"command": "d", "disabled": true},
    });
    let rendered = render_sample("codex", servers);
    assert_eq!(
        list_values(&rendered, ".codex/config.toml"),
        json!([{"command": "b", "args": ["-k"], "enabled": true}])
    );
    for reason in ["variable in `args`", "sse", "disabled"] {
        assert!(has_note(&rendered, "codex", reason), "{reason}");
    }
}

#[test]
fn servers_go_to_the_yields_to_file_when_it_is_written() {
    let servers = json!({"a": {"command": "a"}, "b": {"command": "b", "targets": ["copilot"]}});
    let both = render_sample("claude-code copilot", servers.clone());
    assert_eq!(list_values(&both, ".github/mcp.json"), Value::Null);
    assert_eq!(list_values(&both, ".mcp.json")[1]["command"], "b");
    assert!(has_note(&both, "claude-code", "reads .mcp.json"));
    let off = render_sample("claude-code]\nmcp=false\n[targets.copilot", servers);
    assert_eq!(list_values(&off, ".mcp.json"), Value::Null);
    assert_eq!(list_values(&off, ".github/mcp.json")[1]["command"], "b");
}
