use std::collections::HashSet;

use anyhow::{Result, ensure};

use crate::evaluation::{self, Scores};
use crate::output::{Report, rounded, short_name, tell, times};
use crate::{Outcome, args};

const COLUMNS: [&str; 8] = ["copies", "found", "false_alarms", "recall", "precision", "f1", "segment_ap", "edge_error"];

pub fn run(args: args::Evaluate) -> Result<Outcome> {
    let reported = evaluation::read(&args.report, &[])?;
    let truth = evaluation::read(&args.truth, &reported)?;
    ensure!(!truth.is_empty(), "{} lists no copies", args.truth.display());
    for (side, column) in ["query_id", "ref_id"].into_iter().enumerate() {
        let known: HashSet<&str> = truth.iter().map(|row| row.ids[side].as_str()).collect();
        if let Some(example) = reported.first().filter(|_| reported.iter().all(|row| !known.contains(&*row.ids[side])))
        {
            let (ours, theirs) = (&truth[0].ids[side], &example.ids[side]);
            tell(format_args!("No {column} is in both files. Do they name videos alike, as in {ours} and {theirs}?"));
        }
    }
    let Scores { copies, missed, false_alarms, segment_ap, edge_error } = evaluation::score(&truth, &reported);
    let (found, wrong) = (copies - missed.len(), false_alarms.len());
    let recall = found as f64 / copies as f64;
    let precision = if found + wrong == 0 { 1.0 } else { found as f64 / (found + wrong) as f64 };
    let f1 = 2.0 * found as f64 / (copies + found + wrong) as f64;

    let report = Report::start(args.format, &COLUMNS)?;
    let counts = [copies, found, wrong].map(Into::into);
    report.row(
        counts
            .into_iter()
            .chain([recall, precision, f1, segment_ap].map(rounded))
            .chain([edge_error.map(rounded).into()]),
    )?;
    for (label, rows) in [("Missed", missed), ("False alarm", false_alarms)] {
        for row in rows {
            let [query, reference] =
                [0, 1].map(|side| format!("{} {}", short_name(&row.ids[side]), times(row.spans[side])));
            report.text(format_args!("{label:13}{query}  from  {reference}"))?;
        }
    }
    report.text(format_args!("Recall       {recall:.3}  ({found} of {copies} copies found)"))?;
    report.text(format_args!("Precision    {precision:.3}  ({wrong} of {} reported are wrong)", found + wrong))?;
    report.text(format_args!("F1           {f1:.3}"))?;
    report.text(format_args!("Segment AP   {segment_ap:.3}"))?;
    if let Some(seconds) = edge_error {
        report.text(format_args!("Edge error   {seconds:.2} s  (the median, of starts and ends)"))?;
    }
    Ok(Outcome::Done)
}
