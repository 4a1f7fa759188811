//! Matches the names that people write with the ids that `find` reports.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Result, bail};

use super::Row;
use crate::spreadsheet::spellings;

/// The query ids or the reference ids of a report, by file name with and without its extension.
pub struct ReportedIds<'a>(HashMap<&'a str, BTreeSet<&'a str>>);

impl<'a> ReportedIds<'a> {
    /// `side` is 0 for queries and 1 for references.
    pub fn new(report: &'a [Row], side: usize) -> Self {
        let mut by_name: HashMap<&str, BTreeSet<&str>> = HashMap::new();
        for id in report.iter().map(|row| row.ids[side].as_str()) {
            let name = parts(id).next().unwrap_or(id);
            for name in [name, name.rsplit_once('.').map_or(name, |(stem, _)| stem)] {
                by_name.entry(name).or_default().insert(id);
            }
        }
        Self(by_name)
    }

    /// The id whose file has this `name`, and whose directories agree with those in `name` as far as both go.
    /// Returns `name` itself if there is none.
    pub fn resolve_name(&self, name: &str) -> Result<String> {
        let candidates = parts(name).take(1).flat_map(spellings).filter_map(|file| self.0.get(&*file)).flatten();
        let candidates: BTreeSet<&&str> = candidates.collect();
        let directories_agree =
            |id: &&&str| parts(name).zip(parts(id)).skip(1).all(|(a, b)| spellings(a).contains(&b.into()));
        match candidates.into_iter().filter(directories_agree).take(2).collect::<Vec<_>>()[..] {
            [id] => Ok((*id).to_owned()),
            [one, other] => bail!("{name:?} could be {one} or {other}; give its folder or extension too"),
            _ => Ok(name.to_owned()),
        }
    }
}

/// The file's name, then its folders from the inside out. Windows paths count too.
fn parts(path: &str) -> impl Iterator<Item = &str> {
    path.rsplit(['/', '\\']).filter(|part| !matches!(*part, "" | "." | "..") && !part.ends_with(':'))
}
