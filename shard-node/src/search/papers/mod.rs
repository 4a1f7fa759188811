//! The papers' search. Points with one word are weighed by their `similarity` and vote into the histograms of their
//! pair of frames (`geometry`). The pairs' peaks go into `scores`: temporal score vectors, or nearest frames.
//!
//! A pair's votes come in one order however the archive is laid out, so their sums need not be integers.

mod counts;
mod geometry;
mod scores;
mod similarity;

use std::ops::Range;

pub use counts::count_words;
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64, u32x16};
use geometry::{Bins, Consistency};
use reeltrace_proto::{DescribedFrame, Ranking, SearchRequest, Span, VOTES_PER_SCORE};
use reeltrace_signature::recipe::{Code, Coding, PIECE_SECONDS, Parts, WHOLE_SHARE};
use reeltrace_signature::{FlatVocabulary, Place};
use reeltrace_simd::prefetch;
use scores::{NearestFrames, Scores, TemporalVectors};
use similarity::Similarity;

use super::marks::{note, note_rest};
use super::pairs::Pairs;
use super::ranking::{Admitted, read_excluded_ranges};
use crate::error::{Result, require};
use crate::metrics::POSTINGS_SCANNED;
use crate::segment::{FrameNumber, List, Piece, Posting};
use crate::store::{Partitions, Segment, View};

/// About the most votes that are held at a time. More pieces or query frames take further passes over the lists.
const VOTES_PER_PASS: f32 = 2e6;
/// Queries favour common words, whose lists are longer than the mean.
const SKEW: f32 = 2.0;
/// About the share of pairs that have the same direction.
const GATE_SHARE: f32 = 0.05;

pub fn rankings(
    view: &View,
    wanted: &Partitions,
    request: &SearchRequest,
    parts: Parts,
    vocabulary: &FlatVocabulary,
) -> Result<Vec<Ranking>> {
    let seconds: Vec<u32> = request.frames.iter().map(|frame| frame.time_ms / 1000).collect();
    require(seconds.iter().all(|second| second - seconds[0] < PIECE_SECONDS), "the window is too long")?;
    let stretches = if parts.nearest.is_some() { seconds.len() } else { 1 };
    require(request.stretches.len() == stretches, "the stretches do not fit the recipe")?;
    let voter = Voter {
        view,
        parts,
        similarity: Similarity::new(parts, vocabulary),
        weights: match &request.word_weights[..] {
            [] => vec![1.0; vocabulary.words() as usize],
            given => given.iter().copied().chain(std::iter::repeat(0.0)).take(vocabulary.words() as usize).collect(),
        },
        frames: &request.frames,
    };
    match parts.nearest {
        Some(_) => voter.vote(wanted, NearestFrames::new(seconds, Admitted::new(view, request))),
        None => voter.vote(wanted, TemporalVectors::new(seconds, Admitted::new(view, request))),
    }
}

struct Voter<'a> {
    view: &'a View<'a>,
    parts: Parts,
    similarity: Similarity<'a>,
    /// For each word.
    weights: Vec<f32>,
    frames: &'a [DescribedFrame],
}

/// A point of the query.
struct Probe<'a> {
    word: u32,
    /// Among those of the pass.
    frame: usize,
    code: Code<'a>,
    place: Place,
}

#[derive(Clone, Copy)]
struct Vote {
    frame: FrameNumber,
    weight: f32,
    bins: Bins,
}

/// What one pass over a segment's lists gives.
struct Ballot {
    /// For each query frame of the pass.
    votes: Vec<Vec<Vote>>,
    /// For Ren's cosine: the squared length of each archived frame's histogram.
    squares: Vec<f32>,
}

impl Voter<'_> {
    fn is_cosine(&self) -> bool {
        self.parts.coding == Coding::Histogram
    }

    fn vote(&self, wanted: &Partitions, mut scores: impl Scores) -> Result<Vec<Ranking>> {
        let mut consistency = Consistency::new(self.parts);
        let most_points = self.frames.iter().map(|frame| frame.words.len()).max().unwrap_or(0);
        let gate_share = if consistency.gate == 0 { 1.0 } else { GATE_SHARE };
        let votes_per_posting = SKEW * gate_share * most_points as f32 / self.weights.len() as f32;
        let mut ballot = Ballot { votes: Vec::new(), squares: Vec::new() };
        for segment in self.view.segments()? {
            let (pieces, counts) = (&segment.table.pieces, segment.counting(wanted));
            if !counts.contains(&true) {
                continue;
            }
            let read_ranges = |(piece, is_counted): (&Piece, &bool)| {
                is_counted.then(|| read_excluded_ranges(self.view, piece.video)).transpose()
            };
            let excluded_ranges = pieces.iter().zip(&counts).map(read_ranges).collect::<Result<Vec<_>>>()?;
            let is_included = |frame: FrameNumber| {
                let time_ms = (pieces[frame.piece()].number * PIECE_SECONDS + frame.second()) * 1000;
                excluded_ranges[frame.piece()].as_ref().is_some_and(|ranges| Span::is_included(ranges, time_ms))
            };
            scores.begin(pieces);
            let mut pairs = Pairs::new(pieces.len());
            for (some, postings) in cut(pieces, VOTES_PER_PASS / votes_per_posting) {
                let at_once = ((VOTES_PER_PASS / (postings * votes_per_posting)) as usize).max(1);
                for (pass, frames) in self.frames.chunks(at_once).enumerate() {
                    self.gather(&segment, some.clone(), frames, &consistency, &mut ballot)?;
                    for (at, (frame, votes)) in frames.iter().zip(&ballot.votes).enumerate() {
                        let square = self.square_of(frame);
                        pairs.for_each::<1>(
                            votes,
                            |vote| vote.frame,
                            |reference, votes| {
                                let mut score = consistency.peak(votes.iter().map(|vote| (vote.bins, vote.weight)));
                                if self.is_cosine() {
                                    score /= (square * ballot.squares[reference.0 as usize]).sqrt();
                                }
                                let votes = (score * VOTES_PER_SCORE).round() as u32;
                                if votes > 0 && is_included(reference) {
                                    scores.add(pass * at_once + at, reference, votes);
                                }
                            },
                        )?;
                        scores.thin_out()?;
                    }
                }
            }
        }
        scores.rankings()
    }

    fn value(&self, word: u32, code: Code) -> f32 {
        f32::from(code.share) / WHOLE_SHARE * self.weights[word as usize]
    }

    fn square_of(&self, frame: &DescribedFrame) -> f32 {
        frame.points().map(|(word, code, _)| self.value(word, self.parts.read_code(code)).powi(2)).sum()
    }

    fn gather(
        &self,
        segment: &Segment,
        pieces: Range<usize>,
        frames: &[DescribedFrame],
        consistency: &Consistency,
        ballot: &mut Ballot,
    ) -> Result<()> {
        let mut probes = Vec::new();
        for (frame, described) in frames.iter().enumerate() {
            let probe =
                |(word, code, place)| Probe { word, frame, code: self.parts.read_code(code), place: Place(place) };
            probes.extend(described.points().map(probe));
        }
        probes.sort_by_key(|probe| probe.word);
        // A cosine's lengths need the words that the query lacks too.
        let mut words: Vec<u32> = if self.is_cosine() {
            (0..self.weights.len() as u32).collect()
        } else {
            probes.iter().map(|it| it.word).collect()
        };
        words.dedup();
        words.retain(|&word| self.weights[word as usize] > 0.0);
        ballot.votes.resize_with(frames.len(), Vec::new);
        ballot.votes.iter_mut().for_each(Vec::clear);
        ballot.squares = vec![0.0; if self.is_cosine() { FrameNumber::new(pieces.end, 0).0 as usize } else { 0 }];
        let (mut rest, is_all) = (&probes[..], pieces.len() == segment.table.pieces.len());
        let (level, mut hits) = (reeltrace_simd::best(), Vec::new());
        let mut scan = |&(word, list): &(u32, List)| {
            let list = if is_all { list } else { list.of_pieces(pieces.clone()) };
            rest = &rest[rest.iter().take_while(|probe| probe.word < word).count()..];
            for probe in rest.iter().take_while(|probe| probe.word == word) {
                let votes = &mut ballot.votes[probe.frame];
                with_equal_bits(level, list.places, probe.place.0, consistency.gate, &mut hits);
                list.prefetch(&hits);
                hits.iter().for_each(|&at| prefetch(&list.get(at as usize).code[0]));
                dispatch!(level, _ => self.weigh(hits.drain(..).map(|at| list.get(at as usize)), probe, consistency, votes));
            }
            for posting in list.postings().take_while(|_| self.is_cosine()) {
                if let Some(square) = ballot.squares.get_mut(posting.frame.0 as usize) {
                    *square += self.value(word, self.parts.read_code(posting.code)).powi(2);
                }
            }
            POSTINGS_SCANNED.inc_by(list.places.len() as u64);
        };
        self.view.lists(segment, &words, |lists, _| lists.iter().for_each(&mut scan))
    }

    #[inline(always)]
    fn weigh<'p>(
        &self,
        postings: impl Iterator<Item = Posting<'p>>,
        probe: &Probe,
        consistency: &Consistency,
        votes: &mut Vec<Vote>,
    ) {
        let factor = self.weights[probe.word as usize] / WHOLE_SHARE
            * if self.is_cosine() { self.value(probe.word, probe.code) } else { 1.0 };
        for posting in postings {
            let weight = factor * self.similarity.weight(probe.code, self.parts.read_code(posting.code));
            if weight > 0.0
                && let Some(bins) = consistency.bins(probe.place, Place(posting.place))
            {
                votes.push(Vote { frame: posting.frame, weight, bins });
            }
        }
    }
}

/// Appends the position of each place that equals `place` in the bits of `gate`, in order.
fn with_equal_bits(level: Level, places: &[[u8; 4]], place: u32, gate: u32, found: &mut Vec<u32>) {
    let (groups, rest) = places.as_chunks::<16>();
    dispatch!(level, simd => note::<1, _>(groups, found, #[inline(always)] |group| {
        let places: u32x16<_> = u8x64::from_slice(simd, group.as_flattened()).bitcast();
        ((places ^ place.to_le()) & gate.to_le()).simd_eq(0).to_bitmask() as u32
    }));
    note_rest(groups, rest, found, |other| (u32::from_le_bytes(*other) ^ place) & gate == 0);
}

/// Runs of pieces with at most this many postings, unless one alone has more, and how many each run has.
fn cut(pieces: &[Piece], most_postings: f32) -> Vec<(Range<usize>, f32)> {
    let mut runs: Vec<(Range<usize>, f32)> = Vec::new();
    for (at, postings) in pieces.iter().map(|piece| piece.postings as f32).enumerate() {
        match runs.last_mut().filter(|(_, sum)| sum + postings <= most_postings) {
            Some((run, sum)) => (run.end, *sum) = (at + 1, *sum + postings),
            None => runs.push((at..at + 1, postings)),
        }
    }
    runs
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn every_level_lets_through_the_gate_what_a_plain_loop_does() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        for (length, gate) in (0..2500).step_by(53).zip([0, 0x0700, 0x00fc_0000].into_iter().cycle()) {
            let (places, place): (Vec<[u8; 4]>, u32) = ((0..length).map(|_| rng.random()).collect(), rng.random());
            let plain: Vec<u32> =
                (0..length).filter(|&at| u32::from_le_bytes(places[at as usize]) & gate == place & gate).collect();
            for level in reeltrace_simd::all() {
                let mut found = Vec::new();
                with_equal_bits(level, &places, place, gate, &mut found);
                assert_eq!(found, plain);
            }
        }
    }
}
