//! The exact moment and speed of a run.
//!
//! The sum of similarities that found the run cannot tell them. In calm footage every moment is alike, and the sum
//! favours whichever line squeezes in one more thumbnail. So lines are compared here on the same frames, by two means:
//! how alike the pictures are, and how well what moves in them is correlated.

use std::ops::Range;

use reeltrace_proto::Span;

use super::comparison::Comparison;
use super::line::{Anchor, FASTEST, Line, STEP_SECONDS, speeds, steps};
use super::similarities::Similarities;

/// What the correlation of motion counts for, beside the similarity of pictures.
const MOTION_WEIGHT: f32 = 0.3;
/// A shorter video has three thumbnails at most. A line then gains correlation by pairing them with the frames that
/// differ most, right or not.
const SHORTEST_FOR_MOTION: f64 = 1.2;
/// Lines are compared this far beyond the run's outer pairs, unless that multiplies the frames' variance by so much.
const SLACK_SECONDS: f64 = 0.07;
const CUT_TIMES_VARIANCE: f32 = 8.0;
/// What it costs when the reference has no thumbnails for the whole of the run.
const UNCOVERED_COST: f32 = 0.6;
/// Normal speed wins unless its cost is more than this many times another's, plus the margin.
const NORMAL_SPEED_FAVOUR: f32 = 1.2;
const NORMAL_SPEED_MARGIN: f32 = 0.01;

/// Motion that correlates less than this does not single out one moment.
const TELLING_CORRELATION: f32 = 0.45;
/// Then all moments around that cost at most this much more are as good.
const AS_GOOD: f32 = 0.06;

pub struct Timing {
    pub line: Line,
    /// Where nothing moves: by how much the line could be earlier (start) or later (end) in the reference.
    pub leeway: Span,
}

/// `best` holds each frame's best similarity.
pub fn exact(comparison: &Comparison, best: &[f32], rough: &Line, run: Range<usize>, anchor: &Anchor) -> Timing {
    let Anchor { doubt_seconds, any_speed, .. } = *anchor;
    let costs = Costs::new(comparison, best, rough, run);
    let middle = costs.span.middle();
    let cheapest = |speeds: &[f64], around: &Line, seconds: f64, step: f64| {
        let moments = steps(Span::at(around.reference_at(middle)).widened(seconds), step);
        let lines = moments.flat_map(|at| speeds.iter().map(move |&speed| Line::through(middle, at, speed)));
        let cost = |line: &Line| {
            costs.of(line) + 1e-5 * (line.reference_at(middle) - around.reference_at(middle)).abs() as f32
        };
        lines.map(|line| (cost(&line), line)).min_by(|a, b| a.0.total_cmp(&b.0)).expect("there are speeds")
    };
    let polished = |speeds: &[f64], line: &Line| cheapest(speeds, line, STEP_SECONDS, 0.01);
    let normal = polished(&[1.0], &cheapest(&[1.0], rough, doubt_seconds, STEP_SECONDS).1);
    let is_telling = |line: &Line| costs.terms(line).1 >= TELLING_CORRELATION;
    let at_any_speed = || {
        let step = 0.25 / costs.span.seconds().max(2.0);
        let (coarse_cost, coarse) = cheapest(&speeds(step), rough, doubt_seconds.min(3.0), 2.0 * STEP_SECONDS);
        let mut any = if coarse_cost < costs.of(rough) { (coarse_cost, coarse) } else { (costs.of(rough), *rough) };
        for step in [step / 3.0, step / 12.0] {
            let speed = |at: i32| (any.1.speed * (f64::from(at) * step).exp()).clamp(0.98 / FASTEST, 1.02 * FASTEST);
            any = polished(&[0, -1, 1, -2, 2, -3, 3].map(speed), &any.1);
        }
        any
    };
    let is_clearly_better = |any: &(f32, Line)| normal.0 > NORMAL_SPEED_FAVOUR * any.0 + NORMAL_SPEED_MARGIN;
    // Without motion, only a reference that is too short for normal speed speaks for another.
    let has_reason = |any: &(f32, Line)| is_telling(&any.1) || normal.0 > any.0 + AS_GOOD;
    let (cost, line) = any_speed.then(at_any_speed).filter(is_clearly_better).filter(has_reason).unwrap_or(normal);
    let reach = |direction: f64| {
        let moved = |&shift: &f64| Line::through(middle, line.reference_at(middle) + shift, line.speed);
        let shifts = (1..).map(|step| direction * f64::from(step) * 0.2);
        shifts
            .take_while(|shift| costs.of(&moved(shift)) <= cost + AS_GOOD && shift.abs() < 100.0)
            .last()
            .unwrap_or(0.0)
    };
    Timing {
        line,
        leeway: if is_telling(&line) { Span::default() } else { Span { start: reach(-1.0), end: reach(1.0) } },
    }
}

/// The span to compare lines on, and the variance of its frames. Where next to nothing moves, one frame from beyond a
/// cut would be all the motion that there is, and any thumbnail that has drifted would correlate with it.
fn without_cuts(comparison: &Comparison, paired: Span) -> (Span, f32) {
    let measured = |span| (span, comparison.frame_variance(comparison.similarities.frames_in(span)));
    let wide = measured(paired.widened(SLACK_SECONDS));
    let narrow = (paired.seconds() > SHORTEST_FOR_MOTION).then(|| measured(paired.widened(-SLACK_SECONDS)));
    narrow.filter(|narrow| wide.1 > CUT_TIMES_VARIANCE * narrow.1).unwrap_or(wide)
}

struct Costs<'a> {
    of: &'a Similarities<'a>,
    /// Of the query.
    span: Span,
    shows_motion: bool,
    /// For each frame, what the true line would reach near it.
    ceilings: Vec<f32>,
    /// Each thumbnail's mean product with the span's frames, and each frame's with the run's thumbnails, less the
    /// mean of all. Taking both from a product leaves that of what moves.
    row_means: Vec<f32>,
    column_means: Vec<f32>,
    frame_variance: f32,
    /// Running sums of the thumbnails' products with each other: over squares from the corner, and down the diagonal.
    square_sums: Vec<f64>,
    diagonal_sums: Vec<f64>,
}

impl<'a> Costs<'a> {
    fn new(comparison: &'a Comparison, best: &[f32], rough: &Line, run: Range<usize>) -> Self {
        let of = &comparison.similarities;
        let at = |thumbnail: usize| rough.query_at(of.thumbnail_times[thumbnail]);
        let (span, frame_variance) = without_cuts(comparison, Span { start: at(run.start), end: at(run.end - 1) });
        let frames = of.frames_in(span);
        let rows = || of.products.chunks(of.frame_times.len());
        let mean = |values: &[f32]| values.iter().sum::<f32>() / values.len().max(1) as f32;
        let row_means: Vec<f32> = rows().map(|row| mean(&row[frames.clone()])).collect();
        let mut column_means = vec![-mean(&row_means[run.clone()]); of.frame_times.len()];
        for row in rows().take(run.end).skip(run.start) {
            column_means.iter_mut().zip(row).for_each(|(mean, product)| *mean += product / run.len() as f32);
        }

        let count = of.thumbnail_times.len();
        let (mut square_sums, mut diagonal_sums) = (vec![0.0; count + 1], vec![0.0]);
        for (index, row) in comparison.thumbnail_products().chunks(count).enumerate() {
            diagonal_sums.push(diagonal_sums[index] + f64::from(row[index]));
            square_sums.push(0.0);
            let mut sum = 0.0;
            for &product in row {
                sum += f64::from(product);
                square_sums.push(square_sums[square_sums.len() - count - 1] + sum);
            }
        }
        let ceiling = |&time: &f64| best[of.frames_in(Span::at(time).widened(0.4))].iter().copied().fold(0.0, f32::max);
        let ceilings = of.frame_times.iter().map(ceiling).collect();
        Self {
            of,
            span,
            shows_motion: comparison.reference.end.min(comparison.query.window().seconds()) > SHORTEST_FOR_MOTION,
            ceilings,
            row_means,
            column_means,
            frame_variance,
            square_sums,
            diagonal_sums,
        }
    }

    fn of(&self, line: &Line) -> f32 {
        let (shortfall, correlation) = self.terms(line);
        shortfall + MOTION_WEIGHT * (1.0 - if self.shows_motion { correlation } else { 0.0 })
    }

    /// How far the line's pictures fall short of the best possible, and how well their motion correlates.
    fn terms(&self, line: &Line) -> (f32, f32) {
        let wanted = Span { start: line.reference_at(self.span.start), end: line.reference_at(self.span.end) };
        let thumbnails = self.of.thumbnails_before(wanted.start)..self.of.thumbnails_before(wanted.end);
        let (mut shortfall, mut covariance, mut count) = (0.0, 0.0, 0.0);
        for pair in self.of.pairs(line, thumbnails.clone()) {
            let index = self.of.index(pair);
            shortfall += self.of.values[index].map_or(0.0, |value| self.ceilings[pair.frame] - value);
            covariance += self.of.products[index] - self.row_means[pair.thumbnail] - self.column_means[pair.frame];
            count += 1.0;
        }
        if count == 0.0 {
            return (1e6, 0.0);
        }
        let correlation = covariance / count / (self.thumbnail_variance(thumbnails) * self.frame_variance + 1.0).sqrt();
        let times = self.of.thumbnail_times;
        let covered =
            Span { start: times[0] - 0.1, end: times[times.len() - 1] + 0.4 }.overlap(&wanted) / wanted.seconds();
        (shortfall / count + UNCOVERED_COST * (1.0 - covered as f32), correlation.min(1.0))
    }

    fn thumbnail_variance(&self, Range { start, end }: Range<usize>) -> f32 {
        let corner = |row: usize, column: usize| self.square_sums[row * self.diagonal_sums.len() + column];
        let square = corner(end, end) - 2.0 * corner(start, end) + corner(start, start);
        let count = (end - start) as f64;
        ((self.diagonal_sums[end] - self.diagonal_sums[start]) / count - square / (count * count)).max(0.0) as f32
    }
}
