//! Selects a video track, and follows it when it continues in another stream.
//!
//! FFmpeg makes a new stream for each new PID of an MPEG transport stream, also inside HLS, where it exposes no
//! programme map. So the order of the packets decides: the packets of two tracks are interleaved, and a stream whose
//! packets start when another's stop is its successor.

use std::collections::HashSet;

/// Multiplexers interleave more finely than this. MPEG-2 Systems requires a timestamp every 0.7 seconds.
const MAX_INTERLEAVE_SECONDS: f64 = 0.8;
/// The same limit for packets without timestamps.
const MAX_INTERLEAVE_PACKETS: usize = 120;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct VideoPacket {
    pub stream: usize,
    /// Streams are numbered in the order of their programme numbers.
    pub programme: i32,
    /// The byte offset of its start. A demuxer emits a stream's last packets only when that stream resumes or the file
    /// ends, so only the offset shows their order.
    pub position: Option<u64>,
    pub seconds: Option<f64>,
}

impl VideoPacket {
    fn is_before(&self, position: Option<u64>) -> bool {
        self.position.zip(position).is_some_and(|(own, other)| own < other)
    }
}

/// Whether the stream of `first`, its first packet, replaces `predecessor`, judged by the `later` packets.
pub fn is_successor(first: VideoPacket, predecessor: usize, later: impl Iterator<Item = VideoPacket>) -> bool {
    let mut packet_count = 0;
    for packet in later {
        if packet.stream == predecessor && !packet.is_before(first.position) {
            return false;
        }
        if packet.stream == first.stream {
            packet_count += 1;
            let seconds = packet.seconds.zip(first.seconds).map_or(0.0, |(now, start)| now - start);
            if seconds > MAX_INTERLEAVE_SECONDS || packet_count > MAX_INTERLEAVE_PACKETS {
                break;
            }
        }
    }
    // A corrupt PID makes a stream of one packet, which the demuxer emits at the end of the file.
    packet_count > 0
}

/// The streams that first appear in `packets` as the successor of an earlier one.
pub fn find_successors(packets: &[VideoPacket]) -> HashSet<usize> {
    let (mut seen, mut successors) = (Vec::new(), HashSet::new());
    for (index, &first) in packets.iter().enumerate() {
        if !seen.contains(&first.stream) {
            let later = &packets[index + 1..];
            if seen.iter().any(|&predecessor| is_successor(first, predecessor, later.iter().copied())) {
                successors.insert(first.stream);
            }
            seen.push(first.stream);
        }
    }
    successors
}

pub struct TrackFollower {
    /// The stream that carries the selected track now.
    pub stream: usize,
    pub track_index: usize,
    pub track_count: usize,
    other_streams: HashSet<usize>,
    /// Where `stream` took over.
    switch_position: Option<u64>,
}

impl TrackFollower {
    /// `tracks` has the first stream of each track.
    pub fn new(tracks: &[usize], track_index: usize) -> Self {
        let stream = tracks[track_index];
        let other_streams = tracks.iter().copied().filter(|&other| other != stream).collect();
        Self { stream, track_index, track_count: tracks.len(), other_streams, switch_position: None }
    }

    /// Whether `packet` starts a stream that may continue the track.
    pub fn is_candidate(&self, packet: &VideoPacket) -> bool {
        packet.stream != self.stream
            && !self.other_streams.contains(&packet.stream)
            && !packet.is_before(self.switch_position)
    }

    /// Assigns the stream of a candidate to a track, reading as few `later` packets as it can.
    pub fn assign_stream(&mut self, first: VideoPacket, later: impl Iterator<Item = VideoPacket>) {
        let mut candidates = vec![first];
        let later = later.inspect(|packet| {
            if self.is_candidate(packet) && candidates.iter().all(|known| known.stream != packet.stream) {
                candidates.push(*packet);
            }
        });
        if !is_successor(first, self.stream, later) {
            self.other_streams.insert(first.stream);
            self.track_count = self.track_count.max(2);
            return;
        }
        // All programmes of a multiplex may change their PIDs at once.
        candidates.sort_by_key(|packet| (packet.programme, packet.stream));
        self.track_count = self.track_count.max(candidates.len());
        let successor = candidates.remove(self.track_index.min(candidates.len() - 1));
        self.other_streams.extend(candidates.iter().map(|packet| packet.stream));
        (self.stream, self.switch_position) = (successor.stream, successor.position);
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    /// Interleaves the streams of each span at 25 packets a second. As in FFmpeg, each stream lags by two packets.
    fn multiplex(spans: &[(Vec<usize>, usize)]) -> Vec<VideoPacket> {
        let (mut packets, mut buffered, mut position) = (Vec::new(), Vec::<VideoPacket>::new(), 0);
        for (streams, frame_count) in spans {
            for (frame, &stream) in
                (0..*frame_count).flat_map(|frame| streams.iter().map(move |stream| (frame, stream)))
            {
                position += 1;
                let seconds = Some(frame as f64 / 25.0);
                buffered.push(VideoPacket { stream, programme: stream as i32 % 2, position: Some(position), seconds });
                if buffered.iter().filter(|packet| packet.stream == stream).count() > 2 {
                    packets.push(buffered.remove(buffered.iter().position(|packet| packet.stream == stream).unwrap()));
                }
            }
        }
        [packets, buffered].concat()
    }

    #[test]
    fn each_track_is_followed_through_changes_of_its_stream() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        for _ in 0..200 {
            let track_count = rng.random_range(1..=2);
            let mut streams = Vec::from_iter(0..track_count);
            let mut spans = vec![(streams.clone(), rng.random_range(30..100))];
            for _ in 0..rng.random_range(0..6) {
                // Track 0 has even streams and track 1 has odd ones. Earlier streams return.
                streams.iter_mut().for_each(|stream| *stream = *stream % 2 + 2 * rng.random_range(0..3));
                spans.push((streams.clone(), rng.random_range(30..100)));
            }
            let packets = multiplex(&spans);
            let successors = find_successors(&packets);
            assert!(packets.iter().all(|packet| successors.contains(&packet.stream) == (packet.stream >= 2)));
            for track_index in 0..track_count {
                let (mut follower, mut followed) = (TrackFollower::new(&spans[0].0, track_index), Vec::new());
                for (index, &packet) in packets.iter().enumerate() {
                    if follower.is_candidate(&packet) {
                        follower.assign_stream(packet, packets[index + 1..].iter().copied());
                    }
                    followed.extend((packet.stream == follower.stream).then_some(packet));
                }
                let frame_count: usize = spans.iter().map(|(_, frame_count)| frame_count).sum();
                assert!(followed.iter().all(|packet| packet.stream % 2 == track_index), "{spans:?}");
                assert!(followed.is_sorted_by_key(|packet| packet.position), "{spans:?}");
                assert!(followed.len() + 2 * (spans.len() - 1) >= frame_count, "{spans:?}");
                assert_eq!(follower.track_count, track_count);
            }
        }
    }
}
