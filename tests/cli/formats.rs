//! The same footage in other containers and codecs has the same times and shape.

use crate::support::*;

#[test]
fn ordinary_files_are_read_as_a_player_shows_them() {
    let studio = Studio::new();
    studio.film("film.mp4", &[Handheld(1).part(0, 8)]);
    studio.film("clip.mp4", &[Handheld(1).part(2, 6)]);
    studio.ffmpeg("-i film.mp4 -vf transpose=clock", "sideways.mp4");
    studio.film_as("fields.mp4", &[Handheld(1).part(0, 8)], (320, 180, 50));
    let hdr = |transfer| {
        let from = "tin=bt709:pin=bt709:min=bt709:rin=tv";
        format!(
            "-i film.mp4 -vf zscale={from}:t={transfer}:p=bt2020:m=bt2020nc:npl=203,format=yuv420p10le -preset veryfast"
        )
    };
    let files = [
        ("late-start.ts", "-i film.mp4 -c copy -output_ts_offset 1000"),
        ("raw.h264", "-i film.mp4 -c copy"),
        ("fragmented.mp4", "-i film.mp4 -c copy -movflags frag_keyframe+empty_moov"),
        ("turned.mp4", "-i sideways.mp4 -c copy -metadata:s:v rotate=90"),
        ("anamorphic.mkv", "-i film.mp4 -vf scale=214:180 -aspect 16:9"),
        ("ten-bit.mov", "-i film.mp4 -c:v prores -timecode 10:00:00:00"),
        ("mpeg2.mpg", "-i film.mp4 -c:v mpeg2video -q:v 4 -bf 2"),
        ("longer-sound.mkv", "-i film.mp4 -f lavfi -i sine=d=12 -c:v copy"),
        ("windows.wmv", "-i film.mp4 -q:v 4"),
        ("old.avi", "-i film.mp4 -q:v 4"),
        ("short-groups.mp4", "-i film.mp4 -preset veryfast -g 13"),
        ("open-groups.ts", "-i film.mp4 -preset veryfast -x264-params open-gop=1:keyint=20:b-adapt=0"),
        ("refreshed.mkv", "-i film.mp4 -preset veryfast -g 12 -intra-refresh 1"),
        ("all-intra.mp4", "-i film.mp4 -preset ultrafast -g 1"),
        ("stray-time.mkv", r"-i film.mp4 -preset ultrafast -bsf:v setts=pts=if(eq(N\,30)\,PTS+20/TB\,PTS)"),
        ("palette.gif", "-i film.mp4"),
        ("hdr-pq.mkv", &*hdr("smpte2084")),
        ("hdr-hlg.mkv", &*hdr("arib-std-b67")),
        ("interlaced.ts", "-i fields.mp4 -vf interlace -flags +ildct+ilme -preset veryfast"),
        ("interlaced.mpg", "-i fields.mp4 -vf interlace=bff -flags +ildct+ilme -c:v mpeg2video -q:v 4"),
    ];
    files.iter().for_each(|(name, options)| studio.ffmpeg(options, &format!("archive/{name}")));
    studio.run("add archive").expect(0);
    for row in studio.run("list --format jsonl").expect(0).rows() {
        assert!((number(&row, "seconds") - 8.0).abs() < 0.05 && row["width"] == 320 && row["height"] == 180, "{row}");
        assert_eq!(row["start_timecode"] == "10:00:00:00", file_name(&row, "id") == "ten-bit.mov");
    }
    let rows = studio.find("clip.mp4");
    assert_copies(&rows, &files.map(|(name, _)| (name, [0.0, 4.0, 2.0, 6.0])), 0.06);
    assert!(rows.iter().all(|row| row["rotation"] == 0 && row["mirrored"] == false));
    studio.run("add clip.mp4 --index plain").expect(0);
    for name in ["hdr-pq.mkv", "hdr-hlg.mkv", "interlaced.ts", "anamorphic.mkv", "turned.mp4"] {
        assert_copies(
            &studio.find(&format!("archive/{name} --index plain")),
            &[("clip.mp4", [2.0, 6.0, 0.0, 4.0])],
            0.1,
        );
    }
}

#[test]
fn a_video_of_one_second_is_placed_to_the_frame() {
    let studio = Studio::new();
    studio.ffmpeg("-f lavfi -i testsrc=d=1 -c:v prores", "pattern.mov");
    studio.film("film.mp4", &[Handheld(1).part(0, 1)]);
    for name in ["pattern.mov", "film.mp4"] {
        studio.ffmpeg(&format!("-i {name} -pix_fmt yuv420p"), "copy.mp4");
        assert_copies(&studio.find(&format!("copy.mp4 --in {name}")), &[(name, [0.0, 1.0, 0.0, 1.0])], 0.045);
    }
}
