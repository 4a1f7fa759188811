//! The bytes of a block: the lists of a range of words, in columns that are scanned where they lie.
//!
//! Little-endian: the number of lists (u32); their words (u32 each); where each ends, counted in postings (u32 each);
//! then the postings' codes (as wide as the recipe says), frame numbers (24 bits each) and places (u32 each).

use std::ops::Range;

use reeltrace_simd::prefetch;

use super::{FrameNumber, Posting};
use crate::error::{Result, damaged};

/// Of a posting, beside its code.
pub const FIXED_BYTES: usize = 7;
/// A block ends with the list that takes it past this size.
const TARGET_BYTES: usize = 48 << 10;

#[derive(Default)]
pub struct BlockWriter {
    words: Vec<[u8; 4]>,
    ends: Vec<[u8; 4]>,
    codes: Vec<u8>,
    frames: Vec<[u8; 3]>,
    places: Vec<[u8; 4]>,
}

impl BlockWriter {
    /// Adds a word's whole list. Words must rise.
    pub fn push(&mut self, word: u32, list: &[Posting]) {
        if list.is_empty() {
            return;
        }
        self.frames.extend(list.iter().map(|posting| posting.frame.to_bytes()));
        self.places.extend(list.iter().map(|posting| posting.place.to_le_bytes()));
        for posting in list {
            // A copy of a known length is one instruction.
            match <[u8; 8]>::try_from(posting.code) {
                Ok(code) => self.codes.extend(code),
                Err(_) => self.codes.extend_from_slice(posting.code),
            }
        }
        self.words.push(word.to_le_bytes());
        self.ends.push((self.frames.len() as u32).to_le_bytes());
    }

    pub fn is_full(&self) -> bool {
        self.codes.len() + self.frames.len() * FIXED_BYTES >= TARGET_BYTES
    }

    /// The block's last word and its bytes, unless it is empty. The writer then starts another.
    pub fn take(&mut self) -> Option<(u32, Vec<u8>)> {
        let Self { words, ends, codes, frames, places } = self;
        let (last_word, count) = (u32::from_le_bytes(*words.last()?), (words.len() as u32).to_le_bytes());
        let bytes =
            [&count, words.as_flattened(), ends.as_flattened(), codes, frames.as_flattened(), places.as_flattened()];
        let bytes = bytes.concat();
        codes.clear();
        frames.clear();
        [words, ends, places].into_iter().for_each(Vec::clear);
        Some((last_word, bytes))
    }
}

/// Bytes that are known to be a block.
pub struct Block<B> {
    bytes: B,
    lists: usize,
    postings: usize,
    code_bytes: usize,
}

impl<B: AsRef<[u8]>> Block<B> {
    pub fn parse(bytes: B, code_bytes: usize) -> Result<Self> {
        let measure = || {
            let (lists, rest) = bytes.as_ref().split_first_chunk()?;
            let lists = u32::from_le_bytes(*lists) as usize;
            let (header, columns) = rest.split_at_checked(lists.checked_mul(8)?)?;
            let ends = &header.as_chunks().0[lists..];
            let postings = u32::from_le_bytes(*ends.last()?) as usize;
            let is_whole = columns.len() == postings.checked_mul(code_bytes + FIXED_BYTES)?;
            (is_whole && ends.is_sorted_by_key(|end| u32::from_le_bytes(*end))).then_some((lists, postings))
        };
        let (lists, postings) = measure().ok_or_else(|| damaged("a block of postings has the wrong length"))?;
        Ok(Self { bytes, lists, postings, code_bytes })
    }

    #[inline(always)]
    fn columns(&self) -> Columns<'_> {
        self.columns_in(self.bytes.as_ref())
    }

    #[inline(always)]
    fn columns_in<'a>(&self, bytes: &'a [u8]) -> Columns<'a> {
        let (header, columns) = bytes[4..].split_at(8 * self.lists);
        let (words, ends) = header.as_chunks().0.split_at(self.lists);
        let (codes, rest) = columns.split_at(self.code_bytes * self.postings);
        let (frames, places) = rest.split_at(3 * self.postings);
        let (frames, places) = (frames.as_chunks().0, places.as_chunks().0);
        Columns { words, ends, all: List { codes, code_bytes: self.code_bytes, frames, places } }
    }

    /// The list at a position, with its word.
    pub fn list_at(&self, index: usize) -> Option<(u32, List<'_>)> {
        (index < self.lists).then(|| self.columns().list_at(index))
    }

    pub fn list(&self, word: u32) -> Option<List<'_>> {
        let columns = self.columns();
        let index = columns.words.binary_search_by_key(&word, |word| u32::from_le_bytes(*word)).ok()?;
        Some(columns.list_at(index).1)
    }
}

impl<'a> Block<&'a [u8]> {
    /// The lists that it has of these rising words.
    pub fn lists(&self, words: &[u32]) -> Vec<(u32, List<'a>)> {
        let (columns, mut index) = (self.columns_in(self.bytes), 0);
        let list = |&word: &u32| {
            index += columns.words[index..].iter().take_while(|own| u32::from_le_bytes(**own) < word).count();
            (columns.words.get(index) == Some(&word.to_le_bytes())).then(|| columns.list_at(index))
        };
        words.iter().filter_map(list).collect()
    }
}

struct Columns<'a> {
    words: &'a [[u8; 4]],
    ends: &'a [[u8; 4]],
    all: List<'a>,
}

impl<'a> Columns<'a> {
    #[inline(always)]
    fn list_at(&self, index: usize) -> (u32, List<'a>) {
        let end = |index: usize| u32::from_le_bytes(self.ends[index]) as usize;
        (u32::from_le_bytes(self.words[index]), self.all.slice(index.checked_sub(1).map_or(0, end)..end(index)))
    }
}

#[derive(Clone, Copy)]
pub struct List<'a> {
    pub codes: &'a [u8],
    code_bytes: usize,
    frames: &'a [[u8; 3]],
    pub places: &'a [[u8; 4]],
}

/// Each with its word.
pub type Lists<'a> = [(u32, List<'a>)];

impl<'a> List<'a> {
    #[inline(always)]
    pub fn get(&self, index: usize) -> Posting<'a> {
        Posting {
            frame: FrameNumber::from_bytes(self.frames[index]),
            place: u32::from_le_bytes(self.places[index]),
            code: &self.codes[index * self.code_bytes..][..self.code_bytes],
        }
    }

    /// Asks for these postings' frames and places, so that the waits for memory overlap.
    #[inline(always)]
    pub fn prefetch(&self, indices: &[u32]) {
        for &at in indices {
            prefetch(&self.frames[at as usize]);
            prefetch(&self.places[at as usize]);
        }
    }

    #[inline(always)]
    pub fn postings(self) -> impl Iterator<Item = Posting<'a>> + use<'a> {
        (0..self.frames.len()).map(move |index| self.get(index))
    }

    /// The part of the list that belongs to some of the table's pieces.
    pub fn of_pieces(&self, pieces: Range<usize>) -> Self {
        let piece_of = |frame: &[u8; 3]| FrameNumber::from_bytes(*frame).piece();
        let start = self.frames.partition_point(|frame| piece_of(frame) < pieces.start);
        self.slice(start..start + self.frames[start..].partition_point(|frame| piece_of(frame) < pieces.end))
    }

    #[inline(always)]
    fn slice(&self, Range { start, end }: Range<usize>) -> Self {
        let codes = &self.codes[start * self.code_bytes..end * self.code_bytes];
        Self { codes, frames: &self.frames[start..end], places: &self.places[start..end], ..*self }
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    static CODES: [u8; 300] = {
        let (mut codes, mut at) = ([0; 300], 0);
        while at < codes.len() {
            (codes[at], at) = ((at * 37) as u8, at + 1);
        }
        codes
    };

    fn random_block(rng: &mut ChaCha8Rng, width: usize) -> (Vec<(u32, Vec<Posting<'static>>)>, Vec<u8>) {
        let mut writer = BlockWriter::default();
        let mut lists = Vec::new();
        for word in 0..rng.random_range(1..20) {
            let posting = |rng: &mut ChaCha8Rng| Posting {
                frame: FrameNumber::new(rng.random_range(0..6), rng.random_range(0..256)),
                place: rng.random(),
                code: &CODES[rng.random_range(0..256)..][..width],
            };
            let mut list: Vec<_> = (0..rng.random_range(1..30)).map(|_| posting(rng)).collect();
            list.sort();
            writer.push(3 * word, &list);
            writer.push(3 * word + 1, &[]);
            lists.push((3 * word, list));
        }
        (lists, writer.take().unwrap().1)
    }

    #[test]
    fn lists_and_their_pieces_come_back() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        for width in (2..=30).cycle().take(100) {
            let (lists, bytes) = random_block(&mut rng, width);
            let block = Block::parse(&bytes[..], width).unwrap();
            let all = (0..).map_while(|at| block.list_at(at)).map(|(word, list)| (word, list.postings().collect()));
            assert_eq!(all.collect::<Vec<_>>(), lists);
            let visited = block.lists(&[1, 6, 7, 30, 99]).into_iter().map(|(word, list)| (word, list.places.len()));
            assert!(lists.iter().filter(|it| [6, 30].contains(&it.0)).map(|it| (it.0, it.1.len())).eq(visited));
            for (word, mut list) in lists {
                list.retain(|posting| (2..4).contains(&posting.frame.piece()));
                assert_eq!(block.list(word).unwrap().of_pieces(2..4).postings().collect::<Vec<_>>(), list);
                assert!(block.list(word + 1).is_none());
            }
        }
    }

    #[test]
    fn a_cut_off_block_is_refused_and_a_damaged_one_never_panics() {
        let mut rng = ChaCha8Rng::seed_from_u64(2);
        for width in (2..=30).cycle().take(1000) {
            let (_, mut bytes) = random_block(&mut rng, width);
            assert!(Block::parse(&bytes[..rng.random_range(0..bytes.len())], width).is_err());
            let at = rng.random_range(0..bytes.len().min(200));
            bytes[at] = rng.random();
            if let Ok(block) = Block::parse(&bytes[..], width) {
                block
                    .lists(&Vec::from_iter(0..60))
                    .iter()
                    .for_each(|it| it.1.of_pieces(1..2).postings().for_each(drop));
            }
        }
    }
}
