//! Executing a plan that is out of date or edited.

use super::*;

#[test]
fn a_plan_trashes_only_what_a_kept_file_can_replace() {
    let studio = Studio::new();
    for seed in 1..=4 {
        generate_original(&studio, seed, &format!("videos/{seed}.mp4"));
        studio.ffmpeg(&format!("-i videos/{seed}.mp4 -vf scale=256:144"), &format!("videos/{seed}-small.mp4"));
    }
    studio.run("add videos").expect(0);
    studio.run("duplicates --plan plan.csv").expect(0).tells("would discard 4 files");
    studio.remove("videos/2.mp4");
    studio.film("videos/3-small.mp4", &[Handheld(9).part(0, 1)]);
    let plan = String::from_utf8(studio.read("plan.csv")).unwrap();
    let edit_line =
        |line: &str| if line.contains("/4.mp4,") { line.replace("keep", "Discard") } else { line.to_owned() };
    studio.write("plan.csv", plan.lines().map(edit_line).collect::<Vec<_>>().join("\r\n"));

    let output = studio.run("duplicates --apply plan.csv").expect(3);
    let output = output.tells("2-small.mp4: left in place: the file to keep");
    output.tells("3-small.mp4: left in place: it has changed").tells("4.mp4: left in place: its group keeps no file");
    let trash = "home/.local/share/Trash";
    let entries = studio.path(trash).join("files").read_dir().unwrap();
    assert_eq!(Vec::from_iter(entries.map(|entry| entry.unwrap().file_name())), ["1-small.mp4"]);
    assert_eq!(["", "/files", "/info"].map(|name| get_mode(&studio, &format!("{trash}{name}"))), [0o700; 3]);
    assert!(!studio.run("list").stdout.contains("1-small"));

    studio.write("plan.csv", plan.replacen(",discard,", ",keep,", 1));
    studio.run("duplicates --plan plan.csv").expect(2).tells("has actions that you changed");
    std::os::unix::fs::symlink("4.mp4", studio.path("videos/link.mp4")).unwrap();
    assert_refused(&studio, "videos/4.mp4", "videos/link.mp4", "or a link to one");
    studio.write("plan.csv", "group,action,path,content_hash\n1,discard,s3://media/1.mp4,0");
    studio.run("duplicates --apply plan.csv").expect(3).tells("only files on this machine");
    studio.write("a.m3u8", "#EXTM3U\n");
    studio.write("b.m3u8", "#EXTM3U\n");
    assert_refused(&studio, "a.m3u8", "b.m3u8", "it is a playlist");
}

#[test]
fn links_are_discarded_before_their_target_and_a_kept_dub_replaces_its_own_copy() {
    let studio = Studio::new();
    generate_original(&studio, 1, "videos/original.mp4");
    studio.ffmpeg("-i videos/original.mp4 -crf 30", "videos/small.mp4");
    std::os::unix::fs::symlink("small.mp4", studio.path("videos/z-link.mp4")).unwrap();
    studio.ffmpeg("-i videos/small.mp4 -f lavfi -i sine=d=2 -c:v copy", "dub.mp4");
    studio.write("dub-copy.mp4", studio.read("dub.mp4"));
    studio.run("duplicates videos --plan plan.csv").expect(0);
    assert_eq!(list_discards(&studio), ["small.mp4", "z-link.mp4"]);
    let format_row = |name: &str| format!("1,discard,{name},,,,,{},discard,\n", blake3::hash(&studio.read(name)));
    let added_rows = format_row("dub.mp4") + &format_row("dub-copy.mp4");
    studio.write("plan.csv", [studio.read("plan.csv"), added_rows.into_bytes()].concat());
    let rows = studio.run("duplicates --apply plan.csv --format jsonl").expect(3).rows();
    assert_eq!(names(&rows, "result"), ["trashed", "trashed", "left in place", "trashed"]);
}
