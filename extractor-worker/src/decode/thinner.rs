//! Leaves out the packets that the archive has no use for, where key frames are close together.
//!
//! The archive wants a frame near each thumbnail's time and each second. A group of pictures is decoded only until it
//! has given the last of those that the next key frame does not serve.

use std::collections::VecDeque;

use reeltrace_signature::thumbnails::INTERVAL_MS;

/// A frame this near to a wanted time stands for it. The sampler takes one that is a little further off for a held one.
const SLACK_SECONDS: f64 = 0.15;
/// How far ahead a key frame is looked for. In longer groups the tail is a small part.
const MOST_PACKETS: usize = 64;
const MOST_BYTES: usize = 32 << 20;

pub struct Waiting<P> {
    pub packet: P,
    pub bytes: usize,
    pub is_key: bool,
    /// In the file's own seconds.
    pub timestamp: Option<f64>,
}

#[derive(Debug, PartialEq)]
pub enum Next<P> {
    Decode(P),
    /// The packets up to the next key frame were left out, so the decoder must start anew.
    Cut,
    End,
}

pub struct Thinner<P> {
    queue: VecDeque<Waiting<P>>,
    /// The latest timestamp that was decoded since a key frame, if all had one.
    reached: Option<f64>,
    /// After a cut, the key frame's timestamp. Pictures before it would need what was left out.
    resumed_at: Option<f64>,
}

impl<P> Thinner<P> {
    pub fn new() -> Self {
        Self { queue: VecDeque::new(), reached: None, resumed_at: None }
    }

    /// `origin` is the timestamp of time zero. Without it, nothing is left out.
    pub fn next(&mut self, origin: Option<f64>, read: impl FnMut() -> Option<Waiting<P>>) -> Next<P> {
        self.fill(origin.is_some(), read);
        if let Some(key) = origin.and_then(|origin| self.cut(origin)) {
            self.queue.drain(..key);
            (self.reached, self.resumed_at) = (None, self.queue[0].timestamp);
            return Next::Cut;
        }
        let Some(Waiting { packet, is_key, timestamp, .. }) = self.queue.pop_front() else { return Next::End };
        self.reached = if is_key { timestamp } else { self.reached.zip(timestamp).map(|(a, b)| a.max(b)) };
        Next::Decode(packet)
    }

    /// Up to a key frame beyond the first packet.
    fn fill(&mut self, looks_ahead: bool, mut read: impl FnMut() -> Option<Waiting<P>>) {
        loop {
            let has_key = self.queue.len() > 1 && self.queue.back().is_some_and(|last| last.is_key);
            let is_full =
                || self.queue.len() >= MOST_PACKETS || self.queue.iter().map(|it| it.bytes).sum::<usize>() > MOST_BYTES;
            if !self.queue.is_empty() && (!looks_ahead || has_key || is_full()) {
                return;
            }
            let Some(next) = read() else { return };
            let is_leading = !next.is_key && next.timestamp.zip(self.resumed_at).is_some_and(|(own, key)| own < key);
            if !is_leading {
                self.resumed_at = None;
                self.queue.push_back(next);
            }
        }
    }

    /// The position of the next key frame, if nothing before it is needed.
    fn cut(&self, origin: f64) -> Option<usize> {
        let (first, key) = (self.queue.front()?, self.queue.back().filter(|last| last.is_key && self.queue.len() > 1)?);
        let [own, next_key] = [first.timestamp? - origin, key.timestamp? - origin];
        if first.is_key {
            // Intra-only video can afford the very nearest frame.
            let half_gap = (next_key - own) / 2.0;
            let is_spare = last_wanted_before(own + half_gap) < own - 1.1 * half_gap;
            return (self.queue.len() == 2 && (0.0..SLACK_SECONDS).contains(&half_gap) && is_spare).then_some(1);
        }
        let reached = self.reached? - origin;
        // Earlier pictures may be the ones that are wanted, and later ones are in order.
        let is_tail = reached < own && own < next_key && next_key - reached < 1.0;
        (is_tail && last_wanted_before(next_key - SLACK_SECONDS) <= reached + SLACK_SECONDS)
            .then_some(self.queue.len() - 1)
    }
}

fn last_wanted_before(seconds: f64) -> f64 {
    let interval = f64::from(INTERVAL_MS) / 1000.0;
    ((seconds / interval).floor() * interval).max(seconds.floor())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The numbers of the frames that are decoded, of 250 at 25 a second, with `between` B-frames before each anchor.
    fn decoded(group: usize, between: usize) -> Vec<usize> {
        let anchors = (0..250usize).step_by(between + 1);
        let order = anchors.flat_map(|anchor| [anchor].into_iter().chain(anchor.saturating_sub(between)..anchor));
        let mut packets = order.map(|at| Waiting {
            packet: at,
            bytes: 1,
            is_key: at % group == 0,
            timestamp: Some(7.0 + at as f64 / 25.0),
        });
        let (mut thinner, mut frames, mut is_cut_off) = (Thinner::new(), Vec::new(), false);
        loop {
            match thinner.next(Some(7.0), || packets.next()) {
                Next::Decode(frame) => {
                    assert!(!std::mem::take(&mut is_cut_off) || frame % group == 0);
                    let (key, anchor) = (frame / group * group, frame.next_multiple_of(between + 1));
                    assert!(
                        (key..=anchor).step_by(between + 1).all(|it| it == frame || frames.contains(&it)),
                        "{frame}"
                    );
                    frames.push(frame);
                }
                Next::Cut => is_cut_off = true,
                Next::End => return frames,
            }
        }
    }

    #[test]
    fn each_wanted_time_keeps_a_frame_near_it_and_each_frame_what_it_needs() {
        for (group, between, most, slack) in
            [(1, 0, 36, 0), (6, 2, 70, 3), (12, 2, 130, 3), (12, 0, 100, 3), (25, 0, 190, 3), (250, 1, 249, 0)]
        {
            let frames = decoded(group, between);
            assert!(frames.len() <= most, "{group}: {}", frames.len());
            for wanted in (0..245usize).filter(|at| at % 10 == 0 || at % 25 == 0) {
                assert!(frames.iter().any(|frame| frame.abs_diff(wanted) <= slack), "{group}: {wanted}");
            }
        }
    }
}
