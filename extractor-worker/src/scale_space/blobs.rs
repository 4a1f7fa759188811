//! Blobs, and which of them are worth describing.

use reeltrace_signature::{Picture, Point};

use super::pyramid::sigma;

/// How much size counts beside response.
const SIZE_POWER: f32 = 0.75;
/// Cells along the long side, in which blobs compete with each other.
const GRID: usize = 8;
/// A cell's blob counts half once this many better ones are in the cell.
const CROWD: f32 = 4.0;

/// Positions are in the pixels of the blob's octave.
#[derive(Clone, Copy, Debug)]
pub struct Blob {
    pub octave: usize,
    pub level: f32,
    pub x: f32,
    pub y: f32,
    pub response: f32,
}

impl Blob {
    pub fn sigma(&self) -> f32 {
        sigma(self.level)
    }

    pub fn picture_sigma(&self) -> f32 {
        self.sigma() * (1 << self.octave) as f32
    }

    pub fn picture_position(&self) -> [f32; 2] {
        [self.x, self.y].map(|value| value * (1 << self.octave) as f32)
    }

    pub fn point(&self, picture: &Picture, angle: f32) -> Point {
        let (position, size) = (self.picture_position(), [picture.width, picture.height]);
        let [x, y] = from_centre(position, size);
        Point { x, y, angle, size: self.picture_sigma() / picture.long_side() as f32 }
    }
}

/// A position in pixels as a [`Point`] has it.
pub fn from_centre(position: [f32; 2], size: [usize; 2]) -> [f32; 2] {
    [0, 1].map(|axis| (position[axis] + 0.5 - size[axis] as f32 / 2.0) / size[0].max(size[1]) as f32)
}

/// Strong and large blobs survive editing best. Crowded ones count less, so that a caption or a busy background
/// cannot take all the points from the rest of the picture.
pub fn best_first(blobs: Vec<Blob>, picture: &Picture, count: usize) -> impl Iterator<Item = Blob> {
    // The bits of positive floats sort as the floats do, and whole numbers sort fastest.
    let key = |worth: f32, index: u32| u64::from(!worth.to_bits()) << 32 | u64::from(index);
    let mut ranked: Vec<u64> =
        (0..).zip(&blobs).map(|(index, it)| key(it.response * it.picture_sigma().powf(SIZE_POWER), index)).collect();
    ranked.sort_unstable();
    let mut better = [[0.0f32; GRID]; GRID];
    for rank in &mut ranked {
        let (worth, index) = (f32::from_bits(!(*rank >> 32) as u32), *rank as u32);
        let position = blobs[index as usize].picture_position();
        let [column, row] = position.map(|at| (at as usize * GRID / picture.long_side()).min(GRID - 1));
        *rank = key(worth / (1.0 + better[row][column] / CROWD), index);
        better[row][column] += 1.0;
    }
    if count < ranked.len() {
        ranked.select_nth_unstable(count);
        ranked.truncate(count);
    }
    ranked.sort_unstable();
    ranked.into_iter().map(move |rank| blobs[rank as u32 as usize])
}
