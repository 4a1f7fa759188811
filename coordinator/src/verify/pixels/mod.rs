//! The kernels of verification. They work on stacks: sixteen pictures interleaved pixel by pixel, so that one vector
//! instruction does to all of them what would be done to one, whatever the geometry.

mod contrast;
mod shift;
#[cfg(test)]
mod tests;
mod warp;

pub use contrast::{Mask, box_sum};
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16, u8x16};
pub use shift::{MAX_SHIFT, Shifts, shift_step, shifted};
pub use warp::Warp;

pub const LANES: usize = 16;

pub type Lanes = [f32; LANES];
pub type Stack = Vec<Lanes>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Size {
    pub width: usize,
    pub height: usize,
}

impl Size {
    pub fn long_side(self) -> f32 {
        self.width.max(self.height) as f32
    }

    pub fn pixels(self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.height).flat_map(move |y| (0..self.width).map(move |x| (x, y)))
    }

    /// A pixel's centre, in units of the long side from the picture's centre.
    #[inline(always)]
    pub fn position(self, x: usize, y: usize) -> [f32; 2] {
        [(x, self.width), (y, self.height)].map(|(at, side)| (at as f32 + 0.5 - side as f32 / 2.0) / self.long_side())
    }
}

/// Makes a stack of one to sixteen pictures of one size.
pub fn interleave(level: Level, pictures: &[&[u8]]) -> Vec<[u8; LANES]> {
    let mut stack = vec![[0; LANES]; pictures[0].len()];
    let (squares, rest) = stack.as_chunks_mut::<LANES>();
    dispatch!(level, simd => for (at, square) in squares.iter_mut().enumerate() {
        let mut rows = [u8x16::splat(simd, 0); LANES];
        for (row, picture) in rows.iter_mut().zip(pictures) {
            *row = u8x16::from_slice(simd, &picture[at * LANES..][..LANES]);
        }
        // Four perfect shuffles transpose sixteen rows.
        for _ in 0..4 {
            let before = rows;
            for row in 0..LANES / 2 {
                (rows[2 * row], rows[2 * row + 1]) = before[row].interleave(before[row + LANES / 2]);
            }
        }
        for (out, row) in square.iter_mut().zip(rows) {
            row.store_array(out);
        }
    });
    for (at, lanes) in (squares.len() * LANES..).zip(rest) {
        lanes.iter_mut().zip(pictures).for_each(|(lane, picture)| *lane = picture[at]);
    }
    stack
}

pub fn to_floats(level: Level, stack: &[[u8; LANES]]) -> Stack {
    let mut floats = vec![[0.0; LANES]; stack.len()];
    dispatch!(level, _ => for (float, &byte) in floats.as_flattened_mut().iter_mut().zip(stack.as_flattened()) {
        *float = byte.into();
    });
    floats
}

/// Lane by lane, the dot products of two stacks' pictures.
pub fn dots(level: Level, a: &[Lanes], b: &[Lanes]) -> Lanes {
    dispatch!(level, simd => {
        let mut sum = f32x16::splat(simd, 0.0);
        for (a, b) in a.iter().zip(b) {
            sum = f32x16::load_array_ref(simd, a).mul_add(f32x16::load_array_ref(simd, b), sum);
        }
        sum.to_array()
    })
}

/// The dot product of the first `count` pictures of `a` (rows) with each picture of `b` (lanes).
pub fn all_dots(level: Level, a: &[Lanes], count: usize, b: &[Lanes]) -> [Lanes; LANES] {
    // As many sums at a time as AVX2 has registers for.
    const ROWS: usize = 4;
    let mut rows = [[0.0; LANES]; LANES];
    dispatch!(level, simd => for (group, rows) in rows.as_chunks_mut::<ROWS>().0.iter_mut().enumerate().take(count.div_ceil(ROWS)) {
        let mut sums = [f32x16::splat(simd, 0.0); ROWS];
        for (a, b) in a.iter().zip(b) {
            let b = f32x16::load_array_ref(simd, b);
            for (sum, &a) in sums.iter_mut().zip(&a[group * ROWS..][..ROWS]) {
                *sum = b.mul_add(a, *sum);
            }
        }
        for (row, sum) in rows.iter_mut().zip(sums) {
            sum.store_array(row);
        }
    });
    rows
}

/// The mean squared distance of pictures from their mean. Each lane comes with its share; the shares add up to one.
pub fn variance<'a>(level: Level, stacks: impl Iterator<Item = (&'a [Lanes], Lanes)>) -> f32 {
    let stacks: Vec<_> = stacks.collect();
    dispatch!(level, simd => {
        let mut variance = 0.0;
        for pixel in 0..stacks.first().map_or(0, |(stack, _)| stack.len()) {
            let (mut mean, mut squares) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 0.0));
            for (stack, shares) in &stacks {
                let values = f32x16::load_array_ref(simd, &stack[pixel]);
                let weighted = values * f32x16::load_array_ref(simd, shares);
                (mean, squares) = (mean + weighted, weighted.mul_add(values, squares));
            }
            variance += squares.reduce_sum() - mean.reduce_sum().powi(2);
        }
        variance.max(0.0)
    })
}

/// For each picture of `stack`, its squared distance from the next, as a share of their energies plus `floor`.
pub fn jumps(level: Level, stack: &[Lanes], next_stack: &[Lanes], floor: f32) -> Lanes {
    dispatch!(level, simd => {
        let (mut difference, mut energy) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, floor));
        for (these, next) in stack.iter().zip(next_stack) {
            let these = f32x16::load_array_ref(simd, these);
            let next = these.slide::<1>(f32x16::load_array_ref(simd, next));
            difference = (these - next).mul_add(these - next, difference);
            energy = these.mul_add(these, next.mul_add(next, energy));
        }
        (difference / energy).to_array()
    })
}

/// At one pixel, what a Gauss-Newton step needs: the two sides' mean gradient along x and y, and their difference.
#[inline(always)]
pub fn gradient_and_error<S: Simd>(
    simd: S,
    wanted: &[Lanes],
    moved: &[Lanes],
    at: usize,
    width: usize,
) -> [f32x16<S>; 3] {
    let mut both = [f32x16::splat(simd, 0.0); 4];
    for (both, at) in both.iter_mut().zip([at - 1, at + 1, at - width, at + width]) {
        *both = f32x16::load_array_ref(simd, &wanted[at]) + f32x16::load_array_ref(simd, &moved[at]);
    }
    let error = f32x16::load_array_ref(simd, &wanted[at]) - f32x16::load_array_ref(simd, &moved[at]);
    [(both[1] - both[0]) * 0.25, (both[3] - both[2]) * 0.25, error]
}
