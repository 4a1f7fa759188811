//! Tracks, metadata and companion files that a discard would lose.

use super::*;

const MELODY: &str = "-f lavfi -i aevalsrc=0.3*sin(2*PI*(300+150*t)*t):d=2";

#[test]
fn a_file_with_content_that_the_other_lacks_is_kept() {
    let studio = Studio::new();
    generate_original(&studio, 1, "plain.mp4");
    studio.write("lines.srt", "1\n00:00:00,100 --> 00:00:01,000\nHello\n");
    studio.write("chapters.txt", ";FFMETADATA1\n[CHAPTER]\nTIMEBASE=1/1000\nSTART=0\nEND=900\ntitle=One\n");
    studio.ffmpeg("-i plain.mp4 -frames:v 1", "still.png");
    for (name, options, reason) in [
        ("sound.mp4", MELODY, "its sound differs"),
        ("subtitles.mkv", "-i lines.srt", "its subtitles differ"),
        ("attachment.mkv", "-attach lines.srt -metadata:s:t mimetype=text/plain", "an attachment"),
        ("cover.mp4", "-i still.png -map 0 -map 1 -disposition:v:1 attached_pic", "cover art"),
        ("data.ts", "-f data -i lines.srt -map 0 -map 1 -c:d copy", "a data track"),
        ("angles.mkv", "-map 0 -map 0", "a second video track"),
        ("chapter.mkv", "-i chapters.txt -map_chapters 1", "a chapter"),
        ("location.mp4", "-metadata location=+48.8577+002.2950/", "a location tag"),
    ] {
        studio.ffmpeg(&format!("-i plain.mp4 {options} -c:v copy"), name);
        assert_refused(&studio, name, "plain.mp4", reason);
    }
    write_plan(&studio, &[["plain.mp4", "sound.mp4"], ["plain.mp4", "subtitles.mkv"], ["plain.mp4", "attachment.mkv"]]);
    let rows = studio.run("duplicates --apply plan.csv --ignore-sound --format jsonl").expect(3).rows();
    assert_eq!(names(&rows, "result"), ["trashed", "trashed", "left in place"]);
    write_plan(&studio, &[["attachment.mkv", "plain.mp4"]]);
    studio.run("duplicates --apply plan.csv").expect(0);
}

#[test]
fn reencoded_sound_is_compared_by_its_waveform() {
    let studio = Studio::new();
    generate_original(&studio, 2, "silent.mp4");
    studio.ffmpeg(&format!("-i silent.mp4 {MELODY} -c:v copy -b:a 128k"), "videos/original.mp4");
    for (name, options) in [
        ("aac.mp4", "-b:a 64k"),
        ("opus.mkv", "-c:a libopus -b:a 48k"),
        ("dubbed.mp4", "-af areverse -b:a 64k"),
        ("bleeped.mp4", "-af volume=0:enable='between(t,1,1.2)' -b:a 64k"),
    ] {
        studio.ffmpeg(&format!("-i videos/original.mp4 -crf 28 -preset veryfast {options}"), &format!("videos/{name}"));
    }
    studio.run("duplicates videos --plan plan.csv").expect(0).prints("keep videos/dubbed.mp4: its sound differs");
    assert_eq!(list_discards(&studio), ["aac.mp4", "opus.mkv"]);
    studio.run("duplicates videos --plan plan.csv --ignore-sound").expect(0).tells("would discard 4 files");

    studio.ffmpeg("-i videos/original.mp4 -c:v copy -af lowpass=300 -c:a flac", "muffled.mkv");
    assert_refused(&studio, "videos/original.mp4", "muffled.mkv", "its sound differs");
}

#[test]
fn a_video_is_not_separated_from_its_companion_files() {
    let studio = Studio::new();
    generate_original(&studio, 3, "videos/a.mov");
    for name in ["IMG_1.MOV", "IMG_2.MOV", "IMG_22.MOV", "film.mov"] {
        studio.write(&format!("videos/{name}"), studio.read("videos/a.mov"));
    }
    studio.ffmpeg("-i videos/a.mov -frames:v 1", "videos/IMG_1.JPG");
    studio.write("videos/IMG_22.HEIC", "a photo");
    studio.write("videos/film.en.srt", "subtitles");
    studio.run("duplicates videos/a.mov videos/IMG_1.MOV videos/IMG_2.MOV videos/IMG_22.MOV videos/film.mov --plan plan.csv").expect(0);
    let plan = read_plan(&studio);
    for name in ["IMG_1.MOV", "IMG_22.MOV", "film.mov"] {
        assert!(plan.get(name).is_none_or(|(action, _)| action == "keep"), "{plan:?}");
    }
    assert_eq!(list_discards(&studio), ["IMG_2.MOV"]);
    assert!(plan["IMG_1.MOV"].1.contains("it belongs with IMG_1.JPG"), "{plan:?}");
    assert_refused(&studio, "videos/film.mov", "videos/a.mov", "it belongs with film.en.srt");
}
