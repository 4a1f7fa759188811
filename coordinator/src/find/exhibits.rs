//! What people are shown beside a finding: stills of the query, and the temporal score vectors.

use std::collections::{BTreeMap, BTreeSet};

use reeltrace_proto::{Curve, FindResponse, QueryPicture, Ranking, Ruling, ScoreVector, Span, Still, Stretch, seconds};
use reeltrace_signature::Picture;
use reeltrace_signature::thumbnails::INTERVAL_MS;

/// A long query's stills are thinned out to stay below this.
const MOST_STILLS: usize = 1500;
const VECTORS_PER_STRETCH: usize = 12;

/// One stretch's best vectors, without their matches.
pub struct Votes {
    stretch: Span,
    vectors: Vec<ScoreVector>,
}

impl Votes {
    pub fn new(stretch: &Stretch, ranking: &Ranking) -> Self {
        let best = ranking.vectors.iter().take(VECTORS_PER_STRETCH);
        Self {
            stretch: Span { start: seconds(stretch.start_ms), end: seconds(stretch.end_ms) },
            vectors: best.map(|vector| ScoreVector { pairs: Vec::new(), ..vector.clone() }).collect(),
        }
    }

    /// All of one video's hills.
    fn curve(&self, video_id: &str) -> Curve {
        let mut points: BTreeMap<i32, u32> = BTreeMap::new();
        for vector in self.vectors.iter().filter(|vector| vector.video_id == video_id) {
            for (&offset, &score) in vector.offsets_ms.iter().zip(&vector.scores) {
                points.entry(offset).and_modify(|most| *most = score.max(*most)).or_insert(score);
            }
        }
        let (offsets_ms, votes) = points.into_iter().unzip();
        Curve { video_id: video_id.to_owned(), offsets_ms, votes }
    }
}

#[derive(Default)]
pub struct Exhibits {
    pictures: Vec<QueryPicture>,
    halvings: u32,
    /// In order of time.
    votes: Vec<Votes>,
}

impl Exhibits {
    pub fn keep_stills<'a>(&mut self, pictures: impl Iterator<Item = &'a QueryPicture>) {
        for picture in pictures {
            if self.pictures.last().is_none_or(|last| picture.time_ms >= last.time_ms + (INTERVAL_MS << self.halvings))
            {
                // A copy, because the pixels share their buffer with the whole piece.
                self.pictures.push(QueryPicture { pixels: picture.pixels.to_vec().into(), ..*picture });
            }
        }
        if self.pictures.len() > MOST_STILLS {
            self.pictures = std::mem::take(&mut self.pictures).into_iter().step_by(2).collect();
            self.halvings += 1;
        }
    }

    pub fn keep_votes(&mut self, votes: Vec<Votes>) {
        self.votes.extend(votes);
    }

    pub fn add_curves(&self, answer: &mut FindResponse) {
        let copies: BTreeSet<String> =
            answer.findings.iter().filter(|it| it.ruling() == Ruling::Copy).map(|it| it.video_id.clone()).collect();
        for finding in &mut answer.findings {
            let span = finding.query.unwrap_or_default();
            let own =
                |votes: &Votes| votes.vectors.iter().find(|it| it.video_id == finding.video_id).map(|it| it.votes);
            let near = self
                .votes
                .iter()
                .filter(|votes| votes.stretch.overlap(&span) >= span.seconds().min(votes.stretch.seconds()) / 2.0);
            let Some(votes) = near.filter(|votes| own(votes).is_some()).max_by_key(|votes| own(votes)) else {
                continue;
            };
            let is_rival = |it: &&ScoreVector| it.video_id != finding.video_id && !copies.contains(&it.video_id);
            let rival = votes
                .vectors
                .iter()
                .find(|it| it.video_id == finding.runner_up_id)
                .or(votes.vectors.iter().find(is_rival));
            finding.rival_curve = rival.map(|rival| votes.curve(&rival.video_id));
            finding.curve = Some(votes.curve(&finding.video_id));
        }
    }

    pub fn with_stills(self, mut answer: FindResponse) -> FindResponse {
        let slack = seconds(INTERVAL_MS << self.halvings) / 2.0;
        for QueryPicture { time_ms, width, height, pixels } in self.pictures {
            if answer
                .findings
                .iter()
                .filter_map(|it| it.query)
                .any(|span| span.widened(slack).contains(seconds(time_ms)))
            {
                let jpeg = Picture { width: width as usize, height: height as usize, pixels: pixels.into() }.to_jpeg();
                answer.stills.push(Still { seconds: seconds(time_ms), jpeg: jpeg.into() });
            }
        }
        answer
    }
}
