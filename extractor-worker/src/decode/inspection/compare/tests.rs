use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use reeltrace_signature::Picture;

use super::alignment::{FrameMatcher, PreparedFrame, compare_sequences};
use super::audio::measure_waveforms;
use super::plane::{Plane, average_blocks};
use crate::decode::inspection::pictures::YuvFrame;

const FRAME_COUNT: usize = 30;

/// Random textures, each of which moves by two pixels from the one before.
fn generate_frames(rng: &mut ChaCha8Rng) -> Vec<Picture> {
    let (width, height) = (rng.random_range(96..130), rng.random_range(96..130));
    let canvas = Picture::from_fn(width + 2 * FRAME_COUNT, height, |_, _| rng.random_range(40..160));
    let crop_frame = |index| Picture::from_fn(width, height, |x, y| canvas.pixels[y * canvas.width + x + 2 * index]);
    (0..FRAME_COUNT).map(crop_frame).collect()
}

fn compare_frames(sequences: [&[Picture]; 2]) -> [FrameMatcher; 2] {
    let mut iterators = sequences.map(|frames| (0..).step_by(40).zip(frames));
    compare_sequences(|index| {
        let (time_ms, luma) = iterators[index].next()?;
        let chroma = Picture::from_fn(luma.width.div_ceil(2), luma.height.div_ceil(2), |_, _| 128);
        let frame = YuvFrame { time_ms, planes: [luma.clone(), chroma.clone(), chroma] };
        Some(PreparedFrame::new(frame, [luma.width, luma.height]))
    })
}

#[test]
fn a_patch_in_any_frame_and_at_any_position_is_a_mismatch() {
    for seed in 0..20 {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let original = generate_frames(&mut rng);
        let mut copy = original.clone();
        copy.iter_mut()
            .flat_map(|frame| &mut frame.pixels)
            .for_each(|pixel| *pixel = *pixel + rng.random_range(0..7) - 3);
        assert!(
            compare_frames([&original, &copy]).iter().all(|matcher| matcher.check_content().is_ok()),
            "seed {seed}"
        );

        let frame_index = rng.random_range(0..FRAME_COUNT);
        let frame = &mut copy[frame_index];
        let (left, top) = (rng.random_range(0..=frame.width - 8), rng.random_range(0..=frame.height - 8));
        (top..top + 8).for_each(|row| frame.pixels[row * frame.width + left..][..8].fill(235));
        let objection = compare_frames([&copy, &original])[0].check_content().unwrap_err();
        assert!(objection.ends_with(&format!("at {:.2} s", frame_index as f64 * 0.04)), "seed {seed}: {objection}");
    }
}

#[test]
fn a_delayed_copy_is_aligned_and_a_copy_with_repeated_frames_lacks_some() {
    let original = generate_frames(&mut ChaCha8Rng::seed_from_u64(1));
    for delay in 0..=2 {
        let delayed = [&vec![original[0].clone(); delay], &original[..]].concat();
        assert!(compare_frames([&original, &delayed]).iter().all(|matcher| matcher.is_exact()), "delay {delay}");
    }
    let repeated = Vec::from_iter((0..FRAME_COUNT).map(|index| original[index / 2 * 2].clone()));
    let [of_original, of_repeated] = compare_frames([&original, &repeated]);
    assert!(!of_original.is_exact() && of_original.check_frame_rate().is_err());
    assert!(of_repeated.is_exact() && of_repeated.check_frame_rate().is_ok());
}

#[test]
fn block_means_equal_those_of_a_plain_loop() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    for _ in 0..50 {
        let shape = (rng.random_range(1..20), rng.random_range(1..20));
        let plane = Plane::from_shape_simple_fn(shape, || rng.random_range(0.0..255.0));
        for (block_index, mean) in average_blocks::<4>(&plane).indexed_iter() {
            let block = plane.indexed_iter().filter(|((row, column), _)| (row / 4, column / 4) == block_index);
            let values = Vec::from_iter(block.map(|(_, value)| *value));
            assert!((mean - values.iter().sum::<f32>() / values.len() as f32).abs() < 1e-3, "{shape:?}");
        }
    }
}

#[test]
fn waveforms_match_at_any_encoder_delay_unless_a_channel_is_muted_briefly() {
    const SAMPLE_RATE: usize = 8000;
    for seed in 0..20 {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let (channel_count, delay) = (rng.random_range(1..=3), rng.random_range(0..400));
        let original = Vec::from_iter((0..2 * SAMPLE_RATE * channel_count).map(|_| rng.random_range(-0.5..0.5)));
        let mut copy = [vec![0.0; delay * channel_count], original.clone()].concat();
        let is_replaceable = |copy: &[f32]| {
            let streams = [copy, &original].map(|samples| samples.iter().copied());
            measure_waveforms(streams, channel_count, SAMPLE_RATE).is_some_and(|totals| totals.is_replaceable(0.5))
        };
        assert!(is_replaceable(&copy), "seed {seed}");
        let start = rng.random_range(0..SAMPLE_RATE * channel_count) + delay * channel_count;
        copy[start..].iter_mut().step_by(channel_count).take(SAMPLE_RATE / 5).for_each(|sample| *sample = 0.0);
        assert!(!is_replaceable(&copy), "seed {seed}");
    }
}
