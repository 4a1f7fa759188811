//! Drops the ends of a run in which the pictures are alike but their motion is not: the same studio after a shared
//! intro, or the same scene after a cut. The run's score would hide that, because the rest outweighs them.

use std::ops::Range;

use super::comparison::Comparison;
use super::similarities::Pair;

/// Changes from one thumbnail to the next, as shares of their energy: below the first is noise, above the second a cut.
const VISIBLE_CHANGE: f32 = 0.02;
const CUT_CHANGE: f32 = 0.5;
/// No step counts for more than this change, so that cuts do not outweigh all else.
const HEAVIEST_CHANGE: f32 = 0.1;
/// The middle of a run must show this share of the reference's change for its ends to be judged by motion at all.
const FOLLOWS: f32 = 0.6;
/// An end is dropped if it shows less than this share, not counting the step that leads into it.
const IGNORES: f32 = 0.15;
/// The step across the edge has one foot in the copy, so it shows about half.
const INSIDE: f32 = 0.55;

#[derive(Clone, Copy)]
struct Step {
    change: f32,
    /// How much of the change the query shows.
    followed: f32,
}

/// Which of a run's pairs are left.
pub fn shared_part(comparison: &Comparison, pairs: &[Pair]) -> Range<usize> {
    let (similarities, own) = (&comparison.similarities, comparison.thumbnail_products());
    let step = |two: &[Pair]| {
        let own = |a: usize, b: usize| own[two[a].thumbnail * similarities.thumbnail_times.len() + two[b].thumbnail];
        let across = |a: usize, b: usize| {
            similarities.products[similarities.index(Pair { thumbnail: two[a].thumbnail, frame: two[b].frame })]
        };
        let (energy, change) = (own(0, 0) + own(1, 1), own(0, 0) + own(1, 1) - 2.0 * own(0, 1));
        let followed = (across(0, 0) + across(1, 1) - across(0, 1) - across(1, 0)) / change.max(1.0);
        Step { change: change / energy.max(1.0), followed: followed.clamp(-1.0, 1.0) }
    };
    let steps: Vec<Step> = pairs.windows(2).map(step).collect();
    let middle = best_followed(&steps);
    if middle.len() < 3 || followed(&steps[middle.clone()]) < FOLLOWS {
        return 0..pairs.len();
    }
    let is_unshared = |end: &[Step]| {
        !end.is_empty()
            && end.iter().map(weight).sum::<f32>() >= VISIBLE_CHANGE * (end.len() + 1) as f32
            && followed(end) < IGNORES
    };
    // A cut into an unshared scene is followed, but leads to a picture that belongs to that scene.
    let cut_at = |step: usize| usize::from(steps[step].change > CUT_CHANGE);
    let (before, after) = (&steps[..middle.start.saturating_sub(1)], &steps[(middle.end + 1).min(steps.len())..]);
    let start = if is_unshared(before) || middle.start == 1 {
        middle.start + cut_at(middle.start) * before.len().min(1)
    } else {
        0
    };
    let is_last = middle.end + 1 == steps.len();
    let end = if is_unshared(after) || is_last {
        middle.end - cut_at(middle.end - 1) * after.len().min(1)
    } else {
        steps.len()
    };
    start..end + 1
}

fn weight(step: &Step) -> f32 {
    step.change.min(HEAVIEST_CHANGE)
}

fn followed(steps: &[Step]) -> f32 {
    steps.iter().map(|step| weight(step) * step.followed).sum::<f32>() / steps.iter().map(weight).sum::<f32>().max(1e-6)
}

/// Kadane's maximum subarray, on how much better than [`INSIDE`] each step is followed.
fn best_followed(steps: &[Step]) -> Range<usize> {
    let (mut best, mut current) = ((0.0, 0..0), (0.0, 0));
    for (at, step) in steps.iter().enumerate() {
        if current.0 < 0.0 {
            current = (0.0, at);
        }
        current.0 += weight(step) * (step.followed - INSIDE);
        if current.0 >= best.0 {
            best = (current.0, current.1..at + 1);
        }
    }
    best.1
}
