//! The features and quantizers of the papers' recipes. "The thesis" is Özkan 2014.
//!
//! `points` finds blobs with `hessian`, and describes them by SIFT in three forms or by `surf`, and by their visual
//! `groups`. `trajectories` follows the `flow`. The `encoder` makes postings of either, through a `kdtree`.

mod encoder;
pub mod flow;
mod groups;
mod hessian;
pub(crate) mod kdtree;
mod points;
mod surf;
#[cfg(test)]
mod tests;
mod trajectories;

pub use encoder::Encoder;
pub(crate) use encoder::{project, residual};
use reeltrace_signature::Picture;
use reeltrace_signature::recipe::{Coding, Feature, PAPER_PIXELS, Parts};
use reeltrace_simd::Level;

use crate::decode::{Look, Shot};

/// The thesis gives neither. A query is larger and has more points, so that an inset shows those of the archive.
const ARCHIVE_SIDE: usize = 400;
const QUERY_SIDE: usize = 640;
const ARCHIVE_POINTS: usize = 300;
const QUERY_POINTS: usize = 600;

/// Those of one second.
#[derive(Default)]
pub struct Features {
    pub spots: Vec<Spot>,
    /// One after another.
    pub descriptors: Vec<u8>,
}

/// All of a feature but its descriptor.
#[derive(Clone, Copy, Debug)]
pub struct Spot {
    pub place: u32,
    /// In radians, finer than the place has it. A trajectory has none.
    pub angle: Option<f32>,
    pub group: u32,
}

/// Histograms are compared whole, so theirs must be made as the archive's are.
pub fn looks_closer(parts: Parts, is_query: bool) -> bool {
    is_query && parts.coding != Coding::Histogram
}

/// What the decoder must send of each second.
pub fn look(parts: Parts, is_query: bool) -> Look {
    let side = if looks_closer(parts, is_query) { QUERY_SIDE } else { ARCHIVE_SIDE };
    let (side, shot) = match parts.feature {
        Feature::Sift | Feature::FlipSift | Feature::Surf => (side, Shot::Grey),
        Feature::Opponent => (side, Shot::Colours),
        Feature::Hog | Feature::Mbh => (PAPER_PIXELS as usize, Shot::Burst(trajectories::LENGTH + 1)),
    };
    Look { side, shot, is_query }
}

/// `pictures` are as [`look`] asks for them.
pub fn features(level: Level, feature: Feature, looks_closer: bool, pictures: &[Picture]) -> Features {
    if feature.is_trajectory() {
        return trajectories::features(level, feature, pictures);
    }
    points::features(level, feature, pictures, if looks_closer { QUERY_POINTS } else { ARCHIVE_POINTS })
}

/// Scales to a length, unless there is next to nothing to scale.
fn with_length<const N: usize>(values: [f32; N], length: f32) -> [f32; N] {
    let scale = length / values.iter().map(|value| value * value).sum::<f32>().sqrt().max(1e-2);
    values.map(|value| value * scale)
}

fn to_byte(value: f32) -> u8 {
    (value + 0.5) as u8
}
