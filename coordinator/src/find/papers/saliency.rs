//! Ren's salient words (section 3.1) and frame filtering (section 3). The paper gives none of the values here.

use std::collections::BTreeMap;

use reeltrace_proto::DescribedFrame;
use reeltrace_signature::recipe::{Parts, Switch, WHOLE_SHARE};

pub const MOST_WORDS: usize = 1 << 16;
pub const MOST_FRAMES: usize = 256;
/// A stable point is the highest within this many frames on each side.
const WINDOW: usize = 2;
/// The least δ_t of eq. 2, as a share of a frame's points.
const LEAST_BEND: f32 = 0.02;
const FEWEST_STABLE_POINTS: usize = 1;

/// Returns a weight of 1 for each salient word, and drops the frames without one. If no word is salient, all count.
pub fn select(recipe: Parts, frames: &mut Vec<DescribedFrame>) -> Vec<f32> {
    let mut trajectories: BTreeMap<u32, Vec<f32>> = BTreeMap::new();
    for (at, frame) in frames.iter().enumerate() {
        for (word, code, _) in frame.points() {
            let trajectory = trajectories.entry(word).or_insert_with(|| vec![0.0; frames.len()]);
            trajectory[at] = f32::from(recipe.read_code(code).share) / WHOLE_SHARE;
        }
    }
    let (mut weights, mut is_kept) = (Vec::new(), vec![recipe.has(Switch::Unfiltered); frames.len()]);
    for (word, trajectory) in trajectories {
        let stable = stable_points(&trajectory);
        if stable.len() >= FEWEST_STABLE_POINTS {
            weights.resize(word as usize, 0.0);
            weights.push(1.0);
            for (at, is_kept) in is_kept.iter_mut().enumerate() {
                let is_near = || stable.iter().any(|point| point.abs_diff(at) <= WINDOW);
                *is_kept |= if recipe.has(Switch::Strict) { is_near() } else { trajectory[at] > 0.0 };
            }
        }
    }
    let mut is_kept = is_kept.into_iter();
    frames.retain(|_| is_kept.next() == Some(true) || weights.is_empty());
    weights
}

/// Definition 1 and eq. 2: where the word has just risen to a sharp enough peak.
fn stable_points(trajectory: &[f32]) -> Vec<usize> {
    let is_stable = |&at: &usize| {
        let [before, here, after] = [at - 1, at, at + 1].map(|at| trajectory[at]);
        let mut near = trajectory.iter().take(at + WINDOW + 1).skip(at.saturating_sub(WINDOW));
        here > before && near.all(|&other| other <= here) && (after + before - 2.0 * here).abs() >= LEAST_BEND
    };
    (1..trajectory.len().saturating_sub(1)).filter(is_stable).collect()
}

#[cfg(test)]
pub mod tests {
    use reeltrace_proto::Points;
    use reeltrace_signature::Recipe;
    use reeltrace_signature::recipe::Code;

    use super::*;

    pub fn recipe(text: &str) -> Parts {
        let Ok(Recipe::Paper(parts)) = text.parse() else { panic!("{text}") };
        parts
    }

    /// The weights, and the seconds that are left, for these words' percentages over time.
    fn select_of(text: &str, trajectories: &[[u16; 8]]) -> (Vec<f32>, Vec<u32>) {
        let frame = |second: usize| {
            let mut points = Points::default();
            for (word, percent) in (0..).zip(trajectories.iter().map(|it| it[second])).filter(|it| it.1 > 0) {
                points.push(word, &recipe(text).write_code(Code { share: 655 * percent, group: 0, residual: &[] }), 0);
            }
            points.at(1000 * second as u32)
        };
        let mut frames = (0..8).map(frame).collect();
        (select(recipe(text), &mut frames), frames.iter().map(|frame| frame.time_ms / 1000).collect())
    }

    #[test]
    fn only_a_word_that_peaks_is_salient_and_frames_are_filtered_by_it() {
        let (flat, rising, peaking) = ([9; 8], [1, 3, 5, 7, 9, 11, 13, 15], [0, 20, 2, 2, 0, 0, 0, 2]);
        let (words, weights) = ([flat, rising, peaking], vec![0.0, 0.0, 1.0]);
        assert_eq!(select_of("saliency", &words), (weights.clone(), vec![1, 2, 3, 7]));
        assert_eq!(select_of("saliency+strict", &words), (weights.clone(), vec![0, 1, 2, 3]));
        assert_eq!(select_of("saliency+unfiltered", &words), (weights, (0..8).collect()));
        assert_eq!(select_of("saliency", &[flat, rising]), (vec![], (0..8).collect()));
    }
}
