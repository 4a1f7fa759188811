//! Reads a table of copies, as `find` writes it or as a spreadsheet saves it.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use reeltrace_proto::{Span, VideoFacts};

use super::Row;
use super::names::ReportedIds;
use crate::output::findings::is_rejection;
use crate::spreadsheet::{self, Cells, VideoTime, read_video_facts};

const COLUMNS: [&str; 6] = ["query_id", "ref_id", "query_start", "query_end", "ref_start", "ref_end"];

/// Names of videos are replaced with the ids of `report` that they stand for.
pub fn read(path: &Path, report: &[Row]) -> Result<Vec<Row>> {
    let reported_ids = [0, 1].map(|side| ReportedIds::new(report, side));
    let mut parser = RowParser { table: path, reported_ids, facts_by_id: HashMap::new() };
    spreadsheet::read_with_optional_columns(path, &[&COLUMNS], &["score", "ruling"], |cells| parser.parse_row(cells))
}

struct RowParser<'a> {
    table: &'a Path,
    reported_ids: [ReportedIds<'a>; 2],
    /// Of the videos whose times are given as timecodes.
    facts_by_id: HashMap<String, VideoFacts>,
}

impl RowParser<'_> {
    /// Returns `None` for a row that is no copy: a query with no reference, or one that `--explain` rejects.
    fn parse_row(&mut self, cells: Cells) -> Result<Option<Row>> {
        if is_rejection(cells.text("ruling")) || COLUMNS[1..].iter().all(|column| cells.text(column).is_empty()) {
            return Ok(None);
        }
        let mut parse_side = |side: usize| {
            let (name, start, end) = (cells.text(COLUMNS[side]), COLUMNS[2 + 2 * side], COLUMNS[3 + 2 * side]);
            ensure!(!name.is_empty(), "query_id or ref_id is empty");
            let id = self.reported_ids[side].resolve_name(name)?;
            let span = Span { start: self.parse_time(&cells, start, &id)?, end: self.parse_time(&cells, end, &id)? };
            ensure!(span.end >= span.start, "{end} is before {start}");
            Ok((id, span))
        };
        let ((query_id, query_span), (reference_id, reference_span)) = (parse_side(0)?, parse_side(1)?);
        let score = match cells.text("score") {
            "" => 1.0,
            text => text.replace(',', ".").parse().with_context(|| format!("score is {text:?}"))?,
        };
        Ok(Some(Row { ids: [query_id, reference_id], spans: [query_span, reference_span], score }))
    }

    fn parse_time(&mut self, cells: &Cells, column: &str, id: &str) -> Result<f64> {
        let text = cells.text(column);
        let time: VideoTime = text.parse().map_err(|hint| anyhow!("{column} is {text:?}; {hint}"))?;
        if time.is_timecode() && !self.facts_by_id.contains_key(id) {
            let facts = read_video_facts(&spreadsheet::file_beside(self.table, id))
                .with_context(|| format!("{column} is a timecode, which needs the video file {id}"))?;
            self.facts_by_id.insert(id.to_owned(), facts);
        }
        time.to_seconds(&self.facts_by_id.get(id).cloned()).with_context(|| format!("{column} of {id}"))
    }
}
