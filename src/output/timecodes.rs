//! SMPTE timecodes. Drop-frame counting skips the first two frame numbers (four at 60) of each minute but every tenth.

use std::fmt;

use anyhow::{Result, ensure};
use reeltrace_proto::{Span, VideoFacts};

/// Timebases, and whether the frame rate is NTSC's, which is 1000/1001 of the timebase.
const RATES: [(i64, bool); 12] = [
    (24, true),
    (24, false),
    (25, false),
    (30, true),
    (30, false),
    (48, true),
    (48, false),
    (50, false),
    (60, true),
    (60, false),
    (120, true),
    (120, false),
];

/// One timecode as it is written, which has no frame rate.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Timecode {
    hours: i64,
    minutes: i64,
    seconds: i64,
    frame: i64,
    is_drop_frame: bool,
}

impl Timecode {
    /// Parses `hh:mm:ss:ff`. A semicolon or a full stop before the frame means drop-frame.
    pub fn parse(text: &str) -> Option<Self> {
        let fields = text.split([':', ';', '.']).map(|field| field.parse::<u16>().ok().map(i64::from));
        let [hours, minutes, seconds, frame] = fields.collect::<Option<Vec<_>>>()?.try_into().ok()?;
        let is_drop_frame = text.contains([';', '.']);
        (minutes < 60 && seconds < 60).then_some(Self { hours, minutes, seconds, frame, is_drop_frame })
    }
}

impl fmt::Display for Timecode {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { hours, minutes, seconds, frame, is_drop_frame } = *self;
        write!(formatter, "{hours:02}:{minutes:02}:{seconds:02}{}{frame:02}", if is_drop_frame { ';' } else { ':' })
    }
}

/// How one video's frames are numbered.
#[derive(Clone, Copy, PartialEq)]
pub struct Timecodes {
    /// Frame numbers in a second of timecode.
    timebase: i64,
    is_ntsc_rate: bool,
    pub is_drop_frame: bool,
    /// Of the first picture.
    start: Timecode,
}

impl Timecodes {
    /// A file without a timecode starts at zero.
    pub fn of(facts: &Option<VideoFacts>) -> Self {
        let (frame_rate, text) =
            facts.as_ref().map_or((0.0, ""), |facts| (f64::from(facts.frame_rate), &facts.start_timecode));
        let frame_rate = if frame_rate >= 0.5 { frame_rate } else { 25.0 };
        let error = |&(timebase, is_ntsc_rate): &(i64, bool)| (rate(timebase, is_ntsc_rate) / frame_rate - 1.0).abs();
        let nearest = RATES.into_iter().min_by(|a, b| error(a).total_cmp(&error(b))).filter(|rate| error(rate) < 0.02);
        let (timebase, is_ntsc_rate) = nearest.unwrap_or((frame_rate.round() as i64, false));
        let start = Timecode::parse(text).unwrap_or_default();
        let is_drop_frame = start.is_drop_frame && timebase % 30 == 0;
        Self { timebase, is_ntsc_rate: is_ntsc_rate || is_drop_frame, is_drop_frame, start }
    }

    pub fn rate(&self) -> f64 {
        rate(self.timebase, self.is_ntsc_rate)
    }

    /// The same hours, minutes and seconds, with the frame numbers of `other`. Drop-frame timecode keeps real time, so
    /// in a timebase that has no drop-frame it becomes the whole rate.
    pub fn with_timebase_of(&self, other: &Self) -> Self {
        let is_drop_frame = self.is_drop_frame && other.timebase % 30 == 0;
        Self {
            timebase: other.timebase,
            is_ntsc_rate: self.is_ntsc_rate && is_drop_frame == self.is_drop_frame,
            is_drop_frame,
            start: Timecode { frame: self.start.frame * other.timebase / self.timebase, ..self.start },
        }
    }

    fn dropped_each_minute(&self) -> i64 {
        if self.is_drop_frame { self.timebase / 15 } else { 0 }
    }

    /// The frames from midnight to `timecode`.
    fn count_frames(&self, timecode: Timecode) -> i64 {
        let minutes = 60 * timecode.hours + timecode.minutes;
        (60 * minutes + timecode.seconds) * self.timebase + timecode.frame
            - self.dropped_each_minute() * (minutes - minutes / 10)
    }

    /// The frames since midnight, at some seconds from the first picture.
    pub fn frames_at(&self, seconds: f64) -> i64 {
        self.count_frames(self.start) + (seconds * self.rate()).round() as i64
    }

    /// The inverse of [`Self::count_frames`], modulo 24 hours.
    pub fn timecode_of(&self, frames: i64) -> Timecode {
        let dropped = self.dropped_each_minute();
        let (minute, ten_minutes) = (60 * self.timebase - dropped, 600 * self.timebase - 9 * dropped);
        let number = frames + dropped * (9 * (frames / ten_minutes) + (frames % ten_minutes - dropped).max(0) / minute);
        let (seconds, frame, is_drop_frame) = (number / self.timebase, number % self.timebase, self.is_drop_frame);
        Timecode { hours: seconds / 3600 % 24, minutes: seconds / 60 % 60, seconds: seconds % 60, frame, is_drop_frame }
    }

    /// The first frame, and the one after the last, as editors count.
    pub fn of_span(&self, span: Span) -> [String; 2] {
        [span.start, span.end].map(|seconds| self.timecode_of(self.frames_at(seconds)).to_string())
    }

    /// The seconds from the first picture to `timecode`, rounded to a millisecond. Fails unless it is a frame of a
    /// video of `duration_seconds`, or its out point. A drop-frame timecode may be typed with a colon.
    pub fn convert_to_seconds(&self, timecode: Timecode, duration_seconds: f64) -> Result<f64> {
        let frames = self.count_frames(timecode);
        ensure!(
            self.timecode_of(frames)
                == Timecode { is_drop_frame: timecode.is_drop_frame || self.is_drop_frame, ..timecode },
            "the timecode {timecode} does not exist at the video's {:.2} frames a second, {}",
            self.rate(),
            if self.is_drop_frame { "drop-frame" } else { "non-drop" }
        );
        let frames_per_day = self.count_frames(Timecode { hours: 24, ..Default::default() });
        let offset = (frames - self.frames_at(0.0)).rem_euclid(frames_per_day);
        let [first, last] = self.of_span(Span { start: 0.0, end: duration_seconds });
        ensure!(
            // One more frame, since an out point and a duration are rounded separately.
            self.frames_at(0.0) + offset <= self.frames_at(duration_seconds) + 1,
            "the timecode {timecode} is outside the video, which runs from {first} to {last}"
        );
        Ok((offset as f64 / self.rate() * 1000.0).round() / 1000.0)
    }
}

fn rate(timebase: i64, is_ntsc_rate: bool) -> f64 {
    timebase as f64 / if is_ntsc_rate { 1.001 } else { 1.0 }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    fn timecodes(frame_rate: f32, start: &str) -> Timecodes {
        Timecodes::of(&Some(VideoFacts { frame_rate, start_timecode: start.into(), ..Default::default() }))
    }

    #[test]
    fn labels_follow_a_counter_that_skips_as_the_standard_says() {
        for (rate, numbers, dropped) in [(29.97, 30, 2), (59.94, 60, 4), (25.0, 25, 0), (23.976, 24, 0)] {
            let mark = if dropped > 0 { ';' } else { ':' };
            let codes = timecodes(rate, &format!("00:00:00{mark}00"));
            let all = (0..22).flat_map(|minute| {
                (0..60).flat_map(move |second| (0..numbers).map(move |frame| (minute, second, frame)))
            });
            for (count, (minute, second, frame)) in
                (0..).zip(all.filter(|it| it.0 % 10 == 0 || it.1 > 0 || it.2 >= dropped))
            {
                let label = format!("00:{minute:02}:{second:02}{mark}{frame:02}");
                assert_eq!(
                    (codes.timecode_of(count).to_string(), timecodes(rate, &label).frames_at(0.0)),
                    (label, count)
                );
            }
        }
    }

    #[test]
    fn every_printed_timecode_converts_back_to_its_frame() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        for (rate, start) in [
            (25.0, ""),
            (23.976, "00:59:58:00"),
            (29.97, "10:00:00:00"),
            (29.97, "23:30:00;00"),
            (59.94, "09:59:00;04"),
        ] {
            let codes = timecodes(rate, start);
            for _ in 0..2000 {
                let seconds = rng.random_range(0.0..7200.0);
                let printed = Timecode::parse(&codes.of_span(Span::at(seconds))[0]).unwrap();
                let converted = codes.convert_to_seconds(printed, 7200.0).unwrap();
                assert_eq!(codes.frames_at(converted), codes.frames_at(seconds), "{printed}");
            }
        }
    }

    #[test]
    fn a_timecode_that_the_video_does_not_have_is_refused() {
        for (rate, start, text, expected) in [
            (25.0, "10:00:00:00", "10:00:01:25", "does not exist at the video's 25.00"),
            (29.97, "10:00:00:00", "10:00:01;00", "non-drop"),
            (29.97, "10:00:00;00", "10:01:00;01", "does not exist"),
            (25.0, "10:00:00:00", "00:00:05:00", "runs from 10:00:00:00 to 10:02:00:00"),
            (25.0, "10:00:00:00", "10:02:00:02", "is outside the video"),
        ] {
            let error = timecodes(rate, start).convert_to_seconds(Timecode::parse(text).unwrap(), 120.0).unwrap_err();
            assert!(error.to_string().contains(expected), "{error}");
        }
    }

    #[test]
    fn another_timebase_changes_only_the_frame_number() {
        let numberings = [(25.0, ':'), (23.976, ':'), (29.97, ':'), (29.97, ';'), (59.94, ';'), (30.0, ':')]
            .map(|(rate, mark)| timecodes(rate, &format!("10:00:00{mark}00")));
        for (source, record) in numberings.iter().flat_map(|source| numberings.map(|record| (source, record))) {
            let [own, converted] =
                [*source, source.with_timebase_of(&record)].map(|codes| codes.of_span(Span::at(3600.9)));
            assert_eq!(own[0][..8], converted[0][..8]);
        }
    }

    #[test]
    fn an_hour_of_video_is_an_hour_only_in_drop_frame() {
        let after_an_hour = |rate, start| timecodes(rate, start).of_span(Span::at(3600.0))[0].clone();
        assert_eq!(after_an_hour(29.97, "10:00:00;00"), "11:00:00;00");
        assert_eq!(after_an_hour(29.97, "10:00:00:00"), "10:59:56:12");
        assert_eq!(after_an_hour(25.0, "23:30:00:05"), "00:30:00:05");
    }
}
