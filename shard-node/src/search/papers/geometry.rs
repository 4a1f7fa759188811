//! The thesis's four kinds of weak geometric consistency (section 4.1). Each puts the votes of a pair of frames into
//! one or two histograms, and scores a peak.

use reeltrace_signature::recipe::{Geometry, PAPER_PIXELS, Parts, Switch};
use reeltrace_signature::{Place, Track};

const SHIFT_BIN_PIXELS: f32 = 20.0;
/// The thesis's τ_σ, in square pixels.
const VARIANCE_LIMIT: f32 = 3.0;
/// Along either axis of a histogram.
const STEPS: usize = 64;

/// A vote's place in each of the two histograms.
pub type Bins = [u16; 2];

pub struct Consistency {
    parts: Parts,
    /// The bits of their places in which two points must be equal: the orientation gate of section 4.1.1.
    pub gate: u32,
    /// For each difference in quarter octaves. The thesis's eq. 34 has its inverse, by mistake.
    zooms: [f32; STEPS],
    /// Zero between calls.
    histograms: Box<[[f32; 2]; STEPS * STEPS]>,
}

impl Consistency {
    pub fn new(parts: Parts) -> Self {
        let is_gated = matches!(parts.geometry, Some(Geometry::Scale | Geometry::Translation));
        Self {
            parts,
            gate: Place(0).with_angle_step(if is_gated { 63 } else { 0 }).0,
            zooms: std::array::from_fn(|at| ((at as f32 - (STEPS / 2) as f32) / 4.0).exp2()),
            histograms: Box::new([[0.0; 2]; STEPS * STEPS]),
        }
    }

    /// For points that passed the gate. Nothing if they may not vote.
    #[inline(always)]
    pub fn bins(&self, query: Place, reference: Place) -> Option<Bins> {
        let scale = (query.size_step() / 2 - reference.size_step() / 2 + STEPS as i32 / 2) as usize % STEPS;
        let bin = |scale: usize, shift: f32| {
            (scale * STEPS) as u16 + (shift * (PAPER_PIXELS / SHIFT_BIN_PIXELS)).min((STEPS - 1) as f32) as u16
        };
        match self.parts.geometry {
            None => Some([0; 2]),
            Some(Geometry::Scale) => Some([scale as u16; 2]),
            // Eq. 30 and 31.
            Some(Geometry::Classic) => {
                let turn = query.angle_step() - reference.angle_step();
                let turn = if turn < 0 { turn + self.parts.angle_steps() as i32 } else { turn };
                Some([scale as u16, (turn as usize % STEPS) as u16])
            }
            // Eq. 38 to 45: one histogram for plain copies and one for mirrored ones.
            Some(Geometry::Translation) => {
                let ([x, y], [u, v]) = (query.position(), reference.position().map(|at| at * self.zooms[scale]));
                Some([bin(scale, (x - u).abs() + (y - v).abs()), bin(scale, (x + u).abs() + (y - v).abs())])
            }
            // Eq. 46 to 54. A level is two quarter octaves.
            Some(Geometry::Trajectory) => {
                let (query, reference) = (Track::from(query), Track::from(reference));
                let scale = (STEPS as u32 / 2 + 2 * query.level - 2 * reference.level) as usize;
                let zoom = self.zooms[scale];
                let growth = if self.parts.has(Switch::Printed) { zoom } else { zoom * zoom };
                let apart = (query.spread.powi(2) - growth * reference.spread.powi(2)).abs() * PAPER_PIXELS.powi(2);
                let ([x, y], [u, v]) = (query.position, reference.position);
                (apart < VARIANCE_LIMIT).then(|| [bin(scale, (x + y - zoom * (u + v)).abs()); 2])
            }
        }
    }

    /// The score of one pair of frames.
    #[inline(always)]
    pub fn peak(&mut self, votes: impl ExactSizeIterator<Item = (Bins, f32)> + Clone) -> f32 {
        if votes.len() == 1 || self.parts.geometry.is_none() {
            return votes.map(|(_, weight)| weight).sum();
        }
        for (bins, weight) in votes.clone() {
            (0..2).for_each(|side| self.histograms[usize::from(bins[side]) % (STEPS * STEPS)][side] += weight);
        }
        let mut peaks = [0.0f32; 2];
        for (bins, _) in votes {
            for (side, peak) in peaks.iter_mut().enumerate() {
                *peak = peak.max(std::mem::take(&mut self.histograms[usize::from(bins[side]) % (STEPS * STEPS)][side]));
            }
        }
        // Eq. 32.
        if self.parts.geometry == Some(Geometry::Classic) { peaks[0].min(peaks[1]) } else { peaks[0].max(peaks[1]) }
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;
    use reeltrace_signature::Point;

    use super::*;
    use crate::tests::papers::parts;
    use crate::tests::random_point;

    fn peak(recipe: &str, pairs: &[[Place; 2]]) -> f32 {
        let mut consistency = Consistency::new(parts(recipe));
        let gated = pairs.iter().filter(|[query, reference]| (query.0 ^ reference.0) & consistency.gate == 0);
        let votes: Vec<_> =
            gated.filter_map(|&[query, reference]| Some((consistency.bins(query, reference)?, 1.0))).collect();
        let peak = consistency.peak(votes.iter().copied());
        assert_eq!(consistency.peak(votes.into_iter()), peak, "the histograms were not cleared");
        peak
    }

    /// 40 points at half their size, shifted and turned by some steps, among 80 pairs that match by chance.
    fn planted(mirror: f32, turn: u32, keeps_position: bool) -> Vec<[Place; 2]> {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let pair = |at: usize| {
            let (reference, other, angle) = (random_point(&mut rng), random_point(&mut rng), rng.random_range(0..45));
            let [x, y] = [mirror * reference.x / 2.0 + 0.1, reference.y / 2.0 - 0.1];
            let moved = if keeps_position { Point { x, y, ..other } } else { other };
            let query = match at % 3 {
                0 => Place::new(Point { size: reference.size / 2.0, ..moved }).with_angle_step((angle + turn) % 45),
                _ => Place::new(other).with_angle_step(rng.random_range(0..45)),
            };
            [query, Place::new(reference).with_angle_step(angle)]
        };
        (0..120).map(pair).collect()
    }

    #[test]
    fn each_kind_finds_the_copies_that_it_allows_and_no_others() {
        for (geometry, mirror, turn, keeps_position, is_found) in [
            ("wgc", 1.0, 7, false, true),
            ("swgc", 1.0, 0, false, true),
            ("swgc", 1.0, 7, true, false),
            ("twgc", 1.0, 0, true, true),
            ("twgc", -1.0, 0, true, true),
            ("twgc", 1.0, 0, false, false),
        ] {
            let peak = peak(&format!("sift+bow+{geometry}"), &planted(mirror, turn, keeps_position));
            assert!(if is_found { (40.0..48.0).contains(&peak) } else { peak < 10.0 }, "{geometry}: {peak}");
        }
    }

    #[test]
    fn trajectories_must_agree_in_their_spread_and_their_shift() {
        let mut rng = ChaCha8Rng::seed_from_u64(2);
        let mut doubled = |spread: f32| {
            let pair = |_| {
                let reference =
                    Track { position: [(); 2].map(|()| rng.random_range(-0.2..0.2)), spread: 0.01, level: 1 };
                [Track { position: reference.position.map(|at| 2.0 * at + 0.04), spread, level: 3 }, reference]
                    .map(Place::from)
            };
            (0..30).map(pair).collect::<Vec<_>>()
        };
        assert_eq!(peak("hog+bow+stwgc", &doubled(0.02)), 30.0);
        assert_eq!(peak("hog+bow+stwgc", &doubled(0.0141)), 0.0);
        assert_eq!(peak("hog+bow+stwgc+printed", &doubled(0.0141)), 30.0);
        assert_eq!(peak("hog+bow", &doubled(0.0)), 30.0);
    }
}
