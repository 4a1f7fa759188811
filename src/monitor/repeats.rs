//! Detects the pictures at the start of a connection that an earlier one delivered. A live playlist is joined at its
//! newest segment, which after a short outage or a stalled encoder has been watched already.

use std::collections::VecDeque;

/// Longer than a segment and the lag of a cache. A stream may repeat older segments on purpose, as inserted adverts.
const HISTORY_MS: u32 = 60_000;
/// Above 33 frames a second only some frames are sampled, and which ones depends on where the connection began.
const SAMPLING_TOLERANCE_MS: u32 = 35;

/// The pictures from one key frame to the next.
struct PictureGroup {
    digest: u64,
    watched_ms: u32,
}

#[derive(Default)]
pub struct RepeatDetector {
    /// Oldest first.
    history: VecDeque<PictureGroup>,
    /// The index in `history` and the start time of the group that is being decoded.
    current: Option<(usize, u32)>,
    has_new_key_frame: bool,
    /// The connection's pictures before this time are repeats.
    pub repeated_until_ms: u32,
}

impl RepeatDetector {
    pub fn start_connection(&mut self) {
        *self = Self { history: std::mem::take(&mut self.history), ..Default::default() };
    }

    pub fn record_key_frame(&mut self, time_ms: u32, digest: u64) {
        self.extend_current_group(time_ms);
        if !self.has_new_key_frame {
            if let Some(index) = self.history.iter().rposition(|group| group.digest == digest) {
                self.repeated_until_ms = time_ms + self.history[index].watched_ms;
                self.current = Some((index, time_ms));
                return;
            }
            self.repeated_until_ms = self.repeated_until_ms.min(time_ms);
            self.has_new_key_frame = true;
        }
        let mut total_ms: u32 = self.history.iter().map(|group| group.watched_ms.max(1)).sum();
        while let Some(oldest) = self.history.pop_front_if(|_| total_ms > HISTORY_MS) {
            total_ms -= oldest.watched_ms.max(1);
        }
        self.current = Some((self.history.len(), time_ms));
        self.history.push_back(PictureGroup { digest, watched_ms: 0 });
    }

    pub fn record_picture(&mut self, time_ms: u32) {
        // A repeat must not add the tolerance again, and it can only extend its group if it goes further.
        if time_ms >= self.repeated_until_ms {
            self.extend_current_group(time_ms + SAMPLING_TOLERANCE_MS);
        }
    }

    fn extend_current_group(&mut self, end_ms: u32) {
        if let Some((index, start_ms)) = self.current {
            let group = &mut self.history[index];
            group.watched_ms = group.watched_ms.max(end_ms.saturating_sub(start_ms));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    const GROUP_FRAMES: u32 = 50;

    /// Plays `frames` at 25 a second on a new connection, and returns those that are not repeats.
    fn connect(detector: &mut RepeatDetector, frames: Range<u32>, get_digest: impl Fn(u32) -> u64) -> Vec<u32> {
        detector.start_connection();
        let is_new = |&frame: &u32| {
            let time_ms = 40 * (frame - frames.start);
            if frame % GROUP_FRAMES == 0 {
                detector.record_key_frame(time_ms, get_digest(frame));
            }
            detector.record_picture(time_ms);
            time_ms >= detector.repeated_until_ms
        };
        frames.clone().filter(is_new).collect()
    }

    #[test]
    fn overlapping_connections_deliver_each_frame_once() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let (mut detector, mut delivered) = (RepeatDetector::default(), Vec::new());
        for _ in 0..300 {
            let start = (delivered.len() as u32).saturating_sub(rng.random_range(0..500)) / GROUP_FRAMES * GROUP_FRAMES;
            delivered.extend(connect(&mut detector, start..start + rng.random_range(1..700), u64::from));
        }
        assert!(delivered.len() > 10_000 && delivered.iter().copied().eq(0..delivered.len() as u32));
        assert!(detector.history.len() < 40);
    }

    #[test]
    fn a_segment_that_is_inserted_twice_within_a_connection_is_not_a_repeat() {
        let mut detector = RepeatDetector::default();
        assert_eq!(connect(&mut detector, 0..400, |frame| (frame % 100).into()).len(), 400);
    }
}
