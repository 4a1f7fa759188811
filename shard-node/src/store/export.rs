//! Reading videos back out of the lists, through their own lists of words.

use std::collections::BTreeMap;

use reeltrace_proto::add_request::{Part, Start};
use reeltrace_proto::{ArchivePiece, DescribedFrame, ListRequest, Points};
use reeltrace_signature::Partition;
use reeltrace_signature::recipe::PIECE_SECONDS;
use reeltrace_signature::thumbnails::CHUNKS_PER_PIECE;

use super::schema::{Key, VideoRecord, WordList};
use super::view::missing;
use super::{Partitions, Segment, View};
use crate::error::Result;

/// One piece has words in nearly every block of its segment, so pieces with this many postings are read together.
const BATCH_POSTINGS: u32 = 2 << 20;

/// Where a piece of a video lies.
#[derive(Clone, Copy)]
struct Home<'a> {
    record: &'a VideoRecord,
    segment: &'a Segment,
    position: usize,
}

impl View<'_> {
    pub fn export_all(
        &self,
        fingerprint: &str,
        partitions: &Partitions,
        mut send: impl FnMut(Part) -> Result<()>,
    ) -> Result<()> {
        let mut page = ListRequest::default();
        loop {
            let ids: Vec<String> = self.videos(partitions, &page)?.into_iter().map(|video| video.id).collect();
            let Some(last) = ids.last() else { return Ok(()) };
            page.after = last.clone();
            self.export(fingerprint, ids, &mut send)?;
        }
    }

    /// Sends the adds that would store these videos again, if they are there. Points come in order of word.
    pub fn export(&self, fingerprint: &str, ids: Vec<String>, mut send: impl FnMut(Part) -> Result<()>) -> Result<()> {
        let mut records: Vec<_> =
            ids.into_iter().filter_map(|id| self.video(&id).transpose()).collect::<Result<_>>()?;
        // Videos that were added together lie in the same segments.
        records.sort_by_key(|record| record.number);
        let segments = self.segments()?;
        let homes = records.iter().map(|record| homes(record, &segments)).collect::<Result<Vec<_>>>()?.concat();
        let mut rest = &homes[..];
        while !rest.is_empty() {
            let sums = rest.iter().scan(0, |sum, home| Some(std::mem::replace(sum, *sum + home.piece().postings)));
            let batch = rest.split_off(..sums.take_while(|&sum| sum < BATCH_POSTINGS).count()).expect("within it");
            for (home, frames) in batch.iter().zip(self.frames(batch)?) {
                let (video, number) = (&home.record.video, home.piece().number);
                if number == 0 {
                    send(Part::Start(Start {
                        id: video.id.clone(),
                        fingerprint: fingerprint.into(),
                        version: video.version,
                        notes: video.notes.clone(),
                    }))?;
                }
                let chunks = number * CHUNKS_PER_PIECE..(number + 1) * CHUNKS_PER_PIECE;
                let thumbnail_chunks = self.thumbnails(&video.id, video.digest, chunks)?;
                send(Part::Piece(ArchivePiece { frames, thumbnail_chunks }))?;
                if number + 1 == home.record.pieces {
                    send(Part::Commit(video.facts.clone().unwrap_or_default()))?;
                }
            }
        }
        Ok(())
    }

    /// The frames of each piece.
    fn frames(&self, homes: &[Home]) -> Result<Vec<Vec<DescribedFrame>>> {
        let mut wanted: BTreeMap<u64, Vec<(u32, u32)>> = BTreeMap::new();
        for (at, home) in (0..).zip(homes) {
            let WordList { gaps } =
                self.must_get(Key::Words { video: home.record.number, piece: home.piece().number })?;
            let words = gaps.into_iter().scan(0, |word, gap| {
                *word += gap;
                Some((*word, at))
            });
            wanted.entry(home.segment.state.number).or_default().extend(words);
        }
        let mut frames = vec![Vec::<Points>::new(); homes.len()];
        for mut wanted in wanted.into_values().filter(|words| !words.is_empty()) {
            wanted.sort_unstable();
            let (segment, mut rest) = (homes[wanted[0].1 as usize].segment, &wanted[..]);
            while let Some(&(first_word, _)) = rest.first() {
                let number = segment.table.block_of(first_word).ok_or_else(missing)?;
                let block = self.block(segment, number)?;
                let end = rest.partition_point(|&(word, _)| word <= segment.table.last_words[number]);
                for &(word, at) in rest.split_off(..end).expect("within it") {
                    let (position, frames) = (homes[at as usize].position, &mut frames[at as usize]);
                    for posting in block.list(word).ok_or_else(missing)?.of_pieces(position..position + 1).postings() {
                        let second = posting.frame.second() as usize;
                        frames.resize_with(frames.len().max(second + 1), Default::default);
                        frames[second].push(word, posting.code, posting.place);
                    }
                }
            }
        }
        let timed = |(home, frames): (&Home, Vec<Points>)| {
            let seconds = home.piece().number * PIECE_SECONDS..;
            let frames = seconds.zip(frames).map(|(second, points)| points.at(1000 * second));
            frames.filter(|frame| !frame.words.is_empty()).collect()
        };
        Ok(homes.iter().zip(frames).map(timed).collect())
    }
}

impl Home<'_> {
    fn piece(&self) -> &crate::segment::Piece {
        &self.segment.table.pieces[self.position]
    }
}

/// In the order of the video's pieces.
fn homes<'a>(record: &'a VideoRecord, segments: &'a [Segment]) -> Result<Vec<Home<'a>>> {
    let partition = Partition::of(&record.video.id).0.into();
    let within = |segment: &'a Segment| {
        segment.table.pieces_of(partition, record.number).map(move |position| Home { record, segment, position })
    };
    let mut homes: Vec<Home> = segments.iter().flat_map(within).collect();
    homes.sort_by_key(|home| home.piece().number);
    homes.iter().map(|home| home.piece().number).eq(0..record.pieces).then_some(homes).ok_or_else(missing)
}
