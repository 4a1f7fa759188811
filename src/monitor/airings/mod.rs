//! Assigns each stretch of a channel to one airing, of the reference that explains it best.
//!
//! An airing starts with the earliest match that no earlier airing covers. The matches that start with it are its
//! candidates. When they are over, the best one gives the airing its reference and its end.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use reeltrace_proto::{FindResponse, Finding, Span};

use super::matches::{Match, TIMEOUT_SECONDS};
use super::{Event, Subject};

/// The shortest rest of a match that is an airing of its own, and the longest delay of a candidate's start.
const MIN_AIRING_SECONDS: f64 = 2.0;
/// Two matches end together if their ends are this close.
const END_TOLERANCE_SECONDS: f64 = 1.0;
/// Candidates that end together are tied if they have this fraction of the highest weight.
const TIED_WEIGHT_FRACTION: f64 = 0.85;
/// A match is kept for this long after its end, while search windows still overlap it.
const RETENTION_SECONDS: f64 = 10.0;

struct Airing {
    id: String,
    /// Fixed when the airing is first seen, so that both of its events agree.
    start_utc: DateTime<Utc>,
    start_position: f64,
    is_start_published: bool,
}

#[derive(Default)]
pub struct Airings {
    matches: Vec<Match>,
    current: Option<Airing>,
    /// The end of the last airing.
    assigned_until: f64,
    /// The latest span that was not watched. Its end is infinite while it lasts.
    gap: Option<Span>,
    defers_ambiguous_starts: bool,
}

impl Airings {
    /// With `defers_ambiguous_starts`, the start of an airing that has several candidates is published with its end.
    pub fn new(defers_ambiguous_starts: bool) -> Self {
        Self { defers_ambiguous_starts, ..Default::default() }
    }

    /// Takes one search's `answer`, whose time zero is the channel's position `offset`.
    pub fn add_findings(&mut self, answer: &FindResponse, offset: f64) {
        let known_count = self.matches.len();
        for finding in answer.copies() {
            let query = finding.query.map(|span| Span { start: span.start + offset, end: span.end + offset });
            let finding = Finding { query, ..finding.clone() };
            match self.matches.iter().rposition(|known| known.is_continued_by(&finding, self.gap)) {
                Some(index) => {
                    self.matches[index].extend(&finding, self.gap);
                    self.matches[index].is_confirmed |= index < known_count;
                }
                None => self.matches.push(Match::new(answer.video_of(&finding), &finding)),
            }
        }
    }

    pub fn start_gap(&mut self, position: f64) {
        // A match may not be found again between two close gaps, so they count as one.
        let previous = self.gap.filter(|gap| position - gap.end < TIMEOUT_SECONDS);
        self.gap = Some(Span { start: previous.map_or(position, |gap| gap.start), end: f64::INFINITY });
    }

    pub fn end_gap(&mut self, position: f64) {
        self.gap.iter_mut().for_each(|gap| gap.end = position);
    }

    /// Returns the events that are due when the channel has been searched up to `position`.
    pub fn advance(&mut self, position: f64, to_utc: impl Fn(f64) -> DateTime<Utc>) -> Vec<Event> {
        self.matches.iter_mut().for_each(|known| known.is_over |= known.has_timed_out(position, self.gap));
        let mut events = Vec::new();
        let create_airing = |start_position| Airing {
            id: reeltrace_node::random_id(),
            start_utc: to_utc(start_position),
            start_position,
            is_start_published: false,
        };
        while let Some(mut airing) = self.current.take().or_else(|| self.find_next_start().map(create_airing)) {
            let candidates = self.list_candidates(airing.start_position);
            let (best, is_finished) = (select_best(&candidates), self.are_finished(&candidates));
            let is_deferred = self.defers_ambiguous_starts && candidates.len() > 1 && !is_finished;
            if !airing.is_start_published && !is_deferred {
                events.push(self.create_event(&airing, best, None));
                airing.is_start_published = true;
            }
            if !is_finished {
                self.current = Some(airing);
                break;
            }
            events.push(self.create_event(&airing, best, Some(best.stream.end - airing.start_position)));
            // A match of a single picture has no length, and must be covered all the same.
            self.assigned_until = best.stream.end.next_up();
        }
        let current_start = self.current.as_ref().map_or(f64::INFINITY, |airing| airing.start_position);
        self.matches
            .retain(|known| !known.is_over || known.stream.end >= current_start.min(position - RETENTION_SECONDS));
        events
    }

    /// The confirmed matches from `position` on, without the short rests of those that lie mostly before it.
    fn clip_matches(&self, position: f64) -> impl Iterator<Item = Match> {
        self.matches.iter().filter(|known| known.is_confirmed).filter_map(move |known| {
            let min_seconds = MIN_AIRING_SECONDS.min(known.stream.seconds() / 2.0);
            known.clip_from(position).filter(|rest| rest.stream.seconds() >= min_seconds)
        })
    }

    fn find_next_start(&self) -> Option<f64> {
        self.clip_matches(self.assigned_until).map(|rest| rest.stream.start).min_by(f64::total_cmp)
    }

    /// Never empty for the start of an airing, because matches only grow.
    fn list_candidates(&self, start_position: f64) -> Vec<Match> {
        let mut candidates: Vec<Match> = self.clip_matches(start_position).collect();
        let first_matches = candidates.iter().filter(|candidate| candidate.stream.start <= start_position);
        let longest_seconds = first_matches.map(|first| first.stream.seconds()).fold(0.0, f64::max);
        let max_start = start_position + MIN_AIRING_SECONDS.min(longest_seconds / 2.0);
        candidates.retain(|candidate| candidate.stream.start <= max_start);
        candidates
    }

    /// Whether all `candidates` are over, or the next airing has clearly begun.
    fn are_finished(&self, candidates: &[Match]) -> bool {
        let end = candidates.iter().map(|candidate| candidate.stream.end).fold(0.0, f64::max);
        let is_successor = |other: &Match| {
            other.is_confirmed
                && other.stream.start >= end - END_TOLERANCE_SECONDS
                && other.stream.end - other.stream.start.max(end) >= MIN_AIRING_SECONDS
        };
        candidates.iter().all(|candidate| candidate.is_over) || self.matches.iter().any(is_successor)
    }

    fn create_event(&self, airing: &Airing, best: &Match, duration_seconds: Option<f64>) -> Event {
        let mut weights: BTreeMap<&str, f64> = BTreeMap::new();
        for other in self.matches.iter().filter(|other| other.is_confirmed && other.video.id != best.video.id) {
            let overlap = other.stream.overlap(&best.stream);
            if overlap > other.stream.seconds().min(best.stream.seconds()) / 2.0 {
                *weights.entry(&other.video.id).or_default() += other.weight * overlap / other.stream.seconds();
            }
        }
        let mut alternatives = Vec::from_iter(weights);
        alternatives.sort_by(|a, b| b.1.total_cmp(&a.1));
        let subject = Subject::Airing {
            video: Box::new((*best.video).clone()),
            reference: best.reference,
            score: best.best_score,
            is_whole: best.count_reached_ends() == 2,
            alternatives: alternatives.into_iter().map(|(id, _)| id.to_owned()).collect(),
        };
        let Airing { start_utc, start_position, .. } = *airing;
        Event { id: airing.id.clone(), start_utc, start_position, duration_seconds, subject }
    }
}

/// The candidate with the highest weight. In a tie, a complete reference beats an excerpt of a longer one: a cut-down
/// and the start of the full version show the same pictures.
fn select_best(candidates: &[Match]) -> &Match {
    let compare_weights = |a: &&Match, b: &&Match| a.weight.total_cmp(&b.weight).then(b.video.id.cmp(&a.video.id));
    let heaviest = candidates.iter().max_by(compare_weights).expect("an airing has a candidate");
    let is_tied = |candidate: &&Match| {
        candidate.weight >= TIED_WEIGHT_FRACTION * heaviest.weight
            && candidate.stream.end >= heaviest.stream.end - END_TOLERANCE_SECONDS
    };
    let tied = candidates.iter().filter(is_tied);
    tied.max_by(|a, b| a.count_reached_ends().cmp(&b.count_reached_ends()).then(compare_weights(a, b)))
        .unwrap_or(heaviest)
}

#[cfg(test)]
mod tests;
