//! The times of a video's frames, its duration and its rate, from the timestamps of its packets and frames.

use ffmpeg_next::{Packet, ffi, frame};
use reeltrace_signature::recipe::MAX_VIDEO_SECONDS;

use super::clock::{Clock, JUMP_SECONDS};
use super::container::{Container, Splice, positive};
use super::frame_rate::FrameRateEstimator;
use crate::ExtractError;

/// Twice what slow-motion cameras record.
const MAX_FRAME_RATE: f64 = 2000.0;
const DEFAULT_FRAME_SECONDS: f64 = 0.04;
/// When a PID stops, the demuxer and the parser each still hold one of its packets.
const WITHHELD_PACKETS: f64 = 2.0;

/// How the first frame after a splice is timed.
struct PendingSplice {
    /// The time at which the pictures before the splice end.
    end_seconds: f64,
    may_keep_timestamps: bool,
}

pub struct Timeline {
    pub clock: Clock,
    pub latest_frame_seconds: Option<f64>,
    /// How long the latest packet is shown.
    pub gap_seconds: f64,
    seconds_per_tick: f64,
    /// Where the packets of the last second end, in the file's timestamps. Their frames may have been skipped.
    packets_end: Option<f64>,
    latest_decoding_timestamp: Option<f64>,
    /// From the decoding timestamp of the latest key frame to its presentation timestamp.
    reorder_delay_seconds: f64,
    packet_count: u64,
    /// Those until the first frame, which a scrambled start can put off for minutes.
    leading_packet_count: Option<u64>,
    pending_splice: Option<PendingSplice>,
    rate_estimator: FrameRateEstimator,
}

impl Timeline {
    pub fn new(container: &Container) -> Self {
        let stream = container.stream();
        Self {
            clock: Clock::new(container.may_jump()),
            latest_frame_seconds: None,
            gap_seconds: positive(stream.avg_frame_rate()).map_or(DEFAULT_FRAME_SECONDS, f64::recip),
            seconds_per_tick: stream.time_base().into(),
            packets_end: None,
            latest_decoding_timestamp: None,
            reorder_delay_seconds: 0.0,
            packet_count: 0,
            leading_packet_count: None,
            pending_splice: None,
            rate_estimator: FrameRateEstimator::default(),
        }
    }

    /// Returns the packet's presentation timestamp in seconds.
    pub fn add_packet(&mut self, packet: &Packet) -> Option<f64> {
        let [pts, dts] = [packet.pts(), packet.dts()].map(|ticks| Some(ticks? as f64 * self.seconds_per_tick));
        if packet.duration() > 0 {
            self.gap_seconds = packet.duration() as f64 * self.seconds_per_tick;
        }
        if let Some((pts, dts)) = pts.zip(dts).filter(|_| packet.is_key()) {
            self.reorder_delay_seconds = pts - dts;
        }
        self.latest_decoding_timestamp = dts;
        // An edit list hides the packets that are needed only to decode later ones.
        if packet.flags().bits() & ffi::AV_PKT_FLAG_DISCARD == 0 {
            self.packet_count += 1;
            self.rate_estimator.add_timestamp(dts);
            if let Some(end) = pts.map(|pts| pts + self.gap_seconds) {
                self.packets_end = self.packets_end.filter(|&known| known > end && known < end + 1.0).or(Some(end));
            }
        }
        pts
    }

    pub fn get_timestamp(&self, frame: &frame::Video) -> Option<f64> {
        frame.timestamp().map(|ticks| ticks as f64 * self.seconds_per_tick)
    }

    pub fn is_far_ahead(&self, timestamp: f64) -> bool {
        self.pending_splice.is_none() && self.clock.is_far_ahead(timestamp)
    }

    /// To be called between the last frame before `splice` and the first packet after it.
    pub fn start_splice(&mut self, splice: Splice, container: &Container) {
        let end_seconds = match (&self.pending_splice, splice, self.latest_decoding_timestamp) {
            (Some(pending), ..) => pending.end_seconds,
            (None, Splice::Stream, Some(dts)) => {
                self.clock.time_of(dts + self.reorder_delay_seconds) + (1.0 + WITHHELD_PACKETS) * self.gap_seconds
            }
            _ => self.get_end_seconds(),
        };
        self.pending_splice = Some(match splice {
            Splice::Section { gap_seconds } => {
                PendingSplice { end_seconds: end_seconds + gap_seconds, may_keep_timestamps: false }
            }
            Splice::Stream | Splice::Codec => PendingSplice { end_seconds, may_keep_timestamps: true },
        });
        (self.seconds_per_tick, self.packets_end) = (container.stream().time_base().into(), None);
    }

    /// Returns the frame's time, and the seconds since the previous frame.
    pub fn add_frame(&mut self, timestamp: Option<f64>, container: &Container) -> Result<(u32, f64), ExtractError> {
        let splice = self.pending_splice.take();
        if let Some((timestamp, latest)) = timestamp.zip(self.latest_frame_seconds) {
            let continued_seconds = self.clock.time_of(timestamp);
            let step = continued_seconds - latest;
            if step > JUMP_SECONDS && container.is_hole(step) {
                self.clock.restart_at(timestamp, continued_seconds);
            } else if let Some(splice) = splice
                && !(splice.may_keep_timestamps && step > 0.0 && step <= JUMP_SECONDS)
            {
                self.clock.restart_at(timestamp, splice.end_seconds);
            }
        }
        let seconds = self.clock.advance(timestamp, self.gap_seconds);
        let step = seconds - self.latest_frame_seconds.replace(seconds).unwrap_or(seconds);
        let timed_packets = self.packet_count - *self.leading_packet_count.get_or_insert(self.packet_count);
        if timed_packets as f64 > MAX_FRAME_RATE * (seconds + 1.0) {
            return Err(ExtractError::TooLarge(format!("more than {MAX_FRAME_RATE} frames a second")));
        }
        if seconds > f64::from(MAX_VIDEO_SECONDS) {
            return Err(ExtractError::too_long());
        }
        Ok(((seconds * 1000.0).round() as u32, step))
    }

    /// Ends the video at its latest frame, and returns how far its packets went beyond that.
    pub fn take_undecoded_seconds(&mut self) -> f64 {
        let last = self.packets_end.take().zip(self.latest_frame_seconds).filter(|_| self.pending_splice.is_none());
        last.map_or(0.0, |(end, latest)| self.clock.time_of(end) - latest)
    }

    fn get_end_seconds(&self) -> f64 {
        let latest = self.latest_frame_seconds.unwrap_or(0.0);
        // After a splice without a frame, the clock does not know the packets' timestamps.
        let packets_end = self.packets_end.filter(|_| self.pending_splice.is_none());
        packets_end.map(|end| self.clock.time_of(end)).filter(|&end| end > latest).unwrap_or(latest + self.gap_seconds)
    }

    pub fn get_duration_ms(&self) -> u32 {
        let seconds = self.get_end_seconds().min(f64::from(MAX_VIDEO_SECONDS));
        self.latest_frame_seconds.map_or(0, |_| (seconds * 1000.0).round().max(1.0) as u32)
    }

    /// The nominal rate, or the average if the rate is variable.
    pub fn get_packet_rate(&self) -> f64 {
        let average = self.packet_count as f64 * 1000.0 / f64::from(self.get_duration_ms().max(1));
        self.rate_estimator.get_nominal_rate().unwrap_or(average)
    }
}
