//! What merely looks alike is not a copy.

use crate::support::*;

#[test]
fn black_white_colour_bars_fades_and_noise_are_not_copies() {
    let studio = Studio::new();
    studio.film("a.mp4", &[Handheld(1).part(0, 3)]);
    studio.film("b.mp4", &[Handheld(2).part(0, 3)]);
    for (folder, film, seed) in [("archive", "a.mp4", 1), ("queries", "b.mp4", 2)] {
        let noise = format!("color=gray:s=320x180,noise=alls=90:allf=t:all_seed={seed}");
        let sources = [
            "color=black:s=320x180",
            "color=white:s=320x180",
            "smptebars=s=320x180",
            "smptehdbars=s=320x180",
            "pal75bars=s=320x180",
            "color=white:s=320x180,fade=in:d=4",
            &noise,
        ];
        for (number, source) in sources.iter().enumerate() {
            let graph = "[0]trim=end=5[lead];[lead][1]concat,fade=out:st=6.5:d=1.5";
            studio.ffmpeg(
                &format!("-f lavfi -i {source} -i {film} -filter_complex {graph} -pix_fmt yuv420p -preset superfast"),
                &format!("{folder}/{number}.mp4"),
            );
        }
    }
    studio.run("add archive").expect(0);
    assert_copies(&studio.find("queries"), &[], 0.0);
    studio.ffmpeg("-f lavfi -i color=black:d=3", "black.mp4");
    studio.run("find black.mp4").expect(1).tells("too plain to be matched");
}

#[test]
fn the_same_side_bars_logo_and_banner_are_not_a_copy_and_do_not_hide_one() {
    let studio = Studio::new();
    let bars = "crop=136:180,pad=320:180:92:0";
    let brand = "drawbox=y=144:h=28:color=navy:t=fill,drawtext=text=EVENING.NEWS.AT.NINE:fontsize=22:fontcolor=white:x=8:y=149,drawtext=text=TV5:fontsize=28:fontcolor=yellow:borderw=2:x=256:y=8";
    for (seed, (folder, (name, filter))) in
        (1..).zip(["archive", "queries"].into_iter().flat_map(|it| [(it, ("bars", bars)), (it, ("brand", brand))]))
    {
        for (kind, film) in [("moving", Handheld(seed)), ("still", Slides(10 + seed))] {
            studio.film("source.mp4", &[film.part(0, 8)]);
            studio.ffmpeg(&format!("-i source.mp4 -vf {filter}"), &format!("{folder}/{kind}-{name}.mp4"));
        }
    }
    studio.run("add archive").expect(0);
    assert_copies(&studio.find("queries"), &[], 0.0);
    studio
        .run("find queries/moving-brand.mp4 --explain")
        .expect(1)
        .prints("is NOT  archive/moving-brand.mp4")
        .prints("rejected: less than twice chance");

    studio.ffmpeg(
        "-i queries/moving-brand.mp4 -ss 2 -t 4 -i archive/moving-brand.mp4 -filter_complex concat",
        "mixed.mp4",
    );
    assert_copies(&studio.find("mixed.mp4"), &[("moving-brand.mp4", [8.0, 12.0, 2.0, 6.0])], 0.1);
}

#[test]
fn the_same_fixed_camera_at_another_moment_is_not_a_copy() {
    let studio = Studio::new();
    studio.film("monday.mp4", &[FixedCamera(1).part(0, 90)]);
    studio.run("add monday.mp4").expect(0);
    for start in [200, 1000, 5000, 7777] {
        studio.film(&format!("later/{start}.mp4"), &[FixedCamera(1).part(start, start + 10)]);
    }
    assert_copies(&studio.find("later"), &[], 0.0);
    studio.film("clip.mp4", &[FixedCamera(1).part(61, 67)]);
    assert_copies(&studio.find("clip.mp4"), &[("monday.mp4", [0.0, 6.0, 61.0, 67.0])], 0.1);
}

/// Films one scene, in which `graph` moves things by the time `t`. No later part may be found in its first 40 seconds,
/// and a re-encoded part of those must be.
fn assert_only_the_same_moment_is_found(graph: &str) {
    let studio = Studio::new();
    studio.film("scene.mp4", &[Slides(1).part(0, 1)]);
    studio.film("thing.mp4", &[Slides(2).part(0, 1)]);
    let held = "[0]loop=-1:1,setpts=N/25/TB[scene];[1]loop=-1:1,setpts=N/25/TB[thing]";
    let options = format!("-i scene.mp4 -i thing.mp4 -filter_complex {held};{graph} -t 72 -preset superfast -crf 18");
    studio.ffmpeg(&options, "all.mp4");
    studio.ffmpeg("-i all.mp4 -t 40 -preset superfast", "first.mp4");
    studio.run("add first.mp4").expect(0);
    for start in [42, 48, 54, 60, 66] {
        studio.ffmpeg(&format!("-ss {start} -t 6 -i all.mp4 -preset superfast"), &format!("later/{start}.mp4"));
    }
    assert_copies(&studio.find("later"), &[], 0.0);
    studio.ffmpeg("-ss 21 -t 4 -i all.mp4 -vf scale=256:144 -crf 30", "copy.mp4");
    assert_copies(&studio.find("copy.mp4"), &[("first.mp4", [0.0, 4.0, 21.0, 25.0])], 0.15);
}

#[test]
fn a_speaker_who_sways_much_as_before_is_not_a_copy() {
    assert_only_the_same_moment_is_found(
        "[thing]split[a][b];[a]crop=90:90:0:0[head];[b]crop=70:50:200:100[hands];\
         [scene][head]overlay=110+7*sin(t+2*sin(t*0.37))+4*sin(t*t/29):20+4*sin(t*1.7+3*sin(t*0.53)):format=yuv444[half];\
         [half][hands]overlay=120+9*sin(t*t/23):118+5*sin(t*1.9+3*sin(t*0.71)):format=yuv444,format=yuv420p",
    );
}

#[test]
fn a_still_scene_in_which_a_little_water_runs_otherwise_is_not_a_copy() {
    assert_only_the_same_moment_is_found(
        "[thing]scale=8:6,noise=alls=100:allf=t,tmix=8,scale=44:32,format=yuva420p,lutyuv=a=110[water];\
         [scene][water]overlay=180:110",
    );
}

#[test]
fn a_camera_that_shakes_otherwise_over_the_same_scene_is_not_a_copy() {
    assert_only_the_same_moment_is_found(
        "[thing]crop=110:110[figure];[scene][figure]overlay=100+40*sin(t*t/41):35+20*sin(t*1.7+3*sin(t*0.53)),scale=640:360,\
         crop=600:330:20+14*sin(t*1.1)+5*sin(t*t/19):15+10*sin(t*t/53)+4*sin(t*2.3):exact=1,scale=320:176",
    );
}

#[test]
fn episodes_that_share_an_intro_match_for_the_intro_alone() {
    let studio = Studio::new();
    let intro = Handheld(1).part(0, 5);
    studio.film("first.mp4", &[intro, FixedCamera(2).part(0, 15)]);
    studio.film("same-studio.mp4", &[intro, FixedCamera(2).part(500, 515)]);
    studio.film("outdoors.mp4", &[intro, Handheld(3).part(0, 15)]);
    for episode in ["same-studio.mp4", "outdoors.mp4"] {
        assert_copies(&studio.find(&format!("{episode} --in first.mp4")), &[("first.mp4", [0.0, 5.0, 0.0, 5.0])], 0.1);
    }
}
