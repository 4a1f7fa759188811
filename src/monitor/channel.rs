//! Follows one channel: connects, searches, and connects again.

use std::time::Duration;

use anyhow::Result;
use chrono::{DateTime, Utc};
use reeltrace_extractor_worker::ExtractError;
use reeltrace_proto::find_request::{Part, Start};
use reeltrace_proto::{CoordinatorClient, FindRequest, FindResponse, QueryPiece, SearchOptions, VideoFacts, seconds};
use tokio::sync::mpsc;

use super::Event;
use super::airings::Airings;
use super::archive::Archive;
use super::arrivals::Arrival;
use super::buffer::{SearchBuffer, SearchWindow, get_end_ms, get_start_ms};
use super::clock::StreamClock;
use super::repeats::RepeatDetector;
use super::source::{Source, SourceKind};
use super::timeline::{GapKind, Timeline, Timestamp};
use crate::output::{describe, tell};

const RECONNECT_DELAY: Duration = Duration::from_secs(1);

pub struct Channel<'a> {
    source: &'a Source,
    archive: &'a Archive,
    options: &'a SearchOptions,
    timeline: Timeline<'a>,
    buffer: SearchBuffer,
    clock: StreamClock,
    /// The position of the connection's time zero. `None` until it has delivered a picture.
    offset: Option<f64>,
    /// The end of the last search window.
    searched_until: Timestamp,
    reported_track_count: u32,
}

impl<'a> Channel<'a> {
    pub fn new(
        source: &'a Source,
        archive: &'a Archive,
        options: &'a SearchOptions,
        publish: impl Fn(Event) + 'a,
    ) -> Self {
        Self {
            source,
            archive,
            options,
            // Nobody waits for the starts in a file, so they can have their final reference.
            timeline: Timeline::new(Airings::new(source.kind == SourceKind::File), publish),
            buffer: SearchBuffer::default(),
            clock: StreamClock::default(),
            offset: None,
            searched_until: Timestamp { position: 0.0, utc: Utc::now() },
            reported_track_count: 1,
        }
    }

    pub fn has_gaps(&self) -> bool {
        self.timeline.has_gaps
    }

    /// Returns when the source has ended for good.
    pub async fn follow(&mut self) -> Result<()> {
        let mut repeats = RepeatDetector::default();
        loop {
            let (arrivals, decoder) = self.source.connect(repeats);
            self.offset = None;
            self.search_connection(arrivals).await;
            let (summary, history) = decoder.await?;
            repeats = if self.source.kind == SourceKind::Http { history } else { RepeatDetector::default() };
            let cause = match summary {
                Ok(summary) if summary.is_end_of_stream || !self.source.kind.is_live() => break,
                Ok(_) => "the stream ended".to_owned(),
                Err(ExtractError::Stalled(seconds)) => format!("no pictures for {seconds} seconds"),
                Err(error) => error.to_string(),
            };
            self.timeline.start_gap(GapKind::Connection, self.searched_until, cause);
            if !self.source.kind.is_live() {
                break;
            }
            self.timeline.advance(self.estimate_now().position, |position| self.clock.to_utc(position));
            tokio::time::sleep(RECONNECT_DELAY).await;
        }
        self.finish();
        if self.source.kind.is_live() {
            tell(format_args!("{} has ended, and is no longer watched.", self.source.name));
        }
        Ok(())
    }

    /// Ends the open airing and the open gap.
    pub fn finish(&mut self) {
        let end = if self.source.kind.is_live() { self.estimate_now() } else { self.searched_until };
        self.timeline.finish(end, |position| self.clock.to_utc(position));
    }

    /// The position that a live channel has reached, by the time since its last picture.
    fn estimate_now(&self) -> Timestamp {
        let (Timestamp { position, utc }, now) = (self.searched_until, Utc::now());
        Timestamp { position: position + (now - utc).as_seconds_f64().max(0.0), utc: now }
    }

    fn to_timestamp(&self, connection_seconds: f64) -> Timestamp {
        let position = self.offset.unwrap_or_default() + connection_seconds;
        Timestamp { position, utc: self.clock.to_utc(position) }
    }

    /// Returns when the connection has ended and all of its pictures are searched.
    async fn search_connection(&mut self, mut arrivals: mpsc::Receiver<Arrival>) {
        while let Some(arrival) = arrivals.recv().await {
            match arrival {
                Arrival::Piece(piece, arrived) => self.add_piece(piece, arrived),
                // Before the first new picture, it is part of the gap of the lost connection.
                Arrival::Gap(_) if self.offset.is_none() => {}
                Arrival::Gap(lost_ms) => {
                    self.flush_buffer().await;
                    let [start, end] = [lost_ms.start, lost_ms.end].map(|time_ms| self.to_timestamp(seconds(time_ms)));
                    self.timeline.start_gap(GapKind::MissingPictures, start, "pictures were lost".into());
                    self.timeline.end_gap(end);
                    self.searched_until = end;
                }
                Arrival::Tracks { selected, count } => self.report_tracks(selected, count),
            }
            if arrivals.is_empty() || self.buffer.is_full() {
                self.search_windows(false).await;
            }
        }
        self.flush_buffer().await;
    }

    fn add_piece(&mut self, piece: QueryPiece, arrived: DateTime<Utc>) {
        let is_first = self.offset.is_none();
        if is_first {
            let position = if self.source.kind.is_live() { self.estimate_now().position } else { 0.0 };
            self.offset = Some(position - seconds(get_start_ms(&piece)));
            self.clock = StreamClock::default();
        }
        // A file is read faster than it plays, so its times count from its first piece.
        if is_first || self.source.kind != SourceKind::File {
            let position = self.offset.unwrap_or_default() + seconds(get_end_ms(&piece));
            let pause = self.clock.record_arrival(position, arrived);
            if let Some((position, times)) = pause.filter(|_| self.source.kind.is_live()) {
                self.timeline.report_pause(position, times);
            }
        }
        self.buffer.push(piece);
    }

    fn report_tracks(&mut self, selected: u32, count: u32) {
        if std::mem::replace(&mut self.reported_track_count, count) != count {
            let name = &self.source.name;
            tell(format_args!("{name} has {count} video tracks; only track {selected} is watched (--video-track)."));
        }
    }

    async fn flush_buffer(&mut self) {
        self.search_windows(true).await;
        self.buffer = SearchBuffer::default();
    }

    async fn search_windows(&mut self, is_flushing: bool) {
        while let Some(window) = self.buffer.next_window(is_flushing) {
            let [start, end] = [window.new_span.start, window.new_span.end].map(|time| self.to_timestamp(time));
            match self.search(&window).await {
                Ok(answer) => {
                    self.timeline.end_gap(start);
                    self.timeline.add_findings(&answer, self.offset.unwrap_or_default());
                }
                Err(error) => {
                    self.timeline.start_gap(GapKind::Search, start, format!("the search failed: {}", describe(&error)))
                }
            }
            self.searched_until = end;
            self.timeline.advance(end.position, |position| self.clock.to_utc(position));
        }
    }

    async fn search(&self, window: &SearchWindow) -> Result<FindResponse> {
        let attempt = async |mut client: CoordinatorClient| {
            let fingerprint = self.source.get_codebook_fingerprint().to_owned();
            let start = Part::Start(Start { fingerprint, options: Some(self.options.clone()) });
            let end = VideoFacts { duration_ms: (window.new_span.end * 1000.0).ceil() as u32, ..Default::default() };
            let parts = [start].into_iter().chain(window.pieces.clone().into_iter().map(Part::Piece));
            let requests = parts.chain([Part::End(end)]).map(FindRequest::from);
            Ok(client.find(tokio_stream::iter(requests)).await?.into_inner())
        };
        self.archive.get_index().await?.call(attempt).await
    }
}
