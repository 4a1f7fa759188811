//! Adding a video: each piece becomes a small segment at once, and one synced batch commits them all.

use std::sync::Arc;

use reeltrace_proto::add_request::Start;
use reeltrace_proto::{ArchivePiece, Entry, Video, VideoFacts};
use reeltrace_signature::Partition;
use reeltrace_signature::recipe::{MAX_VIDEO_SECONDS, PIECE_SECONDS};
use reeltrace_signature::thumbnails::{self, CHUNKS_PER_PIECE};

use super::catalog::{Authority, Catalog, check_id};
use super::schema::{Key, SegmentState, VideoRecord, WordList};
use super::writer::SegmentWriter;
use super::{Batch, Store, digest, lock};
use crate::error::{Result, bad_request, require};
use crate::frames::check_frames;
use crate::segment::{FrameNumber, Piece, Posting};

/// A page of videos must fit in one message.
const MAX_FACTS_BYTES: usize = 16 << 10;

/// An add under way. Dropping it uncommitted deletes what it wrote.
pub struct Add {
    store: Arc<Store>,
    authority: Authority,
    /// As far as it is known. Its digest is that of the pieces so far.
    video: Video,
    number: u64,
    segments: Vec<SegmentState>,
    unfinished: Vec<u64>,
}

impl Add {
    pub fn start(
        store: Arc<Store>,
        authority: Authority,
        Start { id, fingerprint, version, notes }: Start,
    ) -> Result<Self> {
        check_id(&id)?;
        let notes = notes.unwrap_or_default();
        notes.check().map_err(bad_request)?;
        store.standing().check_write(&authority, Partition::of(&id), version)?;
        store.check_fingerprint(&fingerprint)?;
        let number = store.reserve_number()?;
        let video = Video { id, version, notes: Some(notes), ..Default::default() };
        Ok(Self { store, authority, video, number, segments: Vec::new(), unfinished: vec![number] })
    }

    pub fn push(&mut self, mut piece: ArchivePiece) -> Result<()> {
        if self.store.codebook()?.without_thumbnails {
            piece.thumbnail_chunks.clear();
        }
        let (video, number) = (self.number, self.segments.len() as u32);
        self.check(&piece, number)?;
        self.video.digest = self.video.digest.wrapping_add(digest::of_piece(&piece, number));
        self.video.has_thumbnails |= !piece.thumbnail_chunks.is_empty();
        let mut postings: Vec<(u32, Posting)> = Vec::new();
        for described in &piece.frames {
            let frame = FrameNumber::new(0, described.time_ms / 1000 % PIECE_SECONDS);
            postings.extend(described.points().map(|(word, code, place)| (word, Posting { frame, place, code })));
        }
        postings.sort_unstable();

        let mut segment = SegmentWriter::new(&self.store)?;
        self.unfinished.push(segment.number);
        let (mut words, mut previous, mut list) = (WordList::default(), 0, Vec::new());
        for same in postings.chunk_by(|a, b| a.0 == b.0) {
            let word = same[0].0;
            list.splice(.., same.iter().map(|&(_, posting)| posting));
            segment.push(word, &list)?;
            words.gaps.push(word - std::mem::replace(&mut previous, word));
        }
        let partition = Partition::of(&self.video.id).0.into();
        let frames = piece.frames.iter().filter(|frame| !frame.words.is_empty()).count() as u32;
        let pieces = vec![Piece { partition, video, number, postings: postings.len() as u32, frames }];
        self.segments.push(segment.finish(pieces)?.state);

        let mut batch = Batch::new(&self.store)?;
        batch.put(Key::Words { video, piece: number }, &words);
        for (chunk, bytes) in (number * CHUNKS_PER_PIECE..).zip(&piece.thumbnail_chunks) {
            batch.put_bytes(Key::Thumbnails { video, chunk }, bytes);
        }
        batch.stage()
    }

    fn check(&self, piece: &ArchivePiece, number: u32) -> Result<()> {
        require(number * PIECE_SECONDS <= MAX_VIDEO_SECONDS, "the video is too long")?;
        check_frames(&piece.frames, self.store.method()?)?;
        let belongs = |time_ms: u32| time_ms.is_multiple_of(1000) && time_ms / 1000 / PIECE_SECONDS == number;
        require(
            piece.frames.iter().all(|frame| belongs(frame.time_ms)),
            "a frame is not at a whole second of its piece",
        )?;
        require(piece.thumbnail_chunks.len() <= CHUNKS_PER_PIECE as usize, "a piece has too many thumbnails")?;
        // A chunk that cannot be decoded would fail every later search that comes upon it.
        piece.thumbnail_chunks.iter().try_for_each(|chunk| Ok(thumbnails::decode(chunk).map(drop)?))
    }

    /// Returns the id's entry, with its video.
    pub fn commit(mut self, facts: VideoFacts) -> Result<Entry> {
        require(!self.segments.is_empty(), "an add needs at least one piece")?;
        require(prost::Message::encoded_len(&facts) <= MAX_FACTS_BYTES, "the facts are too long")?;
        let postings = self.segments.iter().map(|segment| segment.postings).sum();
        let digest = digest::of_signature(self.video.digest, &facts);
        let video = Video { facts: Some(facts), postings, digest, ..std::mem::take(&mut self.video) };
        let wish = Entry {
            id: video.id.clone(),
            version: video.version,
            digest: digest::of_video(&video),
            ..Default::default()
        };
        let store = self.store.clone();
        let _order = lock(&store.order);
        let mut catalog = Catalog::new(&store)?;
        let (old, version) = catalog.admit(&self.authority, &wish)?;
        if version.is_none() {
            return Ok(old);
        }
        if version == old.version && old.video.is_some() {
            // Two replicas gave one version to different writes, so neither write is known to be the later one.
            store.quarantine_videos(&catalog.view, |view, send| {
                view.export(store.fingerprint().unwrap_or_default(), vec![old.id.clone()], send)
            })?;
        }
        let entry = Entry { version, ..wish };
        let record =
            VideoRecord { video: Video { version, ..video }, number: self.number, pieces: self.segments.len() as u32 };
        catalog.replace(&(&old).into(), &(&entry).into(), Some(&record))?;
        for segment in &self.segments {
            catalog.batch.put(Key::Segment(segment.number), segment);
        }
        // Even a failed commit may have reached the log, so from here only the marks decide what is deleted.
        for number in self.unfinished.drain(..) {
            catalog.batch.delete(Key::Unfinished(number));
        }
        catalog.commit()?;
        Ok(Entry { video: Some(record.video), ..entry })
    }
}

impl Drop for Add {
    fn drop(&mut self) {
        if !self.unfinished.is_empty() {
            // If this fails, the marks stay, and the next open deletes the data.
            let _ = self.store.abandon(&self.unfinished);
        }
    }
}
