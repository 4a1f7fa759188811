//! The query as a CMX 3600 edit list: which frames of which source it is made of.

use std::path::Path;

use anyhow::Result;
use reeltrace_proto::{Decision, Finding};

use super::Case;
use crate::ids::file_name;
use crate::output::Timecodes;
use crate::output::{printable, save, tell};

pub fn write_edit_list(path: &Path, case: &Case) -> Result<()> {
    let record = Timecodes::of(&case.answer.query);
    let mut lines = vec![format!("TITLE: {}", file_name(&case.id)), format_frame_code_mode(&record)];
    let mut is_drop_frame = record.is_drop_frame;
    let (events, hidden) = one_track(case, &record);
    for (number, &(finding, [start, end])) in (1..).zip(&events) {
        let (video, query, reference) =
            (case.answer.video_of(finding), finding.query.unwrap_or_default(), finding.reference.unwrap_or_default());
        // A list has one frame rate, so a source with another gets the query's frame numbers.
        let own = Timecodes::of(&video.facts);
        let source = own.with_timebase_of(&record);
        let speed =
            finding.edits.and_then(|edits| edits.speed).filter(|speed| (speed - 1.0).abs() > 0.01).map(f64::from);
        let scaled = |frames: i64| (frames as f64 * speed.unwrap_or(1.0)).round() as i64;
        let source_in = source.frames_at(reference.start) + scaled(start - record.frames_at(query.start));
        let codes = [(source, source_in), (source, source_in + scaled(end - start)), (record, start), (record, end)]
            .map(|(timecodes, frames)| timecodes.timecode_of(frames).to_string());
        lines.push(String::new());
        // The first FCM line gives the record's mode. A later one gives that of the sources that follow it.
        if std::mem::replace(&mut is_drop_frame, source.is_drop_frame) != source.is_drop_frame {
            lines.push(format_frame_code_mode(&source));
        }
        lines.push(format!("{number:03}  AX       V     C        {}", codes.join(" ")));
        lines.extend(
            speed.map(|speed| format!("M2   AX       {:05.1}                {}", speed * record.rate(), codes[0])),
        );
        lines.push(format!("* FROM CLIP NAME: {}", file_name(&video.id)));
        lines.extend((!video.notes().title.is_empty()).then(|| format!("* COMMENT: {}", video.notes().title)));
        lines.extend(confirmation(finding));
        lines.extend(
            (own.rate() != record.rate())
                .then(|| format!("* COMMENT: AT ITS OWN {:.2} FPS {}", own.rate(), own.of_span(reference).join(" "))),
        );
    }
    for finding in hidden {
        let (source, query) = (Timecodes::of(&case.answer.video_of(finding).facts), finding.query.unwrap_or_default());
        let codes = [source.of_span(finding.reference.unwrap_or_default()), record.of_span(query)].concat();
        lines.push(format!("* COMMENT: ALSO {} {}", codes.join(" "), file_name(&finding.video_id)));
        lines.extend(confirmation(finding));
    }
    save(path, lines.iter().map(|line| printable(line) + "\r\n").collect::<String>().as_bytes())?;
    tell(format_args!("Wrote {}, at {:.2} frames a second.", path.display(), record.rate()));
    Ok(())
}

fn format_frame_code_mode(timecodes: &Timecodes) -> String {
    format!("FCM: {}", if timecodes.is_drop_frame { "DROP FRAME" } else { "NON-DROP FRAME" })
}

fn confirmation(finding: &Finding) -> Option<String> {
    (finding.decision() == Decision::Confirmed).then(|| "* COMMENT: CONFIRMED".into())
}

/// A finding, and the query's frames that it gets.
type Event<'a> = (&'a Finding, [i64; 2]);

/// A list has one track of pictures. The best copies get their frames first; those that then lack most are left over.
fn one_track<'a>(case: &'a Case, record: &Timecodes) -> (Vec<Event<'a>>, Vec<&'a Finding>) {
    let mut best_first: Vec<&Finding> = case.answer.copies().collect();
    best_first.sort_by(|a, b| b.score.total_cmp(&a.score));
    let (mut events, mut hidden): (Vec<Event>, _) = (Vec::new(), Vec::new());
    for finding in best_first {
        let span = finding.query.unwrap_or_default();
        let whole = [record.frames_at(span.start), record.frames_at(span.end).max(record.frames_at(span.start) + 1)];
        let cut = |[start, end]: [i64; 2], &(_, [from, to]): &Event| {
            if from - start >= end - to { [start, end.min(from)] } else { [start.max(to), end] }
        };
        let [start, end] = events.iter().fold(whole, |part, event| {
            if event.1[0] < part[1] && event.1[1] > part[0] { cut(part, event) } else { part }
        });
        if 2 * (end - start) > whole[1] - whole[0] {
            events.push((finding, [start, end]));
        } else {
            hidden.push(finding);
        }
    }
    events.sort_by_key(|event| event.1);
    (events, hidden)
}
