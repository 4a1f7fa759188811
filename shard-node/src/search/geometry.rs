//! Weak geometric consistency (Jégou, Douze and Schmid 2008; with translation, Özkan 2014, section 4.1.1).
//!
//! The papers take the peak of a histogram of turn, zoom and shift. Here the heaviest matches each propose a pose and
//! gather those that agree, which is the same peak without bins for a copy to fall between.

use reeltrace_signature::{Place, Pose};

use super::scan::Match;

const PROPOSALS: usize = 8;
/// A logo and the footage behind it, or two insets, each have their own pose.
const POSES_PER_PAIR: usize = 3;
/// How far matches may differ in turn (64ths of a turn) and in zoom (eighths of an octave).
const TURN_STEPS: i32 = 4;
const ZOOM_STEPS: i32 = 4;
/// A pose is known only roughly, so its error grows with the distance from where it was measured.
const ERROR_PER_DISTANCE: f32 = 0.3;
const POINT_ERROR: f32 = 0.015;
/// Frames that are up to half a second apart differ by what moved.
const MOTION_ERROR: f32 = 0.16;
const KEPT_MATCHES: usize = 24;

/// Matches between two frames that agree on a pose.
#[derive(Clone, Debug)]
pub struct PairVote {
    pub query_ms: u32,
    pub reference_ms: u32,
    pub votes: u32,
    pub mirrored: bool,
    pub pose: Pose,
    /// The middle of the matched points in the reference.
    pub anchor: [f32; 2],
    /// Some of the matches, as query and reference places.
    pub places: Vec<[Place; 2]>,
}

impl PairVote {
    pub fn offset_ms(&self) -> i32 {
        self.reference_ms as i32 - self.query_ms as i32
    }

    pub fn has_pose_of(&self, other: &Self) -> bool {
        let zoom = other.pose.zoom();
        let allowed = zoom * (MOTION_ERROR + ERROR_PER_DISTANCE * distance(self.anchor, other.anchor));
        self.mirrored == other.mirrored
            && distance(self.pose.linear, other.pose.linear) < ERROR_PER_DISTANCE * zoom
            && distance(self.pose.apply(self.anchor), other.pose.apply(self.anchor)) < allowed
    }
}

fn distance(a: [f32; 2], b: [f32; 2]) -> f32 {
    ((a[0] - b[0]).powi(2) + (a[1] - b[1]).powi(2)).sqrt()
}

/// Reports each pose that the matches of one pair of frames agree on.
pub fn vote(
    matches: &mut [Match],
    [query_ms, reference_ms]: [u32; 2],
    mirrored: bool,
    mut report: impl FnMut(PairVote),
) {
    // Most pairs have a few chance matches, of which no two are alike.
    let has_alike = |at: usize| matches[..at].iter().any(|other| turns_and_zooms_alike(other, &matches[at]));
    if matches.len() <= PROPOSALS && !(1..matches.len()).any(has_alike) {
        return;
    }
    matches.sort_unstable_by_key(|it| (!it.weight, it.query, it.reference));
    let mut rest = std::borrow::Cow::Borrowed(&*matches);
    for _ in 0..POSES_PER_PAIR {
        let Some(proposal) = best_proposal(&rest) else { return };
        let (agreeing, others): (Vec<Match>, Vec<Match>) = rest.iter().partition(|it| proposal.agrees(it));
        let distinct = one_for_each_point(agreeing);
        // One match always agrees with itself, so only the others are evidence.
        let votes: u32 = distinct[1..].iter().map(|it| u32::from(it.weight)).sum();
        if votes > 0 {
            let (pose, anchor) = fit(&distinct, proposal.pose.linear);
            let places = distinct.iter().take(KEPT_MATCHES).map(|it| [it.query, it.reference]).collect();
            report(PairVote { query_ms, reference_ms, votes, mirrored, pose, anchor, places });
        }
        rest = others.into();
    }
}

struct Proposal {
    from: Match,
    pose: Pose,
}

fn turns_and_zooms_alike(a: &Match, b: &Match) -> bool {
    let turn = |it: &Match| it.query.angle_step() - it.reference.angle_step();
    let zoom = |it: &Match| it.query.size_step() - it.reference.size_step();
    (turn(a) - turn(b) + TURN_STEPS) & 63 <= 2 * TURN_STEPS && (zoom(a) - zoom(b)).abs() <= ZOOM_STEPS
}

impl Proposal {
    fn new(from: &Match) -> Self {
        let linear = Pose::linear_between(from.reference, from.query);
        Self { from: *from, pose: Pose::through(linear, from.reference.position(), from.query.position()) }
    }

    fn agrees(&self, other: &Match) -> bool {
        turns_and_zooms_alike(&self.from, other) && {
            let at = other.query.position();
            let allowed = POINT_ERROR + ERROR_PER_DISTANCE * distance(at, self.from.query.position());
            distance(self.pose.apply(other.reference.position()), at) < allowed
        }
    }
}

fn best_proposal(matches: &[Match]) -> Option<Proposal> {
    let total: u32 = matches.iter().map(|it| u32::from(it.weight)).sum();
    let mut best: Option<(u32, Proposal)> = None;
    for from in matches.iter().take(PROPOSALS) {
        let is_known = best.as_ref().is_some_and(|(support, best)| 2 * support > total || best.agrees(from));
        if is_known || matches.iter().filter(|it| turns_and_zooms_alike(from, it)).nth(1).is_none() {
            continue;
        }
        let proposal = Proposal::new(from);
        let support = matches.iter().filter(|it| proposal.agrees(it)).map(|it| u32::from(it.weight)).sum();
        if support > best.as_ref().map_or(u32::from(from.weight), |best| best.0) {
            best = Some((support, proposal));
        }
    }
    best.map(|(_, proposal)| proposal)
}

/// Keeps one match for each spot of either picture, so that a repeating pattern or a point with two directions
/// does not vote several times.
fn one_for_each_point(mut matches: Vec<Match>) -> Vec<Match> {
    let mut taken = [[0u128; 128]; 2];
    matches.retain(|it| {
        let spots = [it.query, it.reference].map(|place| place.position().map(|at| ((at + 0.5) * 128.0) as usize));
        let is_new = spots.iter().zip(&taken).all(|([x, y], taken)| taken[*y] >> x & 1 == 0);
        spots.iter().zip(&mut taken).for_each(|([x, y], taken)| taken[*y] |= u128::from(is_new) << x);
        is_new
    });
    matches
}

/// Least squares on the positions, leaning on the proposal's turn and zoom where the points are close together.
fn fit(matches: &[Match], proposed: [f32; 2]) -> (Pose, [f32; 2]) {
    const LEAN: f32 = 0.005;
    let mean = |side: fn(&Match) -> Place| {
        let sum =
            matches.iter().map(|it| side(it).position()).fold([0.0; 2], |sum, at| [sum[0] + at[0], sum[1] + at[1]]);
        sum.map(|sum| sum / matches.len() as f32)
    };
    let (from, to) = (mean(|it| it.reference), mean(|it| it.query));
    let (mut linear, mut spread) = (proposed.map(|value| value * LEAN), LEAN);
    for it in matches {
        let ([x, y], [u, v]) = (it.reference.position(), it.query.position());
        let (x, y, u, v) = (x - from[0], y - from[1], u - to[0], v - to[1]);
        linear = [linear[0] + x * u + y * v, linear[1] + x * v - y * u];
        spread += x * x + y * y;
    }
    (Pose::through(linear.map(|value| value / spread), from, to), from)
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;
    use reeltrace_signature::Point;

    use super::*;
    use crate::segment::FrameNumber;
    use crate::tests::random_point;

    fn votes_of(pairs: impl Iterator<Item = [Point; 2]>) -> Vec<PairVote> {
        let frame = FrameNumber(0);
        let mut matches: Vec<_> =
            pairs.map(|[q, r]| Match { frame, weight: 10, query: Place::new(q), reference: Place::new(r) }).collect();
        let mut votes = Vec::new();
        vote(&mut matches, [0, 0], false, |it| votes.push(it));
        votes
    }

    #[test]
    fn a_planted_pose_is_found_among_twice_as_many_chance_matches() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        for _ in 0..50 {
            let (turn, zoom): (f32, f32) = (rng.random_range(-3.0..3.0), rng.random_range(0.3..0.7));
            let planted = Pose { linear: [zoom * turn.cos(), zoom * turn.sin()], shift: [0.1, -0.05] };
            let votes = votes_of((0..90).map(|at| {
                let reference = random_point(&mut rng);
                let [x, y] = planted.apply([reference.x, reference.y]);
                let copied = Point { x, y, angle: reference.angle + turn, size: reference.size * zoom };
                [if at % 3 == 2 { copied } else { random_point(&mut rng) }, reference]
            }));
            assert!((260..=310).contains(&votes[0].votes), "{}", votes[0].votes);
            assert!(
                distance(votes[0].pose.linear, planted.linear) + distance(votes[0].pose.shift, planted.shift) < 0.03
            );
        }
    }

    #[test]
    fn chance_matches_get_next_to_no_votes() {
        let mut rng = ChaCha8Rng::seed_from_u64(2);
        for _ in 0..50 {
            let votes = votes_of((0..60).map(|_| [random_point(&mut rng), random_point(&mut rng)]));
            assert!(votes.iter().all(|it| it.votes <= 30));
        }
    }
}
