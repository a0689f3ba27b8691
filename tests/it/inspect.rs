//! Invariants of the inspect commands' reports and of the review comment.

use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::{Map, Value, json};

use crate::sandbox::Sandbox;
use crate::schema;

const CANARY: &str = "CANARY";

/// Creates a project with a commit, then changes it so that every command has a finding.
fn create_changed_project() -> Sandbox {
    let project = Sandbox::new();
    let rule = |globs: &str, text: &str| format!("---\napplyTo: \"{globs}\"\n---\n{text}\n");
    project.write(".stdai/config.toml", "[targets.claude-code]\n[targets.codex]\n");
    project.write(".stdai/standards/root.md", "Use CANARY mocks.\n");
    project.write(".stdai/standards/rules/api.md", rule("src/**", "Use pnpm."));
    ["src/a.ts", "tests/a b&é.ts", "lib/c.ts"].iter().for_each(|path| project.write(path, ""));
    for line in ["ruleform apply --yes", "git init", "git add -A", "git commit -m base"] {
        project.run_ok(line);
    }
    project.write(
        ".stdai/standards/rules/api.md",
        rule("tests/**,gone/**", "Never use CANARY mocks."),
    );
    project.write(".stdai/standards/mcp.json", r#"{"servers": {"docs": {"command": "x"}}}"#);
    project.run_ok("ruleform apply --yes");
    project.write(".claude/rules/a b&c.md", "---\npaths: a\npaths: CANARY\n---\n");
    let settings =
        json!({ "chat.promptFilesLocations": { project.home().to_str().unwrap(): true } });
    project.write(".vscode/settings.json", settings.to_string());
    project
}

fn convert_xml_to_json(node: roxmltree::Node) -> Value {
    let attributes: Map<_, _> =
        node.attributes().map(|a| (a.name().into(), a.value().into())).collect();
    let children: Vec<_> =
        node.children().filter(roxmltree::Node::is_element).map(convert_xml_to_json).collect();
    json!({ "element": node.tag_name().name(), "attributes": attributes, "children": children })
}

#[test]
fn every_report_matches_its_schema_and_omits_source_text_and_absolute_paths() {
    let project = create_changed_project();
    let sandbox_name =
        project.root().parent().unwrap().file_name().unwrap().to_str().unwrap().to_owned();
    let commands = "scan; resolve tests/x.ts; reach rules/api.md; snapshot --output ../FORMAT.json; \
        diff --base HEAD; impact rules/api.md --base HEAD; coverage; conflicts; lint; budget --rendered";
    for command in commands.split("; ") {
        for format in ["json", "sarif", "junit", "markdown"] {
            let run = project
                .run(&format!("ruleform {} --format {format}", command.replace("FORMAT", format)));
            let report = run.stdout;
            assert_eq!(run.status, Some(1), "{command}: {}", run.stderr);
            assert!(report.contains("invalid-frontmatter"), "{report}");
            assert!(!report.contains(CANARY) && !report.contains(&sandbox_name), "{report}");
            match format {
                "json" => {
                    schema::assert_valid("docs/schemas/inspect.json", &report.parse().unwrap())
                }
                "sarif" => {
                    schema::assert_valid("testdata/schemas/sarif.json", &report.parse().unwrap())
                }
                "junit" => {
                    let xml = roxmltree::Document::parse(&report).unwrap();
                    schema::assert_valid(
                        "testdata/schemas/junit.json",
                        &convert_xml_to_json(xml.root_element()),
                    );
                }
                _ => assert!(report.starts_with("## ruleform ")),
            }
        }
    }
    let snapshot = project.run("ruleform snapshot").stdout;
    assert!(
        snapshot.contains("rules/api.md")
            && !snapshot.contains(CANARY)
            && !snapshot.contains(&sandbox_name)
    );
    let plan: Value = project.run_ok("ruleform plan --base HEAD --json").parse().unwrap();
    schema::assert_valid("docs/schemas/plan.json", &plan);
    assert!(plan["base"].is_object());
}

#[test]
fn comment_for_a_huge_change_is_within_the_size_limit_and_has_no_mentions() {
    let project = create_changed_project();
    let text = "@someone ```` </details> <img src=x> 规则 | #1\n".repeat(200) + "\n[a](gone.md)\n";
    for number in 0..80 {
        let rule = format!("---\napplyTo: src/**\n---\n{text}");
        project.write(format!(".stdai/standards/rules/a-rule-with-a-long-name-{number}.md"), rule);
    }
    project.write(".claude/rules/@someone `x` & co.md", "---\npaths: '@someone'\n---\n");
    let server = json!({ "servers": { "docs": { "command": "` @someone <b>" } } });
    project.write(".stdai/standards/mcp.json", server.to_string());
    let comment = project.run_ok("ruleform plan --base HEAD --format markdown");
    assert!((50_000..=65_536).contains(&comment.len()), "{}", comment.len());
    assert!(comment.contains("Diffs that did not fit"));

    let (mut in_block, mut open_details_count) = (false, 0);
    for event in Parser::new_ext(&comment, Options::ENABLE_TABLES) {
        match event {
            Event::Start(tag) => in_block = matches!(tag, Tag::CodeBlock(_)),
            Event::End(_) => in_block = false,
            Event::Text(text) => assert!(in_block || !text.contains(['@', '#']), "{text}"),
            Event::Html(html) if html.trim() == "</details>" => open_details_count -= 1,
            Event::Html(html) => {
                assert!(
                    html.starts_with("<details><summary><code>") && html.matches('<').count() == 5,
                    "{html}"
                );
                open_details_count += 1;
            }
            Event::InlineHtml(html) => panic!("{html}"),
            _ => {}
        }
        assert!((0..=1).contains(&open_details_count));
    }
}

#[test]
fn a_secret_is_reported_and_never_shown() {
    let project = create_changed_project();
    let token = format!("ghp_{}", "q7Rm2Kx9Tb4W".repeat(3));
    project.write(".stdai/standards/rules/key.md", format!("See [this](gone.md) with {token}.\n"));
    let server = json!({ "mcpServers": { "own": { "command": "x", "env": { "DB_PASSWORD": "q7Rm2Kx9" } } } });
    project.write(".mcp.json", server.to_string());
    for command in ["lint", "scan --json", "lint --sarif", "plan --base HEAD --format markdown"] {
        let report = project.run(&format!("ruleform {command}")).stdout;
        assert!(report.contains("a GitHub token") && report.contains("DB_PASSWORD"), "{report}");
        assert!(!report.contains("q7Rm2Kx9"), "{report}");
    }
}

#[test]
fn bom_crlf_and_utf16_do_not_change_the_snapshot() {
    let text = "---\napplyTo: src/**\n---\nText é\n";
    let crlf = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 = crlf.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let snapshots = [text.into(), crlf.into_bytes(), utf16].map(|bytes: Vec<u8>| {
        let project = Sandbox::new();
        project.write(".github/instructions/a.instructions.md", bytes);
        project.write(".git/HEAD", "");
        project.run_ok("ruleform snapshot")
    });
    assert!(snapshots[0].contains("src/**"));
    assert_eq!([&snapshots[1], &snapshots[2]], [&snapshots[0]; 2]);
}
