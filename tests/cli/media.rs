//! Inputs that are more than one plain stream, and the facts that are read from a file.

mod held_frames;
mod live;
mod packages;
mod tracks;
mod uploads;

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::Value;

use crate::support::*;

/// Starts `serve` on a new index, and returns the option that selects it.
fn start_server(studio: &Studio) -> (Running, String) {
    let mut serve = studio.command(REELTRACE, "serve --index served --grpc 127.0.0.1:0 --http 127.0.0.1:0");
    let mut server = Running(serve.stderr(Stdio::piped()).spawn().unwrap());
    let line = BufReader::new(server.0.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap();
    (server, format!("--server {}", line.rsplit(' ').next().unwrap()))
}

fn concatenate_files(studio: &Studio, names: &[&str], output: &str) {
    studio.write(output, names.iter().flat_map(|name| studio.read(name)).collect::<Vec<u8>>());
}

/// The row of `list` whose id ends with `suffix`.
#[track_caller]
fn get_row<'a>(rows: &'a [Value], suffix: &str) -> &'a Value {
    let row = rows.iter().find(|row| row["id"].as_str().unwrap().ends_with(suffix));
    row.unwrap_or_else(|| panic!("no {suffix} in {rows:?}"))
}

#[test]
fn the_frame_rate_is_nominal_and_gop_timecodes_are_read() {
    let studio = Studio::new();
    let source = |rate| format!("-f lavfi -i testsrc2=s=160x90:r={rate}:d=6");
    let hole = r"-vf select=not(between(t\,2\,2.5)) -vsync passthrough -preset veryfast";
    let mpeg2 = "-c:v mpeg2video -bf 2 -g 15 -gop_timecode";
    studio.ffmpeg(&format!("{} {hole}", source("25")), "videos/hole.mp4");
    studio.ffmpeg(&format!("{} {hole}", source("30000/1001")), "videos/hole.mkv");
    studio.ffmpeg(&format!("{} {mpeg2} 10:00:01:05", source("25")), "videos/pal.mpg");
    studio.ffmpeg(&format!("{} {mpeg2} 01:02:03;04", source("30000/1001")), "videos/ntsc.ts");
    studio.ffmpeg(&format!("{} -c:v mpeg2video", source("25")), "videos/unset.mpg");
    // The second group is open, and its I-frame is frame 15.
    studio.ffmpeg(&format!("{} {mpeg2} 10:00:00:00", source("25")), "whole.m2v");
    let whole = studio.read("whole.m2v");
    let second_group = (1..whole.len()).find(|&index| whole[index..].starts_with(&[0, 0, 1, 0xb3])).unwrap();
    studio.write("videos/cut.m2v", &whole[second_group..]);

    studio.run("add videos").expect(0);
    let rows = studio.rows("list");
    for (name, frame_rate, timecode) in [
        ("hole.mp4", 25.0, ""),
        ("hole.mkv", 29.97, ""),
        ("pal.mpg", 25.0, "10:00:01:05"),
        ("ntsc.ts", 29.97, "01:02:03;04"),
        ("unset.mpg", 25.0, ""),
        ("cut.m2v", 25.0, "10:00:00:15"),
    ] {
        let row = get_row(&rows, name);
        assert_eq!(
            (number(row, "frame_rate"), row["start_timecode"].as_str().unwrap_or("")),
            (frame_rate, timecode),
            "{name}"
        );
    }
}

#[test]
fn a_missing_codec_is_named() {
    let studio = Studio::new();
    for (name, old, new, expected) in [
        ("a.mp4", "avc1", "zzz1", "no decoder for the codec with the tag zzz1"),
        ("b.mkv", "V_MPEG4/ISO/AVC", "V_MPEG9/ISO/XYZ", "no decoder for the codec V_MPEG9/ISO/XYZ"),
    ] {
        studio.ffmpeg("-f lavfi -i testsrc2=s=64x64:d=1", name);
        let mut bytes = studio.read(name);
        while let Some(index) = bytes.windows(old.len()).position(|window| window == old.as_bytes()) {
            bytes[index..][..new.len()].copy_from_slice(new.as_bytes());
        }
        studio.write(name, bytes);
        studio.run(&format!("add {name}")).expect(3).tells(expected);
    }
}

#[test]
fn an_asf_file_is_damaged_only_if_packets_are_missing() {
    let studio = Studio::new();
    studio.ffmpeg("-f lavfi -i testsrc2=s=160x90:d=6 -q:v 4", "source.asf");
    let mut bytes = studio.read("source.asf");
    // The play duration, in units of 100 ns, is 64 bytes into the File Properties Object, which comes first.
    let duration = bytes[30 + 64..].first_chunk_mut().unwrap();
    *duration = (u64::from_le_bytes(*duration) + 20_000_000).to_le_bytes();
    studio.write("overstated.asf", &bytes);
    studio.run("add overstated.asf").expect(0);
    studio.write("cut.asf", &bytes[..bytes.len() / 2]);
    studio.run("add cut.asf").expect(3).tells("cut.asf: damaged or cut off");
}

#[test]
fn an_animated_webp_and_the_clip_of_a_motion_photo_are_videos() {
    let studio = Studio::new();
    studio.film_as("film.mp4", &[Handheld(1).part(0, 4)], (256, 144, 10));
    studio.ffmpeg("-i film.mp4 -c:v libwebp_anim -compression_level 0", "videos/animation.webp");
    studio.ffmpeg("-i film.mp4 -frames:v 1", "videos/still.jpg");
    let [photo, clip] = ["videos/still.jpg", "film.mp4"].map(|name| studio.read(name));
    studio.write("videos/motion.jpg", [&photo[..], b"MotionPhoto_Data", &clip, b"SEFHSEFT"].concat());
    let heif_header = b"\0\0\0\x18ftypheic\0\0\0\0mif1heic\0\0\0\x08mdat";
    studio.write(
        "videos/motion.heic",
        [heif_header, &(clip.len() as u32 + 8).to_be_bytes()[..], b"mpvd", &clip].concat(),
    );

    studio.run("add videos").expect(0).prints("Added 3 videos").tells("Passed over 1 file");
    let expected = ["animation.webp", "motion.jpg", "motion.heic"].map(|name| (name, [0.0, 4.0, 0.0, 4.0]));
    assert_copies(&studio.find("film.mp4"), &expected, 0.11);

    let animation = studio.read("videos/animation.webp");
    studio.write("cut.webp", &animation[..animation.len() / 2]);
    studio.run("add cut.webp").expect(3).tells("cut.webp: damaged or cut off").tells("used the 0:0");
}

#[test]
#[cfg(target_os = "linux")]
fn a_lack_of_memory_fails_the_file_and_stores_nothing() {
    use std::process::Command;

    use reeltrace_extractor_worker::ExtractError;
    use reeltrace_extractor_worker::decode::{Decoders, Purpose};

    let studio = Studio::new();
    // The small frames can be decoded under every limit, so a failure looks like damage after a good start.
    studio.ffmpeg("-f lavfi -i testsrc2=s=64x64:d=1 -c:v libx264 -preset ultrafast", "small.ts");
    studio.ffmpeg(
        "-f lavfi -i color=s=4096x4096:r=5:d=1 -c:v libx264 -preset ultrafast -refs 4 -output_ts_offset 1",
        "large.ts",
    );
    concatenate_files(&studio, &["small.ts", "large.ts"], "film.ts");
    let decode_with_limit = |limit_mb: u32| {
        let command = move || {
            let mut command = Command::new("/bin/sh");
            let script = format!("ulimit -d {}; MIMALLOC_ARENA_RESERVE=0 exec \"$0\" decoder", limit_mb << 10);
            command.args(["-c", &script, REELTRACE]);
            command
        };
        let decoders = Decoders::new(command, 1, std::time::Duration::from_secs(60));
        let mut decoding = decoders.open(&studio.path("film.ts"), Purpose::Query).unwrap();
        decoding.by_ref().for_each(drop);
        decoding.finish().map(|summary| (summary.duration_ms, summary.damage))
    };
    let results = [80, 100, 120, 140, 160, 180, 200, 2000].map(decode_with_limit);
    assert!(results.contains(&Err(ExtractError::OutOfMemory)) && results[7].is_ok(), "{results:?}");
    // Rust's own allocations abort the process, which also fails only that attempt.
    let is_valid = |result: &Result<_, _>| {
        matches!(result, Ok((2000, None)) | Err(ExtractError::OutOfMemory | ExtractError::Crashed(_)))
    };
    assert!(results.iter().all(is_valid), "{results:?}");
}
