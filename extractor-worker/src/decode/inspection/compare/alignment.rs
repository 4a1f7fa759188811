//! Pairs each frame of one video with the frame of the other that shows the same moment, in both directions at once.

use std::collections::VecDeque;
use std::rc::Rc;

use ndarray::s;
use reeltrace_signature::Picture;

use super::detail::DetailMeter;
use super::plane::{Plane, average_blocks, compute_mean, resize_picture, square_differences, to_plane};
use super::residual::{BLOCK_SIDE, ResidualChecker};
use super::{Check, require};
use crate::decode::inspection::pictures::YuvFrame;

/// Transcoding shifts a frame by up to two positions, and each file buffers that many frames around the current time.
const SEARCH_RADIUS_FRAMES: usize = 3;
const SEARCH_RADIUS_MS: u32 = 100;
/// The frame with the expected timestamp is preferred unless another has less than this fraction of its error.
const REALIGNMENT_ERROR_RATIO: f32 = 0.7;
/// Frames are ranked on every eighth row.
const RANKING_ROW_STRIDE: usize = 8;
/// Mean square of the change from one frame to the next, above which it can be motion.
const MIN_MOTION_POWER: f32 = 0.5;
/// The reference repeats a frame if it changes by less than this fraction of the candidate's change.
const REPEAT_MOTION_RATIO: f32 = 0.2;
/// Of the frame count. Key frames refresh a still picture, which looks like motion.
const MAX_REPEAT_FRACTION: f64 = 0.04;

/// A frame at the resolution that both videos have.
pub struct PreparedFrame {
    time_ms: u32,
    pub luma: Picture,
    /// Y, U and V, all at the resolution of chroma.
    pub planes: [Plane; 3],
    /// The variance of each block of `planes[0]`.
    pub block_variances: Plane,
}

impl PreparedFrame {
    pub fn new(frame: YuvFrame, size: [usize; 2]) -> Self {
        let [luma, blue, red] = frame.planes;
        let luma = resize_picture(luma, size);
        let [blue, red] = [blue, red].map(|plane| to_plane(&resize_picture(plane, size.map(|side| side.div_ceil(2)))));
        let small_luma = average_blocks::<2>(&to_plane(&luma));
        let block_variances =
            average_blocks::<BLOCK_SIDE>(&small_luma.pow2()) - average_blocks::<BLOCK_SIDE>(&small_luma).pow2();
        Self { time_ms: frame.time_ms, luma, planes: [small_luma, blue, red], block_variances }
    }

    fn measure_distance(&self, other: &Self) -> f32 {
        let [rows, other_rows] = [self, other].map(|frame| frame.planes[0].slice(s![..;RANKING_ROW_STRIDE, ..]));
        (&rows - &other_rows).pow2().sum()
    }
}

/// Accumulates how the frames of a candidate differ from their counterparts in a reference.
#[derive(Default)]
pub struct FrameMatcher {
    residuals: ResidualChecker,
    pub detail: DetailMeter,
    mismatch: Option<String>,
    /// The latest frame of the candidate, and its counterpart.
    previous_pair: Option<[Rc<PreparedFrame>; 2]>,
    /// The mean squared difference between those two.
    previous_error: f32,
    frame_count: u64,
    inexact_count: u64,
    /// Frames at which the candidate moves and the reference does not.
    repeat_count: u64,
}

impl FrameMatcher {
    fn add_frame(&mut self, frame: &Rc<PreparedFrame>, references: &VecDeque<Rc<PreparedFrame>>) {
        if self.mismatch.is_some() {
            return;
        }
        let Some(counterpart) = find_counterpart(frame, references) else {
            self.mismatch = Some("the other file has no frames".into());
            return;
        };
        let pair = [frame.clone(), counterpart.clone()];
        let motion = [0, 1].map(|index| {
            let previous = &self.previous_pair.as_ref().unwrap_or(&pair)[index];
            average_blocks::<BLOCK_SIDE>(&square_differences(&pair[index].planes[0], &previous.planes[0]))
        });
        let [candidate_motion, reference_motion] = motion.each_ref().map(compute_mean);
        // The coding error of two consecutive frames also changes a still picture.
        let error = compute_mean(&square_differences(&frame.planes[0], &counterpart.planes[0]));
        let flicker = 2.0 * error.min(std::mem::replace(&mut self.previous_error, error));
        let is_moving = candidate_motion > MIN_MOTION_POWER + flicker;
        self.repeat_count += u64::from(is_moving && reference_motion < REPEAT_MOTION_RATIO * candidate_motion);
        self.frame_count += 1;
        if frame.luma != counterpart.luma || frame.planes[1..] != counterpart.planes[1..] {
            self.inexact_count += 1;
            self.detail.add_pair([&frame.luma, &counterpart.luma]);
        }
        let check = self.residuals.check_pair([frame, counterpart], &motion);
        self.previous_pair = Some(pair);
        self.record_mismatch(check);
    }

    fn record_mismatch(&mut self, check: Check) {
        let seconds = self.previous_pair.as_ref().map_or(0.0, |[frame, _]| f64::from(frame.time_ms) / 1000.0);
        self.mismatch = self.mismatch.take().or(check.err().map(|objection| format!("{objection} at {seconds:.2} s")));
    }

    /// Objects if a frame of the candidate has no counterpart that differs only as coding does.
    pub fn check_content(&self) -> Check {
        self.mismatch.clone().map_or(Ok(()), Err)
    }

    pub fn check_frame_rate(&self) -> Check {
        require(self.repeat_count as f64 <= MAX_REPEAT_FRACTION * self.frame_count as f64, || {
            format!("it has {} distinct frames that the other file lacks", self.repeat_count)
        })
    }

    pub fn is_exact(&self) -> bool {
        self.inexact_count == 0
    }
}

fn find_counterpart<'a>(
    frame: &PreparedFrame,
    references: &'a VecDeque<Rc<PreparedFrame>>,
) -> Option<&'a Rc<PreparedFrame>> {
    let get_offset_ms = |reference: &PreparedFrame| reference.time_ms.abs_diff(frame.time_ms);
    let nearest = references.iter().min_by_key(|reference| get_offset_ms(reference))?;
    // With a variable frame rate, the frame on screen may have started long before.
    let on_screen = references.iter().rfind(|reference| reference.time_ms <= frame.time_ms);
    let is_eligible = |reference: &&Rc<PreparedFrame>| {
        !Rc::ptr_eq(reference, nearest)
            && (get_offset_ms(reference) <= SEARCH_RADIUS_MS
                || on_screen.is_some_and(|shown| Rc::ptr_eq(shown, reference)))
    };
    let alternatives =
        references.iter().filter(is_eligible).map(|reference| (frame.measure_distance(reference), reference));
    let preferred = (REALIGNMENT_ERROR_RATIO * frame.measure_distance(nearest), nearest);
    std::iter::once(preferred)
        .chain(alternatives)
        .min_by(|first, second| first.0.total_cmp(&second.0))
        .map(|best| best.1)
}

/// `read_frame(index)` returns the next frame of video `index`, and is not called again once it has returned `None`.
/// Element `index` of the result has that video as its candidate. Reading stops when both have found a mismatch.
pub fn compare_sequences(mut read_frame: impl FnMut(usize) -> Option<PreparedFrame>) -> [FrameMatcher; 2] {
    let mut matchers: [FrameMatcher; 2] = Default::default();
    let mut buffers: [VecDeque<Rc<PreparedFrame>>; 2] = Default::default();
    // For each buffer, the position of the next frame to match.
    let (mut cursors, mut is_exhausted) = ([0; 2], [false; 2]);
    while matchers.iter().any(|matcher| matcher.mismatch.is_none()) {
        for index in 0..2 {
            while !is_exhausted[index] && buffers[index].len() < cursors[index] + SEARCH_RADIUS_FRAMES {
                let frame = read_frame(index);
                is_exhausted[index] = frame.is_none();
                buffers[index].extend(frame.map(Rc::new));
            }
        }
        let pending = (0..2).filter_map(|index| Some((index, buffers[index].get(cursors[index])?)));
        let Some((index, frame)) = pending.min_by_key(|(_, frame)| frame.time_ms) else { break };
        matchers[index].add_frame(frame, &buffers[1 - index]);
        if cursors[index] < SEARCH_RADIUS_FRAMES {
            cursors[index] += 1;
        } else {
            buffers[index].pop_front();
        }
    }
    for matcher in &mut matchers {
        let check = matcher.residuals.finish();
        matcher.record_mismatch(check);
    }
    matchers
}
