//! Finds the moment of a query that is one picture. In a pan, every moment nearby fits it nearly as well as the true
//! one, each under its own transform, so the transform has to be carried along from thumbnail to thumbnail.

use super::comparison::Comparison;
use super::refine::refine;
use super::similarities::Pair;
use super::{Clip, Transform};

const STEPS_EACH_WAY: usize = 6;
/// In shares of the long side. A fast pan moves this far between a described frame and the nearest thumbnail, which
/// is too far for refining on fine texture.
const SHIFTS: [f32; 5] = [-0.08, -0.04, 0.0, 0.04, 0.08];
/// Where nothing but the camera moves, only this tells the true moment: the others show less of the picture.
const COVERAGE_POWER: f32 = 0.25;

/// The time of the thumbnail near `time` that fits best, and its transform, from any of these beginnings.
pub fn best_moment(query: &Clip, reference: &Clip, time: f64, transforms: &[Transform]) -> Option<(f64, Transform)> {
    let compare = |transform| Comparison::new(query, query.span(), reference, transform);
    let fit = |last: &mut Transform, thumbnail: usize| {
        let pair = Pair { thumbnail, frame: 0 };
        *last = refine(&compare(*last)?, &[pair], &[3, 2, 2, 1, 0]);
        let Comparison { similarities, overlay, .. } = compare(*last)?;
        let worth = similarities.values[similarities.index(pair)]? * overlay.coverage.min(1.0).powf(COVERAGE_POWER);
        Some((worth, reference.times[thumbnail], *last))
    };
    let middle = reference.times.partition_point(|&other| other < time - 0.1);
    let shifted = transforms.last().into_iter().flat_map(|transform| {
        let [x, y] = transform.apply([0.0; 2]);
        SHIFTS.into_iter().flat_map(move |dx| SHIFTS.map(|dy| transform.shifted_to([x + dx, y + dy])))
    });
    let beginnings: Vec<Transform> = transforms.iter().copied().chain(shifted).collect();
    let best = |a: &(f32, f64, Transform), b: &(f32, f64, Transform)| a.0.total_cmp(&b.0);
    let walk = |thumbnails: Vec<usize>| {
        let (&nearest, further) = thumbnails.split_first()?;
        let first = beginnings.iter().copied().filter_map(|mut it| fit(&mut it, nearest)).max_by(best)?;
        further.iter().copied().scan(first.2, fit).chain([first]).max_by(best)
    };
    let earlier = walk((0..middle).rev().take(STEPS_EACH_WAY).collect());
    let later = walk((middle..reference.times.len()).take(1 + STEPS_EACH_WAY).collect());
    earlier.into_iter().chain(later).max_by(best).map(|(_, time, transform)| (time, transform))
}
