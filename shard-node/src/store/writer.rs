//! Writing a segment, block by block.

use reeltrace_signature::Method;

use super::schema::{Key, SegmentState};
use super::segments::OpenTable;
use super::{Batch, Segment, Store};
use crate::error::Result;
use crate::segment::{BlockWriter, Piece, Posting, Table, count_frames};

pub struct SegmentWriter<'a> {
    store: &'a Store,
    pub number: u64,
    block: BlockWriter,
    table: Table,
}

impl<'a> SegmentWriter<'a> {
    pub fn new(store: &'a Store) -> Result<Self> {
        let mut table = Table::default();
        if let Method::Paper(parts, vocabulary) = store.method()?
            && parts.uses_idf()
        {
            table.frames_with_word = vec![0; vocabulary.words() as usize];
        }
        Ok(Self { store, number: store.reserve_number()?, block: BlockWriter::default(), table })
    }

    pub fn push(&mut self, word: u32, list: &[Posting]) -> Result<()> {
        if let Some(frames) = self.table.frames_with_word.get_mut(word as usize) {
            *frames = count_frames(list.iter().map(|posting| posting.frame));
        }
        self.block.push(word, list);
        if self.block.is_full() { self.end_block() } else { Ok(()) }
    }

    fn end_block(&mut self) -> Result<()> {
        let Some((last_word, bytes)) = self.block.take() else { return Ok(()) };
        let mut batch = Batch::new(self.store)?;
        batch.put_bytes(Key::Block { segment: self.number, block: self.table.last_words.len() as u32 }, &bytes);
        self.table.last_words.push(last_word);
        batch.stage()
    }

    /// The segment is searched once its state is committed.
    pub fn finish(mut self, pieces: Vec<Piece>) -> Result<Segment> {
        self.end_block()?;
        let postings = pieces.iter().map(|piece| u64::from(piece.postings)).sum();
        let mut batch = Batch::new(self.store)?;
        let table = Table { pieces, ..self.table };
        batch.put(Key::Table(self.number), &table);
        batch.stage()?;
        Ok(Segment {
            state: SegmentState { number: self.number, postings, ..Default::default() },
            table: OpenTable::new(table),
        })
    }
}
