//! Puts candidates in order, and names their videos.

use std::cmp::Reverse;
use std::collections::HashMap;

use reeltrace_proto::{Ranking, ScoreVector, SearchRequest, Span, Video};

use crate::error::Result;
use crate::store::View;

/// Its votes, its video's number, and what its score vector is made from.
pub type Candidate<T> = (u32, u64, T);

/// The ranges of the video with this `number` whose frames must cast no vote.
pub fn read_excluded_ranges(view: &View, number: u64) -> Result<Vec<Span>> {
    Ok(view.video_by_number(number)?.video.notes.unwrap_or_default().unmatched)
}

/// The videos that pass the request's filter. They are looked up only when they may be returned.
pub struct Admitted<'a> {
    view: &'a View<'a>,
    request: &'a SearchRequest,
    known: HashMap<u64, Option<Video>>,
}

impl<'a> Admitted<'a> {
    pub fn new(view: &'a View<'a>, request: &'a SearchRequest) -> Self {
        Self { view, request, known: HashMap::new() }
    }

    fn get(&mut self, number: u64) -> Result<Option<&Video>> {
        if !self.known.contains_key(&number) {
            let video = self.view.video_by_number(number)?.video;
            let is_admitted = self.request.filter.iter().all(|filter| filter.admits(&video));
            self.known.insert(number, is_admitted.then_some(video));
        }
        Ok(self.known[&number].as_ref())
    }

    /// The votes in the last place that the request asks for, if there are that many.
    pub fn last_of<T>(&self, best: &[Candidate<T>]) -> Option<u32> {
        best.get(self.request.limit.saturating_sub(1) as usize).map(|last| last.0)
    }

    /// Those that can be among the best, most votes first. Ids break ties, so all that equal the last stay.
    pub fn best<T>(&mut self, mut candidates: Vec<Candidate<T>>) -> Result<Vec<Candidate<T>>> {
        candidates.sort_by_key(|candidate| Reverse(candidate.0));
        let mut best: Vec<Candidate<T>> = Vec::new();
        for candidate in candidates {
            if self.last_of(&best).is_some_and(|last| candidate.0 < last) {
                break;
            }
            if self.get(candidate.1)?.is_some() {
                best.push(candidate);
            }
        }
        Ok(best)
    }

    /// `vector` gives all but the votes and what names the video.
    pub fn rank<T>(&mut self, candidates: Vec<Candidate<T>>, vector: impl Fn(&T) -> ScoreVector) -> Result<Ranking> {
        let named = self.best(candidates)?.into_iter().map(|(votes, number, candidate)| {
            let video = self.known[&number].as_ref().expect("it was admitted");
            let facts = video.facts.as_ref();
            ScoreVector {
                votes,
                video_id: video.id.clone(),
                video_digest: video.digest,
                video_duration_ms: video.duration_ms(),
                video_width: facts.map_or(0, |facts| facts.width),
                video_height: facts.map_or(0, |facts| facts.height),
                has_thumbnails: video.has_thumbnails,
                ..vector(&candidate)
            }
        });
        Ok(Ranking::of(named.collect(), self.request.limit as usize))
    }
}
