//! Measures which of two videos with the same content has lost detail.
//!
//! Quantization removes part of the signal, so in a frequency band a re-encoding has less energy than its source, by
//! about the energy of their difference. Sharpening and added noise also give one video more energy. Sharpening is
//! recognised by a difference that is proportional to the signal, and noise by a difference that is as strong in flat
//! regions as in textured ones.

use std::ops::{AddAssign, RangeBounds};

use reeltrace_signature::Picture;

use super::plane::{Plane, average_blocks, blur_plane, compute_quantile, square_differences, to_plane};
use super::{Check, require};

/// Odd, so that it does not lock onto one frame type of a group of pictures.
const FRAME_STRIDE: u64 = 3;
/// Measured frames in a segment. The reference must not be clearly worse in any segment.
const SEGMENT_LENGTH: u64 = 4;
/// The reference must not fall below this advantage in the medium band of any segment.
const MIN_SEGMENT_ADVANTAGE: f64 = -0.5;
/// Added noise gives an advantage of at most 1, so one above this is attenuation of the signal.
const MIN_ATTENUATION_ADVANTAGE: f64 = 2.0;
/// Upper limit on the fraction of the error that amplifying the candidate would remove.
const MAX_FILTERED_FRACTION: f64 = 0.04;
/// A bicubic scaler attenuates the medium band by about 2% more than the Lanczos filter of this comparison.
const MAX_SCALER_ATTENUATION: f64 = 0.03;
/// Regions are ranked by texture. The flattest tenth is left out, because black borders hold no noise.
const FLAT_QUANTILES: [f32; 2] = [0.1, 0.4];
const TEXTURED_QUANTILE: f32 = 0.8;
/// Error energy over signal energy in the medium band: the most that a re-encoding has when it is larger than its
/// source, and the most that is too weak to be visible noise.
const FAITHFUL_ERROR_RATIO: f64 = 0.015;
const INVISIBLE_ERROR_RATIO: f64 = 0.002;

/// Measurements that show the candidate to be a later generation than the reference.
struct LossPattern {
    /// Lower limits on [`BandEnergy::get_advantage`] in the fine band, the medium band and its textured regions.
    min_advantages: [f64; 3],
    /// Upper limit on the error in flat regions over the error in textured regions.
    max_flat_error_ratio: f64,
}

/// The usual loss. Blocking and ringing give the candidate back much of its energy in the fine band.
const MEDIUM_BAND_LOSS: LossPattern = LossPattern { min_advantages: [0.0, 0.4, 0.65], max_flat_error_ratio: 0.6 };
/// An upscaled reference is recognised only by its fine band.
const SCALED_LOSS: LossPattern = LossPattern { min_advantages: [0.33, 0.4, 0.65], max_flat_error_ratio: 0.6 };
/// At hard edges, encoders keep the energy of the medium band. Added noise is similar, so its limit is lower.
const FINE_BAND_LOSS: LossPattern = LossPattern { min_advantages: [0.4, 0.0, -0.05], max_flat_error_ratio: 0.35 };
/// In soft footage, the fine band of both files is mostly coding noise, and says little.
const SOFT_FOOTAGE_LOSS: LossPattern = LossPattern { min_advantages: [-0.6, 0.3, 0.4], max_flat_error_ratio: 0.35 };
/// Error energy over signal energy in the fine band, above which footage is soft.
const SOFT_FOOTAGE_ERROR_RATIO: f64 = 0.5;
/// A reference with fewer bytes is more often the copy, so it needs stronger evidence.
const LARGER_COPY_LOSS: LossPattern =
    LossPattern { min_advantages: [0.25, 0.4, MIN_ATTENUATION_ADVANTAGE], max_flat_error_ratio: f64::INFINITY };

#[derive(Clone, Copy, Default)]
struct BandEnergy {
    candidate: f64,
    reference: f64,
    error: f64,
}

impl AddAssign for BandEnergy {
    fn add_assign(&mut self, other: Self) {
        self.candidate += other.candidate;
        self.reference += other.reference;
        self.error += other.error;
    }
}

impl BandEnergy {
    /// 1 if the reference is the candidate plus uncorrelated detail, -1 the other way round, and 0 if the two have
    /// independent errors of equal size.
    fn get_advantage(&self) -> f64 {
        (self.reference - self.candidate) / self.error
    }

    /// The least-squares gain from the candidate to the reference, minus 1. Quantization alone gives about 0.
    fn get_attenuation(&self) -> f64 {
        ((self.reference - self.candidate - self.error) / (2.0 * self.candidate)).max(0.0)
    }

    fn is_faithful(&self) -> bool {
        self.error <= FAITHFUL_ERROR_RATIO * self.reference
    }
}

#[derive(Default)]
pub struct DetailMeter {
    pair_count: u64,
    /// The top two octaves of luma.
    fine: BandEnergy,
    medium: BandEnergy,
    /// The medium band in the most textured regions.
    textured: BandEnergy,
    /// The medium band in the current segment.
    segment: BandEnergy,
    has_better_segment: bool,
    /// Error energy of the fine band.
    flat_error: f64,
    textured_error: f64,
}

impl DetailMeter {
    /// The luma planes of the candidate and the reference have the same size.
    pub fn add_pair(&mut self, luma_planes: [&Picture; 2]) {
        self.pair_count += 1;
        if self.pair_count % FRAME_STRIDE != 1 {
            return;
        }
        let [(candidate_fine, candidate_medium), (reference_fine, reference_medium)] = luma_planes.map(split_bands);
        let fine = BlockEnergies::measure::<8>(&candidate_fine, &reference_fine);
        let medium = BlockEnergies::measure::<4>(&candidate_medium, &reference_medium);
        let texture = &medium.candidate + &medium.reference;
        let mut ranked: Vec<f32> = texture.iter().copied().collect();
        let [flat_start, flat_end] = FLAT_QUANTILES.map(|fraction| compute_quantile(&mut ranked, fraction));
        let textured_range = compute_quantile(&mut ranked, TEXTURED_QUANTILE)..;

        self.fine += fine.average(&texture, ..);
        self.medium += medium.average(&texture, ..);
        self.textured += medium.average(&texture, textured_range.clone());
        self.flat_error += fine.average(&texture, flat_start..=flat_end).error;
        self.textured_error += fine.average(&texture, textured_range).error;
        self.segment += medium.average(&texture, ..);
        if self.pair_count.div_ceil(FRAME_STRIDE).is_multiple_of(SEGMENT_LENGTH) {
            let segment = std::mem::take(&mut self.segment);
            self.has_better_segment |= !segment.is_faithful() && segment.get_advantage() < MIN_SEGMENT_ADVANTAGE;
        }
    }

    /// Objects unless the candidate is the reference with coding loss. `size_ratio` is the reference's bytes over the
    /// candidate's, and `is_scaled` says that the candidate has fewer pixels.
    pub fn check_coding_loss(&self, size_ratio: f64, is_scaled: bool) -> Check {
        let advantages = [self.fine, self.medium, self.textured].map(|band| band.get_advantage());
        require(advantages[..2].iter().any(|advantage| *advantage >= 0.0), || {
            "it has more detail or more noise".into()
        })?;
        let is_reference_smaller = size_ratio < 1.0;
        let patterns: &[LossPattern] = match (is_reference_smaller, is_scaled) {
            (true, _) => &[LARGER_COPY_LOSS],
            (false, true) => &[SCALED_LOSS, FINE_BAND_LOSS],
            (false, false) if self.fine.error > SOFT_FOOTAGE_ERROR_RATIO * self.fine.reference => {
                &[MEDIUM_BAND_LOSS, FINE_BAND_LOSS, SOFT_FOOTAGE_LOSS]
            }
            (false, false) => &[MEDIUM_BAND_LOSS, FINE_BAND_LOSS],
        };
        let is_match =
            |pattern: &&LossPattern| advantages.iter().zip(pattern.min_advantages).all(|(actual, min)| *actual >= min);
        let pattern =
            patterns.iter().find(is_match).ok_or("the other file has more noise, or not clearly more detail")?;
        require(!self.has_better_segment, || "it has more detail in a part of the video".into())?;

        let attenuation = self.medium.get_attenuation();
        let is_unfiltered = attenuation.powi(2) * self.medium.candidate <= MAX_FILTERED_FRACTION * self.medium.error
            || (is_scaled && attenuation <= MAX_SCALER_ATTENUATION);
        require(is_unfiltered, || "it is blurred, or the other file is sharpened".into())?;

        require(!is_reference_smaller || self.medium.is_faithful(), || {
            "it has less detail but a higher bitrate, so it may be the original".into()
        })?;
        let is_noise_excluded = self.textured.get_advantage() >= MIN_ATTENUATION_ADVANTAGE
            && self.medium.error <= INVISIBLE_ERROR_RATIO * self.medium.reference;
        require(is_noise_excluded || self.flat_error / self.textured_error <= pattern.max_flat_error_ratio, || {
            "it has less grain, which may be noise that was added to the other file".into()
        })
    }
}

/// The mean squares of each block of one band.
struct BlockEnergies {
    candidate: Plane,
    reference: Plane,
    error: Plane,
}

impl BlockEnergies {
    fn measure<const SIDE: usize>(candidate: &Plane, reference: &Plane) -> Self {
        let [candidate, reference, error] =
            [candidate.pow2(), reference.pow2(), square_differences(candidate, reference)]
                .map(|squares| average_blocks::<SIDE>(&squares));
        Self { candidate, reference, error }
    }

    /// Over the blocks whose `texture` is in `range`.
    fn average(&self, texture: &Plane, range: impl RangeBounds<f32>) -> BandEnergy {
        let block_count = texture.iter().filter(|value| range.contains(value)).count().max(1) as f64;
        let [candidate, reference, error] = [&self.candidate, &self.reference, &self.error].map(|energies| {
            let selected = energies.iter().zip(texture).filter(|(_, value)| range.contains(value));
            selected.map(|(energy, _)| f64::from(*energy)).sum::<f64>() / block_count
        });
        BandEnergy { candidate, reference, error }
    }
}

/// The first two levels of a Laplacian pyramid.
fn split_bands(luma: &Picture) -> (Plane, Plane) {
    let full = to_plane(luma);
    let blurred = blur_plane(&full);
    let half = average_blocks::<2>(&blurred);
    let blurred_half = blur_plane(&half);
    (full - blurred, half - blurred_half)
}
