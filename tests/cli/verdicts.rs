//! Confirming, dismissing, and the evidence that is sent on.

use crate::support::*;

#[test]
fn a_dismissed_match_stays_away_under_any_name_and_after_a_restore() {
    let studio = Studio::with_archive(2);
    studio.film("clip.mp4", &[Handheld(1).part(2, 6), Handheld(2).part(2, 6), Handheld(1).part(12, 16)]);
    let reviews = |options: &str| names(&studio.find(&format!("renamed.mp4 {options}")), "review").join(",");
    studio.run("confirm clip.mp4 archive/1.mp4").expect(0);
    studio.run("dismiss clip.mp4 archive/1.mp4 --at 0:10").expect(0);
    studio.rename("clip.mp4", "renamed.mp4");
    assert_eq!([reviews(""), reviews("--dismissed")], ["confirmed,", "confirmed,,dismissed"]);
    studio.run("backup copy").expect(0);
    studio.run("restore copy --index again").expect(0);
    assert_eq!(reviews("--index again"), "confirmed,");
    assert_eq!(names(&studio.rows("verdicts"), "review"), ["confirmed", "dismissed"]);

    studio.run("dismiss renamed.mp4 archive/1.mp4 --undo").expect(0);
    assert_eq!(reviews(""), ",,");
    ["1", "2"].iter().for_each(|film| drop(studio.run(&format!("dismiss renamed.mp4 archive/{film}.mp4")).expect(0)));
    studio.run("find renamed.mp4").expect(1);
    studio.run("dismiss lost.mp4 archive/1.mp4").expect(2).tells("no such file");
}

#[test]
fn a_report_counts_each_second_once_keeps_text_as_text_and_says_when_it_is_incomplete() {
    let studio = Studio::with_archive(2);
    studio.film("clip.mp4", &[Handheld(1).part(2, 8), Handheld(2).part(10, 14), Handheld(1).part(5, 11)]);
    studio.run("edit archive/1.mp4 --title <script>alert(1)</script>").expect(0);
    studio.remove("archive/2.mp4");
    studio.run("find clip.mp4 lost.mp4 --report report.html").expect(3);
    let page = String::from_utf8(studio.read("report.html")).unwrap();
    for part in
        ["&lt;script&gt;alert(1)", "<td>2</td><td>9.0</td>", "<td>1</td><td>4.0</td>", "1 file could not be read"]
    {
        assert!(page.contains(part), "{part}");
    }
    assert_eq!(page.matches("data:image/jpeg").count(), 18);
    assert!(!page.contains("<script") && !page.contains(studio.path("archive").to_str().unwrap()));
    studio.run("find clip.mp4 --report clip.mp4").expect(2).tells("must end in .html");
}

#[test]
fn footage_that_a_reference_repeats_was_used_once_and_an_edit_list_marks_what_is_confirmed() {
    let studio = Studio::new();
    studio.film("show.mp4", &[Handheld(1).part(0, 5), Handheld(2).part(0, 4), Handheld(1).part(0, 5)]);
    studio.film("clip.mp4", &[Handheld(1).part(0, 5)]);
    studio.run("add show.mp4").expect(0);
    studio.run("confirm clip.mp4 show.mp4").expect(0);
    assert_eq!(studio.find("clip.mp4 --report report.html --edl clip.edl").len(), 2);
    let text = |name| String::from_utf8(studio.read(name)).unwrap();
    assert!(text("report.html").contains("<td>1</td><td>5.0</td>"));
    assert_eq!(text("clip.edl").matches("CONFIRMED").count(), 2);
}

#[test]
fn timecodes_count_from_each_files_own_start() {
    let studio = Studio::new();
    studio.film("source.mp4", &[Handheld(1).part(0, 12)]);
    studio.ffmpeg("-i source.mp4 -r 30000/1001 -timecode 00:59:55;00", "master.mov");
    studio.ffmpeg("-i source.mp4 -vf trim=start=4:end=10,setpts=PTS-STARTPTS -timecode 10:00:00:00", "show.mov");
    let row = &studio.find("show.mov --in master.mov --timecodes")[0];
    assert_eq!([&row["query_in"], &row["query_out"]], ["10:00:00:00", "10:00:06:00"]);
    for (column, wanted) in [
        ("ref_in", ["00:59:58;29", "00:59:59;00", "00:59:59;01"]),
        ("ref_out", ["01:00:04;29", "01:00:05;00", "01:00:05;01"]),
    ] {
        assert!(wanted.contains(&row[column].as_str().unwrap()), "{row}");
    }
}
