//! Cuts a query into overlapping windows as it arrives, so that memory does not grow with its length.

use reeltrace_proto::{DescribedFrame, QueryPicture, QueryPiece, Span, Stretch, seconds};
use reeltrace_signature::recipe::{
    MAX_FRAME_WORDS, MAX_VIDEO_SECONDS, QUERY_PICTURE_MIN_GAP_MS, QUERY_PICTURE_SIDE, Recipe,
};
use tonic::Status;

const WINDOW_MS: u32 = 32_000;
/// A copy that is cut by the end of one window has this much, or all of itself, in the next.
const OVERLAP_MS: u32 = 4_000;
/// Votes are counted over stretches that overlap by half. Longer ones would drown a short copy in its neighbours.
const STRETCH_MS: u32 = 4_000;

#[derive(Clone)]
pub struct Window {
    pub frames: Vec<DescribedFrame>,
    /// Never empty.
    pub pictures: Vec<QueryPicture>,
    /// When the last picture stops being shown.
    pub end_ms: u32,
    /// The pictures only stand in for those that a signature does not have.
    pub is_blind: bool,
}

impl Window {
    pub fn stretches(&self) -> Vec<Stretch> {
        let first = self.pictures[0].time_ms;
        let last = self.pictures[self.pictures.len() - 1].time_ms.saturating_sub(STRETCH_MS / 2).max(first);
        (first..=last)
            .step_by(STRETCH_MS as usize / 2)
            .map(|start_ms| Stretch { start_ms, end_ms: start_ms + STRETCH_MS })
            .collect()
    }
}

pub struct Windows {
    /// Of the query. No window overlaps one.
    excluded_ranges: Vec<Span>,
    frames: Vec<DescribedFrame>,
    pictures: Vec<QueryPicture>,
    has_pictures: bool,
    duration_ms: Option<u32>,
}

fn require(holds: bool, otherwise: &str) -> Result<(), Status> {
    if holds { Ok(()) } else { Err(Status::invalid_argument(otherwise)) }
}

impl Windows {
    pub fn new(excluded_ranges: Vec<Span>) -> Self {
        Self { excluded_ranges, frames: Vec::new(), pictures: Vec::new(), has_pictures: false, duration_ms: None }
    }

    pub fn push(&mut self, piece: QueryPiece) -> Result<(), Status> {
        self.has_pictures |= !piece.pictures.is_empty();
        let is_included = |time_ms| Span::is_included(&self.excluded_ranges, time_ms);
        for picture in piece.pictures.into_iter().filter(|picture| is_included(picture.time_ms)) {
            let (width, height) = (picture.width as usize, picture.height as usize);
            let fits = width.max(height) <= QUERY_PICTURE_SIDE && width * height == picture.pixels.len();
            require(fits && !picture.pixels.is_empty(), "a picture's size is wrong")?;
            require(picture.time_ms / 1000 <= MAX_VIDEO_SECONDS, "the query is too long")?;
            if let Some(last) = self.pictures.last() {
                require((last.width, last.height) == (picture.width, picture.height), "pictures differ in size")?;
                require(
                    picture.time_ms >= last.time_ms + QUERY_PICTURE_MIN_GAP_MS,
                    "pictures are out of order or too close",
                )?;
            }
            self.pictures.push(picture);
        }
        for frame in piece.frames.into_iter().filter(|frame| is_included(frame.time_ms)) {
            let has_picture = self.pictures.binary_search_by_key(&frame.time_ms, |picture| picture.time_ms).is_ok();
            require(has_picture, "a described frame has no picture")?;
            require(self.frames.last().is_none_or(|last| last.time_ms < frame.time_ms), "frames are out of order")?;
            require(
                [frame.words.len(), frame.codes.len() / Recipe::Default.code_bytes(), frame.places.len()]
                    .iter()
                    .all(|&it| it <= MAX_FRAME_WORDS),
                "a frame has too many points",
            )?;
            self.frames.push(frame);
        }
        Ok(())
    }

    pub fn end(&mut self, duration_ms: u32) -> Result<(), Status> {
        self.duration_ms = Some(duration_ms);
        require(self.has_pictures, "the query has no pictures")
    }

    /// A window starts at a picture, so time without pictures costs nothing.
    pub fn next_window(&mut self) -> Option<Window> {
        let start_ms = self.pictures.first()?.time_ms;
        let included_end = Span::find_included(&self.excluded_ranges, seconds(start_ms))?.end;
        let count_pictures = |end_ms| {
            self.pictures.partition_point(|picture| picture.time_ms < end_ms && seconds(picture.time_ms) < included_end)
        };
        let picture_count = count_pictures(start_ms + WINDOW_MS);
        let last_ms = self.pictures[picture_count - 1].time_ms;
        let next_ms = self.pictures.get(picture_count).map(|picture| picture.time_ms).or(self.duration_ms)?;
        let count_frames = |end_ms| self.frames.partition_point(|frame| frame.time_ms < end_ms);
        let window = Window {
            frames: self.frames[..count_frames(last_ms + 1)].to_vec(),
            pictures: self.pictures[..picture_count].to_vec(),
            end_ms: next_ms.min((included_end * 1000.0) as u32).clamp(last_ms, last_ms + OVERLAP_MS),
            is_blind: false,
        };
        let is_continued = count_pictures(last_ms + OVERLAP_MS) > picture_count;
        let done_ms = if is_continued { start_ms + WINDOW_MS - OVERLAP_MS } else { last_ms + 1 };
        let (done_frame_count, done_picture_count) = (count_frames(done_ms), count_pictures(done_ms));
        self.frames.drain(..done_frame_count);
        self.pictures.drain(..done_picture_count);
        Some(window)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    #[test]
    fn windows_hold_each_included_picture_at_most_twice_and_overlap_no_excluded_range() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        for _ in 0..200 {
            let mut times_ms = vec![0];
            for _ in 0..rng.random_range(0..400) {
                let max_step_ms = if rng.random_ratio(1, 100) { 20_000_000 } else { 900 };
                times_ms.push(times_ms[times_ms.len() - 1] + rng.random_range(QUERY_PICTURE_MIN_GAP_MS..max_step_ms));
            }
            let create_range = |_| Span::at(rng.random_range(0.0..100.0)).widened(rng.random_range(0.0..9.0));
            let excluded_ranges: Vec<Span> = (0..3).map(create_range).collect();
            let (mut windows, mut emitted) = (Windows::new(excluded_ranges.clone()), Vec::new());
            for piece_times_ms in times_ms.chunks(50) {
                let create_picture = |&time_ms| QueryPicture { time_ms, width: 1, height: 1, pixels: vec![0].into() };
                let create_frame = |&time_ms| DescribedFrame { time_ms, ..Default::default() };
                let (pictures, frames) =
                    piece_times_ms.iter().map(|time| (create_picture(time), create_frame(time))).unzip();
                windows.push(QueryPiece { pictures, frames }).unwrap();
                emitted.extend(std::iter::from_fn(|| windows.next_window()));
            }
            windows.end(u32::MAX).unwrap();
            emitted.extend(std::iter::from_fn(|| windows.next_window()));

            let mut emitted_times_ms = Vec::new();
            for Window { frames, pictures, end_ms, .. } in &emitted {
                assert!(frames.iter().map(|frame| frame.time_ms).eq(pictures.iter().map(|picture| picture.time_ms)));
                let range = Span { start: seconds(pictures[0].time_ms), end: seconds(*end_ms) };
                assert!(range.seconds() <= seconds(WINDOW_MS + OVERLAP_MS), "{range:?}");
                assert!(excluded_ranges.iter().all(|excluded| excluded.overlap(&range) <= 0.0), "{range:?}");
                emitted_times_ms.extend(pictures.iter().map(|picture| picture.time_ms));
            }
            times_ms.retain(|&time_ms| excluded_ranges.iter().all(|range| !range.contains(seconds(time_ms))));
            assert!(emitted_times_ms.len() <= 2 * times_ms.len());
            assert_eq!(BTreeSet::from_iter(emitted_times_ms), BTreeSet::from_iter(times_ms));
        }
    }
}
