//! How alike each thumbnail and each frame are.

use std::ops::Range;

use reeltrace_proto::Span;
use reeltrace_simd::Level;

use super::line::{Line, STEP_SECONDS, steps};
use super::pixels::{LANES, Stack, all_dots, dots};

/// Frames are looked up by time in a table with this many entries a second.
const TICKS: f64 = 100.0;
/// A picture with less normalised energy for each pixel is plain: black, white or one colour.
pub const PLAIN_ENERGY: f32 = 0.01;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pair {
    pub thumbnail: usize,
    pub frame: usize,
}

pub struct Similarities<'a> {
    pub frame_times: &'a [f64],
    pub thumbnail_times: &'a [f64],
    /// The dot products of the normalised pictures, a row for each thumbnail.
    pub products: Vec<f32>,
    /// The same as cosines. Two plain pictures have none: they speak neither for a run nor against it.
    pub values: Vec<Option<f32>>,
    /// For each thumbnail, from 0 to 1: how much detail it has beside the most detailed.
    pub details: Vec<f32>,
    /// Normalised energies per pixel, at least [`PLAIN_ENERGY`].
    pub thumbnail_energies: Vec<f32>,
    pub frame_energies: Vec<f32>,
    frame_at_tick: Vec<u32>,
}

/// Pictures in stacks, and their times.
pub type Side<'a, 'b> = (&'b [Stack], &'a [f64]);

/// The dot product of each picture of one side (rows) with each of the other.
pub fn products(level: Level, (rows, row_times): Side, (columns, column_times): Side) -> Vec<f32> {
    let mut all = Vec::with_capacity(row_times.len() * column_times.len());
    for (stack, times) in rows.iter().zip(row_times.chunks(LANES)) {
        let squares: Vec<_> = columns.iter().map(|columns| all_dots(level, stack, times.len(), columns)).collect();
        for row in 0..times.len() {
            squares
                .iter()
                .zip(column_times.chunks(LANES))
                .for_each(|(square, times)| all.extend(&square[row][..times.len()]));
        }
    }
    all
}

impl<'a> Similarities<'a> {
    /// A picture with less energy than `plain` is black, white or one colour.
    pub fn new(level: Level, thumbnails: Side<'a, '_>, frames: Side<'a, '_>, plain: f32) -> Self {
        let (thumbnail_times, frame_times) = (thumbnails.1, frames.1);
        let scales = |stacks: &[Stack]| -> Vec<f32> {
            stacks
                .iter()
                .flat_map(|stack| dots(level, stack, stack))
                .map(|energy| energy.max(plain).sqrt().recip())
                .collect()
        };
        let (frame_scales, plain_scale) = (scales(frames.0), (2.0 * plain).sqrt().recip());
        let thumbnail_scales = scales(thumbnails.0);
        let least = thumbnail_scales.iter().copied().fold(f32::MAX, f32::min);
        let details = thumbnail_scales.iter().map(|scale| (least / scale).powi(2)).collect();
        let products = products(level, thumbnails, frames);
        let mut values = Vec::with_capacity(products.len());
        for (row, scale) in products.chunks(frame_times.len()).zip(&thumbnail_scales) {
            let cosine =
                |(product, &other): (&f32, &f32)| (scale.min(other) < plain_scale).then_some(product * scale * other);
            values.extend(row.iter().zip(&frame_scales).map(cosine));
        }
        let mut nearest = 0;
        let nearest_frame = |time: f64| {
            while frame_times.get(nearest + 1).is_some_and(|&next| next - time < time - frame_times[nearest]) {
                nearest += 1;
            }
            nearest as u32
        };
        let [thumbnail_energies, frame_energies] = [thumbnail_scales, frame_scales]
            .map(|scales| scales.iter().map(|scale| PLAIN_ENERGY / (plain * scale * scale)).collect());
        let mut this = Self {
            frame_times,
            thumbnail_times,
            products,
            values,
            details,
            thumbnail_energies,
            frame_energies,
            frame_at_tick: Vec::new(),
        };
        this.frame_at_tick = steps(this.span().widened(STEP_SECONDS), 1.0 / TICKS).map(nearest_frame).collect();
        this
    }

    /// From the first frame to the last.
    pub fn span(&self) -> Span {
        Span { start: self.frame_times[0], end: self.frame_times[self.frame_times.len() - 1] }
    }

    pub fn frames_in(&self, span: Span) -> Range<usize> {
        self.frame_times.partition_point(|&time| time < span.start)
            ..self.frame_times.partition_point(|&time| time <= span.end)
    }

    pub fn thumbnails_before(&self, reference: f64) -> usize {
        self.thumbnail_times.partition_point(|&time| time < reference)
    }

    pub fn index(&self, pair: Pair) -> usize {
        pair.thumbnail * self.frame_times.len() + pair.frame
    }

    /// The frame that a line puts with a thumbnail, if that is among the frames.
    #[inline]
    pub fn pair(&self, line: &Line, thumbnail: usize) -> Option<Pair> {
        let tick = (line.query_at(self.thumbnail_times[thumbnail]) - self.frame_times[0] + STEP_SECONDS) * TICKS + 1.5;
        let frame = *self.frame_at_tick.get((tick as u32).wrapping_sub(1) as usize)?;
        Some(Pair { thumbnail, frame: frame as usize })
    }

    pub fn pairs(&self, line: &Line, thumbnails: Range<usize>) -> impl Iterator<Item = Pair> {
        thumbnails.filter_map(|thumbnail| self.pair(line, thumbnail))
    }
}
