//! Cuts, repeats, short clips and popular footage.

use crate::support::*;

#[test]
fn parts_that_were_removed_reordered_or_repeated_get_a_row_each() {
    let studio = Studio::new();
    let films = [("handheld.mp4", Handheld(1)), ("fixed.mp4", FixedCamera(2))];
    films.iter().for_each(|(name, film)| studio.film(&format!("archive/{name}"), &[film.part(0, 40)]));
    studio.run("add archive").expect(0);
    for (name, film) in films {
        studio.film(
            "cut.mp4",
            &[film.part(1, 6), film.part(8, 13), film.part(30, 33), film.part(1, 6), film.part(14, 18)],
        );
        let parts = [
            [0.0, 5.0, 1.0, 6.0],
            [5.0, 10.0, 8.0, 13.0],
            [10.0, 13.0, 30.0, 33.0],
            [13.0, 18.0, 1.0, 6.0],
            [18.0, 22.0, 14.0, 18.0],
        ];
        assert_copies(&studio.find("cut.mp4"), &parts.map(|spans| (name, spans)), 0.1);
    }
}

#[test]
fn footage_that_a_reference_holds_twice_is_reported_at_both_places() {
    let studio = Studio::new();
    let replay = Handheld(2).part(3, 9);
    studio.film(
        "match.mp4",
        &[Handheld(1).part(0, 5), replay, Handheld(1).part(5, 12.4), replay, Handheld(3).part(0, 3)],
    );
    studio.film("goal.mp4", &[Handheld(2).part(4, 8)]);
    assert_copies(
        &studio.find("goal.mp4 --in match.mp4"),
        &[("match.mp4", [0.0, 4.0, 6.0, 10.0]), ("match.mp4", [0.0, 4.0, 19.4, 23.4])],
        0.1,
    );
}

#[test]
fn an_archive_of_one_video_finds_two_second_clips_and_rejects_the_rest() {
    let studio = Studio::with_archive(1);
    for start in [0.0, 7.48, 18.0] {
        studio.film("alone.mp4", &[Handheld(1).part(start, start + 2.0)]);
        assert_copies(&studio.find("alone.mp4"), &[("1.mp4", [0.0, 2.0, start, start + 2.0])], 0.1);
        studio.film(
            "inside.mp4",
            &[Handheld(5).part(0, 27), Handheld(1).part(start, start + 2.0), Handheld(6).part(0, 6)],
        );
        assert_copies(&studio.find("inside.mp4"), &[("1.mp4", [27.0, 29.0, start, start + 2.0])], 0.1);
    }
    (10..20).for_each(|film| studio.film(&format!("others/{film}.mp4"), &[Handheld(film).part(0, 5)]));
    assert_copies(&studio.find("others"), &[], 0.0);
}

#[test]
fn an_advertisement_in_200_videos_is_reported_in_all_and_hides_nothing() {
    let studio = Studio::with_archive(1);
    let advertisement = Handheld(500).part(0, 4);
    let lead = |number: u64| 1.0 + (number % 7) as f64 * 0.2;
    let names: Vec<String> = (0..200).map(|number| format!("show-{number}.mp4")).collect();
    for (number, name) in (0..).zip(&names) {
        studio.film_as(
            &format!("archive/{name}"),
            &[Handheld(1000 + number).part(0, lead(number)), advertisement],
            (192, 108, 10),
        );
    }
    studio.run("add archive").expect(0);
    // The rare copy plays in a small inset during the advertisement, so it has fewer votes than all 200.
    studio.film("advertisement.mp4", &[advertisement]);
    let inset = "[0]scale=640:360[back];[1]scale=220:124[inset];[back][inset]overlay=400:20";
    studio.ffmpeg(&format!("-i advertisement.mp4 -ss 5 -t 4 -i archive/1.mp4 -filter_complex {inset}"), "query.mp4");
    let mut expected: Vec<_> =
        (0..).zip(&names).map(|(number, name)| (name.as_str(), [0.0, 4.0, lead(number), lead(number) + 4.0])).collect();
    expected.push(("1.mp4", [0.0, 4.0, 5.0, 9.0]));
    assert_copies(&studio.find("query.mp4"), &expected, 0.15);
}

#[test]
fn a_short_reference_is_not_stretched_over_a_calm_query_that_goes_on() {
    let studio = Studio::new();
    for film in [1, 2, 3, 4, 12, 18] {
        studio.film_as("quick.mp4", &[Handheld(film).part(0, 0.4)], (320, 180, 500));
        studio.ffmpeg("-i quick.mp4 -vf settb=1/25,setpts=N -r 25", "calm.mp4");
        studio.ffmpeg("-i calm.mp4 -t 3", "start.mp4");
        assert_copies(&studio.find("calm.mp4 --in start.mp4"), &[("start.mp4", [0.0, 3.0, 0.0, 3.0])], 0.3);
    }
}

#[test]
fn a_frozen_picture_between_cuts_is_found_where_it_is_frozen() {
    let studio = Studio::new();
    studio.film_as("slide.mp4", &[Slides(1).part(0, 10)], (640, 360, 25));
    let drift = r"zoompan=z=1+max(0\,on-155)*0.0006:d=1:s=320x180:fps=25";
    studio.ffmpeg(&format!("-i slide.mp4 -vf tpad=stop=150:stop_mode=clone,{drift}"), "archive/frozen.mp4");
    studio.film("other.mp4", &[Handheld(2).part(0, 2)]);
    studio.run("add archive").expect(0);
    for seconds in [5.6, 5.72, 5.84, 6.0] {
        let parts = format!("[1]trim=0:{seconds}[frozen];[0][frozen][2]concat=n=3");
        studio.ffmpeg(&format!("-i other.mp4 -i archive/frozen.mp4 -i other.mp4 -filter_complex {parts}"), "query.mp4");
        let rows = studio.find("query.mp4");
        // Where the drift has just begun it fits as well, so the reference's end is open.
        let open_end = rows.first().map_or(0.0, |row| number(row, "ref_end"));
        assert_copies(&rows, &[("frozen.mp4", [2.0, 2.0 + seconds, 0.0, open_end])], 0.3);
    }
}
