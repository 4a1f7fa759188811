//! Column names.

use anyhow::{Result, bail, ensure};
use csv::StringRecord;

pub struct Header {
    /// In lower case, with underscores between words.
    pub names: Vec<String>,
}

impl Header {
    pub fn new(record: &StringRecord) -> Self {
        Self { names: record.iter().map(|cell| cell.to_lowercase().replace([' ', '-', '\u{a0}'], "_")).collect() }
    }

    pub fn find_column(&self, column: &str) -> Option<usize> {
        self.names.iter().position(|name| name == column)
    }

    pub fn has_columns(&self, columns: &[&str]) -> bool {
        columns.iter().all(|column| self.find_column(column).is_some())
    }

    /// Fails if one of `known_columns` is there twice, or is absent while another name is a misspelling of it.
    pub fn check_names(&self, known_columns: &[&str]) -> Result<()> {
        for (index, name) in self.names.iter().enumerate() {
            let is_intended = |column: &&&str| is_misspelling(name, column) && self.find_column(column).is_none();
            if known_columns.contains(&name.as_str()) {
                ensure!(self.find_column(name) == Some(index), "the column {name} is there twice");
            } else if let Some(column) = known_columns.iter().find(is_intended) {
                bail!("the column {name:?} looks like a misspelling of {column:?}; correct it, or rename it");
            }
        }
        Ok(())
    }
}

/// The edit distance that counts as a typing error grows with the length of `column`. At two letters, one substitution
/// or insertion gives unrelated names such as `ip` and `uid`, so only a plural and a transposition count.
fn is_misspelling(name: &str, column: &str) -> bool {
    let [name, column] = [name, column].map(|text| text.replace(|letter: char| !letter.is_alphanumeric(), ""));
    let max_distance = match column.len() {
        ..=2 => return name.trim_end_matches('s') == column || name.chars().rev().eq(column.chars()),
        3..=6 => 1,
        _ => 2,
    };
    name.len() <= 2 * column.len() && strsim::osa_distance(&name, &column) <= max_distance
}
