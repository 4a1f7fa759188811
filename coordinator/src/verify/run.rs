//! What verification makes of a candidate.

use reeltrace_proto::{Evidence, Span};

use super::interruptions::Interruption;
use super::{Line, Transform};

/// A shorter mismatch, such as a flash, does not divide a copy.
pub const MAX_GAP_SECONDS: f64 = 0.9;
/// A shorter remainder beside an interruption rests on one thumbnail.
const MIN_SEGMENT_SECONDS: f64 = 0.5;

/// A part of the query, compared with a part of a reference.
#[derive(Clone, Debug)]
pub struct Run {
    pub video_id: String,
    pub video_seconds: f64,
    pub query: Span,
    /// The part of the query that was looked at. A run that reaches its ends may go on beyond them.
    pub window: Span,
    pub line: Line,
    /// Where nothing moves: by how much the line could be earlier (start) or later (end) in the reference.
    pub leeway: Span,
    pub transform: Transform,
    /// Up to this [`Transform::distance`], another transform differs from `transform` only by measurement error.
    pub same_edit_distance: f32,
    pub query_shape: [f32; 2],
    pub reference_shape: [f32; 2],
    pub score: f32,
    /// Too little moves to tell the speed or the exact moment.
    pub is_still: bool,
    pub evidence: Evidence,
}

impl Run {
    /// One run for each part between the `interruptions`, and for each interruption that has its own transform.
    pub fn split_at(self, interruptions: &[Interruption]) -> Vec<Run> {
        if interruptions.is_empty() {
            return vec![self];
        }
        let (mut segments, mut start) = (Vec::new(), self.query.start);
        for &Interruption { query, transform } in interruptions {
            segments.push((Span { start, end: query.start }, self.transform));
            segments.extend(transform.map(|transform| (query, transform)));
            start = query.end;
        }
        segments.push((Span { start, ..self.query }, self.transform));
        segments.retain(|(query, _)| query.seconds() >= MIN_SEGMENT_SECONDS);
        segments.into_iter().map(|(query, transform)| Run { query, transform, ..self.clone() }).collect()
    }

    /// If the moment is open, all of the reference that the query could come from.
    pub fn reference(&self) -> Span {
        let at = |time, leeway: f64| (self.line.reference_at(time) + leeway).clamp(0.0, self.video_seconds);
        Span { start: at(self.query.start, self.leeway.start), end: at(self.query.end, self.leeway.end) }
    }

    /// In calm footage a slower line can stretch a short reference over more of the query, or pick the few thumbnails
    /// that happen to fit. That is so if a run at normal speed explains as much of either video about as well.
    pub fn is_stretch_of(&self, normal: &Run) -> bool {
        let shared = |ours: Span, theirs: Span| ours.overlap(&theirs) / ours.seconds();
        self.line.speed != 1.0
            && normal.line.speed == 1.0
            && self.video_id == normal.video_id
            && self.query.overlap(&normal.query) > 0.0
            && shared(self.query, normal.query).max(shared(self.reference(), normal.reference())) >= 0.8
            && normal.score >= 0.97 * self.score
    }

    /// The reference's times that a moment of the query could be.
    pub fn reference_at(&self, query: f64) -> Span {
        let time = self.line.reference_at(query);
        Span { start: time + self.leeway.start, end: time + self.leeway.end }
    }
}

#[cfg(test)]
impl Run {
    pub fn example(video_id: &str, start: f64, end: f64, score: f32) -> Run {
        Run {
            video_id: video_id.into(),
            video_seconds: 100.0,
            query: Span { start, end },
            window: Span { start: 0.0, end: 32.0 },
            line: Line::through(0.0, 10.0, 1.0),
            leeway: Span::default(),
            transform: Transform::scaling(1.0, 1.0),
            same_edit_distance: super::SAME_EDIT_DISTANCE,
            query_shape: [1.0, 0.5],
            reference_shape: [1.0, 0.5],
            score,
            is_still: false,
            evidence: Evidence { votes: 100, ..Default::default() },
        }
    }
}
