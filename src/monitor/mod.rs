//! Live streams. A `source` is decoded once into `arrivals`, without the `repeats` of a reconnection. Its `channel`
//! searches the `archive` for overlapping windows of a `buffer`, and dates them by a `clock`. The `timeline` turns the
//! results into `airings` and gaps, whose events go to stdout and to a `webhook`.

mod airings;
pub mod archive;
mod arrivals;
mod buffer;
pub mod channel;
mod clock;
mod matches;
mod repeats;
pub mod source;
mod timeline;
pub mod webhook;

use chrono::{DateTime, Utc};
use reeltrace_proto::{Span, Video};

/// The start or the end of an airing or of a gap.
pub struct Event {
    /// Shared by the two events of one airing or gap.
    pub id: String,
    pub start_utc: DateTime<Utc>,
    /// In seconds from the channel's first picture.
    pub start_position: f64,
    /// `None` in the event of a start.
    pub duration_seconds: Option<f64>,
    pub subject: Subject,
}

pub enum Subject {
    Airing {
        video: Box<Video>,
        reference: Span,
        score: f32,
        is_whole: bool,
        /// The ids of the other videos that match during the airing, best first.
        alternatives: Vec<String>,
    },
    Gap {
        cause: String,
    },
}
