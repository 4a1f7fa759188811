//! Verification on pixels. Votes find candidates but cannot judge them: a shared logo votes as loudly as a copy.
//!
//! The matches give a first [`Transform`] (`fit`). Under it the query is laid over the reference's thumbnails
//! (`comparison`), the best straight run through time is found (`line`), and the transform is refined on that run
//! (`refine`). What `judge` finds promising is followed through the whole window and out to its `edges`, and
//! then has to show that it is the same `moment`, not only the same scene. Its `interruptions` divide it.
//! Without thumbnails, only the `points` are left.

mod blocks;
mod clip;
mod colour_bars;
mod comparison;
mod edges;
mod ends;
mod fit;
mod inset;
mod interruptions;
mod judge;
mod line;
mod moment;
mod photo;
mod pixels;
mod points;
mod refine;
mod run;
mod similarities;
mod steady;
mod timing;
mod transform;

pub use clip::Clip;
use comparison::Comparison;
use edges::Edges;
use interruptions::{Interruption, find_interruptions};
use judge::{Judgement, judge};
pub use line::Line;
use line::{Alignment, Anchor};
pub use points::verify_on_points;
use reeltrace_proto::{Evidence, FramePair, ScoreVector, Span, seconds};
pub use run::{MAX_GAP_SECONDS, Run};
use tonic::Status;
use transform::SAME_EDIT_DISTANCE;
pub use transform::{SAME_PLACEMENT, Transform};

/// How much of the query a candidate is first compared on, and how far off its line may then still be.
const SEED_SECONDS: f64 = 4.0;
const SEED_ERROR_SECONDS: f64 = 0.6;
/// Below this similarity along the best line, refining the transform is not worth its time.
const HOPELESS_SIMILARITY: f32 = 0.16;
/// Below this likeness on the seed, following it through the window is not worth its time.
const HOPELESS_LIKENESS: f32 = 0.04;
/// At this likeness on the seed, other transforms are not tried.
const CONVINCING_LIKENESS: f32 = 0.85;
/// Refining takes transforms that are this near to the same end.
const SAME_START: f32 = 0.02;
/// When the motion of the seed agrees this well, its moment in the reference is no longer in doubt.
const SURE_MOTION: f32 = 0.6;
/// Transform and line are refined in turn, until the transform moves less than this share of the long side.
const SETTLED: f32 = 0.002;
const MOST_ROUNDS: usize = 5;
/// Thumbnails this far from a line are compared too, to show whether another moment fits better.
const CONTEXT_SECONDS: f64 = 3.0;

/// Where the votes say to start looking.
pub struct Seed<'a> {
    candidate: &'a ScoreVector,
    transforms: Vec<Transform>,
    /// The query time with the most votes.
    anchor: f64,
    /// The reference time that it voted for most.
    partner: f64,
    /// A run that scores less is no copy, and is not divided into segments.
    min_score: f32,
    pub query: Span,
    pub reference: Span,
}

impl<'a> Seed<'a> {
    /// `pairs` are some of the candidate's, strongest first.
    pub fn new(candidate: &'a ScoreVector, pairs: &[&FramePair], transforms: Vec<Transform>, min_score: f32) -> Self {
        let anchor = seconds(pairs[0].query_ms);
        let query = Span::at(anchor).widened(SEED_SECONDS / 2.0);
        let offset = |offset: Option<&i32>| seconds(*offset.unwrap_or(&candidate.peak_offset_ms));
        let reference = Span {
            start: query.start + offset(candidate.offsets_ms.first()),
            end: query.end + offset(candidate.offsets_ms.last()),
        };
        Self {
            candidate,
            transforms,
            anchor,
            partner: seconds(pairs[0].reference_ms),
            min_score,
            query,
            reference: reference.widened(1.0),
        }
    }

    /// How far the votes leave the reference's time open.
    fn doubt_seconds(&self) -> f64 {
        self.reference.seconds() - self.query.seconds()
    }
}

/// A transform with the run that fits it best.
struct Trial<'a> {
    comparison: Comparison<'a>,
    alignment: Alignment,
}

impl<'a> Trial<'a> {
    fn new(query: &'a Clip, span: Span, reference: &'a Clip, transform: Transform, anchor: &Anchor) -> Option<Self> {
        let comparison = Comparison::new(query, span, reference, transform)?;
        Some(Self { alignment: line::align(&comparison, anchor)?, comparison })
    }

    /// In query time.
    fn middle(&self) -> f64 {
        self.alignment.span(&self.comparison).middle()
    }

    fn refined(&self, blurs: &[usize]) -> Transform {
        refine::refine(&self.comparison, &self.alignment.pairs, blurs)
    }

    fn steadied(mut self, anchor: &Anchor) -> Self {
        if steady::steady(&mut self.comparison, &self.alignment) {
            self.alignment = line::align(&self.comparison, anchor).unwrap_or(self.alignment);
        }
        self
    }

    fn judged(self, votes: u32) -> Judged<'a> {
        Judged { judgement: judge(&self.comparison, &self.alignment, votes), trial: self }
    }
}

struct Judged<'a> {
    trial: Trial<'a>,
    judgement: Judgement,
}

impl Judged<'_> {
    fn is_hopeless(&self) -> bool {
        self.judgement.likeness() < HOPELESS_LIKENESS
    }

    fn into_outcome(self, &Seed { candidate, min_score, .. }: &Seed) -> Outcome {
        let is_hopeless = self.is_hopeless();
        let Self { trial: Trial { comparison, alignment }, judgement } = self;
        let edges = if is_hopeless {
            Edges { span: alignment.span(&comparison), loose: 0 }
        } else {
            edges::find(&comparison, &alignment)
        };
        let Judgement { picture, motion, motion_weight, .. } = judgement;
        let run = Run {
            video_id: candidate.video_id.clone(),
            video_seconds: seconds(candidate.video_duration_ms),
            query: edges.span,
            window: comparison.query.window(),
            line: alignment.line,
            leeway: alignment.leeway,
            transform: comparison.transform,
            same_edit_distance: SAME_EDIT_DISTANCE,
            query_shape: comparison.query.shape(),
            reference_shape: comparison.reference.shape(),
            score: moment::score(&judgement, &comparison, &alignment, edges.loose),
            is_still: motion_weight < 0.1 || alignment.leeway.seconds() > 0.0,
            evidence: Evidence { votes: candidate.votes, picture, motion, motion_weight },
        };
        let interruptions = if run.score < min_score {
            Vec::new()
        } else {
            find_interruptions(&comparison, &alignment.pairs, run.query)
        };
        Outcome { run, interruptions, is_hopeless }
    }
}

struct Outcome {
    run: Run,
    interruptions: Vec<Interruption>,
    /// Not even the scene is the same.
    is_hopeless: bool,
}

/// Gives the reference's thumbnails in a span, if it has any there.
type Fetch<'a> = &'a mut dyn FnMut(Span) -> Result<Option<Clip>, Status>;

/// The segments of the best run through the seed, each with the run's score. None if there is nothing to compare.
pub fn verify(query: &Clip, seed: &Seed, fetch: Fetch) -> Result<Vec<Run>, Status> {
    if query.times.len() == 1 {
        return verify_picture(query, seed, fetch).map(Vec::from_iter);
    }
    let Some(reference) = fetch(seed.reference)? else { return Ok(Vec::new()) };
    let Some(mut best) = best_run(query, &reference, seed, fetch, true)? else { return Ok(Vec::new()) };
    if !best.is_hopeless
        && best.run.line.speed != 1.0
        && let Some(normal) = best_run(query, &reference, seed, fetch, false)?
        && (best.run.is_stretch_of(&normal.run) || normal.run.score >= 1.5 * best.run.score)
    {
        best = normal;
    }
    Ok(best.run.split_at(&best.interruptions))
}

fn verify_picture(query: &Clip, seed: &Seed, fetch: Fetch) -> Result<Option<Run>, Status> {
    let doubt_seconds = seed.doubt_seconds().max(CONTEXT_SECONDS);
    let Some(reference) = fetch(Span::at(seed.partner).widened(doubt_seconds))? else { return Ok(None) };
    let trial = photo::best_moment(query, &reference, seed.partner, &seed.transforms).and_then(|(time, transform)| {
        let anchor = Anchor { query: seed.anchor, reference: Span::at(time), doubt_seconds, any_speed: true };
        Trial::new(query, query.span(), &reference, transform, &anchor)
    });
    let run = trial.map(|trial| trial.judged(seed.candidate.votes).into_outcome(seed).run);
    Ok(run.map(|run| Run { query: Span::at(query.times[0]), ..run }))
}

fn best_run(
    query: &Clip,
    reference: &Clip,
    seed: &Seed,
    fetch: Fetch,
    any_speed: bool,
) -> Result<Option<Outcome>, Status> {
    let Some(start) = best_start(query, reference, seed, any_speed) else { return Ok(None) };
    if start.is_hopeless() {
        return Ok(Some(start.into_outcome(seed)));
    }
    // Wide enough for twice the speed, which the seed may have been too short or too calm to show.
    let middle = start.trial.middle();
    let fastest = Line::through(middle, start.trial.alignment.line.reference_at(middle), line::FASTEST);
    let reach = Span { start: fastest.reference_at(query.span().start), end: fastest.reference_at(query.span().end) };
    let context =
        if start.judgement.motion < SURE_MOTION { seed.doubt_seconds().max(CONTEXT_SECONDS) } else { CONTEXT_SECONDS };
    let wider = fetch(reach.widened(context))?;
    let followed = wider.as_ref().and_then(|wider| follow(query, wider, &start.trial, context, any_speed));
    Ok(Some(match followed {
        Some(trial) => trial.judged(seed.candidate.votes).into_outcome(seed),
        None => start.into_outcome(seed),
    }))
}

/// The seed under the best of its transforms.
fn best_start<'a>(query: &'a Clip, reference: &'a Clip, seed: &Seed, any_speed: bool) -> Option<Judged<'a>> {
    let likeness = |judged: &Option<Judged>| judged.as_ref().map(|it| it.judgement.likeness());
    let mut best: Option<Judged> = None;
    for (index, &transform) in seed.transforms.iter().enumerate() {
        let is_near = |other: &Transform| other.distance(&transform) < SAME_START;
        if likeness(&best) >= Some(CONVINCING_LIKENESS)
            || best.as_ref().is_some_and(|best| is_near(&best.trial.comparison.transform))
            || seed.transforms[..index].iter().any(is_near)
        {
            continue;
        }
        let judged = try_seed(query, reference, seed, transform, any_speed).map(|it| it.judged(seed.candidate.votes));
        if likeness(&judged) > likeness(&best) {
            best = judged;
        }
    }
    best
}

fn try_seed<'a>(
    query: &'a Clip,
    reference: &'a Clip,
    seed: &Seed,
    transform: Transform,
    any_speed: bool,
) -> Option<Trial<'a>> {
    let anchor =
        Anchor { query: seed.anchor, reference: reference.span(), doubt_seconds: seed.doubt_seconds(), any_speed };
    let first = Trial::new(query, seed.query, reference, transform, &anchor)?;
    if first.alignment.similarity < HOPELESS_SIMILARITY {
        return Some(first);
    }
    let second = Trial::new(query, seed.query, reference, first.refined(&[2, 1, 1, 0]), &anchor);
    second.filter(|it| it.alignment.similarity > first.alignment.similarity).or(Some(first))
}

fn follow<'a>(
    query: &'a Clip,
    reference: &'a Clip,
    start: &Trial,
    doubt_seconds: f64,
    any_speed: bool,
) -> Option<Trial<'a>> {
    let (middle, line, transform) = (start.middle(), start.alignment.line, start.comparison.transform);
    let near = |line: &Line| Anchor {
        query: middle,
        reference: Span::at(line.reference_at(middle)).widened(SEED_ERROR_SECONDS),
        doubt_seconds,
        any_speed,
    };
    let mut trial = Trial::new(query, query.span(), reference, transform, &near(&line))?;
    for _ in 0..MOST_ROUNDS {
        let transform = trial.refined(&[1, 0, 0]);
        if transform.distance(&trial.comparison.transform) < SETTLED {
            break;
        }
        let Some(next) = Trial::new(query, query.span(), reference, transform, &near(&trial.alignment.line)) else {
            break;
        };
        let gain = next.alignment.worth() / trial.alignment.worth();
        trial = if gain > 0.98 { next } else { trial };
        if gain < 1.005 {
            break;
        }
    }
    let anchor = near(&trial.alignment.line);
    Some(trial.steadied(&anchor))
}
