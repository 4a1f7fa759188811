//! Changes of PID, several programmes, and several video tracks.

use super::*;

#[test]
fn a_change_of_pid_drops_nothing() {
    let studio = Studio::new();
    studio.film("film.mp4", &[Handheld(1).part(0, 4), Handheld(2).part(0, 4), Handheld(3).part(0, 4)]);
    let encode = |start: u32, options: &str, name| {
        let input = format!("-ss {start} -t 4 -i film.mp4 -f lavfi -t 4 -i sine");
        studio.ffmpeg(&format!("{input} -c:v libx264 -preset veryfast {options}"), name);
    };
    encode(0, "", "first.ts");
    encode(4, "-mpegts_start_pid 512", "advert.ts");
    encode(8, "", "last.ts");
    encode(4, "-mpegts_start_pid 512 -mpegts_service_id 7 -s 480x270 -c:v mpeg2video -q:v 4", "other-codec.ts");
    encode(4, "-mpegts_start_pid 512 -output_ts_offset 4", "continued-advert.ts");
    encode(8, "-output_ts_offset 8", "continued-last.ts");
    concatenate_files(&studio, &["first.ts", "advert.ts", "last.ts"], "videos/restarted.ts");
    concatenate_files(&studio, &["first.ts", "other-codec.ts", "last.ts"], "videos/other-codec.ts");
    concatenate_files(&studio, &["first.ts", "continued-advert.ts", "continued-last.ts"], "videos/continued.ts");

    assert!(!studio.run("add videos").expect(0).stderr.contains("track"));
    let expected = ["restarted.ts", "other-codec.ts", "continued.ts"].map(|name| (name, [0.0, 12.0, 0.0, 12.0]));
    assert_copies(&studio.find("film.mp4"), &expected, 0.1);
    assert_copies(&studio.find("videos/restarted.ts --in film.mp4"), &[("film.mp4", [0.0, 12.0, 0.0, 12.0])], 0.1);
}

#[test]
fn a_second_track_is_reported_and_can_be_selected() {
    let studio = Studio::new();
    studio.film("1.mp4", &[Handheld(1).part(0, 4)]);
    studio.film("2.mp4", &[Handheld(2).part(0, 4)]);
    let both = "-i 1.mp4 -i 2.mp4 -map 0 -map 1 -c copy";
    studio.ffmpeg(both, "angles.mkv");
    // Programmes are numbered by their own numbers, not by their order in the file.
    let programmes = "-program program_num=9:st=0 -program program_num=5:st=1";
    studio.ffmpeg(&format!("-i 2.mp4 -i 1.mp4 -map 0 -map 1 -c copy {programmes}"), "multiplex.ts");
    let (_server, server_option) = start_server(&studio);
    let whole = [0.0, 4.0, 0.0, 4.0];

    for (name, index_option) in [("angles.mkv", "--index local"), ("multiplex.ts", &*server_option)] {
        let add = |options: &str| studio.run(&format!("add {name} {options} {index_option}"));
        let find_queries = || {
            let rows = studio.find(&format!("1.mp4 2.mp4 {index_option}"));
            assert_copies(&rows, &[(name, whole)], 0.1);
            file_name(&rows[0], "query_id").to_owned()
        };
        add("").expect(0).tells(&format!("{name} has 2 video tracks; only track 1 was read"));
        assert_eq!(find_queries(), "1.mp4");
        add("--video-track 1").expect(0).prints("1 was unchanged");
        add("--video-track 2").expect(0).prints("Added 1 video").tells("only track 2 was read");
        add("").expect(0).prints("1 was unchanged");
        assert_eq!(find_queries(), "2.mp4");
        add("--video-track 3").expect(3).tells("there is no video track 3; the number of video tracks is 2");
    }

    studio.run("add 1.mp4 2.mp4").expect(0);
    studio.run("find angles.mkv").expect(0).tells("only track 1 was read");
    assert_copies(&studio.find("multiplex.ts --video-track 2"), &[("2.mp4", whole)], 0.1);
    studio.run("extract angles.mkv --video-track 2 --thumbnails -o a.reelsig").expect(0).tells("only track 2 was read");
    assert_copies(&studio.find("a.reelsig"), &[("2.mp4", whole)], 0.3);
}
