//! Alignment in time: the best straight run through the similarities of thumbnails and frames.

use std::ops::Range;

use reeltrace_proto::{Span, seconds};
use reeltrace_signature::thumbnails::INTERVAL_MS;

use super::comparison::Comparison;
use super::ends;
use super::similarities::{Pair, Similarities};
use super::timing::{self, Timing};

/// The slowest is its inverse.
pub const FASTEST: f64 = 2.0;
/// Lines are tried this far apart, which is a frame.
pub const STEP_SECONDS: f64 = 0.04;
/// Two plain pictures carry a run along, but cannot make one.
const PLAIN_GAIN: f32 = 0.01;
/// A pair belongs to a run if its similarity is this share of the best near the anchor, within these bounds.
const INSIDE_SHARE: f32 = 0.4;
const INSIDE_BOUNDS: (f32, f32) = (0.12, 0.4);
/// A thumbnail with less of the reference's greatest detail is nearly empty.
const EMPTY_DETAIL: f32 = 0.4;
/// A pair that costs more than this does not fit.
const MISS: f32 = 0.08;
/// A run ends where nothing fits for this long.
const BREAK_SECONDS: f64 = 1.3;
/// Frames this near a line count as on it when asking whether another thumbnail fits better: copies drop frames.
const SLACK_SECONDS: f64 = 0.13;
/// How much better another thumbnail may fit, and what each bit beyond that costs. This ends a run at a cut within
/// one scene, after which the pictures are still alike.
const BETTER_ELSEWHERE: f32 = 0.02;
const BETTER_ELSEWHERE_COST: f32 = 10.0;

/// Reference time as a function of query time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Line {
    pub speed: f64,
    at_zero: f64,
    slowness: f64,
}

impl Line {
    pub fn through(query: f64, reference: f64, speed: f64) -> Self {
        Self { speed, at_zero: reference - speed * query, slowness: speed.recip() }
    }

    pub fn reference_at(&self, query: f64) -> f64 {
        self.at_zero + self.speed * query
    }

    pub fn query_at(&self, reference: f64) -> f64 {
        (reference - self.at_zero) * self.slowness
    }
}

/// A run must pass through this moment of the query, at some moment in this span of the reference.
#[derive(Clone, Copy)]
pub struct Anchor {
    pub query: f64,
    pub reference: Span,
    /// How far the run may then be moved in the reference, where the pictures are alike but their motion is not.
    pub doubt_seconds: f64,
    pub any_speed: bool,
}

pub struct Alignment {
    pub line: Line,
    /// See [`Timing`].
    pub leeway: Span,
    /// In order, and never empty.
    pub pairs: Vec<Pair>,
    /// The pairs' mean.
    pub similarity: f32,
}

impl Alignment {
    /// Of the query, from the first pair to the last.
    pub fn span(&self, comparison: &Comparison) -> Span {
        let time = |pair: Pair| comparison.similarities.frame_times[pair.frame];
        Span { start: time(self.pairs[0]), end: time(self.pairs[self.pairs.len() - 1]) }
    }

    /// For comparing two fits of one copy: mostly how alike, but also how long.
    pub fn worth(&self) -> f32 {
        self.similarity * (self.pairs.len() as f32 / self.line.speed as f32).powf(0.2)
    }
}

pub fn align(comparison: &Comparison, anchor: &Anchor) -> Option<Alignment> {
    let similarities = &comparison.similarities;
    let field = Field::new(similarities, anchor.query);
    let speeds = if anchor.any_speed { speeds(0.35 / similarities.span().seconds().max(2.0)) } else { vec![1.0] };
    let mut best = (0.0, None);
    for reference in steps(anchor.reference, STEP_SECONDS) {
        let middle = similarities.thumbnails_before(reference);
        for &speed in &speeds {
            let line = Line::through(anchor.query, reference, speed);
            let (gain, run) = field.grow(&line, middle);
            if gain / speed as f32 > best.0 {
                best = (gain / speed as f32, Some((line, run)));
            }
        }
    }
    let (rough, run) = best.1?;
    let Timing { line, leeway } = timing::exact(comparison, &field.best, &rough, run.clone(), anchor);
    let (_, exact_run) = field.grow(&line, similarities.thumbnails_before(line.reference_at(anchor.query)));
    let (mut line, run) = if exact_run.is_empty() { (rough, run) } else { (line, exact_run) };
    let mut pairs: Vec<Pair> = similarities.pairs(&line, run).collect();
    let shared = ends::shared_part(comparison, &pairs);
    if shared.len() < pairs.len() {
        // The ends have pulled at the line.
        let thumbnails = pairs[shared.start].thumbnail..pairs[shared.end - 1].thumbnail + 1;
        line = timing::exact(
            comparison,
            &field.best,
            &line,
            thumbnails.clone(),
            &Anchor { doubt_seconds: 0.2, ..*anchor },
        )
        .line;
        pairs = similarities.pairs(&line, thumbnails).collect();
    }
    let values = pairs.iter().filter_map(|&pair| similarities.values[similarities.index(pair)]);
    let similarity = values.clone().sum::<f32>() / values.count().max(1) as f32;
    (!pairs.is_empty()).then_some(Alignment { line, leeway, pairs, similarity })
}

/// Normal speed first, then the others, `step` apart in their logarithm.
pub fn speeds(step: f64) -> Vec<f64> {
    let count = (FASTEST.ln() / step).ceil() as i32;
    let faster = (1..=count).map(|at| FASTEST.powf(f64::from(at) / f64::from(count)));
    [1.0].into_iter().chain(faster.flat_map(|speed| [speed, 1.0 / speed])).collect()
}

pub fn steps(span: Span, step: f64) -> impl Iterator<Item = f64> {
    (0..=(span.seconds() / step).ceil() as usize).map(move |at| span.start + at as f64 * step)
}

/// What each pair of thumbnail and frame adds to a run.
struct Field<'a> {
    of: &'a Similarities<'a>,
    gains: Vec<f32>,
    /// For each frame, its similarity with the thumbnail that fits it best.
    best: Vec<f32>,
}

impl<'a> Field<'a> {
    fn new(of: &'a Similarities<'a>, anchor: f64) -> Self {
        let rows = || of.values.chunks(of.frame_times.len());
        let mut best = vec![0.0f32; of.frame_times.len()];
        rows()
            .for_each(|row| best.iter_mut().zip(row).for_each(|(best, value)| *best = best.max(value.unwrap_or(0.0))));
        let near_anchor = best[of.frames_in(Span::at(anchor).widened(1.0))].iter().copied().fold(0.0, f32::max);
        let inside = (INSIDE_SHARE * near_anchor).clamp(INSIDE_BOUNDS.0, INSIDE_BOUNDS.1);
        let slacks: Vec<_> =
            of.frame_times.iter().map(|&time| of.frames_in(Span::at(time).widened(SLACK_SECONDS))).collect();
        let mut gains = Vec::with_capacity(of.values.len());
        for (row, detail) in rows().zip(&of.details) {
            // Where the reference is nearly empty, an overlay is all there is to see, and a mismatch means little.
            let worst = -inside * (detail / EMPTY_DETAIL).min(1.0).powi(2);
            gains.extend(row.iter().zip(&slacks).zip(&best).map(|((value, slack), best)| match *value {
                None => PLAIN_GAIN,
                Some(value) if value <= 0.0 => worst,
                Some(value) => {
                    let nearby = row[slack.clone()].iter().fold(value, |most, other| most.max(other.unwrap_or(0.0)));
                    (value.midpoint(nearby)
                        - inside
                        - BETTER_ELSEWHERE_COST * (best - nearby - BETTER_ELSEWHERE).max(0.0))
                    .max(worst)
                }
            }));
        }
        Self { of, gains, best }
    }

    /// The best run of thumbnails along a line, outward from just before thumbnail `middle`, and its gain.
    fn grow(&self, line: &Line, middle: usize) -> (f32, Range<usize>) {
        let (before, back) = self.reach(line, (0..middle).rev());
        let (after, ahead) = self.reach(line, middle..self.of.thumbnail_times.len());
        (before + after, middle - back..middle + ahead)
    }

    fn reach(&self, line: &Line, thumbnails: impl Iterator<Item = usize>) -> (f32, usize) {
        let patience = 1 + (BREAK_SECONDS * line.speed / seconds(INTERVAL_MS)) as usize;
        let (mut sum, mut best, mut misses) = (0.0, (0.0, 0), 0);
        for (count, pair) in (1..).zip(thumbnails.map_while(|thumbnail| self.of.pair(line, thumbnail))) {
            let gain = self.gains[self.of.index(pair)];
            sum += gain;
            misses = if gain > 0.0 { 0 } else { misses + usize::from(gain < -MISS) };
            if misses == patience {
                break;
            }
            if sum > best.0 {
                best = (sum, count);
            }
        }
        best
    }
}
