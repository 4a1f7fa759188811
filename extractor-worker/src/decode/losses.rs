//! How much of a video the decoder refused, and whether that is damage.

/// Decoders refuse a few packets of good files, such as those before the first key frame.
const TOLERATED_FAILURES: u64 = 2;
const TOLERATED_SHARE: f64 = 0.1;
const TOLERATED_SECONDS: f64 = 1.0;

#[derive(Default)]
pub struct Losses {
    pub sent: u64,
    failures: u64,
    since_frame: u64,
    seconds: f64,
}

impl Losses {
    pub fn fail(&mut self) {
        (self.failures, self.since_frame) = (self.failures + 1, self.since_frame + 1);
    }

    /// Whether the packets since the latest frame are lost, and not merely skipped.
    pub fn is_failing(&self) -> bool {
        self.since_frame > TOLERATED_FAILURES
    }

    /// A frame or the end has come, so long after the frame before.
    pub fn pass(&mut self, seconds: f64) {
        self.seconds += if self.is_failing() { seconds } else { 0.0 };
        self.since_frame = 0;
    }

    pub fn damage(&self) -> Option<String> {
        if self.seconds > TOLERATED_SECONDS {
            return Some(format!("{:.0} s of it cannot be decoded", self.seconds));
        }
        let share = self.failures as f64 / self.sent.max(self.failures) as f64;
        (self.failures > TOLERATED_FAILURES && share > TOLERATED_SHARE)
            .then(|| format!("{:.0}% of its frames cannot be decoded", 100.0 * share))
    }
}
