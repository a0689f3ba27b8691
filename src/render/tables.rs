//! Realigns Markdown tables whose cells changed width when links or placeholders were rewritten.

use console::{Alignment, measure_text_width, pad_str};

/// `rendered` with each table realigned that was aligned, as Prettier does it, in `source`. The two
/// texts have corresponding lines. Returns `None` if nothing changes.
pub fn realign_tables(source: &str, rendered: &str) -> Option<String> {
    memchr::memmem::find(source.as_bytes(), b"-- |").or_else(|| source.find("-: |"))?;
    let source_lines: Vec<_> = source.split_inclusive('\n').collect();
    let rendered_lines: Vec<_> = rendered.split_inclusive('\n').collect();
    if source_lines.len() != rendered_lines.len() {
        return None;
    }
    let is_row = |line: &str| line.trim_start_matches([' ', '\t', '>']).starts_with('|');
    let (mut realigned, mut start) = (String::with_capacity(rendered.len()), 0);
    for source_rows in source_lines.chunk_by(|left, right| is_row(left) && is_row(right)) {
        let rows = &rendered_lines[start..start + source_rows.len()];
        start += rows.len();
        let needs_alignment = rows != source_rows
            && align_rows(source_rows).is_some_and(|aligned| aligned == source_rows.concat());
        realigned += &needs_alignment.then(|| align_rows(rows)).flatten().unwrap_or(rows.concat());
    }
    (realigned != rendered).then_some(realigned)
}

/// Returns `None` unless `lines` are a header, a delimiter row and rows with equal cell counts.
fn align_rows(lines: &[&str]) -> Option<String> {
    let rows: Vec<_> = lines.iter().map(|line| split_cells(line)).collect::<Option<_>>()?;
    let (_, delimiters) = rows.get(1)?;
    let is_delimiter = |cell: &&str| !cell.is_empty() && cell.trim_matches([':', '-']).is_empty();
    if !delimiters.iter().all(is_delimiter)
        || rows.iter().any(|row| row.1.len() != delimiters.len())
    {
        return None;
    }
    let measure_column = |column: usize| {
        let cells = rows[..1].iter().chain(&rows[2..]).map(|(_, cells)| cells[column]);
        cells.map(measure_text_width).fold(3, usize::max)
    };
    let widths: Vec<_> = (0..delimiters.len()).map(measure_column).collect();
    let mut aligned = String::new();
    for (row_index, (prefix, cells)) in rows.iter().enumerate() {
        aligned += prefix;
        for ((cell, delimiter), &width) in cells.iter().zip(delimiters).zip(&widths) {
            let alignment = match (delimiter.starts_with(':'), delimiter.ends_with(':')) {
                (true, true) => Alignment::Center,
                (false, true) => Alignment::Right,
                (_, false) => Alignment::Left,
            };
            let padded = match row_index {
                1 => [&cell[..1], &"-".repeat(width - 2), &cell[cell.len() - 1..]].concat().into(),
                _ => pad_str(cell, width, alignment, None),
            };
            aligned.extend(["| ", &padded, " "]);
        }
        aligned += "|\n";
    }
    Some(aligned)
}

/// The text before a row's first `|`, and its trimmed cells.
fn split_cells(line: &str) -> Option<(&str, Vec<&str>)> {
    let (prefix, row) = line.strip_suffix("|\n")?.split_once('|')?;
    let mut is_escaped = false;
    let is_separator =
        |character| !std::mem::replace(&mut is_escaped, character == '\\') && character == '|';
    Some((prefix, row.split(is_separator).map(str::trim).collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_aligned_table_is_realigned() {
        let source = "Text\n\n| a    |  b  |\n| ---- | :-: |\n| \\|x. |  é  |\n";
        let expected = "Text\n\n| a       |  b  |\n| ------- | :-: |\n| \\|long. |  é  |\n";
        assert_eq!(realign_tables(source, &source.replace("x.", "long.")).unwrap(), expected);
        let compact = "| a | b |\n| --- | --- |\n| x. | y |\n";
        assert_eq!(realign_tables(compact, &compact.replace("x.", "long.")), None);
    }
}
