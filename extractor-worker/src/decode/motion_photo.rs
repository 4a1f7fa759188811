//! Finds the MP4 clip that phones append to a JPEG or HEIF photo.
//!
//! Vendors point to it in different ways (XMP, a trailer, an `mpvd` box), but it always is a whole MP4 file.

use memchr::memmem;

/// How much of a photo is searched.
pub const MAX_PHOTO_BYTES: u64 = 64 << 20;
const MAX_FILE_TYPE_BOX_BYTES: u64 = 256;
/// The `mdat` box follows `ftyp` after at most a few others.
const MAX_LEADING_BOXES: usize = 8;

/// The offset of the clip's `ftyp` box.
pub fn find_clip(photo: &[u8]) -> Option<usize> {
    // A HEIF file starts with an `ftyp` box of its own.
    let candidates = memmem::find_iter(photo, b"ftyp").filter(|&index| index > 4).map(|index| index - 4);
    candidates.into_iter().find(|&offset| {
        let mut boxes = list_boxes(&photo[offset..]).take(MAX_LEADING_BOXES);
        boxes.next().is_some_and(|(_, size)| size <= MAX_FILE_TYPE_BOX_BYTES) && boxes.any(|(kind, _)| kind == b"moov")
    })
}

/// The type and size of consecutive boxes.
fn list_boxes(mut bytes: &[u8]) -> impl Iterator<Item = (&[u8], u64)> {
    std::iter::from_fn(move || {
        let (kind, size) = (bytes.get(4..8)?, u32::from_be_bytes(*bytes.first_chunk()?));
        let size = if size == 1 { u64::from_be_bytes(*bytes[8..].first_chunk()?) } else { size.into() };
        bytes = bytes.get(size as usize..).unwrap_or_default();
        (size >= 8).then_some((kind, size))
    })
}
