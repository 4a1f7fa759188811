//! The vocabulary of the papers' recipes. One serves every recipe with its feature.

use borsh::{BorshDeserialize, BorshSerialize};

use super::file::Kind;
use crate::FormatError;
use crate::recipe::{Feature, HAMMING_BITS, PART_CENTRES, PART_LENGTH};

const KIND: Kind = Kind { magic: b"reeltrace flat vocabulary\n", version: 1 };

/// Descriptors, centres and residuals are bytes. A residual of zero is 128.
#[derive(Clone, Debug, PartialEq, BorshSerialize, BorshDeserialize)]
pub struct FlatVocabulary {
    pub feature: Feature,
    /// One after another.
    pub centres: Vec<u8>,
    /// The orthogonal rows of the Hamming embedding, one after another.
    pub projection: Vec<i16>,
    /// For each word, the median of each projected value.
    pub medians: Vec<[i16; HAMMING_BITS]>,
    /// For each part of a residual in turn, its centres.
    pub part_centres: Vec<u8>,
    /// By part, the query's centre and the reference's: the place of the first among the neighbours of the second.
    pub ranks: Vec<[u8; PART_CENTRES]>,
}

impl FlatVocabulary {
    pub fn words(&self) -> u32 {
        self.medians.len() as u32
    }

    pub fn is_one(bytes: &[u8]) -> bool {
        bytes.starts_with(KIND.magic)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        KIND.write(self)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, FormatError> {
        KIND.read(bytes, |it: &Self| {
            let rows = [it.medians.len(), HAMMING_BITS, PART_CENTRES];
            rows[0] > 0
                && it.ranks.len() * PART_LENGTH == it.part_centres.len()
                && rows.map(|rows| rows * it.feature.length())
                    == [it.centres.len(), it.projection.len(), it.part_centres.len()]
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vocabulary::file::assert_damage_is_refused;

    #[test]
    fn bytes_round_trip_and_any_damage_or_wrong_length_is_refused() {
        let vocabulary = FlatVocabulary {
            feature: Feature::Surf,
            centres: vec![7; 3 * 64],
            projection: vec![-3; HAMMING_BITS * 64],
            medians: vec![[5; HAMMING_BITS]; 3],
            part_centres: vec![9; PART_CENTRES * 64],
            ranks: vec![[1; PART_CENTRES]; 4 * PART_CENTRES],
        };
        assert_eq!(FlatVocabulary::from_bytes(&vocabulary.to_bytes()).as_ref(), Ok(&vocabulary));
        assert_damage_is_refused(&vocabulary.to_bytes(), FlatVocabulary::from_bytes);
        assert!(
            FlatVocabulary::from_bytes(&FlatVocabulary { feature: Feature::Mbh, ..vocabulary }.to_bytes()).is_err()
        );
    }
}
