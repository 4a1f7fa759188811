//! Colour bars come from a generator, so two videos that both show them copy nothing from each other.

use reeltrace_signature::Picture;

/// In grey levels: the most that a bar varies, and the least that the next one differs.
const EVEN: u8 = 2;
const STEP: u8 = 6;
const FEWEST_BARS: usize = 6;

/// Whether the top half of a thumbnail is nothing but upright, even bars, as in the SMPTE and EBU patterns.
pub fn shows_colour_bars(picture: &Picture) -> bool {
    let mut rows = picture.pixels.chunks(picture.width).take(picture.height / 2).skip(1);
    let Some(first) = rows.next() else { return false };
    let bars = || {
        first.chunk_by(|a, b| a.abs_diff(*b) <= EVEN).filter(|bar| bar.len() >= 3).map(|bar| bar[1]).collect::<Vec<_>>()
    };
    rows.all(|row| row.iter().zip(first).all(|(a, b)| a.abs_diff(*b) <= EVEN))
        && 1 + bars().windows(2).filter(|two| two[0].abs_diff(two[1]) >= STEP).count() >= FEWEST_BARS
}
