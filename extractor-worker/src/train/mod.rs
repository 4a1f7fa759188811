//! Makes a vocabulary from footage: a `mirrored` one for the default recipe, or a `flat` one for the papers'.

mod flat;
mod kmeans;
mod mirrored;
mod projection;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Mutex;

use kmeans::cluster_bytes;
use mirrored::MAX_WORDS;
use rayon::prelude::*;
use reeltrace_node::lock;
use reeltrace_signature::recipe::Coding;
use reeltrace_signature::{DESCRIPTOR_LENGTH, Recipe};

use crate::decode::{Decoders, Purpose, Sample};
use crate::extract::ARCHIVE_POINTS;
use crate::{ExtractError, papers, sift};

/// The thesis never gives its number of words. These are Ren's large and small vocabularies.
const THESIS_WORDS: usize = 20_000;
const SALIENCY_WORDS: usize = 65;

#[derive(Debug, thiserror::Error)]
#[error("the footage gave {found} different points, but even the smallest vocabulary needs {needed}; give more")]
pub struct TooLittleFootage {
    pub found: usize,
    pub needed: usize,
}

/// A fair sample of the footage's descriptors, of bounded size. It keeps those with the lowest hashes, so it is the
/// same in whatever order the videos are read, and footage that repeats counts once.
pub struct TrainingSet {
    recipe: Recipe,
    kept: Mutex<BTreeMap<u64, Box<[u8]>>>,
}

impl TrainingSet {
    pub fn new(recipe: Recipe) -> Self {
        Self { recipe, kept: Mutex::default() }
    }

    /// How many words the recipe's vocabulary can have.
    pub fn possible_words(&self) -> RangeInclusive<usize> {
        (if self.recipe == Recipe::Default { mirrored::MIN_WORDS } else { 16 })..=MAX_WORDS
    }

    /// The length of a descriptor, the fewest for each word, and the most that are kept.
    fn sizes(&self) -> (usize, usize, usize) {
        match self.recipe {
            Recipe::Default => (DESCRIPTOR_LENGTH, 4, 3_000_000),
            Recipe::Paper(parts) => (parts.feature.length(), 8, 8 * MAX_WORDS),
        }
    }

    /// Reads up to `most_seconds`. Returns why only a part of the video could be read, if that is so.
    pub fn add_video(
        &self,
        decoders: &Decoders,
        path: &Path,
        most_seconds: u32,
        progress: impl Fn(u64) + Sync,
    ) -> Result<Option<String>, ExtractError> {
        let (level, mut is_cut_short) = (reeltrace_simd::best(), false);
        let mut decoding = decoders.open(path, Purpose::of(self.recipe, false))?;
        let samples = decoding.by_ref().take_while(|sample| {
            is_cut_short = matches!(sample, Sample::Small { time_ms, .. } if time_ms / 1000 >= most_seconds);
            !is_cut_short
        });
        samples.par_bridge().for_each(|sample| match (sample, self.recipe) {
            (Sample::Large { pictures, .. }, Recipe::Default) => {
                self.add(sift::features(level, &pictures[0], ARCHIVE_POINTS).descriptors.as_flattened())
            }
            (Sample::Large { pictures, .. }, Recipe::Paper(parts)) => {
                self.add(&papers::features(level, parts.feature, false, &pictures).descriptors)
            }
            (Sample::Progress { bytes }, _) => progress(bytes),
            _ => {}
        });
        if is_cut_short { Ok(None) } else { Ok(decoding.finish()?.damage) }
    }

    /// One after another.
    pub fn add(&self, descriptors: &[u8]) {
        let (length, _, most) = self.sizes();
        let hash = |it: &[u8]| u64::from_le_bytes(blake3::hash(it).as_bytes().as_chunks().0[0]);
        let hashed: Vec<_> =
            descriptors.chunks(length).map(|descriptor| (hash(descriptor), descriptor.into())).collect();
        let mut kept = lock(&self.kept);
        kept.extend(hashed);
        while kept.len() > most {
            kept.pop_last();
        }
    }

    /// A vocabulary file with as many words as the footage can fill, up to `most_words` or the recipe's usual number.
    pub fn train(&self, most_words: Option<usize>) -> Result<Vec<u8>, TooLittleFootage> {
        let kept = std::mem::take(&mut *lock(&self.kept));
        let ((length, per_word, _), (fewest, most)) = (self.sizes(), self.possible_words().into_inner());
        let usual = match self.recipe {
            Recipe::Default => MAX_WORDS,
            Recipe::Paper(parts) if parts.coding == Coding::Histogram => SALIENCY_WORDS,
            Recipe::Paper(_) => THESIS_WORDS,
        };
        let words = (kept.len() / per_word).min(most_words.unwrap_or(usual).clamp(fewest, most));
        if words < fewest {
            return Err(TooLittleFootage { found: kept.len(), needed: fewest * per_word });
        }
        let descriptors: Vec<u8> = kept.into_values().flatten().collect();
        let Recipe::Paper(parts) = self.recipe else {
            return Ok(mirrored::train(descriptors.as_chunks().0, words).to_bytes());
        };
        let cluster = if parts.coding == Coding::Histogram { flat::cluster_incrementally } else { cluster_bytes };
        Ok(flat::complete(parts.feature, &descriptors, cluster(&descriptors, length, words)).to_bytes())
    }
}
