//! Tells a failed allocation from corrupt data.
//!
//! FFmpeg's error codes do not: decoders report `ENOMEM` for some corrupt streams, and invalid data for some failed
//! allocations. So after a failure, a trial allocation shows whether memory is short.

use ffmpeg_next::error::{EAGAIN, ENOMEM};
use ffmpeg_next::{Error, ffi};

use crate::ExtractError;

/// More than one frame and its tables need.
const TRIAL_BYTES: usize = 32 << 20;
const TRIAL_BYTES_PER_PIXEL: usize = 8;
/// A decoder that fails to start frees what it had allocated for all of its threads.
const REPORTED_SHORTAGE_FACTOR: usize = 8;

/// Fails with `OutOfMemory` if memory is too short for frames of `pixel_count` pixels, which then explains `error`.
pub fn check_memory(error: Error, pixel_count: usize) -> Result<(), ExtractError> {
    // A thread whose stack cannot be allocated gives EAGAIN.
    let factor = if matches!(error, Error::Other { errno: ENOMEM | EAGAIN }) { REPORTED_SHORTAGE_FACTOR } else { 1 };
    let trial_bytes = factor * (TRIAL_BYTES + TRIAL_BYTES_PER_PIXEL * pixel_count);
    // SAFETY: the block is freed at once and never accessed.
    let is_available = unsafe {
        let block = ffi::av_malloc(trial_bytes.min(i32::MAX as usize / 2));
        ffi::av_free(block);
        !block.is_null()
    };
    if is_available { Ok(()) } else { Err(ExtractError::OutOfMemory) }
}

/// `OutOfMemory` or `Damaged`.
pub fn classify_error(error: Error, pixel_count: usize) -> ExtractError {
    check_memory(error, pixel_count).err().unwrap_or_else(|| ExtractError::Damaged(error.to_string()))
}
