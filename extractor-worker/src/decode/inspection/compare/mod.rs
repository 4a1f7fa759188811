//! Decides, for each of two files, whether the other can replace it.
//!
//! The *candidate* is the file that would be discarded, and the *reference* is the one that would be kept. Each check
//! returns an objection, which is a sentence about the candidate. A file is replaceable only if no check objects.

mod alignment;
mod audio;
mod detail;
mod format;
mod plane;
mod residual;
#[cfg(test)]
mod tests;
mod tracks;

use std::path::Path;

use alignment::{PreparedFrame, compare_sequences};

use super::pictures::PictureFormat;
use super::{Inventory, Job, Record};
use crate::ExtractError;
use crate::decode::{Decoders, Decoding};

/// Encoders repeat or drop a frame at either end.
const DURATION_TOLERANCE_MS: u32 = 125;
/// A reference with this many times the candidate's frames may show moments that the candidate lacks.
const HIGHER_FRAME_RATE_RATIO: f64 = 1.15;
/// Of two videos with equal pixels, one that is this many times larger is a lossless re-encoding of the other.
const LOSSLESS_GROWTH_RATIO: f64 = 1.25;

/// `Err` holds an objection to discarding the candidate.
type Check = Result<(), String>;

fn require(condition: bool, describe_objection: impl FnOnce() -> String) -> Check {
    if condition { Ok(()) } else { Err(describe_objection()) }
}

#[derive(Clone, Copy)]
pub struct InspectedFile<'a> {
    pub path: &'a Path,
    pub inventory: &'a Inventory,
}

#[derive(Clone, Debug)]
pub struct Comparison {
    /// For each file, why the other cannot replace it.
    pub objections: [Option<String>; 2],
    /// Every frame of one file is in the other, whatever the quality.
    pub has_same_pictures: bool,
}

/// With `ignore_sound`, audio and subtitle tracks are not compared.
pub fn compare_files(
    decoders: &Decoders,
    files: [InspectedFile; 2],
    ignore_sound: bool,
) -> Result<Comparison, ExtractError> {
    let mut comparison = compare_pictures(decoders, files)?;
    for (index, objection) in comparison.objections.iter_mut().enumerate() {
        if objection.is_none() {
            *objection = tracks::check_tracks(decoders, files[index], files[1 - index], ignore_sound).err();
        }
    }
    Ok(comparison)
}

fn open_pictures<'a>(decoders: &'a Decoders, path: &Path) -> Result<(Decoding<'a>, PictureFormat), ExtractError> {
    let mut decoding = decoders.inspect(path, Job::Pictures)?;
    match decoding.next_record() {
        Some(Record::Format(format)) => Ok((decoding, format)),
        _ => Err(decoding.finish().err().unwrap_or(ExtractError::Cancelled)),
    }
}

fn compare_pictures(decoders: &Decoders, files: [InspectedFile; 2]) -> Result<Comparison, ExtractError> {
    let (first, first_format) = open_pictures(decoders, files[0].path)?;
    let (second, second_format) = open_pictures(decoders, files[1].path)?;
    let (mut decodings, formats) = ([first, second], [&first_format, &second_format]);
    let format_checks = [0, 1].map(|index| format::check_compatibility(formats[index], formats[1 - index]));
    if format_checks.iter().any(Result::is_err) {
        return Ok(Comparison { objections: format_checks.map(Result::err), has_same_pictures: false });
    }
    let common_size = [0, 1].map(|axis| first_format.size[axis].min(second_format.size[axis]));
    let mut is_exhausted = [false; 2];
    let matchers = compare_sequences(|index| match decodings[index].next_record() {
        Some(Record::Frame(frame)) => Some(PreparedFrame::new(frame, common_size)),
        _ => {
            is_exhausted[index] = true;
            None
        }
    });
    // A mismatch in both directions stops the decoders early, which leaves their durations unknown.
    let mut durations_ms = [None; 2];
    for (index, decoding) in decodings.into_iter().enumerate().filter(|(index, _)| is_exhausted[*index]) {
        durations_ms[index] = Some(decoding.finish()?.duration_ms);
    }

    let check_candidate = |index: usize| {
        let (matcher, reverse_matcher) = (&matchers[index], &matchers[1 - index]);
        let (candidate, reference) = (&files[index].inventory.video, &files[1 - index].inventory.video);
        if let (Some(candidate_ms), Some(reference_ms)) = (durations_ms[index], durations_ms[1 - index]) {
            let relation = if candidate_ms > reference_ms { "longer" } else { "shorter" };
            let difference_ms = candidate_ms.abs_diff(reference_ms);
            require(difference_ms <= DURATION_TOLERANCE_MS, || format!("it is {relation} by {difference_ms} ms"))?;
        }
        let frame_ratio = reference.packet_count as f64 / candidate.packet_count as f64;
        if frame_ratio * HIGHER_FRAME_RATE_RATIO < 1.0 {
            matcher.check_content().map_err(|_| "it has a higher frame rate, and frames that the other file lacks")?;
        }
        matcher.check_content()?;
        if frame_ratio < HIGHER_FRAME_RATE_RATIO {
            reverse_matcher.check_content()?;
        }
        matcher.check_frame_rate()?;
        format::check_fidelity(formats[index], formats[1 - index])?;
        let size_ratio = reference.byte_count as f64 / candidate.byte_count as f64;
        let is_conversion_exact = first_format.size == second_format.size
            && formats.iter().all(|format| (format.bit_depth, format.pixels_per_chroma_sample) == (8, 4));
        if matcher.is_exact() && (is_conversion_exact || candidate.payload_hash == reference.payload_hash) {
            let is_reference_better = reverse_matcher.check_frame_rate().is_err();
            return require(is_reference_better || size_ratio < LOSSLESS_GROWTH_RATIO, || {
                "it has the same pixels in fewer bytes".into()
            });
        }
        matcher.detail.check_coding_loss(size_ratio, formats[index].size != formats[1 - index].size)
    };
    let has_same_pictures = matchers.iter().any(|matcher| matcher.check_content().is_ok());
    Ok(Comparison { objections: [0, 1].map(|index| check_candidate(index).err()), has_same_pictures })
}
