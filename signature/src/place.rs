//! Where a point is. Lengths are in units of the picture's long side, from its centre, with y pointing down.

use std::f32::consts::{PI, TAU};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    pub x: f32,
    pub y: f32,
    /// Radians, clockwise from the x axis.
    pub angle: f32,
    /// The standard deviation of the blur at which the point was found.
    pub size: f32,
}

/// A [`Point`] in 32 bits. From the lowest bit up: x (10 bits), y (10), angle (6), size (6, eighths of an octave).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place(pub u32);

const SMALLEST_SIZE_LOG2: f32 = -10.0;
const POSITIONS: f32 = 1024.0;
const ANGLES: u32 = 64;
const SIZES_PER_OCTAVE: f32 = 8.0;

/// Of so many in a whole turn.
#[inline]
pub fn nearest_step(radians: f32, steps: u32) -> u32 {
    (radians.rem_euclid(TAU) / TAU * steps as f32).round() as u32 % steps
}

impl Place {
    pub fn new(point: Point) -> Self {
        let position = |value: f32| ((value + 0.5) * POSITIONS).clamp(0.0, POSITIONS - 1.0) as u32;
        let angle = nearest_step(point.angle, ANGLES);
        let size = ((point.size.log2() - SMALLEST_SIZE_LOG2) * SIZES_PER_OCTAVE).round().clamp(0.0, 63.0) as u32;
        Self(position(point.x) | position(point.y) << 10 | angle << 20 | size << 26)
    }

    #[inline(always)]
    pub fn position(self) -> [f32; 2] {
        [self.0 & 1023, self.0 >> 10 & 1023].map(|step| (step as f32 + 0.5) / POSITIONS - 0.5)
    }

    /// In 64ths of a turn.
    #[inline(always)]
    pub fn angle_step(self) -> i32 {
        (self.0 >> 20 & 63) as i32
    }

    /// In eighths of an octave.
    #[inline(always)]
    pub fn size_step(self) -> i32 {
        (self.0 >> 26) as i32
    }

    /// The papers' recipes have steps of their own, at most 64.
    pub fn with_angle_step(self, step: u32) -> Self {
        Self(self.0 & !(63 << 20) | step << 20)
    }

    /// The same point in the picture flipped left to right.
    pub fn mirrored(self) -> Self {
        let angle = (ANGLES + ANGLES / 2 - self.angle_step() as u32) % ANGLES;
        Self(self.0 ^ 1023).with_angle_step(angle)
    }
}

/// Where a trajectory is. As a [`Place`], it has its spread (9 bits) and its level (3) for an angle and a size.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Track {
    /// The mean of its points.
    pub position: [f32; 2],
    /// The root of the summed variances of x and y.
    pub spread: f32,
    /// Of the pyramid: each is smaller by the root of 2.
    pub level: u32,
}

const SPREAD_STEPS: f32 = 8192.0;

impl From<Track> for Place {
    fn from(Track { position: [x, y], spread, level }: Track) -> Self {
        let position = Self::new(Point { x, y, angle: 0.0, size: 0.0 });
        Self(position.0 | ((spread * SPREAD_STEPS).round() as u32).min(511) << 20 | level << 29)
    }
}

impl From<Place> for Track {
    #[inline(always)]
    fn from(place: Place) -> Self {
        Self { position: place.position(), spread: (place.0 >> 20 & 511) as f32 / SPREAD_STEPS, level: place.0 >> 29 }
    }
}

/// A turn, zoom and shift that takes points of a reference to a query.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pose {
    /// The zoom times the cosine and the sine of the turn.
    pub linear: [f32; 2],
    pub shift: [f32; 2],
}

impl Pose {
    /// The turn and zoom between two points, read from their directions and sizes.
    pub fn linear_between(reference: Place, query: Place) -> [f32; 2] {
        let zoom = ((query.size_step() - reference.size_step()) as f32 / SIZES_PER_OCTAVE).exp2();
        let (sin, cos) = ((query.angle_step() - reference.angle_step()) as f32 * PI / (ANGLES / 2) as f32).sin_cos();
        [zoom * cos, zoom * sin]
    }

    /// The pose with this turn and zoom that takes `from` to `to`.
    pub fn through(linear: [f32; 2], from: [f32; 2], to: [f32; 2]) -> Self {
        let turned = Self { linear, shift: [0.0; 2] }.apply(from);
        Self { linear, shift: [to[0] - turned[0], to[1] - turned[1]] }
    }

    #[inline(always)]
    pub fn apply(&self, [x, y]: [f32; 2]) -> [f32; 2] {
        let [a, b] = self.linear;
        [a * x - b * y + self.shift[0], b * x + a * y + self.shift[1]]
    }

    pub fn zoom(&self) -> f32 {
        (self.linear[0].powi(2) + self.linear[1].powi(2)).sqrt()
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    fn random_point(rng: &mut ChaCha8Rng) -> Point {
        let [x, y] = [(); 2].map(|()| rng.random_range(-0.49..0.49));
        Point { x, y, angle: rng.random_range(-7.0..7.0), size: rng.random_range(0.002..0.1) }
    }

    #[test]
    fn packing_keeps_the_position_and_commutes_with_mirroring() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        for _ in 0..1000 {
            let point = random_point(&mut rng);
            let place = Place::new(point);
            let [x, y] = place.position();
            assert!((x - point.x).abs() < 0.0005 && (y - point.y).abs() < 0.0005);
            assert_eq!(place.mirrored(), Place::new(Point { x: -point.x, angle: PI - point.angle, ..point }));
        }
    }

    #[test]
    fn one_match_gives_the_turn_and_zoom() {
        let reference = Point { x: 0.1, y: 0.0, angle: 1.0, size: 0.01 };
        let query = Point { x: 0.0, y: 0.3, angle: 1.0 + PI / 2.0, size: 0.02 };
        let linear = Pose::linear_between(Place::new(reference), Place::new(query));
        let [x, y] = Pose::through(linear, [0.1, 0.0], [0.0, 0.3]).apply([0.0, 0.0]);
        assert!(x.abs() < 0.01 && (y - 0.1).abs() < 0.01, "{x} {y}");
    }
}
