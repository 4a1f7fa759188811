//! Moving each picture of a stack by its own small amount.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};

use super::{LANES, Lanes, Mask, Stack};

/// In pixels.
pub const MAX_SHIFT: usize = 3;
const TAPS: usize = 2 * MAX_SHIFT + 1;

/// For each lane, x and y.
pub type Shifts = [[f32; 2]; LANES];

/// Each shown pixel takes the value at its own position plus the shift, by Catmull-Rom interpolation.
pub fn shifted(level: Level, stack: &[Lanes], mask: &Mask, shifts: &Shifts) -> Stack {
    let catmull_rom = |at: f32| match at.abs() {
        at @ ..1.0 => (1.5 * at - 2.5) * at * at + 1.0,
        at @ ..2.0 => ((2.5 - 0.5 * at) * at - 4.0) * at + 2.0,
        _ => 0.0,
    };
    let pass = |stack: &[Lanes], axis: usize| {
        let weights: [Lanes; TAPS] =
            std::array::from_fn(|tap| shifts.map(|shift| catmull_rom(tap as f32 - MAX_SHIFT as f32 - shift[axis])));
        let (stride, side) = [(1, mask.size.width), (mask.size.width, mask.size.height)][axis];
        let mut moved = vec![[0.0; LANES]; stack.len()];
        dispatch!(level, simd => for (at, (x, y)) in mask.size.pixels().enumerate() {
            if axis == 0 || mask.is_shown(at) {
                let (along, mut sum) = ([x, y][axis], f32x16::splat(simd, 0.0));
                for (tap, weights) in weights.iter().enumerate() {
                    let from = (along + tap).saturating_sub(MAX_SHIFT).min(side - 1);
                    let values = f32x16::load_array_ref(simd, &stack[at - along * stride + from * stride]);
                    sum = values.mul_add(f32x16::load_array_ref(simd, weights), sum);
                }
                sum.store_array(&mut moved[at]);
            }
        });
        moved
    };
    pass(&pass(stack, 0), 1)
}

/// For each lane, one Gauss-Newton step toward the shift that makes `moved` equal `wanted`.
pub fn shift_step(level: Level, wanted: &[Lanes], moved: &[Lanes], mask: &Mask) -> Shifts {
    let sums = dispatch!(level, simd => {
        let mut sums = [f32x16::splat(simd, 0.0); 5];
        for at in mask.inner_pixels() {
            let [x, y, error] = super::gradient_and_error(simd, wanted, moved, at, mask.size.width);
            for (sum, product) in sums.iter_mut().zip([x * x, x * y, y * y, x * error, y * error]) {
                *sum += product;
            }
        }
        sums.map(|sum| sum.to_array())
    });
    std::array::from_fn(|lane| {
        let [xx, xy, yy, xe, ye] = sums.map(|sum| sum[lane]);
        // Holds the shift back along edges, and in plain pictures.
        let damping = 0.03 * (xx + yy) + 1.0;
        let (xx, yy) = (xx + damping, yy + damping);
        [yy * xe - xy * ye, xx * ye - xy * xe].map(|value| value / (xx * yy - xy * xy))
    })
}
