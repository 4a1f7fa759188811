//! Edited copies are found, at the right time, and the edit is named.

use serde_json::Value;

use crate::support::*;

const SPANS: [f64; 4] = [0.0, 8.0, 6.0, 14.0];

/// Edits seconds 6 to 14 of film 1, with a film that is not archived as the graph's second input.
fn find_edited(studio: &Studio, name: &str, graph: &str) -> Vec<Value> {
    if !studio.path("other.mp4").exists() {
        studio.film("other.mp4", &[Handheld(99).part(0, 8)]);
    }
    studio.ffmpeg(
        &format!("-ss 6 -t 8 -i archive/1.mp4 -i other.mp4 -filter_complex {graph} -preset superfast -crf 28"),
        name,
    );
    studio.find(name)
}

#[test]
fn changes_of_picture_are_seen_through() {
    let studio = Studio::with_archive(3);
    for (name, graph) in [
        ("small.mp4", "scale=128:72,gblur=sigma=1,noise=alls=20:allf=t"),
        ("dark.mp4", "lutyuv=y=16+val/12"),
        ("sepia.mp4", "colorchannelmixer=.39:.77:.19:0:.35:.69:.17:0:.27:.53:.13,format=yuv420p"),
        (
            "covered.mp4",
            "[1]scale=140:80[top];[0][top]overlay=20:20,drawtext=text=SUBSCRIBE:fontsize=30:y=130:x=70:box=1",
        ),
        (
            "blurred-sides.mp4",
            "split[a][b];[a]scale=-2:640,crop=360:640,gblur=sigma=20[back];[b]scale=360:-2[front];[back][front]overlay=0:220",
        ),
        ("portrait.mp4", "crop=100:180,scale=360:640"),
        ("squeezed.mp4", "scale=240:180,setsar=1,pad=320:180:40:0"),
        (
            "web-page.mp4",
            "scale=480:270,pad=1024:640:60:110:white,drawtext=text=Home.News.Sport.Weather:fontsize=40:x=60:y=30,drawgrid=w=1024:h=90",
        ),
        (
            "off-a-screen.mp4",
            "pad=380:220:30:20,perspective=14:4:370:16:2:206:376:218:sense=destination,crop=364:204:8+6*sin(t*2.3):8+6*cos(t*3.1),vignette",
        ),
        (
            "tiny-inset.mp4",
            "[0]scale=180:102[inset];[1]scale=640:360[back];[back][inset]overlay=430:20,drawtext=text=WATCH.THIS.NOW:fontsize=44:y=90:x=200:box=1",
        ),
        ("slow-frames.mp4", "fps=10"),
        ("fast-frames.mp4", "fps=60"),
    ] {
        assert_copies(&find_edited(&studio, name, graph), &[("1.mp4", SPANS)], 0.13);
    }
}

#[test]
fn mirroring_turns_crops_and_insets_are_measured() {
    let studio = Studio::with_archive(2);
    let region =
        |row: &Value, side: &str| ["left", "top", "right", "bottom"].map(|edge| number(row, &format!("{side}_{edge}")));
    let is_near = |found: [f64; 4], expected: [f64; 4]| found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 0.02);
    let only = |name, graph| {
        let mut rows = find_edited(&studio, name, graph);
        assert_copies(&rows, &[("1.mp4", SPANS)], 0.1);
        rows.remove(0)
    };
    let row = only("inset.mp4", "[0]hflip,scale=128:72[inset];[1][inset]overlay=160:18");
    assert!(
        row["mirrored"] == true && row["rotation"] == 0 && is_near(region(&row, "query"), [0.5, 0.1, 0.9, 0.5]),
        "{row}"
    );
    let row = only("crop.mp4", "crop=192:108:32:54");
    assert!(row["mirrored"] == false && is_near(region(&row, "ref"), [0.1, 0.3, 0.7, 0.9]), "{row}");
    assert_eq!(only("turned.mp4", "rotate=20*PI/180")["rotation"], 20);
    let row = only("both.mp4", "hflip,transpose=cclock");
    assert!(row["mirrored"] == true && row["rotation"] == -90, "{row}");
}

#[test]
fn the_backdrop_does_not_count_against_a_cropped_inset() {
    let studio = Studio::new();
    studio.film("slide.mp4", &[Slides(1).part(0, 6)]);
    studio.film("backdrop.mp4", &[Slides(2).part(0, 6)]);
    let graph = "[0]crop=180:100,scale=250:140[inset];[1]scale=640:360[back];[back][inset]overlay=200:110";
    studio.ffmpeg(&format!("-i slide.mp4 -i backdrop.mp4 -filter_complex {graph}"), "inset.mp4");
    assert_copies(&studio.find("inset.mp4 --in slide.mp4"), &[("slide.mp4", [0.0, 6.0, 0.0, 6.0])], 0.2);
}

#[test]
fn any_speed_from_half_to_double_is_measured() {
    let studio = Studio::with_archive(2);
    for speed in [0.5, 0.7, 0.96, 1.1, 1.37, 2.0] {
        let rows = find_edited(&studio, "speed.mp4", &format!("setpts=PTS/{speed},fps=25"));
        assert_copies(&rows, &[("1.mp4", [0.0, 8.0 / speed, 6.0, 14.0])], 0.13);
        assert!((number(&rows[0], "speed") / speed - 1.0).abs() < 0.02, "{speed}: {}", rows[0]);
    }
}

#[test]
fn each_part_of_a_split_screen_is_found() {
    let studio = Studio::with_archive(3);
    for (second, layout) in [("2.mp4", "hstack"), ("3.mp4", "vstack"), ("1.mp4", "hstack")] {
        studio.ffmpeg(
            &format!("-ss 11 -t 8 -i archive/1.mp4 -ss 1 -t 8 -i archive/{second} -filter_complex {layout}"),
            "split.mp4",
        );
        assert_copies(
            &studio.find("split.mp4"),
            &[("1.mp4", [0.0, 8.0, 11.0, 19.0]), (second, [0.0, 8.0, 1.0, 9.0])],
            0.1,
        );
    }
}

#[test]
fn dark_and_nearly_plain_references_are_found() {
    let studio = Studio::new();
    studio.film("source.mp4", &[Handheld(1).part(0, 20)]);
    studio.film("second.mp4", &[Handheld(2).part(0, 20)]);
    studio.ffmpeg("-i source.mp4 -vf lutyuv=y=16+val/14", "archive/dark.mp4");
    studio.ffmpeg("-i second.mp4 -vf gblur=sigma=4,lutyuv=y=170+val/6", "archive/fog.mp4");
    studio.run("add archive").expect(0);
    for name in ["dark.mp4", "fog.mp4"] {
        studio.ffmpeg(&format!("-ss 6 -t 8 -i archive/{name} -vf scale=256:144 -crf 26"), "clip.mp4");
        assert_copies(&studio.find("clip.mp4"), &[(name, SPANS)], 0.15);
    }
}

#[test]
fn slides_are_found_and_a_lone_one_claims_no_speed_or_exact_moment() {
    let studio = Studio::new();
    studio.film("talk.mp4", &[Slides(1).part(0, 60)]);
    studio.run("add talk.mp4").expect(0);
    studio.film("several.mp4", &[Slides(1).part(16, 43)]);
    assert_copies(&studio.find("several.mp4"), &[("talk.mp4", [0.0, 27.0, 16.0, 43.0])], 0.45);
    studio.film("one.mp4", &[Slides(1).part(22, 26)]);
    let rows = studio.find("one.mp4");
    assert_copies(&rows, &[("talk.mp4", [0.0, 4.0, 20.0, 30.0])], 0.6);
    assert!(rows[0]["speed"].is_null());
}

#[test]
fn a_picture_from_a_pan_is_placed_where_the_camera_was_then() {
    let studio = Studio::new();
    studio.film("scene.mp4", &[Slides(1).part(0, 5)]);
    studio.ffmpeg("-i scene.mp4 -vf scale=640:360,crop=400:220:48*t:140-28*t", "pan.mp4");
    studio.run("add pan.mp4").expect(0);
    for time in [0.6, 1.4, 2.2, 3.0, 4.2] {
        studio.ffmpeg(&format!("-ss {time} -i pan.mp4 -frames:v 1"), "picture.png");
        assert_copies(&studio.find("picture.png"), &[("pan.mp4", [0.0, 0.0, time, time])], 0.7);
    }
}

#[test]
fn a_still_picture_gives_the_videos_and_moments_that_it_comes_from() {
    let studio = Studio::with_archive(3);
    studio.film("archive/trailer.mp4", &[Handheld(7).part(0, 3), Handheld(2).part(10, 15)]);
    studio.run("add archive").expect(0);
    for (name, time, filter) in
        [("a.png", 12.0, "null"), ("b.jpg", 12.6, "hflip,scale=640:-2"), ("c.jpg", 13.48, "crop=240:150")]
    {
        studio.ffmpeg(&format!("-ss {time} -i archive/2.mp4 -vf {filter} -frames:v 1"), name);
        assert_copies(
            &studio.find(name),
            &[("2.mp4", [0.0, 0.0, time, time]), ("trailer.mp4", [0.0, 0.0, time - 7.0, time - 7.0])],
            0.5,
        );
    }
    studio.film("other.mp4", &[Handheld(8).part(0, 1)]);
    studio.ffmpeg("-i other.mp4 -frames:v 1", "other.png");
    assert_copies(&studio.find("other.png"), &[], 0.0);
}
