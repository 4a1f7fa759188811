//! Takes out the shake of a camera that filmed a screen, or of an editor's "handheld" effect.

use nalgebra::DVector;

use super::comparison::Comparison;
use super::line::Alignment;
use super::pixels::{LANES, Lanes, MAX_SHIFT, Shifts, box_sum, dots, shift_step, shifted};
use super::similarities::Pair;

/// Shifts also fit noise a little, so they are used only if they raise the run's similarity by this much.
const WORTHWHILE: f32 = 0.06;
/// Above this similarity there is no shake worth looking for.
const STEADY: f32 = 0.85;
const BLURS: [usize; 5] = [2, 1, 1, 0, 0];

/// Returns whether the frames shook, and were moved.
pub fn steady(comparison: &mut Comparison, alignment: &Alignment) -> bool {
    if alignment.similarity > STEADY {
        return false;
    }
    let sample: Vec<Pair> = alignment.pairs.iter().copied().step_by(alignment.pairs.len().div_ceil(LANES)).collect();
    let gain = measure(comparison, &sample).1[..sample.len()].iter().sum::<f32>() / sample.len() as f32;
    if gain < WORTHWHILE {
        return false;
    }
    // Along the whole line, because the shake may be what ended the run.
    let similarities = &comparison.similarities;
    let pairs: Vec<Pair> = similarities.pairs(&alignment.line, 0..similarities.thumbnail_times.len()).collect();
    let shifts: Vec<[f32; 2]> = pairs.chunks(LANES).flat_map(|pairs| measure(comparison, pairs).0).collect();
    let times: Vec<f64> = pairs.iter().map(|pair| similarities.frame_times[pair.frame]).collect();
    // A shake comes back. A drift would only hide that the line has the wrong speed for a pan.
    let run = &alignment.pairs;
    let inside = pairs.partition_point(|it| it.thumbnail < run[0].thumbnail)
        ..pairs.partition_point(|it| it.thumbnail <= run[run.len() - 1].thumbnail);
    if is_drift(&times[inside.clone()], &shifts[inside]) {
        return false;
    }
    comparison.shift_frames(|time| {
        let after = times.partition_point(|&it| it < time).min(times.len() - 1);
        let before = after.saturating_sub(1);
        let share = ((time - times[before]) / (times[after] - times[before]).max(0.001)).clamp(0.0, 1.0) as f32;
        [0, 1].map(|axis| shifts[before][axis] * (1.0 - share) + shifts[after][axis] * share)
    });
    true
}

/// Whether a straight line through time explains nearly all of the shifts.
fn is_drift(times: &[f64], shifts: &[[f32; 2]]) -> bool {
    let centred = |values: Vec<f64>| {
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        DVector::from_vec(values).add_scalar(-mean)
    };
    let times = centred(times.to_vec()).normalize();
    let axes = [0, 1].map(|axis| centred(shifts.iter().map(|shift| shift[axis].into()).collect()));
    axes.iter().map(|it| it.dot(&times).powi(2)).sum::<f64>()
        > 0.75 * axes.iter().map(DVector::norm_squared).sum::<f64>()
}

/// Each pair's best shift, and what it adds to the pair's similarity.
fn measure(comparison: &Comparison, pairs: &[Pair]) -> (Shifts, Lanes) {
    let (level, mask) = (reeltrace_simd::best(), &comparison.overlay.mask);
    let [thumbnails, frames] = comparison.stacks_of(pairs);
    let mut shifts = [[0.0; 2]; LANES];
    let mut moved = frames.clone();
    for blur in BLURS {
        let steps = shift_step(
            level,
            &box_sum(level, &thumbnails, mask.size, blur),
            &box_sum(level, &moved, mask.size, blur),
            mask,
        );
        for (shift, step) in shifts.as_flattened_mut().iter_mut().zip(steps.as_flattened()) {
            *shift = (*shift + step).clamp(-(MAX_SHIFT as f32) + 0.5, MAX_SHIFT as f32 - 0.5);
        }
        moved = shifted(level, &frames, mask, &shifts);
    }
    let cosines = |frames: &[Lanes]| -> Lanes {
        let [products, own, other] =
            [(&thumbnails[..], frames), (frames, frames), (&thumbnails, &thumbnails)].map(|(a, b)| dots(level, a, b));
        std::array::from_fn(|lane| products[lane] / (own[lane] * other[lane] + 1.0).sqrt())
    };
    let (before, after) = (cosines(&frames), cosines(&moved));
    (shifts, std::array::from_fn(|lane| after[lane] - before[lane]))
}
