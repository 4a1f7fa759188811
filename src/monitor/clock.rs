//! Maps a channel's positions to UTC, from the times at which its pictures arrive.

use std::collections::VecDeque;
use std::ops::Range;

use chrono::{DateTime, TimeDelta, Utc};

/// The stream's clock and this machine's drift apart, so only the latest arrivals count: about a minute of them.
const MAX_ORIGINS: usize = 300;
/// A delay is a pause if it exceeds the stream's usual jitter by this much.
const MIN_PAUSE: TimeDelta = TimeDelta::seconds(3);

pub fn to_time_delta(seconds: f64) -> TimeDelta {
    TimeDelta::milliseconds((seconds * 1000.0).round() as i64)
}

#[derive(Default)]
pub struct StreamClock {
    /// For each of the latest pieces: the time of position zero, had the piece arrived without delay.
    origins: VecDeque<DateTime<Utc>>,
    latest_position: f64,
    latest_pause: Option<Pause>,
}

/// The stream stopped, and went on with no jump in its timestamps, as it does after an encoder's restart.
struct Pause {
    position: f64,
    previous_origin: DateTime<Utc>,
    /// A stream that was only held up has caught up by then. `None` once that is decided.
    catch_up_deadline: Option<DateTime<Utc>>,
    min_delay: TimeDelta,
}

impl StreamClock {
    /// Returns the position and the times of a pause, once the stream has failed to catch up after it.
    pub fn record_arrival(&mut self, position: f64, arrived: DateTime<Utc>) -> Option<(f64, Range<DateTime<Utc>>)> {
        let origin = arrived - to_time_delta(position);
        if let Some((&earliest, &latest)) = self.origins.iter().min().zip(self.origins.iter().max()) {
            let min_delay = latest - earliest + MIN_PAUSE;
            if origin - latest > min_delay {
                let (position, catch_up_deadline) = (self.latest_position, Some(arrived + min_delay));
                self.latest_pause = Some(Pause { position, previous_origin: earliest, catch_up_deadline, min_delay });
                self.origins.clear();
            }
        }
        self.latest_position = position;
        self.origins.push_back(origin);
        self.origins.drain(..self.origins.len().saturating_sub(MAX_ORIGINS));

        let (origin, pause) = (self.get_origin(), self.latest_pause.as_mut()?);
        pause.catch_up_deadline.take_if(|deadline| arrived >= *deadline)?;
        let [start, end] = [pause.previous_origin, origin].map(|origin| origin + to_time_delta(pause.position));
        (end - start > pause.min_delay).then_some((pause.position, start..end))
    }

    /// Pictures arrive late and in bursts, but never early. So the one with the least delay gives the origin.
    fn get_origin(&self) -> DateTime<Utc> {
        self.origins.iter().min().copied().unwrap_or_else(Utc::now)
    }

    pub fn to_utc(&self, position: f64) -> DateTime<Utc> {
        let later_pause = self.latest_pause.as_ref().filter(|pause| position <= pause.position);
        later_pause.map_or_else(|| self.get_origin(), |pause| pause.previous_origin) + to_time_delta(position)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plays 100 s in segments that each arrive when they are complete, and `get_delay(end)` seconds late. Returns the
    /// pauses and the time of position 90, in seconds.
    fn play(segment_seconds: f64, get_delay: impl Fn(f64) -> f64) -> (Vec<f64>, f64) {
        let (mut clock, mut pauses, mut arrived) = (StreamClock::default(), Vec::new(), 0f64);
        for position in (1..=400).map(|piece| f64::from(piece) / 4.0) {
            let segment_end = (position / segment_seconds).ceil() * segment_seconds;
            arrived = arrived.max(segment_end + get_delay(segment_end));
            let pause = clock.record_arrival(position, DateTime::UNIX_EPOCH + to_time_delta(arrived));
            pauses.extend(pause.map(|(_, times)| (times.end - times.start).as_seconds_f64()));
        }
        (pauses, (clock.to_utc(90.0) - DateTime::UNIX_EPOCH).as_seconds_f64())
    }

    #[test]
    fn a_pause_dates_later_pictures_later_unless_the_stream_catches_up() {
        for segment_seconds in [0.25, 2.0, 10.0] {
            assert_eq!(play(segment_seconds, |_| 0.0), (vec![], 90.0));
            assert_eq!(play(segment_seconds, |end| if end > 40.0 { 15.0 } else { 0.0 }), (vec![15.0], 105.0));
            assert_eq!(play(segment_seconds, |end| if end == 40.0 { 25.0 } else { 0.0 }), (vec![], 90.0));
        }
    }
}
