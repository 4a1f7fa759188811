//! Two videos, the parts that they share, and what that makes them to each other.

use std::collections::BTreeMap;

use reeltrace_extractor_worker::decode::inspection::Comparison;
use reeltrace_proto::{Edits, Finding, Region, Span, Video, covered_seconds};

use super::identical::is_identical;

/// A video lies wholly in another if no more than this share is left over, within these bounds in seconds.
const REST_SHARE: f64 = 0.01;
const REST_SECONDS: (f64, f64) = (1.0, 3.0);
/// The same video shows at least this share of the other's picture.
const WHOLE_PICTURE: f32 = 0.85;
/// Below this score, two videos may be different takes of one scene. Such takes scored up to 0.38.
const MIN_SAME_SCORE: f32 = 0.5;

#[derive(Clone, Copy, PartialEq)]
pub enum Relation {
    Same,
    /// They match from start to end, but weakly.
    Similar,
    /// The first contains the second.
    Contains,
    Within,
    Part,
}

pub struct Pair<'a> {
    pub videos: [&'a Video; 2],
    /// With the first video as their query, in order of its time.
    pub parts: Vec<Finding>,
}

fn spans(part: &Finding) -> [Span; 2] {
    [part.query, part.reference].map(Option::unwrap_or_default)
}

/// As the other video would have found it.
fn flipped(finding: Finding, video_id: &str) -> Finding {
    let edits = finding.edits.map(|edits| Edits {
        speed: edits.speed.map(f32::recip),
        rotation_degrees: if edits.mirrored { edits.rotation_degrees } else { -edits.rotation_degrees },
        query_region: edits.reference_region,
        reference_region: edits.query_region,
        ..edits
    });
    Finding { video_id: video_id.to_owned(), query: finding.reference, reference: finding.query, edits, ..finding }
}

/// `first` chooses which of two videos comes first, or that they make no pair.
pub fn pairs<'a>(
    videos: &BTreeMap<&str, &'a Video>,
    findings: BTreeMap<&str, Vec<Finding>>,
    first: impl Fn(&'a Video, &'a Video) -> Option<&'a Video>,
) -> Vec<Pair<'a>> {
    let mut both_ways: BTreeMap<[&str; 2], [Vec<Finding>; 2]> = BTreeMap::new();
    for (id, finding) in findings.into_iter().flat_map(|(id, all)| all.into_iter().map(move |finding| (id, finding))) {
        let (query, reference) = (videos[id], videos[&*finding.video_id]);
        match first(query, reference).map(|first| first.id == id) {
            Some(true) => both_ways.entry([&query.id, &reference.id]).or_default()[0].push(finding),
            Some(false) => both_ways.entry([&reference.id, &query.id]).or_default()[1].push(flipped(finding, id)),
            None => {}
        }
    }
    both_ways.into_iter().map(|(ids, ways)| Pair { videos: ids.map(|id| videos[id]), parts: merged(ways) }).collect()
}

/// The better of the two directions, and whatever else only the other found.
fn merged(mut ways: [Vec<Finding>; 2]) -> Vec<Finding> {
    let worth = |parts: &Vec<Finding>| {
        parts.iter().map(|it| f64::from(it.score) * spans(it)[0].seconds().min(spans(it)[1].seconds())).sum::<f64>()
    };
    ways.sort_by(|a, b| worth(b).total_cmp(&worth(a)));
    let [mut parts, mut others] = ways;
    others.retain(|other| {
        !parts.iter().any(|part| spans(part).iter().zip(spans(other)).all(|(a, b)| a.overlap(&b) > 0.0))
    });
    parts.extend(others);
    parts.sort_by(|a, b| spans(a)[0].start.total_cmp(&spans(b)[0].start));
    parts
}

impl Pair<'_> {
    /// Of each video.
    pub fn shares(&self) -> [f64; 2] {
        let seconds = |side: usize| covered_seconds(self.parts.iter().map(|part| spans(part)[side]));
        [0, 1].map(|side| (seconds(side) / self.videos[side].seconds().max(0.001)).min(1.0))
    }

    /// A comparison of the files can confirm a weak match.
    pub fn get_verified_relation(&self, comparison: Option<&Comparison>) -> Relation {
        match self.relation() {
            Relation::Similar if comparison.is_some_and(|comparison| comparison.has_same_pictures) => Relation::Same,
            relation => relation,
        }
    }

    /// Weighted by duration.
    fn get_mean_score(&self) -> f32 {
        let get_seconds = |part: &Finding| spans(part)[0].seconds() as f32;
        self.parts.iter().map(|part| part.score * get_seconds(part)).sum::<f32>()
            / self.parts.iter().map(get_seconds).sum::<f32>()
    }

    pub fn relation(&self) -> Relation {
        let is_covered = |side: usize| {
            let (share, seconds) = (self.shares()[side], self.videos[side].seconds());
            share >= 0.8 && (1.0 - share) * seconds <= (REST_SHARE * seconds).clamp(REST_SECONDS.0, REST_SECONDS.1)
        };
        let is_shown = |side: usize| {
            let region =
                |part: &Finding| part.edits.and_then(|edits| [edits.query_region, edits.reference_region][side]);
            self.parts.iter().all(|part| region(part).map_or(0.0, Region::area) >= WHOLE_PICTURE)
        };
        let [a, b] = self.videos.map(Video::seconds);
        let is_in_step = (a - b).abs() <= 2.0 * REST_SECONDS.1
            && self.parts.is_sorted_by(|a, b| spans(a)[1].start <= spans(b)[1].start);
        match [0, 1].map(|side| (is_covered(side), is_shown(side))) {
            [(true, true), (true, true)] if is_in_step => {
                let is_certain =
                    self.get_mean_score() >= MIN_SAME_SCORE || is_identical(self.videos[0], self.videos[1]);
                if is_certain { Relation::Same } else { Relation::Similar }
            }
            // One is a crop or an inset of the other.
            [(true, false), (true, true)] => Relation::Contains,
            [(true, true), (true, false)] => Relation::Within,
            [(true, _), (true, _)] if a > b + REST_SECONDS.0 => Relation::Contains,
            [(true, _), (true, _)] if b > a + REST_SECONDS.0 => Relation::Within,
            [(false, _), (true, _)] => Relation::Contains,
            [(true, _), (false, _)] => Relation::Within,
            _ => Relation::Part,
        }
    }
}
