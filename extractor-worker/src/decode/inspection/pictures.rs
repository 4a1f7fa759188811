//! Decodes every frame of a video at full resolution and in colour.

use std::collections::BTreeSet;

use borsh::{BorshDeserialize, BorshSerialize};
use ffmpeg_next::codec::packet::side_data::Type as StreamData;
use ffmpeg_next::color::{Primaries, Range, Space, TransferCharacteristic};
use ffmpeg_next::format::Pixel;
use ffmpeg_next::format::stream::Stream;
use ffmpeg_next::frame::side_data::Type as FrameData;
use ffmpeg_next::software::scaling;
use ffmpeg_next::{codec, ffi, frame};
use reeltrace_signature::Picture;

use super::{Record, RecordSink, to_decode_error};
use crate::ExtractError;
use crate::decode::container::Container;
use crate::decode::frames::FrameReader;
use crate::decode::scaler::Scaler;
use crate::decode::{Purpose, Summary};

/// Side data that changes what a player shows: its name in messages, and its type on a stream and on a frame.
const SIDE_DATA_FEATURES: [(&str, StreamData, FrameData); 7] = [
    ("closed captions", StreamData::A53CC, FrameData::A53CC),
    ("stereoscopic metadata", StreamData::Stereo3d, FrameData::Stereo3D),
    ("a spherical projection", StreamData::DataSpherical, FrameData::Spherical),
    ("HDR mastering metadata", StreamData::MasteringDisplayMetadata, FrameData::MasteringDisplayMetadata),
    ("HDR10+ metadata", StreamData::DYNAMIC_HDR10_PLUS, FrameData::DYNAMIC_HDR_PLUS),
    ("Dolby Vision metadata", StreamData::DOVI_CONF, FrameData::DOVI_RPU_BUFFER),
    ("an ICC profile", StreamData::ICC_PROFILE, FrameData::IccProfile),
];

/// How a file stores its pictures, before the conversion to [`YuvFrame`].
#[derive(Clone, BorshSerialize, BorshDeserialize)]
pub struct PictureFormat {
    /// Width and height of the luma plane, after rotation.
    pub size: [usize; 2],
    /// Width over height, after rotation and the pixel aspect ratio.
    pub display_aspect: f64,
    pub bit_depth: u8,
    /// 1 for 4:4:4, 2 for 4:2:2, 4 for 4:2:0.
    pub pixels_per_chroma_sample: usize,
    pub has_palette: bool,
    pub has_alpha: bool,
    /// `SDR`, or the name of the HDR transfer function.
    pub dynamic_range: String,
    pub is_wide_gamut: bool,
    /// The values of [`YuvFrame`] span 0 to 255.
    pub is_full_range: bool,
    /// Whether the colour matrix is BT.601's, if the file declares one.
    pub is_bt601: Option<bool>,
    pub features: BTreeSet<String>,
}

/// An upright frame as 8-bit YUV 4:2:0.
#[derive(BorshSerialize, BorshDeserialize)]
pub struct YuvFrame {
    pub time_ms: u32,
    pub planes: [Picture; 3],
}

pub(super) fn send_pictures(
    container: Container,
    thread_count: usize,
    send: RecordSink,
) -> Result<Summary, ExtractError> {
    let (declared, stream_traits) = (container.declared(), StreamTraits::new(&container.stream()));
    let mut reader = FrameReader::new(container, Purpose::Query, thread_count)?;
    reader.enable_loop_filter();
    let mut next = reader.next()?;
    let (first, _) = next.as_ref().ok_or_else(|| ExtractError::Damaged("no picture in it can be decoded".into()))?;
    let scaler = Scaler::new(first, &declared);
    let mut format = Some(describe_format(first, &scaler, stream_traits));
    let (pixel_format, width, height) = (first.format(), first.width(), first.height());
    let flags = scaling::Flags::BICUBIC | scaling::Flags::ACCURATE_RND;
    let mut converter = scaling::Context::get(pixel_format, width, height, Pixel::YUV420P, width, height, flags)
        .map_err(to_decode_error)?;
    let mut converted = frame::Video::empty();
    while let Some((frame, time_ms)) = next {
        if (frame.format(), frame.width(), frame.height()) != (pixel_format, width, height) {
            return Err(ExtractError::Refused(format!("its frame size or pixel format changes at {time_ms} ms")));
        }
        converter.run(&frame, &mut converted).map_err(to_decode_error)?;
        let planes = [0, 1, 2].map(|index| scaler.orient_plane(copy_plane(&converted, index)));
        if let Some(format) = format.take() {
            send(Record::Format(PictureFormat { size: [planes[0].width, planes[0].height], ..format }))?;
        }
        send(Record::Frame(YuvFrame { time_ms, planes }))?;
        next = reader.next()?;
    }
    match reader.damage() {
        Some(damage) => Err(ExtractError::Damaged(damage)),
        None => Ok(Summary { duration_ms: reader.duration_ms(), ..Default::default() }),
    }
}

fn copy_plane(frame: &frame::Video, index: usize) -> Picture {
    let (width, height) = (frame.plane_width(index) as usize, frame.plane_height(index) as usize);
    let rows = frame.data(index).chunks(frame.stride(index)).take(height).map(|row| &row[..width]);
    Picture { width, height, pixels: rows.collect::<Vec<_>>().concat() }
}

/// The parts of a [`PictureFormat`] that only the container knows.
struct StreamTraits {
    side_data: Vec<StreamData>,
    is_gif: bool,
    /// WebM stores alpha beside the frames, where FFmpeg's own decoders ignore it.
    has_separate_alpha: bool,
}

impl StreamTraits {
    fn new(stream: &Stream) -> Self {
        Self {
            side_data: stream.side_data().map(|data| data.kind()).collect(),
            is_gif: stream.parameters().id() == codec::Id::GIF,
            has_separate_alpha: stream.metadata().get("alpha_mode") == Some("1"),
        }
    }
}

/// Leaves `size` empty.
fn describe_format(frame: &frame::Video, scaler: &Scaler, stream: StreamTraits) -> PictureFormat {
    // SAFETY: descriptors are static, and a decoded frame has a known pixel format.
    let layout = unsafe { &*ffi::av_pix_fmt_desc_get(frame.format().into()) };
    let has_flag = |flag| layout.flags & flag as u64 != 0;
    let features = SIDE_DATA_FEATURES
        .iter()
        .filter(|(_, on_stream, on_frame)| stream.side_data.contains(on_stream) || frame.side_data(*on_frame).is_some())
        .map(|(name, ..)| *name)
        .chain(frame.is_interlaced().then_some("interlaced fields"));
    let dynamic_range = match frame.color_transfer_characteristic() {
        TransferCharacteristic::SMPTE2084 => "HDR (PQ)",
        TransferCharacteristic::ARIB_STD_B67 => "HDR (HLG)",
        _ => "SDR",
    };
    let is_range_converted = has_flag(ffi::AV_PIX_FMT_FLAG_RGB)
        || layout.nb_components < 3
        || matches!(frame.format(), Pixel::YUVJ420P | Pixel::YUVJ422P | Pixel::YUVJ440P | Pixel::YUVJ444P);
    let (display_width, display_height) = scaler.shown_size();
    PictureFormat {
        size: [0; 2],
        display_aspect: f64::from(display_width) / f64::from(display_height),
        bit_depth: layout.comp[0].depth as u8,
        pixels_per_chroma_sample: match layout.nb_components {
            ..3 => 4,
            _ => 1 << (layout.log2_chroma_w + layout.log2_chroma_h),
        },
        has_palette: stream.is_gif || has_flag(ffi::AV_PIX_FMT_FLAG_PAL),
        has_alpha: stream.has_separate_alpha || has_flag(ffi::AV_PIX_FMT_FLAG_ALPHA),
        dynamic_range: dynamic_range.into(),
        is_wide_gamut: matches!(frame.color_primaries(), Primaries::BT2020 | Primaries::SMPTE431 | Primaries::SMPTE432),
        is_full_range: frame.color_range() == Range::JPEG && !is_range_converted,
        is_bt601: match frame.color_space() {
            Space::Unspecified | Space::Reserved | Space::RGB => None,
            matrix => Some(matches!(matrix, Space::BT470BG | Space::SMPTE170M)),
        },
        features: features.map(str::to_owned).collect(),
    }
}
