use reeltrace_signature::mirrored_word;

use super::*;
use crate::sift::tests::blotches;
use crate::sift::{features, mirrored_index};

fn setup() -> (Vocabulary, Vec<Descriptor>) {
    let descriptors = features(reeltrace_simd::best(), &blotches(200, 150, 1), 200).descriptors;
    (Vocabulary::from_bytes(&crate::built_in_codebook().vocabulary).unwrap(), descriptors)
}

fn words(level: Level, vocabulary: &Vocabulary, descriptors: &[Descriptor]) -> Vec<(u32, u64)> {
    let mut words = Vec::new();
    Quantizer::new(vocabulary).quantize::<1>(level, descriptors, |_, word, code| words.push((word, code)));
    words
}

fn plain_word(vocabulary: &Vocabulary, descriptor: &Descriptor) -> (u32, u64) {
    let Projection { matrix, offset } = &vocabulary.projection;
    let vector: Vector = std::array::from_fn(|at| {
        let sum: i64 = descriptor.iter().zip(matrix.iter()).map(|(&d, row)| i64::from(d) * i64::from(row[at])).sum();
        ((sum - i64::from(offset[at])) as f64 / 1024.0).round_ties_even().clamp(-127.0, 127.0) as i8
    });
    let distance = |a: &Vector, b: &Vector| a.iter().zip(b).map(|(&a, &b)| (a as i32 - b as i32).pow(2)).sum::<i32>();
    let sides = [vector, mirrored(vector)];
    let cell = (0..2 * CELLS).min_by_key(|cell| distance(&sides[cell % 2], &vocabulary.cells[cell / 2])).unwrap();
    let centre = |index: usize| -> Vector { vocabulary.centres.as_chunks().0[index].map(u8::cast_signed) };
    let per_cell = vocabulary.weights.len() / CELLS;
    let index =
        (cell / 2 * per_cell..).take(per_cell).min_by_key(|&it| distance(&sides[cell % 2], &centre(it))).unwrap();
    let signs = (0..DIMENSIONS).filter(|&bit| sides[cell % 2][bit] > centre(index)[bit]).map(|bit| 1 << bit).sum();
    ((2 * index + cell % 2) as u32, signs)
}

#[test]
fn every_level_gives_the_plain_word_and_code() {
    let (vocabulary, descriptors) = setup();
    let plain: Vec<_> = descriptors.iter().map(|descriptor| plain_word(&vocabulary, descriptor)).collect();
    assert_eq!(plain.len(), 200);
    for level in reeltrace_simd::all() {
        assert_eq!(words(level, &vocabulary, &descriptors), plain);
        assert_eq!(words(level, &vocabulary, &[]), []);
    }
}

#[test]
fn a_mirrored_descriptor_has_the_mirrored_word_and_the_same_code() {
    let (vocabulary, descriptors) = setup();
    let mirrors: Vec<Descriptor> =
        descriptors.iter().map(|it| std::array::from_fn(|at| it[mirrored_index(at)])).collect();
    let level = reeltrace_simd::best();
    let expected: Vec<_> =
        words(level, &vocabulary, &descriptors).iter().map(|it| (mirrored_word(it.0), it.1)).collect();
    assert_eq!(words(level, &vocabulary, &mirrors), expected);
}
