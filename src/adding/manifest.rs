//! A table of videos with their ids, titles, labels and unmatched parts.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use reeltrace_proto::{Annotation, Notes, Video};

use crate::commands::list;
use crate::output::tell;
use crate::spreadsheet::{self, Cells, TimeRange};

const COLUMNS: [&str; 6] = ["path", "id", "title", "labels", "label", "unmatched"];

#[derive(Clone, Default)]
pub struct Row {
    /// Empty if the table gives none.
    pub path: PathBuf,
    /// Its id is empty if the table gives none. It changes no unmatched parts.
    pub annotation: Annotation,
    pub unmatched: UnmatchedParts,
}

/// A change to a video's unmatched parts. It can only be validated against the video's duration and timecodes.
#[derive(Clone, Default)]
pub struct UnmatchedParts {
    pub replaces_existing: bool,
    pub ranges: Vec<TimeRange>,
    /// The table and the line that give the ranges, as a prefix for error messages.
    location: String,
}

impl UnmatchedParts {
    pub fn is_change(&self) -> bool {
        self.replaces_existing || !self.ranges.is_empty()
    }

    /// Returns `annotation` with this change, for `video`.
    pub fn add_to(&self, annotation: Annotation, video: &Video) -> Result<Annotation> {
        let resolve = || {
            let spans = self.ranges.iter().map(|range| range.to_span(&video.facts)).collect::<Result<Vec<_>>>()?;
            video.check_unmatched(&spans).map_err(|cause| anyhow!(cause))?;
            let (id, clear_unmatched) = (video.id.clone(), self.replaces_existing);
            let annotation = Annotation { id, clear_unmatched, add_unmatched: spans, ..annotation };
            check(&annotation).map(|()| annotation)
        };
        resolve().with_context(|| format!("{}{}", self.location, video.id))
    }
}

/// A column that is there replaces what a video had. Relative paths start at the table's directory.
pub fn read(table: &Path, required: &[&[&str]]) -> Result<Vec<Row>> {
    let (mut seen_ids, mut ignored_columns) = (HashSet::new(), None);
    let parse_row = |cells: Cells| {
        ignored_columns.get_or_insert_with(|| list_ignored_columns(cells.column_names()));
        let id = cells.text("id");
        ensure!(required.iter().any(|columns| !cells.text(columns[0]).is_empty()), "the {} is empty", required[0][0]);
        ensure!(id.is_empty() || seen_ids.insert(id.to_owned()), "the id {id:?} is there twice");
        let is_rounded = id
            .split_once("E+")
            .is_some_and(|(number, _)| number.contains(['.', ',']) && number.replace(',', ".").parse::<f64>().is_ok());
        ensure!(
            !is_rounded,
            "the id {id:?} is a long number that a spreadsheet has rounded; format the column as text"
        );
        let label_cells: Vec<&str> = ["labels", "label"].iter().filter_map(|column| cells.get(column)).collect();
        let labels = label_cells.iter().flat_map(|cell| cell.split([';', ',', '\n'])).map(str::trim);
        let annotation = Annotation {
            id: id.to_owned(),
            title: cells.get("title").map(str::to_owned),
            clear_labels: !label_cells.is_empty(),
            add_labels: labels.filter(|label| !label.is_empty()).map(str::to_owned).collect(),
            ..Default::default()
        };
        check(&annotation)?;
        let parse_range = |text: &String| text.parse().map_err(|hint| anyhow!("unmatched is {text:?}; {hint}"));
        let unmatched = UnmatchedParts {
            replaces_existing: cells.get("unmatched").is_some(),
            ranges: TimeRange::split_list(cells.text("unmatched")).iter().map(parse_range).collect::<Result<_>>()?,
            location: format!("{}: line {}: ", table.display(), cells.line_number),
        };
        Ok(Some(Row { path: spreadsheet::file_beside(table, cells.text("path")), annotation, unmatched }))
    };
    let rows = spreadsheet::read_with_optional_columns(table, required, &COLUMNS, parse_row)?;
    if let Some(names) = ignored_columns.filter(|names| !names.is_empty()) {
        tell(format_args!("{}: these columns are not used: {names}", table.display()));
    }
    Ok(rows)
}

/// The names that are neither read here nor printed by `list`.
fn list_ignored_columns(names: &[String]) -> String {
    let is_known = |name: &str| COLUMNS.into_iter().chain(list::COLUMNS.split(' ')).any(|column| column == name);
    Vec::from_iter(names.iter().map(String::as_str).filter(|name| !name.is_empty() && !is_known(name))).join(", ")
}

/// Checks the limits that need no video, so that they fail before any work is done.
pub fn check(annotation: &Annotation) -> Result<()> {
    let mut notes = Notes::default();
    annotation.apply_to(&mut notes);
    notes.check().map_err(|cause| anyhow!(cause))
}
