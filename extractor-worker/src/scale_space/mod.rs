//! What the detectors and descriptors of all recipes share: the `pyramid`, the `blobs` found in it, the `patch` around
//! each, and the `histograms` of its gradients.

pub mod blobs;
pub mod histograms;
pub mod patch;
pub mod pyramid;

/// Of the parabola through three values, from the middle one.
#[inline(always)]
pub fn summit([before, here, after]: [f32; 3]) -> f32 {
    0.5 * (before - after) / (before + after - 2.0 * here).min(-1e-20)
}
