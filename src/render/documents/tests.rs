use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;
use crate::format::frontmatter;
use crate::model::output::RenderResult;
use crate::source;
use crate::source::{Sources, Tree};
use crate::target::Catalog;

static CATALOG: LazyLock<Catalog> = LazyLock::new(Catalog::embedded);

/// Parses a project. Paths in `files` are relative to `standards/`, unless they start with `/`.
pub fn parse_sources(targets: &str, files: &[(&str, &str)]) -> (Sources, &'static Catalog) {
    let mut tree = Tree::default();
    let mut add = |path: &str, text: &str| {
        tree.insert(ProjectPath::new(path).unwrap(), text.as_bytes(), path.ends_with(".sh"));
    };
    let tables: Vec<_> = targets.split(' ').map(|name| format!("[targets.{name}]\n")).collect();
    add(crate::base::layout::CONFIG, &tables.concat());
    for (path, text) in files {
        add(
            &path
                .strip_prefix('/')
                .map_or(format!("{}/{path}", crate::base::layout::STANDARDS), Into::into),
            text,
        );
    }
    (source::parse(&tree, &CATALOG.names(), &Default::default()).unwrap(), &CATALOG)
}

/// Renders skills into one shared directory, and other documents in each target's formats.
fn render_documents(targets: &str, files: &[(&str, &str)]) -> RenderResult {
    let (sources, catalog) = parse_sources(targets, files);
    let (context, mut outputs) = (Context::new(&sources, catalog), Outputs::default());
    for document in &sources.documents {
        let targets =
            context.targets.iter().filter(|target| document.audience.includes(&target.name));
        let (skills, formats): (Vec<&Target>, Vec<_>) = targets.partition(|target| {
            document.kind == DocumentKind::Skill || target.get_formats(document.kind).is_empty()
        });
        formats.iter().for_each(|target| render_document(&context, document, target, &mut outputs));
        let directory = ProjectPath::new(&format!("skills/{}", document.flat_name())).unwrap();
        render_skill(&context, document, &directory, &skills, &mut outputs);
    }
    outputs.finish().unwrap()
}

fn get_text(rendered: &RenderResult, path: &str) -> String {
    let output = rendered.outputs.iter().find(|output| output.path.as_str() == path);
    let Some(Content::File { segments, .. }) = output.map(|output| &output.content) else {
        panic!("no {path}")
    };
    String::from_utf8(Segment::concat_bytes(segments)).unwrap()
}

fn parse_fields(rendered: &RenderResult, path: &str) -> Value {
    let text = get_text(rendered, path);
    match path.ends_with(".toml") {
        true => toml_edit::de::from_str(&text).unwrap(),
        false => frontmatter::parse(&text).unwrap().fields.into(),
    }
}

pub fn has_note(rendered: &RenderResult, target: &str, substring: &str) -> bool {
    rendered.notes.iter().any(|note| &*note.target == target && note.message.contains(substring))
}

#[test]
fn a_subagent_keeps_native_fields_and_reports_omitted_ones() {
    let source = "---\ndescription: \"Note: be brief\"\ntools: Read, Grep\ncolor: teal\nfuture-key: 1\nmodel: sonnet\n---\nReview.";
    let rendered = render_documents("claude-code codex gemini", &[("subagents/critic.md", source)]);
    let expected = json!({"name": "critic", "description": "Note: be brief", "tools": "Read, Grep",
        "model": "sonnet", "color": "teal", "future-key": 1});
    assert_eq!(parse_fields(&rendered, ".claude/agents/critic.md"), expected);
    let expected = json!({"name": "critic", "description": "Note: be brief", "tools": ["read_file", "grep_search"]});
    assert_eq!(parse_fields(&rendered, ".gemini/agents/critic.md"), expected);
    assert!(
        has_note(&rendered, "gemini", "`color`")
            && has_note(&rendered, "gemini", "`model: sonnet`")
    );
    assert!(has_note(&rendered, "codex", "`allowed_tools` in subagents, so that restr"));
    assert!(!has_note(&rendered, "claude-code", ""));
}

#[test]
fn an_encoded_tool_list_never_allows_more() {
    let files = [
        ("subagents/a.md", "---\ndescription: A\ntools: Read, Bash(git status:*)\n---\nA"),
        ("subagents/b.md", "---\ndescription: B\ntools: Bash(ls:*), Unheard\n---\nB"),
    ];
    let rendered = render_documents("factory", &files);
    assert_eq!(parse_fields(&rendered, ".factory/droids/a.md")["tools"], json!(["Read"]));
    assert!(has_note(&rendered, "factory", "by a pattern"));
    assert_eq!(rendered.outputs.len(), 1);
    assert!(rendered.notes.iter().any(|note| note.kind == NoteKind::Missing));
}

#[test]
fn overrides_are_written_verbatim_for_their_target_only() {
    let source =
        "---\ndescription: A\ntools: Unheard\nmodel: opus\ngemini:\n  tools: [x]\n  model:\n---\nA";
    let rendered = render_documents("claude-code gemini", &[("subagents/a.md", source)]);
    let expected = json!({"name": "a", "description": "A", "tools": ["x"]});
    assert_eq!(parse_fields(&rendered, ".gemini/agents/a.md"), expected);
    assert_eq!(parse_fields(&rendered, ".claude/agents/a.md")["tools"], "Unheard");
    assert_eq!(rendered.notes, []);
}

#[test]
fn placeholders_are_translated_and_literal_text_is_preserved() {
    let body = "Do $ARGUMENTS $0 $ARGUMENTS[1] !`git log $ARGUMENTS` @a.md [g](../../../a.md) \
                @acme/ui {{ x }} !{rm} $20";
    let files = [("commands/git/go.md", body), ("/a.md", "")];
    let rendered = render_documents("claude-code gemini opencode", &files);
    let expected = "Do {{args}} $0 $ARGUMENTS[1] !{git log {{args}}} @{a.md} [g](../../../a.md) \
                    @acme/ui {{ x }} ! {rm} $20\n";
    assert_eq!(parse_fields(&rendered, ".gemini/commands/git/go.toml")["prompt"], expected);
    assert!(has_note(&rendered, "gemini", "`$0`") && has_note(&rendered, "gemini", "`!{`"));
    let shifted = body.replace("$0 $ARGUMENTS[1]", "$1 $2") + "\n";
    assert!(get_text(&rendered, ".opencode/commands/git/go.md").ends_with(&shifted));
    assert!(get_text(&rendered, ".claude/commands/git/go.md").ends_with(&format!("\n\n{body}\n")));
}

#[test]
fn a_shared_skill_merges_fields_and_copies_supporting_files() {
    let skill = "---\ndescription: Ships.\nwhen_to_use: On release.\nglobs: src/**\nargument-hint: [tag]\n---\n\
                 Run ${CLAUDE_SKILL_DIR}/go.sh, then `awk '{print $1}'`.";
    let files = [
        ("skills/ship/SKILL.md", skill),
        ("skills/ship/go.sh", "a\r\n"),
        ("skills/ship/notes/a.md", "$0"),
    ];
    let rendered = render_documents("copilot cursor", &files);
    let expected = json!({"name": "ship", "description": "Ships. On release.", "argument-hint": "[tag]", "paths": ["src/**"]});
    assert_eq!(parse_fields(&rendered, "skills/ship/SKILL.md"), expected);
    assert!(
        get_text(&rendered, "skills/ship/SKILL.md")
            .ends_with("Run skills/ship/go.sh, then `awk '{print $1}'`.\n")
    );
    assert_eq!(
        get_text(&rendered, "skills/ship/go.sh") + &get_text(&rendered, "skills/ship/notes/a.md"),
        "a\r\n$0"
    );
    assert!(matches!(rendered.outputs[1].content, Content::File { executable: true, .. }));
}

#[test]
fn a_command_is_converted_to_a_user_invoked_skill() {
    let rendered = render_documents("codex", &[("commands/go.md", "# Ship it\n\nNow.")]);
    let expected =
        json!({"name": "go", "description": "Ship it", "metadata": {TYPE_TAG: "command"}});
    assert_eq!(parse_fields(&rendered, "skills/go/SKILL.md"), expected);
    assert!(
        get_text(&rendered, "skills/go/agents/openai.yaml")
            .ends_with("policy:\n  allow_implicit_invocation: false\n")
    );
}

#[test]
fn limits_and_leaks_are_reported_without_truncation() {
    let skill = format!("---\ndescription: {}\n---\nA", "x".repeat(1100));
    let files =
        [("skills/a/SKILL.md", &*skill), ("subagents/b.md", "---\ntargets: [claude-code]\n---\nB")];
    let rendered = render_documents("claude-code cursor", &files);
    assert_eq!(parse_fields(&rendered, "skills/a/SKILL.md")["description"], "x".repeat(1100));
    assert!(
        has_note(&rendered, "cursor", "limit of 1024")
            && has_note(&rendered, "cursor", ".claude/agents")
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..Default::default() })]

    #[test]
    fn any_body_round_trips_through_toml(body in "a(\"\"\"|'''|\\\\|\n|\t|\u{1b}|\u{7f}|\"|é| ){0,12}z") {
        let rendered = render_documents("codex", &[("subagents/a.md", &body)]);
        let read = parse_fields(&rendered, ".codex/agents/a.toml");
        prop_assert_eq!(&read["developer_instructions"], &format!("{body}\n"));
        // `\e` and `\x` are TOML 1.1.
        let written = get_text(&rendered, ".codex/agents/a.toml");
        prop_assert!(!written.contains("\\e") && !written.contains("\\x"));
    }
}
