//! Picks the frames to describe and the frames to verify on.

use std::io;
use std::ops::Range;

use reeltrace_signature::recipe::{PIECE_SECONDS, QUERY_PICTURE_MIN_GAP_MS, QUERY_PICTURE_SIDE};
use reeltrace_signature::{Picture, thumbnails};

use super::held_frames::HoldBudget;
use super::{Look, Purpose, Sample, Shot};
use crate::ExtractError;

/// The long sides of the frames that points are found in. A query is searched at finer scales than the archive,
/// so that a copy that was made small still shows the archive's points.
const ARCHIVE_SIDE: usize = 400;
const QUERY_SIDE: usize = 448;
/// Now and then a query gets a closer look, for small insets.
const CLOSE_SIDE: usize = 768;
const CLOSE_LOOK_MS: u32 = 1720;
/// A frame that is shown for longer is held on purpose, and stands for all of that time.
const HELD_MS: u32 = 200;
/// A held frame of a query is repeated this often.
const QUERY_REPEAT_MS: u32 = 100;
/// A query is described this often where it moves. No few of these make whole seconds, so at any usual frame rate some
/// frame soon falls close to one of the archive's.
const QUERY_MOVING_MS: u32 = 350;
const QUERY_STILL_MS: u32 = 880;
/// The mean change of a pixel, in grey levels, above which a query moves.
const MOVING_CHANGE: f32 = 3.0;
/// A burst that is not full by then repeats its last frame, so that it stays in its own piece of the video.
const BURST_MS: u32 = 500;
const PIECE_MS: u32 = PIECE_SECONDS * 1000;
/// Verification reads thumbnails up to two windows from a described frame, and needs them without holes.
const THUMBNAIL_MARGIN_MS: u32 = 70_000;

/// The frame that is on screen, at any long side.
pub trait Shown {
    fn grey(&mut self, long_side: usize) -> Result<Picture, ExtractError>;
    fn colours(&mut self, long_side: usize) -> Result<[Picture; 3], ExtractError>;
}

type SendSample<'a> = &'a mut dyn FnMut(Sample) -> io::Result<()>;

pub struct Sampler {
    schedule: Schedule,
    hold_budget: HoldBudget,
}

enum Schedule {
    Seconds(Seconds),
    Query(Query),
}

impl Sampler {
    pub fn new(purpose: Purpose) -> Self {
        let seconds = |look| Schedule::Seconds(Seconds { look, next_thumbnail_ms: 0, next_second_ms: 0, open: None });
        let schedule = match purpose {
            Purpose::Archive => seconds(Look { side: ARCHIVE_SIDE, shot: Shot::Grey, is_query: false }),
            Purpose::Paper(look) => seconds(look),
            Purpose::Query | Purpose::Live => Schedule::Query(Query::default()),
        };
        Self { schedule, hold_budget: HoldBudget::default() }
    }

    /// Sends what is wanted of the frame that is on screen during `shown`.
    pub fn sample(
        &mut self,
        shown: Range<u32>,
        is_last: bool,
        frame: &mut impl Shown,
        send: SendSample,
    ) -> Result<(), ExtractError> {
        let skipped = self.hold_budget.get_skipped_range(&shown);
        match &mut self.schedule {
            Schedule::Seconds(seconds) => seconds.sample(shown, skipped, is_last, frame, send),
            Schedule::Query(query) if skipped.is_empty() => query.sample(shown, frame, send),
            Schedule::Query(query) => {
                query.sample(shown.start..skipped.start, frame, send)?;
                query.sample(skipped.end..shown.end, frame, send)
            }
        }
    }
}

/// A shot for each second, and thumbnails.
pub struct Seconds {
    look: Look,
    next_thumbnail_ms: u32,
    next_second_ms: u32,
    /// A shot that is not sent yet, and its second.
    open: Option<(u32, Vec<Picture>)>,
}

impl Seconds {
    fn sample(
        &mut self,
        shown: Range<u32>,
        skipped: Range<u32>,
        is_last: bool,
        frame: &mut impl Shown,
        send: SendSample,
    ) -> Result<(), ExtractError> {
        if let Some((_, burst)) = &mut self.open {
            burst.push(frame.grey(self.look.side)?);
        }
        self.close(0, send)?;
        // Each moment goes to the nearest frame, unless that one is still far off.
        let halfway = shown.start.midpoint(shown.end) + 1;
        let until = if is_last { shown.end } else { halfway.max(shown.end.saturating_sub(HELD_MS)) };
        let (mut thumbnail, mut shot) = (None, None);
        while self.next_thumbnail_ms.min(self.next_second_ms) < until {
            let slot = self.next_thumbnail_ms;
            if slot == self.next_second_ms
                && slot.is_multiple_of(PIECE_MS)
                && skipped.start + THUMBNAIL_MARGIN_MS <= slot
                && slot + PIECE_MS + THUMBNAIL_MARGIN_MS <= skipped.end
            {
                send(Sample::EmptyPiece)?;
                (self.next_thumbnail_ms, self.next_second_ms) = (slot + PIECE_MS, slot + PIECE_MS);
            } else if slot <= self.next_second_ms {
                let time_ms = if slot < shown.start + HELD_MS { shown.start } else { slot };
                self.close(slot, send)?;
                send(Sample::Small { time_ms, picture: once(&mut thumbnail, || frame.grey(thumbnails::LONG_SIDE))? })?;
                self.next_thumbnail_ms += thumbnails::INTERVAL_MS;
            } else if skipped.contains(&self.next_second_ms) {
                self.next_second_ms += 1000;
            } else {
                let take = || match self.look.shot {
                    Shot::Colours => Ok(frame.colours(self.look.side)?.into()),
                    _ => Ok(vec![frame.grey(self.look.side)?]),
                };
                self.open = Some((self.next_second_ms, once(&mut shot, take)?));
                self.close(0, send)?;
                self.next_second_ms += 1000;
            }
        }
        Ok(self.close(if is_last { u32::MAX } else { 0 }, send)?)
    }

    /// Sends the open shot if it is whole, or overdue at this time.
    fn close(&mut self, now_ms: u32, send: SendSample) -> io::Result<()> {
        let length = if let Shot::Burst(length) = self.look.shot { length } else { 1 };
        let is_ready =
            |(time_ms, pictures): &mut (u32, Vec<_>)| pictures.len() >= length || now_ms >= *time_ms + BURST_MS;
        let Some((time_ms, mut pictures)) = self.open.take_if(is_ready) else { return Ok(()) };
        while pictures.len() < length {
            pictures.extend_from_within(pictures.len() - 1..);
        }
        send(Sample::Large { time_ms, pictures, is_close: false })
    }
}

/// Every picture, and frames to describe as often as it moves.
#[derive(Default)]
pub struct Query {
    next_picture_ms: u32,
    next_close_ms: u32,
    described: Option<(u32, Picture)>,
}

impl Query {
    fn sample(&mut self, shown: Range<u32>, frame: &mut impl Shown, send: SendSample) -> Result<(), ExtractError> {
        let mut small = None;
        let repeats = (shown.start..shown.end.saturating_sub(QUERY_REPEAT_MS / 2)).step_by(QUERY_REPEAT_MS as usize);
        for time_ms in [shown.start].into_iter().chain(repeats.skip(1)) {
            if time_ms < self.next_picture_ms {
                continue;
            }
            self.next_picture_ms = time_ms + QUERY_PICTURE_MIN_GAP_MS;
            let picture = once(&mut small, || frame.grey(QUERY_PICTURE_SIDE))?;
            if self.described.as_ref().is_none_or(|(then, before)| is_due(time_ms - then, before, &picture)) {
                self.described = Some((time_ms, picture.clone()));
                let is_close = time_ms >= self.next_close_ms;
                if is_close {
                    self.next_close_ms = time_ms + CLOSE_LOOK_MS;
                }
                send(Sample::Large {
                    time_ms,
                    pictures: vec![frame.grey(if is_close { CLOSE_SIDE } else { QUERY_SIDE })?],
                    is_close,
                })?;
            }
            send(Sample::Small { time_ms, picture })?;
        }
        Ok(())
    }
}

fn once<T: Clone>(made: &mut Option<T>, make: impl FnOnce() -> Result<T, ExtractError>) -> Result<T, ExtractError> {
    match made {
        Some(made) => Ok(made.clone()),
        None => Ok(made.insert(make()?).clone()),
    }
}

fn is_due(waited_ms: u32, before: &Picture, now: &Picture) -> bool {
    let change = || before.pixels.iter().zip(&now.pixels).map(|(a, b)| u32::from(a.abs_diff(*b))).sum::<u32>();
    waited_ms >= QUERY_STILL_MS
        || (waited_ms >= QUERY_MOVING_MS && change() as f32 > MOVING_CHANGE * now.pixels.len() as f32)
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Shown for u8 {
        fn grey(&mut self, _: usize) -> Result<Picture, ExtractError> {
            Ok(Picture::from_fn(1, 1, |_, _| *self))
        }

        fn colours(&mut self, long_side: usize) -> Result<[Picture; 3], ExtractError> {
            Ok([self.grey(long_side)?, self.grey(long_side)?, self.grey(long_side)?])
        }
    }

    /// The times of the large and the small samples, with the number of the frame that each shows.
    fn sample(purpose: Purpose, edges_ms: &[u32]) -> [Vec<(u32, u8)>; 2] {
        let mut sampler = Sampler::new(purpose);
        let mut samples = [Vec::new(), Vec::new()];
        for (number, shown) in edges_ms.windows(2).enumerate() {
            let mut send = |sample| {
                match sample {
                    Sample::Large { time_ms, pictures, .. } => {
                        samples[0].extend(pictures.iter().map(|it| (time_ms, it.pixels[0])))
                    }
                    Sample::Small { time_ms, picture } => samples[1].push((time_ms, picture.pixels[0])),
                    _ => {}
                }
                Ok(())
            };
            sampler.sample(shown[0]..shown[1], number + 2 == edges_ms.len(), &mut (number as u8), &mut send).unwrap();
        }
        samples
    }

    #[test]
    fn the_archive_takes_the_nearest_frame_and_repeats_a_held_one() {
        let [large, small] = sample(Purpose::Archive, &[0, 380, 500, 820, 2100]);
        assert_eq!(small, [(0, 0), (380, 1), (820, 3), (1200, 3), (1600, 3), (2000, 3)]);
        assert_eq!(large, [(0, 0), (1000, 3), (2000, 3)]);
    }

    #[test]
    fn only_the_edges_of_a_very_long_hold_are_sampled() {
        const END_MS: u32 = 160 * 3600 * 1000;
        let [large, small] = sample(Purpose::Archive, &[0, END_MS, END_MS + 40]);
        let expected = (0..10_000).chain(END_MS - 10_000..=END_MS).filter(|time_ms| time_ms % 1000 == 0);
        assert_eq!(large, Vec::from_iter(expected.map(|time_ms| (time_ms, u8::from(time_ms == END_MS)))));
        assert_eq!(small.len(), 2 * 640 + 1);
        assert_eq!(sample(Purpose::Query, &[0, END_MS, END_MS + 40])[1].len(), 2 * 100 + 1);
    }

    #[test]
    fn a_burst_is_frames_in_a_row_and_repeats_its_last_where_they_are_too_few() {
        let look = Look { side: 1, shot: Shot::Burst(3), is_query: false };
        let [large, _] = sample(Purpose::Paper(look), &[0, 40, 80, 120, 1000, 1400, 2000, 2100]);
        assert_eq!(large, [(0, 0), (0, 1), (0, 2), (1000, 4), (1000, 5), (1000, 5), (2000, 6), (2000, 6), (2000, 6)]);
    }

    #[test]
    fn a_query_is_thinned_at_high_frame_rates_and_filled_at_low_ones() {
        let [_, small] = sample(Purpose::Query, &[0, 17, 33, 50, 67, 400]);
        assert_eq!(small, [(0, 0), (33, 2), (67, 4), (167, 4), (267, 4)]);
    }
}
