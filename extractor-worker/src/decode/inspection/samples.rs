//! Decodes one audio track to floating-point samples.

use ffmpeg_next::format::Sample;
use ffmpeg_next::{codec, frame};

use super::{Record, RecordSink, to_decode_error};
use crate::ExtractError;
use crate::decode::container::Container;

pub(super) fn send_samples(
    mut container: Container,
    stream_index: usize,
    sample_rate: u32,
    send: RecordSink,
) -> Result<(), ExtractError> {
    let stream =
        container.get_input().stream(stream_index).ok_or(to_decode_error(ffmpeg_next::Error::StreamNotFound))?;
    let context = codec::Context::from_parameters(stream.parameters()).map_err(to_decode_error)?;
    let mut decoder = context.decoder().audio().map_err(to_decode_error)?;
    let (mut frame, mut resampler, mut is_draining) = (frame::Audio::empty(), LinearResampler::default(), false);
    while !is_draining {
        match container.next_packet() {
            Some((packet, _)) if packet.stream() != stream_index || packet.size() == 0 => continue,
            Some((packet, _)) => decoder.send_packet(&packet).map_err(to_decode_error)?,
            None => {
                is_draining = true;
                decoder.send_eof().map_err(to_decode_error)?;
            }
        }
        while decoder.receive_frame(&mut frame).is_ok() {
            let step = f64::from(frame.rate().max(1)) / f64::from(sample_rate);
            send(Record::Samples(resampler.resample(interleave_samples(&frame), frame.channels().into(), step)))?;
        }
    }
    Ok(())
}

fn interleave_samples(frame: &frame::Audio) -> Vec<f32> {
    let channel_count = usize::from(frame.channels());
    let read_sample = |index: usize| {
        let (plane_index, offset) =
            if frame.is_planar() { (index % channel_count, index / channel_count) } else { (0, index) };
        // SAFETY: `extended_data` has one aligned plane for each channel, or one for all, of samples in this format.
        unsafe {
            let plane = *(*frame.as_ptr()).extended_data.add(plane_index);
            match frame.format() {
                Sample::None => 0.0,
                Sample::U8(_) => f32::from(*plane.add(offset)) / 128.0 - 1.0,
                Sample::I16(_) => f32::from(*plane.cast::<i16>().add(offset)) / i16::MAX as f32,
                Sample::I32(_) => *plane.cast::<i32>().add(offset) as f32 / i32::MAX as f32,
                Sample::I64(_) => *plane.cast::<i64>().add(offset) as f32 / i64::MAX as f32,
                Sample::F32(_) => *plane.cast::<f32>().add(offset),
                Sample::F64(_) => *plane.cast::<f64>().add(offset) as f32,
            }
        }
    };
    (0..frame.samples() * channel_count).map(read_sample).collect()
}

#[derive(Default)]
struct LinearResampler {
    /// Interleaved input that the next output samples still need.
    pending: Vec<f32>,
    /// Of the next output sample, in sample periods from the start of `pending`.
    position: f64,
}

impl LinearResampler {
    /// `step` is the input rate over the output rate.
    fn resample(&mut self, input: Vec<f32>, channel_count: usize, step: f64) -> Vec<f32> {
        self.pending.extend(input);
        let (period_count, mut output) = (self.pending.len() / channel_count.max(1), Vec::new());
        while (self.position as usize) + 1 < period_count {
            let (before, after) = self.pending[self.position as usize * channel_count..].split_at(channel_count);
            let weight = self.position.fract() as f32;
            output.extend(before.iter().zip(after).map(|(before, after)| before + weight * (after - before)));
            self.position += step;
        }
        let consumed_count = (self.position as usize).min(period_count);
        self.pending.drain(..consumed_count * channel_count);
        self.position -= consumed_count as f64;
        output
    }
}
