//! A document of headings, paragraphs and tables, for a terminal or Markdown.

use console::measure_text_width;

use super::text::pad_cell;
use super::{Text, TextStyle, markdown};

#[derive(Clone, Debug, Default)]
pub struct Page {
    blocks: Vec<Block>,
}

#[derive(Clone, Debug)]
enum Block {
    Heading(String),
    Paragraph(String),
    Note(String),
    /// The first row is the header. Without `--verbose`, a terminal gets only `row_limit` others.
    Table {
        rows: Vec<Vec<String>>,
        row_limit: usize,
    },
}

impl Page {
    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }

    pub fn add_heading(&mut self, content: impl Into<String>) {
        self.blocks.push(Block::Heading(content.into()));
    }

    pub fn add_paragraph(&mut self, content: impl Into<String>) {
        self.blocks.push(Block::Paragraph(content.into()));
    }

    /// Adds a paragraph that is dimmed on a terminal.
    pub fn add_note(&mut self, content: impl Into<String>) {
        self.blocks.push(Block::Note(content.into()));
    }

    /// Limits the last table to `rows` rows on a terminal, unless `--verbose` is given.
    pub fn truncate_table(&mut self, rows: usize) {
        if let Some(Block::Table { row_limit, .. }) = self.blocks.last_mut() {
            *row_limit = rows.min(*row_limit);
        }
    }

    /// Adds a table without its empty columns, or nothing if `rows` is empty.
    pub fn add_table<const N: usize>(
        &mut self,
        header: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) {
        let rows: Vec<_> = rows.into_iter().collect();
        let is_used: [_; N] =
            std::array::from_fn(|index| rows.iter().any(|row| !row[index].is_empty()));
        let retain_used_cells = |row: [String; N]| {
            row.into_iter().zip(is_used).filter(|cell| cell.1).map(|cell| cell.0).collect()
        };
        if !rows.is_empty() {
            let rows = [header.map(str::to_owned)].into_iter().chain(rows);
            self.blocks.push(Block::Table {
                rows: rows.map(retain_used_cells).collect(),
                row_limit: usize::MAX,
            });
        }
    }

    pub fn write(&self, text: &mut Text) {
        let mut follows_heading = false;
        for block in &self.blocks {
            if !std::mem::replace(&mut follows_heading, matches!(block, Block::Heading(_))) {
                text.end_section();
            }
            match block {
                Block::Heading(content) => {
                    text.write_styled_line(TextStyle::Bold, content.replace('\n', " "))
                }
                Block::Paragraph(content) => text.write_paragraph(TextStyle::Plain, "", content),
                Block::Note(content) => text.write_paragraph(TextStyle::Dim, "", content),
                Block::Table { rows, row_limit } => {
                    let row_limit = text.resolve_limit(*row_limit).min(rows.len() - 1);
                    write_table(text, &rows[..=row_limit]);
                    text.write_omitted_count(rows.len() - 1 - row_limit);
                }
            }
        }
    }

    pub fn to_markdown(&self) -> String {
        let block = |block: &Block| match block {
            Block::Heading(content) => format!("### {}\n\n", markdown::format_inline(content)),
            Block::Paragraph(content) | Block::Note(content) => {
                markdown::format_inline(content) + "\n\n"
            }
            Block::Table { rows, .. } => {
                let mut lines: Vec<_> = rows.iter().map(|row| markdown::format_row(row)).collect();
                lines.insert(1, "|---".repeat(rows[0].len()) + "|\n");
                lines.concat() + "\n"
            }
        };
        self.blocks.iter().map(block).collect()
    }
}

fn write_table(text: &mut Text, rows: &[Vec<String>]) {
    // One very long cell should not push every row's next column off the screen.
    const MAX_CELL_WIDTH: usize = 60;
    let cell_width =
        |cell: &String| Some(measure_text_width(cell)).filter(|&width| width <= MAX_CELL_WIDTH);
    let max_width = |column: usize| rows.iter().filter_map(|row| cell_width(&row[column])).max();
    let widths: Vec<_> = (0..rows[0].len()).filter_map(max_width).collect();
    for (index, row) in rows.iter().enumerate() {
        let cells = row.iter().zip(&widths).map(|(cell, &width)| pad_cell(cell, width));
        let line = format!("  {}", cells.collect::<Vec<_>>().join("  ")).replace('\n', " ");
        text.write_styled_line(
            if index == 0 { TextStyle::Dim } else { TextStyle::Plain },
            line.trim_end(),
        );
    }
}
