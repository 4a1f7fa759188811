//! Descriptors to words and codes (thesis, section 3.1), and those to a frame's postings (section 3.2).

use std::collections::BTreeMap;

use fearless_simd::{Level, dispatch};
use reeltrace_proto::Points;
use reeltrace_signature::recipe::{Code, Coding, HAMMING_BITS, PART_CENTRES, PART_LENGTH, Parts, Switch, WHOLE_SHARE};
use reeltrace_signature::{FlatVocabulary, Place, nearest_step};

use super::Features;
use super::kdtree::KdTree;

/// A frame with fewer points counts as having these, or one chance match with a plain frame would outweigh a copy.
const FEWEST_COUNTED: usize = 300;

pub struct Encoder {
    vocabulary: FlatVocabulary,
    words: KdTree,
    parts: Vec<KdTree>,
}

/// Eq. 19. The rows have a length of 4096, and the values are in eighths.
pub fn project(level: Level, projection: &[i16], descriptor: &[u8]) -> [i16; HAMMING_BITS] {
    let mut values = [0; HAMMING_BITS];
    dispatch!(level, _ => for (value, row) in values.iter_mut().zip(projection.chunks_exact(descriptor.len())) {
        let products = row.iter().zip(descriptor).map(|(&weight, &entry)| i32::from(weight) * i32::from(entry));
        *value = (products.fold(0, i32::wrapping_add) >> 9) as i16;
    });
    values
}

/// Eq. 23, around 128.
pub fn residual(descriptor: &[u8], centre: &[u8]) -> Vec<u8> {
    descriptor
        .iter()
        .zip(centre)
        .map(|(&entry, &centre)| (128 + i16::from(entry) - i16::from(centre)).clamp(0, 255) as u8)
        .collect()
}

impl Encoder {
    pub fn new(vocabulary: FlatVocabulary) -> Self {
        let parts =
            vocabulary.part_centres.chunks(PART_CENTRES * PART_LENGTH).map(|it| KdTree::new(it, PART_LENGTH)).collect();
        Self { words: KdTree::new(&vocabulary.centres, vocabulary.feature.length()), parts, vocabulary }
    }

    /// All three steps. Recipes that have a step in common can share its result.
    pub fn encode(&self, level: Level, parts: Parts, features: &Features) -> Points {
        let words = self.words(level, features);
        Self::postings(parts, features, &words, &self.residuals(level, parts.coding, features, &words))
    }

    /// Eq. 17.
    pub fn words(&self, level: Level, features: &Features) -> Vec<u32> {
        features.descriptors.chunks(self.vocabulary.feature.length()).map(|it| self.words.nearest(level, it)).collect()
    }

    /// The Hamming codes (eq. 20) or the product codes (eq. 24 and 25), one after another.
    pub fn residuals(&self, level: Level, coding: Coding, features: &Features, words: &[u32]) -> Vec<u8> {
        let (FlatVocabulary { feature, centres, projection, medians, .. }, mut codes) = (&self.vocabulary, Vec::new());
        for (descriptor, word) in features.descriptors.chunks(feature.length()).zip(words.iter().map(|&it| it as usize))
        {
            match coding {
                Coding::Word | Coding::Histogram => {}
                Coding::Hamming => {
                    let above = project(level, projection, descriptor)
                        .into_iter()
                        .zip(medians[word])
                        .map(|(it, median)| it > median);
                    codes.extend(above.fold(0u32, |bits, bit| bits << 1 | u32::from(bit)).to_le_bytes());
                }
                Coding::Product => {
                    let residual = residual(descriptor, &centres[word * feature.length()..]);
                    codes.extend(
                        residual.chunks(PART_LENGTH).zip(&self.parts).map(|(part, own)| own.nearest(level, part) as u8),
                    );
                }
            }
        }
        codes
    }

    pub fn postings(parts: Parts, features: &Features, words: &[u32], residuals: &[u8]) -> Points {
        let (mut counts, mut points) = (BTreeMap::<u32, f32>::new(), Points::default());
        words.iter().for_each(|&word| *counts.entry(word).or_default() += 1.0);
        // The term frequency of eq. 27 is the word's, so its postings divide it among them.
        let share = |word: u32| match parts.coding == Coding::Histogram || parts.has(Switch::RawTf) {
            true => (WHOLE_SHARE * counts[&word] / words.len() as f32).round() as u16,
            false => (WHOLE_SHARE / words.len().max(FEWEST_COUNTED) as f32).round() as u16,
        };
        if parts.coding == Coding::Histogram {
            for &word in counts.keys() {
                points.push(word, &parts.write_code(Code { share: share(word), group: 0, residual: &[] }), 0);
            }
            return points;
        }
        let (width, steps) = (residuals.len() / words.len().max(1), parts.angle_steps());
        for (at, (spot, &word)) in features.spots.iter().zip(words).enumerate() {
            // Eq. 28.
            let step = spot.angle.map(|angle| nearest_step(angle, steps));
            let place = step.map_or(spot.place, |step| Place(spot.place).with_angle_step(step).0);
            let code = Code { share: share(word), group: spot.group, residual: &residuals[at * width..][..width] };
            points.push(word, &parts.write_code(code), place);
        }
        points
    }
}
