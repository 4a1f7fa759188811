//! The Gaussian scale space.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};
use reeltrace_signature::Picture;

use super::blobs::Blob;

pub const LANES: usize = 16;
/// Levels in which blobs are found. An octave has three more, to take differences and to compare with.
pub const LEVELS: usize = 3;
/// Lowe has 1.6 on a doubled picture. Less blur on the picture as it is finds points almost as small.
const BASE_SIGMA: f32 = 1.2;
const PICTURE_SIGMA: f32 = 0.5;
const SMALLEST_SIDE: usize = 12;

/// Rows are padded to whole vectors, and there is one spare vector at the end for loads that start in the last row.
#[derive(Clone, Default)]
pub struct Plane {
    pub width: usize,
    pub height: usize,
    pub stride: usize,
    pub values: Vec<f32>,
}

impl Plane {
    pub fn reshape(&mut self, width: usize, height: usize) {
        (self.width, self.height, self.stride) = (width, height, width.next_multiple_of(LANES));
        self.values.resize(self.stride * height + LANES, 0.0);
    }

    pub fn zeros(width: usize, height: usize) -> Self {
        let mut plane = Self::default();
        plane.reshape(width, height);
        plane
    }

    #[inline(always)]
    pub fn fill(&mut self, width: usize, height: usize, value: impl Fn(usize, usize) -> f32) {
        self.reshape(width, height);
        for (y, row) in self.rows_mut().enumerate() {
            row[..width].iter_mut().enumerate().for_each(|(x, out)| *out = value(x, y));
        }
    }

    #[inline(always)]
    pub fn at(&self, x: usize, y: usize) -> f32 {
        self.values[y * self.stride + x]
    }

    pub fn rows_mut(&mut self) -> impl Iterator<Item = &mut [f32]> {
        self.values.chunks_exact_mut(self.stride).take(self.height)
    }
}

pub type Octave = [Plane; LEVELS + 3];

#[derive(Default)]
pub struct Pyramid {
    pub octaves: Vec<Octave>,
}

impl Pyramid {
    pub fn build(&mut self, level: Level, picture: &Picture) {
        self.build_with(level, picture.width.min(picture.height), |plane| load(picture, plane));
    }

    /// Of what `fill` puts into a plane.
    pub fn build_with(&mut self, level: Level, short_side: usize, fill: impl Fn(&mut Plane)) {
        let count = (short_side / SMALLEST_SIDE).checked_ilog2().map_or(0, |log| log + 1);
        self.octaves.resize_with(count as usize, Octave::default);
        for number in 0..self.octaves.len() {
            let (finer, rest) = self.octaves.split_at_mut(number);
            let octave = &mut rest[0];
            match finer.last() {
                Some(finer) => halve(&finer[LEVELS], &mut octave[0]),
                None => {
                    let [first, unblurred, ..] = octave;
                    fill(unblurred);
                    blur(level, unblurred, first, (BASE_SIGMA.powi(2) - PICTURE_SIGMA.powi(2)).sqrt());
                }
            }
            for index in 1..octave.len() {
                let (done, next) = octave.split_at_mut(index);
                let more = (sigma(index as f32).powi(2) - sigma(index as f32 - 1.0).powi(2)).sqrt();
                blur(level, &done[index - 1], &mut next[0], more);
            }
        }
    }

    pub fn nearest_plane(&self, blob: &Blob) -> &Plane {
        &self.octaves[blob.octave][blob.level.round() as usize]
    }
}

/// The blur of a level, in its octave's pixels.
pub fn sigma(level: f32) -> f32 {
    BASE_SIGMA * (level / LEVELS as f32).exp2()
}

pub fn load(picture: &Picture, plane: &mut Plane) {
    plane.reshape(picture.width, picture.height);
    for (row, pixels) in plane.rows_mut().zip(picture.pixels.chunks_exact(picture.width)) {
        row.iter_mut().zip(pixels).for_each(|(value, &pixel)| *value = pixel.into());
    }
}

fn halve(source: &Plane, target: &mut Plane) {
    target.reshape(source.width.div_ceil(2), source.height.div_ceil(2));
    for (row, full) in target.rows_mut().zip(source.values.chunks(2 * source.stride)) {
        row.iter_mut().zip(full[..source.stride].as_chunks::<2>().0).for_each(|(value, pair)| *value = pair[0]);
    }
}

/// The centre tap and one side of a Gaussian.
pub fn half_kernel(sigma: f32) -> Vec<f32> {
    let radius = ((2.6 * sigma).ceil() as usize).clamp(3, 7);
    let taps: Vec<f32> = (0..=radius).map(|at| (-0.5 * (at as f32 / sigma).powi(2)).exp()).collect();
    let sum = 2.0 * taps.iter().sum::<f32>() - taps[0];
    taps.iter().map(|tap| tap / sum).collect()
}

/// A Gaussian blur that repeats the edge pixels.
pub fn blur(level: Level, source: &Plane, target: &mut Plane, sigma: f32) {
    target.reshape(source.width, source.height);
    let taps = &half_kernel(sigma)[..];
    dispatch!(level, simd => match taps.len() {
        4 => convolve::<_, 4>(simd, source, target, taps),
        5 => convolve::<_, 5>(simd, source, target, taps),
        6 => convolve::<_, 6>(simd, source, target, taps),
        7 => convolve::<_, 7>(simd, source, target, taps),
        _ => convolve::<_, 8>(simd, source, target, taps),
    });
}

/// Both passes for one row at a time, so that the row between them stays in the first-level cache.
#[inline(always)]
fn convolve<S: Simd, const TAPS: usize>(simd: S, source: &Plane, target: &mut Plane, taps: &[f32]) {
    let taps: [f32; TAPS] = taps.try_into().expect("chosen by its length");
    let Plane { width, height, stride, .. } = *source;
    let vectors = stride / LANES;
    let mut between = vec![0.0; stride + 2 * LANES];
    for (y, out) in target.rows_mut().enumerate() {
        let row = |y: usize| &source.values[y * stride..].as_chunks::<LANES>().0[..vectors];
        let above: [_; TAPS] = std::array::from_fn(|tap| row(y.saturating_sub(tap)));
        let below: [_; TAPS] = std::array::from_fn(|tap| row((y + tap).min(height - 1)));
        for (at, out) in between[LANES..].as_chunks_mut().0[..vectors].iter_mut().enumerate() {
            let mut sum = f32x16::load_array_ref(simd, &above[0][at]) * taps[0];
            for tap in 1..TAPS {
                let pair =
                    f32x16::load_array_ref(simd, &above[tap][at]) + f32x16::load_array_ref(simd, &below[tap][at]);
                sum = pair.mul_add(taps[tap], sum);
            }
            sum.store_array(out);
        }
        let (first, last) = (between[LANES], between[LANES + width - 1]);
        between[..LANES].fill(first);
        between[LANES + width..].fill(last);
        for (near, out) in between.windows(3 * LANES).step_by(LANES).zip(out.as_chunks_mut().0) {
            let mut sum = vector_at(simd, near, LANES) * taps[0];
            for (tap, &weight) in taps.iter().enumerate().skip(1) {
                sum = (vector_at(simd, near, LANES - tap) + vector_at(simd, near, LANES + tap)).mul_add(weight, sum);
            }
            sum.store_array(out);
        }
    }
}

#[inline(always)]
pub fn vector_at<S: Simd>(simd: S, values: &[f32], at: usize) -> f32x16<S> {
    f32x16::from_slice(simd, &values[at..at + LANES])
}
