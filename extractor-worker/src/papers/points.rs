//! The four spatial descriptors (thesis, section 2.1.2), each on a patch of 41×41 samples.

use std::f32::consts::PI;
use std::sync::LazyLock;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};
use reeltrace_signature::recipe::Feature;
use reeltrace_signature::{Picture, Place};

use super::{Features, Spot, groups, hessian, surf, to_byte, with_length};
use crate::scale_space::blobs::{Blob, best_first};
use crate::scale_space::histograms::{Windows, offset, peaks};
use crate::scale_space::patch::{self, samples, steps};
use crate::scale_space::pyramid::{LANES, Plane, Pyramid, vector_at};

pub const SIDE: usize = 41;
const WIDE: usize = SIDE.next_multiple_of(LANES);
/// The patch's radius, in units of the blob's sigma.
const RADIUS: f32 = 10.0;
const SAMPLES_PER_SIGMA: f32 = (SIDE / 2) as f32 / RADIUS;
const MOST_DIRECTIONS: usize = 4;

pub type Patch = patch::Patch<SIDE, { samples(SIDE) }>;

static WINDOWS: LazyLock<Windows<WIDE>> =
    LazyLock::new(|| Windows::new(SIDE, 3.0 * SAMPLES_PER_SIGMA, SIDE as f32 / 4.0));

/// Of a grey picture, or for Opponent SIFT of a red, a green and a blue one.
pub fn features(level: Level, feature: Feature, pictures: &[Picture], count: usize) -> Features {
    let (picture, pyramids) = (&pictures[0], pyramids(level, pictures));
    let grey = &pyramids[pyramids.len() - 1];
    let (mut points, mut descriptors) = (Vec::new(), Vec::new());
    for blob in best_first(hessian::blobs(level, grey), picture, count) {
        let (is_flipped, angles) = orient(level, feature, &sample(level, grey, &blob, 0.0, false));
        for angle in angles.into_iter().take(count - points.len()) {
            points.push((blob.point(picture, angle), is_flipped));
            for pyramid in &pyramids {
                let patch = sample(level, pyramid, &blob, angle, is_flipped);
                match feature {
                    Feature::Surf => descriptors.extend(surf::descriptor(&patch)),
                    _ => descriptors.extend(sift(level, &patch)),
                }
            }
        }
        if points.len() == count {
            break;
        }
    }
    let spot = |&(point, is_flipped)| Spot {
        place: Place::new(point).0,
        angle: Some(point.angle),
        group: groups::signature(point, is_flipped, points.iter().map(|(other, _)| *other)),
    };
    Features { spots: points.iter().map(spot).collect(), descriptors }
}

/// Of the grey picture, or of the three channels of eq. 7. The last of those is grey.
fn pyramids(level: Level, pictures: &[Picture]) -> Vec<Pyramid> {
    let (width, height) = (pictures[0].width, pictures[0].height);
    let mixes: &[(&[f32], f32)] = match pictures.len() {
        1 => &[(&[1.0], 1.0)],
        _ => &[(&[1.0, -1.0, 0.0], 2.0), (&[1.0, 1.0, -2.0], 6.0), (&[1.0, 1.0, 1.0], 3.0)],
    };
    let build = |(mix, square): &(&[f32], f32)| {
        let sum = |at: usize| mix.iter().zip(pictures).map(|(share, it)| share * f32::from(it.pixels[at])).sum::<f32>();
        let fill = |plane: &mut Plane| plane.fill(width, height, |x, y| sum(y * width + x) / square.sqrt());
        let mut pyramid = Pyramid::default();
        pyramid.build_with(level, width.min(height), fill);
        pyramid
    };
    mixes.iter().map(build).collect()
}

/// A flipped patch is mirrored first, and then turned.
fn sample(level: Level, pyramid: &Pyramid, blob: &Blob, angle: f32, is_flipped: bool) -> Patch {
    let steps = steps(blob.sigma() / SAMPLES_PER_SIGMA, angle).map(|[x, y]| [if is_flipped { -x } else { x }, y]);
    dispatch!(level, simd => Patch::sample(simd, pyramid.nearest_plane(blob), [blob.x, blob.y], steps))
}

/// Whether the patch must be flipped, and its directions after that.
fn orient(level: Level, feature: Feature, upright: &Patch) -> (bool, Vec<f32>) {
    if feature == Feature::Surf {
        return (false, vec![surf::direction(upright)]);
    }
    let is_flipped = feature == Feature::FlipSift && dispatch!(level, simd => curl(simd, upright)) < 0.0;
    let angles = peaks::<MOST_DIRECTIONS>(dispatch!(level, simd => WINDOWS.directions(simd, upright)));
    (is_flipped, angles.map(|angle| if is_flipped { PI - angle } else { angle }).collect())
}

/// Eq. 8 to 14 sum the gradient along the radius, which mirroring leaves as it is. This sums the gradient g around
/// the centre, as g·|g|, because g itself cancels on every circle.
#[inline(always)]
fn curl<S: Simd>(simd: S, patch: &Patch) -> f32 {
    static OFFSETS: LazyLock<[f32; WIDE]> = LazyLock::new(|| std::array::from_fn(|at| offset(at, SIDE)));
    let mut sum = f32x16::splat(simd, 0.0);
    for row in 0..SIDE {
        for column in (0..WIDE).step_by(LANES) {
            let ([dx, dy], x, y) =
                (patch.differences(simd, row, column), vector_at(simd, &*OFFSETS, column), OFFSETS[row]);
            let (square, around) = (x.mul_add(x, y * y), dy * x - dx * y);
            let fading = (-square * (1.0 / (SIDE / 2).pow(2) as f32) + 1.0).max(0.0);
            sum += around * around.abs() * fading / square.max(1.0);
        }
    }
    sum.reduce_sum()
}

/// Eq. 5 and 6, with Lowe's normalising, clipping and normalising again.
fn sift(level: Level, patch: &Patch) -> [u8; 128] {
    dispatch!(level, simd => {
        let cells = with_length(WINDOWS.cells(simd, patch), 512.0);
        // A channel of a grey picture has no gradients, and stays empty.
        let length = cells.iter().map(|value| value * value).sum::<f32>().sqrt();
        with_length(cells.map(|value| value.min(0.2 * 512.0)), length).map(to_byte)
    })
}
