//! From a window of a query to temporal score vectors: [`scan`] the lists for matching points, let the matches of each
//! pair of frames agree on a pose ([`geometry`]), and add the pairs up along time offsets ([`temporal`]). The
//! [`papers`]' recipes have their own forms of these steps.
//!
//! Votes are integers and depend on one video alone, so it makes no difference which other videos a shard holds.

mod geometry;
pub mod hamming;
mod marks;
mod pairs;
mod papers;
mod ranking;
mod scan;
mod temporal;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use geometry::PairVote;
use pairs::Pairs;
pub use papers::count_words;
use ranking::{Admitted, read_excluded_ranges};
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use reeltrace_node::cores;
use reeltrace_node::metrics::Stage;
use reeltrace_proto::{DescribedFrame, Ranking, SearchRequest, SearchResponse, Span, Stretch};
use reeltrace_signature::recipe::PIECE_SECONDS;
use reeltrace_signature::{Method, Vocabulary};
use scan::{Probes, QueryView, Scan};

use crate::error::{Result, require};
use crate::frames::check_frames;
use crate::metrics::POSTINGS_SCANNED;
use crate::store::{Partitions, Segment, Store, Use, View};

const MAX_FRAMES: usize = 4096;
const MAX_STRETCHES: usize = 256;
/// About two hours. Fewer are scanned in the time that it takes to hand them out.
const POSTINGS_WORTH_SHARING: u64 = 1 << 21;

/// By the video's number.
type Votes = BTreeMap<u64, Vec<PairVote>>;

pub fn search(store: &Store, request: &SearchRequest) -> Result<SearchResponse> {
    store.check_fingerprint(&request.fingerprint)?;
    require(request.frames.len() <= MAX_FRAMES && request.stretches.len() <= MAX_STRETCHES, "the window is too long")?;
    check_frames(&request.frames, store.method()?)?;
    let wanted = Partitions::new(&request.partitions)?;
    let view = store.view();
    view.check(&request.fence, wanted.iter(), Use::Read)?;

    let stage = Stage::start("scan");
    let rankings = match store.method()? {
        Method::Default(vocabulary) => rankings(&view, &wanted, request, vocabulary),
        Method::Paper(parts, vocabulary) => papers::rankings(&view, &wanted, request, *parts, vocabulary),
    };
    stage.end(rankings.map(|rankings| SearchResponse { rankings }))
}

fn rankings(
    view: &View,
    wanted: &Partitions,
    request: &SearchRequest,
    vocabulary: &Vocabulary,
) -> Result<Vec<Ranking>> {
    let probes = Probes::new(&request.frames, vocabulary);
    let mut videos = Votes::new();
    for votes in each_segment(view, |segment| vote_in_segment(view, segment, &probes, wanted, &request.frames))? {
        votes.into_iter().for_each(|(video, votes)| videos.entry(video).or_default().extend(votes));
    }
    // Only a video that can have a candidate is worth a catalog lookup.
    videos.retain(|_, votes| {
        votes.sort_by_key(|vote| vote.query_ms);
        request.stretches.iter().any(|stretch| temporal::are_enough(get_votes_in(votes, stretch).iter()))
    });
    for (&video, votes) in &mut videos {
        let excluded_ranges = read_excluded_ranges(view, video)?;
        votes.retain(|vote| Span::is_included(&excluded_ranges, vote.reference_ms));
        temporal::drop_echoes(votes);
    }
    let mut admitted = Admitted::new(view, request);
    let rank = |stretch: &Stretch| {
        let mut hills = Vec::new();
        for (&video, votes) in &videos {
            let video_hills = temporal::hills(get_votes_in(votes, stretch));
            hills.extend(video_hills.into_iter().map(|hill| (hill.votes, video, hill)));
        }
        admitted.rank(hills, temporal::Hill::to_vector)
    };
    request.stretches.iter().map(rank).collect()
}

/// `votes` are in order of query time.
fn get_votes_in<'a>(votes: &'a [PairVote], stretch: &Stretch) -> &'a [PairVote] {
    let count_before = |time_ms| votes.partition_point(|vote| vote.query_ms < time_ms);
    &votes[count_before(stretch.start_ms)..count_before(stretch.end_ms.max(stretch.start_ms))]
}

/// On all cores, if there is enough to share. The results are in the segments' order.
fn each_segment<T: Send>(view: &View, search: impl Fn(&Segment) -> Result<T> + Sync + Send) -> Result<Vec<T>> {
    // Not rayon's own pool, which a server keeps for extraction and has give way.
    static POOL: LazyLock<ThreadPool> =
        LazyLock::new(|| ThreadPoolBuilder::new().num_threads(cores()).build().expect("threads can be started"));
    let segments = view.segments()?;
    if segments.iter().map(|segment| segment.state.postings).sum::<u64>() < POSTINGS_WORTH_SHARING {
        return segments.iter().map(search).collect();
    }
    POOL.install(|| segments.par_iter().with_max_len(1).map(search).collect())
}

fn vote_in_segment(
    view: &View,
    segment: &Segment,
    probes: &Probes,
    wanted: &Partitions,
    frames: &[DescribedFrame],
) -> Result<Votes> {
    let (pieces, mut videos) = (&segment.table.pieces, Votes::new());
    let counts = segment.counting(wanted);
    if !counts.contains(&true) {
        return Ok(videos);
    }
    let (mut scan, mut scanned) = (Scan::new(probes, frames.len()), 0);
    view.lists(segment, &probes.words, |lists, next| {
        scanned += lists.iter().map(|(_, list)| list.places.len()).sum::<usize>();
        scan.block(reeltrace_simd::best(), lists, next);
    })?;
    POSTINGS_SCANNED.inc_by(scanned as u64);
    let mut pairs = Pairs::new(pieces.len());
    for (of, matches) in (0..).map(QueryView).zip(&scan.views) {
        let query_ms = frames[usize::from(of.frame())].time_ms;
        // One match always agrees with itself, and is no evidence.
        pairs.for_each::<2>(
            matches,
            |it| it.frame,
            |frame, pair| {
                if counts[frame.piece()] {
                    let piece = &pieces[frame.piece()];
                    let times_ms = [query_ms, (piece.number * PIECE_SECONDS + frame.second()) * 1000];
                    geometry::vote(pair, times_ms, of.is_mirrored(), |vote| {
                        videos.entry(piece.video).or_default().push(vote)
                    });
                }
            },
        )?;
    }
    Ok(videos)
}
