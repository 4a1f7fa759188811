//! Turns an archived signature into a query, with no video at hand.

use std::collections::BTreeSet;

use reeltrace_proto::{ArchivePiece, QueryPicture, QueryPiece, VideoFacts};
use reeltrace_signature::Picture;
use reeltrace_signature::recipe::PIECE_SECONDS;
use reeltrace_signature::thumbnails::{self, CHUNKS_PER_PIECE, LONG_SIDE, Thumbnail};
use tonic::Status;

/// The thumbnails of two videos seldom show the same moments, so those between are blended from their neighbours.
const STEP_MS: usize = 200;
/// Pictures are made only this near a stored thumbnail or frame, so that their number does not follow the duration.
const MAX_SAMPLE_DISTANCE_MS: u32 = 2000;

pub struct Replay {
    facts: VideoFacts,
    pieces: u32,
    /// It has no thumbnails.
    pub is_blind: bool,
}

impl Replay {
    pub fn new(facts: VideoFacts) -> Self {
        Self { facts, pieces: 0, is_blind: false }
    }

    pub fn as_query(&mut self, piece: ArchivePiece) -> Result<QueryPiece, Status> {
        let chunks =
            piece.thumbnail_chunks.iter().take(CHUNKS_PER_PIECE as usize).map(|chunk| thumbnails::decode(chunk));
        let mut all = chunks
            .collect::<Result<Vec<_>, _>>()
            .map_err(|error| Status::invalid_argument(error.to_string()))?
            .concat();
        let start_ms = self.pieces.saturating_mul(PIECE_SECONDS * 1000);
        let end_ms = self.facts.duration_ms.min(start_ms.saturating_add(PIECE_SECONDS * 1000));
        let frames: Vec<_> = piece.frames.into_iter().filter(|frame| frame.time_ms < end_ms).collect();
        let sample_times_ms =
            all.iter().map(|thumbnail| thumbnail.time_ms).chain(frames.iter().map(|frame| frame.time_ms));
        // A query needs one picture, even if its signature has no sample.
        let sample_times_ms: BTreeSet<u32> = sample_times_ms.chain([0]).collect();
        let is_near_sample = |time_ms: &u32| {
            let mut later_samples = sample_times_ms.range(time_ms.saturating_sub(MAX_SAMPLE_DISTANCE_MS)..);
            later_samples.next().is_some_and(|sample_ms| sample_ms.abs_diff(*time_ms) <= MAX_SAMPLE_DISTANCE_MS)
        };
        let picture_times_ms: Vec<u32> = (start_ms..end_ms).step_by(STEP_MS).filter(is_near_sample).collect();
        self.pieces += 1;
        if all.is_empty() && !picture_times_ms.is_empty() {
            self.is_blind = true;
            let sides = [self.facts.width, self.facts.height].map(|side| side.max(1) as usize);
            let [width, height] = sides.map(|side| (side * LONG_SIDE).div_ceil(sides[0].max(sides[1])));
            all.push(Thumbnail { time_ms: 0, picture: Picture::from_fn(width, height, |_, _| 0) });
        }
        let pictures = picture_times_ms.into_iter().map(|time_ms| blend(&all, time_ms)).collect();
        Ok(QueryPiece { frames, pictures })
    }
}

fn blend(all: &[Thumbnail], time_ms: u32) -> QueryPicture {
    let next = all.partition_point(|thumbnail| thumbnail.time_ms < time_ms);
    let (before, after) = (&all[next.saturating_sub(1)], &all[next.min(all.len() - 1)]);
    let share = (time_ms.saturating_sub(before.time_ms) as f32
        / after.time_ms.saturating_sub(before.time_ms).max(1) as f32)
        .min(1.0);
    let mix = |(&a, &b): (&u8, &u8)| (f32::from(a) + share * (f32::from(b) - f32::from(a)) + 0.5) as u8;
    let Picture { width, height, pixels } = &before.picture;
    let pixels: Vec<u8> = pixels.iter().zip(&after.picture.pixels).map(mix).collect();
    QueryPicture { time_ms, width: *width as u32, height: *height as u32, pixels: pixels.into() }
}

#[cfg(test)]
mod tests {
    use reeltrace_proto::DescribedFrame;

    use super::*;

    #[test]
    fn the_picture_count_follows_the_samples_and_not_the_duration() {
        const LAST_MS: u32 = 160 * 3_600_000;
        let create_piece = |times_ms: std::ops::Range<u32>, has_thumbnails: bool| {
            let frames = times_ms.clone().step_by(1000).map(|time_ms| DescribedFrame { time_ms, ..Default::default() });
            let create_thumbnail = |time_ms| Thumbnail { time_ms, picture: Picture::from_fn(LONG_SIDE, 1, |_, _| 9) };
            let all: Vec<_> = times_ms.step_by(400).filter(|_| has_thumbnails).map(create_thumbnail).collect();
            let thumbnail_chunks = all.chunks(thumbnails::PER_CHUNK).map(|chunk| thumbnails::encode(chunk).into());
            ArchivePiece { frames: frames.collect(), thumbnail_chunks: thumbnail_chunks.collect() }
        };
        for has_thumbnails in [true, false] {
            let mut replay = Replay::new(VideoFacts { duration_ms: LAST_MS + 40, ..Default::default() });
            let mut pieces = vec![ArchivePiece::default(); (LAST_MS / 1000 / PIECE_SECONDS) as usize];
            pieces[0] = create_piece(0..10_000, has_thumbnails);
            pieces.push(create_piece(LAST_MS..LAST_MS + 40, has_thumbnails));
            let picture_count: usize =
                pieces.into_iter().map(|piece| replay.as_query(piece).unwrap().pictures.len()).sum();
            assert!((51..=70).contains(&picture_count), "{picture_count}");
            assert_eq!(replay.is_blind, !has_thumbnails);
        }
    }
}
