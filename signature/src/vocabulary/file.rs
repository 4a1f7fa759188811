//! A vocabulary file: magic, version, BLAKE3 of the rest, and the fields in Borsh.

use borsh::{BorshDeserialize, BorshSerialize};

use crate::FormatError;

pub struct Kind {
    pub magic: &'static [u8],
    pub version: u32,
}

impl Kind {
    pub fn write(&self, fields: &impl BorshSerialize) -> Vec<u8> {
        let body = borsh::to_vec(fields).expect("writing to memory");
        [self.magic, &self.version.to_le_bytes(), blake3::hash(&body).as_bytes(), &body].concat()
    }

    pub fn read<T: BorshDeserialize>(&self, bytes: &[u8], is_sound: fn(&T) -> bool) -> Result<T, FormatError> {
        const WHAT: &str = "the vocabulary";
        let mut rest = bytes.strip_prefix(self.magic).ok_or(FormatError::NotAVocabulary)?;
        let (found, hash) = <(u32, [u8; 32])>::deserialize(&mut rest).map_err(|_| FormatError::Damaged(WHAT))?;
        if found != self.version {
            return Err(FormatError::OtherVersion { what: WHAT, found, known: self.version });
        }
        let fields = (blake3::hash(rest) == hash).then(|| borsh::from_slice(rest).ok()).flatten();
        fields.filter(is_sound).ok_or(FormatError::Damaged(WHAT))
    }
}

#[cfg(test)]
pub fn assert_damage_is_refused<T>(bytes: &[u8], read: fn(&[u8]) -> Result<T, FormatError>) {
    use rand::{RngExt, SeedableRng};

    let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    for _ in 0..200 {
        let at = rng.random_range(0..bytes.len());
        assert!(read(&bytes[..at]).is_err());
        let mut damaged = bytes.to_vec();
        damaged[at] ^= rng.random_range(1..=255);
        assert!(read(&damaged).is_err());
    }
}
