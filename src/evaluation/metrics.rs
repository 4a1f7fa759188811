//! Recall, precision and segment AP.

use std::collections::{BTreeMap, BTreeSet};

use reeltrace_proto::{Span, covered_seconds};

use super::Row;

type Ids = [String; 2];

/// A copy is a pair of query and reference. It is found if one of its rows overlaps a true span of the reference.
pub struct Scores<'a> {
    pub copies: usize,
    pub missed: Vec<&'a Row>,
    pub false_alarms: Vec<&'a Row>,
    pub segment_ap: f64,
    /// The median error of the found copies' starts and ends in the reference, in seconds.
    pub edge_error: Option<f64>,
}

fn by_pair(rows: &[Row]) -> BTreeMap<&Ids, Vec<&Row>> {
    let mut pairs: BTreeMap<_, Vec<_>> = BTreeMap::new();
    rows.iter().for_each(|row| pairs.entry(&row.ids).or_default().push(row));
    pairs
}

/// A still picture's span is a moment, which overlaps a span by touching it.
fn overlaps(a: &Span, b: &Span) -> bool {
    a.overlap(b) > 0.0 || (a.overlap(b) == 0.0 && a.seconds().min(b.seconds()) == 0.0)
}

pub fn score<'a>(truth: &'a [Row], report: &'a [Row]) -> Scores<'a> {
    let (true_pairs, reported) = (by_pair(truth), by_pair(report));
    let (mut found, mut errors) = (BTreeSet::new(), Vec::new());
    for Row { ids, spans: [_, wanted], .. } in truth {
        let hits = reported.get(ids).into_iter().flatten().filter(|row| overlaps(&row.spans[1], wanted));
        if let Some(best) = hits.max_by(|a, b| a.score.total_cmp(&b.score)) {
            found.insert(ids);
            errors.extend([(best.spans[1].start - wanted.start).abs(), (best.spans[1].end - wanted.end).abs()]);
        }
    }
    errors.sort_by(f64::total_cmp);
    let unfound = |pairs: &BTreeMap<&Ids, Vec<&'a Row>>| {
        pairs.iter().filter(|(ids, _)| !found.contains(**ids)).map(|(_, rows)| rows[0]).collect()
    };
    Scores {
        copies: true_pairs.len(),
        missed: unfound(&true_pairs),
        false_alarms: unfound(&reported),
        segment_ap: segment_ap(&true_pairs, report),
        edge_error: (!errors.is_empty()).then(|| errors[errors.len() / 2 - 1].midpoint(errors[errors.len() / 2])),
    }
}

/// The seconds that some rows cover in the query (axis 0) or the reference (axis 1), each counted once.
fn covered<'a>(rows: impl IntoIterator<Item = &'a &'a Row>, axis: usize) -> f64 {
    covered_seconds(rows.into_iter().map(|row| row.spans[axis]))
}

/// Average precision over copied seconds, as the Video Similarity Challenge defines it for its matching track.
fn segment_ap(truth: &BTreeMap<&Ids, Vec<&Row>>, report: &[Row]) -> f64 {
    // For each axis: the seconds reported of a pair, and how many of them are right.
    let tally = |ids: &Ids, rows: &[&Row]| {
        let is_touched =
            |wanted: &&Row| rows.iter().any(|row| (0..2).all(|axis| overlaps(&row.spans[axis], &wanted.spans[axis])));
        let touched: Vec<&Row> = truth.get(ids).into_iter().flatten().copied().filter(is_touched).collect();
        [0, 1].map(|axis| {
            [
                covered(rows, axis),
                covered(rows, axis) + covered(&touched, axis) - covered(rows.iter().chain(&touched), axis),
            ]
        })
    };
    let wanted: f64 = [0, 1].map(|axis| truth.values().map(|rows| covered(rows, axis)).sum::<f64>()).iter().product();
    let mut ranked: Vec<&Row> = report.iter().collect();
    ranked.sort_by(|a, b| b.score.total_cmp(&a.score));
    let mut seen: BTreeMap<&Ids, Vec<&Row>> = BTreeMap::new();
    let (mut sums, mut area, mut recall) = ([[0.0; 2]; 2], 0.0, 0.0);
    for tied in ranked.chunk_by(|a, b| a.score == b.score) {
        for row in tied {
            let rows = seen.entry(&row.ids).or_default();
            let before = tally(&row.ids, rows);
            rows.push(row);
            let changes = tally(&row.ids, rows).into_iter().flatten().zip(before.into_iter().flatten());
            sums.as_flattened_mut().iter_mut().zip(changes).for_each(|(sum, (now, before))| *sum += now - before);
        }
        let [said, right] = [0, 1].map(|part| (sums[0][part] * sums[1][part]).max(0.0));
        let reached = (right / wanted.max(1e-9)).sqrt();
        area += (reached - recall) * (right / said.max(1e-9)).sqrt();
        recall = reached;
    }
    area
}
