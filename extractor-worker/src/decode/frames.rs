//! Packets in, timed frames out.

use std::collections::VecDeque;

use ffmpeg_next::codec::Id;
use ffmpeg_next::{Discard, Error, Packet, decoder, ffi, frame, picture};

use super::Purpose;
use super::codec::open_decoder;
use super::container::{Container, Splice};
use super::gop_timecode::read_gop_timecode;
use super::losses::Losses;
use super::memory::check_memory;
use super::thinner::{Next, Thinner, Waiting};
use super::timeline::Timeline;
use crate::ExtractError;

/// At lower frame rates, the frames left after skipping would be too far apart.
const SKIPPABLE_GAP_SECONDS: f64 = 0.051;
/// Less than this is decoded rather than skipped.
const LEAP_SECONDS: f64 = 15.0;
/// Sixteen for reordering, and as many for threads.
const MOST_DELAYED_FRAMES: usize = 32;
/// Encoders write this when they have no timecode.
const UNSET_TIMECODE: &str = "00:00:00:00";

/// The decoder of one stream, up to the next splice.
struct StreamDecoder {
    decoder: decoder::Video,
    /// Taken out while it is asked, since it reads through this.
    thinner: Option<Thinner<Packet>>,
    is_intra_only: bool,
    /// How many key frames were whole pictures that a decoder can start from, unless one was not.
    sound_keys: Option<u32>,
    /// The timestamps of the latest packets that the container calls key frames.
    sent_keys: VecDeque<Option<i64>>,
    /// A packet was sent since the last cut.
    is_in_group: bool,
    /// The decoder is giving its last frames before a cut.
    is_draining: bool,
    has_frame: bool,
}

impl StreamDecoder {
    fn open(container: &Container, threads: usize) -> Result<Self, ExtractError> {
        let decoder = open_decoder(container, threads)?;
        Ok(Self {
            // SAFETY: descriptors are static.
            is_intra_only: unsafe { ffi::avcodec_descriptor_get(decoder.id().into()).as_ref() }
                .is_some_and(|codec| codec.props & ffi::AV_CODEC_PROP_INTRA_ONLY != 0),
            decoder,
            thinner: Some(Thinner::new()),
            sound_keys: Some(0),
            sent_keys: VecDeque::new(),
            is_in_group: false,
            is_draining: false,
            has_frame: false,
        })
    }
}

pub struct FrameReader {
    container: Container,
    stream: StreamDecoder,
    timeline: Timeline,
    purpose: Purpose,
    threads: usize,
    has_loop_filter: bool,
    /// What follows the latest frame, if that had to be known.
    ahead: Option<Option<frame::Video>>,
    /// The first packet after a splice, which waits until the decoder has drained.
    pending_splice: Option<(Splice, Packet)>,
    /// The same packet, once the new decoder is open.
    first_packet: Option<Packet>,
    /// Each field may come in a packet of its own.
    may_be_split: bool,
    gop_timecode: Option<String>,
    losses: Losses,
}

impl FrameReader {
    pub fn new(container: Container, purpose: Purpose, threads: usize) -> Result<Self, ExtractError> {
        Ok(Self {
            stream: StreamDecoder::open(&container, threads)?,
            timeline: Timeline::new(&container),
            container,
            purpose,
            threads,
            has_loop_filter: false,
            ahead: None,
            pending_splice: None,
            first_packet: None,
            may_be_split: false,
            gop_timecode: None,
            losses: Losses::default(),
        })
    }

    /// Makes decoding bit-exact, for measuring quality. Must be called before the first frame is read.
    pub fn enable_loop_filter(&mut self) {
        self.has_loop_filter = true;
        // SAFETY: libavcodec lets the caller change this field between packets.
        unsafe { (*self.stream.decoder.as_mut_ptr()).skip_loop_filter = Discard::Default.into() };
    }

    pub fn get_container(&self) -> &Container {
        &self.container
    }

    /// With its time. Not to be called after the end.
    pub fn next(&mut self) -> Result<Option<(frame::Video, u32)>, ExtractError> {
        let frame = loop {
            if let Some(frame) = self.ahead.take().map_or_else(|| self.receive(), Ok)? {
                break frame;
            }
            let undecoded_seconds = self.losses.is_failing().then(|| self.timeline.take_undecoded_seconds());
            self.losses.pass(undecoded_seconds.unwrap_or(0.0));
            self.container.check_transient_failure()?;
            let Some((splice, packet)) = self.pending_splice.take() else { return Ok(None) };
            self.stream = StreamDecoder::open(&self.container, self.threads)?;
            if self.has_loop_filter {
                self.enable_loop_filter();
            }
            self.timeline.start_splice(splice, &self.container);
            self.first_packet = Some(packet);
        };
        let mut timestamp = self.timeline.get_timestamp(&frame);
        if let Some(own) = timestamp.filter(|&own| self.purpose != Purpose::Live && self.timeline.is_far_ahead(own)) {
            let ahead = self.receive()?;
            let next = ahead.as_ref().and_then(|next| self.timeline.get_timestamp(next));
            timestamp.take_if(|_| next.is_some_and(|next| self.timeline.clock.is_stray(own, next)));
            self.ahead = Some(ahead);
        }
        let (time_ms, step_seconds) = self.timeline.add_frame(timestamp, &self.container)?;
        self.losses.pass(step_seconds);
        self.stream.has_frame = true;
        Ok(Some((frame, time_ms)))
    }

    /// Returns `None` at the end and at a splice.
    fn receive(&mut self) -> Result<Option<frame::Video>, ExtractError> {
        let mut frame = frame::Video::empty();
        loop {
            match self.stream.decoder.receive_frame(&mut frame) {
                Ok(()) => {
                    self.note_key(&frame);
                    self.container.pulse.beat();
                    return Ok(Some(frame));
                }
                Err(Error::Eof) if std::mem::take(&mut self.stream.is_draining) => self.stream.decoder.flush(),
                Err(Error::Eof) => return Ok(None),
                Err(Error::Other { errno: ffmpeg_next::error::EAGAIN }) => self.feed()?,
                Err(error) => self.record_failure(error, true)?,
            }
        }
    }

    /// Fails if the cause is a lack of memory, which must not be stored as damage of the file.
    fn record_failure(&mut self, error: Error, is_loss: bool) -> Result<(), ExtractError> {
        check_memory(error, self.stream.decoder.width() as usize * self.stream.decoder.height() as usize)?;
        if is_loss {
            self.losses.fail();
        }
        Ok(())
    }

    /// Skips to the key frame before a time that is far ahead, where the format allows that.
    pub fn leap_toward(&mut self, time_ms: u32) {
        let seconds = f64::from(time_ms) / 1000.0;
        let is_far = self.timeline.latest_frame_seconds.is_some_and(|latest| seconds > latest + LEAP_SECONDS);
        if is_far && self.container.seek_before(seconds - self.timeline.clock.time_of(0.0), LEAP_SECONDS) {
            self.stream.decoder.flush();
            self.ahead = None;
        }
    }

    /// Some containers call every frame a key frame, and some encoders refresh the picture bit by bit.
    fn note_key(&mut self, frame: &frame::Video) {
        let stream = &mut self.stream;
        self.may_be_split |= frame.is_interlaced() && matches!(stream.decoder.id(), Id::H264 | Id::HEVC);
        if stream.sent_keys.contains(&frame.pts()) {
            let is_valid = frame.kind() == picture::Type::I && !self.may_be_split;
            stream.sound_keys = stream.sound_keys.filter(|_| is_valid).map(|keys| keys + 1);
        }
    }

    /// The archive needs few frames. Time zero is the first of all frames, and skipping needs timestamps.
    fn may_skip(&self) -> bool {
        !self.purpose.needs_every_frame() && self.stream.has_frame && self.timeline.gap_seconds < SKIPPABLE_GAP_SECONDS
    }

    fn feed(&mut self) -> Result<(), ExtractError> {
        let may_thin = self.may_skip() && (self.stream.is_intra_only || self.stream.sound_keys >= Some(2));
        let origin = may_thin.then(|| -self.timeline.clock.time_of(0.0));
        let mut thinner = self.stream.thinner.take().expect("it is put back");
        let next = thinner.next(origin, || self.read());
        self.stream.thinner = Some(thinner);
        match next {
            Next::Decode(packet) => self.send(packet),
            Next::Cut if self.stream.is_intra_only || !std::mem::take(&mut self.stream.is_in_group) => Ok(()),
            end => {
                self.stream.is_draining = matches!(end, Next::Cut);
                // An error is that of a packet that another thread had in hand. The decoder drains all the same.
                self.stream.decoder.send_eof().or_else(|error| self.record_failure(error, true))
            }
        }
    }

    /// Returns `None` at the end and at a splice.
    fn read(&mut self) -> Option<Waiting<Packet>> {
        if self.pending_splice.is_some() {
            return None;
        }
        let mut video_packets = std::iter::from_fn(|| self.container.next_packet()).filter(|(_, is_video)| *is_video);
        let packet = self.first_packet.take().or_else(|| Some(video_packets.next()?.0))?;
        if let Some(splice) = self.container.take_splice() {
            self.pending_splice = Some((splice, packet));
            return None;
        }
        if self.gop_timecode.is_none()
            && self.timeline.latest_frame_seconds.is_none()
            && matches!(self.stream.decoder.id(), Id::MPEG1VIDEO | Id::MPEG2VIDEO)
        {
            self.gop_timecode = read_gop_timecode(packet.data().unwrap_or_default(), self.container.stream().rate());
        }
        let timestamp = self.timeline.add_packet(&packet);
        Some(Waiting { bytes: packet.size(), is_key: packet.is_key() || self.stream.is_intra_only, timestamp, packet })
    }

    fn send(&mut self, packet: Packet) -> Result<(), ExtractError> {
        let may_skip = self.may_skip() && packet.pts().is_some();
        let stream = &mut self.stream;
        stream.is_in_group = true;
        self.losses.sent += 1;
        if packet.is_key() {
            stream.sent_keys.push_front(packet.pts());
            stream.sent_keys.truncate(MOST_DELAYED_FRAMES);
        }
        // SAFETY: libavcodec lets the caller change this field between packets.
        unsafe {
            (*stream.decoder.as_mut_ptr()).skip_frame =
                if may_skip { Discard::NonReference } else { Discard::Default }.into()
        };
        let sent = if packet.size() > 0 { stream.decoder.send_packet(&packet) } else { Ok(()) };
        sent.or_else(|error| self.record_failure(error, self.stream.has_frame))
    }

    pub fn duration_ms(&self) -> u32 {
        self.timeline.get_duration_ms()
    }

    pub fn frame_rate(&self) -> f32 {
        let packet_rate = self.timeline.get_packet_rate();
        let stated = self.stream.decoder.frame_rate().and_then(super::container::positive);
        let is_split = self.may_be_split && stated.is_some_and(|stated| (packet_rate / stated - 2.0).abs() < 0.1);
        (if is_split { packet_rate / 2.0 } else { packet_rate }) as f32
    }

    /// The timecode of the first frame, if the MPEG-2 video stream has one.
    pub fn get_gop_timecode(&self) -> Option<&str> {
        self.gop_timecode.as_deref().filter(|&timecode| timecode != UNSET_TIMECODE)
    }

    pub fn damage(&self) -> Option<String> {
        self.container.damage().or_else(|| self.losses.damage())
    }
}
