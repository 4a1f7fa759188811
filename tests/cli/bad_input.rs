//! A bad file is named with its cause, and costs only itself.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::support::*;

fn tables(studio: &Studio) -> Vec<std::path::PathBuf> {
    let files = studio.path("home/.local/share/reeltrace/index/rocksdb").read_dir().unwrap();
    files.map(|entry| entry.unwrap().path()).filter(|path| path.extension() == Some("sst".as_ref())).collect()
}

#[test]
fn each_bad_file_is_named_with_its_cause_and_the_rest_are_done() {
    let studio = Studio::new();
    studio.film("good.mp4", &[Handheld(1).part(0, 6)]);
    studio.write("empty.mp4", "");
    studio.write("text.mp4", "These are not the frames you want.\n".repeat(100));
    studio.write("notes.txt", "Nor are these.\n".repeat(1000));
    studio.write("list.mp4", "ffconcat version 1.0\nfile good.mp4\n");
    studio.write("headless.mp4", &studio.read("good.mp4")[..50_000]);
    studio.ffmpeg("-f lavfi -i sine=d=1", "sound.m4a");
    for command in ["add", "find"] {
        studio
            .run(&format!(
                "{command} lost.mp4 empty.mp4 text.mp4 notes.txt list.mp4 headless.mp4 good.mp4 sound.m4a /dev/zero"
            ))
            .expect(3)
            .tells("lost.mp4: cannot be read: No such file")
            .tells("empty.mp4: the file is empty")
            .tells("text.mp4: not a video")
            .tells("notes.txt: not a video")
            .tells("list.mp4: not a video: text or a playlist")
            .tells("headless.mp4: damaged or cut off")
            .tells("sound.m4a: not a video")
            .tells("/dev/zero: not a video")
            .prints(if command == "add" { "Added 1 video" } else { "good.mp4: 1 copy" });
    }
}

#[test]
fn a_cut_off_video_is_reported_every_time_and_gives_what_can_be_read() {
    let studio = Studio::new();
    studio.film("film.mp4", &[Handheld(1).part(0, 20)]);
    studio.film("start.mp4", &[Handheld(1).part(1, 5)]);
    for (name, options) in [
        ("a.mp4", "-movflags faststart"),
        ("b.mkv", ""),
        ("c.avi", ""),
        ("d.flv", ""),
        ("e.mp4", "-movflags empty_moov"),
    ] {
        studio.ffmpeg(&format!("-i film.mp4 -c copy {options}"), name);
        let whole = studio.read(name);
        studio.write(name, &whole[..whole.len() * 2 / 3]);
        for command in ["add", "add", "find"] {
            studio
                .run(&format!("{command} {name} --index {name}.index"))
                .expect(3)
                .tells(&format!("{name}: damaged or cut off"))
                .tells("used the 0:");
        }
        assert_copies(&studio.find(&format!("start.mp4 --index {name}.index")), &[(name, [0.0, 4.0, 1.0, 5.0])], 0.15);
    }
}

#[test]
fn a_video_with_a_hole_is_read_on_both_sides_of_it_and_one_with_an_empty_end_up_to_there() {
    let studio = Studio::new();
    studio.film("film.mp4", &[Handheld(1).part(0, 20)]);
    studio.film("clip.mp4", &[Handheld(1).part(1, 4), Handheld(1).part(16, 19)]);
    let empty = |name: &str, options: &str, twentieths: std::ops::Range<usize>| {
        studio.ffmpeg(&format!("-i film.mp4 -preset ultrafast -qp 10 {options}"), name);
        let mut bytes = studio.read(name);
        let length = bytes.len();
        bytes[length * twentieths.start / 20..length * twentieths.end / 20].fill(0);
        studio.write(name, bytes);
        studio.run(&format!("add {name} --index {name}.index")).expect(3).tells(&format!("{name}: damaged or cut off"));
        let seconds = number(&studio.rows(&format!("list --index {name}.index"))[0], "seconds");
        (seconds.round(), studio.find(&format!("clip.mp4 --index {name}.index")).len())
    };
    assert_eq!(empty("hole.ts", "-g 50", 8..12), (20.0, 2));
    assert_eq!(empty("hole.mp4", "-g 1", 9..11), (20.0, 2));
    assert!(matches!(empty("download.mp4", "-movflags faststart", 10..20), (8.0..=12.0, 1)));
}

#[test]
#[cfg(target_os = "linux")]
fn a_disk_that_fails_costs_that_try_only() {
    let studio = Studio::with_archive(1);
    studio.ffmpeg("-i archive/1.mp4 -preset ultrafast -qp 10", "film.mkv");
    let failing = |path: &std::path::Path, syscall: &str, count: usize, words: &str| {
        let mut strace =
            studio.command("strace", &format!("-f -o trace -e inject={syscall}:error=EIO:when={count}+ -P"));
        Ended::of(strace.arg(path).arg(REELTRACE).args(words.split(' ')))
    };
    // The decoder reads 32 KB at a time, so this fails in the last third of the file.
    let late = studio.read("film.mkv").len() / 45_000;
    failing(&studio.path("film.mkv"), "pread64", late, "add film.mkv")
        .expect(3)
        .tells("film.mkv: cannot be read: Input/output");
    studio.run("add film.mkv").expect(0).prints("Added 1 video (20");
    failing(&tables(&studio)[0], "read", 1, "check").expect(2).tells("damaged");
}

#[test]
#[cfg(target_os = "linux")]
fn a_closed_folder_and_a_file_that_vanishes_or_grows_are_right_at_the_next_add() {
    let studio = Studio::new();
    studio.film("media/closed/a.ts", &[Handheld(1).part(0, 8)]);
    let whole = studio.read("media/closed/a.ts");
    studio.write("media/gone.ts", &whole);
    studio.write("media/growing.ts", &whole[..whole.len() / 2 / 188 * 188]);
    let mut vanishing = studio.command("strace", "-f -o trace -e inject=openat:error=ENOENT -P");
    vanishing.arg(studio.path("media/gone.ts")).args([REELTRACE, "add"]).arg(studio.path("media"));
    Ended::of(&mut vanishing).expect(3).tells("gone.ts: cannot be read: No such file").prints("Added 2 videos");

    studio.write("media/growing.ts", &whole);
    // No folder is closed to root, unless it gives up its rights.
    let plain = if rustix::process::geteuid().is_root() { "setpriv --inh-caps=-all --bounding-set=-all" } else { "" };
    let script =
        format!("chmod 0 media/closed; trap 'chmod 700 media/closed' EXIT; {plain} {REELTRACE} add media --prune");
    let closed = Ended::of(studio.command("sh", "-c").arg(script));
    closed.expect(3).tells("closed: cannot be read: Permission denied").prints("Added 2 videos");
    let seconds: Vec<f64> = studio.rows("list").iter().map(|row| number(row, "seconds")).collect();
    assert_eq!(seconds, [8.0; 3]);
}

#[test]
fn a_video_past_a_limit_is_refused_before_it_costs_time_or_memory() {
    let studio = Studio::new();
    let small = "-f lavfi -i testsrc=s=64x64";
    studio.ffmpeg(&format!("{small}:r=1/3600 -frames:v 200"), "long.mkv");
    studio.ffmpeg(&format!("{small}:r=10000 -frames:v 5000 -c:v mpeg4"), "fast.mp4");
    studio.write("wide.y4m", "YUV4MPEG2 W16000 H16000 F25:1 Cmono\nFRAME\n".repeat(100));
    let capped = format!("ulimit -t 20 -d 2000000; exec {REELTRACE} add long.mkv fast.mp4 wide.y4m");
    Ended::of(studio.command("bash", "-c").arg(capped))
        .expect(3)
        .tells("long.mkv: too large: longer than 168 hours")
        .tells("fast.mp4: too large: more than 2000 frames a second")
        .tells("wide.y4m: too large: 16000x16000 pixels");
    studio.run(&format!("add fast.mp4 --label {}", "x".repeat(201))).expect(2).tells("200 bytes");
}

#[test]
fn other_files_in_a_folder_are_passed_over_but_broken_videos_are_not() {
    let studio = Studio::new();
    studio.film("folder/deep/FILM.MP4", &[Handheld(1).part(0, 3)]);
    studio.ffmpeg("-i folder/deep/FILM.MP4 -frames:v 1", "folder/poster.jpg");
    studio.write("folder/film.srt", "1\n00:00:01,000 --> 00:00:02,000\nHello\n");
    studio.ffmpeg("-f lavfi -i sine=d=1", "folder/sound.m4a");
    studio.ffmpeg("-i folder/poster.jpg -s 64x64", "folder/folder.ico");
    studio.ffmpeg("-i folder/poster.jpg -s 64x64 -cpu-used 8", "folder/photo.avif");
    studio.ffmpeg("-i folder/deep/FILM.MP4 -frames:v 1 -s 64x64 -c:v libwebp", "folder/sticker.webp");
    studio.write("folder/IMG_1.HEIC", [&b"\0\0\0\x18ftypheic\0\0\0\0mif1heic\0\0\x01\0mdat"[..], &[0; 248]].concat());
    studio.write("folder/._FILM.MP4", "resource fork");
    for system in ["@eaDir/FILM.MP4/SYNOVIDEO_VIDEO_SCREENSHOT.mp4", "#recycle/old.mp4", "$Recycle.Bin/S-1/$R1.mp4"] {
        studio.write(&format!("folder/deep/{system}"), studio.read("folder/deep/FILM.MP4"));
    }
    std::os::unix::fs::symlink("gone", studio.path("folder/.#lock.mp4")).unwrap();
    std::os::unix::fs::symlink("..", studio.path("folder/deep/loop")).unwrap();
    studio.run("add folder").expect(0).prints("Added 1 video").tells("Passed over 7 files").tells("over 4 hidden");
    studio.run("add folder/poster.jpg").expect(3).tells("a still picture");
    studio.write("folder/broken.mkv", "");
    studio.run("add folder").expect(3).tells("broken.mkv: the file is empty");
}

#[test]
fn any_name_works_and_stays_text() {
    let studio = Studio::new();
    studio.film("film.mp4", &[Handheld(1).part(0, 4)]);
    let names: [&[u8]; 4] = [b"a \"b\", c.mp4", b"pipe:1 %03d", b"\xff\x1b[2J\n.mp4", "-видео.mp4".as_bytes()];
    for name in names.map(OsStr::from_bytes) {
        std::fs::copy(studio.path("film.mp4"), studio.path(name)).unwrap();
        Ended::of(studio.command(REELTRACE, "add --").arg(name)).expect(0);
    }
    let listed = studio.run("list").expect(0).prints("/\\xff\\u{1b}[2J\\n.mp4").stdout;
    assert!(!listed.contains('\x1b') && listed.lines().count() == 4);
    let found = studio.run("find film.mp4 --format csv").expect(0).stdout;
    let ids: Vec<String> =
        csv::Reader::from_reader(found.as_bytes()).records().map(|row| row.unwrap()[1].to_owned()).collect();
    assert!(ids.len() == 4 && ids.iter().any(|id| id.ends_with("/a \"b\", c.mp4")), "{ids:?}");
    Ended::of(studio.command(REELTRACE, "forget --").args(names.map(OsStr::from_bytes))).expect(0);

    let [old, new] =
        [&b"latin/caf\xe9\\xy.mp4"[..], b"latin/th\xe9.mp4"].map(|name| studio.path(OsStr::from_bytes(name)));
    std::fs::copy(studio.path("film.mp4"), &old).unwrap();
    studio.run("add latin").expect(0);
    studio.run("add latin --prune").expect(0).prints("1 was unchanged.");
    std::fs::rename(old, &new).unwrap();
    studio.run("add latin").expect(0).prints("1 was moved");

    // The older of two equal files is the one that stays.
    std::fs::File::open(studio.path("film.mp4")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    studio.run("add film.mp4").expect(0);
    studio.run("duplicates --plan plan.csv").expect(0);
    studio.run("duplicates --apply plan.csv").expect(0).prints("trashed");
    assert!(!new.exists() && studio.rows("list").len() == 1);
}

#[test]
fn a_damaged_index_fails_the_search_and_never_reads_as_no_copy() {
    let studio = Studio::with_archive(2);
    for table in tables(&studio) {
        let whole = std::fs::read(&table).unwrap();
        let mut damaged = whole.clone();
        damaged.iter_mut().step_by(1000).for_each(|byte| *byte ^= 1);
        std::fs::write(&table, damaged).unwrap();
        studio.run("find archive/1.mp4").expect(2);
        studio.run("check").expect(2).tells("damaged");
        std::fs::write(&table, whole).unwrap();
    }
    studio.run("find archive/1.mp4").expect(0);
    studio.run("check").expect(0).prints("holds 2 videos");
}
