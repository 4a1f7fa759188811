//! One window: for each stretch, verify candidates in order of votes until several in a row fail.

use std::collections::{BTreeSet, HashMap};

use reeltrace_proto::{
    FramePair, ListRequest, PAGE_VIDEOS, Ranking, ScoreVector, SearchRequest, Span, Stretch, seconds,
};
use reeltrace_signature::thumbnails::{Thumbnail, chunks_between};
use tokio::runtime::Handle;
use tonic::Status;

use super::decide::{MIN_SCORE, passes};
use super::windows::Window;
use crate::shards::Shards;
use crate::verify::{Clip, Run, SAME_PLACEMENT, Seed, Transform, verify, verify_on_points};

/// How many candidates are asked for at first, and by what factor more when a stretch has used them up.
const FIRST_LIMIT: u32 = 24;
const LIMIT_GROWTH: u32 = 8;
const FAILURES_IN_A_ROW: usize = 4;
/// What is left of a candidate, once part of it is explained, is tried if it has this many votes.
const MIN_LEFTOVER_VOTES: u32 = 30;
/// Archived frames are a second apart, so a true pair can be half of that off the line, and its neighbour more.
const OFF_LINE_SECONDS: f64 = 1.6;
/// Beside a run with this score, candidates of its video with this many times fewer votes are not tried.
const CLEAR_SCORE: f32 = 0.5;
const ECHO_DIVISOR: u32 = 5;
/// Without pixels, nothing else tells an echo from a repeat.
const ECHO_DIVISOR_ON_POINTS: u32 = 2;
/// A window keeps this many decoded chunks of thumbnails, about 16 MB.
const KEPT_CHUNKS: usize = 256;

/// Blocks, so it must be called off the async threads. `see` is shown each ranking.
pub fn examine(
    shards: &Shards,
    window: Window,
    request: &SearchRequest,
    mut see: impl FnMut(&Stretch, &Ranking),
) -> Result<Vec<Run>, Status> {
    let stretches = window.stretches();
    let query = Clip::of_query(window.pictures, window.end_ms);
    let mut request = SearchRequest { frames: window.frames, stretches, limit: FIRST_LIMIT, ..request.clone() };
    let mut examiner = Examiner {
        shards,
        query: &query,
        runs: Vec::new(),
        failures: Vec::new(),
        chunks: HashMap::new(),
        excluded_ranges: HashMap::new(),
        is_blind: window.is_blind,
    };
    while !request.stretches.is_empty() {
        let (task_shards, task_request) = (shards.clone(), request.clone());
        let rankings = run_on_runtime(async move { task_shards.search(&task_request).await })?;
        request.stretches.iter().zip(&rankings).for_each(|(stretch, ranking)| see(stretch, ranking));
        examiner.load_excluded_ranges(&rankings)?;
        let mut wants_more = examiner.work_through(&rankings)?.into_iter().zip(&rankings);
        request.stretches.retain(|_| {
            wants_more.next().is_some_and(|(wants, ranking)| wants && ranking.vectors.len() == request.limit as usize)
        });
        request.limit *= LIMIT_GROWTH;
    }
    Ok(examiner.runs)
}

/// Runs `call` as a task and blocks until it ends. At runtime shutdown a task is cancelled, whereas a future that this
/// thread polled itself would panic on its next timer.
fn run_on_runtime<T: Send + 'static>(
    call: impl Future<Output = Result<T, Status>> + Send + 'static,
) -> Result<T, Status> {
    Handle::current().block_on(tokio::spawn(call)).map_err(|error| Status::unavailable(error.to_string()))?
}

struct Examiner<'a> {
    shards: &'a Shards,
    query: &'a Clip,
    runs: Vec<Run>,
    failures: Vec<Failure>,
    /// By the video's digest and their number. The candidates of one video mostly want the same ones.
    chunks: HashMap<(u64, u32), Vec<Thumbnail>>,
    /// By video id. The shards give no votes from these ranges, and verification must not extend a run into them.
    excluded_ranges: HashMap<String, Vec<Span>>,
    is_blind: bool,
}

/// What was compared in vain, so that the next stretch does not compare it again.
struct Failure {
    video_id: String,
    transform: Transform,
    query: Span,
    reference: Span,
}

impl Examiner<'_> {
    fn load_excluded_ranges(&mut self, rankings: &[Ranking]) -> Result<(), Status> {
        let ids = rankings.iter().flat_map(|ranking| &ranking.vectors).map(|candidate| &candidate.video_id);
        let new_ids = BTreeSet::from_iter(ids.filter(|&id| !self.excluded_ranges.contains_key(id)).cloned());
        for page in Vec::from_iter(new_ids).chunks(PAGE_VIDEOS) {
            let (shards, request) = (self.shards.clone(), ListRequest { ids: page.to_vec(), ..Default::default() });
            for video in run_on_runtime(async move { shards.list(request).await })? {
                self.excluded_ranges.insert(video.id, video.notes.unwrap_or_default().unmatched);
            }
        }
        Ok(())
    }

    /// Returns, for each stretch, whether it wants more candidates.
    fn work_through(&mut self, rankings: &[Ranking]) -> Result<Vec<bool>, Status> {
        let mut candidates: Vec<_> = rankings
            .iter()
            .enumerate()
            .flat_map(|(stretch, it)| it.vectors.iter().map(move |it| (stretch, it)))
            .collect();
        // The clearest stretch of a copy goes first, and its run then explains the others.
        candidates.sort_by_key(|(_, candidate)| std::cmp::Reverse(candidate.votes));
        let mut failures = vec![0; rankings.len()];
        for (stretch, candidate) in candidates {
            if failures[stretch] < FAILURES_IN_A_ROW {
                failures[stretch] = if self.try_candidate(candidate)? { 0 } else { failures[stretch] + 1 };
            }
        }
        Ok(failures.into_iter().map(|failures| failures < FAILURES_IN_A_ROW).collect())
    }

    /// Returns whether any part of the candidate is in a run that passed.
    fn try_candidate(&mut self, candidate: &ScoreVector) -> Result<bool, Status> {
        let mut open: Vec<&FramePair> = candidate.pairs.iter().collect();
        let mut has_passed = false;
        loop {
            let before = open.len();
            open.retain(|pair| !self.is_in_passed_run(candidate, pair));
            has_passed |= open.len() < before;
            if !are_enough(&open) {
                return Ok(has_passed);
            }
            let transforms = Transform::proposals(candidate, &open, self.query);
            let Some(&transform) = transforms.first() else { return Ok(has_passed) };
            open.retain(|pair| !self.has_failed(candidate, &transform, pair));
            if !are_enough(&open) {
                return Ok(has_passed);
            }
            let excluded_ranges = self.excluded_ranges.get(&candidate.video_id).map_or_default(Vec::as_slice);
            let included_range = Span::find_included(excluded_ranges, seconds(open[0].reference_ms))
                .ok_or_else(|| Status::aborted(format!("{} was edited during the search", candidate.video_id)))?;
            let seed = Seed::new(candidate, &open, transforms, MIN_SCORE);
            let runs = match self.has_pixels(candidate) {
                true => verify(self.query, &seed, &mut |span| self.thumbnails(candidate, span, included_range))?,
                false => vec![verify_on_points(self.query, candidate, &open, transform, included_range)],
            };
            let passed = runs.iter().filter(|run| passes(run)).map(|run| run.query.widened(0.5));
            let passed = passed.reduce(|first, last| Span { end: last.end, ..first });
            let passed = passed.filter(|span| span.widened(1.0).contains(seconds(open[0].query_ms)));
            self.runs.extend(runs);
            let Some(passed) = passed else {
                let Seed { query, reference, .. } = seed;
                self.failures.push(Failure { video_id: candidate.video_id.clone(), transform, query, reference });
                return Ok(has_passed);
            };
            // The rest may be another part of the same scene, after a cut.
            has_passed = true;
            open.remove(0);
            open.retain(|pair| !passed.contains(seconds(pair.query_ms)));
        }
    }

    fn has_pixels(&self, candidate: &ScoreVector) -> bool {
        candidate.has_thumbnails && !self.is_blind
    }

    fn is_in_passed_run(&self, candidate: &ScoreVector, pair: &FramePair) -> bool {
        let divisor = if self.has_pixels(candidate) { ECHO_DIVISOR } else { ECHO_DIVISOR_ON_POINTS };
        let time = seconds(pair.query_ms);
        self.runs.iter().filter(|run| run.video_id == candidate.video_id && passes(run)).any(|run| {
            // Far fewer votes for the same seconds are an echo of a clear copy, at another moment or turned.
            let is_echo = run.score >= CLEAR_SCORE && candidate.votes < run.evidence.votes / divisor;
            run.query.widened(0.1).contains(time)
                && (is_echo
                    || run
                        .reference_at(time)
                        .widened(OFF_LINE_SECONDS.min(run.query.seconds()))
                        .contains(seconds(pair.reference_ms)))
        })
    }

    fn has_failed(&self, candidate: &ScoreVector, transform: &Transform, pair: &FramePair) -> bool {
        self.failures.iter().filter(|failure| failure.video_id == candidate.video_id).any(|failure| {
            failure.query.contains(seconds(pair.query_ms))
                && failure.reference.contains(seconds(pair.reference_ms))
                && failure.transform.distance(transform) < SAME_PLACEMENT
        })
    }

    fn thumbnails(&mut self, video: &ScoreVector, span: Span, included_range: Span) -> Result<Option<Clip>, Status> {
        let wanted = chunks_between(span.start, span.end);
        let key = |chunk| (video.video_digest, chunk);
        if self.chunks.len() > KEPT_CHUNKS {
            self.chunks.clear();
        }
        let missing: Vec<u32> = wanted.clone().filter(|&chunk| !self.chunks.contains_key(&key(chunk))).collect();
        for together in missing.chunk_by(|a, b| a + 1 == *b) {
            let chunks = together[0]..together[0] + together.len() as u32;
            let (shards, id, digest) = (self.shards.clone(), video.video_id.clone(), video.video_digest);
            let found = run_on_runtime(async move { shards.thumbnails(&id, digest, chunks).await })?;
            // A video has no gaps, so only the chunks beyond its end are left out.
            self.chunks.extend(
                together.iter().map(|&chunk| key(chunk)).zip(found.into_iter().chain(std::iter::repeat(Vec::new()))),
            );
        }
        let all = wanted.flat_map(|chunk| &self.chunks[&key(chunk)]);
        let inside = all.filter(|thumbnail| span.contains(seconds(thumbnail.time_ms))).cloned().collect();
        Ok(Clip::of_reference(inside, video.video_duration_ms, included_range))
    }
}

fn are_enough(pairs: &[&FramePair]) -> bool {
    pairs.iter().map(|pair| pair.votes).sum::<u32>() >= MIN_LEFTOVER_VOTES
}
