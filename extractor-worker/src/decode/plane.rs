//! Takes a plane of a frame to 8 bits and to near the wanted size, far faster than a filter would.

use fearless_simd::{Level, dispatch};
use ffmpeg_next::frame;

#[derive(Clone, Copy)]
pub struct Plane<'a> {
    pub bytes: &'a [u8],
    pub stride: usize,
    pub width: usize,
    pub height: usize,
    /// Above 8, a value has two bytes, little-endian.
    bits: u32,
}

impl<'a> Plane<'a> {
    pub fn of(frame: &'a frame::Video, plane: usize, bits: u32) -> Self {
        let (width, height) = (frame.width() as usize, frame.height() as usize);
        Self { bytes: frame.data(plane), stride: frame.stride(plane), width, height, bits }
    }

    /// Halved for as long as it stays twice the wanted size, so that the filter after it hides the boxes.
    pub fn reduced(mut self, level: Level, [width, height]: [usize; 2], buffers: &'a mut Vec<Vec<u8>>) -> Self {
        let halvings = (self.width / width).min(self.height / height).max(2).ilog2() as usize - 1;
        let steps = usize::from(self.bits > 8) + halvings;
        buffers.resize_with(buffers.len().max(steps), Vec::new);
        for buffer in &mut buffers[..steps] {
            let [width, height] = [self.width, self.height].map(|side| if self.bits > 8 { side } else { side / 2 });
            buffer.resize(buffer.len().max(width * height), 0);
            let rows = buffer.chunks_exact_mut(width).take(height);
            dispatch!(level, _ => if self.bits > 8 { self.narrow(rows) } else { self.halve(rows) });
            self = Self { bytes: &buffer[..width * height], stride: width, width, height, bits: 8 };
        }
        self
    }

    #[inline(always)]
    fn narrow<'b>(&self, rows: impl Iterator<Item = &'b mut [u8]>) {
        for (out, row) in rows.zip(self.bytes.chunks(self.stride)) {
            for (out, value) in out.iter_mut().zip(row.as_chunks().0) {
                *out = (u16::from_le_bytes(*value) >> (self.bits - 8)) as u8;
            }
        }
    }

    #[inline(always)]
    fn halve<'b>(&self, rows: impl Iterator<Item = &'b mut [u8]>) {
        let sum = |pair: &[u8; 2]| (u16::from_le_bytes(*pair) & 255) + (u16::from_le_bytes(*pair) >> 8);
        for (out, two) in rows.zip(self.bytes.chunks(2 * self.stride)) {
            let (upper, lower) = two.split_at(self.stride);
            for ((out, upper), lower) in out.iter_mut().zip(upper.as_chunks().0).zip(lower.as_chunks().0) {
                *out = ((sum(upper) + sum(lower) + 2) / 4) as u8;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    #[test]
    fn every_level_gives_the_means_of_boxes_at_any_depth() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        for (width, height, bits, side) in
            [(1, 1, 10, 1), (39, 40, 8, 1), (77, 41, 8, 2), (131, 85, 12, 4), (80, 99, 16, 4)]
        {
            let values: Vec<u32> = (0..200 * height).map(|_| rng.random_range(0..1 << bits)).collect();
            let bytes: Vec<u8> =
                values.iter().flat_map(|it| it.to_le_bytes().into_iter().take(1 + usize::from(bits > 8))).collect();
            let plane = Plane { bytes: &bytes, stride: bytes.len() / height, width, height, bits };
            for level in reeltrace_simd::all() {
                let mut buffers = Vec::new();
                let small = plane.reduced(level, [10, 10], &mut buffers);
                assert_eq!((small.width, small.height), (width / side, height / side));
                for (x, y) in (0..small.width).flat_map(|x| (0..small.height).map(move |y| (x, y))) {
                    let value = |at: usize| values[(side * y + at / side) * 200 + side * x + at % side] >> (bits - 8);
                    let mean = (0..side * side).map(value).sum::<u32>() as f32 / (side * side) as f32;
                    assert!((f32::from(small.bytes[y * small.stride + x]) - mean).abs() <= 1.0);
                }
            }
        }
    }
}
