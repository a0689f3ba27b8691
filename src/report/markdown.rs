//! Escapes user text for Markdown. Anything but a plain word goes into a code span or block, where
//! it can neither add markup nor mention anyone.

use super::sanitize;
use crate::base::text::collapse_whitespace;
use crate::format::markdown::{count_longest_backtick_run, format_code_span};

/// Formats `text` on one line. A phrase in backticks stays one code span.
pub fn format_inline(text: &str) -> String {
    let text = collapse_whitespace(&sanitize(text));
    let (mut rest, mut parts) = (text.as_str(), Vec::new());
    while !rest.is_empty() {
        let code_span_length =
            rest.strip_prefix('`').and_then(|inner| inner.find('`')).unwrap_or(0);
        let end = rest[code_span_length + usize::from(code_span_length > 0)..].find(' ');
        let end = end.map_or(rest.len(), |offset| {
            offset + code_span_length + usize::from(code_span_length > 0)
        });
        parts.push(format_word(&rest[..end]));
        rest = rest[end..].trim_start();
    }
    parts.join(" ")
}

pub fn format_row(cells: &[String]) -> String {
    // Renderers disagree on an escaped pipe after a backslash, so none is left.
    let cells = cells.iter().map(|cell| format_inline(cell).replace('|', "¦"));
    format!("| {} |\n", cells.collect::<Vec<_>>().join(" | "))
}

/// Returns a fenced code block that `text` cannot close.
pub fn format_code_block(language: &str, text: &str) -> String {
    let fence = "`".repeat(count_longest_backtick_run(text).max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}\n", sanitize(text).trim_end())
}

/// Escapes `text` for an HTML or XML element or attribute.
pub fn escape_xml(text: &str) -> String {
    let text = sanitize(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

fn format_word(word: &str) -> String {
    let without_prefix = word.trim_start_matches('(');
    let core = without_prefix.trim_end_matches([',', '.', ';', ':', ')']);
    let (before, after) =
        (&word[..word.len() - without_prefix.len()], &without_prefix[core.len()..]);
    let is_plain = |c: char| c.is_alphanumeric() || "'-+%,█░".contains(c);
    if core.chars().all(is_plain) && !core.starts_with("--") {
        return word.to_owned();
    }
    let inner = core.strip_prefix('`').and_then(|rest| rest.strip_suffix('`'));
    let code = inner.filter(|inner| !inner.is_empty()).unwrap_or(core);
    format!("{before}{}{after}", format_code_span(code))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use pulldown_cmark::{Event, Options, Parser, Tag};

    use super::*;

    #[test]
    fn paths_and_phrases_become_code() {
        let expected = "Run `ruleform adopt`, (see `docs/a.md`) for 1,000 files.";
        assert_eq!(
            format_inline("Run `ruleform adopt`,\n(see docs/a.md) for 1,000 files."),
            expected
        );
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]
        #[test]
        fn no_text_adds_markup_or_a_mention(text in "(@a|#1|<b>|</details>|[`|\\\\*_&()!. \n\ré]|```|\\[x\\]){0,24}") {
            let table = format_row(&["h".into()]) + "|-|\n" + &format_row(std::slice::from_ref(&text));
            let page = format!("x {}\n\n{table}\n{}\nend", format_inline(&text), format_code_block("diff", &text));
            let (mut in_block, mut blocks, mut last) = (false, 0, None);
            for event in Parser::new_ext(&page, Options::ENABLE_TABLES) {
                match &event {
                    Event::Start(Tag::CodeBlock(_)) => (in_block, blocks) = (true, blocks + 1),
                    Event::End(_) => in_block = false,
                    Event::Text(plain) => {
                        prop_assert!(in_block || !plain.contains(['@', '#', '<', '`']), "{page}");
                        last = Some(plain.to_string());
                    }
                    Event::Code(_) | Event::Start(Tag::Paragraph | Tag::Table(_)) => {}
                    Event::Start(Tag::TableHead | Tag::TableRow | Tag::TableCell) => {}
                    other => prop_assert!(false, "{other:?} in {page}"),
                }
            }
            prop_assert_eq!((blocks, last.as_deref()), (1, Some("end")));
        }
    }
}
