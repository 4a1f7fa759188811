//! What the decoder reports of live sources, which are served on loopback.

use std::io::Write;
use std::net::TcpListener;
use std::process::Command;
use std::time::Duration;

use reeltrace_extractor_worker::decode::{Decoders, Sample, Summary};

use super::*;

/// Serves the studio's files. A file `NAME.next` replaces `NAME` after that was served once.
fn start_web_server(studio: &Studio) -> String {
    let (listener, directory) = (TcpListener::bind("127.0.0.1:0").unwrap(), studio.path("."));
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let lines = BufReader::new(&socket).lines().map_while(Result::ok);
            let request: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            let path = directory.join(request.first().and_then(|line| line.split(' ').nth(1)?.get(1..)).unwrap_or(""));
            let (status, body) = std::fs::read(&path).map_or((404, Vec::new()), |body| (200, body));
            let _ = std::fs::rename(path.with_added_extension("next"), &path);
            let head = format!("HTTP/1.1 {status} -\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len());
            let _ = socket.write_all(&[head.as_bytes(), &body].concat());
        }
    });
    url
}

/// The gaps in seconds, rounded, and how the source ended.
fn follow_source(source: &str, video_track: Option<u32>) -> (Vec<[u32; 2]>, Summary) {
    let command = || {
        let mut command = Command::new(REELTRACE);
        command.arg("decoder");
        command
    };
    let decoders = Decoders::new(command, 1, Duration::from_secs(60)).with_video_track(video_track);
    let mut decoding = decoders.follow(source).unwrap();
    let gaps = decoding.by_ref().filter_map(|sample| match sample {
        Sample::Gap { from_ms, to_ms } => Some([from_ms, to_ms].map(|time_ms| (time_ms + 500) / 1000)),
        _ => None,
    });
    (gaps.collect(), decoding.finish().unwrap())
}

/// A transport stream of 4 seconds, without an extension.
fn write_segment(studio: &Studio, name: &str, start_seconds: u32, options: &str) {
    let source = "-f lavfi -i testsrc2=s=64x64:d=4 -c:v libx264 -preset ultrafast";
    studio.ffmpeg(&format!("{source} -output_ts_offset {start_seconds} {options} -f mpegts"), name);
}

/// `entries` are segment names and tags, separated by spaces.
fn write_playlist(studio: &Studio, name: &str, entries: &str) {
    let to_lines =
        |entry: &str| if entry.starts_with('#') { format!("{entry}\n") } else { format!("#EXTINF:4,\n{entry}\n") };
    let lines: String = entries.split(' ').map(to_lines).collect();
    studio.write(name, format!("#EXTM3U\n#EXT-X-TARGETDURATION:4\n{lines}"));
}

#[test]
fn skipped_segments_are_a_gap_and_splices_are_none() {
    let studio = Studio::new();
    let site = start_web_server(&studio);
    write_segment(&studio, "early", 0, "");
    write_segment(&studio, "late", 24, "");
    write_segment(&studio, "advert", 9000, "-mpegts_start_pid 512");
    let splice = "#EXT-X-DISCONTINUITY";
    for (entries, expected_gaps, expected_ms) in [
        ("early late".to_owned(), vec![[4, 24]], 28_000),
        (format!("early missing late {splice} early"), vec![[4, 24]], 32_000),
        (format!("early {splice} late"), vec![], 8000),
        (format!("early {splice} advert {splice} late"), vec![], 12_000),
    ] {
        write_playlist(&studio, "live.m3u8", &format!("{entries} #EXT-X-ENDLIST"));
        let (gaps, summary) = follow_source(&format!("{site}/live.m3u8"), None);
        assert_eq!(
            (gaps, summary.duration_ms, summary.video_track_count),
            (expected_gaps, expected_ms, 0),
            "{entries}"
        );
    }
}

#[test]
fn a_source_that_ended_is_told_from_one_that_was_interrupted() {
    let studio = Studio::new();
    let site = start_web_server(&studio);
    write_segment(&studio, "0", 0, "");
    write_segment(&studio, "1", 4, "");
    let has_ended = |source: &str| follow_source(source, None).1.is_end_of_stream;
    assert!(has_ended(&format!("{site}/0")) && has_ended(studio.path("0").to_str().unwrap()));

    write_playlist(&studio, "live.m3u8", "0");
    write_playlist(&studio, "live.m3u8.next", "0 1 #EXT-X-ENDLIST");
    studio.write("master.m3u8", "#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1\nlive.m3u8\n");
    assert!(has_ended(&format!("{site}/master.m3u8")));
    assert!(has_ended(&format!("{site}/live.m3u8")));
    write_playlist(&studio, "live.m3u8", "0");
    studio.write("live.m3u8.next", "The encoder is restarting.");
    assert!(!has_ended(&format!("{site}/live.m3u8")));

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, bytes) = (listener.local_addr().unwrap(), studio.read("0"));
    std::thread::spawn(move || listener.accept().unwrap().0.write_all(&bytes));
    assert!(!has_ended(&format!("tcp://{address}")));
}

#[test]
fn the_default_track_is_the_first_programme_or_variant() {
    let studio = Studio::new();
    let site = start_web_server(&studio);
    let sources = "-f lavfi -i testsrc2=s=128x64:d=4 -f lavfi -i testsrc2=s=64x64:d=4 -map 0 -map 1 -preset ultrafast";
    studio.ffmpeg(&format!("{sources} -program program_num=9:st=0 -program program_num=5:st=1"), "multiplex.ts");
    for (name, options) in [("small", ""), ("large", "-vf scale=128:64,setsar=1")] {
        write_segment(&studio, name, 0, options);
        write_playlist(&studio, &format!("{name}.m3u8"), &format!("{name} #EXT-X-ENDLIST"));
    }
    let variants = "#EXT-X-STREAM-INF:BANDWIDTH=1\nsmall.m3u8\n#EXT-X-STREAM-INF:BANDWIDTH=9\nlarge.m3u8";
    studio.write("master.m3u8", format!("#EXTM3U\n{variants}\n"));
    for name in ["multiplex.ts", "master.m3u8"] {
        for (requested, expected_track, expected_width) in [(None, 1, 64), (Some(2), 2, 128)] {
            let (_, summary) = follow_source(&format!("{site}/{name}"), requested);
            let actual = (summary.video_track, summary.video_track_count, summary.width, summary.duration_ms);
            assert_eq!(actual, (expected_track, 2, expected_width, 4000), "{name}");
        }
    }
}
