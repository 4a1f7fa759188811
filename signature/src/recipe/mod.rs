//! How videos are described. Stored signatures depend on the constants here, so changing one needs a new recipe.

mod parts;

use std::fmt;
use std::str::FromStr;

pub use parts::*;

use crate::FormatError;

/// The archive is described once a second, and arrives in pieces of this many seconds.
pub const PIECE_SECONDS: u32 = 256;
/// The longest video, far above any programme or day-long recording. Times fit 32 bits of milliseconds.
pub const MAX_VIDEO_SECONDS: u32 = 7 * 24 * 3600;
/// A query with no frame that has this many words is too plain to match anything.
pub const MIN_FRAME_WORDS: usize = 12;
/// A shorter video has only one or two described frames, and its copies are found only if those have enough in them.
pub const MIN_RELIABLE_DURATION_MS: u32 = 2000;
/// The most words, over all its points, that one described frame may hold.
pub const MAX_FRAME_WORDS: usize = 8192;
/// The long side of the query pictures that candidates are verified on.
pub const QUERY_PICTURE_SIDE: usize = 160;
/// Query pictures are at least this far apart, which keeps every frame of a video at 30 frames a second.
pub const QUERY_PICTURE_MIN_GAP_MS: u32 = 30;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Recipe {
    /// RootSIFT, Hamming embedding, weak geometric consistency, and verification on thumbnails.
    #[default]
    Default,
    /// A method of one of the papers, as they describe it.
    Paper(Parts),
}

impl Recipe {
    /// Names this recipe with one vocabulary file. Signatures can be compared only when their fingerprints are equal.
    pub fn fingerprint(self, vocabulary_file: &[u8]) -> String {
        format!("{self}/{}", &blake3::hash(vocabulary_file).to_hex()[..16])
    }

    pub fn of_fingerprint(fingerprint: &str) -> Result<Self, FormatError> {
        fingerprint.split_once('/').map_or(fingerprint, |(recipe, _)| recipe).parse()
    }

    /// The width of a point's code.
    pub fn code_bytes(self) -> usize {
        match self {
            Self::Default => size_of::<u64>(),
            Self::Paper(parts) => parts.code_bytes(),
        }
    }
}

impl fmt::Display for Recipe {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Default => out.write_str("default"),
            Self::Paper(parts) => parts.fmt(out),
        }
    }
}

impl FromStr for Recipe {
    type Err = FormatError;

    fn from_str(text: &str) -> Result<Self, FormatError> {
        match text.trim().to_lowercase().as_str() {
            "default" => Ok(Self::Default),
            terms => Parts::parse(terms).map(Self::Paper).map_err(FormatError::UnknownRecipe),
        }
    }
}
