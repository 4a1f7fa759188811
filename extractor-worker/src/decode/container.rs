//! The packets of one video, across the sections of a package and the streams that carry its track.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use ffmpeg_next::codec::Id;
use ffmpeg_next::codec::packet::side_data;
use ffmpeg_next::format::context::Input;
use ffmpeg_next::format::stream::Stream;
use ffmpeg_next::{Packet, Rational, ffi};
use reeltrace_signature::recipe::MAX_VIDEO_SECONDS;

use super::demuxer::Demuxer;
use super::live_playlist::LivePlaylist;
use super::opening::{FileKind, open_live, open_section};
use super::pulse::Pulse;
use super::socket::ParentSocket;
use super::source::{SectionReader, Source, is_pipe};
use super::track_selection::select_track;
use super::tracks::TrackFollower;
use crate::ExtractError;

const HEADER_BYTES: u64 = 1 << 20;

/// What the container says about showing the video.
pub struct Declared {
    pub pixel_aspect: Option<f64>,
    pub display_matrix: Option<Vec<u8>>,
    pub start_timecode: String,
}

/// A point from which the video needs a new decoder.
#[derive(Clone, Copy)]
pub enum Splice {
    /// The track continues in another stream, with the same or other timestamps.
    Stream,
    /// The stream continues in another codec.
    Codec,
    /// The next section of a package starts, `gap_seconds` after the previous one ended.
    Section { gap_seconds: f64 },
}

/// A file, a section of a package, or a live source.
struct OpenSection {
    demuxer: Demuxer,
    follower: TrackFollower,
    kind: FileKind,
    /// `None` for a live source.
    reader: Option<SectionReader>,
}

/// The sections that are still to be read.
#[derive(Clone, Default)]
struct SectionQueue {
    /// Each with its `gap_seconds`.
    readers: VecDeque<(SectionReader, f64)>,
    extension: String,
    video_track: Option<u32>,
    start_bytes: u64,
}

impl SectionQueue {
    fn open_next(&mut self, pulse: &Arc<Pulse>) -> Result<OpenSection, ExtractError> {
        let (mut reader, _) = self.readers.pop_front().ok_or(ExtractError::Empty)?;
        let start_bytes = self.start_bytes;
        self.start_bytes += reader.get_length();
        let (input, kind) = open_section(&mut reader, &self.extension)?;
        let mut demuxer = Demuxer::new(input, false, pulse.clone(), start_bytes);
        let follower = select_track(&mut demuxer, false, self.video_track);
        let follower = follower.or_else(|error| demuxer.check_transient_failure().and(Err(error)))?;
        Ok(OpenSection { demuxer, follower, kind, reader: Some(reader) })
    }
}

pub struct Container {
    section: OpenSection,
    queue: SectionQueue,
    has_several_sections: bool,
    /// Of the latest video packet.
    codec: Option<Id>,
    splice: Option<Splice>,
    /// The first that an earlier section had.
    earlier_damage: Option<String>,
    transient_failure: Option<ExtractError>,
    playlist: Option<LivePlaylist>,
    is_pipe: bool,
    pub pulse: Arc<Pulse>,
}

impl Container {
    /// `video_track` is counted from 1.
    pub fn open(
        source: &Source,
        video_track: Option<u32>,
        socket: &Arc<ParentSocket>,
        pulse: &Arc<Pulse>,
    ) -> Result<Self, ExtractError> {
        let (extension, sections) = match source {
            Source::Files { extension, sections } => (extension.clone(), sections),
            Source::Live(source) => return Self::open_live_source(source, video_track, pulse),
        };
        let readers =
            sections.iter().map(|section| (SectionReader::new(section, socket.clone()), section.gap_seconds)).collect();
        let queue = SectionQueue { readers, extension, video_track, start_bytes: 0 };
        let open = |mut queue: SectionQueue| queue.open_next(pulse).map(|section| Self::new(section, queue, pulse));
        let this = open(queue.clone())?;
        // Headers state absurd lengths, so it takes a packet to refuse a file.
        let stated_seconds = this.get_input().duration() / i64::from(ffi::AV_TIME_BASE);
        if !this.may_jump() && stated_seconds > MAX_VIDEO_SECONDS.into() && open(queue)?.goes_past_limit() {
            return Err(ExtractError::too_long());
        }
        Ok(this)
    }

    fn open_live_source(source: &str, video_track: Option<u32>, pulse: &Arc<Pulse>) -> Result<Self, ExtractError> {
        let input = open_live(source)?;
        // Only a playlist with EXT-X-ENDLIST has a duration before it is probed.
        let (is_hls, was_complete) = (input.format().name() == "hls", input.duration() > 0);
        let mut demuxer = Demuxer::new(input, true, pulse.clone(), 0);
        let follower = select_track(&mut demuxer, true, video_track)?;
        let variant_index = demuxer.get_programme(follower.stream) as usize;
        let playlist = is_hls.then(|| LivePlaylist::new(source, variant_index, was_complete));
        let section = OpenSection { demuxer, follower, kind: FileKind::Other, reader: None };
        Ok(Self { playlist, is_pipe: is_pipe(source), ..Self::new(section, SectionQueue::default(), pulse) })
    }

    fn new(section: OpenSection, queue: SectionQueue, pulse: &Arc<Pulse>) -> Self {
        Self {
            section,
            has_several_sections: !queue.readers.is_empty(),
            queue,
            codec: None,
            splice: None,
            earlier_damage: None,
            transient_failure: None,
            playlist: None,
            is_pipe: false,
            pulse: pulse.clone(),
        }
    }

    fn goes_past_limit(self) -> bool {
        let mut demuxer = self.section.demuxer;
        demuxer.next_packet();
        let limit = demuxer.reached_seconds + f64::from(MAX_VIDEO_SECONDS);
        let timestamp = (limit * f64::from(ffi::AV_TIME_BASE)) as i64;
        demuxer.input.seek(timestamp, ..timestamp).is_ok()
            && std::iter::from_fn(|| demuxer.next_packet().map(|_| demuxer.reached_seconds))
                .any(|seconds| seconds > limit)
    }

    /// The stream that carries the selected video track now.
    pub fn stream(&self) -> Stream<'_> {
        self.get_input().stream(self.section.follower.stream).expect("streams are never removed")
    }

    pub fn get_input(&self) -> &Input {
        &self.section.demuxer.input
    }

    /// The selected video track, counted from 1, and the number of tracks, unless there is only one.
    pub fn get_track_selection(&self) -> Option<(u32, u32)> {
        let TrackFollower { track_index, track_count, .. } = self.section.follower;
        (track_count > 1).then_some((track_index as u32 + 1, track_count as u32))
    }

    /// Whether the video is the clip inside a photo.
    pub fn is_motion_photo(&self) -> bool {
        self.section.kind == FileKind::MotionPhoto
    }

    pub fn is_picture_format(&self) -> bool {
        let format = self.get_input().format();
        self.section.kind != FileKind::Other
            || matches!(format.name(), "image2" | "gif" | "apng" | "ico")
            || format.name().ends_with("_pipe")
    }

    pub fn may_jump(&self) -> bool {
        self.section.demuxer.may_jump()
    }

    /// Whether a forward step of a live source's timestamps stands for pictures that were lost.
    pub fn is_hole(&self, step_seconds: f64) -> bool {
        self.playlist.as_ref().is_some_and(|playlist| playlist.is_hole(step_seconds))
    }

    /// Whether a live source whose packets ran out has ended for good, as opposed to a connection that closed.
    pub fn is_end_of_stream(&self) -> bool {
        let has_size = || self.get_input().io_size().is_some_and(|size| size > 0);
        match &self.playlist {
            Some(playlist) => playlist.has_ended(),
            None => self.is_pipe || (!self.section.demuxer.has_failed_read() && has_size()),
        }
    }

    /// The start of the file. Empty for a live source, and if it cannot be read.
    pub fn read_header(&self) -> Vec<u8> {
        self.section.reader.clone().and_then(|mut reader| reader.read_prefix(HEADER_BYTES).ok()).unwrap_or_default()
    }

    pub fn declared(&self) -> Declared {
        let stream = self.stream();
        // SAFETY: the stream lives as long as the context.
        let aspect = Rational::from(unsafe { (*stream.as_ptr()).sample_aspect_ratio });
        let matrix = stream.side_data().find(|data| data.kind() == side_data::Type::DisplayMatrix);
        let timecode = |tags: ffmpeg_next::DictionaryRef<'_>| tags.get("timecode").map(str::to_owned);
        let start_timecode = timecode(stream.metadata()).or_else(|| timecode(self.get_input().metadata()));
        Declared {
            pixel_aspect: positive(aspect),
            display_matrix: matrix.map(|data| data.data().to_vec()),
            start_timecode: start_timecode.unwrap_or_default(),
        }
    }

    /// To a key frame at most `within` seconds before a timestamp. Returns whether it did.
    pub fn seek_before(&mut self, timestamp: f64, within: f64) -> bool {
        let [earliest, latest] =
            [timestamp - within, timestamp].map(|it| (it / f64::from(self.stream().time_base())) as i64);
        !self.has_several_sections
            && self.section.demuxer.seek_to_key_frame(self.section.follower.stream, earliest, latest)
    }

    /// The next packet of any stream, and whether it is the video's.
    pub fn next_packet(&mut self) -> Option<(Packet, bool)> {
        let started = Instant::now();
        let packet = loop {
            match self.section.demuxer.next_packet() {
                Some(packet) => break packet,
                None => self.advance_section()?,
            }
        };
        if let Some(playlist) = &mut self.playlist {
            playlist.record_read_time(started.elapsed());
        }
        let OpenSection { demuxer, follower, .. } = &mut self.section;
        if packet.stream() != follower.stream
            && let Some(first) = demuxer.describe_video_packet(&packet).filter(|track| follower.is_candidate(track))
        {
            let previous_stream = follower.stream;
            follower.assign_stream(first, demuxer.peek_video_packets());
            if follower.stream != previous_stream {
                self.splice.get_or_insert(Splice::Stream);
            }
        }
        let is_video = packet.stream() == follower.stream;
        if is_video {
            demuxer.report_progress(&packet);
            let codec = self.stream().parameters().id();
            if self.codec.replace(codec).is_some_and(|previous| previous != codec) {
                self.splice.get_or_insert(Splice::Codec);
            }
        }
        Some((packet, is_video))
    }

    /// The splice before the latest video packet, if there was one.
    pub fn take_splice(&mut self) -> Option<Splice> {
        self.splice.take()
    }

    /// Moves to the next section that can be opened. Returns `None` at the end and after a transient failure.
    fn advance_section(&mut self) -> Option<()> {
        let mut gap_seconds = if let Some(Splice::Section { gap_seconds }) = self.splice { gap_seconds } else { 0.0 };
        loop {
            self.check_transient_failure().ok()?;
            gap_seconds += self.queue.readers.front()?.1;
            self.earlier_damage = self.damage();
            match self.queue.open_next(&self.pulse) {
                Ok(section) => {
                    (self.section, self.splice) = (section, Some(Splice::Section { gap_seconds }));
                    return Some(());
                }
                Err(error @ (ExtractError::Unreadable(_) | ExtractError::OutOfMemory)) => {
                    self.transient_failure = Some(error);
                }
                Err(error) => {
                    _ = self.earlier_damage.get_or_insert(format!("some of its segments are unusable ({error})"))
                }
            }
        }
    }

    /// Fails if reading stopped for a cause that another attempt may not have: a disk error or a lack of memory.
    pub fn check_transient_failure(&self) -> Result<(), ExtractError> {
        self.transient_failure.clone().map_or_else(|| self.section.demuxer.check_transient_failure(), Err)
    }

    /// Why the packets ran out early, if they did.
    pub fn damage(&self) -> Option<String> {
        let OpenSection { demuxer, kind, .. } = &self.section;
        if *kind == FileKind::WebPAnimation {
            return demuxer.has_failed_read().then(|| "a frame of the animation is missing or corrupt".into());
        }
        self.earlier_damage.clone().or_else(|| demuxer.describe_damage(&self.stream(), || self.read_header()))
    }
}

pub fn positive(ratio: Rational) -> Option<f64> {
    (ratio.numerator() > 0 && ratio.denominator() > 0).then(|| ratio.into())
}
