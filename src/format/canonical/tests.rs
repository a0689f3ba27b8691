use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn check_equivalence(path: &str, left: &str, right: &str) -> bool {
    is_equivalent(&ProjectPath::new(path).unwrap(), left.as_bytes(), right.as_bytes())
}

#[test]
fn formatting_changes_are_equivalent() {
    for (path, left, right) in [
        ("a.md", "---\na: \"b\"\nc:\n  - d\n---\n# T\n", "---\na: 'b'\nc:\n    - d\n---\n\n# T"),
        ("a.md", "---\na: b c\n---\n", "\u{feff}---\na:\n  b\n  c\n---\n\n"),
        ("a.md", "T\n=\n* *a*\n  * **b** c\n***\n", "# T\n\n- _a_\n\t- **b**\n\t\tc\n\n---\n"),
        ("a.md", "1. a\n1. b\\_c\n", "1. a\n\n2. b\\_c\n"),
        ("a.md", "|a|b|\n|-|:-|\n|c|d|\n", "| a   | b   |\n| --- | :-- |\n| c   | d   |\n"),
        ("a.md", "[a][r]\n\n[r]:  x.md 't'\n", "[a][r]\n\n[r]: x.md \"t\"\n"),
        ("a.md", "规则说明\n", "规则\n说明\n"),
        ("a.md", "~~~ts\nf('a')\n~~~\n", "```ts\nf('a')\n```\n"),
        ("a.yaml", "a: \"b\\\"c\"\n", "a: 'b\"c'\n"),
        ("a.json", "{\"a\":[1,2]}", "{\n\t\"a\": [1, 2]\n}\n"),
        ("a.yaml", "# c\na:\n- 'b'\n", "# c\na:\n    - \"b\"\n"),
        ("a.sh", "exit 0\n", "exit 0"),
    ] {
        assert!(check_equivalence(path, left, right), "{left:?} and {right:?}");
    }
}

#[test]
fn content_changes_are_not_equivalent() {
    for (path, left, right) in [
        ("a.md", "Do it.\n", "Do it!\n"),
        ("a.md", "a b\n", "ab\n"),
        ("a.md", "a b\n", "a\n\nb\n"),
        ("a.md", "never\n", "**never**\n"),
        ("a.md", "# a\n", "## a\n"),
        ("a.md", "- a\n- b\n", "- a\n  - b\n"),
        ("a.md", "- a\n", "1. a\n"),
        ("a.md", "- [ ] a\n", "- [x] a\n"),
        ("a.md", "`a b`\n", "`a  b`\n"),
        ("a.md", "[a](b)\n", "[a](c)\n"),
        ("a.md", "a\n", "a\n\n<!-- b -->\n"),
        ("a.md", "a\n", "a\n\n[//]: # (b)\n"),
        ("a.md", "[r]: a\n[r]: b\n", "[r]: a\n[r]: c\n"),
        ("a.md", "|a|\n|-|\n|b|\n", "|a|\n|-|\n|b|c|\n"),
        ("a.md", "```py\nif a:\n  b\nc\n```\n", "```py\nif a:\n  b\n  c\n```\n"),
        ("a.md", "```js\n(a + b) * c\n```\n", "```js\na + b * c\n```\n"),
        ("a.md", "```js\nf('a b')\n```\n", "```js\nf('a  b')\n```\n"),
        ("a.md", "```js\n// a\nb\n```\n", "```js\n// a b\n```\n"),
        ("a.md", "---\nglobs: src/**\n---\n", "---\nglobs: \"src/**\"\n---\n"),
        ("a.md", "---\nglobs: *.a\n---\n", "---\nglobs: *.b\n---\n"),
        ("a.md", "---\na: b\n---\n", "---\na: b # c\n---\n"),
        ("a.md", "---\na: b\n---\n", "\n---\na: b\n---\n"),
        ("a.md", "```js\nreturn (a + b) * c;\n```\n", "```js\nreturn a + b * c;\n```\n"),
        ("a.md", "v[0-9]+.[0-9]+\n", "v[0-9]+\\.[0-9]+\n"),
        ("a.md", "rm *\n", "rm \\*\n"),
        ("a.md", "# a\n", "\\# a\n"),
        ("a.md", "+a\n", "\\+a\n"),
        ("a.md", "C:\\dir\n", "C:\\\\dir\n"),
        ("a.md", "a\\\\.\n", "a\\\\\\.\n"),
        ("a.md", "make\nall\n", "make\\\nall\n"),
        ("a.md", "a & b\n", "a &amp; b\n"),
        ("a.md", "[a](b.c)\n", "[a](b\\.c)\n"),
        ("a.md", "|a|\n|-|\n|b.c|\n", "|a|\n|-|\n|b\\.c|\n"),
        ("a.md", "**init**.py\n", "__init__.py\n"),
        ("a.md", "src/_/a/_\n", "src/*/a/*\n"),
        ("a.md", "_test_.py\n", "*test*.py\n"),
        ("a.md", "- fast\n", "+ fast\n"),
        ("a.md", "```js\nif (a); b();\n```\n", "```js\nif (a) b();\n```\n"),
        ("a.md", "```ts\nf('a')\n```\n", "```ts\nf(\"a\")\n```\n"),
        ("a.md", "```yaml\na:\n  - b\n```\n", "```yaml\na:\n- b\n```\n"),
        ("a.md", "```md\n* a\n```\n", "```md\n- a\n```\n"),
        ("a.yaml", "# a.b\nc: d\n", "# a\\.b\nc: d\n"),
        ("a.json", r#"["\" a"]"#, r#"["\"a"]"#),
        ("a.json", "[1]", "[1,]"),
        ("a.yaml", "a:\n  b: 1\nc: 2\n", "a:\n  b: 1\n  c: 2\n"),
        ("a.js", "f('a')\n", "f(\"a\")\n"),
        ("a.bin", "\0", "\0\n"),
    ] {
        assert!(!check_equivalence(path, left, right), "{left:?} and {right:?}");
    }
}

#[test]
fn restore_formatting_retains_only_the_edit() {
    let path = ProjectPath::new("a.md").unwrap();
    let base = "---\na: \"b\"\n---\n\nOne *two* three.\n\nFour.\n\n- five six\n";
    let edited = "\u{feff}---\na: 'b'\n---\n\nOne _two_\nthree.\n\nFour!\n\n- five\n  six";
    assert_eq!(restore_formatting(&path, base, edited), base.replace("Four.", "Four!"));
}

fn generate_markdown() -> impl Strategy<Value = String> {
    let token = "\n|\n|\n\n| |  |\t|- |1\\. |> |# |```|---|\\||\\|-\\||\\[r\\]: |\\[\\^n\\]: |[\\[\\]()*_`<é规]|\u{feff}|word";
    prop::collection::vec(token, 0..24).prop_map(|tokens| tokens.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1024, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn an_inserted_word_is_detected_and_retained(
        before in generate_markdown(),
        after in generate_markdown(),
    ) {
        let (base, edited) = (format!("{before}{after}"), format!("{before}inserted{after}"));
        prop_assert!(!check_equivalence("a.md", &base, &edited));
        let restored = restore_formatting(&ProjectPath::new("a.md").unwrap(), &base, &edited);
        prop_assert!(restored.contains("inserted"), "{:?}", restored);
    }
}
