//! The visual group binary signature (thesis, section 4.2, eq. 55 to 57): where a point's neighbours are.

use std::f32::consts::TAU;

use reeltrace_signature::Point;

const SECTORS: u32 = 8;
const RINGS: f32 = 4.0;
/// In units of the point's size. It sets about a third of the bits in usual footage.
const RADIUS: f32 = 12.0;

/// A bit for each cell that holds a point: clockwise from the point's direction, inner ring first. For a flipped
/// descriptor, that is in the mirrored picture.
pub fn signature(centre: Point, is_flipped: bool, points: impl Iterator<Item = Point>) -> u32 {
    let bit = |other: Point| {
        let (x, y) = (if is_flipped { centre.x - other.x } else { other.x - centre.x }, other.y - centre.y);
        let ring = (x * x + y * y).sqrt() / (RADIUS * centre.size) * RINGS;
        let sector = || (((y.atan2(x) - centre.angle) / TAU).rem_euclid(1.0) * SECTORS as f32) as u32 % SECTORS;
        if ring > 0.0 && ring < RINGS { 1 << (ring as u32 * SECTORS + sector()) } else { 0 }
    };
    points.map(bit).fold(0, |bits, bit| bits | bit)
}
