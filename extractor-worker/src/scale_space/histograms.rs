//! A patch's directions and its cells (Lowe 2004, sections 5 and 6).

use std::f32::consts::TAU;

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, f32x16, i32x16};

use super::patch::{Patch, polar};
use super::pyramid::{LANES, vector_at};

pub const DIRECTION_BINS: usize = 36;
/// A further direction needs this share of the first one's weight.
const FURTHER_DIRECTION: f32 = 0.8;

/// Along either axis of a patch, and zero beyond it up to `WIDE`, which is whole vectors.
pub struct Windows<const WIDE: usize> {
    /// A Gaussian.
    pub direction: [f32; WIDE],
    /// For each of the four cells: its linear share of a sample, times a Gaussian of two cells.
    pub cells: [[f32; WIDE]; 4],
}

/// The offset of a row or column from the patch's centre, in samples.
pub fn offset(index: usize, side: usize) -> f32 {
    index as f32 - (side - 1) as f32 / 2.0
}

impl<const WIDE: usize> Windows<WIDE> {
    /// The last two are in samples.
    pub fn new(side: usize, direction_sigma: f32, cell_side: f32) -> Self {
        let along = |weight: &dyn Fn(f32) -> f32| {
            std::array::from_fn(|at| if at < side { weight(offset(at, side)) } else { 0.0 })
        };
        let share =
            |cell: usize, cells: f32| (1.0 - (cells + 1.5 - cell as f32).abs()).max(0.0) * (-cells * cells / 8.0).exp();
        Self {
            direction: along(&|offset| (-0.5 * (offset / direction_sigma).powi(2)).exp()),
            cells: std::array::from_fn(|cell| along(&|offset| share(cell, offset / cell_side))),
        }
    }

    #[inline(always)]
    pub fn directions<S: Simd, const SIDE: usize, const SAMPLES: usize>(
        &self,
        simd: S,
        patch: &Patch<SIDE, SAMPLES>,
    ) -> [f32; DIRECTION_BINS] {
        // Neighbours mostly share a bin; separate histograms keep their additions from waiting for each other.
        let mut histograms = [[0.0f32; 64]; 4];
        for row in 0..SIDE {
            for column in (0..WIDE).step_by(LANES) {
                let (magnitudes, turns) = polar(patch.differences(simd, row, column));
                let weights = (magnitudes * vector_at(simd, &self.direction, column) * self.direction[row]).to_array();
                let bins = turns.mul_add(DIRECTION_BINS as f32, 0.5).to_int::<i32x16<_>>().to_array();
                for lane in 0..LANES {
                    histograms[lane % 4][bins[lane] as usize % 64] += weights[lane];
                }
            }
        }
        let total = |bin: usize| histograms.iter().map(|histogram| histogram[bin]).sum::<f32>();
        let mut histogram: [f32; DIRECTION_BINS] = std::array::from_fn(total);
        histogram[0] += total(DIRECTION_BINS);
        histogram
    }

    /// 4×4 cells, row by row, of 8 directions.
    #[inline(always)]
    pub fn cells<S: Simd, const SIDE: usize, const SAMPLES: usize>(
        &self,
        simd: S,
        patch: &Patch<SIDE, SAMPLES>,
    ) -> [f32; 128] {
        let zero = f32x16::splat(simd, 0.0);
        // Pool down the columns first, for each row of cells and each direction.
        let mut columns = [[[0.0; 8]; WIDE]; 4];
        for first in (0..WIDE).step_by(LANES) {
            let mut gradients = [(zero, zero); SIDE];
            for (row, gradient) in gradients.iter_mut().enumerate() {
                let (magnitudes, turns) = polar(patch.differences(simd, row, first));
                *gradient = (magnitudes, turns * 8.0);
            }
            for direction in 0..8 {
                let mut sums = [zero; 4];
                for (row, &(magnitudes, directions)) in gradients.iter().enumerate() {
                    let share = share_of((directions - direction as f32).abs()) * magnitudes;
                    for (sum, window) in sums.iter_mut().zip(&self.cells) {
                        *sum = share.mul_add(window[row], *sum);
                    }
                }
                for (columns, sum) in columns.iter_mut().zip(sums) {
                    columns[first..]
                        .iter_mut()
                        .zip(sum.to_array())
                        .for_each(|(column, value)| column[direction] = value);
                }
            }
        }
        let mut histograms = [0.0; 128];
        for (cell, histogram) in histograms.as_chunks_mut().0.iter_mut().enumerate() {
            let mut sum = f32x8::splat(simd, 0.0);
            for (column, &weight) in columns[cell / 4].iter().zip(&self.cells[cell % 4]) {
                sum = f32x8::load_array_ref(simd, column).mul_add(weight, sum);
            }
            sum.store_array(histogram);
        }
        histograms
    }
}

/// What one of 8 directions gets of a gradient that is this many of them away, around the circle.
#[inline(always)]
pub fn share_of<S: Simd>(apart: f32x16<S>) -> f32x16<S> {
    (-apart + 1.0).max(apart - 7.0).max(0.0)
}

/// The up to `N` main directions of a histogram, in radians.
pub fn peaks<const N: usize>(raw: [f32; DIRECTION_BINS]) -> impl Iterator<Item = f32> {
    const BINS: usize = DIRECTION_BINS;
    let wrapped: [f32; BINS + 6] = std::array::from_fn(|at| raw[(at + BINS - 3) % BINS]);
    let smooth: [f32; BINS + 2] = std::array::from_fn(|at| {
        wrapped[at] + wrapped[at + 4] + 4.0 * (wrapped[at + 1] + wrapped[at + 3]) + 6.0 * wrapped[at + 2]
    });
    let mut peaks = [(0.0, 0.0); N];
    for (bin, near) in smooth.windows(3).enumerate() {
        let [before, weight, after] = [near[0], near[1], near[2]];
        if weight > before && weight >= after && weight > peaks[N - 1].0 {
            let between = super::summit([before, weight, after]);
            let rank = peaks.partition_point(|peak| peak.0 >= weight);
            peaks[rank..].rotate_right(1);
            peaks[rank] = (weight, (bin as f32 + between) * TAU / BINS as f32);
        }
    }
    peaks.into_iter().filter(move |peak| peak.0 > FURTHER_DIRECTION * peaks[0].0).map(|(_, angle)| angle)
}
