//! Ids, titles, labels, unmatched parts, and files that move or go.

use crate::support::*;

#[test]
fn a_table_gives_ids_titles_and_labels_and_searches_are_limited_by_them() {
    let studio = Studio::new();
    (1..=3).for_each(|film| studio.film(&format!("tapes/{film}.mp4"), &[Handheld(film).part(0, 12)]));
    studio.film("mix.mp4", &[Handheld(1).part(0, 3), Handheld(2).part(2, 10), Handheld(3).part(4, 9)]);
    let table = "Holdings\r\n\r\nPath;ID;Title;Labels\r\n1.mp4;A-1;=1+1;news, 2026\r\n2.mp4;A-2;\"Über; \"\"alles\"\"\";News\r\n3.mp4;;;\r\n;;;\r\n";
    studio.write(
        "tapes/list.csv",
        [0xfeff].into_iter().chain(table.encode_utf16()).flat_map(u16::to_le_bytes).collect::<Vec<u8>>(),
    );
    studio.run("add --csv tapes/list.csv --label old").expect(0).prints("Added 3 videos");
    studio.run("add tapes").expect(0).prints("3 were unchanged");
    studio.run("list --format csv").expect(0).prints(",'=1+1,news; 2026; old,");
    studio.run("find mix.mp4").expect(0).prints("is  Über; \"alles\" (A-2)");
    for (options, expected) in [
        ("--label NEWS", &["A-1", "A-2"][..]),
        ("--exclude A-1 --exclude tapes/3.mp4", &["A-2"]),
        ("--exclude tapes/2.mp4", &["A-1", "3.mp4"]),
        ("--min-seconds 4", &["A-2", "3.mp4"]),
        ("--min-share 60%", &["A-2"]),
    ] {
        assert_eq!(names(&studio.find(&format!("mix.mp4 {options}")), "ref_id"), expected, "{options}");
    }
    studio.run("find mix.mp4 --label nwes").expect(2).tells("no video in the index has these labels");

    // What `list` writes, `edit` reads.
    let before = studio.run("list --format csv").stdout;
    studio.write("all.csv", &before);
    studio
        .run("edit tapes/1.mp4 A-2 lost --title New --unlabel news --unmatched 1-2")
        .expect(3)
        .tells("lost: not in the index");
    assert_eq!(names(&studio.rows("list --search new --label old"), "id"), ["A-1", "A-2"]);
    studio.run("edit --csv all.csv").expect(0);
    assert_eq!(studio.run("list --format csv").stdout, before);
    for (table, cause) in [
        ("id,title\nA-1,a,b\n", "line 2 has more cells"),
        ("id,title\n1.2E+15,a\n", "rounded"),
        ("name\nx\n", "no row names"),
    ] {
        studio.write("bad.csv", table);
        studio.run("edit --csv bad.csv").expect(2).tells("bad.csv").tells(cause);
    }
}

#[test]
fn an_unmatched_part_is_cut_out_of_what_is_reported() {
    let studio = Studio::with_archive(1);
    studio.film("clip.mp4", &[Handheld(1).part(2, 14)]);
    studio.run("edit archive/1.mp4 --unmatched 0-0:02.5 --unmatched 6-9").expect(0);
    assert_copies(&studio.find("clip.mp4"), &[("1.mp4", [0.5, 4.0, 2.5, 6.0]), ("1.mp4", [7.0, 12.0, 9.0, 14.0])], 0.1);
    studio.run("edit archive/1.mp4 --clear-unmatched --unmatched 1-14").expect(0);
    assert_copies(&studio.find("clip.mp4"), &[], 0.0);
    studio.write("table.csv", "path\narchive/1.mp4\n");
    studio.run("edit --csv table.csv --clear-unmatched").expect(0);
    assert_eq!(studio.rows("list")[0]["unmatched"], "");
}

#[test]
#[cfg(target_os = "linux")]
fn a_moved_file_keeps_its_notes_and_is_not_decoded_again() {
    let studio = Studio::with_archive(2);
    studio.film("clip.mp4", &[Handheld(1).part(2, 6), Handheld(2).part(2, 6)]);
    studio.run("add archive/2.mp4 --id two").expect(0).prints("1 was moved");
    studio.run("edit archive/1.mp4 --label kept").expect(0);
    studio.run("dismiss clip.mp4 two").expect(0);
    studio.rename("archive/1.mp4", "sorted/a.mp4");
    studio.rename("archive/2.mp4", "sorted/b.mp4");
    let mut traced = studio.command("strace", "-f -qq -o trace -e trace=execve");
    Ended::of(traced.args([REELTRACE, "add", "sorted"])).expect(0).prints("Added 0 videos").prints("2 were moved");
    assert!(!String::from_utf8(studio.read("trace")).unwrap().contains("decoder"));
    let rows = studio.rows("list");
    assert_eq!(
        [names(&rows, "id"), names(&rows, "path"), names(&rows, "labels")],
        [["a.mp4", "two"], ["a.mp4", "b.mp4"], ["kept", ""]]
    );
    assert_eq!(names(&studio.find("clip.mp4"), "ref_id"), ["a.mp4"]);

    studio.film("sorted/b.mp4", &[Handheld(2).part(0, 9)]);
    studio.run("add sorted").expect(0).prints("Added 1 video");
    assert_eq!(names(&studio.find("clip.mp4"), "ref_id"), ["a.mp4", "two"], "a verdict lapses when the video changes");
}

#[test]
fn pruning_drops_deleted_files_but_not_those_of_a_disk_that_is_away() {
    let studio = Studio::new();
    let files =
        ["media/kept.mp4", "media/deleted.mp4", "media/folder/deleted.mp4", "media/disk/away.mp4", "other/deleted.mp4"];
    (1..).zip(files).for_each(|(film, name)| studio.film(name, &[Handheld(film).part(0, 2)]));
    studio.write("other/notes.txt", "not empty");
    studio.run("add media other").expect(0);
    ["media/deleted.mp4", "media/folder", "media/disk/away.mp4", "other/deleted.mp4"]
        .iter()
        .for_each(|name| studio.remove(name));
    studio.run("add media --prune").expect(0).prints("2 were pruned").tells("Kept 1 missing video");
    studio.remove("other");
    studio.run("add other --prune").expect(3);
    assert_eq!(names(&studio.rows("list"), "id"), ["away.mp4", "kept.mp4", "deleted.mp4"]);
}

#[test]
#[cfg(target_os = "linux")]
fn pruning_keeps_the_videos_of_a_disk_that_is_unmounted_or_swapped() {
    let studio = Studio::new();
    studio.film("media/kept.mp4", &[Handheld(1).part(0, 2)]);
    studio.write("media/disk/README", "mount the disk here");
    let mount = "mount -t tmpfs disk media/disk";
    let Some(added) = studio.run_apart(&format!("{mount}; cp media/kept.mp4 media/disk/b.mp4; reeltrace add media"))
    else {
        return;
    };
    added.expect(0);
    studio.run("add media --prune").expect(0).tells("disk/b.mp4");
    let swapped = studio.run_apart(&format!("{mount}; touch media/disk/notes; reeltrace add media --prune"));
    swapped.unwrap().expect(0).tells("Kept 1 missing video");
    assert_eq!(names(&studio.rows("list --under media/disk"), "id"), ["b.mp4"]);
}

#[test]
fn a_table_names_a_file_however_its_accents_are_encoded() {
    let studio = Studio::new();
    studio.film("caf\u{e9}.mp4", &[Handheld(1).part(0, 3)]);
    studio.write("the\u{301}.mp4", studio.read("caf\u{e9}.mp4"));
    studio.write("list.csv", "path\ncafe\u{301}.mp4\nth\u{e9}.mp4\n");
    studio.run("add --csv list.csv").expect(0).prints("Added 2 videos");
    studio.run("add caf\u{e9}.mp4 --id caf\u{e9}").expect(0);
    studio.write("list.csv", "id,title\ncafe\u{301},Coffee\n");
    studio.run("edit --csv list.csv").expect(0).prints("Edited 1 video");
    studio.write("report.csv", studio.run("find caf\u{e9}.mp4 --format csv").expect(0).stdout);
    let rows = "cafe\u{301},cafe\u{301},0,3,0,3\ncafe\u{301},th\u{e9},0,3,0,3";
    studio.write("truth.csv", format!("query_id,ref_id,query_start,query_end,ref_start,ref_end\n{rows}\n"));
    studio.run("evaluate truth.csv report.csv").expect(0).prints("2 of 2 copies found");
}

#[test]
fn the_report_shows_the_video_track_that_was_indexed() {
    let studio = Studio::new();
    (1..=2).for_each(|film| studio.film(&format!("{film}.mp4"), &[Handheld(film).part(0, 4)]));
    studio.ffmpeg("-i 1.mp4 -i 2.mp4 -map 0 -map 1 -c copy", "both.mp4");
    let [from_track, from_file] = ["both.mp4 --video-track 2", "2.mp4"].map(|source| {
        studio.run(&format!("add {source} --id reference")).expect(0);
        studio.run("find 2.mp4 --report report.html").expect(0);
        let page = String::from_utf8(studio.read("report.html")).unwrap();
        Vec::from_iter(page.split('"').filter(|text| text.starts_with("data:image/jpeg")).map(str::to_owned))
    });
    assert!(from_track.len() == 6 && from_track == from_file);
}
