use serde_json::{Value, json};

use super::*;
use crate::base::error::Error;
use crate::format::glob::Scope;
use crate::model::output::Origin;
use crate::model::{Activation, MentionKind, Priority};

fn path(text: &str) -> ProjectPath {
    ProjectPath::new(text).unwrap()
}

/// A path that starts with `/` counts from the project root, any other from `standards/`.
fn read(files: &[(&str, impl AsRef<[u8]>)]) -> Result<Sources> {
    let mut tree = Tree::default();
    tree.insert(path(CONFIG), &b"[targets.codex]"[..], false);
    for (name, bytes) in files {
        let name = name.strip_prefix('/').map_or(format!("{STANDARDS}/{name}"), String::from);
        tree.insert(path(&name), bytes.as_ref(), false);
    }
    let names = [("codex", "codex"), ("cursor", "cursor"), ("codexcli", "codex")];
    let names = names.into_iter().map(|(a, b)| (a.into(), b.into())).collect();
    parse(&tree, &names, &LoadOptions::default())
}

fn document(name: &str, header: &str) -> Document {
    let mut sources = read(&[(name, format!("---\n{header}\n---\nText."))]).unwrap();
    assert_eq!(sources.warnings, []);
    sources.documents.remove(0)
}

/// Each problem as `code:line`.
fn problems(files: &[(&str, &str)]) -> Vec<String> {
    let found = match read(files) {
        Ok(sources) => sources.warnings,
        Err(Error::Invalid(found)) => found,
        Err(other) => panic!("{other}"),
    };
    let describe = |found: Diagnostic| {
        assert!(found.help.is_some(), "{found:?}");
        let line = found.labels[0].location.excerpt.as_ref().map_or(0, |excerpt| excerpt.line);
        format!("{}:{line}", found.code)
    };
    found.into_iter().map(describe).collect()
}

fn paths(globs: &[&str]) -> Activation {
    Activation::Paths(Scope::parse(globs.iter().copied()).unwrap())
}

#[test]
fn kind_and_name_come_from_the_path_unless_stated() {
    for (file, header, id) in [
        ("ROOT.markdown", "name: other", "root"),
        ("nested/svc/api/root.md", "", "nested/svc/api"),
        ("rules/Web/css_v2.md", "", "rules/web/css-v2"),
        ("rules/règles.md", "", "rules/règles"),
        ("rules/web/css.md", "name: style", "rules/style"),
        ("rules/go.md", "type: commands", "commands/go"),
        ("skills/group/pdf/SKILL.md", "", "skills/group/pdf"),
        ("external/skills/pdf/SKILL.md", "", "skills/pdf"),
        ("external/guidelines/php.md", "", "rules/php"),
        ("checks/sql.md", "scope: change", "checks/sql"),
        ("notes.md", "", "rules/notes"),
        ("commands/pr.md", "output_name: Create_PR", "commands/Create_PR"),
    ] {
        assert_eq!(document(file, header).id(), id);
    }
}

#[test]
fn a_rule_has_one_activation() {
    for (header, expected) in [
        ("description: d", Activation::Always),
        ("alwaysApply: true\nglobs: *.rs", Activation::Always),
        ("alwaysApply: false\ndescription: d\nglobs:", Activation::Auto),
        ("alwaysApply: false", Activation::Manual),
        ("activation: manual\nglobs: *.rs", Activation::Manual),
        ("applyTo: [a/**]\nglobs: *.{b,c}, a/**", paths(&["a/**", "*.{b,c}"])),
        ("paths:\n  - *.rs", paths(&["*.rs"])),
    ] {
        assert_eq!(document("rules/a.md", header).activation, expected, "{header}");
    }
}

#[test]
fn native_spellings_become_known_fields_and_unknown_ones_stay() {
    let header = "tools: Read, Bash(git add:*) Grep\nmaxTurns: 3\nversion: 1.10\ncolor: teal";
    let expected = json!({"allowed_tools": ["Read", "Bash(git add:*)", "Grep"], "max_turns": 3,
        "version": "1.10", "color": "teal"});
    assert_eq!(Value::from(document("subagents/a.md", header).fields), expected);
}

#[test]
fn a_table_named_after_a_target_is_for_that_target_alone() {
    let rule = document("rules/a.md", "globs: a/**\ncodexcli:\n  paths: [b/**]\n  my-key: 1");
    assert_eq!(rule.get_activation("codex"), &paths(&["b/**"]));
    assert_eq!(rule.get_activation("cursor"), &paths(&["a/**"]));
    assert_eq!(rule.overrides["codex"].fields["my-key"], 1);
}

#[test]
fn every_problem_is_found_in_one_run_at_its_line() {
    let header = "---\npriority: top\ntargets: cursr\nglobs: a/[b\nname: A\ndescripton: d\n---";
    let found = problems(&[
        ("/.stdai/config.toml", "inject = 1\n[taregts.codex]\n[targets.x]\nenabled = false"),
        ("mcp.json", "{\"servers\": {\n\"a\": {},\n\"b\": {\"command\": \"c\", \"args\": 1}}}"),
        ("rules/a.md", header),
        ("rules/b.md", "---\nname: b"),
        ("rules/B.md", "Same name."),
        ("rules/aux.md", ""),
        ("nested/.stdai/standards/root.md", ""),
    ]);
    let expected = "invalid-value:1 unknown-target:3 unknown-key:2 invalid-server:2 \
        invalid-value:3 output-in-sources:0 invalid-value:2 unknown-key:6 invalid-name:5 \
        unknown-target:3 invalid-glob:4 unportable-name:0 unclosed-frontmatter:1 duplicate-name:0";
    assert_eq!(found.join(" "), expected);
}

#[test]
fn servers_that_would_vanish_are_errors() {
    for (text, expected) in [
        (&*"[".repeat(9_000), "limit-exceeded:1"),
        (r#"{"severs": {"a": {"command": "b"}}}"#, "unknown-key:1"),
        (r#"{"servers": {"a": {"url": "u"}, "a": {"url": "v"}}}"#, "duplicate-key:1"),
        (r#"{"servers": {"a": {"url": "u"} "b": {"url": "v"}}}"#, "invalid-json:1"),
        (&format!("{{\"version\": {}{}}}", "[".repeat(70), "]".repeat(70)), "limit-exceeded:1"),
    ] {
        assert!(read(&[("mcp.json", text)]).is_err());
        assert_eq!(problems(&[("mcp.json", text)]), [expected]);
    }
}

#[test]
fn a_skill_is_its_whole_folder() {
    let files = ["SKILL.md", "assets/.editorconfig", "inner/SKILL.md", "notes.md", ".DS_Store"];
    let files = files.map(|name| format!("skills/s/{name}"));
    let sources = read(&files.each_ref().map(|name| (name.as_str(), "a\r\n"))).unwrap();
    let [skill] = &sources.documents[..] else { panic!("{:?}", sources.documents) };
    let names: Vec<_> = skill.files.iter().map(|file| file.path.as_str()).collect();
    assert_eq!(names, ["assets/.editorconfig", "inner/SKILL.md", "notes.md"]);
    assert_eq!(&*skill.files[2].bytes, b"a\r\n");
}

#[test]
fn files_as_people_save_them_read_as_the_clean_ones() {
    let clean = [
        ("/.stdai/config.toml", "inject = false\n[targets.cursor]\n"),
        ("mcp.json", "{\"servers\": {\n\"é\": {\"url\": \"u\"}}}\n"),
        ("rules/a.md", "---\nglobs: *.rs\n---\nCafé.\n\nTwo.\n"),
    ];
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| -> Vec<u8> {
        format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect()
    };
    type Variant<'a> = &'a dyn Fn(&str) -> Vec<u8>;
    let variants: [Variant; 5] = [
        &|text| text.replace('\n', "\r").into(),
        &|text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        &|text| text.trim_end().into(),
        &|text| utf16(text, u16::to_le_bytes),
        &|text| utf16(text, u16::to_be_bytes),
    ];
    let expected = read(&clean).unwrap();
    for variant in variants {
        assert_eq!(read(&clean.map(|(name, text)| (name, variant(text)))).unwrap(), expected);
    }
    let loose = "// ours\n{\"mcpServers\": {\"é\": {\"url\": \"u\",},},}";
    let leftovers = ["rules/a.md~", "rules/.#a.md", "rules/._a.md"].map(|name| (name, "\0"));
    assert_eq!(read(&[&clean[..], &[("mcp.json", loose)], &leftovers].concat()).unwrap(), expected);
    assert_eq!(problems(&[("rules/a.md", "a\0b")]), ["invalid-encoding:0"]);
}

#[test]
fn ignore_patterns_match_the_whole_path_below_standards() {
    let ignore = ("/.stdaiignore", "# drafts\nrules/draft-*.md\nb.md\n[");
    let sources = read(&[ignore, ("rules/draft-a.md", "---"), ("rules/b.md", "")]).unwrap();
    assert_eq!(sources.documents.iter().map(Document::id).collect::<Vec<_>>(), ["rules/b"]);
}

#[test]
fn a_file_past_the_limit_is_refused() {
    let text = "a".repeat(crate::base::limits::TEXT_FILE_BYTES + 1);
    assert_eq!(problems(&[("rules/a.md", &text)]), ["limit-exceeded:0"]);
}

#[test]
fn mentions_point_where_the_author_meant() {
    let link = |to| Some(MentionKind::Link(path(to)));
    let reference = Origin::new(".stdai/standards/references/r.md");
    for (file, text, expected) in [
        ("rules/a.md", "[x](../../../docs/db.md#top)", link("docs/db.md")),
        ("rules/a.md", "[x](../../docs/my%20db.md)", link("docs/my db.md")),
        ("rules/a.md", "![x](../../help/a.png)", link(".stdai/help/a.png")),
        ("rules/a.md", "[x](../references/r.md)", Some(MentionKind::Document(reference))),
        ("nested/svc/root.md", "[x](docs/)", link("svc/docs")),
        ("nested/svc/root.md", "[x](../docs/db.md)", link("docs/db.md")),
        ("rules/a.md", "[a](https://a.test/b.md) [b](#c) [c](/d.md) [d](word) `[e](f.md)`", None),
        ("skills/s/SKILL.md", "[x](notes/a.md)", None),
        ("root.md", "See @README.md.", Some(MentionKind::Import(path("README.md")))),
        ("root.md", "Use @acme/ui.", Some(MentionKind::Handle)),
        ("root.md", "@.stdai/local/notes.txt", Some(MentionKind::Handle)),
    ] {
        let others =
            ["references/r.md", "/README.md", "/.stdai/help/a.png", "/.stdai/local/notes.txt"];
        let sources =
            read(&[&others.map(|name| (name, ""))[..], &[(file, text)]].concat()).unwrap();
        let mentions = sources.documents.into_iter().flat_map(|document| document.body.mentions);
        let kinds: Vec<_> = mentions.map(|mention| mention.kind).collect();
        assert_eq!(kinds, Vec::from_iter(expected), "{text}");
    }
}

const PACKS: (&str, &str) =
    ("/.stdai/config.toml", "sources.b.path = 'b'\nsources.a.path = 'a'\ndisable = ['rules/old']");

#[test]
fn sections_merge_in_place_and_remember_their_files() {
    let lowest =
        "---\nglobs: *.rs\npriority: low\n---\n## One\na\n```\n## Two\n```\n## Code style\nb";
    let sources = read(&[
        PACKS,
        ("/a/standards/rules/r.md", lowest),
        ("/a/standards/rules/old.md", ""),
        ("/b/standards/rules/r.md", "---\nextends: true\n---\n## Two\nc"),
        ("rules/r.md", "---\nextends: true\npriority: high\n---\nIntro\n##  CODE   style\nd"),
    ]);
    let [rule] = &sources.unwrap().documents[..] else { panic!("one rule is left") };
    let expected = "Intro\n\n## One\na\n```\n## Two\n```\n\n##  CODE   style\nd\n\n## Two\nc\n";
    assert_eq!(&*rule.body.text, expected);
    assert_eq!((rule.priority, &rule.activation), (Priority::High, &paths(&["*.rs"])));
    let folders: Vec<_> = rule.parts.iter().map(|part| &part.origin.as_str()[..2]).collect();
    assert_eq!(folders, [".s", "a/", ".s", "b/"]);
}

#[test]
fn merges_that_have_no_one_meaning_are_errors() {
    let packs = [PACKS, ("/a/standards/rules/old.md", ""), ("/b/standards/rules/r.md", "## A")];
    let with = |file| problems(&[&packs[..], &[file]].concat());
    let extension = "---\nextends: true\n---\n## A\n## a";
    assert_eq!(with(("rules/r.md", extension)), ["duplicate-heading:4"]);
    assert_eq!(with(("rules/other.md", extension)), ["nothing-to-extend:2"]);
    assert_eq!(with(("/.stdai/local/rules/r.md", extension)), ["nothing-to-extend:2"]);
}

#[test]
fn a_source_supplies_commands_only_where_allowed() {
    let with = |allow: &str| {
        let sources = read(&[
            ("/.stdai/config.toml", &*format!("sources.a = {{ path = 'a', allow = [{allow}] }}")),
            ("/a/standards/mcp.json", r#"{"servers": {"s": {"command": "c"}}}"#),
            ("/a/standards/skills/s/SKILL.md", "---\nhooks: {a: b}\ncodex:\n  hooks: {a: b}\n---"),
        ]);
        let Sources { servers, documents, .. } = sources.unwrap();
        (servers.len(), documents[0].fields.len() + documents[0].overrides["codex"].fields.len())
    };
    assert_eq!([with(""), with("'mcp'"), with("'hooks'")], [(0, 0), (1, 0), (0, 2)]);
}

#[test]
fn instructions_find_a_step_under_the_name_that_agents_see() {
    let sources = read(&[
        ("commands/pr.md", "---\noutput_name: Create_PR\n---\nOpen it."),
        ("/.stdai/instructions/Create_PR.md", "As a draft."),
    ]);
    let text = &sources.unwrap().documents[0].body.text;
    assert!(text.ends_with("### Per-step instructions\n\nAs a draft.\n"), "{text}");
    assert_eq!(problems(&[("/.stdai/instructions/none.md", "")]), ["unknown-step:0"]);
}

#[test]
fn every_language_has_defaults_that_merge() {
    for language in ["Rust", "python", "ts", "go", "java", "C#"] {
        let merged = Sources::default().guidelines(language, Some("Be brief.")).unwrap();
        assert_eq!(merged.kept.len(), 5, "{language}");
        assert!(merged.text.contains("guidelines\n\n## Overrides\n"), "{}", merged.text);
    }
}
