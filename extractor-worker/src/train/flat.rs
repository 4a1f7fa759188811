//! The vocabulary of the papers' recipes: words, the Hamming embedding, and the product quantizer.

use std::f64::consts::TAU;

use nalgebra::DMatrix;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use reeltrace_signature::FlatVocabulary;
use reeltrace_signature::recipe::{Feature, HAMMING_BITS, PART_CENTRES, PART_LENGTH};

use super::kmeans::{assign_bytes, cluster_bytes};
use crate::papers::kdtree::distance;
use crate::papers::{project, residual};

/// Enough for 256 centres, or for Ren's 65.
const FEW_DESCRIPTORS: usize = 20_000;

/// All the rest, once the words' centres are known.
pub fn complete(feature: Feature, descriptors: &[u8], centres: Vec<u8>) -> FlatVocabulary {
    let (length, projection) = (feature.length(), orthogonal_rows(feature.length()));
    let words = assign_bytes(descriptors, &centres, length);
    let project = |descriptor| project(reeltrace_simd::best(), &projection, descriptor);
    let mut members = vec![Vec::new(); centres.len() / length];
    descriptors.chunks(length).zip(&words).for_each(|(descriptor, &word)| members[word].push(project(descriptor)));
    let medians_of = |(members, centre): (Vec<[i16; HAMMING_BITS]>, _)| {
        let members = if members.is_empty() { vec![project(centre)] } else { members };
        std::array::from_fn(|bit| {
            let mut values: Vec<i16> = members.iter().map(|member| member[bit]).collect();
            values.sort_unstable();
            values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
        })
    };
    let medians = members.into_par_iter().zip(centres.par_chunks(length)).map(medians_of).collect();

    let few = descriptors.chunks(length).zip(words).take(FEW_DESCRIPTORS);
    let residuals: Vec<Vec<u8>> =
        few.map(|(descriptor, word)| residual(descriptor, &centres[word * length..])).collect();
    let cluster_part = |first: usize| {
        let parts: Vec<u8> = residuals.iter().flat_map(|it| &it[first..first + PART_LENGTH]).copied().collect();
        cluster_bytes(&parts, PART_LENGTH, PART_CENTRES)
    };
    let part_centres: Vec<u8> = (0..length).step_by(PART_LENGTH).flat_map(cluster_part).collect();
    let ranks = part_centres.chunks(PART_CENTRES * PART_LENGTH).flat_map(neighbour_ranks).collect();
    FlatVocabulary { feature, centres, projection, medians, part_centres, ranks }
}

/// From the QR decomposition of a Gaussian matrix (thesis, section 3.1.2).
fn orthogonal_rows(length: usize) -> Vec<i16> {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let gaussian = |_, _| (-2.0 * (1.0 - rng.random::<f64>()).ln()).sqrt() * (TAU * rng.random::<f64>()).cos();
    DMatrix::from_fn(length, HAMMING_BITS, gaussian)
        .qr()
        .q()
        .iter()
        .map(|value| (4096.0 * value).round() as i16)
        .collect()
}

/// A centre is its own first neighbour, also where another equals it.
fn neighbour_ranks(centres: &[u8]) -> Vec<[u8; PART_CENTRES]> {
    let (centres, mut ranks) = (centres.as_chunks::<PART_LENGTH>().0, vec![[0; PART_CENTRES]; PART_CENTRES]);
    for (reference, centre) in centres.iter().enumerate() {
        let mut neighbours = Vec::from_iter(0..PART_CENTRES);
        neighbours.sort_by_cached_key(|&other| (distance(centre, &centres[other]), other != reference));
        (0..=u8::MAX).zip(neighbours).for_each(|(rank, query)| ranks[query][reference] = rank);
    }
    ranks
}

/// Ren's incremental clustering, which that paper only cites: in one pass, a descriptor joins the nearest centre within
/// a radius or starts a new one. The radius is searched for that gives `count` centres, or the most below that.
pub fn cluster_incrementally(descriptors: &[u8], length: usize, count: usize) -> Vec<u8> {
    let pass = |limit: u32| {
        let (mut centres, mut sums) = (Vec::<u8>::new(), Vec::<(u32, Vec<u32>)>::new());
        for descriptor in descriptors.chunks(length).take(FEW_DESCRIPTORS) {
            let nearest = centres.chunks(length).map(|centre| distance(centre, descriptor)).zip(0..).min();
            let at = nearest.filter(|(distance, _)| *distance <= limit).map_or(sums.len(), |(_, at)| at);
            if at == sums.len() {
                (at < count).then_some(())?;
                sums.push((0, vec![0; length]));
                centres.extend(descriptor);
            }
            let (members, sums) = &mut sums[at];
            *members += 1;
            for ((value, sum), &entry) in centres[at * length..].iter_mut().zip(sums).zip(descriptor) {
                *sum += u32::from(entry);
                *value = (*sum as f32 / *members as f32 + 0.5) as u8;
            }
        }
        Some(centres)
    };
    let (mut low, mut high, mut best) = (0, 2 * length as u32 * 255 * 255, Vec::new());
    while low < high && best.len() < count * length {
        let middle = low.midpoint(high);
        match pass(middle) {
            Some(centres) => (high, best) = (middle, std::cmp::max_by_key(best, centres, Vec::len)),
            None => low = middle + 1,
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use reeltrace_signature::recipe::Coding;

    use super::*;
    use crate::papers::{Encoder, Features};

    const PLANTED: usize = 8;

    /// The planted centres, and descriptors around each in turn.
    fn planted(rng: &mut ChaCha8Rng) -> (Vec<u8>, Vec<u8>) {
        let centres: Vec<u8> = (0..PLANTED * 64).map(|_| rng.random_range(30..220)).collect();
        let near = centres.iter().cycle().take(400 * centres.len()).map(|value| value - 20 + rng.random_range(0..=40));
        (centres.clone(), near.collect())
    }

    #[test]
    fn both_clusterings_find_the_planted_centres() {
        let (centres, descriptors) = planted(&mut ChaCha8Rng::seed_from_u64(1));
        for found in [cluster_bytes(&descriptors, 64, PLANTED), cluster_incrementally(&descriptors, 64, PLANTED)] {
            assert!(found.len() == centres.len() && found.iter().zip(&centres).all(|(a, b)| a.abs_diff(*b) <= 3));
        }
    }

    #[test]
    fn codes_are_balanced_and_close_for_a_descriptor_that_changed_a_little() {
        let mut rng = ChaCha8Rng::seed_from_u64(2);
        let (centres, descriptors) = planted(&mut rng);
        let vocabulary = complete(Feature::Surf, &descriptors, centres);
        let (encoder, count) = (Encoder::new(vocabulary.clone()), descriptors.len() / 64);
        let changed = descriptors.iter().map(|value| value - 2 + rng.random_range(0..=4)).collect();
        let other = [&descriptors[PLANTED * 64..], &descriptors[..PLANTED * 64]].concat();
        let [own, changed, other] = [descriptors, changed, other].map(|descriptors| {
            let (features, level) = (Features { spots: Vec::new(), descriptors }, reeltrace_simd::best());
            let words = encoder.words(level, &features);
            assert!(words.iter().enumerate().all(|(at, &word)| word as usize == at % PLANTED));
            [Coding::Hamming, Coding::Product].map(|coding| encoder.residuals(level, coding, &features, &words))
        });
        let bits = |theirs: &[u8]| {
            own[0].iter().zip(theirs).map(|(a, b)| (a ^ b).count_ones()).sum::<u32>() as f32 / count as f32
        };
        assert!(
            (bits(&vec![0; 4 * count]) - 16.0).abs() < 0.2
                && (bits(&other[0]) - 16.0).abs() < 0.5
                && bits(&changed[0]) < 2.0
        );
        let rank = |theirs: &[u8]| {
            let rank =
                |at: usize| vocabulary.ranks[at % 4 * PART_CENTRES + usize::from(theirs[at])][usize::from(own[1][at])];
            (0..4 * count).map(|at| f32::from(rank(at))).sum::<f32>() / (4 * count) as f32
        };
        assert!(rank(&own[1]) == 0.0 && rank(&changed[1]) < 5.0 && rank(&other[1]) > 110.0);
    }
}
