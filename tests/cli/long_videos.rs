//! Hours of video. Their pictures are small and few, to keep the tests short; they are described at full size.

use crate::support::*;

/// A strip from the middle of the picture.
const SPARSE: (usize, usize, u32) = (160, 40, 2);
const HOURS_3: u32 = 3 * 3600;

/// Also gives the command's peak memory in MB.
fn run_measured(studio: &Studio, words: &str) -> (Ended, u64) {
    let ended = Ended::of(studio.command("time", "-f %M -o peak").arg(REELTRACE).args(words.split(' '))).expect(0);
    (ended, String::from_utf8(studio.read("peak")).unwrap().trim().parse::<u64>().unwrap() / 1000)
}

#[test]
fn ten_seconds_are_found_in_three_hours() {
    let studio = Studio::new();
    studio.film_as("long.mp4", &[Handheld(1).part(0, HOURS_3)], (160, 90, 5));
    let (_, peak) = run_measured(&studio, "add long.mp4");
    assert!(peak < 700, "{peak} MB");
    for start in [3.0, 5117.0, 10_790.0] {
        studio.film("clip.mp4", &[Handheld(1).part(start, start + 10.0)]);
        assert_copies(&studio.find("clip.mp4"), &[("long.mp4", [0.0, 10.0, start, start + 10.0])], 0.15);
    }
}

#[test]
fn three_hours_of_query_give_every_copy_in_flat_memory() {
    let studio = Studio::with_archive(3);
    let (mut parts, mut expected, mut time) = (Vec::new(), Vec::new(), 0.0);
    for number in 0..20 {
        let (film, gap) = (number % 3 + 1, 500.0 + 3.5 * number as f64);
        parts.extend([Slides(100 + number).part(0, gap), Handheld(film).part(4, 16)]);
        expected.push((["1.mp4", "2.mp4", "3.mp4"][film as usize - 1], [time + gap, time + gap + 12.0, 4.0, 16.0]));
        time += gap + 12.0;
    }
    assert!(time > f64::from(HOURS_3));
    studio.film_as("long.mp4", &parts, SPARSE);
    studio.film_as("short.mp4", &parts[..2], SPARSE);
    let (_, short_peak) = run_measured(&studio, "find short.mp4");
    let (found, long_peak) = run_measured(&studio, "find long.mp4 --format jsonl");
    // A frame and a half.
    assert_copies(&found.rows(), &expected, 0.8);
    assert!(long_peak < short_peak + 150, "{short_peak} MB for 9 minutes, {long_peak} MB for 3 hours");
}

#[test]
fn one_long_copy_is_one_row() {
    let studio = Studio::new();
    // With a stretch in which nothing moves, and one that is black, each longer than a window.
    studio.film_as(
        "parts.mp4",
        &[Handheld(1).part(0, 100), Slides(2).part(0, 10), Handheld(3).part(0, 110)],
        (192, 108, 10),
    );
    let black = "drawbox=color=black:t=fill:enable='between(t,190,230)'";
    studio.ffmpeg(&format!("-i parts.mp4 -vf loop=600:1:1050,setpts=N/10/TB,{black} -preset superfast"), "film.mp4");
    studio.run("add film.mp4").expect(0);
    for speed in [1.0, 1.25] {
        studio.ffmpeg(
            &format!("-ss 10 -t 260 -i film.mp4 -vf setpts=PTS/{speed},fps=25,crop=160:96 -preset superfast"),
            "copy.mp4",
        );
        assert_copies(&studio.find("copy.mp4"), &[("film.mp4", [0.0, 260.0 / speed, 10.0, 270.0])], 0.2);
    }
}
