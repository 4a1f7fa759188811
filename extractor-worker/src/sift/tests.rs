use std::f32::consts::TAU;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use reeltrace_signature::Place;

use super::describe::*;
use super::detect::{BORDER, MIN_RESPONSE, extrema};
use super::*;
use crate::scale_space::blobs::Blob;
use crate::scale_space::histograms::{DIRECTION_BINS, offset};
use crate::scale_space::pyramid::{LEVELS, Plane, blur, half_kernel, load};

/// Overlapping discs of all sizes and shades, which have points as photographs do.
pub fn blotches(width: usize, height: usize, seed: u64) -> Picture {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let mut disc =
        || (rng.random_range(0..width), rng.random_range(0..height), rng.random_range(2..12usize), rng.random::<u8>());
    let discs: Vec<_> = (0..width * height / 40).map(|_| disc()).collect();
    Picture::from_fn(width, height, |x, y| {
        let covering = discs.iter().find(|disc| x.abs_diff(disc.0).pow(2) + y.abs_diff(disc.1).pow(2) < disc.2.pow(2));
        covering.map_or(128, |disc| disc.3)
    })
}

fn plane_of(picture: &Picture) -> Plane {
    let mut plane = Plane::default();
    load(picture, &mut plane);
    plane
}

fn at(plane: &Plane, x: isize, y: isize) -> f32 {
    plane.values
        [y.clamp(0, plane.height as isize - 1) as usize * plane.stride + x.clamp(0, plane.width as isize - 1) as usize]
}

#[test]
fn every_level_blurs_as_a_plain_loop_does() {
    for (width, height, sigma) in [(1, 1, 1.0), (15, 9, 1.4), (16, 30, 1.9), (33, 4, 2.3), (50, 21, 2.6)] {
        let source = plane_of(&blotches(width, height, 1));
        let taps = half_kernel(sigma);
        let reach = || 1 - taps.len() as isize..taps.len() as isize;
        for level in reeltrace_simd::all() {
            let mut blurred = Plane::default();
            blur(level, &source, &mut blurred, sigma);
            for (x, y) in (0..width as isize).flat_map(|x| (0..height as isize).map(move |y| (x, y))) {
                let row =
                    |dy: isize| reach().map(|dx| taps[dx.unsigned_abs()] * at(&source, x + dx, y + dy)).sum::<f32>();
                let plain: f32 = reach().map(|dy| taps[dy.unsigned_abs()] * row(dy)).sum();
                assert!((at(&blurred, x, y) - plain).abs() < 1e-3);
            }
        }
    }
}

#[test]
fn every_level_finds_the_extrema_of_a_plain_loop() {
    for (width, height) in [(75, 60), (64, 33), (131, 12)] {
        let mut pyramid = Pyramid::default();
        pyramid.build(reeltrace_simd::best(), &blotches(width, height, 2));
        let octave = &pyramid.octaves[0];
        let difference = |[level, x, y]: [usize; 3]| {
            at(&octave[level + 1], x as isize, y as isize) - at(&octave[level], x as isize, y as isize)
        };
        let is_extremum = |&[level, x, y]: &[usize; 3]| {
            let value = difference([level, x, y]);
            let mut around = (0..27).map(|n| difference([level + n / 9 - 1, x + n / 3 % 3 - 1, y + n % 3 - 1]));
            value.abs() >= MIN_RESPONSE && around.all(|other| other * value.signum() <= value.abs())
        };
        let inner = move |x| (BORDER..height - BORDER).map(move |y| (x, y));
        let all =
            (1..=LEVELS).flat_map(|level| (BORDER..width - BORDER).flat_map(inner).map(move |(x, y)| [level, x, y]));
        let plain: Vec<_> = all.filter(is_extremum).collect();
        assert!(!plain.is_empty());
        for level in reeltrace_simd::all() {
            let mut found = extrema(level, octave);
            found.sort_unstable();
            assert_eq!(found, plain);
        }
    }
}

/// The row, column, magnitude and direction (in turns) of each gradient of a patch.
fn plain_gradients(plane: &Plane, blob: &Blob, spacing: f32, angle: f32) -> Vec<(usize, usize, f32, f32)> {
    let (sin, cos) = angle.sin_cos();
    let sample = |along: f32, across: f32| {
        let x = blob.x + spacing * blob.sigma() * (along * cos - across * sin);
        let y = blob.y + spacing * blob.sigma() * (along * sin + across * cos);
        let (left, top) = (x.floor(), y.floor());
        let row = |row: isize| {
            at(plane, left as isize, row) * (left + 1.0 - x) + at(plane, left as isize + 1, row) * (x - left)
        };
        row(top as isize) * (top + 1.0 - y) + row(top as isize + 1) * (y - top)
    };
    let gradient = |index: usize| {
        let (u, v) = (offset(index % SIDE, SIDE), offset(index / SIDE, SIDE));
        let (dx, dy) = (sample(u + 1.0, v) - sample(u - 1.0, v), sample(u, v + 1.0) - sample(u, v - 1.0));
        (index / SIDE, index % SIDE, dx.hypot(dy), dy.atan2(dx).rem_euclid(TAU) / TAU)
    };
    (0..SIDE * SIDE).map(gradient).collect()
}

#[test]
fn every_level_describes_as_a_plain_loop_does() {
    let mut plane = Plane::default();
    blur(reeltrace_simd::best(), &plane_of(&blotches(70, 50, 3)), &mut plane, 2.0);
    let mut rng = ChaCha8Rng::seed_from_u64(3);
    for _ in 0..60 {
        let (x, y, angle) = (rng.random_range(3.0..67.0), rng.random_range(3.0..47.0), rng.random_range(0.0..TAU));
        let blob = Blob { octave: 0, level: rng.random_range(0.0..4.0), x, y, response: 1.0 };
        let mut directions = [0.0; DIRECTION_BINS];
        for (row, column, magnitude, turns) in plain_gradients(&plane, &blob, DIRECTION_SPACING, 0.0) {
            let bin = (turns * DIRECTION_BINS as f32).round() as usize % DIRECTION_BINS;
            directions[bin] += magnitude * WINDOWS.direction[row] * WINDOWS.direction[column];
        }
        let mut cells = [0.0f32; DESCRIPTOR_LENGTH];
        for (row, column, magnitude, turns) in plain_gradients(&plane, &blob, DESCRIPTOR_SPACING, angle) {
            for cell in 0..16 {
                let (weight, bin) =
                    (magnitude * WINDOWS.cells[cell / 4][row] * WINDOWS.cells[cell % 4][column], turns * 8.0);
                cells[8 * cell + bin as usize % 8] += weight * (1.0 - bin.fract());
                cells[8 * cell + (bin as usize + 1) % 8] += weight * bin.fract();
            }
        }
        let limit = 0.2 * cells.iter().map(|value| value * value).sum::<f32>().sqrt();
        let cells = cells.map(|value| value.min(limit));
        let plain = cells.map(|value| (512.0 * (value / cells.iter().sum::<f32>()).sqrt()).min(255.0));
        for level in reeltrace_simd::all() {
            // A gradient right between two bins may fall into either.
            let moved: f32 =
                direction_histogram(level, &plane, &blob).iter().zip(directions).map(|(a, b)| (a - b).abs()).sum();
            assert!(moved < 0.08 * directions.iter().sum::<f32>());
            assert!(
                descriptor(level, &plane, &blob, angle).iter().zip(plain).all(|(&a, b)| (f32::from(a) - b).abs() < 4.0)
            );
        }
    }
}

#[test]
fn a_mirrored_picture_has_mirrored_points_and_permuted_descriptors() {
    // Halving keeps the first column, so both ends of a row survive only at such a width.
    let picture = blotches(193, 120, 4);
    let mirrored = Picture::from_fn(193, 120, |x, y| picture.pixels[y * 193 + 192 - x]);
    let [plain, flipped] = [picture, mirrored].map(|picture| features(reeltrace_simd::best(), &picture, 1000));
    let has_twin = |(point, descriptor): &(&Point, &Descriptor)| {
        let expected = Place::new(**point).mirrored();
        let is_alike = |other: &Descriptor| {
            (0..DESCRIPTOR_LENGTH).all(|at| other[at].abs_diff(descriptor[mirrored_index(at)]) <= 3)
        };
        flipped
            .points
            .iter()
            .zip(&flipped.descriptors)
            .any(|(&point, other)| Place::new(point) == expected && is_alike(other))
    };
    let twins = plain.points.iter().zip(&plain.descriptors).filter(has_twin).count();
    assert!(plain.points.len() > 100 && twins * 100 > plain.points.len() * 90, "{twins} of {}", plain.points.len());
}

#[test]
fn plain_and_tiny_pictures_have_no_points() {
    for picture in [Picture::from_fn(100, 80, |_, _| 77), blotches(400, 5, 5), blotches(1, 1, 5)] {
        assert!(features(reeltrace_simd::best(), &picture, 100).points.is_empty());
    }
}
