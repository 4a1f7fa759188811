//! One page that needs nothing else. The template escapes all text.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use futures::{StreamExt, TryStreamExt, stream};
use maud::{DOCTYPE, Html, html};
use reeltrace_proto::{Finding, Region, Span, Video, covered_seconds};

use super::Case;
use super::frames::{self, Frames, milliseconds};
use crate::decoders;
use crate::ids::file_name;
use crate::index::Index;
use crate::output::findings::{changes, decision_word};
use crate::output::{Timecodes, clock, counted, save, tell, times};

/// Where in a copy its frames are taken.
const SHARES: [f64; 3] = [0.1, 0.5, 0.9];

fn moments(span: Option<Span>) -> [u32; 3] {
    let span = span.unwrap_or_default();
    SHARES.map(|share| milliseconds(span.start + share * span.seconds()))
}

fn name(video: &Video) -> Html {
    let title = &video.notes().title;
    html! { @if title.is_empty() { (file_name(&video.id)) } @else { (title) " (" (file_name(&video.id)) ")" } }
}

/// `failed` counts the inputs that could not be searched.
pub async fn write_report(path: &Path, index: &Index, cases: &[Case], failed: usize) -> Result<()> {
    let decoders = decoders::for_files(usize::MAX)?;
    let sections = stream::iter(cases).map(|case| section(&decoders, index, case)).buffered(reeltrace_node::cores());
    let sections: Vec<Html> = sections.try_collect().await?;
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width";
            meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'";
            title { "Copy report" }
            style { (Html::from_already_escaped_const(include_str!("report.css"))) }
            h1 { "Copy report" }
            small {
                "Made by reeltrace " (env!("CARGO_PKG_VERSION")) " on " (chrono::Utc::now().date_naive()) ". It compares pictures, not sound. "
                "A score runs from 0 to 1, and footage that is no copy seldom passes " (reeltrace_coordinator::CHANCE_FLOOR) "."
            }
            @if failed > 0 { p.warning { (counted(failed, "file", "files")) " could not be read, or not whole. There may be more copies." } }
            @for section in sections { (section) }
        }
    };
    save(path, page.into_string().as_bytes())?;
    tell(format_args!("Wrote {}.", path.display()));
    Ok(())
}

async fn section(decoders: &reeltrace_extractor_worker::decode::Decoders, index: &Index, case: &Case) -> Result<Html> {
    let Case { id, path, answer } = case;
    let mut by_video: BTreeMap<&str, Vec<&Finding>> = BTreeMap::new();
    answer.copies().for_each(|finding| by_video.entry(&finding.video_id).or_default().push(finding));
    let rising = |spans: &mut dyn Iterator<Item = Option<Span>>| {
        Vec::from_iter(spans.flat_map(moments).collect::<BTreeSet<u32>>())
    };
    let own =
        frames::of_query(decoders, path, answer, &rising(&mut answer.copies().map(|finding| finding.query))).await?;
    let mut theirs = BTreeMap::new();
    for (id, findings) in &by_video {
        let times_ms = rising(&mut findings.iter().map(|it| it.reference));
        theirs.insert(*id, frames::of_reference(decoders, index, answer.video_of(findings[0]), &times_ms).await?);
    }
    let facts = answer.query.clone().unwrap_or_default();
    let seconds = reeltrace_proto::seconds(facts.duration_ms);
    let percent = |part: f64, whole: f64| format!("{:.1}%", 100.0 * part / whole.max(0.001));
    let copied = covered_seconds(answer.copies().filter_map(|it| it.query));
    Ok(html! {
        h2 { (file_name(id)) }
        p {
            @if by_video.is_empty() { "No copies were found in its " (clock(seconds)) "." }
            @else { (clock(copied)) " of its " (clock(seconds)) " come from " (counted(by_video.len(), "archived video", "archived videos")) "." }
            br; small { "BLAKE3 " (format!("{:x}", facts.content_hash)) }
        }
        @if !by_video.is_empty() {
            .line { @for span in answer.copies().filter_map(|it| it.query) { i style={ "left:" (percent(span.start, seconds)) ";width:" (percent(span.seconds(), seconds)) } {} } }
            table {
                tr { th { "Archived video" } th { "Parts" } th { "Seconds used" } th { "Share of it" } }
                @for findings in by_video.values() {
                    @let parts = distinct(findings);
                    @let (video, used) = (answer.video_of(findings[0]), seconds_used(&parts));
                    tr { td { (name(video)) } td { (parts.len()) } td { (format!("{used:.1}")) } td { (percent(used, video.seconds())) } }
                }
            }
        }
        @for (number, finding) in (1..).zip(answer.copies()) { (copy(number, case, finding, [&own, &theirs[&*finding.video_id]])) }
    })
}

/// A reference that repeats itself has several matches for one part of the query, of which only one was used.
fn distinct<'a>(findings: &[&'a Finding]) -> Vec<&'a Finding> {
    let is_same_part = |a: &Finding, b: &Finding| {
        let [ours, theirs] = [a, b].map(|it| it.query.unwrap_or_default());
        let [own, other] = [a, b].map(|it| it.edits.and_then(|edits| edits.query_region).unwrap_or_default());
        2.0 * ours.overlap(&theirs) > ours.seconds()
            && (other.left..=other.right).contains(&own.left.midpoint(own.right))
            && (other.top..=other.bottom).contains(&own.top.midpoint(own.bottom))
    };
    let seconds = |it: &Finding| it.query.unwrap_or_default().seconds();
    let (mut longest_first, mut parts) = (findings.to_vec(), Vec::<&Finding>::new());
    longest_first.sort_by(|a, b| seconds(b).total_cmp(&seconds(a)));
    for finding in longest_first {
        if !parts.iter().any(|part| is_same_part(finding, part)) {
            parts.push(finding);
        }
    }
    parts
}

/// Each second of the reference counts once. Where nothing moves, its span can be longer than what was taken.
fn seconds_used(findings: &[&Finding]) -> f64 {
    let taken = |it: &&Finding| {
        let (query, reference) = (it.query.unwrap_or_default(), it.reference.unwrap_or_default());
        let is_still = it.edits.is_none_or(|edits| edits.speed.is_none());
        Span {
            end: if is_still { reference.end.min(reference.start + query.seconds()) } else { reference.end },
            ..reference
        }
    };
    covered_seconds(findings.iter().map(taken))
}

fn copy(number: usize, case: &Case, finding: &Finding, [own, theirs]: [&Frames; 2]) -> Html {
    let (video, edits) = (case.answer.video_of(finding), finding.edits.unwrap_or_default());
    let sides = [
        ("Copy", finding.query, &case.answer.query, own, edits.query_region),
        ("Original", finding.reference, &video.facts, theirs, edits.reference_region),
    ];
    let remarks =
        changes(&edits).into_iter().chain([decision_word(finding.decision()).to_owned()]).filter(|it| !it.is_empty());
    html! {
        article {
            h3 { (number) ". From " (name(video)) }
            p { (format!("Score {:.2}", finding.score)) @for remark in remarks { "; " (remark) } "." }
            table {
                tr { th {} th { "Time" } th { "Seconds" } th { "Timecode in" } th { "Timecode out" } }
                @for (side, span, facts, ..) in sides {
                    @let span = span.unwrap_or_default();
                    tr { th { (side) } td { (times(span)) } td { (format!("{:.1}", span.seconds())) } @for code in Timecodes::of(facts).of_span(span) { td { (code) } } }
                }
            }
            .pairs { @for (side, span, _, frames, region) in sides { @for time_ms in moments(span) { (figure(side, time_ms, frames, region)) } } }
        }
    }
}

fn figure(side: &str, time_ms: u32, frames: &Frames, region: Option<Region>) -> Html {
    let caption = format!("{side} at {}", clock(reeltrace_proto::seconds(time_ms)));
    let Region { left, top, right, bottom } =
        region.unwrap_or(Region { right: 1.0, bottom: 1.0, ..Default::default() });
    let inset = [top, 1.0 - right, 1.0 - bottom, left].map(|share| format!("{:.1}%", 100.0 * share)).join(" ");
    html! {
        figure {
            .frame {
                @if let Some(jpeg) = frames.get(&time_ms) {
                    img alt=(caption) src={ "data:image/jpeg;base64," (BASE64_STANDARD.encode(jpeg)) };
                    i style={ "inset:" (inset) } {}
                } @else { small { "There is no picture of this." } }
            }
            figcaption { (caption) }
        }
    }
}
