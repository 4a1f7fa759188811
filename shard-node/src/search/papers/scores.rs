//! What becomes of the scores of the pairs of frames.

use std::collections::HashMap;

use reeltrace_proto::{Ranking, ScoreVector, Stretch};
use reeltrace_signature::recipe::PIECE_SECONDS;

use crate::error::Result;
use crate::search::ranking::{Admitted, Candidate};
use crate::segment::{FrameNumber, Piece};

/// How much of a temporal score vector is sent, on each side of the peak.
const SENT_SECONDS: usize = 20;

pub trait Scores {
    /// Archived frames are now numbered by these pieces.
    fn begin(&mut self, pieces: &[Piece]);
    /// `frame` is a position in the query's window.
    fn add(&mut self, frame: usize, reference: FrameNumber, votes: u32);
    /// A chance to drop what cannot be among the best.
    fn thin_out(&mut self) -> Result<()> {
        Ok(())
    }
    fn rankings(self) -> Result<Vec<Ranking>>;
}

/// The thesis's temporal score vector (section 5.2.1), with bins for negative offsets too.
pub struct TemporalVectors<'a> {
    /// Of the query's frames.
    seconds: Vec<u32>,
    admitted: Admitted<'a>,
    /// Each video's number, and its bins by the reference's second plus the seconds to the window's last frame.
    vectors: Vec<(u64, Vec<Bin>)>,
    positions: HashMap<u64, usize>,
    /// For each piece, its video's position and its first second.
    pieces: Vec<(usize, u32)>,
}

/// The votes, and their first two moments over the seconds to the window's last frame. The thesis does not say which
/// part of a query is the copy; the moments do.
type Bin = [u64; 3];

impl<'a> TemporalVectors<'a> {
    pub fn new(seconds: Vec<u32>, admitted: Admitted<'a>) -> Self {
        Self { seconds, admitted, vectors: Vec::new(), positions: HashMap::new(), pieces: Vec::new() }
    }
}

impl Scores for TemporalVectors<'_> {
    fn begin(&mut self, pieces: &[Piece]) {
        let home = |piece: &Piece| {
            let position = *self.positions.entry(piece.video).or_insert(self.vectors.len());
            self.vectors.extend((position == self.vectors.len()).then(|| (piece.video, Vec::new())));
            (position, piece.number * PIECE_SECONDS)
        };
        self.pieces = pieces.iter().map(home).collect();
    }

    #[inline(always)]
    fn add(&mut self, frame: usize, reference: FrameNumber, votes: u32) {
        let (position, first_second) = self.pieces[reference.piece()];
        let (bins, to_last) =
            (&mut self.vectors[position].1, self.seconds[self.seconds.len() - 1] - self.seconds[frame]);
        let at = (first_second + reference.second() + to_last) as usize;
        if bins.len() <= at {
            bins.resize(at + 1, [0; 3]);
        }
        (0..).zip(&mut bins[at]).for_each(|(power, sum)| *sum += u64::from(votes) * u64::from(to_last).pow(power));
    }

    fn rankings(mut self) -> Result<Vec<Ranking>> {
        let (first, last) = (self.seconds.first().map_or(0, |&it| it), self.seconds.last().map_or(0, |&it| it));
        let votes = |bin: &Bin| bin[0].try_into().unwrap_or(u32::MAX);
        let peaks = self.vectors.iter().filter_map(|(video, bins)| {
            let peak = (0..bins.len()).rev().max_by_key(|&at| bins[at][0])?;
            Some((votes(&bins[peak]), *video, (bins, peak)))
        });
        let vector = |&(bins, peak): &(&Vec<Bin>, usize)| {
            let offset_ms = |at: usize| 1000 * (at as i32 - last as i32);
            let sent = peak.saturating_sub(SENT_SECONDS)..bins.len().min(peak + SENT_SECONDS + 1);
            let [_, mean, square] = bins[peak].map(|sum| sum as f64 / bins[peak][0] as f64);
            // Even votes over a span deviate by its half over the root of 3.
            let half = (3.0 * (square - mean * mean).max(0.0)).sqrt() + 0.5;
            let edge =
                |by: f64| (1000.0 * (f64::from(last) - mean + by).clamp(first.into(), f64::from(last + 1))) as u32;
            ScoreVector {
                peak_offset_ms: offset_ms(peak),
                offsets_ms: sent.clone().map(offset_ms).collect(),
                scores: bins[sent].iter().map(votes).collect(),
                voters: Some(Stretch { start_ms: edge(-half), end_ms: edge(half) }),
                ..Default::default()
            }
        };
        Ok(vec![self.admitted.rank(peaks.collect(), vector)?])
    }
}

/// Ren's nearest frames (section 3.2): a ranking for each frame of the query.
pub struct NearestFrames<'a> {
    seconds: Vec<u32>,
    admitted: Admitted<'a>,
    pieces: Vec<Piece>,
    nearest: Vec<Nearest>,
}

#[derive(Clone, Default)]
struct Nearest {
    /// With their seconds in the reference.
    frames: Vec<Candidate<u32>>,
    /// How many were left when they were last thinned out, and the votes that others need since.
    kept: usize,
    floor: u32,
}

impl<'a> NearestFrames<'a> {
    pub fn new(seconds: Vec<u32>, admitted: Admitted<'a>) -> Self {
        Self { nearest: vec![Nearest::default(); seconds.len()], seconds, admitted, pieces: Vec::new() }
    }
}

impl Scores for NearestFrames<'_> {
    fn begin(&mut self, pieces: &[Piece]) {
        self.pieces = pieces.to_vec();
    }

    #[inline(always)]
    fn add(&mut self, frame: usize, reference: FrameNumber, votes: u32) {
        let (nearest, piece) = (&mut self.nearest[frame], &self.pieces[reference.piece()]);
        if votes >= nearest.floor {
            nearest.frames.push((votes, piece.video, piece.number * PIECE_SECONDS + reference.second()));
        }
    }

    fn thin_out(&mut self) -> Result<()> {
        for nearest in self.nearest.iter_mut().filter(|it| it.frames.len() > 2 * it.kept) {
            nearest.frames = self.admitted.best(std::mem::take(&mut nearest.frames))?;
            nearest.kept = nearest.frames.len();
            nearest.floor = self.admitted.last_of(&nearest.frames).unwrap_or(0);
        }
        Ok(())
    }

    fn rankings(mut self) -> Result<Vec<Ranking>> {
        let rank = |(mut nearest, own): (Nearest, u32)| {
            nearest.frames.sort_by_key(|(_, _, second)| *second);
            let vector = |&second: &u32| ScoreVector {
                peak_offset_ms: 1000 * (second as i32 - own as i32),
                voters: Some(Stretch { start_ms: 1000 * own, end_ms: 1000 * (own + 1) }),
                ..Default::default()
            };
            self.admitted.rank(nearest.frames, vector)
        };
        self.nearest.into_iter().zip(self.seconds).map(rank).collect()
    }
}
