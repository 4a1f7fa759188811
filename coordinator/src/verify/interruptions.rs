//! Finds the seconds inside a run that are not a copy under the run's transform.
//!
//! Alignment passes over short mismatches, over mismatches where the reference has little detail, and over a mild change
//! of framing. So the run is divided into shots at the query's cuts, and each shot is compared with the best one.

use reeltrace_proto::Span;

use super::comparison::Comparison;
use super::edges::get_cut_threshold;
use super::refine::refine;
use super::similarities::{PLAIN_ENERGY, Pair};
use super::{MAX_GAP_SECONDS, SAME_EDIT_DISTANCE, Transform};

/// A cut must exceed the other frame differences within this time and this many frames, so that dropped frames, a low
/// frame rate and flashes are no cuts.
const CUT_CONTEXT_SECONDS: f64 = 0.4;
const CUT_CONTEXT_FRAMES: usize = 2;
/// In a shorter shot, another transform can fit only because a frame is held while the reference's camera moves.
const MIN_EDIT_SECONDS: f64 = 1.5;
/// A shot with a lower mean similarity shows other content than the reference.
const MAX_UNRELATED_SIMILARITY: f32 = 0.15;
/// Normalised energy per pixel from which a thumbnail has content that a copy must show.
const MIN_CONTENT_ENERGY: f32 = 0.1;
/// A frame with this fraction of the energy of the best shot's frames has content, not only an overlay.
const MIN_CONTENT_FRACTION: f32 = 0.7;
/// A side that keeps this many times less of its energy than the other is blanked. Blanked frames can keep a faint
/// residue of the image, and so a similarity far above zero.
const BLANKED_ENERGY_RATIO: f32 = 10.0;
/// Below this fraction of the best shot's similarity, other transforms are tried. One must then reach it.
const MIN_SIMILARITY_FRACTION: f32 = 0.85;

#[derive(Clone, Copy, Debug)]
pub struct Interruption {
    pub query: Span,
    /// The transform under which these seconds are a copy. `None` if they are blanked or replaced.
    pub transform: Option<Transform>,
}

struct Shot<'a> {
    query: Span,
    pairs: &'a [Pair],
    /// `None` if both sides are plain.
    similarity: Option<f32>,
}

/// The interruptions longer than [`MAX_GAP_SECONDS`], in order, of the run with these `pairs` and this `query` range.
pub fn find_interruptions(comparison: &Comparison, pairs: &[Pair], query: Span) -> Vec<Interruption> {
    let shots = split_into_shots(comparison, pairs, query);
    let long_shots = shots.iter().filter(|shot| shot.query.seconds() > MAX_GAP_SECONDS);
    let scored_shots = long_shots.filter_map(|shot| Some((shot.similarity?, shot)));
    let Some((best_similarity, best_shot)) = scored_shots.max_by(|a, b| a.0.total_cmp(&b.0)) else { return Vec::new() };
    let best_energies = compute_energies(comparison, best_shot.pairs);
    let min_similarity = MIN_SIMILARITY_FRACTION * best_similarity;

    let mut interruptions: Vec<Interruption> = Vec::new();
    for shot in &shots {
        let Some(similarity) = shot.similarity.filter(|&similarity| similarity < min_similarity) else { continue };
        let energies = compute_energies(comparison, shot.pairs);
        let [thumbnail_fraction, frame_fraction] = [0, 1].map(|side| energies[side] / best_energies[side]);
        let has_content = energies[0] >= MIN_CONTENT_ENERGY || frame_fraction >= MIN_CONTENT_FRACTION;
        let is_blanked =
            thumbnail_fraction.max(frame_fraction) > BLANKED_ENERGY_RATIO * thumbnail_fraction.min(frame_fraction);
        if has_content && (is_blanked || similarity < MAX_UNRELATED_SIMILARITY) {
            match interruptions.last_mut().filter(|last| last.transform.is_none() && last.query.end == shot.query.start)
            {
                Some(last) => last.query.end = shot.query.end,
                None => interruptions.push(Interruption { query: shot.query, transform: None }),
            }
        } else if shot.query.seconds() >= MIN_EDIT_SECONDS
            && let Some(transform) = find_other_transform(comparison, shot, min_similarity)
        {
            interruptions.push(Interruption { query: shot.query, transform: Some(transform) });
        }
    }
    interruptions.retain(|interruption| interruption.query.seconds() > MAX_GAP_SECONDS);
    interruptions
}

/// The energies of the thumbnail and of the frame.
fn get_energies(comparison: &Comparison, pair: Pair) -> [f32; 2] {
    [comparison.similarities.thumbnail_energies[pair.thumbnail], comparison.similarities.frame_energies[pair.frame]]
}

fn compute_energies(comparison: &Comparison, pairs: &[Pair]) -> [f32; 2] {
    [0, 1].map(|side| pairs.iter().map(|&pair| get_energies(comparison, pair)[side]).sum::<f32>() / pairs.len() as f32)
}

fn compute_similarity(comparison: &Comparison, pairs: &[Pair]) -> Option<f32> {
    let values = pairs.iter().filter_map(|&pair| comparison.similarities.values[comparison.similarities.index(pair)]);
    let count = values.clone().count();
    (count > 0).then(|| values.sum::<f32>() / count as f32)
}

/// A shot ends at a cut in the query, and where either side becomes plain or stops being plain, as in a fade.
fn split_into_shots<'a>(comparison: &Comparison, pairs: &'a [Pair], query: Span) -> Vec<Shot<'a>> {
    let similarities = &comparison.similarities;
    let get_plain_sides = |pair| get_energies(comparison, pair).map(|energy| energy < 2.0 * PLAIN_ENERGY);
    let find_boundary = |&[before, after]: &[Pair; 2]| {
        let middle = similarities.frame_times[before.frame].midpoint(similarities.frame_times[after.frame]);
        find_cut(comparison, before.frame, after.frame)
            .or((get_plain_sides(before) != get_plain_sides(after)).then_some(middle))
    };
    let boundaries = (1..).zip(pairs.array_windows()).filter_map(|(index, two)| Some((index, find_boundary(two)?)));
    let inner_boundaries = boundaries.map(|(index, time)| (index, time.clamp(query.start, query.end)));
    let boundaries: Vec<_> =
        [(0, query.start)].into_iter().chain(inner_boundaries).chain([(pairs.len(), query.end)]).collect();
    let create_shot = |&[(start_index, start), (end_index, end)]: &[(usize, f64); 2]| {
        let pairs = &pairs[start_index..end_index];
        Shot { query: Span { start, end }, pairs, similarity: compute_similarity(comparison, pairs) }
    };
    boundaries.array_windows().map(create_shot).collect()
}

/// The time of the first frame after a cut between these two frames, if there is one.
fn find_cut(comparison: &Comparison, first_frame: usize, last_frame: usize) -> Option<f64> {
    let frame = (first_frame..last_frame).max_by(|&a, &b| comparison.jump(a).total_cmp(&comparison.jump(b)))?;
    let time = comparison.similarities.frame_times[frame + 1];
    let context = comparison.similarities.frames_in(Span::at(time).widened(CUT_CONTEXT_SECONDS));
    let start = context.start.min(frame.saturating_sub(CUT_CONTEXT_FRAMES));
    let end = context.end.max(frame + 2 + CUT_CONTEXT_FRAMES).min(comparison.similarities.frame_times.len());
    let other_jumps = (start..end - 1).filter(|&other| other != frame).map(|other| comparison.jump(other));
    (comparison.jump(frame) > get_cut_threshold(other_jumps.fold(0.0, f32::max))).then_some(time)
}

/// A transform of another edit under which `shot` reaches `min_similarity`. It starts from the run's and from its
/// mirror image, which nearly symmetric footage also resembles.
fn find_other_transform(comparison: &Comparison, shot: &Shot, min_similarity: f32) -> Option<Transform> {
    let compare = |transform| Comparison::new(comparison.query, shot.query, comparison.reference, transform);
    let fit_transform = |initial_transform| {
        let initial = compare(initial_transform)?;
        let renumber = |pair: &Pair| {
            let frame = (comparison.first_frame + pair.frame).checked_sub(initial.first_frame)?;
            (frame < initial.similarities.frame_times.len()).then_some(Pair { frame, ..*pair })
        };
        let pairs = Some(Vec::from_iter(shot.pairs.iter().filter_map(renumber))).filter(|pairs| !pairs.is_empty())?;
        let transform = refine(&initial, &pairs, &[2, 1, 1, 0, 0]);
        (transform.distance(&comparison.transform) > SAME_EDIT_DISTANCE
            && compute_similarity(&compare(transform)?, &pairs)? >= min_similarity)
            .then_some(transform)
    };
    [comparison.transform, Transform::scaling(-1.0, 1.0).after(&comparison.transform)]
        .into_iter()
        .find_map(fit_transform)
}
