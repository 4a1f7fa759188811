//! One search: cut the query into overlapping `windows`, work through each window's `candidates`, `join` what was
//! verified across windows and `blanks`, `decide`, and `winnow` the result by what users have said and asked for.
//!
//! `admission` comes first. A stored signature becomes a query through `replay`. `exhibits` keeps what people are shown. The `papers`' recipes
//! have no pixels to verify on, and decide on votes.

mod admission;
mod blanks;
mod candidates;
mod decide;
mod edits;
mod exhibits;
mod join;
mod papers;
mod replay;
mod windows;
mod winnow;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use admission::FilterGuard;
use blanks::BlankRanges;
pub use decide::CHANCE_FLOOR;
use exhibits::{Exhibits, Votes};
use futures::{Stream, StreamExt, TryStreamExt, stream};
use join::Joiner;
use reeltrace_node::metrics::Stage;
use reeltrace_node::{Gate, off_thread};
use reeltrace_proto::find_request::{Part, Start};
use reeltrace_proto::*;
use reeltrace_signature::Recipe;
use reeltrace_signature::recipe::{MIN_FRAME_WORDS, MIN_RELIABLE_DURATION_MS};
use replay::Replay;
use tokio::task::JoinHandle;
use tonic::{Code, Status};
use windows::{Window, Windows};

use crate::shards::Shards;
use crate::verify::Run;

/// A window is searched again if one of its candidates was replaced or forgotten meanwhile.
const MOST_ATTEMPTS: usize = 5;

pub struct Finder {
    searches: Gate,
    /// Over all searches. A query is not read further while it waits here.
    windows: Gate,
    filter_guard: FilterGuard,
}

type Pending = JoinHandle<Result<(Vec<Run>, Vec<Votes>), Status>>;

fn out_of_order() -> Status {
    Status::invalid_argument("a search is a start, then pieces, then an end")
}

fn wanted(mut findings: Vec<Finding>, options: &SearchOptions) -> Vec<Finding> {
    findings.retain(|finding| options.explain || finding.ruling() == Ruling::Copy);
    findings
}

/// Whether `part` has a frame with enough keypoints to match anything.
fn has_matchable_frame(part: &Part) -> bool {
    matches!(part, Part::Piece(QueryPiece { frames, .. }) | Part::SignaturePiece(ArchivePiece { frames, .. })
        if frames.iter().any(|frame| frame.words.len() >= MIN_FRAME_WORDS))
}

fn get_warning(response: &FindResponse, is_matchable: bool) -> Option<&'static str> {
    if !is_matchable {
        return Some("too plain to be matched with anything");
    }
    let is_short = response.query.iter().any(|query| (1..MIN_RELIABLE_DURATION_MS).contains(&query.duration_ms));
    (is_short && response.findings.is_empty()).then_some("so short that a copy in it can be missed")
}

fn get_excluded_ranges(stored: Option<&Video>) -> &[Span] {
    stored.map_or_default(|video| video.notes().unmatched.as_slice())
}

/// Decides on the runs of all windows. Also returns the videos that the findings can name, in order of id.
async fn decide_runs(
    shards: &Shards,
    runs: Vec<Run>,
    blank_ranges: &BlankRanges,
    options: &SearchOptions,
    get_decision: impl Fn(&Video, [Option<Span>; 2]) -> Decision,
) -> Result<(Vec<Finding>, Vec<Video>), Status> {
    let mut runs_by_video: BTreeMap<String, Vec<Run>> = BTreeMap::new();
    runs.into_iter().for_each(|run| runs_by_video.entry(run.video_id.clone()).or_default().push(run));
    let reported = runs_by_video.iter().filter(|(_, runs)| options.explain || runs.iter().any(decide::passes));
    let ids = reported.map(|(id, _)| id.clone()).collect();
    let videos = shards.videos(ids).await?;
    for video in &videos {
        let runs = runs_by_video.entry(video.id.clone()).or_default();
        *runs = blank_ranges.join_runs(shards, video, std::mem::take(runs)).await?;
    }
    let is_dismissed = |run: &Run| {
        videos.binary_search_by(|video| video.id.cmp(&run.video_id)).is_ok_and(|index| {
            get_decision(&videos[index], [Some(run.query), Some(run.reference())]) == Decision::Dismissed
        })
    };
    let findings = decide::decide(&Vec::from_iter(runs_by_video.into_values().flatten()), is_dismissed);
    Ok((wanted(findings, options), videos))
}

impl Finder {
    pub fn new(most_searches: usize, most_windows: usize) -> Self {
        Self {
            searches: Gate::new("searches", most_searches, 0),
            windows: Gate::new("windows", most_windows, most_searches),
            filter_guard: FilterGuard::default(),
        }
    }

    /// Runs a search's checks before its file is uploaded. Holds no slot, or slow uploads would take them all.
    pub async fn check_search(&self, shards: &Shards, options: &SearchOptions) -> Result<(), Status> {
        admission::validate_options(options)?;
        drop(self.searches.enter().await?);
        let filter = options.filter.clone().unwrap_or_default();
        self.filter_guard.require_match(&shards.clone().confirmed().await?, &filter).await
    }

    pub async fn find(
        &self,
        shards: Shards,
        requests: impl Stream<Item = Result<FindRequest, Status>> + Send,
    ) -> Result<FindResponse, Status> {
        let mut parts = std::pin::pin!(requests.map(|request| request?.part.ok_or_else(out_of_order)));
        let Some(Part::Start(start)) = parts.try_next().await? else { return Err(out_of_order()) };
        let options = start.options.clone().unwrap_or_default();
        admission::validate_options(&options)?;
        // An idle stream must not hold a slot.
        let first_parts = admission::read_until_work(&mut parts).await?;
        let _pass = self.searches.enter().await?;
        let shards = shards.confirmed().await?;
        self.filter_guard.require_match(&shards, &options.filter.unwrap_or_default()).await?;
        self.search(shards, start, stream::iter(first_parts).map(Ok).chain(parts), None).await
    }

    pub async fn find_stored(
        &self,
        shards: Shards,
        id: &str,
        mut options: SearchOptions,
    ) -> Result<FindResponse, Status> {
        admission::validate_options(&options)?;
        let _pass = self.searches.enter().await?;
        let shards = shards.confirmed().await?;
        let (video, mut adds) = (shards.video(id).await?, shards.export(id).await?);
        let Some(add_request::Part::Start(first)) = adds.try_next().await?.and_then(|request| request.part) else {
            return Err(crate::shards::not_there(id));
        };
        let filter = options.filter.get_or_insert_default();
        let is_unfiltered = *filter == Filter::default();
        filter.other_than_id = id.to_owned();
        // Without a filter the whole index is searched, and "no copy" is correct even if it holds only the query.
        if !is_unfiltered {
            self.filter_guard.require_match(&shards, filter).await?;
        }
        let facts = video.facts.clone().unwrap_or_default();
        let rest = adds.map(|request| match request?.part {
            Some(add_request::Part::Piece(piece)) => Ok(Part::SignaturePiece(piece)),
            Some(add_request::Part::Commit(now)) if now == facts => Ok(Part::End(now)),
            _ => Err(Status::aborted(format!("{id} was replaced meanwhile; try again"))),
        });
        let parts = stream::iter([Ok(Part::SignatureFacts(facts.clone()))]).chain(rest);
        self.search(shards, Start { fingerprint: first.fingerprint, options: Some(options) }, parts, Some(&video)).await
    }

    async fn search(
        &self,
        shards: Shards,
        start: Start,
        parts: impl Stream<Item = Result<Part, Status>> + Unpin,
        stored: Option<&Video>,
    ) -> Result<FindResponse, Status> {
        let options = start.options.unwrap_or_default();
        let mut is_matchable = false;
        let parts = parts.inspect_ok(|part| is_matchable |= has_matchable_frame(part));
        let request =
            SearchRequest { fingerprint: start.fingerprint, filter: options.filter.clone(), ..Default::default() };
        let mut exhibits = Exhibits::default();
        // The shards refuse a fingerprint that names no recipe, and say what it should be.
        let (answer, videos) = match Recipe::of_fingerprint(&request.fingerprint).unwrap_or_default() {
            Recipe::Default => self.verified(&shards, request.into(), &options, parts, stored, &mut exhibits).await?,
            Recipe::Paper(recipe) => {
                let answer =
                    papers::find(&shards, &self.windows, recipe, request, get_excluded_ranges(stored), parts).await?;
                let findings = wanted(answer.findings, &options);
                let ids = BTreeSet::from_iter(findings.iter().map(|finding| finding.video_id.clone()));
                (FindResponse { findings, ..answer }, shards.videos(Vec::from_iter(ids)).await?)
            }
        };
        let mut answer = winnow::winnow(answer, videos, &options, stored);
        answer.warnings.extend(get_warning(&answer, is_matchable).map(str::to_owned));
        if options.with_exhibits { off_thread(move || exhibits.with_stills(answer)).await } else { Ok(answer) }
    }

    async fn verified(
        &self,
        shards: &Shards,
        request: Arc<SearchRequest>,
        options: &SearchOptions,
        mut parts: impl Stream<Item = Result<Part, Status>> + Unpin,
        stored: Option<&Video>,
        exhibits: &mut Exhibits,
    ) -> Result<(FindResponse, Vec<Video>), Status> {
        let (mut windows, mut joiner) =
            (Windows::new(get_excluded_ranges(stored).to_vec()), Joiner::new(options.explain));
        let (mut pending, mut replay, mut facts) = (VecDeque::<Pending>::new(), None, None);
        let mut blank_ranges = BlankRanges::default();
        while facts.is_none() {
            match (parts.try_next().await?, &mut replay) {
                (Some(Part::Piece(piece)), None) => windows.push(piece)?,
                (Some(Part::SignatureFacts(facts)), None) => replay = Some(Replay::new(facts)),
                (Some(Part::SignaturePiece(piece)), Some(replay)) => windows.push(replay.as_query(piece)?)?,
                (Some(Part::Progress(_)), _) => {}
                (Some(Part::End(end)), _) => windows.end(facts.insert(end).duration_ms)?,
                _ => return Err(out_of_order()),
            }
            while let Some(mut window) = windows.next_window() {
                window.is_blind = replay.as_ref().is_some_and(|replay| replay.is_blind);
                if !window.is_blind {
                    blank_ranges.record_pictures(&window.pictures);
                    exhibits.keep_stills(window.pictures.iter().filter(|_| options.with_exhibits));
                }
                pending.push_back(self.start(shards.clone(), window, request.clone(), options.with_exhibits).await?);
            }
            while pending.front().is_some_and(|first| facts.is_some() || first.is_finished()) {
                let examined = pending.pop_front().expect("just seen").await;
                let (runs, votes) = examined.map_err(|panic| Status::internal(panic.to_string()))??;
                joiner.push(runs);
                exhibits.keep_votes(votes);
            }
        }
        let query_hash = facts.as_ref().map_or_default(|facts| facts.content_hash.clone());
        let get_decision = |video: &Video, ranges| winnow::get_decision(video, &query_hash, stored, ranges);
        let (findings, videos) = decide_runs(shards, joiner.finish(), &blank_ranges, options, get_decision).await?;
        let mut answer = FindResponse { findings, query: facts, ..Default::default() };
        exhibits.add_curves(&mut answer);
        Ok((answer, videos))
    }

    async fn start(
        &self,
        shards: Shards,
        window: Window,
        request: Arc<SearchRequest>,
        with_votes: bool,
    ) -> Result<Pending, Status> {
        let pass = self.windows.enter().await?;
        Ok(tokio::task::spawn_blocking(move || {
            let _pass = pass;
            let stage = Stage::start("window");
            let examine = || {
                let mut votes = Vec::new();
                let see = |stretch: &_, ranking: &_| votes.extend(with_votes.then(|| Votes::new(stretch, ranking)));
                candidates::examine(&shards, window.clone(), &request, see).map(|runs| (runs, votes))
            };
            let is_final =
                |runs: &Result<_, Status>| !runs.as_ref().is_err_and(|status| status.code() == Code::Aborted);
            stage.end(std::iter::repeat_with(examine).take(MOST_ATTEMPTS - 1).find(is_final).unwrap_or_else(examine))
        }))
    }
}
