//! Where rows begin and end: changes of edit, blanked seconds, excluded ranges and dismissed matches.

use serde_json::{Value, json};

use crate::find_requests::TestServer;
use crate::support::*;

/// With `seconds` of one film indexed as `source.mp4`, and another film in `other.mp4`.
fn create_studio(seconds: u32) -> Studio {
    let studio = Studio::new();
    studio.film("source.mp4", &[Handheld(1).part(0, seconds)]);
    studio.film("other.mp4", &[Handheld(99).part(0, 3)]);
    studio.run("add source.mp4").expect(0);
    studio
}

/// Writes `source.mp4` to `output`, with the result of the filter `graph` in place of the seconds `start` to `end`.
fn edit_range(studio: &Studio, output: &str, graph: &str, (start, end): (f64, f64)) {
    let graph = format!("{graph},setsar=1[edited];[0][edited]overlay=shortest=1:enable=gte(t\\,{start})*lt(t\\,{end})");
    studio.ffmpeg(
        &format!("-i source.mp4 -stream_loop -1 -i other.mp4 -filter_complex {graph} -preset superfast"),
        output,
    );
}

/// Asserts that the rows copy exactly these ranges of `reference`, each at the same time in the query.
#[track_caller]
fn assert_ranges(rows: &[Value], reference: &str, expected: &[(f64, f64)], tolerance: f64) {
    assert_copies(
        rows,
        &Vec::from_iter(expected.iter().map(|&(start, end)| (reference, [start, end, start, end]))),
        tolerance,
    );
}

fn get_width(row: &Value, side: &str) -> f64 {
    number(row, &format!("{side}_right")) - number(row, &format!("{side}_left"))
}

#[test]
fn a_change_of_edit_starts_a_row_with_its_own_edits() {
    let studio = create_studio(12);
    for (file, graph, expected_edits) in [
        ("mirrored.mp4", "[0]hflip", (true, 1.0, 1.0)),
        ("cropped.mp4", "[0]crop=224:126,scale=320:180", (false, 1.0, 0.7)),
        ("slightly-cropped.mp4", "[0]crop=288:162,scale=320:180", (false, 1.0, 0.9)),
        ("inset.mp4", "[0]scale=160:90[inset];[1][inset]overlay=140:20", (false, 0.5, 1.0)),
    ] {
        edit_range(&studio, file, graph, (4.0, 8.0));
        let rows = studio.find(file);
        assert_ranges(&rows, "source.mp4", &[(0.0, 4.0), (4.0, 8.0), (8.0, 12.0)], 0.1);
        for (row, (is_mirrored, query_width, reference_width)) in
            rows.iter().zip([(false, 1.0, 1.0), expected_edits, (false, 1.0, 1.0)])
        {
            let width_error =
                (get_width(row, "query") - query_width).abs() + (get_width(row, "ref") - reference_width).abs();
            assert!(row["mirrored"] == is_mirrored && width_error < 0.04, "{row}");
        }
    }
}

#[test]
fn blanked_or_replaced_seconds_belong_to_no_row_and_no_share() {
    let studio = create_studio(12);
    for (file, graph, start, end) in [
        ("black.mp4", "[0]lutyuv=y=16", 5.0, 9.0),
        // This second holds only two thumbnails.
        ("white.mp4", "[0]lutyuv=y=235", 4.9, 5.9),
        ("residue.mp4", "[0]lutyuv=y=16+val/128", 5.0, 6.0),
        ("replaced.mp4", "[1]null", 5.0, 6.0),
    ] {
        edit_range(&studio, file, graph, (start, end));
        assert_ranges(&studio.find(file), "source.mp4", &[(0.0, start), (end, 12.0)], 0.1);
    }
    assert_eq!([60, 75].map(|percent| studio.find(&format!("black.mp4 --min-share {percent}%")).len()), [2, 0]);
    let expected = [(0.0, 5.0), (9.0, 12.0)];
    assert_ranges(&studio.find("source.mp4 --in black.mp4"), "black.mp4", &expected, 0.25);
    studio.run("add black.mp4").expect(0);
    assert_ranges(&studio.find("--id black.mp4"), "source.mp4", &expected, 0.45);
    assert_ranges(&studio.find("--id source.mp4"), "black.mp4", &expected, 0.45);
}

#[test]
fn a_flash_an_overlay_or_a_shared_fade_does_not_divide_a_copy() {
    let studio = create_studio(12);
    edit_range(&studio, "flash.mp4", "[0]lutyuv=y=235", (5.1, 5.7));
    edit_range(&studio, "overlay.mp4", "[1]scale=200:120[top];[0][top]overlay=60:30", (5.0, 7.0));
    for file in ["flash.mp4", "overlay.mp4"] {
        assert_ranges(&studio.find(file), "source.mp4", &[(0.0, 12.0)], 0.1);
    }
    studio
        .ffmpeg(r"-i source.mp4 -vf fade=out:st=3:d=1:enable=lt(t\,7),fade=in:st=7:d=1:enable=gte(t\,7)", "faded.mp4");
    studio.ffmpeg("-i faded.mp4 -vf drawtext=text=TV5:fontsize=28:fontcolor=white:x=256:y=8", "logo.mp4");
    assert_ranges(&studio.find("logo.mp4 --in faded.mp4"), "faded.mp4", &[(0.0, 12.0)], 0.1);
}

#[test]
fn black_that_is_longer_than_a_window_divides_a_copy_unless_the_reference_has_it_too() {
    let studio = Studio::new();
    studio.film_as("source.mp4", &[Handheld(1).part(0, 70)], (192, 108, 10));
    studio.ffmpeg(r"-i source.mp4 -vf lutyuv=y=16:enable=gte(t\,5)*lt(t\,65) -preset superfast", "black.mp4");
    assert_ranges(&studio.find("black.mp4 --in black.mp4"), "black.mp4", &[(0.0, 70.0)], 0.15);
    assert_ranges(&studio.find("black.mp4 --in source.mp4"), "source.mp4", &[(0.0, 5.0), (65.0, 70.0)], 0.15);
}

/// `show.mp4` holds `clip.mp4`, other footage, and `clip.mp4` through `filter`, for 6 seconds each.
fn create_show(studio: &Studio, filter: &str) {
    studio.film("clip.mp4", &[Handheld(1).part(0, 6)]);
    studio.film("middle.mp4", &[Handheld(2).part(0, 6)]);
    let graph = format!("[0]{filter},scale=320:180,setsar=1[repeat];[0][1][repeat]concat=n=3");
    studio.ffmpeg(&format!("-i clip.mp4 -i middle.mp4 -filter_complex {graph} -preset superfast"), "show.mp4");
}

const FIRST_COPY: (&str, [f64; 4]) = ("show.mp4", [0.0, 6.0, 0.0, 6.0]);
const SECOND_COPY: (&str, [f64; 4]) = ("show.mp4", [0.0, 6.0, 12.0, 18.0]);

#[test]
fn an_excluded_range_hides_no_other_copy_on_either_side() {
    for filter in ["crop=224:126", "gblur=sigma=3"] {
        let studio = Studio::new();
        create_show(&studio, filter);
        studio.run("add show.mp4 clip.mp4").expect(0);
        studio.run("edit show.mp4 --unmatched 0-6").expect(0);
        assert_copies(&studio.find("clip.mp4 --under show.mp4"), &[SECOND_COPY], 0.1);
        assert_copies(&studio.find("--id clip.mp4"), &[SECOND_COPY], 0.3);
        assert_copies(&studio.find("--id show.mp4"), &[("clip.mp4", [12.0, 18.0, 0.0, 6.0])], 0.3);
        studio.run("edit clip.mp4 --unmatched 0-6").expect(0);
        assert_eq!(studio.run("find --id clip.mp4").expect(1).stderr, "");
    }
}

#[test]
fn an_excluded_range_hides_no_other_copy_without_thumbnails_or_in_a_recipe_of_the_papers() {
    let studio = Studio::new();
    create_show(&studio, "crop=256:144");
    for (index, options) in [("points", "--no-thumbnails"), ("paper", "--recipe surf+he+twgc")] {
        studio.run(&format!("add show.mp4 clip.mp4 --index {index} {options}")).expect(0);
        studio.run(&format!("edit show.mp4 --unmatched 0-6 --index {index}")).expect(0);
        assert_copies(&studio.find(&format!("clip.mp4 --under show.mp4 --index {index}")), &[SECOND_COPY], 1.0);
        let expected = ("clip.mp4", [12.0, 18.0, 0.0, 6.0]);
        assert_copies(&studio.find(&format!("--id show.mp4 --index {index}")), &[expected], 1.0);
    }
}

#[test]
fn a_dismissed_match_hides_no_other_copy_in_its_reference() {
    let studio = Studio::new();
    create_show(&studio, "crop=224:126");
    studio.run("add show.mp4 --id show.mp4").expect(0);
    assert_copies(&studio.find("clip.mp4"), &[FIRST_COPY], 0.1);
    let server = TestServer::start(&studio, "");
    let response = server.send_request("-X POST -T clip.mp4", "/v1/find").1;
    let Value::Object(finding) = &response["findings"][0] else { panic!("{response}") };
    let review = json!({
        "query_hash": response["query"]["content_hash"],
        "query": finding["query"],
        "reference": finding["reference"],
        "decision": "DECISION_DISMISSED",
    });
    studio.write("review.json", json!({ "annotations": [{ "id": "show.mp4", "review": review }] }).to_string());
    assert_eq!(server.send_request("-X PATCH -d @review.json", "/v1/videos").0, 200);
    assert_copies(&server.run_command("find clip.mp4 --format jsonl").expect(0).rows(), &[SECOND_COPY], 0.1);
}
