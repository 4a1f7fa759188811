//! Copies within an archive, and cleaning it.

mod apply;
mod pictures;
mod tracks;

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use crate::support::*;

fn relations(rows: &[Value]) -> Vec<String> {
    rows.iter().map(|row| ["query_id", "relation", "ref_id"].map(|column| file_name(row, column)).join(" ")).collect()
}

/// Two seconds of colour footage at 320x180 and 25 frames a second.
fn generate_original(studio: &Studio, seed: u64, name: &str) {
    studio.film("grey.mp4", &[Handheld(seed).part(0, 2)]);
    let colourize = "setsar=0,split=3[y][u][v];[u]hflip,scale=20:12,scale=160:90,setsar=0[u];\
                     [v]vflip,scale=20:12,scale=160:90,setsar=0[v];[y][u][v]mergeplanes=0x001020:yuv420p";
    studio.ffmpeg(&format!("-i grey.mp4 -vf {colourize} -crf 18 -preset veryfast"), name);
}

/// Returns the action and the reason for each file name in `plan.csv`.
fn read_plan(studio: &Studio) -> BTreeMap<String, (String, String)> {
    let bytes = studio.read("plan.csv");
    let records = csv::Reader::from_reader(&bytes[..]).into_records().map(Result::unwrap);
    let parse_record = |record: csv::StringRecord| {
        (record[2].rsplit('/').next().unwrap().to_owned(), (record[1].to_owned(), record[9].to_owned()))
    };
    records.map(parse_record).collect()
}

fn list_discards(studio: &Studio) -> Vec<String> {
    read_plan(studio).into_iter().filter(|(_, (action, _))| action == "discard").map(|(name, _)| name).collect()
}

/// Writes a plan with one group for each pair of a file to keep and a file to discard.
fn write_plan(studio: &Studio, pairs: &[[&str; 2]]) {
    let mut plan = String::from("group,action,path,content_hash\n");
    for (group, pair) in pairs.iter().enumerate() {
        for (action, name) in ["keep", "discard"].iter().zip(pair) {
            plan += &format!("{group},{action},{name},{}\n", blake3::hash(&studio.read(name)));
        }
    }
    studio.write("plan.csv", plan);
}

/// Asserts that `--apply` refuses to discard `candidate` in favour of `reference`, for a reason that contains `reason`.
#[track_caller]
fn assert_refused(studio: &Studio, candidate: &str, reference: &str, reason: &str) {
    write_plan(studio, &[[reference, candidate]]);
    let output = studio.run("duplicates --apply plan.csv");
    assert!(studio.path(candidate).exists(), "{candidate} was discarded in favour of {reference}");
    output.expect(3).tells(reason);
}

fn get_mode(studio: &Studio, name: &str) -> u32 {
    studio.path(name).metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn identical_files_are_paired_with_one_representative() {
    let studio = Studio::new();
    generate_original(&studio, 1, "videos/a.mp4");
    for index in 1..12 {
        studio.write(&format!("videos/copy-{index}.mp4"), studio.read("videos/a.mp4"));
    }
    studio.ffmpeg("-i videos/a.mp4 -crf 30", "videos/small.mp4");
    studio.run("add videos").expect(0);
    let rows = studio.rows("duplicates --plan plan.csv");
    let (identical, others): (Vec<_>, Vec<_>) = rows.into_iter().partition(|row| row["comparison"] == "identical");
    assert_eq!(names(&identical, "best_id"), ["a.mp4"; 11]);
    assert!(
        others.len() == 12 && others.iter().all(|row| row["comparison"] == "replaceable" && row["relation"] == "same")
    );
    assert_eq!(studio.path("home/.cache/reeltrace/comparisons").read_dir().unwrap().count(), 1);
    studio.run("duplicates").expect(0).prints("videos/a.mp4  is identical to  videos/copy-1.mp4");

    studio.run("duplicates --apply plan.csv").expect(0);
    assert_eq!(names(&studio.rows("list"), "id"), ["a.mp4"]);
    assert_eq!(studio.path("videos").read_dir().unwrap().count(), 1);
}

#[test]
fn each_pair_is_named_for_what_it_is_with_no_file_at_hand_and_only_the_new_are_compared() {
    let studio = Studio::new();
    studio.film("films/a.mp4", &[Handheld(1).part(0, 16)]);
    studio.ffmpeg("-i films/a.mp4 -vf hflip,scale=256:144", "uploads/b.mp4");
    studio.film("uploads/c.mp4", &[Handheld(2).part(0, 6), Handheld(3).part(0, 6), Handheld(4).part(0, 6)]);
    studio.film("uploads/d.mp4", &[Handheld(2).part(1.1, 5.1)]);
    studio.film("films/e.mp4", &[Handheld(4).part(0, 5), Handheld(5).part(0, 6), Handheld(3).part(1, 6)]);
    studio.film("films/f.mp4", &[Handheld(6).part(0, 5)]);
    std::os::unix::fs::symlink("f.mp4", studio.path("films/link.mp4")).unwrap();
    std::fs::hard_link(studio.path("films/f.mp4"), studio.path("films/hard.mp4")).unwrap();
    studio.run("add films --label film").expect(0);
    studio.run("add uploads").expect(0);
    studio.rename("films", "away/films");
    studio.rename("uploads", "away/uploads");

    let rows = studio.run("duplicates --format jsonl").expect(0).tells("of which 8 had not been compared").rows();
    assert_eq!(relations(&rows), ["a.mp4 same b.mp4", "e.mp4 part c.mp4", "e.mp4 part c.mp4", "c.mp4 contains d.mp4"]);
    assert!(rows[0]["mirrored"] == true && rows[0]["best_id"].is_null() && rows[0]["comparison"].is_null());
    assert!((number(&rows[3], "query_share") - 4.0 / 18.0).abs() < 0.03 && number(&rows[3], "ref_share") > 0.9);
    assert_eq!(
        relations(&studio.rows("duplicates --under uploads --with-label film --min-share 0.9")),
        ["b.mp4 same a.mp4"]
    );
    assert_copies(&studio.find("--id uploads/d.mp4"), &[("c.mp4", [0.0, 4.0, 1.1, 5.1])], 0.25);

    studio.film("g.mp4", &[Handheld(5).part(0, 6)]);
    studio.run("add g.mp4").expect(0);
    studio.run("forget uploads/d.mp4").expect(0);
    let rows = studio.run("duplicates --format jsonl").expect(0).tells("of which 1 had not been compared").rows();
    assert_eq!(relations(&rows), ["a.mp4 same b.mp4", "e.mp4 contains g.mp4", "e.mp4 part c.mp4", "e.mp4 part c.mp4"]);

    // As an interruption leaves it.
    let cache = studio.path("home/.cache/reeltrace").read_dir().unwrap().next().unwrap().unwrap().path();
    let bytes = std::fs::read(&cache).unwrap();
    assert!(!String::from_utf8_lossy(&bytes).contains(".mp4"), "the cache names a video");
    assert_eq!(get_mode(&studio, "home/.cache/reeltrace"), 0o700);
    std::fs::write(cache, &bytes[..bytes.len() - 3]).unwrap();
    assert_eq!(
        studio.run("duplicates --format jsonl").expect(0).tells("of which 1 had not been compared").rows(),
        rows
    );
    studio.run("dismiss uploads/b.mp4 films/a.mp4").expect(0);
    assert_eq!(studio.rows("duplicates"), rows[1..]);
}
