//! Blobs: extrema of the difference of Gaussians (Lowe 2004, sections 3 and 4).

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};
use nalgebra::{Matrix3, Vector3};

use crate::scale_space::blobs::Blob;
use crate::scale_space::pyramid::{LANES, LEVELS, Octave, Plane, Pyramid};

/// In grey levels. Far below Lowe's, so that dark footage has points too; ranking drops them where there are better.
pub const MIN_RESPONSE: f32 = 0.15;
/// The largest ratio of principal curvatures. A longer blob is an edge, along which it could slide.
const MAX_ELONGATION: f32 = 10.0;
pub const BORDER: usize = 3;

pub fn blobs(level: Level, pyramid: &Pyramid) -> Vec<Blob> {
    let mut blobs = Vec::new();
    for (number, octave) in pyramid.octaves.iter().enumerate() {
        blobs.extend(extrema(level, octave).into_iter().filter_map(|at| refine(octave, number, at)));
    }
    blobs
}

/// The (level, x, y) of each difference that is not exceeded, in its own direction, by any of its 26 neighbours.
pub fn extrema(level: Level, octave: &Octave) -> Vec<[usize; 3]> {
    dispatch!(level, simd => find_extrema(simd, octave))
}

#[inline(always)]
fn find_extrema<S: Simd>(simd: S, octave: &Octave) -> Vec<[usize; 3]> {
    let Plane { width, height, stride, .. } = octave[0];
    let vectors = width.div_ceil(LANES);
    // For each vector of a row that has any extremum: its position, and a bit for each lane of each level.
    let mut marks = vec![(0, 0u64); vectors + 1];
    let mut found = Vec::new();
    for y in BORDER..height - BORDER {
        let rows = octave
            .each_ref()
            .map(|plane| [y - 1, y, y + 1].map(|y| &plane.values[y * stride..].as_chunks::<LANES>().0[..vectors + 1]));
        let (mut here, mut count) = (Column::at(simd, &rows, 0), 0);
        let mut before = here;
        for at in 0..vectors {
            let (after, mut lanes) = (Column::at(simd, &rows, at + 1), 0);
            for level in 0..LEVELS {
                let [high, low] = [here.highest[level], here.lowest[level]];
                let high = high.max(before.highest[level].slide::<15>(high)).max(high.slide::<1>(after.highest[level]));
                let low = low.min(before.lowest[level].slide::<15>(low)).min(low.slide::<1>(after.lowest[level]));
                let value = here.values[level];
                let is_extreme = value.simd_ge(high.max(MIN_RESPONSE)) | value.simd_le(low.min(-MIN_RESPONSE));
                lanes |= is_extreme.to_bitmask() << (LANES * level);
            }
            // Which vectors have one is hard to foresee.
            marks[count] = (at * LANES, lanes);
            count += usize::from(lanes != 0);
            (before, here) = (here, after);
        }
        for &(first, mut lanes) in &marks[..count] {
            while lanes != 0 {
                let lane = lanes.trailing_zeros() as usize;
                let x = first + lane % LANES;
                if (BORDER..width - BORDER).contains(&x) {
                    found.push([1 + lane / LANES, x, y]);
                }
                lanes &= lanes - 1;
            }
        }
    }
    found
}

/// For each level that is searched: a vector of differences, and the extremes of the rows and levels around it.
#[derive(Clone, Copy)]
struct Column<S: Simd> {
    values: [f32x16<S>; LEVELS],
    highest: [f32x16<S>; LEVELS],
    lowest: [f32x16<S>; LEVELS],
}

impl<S: Simd> Column<S> {
    #[inline(always)]
    fn at(simd: S, rows: &[[&[[f32; LANES]]; 3]; LEVELS + 3], at: usize) -> Self {
        let zero = f32x16::splat(simd, 0.0);
        let [mut values, mut highest, mut lowest] = [[zero; LEVELS + 2]; 3];
        for level in 0..LEVELS + 2 {
            let mut three = [zero; 3];
            for (row, difference) in three.iter_mut().enumerate() {
                let [sharp, soft] = [&rows[level][row][at], &rows[level + 1][row][at]];
                *difference = f32x16::load_array_ref(simd, soft) - f32x16::load_array_ref(simd, sharp);
            }
            let [above, here, below] = three;
            (values[level], highest[level], lowest[level]) =
                (here, above.max(here).max(below), above.min(here).min(below));
        }
        let mut column = Self { values: [zero; LEVELS], highest: [zero; LEVELS], lowest: [zero; LEVELS] };
        for level in 0..LEVELS {
            column.values[level] = values[level + 1];
            column.highest[level] = highest[level].max(highest[level + 1]).max(highest[level + 2]);
            column.lowest[level] = lowest[level].min(lowest[level + 1]).min(lowest[level + 2]);
        }
        column
    }
}

/// Places an extremum between samples by one Newton step, or rejects it as an edge.
fn refine(octave: &Octave, number: usize, [level, x, y]: [usize; 3]) -> Option<Blob> {
    let stride = octave[0].stride as isize;
    let at = |dl: isize, dx: isize, dy: isize| {
        let index = (y as isize + dy) * stride + x as isize + dx;
        let level = level.wrapping_add_signed(dl);
        octave[level + 1].values[index as usize] - octave[level].values[index as usize]
    };
    let centre = at(0, 0, 0);
    let xx = at(0, 1, 0) + at(0, -1, 0) - 2.0 * centre;
    let yy = at(0, 0, 1) + at(0, 0, -1) - 2.0 * centre;
    let xy = (at(0, 1, 1) - at(0, -1, 1) - at(0, 1, -1) + at(0, -1, -1)) / 4.0;
    if (xx + yy).powi(2) * MAX_ELONGATION >= (MAX_ELONGATION + 1.0).powi(2) * (xx * yy - xy * xy) {
        return None;
    }
    let ll = at(1, 0, 0) + at(-1, 0, 0) - 2.0 * centre;
    let xl = (at(1, 1, 0) - at(1, -1, 0) - at(-1, 1, 0) + at(-1, -1, 0)) / 4.0;
    let yl = (at(1, 0, 1) - at(1, 0, -1) - at(-1, 0, 1) + at(-1, 0, -1)) / 4.0;
    let slope = Vector3::new(at(0, 1, 0) - at(0, -1, 0), at(0, 0, 1) - at(0, 0, -1), at(1, 0, 0) - at(-1, 0, 0)) / 2.0;
    let step = -Matrix3::new(xx, xy, xl, xy, yy, yl, xl, yl, ll).try_inverse()? * slope;
    (step.amax() < 1.5).then(|| Blob {
        octave: number,
        level: level as f32 + step.z.clamp(-1.0, 1.0),
        x: x as f32 + step.x,
        y: y as f32 + step.y,
        response: (centre + slope.dot(&step) / 2.0).abs(),
    })
}
