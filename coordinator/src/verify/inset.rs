//! Finds the rectangle of an inset that was cropped first. The rest of the reference then lies over the backdrop,
//! which is no evidence against a copy.

use std::ops::Range;

use super::blocks::{Block, texture};
use super::comparison::Comparison;

/// A reference that would fill more of the query has the same framing, as another slide on its template has.
const MAX_FILL: f32 = 0.85;
/// The inset keeps this share of each side. A logo or a banner does not.
const MIN_SIDE: f32 = 0.45;
/// A block that agrees better is drawn into the rectangle.
const INSIDE_AGREEMENT: f32 = 0.25;
/// A few simple shapes fit some rectangle by chance, so this many textured pixels must agree.
const MIN_AGREEING_PIXELS: f32 = 300.0;
/// A backdrop agrees with the reference no better than this.
const BACKDROP_AGREEMENT: f32 = 0.12;

/// The blocks in the rectangle, if they agree and the others do not.
pub fn cropped(comparison: &Comparison, blocks: &[Block]) -> Option<Vec<Block>> {
    let fill = comparison.transform.zoom().powi(2) * comparison.reference.area() / comparison.query.area();
    if fill > MAX_FILL || texture(blocks).agreeing < MIN_AGREEING_PIXELS {
        return None;
    }
    let gains: Vec<_> =
        blocks.iter().map(|it| (it.place, it.textured_pixels() * (it.whole.agreement() - INSIDE_AGREEMENT))).collect();
    let (mut best, all_rows) = ((0.0, None), ranges(blocks, 1));
    for columns in ranges(blocks, 0) {
        let strip: Vec<_> = gains.iter().filter(|([column, _], _)| columns.contains(column)).collect();
        for rows in all_rows.clone() {
            let gain = strip.iter().filter(|([_, row], _)| rows.contains(row)).map(|(_, gain)| gain).sum();
            if gain > best.0 {
                best = (gain, Some((columns.clone(), rows)));
            }
        }
    }
    let (columns, rows) = best.1?;
    let (inside, outside): (Vec<Block>, Vec<Block>) =
        blocks.iter().partition(|it| columns.contains(&it.place[0]) && rows.contains(&it.place[1]));
    (texture(&inside).agreeing >= MIN_AGREEING_PIXELS && texture(&outside).agreement() < BACKDROP_AGREEMENT)
        .then_some(inside)
}

/// Every run of columns (axis 0) or of rows that is long enough.
fn ranges(blocks: &[Block], axis: usize) -> impl Iterator<Item = Range<usize>> + Clone + use<> {
    let count = blocks.iter().map(|block| block.place[axis] + 1).max().unwrap_or(0);
    let shortest = (MIN_SIDE * count as f32).ceil() as usize;
    (0..count).flat_map(move |start| (start + shortest..=count).map(move |end| start..end))
}
