//! Resamples query pictures onto a thumbnail's pixels, through the same tent filter that made the thumbnail.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16, i32x16, u16x16};

use super::{LANES, Size, Stack};
use crate::verify::Transform;

/// The most query pixels along one axis that go into a thumbnail's pixel.
const MAX_TAPS: usize = 8;
/// Positions between two query pixels are told apart in this many steps.
const PHASES: i32 = 16;
/// The weights along a row are whole numbers with this sum, so that a row's sum fits 16 bits.
const WHOLE: u16 = 256;

/// Where each pixel of a thumbnail lies in the query's picture.
pub struct Warp {
    source: Size,
    /// How much blurrier than the thumbnail the result is, as a variance in its pixels. It matters for small insets.
    pub extra_blur: f32,
    taps: usize,
    tents: [[f32; MAX_TAPS]; PHASES as usize],
    whole_tents: [[u16; MAX_TAPS]; PHASES as usize],
    /// In phases, where each pixel's tent begins, unless the pixel is outside the picture.
    starts: Vec<Option<[i32; 2]>>,
}

impl Warp {
    pub fn new(transform: &Transform, source: Size, target: Size) -> Self {
        let spacing = transform.zoom() * source.long_side() / target.long_side();
        let radius = spacing.clamp(1.0, MAX_TAPS as f32 / 2.0);
        // The tent's outer ends weigh next to nothing.
        let taps = ((2.0 * radius - 0.5).round() as usize).max(2);
        let reach = taps as f32 / 2.0 - 1.0;
        let tents = std::array::from_fn(|phase| {
            let weight =
                |tap: usize| (radius - (tap as f32 - reach - (phase as f32 + 0.5) / PHASES as f32).abs()).max(0.0);
            let sum: f32 = (0..taps).map(weight).sum();
            std::array::from_fn(|tap| weight(tap) / sum)
        });
        // Rounding the running sum keeps the total exact.
        let whole_tents = tents.map(|tent: [f32; MAX_TAPS]| {
            let before = |tap: usize| (tent[..tap.min(taps)].iter().sum::<f32>() * f32::from(WHOLE) + 0.5) as u16;
            std::array::from_fn(|tap| before(tap + 1) - before(tap))
        });
        let (half_width, half_height) = (source.width as f32 / 2.0, source.height as f32 / 2.0);
        let mut starts = vec![None; target.width * target.height];
        // The rim is left out: the outermost pixels of an inset are mixed with what is around it.
        for row in 1..target.height - 1 {
            for column in 1..target.width - 1 {
                let [x, y] = transform.apply(target.position(column, row));
                let (x, y) = (x * source.long_side(), y * source.long_side());
                if x.abs() <= half_width - 0.4 * spacing && y.abs() <= half_height - 0.4 * spacing {
                    let start = |at: f32| {
                        ((at - 0.5 - reach + MAX_TAPS as f32) * PHASES as f32) as i32 - MAX_TAPS as i32 * PHASES
                    };
                    starts[row * target.width + column] = Some([start(x + half_width), start(y + half_height)]);
                }
            }
        }
        // A tent's variance is a sixth of its radius squared. The query went through two, and the thumbnail through one.
        let extra_blur = ((1.0 + radius * radius) / (spacing * spacing) - 1.0).max(0.0) / 6.0;
        Self { source, extra_blur, taps, tents, whole_tents, starts }
    }

    pub fn shown(&self) -> impl Iterator<Item = bool> {
        self.starts.iter().map(Option::is_some)
    }

    /// Pixels that are not shown are zero.
    pub fn apply(&self, level: Level, stack: &[[u8; LANES]]) -> Stack {
        dispatch!(level, simd => match self.taps {
            2 => self.filter::<_, 2>(simd, stack),
            3 => self.filter::<_, 3>(simd, stack),
            4 => self.filter::<_, 4>(simd, stack),
            5 => self.filter::<_, 5>(simd, stack),
            6 => self.filter::<_, 6>(simd, stack),
            7 => self.filter::<_, 7>(simd, stack),
            _ => self.filter::<_, MAX_TAPS>(simd, stack),
        })
    }

    #[inline(always)]
    fn filter<S: Simd, const TAPS: usize>(&self, simd: S, stack: &[[u8; LANES]]) -> Stack {
        let Size { width, height } = self.source;
        let mut warped = Vec::with_capacity(self.starts.len());
        for start in &self.starts {
            let mut sum = f32x16::splat(simd, 0.0);
            if let Some([x, y]) = *start {
                let (across, down) =
                    (&self.whole_tents[x.rem_euclid(PHASES) as usize], &self.tents[y.rem_euclid(PHASES) as usize]);
                let under = |start: i32, tap: usize, side: usize| {
                    ((start.div_euclid(PHASES) + tap as i32).max(0) as usize).min(side - 1)
                };
                let columns: [usize; TAPS] = std::array::from_fn(|tap| under(x, tap, width));
                for (tap, &row_weight) in down[..TAPS].iter().enumerate() {
                    let row = &stack[under(y, tap, height) * width..][..width];
                    let mut row_sum = u16x16::splat(simd, 0);
                    for (&column, &weight) in columns.iter().zip(across) {
                        row_sum += u16x16::from_fn(simd, |lane| row[column][lane].into()) * weight;
                    }
                    let row_sum = row_sum.to_array();
                    let row_sum: f32x16<S> = i32x16::from_fn(simd, |lane| row_sum[lane].into()).to_float();
                    sum = row_sum.mul_add(row_weight, sum);
                }
            }
            warped.push((sum * (1.0 / f32::from(WHOLE))).to_array());
        }
        warped
    }
}
