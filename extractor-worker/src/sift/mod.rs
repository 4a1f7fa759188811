//! Points and their RootSIFT descriptors (Lowe 2004; Arandjelović and Zisserman 2012).
//!
//! It departs from Lowe where that saves time: the first octave is not doubled, only the points that will be kept
//! are described, and each is described from a resampled 16×16 patch, one vector register to a row.

mod describe;
mod detect;

use std::cell::RefCell;

use reeltrace_signature::{DESCRIPTOR_LENGTH, Picture, Point};
use reeltrace_simd::Level;

use crate::scale_space::blobs::best_first;
use crate::scale_space::histograms::peaks;
use crate::scale_space::pyramid::Pyramid;

/// 4×4 cells, row by row, of 8 directions. Its length is 512.
pub type Descriptor = [u8; DESCRIPTOR_LENGTH];

#[derive(Default)]
pub struct Features {
    pub points: Vec<Point>,
    pub descriptors: Vec<Descriptor>,
}

/// The most useful `count` points of a picture, or all that it has.
pub fn features(level: Level, picture: &Picture, count: usize) -> Features {
    thread_local! {
        // Megabytes that are overwritten for each frame.
        static PYRAMID: RefCell<Pyramid> = RefCell::default();
    }
    PYRAMID.with_borrow_mut(|pyramid| {
        pyramid.build(level, picture);
        let mut features = Features::default();
        for blob in best_first(detect::blobs(level, pyramid), picture, count) {
            let plane = pyramid.nearest_plane(&blob);
            for angle in peaks::<2>(describe::direction_histogram(level, plane, &blob)) {
                if features.points.len() == count {
                    return features;
                }
                features.points.push(blob.point(picture, angle));
                features.descriptors.push(describe::descriptor(level, plane, &blob, angle));
            }
        }
        features
    })
}

/// Where a descriptor's entry goes when the picture is mirrored: its rows and its directions are reversed.
pub fn mirrored_index(index: usize) -> usize {
    let (row, column, direction) = (index / 32, index / 8 % 4, index % 8);
    (3 - row) * 32 + column * 8 + (8 - direction) % 8
}

#[cfg(test)]
pub(crate) mod tests;
