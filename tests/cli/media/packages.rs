//! Local HLS and DASH directories.

use super::*;

const HLS: &str = "-hls_time 2 -hls_playlist_type vod";

/// With `film.mp4` of 8 seconds, which has sound and a key frame every 2 seconds, and `clip.mp4` from its end.
fn create_studio_with_film() -> Studio {
    let studio = Studio::new();
    studio.film("silent.mp4", &[Handheld(1).part(0, 8)]);
    studio.film("clip.mp4", &[Handheld(1).part(4.4, 7.6)]);
    studio.ffmpeg("-i silent.mp4 -f lavfi -i sine=d=8 -g 50 -sc_threshold 0 -preset veryfast", "film.mp4");
    studio
}

const CLIP_TIMES: [f64; 4] = [0.0, 3.2, 4.4, 7.6];

#[test]
fn each_package_is_one_video() {
    let studio = create_studio_with_film();
    let two_sizes = "-map 0:v -map 0:v -c:v:1 copy -s:v:0 160x90 -b:v:0 100k -g 50 -preset ultrafast";
    let packages = [
        ("ts/a #1.m3u8", format!("-c copy {HLS}")),
        ("fmp4/b.m3u8", format!("-c copy {HLS} -hls_segment_type fmp4")),
        ("ranges/c.m3u8", format!("-c copy {HLS} -hls_segment_type fmp4 -hls_flags single_file")),
        ("timeline/d.mpd", format!("{two_sizes} -map 0:a -seg_duration 2 -adaptation_sets id=0,streams=v")),
        ("numbers/e.mpd", "-c copy -seg_duration 2 -use_timeline 0 -hls_playlist 1".to_owned()),
        ("single/f.mpd", "-c copy -seg_duration 2 -single_file 1".to_owned()),
    ];
    for (name, options) in &packages {
        let audio_set = if name.starts_with("timeline") { "\tid=1,streams=a" } else { "" };
        let mut ffmpeg = studio.command("ffmpeg", "-v error -nostdin -i film.mp4");
        ffmpeg.args(format!("{options}{audio_set}").split(' ').map(|word| word.replace('\t', " ")));
        Ended::of(ffmpeg.arg(studio.path(format!("videos/{name}")))).expect(0);
    }
    let mut ffmpeg = studio.command("ffmpeg", &format!("-v error -nostdin -i film.mp4 {two_sizes} {HLS}"));
    ffmpeg.args(["-master_pl_name", "g.m3u8", "-var_stream_map", "v:0 v:1", "videos/variants/%v/media.m3u8"]);
    Ended::of(&mut ffmpeg).expect(0);

    let (_server, server_option) = start_server(&studio);
    assert_eq!(studio.run(&format!("add videos {server_option}")).expect(0).prints("Added 7 videos").stderr, "");
    let rows = studio.rows(&format!("list {server_option}"));
    assert!(rows.iter().all(|row| number(row, "seconds") == 8.0 && row["width"] == 320), "{rows:#?}");
    let found = studio.find(&format!("clip.mp4 {server_option}"));
    assert_copies(&found, &Vec::from_iter(names(&rows, "id").into_iter().map(|name| (name, CLIP_TIMES))), 0.05);
    assert_copies(&studio.find("videos/timeline --in film.mp4"), &[("film.mp4", [0.0, 8.0, 0.0, 8.0])], 0.05);
    studio.run("extract videos/fmp4 -o b.reelsig").expect(0).tells("Wrote 1 signature");
    studio.run("add videos/variants --id variants").expect(0).prints("Added 1 video");
}

#[test]
fn a_changed_or_missing_segment_is_noticed_and_later_times_stay_right() {
    let studio = create_studio_with_film();
    studio.ffmpeg(&format!("-i film.mp4 -c copy {HLS} -hls_segment_type fmp4"), "hls/a.m3u8");
    studio.run("add hls").expect(0);
    studio.run("add hls").expect(0).prints("1 was unchanged");
    studio.rename("hls/a1.m4s", "a1.m4s");
    studio.run("add hls").expect(3).tells("1 of its 4 segments cannot be found, such as a1.m4s");
    assert_copies(&studio.find("clip.mp4"), &[("a.m3u8", CLIP_TIMES)], 0.05);
    studio.run("add a1.m4s").expect(3).tells("an HLS or DASH segment without its manifest");
    studio.rename("a1.m4s", "hls/a1.m4s");
    studio.run("add hls").expect(0).prints("Added 1 video");
    studio.rename("hls", "moved");
    studio.run("add moved").expect(0).prints("1 was moved");
}

#[test]
fn a_discontinuity_may_change_the_container_the_codec_and_the_timestamps() {
    let studio = create_studio_with_film();
    studio.ffmpeg("-t 2 -i film.mp4 -c:v libx264 -preset ultrafast -f mpegts", "hls/first");
    studio.ffmpeg("-ss 2 -t 2 -i film.mp4 -c:v mpeg2video -q:v 4 -mpegts_start_pid 512", "hls/second.ts");
    studio.ffmpeg("-ss 4 -i film.mp4 -preset ultrafast -hls_time 9 -hls_segment_type fmp4", "hls/third.m3u8");
    let segments =
        ["#EXTINF:2,\nfirst", "#EXTINF:2,\nsecond.ts", "#EXT-X-MAP:URI=\"init.mp4\"\n#EXTINF:4,\nthird0.m4s"];
    studio.write(
        "hls/a.m3u8",
        format!("#EXTM3U\n#EXT-X-TARGETDURATION:4\n{}", segments.join("\n#EXT-X-DISCONTINUITY\n")),
    );
    studio.run("add hls").expect(0).prints("Added 1 video");
    assert_copies(&studio.find("film.mp4"), &[("a.m3u8", [0.0, 8.0, 0.0, 8.0])], 0.05);
}

#[test]
fn a_manifest_cannot_refer_to_anything_outside_its_directory() {
    let studio = Studio::new();
    studio.ffmpeg("-f lavfi -i testsrc2=s=64x64:d=2", "secret.ts");
    std::os::unix::fs::symlink("../secret.ts", studio.path("package/link.ts")).unwrap();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (absolute, address) = (studio.path("secret.ts").display().to_string(), listener.local_addr().unwrap());
    let (file_url, http_url) = (format!("file://{absolute}"), format!("http://{address}/a.ts"));
    for reference in ["../secret.ts", "%2e%2e/secret.ts", "link.ts", &absolute, &file_url, &http_url] {
        studio.write("package/a.m3u8", format!("#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{reference}\n"));
        let representation = format!("<Representation width='64'><BaseURL>{reference}</BaseURL></Representation>");
        studio.write(
            "package/b.mpd",
            format!("<MPD><Period><AdaptationSet>{representation}</AdaptationSet></Period></MPD>"),
        );
        let stderr = studio.run("add package/a.m3u8 package/b.mpd").expect(3).prints("Added 0 videos").stderr;
        assert_eq!(stderr.matches("which is outside the manifest's directory").count(), 2, "{stderr}");
    }
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
}
