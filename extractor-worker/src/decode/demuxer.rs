//! The packets of one opened input, with look-ahead, and whether they were all there.

use std::collections::VecDeque;
use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use ffmpeg_next::format::context::Input;
use ffmpeg_next::format::stream::{Disposition, Stream};
use ffmpeg_next::{Error, Packet, ffi, media};

use super::container::positive;
use super::memory::check_memory;
use super::opening::check_disk;
use super::pulse::Pulse;
use super::tracks::VideoPacket;
use crate::ExtractError;

/// A stream may end this much before its container says that it does.
const DURATION_SLACK_SECONDS: f64 = 0.5;
/// Above FFmpeg's probe size, so that every stream that probing found can be seen.
const MAX_LOOK_AHEAD_BYTES: usize = 32 << 20;
/// Counted for each queued packet, besides its data.
const PACKET_OVERHEAD_BYTES: usize = 256;
const ASF_FILE_PROPERTIES_GUID: &[u8] = b"\xa1\xdc\xab\x8c\x47\xa9\xcf\x11\x8e\xe4\x00\xc0\x0c\x20\x53\x65";

pub struct Demuxer {
    pub input: Input,
    is_live: bool,
    pulse: Arc<Pulse>,
    /// The bytes of the earlier sections, for reports of progress.
    start_bytes: i64,
    queue: VecDeque<Packet>,
    queued_bytes: usize,
    is_at_end: bool,
    /// Where the packets read so far end, over all streams.
    pub reached_seconds: f64,
    reached_bytes: i64,
    last_was_incomplete: bool,
    has_hole: bool,
    read_error: Option<Error>,
}

impl Demuxer {
    pub fn new(mut input: Input, is_live: bool, pulse: Arc<Pulse>, start_bytes: u64) -> Self {
        // Probing decodes frames, which is a noticeable share of a short clip. These containers need none.
        let has_full_header = is_mp4(&input) && find_best_video(&input).is_some_and(|video| video.frames() > 0);
        if !has_full_header {
            // SAFETY: the context is open. A failure leaves it usable, and shows again when frames are decoded.
            unsafe { ffi::avformat_find_stream_info(input.as_mut_ptr(), ptr::null_mut()) };
        }
        Self {
            input,
            is_live,
            pulse,
            start_bytes: start_bytes as i64,
            queue: VecDeque::new(),
            queued_bytes: 0,
            is_at_end: false,
            reached_seconds: 0.0,
            reached_bytes: 0,
            last_was_incomplete: false,
            has_hole: false,
            read_error: None,
        }
    }

    /// Whether timestamps may jump, as they do where broadcast recordings were joined.
    pub fn may_jump(&self) -> bool {
        // SAFETY: an open context has a format.
        unsafe { (*(*self.input.as_ptr()).iformat).flags & ffi::AVFMT_TS_DISCONT != 0 }
    }

    /// The number of the first programme that has the stream, or `i32::MAX`. In HLS it is the index of the variant.
    pub fn get_programme(&self, stream_index: usize) -> i32 {
        // SAFETY: the context is open and is only read. Its programmes live as long as it does.
        unsafe {
            let context = self.input.as_ptr().cast_mut();
            ffi::av_find_program_from_stream(context, ptr::null_mut(), stream_index as i32)
                .as_ref()
                .map_or(i32::MAX, |program| program.id)
        }
    }

    pub fn describe_video_packet(&self, packet: &Packet) -> Option<VideoPacket> {
        let stream = self.input.stream(packet.stream()).filter(is_video)?;
        Some(VideoPacket {
            stream: stream.index(),
            programme: self.get_programme(stream.index()),
            position: packet.position().try_into().ok(),
            seconds: packet.dts().or(packet.pts()).map(|ticks| ticks as f64 * f64::from(stream.time_base())),
        })
    }

    /// The video packets that follow, up to `MAX_LOOK_AHEAD_BYTES`. They stay queued for [`Self::next_packet`].
    pub fn peek_video_packets(&mut self) -> impl Iterator<Item = VideoPacket> {
        let peek = |index: usize| {
            if index == self.queue.len() && self.queued_bytes < MAX_LOOK_AHEAD_BYTES {
                let packet = self.read_packet()?;
                self.queued_bytes += packet.size() + PACKET_OVERHEAD_BYTES;
                self.queue.push_back(packet);
            }
            self.queue.get(index).map(|packet| self.describe_video_packet(packet))
        };
        (0..).map_while(peek).flatten()
    }

    pub fn next_packet(&mut self) -> Option<Packet> {
        let queued = self.queue.pop_front();
        queued
            .inspect(|packet| self.queued_bytes -= packet.size() + PACKET_OVERHEAD_BYTES)
            .or_else(|| self.read_packet())
    }

    /// The library's own iterator hides read errors.
    fn read_packet(&mut self) -> Option<Packet> {
        let mut packet = Packet::empty();
        while !self.is_at_end
            && let Err(error) = packet.read(&mut self.input)
        {
            if error != (Error::Other { errno: ffmpeg_next::error::EAGAIN }) {
                (self.is_at_end, self.read_error) = (true, (error != Error::Eof).then_some(error));
                break;
            }
            // A transport stream says so for each stretch in which it finds no packet, and goes on after it.
            self.has_hole |= self.reached_seconds > 0.0 && !self.is_live;
            match self.get_file() {
                Some(file) if !self.is_live => self.pulse.reach(self.start_bytes + file.pos),
                _ => std::thread::sleep(Duration::from_millis(10)),
            }
        }
        if self.is_at_end {
            return None;
        }
        self.pulse.beat();
        if let (Some(stream), Some(time)) = (self.input.stream(packet.stream()), packet.pts().or(packet.dts())) {
            let end = (time as f64 + packet.duration() as f64) * f64::from(stream.time_base());
            self.reached_seconds = self.reached_seconds.max(end);
        }
        self.reached_bytes = self.reached_bytes.max(packet.position() as i64 + packet.size() as i64);
        self.last_was_incomplete = packet.is_corrupt();
        Some(packet)
    }

    pub fn report_progress(&self, packet: &Packet) {
        self.pulse.reach(self.start_bytes + packet.position() as i64);
    }

    /// To the last key frame of a stream in a range of its timestamps, if its index has one. Returns whether it did.
    pub fn seek_to_key_frame(&mut self, stream_index: usize, earliest: i64, latest: i64) -> bool {
        let Some(stream) = self.input.stream(stream_index).filter(|_| !self.may_jump()) else { return false };
        let is_seekable = self.get_file().is_some_and(|file| file.seekable != 0);
        // SAFETY: the context and its stream are alive, and the entry is read before any other call.
        let has_moved = unsafe {
            let (stream, flags) = (stream.as_ptr().cast_mut(), ffi::AVSEEK_FLAG_BACKWARD);
            let entry = ffi::avformat_index_get_entry_from_timestamp(stream, latest, flags).as_ref();
            entry.is_some_and(|entry| is_seekable && entry.timestamp >= earliest)
                && ffi::av_seek_frame(self.input.as_mut_ptr(), stream_index as i32, latest, flags) >= 0
        };
        if has_moved {
            (self.queue, self.queued_bytes, self.is_at_end) = (VecDeque::new(), 0, false);
        }
        has_moved
    }

    fn get_file(&self) -> Option<&ffi::AVIOContext> {
        // SAFETY: it lives as long as the context, unless the format has none.
        unsafe { (*self.input.as_ptr()).pb.as_ref() }
    }

    /// Fails if reading stopped for a cause that another attempt may not have: a disk error or a lack of memory.
    pub fn check_transient_failure(&self) -> Result<(), ExtractError> {
        self.get_file().filter(|_| !self.is_live).map_or(Ok(()), check_disk)?;
        self.read_error.map_or(Ok(()), |error| check_memory(error, 0))
    }

    /// Some demuxers report the end of the file after an error of the stream below them.
    pub fn has_failed_read(&self) -> bool {
        self.read_error.is_some()
            || self.get_file().is_some_and(|file| file.error < 0 && file.error != ffi::AVERROR_EOF)
    }

    /// Why the packets ran out early, if they did. `read_header` returns the start of the file.
    pub fn describe_damage(&self, video: &Stream, read_header: impl FnOnce() -> Vec<u8>) -> Option<String> {
        if self.last_was_incomplete || self.ends_early(video, read_header) {
            return Some("the file ends before the video does".into());
        }
        let hole = || self.has_hole.then(|| "a part of the file holds no video".into());
        self.read_error.map(|error| format!("reading failed: {error}")).or_else(hole)
    }

    fn ends_early(&self, video: &Stream, read_header: impl FnOnce() -> Vec<u8>) -> bool {
        let file_bytes = self.input.io_size().unwrap_or(i64::MAX);
        if is_mp4(&self.input) {
            // Fragmented files state absurd durations, but the table of samples is always right.
            // SAFETY: the context and its stream are alive, and the entry is read before any other call.
            return unsafe {
                let stream = video.as_ptr().cast_mut();
                let last = ffi::avformat_index_get_entry(stream, ffi::avformat_index_get_entries_count(stream) - 1);
                last.as_ref().is_some_and(|last| last.pos + i64::from(last.size()) > file_bytes)
            };
        }
        // The duration of an ASF file may include time in which no stream has data, so its packet count comes first.
        if self.input.format().name() == "asf"
            && let Some((data_end, packet_bytes)) = parse_asf_layout(&read_header())
            && (file_bytes < data_end || self.reached_bytes + 2 * packet_bytes >= data_end)
        {
            return file_bytes < data_end;
        }
        // SAFETY: the context is open.
        let method = unsafe { (*self.input.as_ptr()).duration_estimation_method };
        let promised = if self.input.format().name() == "avi" {
            // FFmpeg shortens an AVI's duration to fit the file's size, but leaves its frame count.
            video.frames() as f64 * f64::from(video.time_base())
        } else if method == ffi::AVDurationEstimationMethod::AVFMT_DURATION_FROM_STREAM {
            self.input.duration() as f64 / f64::from(ffi::AV_TIME_BASE)
        } else {
            return false;
        };
        promised - self.reached_seconds
            > DURATION_SLACK_SECONDS + positive(video.avg_frame_rate()).map_or(0.0, f64::recip)
    }
}

/// The offset at which the data packets end, and their size. `None` for a broadcast, which states no packet count.
fn parse_asf_layout(header: &[u8]) -> Option<(i64, i64)> {
    const DATA_OBJECT_HEADER_BYTES: i64 = 50;
    let properties = memchr::memmem::find(header, ASF_FILE_PROPERTIES_GUID)?;
    // The upper halves of the 64-bit fields are 0 in files below 4 billion packets.
    let read_u32 = |offset: usize| Some(i64::from(u32::from_le_bytes(*header.get(offset..)?.first_chunk()?)));
    let (header_bytes, packet_count) = (read_u32(16)?, read_u32(properties + 56)?);
    let (is_broadcast, packet_bytes) = (read_u32(properties + 88)? & 1 != 0, read_u32(properties + 96)?);
    let data_end = packet_count.checked_mul(packet_bytes)?.checked_add(header_bytes + DATA_OBJECT_HEADER_BYTES)?;
    (!is_broadcast).then_some((data_end, packet_bytes))
}

fn is_mp4(input: &Input) -> bool {
    input.format().name().starts_with("mov,")
}

/// Cover art and chapter pictures are listed as video, but are none.
pub fn is_video(stream: &Stream<'_>) -> bool {
    stream.parameters().medium() == media::Type::Video && !stream.disposition().contains(Disposition::ATTACHED_PIC)
}

/// The one that a player would show.
pub fn find_best_video(input: &Input) -> Option<Stream<'_>> {
    input.streams().best(media::Type::Video).filter(is_video).or_else(|| input.streams().find(is_video))
}
