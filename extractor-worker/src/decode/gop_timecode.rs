//! The timecode in the group-of-pictures header of MPEG-1 and MPEG-2 video (ISO/IEC 13818-2, 6.2.2.6).

use std::ffi::CStr;
use std::mem::MaybeUninit;

use ffmpeg_next::{Rational, ffi};
use memchr::memmem;

const GOP_START_CODE: [u8; 4] = [0, 0, 1, 0xb8];
const PICTURE_START_CODE: [u8; 4] = [0, 0, 1, 0];

/// The timecode of the first picture that can be decoded from `packet` on, if the packet starts a group.
pub fn read_gop_timecode(packet: &[u8], frame_rate: Rational) -> Option<String> {
    let skip_past = |bytes: &[u8], code: &[u8; 4]| memmem::find(bytes, code).map(|index| index + code.len());
    let group = &packet[skip_past(packet, &GOP_START_CODE)?..];
    let header = u32::from_be_bytes(*group.first_chunk()?);
    let get_bits = |shift: u32, count: u32| ((header >> shift) & ((1 << count) - 1)) as i32;
    let (is_drop_frame, is_closed) = (get_bits(31, 1) == 1, get_bits(6, 1) == 1);
    let [hours, minutes, seconds, frames] = [get_bits(26, 5), get_bits(20, 6), get_bits(13, 6), get_bits(7, 6)];
    // The leading B-frames of an open group refer to the previous group, so the first picture is the I-frame.
    let temporal_reference = u16::from_be_bytes(*group[skip_past(group, &PICTURE_START_CODE)?..].first_chunk()?) >> 6;
    let skipped_frames = if is_closed { 0 } else { temporal_reference.into() };
    let flags = if is_drop_frame { ffi::AVTimecodeFlag::AV_TIMECODE_FLAG_DROPFRAME as i32 } else { 0 };
    let (mut timecode, mut text) = (MaybeUninit::uninit(), [0; ffi::AV_TIMECODE_STR_SIZE as usize]);
    // SAFETY: `timecode` is read only after it was initialised, and `text` has the size that FFmpeg requires.
    unsafe {
        let (timecode, log) = (timecode.as_mut_ptr(), std::ptr::null_mut());
        let status = ffi::av_timecode_init_from_components(
            timecode,
            frame_rate.into(),
            flags,
            hours,
            minutes,
            seconds,
            frames,
            log,
        );
        (status >= 0).then(|| {
            let text = ffi::av_timecode_make_string(timecode, text.as_mut_ptr(), skipped_frames);
            CStr::from_ptr(text).to_string_lossy().into_owned()
        })
    }
}
