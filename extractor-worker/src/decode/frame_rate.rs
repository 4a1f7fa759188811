//! The nominal frame rate, measured from timestamps, because headers often state a wrong one.

use std::collections::BTreeMap;

/// An interval within this fraction of the median is one frame. Timestamps may be rounded to milliseconds.
const INTERVAL_TOLERANCE: f64 = 0.3;
/// With fewer such intervals, the rate is variable.
const MIN_REGULAR_FRACTION: f64 = 0.7;
/// The distance between a whole rate and its NTSC variant.
const SNAP_TOLERANCE: f64 = 0.001;

#[derive(Default)]
pub struct FrameRateEstimator {
    previous_timestamp: Option<f64>,
    /// By microseconds.
    interval_counts: BTreeMap<u64, u64>,
}

impl FrameRateEstimator {
    /// Takes each packet's decoding timestamp in seconds.
    pub fn add_timestamp(&mut self, timestamp: Option<f64>) {
        let previous = std::mem::replace(&mut self.previous_timestamp, timestamp);
        if let Some(interval) = timestamp.zip(previous).map(|(now, before)| now - before) {
            // A repeated or restarted timestamp counts as an interval of 1 microsecond.
            *self.interval_counts.entry((interval * 1e6).round().max(1.0) as u64).or_default() += 1;
        }
    }

    /// The rate without dropped and held frames. `None` if it is variable or there are no timestamps.
    pub fn get_nominal_rate(&self) -> Option<f64> {
        let total_count: u64 = self.interval_counts.values().sum();
        let mut cumulative_count = 0;
        let (&median, _) = self.interval_counts.iter().find(|(_, count)| {
            cumulative_count += *count;
            2 * cumulative_count >= total_count
        })?;
        let tolerance = (median as f64 * INTERVAL_TOLERANCE) as u64;
        let regular = self.interval_counts.range(median - tolerance..=median.saturating_add(tolerance));
        let (count, microseconds) = regular.fold((0.0, 0.0), |(total, sum), (&interval, &count)| {
            (total + count as f64, sum + interval as f64 * count as f64)
        });
        (median > 1 && count >= MIN_REGULAR_FRACTION * total_count as f64)
            .then(|| snap_rate(1e6 * count / microseconds))
    }
}

/// Removes the error of rounded timestamps from a whole rate, or from one that is slow by 1000/1001.
fn snap_rate(rate: f64) -> f64 {
    let whole = rate.round();
    let get_error = |candidate: f64| (candidate / rate - 1.0).abs();
    let has_ntsc_variant = whole % 6.0 == 0.0 || whole == 15.0;
    let nearest = if has_ntsc_variant && get_error(whole / 1.001) < get_error(whole) { whole / 1.001 } else { whole };
    if get_error(nearest) < SNAP_TOLERANCE { nearest } else { rate }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    fn estimate_rate(timestamps: impl Iterator<Item = f64>) -> Option<f64> {
        let mut estimator = FrameRateEstimator::default();
        timestamps.for_each(|seconds| estimator.add_timestamp(Some((seconds * 1000.0).round() / 1000.0)));
        estimator.get_nominal_rate()
    }

    #[test]
    fn dropped_frames_and_rounded_timestamps_do_not_change_the_rate() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        for rate in [12.5, 24.0 / 1.001, 24.0, 25.0, 30.0 / 1.001, 30.0, 50.0, 60.0 / 1.001, 60.0, 120.0] {
            for _ in 0..20 {
                let frame_count = (rate * rng.random_range(10.0..60.0)) as u32;
                let hole_start = rng.random_range(1..frame_count / 2);
                let hole = hole_start..hole_start + rng.random_range(1..frame_count / 4);
                let frames = (0..frame_count).filter(|frame| !hole.contains(frame));
                let estimate = estimate_rate(frames.map(|frame| f64::from(frame) / rate)).unwrap();
                assert!((estimate - rate).abs() < 1e-6, "{estimate} for {rate}");
            }
        }
    }

    #[test]
    fn a_variable_rate_has_no_nominal_value() {
        assert_eq!(estimate_rate((0..100).map(|frame| f64::from(frame * frame) / 100.0)), None);
        assert_eq!(estimate_rate((0..100).map(|frame| f64::from(frame * 3 / 5) / 15.0)), None);
        assert_eq!(estimate_rate([0.0; 9].into_iter()), None);
    }
}
