//! Bounds the cost of frames that are shown for a long time.
//!
//! A held frame is sampled again and again, so that any part of a slide show can be found. Past the limits here, only
//! the start and the end of a hold are sampled. They alone fix a time, since nothing changes between them.

use std::ops::Range;

/// Sampled at each end of any hold.
const EDGE_MS: u32 = 10_000;
/// The most that is sampled between the edges: of one hold, and of all holds of a video.
const MAX_INTERIOR_MS: u32 = 15 * 60 * 1000;
const MAX_TOTAL_INTERIOR_MS: u32 = 2 * 3600 * 1000;

#[derive(Default)]
pub struct HoldBudget {
    sampled_ms: u32,
}

impl HoldBudget {
    /// The part of `shown` that is not to be sampled. Usually it is empty.
    pub fn get_skipped_range(&mut self, shown: &Range<u32>) -> Range<u32> {
        let interior = shown.start + EDGE_MS..shown.end.saturating_sub(EDGE_MS);
        let interior_ms = interior.len() as u32;
        if interior_ms > MAX_INTERIOR_MS || self.sampled_ms + interior_ms > MAX_TOTAL_INTERIOR_MS {
            return interior;
        }
        self.sampled_ms += interior_ms;
        shown.end..shown.end
    }
}
