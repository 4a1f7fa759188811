//! Reads tables as spreadsheets save them and people type them. `header` matches the column names, `quotes` finds the
//! quoting errors that the CSV parser accepts, and `times` parses times and timecodes.

mod header;
mod quotes;
mod times;

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use csv::{ReaderBuilder, StringRecord, Trim};
use header::Header;
use icu_normalizer::{ComposingNormalizer, DecomposingNormalizer};
use reeltrace_proto::files::unescaped;
pub use times::{TimeRange, VideoTime, read_video_facts, time};

/// Titles and notes may precede the header, in this many rows.
const MAX_TITLE_ROWS: usize = 50;
const SEPARATORS: [u8; 4] = *b",;\t|";

pub struct Cells<'a> {
    header: &'a Header,
    record: &'a StringRecord,
    /// The line of the file on which the row starts, counted from 1.
    pub line_number: usize,
}

impl<'a> Cells<'a> {
    /// Returns `None` if the table has no such column.
    pub fn get(&self, column: &str) -> Option<&'a str> {
        let text = self.record.get(self.header.find_column(column)?).unwrap_or_default();
        Some(text.strip_prefix('\'').filter(|rest| crate::output::is_formula(rest)).unwrap_or(text))
    }

    pub fn text(&self, column: &str) -> &'a str {
        self.get(column).unwrap_or_default()
    }

    /// The table's column names, in lower case and with underscores.
    pub fn column_names(&self) -> &'a [String] {
        &self.header.names
    }
}

/// The header is the first row that has all the columns of one set in `required`. Empty rows are skipped.
pub fn read<T>(path: &Path, required: &[&[&str]], parse_row: impl FnMut(Cells) -> Result<Option<T>>) -> Result<Vec<T>> {
    read_with_optional_columns(path, required, &[], parse_row)
}

/// Like [`read`], and fails if a column name is a misspelling of one in `optional`.
pub fn read_with_optional_columns<T>(
    path: &Path,
    required: &[&[&str]],
    optional: &[&str],
    parse_row: impl FnMut(Cells) -> Result<Option<T>>,
) -> Result<Vec<T>> {
    let read_rows = || {
        let bytes = std::fs::read(path)?;
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        ensure!(!is_malformed, "it is not Unicode text; save it as \"CSV UTF-8\"");
        parse_table(&text, required, optional, parse_row)
    };
    read_rows().with_context(|| path.display().to_string())
}

fn parse_table<T>(
    text: &str,
    required: &[&[&str]],
    optional: &[&str],
    mut parse_row: impl FnMut(Cells) -> Result<Option<T>>,
) -> Result<Vec<T>> {
    // The separator is the one with which some row names the columns.
    for separator in SEPARATORS {
        let mut records = split_records(text, separator);
        let is_header =
            |record: &Record| required.iter().any(|columns| Header::new(&record.cells).has_columns(columns));
        let Some(header_record) = records.by_ref().take(MAX_TITLE_ROWS).find(is_header) else { continue };
        let header = Header::new(&header_record.cells);
        let column_count = header.names.len();
        quotes::check_quotes(&header_record, separator, column_count)?;
        header
            .check_names(&[&required.concat(), optional].concat())
            .with_context(|| format!("line {}", header_record.line_number))?;
        let mut rows = Vec::new();
        for record in records {
            let Record { cells, line_number, .. } = &record;
            quotes::check_quotes(&record, separator, column_count)?;
            ensure!(
                cells.iter().skip(column_count).all(str::is_empty),
                "line {line_number} has more cells than the header; put text with {:?} in quotes",
                char::from(separator)
            );
            if !cells.iter().all(str::is_empty) {
                let row = parse_row(Cells { header: &header, record: cells, line_number: *line_number });
                rows.extend(row.with_context(|| format!("line {line_number}"))?);
            }
        }
        return Ok(rows);
    }
    quotes::check_header_is_not_quoted(text, required)?;
    let column_sets: Vec<String> = required.iter().map(|columns| columns.join(", ")).collect();
    bail!("no row names the columns {}", column_sets.join(" or "))
}

struct Record<'a> {
    cells: StringRecord,
    /// The record as it is in the file, without its line terminator.
    source: &'a str,
    line_number: usize,
}

fn split_records(text: &str, separator: u8) -> impl Iterator<Item = Record<'_>> {
    let mut reader = ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .trim(Trim::All)
        .from_reader(text.as_bytes());
    // The parser's own line numbers are wrong after blank lines and with CR or CRLF.
    let (mut previous_start, mut previous_end, mut line_number) = (0, 0, 1);
    std::iter::from_fn(move || {
        let mut cells = StringRecord::new();
        reader.read_record(&mut cells).expect("flexible records in a string always parse").then_some(())?;
        let end = reader.position().byte() as usize;
        let source = text[previous_end..end].trim_start_matches(LINE_BREAKS);
        let start = end - source.len();
        line_number += count_line_breaks(&text[previous_start..start]);
        (previous_start, previous_end) = (start, end);
        Some(Record { cells, source: source.trim_end_matches(LINE_BREAKS), line_number })
    })
}

const LINE_BREAKS: [char; 2] = ['\r', '\n'];

fn count_line_breaks(text: &str) -> usize {
    text.matches(LINE_BREAKS).count() - text.matches("\r\n").count()
}

/// A name as it is written, then with its accents joined to their letters, and apart as macOS has them. All look alike.
pub fn spellings(name: &str) -> [Cow<'_, str>; 3] {
    [name.into(), ComposingNormalizer::new_nfc().normalize(name), DecomposingNormalizer::new_nfd().normalize(name)]
}

/// The file or the address that a cell names. A relative path starts at the table's directory.
pub fn file_beside(table: &Path, name: &str) -> PathBuf {
    if name.is_empty() || reeltrace_remote::is_url(name) {
        return name.into();
    }
    let names = spellings(name).map(|name| PathBuf::from(&*name)).into_iter().chain([unescaped(name)]);
    let mut paths = names.map(|name| table.with_file_name(name));
    paths.find(|path| path.symlink_metadata().is_ok()).unwrap_or_else(|| table.with_file_name(name))
}

#[cfg(test)]
mod tests;
