//! The papers' two decisions, once the answers of all shards are merged.

use reeltrace_proto::*;
use reeltrace_signature::recipe::{Coding, Parts};

use crate::find::decide::RATIO;

/// Ren gives no thresholds. These are near the best F1 on one seed of the benchmark, for cosines and for sums of votes.
const LEAST_COSINE: f32 = 0.9;
const LEAST_VOTES: f32 = 0.2;

/// The thesis's rule as it stands (section 5.2.1): the first video is a copy if it scores twice the second.
pub fn by_runner_up(vectors: Vec<ScoreVector>) -> Vec<Finding> {
    let curve = |it: &ScoreVector| Curve {
        video_id: it.video_id.clone(),
        offsets_ms: it.offsets_ms.clone(),
        votes: it.scores.clone(),
    };
    let judge = |(rank, vector): (usize, &ScoreVector)| {
        let rival = vectors.get(usize::from(rank == 0));
        let is_copy = f64::from(vector.votes) >= f64::from(RATIO) * rival.map_or(0.0, |rival| rival.votes.into());
        Finding {
            runner_up: rival.map_or(0.0, score),
            runner_up_id: rival.map(|rival| rival.video_id.clone()).unwrap_or_default(),
            ruling: if is_copy { Ruling::Copy } else { Ruling::TooCloseToRunnerUp }.into(),
            curve: Some(curve(vector)),
            rival_curve: rival.map(curve),
            ..finding(vector)
        }
    };
    vectors.iter().enumerate().map(judge).collect()
}

/// Ren's rule (section 3.2): a video scores the mean of its frames that are among the nearest to any of the query's.
/// One lucky frame can win so, and the votes tell how many there were.
pub fn by_mean(recipe: Parts, mut frames: Vec<ScoreVector>) -> Vec<Finding> {
    let threshold = if recipe.coding == Coding::Histogram { LEAST_COSINE } else { LEAST_VOTES };
    frames.sort_by(|a, b| a.video_id.cmp(&b.video_id));
    let judge = |own: &[ScoreVector]| {
        let mean = own.iter().map(score).sum::<f32>() / own.len() as f32;
        let hull = |side: fn(Finding) -> Option<Span>| {
            let spans = own.iter().filter_map(|frame| side(finding(frame)));
            spans.reduce(|a, b| Span { start: a.start.min(b.start), end: a.end.max(b.end) })
        };
        Finding {
            query: hull(|it| it.query),
            reference: hull(|it| it.reference),
            score: mean,
            ruling: if mean >= threshold { Ruling::Copy } else { Ruling::BelowThreshold }.into(),
            evidence: Some(Evidence { votes: own.len() as u32, ..Default::default() }),
            ..finding(&own[0])
        }
    };
    frames.chunk_by(|a, b| a.video_id == b.video_id).map(judge).collect()
}

fn score(vector: &ScoreVector) -> f32 {
    vector.votes as f32 / VOTES_PER_SCORE
}

/// The voters that lie within the reference, and where.
fn finding(vector: &ScoreVector) -> Finding {
    let (voters, offset) = (vector.voters.unwrap_or_default(), seconds(vector.peak_offset_ms));
    let [start, end] =
        [voters.start_ms, voters.end_ms].map(|it| (seconds(it) + offset).clamp(0.0, seconds(vector.video_duration_ms)));
    Finding {
        video_id: vector.video_id.clone(),
        query: Some(Span { start: start - offset, end: end - offset }),
        reference: Some(Span { start, end }),
        score: score(vector),
        evidence: Some(Evidence { votes: vector.votes, ..Default::default() }),
        ..Default::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::find::papers::saliency::tests::recipe;

    fn vectors(scores: &[(&str, f32)]) -> Vec<ScoreVector> {
        let vector = |(second, &(id, score)): (u32, &(&str, f32))| ScoreVector {
            video_id: id.into(),
            votes: (score * VOTES_PER_SCORE) as u32,
            video_duration_ms: 60_000,
            peak_offset_ms: 10_000,
            voters: Some(Stretch { start_ms: 1000 * second, end_ms: 1000 * second + 1000 }),
            ..Default::default()
        };
        (0..).zip(scores).map(vector).collect()
    }

    #[test]
    fn only_a_first_with_twice_the_second_or_without_one_is_a_copy() {
        let copies =
            |scores| by_runner_up(vectors(scores)).iter().map(|it| it.ruling() == Ruling::Copy).collect::<Vec<_>>();
        assert_eq!(copies(&[("a", 8.0), ("b", 4.0), ("c", 1.0)]), [true, false, false]);
        assert_eq!(copies(&[("a", 8.0), ("b", 4.01)]), [false, false]);
        assert_eq!(copies(&[("a", 0.01)]), [true]);
    }

    #[test]
    fn a_video_scores_the_mean_of_its_nearest_frames() {
        let findings = by_mean(recipe("saliency"), vectors(&[("a", 1.0), ("b", 1.0), ("a", 0.5)]));
        let found: Vec<_> = findings.iter().map(|it| (it.score, it.ruling(), it.evidence.unwrap().votes)).collect();
        assert_eq!(found, [(0.75, Ruling::BelowThreshold, 2), (1.0, Ruling::Copy, 1)]);
        assert_eq!(findings[0].reference, Some(Span { start: 10.0, end: 13.0 }));
    }
}
