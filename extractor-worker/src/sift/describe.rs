//! A blob's directions and its descriptor, from patches with one vector to a row.

use std::sync::LazyLock;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16, i32x16};

use super::Descriptor;
use crate::scale_space::blobs::Blob;
use crate::scale_space::histograms::{DIRECTION_BINS, Windows};
use crate::scale_space::patch::{self, samples, steps};
use crate::scale_space::pyramid::{LANES, Plane};

pub const SIDE: usize = LANES;
/// Sample spacings, in units of the blob's sigma. The descriptor's is a little under the blur, so nothing is missed.
pub const DIRECTION_SPACING: f32 = 0.55;
pub const DESCRIPTOR_SPACING: f32 = 0.9;

type Patch = patch::Patch<SIDE, { samples(SIDE) }>;

/// Directions are taken over 1.5 sigma, and a cell has 3.
pub static WINDOWS: LazyLock<Windows<SIDE>> =
    LazyLock::new(|| Windows::new(SIDE, 1.5 / DIRECTION_SPACING, 3.0 / DESCRIPTOR_SPACING));

pub fn direction_histogram(level: Level, plane: &Plane, blob: &Blob) -> [f32; DIRECTION_BINS] {
    let steps = steps(DIRECTION_SPACING * blob.sigma(), 0.0);
    dispatch!(level, simd => WINDOWS.directions(simd, &Patch::sample(simd, plane, [blob.x, blob.y], steps)))
}

pub fn descriptor(level: Level, plane: &Plane, blob: &Blob, angle: f32) -> Descriptor {
    let steps = steps(DESCRIPTOR_SPACING * blob.sigma(), angle);
    dispatch!(level, simd => root_normalise(simd, &WINDOWS.cells(simd, &Patch::sample(simd, plane, [blob.x, blob.y], steps))))
}

/// Clips at a fifth of the length, as Lowe does, then takes the root of each entry's share of the sum.
#[inline(always)]
fn root_normalise<S: Simd>(simd: S, histograms: &[f32; 128]) -> Descriptor {
    let parts = histograms.as_chunks().0;
    let (mut squares, mut sum) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 0.0));
    for part in parts {
        let part = f32x16::load_array_ref(simd, part);
        squares = part.mul_add(part, squares);
    }
    let limit = 0.2 * squares.reduce_sum().sqrt();
    for part in parts {
        sum += f32x16::load_array_ref(simd, part).min(limit);
    }
    let scale = 512.0 * 512.0 / sum.reduce_sum().max(1e-20);
    let mut descriptor = [0; 128];
    for (part, out) in parts.iter().zip(descriptor.as_chunks_mut::<16>().0) {
        let roots = ((f32x16::load_array_ref(simd, part).min(limit) * scale).sqrt() + 0.5).min(255.0);
        *out = roots.to_int::<i32x16<S>>().to_array().map(|root| root as u8);
    }
    descriptor
}
