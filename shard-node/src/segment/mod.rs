//! A segment is an immutable set of postings, in order of word, cut into blocks. It knows nothing of RocksDB.

mod block;

use std::ops::Range;

pub use block::{Block, BlockWriter, FIXED_BYTES, List, Lists};
use reeltrace_signature::Partition;
use reeltrace_signature::recipe::PIECE_SECONDS;

/// One point of one archived frame. Within a word's list, postings are in this type's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Posting<'a> {
    pub frame: FrameNumber,
    pub place: u32,
    pub code: &'a [u8],
}

/// A position in the segment's table of pieces, and a second within that piece.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FrameNumber(pub u32);

impl FrameNumber {
    pub const MAX_PIECES: usize = (1 << 24) / PIECE_SECONDS as usize;

    #[inline(always)]
    fn from_bytes([low, middle, high]: [u8; 3]) -> Self {
        Self(u32::from_le_bytes([low, middle, high, 0]))
    }

    fn to_bytes(self) -> [u8; 3] {
        let [low, middle, high, _] = self.0.to_le_bytes();
        [low, middle, high]
    }

    pub fn new(piece: usize, second: u32) -> Self {
        Self(piece as u32 * PIECE_SECONDS + second)
    }

    pub fn piece(self) -> usize {
        (self.0 / PIECE_SECONDS) as usize
    }

    pub fn second(self) -> u32 {
        self.0 % PIECE_SECONDS
    }
}

/// What a segment holds.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Table {
    /// In order, which keeps each partition's and each video's postings together in every list.
    #[prost(message, repeated, tag = "1")]
    pub pieces: Vec<Piece>,
    /// For each block, its last word.
    #[prost(uint32, repeated, tag = "2")]
    pub last_words: Vec<u32>,
    /// For each word, how many frames hold it, if the recipe weights words by that.
    #[prost(uint32, repeated, tag = "3")]
    pub frames_with_word: Vec<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, prost::Message)]
pub struct Piece {
    #[prost(uint32, tag = "1")]
    pub partition: u32,
    /// The video's number on this shard. Numbers are never used again.
    #[prost(uint64, tag = "2")]
    pub video: u64,
    /// Which piece of the video this is.
    #[prost(uint32, tag = "3")]
    pub number: u32,
    #[prost(uint32, tag = "4")]
    pub postings: u32,
    /// Those with any posting.
    #[prost(uint32, tag = "5")]
    pub frames: u32,
}

impl Piece {
    pub fn partition(&self) -> Partition {
        Partition(self.partition as u8)
    }
}

/// How many frames the postings of a list are in.
pub fn count_frames(frames: impl Iterator<Item = FrameNumber>) -> u32 {
    let mut last = None;
    frames.filter(|&frame| last.replace(frame) != Some(frame)).count() as u32
}

impl Table {
    pub fn pieces_of(&self, partition: u32, video: u64) -> Range<usize> {
        let before = |video| self.pieces.partition_point(|piece| (piece.partition, piece.video) < (partition, video));
        before(video)..before(video + 1)
    }

    /// The block that would hold a word's list.
    pub fn block_of(&self, word: u32) -> Option<usize> {
        Some(self.last_words.partition_point(|&last| last < word)).filter(|&block| block < self.last_words.len())
    }
}
