//! Lists what a file holds besides its pictures, without decoding it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use borsh::{BorshDeserialize, BorshSerialize};
use ffmpeg_next::format::context::Input;
use ffmpeg_next::format::stream::{Disposition, Stream};
use ffmpeg_next::{codec, media};

use super::{Job, Record, RecordSink};
use crate::ExtractError;
use crate::decode::Decoders;
use crate::decode::container::Container;

/// Tags that a transcoder drops and that cannot be recreated, each with its name in messages.
const IRREPLACEABLE_TAGS: [(&str, &str); 4] = [
    ("location", "location"),
    ("com.apple.quicktime.location.ISO6709", "location"),
    ("com.apple.quicktime.content.identifier", "Live Photo identifier"),
    ("timecode", "timecode"),
];

#[derive(Clone, Copy, PartialEq, BorshSerialize, BorshDeserialize)]
pub enum TrackKind {
    Audio { channel_count: u16, sample_rate: u32 },
    Subtitles,
    Video,
    CoverArt,
    Attachment,
    Data,
}

#[derive(BorshSerialize, BorshDeserialize)]
pub struct Track {
    pub stream_index: usize,
    pub kind: TrackKind,
    /// Of the packets' payloads, which remuxing preserves.
    pub payload_hash: [u8; 32],
    pub byte_count: u64,
    pub packet_count: u64,
    /// The lowest and the highest presentation time.
    pub time_range_ms: Option<[i64; 2]>,
}

#[derive(BorshSerialize, BorshDeserialize)]
pub struct Inventory {
    pub(super) video: Track,
    /// Every non-empty track except `video`.
    pub(super) other_tracks: Vec<Track>,
    /// Start times in milliseconds, with titles.
    pub(super) chapters: Vec<(i64, String)>,
    /// Names from [`IRREPLACEABLE_TAGS`], with values.
    pub(super) tags: BTreeSet<(String, String)>,
    /// The video is embedded in a photo, which is not one of the tracks.
    pub(super) is_motion_photo: bool,
}

impl Decoders {
    pub fn read_inventory(&self, path: &Path) -> Result<Inventory, ExtractError> {
        let mut decoding = self.inspect(path, Job::Inventory)?;
        let record = std::iter::from_fn(|| decoding.next_record()).last();
        decoding.finish()?;
        if let Some(Record::Inventory(inventory)) = record { Ok(inventory) } else { Err(ExtractError::Cancelled) }
    }
}

struct TrackBuilder {
    track: Track,
    hasher: blake3::Hasher,
    ms_per_tick: f64,
}

impl TrackBuilder {
    fn new(stream: &Stream) -> Self {
        let track = Track {
            stream_index: stream.index(),
            kind: get_track_kind(stream),
            payload_hash: [0; 32],
            byte_count: 0,
            packet_count: 0,
            time_range_ms: None,
        };
        let mut builder =
            Self { track, hasher: blake3::Hasher::new(), ms_per_tick: 1000.0 * f64::from(stream.time_base()) };
        if builder.track.kind == TrackKind::Attachment {
            // SAFETY: the stream is alive, and its extradata, which is an attachment's content, has the stated size.
            unsafe {
                let parameters = &*(*stream.as_ptr()).codecpar;
                if parameters.extradata_size > 0 {
                    let content = std::slice::from_raw_parts(parameters.extradata, parameters.extradata_size as usize);
                    builder.add_payload(content, None);
                }
            }
        }
        builder
    }

    fn add_payload(&mut self, payload: &[u8], timestamp: Option<i64>) {
        self.hasher.update(payload);
        self.track.byte_count += payload.len() as u64;
        self.track.packet_count += 1;
        if let Some(timestamp) = timestamp.filter(|_| self.track.kind != TrackKind::CoverArt) {
            let time_ms = (timestamp as f64 * self.ms_per_tick) as i64;
            let [start_ms, end_ms] = self.track.time_range_ms.unwrap_or([time_ms; 2]);
            self.track.time_range_ms = Some([start_ms.min(time_ms), end_ms.max(time_ms)]);
        }
    }

    fn finish(self) -> Track {
        Track { payload_hash: self.hasher.finalize().into(), ..self.track }
    }
}

fn get_track_kind(stream: &Stream) -> TrackKind {
    match stream.parameters().medium() {
        media::Type::Audio => {
            let decoder =
                codec::Context::from_parameters(stream.parameters()).and_then(|codec| codec.decoder().audio());
            let (channel_count, sample_rate) = decoder.map_or((0, 0), |decoder| (decoder.channels(), decoder.rate()));
            TrackKind::Audio { channel_count, sample_rate }
        }
        media::Type::Video if stream.disposition().contains(Disposition::ATTACHED_PIC) => TrackKind::CoverArt,
        media::Type::Video => TrackKind::Video,
        media::Type::Subtitle => TrackKind::Subtitles,
        media::Type::Attachment => TrackKind::Attachment,
        media::Type::Data | media::Type::Unknown => TrackKind::Data,
    }
}

pub(super) fn send_inventory(mut container: Container, send: RecordSink) -> Result<(), ExtractError> {
    let streams = container.get_input().streams();
    let mut builders: BTreeMap<_, _> = streams.map(|stream| (stream.index(), TrackBuilder::new(&stream))).collect();
    while let Some((packet, _)) = container.next_packet() {
        // MPEG-TS and FLV announce streams in the middle of a file.
        let Some(stream) = container.get_input().stream(packet.stream()) else { continue };
        let builder = builders.entry(stream.index()).or_insert_with(|| TrackBuilder::new(&stream));
        builder.add_payload(packet.data().unwrap_or_default(), packet.pts().or(packet.dts()));
    }
    if let Some(damage) = container.damage() {
        return Err(ExtractError::Damaged(damage));
    }
    let (input, video_stream) = (container.get_input(), container.stream());
    let video = builders.remove(&video_stream.index()).unwrap_or_else(|| TrackBuilder::new(&video_stream)).finish();
    let other_tracks = builders.into_values().map(TrackBuilder::finish).filter(|track| track.byte_count > 0).collect();
    let dictionaries = [input.metadata(), video_stream.metadata()];
    let tags = dictionaries.iter().flat_map(|dictionary| {
        IRREPLACEABLE_TAGS.iter().filter_map(|(key, name)| Some(((*name).to_owned(), dictionary.get(key)?.to_owned())))
    });
    Ok(send(Record::Inventory(Inventory {
        video,
        other_tracks,
        chapters: list_chapters(input),
        tags: tags.collect(),
        is_motion_photo: container.is_motion_photo(),
    }))?)
}

fn list_chapters(input: &Input) -> Vec<(i64, String)> {
    let chapters = input.chapters().map(|chapter| {
        let start_ms = 1000.0 * chapter.start() as f64 * f64::from(chapter.time_base());
        (start_ms as i64, chapter.metadata().get("title").unwrap_or_default().to_owned())
    });
    chapters.collect()
}
