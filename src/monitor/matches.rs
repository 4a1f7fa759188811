//! Joins the findings of overlapping searches into one match for each run of a reference.

use std::rc::Rc;

use reeltrace_proto::{Finding, Span, Video};

/// A lower score is confirmed by a second search, or by a length that two searches of a live stream would cover.
const CONFIRMING_SCORE: f32 = 0.4;
const CONFIRMING_SECONDS: f64 = 4.5;
/// A finding continues a match if its reference time is within this of the expected one.
const MAX_OFFSET_ERROR_SECONDS: f64 = 1.0;
/// The same after a gap, whose length is estimated from arrival times when the connection was lost.
const MAX_OFFSET_ERROR_AFTER_GAP_SECONDS: f64 = 10.0;
/// A match is over when it was not found for this long, or for the shorter time at the end of its reference.
pub const TIMEOUT_SECONDS: f64 = 4.5;
const TIMEOUT_AT_END_SECONDS: f64 = 1.0;
/// A match that was found until this long before a gap may continue after it, unless the gap is longer than the limit.
const GAP_MARGIN_SECONDS: f64 = 1.5;
const MAX_BRIDGED_GAP_SECONDS: f64 = 60.0;
/// A match reaches an end of its reference if no more than this is missing there.
const MAX_MISSING_SECONDS: f64 = 1.0;

#[derive(Clone)]
pub struct Match {
    pub video: Rc<Video>,
    /// Positions in the channel.
    pub stream: Span,
    pub reference: Span,
    pub best_score: f32,
    /// The score integrated over the seconds that matched.
    pub weight: f64,
    pub is_confirmed: bool,
    pub is_over: bool,
}

fn get_spans(finding: &Finding) -> (Span, Span) {
    (finding.query.unwrap_or_default(), finding.reference.unwrap_or_default())
}

impl Match {
    pub fn new(video: &Video, finding: &Finding) -> Self {
        let (stream, reference) = get_spans(finding);
        Self {
            video: video.clone().into(),
            stream,
            // A still picture matches all of the time for which the reference holds it.
            reference: Span { end: reference.end.min(reference.start + 2.0 * stream.seconds()), ..reference },
            best_score: finding.score,
            weight: f64::from(finding.score) * stream.seconds(),
            is_confirmed: finding.score >= CONFIRMING_SCORE || stream.seconds() >= CONFIRMING_SECONDS,
            is_over: false,
        }
    }

    /// `gap` is the latest span of the channel that was not watched.
    pub fn is_continued_by(&self, finding: &Finding, gap: Option<Span>) -> bool {
        let (stream, reference) = get_spans(finding);
        let speed = finding.edits.and_then(|edits| edits.speed);
        let expected = self.reference.end + (stream.start - self.stream.end) * f64::from(speed.unwrap_or(1.0));
        let is_aligned = if self.is_interrupted_by(gap) && stream.start > self.stream.end {
            (self.reference.end - MAX_OFFSET_ERROR_SECONDS..expected + MAX_OFFSET_ERROR_AFTER_GAP_SECONDS)
                .contains(&reference.start)
        } else {
            (expected - reference.start).abs() < MAX_OFFSET_ERROR_SECONDS
        };
        let is_held_picture = speed.is_none() && reference.widened(MAX_OFFSET_ERROR_SECONDS).contains(expected);
        // Where nothing moves, or a video repeats itself, other moments fit the same seconds.
        let is_same_time = self.stream.overlap(&stream) > stream.seconds() / 2.0;
        let is_open = !self.is_over && !self.has_timed_out(stream.start, gap);
        self.video.id == finding.video_id && (is_same_time || is_open && (is_aligned || is_held_picture))
    }

    pub fn extend(&mut self, finding: &Finding, gap: Option<Span>) {
        let (stream, reference) = get_spans(finding);
        if stream.end > self.stream.end {
            let expected = self.reference.end + stream.end - self.stream.end;
            let is_timed = finding.edits.is_some_and(|edits| edits.speed.is_some())
                && ((reference.end - expected).abs() < 2.0 * MAX_OFFSET_ERROR_SECONDS || self.is_interrupted_by(gap));
            self.reference.end = if is_timed { reference.end } else { expected.min(self.video.seconds()) };
            self.weight += f64::from(finding.score) * (stream.end - stream.start.max(self.stream.end));
            self.stream.end = stream.end;
        }
        self.best_score = self.best_score.max(finding.score);
        self.is_confirmed |= self.best_score >= CONFIRMING_SCORE || self.stream.seconds() >= CONFIRMING_SECONDS;
    }

    fn is_interrupted_by(&self, gap: Option<Span>) -> bool {
        gap.is_some_and(|gap| (gap.start - GAP_MARGIN_SECONDS..gap.end).contains(&self.stream.end))
    }

    /// Whether no finding from `position` on can continue it.
    pub fn has_timed_out(&self, position: f64, gap: Option<Span>) -> bool {
        let remaining_seconds = self.video.seconds() - self.reference.end;
        if remaining_seconds < MAX_OFFSET_ERROR_SECONDS / 2.0 {
            return position - self.stream.end > TIMEOUT_AT_END_SECONDS;
        }
        let is_bridged = |span: &Span| {
            self.is_interrupted_by(gap)
                && span.end.min(position) - self.stream.end < remaining_seconds.min(MAX_BRIDGED_GAP_SECONDS)
        };
        position - gap.filter(is_bridged).map_or(self.stream.end, |gap| gap.end) > TIMEOUT_SECONDS
    }

    /// The part from `position` on, or `None` if the match ends before it.
    pub fn clip_from(&self, position: f64) -> Option<Self> {
        if position <= self.stream.start {
            return Some(self.clone());
        }
        let kept_fraction = (self.stream.end - position) / self.stream.seconds();
        (position < self.stream.end).then(|| Self {
            stream: Span { start: position, ..self.stream },
            reference: Span { start: self.reference.end - kept_fraction * self.reference.seconds(), ..self.reference },
            weight: kept_fraction * self.weight,
            ..self.clone()
        })
    }

    /// How many of its reference's two ends it reaches.
    pub fn count_reached_ends(&self) -> usize {
        let missing_seconds = [self.reference.start, self.video.seconds() - self.reference.end];
        missing_seconds.into_iter().filter(|&seconds| seconds <= MAX_MISSING_SECONDS).count()
    }
}
