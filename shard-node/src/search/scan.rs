//! Hamming matching: each list is read once for all the frames of a window, plain and mirrored.

use std::sync::LazyLock;

use fearless_simd::{Level, dispatch};
use reeltrace_proto::DescribedFrame;
use reeltrace_signature::{Place, Vocabulary, mirrored_word};
use reeltrace_simd::prefetch;

use super::hamming::within;
use crate::segment::{FrameNumber, Lists};

/// Codes that differ in more bits do not match.
const RADIUS: u32 = 18;
/// The distance at which a match's weight has fallen to 1/e.
const WEIGHT_WIDTH: f64 = 16.0;
/// Damping stops here, so that a still copy keeps enough votes.
const LONGEST_BURST: usize = 32;
/// A fixed point is looked up in every so many frames. A still picture has one of those in each stretch of the query.
const FIXED_POINT_STEP: u16 = 4;
/// A query point keeps only its nearest matches in each piece of a video. Where the picture stands still it would
/// match every frame, at a cost that grows with the video's length and tells nothing about time.
const MOST_PER_PIECE: usize = 16;
const CACHE_LINE: usize = 64;

/// A Gaussian of the distance (Jégou, Douze and Schmid 2009, "On the burstiness of visual elements").
static WEIGHTS: LazyLock<[u16; 65]> =
    LazyLock::new(|| std::array::from_fn(|bits| (64.0 * (-(bits as f64 / WEIGHT_WIDTH).powi(2)).exp()).round() as u16));

/// A frame of the query window, as it is or mirrored. They are numbered from 0 without gaps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct QueryView(pub u16);

impl QueryView {
    pub fn new(frame: usize, mirrored: bool) -> Self {
        Self((frame as u16) << 1 | u16::from(mirrored))
    }

    pub fn frame(self) -> u16 {
        self.0 >> 1
    }

    pub fn is_mirrored(self) -> bool {
        self.0 & 1 == 1
    }
}

#[derive(Clone, Copy, Default)]
pub struct Probe {
    code: u64,
    place: u32,
    view: QueryView,
    word_weight: u8,
}

/// The query's points, grouped by word.
pub struct Probes {
    /// Those with any probe.
    pub words: Vec<u32>,
    starts: Vec<u32>,
    probes: Vec<Probe>,
}

impl Probes {
    pub fn new(frames: &[DescribedFrame], vocabulary: &Vocabulary) -> Self {
        let mut starts = vec![0u32; vocabulary.words() as usize + 1];
        for &word in frames.iter().flat_map(|frame| &frame.words) {
            starts[word as usize] += 1;
            starts[mirrored_word(word) as usize] += 1;
        }
        (1..starts.len()).for_each(|word| starts[word] += starts[word - 1]);
        let mut probes = vec![Probe::default(); starts[starts.len() - 1] as usize];
        for (frame, described) in frames.iter().enumerate() {
            for (word, code, place) in described.points() {
                let code = u64::from_le_bytes(code.try_into().expect("the frames were checked"));
                let word_weight = vocabulary.weight(word);
                for (word, place, mirrored) in
                    [(word, place, false), (mirrored_word(word), Place(place).mirrored().0, true)]
                {
                    starts[word as usize] -= 1;
                    probes[starts[word as usize] as usize] =
                        Probe { code, place, view: QueryView::new(frame, mirrored), word_weight };
                }
            }
        }
        let mut kept = Vec::with_capacity(probes.len());
        for word in 0..starts.len() - 1 {
            let own = &mut probes[starts[word] as usize..starts[word + 1] as usize];
            starts[word] = kept.len() as u32;
            damp_fixed_points(own, &mut kept);
        }
        *starts.last_mut().expect("it ends the last word") = kept.len() as u32;
        let words = (0..).zip(starts.windows(2)).filter(|(_, it)| it[0] < it[1]).map(|(word, _)| word).collect();
        Self { words, starts, probes: kept }
    }

    fn of(&self, word: u32) -> &[Probe] {
        &self.probes[self.starts[word as usize] as usize..self.starts[word as usize + 1] as usize]
    }
}

/// A point that stays in one spot with one word, as captions and logos do, says the same thing in each frame. So its
/// weight is divided by the root of how often it does (burst damping: Jégou, Douze and Schmid 2009). Unlike there, a few
/// of the frames carry all of that weight, and the others cost nothing.
fn damp_fixed_points(probes: &mut [Probe], kept: &mut Vec<Probe>) {
    let spot =
        |probe: &Probe| (probe.view.is_mirrored(), Place(probe.place).position().map(|at| ((at + 0.5) * 48.0) as u8));
    probes.sort_by_key(spot);
    for same in probes.chunk_by(|a, b| spot(a) == spot(b)) {
        if let [single] = same {
            kept.push(*single);
            continue;
        }
        let ends = [same[0].view, same[same.len() - 1].view];
        let is_kept = |probe: &Probe| ends.contains(&probe.view) || probe.view.frame().is_multiple_of(FIXED_POINT_STEP);
        let divisor = same.iter().filter(|it| is_kept(it)).count() * (256 * same.len().min(LONGEST_BURST)).isqrt();
        let weight =
            (usize::from(same[0].word_weight) * 16 * same.len()).div_ceil(divisor).min(same[0].word_weight.into());
        kept.extend(same.iter().filter(|it| is_kept(it)).map(|&probe| Probe { word_weight: weight as u8, ..probe }));
    }
}

/// A pass over one segment.
pub struct Scan<'a> {
    probes: &'a Probes,
    /// The matches of each [`QueryView`].
    pub views: Vec<Vec<Match>>,
    /// Within a block: the positions of the near codes, and for each probe with any, its list and where they end.
    hits: Vec<u32>,
    finders: Vec<(&'a Probe, usize, usize)>,
}

impl<'a> Scan<'a> {
    pub fn new(probes: &'a Probes, frames: usize) -> Self {
        Self { probes, views: vec![Vec::new(); 2 * frames], hits: Vec::new(), finders: Vec::new() }
    }

    /// The time goes into waiting for memory. So the rest of a near posting is read only after all codes were compared
    /// and the `next` block's were asked for.
    pub fn block(&mut self, level: Level, lists: &Lists, next: &Lists) {
        let (Self { probes, views, hits, finders }, weights) = (self, &*WEIGHTS);
        dispatch!(level, _ => for (number, (word, list)) in lists.iter().enumerate() {
            for probe in probes.of(*word) {
                let first = hits.len();
                within(level, list.codes.as_chunks().0, probe.code, RADIUS, hits);
                list.prefetch(&hits[first..]);
                finders.extend((hits.len() > first).then_some((probe, number, hits.len())));
            }
        });
        next.iter().for_each(|(_, list)| list.codes.iter().step_by(CACHE_LINE).for_each(prefetch));
        let mut start = 0;
        dispatch!(level, _ => for (probe, number, end) in finders.drain(..) {
            let (list, matches) = (&lists[number].1, &mut views[usize::from(probe.view.0)]);
            let (codes, first) = (list.codes.as_chunks::<8>().0, matches.len());
            for &at in &hits[std::mem::replace(&mut start, end)..end] {
                let distance = (u64::from_le_bytes(codes[at as usize]) ^ probe.code).count_ones();
                let (posting, weight) = (list.get(at as usize), weights[distance as usize] * u16::from(probe.word_weight) / 16);
                matches.push(Match { frame: posting.frame, weight, query: Place(probe.place), reference: Place(posting.place) });
            }
            if matches.len() - first > MOST_PER_PIECE {
                keep_nearest(matches, first);
            }
        });
        hits.clear();
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Match {
    pub frame: FrameNumber,
    pub weight: u16,
    /// In the mirrored picture, if the view is mirrored.
    pub query: Place,
    pub reference: Place,
}

fn keep_nearest(matches: &mut Vec<Match>, first: usize) {
    let (mut start, mut kept) = (first, first);
    while start < matches.len() {
        let piece = matches[start].frame.piece();
        let length = matches[start..].iter().take_while(|it| it.frame.piece() == piece).count();
        if length > MOST_PER_PIECE {
            matches[start..start + length]
                .select_nth_unstable_by_key(MOST_PER_PIECE, |it| (!it.weight, it.frame, it.reference));
        }
        let keep = length.min(MOST_PER_PIECE);
        matches.copy_within(start..start + keep, kept);
        (start, kept) = (start + length, kept + keep);
    }
    matches.truncate(kept);
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;
    use reeltrace_proto::Points;

    use super::*;
    use crate::segment::{Block, BlockWriter, Posting};
    use crate::tests::{code_near, vocabulary};

    fn matches_of(level: Level, postings: &[(FrameNumber, u64)], code: u64) -> Vec<Match> {
        let codes: Vec<_> = postings.iter().map(|(_, code)| code.to_le_bytes()).collect();
        let list: Vec<_> =
            postings.iter().zip(&codes).map(|(it, code)| Posting { frame: it.0, place: 0, code }).collect();
        let (mut writer, mut query) = (BlockWriter::default(), Points::default());
        writer.push(4, &list);
        query.push(4, &code.to_le_bytes(), 7);
        let (bytes, probes) = (writer.take().unwrap().1, Probes::new(&[query.at(0)], &vocabulary()));
        let mut scan = Scan::new(&probes, 1);
        scan.block(level, &Block::parse(&bytes[..], 8).unwrap().lists(&[4]), &[]);
        scan.views.concat()
    }

    #[test]
    fn every_level_finds_what_a_plain_loop_finds() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        for length in (1..70).chain([1023, 1024, 1025, 2100]) {
            let code = rng.random();
            let near = |rng: &mut ChaCha8Rng| {
                let bits = rng.random_range(0..40);
                code_near(code, bits, rng)
            };
            let postings: Vec<_> = (0..length).map(|at| (FrameNumber::new(at, 0), near(&mut rng))).collect();
            let distances = postings.iter().map(|it| (it.0, (it.1 ^ code).count_ones()));
            let plain: Vec<_> =
                distances.filter(|it| it.1 <= RADIUS).map(|it| (it.0, WEIGHTS[it.1 as usize])).collect();
            for level in reeltrace_simd::all() {
                assert_eq!(
                    matches_of(level, &postings, code).iter().map(|it| (it.frame, it.weight)).collect::<Vec<_>>(),
                    plain
                );
            }
        }
    }

    #[test]
    fn a_fixed_point_keeps_its_damped_weight_in_its_first_last_and_every_fourth_frame() {
        let frame = |number: u32| {
            let mut points = Points::default();
            points.push(4, &[0; 8], 7);
            points.push(6, &[0; 8], 100 * number);
            points.at(number)
        };
        let probes = Probes::new(&Vec::from_iter((0..10).map(frame)), &vocabulary());
        let weights = |word| Vec::from_iter(probes.of(word).iter().map(|it| (it.view.frame(), it.word_weight)));
        // 16 for each of ten frames, divided by the root of ten, is 51.
        assert_eq!(weights(4), [(9, 13), (8, 13), (4, 13), (0, 13)]);
        assert!(weights(6).len() == 10 && weights(6).iter().all(|it| it.1 == 16));
    }

    #[test]
    fn a_point_keeps_its_nearest_matches_in_each_piece() {
        let posting = |piece, second| (FrameNumber::new(piece, second), if second < 84 { 0xff } else { 0 });
        let postings: Vec<_> = (0..100).map(|second| posting(0, second)).chain([posting(1, 0)]).collect();
        let mut frames: Vec<_> = matches_of(reeltrace_simd::best(), &postings, 0).iter().map(|it| it.frame).collect();
        frames.sort();
        assert_eq!(frames, postings[84..].iter().map(|it| it.0).collect::<Vec<_>>());
    }
}
