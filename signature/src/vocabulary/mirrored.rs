//! The default recipe's words: a projection, then two levels of centres. All of it is integers, so that every processor
//! gives a descriptor the same word and code.
//!
//! Mirroring a picture only changes the sign of the second half of a projected [`Vector`]. So each centre stands for
//! two words, itself (even) and its mirror image (odd), and a point is mirrored by flipping the lowest bit of its
//! word. Its code stays the same.

use borsh::{BorshDeserialize, BorshSerialize};

use super::file::Kind;
use crate::FormatError;

pub const DESCRIPTOR_LENGTH: usize = 128;
pub const DIMENSIONS: usize = 64;
/// Centres of the first level, not counting their mirror images.
pub const CELLS: usize = 128;

const KIND: Kind = Kind { magic: b"reeltrace vocabulary\n", version: 1 };

pub type Vector = [i8; DIMENSIONS];

pub fn mirrored_word(word: u32) -> u32 {
    word ^ 1
}

/// vector = round((descriptor · matrix − offset) / [`Projection::DIVISOR`]).
#[derive(Clone, Debug, PartialEq, BorshSerialize, BorshDeserialize)]
pub struct Projection {
    pub matrix: Box<[[i16; DIMENSIONS]; DESCRIPTOR_LENGTH]>,
    pub offset: [i32; DIMENSIONS],
}

impl Projection {
    pub const DIVISOR: f32 = 1024.0;
}

#[derive(Clone, Debug, PartialEq, BorshSerialize, BorshDeserialize)]
pub struct Vocabulary {
    pub projection: Projection,
    pub cells: Box<[Vector; CELLS]>,
    /// The same number for each cell, cell by cell, as bytes of [`Vector`]s.
    pub centres: Vec<u8>,
    /// For each centre, what a match on it is worth: more for words that were rare in training.
    pub weights: Vec<u8>,
}

impl Vocabulary {
    pub fn words(&self) -> u32 {
        2 * self.weights.len() as u32
    }

    pub fn weight(&self, word: u32) -> u8 {
        self.weights[word as usize / 2]
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        KIND.write(self)
    }

    pub fn is_one(bytes: &[u8]) -> bool {
        bytes.starts_with(KIND.magic)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, FormatError> {
        KIND.read(bytes, |it: &Self| {
            let count = it.weights.len();
            (1..=256 * CELLS).contains(&count) && count.is_multiple_of(CELLS) && it.centres.len() == count * DIMENSIONS
        })
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    #[test]
    fn bytes_round_trip_and_any_damage_is_refused() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let vocabulary = Vocabulary {
            projection: Projection { matrix: Box::new([[3; DIMENSIONS]; DESCRIPTOR_LENGTH]), offset: [-7; DIMENSIONS] },
            cells: Box::new([[-1; DIMENSIONS]; CELLS]),
            centres: (0..CELLS * DIMENSIONS).map(|_| rng.random()).collect(),
            weights: vec![9; CELLS],
        };
        let bytes = vocabulary.to_bytes();
        assert_eq!(Vocabulary::from_bytes(&bytes), Ok(vocabulary));
        crate::vocabulary::file::assert_damage_is_refused(&bytes, Vocabulary::from_bytes);
    }
}
