//! The small grey pictures that the archive keeps of each video, and their codec.
//!
//! Verification looks at what moves, so the codec must not add flicker, as JPEG would. It drops the lowest bit of each
//! pixel and keeps the rest exactly: it predicts a pixel's change from its neighbours' changes, and gives what is left
//! to Zstandard.

use std::ops::Range;

use borsh::{BorshDeserialize, BorshSerialize};

use crate::recipe::PIECE_SECONDS;
use crate::{FormatError, Picture};

pub const LONG_SIDE: usize = 64;
/// Thumbnail n is the frame nearest to n times this.
pub const INTERVAL_MS: u32 = 400;
pub const PER_CHUNK: usize = 16;
pub const CHUNK_MS: u32 = INTERVAL_MS * PER_CHUNK as u32;
pub const CHUNKS_PER_PIECE: u32 = PIECE_SECONDS * 1000 / CHUNK_MS;

#[derive(Clone, Debug, PartialEq)]
pub struct Thumbnail {
    /// The frame's own time, which is seldom a multiple of [`INTERVAL_MS`].
    pub time_ms: u32,
    pub picture: Picture,
}

#[derive(BorshSerialize, BorshDeserialize)]
struct Header {
    width: u8,
    height: u8,
    times_ms: Vec<u32>,
}

/// The numbers of the chunks that hold the thumbnails between two times, in seconds.
pub fn chunks_between(start: f64, end: f64) -> Range<u32> {
    let [first, last] = [start, end].map(|time| (time * 1000.0) as u32 / CHUNK_MS);
    first..last + 1
}

/// Encodes up to [`PER_CHUNK`] thumbnails of one size.
pub fn encode(thumbnails: &[Thumbnail]) -> Vec<u8> {
    let Picture { width, height, .. } = thumbnails[0].picture;
    let times_ms = thumbnails.iter().map(|thumbnail| thumbnail.time_ms).collect();
    let mut residuals = Vec::with_capacity(thumbnails.len() * width * height);
    let mut previous = vec![0u8; width * height];
    for thumbnail in thumbnails {
        let levels: Vec<u8> = thumbnail.picture.pixels.iter().map(|pixel| pixel / 2).collect();
        let changes: Vec<u8> = levels.iter().zip(&previous).map(|(now, before)| now.wrapping_sub(*before)).collect();
        for y in 0..height {
            residuals.extend((0..width).map(|x| changes[y * width + x].wrapping_sub(predict(&changes, width, x, y))));
        }
        previous = levels;
    }
    let mut bytes = borsh::to_vec(&Header { width: width as u8, height: height as u8, times_ms }).expect("in memory");
    bytes.extend(zstd::bulk::compress(&residuals, 1).expect("in memory"));
    bytes
}

pub fn decode(mut bytes: &[u8]) -> Result<Vec<Thumbnail>, FormatError> {
    const DAMAGED: FormatError = FormatError::Damaged("a chunk of thumbnails");
    let header = Header::deserialize(&mut bytes).map_err(|_| DAMAGED)?;
    let (width, height, count) = (header.width as usize, header.height as usize, header.times_ms.len());
    if width.max(height) != LONG_SIDE || width.min(height) == 0 || !(1..=PER_CHUNK).contains(&count) {
        return Err(DAMAGED);
    }
    let length = count * width * height;
    let mut residuals = zstd::bulk::decompress(bytes, length).ok().filter(|all| all.len() == length).ok_or(DAMAGED)?;
    let mut pixels = vec![0u8; width * height];
    let thumbnails = residuals.chunks_mut(width * height).zip(header.times_ms).map(|(changes, time_ms)| {
        for y in 0..height {
            for x in 0..width {
                changes[y * width + x] = changes[y * width + x].wrapping_add(predict(changes, width, x, y));
            }
        }
        pixels.iter_mut().zip(changes).for_each(|(pixel, change)| *pixel = pixel.wrapping_add(change.wrapping_mul(2)));
        Thumbnail { time_ms, picture: Picture { width, height, pixels: pixels.clone() } }
    });
    Ok(thumbnails.collect())
}

/// The mean of the changes to the left and above, rounded toward zero.
#[inline(always)]
fn predict(changes: &[u8], width: usize, x: usize, y: usize) -> u8 {
    let at = y * width + x;
    let left = if x > 0 { changes[at - 1] as i8 as i16 } else { 0 };
    let above = if y > 0 { changes[at - width] as i8 as i16 } else { 0 };
    ((left + above) / 2) as u8
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    fn random_chunk(rng: &mut ChaCha8Rng) -> Vec<Thumbnail> {
        let short = rng.random_range(1..=LONG_SIDE);
        let (width, height) = if rng.random() { (LONG_SIDE, short) } else { (short, LONG_SIDE) };
        (0..rng.random_range(1..=PER_CHUNK))
            .map(|_| Thumbnail { time_ms: rng.random(), picture: Picture::from_fn(width, height, |_, _| rng.random()) })
            .collect()
    }

    #[test]
    fn all_but_the_lowest_bit_survives() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        for _ in 0..50 {
            let mut chunk = random_chunk(&mut rng);
            let bytes = encode(&chunk);
            chunk.iter_mut().flat_map(|it| &mut it.picture.pixels).for_each(|pixel| *pixel &= !1);
            assert_eq!(decode(&bytes), Ok(chunk));
        }
    }

    #[test]
    fn a_cut_off_chunk_is_refused_and_a_damaged_one_never_panics() {
        let mut rng = ChaCha8Rng::seed_from_u64(2);
        for _ in 0..300 {
            let mut bytes = encode(&random_chunk(&mut rng));
            assert!(decode(&bytes[..rng.random_range(0..bytes.len())]).is_err());
            let at = rng.random_range(0..bytes.len().min(100));
            bytes[at] = rng.random();
            let _ = decode(&bytes);
        }
    }
}
