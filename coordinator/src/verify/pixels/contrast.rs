//! Local contrast normalisation, which undoes changes of brightness, contrast and gamma.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};

use super::{LANES, Lanes, Size, Stack};

pub const RADIUS: usize = 3;
/// In grey levels. Fainter detail is mostly noise, and is not made stronger than it is.
pub const CONTRAST_FLOOR: f32 = 3.0;

/// The pixels of a thumbnail that the query shows. Both sides are normalised within them, so they are treated alike.
pub struct Mask {
    pub size: Size,
    /// For each pixel, one over the number of shown pixels around it, or zero if it is not shown.
    shares: Vec<f32>,
}

impl Mask {
    pub fn new(level: Level, size: Size, shown: impl Iterator<Item = bool>) -> Self {
        let shown: Stack = shown.map(|shown| [shown.into(); LANES]).collect();
        let counts = box_sum(level, &shown, size, RADIUS);
        Self { size, shares: shown.iter().zip(counts).map(|(shown, count)| shown[0] / count[0].max(1.0)).collect() }
    }

    pub fn is_shown(&self, pixel: usize) -> bool {
        self.shares[pixel] > 0.0
    }

    /// The pixels that are shown with their four neighbours.
    #[inline(always)]
    pub fn inner_pixels(&self) -> impl Iterator<Item = usize> {
        let width = self.size.width;
        let is_inner =
            move |&at: &usize| [at, at - 1, at + 1, at - width, at + width].iter().all(|&at| self.is_shown(at));
        (width..self.shares.len() - width).filter(is_inner)
    }

    pub fn count(&self) -> usize {
        self.shares.iter().filter(|&&share| share > 0.0).count()
    }

    /// Each pixel's difference from the mean around it, divided by the contrast around it. Others become zero.
    pub fn normalise(&self, level: Level, mut stack: Stack) -> Stack {
        stack
            .iter_mut()
            .zip(&self.shares)
            .filter(|(_, share)| **share == 0.0)
            .for_each(|(pixel, _)| *pixel = [0.0; LANES]);
        let mut squares = box_sum(level, &stack, self.size, RADIUS);
        dispatch!(level, simd => for ((pixel, sum), &share) in stack.iter_mut().zip(&mut squares).zip(&self.shares) {
            let detail = f32x16::load_array_ref(simd, pixel) - f32x16::load_array_ref(simd, sum) * share;
            detail.store_array(pixel);
            (detail * detail).store_array(sum);
        });
        let energies = box_sum(level, &squares, self.size, RADIUS);
        dispatch!(level, simd => for ((pixel, energy), &share) in stack.iter_mut().zip(&energies).zip(&self.shares) {
            let contrast = f32x16::load_array_ref(simd, energy).mul_add(share, CONTRAST_FLOOR.powi(2)).sqrt();
            (f32x16::load_array_ref(simd, pixel) / contrast).store_array(pixel);
        });
        stack
    }
}

/// For each pixel, the sum over the square around it, as far as that is in the picture.
pub fn box_sum(level: Level, stack: &[Lanes], size: Size, radius: usize) -> Stack {
    let Size { width, height } = size;
    let mut sums = Vec::with_capacity(stack.len());
    // Running sums down the columns, with zeros on both sides for the running sum along the row.
    let mut columns = vec![[0.0; LANES]; width + 2 * radius + 1];
    dispatch!(level, simd => for entering in 0..height + radius {
        for (row, sign) in [(Some(entering), 1.0), (entering.checked_sub(2 * radius + 1), -1.0)] {
            let Some(row) = row.filter(|&row| row < height) else { continue };
            for (column, pixel) in columns[radius + 1..].iter_mut().zip(&stack[row * width..][..width]) {
                f32x16::load_array_ref(simd, pixel).mul_add(sign, f32x16::load_array_ref(simd, column)).store_array(column);
            }
        }
        if entering >= radius {
            let mut sum = f32x16::splat(simd, 0.0);
            for column in &columns[..2 * radius + 1] {
                sum += f32x16::load_array_ref(simd, column);
            }
            for (leaving, entering) in columns.iter().zip(&columns[2 * radius + 1..]) {
                sum += f32x16::load_array_ref(simd, entering) - f32x16::load_array_ref(simd, leaving);
                sums.push(sum.to_array());
            }
        }
    });
    sums
}
