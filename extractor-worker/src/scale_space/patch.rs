//! The gradients of a small, turned square around a blob.

use std::f32::consts::{FRAC_PI_2, PI};

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16};

use super::pyramid::{LANES, Plane, vector_at};

/// `SIDE` gradients along each side, from `SAMPLES` samples: see [`samples`].
pub struct Patch<const SIDE: usize, const SAMPLES: usize>([f32; SAMPLES]);

/// With a rim for taking differences, in whole vectors.
pub const fn samples(side: usize) -> usize {
    ((side + 2) * (side + 2)).next_multiple_of(LANES)
}

/// The steps along a row and down a column of a patch with this spacing and direction.
pub fn steps(spacing: f32, angle: f32) -> [[f32; 2]; 2] {
    let (sin, cos) = angle.sin_cos();
    [[spacing * cos, spacing * sin], [-spacing * sin, spacing * cos]]
}

impl<const SIDE: usize, const SAMPLES: usize> Patch<SIDE, SAMPLES> {
    const RIMMED: usize = SIDE + 2;

    const fn offsets(divisor: usize) -> [f32; SAMPLES] {
        let (mut offsets, mut index) = ([0.0; SAMPLES], 0);
        while index < SAMPLES {
            offsets[index] = (index / divisor % Self::RIMMED) as f32 - (Self::RIMMED - 1) as f32 / 2.0;
            index += 1;
        }
        offsets
    }

    /// Samples bilinearly, by [`steps`]. Outside the plane, its edge repeats.
    #[inline(always)]
    pub fn sample<S: Simd>(simd: S, plane: &Plane, centre: [f32; 2], [right_step, down_step]: [[f32; 2]; 2]) -> Self {
        let (columns, rows) = const { &(Self::offsets(1), Self::offsets(Self::RIMMED)) };
        let stride = plane.stride;
        let (right, bottom) = (plane.width as f32 - 1.001, plane.height as f32 - 1.001);
        let mut fractions = [[0.0; SAMPLES]; 2];
        let mut indices = [0; SAMPLES];
        for at in (0..SAMPLES).step_by(LANES) {
            let (along, across) = (vector_at(simd, columns, at), vector_at(simd, rows, at));
            let x = along.mul_add(right_step[0], across.mul_add(down_step[0], centre[0])).max(0.0).min(right);
            let y = along.mul_add(right_step[1], across.mul_add(down_step[1], centre[1])).max(0.0).min(bottom);
            let (column, row) = (x.floor(), y.floor());
            (x - column).store_slice(&mut fractions[0][at..at + LANES]);
            (y - row).store_slice(&mut fractions[1][at..at + LANES]);
            row.mul_add(stride as f32, column).to_int::<i32x16<S>>().store_slice(&mut indices[at..at + LANES]);
        }
        let mut pairs = [[[0.0; 2]; SAMPLES]; 2];
        let (upper, lower) = (&plane.values[..plane.values.len() - stride], &plane.values[stride..]);
        for (at, &index) in indices.iter().enumerate() {
            let index = index as u32 as usize;
            pairs[0][at].copy_from_slice(&upper[index..index + 2]);
            pairs[1][at].copy_from_slice(&lower[index..index + 2]);
        }
        let (upper, lower) = (pairs[0].as_flattened(), pairs[1].as_flattened());
        let mut samples = [0.0; SAMPLES];
        for at in (0..SAMPLES).step_by(LANES) {
            let (a, b) = vector_at(simd, upper, 2 * at).deinterleave(vector_at(simd, upper, 2 * at + LANES));
            let (c, d) = vector_at(simd, lower, 2 * at).deinterleave(vector_at(simd, lower, 2 * at + LANES));
            let (x, y) = (vector_at(simd, &fractions[0], at), vector_at(simd, &fractions[1], at));
            let (top, bottom) = ((b - a).mul_add(x, a), (d - c).mul_add(x, c));
            (bottom - top).mul_add(y, top).store_slice(&mut samples[at..at + LANES]);
        }
        Self(samples)
    }

    /// Row by row, with the rim.
    pub fn rows(&self) -> impl Iterator<Item = &[f32]> {
        (0..Self::RIMMED).map(|row| &self.0[row * Self::RIMMED..][..Self::RIMMED])
    }

    /// The central differences of one row, from a column on. Lanes beyond the side hold nothing of use.
    #[inline(always)]
    pub fn differences<S: Simd>(&self, simd: S, row: usize, column: usize) -> [f32x16<S>; 2] {
        differences(simd, &self.0, (row + 1) * Self::RIMMED + 1 + column, Self::RIMMED)
    }
}

#[inline(always)]
pub fn differences<S: Simd>(simd: S, values: &[f32], at: usize, stride: usize) -> [f32x16<S>; 2] {
    [
        vector_at(simd, values, at + 1) - vector_at(simd, values, at - 1),
        vector_at(simd, values, at + stride) - vector_at(simd, values, at - stride),
    ]
}

/// Gradients' magnitudes, and their directions in turns, from 0 to 1.
#[inline(always)]
pub fn polar<S: Simd>([dx, dy]: [f32x16<S>; 2]) -> (f32x16<S>, f32x16<S>) {
    (dx.mul_add(dx, dy * dy).sqrt(), atan2(dy, dx) * (0.5 / PI))
}

/// From 0 to 2π, within 0.001 radians: an odd polynomial on the first octant, reflected into the others.
#[inline(always)]
fn atan2<S: Simd>(y: f32x16<S>, x: f32x16<S>) -> f32x16<S> {
    let ratio = x.abs().min(y.abs()) / x.abs().max(y.abs()).max(1e-20);
    let square = ratio * ratio;
    let angle = square.mul_add(0.079_331, -0.288_679).mul_add(square, 0.995_354) * ratio;
    let angle = y.abs().simd_gt(x.abs()).select(-angle + FRAC_PI_2, angle);
    let angle = x.simd_lt(0.0).select(-angle + PI, angle);
    y.simd_lt(0.0).select(-angle + 2.0 * PI, angle)
}
