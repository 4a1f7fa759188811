//! Joins the runs on both sides of seconds that are one flat colour in the query and in the reference.
//!
//! Within a window, alignment passes over such seconds. Across windows it cannot, because blank frames cast no votes.

use reeltrace_proto::{QueryPicture, Span, Video, seconds};
use reeltrace_signature::thumbnails::{CHUNKS_PER_PIECE, INTERVAL_MS, chunks_between};
use tonic::Status;

use super::decide::passes;
use super::join::{continues, joined};
use crate::shards::Shards;
use crate::verify::{MAX_GAP_SECONDS, Run};

/// In grey levels: the mean absolute deviation of a blank picture's pixels is below this.
const BLANK_DEVIATION: u32 = 2;

fn is_blank(pixels: &[u8]) -> bool {
    let samples = pixels.iter().step_by(7).map(|&pixel| u32::from(pixel));
    let sample_count = samples.len() as u32;
    let mean = samples.clone().sum::<u32>() / sample_count;
    samples.map(|pixel| pixel.abs_diff(mean)).sum::<u32>() < BLANK_DEVIATION * sample_count
}

/// The query's blank ranges, in order.
#[derive(Default)]
pub struct BlankRanges {
    ranges: Vec<Span>,
    /// The time of the last recorded picture, and whether it is blank.
    last_picture: Option<(f64, bool)>,
}

impl BlankRanges {
    /// Takes the pictures of each window in turn.
    pub fn record_pictures(&mut self, pictures: &[QueryPicture]) {
        for picture in pictures {
            let time = seconds(picture.time_ms);
            if self.last_picture.is_some_and(|(last_time, _)| time <= last_time) {
                continue;
            }
            let is_blank = is_blank(&picture.pixels);
            match (self.last_picture.replace((time, is_blank)), self.ranges.last_mut()) {
                (Some((_, true)), Some(range)) if is_blank => range.end = time,
                _ => self.ranges.extend(is_blank.then_some(Span::at(time))),
            }
        }
    }

    /// Whether `gap` is too long for a plain join, but not without its blank seconds.
    fn explains_gap(&self, gap: Span) -> bool {
        let later_ranges = self.ranges[self.ranges.partition_point(|range| range.end < gap.start)..].iter();
        let overlaps = later_ranges.map(|range| range.overlap(&gap)).take_while(|&overlap| overlap >= 0.0);
        gap.seconds() > MAX_GAP_SECONDS && gap.seconds() - overlaps.sum::<f64>() <= MAX_GAP_SECONDS
    }

    /// `runs` are all of one `video`.
    pub async fn join_runs(&self, shards: &Shards, video: &Video, mut runs: Vec<Run>) -> Result<Vec<Run>, Status> {
        if self.ranges.is_empty() || !video.has_thumbnails {
            return Ok(runs);
        }
        runs.sort_by(|a, b| a.query.start.total_cmp(&b.query.start));
        let mut joined_runs: Vec<Run> = Vec::new();
        for run in runs {
            let is_predecessor = |earlier: &&mut Run| {
                passes(earlier)
                    && passes(&run)
                    && continues(earlier, &run)
                    && self.explains_gap(Span { start: earlier.query.end, end: run.query.start })
            };
            if let Some(earlier) = joined_runs.iter_mut().rfind(is_predecessor) {
                let start = earlier.line.reference_at(earlier.query.end);
                let reference_gap = Span { start, end: run.line.reference_at(run.query.start) };
                if is_reference_blank(shards, video, reference_gap).await? {
                    *earlier = joined(earlier, &run);
                    continue;
                }
            }
            joined_runs.push(run);
        }
        Ok(joined_runs)
    }
}

/// Whether `video` has content for at most [`MAX_GAP_SECONDS`] and at most half of `range`.
async fn is_reference_blank(shards: &Shards, video: &Video, range: Span) -> Result<bool, Status> {
    let (chunks, mut content_seconds) = (chunks_between(range.start, range.end), 0.0);
    for first_chunk in chunks.clone().step_by(CHUNKS_PER_PIECE as usize) {
        let page = first_chunk..chunks.end.min(first_chunk + CHUNKS_PER_PIECE);
        for thumbnail in shards.thumbnails(&video.id, video.digest, page).await?.iter().flatten() {
            if range.contains(seconds(thumbnail.time_ms)) && !is_blank(&thumbnail.picture.pixels) {
                content_seconds += seconds(INTERVAL_MS);
            }
        }
        if content_seconds > MAX_GAP_SECONDS.min(range.seconds() / 2.0) {
            return Ok(false);
        }
    }
    Ok(true)
}
