use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn parse_file(path: &str, bytes: impl AsRef<[u8]>) -> Result<ConfigFileEditor, Diagnostic> {
    ConfigFileEditor::parse(&ProjectPath::new(path).unwrap(), Some(bytes.as_ref()))
}

fn split_keys(dotted: &str) -> Vec<String> {
    dotted.split('.').map(Into::into).collect()
}

fn key_slot(dotted: &str) -> EntryAddress {
    EntryAddress::Key(split_keys(dotted))
}

fn named_slot(list: &str, name: &str) -> EntryAddress {
    EntryAddress::Named { list: split_keys(list), field: "name".into(), name: name.into() }
}

fn add_entry(path: &str, before: impl AsRef<[u8]>, slot: &EntryAddress, value: &Value) -> Vec<u8> {
    let mut file = parse_file(path, before).unwrap();
    file.set(slot, value).unwrap();
    file.to_bytes().unwrap()
}

fn remove_entry(
    path: &str,
    before: impl AsRef<[u8]>,
    slot: &EntryAddress,
    value: &Value,
) -> Vec<u8> {
    let mut file = parse_file(path, before).unwrap();
    file.remove(slot, value).unwrap();
    file.to_bytes().unwrap()
}

fn decode_utf8(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap()
}

/// Setting the entry gives `after`, and removing it again gives `before`.
#[track_caller]
fn assert_round_trip(path: &str, before: &str, slot: EntryAddress, value: Value, after: &str) {
    assert_eq!(decode_utf8(add_entry(path, before, &slot, &value)), after);
    assert_eq!(decode_utf8(remove_entry(path, after, &slot, &value)), before);
}

#[test]
fn json_keeps_its_layout() {
    let assert_round_trip =
        |before, after| assert_round_trip("a.json", before, key_slot("s.x"), json!([1]), after);
    assert_round_trip("{}\n", "{\n  \"s\": {\n    \"x\": [1]\n  }\n}\n");
    assert_round_trip(
        r#"{ /* keep */ "s": { "m": 1.50, } }"#,
        r#"{ /* keep */ "s": { "m": 1.50, "x": [1], } }"#,
    );
    assert_round_trip(
        "\u{feff}{\r\n\t\"s\": {\r\n\t\t\"m\": 1 // mine\r\n\t}\r\n}",
        "\u{feff}{\r\n\t\"s\": {\r\n\t\t\"m\": 1, // mine\r\n\t\t\"x\": [1]\r\n\t}\r\n}",
    );
}

#[test]
fn removing_an_entry_preserves_its_comments() {
    let json = "{\n  \"s\": {\n    // mine\n    \"x\": 1\n  }\n}\n";
    assert_eq!(
        decode_utf8(remove_entry("a.json", json, &key_slot("s.x"), &json!(1))),
        "{\n  // mine\n}\n"
    );
    let toml = "# mine\n[s.x]\na = 1 # too\n";
    assert_eq!(
        decode_utf8(remove_entry("a.toml", toml, &key_slot("s.x"), &json!(1))),
        "# mine\n# too\n"
    );
    let yaml = "s:\n  # mine\n  x: |\n    # text\n";
    assert_eq!(decode_utf8(remove_entry("a.yml", yaml, &key_slot("s.x"), &json!(1))), "# mine\n");
}

#[test]
fn toml_objects_are_written_as_tables() {
    let before = "model = 'x' # mine\r\n\r\n[s.mine]\r\na = 1\r\n";
    let after = format!("{before}\r\n[s.x]\r\nargs = [\"-y\"]\r\n");
    assert_round_trip("a.toml", before, key_slot("s.x"), json!({"args": ["-y"]}), &after);
    assert_round_trip(
        "a.toml",
        "",
        named_slot("s", "x"),
        json!({"name": "x"}),
        "[[s]]\nname = \"x\"\n",
    );
    assert_round_trip(
        "a.toml",
        "s = { m = 1 }\n",
        key_slot("s.x"),
        json!({"a": 1}),
        "s = { m = 1, x = { a = 1 } }\n",
    );
    assert_round_trip(
        "a.toml",
        "l = [\n  'a',\n]\n",
        EntryAddress::Element(split_keys("l")),
        json!("b"),
        "l = [\n  'a',\n  \"b\",\n]\n",
    );
    assert_round_trip("a.toml", "# note\n", key_slot("a"), json!(1), "# note\na = 1\n");
}

#[test]
fn yaml_lists_keep_their_style() {
    let read = || EntryAddress::Element(split_keys("read"));
    let (before, after) =
        ("read:\n- a # mine\n\n# next\nb: no\n", "read:\n- a # mine\n- x\n\n# next\nb: no\n");
    assert_round_trip("a.yml", before, read(), json!("x"), after);
    assert_round_trip("a.yml", "read: [a] # mine\n", read(), json!("x"), "read: [a, x] # mine\n");
    assert_round_trip(
        ".roomodes",
        "m:\n  - name: a\n",
        named_slot("m", "x"),
        json!({"name": "x"}),
        "m:\n  - name: a\n  - name: x\n",
    );
    let widened =
        parse_file("a.yml", add_entry("a.yml", "read: a\n", &read(), &json!("x"))).unwrap();
    assert_eq!(widened.value(), &json!({"read": ["a", "x"]}));
    assert_eq!(decode_utf8(add_entry("a.yml", "read: x\n", &read(), &json!("x"))), "read: x\n");
}

#[test]
fn a_block_is_written_between_markers() {
    let managed_block = "# BEGIN ruleform\n/a\n# END ruleform";
    assert_round_trip(
        ".gitignore",
        "target",
        EntryAddress::Block,
        json!("/a\n"),
        &format!("target\n\n{managed_block}"),
    );
    let theirs = "a\n# BEGIN stdagent\n.claude/\n# END stdagent\nb\n";
    assert_eq!(
        decode_utf8(add_entry(".gitignore", theirs, &EntryAddress::Block, &json!("/a\n"))),
        format!("a\n{managed_block}\nb\n")
    );
    let page =
        |inside| format!("Mine\n<!-- ruleform:begin -->\n{inside}<!-- ruleform:end -->\nToo\n");
    assert_round_trip(
        "AGENTS.md",
        &page(""),
        EntryAddress::Block,
        json!("Ours\n"),
        &page("Ours\n"),
    );
    assert!(!parse_file("AGENTS.md", format!("```\n{}```\n", page(""))).unwrap().has_markers());
}

#[test]
fn utf_16_and_mixed_line_endings_are_preserved() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let after = add_entry(
        "a.toml",
        utf16("\u{feff}a = 1\r\n\r\nb = 2\n\nc = 3\n"),
        &key_slot("d"),
        &json!(4),
    );
    assert_eq!(after, utf16("\u{feff}a = 1\r\n\r\nb = 2\n\nc = 3\nd = 4\n"));
}

#[test]
fn errors_do_not_quote_values() {
    let deep = "[".repeat(100_000);
    for (path, content) in [
        ("a.json", r#"{"s": "hunter2" "b": 1}"#),
        ("a.json", r#"{"s": hunter2}"#),
        ("a.json", r#"{"s": {}, "s": {"t": "hunter2"}}"#),
        ("a.json", r#"{"s": "hunter2"}"#),
        ("a.json", &deep),
        ("a.toml", "s = hunter2"),
        ("a.toml", &format!("a = {deep}")),
        ("a.yml", "s: [hunter2"),
        ("a.yml", "a: hunter2\na: 2\n"),
        ("a.yml", &deep),
    ] {
        let error =
            parse_file(path, content).and_then(|mut file| file.set(&key_slot("s.x"), &json!(1)));
        assert!(!format!("{:?}", error.unwrap_err()).contains("hunter2"), "{content}");
    }
    assert!(parse_file(".gitignore", "# BEGIN ruleform\n").is_err());
}

#[test]
fn removing_all_managed_entries_empties_the_file() {
    for path in ["a.json", "a.toml", "a.yml"] {
        let mut file = parse_file(path, add_entry(path, "", &key_slot("s.x"), &json!(1))).unwrap();
        assert!(!file.is_empty());
        file.remove(&key_slot("s.x"), &Value::Null).unwrap();
        assert!(file.is_empty(), "{path}");
    }
}

const SAMPLES: [(&str, &str); 5] = [
    (
        "a.json",
        "// top\n{\n  \"s\": {\"a\": 1, /* mine */ \"b\": 2}, // end\n  \"l\": [\n    \"a\", // mine\n    \"b\",\n  ]\n}\n",
    ),
    ("a.json", "{\"s\":{\n\"a\":1 // mine\n,\"b\":2},\"l\":[\"a\",\"b\"]}"),
    ("a.toml", "l = ['a', # mine\n'b']\ns.a = 1\n"),
    ("a.toml", "[s]\n# mine\na = 1\n[other]\n[s.b]\nc = 2\n[[n]]\nname = 'a'\n"),
    ("a.yml", "---\ns:\n    a: 1 # mine\nl: a\nn:\n- name: a\n  v: |\n    text\n"),
];

fn generate_edit() -> impl Strategy<Value = (EntryAddress, Value, bool)> {
    let value = prop_oneof![
        "[ -~\né]{0,12}".prop_map(|text| json!(text)),
        Just(json!({"k": ["true", 1], "t": {"u": "no"}})),
    ];
    (0..3, "[a-c]", value, any::<bool>()).prop_map(|(kind, name, value, set)| match kind {
        0 => (key_slot(&format!("s.{name}")), value, set),
        1 => (EntryAddress::Element(split_keys("l")), json!(name), set),
        _ => (named_slot("n", &name), json!({"name": name, "v": value}), set),
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 600, failure_persistence: None, ..Default::default() })]

    #[test]
    fn edits_round_trip_and_preserve_comments(
        (path, sample) in prop::sample::select(&SAMPLES[..]),
        rounds in prop::collection::vec(prop::collection::vec(generate_edit(), 1..5), 1..4),
    ) {
        let mut content = sample.to_owned();
        for edits in rounds {
            let mut file = parse_file(path, &content).unwrap();
            for (slot, value, set) in edits {
                if set { file.set(&slot, &value) } else { file.remove(&slot, &value) }.unwrap();
            }
            content = decode_utf8(file.to_bytes().unwrap());
            prop_assert_eq!(parse_file(path, &content).unwrap().value, file.value);
        }
        prop_assert_eq!(content.matches("mine").count(), sample.matches("mine").count());
    }
}
