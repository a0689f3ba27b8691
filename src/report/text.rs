//! A terminal text buffer. It replaces control characters and masks secrets in all input.

use console::{Style, measure_text_width};

use super::sanitize;
use crate::base::secret;
use crate::base::text::sanitize_for_terminal;

pub struct Text {
    buffer: String,
    has_color: bool,
    width: usize,
    is_verbose: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextStyle {
    Plain,
    Bold,
    Dim,
    Success,
    Warning,
    Error,
    Accent,
}

impl Text {
    pub fn new(has_color: bool, width: usize, is_verbose: bool) -> Self {
        Self { buffer: String::new(), has_color, width: width.max(40), is_verbose }
    }

    pub fn width(&self) -> usize {
        self.width
    }

    /// Whether to show the details that are omitted by default.
    pub fn is_verbose(&self) -> bool {
        self.is_verbose
    }

    /// Returns `default_limit`, or no limit with `--verbose`.
    pub(super) fn resolve_limit(&self, default_limit: usize) -> usize {
        if self.is_verbose { usize::MAX } else { default_limit }
    }

    /// Writes the number of omitted rows, unless `count` is 0.
    pub(super) fn write_omitted_count(&mut self, count: usize) {
        if count > 0 {
            self.write_styled_line(
                TextStyle::Dim,
                format!("  ... and {count} more; `--verbose` shows all"),
            );
        }
    }

    pub fn push(&mut self, text: impl AsRef<str>) {
        self.buffer += &sanitize(text.as_ref());
    }

    /// For instructions that an agent will follow, whose examples must stay intact.
    pub fn push_prose(&mut self, text: &str) {
        self.buffer += &sanitize_for_terminal(&secret::mask_prose(text));
    }

    pub fn write_line(&mut self, text: impl AsRef<str>) {
        self.write_styled_line(TextStyle::Plain, text);
    }

    pub fn write_styled(&mut self, style: TextStyle, text: impl AsRef<str>) {
        let base = Style::new().force_styling(self.has_color);
        let style = match style {
            TextStyle::Plain => base,
            TextStyle::Bold => base.bold(),
            TextStyle::Dim => base.dim(),
            TextStyle::Success => base.green(),
            TextStyle::Warning => base.yellow(),
            TextStyle::Error => base.red(),
            TextStyle::Accent => base.cyan(),
        };
        self.buffer += &style.apply_to(sanitize(text.as_ref())).to_string();
    }

    pub fn write_styled_line(&mut self, style: TextStyle, text: impl AsRef<str>) {
        self.write_styled(style, text);
        self.buffer.push('\n');
    }

    /// Ends a section with one blank line, unless nothing has been written.
    pub fn end_section(&mut self) {
        if !self.buffer.is_empty() && !self.buffer.ends_with("\n\n") {
            self.buffer.push('\n');
        }
    }

    /// Writes `words` after `prefix`, wrapped to the width with a hanging indent.
    pub fn write_paragraph(&mut self, style: TextStyle, prefix: &str, words: &str) {
        let indent_width = measure_text_width(prefix);
        let mut line = prefix.to_owned();
        let mut line_width = indent_width;
        // Mask first, because wrapping could separate a secret from its key.
        for word in secret::mask_secrets(words).split_whitespace() {
            let length = measure_text_width(word);
            if line_width > indent_width && line_width + 1 + length > self.width {
                self.write_styled_line(
                    style,
                    std::mem::replace(&mut line, " ".repeat(indent_width)),
                );
                line_width = indent_width;
            } else if line_width > indent_width {
                line.push(' ');
                line_width += 1;
            }
            line += word;
            line_width += length;
        }
        self.write_styled_line(style, line);
    }

    /// Writes `rows` in aligned columns. The last column wraps.
    pub fn write_table<const N: usize>(&mut self, indent: usize, rows: &[[String; N]]) {
        let max_width =
            |column: usize| rows.iter().map(|row| measure_text_width(&row[column])).max();
        let widths: Vec<_> = (0..N - 1).filter_map(max_width).collect();
        for row in rows {
            let cells = row.iter().zip(&widths).map(|(cell, width)| pad_cell(cell, width + 2));
            let prefix = " ".repeat(indent) + &cells.collect::<String>();
            let last = &row[N - 1];
            let max_word_width = last.split_whitespace().map(measure_text_width).max();
            if max_word_width.is_some_and(|word| measure_text_width(&prefix) + word > self.width) {
                self.write_line(prefix.trim_end());
                self.write_paragraph(TextStyle::Plain, &" ".repeat(indent + 4), last);
            } else if last.is_empty() || measure_text_width(&prefix) + 20 > self.width {
                self.write_line((prefix + last).trim_end());
            } else {
                self.write_paragraph(TextStyle::Plain, &prefix, last);
            }
        }
    }

    pub fn finish(self) -> String {
        self.buffer
    }

    pub(super) fn has_color(&self) -> bool {
        self.has_color
    }

    /// Appends `text` unchanged. The caller must have sanitized it before styling it.
    pub(super) fn push_raw(&mut self, text: &str) {
        self.buffer += text;
    }
}

pub(super) fn pad_cell(cell: &str, width: usize) -> String {
    console::pad_str(cell, width, console::Alignment::Left, None).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_and_the_last_wraps() {
        let mut text = Text::new(false, 40, false);
        let long = "one two three four five six seven eight nine";
        text.write_table(2, &[["规则", long], ["a", "\x1b[2J"]].map(|row| row.map(String::from)));
        let expected =
            "  规则  one two three four five six\n        seven eight nine\n  a     \u{fffd}[2J\n";
        assert_eq!(text.finish(), expected);
    }
}
