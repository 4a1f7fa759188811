//! First guesses at a candidate's transform, from its matched points.

use nalgebra::{Matrix3, Matrix3x2, Vector2, Vector3};
use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;
use reeltrace_proto::{FramePair, ScoreVector};
use reeltrace_signature::{Place, Pose};

use super::{Clip, Transform};

const RANSAC_ROUNDS: usize = 48;
/// A match that is off by this share of the reference's long side counts half.
const TOLERANCE: f32 = 0.012;
/// How hard an affine fit is pulled toward a plain turn and zoom, which matters when the points lie in a line.
const STIFFNESS: f32 = 0.01;
/// The same framing is tried if the fit is this near it.
const NEAR_SAME_FRAMING: f32 = 0.3;
const SAME_ZOOM: f32 = 0.15;

#[derive(Clone, Copy)]
struct Match {
    query: Place,
    reference: Place,
}

impl Transform {
    /// The likeliest first. `pairs` are some of the candidate's, strongest first.
    pub fn proposals(candidate: &ScoreVector, pairs: &[&FramePair], query: &Clip) -> Vec<Self> {
        let own = Some(matches(pairs.iter().copied()))
            .filter(|own| !own.is_empty())
            .unwrap_or_else(|| matches(&candidate.pairs));
        let all = fit(&own);
        // In fast motion only frames of almost the same moment agree on the transform, and those match best.
        let strongest = fit(&matches(pairs.first().copied()));
        // The points may all sit on one moving thing. Most copies fill the picture, as the reference does, or are centred.
        let framed = all.and_then(|all| {
            let zooms = [1.0, query.shape()[0], 1.0 / query.shape()[0].min(query.shape()[1])];
            let filling = zooms
                .map(|zoom| Self::scaling(zoom, zoom))
                .into_iter()
                .find(|it| (it.linear() - all.linear()).norm() < SAME_ZOOM * it.zoom());
            Some(filling.unwrap_or(all.shifted_to([0.0; 2]))).filter(|it| all.distance(it) < NEAR_SAME_FRAMING)
        });
        // In a pan each pair of frames is off to one side or the other, by how far apart their moments are.
        let between = all.map(|all| {
            let errors = own
                .iter()
                .map(|it| Vector2::from(it.query.position()) - Vector2::from(all.apply(it.reference.position())));
            all.shifted_to(
                (Vector2::from(all.apply([0.0; 2])) + errors.sum::<Vector2<f32>>() / own.len() as f32).into(),
            )
        });
        let mirror = Self::scaling(if candidate.mirrored { -1.0 } else { 1.0 }, 1.0);
        [all, framed, between, strongest]
            .into_iter()
            .flatten()
            .map(|it| mirror.after(&it))
            .filter(Self::is_plausible)
            .collect()
    }

    /// An affine transform, moved so that it puts the reference's centre here.
    pub(super) fn shifted_to(mut self, [x, y]: [f32; 2]) -> Self {
        (self.0.m13, self.0.m23) = (x, y);
        self
    }
}

fn matches<'a>(pairs: impl IntoIterator<Item = &'a FramePair>) -> Vec<Match> {
    let places = pairs.into_iter().flat_map(|pair| pair.query_places.iter().zip(&pair.reference_places));
    places.map(|(&query, &reference)| Match { query: Place(query), reference: Place(reference) }).collect()
}

/// RANSAC for a turn, zoom and shift, then reweighted least squares for an affine transform near it.
fn fit(matches: &[Match]) -> Option<Transform> {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let support = |transform: &Transform| weights(transform, matches).sum::<f32>();
    let guesses =
        (0..RANSAC_ROUNDS).filter_map(|_| Some(through(matches.choose(&mut rng)?, matches.choose(&mut rng)?)));
    let (_, guess) = guesses.map(|guess| (support(&guess), guess)).max_by(|a, b| a.0.total_cmp(&b.0))?;
    let mut transform = guess;
    for _ in 0..4 {
        let mut normal = Matrix3::from_diagonal(&Vector3::new(STIFFNESS, STIFFNESS, 1e-6));
        let mut right: Matrix3x2<f32> = normal * guess.0.fixed_rows::<2>(0).transpose();
        for (it, weight) in matches.iter().zip(weights(&transform, matches)) {
            let from = Vector2::from(it.reference.position()).push(1.0);
            normal += weight * from * from.transpose();
            right += weight * from * Vector2::from(it.query.position()).transpose();
        }
        transform.0.fixed_rows_mut::<2>(0).copy_from(&(normal.try_inverse()? * right).transpose());
    }
    Some(transform)
}

fn weights(transform: &Transform, matches: &[Match]) -> impl Iterator<Item = f32> {
    let tolerance = TOLERANCE * transform.zoom().max(0.5);
    matches.iter().map(move |it| {
        let error = Vector2::from(transform.apply(it.reference.position())) - Vector2::from(it.query.position());
        (1.0 + 0.41 * error.norm_squared() / tolerance.powi(2)).powi(-2)
    })
}

/// The turn and zoom come from the two positions, or from the first match's own if the two are close.
fn through(a: &Match, b: &Match) -> Transform {
    let from = Vector2::from(b.reference.position()) - Vector2::from(a.reference.position());
    let to = Vector2::from(b.query.position()) - Vector2::from(a.query.position());
    let linear = if from.norm() > 0.05 && to.norm() > 0.015 {
        [from.dot(&to), from.perp(&to)].map(|value| value / from.norm_squared())
    } else {
        Pose::linear_between(a.reference, a.query)
    };
    let Pose { linear: [cos, sin], shift: [x, y] } = Pose::through(linear, a.reference.position(), a.query.position());
    Transform(Matrix3::new(cos, -sin, x, sin, cos, y, 0.0, 0.0, 1.0))
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use reeltrace_signature::Point;

    use super::*;

    #[test]
    fn a_planted_stretch_and_turn_is_found_among_as_many_wrong_matches() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let planted = Transform(Matrix3::new(0.8, -0.15, 0.05, 0.12, 0.7, -0.02, 0.0, 0.0, 1.0));
        let place = |[x, y]: [f32; 2]| Place::new(Point { x, y, angle: 0.0, size: 0.01 });
        let mut anywhere = || [(); 2].map(|()| rng.random_range(-0.4..0.4));
        let matches: Vec<Match> = (0..100)
            .map(|at| {
                let from = anywhere();
                Match {
                    query: place(if at % 2 == 0 { planted.apply(from) } else { anywhere() }),
                    reference: place(from),
                }
            })
            .collect();
        assert!(fit(&matches).unwrap().distance(&planted) < 0.005);
        assert!(fit(&[]).is_none());
    }
}
