//! SMPTE timecodes in edit lists, and as input.

use crate::support::*;

/// The `FCM` lines of an edit list, and the four timecodes of each event.
fn read_edit_list(studio: &Studio, name: &str) -> Vec<String> {
    let text = String::from_utf8(studio.read(name)).unwrap();
    let lines = text.lines().filter(|line| line.starts_with("FCM") || line.starts_with('0'));
    lines.map(|line| line.rsplit("  ").next().unwrap().to_owned()).collect()
}

/// Asserts equality but for frame numbers, which may differ by one.
#[track_caller]
fn assert_lines_match(actual: &[String], expected: &[&str]) {
    let words_match = |(actual, expected): (&str, &str)| match [actual, expected].map(|word| word.split_at_checked(9)) {
        [Some((time, frame)), Some((expected_time, expected_frame))] if time.starts_with(char::is_numeric) => {
            time == expected_time && frame.parse::<u8>().unwrap().abs_diff(expected_frame.parse().unwrap()) <= 1
        }
        _ => actual == expected,
    };
    let lines_match =
        |(actual, expected): (&String, &&str)| actual.split(' ').zip(expected.split(' ')).all(words_match);
    assert!(actual.len() == expected.len() && actual.iter().zip(expected).all(lines_match), "{actual:#?}");
}

#[test]
fn each_side_of_an_edit_list_keeps_its_own_counting() {
    let studio = Studio::new();
    for (film, name, timecode) in [(1, "non-drop.mov", "10:00:56:10"), (2, "drop.mov", "10:00:56;10")] {
        studio.film_as("source.mp4", &[Handheld(film).part(0, 8)], (320, 180, 30));
        studio.ffmpeg(&format!("-r 30000/1001 -i source.mp4 -preset superfast -timecode {timecode}"), name);
    }
    studio.run("add non-drop.mov drop.mov").expect(0);
    studio.film_as("cut.mp4", &[Handheld(1).part(2, 6), Handheld(2).part(2, 6)], (320, 180, 30));
    studio.ffmpeg("-r 30000/1001 -i cut.mp4 -preset superfast -timecode 01:00:00;10", "drop-query.mov");
    studio.ffmpeg("-i drop-query.mov -map 0:v -c copy -map_metadata -1 -timecode 01:00:00:10", "non-drop-query.mov");

    // Both events cross a minute at which drop-frame skips two numbers.
    studio.run("find drop-query.mov --edl drop.edl").expect(0);
    assert_lines_match(
        &read_edit_list(&studio, "drop.edl"),
        &[
            "FCM: DROP FRAME",
            "FCM: NON-DROP FRAME",
            "10:00:58:10 10:01:02:10 01:00:00;10 01:00:04;10",
            "FCM: DROP FRAME",
            "10:00:58;10 10:01:02;12 01:00:04;10 01:00:08;10",
        ],
    );
    studio.run("find non-drop-query.mov --edl non-drop.edl").expect(0);
    assert_lines_match(
        &read_edit_list(&studio, "non-drop.edl"),
        &[
            "FCM: NON-DROP FRAME",
            "10:00:58:10 10:01:02:10 01:00:00:10 01:00:04:10",
            "FCM: DROP FRAME",
            "10:00:58;10 10:01:02;12 01:00:04:10 01:00:08:10",
        ],
    );
}

#[test]
fn printed_timecodes_are_accepted_as_times() {
    let studio = Studio::new();
    studio.film("source.mp4", &[Handheld(1).part(0, 10)]);
    studio.ffmpeg("-i source.mp4 -r 30000/1001 -preset superfast -timecode 10:00:57;00", "master.mov");
    studio.ffmpeg("-ss 2 -t 5 -i source.mp4 -preset superfast -timecode 23:59:58:00", "show.mov");
    let get_unmatched = || studio.rows("list")[0]["unmatched"].clone();

    // 10:01:00;02 is frame 90, since two numbers are skipped.
    studio.write("table.csv", "path,unmatched\nmaster.mov,10:00:57;00-10:00:58;00;10:01:00;02-10:01:01;02; 9-10\n");
    studio.run("add --csv table.csv").expect(0);
    assert_eq!(get_unmatched(), "0-1.001; 3.003-4.004; 9-10");
    studio.run("edit master.mov --clear-unmatched --unmatched 10:01:05;02-10:01:06;02").expect(0);
    assert_eq!(get_unmatched(), "8.008-9.009");
    studio.run("edit master.mov --unmatched 00:00:01;00-00:00:02;00").expect(2).tells("runs from 10:00:57;00 to");

    let row = &studio.find("show.mov --timecodes")[0];
    let timecodes = ["query_in", "query_out", "ref_in", "ref_out"].map(|column| row[column].as_str().unwrap());
    let header = "query_id,ref_id,query_start,query_end,ref_start,ref_end";
    studio.write("report.csv", studio.run("find show.mov --format csv").expect(0).stdout);
    studio.write("truth.csv", format!("{header}\nshow,master,{}\n", timecodes.join(",")));
    let scores = &studio.rows("evaluate truth.csv report.csv")[0];
    assert!(number(scores, "recall") == 1.0 && number(scores, "edge_error") < 0.03, "{scores}");
    studio.write("truth.csv", format!("{header}\nshow,other,{}\n", timecodes.join(",")));
    studio.run("evaluate truth.csv report.csv").expect(2).tells("line 2: ref_start is a timecode, which needs");

    studio.run("add show.mov --id show").expect(0);
    for (query, time, expected) in [("show.mov", "00:00:01:10", "0:03.4"), ("show", "23:59:59:05", "0:01.2")] {
        studio.run(&format!("dismiss {query} master.mov --at {time}")).expect(0).prints(&format!("at {expected} "));
    }
}

#[test]
fn a_file_with_a_hole_gets_an_edit_list_at_its_nominal_frame_rate() {
    let studio = Studio::new();
    studio.film("source.mp4", &[Handheld(1).part(0, 4), Handheld(2).part(0, 2), Handheld(3).part(0, 5)]);
    let drop_frames = "-vf select=not(between(n\\,120\\,131)) -fps_mode passthrough";
    studio.ffmpeg(&format!("-i source.mp4 {drop_frames} -preset superfast -timecode 10:00:00:20"), "hole.mov");
    studio.film("master.mp4", &[Handheld(3).part(0, 5)]);
    studio.ffmpeg("-i master.mp4 -c:v mpeg2video -q:v 3 -gop_timecode 02:00:00:10", "master.mpg");
    studio.run("find hole.mov --in master.mpg --edl hole.edl").expect(0).tells("at 25.00 frames a second");
    let expected = ["FCM: NON-DROP FRAME", "02:00:00:10 02:00:05:10 10:00:06:20 10:00:11:20"];
    assert_lines_match(&read_edit_list(&studio, "hole.edl"), &expected);
}
