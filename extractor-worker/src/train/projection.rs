//! Learns the projection from 128 to 64 dimensions: principal components, half whitened, randomly turned.
//!
//! The part of a descriptor that mirroring keeps and the part that it negates are treated separately, and give the
//! first and the second half of the vector.

use nalgebra::{DMatrix, DVector};
use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use reeltrace_signature::{DESCRIPTOR_LENGTH, DIMENSIONS, Projection};

use crate::sift::{Descriptor, mirrored_index};

const PAIRS: usize = DESCRIPTOR_LENGTH / 2;
const HALF: usize = DIMENSIONS / 2;
/// The standard deviation of a projected value. Signed bytes hold four times this.
const SPREAD: f64 = 32.0;

pub fn fit(descriptors: &[Descriptor], rng: &mut ChaCha8Rng) -> Projection {
    let halves = [1.0, -1.0].map(|sign| (sign, fit_half(descriptors, sign, rng)));
    let variance = halves.iter().map(|(_, half)| half.variance).sum::<f64>() / DIMENSIONS as f64;
    let scale = SPREAD / variance.sqrt() * f64::from(Projection::DIVISOR);
    let mut projection = Projection { matrix: Box::new([[0; DIMENSIONS]; DESCRIPTOR_LENGTH]), offset: [0; DIMENSIONS] };
    for (first, (sign, half)) in [0, HALF].into_iter().zip(halves) {
        let matrix = (half.matrix * scale).map(f64::round);
        for (column, weights) in (first..).zip(matrix.column_iter()) {
            for (pair, &weight) in weights.iter().enumerate() {
                projection.matrix[pair][column] = weight as i16;
                projection.matrix[mirrored_index(pair)][column] = (sign * weight) as i16;
            }
            projection.offset[column] = weights.dot(&half.mean).round() as i32;
        }
    }
    projection
}

struct Half {
    matrix: DMatrix<f64>,
    mean: DVector<f64>,
    /// Summed over the projected dimensions.
    variance: f64,
}

fn fit_half(descriptors: &[Descriptor], sign: f64, rng: &mut ChaCha8Rng) -> Half {
    let mut samples = DMatrix::from_fn(PAIRS, descriptors.len(), |pair, at| {
        f64::from(descriptors[at][pair]) + sign * f64::from(descriptors[at][mirrored_index(pair)])
    });
    // With every mirror image counted in, the negated part averages to zero.
    let mean = if sign > 0.0 { samples.column_mean() } else { DVector::zeros(PAIRS) };
    samples.column_iter_mut().for_each(|mut sample| sample -= &mean);
    let principal = (&samples * samples.transpose() / descriptors.len() as f64).svd(true, false);
    let variances = principal.singular_values.rows(0, HALF).map(|variance| variance.max(1.0));
    let whitening = DMatrix::from_diagonal(&variances.map(|variance| variance.powf(-0.25)));
    // The turn spreads the variance evenly, so that every bit of a code says as much.
    let turn = DMatrix::from_fn(HALF, HALF, |_, _| rng.random_range(-1.0..1.0)).qr().q();
    let axes = principal.u.expect("asked for");
    Half { matrix: axes.columns(0, HALF) * whitening * turn, mean, variance: variances.map(f64::sqrt).sum() }
}
