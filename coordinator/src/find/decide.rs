//! The twice-the-runner-up rule (Özkan 2014, section 5.2.1).
//!
//! The thesis compares the best video with the second best, which rejects footage that is archived twice and accepts
//! any lone candidate. Here the runner-up is the best candidate that failed verification, and at least chance.

use std::collections::BTreeMap;

use reeltrace_proto::{Finding, Region, Ruling, Span};

use super::edits::edits;
use crate::verify::{Run, SAME_PLACEMENT};

/// The score that footage which is not a copy reaches by chance. `docs/benchmarks.md` has the measurements.
pub const CHANCE_FLOOR: f32 = 0.08;
pub const RATIO: f32 = 2.0;
pub const MIN_SCORE: f32 = RATIO * CHANCE_FLOOR;
/// Another place in the same video is a repeat, not a look-alike, if it scores this share of the best.
const REPEAT_SHARE: f32 = 0.9;
/// The same goes for one that sits this far away in the picture, as in a split screen.
const BESIDE_DISTANCE: f32 = 0.3;
const BESIDE_SHARE: f32 = 0.7;
const BESIDE_ROOM: f32 = 0.7;
/// A symmetric picture also fits its own mirror image, which must therefore be clearly better to win.
const TURNED_SHARE: f32 = 0.85;
/// How long after a copy, or before it, a shifted repeat is taken for the same pan.
const PAN_SECONDS: f64 = 10.0;
/// How well the pictures of an undamaged query agree, and how poorly those of a damaged copy may.
const CLEAN_PICTURE: f32 = 0.9;
const DAMAGED_AGREEMENT: f32 = 0.65;

pub fn passes(run: &Run) -> bool {
    run.score >= MIN_SCORE
}

/// Whether a run that failed can still decide against another.
pub fn tells_against_others(run: &Run) -> bool {
    run.score > CHANCE_FLOOR || run.evidence.picture > CLEAN_PICTURE
}

/// A finding for each run, in order of query time. A dismissed run hides no other part of its reference.
pub fn decide(runs: &[Run], is_dismissed: impl Fn(&Run) -> bool) -> Vec<Finding> {
    let mut by_video: BTreeMap<&str, Vec<&Run>> = BTreeMap::new();
    runs.iter().for_each(|run| by_video.entry(&run.video_id).or_default().push(run));
    let near_misses: Vec<&Run> = runs.iter().filter(|run| !passes(run) && run.score > CHANCE_FLOOR).collect();
    let mut findings = Vec::new();
    for own in by_video.values() {
        // Only a run that is kept can displace another, so the best of a video always stays.
        let mut kept: Vec<&Run> = Vec::new();
        for run in best_first(own) {
            let is_exempt_from = |better: &Run| {
                better.reference().overlap(&run.reference()) < run.reference().seconds() / 2.0
                    && is_dismissed(better)
                    && !is_dismissed(run)
            };
            let is_kept = passes(run)
                && !kept.iter().any(|better| displaces(better, run) && !is_exempt_from(better))
                && !own.iter().any(|other| shows_no_damage(other, run));
            kept.extend(is_kept.then_some(run));
            findings.push(judge(run, is_kept, &near_misses));
        }
    }
    let start = |finding: &Finding| finding.query.map_or(0.0, |span| span.start);
    findings.sort_by(|a, b| {
        start(a).total_cmp(&start(b)).then(b.score.total_cmp(&a.score)).then_with(|| a.video_id.cmp(&b.video_id))
    });
    findings
}

fn best_first<'a>(runs: &[&'a Run]) -> Vec<&'a Run> {
    let worth = |run: &Run| {
        let is_stretched = runs.iter().any(|other| run.is_stretch_of(other));
        if is_stretched {
            0.0
        } else {
            let doubt = if is_upright(run) { 1.0 } else { TURNED_SHARE };
            doubt * run.score * ((1.0 + run.query.seconds() as f32) * run.evidence.votes as f32).powf(0.25)
        }
    };
    let mut ranked: Vec<(f32, &Run)> = runs.iter().map(|&run| (worth(run), run)).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    ranked.into_iter().map(|(_, run)| run).collect()
}

fn is_upright(run: &Run) -> bool {
    !run.transform.is_mirrored() && run.transform.turn().abs() < std::f32::consts::FRAC_PI_4
}

fn judge(run: &Run, is_kept: bool, near_misses: &[&Run]) -> Finding {
    let rivals = near_misses.iter().filter(|other| other.video_id != run.video_id && covers(&other.query, &run.query));
    let runner_up = rivals.max_by(|a, b| a.score.total_cmp(&b.score));
    let runner_up_score = runner_up.map_or(CHANCE_FLOOR, |other| other.score);
    let ruling = if !passes(run) {
        Ruling::FailedVerification
    } else if !is_kept {
        Ruling::BetterMomentFound
    } else if run.score < RATIO * runner_up_score {
        Ruling::TooCloseToRunnerUp
    } else {
        Ruling::Copy
    };
    Finding {
        video_id: run.video_id.clone(),
        query: Some(run.query),
        reference: Some(run.reference()),
        score: run.score,
        runner_up: runner_up_score,
        runner_up_id: runner_up.map(|other| other.video_id.clone()).unwrap_or_default(),
        ruling: ruling.into(),
        edits: Some(edits(run)),
        evidence: Some(run.evidence),
        ..Default::default()
    }
}

/// Whether `span` holds at least half of `part`.
fn covers(span: &Span, part: &Span) -> bool {
    span.overlap(part) >= part.seconds() / 2.0
}

/// Whether a better run of the same video explains this one away.
fn displaces(other: &Run, run: &Run) -> bool {
    // A slide fits at many moments, but what comes before or after it tells which one was copied.
    let is_held_frame = run.is_still && other.query.seconds() > 2.0 * run.query.seconds();
    let is_repeat = run.score >= REPEAT_SHARE * other.score
        && !is_held_frame
        && other.transform.distance(&run.transform) < SAME_PLACEMENT
        && other.reference().overlap(&run.reference()) < run.query.seconds() / 2.0;
    // One picture has no motion to tell a second part from another moment of a pan, so there must be room for it.
    let has_room = run.query.seconds() > 0.0 || edits(other).query_region.is_some_and(|it| it.area() < BESIDE_ROOM);
    let centre = |run: &Run| run.transform.apply([0.0; 2]);
    let is_in_place = (0..2).all(|axis| (centre(other)[axis] - centre(run)[axis]).abs() < SAME_PLACEMENT);
    let is_beside = has_room
        && !is_in_place
        && other.transform.distance(&run.transform) > BESIDE_DISTANCE
        && run.score > BESIDE_SHARE * other.score;
    let is_rival = covers(&other.query, &run.query) && !is_repeat && !is_beside;
    is_rival || run.is_stretch_of(other) || is_panned_on_from(other, run)
}

/// Only damage excuses a copy whose pictures and motion both agree poorly. There is none if the same seconds fit
/// another moment of the scene closely.
fn shows_no_damage(other: &Run, run: &Run) -> bool {
    other.evidence.picture > CLEAN_PICTURE
        && run.evidence.picture.max(run.evidence.motion) < DAMAGED_AGREEMENT
        && run.query.contains(other.query.middle())
        && other.transform.distance(&run.transform) < BESIDE_DISTANCE
        && other.reference().overlap(&run.reference()) < 0.0
}

/// When a pan goes on after a copy has ended, the same reference seconds fit again, shifted and less well.
fn is_panned_on_from(copy: &Run, run: &Run) -> bool {
    let is_partial = |region: Option<Region>| region.is_some_and(|it| it.area() < 0.95);
    REPEAT_SHARE * copy.score > run.score
        && copy.query.overlap(&run.query) > -PAN_SECONDS
        && covers(&copy.reference(), &run.reference())
        && copy.transform.distance(&run.transform) > SAME_PLACEMENT / 5.0
        && (copy.transform.zoom() / run.transform.zoom() - 1.0).abs() < 0.1
        && (copy.score >= RATIO * run.score
            // Only the copy's pictures are clean.
            || (run.evidence.picture..copy.evidence.picture).contains(&CLEAN_PICTURE)
            || [edits(run).query_region, edits(run).reference_region].into_iter().all(is_partial))
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;
    use reeltrace_proto::Evidence;

    use super::*;
    use crate::verify::{Line, Transform};

    #[test]
    fn a_copy_needs_twice_chance_and_twice_any_failure_over_the_same_seconds() {
        let runs = [
            Run::example("twin", 0.0, 5.0, 0.9),
            Run::example("original", 0.0, 5.0, 0.8),
            Run::example("weak", 0.0, 5.0, 0.25),
            Run::example("failed", 0.0, 5.0, 0.15),
            Run::example("later", 9.0, 14.0, 0.25),
        ];
        let found: Vec<_> =
            decide(&runs, |_| false).iter().map(|finding| (finding.ruling(), finding.runner_up)).collect();
        let copy = (Ruling::Copy, 0.15);
        assert_eq!(
            found,
            [
                copy,
                copy,
                (Ruling::TooCloseToRunnerUp, 0.15),
                (Ruling::FailedVerification, CHANCE_FLOOR),
                (Ruling::Copy, CHANCE_FLOOR)
            ]
        );
    }

    #[test]
    fn a_poor_fit_is_no_copy_if_the_same_seconds_fit_another_moment_cleanly() {
        let fitting = |picture, run: Run| Run { evidence: Evidence { picture, motion: 0.4, ..run.evidence }, ..run };
        let elsewhere = Run { line: Line::through(0.0, 40.0, 1.0), ..Run::example("a", 1.0, 2.0, 0.05) };
        for (own, other, ruling) in
            [(0.5, 0.99, Ruling::BetterMomentFound), (0.5, 0.8, Ruling::Copy), (0.8, 0.99, Ruling::Copy)]
        {
            let runs = [fitting(own, Run::example("a", 0.0, 4.0, 0.4)), fitting(other, elsewhere.clone())];
            assert_eq!(decide(&runs, |_| false)[0].ruling(), ruling);
        }
    }

    #[test]
    fn a_symmetric_picture_is_not_also_reported_as_its_mirror_image() {
        let mirrored = Run { transform: Transform::scaling(1.0, -1.0), ..Run::example("a", 0.0, 5.0, 0.52) };
        let copies = decide(&[mirrored, Run::example("a", 0.0, 5.0, 0.5)], |_| false)
            .into_iter()
            .filter(|finding| finding.ruling() == Ruling::Copy);
        assert_eq!(copies.map(|it| it.score).collect::<Vec<_>>(), [0.5]);
    }

    #[test]
    fn runs_of_one_video_never_all_displace_each_other() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        for _ in 0..2000 {
            let runs = [(); 3].map(|()| {
                let mut run = Run::example(
                    "a",
                    rng.random_range(0.0..4.0),
                    rng.random_range(5.0..12.0),
                    rng.random_range(0.3..0.9),
                );
                run.line = Line::through(0.0, rng.random_range(0.0..3.0), if rng.random() { 1.0 } else { 0.8 });
                run.transform.0.m13 = rng.random_range(0.0..0.2);
                run.evidence.votes = rng.random_range(100..20_000);
                run
            });
            assert!(decide(&runs, |_| false).iter().any(|finding| finding.ruling() == Ruling::Copy));
        }
    }
}
