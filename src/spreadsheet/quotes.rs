//! Quoting errors. The CSV parser reports none: it reads an unclosed quote up to the next quote or the end of the file.

use anyhow::{Result, bail, ensure};
use csv::StringRecord;

use super::header::Header;
use super::{LINE_BREAKS, MAX_TITLE_ROWS, Record, SEPARATORS, count_line_breaks, split_records};

const QUOTING_HINT: &str = "put the whole cell in quotes, and double each quote inside it";

/// Fails if a quoted cell of `record` is not closed, or is closed only by a quote that belongs to a later cell.
pub fn check_quotes(record: &Record, separator: u8, column_count: usize) -> Result<()> {
    let separator = char::from(separator);
    let line_of =
        |rest: &str| record.line_number + count_line_breaks(&record.source[..record.source.len() - rest.len()]);
    let mut rest = record.source;
    loop {
        let mut after_cell = rest;
        if let Some(quoted) = rest.strip_prefix('"') {
            let Some(length) = find_closing_quote(quoted) else {
                bail!("line {}: a quote is not closed; {QUOTING_HINT}", line_of(rest))
            };
            let content = &quoted[..length];
            after_cell = &quoted[length + 1..];
            let has_trailing_text = !after_cell.split(separator).next().unwrap_or_default().trim().is_empty();
            ensure!(
                !content.contains(LINE_BREAKS)
                    || !has_trailing_text && !contains_rows(content, separator, record.cells.len(), column_count),
                "line {}: a quote is not closed until line {}, so the rows up to there would be one cell; {QUOTING_HINT}",
                line_of(rest),
                line_of(after_cell)
            );
            ensure!(!has_trailing_text, "line {}: text follows a closing quote; {QUOTING_HINT}", line_of(rest));
        }
        let Some((_, next_cell)) = after_cell.split_once(separator) else { return Ok(()) };
        rest = next_cell;
    }
}

/// For a table without a header: fails if an unclosed quote in a title row hides the header.
pub fn check_header_is_not_quoted(text: &str, required: &[&[&str]]) -> Result<()> {
    for separator in SEPARATORS {
        let is_header = |line: &str| {
            let cells: StringRecord =
                line.split(char::from(separator)).map(|cell| cell.trim_matches(['"', ' '])).collect();
            required.iter().any(|columns| Header::new(&cells).has_columns(columns))
        };
        let mut records = split_records(text, separator).take(MAX_TITLE_ROWS);
        if let Some(record) = records.find(|record| record.source.split(LINE_BREAKS).any(is_header)) {
            bail!("line {}: a quote is not closed; {QUOTING_HINT}", record.line_number);
        }
    }
    Ok(())
}

/// The offset of the first quote in `text` that is not doubled.
fn find_closing_quote(text: &str) -> Option<usize> {
    let mut offset = 0;
    loop {
        offset += text[offset..].find('"')?;
        if !text[offset + 1..].starts_with('"') {
            return Some(offset);
        }
        offset += 2;
    }
}

/// Whether the `content` of a well-formed multi-line cell is the end of one row and the start of a later one. Either
/// it holds a row's worth of separators, or its record has the wrong `cell_count`. In prose, a space or a line break
/// follows each comma and semicolon.
fn contains_rows(content: &str, separator: char, cell_count: usize, column_count: usize) -> bool {
    let following_texts = || content.split(separator).skip(1);
    let is_prose = following_texts().all(|text| text.starts_with(char::is_whitespace));
    let separator_count = following_texts().filter(|text| !text.starts_with(' ')).count();
    column_count == 1 || !is_prose && (separator_count + 1 >= column_count || cell_count != column_count)
}
