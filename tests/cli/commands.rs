//! What each command prints and does.

use crate::support::*;

#[test]
fn the_demo_finds_its_copies() {
    let studio = Studio::new();
    Ended::of(studio.command(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/demo.sh"), "").args([REELTRACE, "."]))
        .expect(0)
        .prints("uploads/original.mp4: no copies")
        .prints("mirrored; at 1.")
        .prints("times the speed; cropped to 5")
        .prints("fills 16% of the picture, top right");
    let expected = [
        ("stream.mp4", [0.0, 5.0, 2.0, 7.0]),
        ("brushes.mp4", [8.0, 12.0, 14.0, 18.0]),
        ("mountains.mp4", [0.0, 8.0, 11.0, 19.0]),
        ("dogs.mp4", [0.0, 6.0, 6.0, 15.0]),
    ];
    assert_copies(&studio.find("uploads --index index"), &expected, 0.15);
}

#[test]
fn a_video_goes_in_is_found_in_every_format_and_is_forgotten() {
    let studio = Studio::with_archive(2);
    assert!(studio.path("home/.local/share/reeltrace/index").is_dir());
    studio.film("clip.mp4", &[Handheld(9).part(0, 2), Handheld(2).part(5, 11)]);
    let id = studio.path("archive/2.mp4").display().to_string();

    studio.run("list --format csv").expect(0).prints("id,seconds,").prints(&format!("{id},20.0,320,180,25.0,"));
    studio.run("list").expect(0).prints(&format!("0:20.0    320x180  {id}"));
    studio.run("status").expect(0).prints("Videos   2, 40 s in all");
    studio
        .run("find clip.mp4")
        .expect(0)
        .prints("clip.mp4: 1 copy\n  0:02.0-0:08.0  is  archive/2.mp4  0:05.0-0:11.0\n");
    let csv = studio.run("find clip.mp4 --format csv").expect(0).prints(&format!("clip.mp4,{id},2.0,8.0,")).stdout;
    assert!(csv.starts_with("query_id,ref_id,query_start,query_end,ref_start,ref_end,score,"));
    let row = &studio.find("clip.mp4")[0];
    assert!(
        number(row, "score") > 0.8 && number(row, "ratio") > 2.0 && row["mirrored"] == false && row["speed"] == 1.0,
        "{row}"
    );

    studio
        .run("forget archive/../archive/2.mp4 nothing.mp4")
        .expect(3)
        .prints(&id)
        .tells("nothing.mp4: not in the index");
    studio.run("find clip.mp4").expect(1).prints("clip.mp4: no copies");
    assert_eq!(studio.run("list --format jsonl").expect(0).rows().len(), 1);
}

#[test]
fn add_skips_what_is_unchanged_and_replaces_what_changed() {
    let studio = Studio::with_archive(2);
    std::fs::copy(studio.path("archive/2.mp4"), studio.path("old.mp4")).unwrap();
    studio.film("archive/2.mp4", &[Handheld(3).part(0, 8)]);
    studio.run("add archive ./archive/1.mp4").expect(0).prints("Added 1 video (8 s)").prints("1 was unchanged");
    assert_copies(&studio.find("old.mp4"), &[], 0.0);
    assert_copies(&studio.find("archive/2.mp4"), &[("2.mp4", [0.0, 8.0, 0.0, 8.0])], 0.05);
}

#[test]
fn find_in_needs_no_index_and_leaves_none() {
    let studio = Studio::new();
    studio.film("film.mp4", &[Handheld(1).part(0, 12)]);
    studio.film("clip.mp4", &[Handheld(1).part(3, 8)]);
    std::fs::create_dir(studio.path("scratch")).unwrap();
    let mut find = studio.command(REELTRACE, "find clip.mp4 --in film.mp4 --format jsonl");
    let rows =
        Ended::of(find.env("TMPDIR", studio.path("scratch")).env("REELTRACE_INDEX", "overruled")).expect(0).rows();
    assert_copies(&rows, &[("film.mp4", [0.0, 5.0, 3.0, 8.0])], 0.05);
    assert!(!studio.path("home").exists() && studio.path("scratch").read_dir().unwrap().next().is_none());
    studio.run("find clip.mp4 --in film.mp4 --index other").expect(2).tells("give only one of");
    studio.run("find clip.mp4 --in lost.mp4").expect(2).tells("lost.mp4: cannot be read");
}

#[test]
fn a_missing_and_an_empty_index_each_have_their_message() {
    let studio = Studio::with_archive(1);
    for command in ["find archive", "list", "status", "forget x"] {
        studio.run(&format!("{command} --index nowhere")).expect(2).tells("there is no index in nowhere");
    }
    assert!(!studio.path("nowhere").exists());
    studio.run("forget archive/1.mp4").expect(0);
    studio.run("find archive").expect(2).tells("is empty");
    studio.run("list").expect(0).tells("is empty");
    studio.run("add typo.mp4 --index new").expect(3).tells("typo.mp4");
    studio.run("add archive --no-thumbnails --index new").expect(0);
}

#[test]
fn a_trained_vocabulary_works_and_is_fixed_for_its_index() {
    let studio = Studio::with_archive(3);
    studio.film("clip.mp4", &[Handheld(2).part(4, 9)]);
    studio.run("train clip.mp4 -o own.vocabulary").expect(2).tells("smallest vocabulary needs");
    studio.run("train archive -o clip.mp4").expect(2).tells("exists and is not a vocabulary");
    studio.run("train archive -o own.vocabulary").expect(0);
    studio.run("train archive/3.mp4 archive/2.mp4 archive/1.mp4 -o again.vocabulary").expect(0);
    assert!(studio.read("own.vocabulary") == studio.read("again.vocabulary"));

    studio.run("add archive/1.mp4 --vocabulary own.vocabulary --index own").expect(0);
    studio.run("add archive --index own").expect(0);
    assert_copies(&studio.find("clip.mp4 --index own"), &[("2.mp4", [0.0, 5.0, 4.0, 9.0])], 0.05);
    studio.run("add archive --vocabulary own.vocabulary").expect(2).tells("the index was made with default/");
    studio.run("add archive --vocabulary clip.mp4").expect(2).tells("clip.mp4: not a reeltrace vocabulary");
    studio.run("add archive --recipe other").expect(2).tells("The choices are default");
}

#[test]
fn a_terminal_gets_a_progress_bar_and_a_pipe_does_not() {
    let studio = Studio::new();
    studio.film("film.mp4", &[Handheld(1).part(0, 10)]);
    let mut on_terminal = studio.command("script", "--quiet --return /dev/null --command");
    Ended::of(on_terminal.arg(format!("'{REELTRACE}' add film.mp4")).env("TERM", "xterm"))
        .expect(0)
        .prints("Adding 1/1")
        .prints(" left");
    assert_eq!(studio.run("find film.mp4").expect(0).stderr, "");
}

#[test]
fn work_goes_on_when_nobody_reads_its_report_and_empty_variables_count_as_unset() {
    let studio = Studio::new();
    (1..=3).for_each(|film| studio.film(&format!("archive/{film}.mp4"), &[Handheld(film).part(0, 2)]));
    for copy in ["archive/1b.mp4", "archive/2b.mp4"] {
        studio.write(copy, studio.read(&copy.replace("b.", ".")));
    }
    for words in [
        "add archive",
        "find archive --report r.html",
        "duplicates --plan p.csv",
        "duplicates --apply p.csv",
        "forget archive/3.mp4",
    ] {
        let closed = std::io::pipe().unwrap().1;
        Ended::of(studio.command(REELTRACE, &format!("{words} --format csv")).stdout(closed)).expect(0);
    }
    assert!(studio.path("r.html").exists());
    let empty = ["REELTRACE_INDEX", "REELTRACE_SERVER", "REELTRACE_FORMAT"].map(|name| (name, ""));
    Ended::of(studio.command(REELTRACE, "status").envs(empty)).expect(0).prints("Videos   2");
}
