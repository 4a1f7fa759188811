//! Opens the decoder of a container's video stream.

use ffmpeg_next::codec::{Context, Id, threading};
use ffmpeg_next::{Discard, Error, decoder};

use super::container::Container;
use super::memory::classify_error;
use crate::ExtractError;

/// Twice the width and height of 8K.
const MAX_PIXELS: i64 = 16384 * 8192;
/// Sample entry types that FFmpeg 5.1 does not know.
const CODEC_NAMES: [(&[u8; 4], &str); 5] = [
    (b"vvc1", "H.266/VVC"),
    (b"vvi1", "H.266/VVC"),
    (b"evc1", "MPEG-5 EVC"),
    (b"apv1", "APV"),
    (b"encv", "encrypted video"),
];

pub fn check_frame_size(width: i64, height: i64) -> Result<(), ExtractError> {
    if width * height > MAX_PIXELS {
        return Err(ExtractError::TooLarge(format!("{width}x{height} pixels; the limit is 16384x8192")));
    }
    Ok(())
}

pub fn open_decoder(container: &Container, threads: usize) -> Result<decoder::Video, ExtractError> {
    let stream = container.stream();
    let mut context = Context::from_parameters(stream.parameters()).map_err(|error| classify_error(error, 0))?;
    // SAFETY: the context is ours and not yet open.
    let raw = unsafe { &mut *context.as_mut_ptr() };
    check_frame_size(raw.width.into(), raw.height.into())?;
    let (pixel_count, codec_tag) = (raw.width.max(0) as usize * raw.height.max(0) as usize, raw.codec_tag);
    raw.max_pixels = MAX_PIXELS;
    raw.pkt_timebase = stream.time_base().into();
    let mut threading = threading::Config::kind(threading::Type::Frame);
    threading.count = threads;
    context.set_threading(threading);
    let mut decoder = context.decoder();
    // Blocking artefacts vanish when frames are made small.
    decoder.skip_loop_filter(Discard::All);
    decoder.video().map_err(|error| match (error, stream.parameters().id()) {
        (Error::DecoderNotFound, Id::None) => ExtractError::NoDecoder(describe_unknown_codec(container, codec_tag)),
        (Error::DecoderNotFound, codec) => ExtractError::NoDecoder(codec.name().to_owned()),
        _ => classify_error(error, pixel_count),
    })
}

/// Names the codec as the container does.
fn describe_unknown_codec(container: &Container, codec_tag: u32) -> String {
    let tag = codec_tag.to_le_bytes();
    match CODEC_NAMES.iter().find(|(known, _)| **known == tag) {
        Some((_, name)) => format!("{name} (codec tag {})", tag.escape_ascii()),
        None if codec_tag != 0 => format!("the codec with the tag {}", tag.escape_ascii()),
        None => match find_matroska_codec_id(&container.read_header()) {
            Some(codec_id) => format!("the codec {}", codec_id.escape_ascii()),
            None => format!("the unidentified codec in this {} file", container.get_input().format().description()),
        },
    }
}

/// The first video `CodecID` element, which FFmpeg does not expose.
fn find_matroska_codec_id(header: &[u8]) -> Option<&[u8]> {
    header.windows(4).enumerate().find_map(|(index, bytes)| match *bytes {
        [0x86, size @ 0x82..=0xff, b'V', b'_'] => header.get(index + 2..index + 2 + usize::from(size & 0x7f)),
        _ => None,
    })
}
