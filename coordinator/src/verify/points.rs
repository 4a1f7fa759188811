//! Verification on geometry alone, for a signature without thumbnails.
//!
//! A copy's points match all over the picture. Those of a shared logo or banner sit in one corner or one strip.
//! Another moment of a scene cannot be told from a copy in this way, nor can the speed.

use std::collections::BTreeSet;

use reeltrace_proto::{Evidence, FramePair, ScoreVector, Span, seconds};
use reeltrace_signature::Place;

use super::{Clip, Line, Run, Transform};

/// Cells along the reference's long side.
const GRID: f32 = 12.0;
/// At these, the cells with matches and the votes each leave half of the score.
const HALF_CELLS: f32 = 15.0;
const HALF_VOTES: f32 = 300.0;
/// Pairs of frames with a smaller share of the strongest one's votes do not mark the copy's ends.
const WEAK_SHARE: f32 = 0.2;
/// Shorter runs score less, unless the query is as short.
const FULL_SECONDS: f64 = 2.0;
/// Frames are described up to a second apart.
const FRAME_GAP_SECONDS: f64 = 1.0;
/// Matched frames are up to half a second apart, so their transform includes the motion in that time.
const SAME_EDIT_DISTANCE: f32 = 0.25;

/// `pairs` are those of the candidate that no run explains yet, strongest first. The run stays within the
/// reference's `included_range`.
pub fn verify_on_points(
    query: &Clip,
    candidate: &ScoreVector,
    pairs: &[&FramePair],
    transform: Transform,
    included_range: Span,
) -> Run {
    let strong = || {
        let included_pairs = pairs.iter().filter(|pair| included_range.contains(seconds(pair.reference_ms)));
        included_pairs.filter(|pair| pair.votes as f32 >= WEAK_SHARE * pairs[0].votes as f32)
    };
    let offset = |pair: &FramePair| seconds(pair.reference_ms) - seconds(pair.query_ms);
    let total = |value: &dyn Fn(&FramePair) -> f64| {
        candidate.pairs.iter().map(|it| f64::from(it.votes).powi(2) * value(it)).sum::<f64>()
    };
    let line = Line::through(0.0, total(&offset) / total(&|_| 1.0), 1.0);

    let (window, video_seconds) = (query.window(), seconds(candidate.video_duration_ms));
    let limits = Span {
        start: window.start.max(line.query_at(included_range.start.max(0.0))),
        end: window.end.min(line.query_at(included_range.end.min(video_seconds))),
    };
    let times = || strong().map(|pair| seconds(pair.query_ms));
    let (first, last) = (times().fold(f64::MAX, f64::min), times().fold(0.0, f64::max));
    let edge = |time: f64, limit: f64| {
        if (limit - time).abs() <= FRAME_GAP_SECONDS {
            limit
        } else {
            time + (limit - time).signum() * 0.4 * FRAME_GAP_SECONDS
        }
    };
    let start = edge(first, limits.start);
    let span = Span { start, end: edge(last, limits.end).max(start) };
    let length = ((span.seconds() + 0.1) / (FULL_SECONDS.min(window.seconds()) + 0.1)).min(1.0) as f32;

    let cells = spread(&candidate.pairs) as f32;
    let picture = cells.powi(3) / (cells.powi(3) + HALF_CELLS.powi(3));
    let sides = [candidate.video_width, candidate.video_height].map(|side| side.max(1) as f32);
    Run {
        video_id: candidate.video_id.clone(),
        video_seconds,
        query: span,
        window,
        line,
        leeway: Span::default(),
        transform,
        same_edit_distance: SAME_EDIT_DISTANCE,
        query_shape: query.shape(),
        reference_shape: sides.map(|side| side / sides[0].max(sides[1])),
        score: length * picture * candidate.votes as f32 / (candidate.votes as f32 + HALF_VOTES),
        is_still: true,
        evidence: Evidence { votes: candidate.votes, picture, ..Default::default() },
    }
}

/// How many cells of the reference have matches, leaving out the fullest row and column, where a banner would be.
fn spread(pairs: &[FramePair]) -> usize {
    let places = pairs.iter().flat_map(|pair| &pair.reference_places);
    let mut cells: BTreeSet<[u8; 2]> =
        places.map(|&place| Place(place).position().map(|at| ((at + 0.5) * GRID) as u8)).collect();
    for axis in [1, 0] {
        let fullest = (0..GRID as u8).max_by_key(|&at| cells.iter().filter(|cell| cell[axis] == at).count());
        cells.retain(|cell| Some(cell[axis]) != fullest);
    }
    cells.len()
}
