//! Checks on how two files store their pictures.

use super::{Check, require};
use crate::decode::inspection::pictures::PictureFormat;

/// Scaling rounds each side to an even number of pixels.
const ASPECT_TOLERANCE: f64 = 0.015;
/// Below this, a frame has too few blocks for the statistics of `residual` and `detail`.
const MIN_SIDE_PIXELS: usize = 32;

/// Objects if equal pixel values would not look the same in the two files, or cannot be compared.
pub fn check_compatibility(candidate: &PictureFormat, reference: &PictureFormat) -> Check {
    require(!candidate.has_palette, || "it has a palette of at most 256 colours, which is not compared".into())?;
    require(!reference.has_palette, || "the other file has a palette of at most 256 colours".into())?;
    require(!candidate.has_alpha && !reference.has_alpha, || {
        "one file has transparency, which is not compared".into()
    })?;
    require(candidate.dynamic_range == reference.dynamic_range, || {
        format!("it is {}, and the other file is {}", candidate.dynamic_range, reference.dynamic_range)
    })?;
    require(candidate.is_wide_gamut == reference.is_wide_gamut, || "its colour gamut differs".into())?;
    let is_same_matrix = candidate.is_bt601.zip(reference.is_bt601).is_none_or(|(first, second)| first == second);
    require(is_same_matrix && candidate.is_full_range == reference.is_full_range, || {
        "its colour matrix or range differs".into()
    })?;
    require((candidate.display_aspect / reference.display_aspect).ln().abs() <= ASPECT_TOLERANCE, || {
        format!(
            "its aspect ratio is {:.2}, and the other file's is {:.2}",
            candidate.display_aspect, reference.display_aspect
        )
    })?;
    require(candidate.size.iter().chain(&reference.size).all(|&side| side >= MIN_SIDE_PIXELS), || {
        format!("pictures with a side under {MIN_SIDE_PIXELS} pixels are not compared")
    })
}

/// Objects if the candidate's format can hold something that the reference's cannot.
pub fn check_fidelity(candidate: &PictureFormat, reference: &PictureFormat) -> Check {
    let ([width, height], [reference_width, reference_height]) = (candidate.size, reference.size);
    require(width <= reference_width && height <= reference_height, || {
        format!("it has {width}x{height} pixels, and the other file has {reference_width}x{reference_height}")
    })?;
    require(candidate.bit_depth <= reference.bit_depth, || {
        format!("its bit depth is {}, and the other file's is {}", candidate.bit_depth, reference.bit_depth)
    })?;
    let count_chroma_samples =
        |format: &PictureFormat| format.size[0] * format.size[1] / format.pixels_per_chroma_sample;
    require(count_chroma_samples(candidate) <= count_chroma_samples(reference), || {
        "it has a higher chroma resolution".into()
    })?;
    let missing_feature = candidate.features.difference(&reference.features).next();
    missing_feature.map_or(Ok(()), |feature| Err(format!("it has {feature}, which the other file lacks")))
}
