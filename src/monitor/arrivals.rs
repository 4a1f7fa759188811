//! What the decoder's thread sends to its channel, in order of stream time.

use std::collections::VecDeque;
use std::ops::Range;

use chrono::{DateTime, Utc};
use reeltrace_extractor_worker::{ExtractError, Sink};
use reeltrace_proto::QueryPiece;
use tokio::sync::mpsc;

use super::repeats::RepeatDetector;

pub enum Arrival {
    /// With at least one picture.
    Piece(QueryPiece, DateTime<Utc>),
    /// Milliseconds whose pictures were lost.
    Gap(Range<u32>),
    /// The source has several video tracks.
    Tracks { selected: u32, count: u32 },
}

pub struct ArrivalSink {
    sender: mpsc::Sender<Arrival>,
    pub repeats: RepeatDetector,
    /// The decoder reports a gap before the piece that holds the last pictures before it.
    pending_gaps: VecDeque<Range<u32>>,
}

impl ArrivalSink {
    pub fn new(sender: mpsc::Sender<Arrival>, mut repeats: RepeatDetector) -> Self {
        repeats.start_connection();
        Self { sender, repeats, pending_gaps: VecDeque::new() }
    }

    fn send(&self, arrival: Arrival) -> Result<(), ExtractError> {
        self.sender.blocking_send(arrival).map_err(|_| ExtractError::Cancelled)
    }

    fn send_piece(&self, piece: QueryPiece) -> Result<(), ExtractError> {
        if piece.pictures.is_empty() { Ok(()) } else { self.send(Arrival::Piece(piece, Utc::now())) }
    }
}

/// Removes and returns the part of `piece` before `end_ms`.
fn take_before(piece: &mut QueryPiece, end_ms: u32) -> QueryPiece {
    QueryPiece {
        frames: piece.frames.extract_if(.., |frame| frame.time_ms < end_ms).collect(),
        pictures: piece.pictures.extract_if(.., |picture| picture.time_ms < end_ms).collect(),
    }
}

impl Sink<QueryPiece> for ArrivalSink {
    fn piece(&mut self, mut piece: QueryPiece) -> Result<(), ExtractError> {
        piece.pictures.last().inspect(|picture| self.repeats.record_picture(picture.time_ms));
        take_before(&mut piece, self.repeats.repeated_until_ms);
        self.pending_gaps.retain(|gap| gap.end > self.repeats.repeated_until_ms);
        while let Some(gap) = self.pending_gaps.front().cloned() {
            self.send_piece(take_before(&mut piece, gap.start + 1))?;
            // These only repeat the last picture before the gap.
            take_before(&mut piece, gap.end);
            if piece.pictures.is_empty() {
                return Ok(());
            }
            self.send(Arrival::Gap(gap))?;
            self.pending_gaps.pop_front();
        }
        self.send_piece(piece)
    }

    fn gap(&mut self, lost_ms: Range<u32>) {
        self.pending_gaps.push_back(lost_ms);
    }

    fn key_frame(&mut self, time_ms: u32, digest: u64) {
        self.repeats.record_key_frame(time_ms, digest);
    }

    fn tracks(&mut self, selected: u32, count: u32) {
        // If the receiver is gone, the next piece cancels the decoding.
        let _ = self.send(Arrival::Tracks { selected, count });
    }
}
