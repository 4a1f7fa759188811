//! How `find` shows what it found.

use std::io;

use reeltrace_proto::{Decision, Edits, FindResponse, Finding, Region, Ruling};
use serde_json::Value;

use super::{Report, Timecodes, rounded, short_name, times, titled};

/// Those of the Video Similarity Challenge.
pub const FIRST_COLUMNS: [&str; 7] =
    ["query_id", "ref_id", "query_start", "query_end", "ref_start", "ref_end", "score"];
const MORE_COLUMNS: &str = "ratio mirrored speed rotation query_left query_top query_right query_bottom \
                            ref_left ref_top ref_right ref_bottom ref_title review";
const TIMECODE_COLUMNS: &str = "query_in query_out ref_in ref_out";
const EXPLAINING_COLUMNS: &str = "ruling votes picture motion motion_weight runner_up runner_up_id";
/// A region with more of the picture than this is the whole of it, give or take the error of measuring.
const WHOLE_AREA: f32 = 0.9;

#[derive(Clone, Copy)]
pub struct Extras {
    pub timecodes: bool,
    pub explain: bool,
}

pub fn columns(extras: Extras) -> Vec<&'static str> {
    let groups = [(true, MORE_COLUMNS), (extras.timecodes, TIMECODE_COLUMNS), (extras.explain, EXPLAINING_COLUMNS)];
    FIRST_COLUMNS
        .into_iter()
        .chain(groups.into_iter().filter(|it| it.0).flat_map(|it| it.1.split_whitespace()))
        .collect()
}

pub fn first_cells(query_id: &str, finding: &Finding) -> Vec<Value> {
    let (query, reference) = (finding.query.unwrap_or_default(), finding.reference.unwrap_or_default());
    let numbers = [query.start, query.end, reference.start, reference.end, finding.score.into()].map(rounded);
    [query_id.into(), finding.video_id.as_str().into()].into_iter().chain(numbers).collect()
}

pub fn decision_word(decision: Decision) -> &'static str {
    match decision {
        Decision::None => "",
        Decision::Confirmed => "confirmed",
        Decision::Dismissed => "dismissed",
    }
}

pub fn print(
    report: &Report,
    query_id: &str,
    answer: &FindResponse,
    finding: &Finding,
    extras: Extras,
) -> io::Result<()> {
    let video = answer.video_of(finding);
    let (query, reference) = (finding.query.unwrap_or_default(), finding.reference.unwrap_or_default());
    let (edits, evidence) = (finding.edits.unwrap_or_default(), finding.evidence.unwrap_or_default());
    let ratio = finding.score / finding.runner_up;
    let (ruling, reason) = ruling_words(finding.ruling());

    let mut row = first_cells(query_id, finding);
    row.push(rounded(ratio));
    let regions = [edits.query_region, edits.reference_region].map(Option::unwrap_or_default);
    let how = [edits.mirrored.into(), edits.speed.map(rounded).into(), (edits.rotation_degrees.round() as i32).into()];
    let how = how.into_iter().chain(regions.iter().flat_map(|it| [it.left, it.top, it.right, it.bottom].map(rounded)));
    // The papers' recipes do not tell how a copy was changed, and verify nothing.
    let if_verified = |cell: Value| if finding.edits.is_some() { cell } else { Value::Null };
    row.extend(how.map(if_verified));
    let review = decision_word(finding.decision());
    row.extend([video.notes().title.as_str().into(), review.into()]);
    let [ours, theirs] =
        [(&answer.query, query), (&video.facts, reference)].map(|(facts, span)| Timecodes::of(facts).of_span(span));
    row.extend(ours.iter().chain(&theirs).filter(|_| extras.timecodes).map(|code| code.as_str().into()));
    if extras.explain {
        row.extend([ruling.into(), evidence.votes.into()]);
        row.extend([evidence.picture, evidence.motion, evidence.motion_weight].map(rounded).map(if_verified));
        row.extend([rounded(finding.runner_up), finding.runner_up_id.as_str().into()]);
    }
    report.row(row)?;

    let (is, name) = (if finding.ruling() == Ruling::Copy { "is" } else { "is NOT" }, titled(video));
    report.text(format_args!("  {}  {is}  {name}  {}", times(query), times(reference)))?;
    let changes = changes(&edits)
        .into_iter()
        .chain((!review.is_empty()).then(|| review.to_owned()))
        .map(|change| format!("; {change}"))
        .collect::<String>();
    let lead = if ratio.is_finite() { format!(", {ratio:.1} times the runner-up") } else { String::new() };
    report.text(format_args!("      score {:.2}{lead}{changes}", finding.score))?;
    if extras.timecodes {
        report.text(format_args!("      {} to {}  {is}  {} to {}", ours[0], ours[1], theirs[0], theirs[1]))?;
    }
    if extras.explain && ratio.is_finite() {
        let runner_up = if finding.runner_up_id.is_empty() { "chance" } else { short_name(&finding.runner_up_id) };
        report.text(format_args!("      {reason}; the runner-up is {runner_up} at {:.2}", finding.runner_up))?;
    }
    if extras.explain && finding.edits.is_some() {
        report.text(format_args!(
            "      {} votes; pictures agree {:.2}, motion agrees {:.2} and counts for {:.0}%",
            evidence.votes,
            evidence.picture,
            evidence.motion,
            100.0 * evidence.motion_weight
        ))?;
    }
    Ok(())
}

/// A ruling's name for programs, and its reason for people.
fn ruling_words(ruling: Ruling) -> (&'static str, &'static str) {
    match ruling {
        Ruling::Copy => ("copy", "accepted: at least twice the runner-up"),
        Ruling::FailedVerification | Ruling::Unspecified => ("failed_verification", "rejected: less than twice chance"),
        Ruling::TooCloseToRunnerUp => ("too_close_to_runner_up", "rejected: less than twice the runner-up"),
        Ruling::BetterMomentFound => ("better_moment_found", "rejected: another moment of this video fits better"),
        Ruling::BelowThreshold => ("below_threshold", "rejected: below the recipe's threshold"),
    }
}

/// Whether a cell of the ruling column says that its row is not a copy.
pub fn is_rejection(cell: &str) -> bool {
    [Ruling::FailedVerification, Ruling::TooCloseToRunnerUp, Ruling::BetterMomentFound, Ruling::BelowThreshold]
        .into_iter()
        .any(|it| ruling_words(it).0 == cell)
}

pub fn changes(edits: &Edits) -> Vec<String> {
    let turn = edits.rotation_degrees;
    let part = |region: Option<Region>| {
        let Region { left, top, right, bottom } = region?;
        let area = region?.area();
        (area < WHOLE_AREA).then(|| (100.0 * area, position(left.midpoint(right), top.midpoint(bottom))))
    };
    let changes = [
        edits.mirrored.then(|| "mirrored".to_owned()),
        edits.speed.filter(|speed| (speed - 1.0).abs() > 0.025).map(|speed| format!("at {speed:.2} times the speed")),
        (turn.abs() >= 2.0)
            .then(|| format!("turned {:.0}° {}", turn.abs(), if turn > 0.0 { "clockwise" } else { "anticlockwise" })),
        part(edits.reference_region)
            .map(|(share, position)| format!("cropped to {share:.0}% of the original, {position}")),
        part(edits.query_region).map(|(share, position)| format!("fills {share:.0}% of the picture, {position}")),
    ];
    changes.into_iter().flatten().collect()
}

fn position(x: f32, y: f32) -> &'static str {
    let third = |at: f32| usize::from(at > 0.42) + usize::from(at > 0.58);
    [["top left", "top", "top right"], ["left", "centre", "right"], ["bottom left", "bottom", "bottom right"]][third(y)]
        [third(x)]
}
