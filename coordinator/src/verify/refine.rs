//! Refines a transform on pixels, coarse to fine, by Gauss-Newton steps that serve several pairs of frames at once
//! (efficient second-order minimisation: Benhimane and Malis 2004).
//!
//! In a pan, a little later looks like a little to the left. So each step also solves for an error in the line's
//! moment and speed; otherwise the transform would settle on making up for them.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};
use nalgebra::{Matrix3, SMatrix, SVector};

use super::Transform;
use super::comparison::{Comparison, Overlay};
use super::pixels::{LANES, Lanes, Mask, Stack, box_sum, gradient_and_error};
use super::similarities::Pair;

/// Eight for the homography, row by row, then the line's moment and speed.
const UNKNOWNS: usize = 10;
/// Holds back what the pixels say little about, perspective most.
const DAMPING: [f32; UNKNOWNS] = [1e-4, 1e-4, 1e-4, 1e-4, 1e-4, 1e-4, 3e-4, 3e-4, 1e-4, 1e-4];
/// Gradients of noise make steps too short, so they are stretched by this much.
const OVERSTEP: f32 = 1.2;
/// A step that moves nothing further than this share of the long side is the last.
const SETTLED: f32 = 0.001;
/// The change in time is measured across this many frames on each side.
const FRAMES_APART: usize = 2;

/// Normalised stacks, a lane for each pair.
struct Stacks {
    wanted: Stack,
    warped: Stack,
    /// From earlier to later frames.
    change: Stack,
}

/// Takes one step for each radius in `blurs`.
pub fn refine(comparison: &Comparison, pairs: &[Pair], blurs: &[usize]) -> Transform {
    let Comparison { query, reference, first_frame, .. } = *comparison;
    let chosen: Vec<&Pair> = pairs.iter().step_by(pairs.len().div_ceil(LANES)).collect();
    let frames_at = |step: isize| {
        query.stack_of(
            chosen.iter().map(|pair| (first_frame + pair.frame).saturating_add_signed(step).min(query.times.len() - 1)),
        )
    };
    let (frames, thumbnails) = (frames_at(0), reference.stack_of(chosen.iter().map(|pair| pair.thumbnail)));
    let [mut change, earlier] =
        [1, -1].map(|sign| comparison.overlay.of_query(&frames_at(sign * FRAMES_APART as isize)));
    change.as_flattened_mut().iter_mut().zip(earlier.as_flattened()).for_each(|(later, earlier)| *later -= earlier);
    let phases: Lanes = std::array::from_fn(|lane| 2.0 * lane as f32 / chosen.len() as f32 - 1.0);

    let level = reeltrace_simd::best();
    let mut transform = comparison.transform;
    for &blur in blurs {
        let Some(overlay) = Overlay::new(query, reference, &transform) else { break };
        let soften = |stack: &[Lanes]| box_sum(level, stack, reference.size, blur);
        let stacks = Stacks {
            wanted: soften(&overlay.of_reference(&thumbnails)),
            warped: soften(&overlay.of_query(&frames)),
            change: soften(&change),
        };
        let Some(next) = step(level, &overlay.mask, &stacks, &phases).map(|step| transform.after(&step)) else { break };
        let is_settled = blur == 0 && next.distance(&transform) < SETTLED;
        transform = if next.is_plausible() { next } else { transform };
        if is_settled {
            break;
        }
    }
    transform
}

/// The small change, on the thumbnail's side, that brings `warped` nearer to `wanted`. `phases` tells for each lane
/// how late in the run it is, from -1 to 1.
fn step(level: Level, mask: &Mask, Stacks { wanted, warped, change }: &Stacks, phases: &Lanes) -> Option<Transform> {
    let size = mask.size;
    let trust = trust(level, mask, wanted, warped);
    // A row for each unknown. Its first ten lanes are the normal equations' matrix, and the next is their right side.
    let rows = dispatch!(level, simd => {
        let mut rows = [f32x16::splat(simd, 0.0); UNKNOWNS];
        let mut timing = [f32x16::splat(simd, 0.0); 2];
        let phases = f32x16::load_array_ref(simd, phases);
        for at in mask.inner_pixels() {
            let [gx, gy, error] = gradient_and_error(simd, wanted, warped, at, size.width);
            let change = f32x16::load_array_ref(simd, &change[at]);
            let [x, y] = size.position(at % size.width, at / size.width);
            let along = [[x, y, 1.0, 0.0, 0.0, 0.0, -x * x, -x * y], [0.0, 0.0, 0.0, x, y, 1.0, -x * y, -y * y]];
            for (gradient, own) in [gx, gy].into_iter().zip(along) {
                let gradient = gradient * trust[at];
                let (with_x, with_y) = ((gradient * gx).reduce_sum(), (gradient * gy).reduce_sum());
                let mut row = [0.0; LANES];
                (0..8).for_each(|at| row[at] = with_x * along[0][at] + with_y * along[1][at]);
                row[8] = (gradient * change).reduce_sum();
                row[9] = (gradient * change * phases).reduce_sum();
                row[UNKNOWNS] = (gradient * error).reduce_sum();
                for (sum, factor) in rows.iter_mut().zip(own) {
                    *sum = f32x16::load_array(simd, row).mul_add(factor, *sum);
                }
            }
            timing = [(change * change).mul_add(trust[at], timing[0]), (change * error).mul_add(trust[at], timing[1])];
        }
        let mut rows = rows.map(|row| row.to_array());
        for (row, weights) in [(8, f32x16::splat(simd, 1.0)), (9, phases)] {
            rows[row] = std::array::from_fn(|column| if column < 8 { rows[column][row] } else { 0.0 });
            rows[row][8] = (timing[0] * weights).reduce_sum();
            rows[row][9] = (timing[0] * weights * phases).reduce_sum();
            rows[row][UNKNOWNS] = (timing[1] * weights).reduce_sum();
        }
        rows
    });
    let mut normal = SMatrix::<f32, UNKNOWNS, UNKNOWNS>::from_fn(|row, column| rows[row][column]);
    let strength = normal[(2, 2)] + normal[(5, 5)];
    normal.set_diagonal(&(normal.diagonal() + SVector::from(DAMPING) * strength));
    let p = normal.cholesky()?.solve(&SVector::from(rows.map(|row| row[UNKNOWNS]))) * OVERSTEP / size.long_side();
    Some(Transform(Matrix3::new(1.0 + p[0], p[1], p[2], p[3], 1.0 + p[4], p[5], p[6], p[7], 1.0)))
}

/// For each pixel, how well the two sides agree around it. Where an overlay hides the copy, they do not.
fn trust(level: Level, mask: &Mask, wanted: &[Lanes], warped: &[Lanes]) -> Vec<f32> {
    let mut products = vec![[0.0; LANES]; wanted.len()];
    dispatch!(level, simd => for ((out, a), b) in products.iter_mut().zip(wanted).zip(warped) {
        let (a, b) = (f32x16::load_array_ref(simd, a), f32x16::load_array_ref(simd, b));
        (out[0], out[1]) = ((a * b).reduce_sum() * 2.0, a.mul_add(a, b * b).reduce_sum());
    });
    box_sum(level, &products, mask.size, 3)
        .iter()
        .map(|sums| 0.02 + (sums[0] / sums[1].max(1e-3)).clamp(0.0, 1.0).powi(2))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::verify::pixels::Size;

    #[test]
    fn a_step_finds_a_planted_shift_and_zoom_at_every_level() {
        let size = Size { width: 48, height: 30 };
        let planted = Transform(Matrix3::new(1.01, 0.0, 0.006, 0.0, 1.01, -0.004, 0.0, 0.0, 1.0));
        let waves = |transform: &Transform| -> Stack {
            let pixel = |(x, y)| {
                let [x, y] = transform.apply(size.position(x, y));
                std::array::from_fn(|lane| (19.0 * x + lane as f32).sin() + (23.0 * y - 2.0 * lane as f32).cos())
            };
            size.pixels().map(pixel).collect()
        };
        let (wanted, warped) = (waves(&planted), waves(&Transform::scaling(1.0, 1.0)));
        let stacks = Stacks { change: vec![[0.0; LANES]; wanted.len()], wanted, warped };
        for level in reeltrace_simd::all() {
            let mask = Mask::new(level, size, size.pixels().map(|(x, _)| (1..size.width - 1).contains(&x)));
            let found = step(level, &mask, &stacks, &[0.0; LANES]).unwrap();
            // It oversteps by a fifth.
            assert!(found.distance(&planted) < 0.3 * planted.distance(&Transform::scaling(1.0, 1.0)), "{:?}", found.0);
        }
    }
}
