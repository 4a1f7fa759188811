//! Turns a file's timestamps into the time that a player shows.

/// A larger step back is a restart of the timestamps; a smaller one is jitter.
const RESTART_SECONDS: f64 = 1.0;
/// In formats whose timestamps may jump, a larger step forward is a jump, not a held frame.
pub const JUMP_SECONDS: f64 = 10.0;

pub struct Clock {
    may_jump: bool,
    /// The timestamp of time zero, and the time of the latest frame.
    state: Option<(f64, f64)>,
}

impl Clock {
    pub fn new(may_jump: bool) -> Self {
        Self { may_jump, state: None }
    }

    /// Seconds from the first picture. A frame with no usable timestamp follows the one before by `usual_gap`.
    pub fn advance(&mut self, timestamp: Option<f64>, usual_gap: f64) -> f64 {
        let state = match (self.state, timestamp) {
            (None, _) => (timestamp.unwrap_or(0.0), 0.0),
            (Some((origin, latest)), None) => (origin, latest + usual_gap),
            (Some((origin, latest)), Some(timestamp)) => {
                let step = timestamp - origin - latest;
                if step < -RESTART_SECONDS || (self.may_jump && step > JUMP_SECONDS) {
                    (timestamp - latest - usual_gap, latest + usual_gap)
                } else {
                    (origin, latest + step.max(0.0))
                }
            }
        };
        self.state = Some(state);
        state.1
    }

    /// Makes `timestamp` the time `seconds`, or the latest frame's time if that is later.
    pub fn restart_at(&mut self, timestamp: f64, seconds: f64) {
        self.state = self.state.map(|(_, latest)| (timestamp - seconds.max(latest), seconds.max(latest)));
    }

    /// Whether this would hold the latest frame for so long that the next frame should bear it out.
    pub fn is_far_ahead(&self, timestamp: f64) -> bool {
        self.state.is_some_and(|(origin, latest)| timestamp - origin - latest > RESTART_SECONDS)
    }

    /// Whether the next frame goes on from the latest, as if this timestamp had not been.
    pub fn is_stray(&self, timestamp: f64, next: f64) -> bool {
        self.state.is_some_and(|(origin, latest)| (origin + latest..timestamp).contains(&next))
    }

    /// The time of a timestamp near the latest frame's.
    pub fn time_of(&self, timestamp: f64) -> f64 {
        self.state.map_or(0.0, |(origin, _)| timestamp - origin)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn times(may_jump: bool, timestamps: &[Option<f64>]) -> Vec<f64> {
        let mut clock = Clock::new(may_jump);
        timestamps.iter().map(|&timestamp| clock.advance(timestamp, 0.5)).collect()
    }

    #[test]
    fn time_starts_at_zero_and_never_goes_back() {
        let timestamps = [Some(10.0), Some(11.0), Some(10.75), None, Some(2.0), Some(3.0)];
        assert_eq!(times(false, &timestamps), [0.0, 1.0, 1.0, 1.5, 2.0, 3.0]);
    }

    #[test]
    fn a_long_gap_is_a_held_frame_unless_the_format_may_jump() {
        assert_eq!(times(false, &[Some(0.0), Some(60.0)]), [0.0, 60.0]);
        assert_eq!(times(true, &[Some(0.0), Some(60.0)]), [0.0, 0.5]);
    }
}
