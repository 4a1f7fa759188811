//! Times in a video, as seconds, as a clock time or as an SMPTE timecode.

use std::path::Path;
use std::str::FromStr;

use anyhow::{Result, ensure};
use reeltrace_extractor_worker::decode::Purpose;
use reeltrace_proto::{Span, VideoFacts};

use crate::decoders;
use crate::output::{Timecode, Timecodes};

const END_BEFORE_START: &str = "the end must be after the start";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum VideoTime {
    Seconds(f64),
    Timecode(Timecode),
}

impl FromStr for VideoTime {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        (parse_seconds(text).map(Self::Seconds))
            .or_else(|| Timecode::parse(text).map(Self::Timecode))
            .ok_or("write seconds such as 62.5, a time such as 1:02.5, or a timecode such as 10:01:02:12")
    }
}

impl VideoTime {
    pub fn is_timecode(self) -> bool {
        matches!(self, Self::Timecode(_))
    }

    /// Seconds from the first picture. Only a timecode needs the video's `facts`.
    pub fn to_seconds(self, facts: &Option<VideoFacts>) -> Result<f64> {
        match self {
            Self::Seconds(seconds) => Ok(seconds),
            Self::Timecode(timecode) => {
                let duration_ms = facts.as_ref().map_or(0, |facts| facts.duration_ms);
                Timecodes::of(facts).convert_to_seconds(timecode, reeltrace_proto::seconds(duration_ms))
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TimeRange {
    start: VideoTime,
    end: VideoTime,
}

const DASHES: [char; 2] = ['-', '–'];

impl FromStr for TimeRange {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (start, end) = (text.split_once(DASHES))
            .or_else(|| text.split_once(" to "))
            .ok_or("write a start and an end, such as 0-12.5 or 1:05-1:20")?;
        match (start.parse()?, end.parse()?) {
            (VideoTime::Seconds(start), VideoTime::Seconds(end)) if end <= start => Err(END_BEFORE_START),
            (start, end) => Ok(Self { start, end }),
        }
    }
}

impl TimeRange {
    pub fn to_span(self, facts: &Option<VideoFacts>) -> Result<Span> {
        let span = Span { start: self.start.to_seconds(facts)?, end: self.end.to_seconds(facts)? };
        ensure!(span.start < span.end, END_BEFORE_START);
        Ok(span)
    }

    /// Splits a list of ranges at line breaks and semicolons, but not at the semicolon of a drop-frame timecode.
    pub fn split_list(text: &str) -> Vec<String> {
        let has_end = |text: &str| text.contains(DASHES) || text.contains(" to ");
        let mut ranges: Vec<String> = Vec::new();
        for line in text.lines() {
            let line_start = ranges.len();
            for part in line.split(';') {
                // Each range has one dash, so `0:00:10-0:00:20;30-40` is two ranges.
                match ranges[line_start..].last_mut() {
                    Some(range)
                        if ends_with_clock_time(range)
                            && starts_with_frame_number(part)
                            && !(has_end(range) && has_end(part)) =>
                    {
                        range.extend([";", part])
                    }
                    _ => ranges.push(part.to_owned()),
                }
            }
        }
        ranges.iter().map(|range| range.trim().to_owned()).filter(|range| !range.is_empty()).collect()
    }
}

fn starts_with_frame_number(text: &str) -> bool {
    text.split(is_word_boundary).next().is_some_and(|word| word.parse::<u16>().is_ok())
}

fn is_word_boundary(letter: char) -> bool {
    letter == ' ' || DASHES.contains(&letter)
}

/// Whether `text` ends with hours, minutes and seconds.
fn ends_with_clock_time(text: &str) -> bool {
    let last_word = text.rsplit(is_word_boundary).next().unwrap_or_default();
    last_word.matches(':').count() == 2 && !last_word.contains(';')
}

/// Decodes the video at `path` for the frame rate, start timecode and duration that its timecodes depend on.
pub fn read_video_facts(path: &Path) -> Result<VideoFacts> {
    let decoders = decoders::for_files(1)?;
    let mut decoding = decoders.open(path, Purpose::Archive)?;
    decoding.by_ref().for_each(drop);
    Ok(decoding.finish()?.into())
}

/// Parses a duration.
pub fn time(text: &str) -> Result<f64, &'static str> {
    parse_seconds(text.trim()).ok_or("write seconds such as 62.5, or 1:02.5")
}

/// Seconds, or a clock time. A comma is a decimal point, unless it could as well be a thousands separator.
fn parse_seconds(text: &str) -> Option<f64> {
    let could_be_thousands = text
        .split_once(',')
        .is_some_and(|(whole, rest)| rest.len() == 3 && (1..=3).contains(&whole.len()) && whole != "0");
    let parts: Vec<f64> = text.split(':').map(|part| part.replace(',', ".").parse().ok()).collect::<Option<_>>()?;
    let is_valid = parts.len() <= 3
        && parts.iter().all(|part| (0.0..1e9).contains(part))
        && parts[1..].iter().all(|&part| part < 60.0);
    (is_valid && !could_be_thousands).then(|| parts.iter().fold(0.0, |sum, part| 60.0 * sum + part))
}
