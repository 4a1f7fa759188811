//! Matching without the videos, and without their pictures.

use crate::support::*;

#[test]
fn signature_files_stand_for_videos_on_either_side() {
    let studio = Studio::with_archive(2);
    studio.film("source.mp4", &[Handheld(9).part(0, 4), Handheld(2).part(5.3, 14.3)]);
    studio.ffmpeg("-i source.mp4 -vf hflip", "clip.mp4");
    let copy = [4.0, 13.0, 5.3, 14.3];
    for (options, tolerance) in [("--thumbnails", 0.3), ("", 0.9)] {
        studio.run(&format!("export --output theirs {options}")).expect(0).tells("Wrote 2 signatures");
        studio.run(&format!("extract clip.mp4 --output clip.reelsig {options}")).expect(0);
        assert_copies(&studio.find("clip.reelsig"), &[("2.mp4", copy)], tolerance);
        for query in ["clip.mp4", "clip.reelsig"] {
            assert_copies(&studio.find(&format!("{query} --in theirs")), &[("2.mp4.reelsig", copy)], tolerance);
        }
        let bytes = studio.read("theirs/2.mp4.reelsig");
        assert!(!bytes.windows(8).any(|it| it == b"/archive"));
    }
    studio.run("add theirs --index partner").expect(0);
    assert_eq!(names(&studio.rows("list --index partner"), "title"), ["1.mp4", "2.mp4"]);
    studio.run("add theirs --index partner").expect(0).prints("2 were unchanged");

    let whole = studio.read("clip.reelsig");
    studio.write("cut.reelsig", &whole[..whole.len() - 9]);
    for command in ["add", "find"] {
        studio
            .run(&format!("{command} cut.reelsig"))
            .expect(3)
            .tells("cut.reelsig: a signature file that cannot be used: it is cut off");
    }
    // Its checksums are right, so only the index can find the fault. That must not cost the other files.
    let fingerprint = studio.rows("status")[0]["vocabulary"].as_str().map(|it| format!("default/{it}")).unwrap();
    let (header, mut empty) = (reeltrace_proto::SignatureHeader { fingerprint, ..Default::default() }, Vec::new());
    let write = reeltrace_extractor_worker::signature_file::write(&mut empty, &header, &[]);
    tokio::runtime::Runtime::new().unwrap().block_on(write).unwrap();
    studio.write("empty.reelsig", empty);
    studio.run("add empty.reelsig clip.reelsig").expect(3).tells("empty.reelsig: refused").prints("Added 1 video");
    studio.write("film.reelsig", "precious");
    studio.run("extract clip.mp4 --output film.reelsig").expect(2).tells("is not a signature file");
}

#[test]
fn an_index_without_thumbnails_holds_no_pictures_and_tells_a_copy_from_a_shared_banner() {
    let studio = Studio::new();
    let brand =
        "drawbox=y=144:h=28:color=navy:t=fill,drawtext=text=EVENING.NEWS.AT.NINE:fontsize=22:fontcolor=white:x=8:y=149";
    for (name, part) in [
        ("archive/1.mp4", Handheld(1).part(0, 45)),
        ("other.mp4", Handheld(2).part(0, 8)),
        ("copy.mp4", Handheld(1).part(3, 43)),
    ] {
        studio.film("source.mp4", &[part]);
        studio.ffmpeg(&format!("-i source.mp4 -vf {brand}"), name);
    }
    studio.run("add archive --no-thumbnails").expect(0);
    assert_copies(&studio.find("other.mp4"), &[], 0.0);
    assert_copies(&studio.find("copy.mp4"), &[("1.mp4", [0.0, 40.0, 3.0, 43.0])], 0.6);
    studio.run("add other.mp4").expect(0);
    for options in ["with --thumbnails", "without"] {
        studio.run(&format!("export --output {options}")).expect(0);
    }
    assert_eq!(studio.read("with/other.mp4.reelsig"), studio.read("without/other.mp4.reelsig"));

    studio.run("add other.mp4 --index usual").expect(0);
    studio.run("backup usual.backup --index usual").expect(0);
    studio.run("forget other.mp4 archive/1.mp4").expect(0);
    studio.run("restore usual.backup").expect(2).tells("the index was made without thumbnails");
}

#[test]
fn videos_of_one_name_each_keep_their_signature_file() {
    let studio = Studio::new();
    let folders = ["Who?", "Why?"];
    (1..).zip(folders).for_each(|(film, folder)| studio.film(&format!("{folder}/1.mp4"), &[Handheld(film).part(0, 3)]));
    for words in ["Who?", "Why?", "Why? Who?"] {
        studio.run(&format!("extract {words} --output theirs")).expect(0);
    }
    studio.run("add theirs").expect(0);
    let rows = studio.rows("list");
    assert_eq!(names(&rows, "title"), ["1.mp4"; 2]);
    assert_ne!(rows[0]["content_hash"], rows[1]["content_hash"]);
}
