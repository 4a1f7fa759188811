//! Each kernel, at every level of vector instructions, against a plain loop.

use nalgebra::Matrix3;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::contrast::{CONTRAST_FLOOR, RADIUS};
use super::*;
use crate::verify::Transform;

const SIZE: Size = Size { width: 21, height: 13 };

fn random_stack(seed: u64) -> Stack {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    SIZE.pixels().map(|_| std::array::from_fn(|_| rng.random_range(0.0..255.0))).collect()
}

fn picture(stack: &[Lanes], lane: usize) -> Vec<f32> {
    stack.iter().map(|lanes| lanes[lane]).collect()
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn around(at: usize, radius: usize) -> impl Iterator<Item = usize> {
    let is_near = move |other: &usize| {
        (other % SIZE.width).abs_diff(at % SIZE.width).max((other / SIZE.width).abs_diff(at / SIZE.width)) <= radius
    };
    (0..SIZE.width * SIZE.height).filter(is_near)
}

#[track_caller]
fn assert_near(found: f32, plain: f32) {
    assert!((found - plain).abs() <= 2e-3 * plain.abs().max(1.0), "{found} is not {plain}");
}

#[test]
fn interleaving_puts_each_picture_in_its_lane() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    for (count, length) in [(1, 5), (16, 64), (7, 53)] {
        let pictures: Vec<Vec<u8>> = (0..count).map(|_| (0..length).map(|_| rng.random()).collect()).collect();
        let plain: Stack = (0..length)
            .map(|at| std::array::from_fn(|lane| pictures.get(lane).map_or(0.0, |it| it[at].into())))
            .collect();
        for level in reeltrace_simd::all() {
            assert_eq!(
                to_floats(level, &interleave(level, &pictures.iter().map(Vec::as_slice).collect::<Vec<_>>())),
                plain
            );
        }
    }
}

#[test]
fn products_jumps_and_variance_match_plain_sums() {
    let (a, b) = (random_stack(1), random_stack(2));
    let pictures: Vec<_> = [&a, &b].iter().flat_map(|stack| (0..LANES).map(|lane| picture(stack, lane))).collect();
    let distance = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f32>();
    let mean: Vec<f32> = (0..a.len()).map(|at| pictures.iter().map(|it| it[at]).sum::<f32>() / 32.0).collect();
    for level in reeltrace_simd::all() {
        let (paired, all, jumped) = (dots(level, &a, &b), all_dots(level, &a, LANES, &b), jumps(level, &a, &b, 5.0));
        for lane in 0..LANES {
            let (this, next) = (&pictures[lane], &pictures[lane + 1]);
            assert_near(paired[lane], dot(this, &pictures[LANES + lane]));
            (0..LANES).for_each(|other| assert_near(all[lane][other], dot(this, &pictures[LANES + other])));
            assert_near(jumped[lane], distance(this, next) / (dot(this, this) + dot(next, next) + 5.0));
        }
        let spread = variance(level, [&a, &b].into_iter().map(|stack| (&stack[..], [1.0 / 32.0; LANES])));
        assert_near(spread, pictures.iter().map(|it| distance(it, &mean)).sum::<f32>() / 32.0);
    }
}

#[test]
fn box_sums_and_normalisation_match_plain_loops() {
    let stack = random_stack(3);
    let values = picture(&stack, 5);
    let is_shown = |at: usize| at % SIZE.width > 3;
    let mean = |at: usize, of: &dyn Fn(usize) -> f32| {
        let shown = || around(at, RADIUS).filter(|&other| is_shown(other));
        shown().map(of).sum::<f32>() / shown().count() as f32
    };
    let details: Vec<f32> = (0..values.len()).map(|at| values[at] - mean(at, &|other| values[other])).collect();
    for level in reeltrace_simd::all() {
        for radius in [0, 2, 15] {
            let sums = box_sum(level, &stack, SIZE, radius);
            (0..values.len())
                .for_each(|at| assert_near(sums[at][5], around(at, radius).map(|other| values[other]).sum()));
        }
        let normalised = Mask::new(level, SIZE, (0..values.len()).map(is_shown)).normalise(level, stack.clone());
        for (at, lanes) in normalised.iter().enumerate() {
            let contrast = (mean(at, &|other| details[other].powi(2)) + CONTRAST_FLOOR.powi(2)).sqrt();
            assert_near(lanes[5], if is_shown(at) { details[at] / contrast } else { 0.0 });
        }
    }
}

#[test]
fn a_warp_reads_a_ramp_where_the_transform_points() {
    let source = Size { width: 80, height: 45 };
    let ramp: Vec<[u8; LANES]> =
        source.pixels().map(|(x, y)| std::array::from_fn(|lane| (x + 2 * y + lane) as u8)).collect();
    for zoom in [0.2, 0.45, 0.6, 0.75, 0.9, 1.1] {
        let transform = Transform(Matrix3::new(zoom, -0.2 * zoom, 0.05, 0.2 * zoom, zoom, -0.02, 0.1, 0.0, 1.0));
        let warp = Warp::new(&transform, source, SIZE);
        for level in reeltrace_simd::all() {
            for ((x, y), lanes) in SIZE.pixels().zip(warp.apply(level, &ramp)).skip(SIZE.width * 5 + 5).take(10) {
                let [u, v] = transform.apply(SIZE.position(x, y));
                assert!((lanes[7] - ((u * 80.0 + 39.5) + 2.0 * (v * 80.0 + 22.0) + 7.0)).abs() < 0.5);
            }
        }
    }
}

#[test]
fn each_lane_is_moved_by_its_own_shift_and_the_shift_is_found_again() {
    let wave = |x: f32, y: f32| 20.0 * ((0.4 * x + 0.1 * y).sin() + (0.45 * y).cos());
    let shifts: Shifts = std::array::from_fn(|lane| [lane as f32 / 16.0 - 0.5, 0.4 - lane as f32 / 20.0]);
    let stack = |shifts: Shifts| -> Stack {
        SIZE.pixels().map(|(x, y)| shifts.map(|[dx, dy]| wave(x as f32 + dx, y as f32 + dy))).collect()
    };
    let (still, plain) = (stack([[0.0; 2]; LANES]), stack(shifts));
    for level in reeltrace_simd::all() {
        let mask = Mask::new(level, SIZE, SIZE.pixels().map(|(x, y)| (2..19).contains(&x) && (2..11).contains(&y)));
        let moved = shifted(level, &still, &mask, &shifts);
        for at in (0..still.len()).filter(|&at| mask.is_shown(at)) {
            assert!(moved[at].iter().zip(plain[at]).all(|(a, b)| (a - b).abs() < 0.2));
        }
        let found = shift_step(level, &plain, &still, &mask);
        assert!(found.as_flattened().iter().zip(shifts.as_flattened()).all(|(a, b)| (a - b).abs() < 0.06));
    }
}
