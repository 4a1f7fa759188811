//! Compares the waveforms of two audio tracks.

use std::path::Path;

use crate::decode::Decoders;
use crate::decode::inspection::inventory::{Track, TrackKind};
use crate::decode::inspection::{Job, Record};

const WINDOWS_PER_SECOND: usize = 4;
/// The search for the encoder delay covers a fifth of a window, 50 ms, in each direction.
const MAX_LAG_DIVISOR: usize = 5;
/// Mean square of a signal at -55 dBFS. Errors below it are ignored.
const SILENCE_POWER: f64 = 3e-6;
/// Limits on error energy over signal energy: -7 dB in any window of any channel, and -13 dB in the whole track.
const MAX_WINDOW_ERROR_RATIO: f64 = 0.2;
const MAX_TRACK_ERROR_RATIO: f64 = 0.05;
/// Below -25 dB, the candidate holds nothing more than the reference, whatever its bitrate.
const TRANSPARENT_ERROR_RATIO: f64 = 0.003;
/// The reference needs this fraction of the candidate's bytes and of its treble energy.
const MIN_REFERENCE_FRACTION: f64 = 0.9;
const MAX_CHANNEL_COUNT: u16 = 64;
const SAMPLE_RATES: std::ops::RangeInclusive<u32> = 4000..=384_000;

/// Whether the second track, the reference, has the waveform of the first and is at least as good. A track that cannot
/// be decoded matches nothing.
pub fn check_audio(decoders: &Decoders, tracks: [(&Path, &Track); 2]) -> bool {
    let [(_, candidate), (_, reference)] = tracks;
    let (TrackKind::Audio { channel_count, sample_rate }, TrackKind::Audio { channel_count: reference_count, .. }) =
        (candidate.kind, reference.kind)
    else {
        return false;
    };
    let is_supported = (1..=MAX_CHANNEL_COUNT).contains(&channel_count) && SAMPLE_RATES.contains(&sample_rate);
    if !is_supported || channel_count != reference_count {
        return false;
    }
    let [Ok(first), Ok(second)] = tracks
        .map(|(path, track)| decoders.inspect(path, Job::Samples { stream_index: track.stream_index, sample_rate }))
    else {
        return false;
    };
    let mut decodings = [first, second];
    let streams = decodings.each_mut().map(|decoding| {
        let read_samples = || if let Record::Samples(samples) = decoding.next_record()? { Some(samples) } else { None };
        std::iter::from_fn(read_samples).flatten()
    });
    let size_ratio = reference.byte_count as f64 / candidate.byte_count as f64;
    measure_waveforms(streams, channel_count.into(), sample_rate as usize)
        .is_some_and(|totals| totals.is_replaceable(size_ratio))
        && decodings.into_iter().all(|decoding| decoding.finish().is_ok())
}

#[derive(Default)]
pub struct WaveformTotals {
    error_energy: f64,
    signal_energy: f64,
    /// Energy of the differences between consecutive samples, in the candidate and in the reference.
    treble_energy: [f64; 2],
}

impl WaveformTotals {
    /// `size_ratio` is the reference's bytes over the candidate's.
    pub fn is_replaceable(&self, size_ratio: f64) -> bool {
        let max_error_ratio =
            if size_ratio >= MIN_REFERENCE_FRACTION { MAX_TRACK_ERROR_RATIO } else { TRANSPARENT_ERROR_RATIO };
        self.error_energy <= max_error_ratio * self.signal_energy
            && self.treble_energy[1] >= MIN_REFERENCE_FRACTION * self.treble_energy[0]
    }
}

/// `streams` are the interleaved samples of the candidate and the reference. Returns `None` at the first window that
/// differs by more than coding loss.
pub fn measure_waveforms(
    mut streams: [impl Iterator<Item = f32>; 2],
    channel_count: usize,
    sample_rate: usize,
) -> Option<WaveformTotals> {
    let window_periods = sample_rate / WINDOWS_PER_SECOND;
    let window_length = window_periods * channel_count;
    let (mut totals, mut is_aligned, mut windows) = (WaveformTotals::default(), false, [Vec::new(), Vec::new()]);
    loop {
        for (window, stream) in windows.iter_mut().zip(&mut streams) {
            window.extend(stream.take(2 * window_length - window.len()));
        }
        if windows.iter().all(Vec::is_empty) {
            return Some(totals);
        }
        let is_audible = |window: &Vec<f32>| {
            sum_squares(window.iter().copied().take(window_length)) > SILENCE_POWER * window_length as f64
        };
        if !is_aligned && windows.iter().any(is_audible) {
            let (index, lag) = find_lag(&windows, channel_count, window_periods / MAX_LAG_DIVISOR);
            windows[index].drain(..lag);
            is_aligned = true;
        }
        // Codecs pad the last frame, so what one stream has after the other's end is not compared. The caller has
        // checked that the tracks end at the same time.
        let [first_length, second_length] = windows.each_ref().map(|window| window.len().min(window_length));
        if first_length.abs_diff(second_length) == window_length {
            return None;
        }
        for channel in 0..channel_count {
            let [candidate, reference] = windows.each_ref().map(|window| {
                window[..first_length.min(second_length)].iter().copied().skip(channel).step_by(channel_count)
            });
            let noise_floor = SILENCE_POWER * window_periods as f64;
            let signal_energy = sum_squares(reference.clone());
            let error_energy =
                sum_squares(candidate.clone().zip(reference.clone()).map(|(first, second)| first - second));
            // A NaN is no match either.
            (error_energy <= MAX_WINDOW_ERROR_RATIO * signal_energy + noise_floor).then_some(())?;
            totals.error_energy += (error_energy - noise_floor).max(0.0);
            totals.signal_energy += signal_energy;
            for (total, samples) in totals.treble_energy.iter_mut().zip([candidate, reference]) {
                *total += sum_squares(samples.clone().zip(samples.skip(1)).map(|(before, after)| after - before));
            }
        }
        windows[0].drain(..first_length);
        windows[1].drain(..second_length);
    }
}

fn sum_squares(samples: impl Iterator<Item = f32>) -> f64 {
    samples.map(|sample| f64::from(sample * sample)).sum()
}

/// Returns the index of the window that is delayed, and by how many interleaved samples.
fn find_lag(windows: &[Vec<f32>; 2], channel_count: usize, max_lag_periods: usize) -> (usize, usize) {
    /// Odd, so that a stereo signal contributes both channels.
    const SAMPLE_STRIDE: usize = 7;
    let shortest_length = windows[0].len().min(windows[1].len());
    let max_lag = (max_lag_periods * channel_count).min(shortest_length / 2);
    let measure_error = |&(index, lag): &(usize, usize)| {
        let (delayed, other) = (&windows[index][lag..], &windows[1 - index][..shortest_length - max_lag]);
        let pairs = delayed.iter().step_by(SAMPLE_STRIDE).zip(other.iter().step_by(SAMPLE_STRIDE));
        // The bit patterns of non-negative floats sort as the floats do.
        sum_squares(pairs.map(|(first, second)| first - second)).to_bits()
    };
    let lags = (0..=max_lag).step_by(channel_count).flat_map(|lag| [(0, lag), (1, lag)]);
    lags.min_by_key(measure_error).unwrap_or_default()
}
