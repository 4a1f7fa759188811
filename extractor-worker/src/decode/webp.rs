//! Animated WebP, which FFmpeg 5.1 cannot decode, as a Matroska stream of uncompressed frames.

use std::io::{self, BufReader, Cursor, Read};

use image_webp::{DecodingError, WebPDecoder};

use super::codec::check_frame_size;
use super::source::SectionReader;
use crate::ExtractError;

/// Browsers show a frame with a duration up to `MAX_UNSET_DURATION_MS` for `DEFAULT_DURATION_MS`.
const MAX_UNSET_DURATION_MS: u32 = 10;
const DEFAULT_DURATION_MS: u32 = 100;

/// Element IDs, from RFC 9559.
mod id {
    pub const EBML: u32 = 0x1a45_dfa3;
    pub const DOC_TYPE: u32 = 0x4282;
    pub const SEGMENT: u32 = 0x1853_8067;
    pub const TRACKS: u32 = 0x1654_ae6b;
    pub const TRACK_ENTRY: u32 = 0xae;
    pub const TRACK_NUMBER: u32 = 0xd7;
    pub const TRACK_TYPE: u32 = 0x83;
    pub const CODEC_ID: u32 = 0x86;
    pub const VIDEO: u32 = 0xe0;
    pub const PIXEL_WIDTH: u32 = 0xb0;
    pub const PIXEL_HEIGHT: u32 = 0xba;
    pub const UNCOMPRESSED_FOURCC: u32 = 0x2e_b524;
    pub const CLUSTER: u32 = 0x1f43_b675;
    pub const TIMESTAMP: u32 = 0xe7;
    pub const BLOCK_GROUP: u32 = 0xa0;
    pub const BLOCK: u32 = 0xa1;
    pub const BLOCK_DURATION: u32 = 0x9b;
}

/// A read fails with `EINVAL` at a frame that cannot be decoded.
pub struct AnimationReader {
    decoder: WebPDecoder<BufReader<SectionReader>>,
    /// The file is shorter than its header says.
    is_truncated: bool,
    pixels: Vec<u8>,
    time_ms: u64,
    unread: Cursor<Vec<u8>>,
}

impl AnimationReader {
    /// `header` is the start of the file. Returns `None` unless it is an animated WebP.
    pub fn open(header: &[u8], reader: &SectionReader) -> Result<Option<Self>, ExtractError> {
        let &[b'R', b'I', b'F', b'F', a, b, c, d, b'W', b'E', b'B', b'P', ..] = header else { return Ok(None) };
        let is_truncated = u64::from(u32::from_le_bytes([a, b, c, d])) + 8 > reader.get_length();
        let decoder = WebPDecoder::new(BufReader::new(reader.clone())).ok();
        let Some(decoder) = decoder.filter(WebPDecoder::is_animated) else { return Ok(None) };
        let (width, height) = decoder.dimensions();
        check_frame_size(width.into(), height.into())?;
        let video = [
            encode_element(id::PIXEL_WIDTH, &[&width.to_be_bytes()]),
            encode_element(id::PIXEL_HEIGHT, &[&height.to_be_bytes()]),
            encode_element(id::UNCOMPRESSED_FOURCC, &[if decoder.has_alpha() { b"RGBA" } else { b"RGB\x18" }]),
        ];
        let track = [
            encode_element(id::TRACK_NUMBER, &[&[1]]),
            encode_element(id::TRACK_TYPE, &[&[1]]),
            encode_element(id::CODEC_ID, &[b"V_UNCOMPRESSED"]),
            encode_element(id::VIDEO, &[&video.concat()]),
        ];
        let stream_header = [
            encode_element(id::EBML, &[&encode_element(id::DOC_TYPE, &[b"matroska"])]),
            // Of unknown size.
            [&id::SEGMENT.to_be_bytes()[..], &[0xff]].concat(),
            encode_element(id::TRACKS, &[&encode_element(id::TRACK_ENTRY, &[&track.concat()])]),
        ];
        let pixels = vec![0; decoder.output_buffer_size().expect("the frame size was checked")];
        Ok(Some(Self { decoder, is_truncated, pixels, time_ms: 0, unread: Cursor::new(stream_header.concat()) }))
    }

    /// One frame. Empty after the last.
    fn encode_next_cluster(&mut self) -> io::Result<Vec<u8>> {
        let duration_ms = match self.decoder.read_frame(&mut self.pixels) {
            Ok(..=MAX_UNSET_DURATION_MS) => DEFAULT_DURATION_MS,
            Ok(duration_ms) => duration_ms,
            Err(DecodingError::NoMoreFrames) if !self.is_truncated => return Ok(Vec::new()),
            Err(DecodingError::IoError(error)) if error.raw_os_error().is_some() => return Err(error),
            Err(_) => return Err(io::Error::from_raw_os_error(ffmpeg_next::error::EINVAL)),
        };
        // Track 1, at the cluster's time, without flags.
        let block = encode_element(id::BLOCK, &[&[0x81, 0, 0, 0], &self.pixels]);
        let duration = encode_element(id::BLOCK_DURATION, &[&duration_ms.to_be_bytes()]);
        let timestamp = encode_element(id::TIMESTAMP, &[&self.time_ms.to_be_bytes()]);
        self.time_ms += u64::from(duration_ms);
        Ok(encode_element(id::CLUSTER, &[&timestamp, &encode_element(id::BLOCK_GROUP, &[&block, &duration])]))
    }
}

impl Read for AnimationReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unread.position() == self.unread.get_ref().len() as u64 {
            self.unread = Cursor::new(self.encode_next_cluster()?);
        }
        self.unread.read(buffer)
    }
}

/// An EBML element with a size field of 8 bytes.
fn encode_element(id: u32, contents: &[&[u8]]) -> Vec<u8> {
    let size = (1 << 56) | contents.iter().map(|bytes| bytes.len() as u64).sum::<u64>();
    let (id_bytes, size_bytes) = (id.to_be_bytes(), size.to_be_bytes());
    [&[&id_bytes[id.leading_zeros() as usize / 8..], &size_bytes[..]], contents].concat().concat()
}
