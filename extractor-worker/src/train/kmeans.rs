//! Lloyd's k-means on whole-number vectors.

use rayon::prelude::*;
use reeltrace_signature::{DIMENSIONS, Vector};

use crate::papers::kdtree::KdTree;
use crate::quantize::{Centres, mirrored};

const ROUNDS: usize = 15;
/// Many centres have few members each, and settle sooner.
const ROUNDS_FOR_MANY: usize = 6;

/// The vectors must be in random order: the first ones are the start. `assign` is given the centres, and must call
/// back with each vector and its centre.
fn lloyd<T: Copy + Into<i64> + TryFrom<i64>>(
    vectors: &[T],
    length: usize,
    count: usize,
    assign: impl Fn(&[T], &mut dyn FnMut(usize, &[T])),
) -> Vec<T> {
    let mut spare = vectors.chunks(length).cycle();
    let mut centres: Vec<T> = spare.by_ref().take(count).flatten().copied().collect();
    for _ in 0..if count > 1024 { ROUNDS_FOR_MANY } else { ROUNDS } {
        let (mut members, mut sums) = (vec![0u32; count], vec![0i64; count * length]);
        assign(&centres, &mut |centre, vector| {
            members[centre] += 1;
            sums[centre * length..].iter_mut().zip(vector).for_each(|(sum, &value)| *sum += value.into());
        });
        for ((centre, sums), members) in centres.chunks_mut(length).zip(sums.chunks(length)).zip(members) {
            let mean = |&sum: &i64| T::try_from((sum as f64 / f64::from(members)).round() as i64).ok().expect("a mean");
            match members {
                0 => centre.copy_from_slice(spare.next().expect("it cycles")),
                _ => centre.iter_mut().zip(sums).for_each(|(value, sum)| *value = mean(sum)),
            }
        }
    }
    centres
}

/// Each vector's nearest centre. With mirrors, centre n is 2n and its mirror image is 2n + 1.
pub fn assign(vectors: &[Vector], centres: &[Vector], with_mirrors: bool) -> Vec<usize> {
    let centres = if with_mirrors { Centres::with_mirrors(centres) } else { Centres::new(centres) };
    vectors
        .par_chunks(512)
        .flat_map_iter(|some| centres.nearest::<1>(reeltrace_simd::best(), some))
        .map(|[it]| it)
        .collect()
}

/// At most 256 centres, mirrors included.
pub fn cluster(vectors: &[Vector], count: usize, with_mirrors: bool) -> Vec<Vector> {
    let centres = lloyd(vectors.as_flattened(), DIMENSIONS, count, |centres, found| {
        for (&vector, nearest) in vectors.iter().zip(assign(vectors, centres.as_chunks().0, with_mirrors)) {
            let vector = if with_mirrors && nearest % 2 == 1 { mirrored(vector) } else { vector };
            found(if with_mirrors { nearest / 2 } else { nearest }, &vector);
        }
    });
    centres.as_chunks().0.to_vec()
}

/// Through a kd-tree.
pub fn assign_bytes(vectors: &[u8], centres: &[u8], length: usize) -> Vec<usize> {
    let tree = KdTree::new(centres, length);
    vectors.par_chunks(length).map(|vector| tree.nearest(reeltrace_simd::best(), vector) as usize).collect()
}

/// The thesis's eq. 16, for any number of centres.
pub fn cluster_bytes(vectors: &[u8], length: usize, count: usize) -> Vec<u8> {
    lloyd(vectors, length, count, |centres, found| {
        assign_bytes(vectors, centres, length)
            .into_iter()
            .zip(vectors.chunks(length))
            .for_each(|(at, it)| found(at, it));
    })
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    #[test]
    fn planted_centres_are_found_through_their_mirror_images() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let planted: Vec<Vector> = (0..4).map(|_| std::array::from_fn(|_| rng.random_range(-80..80))).collect();
        let vectors: Vec<Vector> = (0..2000)
            .map(|at| {
                let near = planted[at % 4].map(|value| value + rng.random_range(-9..=9));
                if at >= 4 && rng.random() { mirrored(near) } else { near }
            })
            .collect();
        for (found, planted) in cluster(&vectors, 4, true).iter().zip(&planted) {
            assert!(found.iter().zip(planted).all(|(a, b)| a.abs_diff(*b) <= 1));
        }
    }
}
