//! The default recipe's vocabulary: a projection, cells with their mirror images, and each cell's centres.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use reeltrace_signature::{CELLS, Vector, Vocabulary};

use super::{kmeans, projection};
use crate::extract::ARCHIVE_POINTS;
use crate::quantize::{Projector, mirrored};
use crate::sift::Descriptor;

/// Each centre stands for a word and its mirror image.
pub const MIN_WORDS: usize = 2 * CELLS * 8;
pub const MAX_WORDS: usize = 2 * CELLS * 256;
/// Enough for the projection and the first level.
const FEW_DESCRIPTORS: usize = 200_000;

pub fn train(descriptors: &[Descriptor], words: usize) -> Vocabulary {
    let few = descriptors.len().min(FEW_DESCRIPTORS);
    let projection = projection::fit(&descriptors[..few], &mut ChaCha8Rng::seed_from_u64(1));
    let projector = Projector::new(&projection);
    let vectors: Vec<Vector> =
        descriptors.par_chunks(1024).flat_map_iter(|it| projector.project(reeltrace_simd::best(), it)).collect();

    let cells = kmeans::cluster(&vectors[..few], CELLS, true);
    let mut members = vec![Vec::new(); CELLS];
    for (&vector, cell) in vectors.iter().zip(kmeans::assign(&vectors, &cells, true)) {
        members[cell / 2].push(if cell % 2 == 0 { vector } else { mirrored(vector) });
    }
    let per_cell = words / (2 * CELLS);
    let usual_count = vectors.len() as f32 / (per_cell * CELLS) as f32;
    let (mut centres, mut weights) = (Vec::new(), Vec::new());
    for (members, cell) in members.iter_mut().zip(&cells) {
        members.push(*cell);
        let own = kmeans::cluster(members, per_cell, false);
        let mut counts = vec![0.0; per_cell];
        kmeans::assign(members, &own, false).into_iter().for_each(|centre| counts[centre] += 1.0);
        centres.extend(own.as_flattened().iter().map(|value| value.cast_unsigned()));
        weights.extend(counts.into_iter().map(|count| word_weight(count / usual_count)));
    }
    Vocabulary { projection, cells: cells.try_into().expect("as many as asked for"), centres, weights }
}

/// Squared inverse document frequency, as in a tf-idf dot product, with 16 for a word of the usual frequency.
fn word_weight(times_usual: f32) -> u8 {
    let usual = (MAX_WORDS as f32 / ARCHIVE_POINTS as f32).ln();
    (16.0 * (1.0 - times_usual.max(0.5).ln() / usual).max(0.25).powi(2)).round() as u8
}
