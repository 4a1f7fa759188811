//! One channel's airings and gaps, over all of its connections.

use std::ops::Range;

use chrono::{DateTime, Utc};
use reeltrace_proto::FindResponse;

use super::airings::Airings;
use super::{Event, Subject};

/// A gap of another kind ends the open one, so that a new cause is reported. Repeated failures of one kind are not.
#[derive(Clone, Copy, PartialEq)]
pub enum GapKind {
    Connection,
    MissingPictures,
    Search,
}

/// A position in the channel, in seconds from its first picture, and its time.
#[derive(Clone, Copy)]
pub struct Timestamp {
    pub position: f64,
    pub utc: DateTime<Utc>,
}

struct Gap {
    id: String,
    kind: GapKind,
    start: Timestamp,
    cause: String,
}

impl Gap {
    fn create_event(&self, end_utc: Option<DateTime<Utc>>) -> Event {
        Event {
            id: self.id.clone(),
            start_utc: self.start.utc,
            start_position: self.start.position,
            duration_seconds: end_utc.map(|end| (end - self.start.utc).as_seconds_f64().max(0.0)),
            subject: Subject::Gap { cause: self.cause.clone() },
        }
    }
}

pub struct Timeline<'a> {
    publish: Box<dyn Fn(Event) + 'a>,
    airings: Airings,
    open_gap: Option<Gap>,
    pub has_gaps: bool,
}

impl<'a> Timeline<'a> {
    pub fn new(airings: Airings, publish: impl Fn(Event) + 'a) -> Self {
        Self { publish: Box::new(publish), airings, open_gap: None, has_gaps: false }
    }

    /// Takes a search's `answer`, whose time zero is the position `offset`.
    pub fn add_findings(&mut self, answer: &FindResponse, offset: f64) {
        self.airings.add_findings(answer, offset);
    }

    /// Publishes the starts and ends of airings that are due at `position`.
    pub fn advance(&mut self, position: f64, to_utc: impl Fn(f64) -> DateTime<Utc>) {
        self.airings.advance(position, to_utc).into_iter().for_each(&self.publish);
    }

    pub fn start_gap(&mut self, kind: GapKind, start: Timestamp, cause: String) {
        if self.open_gap.as_ref().is_none_or(|gap| gap.kind != kind) {
            self.end_gap(start);
            self.airings.start_gap(start.position);
            self.open_gap = Some(self.publish_gap_start(kind, start, cause));
        }
    }

    pub fn end_gap(&mut self, end: Timestamp) {
        if let Some(gap) = self.open_gap.take() {
            self.airings.end_gap(end.position);
            (self.publish)(gap.create_event(Some(end.utc)));
        }
    }

    /// Publishes a gap in which the stream stood still at `position`. It interrupts no airing.
    pub fn report_pause(&mut self, position: f64, times: Range<DateTime<Utc>>) {
        if self.open_gap.is_none() {
            let start = Timestamp { position, utc: times.start };
            let gap = self.publish_gap_start(GapKind::MissingPictures, start, "the stream paused".into());
            (self.publish)(gap.create_event(Some(times.end)));
        }
    }

    fn publish_gap_start(&mut self, kind: GapKind, start: Timestamp, cause: String) -> Gap {
        let gap = Gap { id: reeltrace_node::random_id(), kind, start, cause };
        (self.publish)(gap.create_event(None));
        self.has_gaps = true;
        gap
    }

    /// Ends the open airing and the open gap.
    pub fn finish(&mut self, end: Timestamp, to_utc: impl Fn(f64) -> DateTime<Utc>) {
        self.advance(f64::INFINITY, to_utc);
        self.end_gap(end);
    }
}
