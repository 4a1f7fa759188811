//! HLS playlists that end, that are read again, and that have holes.

use super::*;

/// Indexes `advert`, and cuts `channel` into the segments `0.ts`, `1.ts` and so on of `ended.m3u8`.
fn create_playlist(advert: Part, channel: &[Part], segment_seconds: u32) -> Studio {
    let studio = Studio::new();
    studio.film("advert.mp4", &[advert]);
    studio.run("add advert.mp4 --id advert").expect(0);
    studio.film("channel.mp4", channel);
    let options = format!("-f hls -hls_time {segment_seconds} -hls_list_size 0 -hls_segment_filename %d.ts");
    studio.ffmpeg(&format!("-i channel.mp4 -g 50 -sc_threshold 0 -preset superfast {options}"), "ended.m3u8");
    studio
}

/// Runs `monitor` on `source` until it exits by itself with `exit_code`.
#[track_caller]
fn collect_events(studio: &Studio, source: &str, exit_code: i32) -> Vec<Value> {
    let output = std::fs::File::create(studio.path("events")).unwrap();
    let mut command = studio.command(REELTRACE, &format!("monitor {source} --format jsonl"));
    let mut monitor = Running(command.stdout(output).stderr(Stdio::null()).spawn().unwrap());
    wait_until(|| monitor.0.try_wait().unwrap().is_some());
    let stdout = String::from_utf8(studio.read("events")).unwrap();
    Ended { code: monitor.0.wait().unwrap().code(), stdout, stderr: String::new() }.expect(exit_code).rows()
}

#[test]
fn a_playlist_that_has_ended_and_a_file_on_a_server_are_read_once() {
    let advert = Handheld(1).part(0, 4);
    let studio = create_playlist(advert, &[Handheld(2).part(0, 2), advert], 6);
    let site = start_file_server(studio.path("."));
    for name in ["ended.m3u8", "0.ts"] {
        assert_eq!(names(&collect_events(&studio, &format!("{site}/{name}"), 0), "event"), ["start", "end"], "{name}");
    }
}

#[test]
fn segments_that_are_read_again_after_a_reconnection_are_not_counted_again() {
    let (advert, programme) = (Handheld(1).part(0, 4), Handheld(2).part(0, 2));
    let studio = create_playlist(advert, &[advert, programme, advert, programme], 6);
    let (directory, mut request_count) = (studio.path("."), 0);
    let site = start_http_server(move |path, _| {
        request_count += u32::from(path == "live.m3u8");
        match (path, request_count) {
            // A short EXTINF makes the reload, which fails, come soon.
            ("live.m3u8", 1 | 3 | 5) => Some("#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:0.2,\n0.ts\n".into()),
            ("live.m3u8", ..=6) => None,
            ("live.m3u8", _) => std::fs::read(directory.join("ended.m3u8")).ok(),
            _ => std::fs::read(directory.join(path)).ok(),
        }
    });
    let events = collect_events(&studio, &format!("{site}/live.m3u8"), 3);
    assert_eq!(names(&events, "event"), ["start", "end", "lost", "gap", "start", "end"], "{events:#?}");
    assert!(filter_events(&events, "end").iter().all(|end| end["whole"] == true), "{events:#?}");
}

#[test]
fn missing_segments_are_a_gap_that_delays_later_airings_and_splits_none() {
    let advert = Handheld(1).part(0, 20);
    let studio = create_playlist(advert, &[advert, Handheld(2).part(0, 4), Handheld(1).part(0, 4)], 4);
    ["1.ts", "2.ts", "3.ts"].iter().for_each(|segment| studio.remove(segment));
    let site = start_file_server(studio.path("."));
    for source in [format!("{site}/ended.m3u8"), "ended.m3u8".into()] {
        let events = collect_events(&studio, &source, 3);
        assert_eq!(names(&events, "event"), ["start", "lost", "gap", "end", "start", "end"], "{events:#?}");
        assert!((number(&events[2], "seconds") - 12.0).abs() < 0.2, "{events:#?}");
        if source == "ended.m3u8" {
            assert_positions(&events, &[("advert", 0.0, 20.0), ("advert", 24.0, 4.0)]);
        }
    }
}
