//! Numbers the video tracks of an input, and selects one.

use ffmpeg_next::ffi;

use super::demuxer::{Demuxer, find_best_video, is_video};
use super::tracks::{TrackFollower, VideoPacket, find_successors};
use crate::ExtractError;

/// How many packets of each video stream are read to see whether the streams are interleaved.
const SAMPLED_PACKETS_PER_STREAM: usize = 64;

/// `requested` is counted from 1.
pub fn select_track(
    demuxer: &mut Demuxer,
    is_live: bool,
    requested: Option<u32>,
) -> Result<TrackFollower, ExtractError> {
    let mut tracks: Vec<usize> = demuxer.input.streams().filter(is_video).map(|stream| stream.index()).collect();
    // FFmpeg's order is that in which the programmes' tables happened to arrive.
    tracks.sort_by_key(|&stream| demuxer.get_programme(stream));
    let has_variants = demuxer.input.format().name() == "hls"
        && tracks.iter().any(|&stream| demuxer.get_programme(stream) != demuxer.get_programme(tracks[0]));
    let mut default_stream = find_best_video(&demuxer.input).map(|stream| stream.index());
    if has_variants {
        tracks.dedup_by_key(|stream| demuxer.get_programme(*stream));
    } else if tracks.len() > 1 && demuxer.may_jump() {
        let packets = sample_packets(demuxer, &tracks, is_live);
        let successors = find_successors(&packets);
        tracks.retain(|stream| !successors.contains(stream));
        default_stream = tracks.iter().copied().find(|&stream| packets.iter().any(|packet| packet.stream == stream));
    }
    if tracks.is_empty() {
        return Err(ExtractError::NotVideo("it has no moving pictures".into()));
    }
    let count = tracks.len() as u32;
    let track_index = match requested {
        Some(requested) if !(1..=count).contains(&requested) => {
            return Err(ExtractError::NoSuchTrack { requested, count });
        }
        Some(requested) => requested as usize - 1,
        // What probing sees of a live source differs between connections.
        None if is_live => 0,
        None => tracks.iter().position(|&stream| Some(stream) == default_stream).unwrap_or(0),
    };
    if has_variants {
        discard_other_variants(demuxer, tracks[track_index]);
    }
    Ok(TrackFollower::new(&tracks, track_index))
}

/// Reads ahead in a file until each of `streams` has been seen for long enough, and in a live source for a few seconds.
fn sample_packets(demuxer: &mut Demuxer, streams: &[usize], is_live: bool) -> Vec<VideoPacket> {
    let sample_size = SAMPLED_PACKETS_PER_STREAM * streams.len();
    let (mut packets, mut unseen_streams, mut remaining_count) = (Vec::new(), streams.to_vec(), sample_size);
    for packet in demuxer.peek_video_packets() {
        packets.push(packet);
        let is_new = unseen_streams.extract_if(.., |stream| *stream == packet.stream).count() > 0;
        remaining_count = if is_new { sample_size } else { remaining_count.saturating_sub(1) };
        if remaining_count == 0 && (is_live || unseen_streams.is_empty()) {
            break;
        }
    }
    packets
}

/// FFmpeg downloads every variant of an HLS playlist that has a stream which is not discarded.
fn discard_other_variants(demuxer: &mut Demuxer, selected_stream: usize) {
    for index in 0..demuxer.input.nb_streams() as usize {
        if demuxer.get_programme(index) != demuxer.get_programme(selected_stream)
            && let Some(mut stream) = demuxer.input.stream_mut(index)
        {
            // SAFETY: the stream is alive, and libavformat lets the caller set this field.
            unsafe { (*stream.as_mut_ptr()).discard = ffi::AVDiscard::AVDISCARD_ALL };
        }
    }
}
