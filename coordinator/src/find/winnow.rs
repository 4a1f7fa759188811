//! Applies to the findings what users have said (unmatched parts, verdicts) and what the search asks for.

use std::collections::BTreeMap;

use reeltrace_proto::{Decision, FindResponse, Finding, Ruling, SearchOptions, Span, Video, covered_seconds, seconds};

/// What is left of a copy beside an unmatched part is noise if it is shorter. People mark parts to about a second.
const SHORTEST_REST: f64 = 1.0;
/// A finding that ends this near an excluded range was cut short by it.
const ADJACENT_SECONDS: f64 = 0.25;

type Side = fn(&Finding) -> Span;
const QUERY: Side = |finding| finding.query.unwrap_or_default();
const REFERENCE: Side = |finding| finding.reference.unwrap_or_default();

/// `videos` are in order of id, and include those that the findings name. `stored` is the query, if that is a video of
/// the archive. Its notes then count too.
pub fn winnow(
    mut answer: FindResponse,
    videos: Vec<Video>,
    options: &SearchOptions,
    stored: Option<&Video>,
) -> FindResponse {
    let mut by_video: BTreeMap<String, Vec<Finding>> = BTreeMap::new();
    answer.findings.drain(..).for_each(|finding| by_video.entry(finding.video_id.clone()).or_default().push(finding));
    let query = answer.query.clone().unwrap_or_default();
    for mut video in videos {
        let mut findings = by_video.remove(&video.id).unwrap_or_default();
        for (owner, side) in [(Some(&video), REFERENCE), (stored, QUERY)] {
            for &part in owner.iter().flat_map(|owner| &owner.notes().unmatched) {
                findings = findings.into_iter().flat_map(|finding| without(finding, side, part)).collect();
            }
        }
        for finding in &mut findings {
            let ranges = [finding.query, finding.reference];
            finding.decision = get_decision(&video, &query.content_hash, stored, ranges).into();
        }
        findings.retain(|it| {
            (options.with_dismissed || it.decision() != Decision::Dismissed)
                && QUERY(it).seconds() >= options.min_seconds.into()
        });
        let copies = || findings.iter().filter(|it| it.ruling() == Ruling::Copy);
        let is_enough =
            |(side, whole): (Side, f64)| covered_seconds(copies().map(side)) >= f64::from(options.min_share) * whole;
        if !findings.is_empty()
            && [(QUERY, seconds(query.duration_ms)), (REFERENCE, video.seconds())].into_iter().any(is_enough)
        {
            answer.findings.extend(findings);
            video.notes.iter_mut().for_each(|notes| notes.reviews.clear());
            answer.videos.push(video);
        }
    }
    answer.findings.sort_by(|a, b| QUERY(a).start.total_cmp(&QUERY(b).start).then(b.score.total_cmp(&a.score)));
    answer
}

/// The verdict on the match of these query and reference ranges, from the reference `video` or else the `stored` query.
pub fn get_decision(
    video: &Video,
    query_hash: &[u8],
    stored: Option<&Video>,
    [query, reference]: [Option<Span>; 2],
) -> Decision {
    let get_reverse_decision = || decision(stored?, video.content_hash(), reference, query);
    decision(video, query_hash, query, reference).or_else(get_reverse_decision).unwrap_or_default()
}

/// The latest verdict on a match with this video.
fn decision(video: &Video, query_hash: &[u8], query: Option<Span>, reference: Option<Span>) -> Option<Decision> {
    let mut reviews = video.notes().reviews.iter().rev();
    Some(
        reviews
            .find(|it| it.reference_hash == video.content_hash() && it.covers(query_hash, query, reference))?
            .decision(),
    )
}

/// What is left of a finding when a part of one side is taken out. The part cast no votes and was not verified, but a
/// finding can span it after joining, or in the papers' recipes.
fn without(finding: Finding, side: Side, part: Span) -> Vec<Finding> {
    let whole = side(&finding);
    if whole.overlap(&part) < -ADJACENT_SECONDS {
        return vec![finding];
    }
    let rests = [Span { end: part.start.min(whole.end), ..whole }, Span { start: part.end.max(whole.start), ..whole }];
    let cut = |rest: Span| {
        let at = |span: Span, time: f64| span.start + (time - whole.start) / whole.seconds() * span.seconds();
        let [query, reference] = [QUERY, REFERENCE]
            .map(|it| Some(Span { start: at(it(&finding), rest.start), end: at(it(&finding), rest.end) }));
        Finding { query, reference, ..finding.clone() }
    };
    rests.into_iter().filter(|rest| rest.seconds() >= SHORTEST_REST).map(cut).collect()
}
