//! Parts of a video's time, and of its picture.

use crate::{Region, Span};

pub fn seconds(milliseconds: impl Into<f64>) -> f64 {
    milliseconds.into() / 1000.0
}

impl Span {
    pub fn at(time: f64) -> Self {
        Self { start: time, end: time }
    }

    pub fn seconds(&self) -> f64 {
        self.end - self.start
    }

    /// Seconds in common; negative by the size of the gap when there are none.
    pub fn overlap(&self, other: &Span) -> f64 {
        self.end.min(other.end) - self.start.max(other.start)
    }

    pub fn widened(&self, seconds: f64) -> Span {
        Span { start: self.start - seconds, end: self.end + seconds }
    }

    pub fn middle(&self) -> f64 {
        (self.start + self.end) / 2.0
    }

    pub fn contains(&self, time: f64) -> bool {
        (self.start..=self.end).contains(&time)
    }

    /// The longest range around `time` that overlaps none of `excluded_ranges`, or `None` if one of them holds `time`.
    /// An excluded range does not hold its own end. The result is infinite on a side without an excluded range.
    pub fn find_included(excluded_ranges: &[Span], time: f64) -> Option<Span> {
        excluded_ranges.iter().try_fold(Span::at(0.0).widened(f64::INFINITY), |included, excluded| {
            if excluded.end <= time {
                Some(Span { start: included.start.max(excluded.end), ..included })
            } else {
                (time < excluded.start).then_some(Span { end: included.end.min(excluded.start), ..included })
            }
        })
    }

    pub fn is_included(excluded_ranges: &[Span], time_ms: u32) -> bool {
        Self::find_included(excluded_ranges, seconds(time_ms)).is_some()
    }
}

impl Region {
    /// As a share of the picture.
    pub fn area(self) -> f32 {
        (self.right - self.left) * (self.bottom - self.top)
    }
}

/// The seconds that some spans cover, each counted once.
pub fn covered_seconds(spans: impl IntoIterator<Item = Span>) -> f64 {
    let mut spans: Vec<Span> = spans.into_iter().collect();
    spans.sort_by(|a, b| a.start.total_cmp(&b.start));
    let add = |(sum, reached): (f64, f64), span: &Span| {
        (sum + (span.end - span.start.max(reached)).max(0.0), reached.max(span.end))
    };
    spans.iter().fold((0.0, 0.0), add).0
}
