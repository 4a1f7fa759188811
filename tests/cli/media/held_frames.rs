//! Frames that are shown for minutes or for days.

use super::*;

const HOURS_160: f64 = 160.0 * 3600.0;

#[test]
fn a_frame_held_for_days_costs_little_and_later_times_are_right() {
    let studio = Studio::new();
    studio.film("film.mp4", &[Handheld(1).part(0, 4), Handheld(2).part(0, 4)]);
    studio.film("first.mp4", &[Handheld(1).part(0, 3)]);
    studio.film("last.mp4", &[Handheld(2).part(0.4, 4)]);
    let delay = format!(r"-vf setpts=PTS+gte(N\,100)*{HOURS_160}/TB -vsync passthrough -preset ultrafast");
    studio.ffmpeg(&format!("-i film.mp4 {delay}"), "held.mkv");

    studio.run("extract held.mkv --thumbnails -o held.reelsig").expect(0);
    // A described second has about 5 KB, so 160 hours would have gigabytes.
    assert!(studio.read("held.reelsig").len() < 1_000_000);
    studio.run("add held.mkv").expect(0);
    let row = &studio.rows("list")[0];
    assert_eq!((number(row, "seconds"), number(row, "frame_rate")), (HOURS_160 + 8.0, 25.0));
    assert_copies(&studio.find("first.mp4"), &[("held.mkv", [0.0, 3.0, 0.0, 3.0])], 0.1);
    assert_copies(&studio.find("last.mp4"), &[("held.mkv", [0.0, 3.6, HOURS_160 + 4.4, HOURS_160 + 8.0])], 0.1);
    let expected = [("last.mp4", [HOURS_160 + 4.4, HOURS_160 + 8.0, 0.0, 3.6])];
    assert_copies(&studio.find("held.mkv --in last.mp4"), &expected, 0.1);
}

#[test]
fn a_change_of_slide_is_found_at_its_time_after_short_and_long_holds() {
    let studio = Studio::new();
    studio.film_as("slides.mp4", &Vec::from_iter((1..=4).map(|seed| Slides(seed).part(0, 1))), (320, 180, 1));
    studio.film("change.mp4", &[Slides(2).part(0, 4), Slides(3).part(0, 4)]);
    for hold_seconds in [60.0, 3600.0] {
        studio.ffmpeg(&format!("-i slides.mp4 -vf setpts=PTS*{hold_seconds} -vsync passthrough -bf 0"), "show.mkv");
        let expected = [("show.mkv", [0.0, 8.0, 2.0 * hold_seconds - 4.0, 2.0 * hold_seconds + 4.0])];
        // One slide alone also matches the rest of its hold, in a row for that half of the query.
        let mut rows = studio.find("change.mp4 --in show.mkv");
        rows.retain(|row| number(row, "query_start") < 3.0 && number(row, "query_end") > 5.0);
        // The archive has a thumbnail every 0.4 seconds.
        assert_copies(&rows, &expected, 0.45);
    }
}
