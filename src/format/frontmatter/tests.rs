use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;

fn fields(yaml: &str) -> Value {
    parse(&format!("---\n{yaml}\n---\nbody")).unwrap().fields.into()
}

/// The error's code and line number.
fn failure(text: &str) -> (&'static str, usize) {
    let diagnostic = parse(text).unwrap_err().to_diagnostic("a.md", text);
    (diagnostic.code, diagnostic.labels[0].location.excerpt.as_ref().unwrap().line)
}

#[test]
fn common_unquoted_values_are_strings() {
    for value in [
        "*.rs, *.toml",
        "*",
        "Use when: tests fail",
        "Fix #12 first",
        "[a] [b]",
        "{src,lib}/**",
        "!*.test.ts",
        "\"Fast\" mode",
        "`x` is gone",
        "#ff0000",
        "1.10",
        "007",
        "no",
    ] {
        assert_eq!(fields(&format!("k: {value}")), json!({"k": value}));
        assert_eq!(fields(&format!("t:\n  k: {value}")), json!({"t": {"k": value}}));
    }
    assert_eq!(fields("k:\n- *.ts\n- a/**"), json!({"k": ["*.ts", "a/**"]}));
    assert_eq!(fields("k: [*.ts, a/*.{b,c}]"), json!({"k": ["*.ts", "a/*.{b,c}"]}));
    assert_eq!(fields("argument-hint: [file]"), json!({"argument-hint": "[file]"}));
}

#[test]
fn valid_yaml_is_parsed_unchanged() {
    let yaml = "a: high # why\nb:\nc: |\n  k: *x\n  # kept\nd: [1, 'x, y']\ne: \"p\n  q: r\"\n\
                f:\n  - g: true #on\n    h: {i: 2.5}\n  - two words: j";
    let expected = json!({"a": "high", "b": null, "c": "k: *x\n# kept\n", "d": [1, "x, y"],
        "e": "p q: r", "f": [{"g": true, "h": {"i": 2.5}}, {"two words": "j"}]});
    assert_eq!(fields(yaml), expected);
}

#[test]
fn a_description_may_span_lines() {
    let text =
        "Reviews. Examples:\n<example>\nContext: a bug\nuser: \"Look\"\n\nuser: Again\n</example>";
    let yaml = format!("description: {text}\n\ncolor: red");
    assert_eq!(fields(&yaml), json!({"description": text, "color": "red"}));
    assert_eq!(fields("description: Use\n  when: x"), json!({"description": "Use when: x"}));
}

#[test]
fn the_body_starts_after_the_first_closing_line() {
    let text = "---\né: 1\nname: a\n---\none\n---\ntwo";
    let parsed = parse(text).unwrap();
    assert_eq!(&text[parsed.body_start..], "one\n---\ntwo");
    assert_eq!(&text[parsed.find_key_span("name").unwrap()], "name: a");
    assert_eq!(parse("text\n---\na: 1\n---").unwrap(), Frontmatter::default());
    assert_eq!(parse("---\n# nothing\n---").unwrap().body_start, 17);
}

#[test]
fn frontmatter_after_blank_lines_is_read() {
    for head in [
        "\n---\n",
        " ---\n",
        " \t\n\n---\n\n# why\n",
        "\n---\ncolor: red\n",
        "\n---\n\nTitle: API\n",
    ] {
        let text = format!("{head}globs: src/**\n---\nBody.");
        let parsed = parse(&text).unwrap();
        assert_eq!(parsed.fields["globs"], "src/**");
        assert_eq!(&text[parsed.find_key_span("globs").unwrap()], "globs: src/**");
        assert_eq!(&text[parsed.body_start..], "Body.");
    }
    assert_eq!(parse("\n---\nGlobs: a\n---\n").unwrap().fields["Globs"], "a");
    assert_eq!(failure("\n---\nglobs: a\nBody."), ("unclosed-frontmatter", 2));
}

#[test]
fn a_thematic_break_after_a_blank_line_is_text() {
    for text in [
        "\n---\n\nBe brief.\n",
        "\n---\n# Title\n---\n",
        "\n---\nNote: be brief.\n---\n",
        "\n---\n\nContext: a bug.\n\n---\n",
        "\n---\nhttps://example.com\n\nMore.\n---\n",
    ] {
        assert_eq!(parse(text), Ok(Frontmatter::default()), "{text}");
    }
}

#[test]
fn errors_name_their_line() {
    assert_eq!(failure("---\na: 1\nbody"), ("unclosed-frontmatter", 1));
    assert_eq!(failure("---\na: *.ts\nb: 1\na: 2\n---"), ("duplicate-key", 4));
    assert_eq!(failure("---\na: 1\nb: &x 1\n---"), ("invalid-frontmatter", 3));
    assert_eq!(failure("---\nname: a\n  b: c\n---"), ("invalid-frontmatter", 3));
    assert_eq!(failure("---\nglobs: [a, b\n---").0, "invalid-frontmatter");
    assert_eq!(failure("---\ndescription: a\n\n# Title\nText.\n---").0, "invalid-frontmatter");
}

#[test]
fn a_rule_in_the_body_does_not_close_the_frontmatter() {
    let text = "---\ndescription: Use when: x\n\nThe body.\n\n---\nMore.";
    assert_eq!(failure(text).0, "invalid-frontmatter");
}

#[test]
fn exceeding_a_limit_is_an_error() {
    assert_eq!(failure(&format!("---\na: {}\n---", "[".repeat(9_000))).0, "limit-exceeded");
    assert_eq!(failure(&format!("---\na: {}\n---", "x".repeat(70_000))).0, "limit-exceeded");
    assert_eq!(failure(&format!("---\na:\n{}x\n---", "- ".repeat(70))).0, "limit-exceeded");
}

fn generate_malformed_yaml() -> impl Strategy<Value = String> {
    let token = "description: |k: |user: |\n|\n|\n  |- |: | #|[-\\[\\]{}'\"*&!|>#,:?\\\\\t\r ]|[aé1]|\\.\\.\\.|.";
    prop::collection::vec(token, 0..24).prop_map(|tokens| tokens.concat())
}

fn generate_value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        generate_malformed_yaml().prop_map(Value::from),
        any::<i32>().prop_map(Value::from)
    ];
    leaf.prop_recursive(3, 8, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::btree_map("[a-c]", inner, 0..3).prop_map(|map| json!(map)),
        ]
    })
}

proptest! {
    // `PROPTEST_CASES` turns these into a fuzzer.
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_text_gives_fields_or_an_error_inside_the_text(yaml in generate_malformed_yaml()) {
        let text = format!("---\n{yaml}\n---\n");
        match parse(&text) {
            Ok(parsed) => for key in parsed.fields.keys() {
                prop_assert!(text.get(parsed.find_key_span(key).unwrap()).is_some());
            },
            Err(error) => prop_assert!(text.get(error.span).is_some()),
        }
    }

    #[test]
    fn serialized_yaml_round_trips(value in generate_value()) {
        let document = json!({"k": value});
        let yaml = serde_saphyr::to_string(&document).unwrap();
        prop_assume!(serde_saphyr::from_str::<Value>(&yaml).is_ok_and(|read| read == document));
        let read = parse(&format!("---\n{yaml}---\n")).map(|parsed| Value::from(parsed.fields));
        prop_assert_eq!(read, Ok(document), "{}", yaml);
    }
}
