//! The temporal score vector (Özkan 2014, section 5.2.1): one video's votes, added up by the difference between
//! reference time and query time. Unlike the thesis, each pose has its own vector, and every hill of it is a
//! candidate, so that footage which a video holds twice is found twice.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use reeltrace_proto::{FramePair, ScoreVector};

use super::geometry::PairVote;

const BIN_MS: i32 = 250;
/// A vote fades out over the distance between archived frames, so that every offset is reached equally.
const SPREAD_BINS: i32 = 4;
/// Fewer votes are what two or three chance matches give.
const MIN_VOTES: u32 = 30;
const MOST_POSES: usize = 32;
/// A hill reaches as far as its score stays above this share of the peak, across gaps up to the given length.
const HILL_SHARE: f32 = 0.5;
const HILL_GAP_BINS: i32 = 8;
/// How much of a hill is sent, on each side of the peak.
const SENT_BINS: i32 = 80;
/// A frame that matches this much worse than another of the same video, in the same pose, is an echo of that one.
const ECHO_SHARE: f32 = 0.3;
const PAIRS_WITH_PLACES: usize = 8;

pub struct Hill<'a> {
    pub votes: u32,
    peak: i32,
    /// Bins and their scores.
    scores: Vec<(i32, u32)>,
    /// Strongest first.
    pairs: Vec<&'a PairVote>,
}

/// Drops echoes from one video's votes, and puts the rest in order of query time.
pub fn drop_echoes(votes: &mut Vec<PairVote>) {
    votes.sort_by_key(|vote| (vote.query_ms, Reverse(vote.votes), vote.reference_ms, vote.mirrored));
    let mut kept: Vec<PairVote> = Vec::new();
    let mut frame_start = 0;
    for vote in votes.drain(..) {
        if kept.get(frame_start).is_some_and(|first| first.query_ms != vote.query_ms) {
            frame_start = kept.len();
        }
        let mut far_better =
            kept[frame_start..].iter().take_while(|it| ECHO_SHARE * it.votes as f32 > vote.votes as f32);
        if !far_better.any(|better| vote.has_pose_of(better)) {
            kept.push(vote);
        }
    }
    *votes = kept;
}

/// The hills among one video's votes for one stretch of the query.
pub fn hills(votes: &[PairVote]) -> Vec<Hill<'_>> {
    let mut hills = Vec::new();
    if !are_enough(votes.iter()) {
        return hills;
    }
    let mut rest: Vec<&PairVote> = votes.iter().collect();
    rest.sort_by_key(|vote| Reverse(vote.votes));
    for _ in 0..MOST_POSES {
        let Some(&strongest) = rest.first() else { break };
        let alike: Vec<&PairVote> =
            rest.extract_if(.., |vote| std::ptr::eq(*vote, strongest) || vote.has_pose_of(strongest)).collect();
        if are_enough(alike.iter().copied()) {
            split_into_hills(&alike, &mut hills);
        }
    }
    hills
}

pub fn are_enough<'a>(votes: impl Iterator<Item = &'a PairVote>) -> bool {
    votes.map(|vote| vote.votes).sum::<u32>() >= MIN_VOTES
}

fn bin_of(vote: &PairVote) -> i32 {
    (vote.offset_ms() + BIN_MS / 2).div_euclid(BIN_MS)
}

fn split_into_hills<'a>(votes: &[&'a PairVote], hills: &mut Vec<Hill<'a>>) {
    let mut sums: BTreeMap<i32, u32> = BTreeMap::new();
    for vote in votes {
        for step in 1 - SPREAD_BINS..SPREAD_BINS {
            *sums.entry(bin_of(vote) + step).or_default() +=
                vote.votes * (SPREAD_BINS - step.abs()) as u32 / SPREAD_BINS as u32;
        }
    }
    let scores: Vec<(i32, u32)> = sums.into_iter().collect();
    let mut highest_first: Vec<usize> = (0..scores.len()).filter(|&at| scores[at].1 >= MIN_VOTES).collect();
    highest_first.sort_by_key(|&at| Reverse(scores[at].1));
    let mut claimed = vec![false; scores.len()];
    for at in highest_first {
        if claimed[at] {
            continue;
        }
        let (peak, height) = scores[at];
        let reach = |outward: &mut dyn Iterator<Item = usize>| {
            let (mut high, mut end) = (at, at);
            for next in outward.take_while(|&next| !claimed[next]) {
                if scores[next].0.abs_diff(scores[high].0) > HILL_GAP_BINS as u32 {
                    break;
                }
                end = next;
                if scores[next].1 as f32 >= HILL_SHARE * height as f32 {
                    high = next;
                }
            }
            end
        };
        let hill = reach(&mut (0..at).rev())..=reach(&mut (at + 1..scores.len()));
        claimed[hill.clone()].fill(true);
        let scores = scores[hill].iter().copied().filter(|(bin, _)| (bin - peak).abs() <= SENT_BINS).collect();
        let pairs = votes.iter().copied().filter(|vote| (bin_of(vote) - peak).abs() < SPREAD_BINS).collect();
        hills.push(Hill { votes: height, peak, scores, pairs });
    }
}

impl Hill<'_> {
    /// All but its votes and what names the video.
    pub fn to_vector(&self) -> ScoreVector {
        let pairs = self.pairs.iter().enumerate().map(|(rank, pair)| {
            let places = if rank < PAIRS_WITH_PLACES { &pair.places[..] } else { &[] };
            let (query_places, reference_places) =
                places.iter().map(|[query, reference]| (query.0, reference.0)).unzip();
            FramePair {
                query_ms: pair.query_ms,
                reference_ms: pair.reference_ms,
                votes: pair.votes,
                query_places,
                reference_places,
            }
        });
        let (offsets_ms, scores) = self.scores.iter().map(|&(bin, score)| (bin * BIN_MS, score)).unzip();
        ScoreVector {
            peak_offset_ms: self.peak * BIN_MS,
            offsets_ms,
            scores,
            mirrored: self.pairs[0].mirrored,
            pairs: pairs.collect(),
            ..Default::default()
        }
    }
}
