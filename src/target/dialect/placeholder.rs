//! Converts the placeholders in a prompt between the source syntax and a target's.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use super::{Encoded, PlaceholderLoss, TranslationLoss};
use crate::format::markdown;
use crate::target::Placeholders;

const ARGUMENTS: &str = "$ARGUMENTS";
pub const SKILL_DIRECTORY: &str = "${CLAUDE_SKILL_DIR}";

/// Claude Code's syntax, which sources use.
pub static SOURCE: LazyLock<Placeholders> = LazyLock::new(|| Placeholders {
    arguments: Some(ARGUMENTS.into()),
    positional: Some("$%".into()),
    named: Some("$%".into()),
    shell: Some("!`%`".into()),
    file: Some("@%".into()),
    ..Placeholders::default()
});

/// Delimits the path of an `@path` that names a file. No source text contains this character.
pub const FILE_MARK: char = '\0';

/// Converts `text` from the source syntax to `syntax`. `names` lists the declared arguments.
/// With `skips_code`, `$1` in code is literal unless `text` uses `$ARGUMENTS`.
pub fn encode(
    text: &str,
    syntax: &Placeholders,
    names: Vec<String>,
    skips_code: bool,
) -> Encoded<String> {
    let mut translator = Translator::new(&SOURCE, syntax, names);
    if skips_code {
        translator.exclude_code_blocks(text);
    }
    let value = translator.translate_text(text);
    Encoded {
        value,
        losses: translator.losses.into_iter().map(TranslationLoss::Placeholder).collect(),
    }
}

/// Converts `text` from `syntax` to the source syntax, and returns the argument names that it uses.
pub fn decode(text: &str, syntax: &Placeholders, skips_code: bool) -> (String, Vec<String>) {
    let mut translator = Translator::new(syntax, &SOURCE, Vec::new());
    if skips_code {
        translator.exclude_code_blocks(text);
    }
    let (source, names) = (translator.translate_text(text), translator.names);
    if names.is_empty() || encode(&source, syntax, names.clone(), skips_code).value == text {
        return (source, names);
    }
    // `$name` would merge with the next word, or collide with a shell variable of that name.
    let unnamed = Placeholders { named: None, ..syntax.clone() };
    (Translator::new(&unnamed, &SOURCE, Vec::new()).translate_text(text), Vec::new())
}

struct Translator<'a> {
    from: &'a Placeholders,
    to: &'a Placeholders,
    /// The names of the arguments, in order. Those that the text itself declares are added.
    names: Vec<String>,
    /// Code in which `$1` belongs to a script.
    code_ranges: Vec<Range<usize>>,
    losses: BTreeSet<PlaceholderLoss>,
}

enum Token<'t> {
    Arguments,
    Positional(usize),
    Named(usize),
    Shell(&'t str),
    File(&'t str),
}

impl<'a> Translator<'a> {
    fn new(from: &'a Placeholders, to: &'a Placeholders, names: Vec<String>) -> Self {
        Self { from, to, names, code_ranges: Vec::new(), losses: BTreeSet::new() }
    }

    /// Treats `$1` in code as literal, unless `text` uses `$ARGUMENTS`.
    fn exclude_code_blocks(&mut self, text: &str) {
        let is_number =
            |offset: usize| text.as_bytes().get(offset + 1).is_some_and(u8::is_ascii_digit);
        if memchr::memchr_iter(b'$', text.as_bytes()).any(is_number) && !text.contains(ARGUMENTS) {
            self.code_ranges = markdown::find_code_ranges(text);
        }
    }

    fn translate_text(&mut self, text: &str) -> String {
        self.translate_span(text, 0)
    }

    fn translate_span(&mut self, text: &str, depth: usize) -> String {
        let is_opening_byte = self.collect_opening_bytes();
        let (mut output, mut copied_end) = (String::with_capacity(text.len()), 0);
        for (offset, byte) in text.bytes().enumerate() {
            if offset < copied_end || !is_opening_byte[usize::from(byte)] {
                continue;
            }
            if let Some((length, replacement)) = self.find_replacement(text, offset, depth) {
                output.push_str(&text[copied_end..offset]);
                // The source's shell and file placeholders are recognized only at the start of a
                // word.
                let is_rewritten = replacement != text[offset..offset + length] && byte != 0;
                let needs_space = replacement.starts_with("!`") || replacement.starts_with('@');
                if self.is_decoding() && is_rewritten && needs_space && !is_word_boundary(&output) {
                    output.push(' ');
                }
                output.push_str(&replacement);
                copied_end = offset + length;
            }
        }
        output + &text[copied_end..]
    }

    fn is_decoding(&self) -> bool {
        !std::ptr::eq(self.from, &*SOURCE)
    }

    /// The first byte of every placeholder in either syntax.
    fn collect_opening_bytes(&self) -> [bool; 256] {
        let mut is_opening_byte = [false; 256];
        is_opening_byte[0] = true;
        for syntax in [self.from, self.to] {
            let Placeholders { arguments, positional, named, shell, file, other, .. } = syntax;
            let templates = [arguments, positional, named, shell, file].into_iter().flatten();
            for template in templates.chain(other.keys()).chain(other.values()) {
                is_opening_byte[template.bytes().next().map_or(0, usize::from)] = true;
            }
        }
        is_opening_byte
    }

    /// The length of the placeholder at `offset`, and its replacement.
    fn find_replacement(
        &mut self,
        text: &str,
        offset: usize,
        depth: usize,
    ) -> Option<(usize, String)> {
        let rest = &text[offset..];
        let forward = self.to.other.iter();
        let mut others =
            forward.chain(self.from.other.iter().map(|(source, native)| (native, source)));
        if let Some((old, new)) = others.find(|(old, _)| match_literal(rest, old).is_some()) {
            return Some((old.len(), new.clone()));
        }
        let Some((length, token)) = self.parse_token(text, offset, depth) else {
            return self.escape_literal(text, offset);
        };
        let replacement =
            self.format_token(&token, &rest[..length], depth).unwrap_or_else(|loss| {
                self.losses.insert(loss);
                match token {
                    Token::File(path) if !self.is_decoding() => format!("@{path}"),
                    _ => rest[..length].to_owned(),
                }
            });
        Some((length, replacement))
    }

    fn parse_token<'t>(
        &mut self,
        text: &'t str,
        offset: usize,
        depth: usize,
    ) -> Option<(usize, Token<'t>)> {
        let (from, rest) = (self.from, &text[offset..]);
        if let Some(marked) = rest.strip_prefix(FILE_MARK) {
            let path = marked.split(FILE_MARK).next()?;
            return Some(((path.len() + 2).min(rest.len()), Token::File(path)));
        }
        let is_script = depth == 0 && markdown::is_within(&self.code_ranges, offset);
        let indexed = || match_positional(rest, "$ARGUMENTS[%]", 0).filter(|_| from.first == 0);
        let all = || Some((match_literal(rest, from.arguments.as_ref()?)?, Token::Arguments));
        let single =
            || match_positional(rest, from.positional.as_ref().filter(|_| !is_script)?, from.first);
        let shell = || {
            let template = from.shell.as_ref().filter(|_| depth == 0)?;
            let (length, command) = match_enclosed(text, offset, template)?;
            Some((length, Token::Shell(command)))
        };
        let file = || {
            let (length, path) = match_enclosed(text, offset, from.file.as_ref()?)?;
            Some((length, Token::File(path)))
        };
        let found = indexed().or_else(all).or_else(single).or_else(shell).or_else(file);
        found.or_else(|| self.parse_named_argument(rest))
    }

    fn parse_named_argument<'t>(&mut self, rest: &'t str) -> Option<(usize, Token<'t>)> {
        let template = self.from.named.as_ref()?;
        let (length, name) = match_template(rest, template, is_word_character)?;
        let index = self.names.iter().position(|known| known == name).or_else(|| {
            // Without a closing delimiter, only a declared name is distinct from a shell variable.
            (!template.ends_with('%')).then(|| self.names.push(name.to_owned()))?;
            Some(self.names.len() - 1)
        })?;
        Some((length, Token::Named(index)))
    }

    fn format_token(
        &mut self,
        token: &Token,
        original: &str,
        depth: usize,
    ) -> Result<String, PlaceholderLoss> {
        let (from, to) = (self.from, self.to);
        let by_number =
            |index: usize| expand_template(&to.positional, &(index + to.first).to_string());
        let by_name = |index: usize| expand_template(&to.named, self.names.get(index)?);
        match *token {
            Token::Arguments => to.arguments.clone().ok_or(PlaceholderLoss::Arguments),
            Token::Positional(_)
                if (&from.positional, from.first) == (&to.positional, to.first) =>
            {
                Ok(original.to_owned())
            }
            Token::Positional(index) => {
                by_number(index).or(by_name(index)).ok_or(PlaceholderLoss::SingleArgument)
            }
            Token::Named(index) => {
                by_name(index).or(by_number(index)).ok_or(PlaceholderLoss::SingleArgument)
            }
            Token::File(path) => expand_template(&to.file, path).ok_or(PlaceholderLoss::File),
            Token::Shell(command) => {
                let command = self.translate_span(command, depth + 1);
                let encoded = expand_template(&to.shell, &command).ok_or(PlaceholderLoss::Shell)?;
                let reparsed =
                    to.shell.as_ref().and_then(|template| match_enclosed(&encoded, 0, template));
                let is_complete = reparsed.is_some_and(|(length, _)| length == encoded.len());
                if is_complete { Ok(encoded) } else { Err(PlaceholderLoss::Shell) }
            }
        }
    }

    /// No agent has an escape sequence for placeholders, so a space is inserted instead.
    fn escape_literal(&mut self, text: &str, offset: usize) -> Option<(usize, String)> {
        let (from, to) = (self.from, self.to);
        let pairs = [(&from.shell, &to.shell), (&from.file, &to.file)];
        let active_opener =
            pairs.into_iter().chain([(&from.arguments, &to.arguments)]).find_map(|pair| {
                let (old, new) = (pair.0.as_ref()?, pair.1.as_ref()?);
                let opener = new.split('%').next()?;
                // Text in the target's named-argument syntax is intentional.
                let is_named = to.named.as_ref().is_some_and(|template| {
                    match_template(new, template, is_word_character).is_some()
                });
                let is_closed = new.ends_with(['}', ']', '`']) && !is_named;
                let is_active =
                    text[offset..].starts_with(opener) && can_open(opener, &text[..offset]);
                (old != new && is_closed && opener.len() > 1 && is_active).then_some(opener)
            })?;
        self.losses.insert(PlaceholderLoss::Escaped(active_opener.to_owned()));
        let split = active_opener.find(is_word_character).unwrap_or(1).max(1);
        Some((
            active_opener.len(),
            format!("{} {}", active_opener.get(..split)?, &active_opener[split..]),
        ))
    }
}

fn is_word_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

fn is_word_boundary(before: &str) -> bool {
    before.chars().next_back().is_none_or(char::is_whitespace)
}

/// In "Done!`x`" the backtick opens code, not a command.
fn can_open(opener: &str, before: &str) -> bool {
    !opener.ends_with('`') || is_word_boundary(before)
}

fn expand_template(template: &Option<String>, value: &str) -> Option<String> {
    Some(template.as_ref()?.replace('%', value))
}

fn match_literal(rest: &str, template: &str) -> Option<usize> {
    let continues_word = template.ends_with(is_word_character)
        && rest.strip_prefix(template)?.starts_with(is_word_character);
    (!template.is_empty() && rest.starts_with(template) && !continues_word)
        .then_some(template.len())
}

/// Matches `template`, with a run of `inside` characters for its `%`.
fn match_template<'t>(
    rest: &'t str,
    template: &str,
    inside: fn(char) -> bool,
) -> Option<(usize, &'t str)> {
    let (opener, closer) = template.split_once('%')?;
    let after = rest.strip_prefix(opener)?;
    let value = &after[..after.find(|c| !inside(c)).unwrap_or(after.len())];
    let is_closed = !value.is_empty() && after[value.len()..].starts_with(closer);
    is_closed.then_some((opener.len() + value.len() + closer.len(), value))
}

fn match_positional<'t>(rest: &'t str, template: &str, first: usize) -> Option<(usize, Token<'t>)> {
    let (length, digits) = match_template(rest, template, is_word_character)?;
    let index = digits.parse::<usize>().ok()?.checked_sub(first)?;
    // `$20` and `$5.99` are prices.
    let is_amount = matches!(rest.as_bytes()[length..], [b'.' | b',', b'0'..=b'9', ..]);
    let is_short = index < 10 && (digits == "0" || !digits.starts_with('0'));
    (is_short && !is_amount).then_some((length, Token::Positional(index)))
}

/// Matches `template`, with any text for its `%`. Braces may nest.
fn match_enclosed<'t>(text: &'t str, offset: usize, template: &str) -> Option<(usize, &'t str)> {
    // Keeps the search linear where an opener is never closed.
    const MAX_LENGTH: usize = 4096;
    let (opener, closer) = template.split_once('%').filter(|(_, closer)| !closer.is_empty())?;
    let after =
        text[offset..].strip_prefix(opener).filter(|_| can_open(opener, &text[..offset]))?;
    let mut depth = 0usize;
    let (end, _) = after.char_indices().take(MAX_LENGTH).find(|&(end, c)| {
        let is_end = depth == 0 && after[end..].starts_with(closer);
        match c {
            '{' if closer == "}" => depth += 1,
            '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        is_end
    })?;
    (end > 0).then(|| (opener.len() + end + closer.len(), &after[..end]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn placeholders_round_trip() {
        let syntax = Placeholders {
            arguments: Some("{{args}}".into()),
            positional: Some("$%".into()),
            first: 1,
            shell: Some("!{%}".into()),
            ..Placeholders::default()
        };
        let source = "Fix $0 with !`git log $ARGUMENTS` for $20";
        let encoded = encode(source, &syntax, Vec::new(), false);
        assert_eq!(encoded.value, "Fix $1 with !{git log {{args}}} for $20");
        assert_eq!(encoded.losses, []);
        assert_eq!(decode(&encoded.value, &syntax, false), (source.into(), Vec::new()));
    }

    #[test]
    fn an_unsupported_placeholder_is_kept_and_reported() {
        let encoded = encode("Fix $ARGUMENTS", &Placeholders::default(), Vec::new(), false);
        assert_eq!(encoded.value, "Fix $ARGUMENTS");
        assert_eq!(encoded.losses, [TranslationLoss::Placeholder(PlaceholderLoss::Arguments)]);
    }
}
