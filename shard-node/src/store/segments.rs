//! Reading stored segments: their tables, which are kept in memory, and their blocks.

use std::collections::HashSet;
use std::ops::Deref;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use reeltrace_signature::Partition;
use rocksdb::{DBPinnableSlice, DBRawIterator, ReadOptions};

use super::schema::{Family, Key, SegmentState};
use super::view::missing;
use super::{Partitions, Store, View, lock};
use crate::error::Result;
use crate::segment::{Block, List, Lists, Piece, Table};

const TRUSTED_SECONDS: u32 = 60;
static OPENED: LazyLock<Instant> = LazyLock::new(Instant::now);

#[derive(Clone)]
pub struct Segment {
    pub state: SegmentState,
    pub table: Arc<OpenTable>,
}

pub struct OpenTable {
    table: Table,
    /// How many postings each of its partitions has, so that choosing a merge need not go through a million pieces.
    pub shares: Vec<(Partition, u64)>,
    /// For each block, the second of this process up to which its checksum is not verified again.
    trusted_until: Vec<AtomicU32>,
}

impl OpenTable {
    pub fn new(table: Table) -> Arc<Self> {
        let share = |pieces: &[Piece]| (pieces[0].partition(), pieces.iter().map(|it| u64::from(it.postings)).sum());
        let shares = table.pieces.chunk_by(|a, b| a.partition == b.partition).map(share).collect();
        Arc::new(Self { shares, trusted_until: table.last_words.iter().map(|_| AtomicU32::new(0)).collect(), table })
    }
}

impl Deref for OpenTable {
    type Target = Table;

    fn deref(&self) -> &Table {
        &self.table
    }
}

pub type StoredBlock<'a> = Block<DBPinnableSlice<'a>>;

impl Segment {
    /// For each of its pieces, whether it is alive and in one of these partitions.
    pub fn counting(&self, wanted: &Partitions) -> Vec<bool> {
        self.table.pieces.iter().map(|it| wanted.has(it.partition()) && !self.state.is_dead(it.video)).collect()
    }
}

impl Store {
    /// Drops the tables of all other segments. An older view can load one again, so this is done before every merge.
    pub(super) fn keep_tables_of(&self, segments: &[Segment]) {
        let numbers: HashSet<u64> = segments.iter().map(|segment| segment.state.number).collect();
        lock(&self.tables).retain(|number, _| numbers.contains(number));
    }
}

impl View<'_> {
    pub fn segments(&self) -> Result<Vec<Segment>> {
        let load = |state: Result<SegmentState>| {
            let state = state?;
            let known = lock(&self.store.tables).get(&state.number).cloned();
            let table = match known {
                Some(table) => table,
                None => {
                    let table = OpenTable::new(self.must_get(Key::Table(state.number))?);
                    lock(&self.store.tables).insert(state.number, table.clone());
                    table
                }
            };
            Ok(Segment { state, table })
        };
        self.records_from(Key::Segment(0)).map(load).collect()
    }

    pub fn block(&self, segment: &Segment, block: usize) -> Result<StoredBlock<'_>> {
        let bytes = self.bytes(Key::Block { segment: segment.state.number, block: block as u32 })?;
        Block::parse(bytes.ok_or_else(missing)?, self.store.method()?.recipe().code_bytes())
    }

    /// Visits the lists that a segment has of these rising words, a block's at a time, with those that come next.
    ///
    /// They are scanned where they lie in the mapped file. A checksum reads a whole block, which is twice what a search
    /// reads of it, so one that was verified a moment ago is not verified again.
    pub fn lists(&self, segment: &Segment, words: &[u32], mut visit: impl FnMut(&Lists, &Lists)) -> Result<()> {
        let [mut even, mut odd, verifier] = [false, false, true].map(|verifies| {
            let mut options = ReadOptions::default();
            options.set_verify_checksums(verifies);
            options.set_iterate_upper_bound(Key::Table(segment.state.number).bytes());
            self.snapshot.raw_iterator_cf_opt(self.store.family(Family::Segments), options)
        });
        let (now, code_bytes) = (OPENED.elapsed().as_secs() as u32, self.store.method()?.recipe().code_bytes());
        let mut blocks = WantedBlocks { segment, words, verifier, now, code_bytes };
        // Lists borrow from the cursor that found them, so two cursors take turns.
        let mut first = blocks.next(&mut even)?;
        while let Some(these) = first {
            let second = blocks.next(&mut odd)?;
            visit(&these, second.as_deref().unwrap_or_default());
            let Some(these) = second else { break };
            first = blocks.next(&mut even)?;
            visit(&these, first.as_deref().unwrap_or_default());
        }
        Ok(())
    }
}

/// The blocks of a segment that have any of some rising words.
struct WantedBlocks<'a> {
    segment: &'a Segment,
    words: &'a [u32],
    verifier: DBRawIterator<'a>,
    now: u32,
    code_bytes: usize,
}

impl WantedBlocks<'_> {
    fn next<'c>(&mut self, cursor: &'c mut DBRawIterator) -> Result<Option<Vec<(u32, List<'c>)>>> {
        let table = &self.segment.table;
        let Some(number) = self.words.first().and_then(|&word| table.block_of(word)) else { return Ok(None) };
        let key = Key::Block { segment: self.segment.state.number, block: number as u32 }.bytes();
        if self.now >= table.trusted_until[number].load(Ordering::Relaxed) {
            self.verifier.seek(&key);
            self.verifier.status()?;
            table.trusted_until[number].store(self.now + TRUSTED_SECONDS, Ordering::Relaxed);
        }
        cursor.seek(&key);
        cursor.status()?;
        let (_, bytes) = cursor.item().filter(|&(found, _)| found == key).ok_or_else(missing)?;
        let own = self.words.iter().take_while(|&&word| word <= table.last_words[number]).count();
        let words = self.words.split_off(..own).expect("they were counted");
        Ok(Some(Block::parse(bytes, self.code_bytes)?.lists(words)))
    }
}
