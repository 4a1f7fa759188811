//! Decoding with FFmpeg's libraries, in long-lived child processes, so that a crash or a hang costs one video.
//!
//! The parent ([`Decoders`]) sends a [`Request`] and file descriptors over a `socket`. The child ([`serve`]) enters its
//! `sandbox`, reads packets (`source`, `opening`, `demuxer`, `tracks`, `container`), decodes and times them (`frames`,
//! `timeline`), picks the frames that are needed (`thinner` before decoding, `sampler` and `held_frames` after), makes
//! them small and grey (`plane`, `scaler`), and sends them back.

mod child;
mod clock;
mod codec;
mod container;
mod demuxer;
mod frame_rate;
mod frames;
mod gop_timecode;
mod held_frames;
pub mod inspection;
mod live_playlist;
mod losses;
mod memory;
mod motion_photo;
mod opening;
mod parent;
mod plane;
mod pulse;
mod sampler;
#[cfg(target_os = "linux")]
mod sandbox;
mod scaler;
mod socket;
mod source;
mod stills;
mod thinner;
mod timeline;
mod track_selection;
mod tracks;
mod webp;

use borsh::{BorshDeserialize, BorshSerialize};
pub use child::serve;
pub use parent::{Decoders, Decoding};
use reeltrace_signature::{Picture, Recipe};
pub(crate) use source::{Extent, Section};

use crate::ExtractError;

#[derive(Clone, Copy, Debug, PartialEq, BorshSerialize, BorshDeserialize)]
pub enum Purpose {
    Archive,
    Query,
    /// A query that comes from a stream.
    Live,
    /// The papers' recipes take one shot a second, of the archive and of queries alike.
    Paper(Look),
}

#[derive(Clone, Copy, Debug, PartialEq, BorshSerialize, BorshDeserialize)]
pub struct Look {
    /// The long side of the pictures.
    pub side: usize,
    pub shot: Shot,
    pub is_query: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, BorshSerialize, BorshDeserialize)]
pub enum Shot {
    Grey,
    /// Red, green and blue.
    Colours,
    /// So many grey frames in a row.
    Burst(usize),
}

impl Purpose {
    pub fn of(recipe: Recipe, is_query: bool) -> Self {
        match recipe {
            Recipe::Default if is_query => Self::Query,
            Recipe::Default => Self::Archive,
            Recipe::Paper(parts) => Self::Paper(crate::papers::look(parts, is_query)),
        }
    }

    pub fn is_query(self) -> bool {
        !matches!(self, Self::Archive | Self::Paper(Look { is_query: false, .. }))
    }

    fn needs_every_frame(self) -> bool {
        matches!(self, Self::Query | Self::Live | Self::Paper(Look { shot: Shot::Burst(_), .. }))
    }
}

#[derive(BorshSerialize, BorshDeserialize)]
struct Request {
    source: source::Source,
    job: Job,
    threads: usize,
    video_track: Option<u32>,
}

#[derive(BorshSerialize, BorshDeserialize)]
enum Job {
    Sample(Purpose),
    /// At these times, in order.
    Stills(Vec<u32>),
    Inspect(inspection::Job),
}

#[derive(Debug, BorshSerialize, BorshDeserialize)]
pub enum Sample {
    /// A [`Shot`] to find points in. That of the default recipe is one grey frame, now and then larger for a close look.
    Large { time_ms: u32, pictures: Vec<Picture>, is_close: bool },
    /// A frame to verify on: a thumbnail of the archive, or a picture of a query.
    Small { time_ms: u32, picture: Picture },
    /// One held frame covers all of the next piece of the archive, which is therefore left empty.
    EmptyPiece,
    /// How far into the file the decoder is. It also shows that a slow decoder is alive.
    Progress { bytes: u64 },
    /// Pictures of a live stream were lost.
    Gap { from_ms: u32, to_ms: u32 },
    /// A key frame of a live stream. `digest` covers its source timestamp and its pixels, so a segment that is read
    /// twice repeats it.
    KeyFrame { time_ms: u32, digest: u64 },
    /// The source has several video tracks. `selected` is counted from 1.
    Tracks { selected: u32, count: u32 },
}

#[derive(Debug, Default, BorshSerialize, BorshDeserialize)]
pub struct Summary {
    pub duration_ms: u32,
    pub width: u32,
    pub height: u32,
    pub frame_rate: f32,
    pub start_timecode: String,
    /// Why only a part could be read.
    pub damage: Option<String>,
    /// The selected video track, counted from 1, and the number of video tracks. Both are 0 if there is only one.
    pub video_track: u32,
    pub video_track_count: u32,
    /// Whether a live source ended for good, as a file or a playlist with `EXT-X-ENDLIST` does.
    pub is_end_of_stream: bool,
}

#[derive(BorshSerialize, BorshDeserialize)]
enum Reply {
    Sample(Sample),
    /// A still as JPEG.
    Bytes(Vec<u8>),
    Inspection(inspection::Record),
    /// Asks for the descriptor of the file with this [`Extent::file_index`].
    OpenFile(usize),
    End(Result<Summary, ExtractError>),
}
