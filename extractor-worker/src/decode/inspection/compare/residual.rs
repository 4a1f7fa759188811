//! Tells coding error from a change of content, in the residual between two aligned frames.
//!
//! An encoder spreads its error over the textured and moving parts of a picture, and the error changes from frame to
//! frame. An edit is an outlier among the blocks of one frame, an outlier in the mean residual of consecutive frames, or
//! a shift of tone or colour in the whole frame. Errors are root mean squares, in 8-bit levels.

use ndarray::Zip;

use super::alignment::PreparedFrame;
use super::plane::{Plane, average_blocks, average_neighbours, compute_mean, compute_quantile};
use super::{Check, require};

/// In samples at half resolution. Errors are averaged over overlapping regions of 2 x 2 blocks, or 16 x 16 pixels.
pub const BLOCK_SIDE: usize = 4;
/// The typical error is this quantile of the errors of textured regions.
const TYPICAL_ERROR_QUANTILE: f32 = 0.9;
const MIN_TEXTURE_VARIANCE: f32 = 9.0;
const MIN_TEXTURED_REGION_COUNT: usize = 64;
/// A region that moves in both videos may err by this fraction of its change since the previous frame.
const MOTION_TOLERANCE: f32 = 0.25;
const WINDOW_FRAME_COUNT: u32 = 24;

/// A region may err by `floor + factor * typical error`, and never by more than `ceiling`.
struct Tolerance {
    floor: f32,
    factor: f32,
    ceiling: f32,
}

const FRAME_TOLERANCE: Tolerance = Tolerance { floor: 7.0, factor: 4.0, ceiling: 45.0 };
const WINDOW_TOLERANCE: Tolerance = Tolerance { floor: 2.7, factor: 2.3, ceiling: 20.0 };
/// Multipliers for Y, U and V. Scalers disagree on where chroma samples lie, which adds error at colour edges.
const CHANNEL_TOLERANCES: [f32; 3] = [1.0, 1.4, 1.4];
/// Limits on the part of the residual that is a linear function of Y, U or V.
const MAX_FRAME_COLOUR_SHIFT: f32 = 4.0;
const MAX_WINDOW_COLOUR_SHIFT: f32 = 1.5;

/// A residual, with what is known about each block from both videos.
#[derive(Clone)]
struct Residual {
    /// Candidate minus reference, for Y, U and V.
    differences: [Plane; 3],
    /// The mean of each block of Y, U and V in the reference.
    block_colours: [Plane; 3],
    /// For each region, the lower of the two videos' variances.
    texture: Plane,
    /// For each region, the lower of the two videos' squared changes since the previous frame.
    motion: Plane,
}

impl Residual {
    fn get_planes_mut(&mut self) -> impl Iterator<Item = &mut Plane> {
        self.differences.iter_mut().chain(&mut self.block_colours).chain([&mut self.texture, &mut self.motion])
    }

    /// The highest ratio of a region's error to its tolerance, for the plane with index `channel`.
    fn measure_outliers(&self, channel: usize, tolerance: &Tolerance, motion_tolerance: f32) -> f32 {
        let errors = average_neighbours(&average_blocks::<BLOCK_SIDE>(&self.differences[channel].pow2())).sqrt();
        let textured = errors.iter().zip(&self.texture).filter(|(_, variance)| **variance >= MIN_TEXTURE_VARIANCE);
        let mut sample: Vec<f32> = textured.map(|(error, _)| *error).collect();
        if sample.len() < MIN_TEXTURED_REGION_COUNT {
            sample = errors.iter().copied().collect();
        }
        let limit = tolerance.floor + tolerance.factor * compute_quantile(&mut sample, TYPICAL_ERROR_QUANTILE);
        Zip::from(&errors).and(&self.motion).fold(0.0, |highest: f32, error, motion| {
            highest.max(error / (limit + motion_tolerance * motion.sqrt()).min(tolerance.ceiling))
        })
    }

    fn measure_colour_shift(&self) -> f32 {
        let regressors = self.block_colours.each_ref().map(|colours| colours - compute_mean(colours));
        let variances = regressors.each_ref().map(|regressor| compute_mean(&regressor.pow2()));
        let shifts = self.differences.iter().map(|differences| {
            let block_differences = average_blocks::<BLOCK_SIDE>(differences);
            let explained_variances = regressors.iter().zip(variances).map(|(regressor, variance)| {
                compute_mean(&(regressor * &block_differences)).powi(2) / variance.max(1.0)
            });
            (compute_mean(&block_differences).powi(2) + explained_variances.fold(0.0, f32::max)).sqrt()
        });
        shifts.fold(0.0, f32::max)
    }

    fn check(&self, tolerance: &Tolerance, motion_tolerance: f32, max_colour_shift: f32) -> Check {
        let is_within_tolerance =
            |channel: usize| self.measure_outliers(channel, tolerance, motion_tolerance) <= CHANNEL_TOLERANCES[channel];
        require(is_within_tolerance(0), || "the pictures differ by more than coding loss".into())?;
        require(
            is_within_tolerance(1) && is_within_tolerance(2) && self.measure_colour_shift() <= max_colour_shift,
            || "the colours or the brightness differ".into(),
        )
    }
}

#[derive(Default)]
pub struct ResidualChecker {
    /// The sum of the residuals in the current window.
    window_sum: Option<Residual>,
    window_frame_count: u32,
}

impl ResidualChecker {
    /// `motion` holds, for each frame, the mean squared change of each block since the previous frame.
    pub fn check_pair(&mut self, [candidate, reference]: [&PreparedFrame; 2], motion: &[Plane; 2]) -> Check {
        let combine_blocks = |first: &Plane, second: &Plane| {
            average_neighbours(&Zip::from(first).and(second).map_collect(|first, second| first.min(*second)))
        };
        let mut residual = Residual {
            differences: [0, 1, 2].map(|channel| &candidate.planes[channel] - &reference.planes[channel]),
            block_colours: reference.planes.each_ref().map(average_blocks::<BLOCK_SIDE>),
            texture: combine_blocks(&candidate.block_variances, &reference.block_variances),
            motion: combine_blocks(&motion[0], &motion[1]),
        };
        residual.check(&FRAME_TOLERANCE, MOTION_TOLERANCE, MAX_FRAME_COLOUR_SHIFT)?;
        match &mut self.window_sum {
            Some(sum) => sum.get_planes_mut().zip(residual.get_planes_mut()).for_each(|(sum, plane)| *sum += &*plane),
            None => self.window_sum = Some(residual),
        }
        self.window_frame_count += 1;
        if self.window_frame_count == WINDOW_FRAME_COUNT { self.finish() } else { Ok(()) }
    }

    /// Checks the mean residual of the current window, and starts a new window.
    pub fn finish(&mut self) -> Check {
        let frame_count = std::mem::take(&mut self.window_frame_count) as f32;
        let Some(mut mean) = self.window_sum.take() else { return Ok(()) };
        mean.get_planes_mut().for_each(|plane| *plane /= frame_count);
        // Coding error averages out less in a short last window, so its limits lie between a frame's and a window's.
        let frame_weight = (1.0 - frame_count / WINDOW_FRAME_COUNT as f32).powi(3);
        let interpolate = |for_window: f32, for_frame: f32| for_window + frame_weight * (for_frame - for_window);
        let tolerance = Tolerance {
            floor: interpolate(WINDOW_TOLERANCE.floor, FRAME_TOLERANCE.floor),
            factor: interpolate(WINDOW_TOLERANCE.factor, FRAME_TOLERANCE.factor),
            ceiling: interpolate(WINDOW_TOLERANCE.ceiling, FRAME_TOLERANCE.ceiling),
        };
        let max_colour_shift = interpolate(MAX_WINDOW_COLOUR_SHIFT, MAX_FRAME_COLOUR_SHIFT);
        mean.check(&tolerance, interpolate(0.0, MOTION_TOLERANCE), max_colour_shift)
    }
}
