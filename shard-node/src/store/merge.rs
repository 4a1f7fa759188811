//! Rewriting small or partly dead segments into larger, live ones.
//!
//! A search reads whole segments. So the partitions that a node is searched for are kept in other segments than those
//! of which it holds a spare replica, and the spare ones cost a search nothing.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering;

use reeltrace_node::metrics::Stage;

use super::schema::{Family, Key, SegmentState};
use super::writer::SegmentWriter;
use super::{Batch, Segment, Standing, Store, StoredBlock, View, lock};
use crate::error::{Result, damaged};
use crate::segment::{FIXED_BYTES, FrameNumber, List, Piece, Posting};

/// Segments merge when this many are of about one size, so a posting is rewritten at most four times.
const FAN_IN: usize = 8;
const MOST_INPUTS: usize = 64;
/// The upper ends of the size classes, in postings. Larger segments are left alone.
const CLASSES: [u64; 4] = [1 << 14, 1 << 17, 1 << 20, 1 << 23];
/// Small segments are rewritten for any dead video; those above the classes when this share of them is dead.
const DEAD_SHARE: f64 = 1.0 / 16.0;
/// While it is written, a posting can be in RocksDB's log, in a new file and in a compacted one.
const COPIES_WHILE_WRITTEN: usize = 3;

/// Whether most of a segment is searched as a rule, and how many postings are of the other kind.
fn lane(segment: &Segment, standing: &Standing) -> (bool, u64) {
    let searched: u64 = segment.table.shares.iter().filter(|it| standing.is_searched(it.0)).map(|it| it.1).sum();
    let spare = segment.state.postings - searched;
    (searched > spare, searched.min(spare))
}

/// The segments that should be rewritten next, if any, with at most `room` postings.
fn choose(segments: Vec<Segment>, standing: &Standing, room: u64) -> Option<Vec<Segment>> {
    let class = |segment: &Segment| CLASSES.partition_point(|&end| end <= segment.state.postings);
    let is_wasteful = |segment: &&Segment| {
        let SegmentState { postings, dead_postings, ref dead_videos, .. } = segment.state;
        let waste = dead_postings + lane(segment, standing).1;
        postings - dead_postings <= room
            && (!dead_videos.is_empty() && class(segment) < CLASSES.len()
                || waste as f64 > DEAD_SHARE * postings as f64)
    };
    if let Some(wasteful) = segments.iter().find(is_wasteful) {
        return Some(vec![wasteful.clone()]);
    }
    (0..CLASSES.len()).flat_map(|class| [(class, true), (class, false)]).find_map(|wanted| {
        let most = if wanted.0 + 1 == CLASSES.len() { FAN_IN } else { MOST_INPUTS };
        let is_peer = |it: &&Segment| class(it) == wanted.0 && lane(it, standing).0 == wanted.1;
        let (mut pieces, mut postings) = (0, 0);
        let fits = |peer: &&Segment| {
            (pieces, postings) = (pieces + peer.table.pieces.len(), postings + peer.state.postings);
            pieces <= FrameNumber::MAX_PIECES && postings <= room
        };
        // Eight of those with more pieces could never be numbered together.
        let can_grow = |peer: &&Segment| peer.table.pieces.len() <= FrameNumber::MAX_PIECES / FAN_IN;
        let peers: Vec<Segment> =
            segments.iter().filter(is_peer).filter(can_grow).take(most).take_while(fits).cloned().collect();
        (peers.len() >= FAN_IN).then_some(peers)
    })
}

impl Store {
    /// Merges until nothing is worth merging. Adds and searches go on meanwhile.
    pub fn merge(&self) -> Result<()> {
        let _merging = lock(&self.merging);
        while self.write_lock.is_some() {
            let view = self.view();
            let code_bytes = self.method().map_or(0, |method| method.recipe().code_bytes());
            let room = self.free_bytes()? / (COPIES_WHILE_WRITTEN * (FIXED_BYTES + code_bytes)) as u64;
            let segments = view.segments()?;
            self.keep_tables_of(&segments);
            let Some(inputs) = choose(segments, &view.standing, room) else { break };
            let stage = Stage::start("merge");
            let live =
                inputs.iter().flat_map(|it| it.table.pieces.iter().filter(|piece| !it.state.is_dead(piece.video)));
            let (searched, spare): (Vec<Piece>, _) = live.partition(|it| view.standing.is_searched(it.partition()));
            let mut merged = Vec::new();
            for pieces in [searched, spare].into_iter().filter(|pieces| !pieces.is_empty()) {
                let Some(segment) = self.write_merged(&view, &inputs, pieces)? else { return Ok(()) };
                merged.push(segment);
            }
            drop(view);
            self.replace(&inputs, merged)?;
            if inputs.iter().map(|input| input.state.postings).sum::<u64>() >= CLASSES[2] {
                self.reclaim()?;
            }
            stage.done();
        }
        Ok(())
    }

    /// A segment of some of the inputs' pieces, unless the store is being closed.
    fn write_merged(&self, view: &View, inputs: &[Segment], mut pieces: Vec<Piece>) -> Result<Option<Segment>> {
        pieces.sort_unstable();
        let mut readers: Vec<Reader> = inputs.iter().map(|input| Reader::new(input, &pieces)).collect();
        let mut writer = SegmentWriter::new(self)?;
        while !self.is_closing.load(Ordering::Relaxed) {
            readers.iter_mut().try_for_each(|reader| reader.fill(view))?;
            let Some(word) = readers.iter().filter_map(|reader| reader.word).min() else {
                return writer.finish(pieces).map(Some);
            };
            let mut list = Vec::new();
            for reader in readers.iter().filter(|reader| reader.word == Some(word)) {
                reader.renumber_into(&mut list)?;
            }
            // Each piece comes from one input, in order.
            list.sort_by_key(|posting| posting.frame);
            writer.push(word, &list)?;
            readers.iter_mut().filter(|reader| reader.word == Some(word)).for_each(Reader::advance);
        }
        Ok(None)
    }

    fn replace(&self, inputs: &[Segment], merged: Vec<Segment>) -> Result<()> {
        let _order = lock(&self.order);
        let view = self.view();
        let mut batch = Batch::new(self)?;
        let mut dead = BTreeSet::new();
        for number in inputs.iter().map(|input| input.state.number) {
            dead.extend(view.must_get::<SegmentState>(Key::Segment(number))?.dead_videos);
            batch.delete(Key::Segment(number));
            batch.delete_under(Family::Segments, number);
        }
        for Segment { mut state, table } in merged {
            // These were removed while the merge ran.
            state.bury(table.pieces.iter().filter(|piece| dead.contains(&piece.video)));
            batch.put(Key::Segment(state.number), &state);
            batch.delete(Key::Unfinished(state.number));
        }
        // Not synced: a crash that loses this leaves the inputs as they were.
        batch.stage()
    }
}

/// One input of a merge, a list at a time.
struct Reader<'a> {
    segment: &'a Segment,
    /// For each of its pieces, the position in the output's table, if it goes there.
    positions: Vec<Option<usize>>,
    block: Option<StoredBlock<'a>>,
    next_block: usize,
    /// The current list's position in the block, and its word.
    index: usize,
    word: Option<u32>,
}

impl<'a> Reader<'a> {
    fn new(segment: &'a Segment, merged: &[Piece]) -> Self {
        let positions = segment.table.pieces.iter().map(|piece| merged.binary_search(piece).ok()).collect();
        Self { segment, positions, block: None, next_block: 0, index: 0, word: None }
    }

    fn list(&self) -> Option<(u32, List<'_>)> {
        self.block.as_ref()?.list_at(self.index)
    }

    fn advance(&mut self) {
        self.index += 1;
        self.word = self.list().map(|(word, _)| word);
    }

    fn fill(&mut self, view: &'a View) -> Result<()> {
        if self.word.is_none() && self.next_block < self.segment.table.last_words.len() {
            self.block = Some(view.block(self.segment, self.next_block)?);
            (self.next_block, self.index) = (self.next_block + 1, 0);
            self.word = self.list().map(|(word, _)| word);
        }
        Ok(())
    }

    /// Appends the current list, with its frames numbered as in the output.
    fn renumber_into<'b>(&'b self, list: &mut Vec<Posting<'b>>) -> Result<()> {
        let Some((_, own)) = self.list() else { return Ok(()) };
        list.reserve(own.places.len());
        for posting in own.postings() {
            let position =
                self.positions.get(posting.frame.piece()).ok_or_else(|| damaged("a posting has no video"))?;
            list.extend(position.map(|it| Posting { frame: FrameNumber::new(it, posting.frame.second()), ..posting }));
        }
        Ok(())
    }
}
