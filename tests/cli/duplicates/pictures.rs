//! What the comparison of pictures discards, and what it keeps.

use super::*;

const WATERMARK: &str = "drawbox=x=250:y=14:w=40:h=8:c=white@0.5:t=fill";

#[test]
fn reencodings_are_discarded_whether_smaller_or_larger() {
    let studio = Studio::new();
    generate_original(&studio, 1, "videos/original.mp4");
    let copies = [
        ("bitrate.mp4", "-crf 30"),
        ("codec.webm", "-c:v libvpx-vp9 -crf 40 -b:v 0 -cpu-used 8"),
        ("larger.mp4", "-crf 8 -preset veryfast"),
        ("lossless.mkv", "-c:v ffv1"),
        ("remux.ts", "-c copy"),
        ("resolution.mp4", "-vf scale=256:144"),
    ];
    for (name, options) in copies {
        studio.ffmpeg(&format!("-i videos/original.mp4 {options}"), &format!("videos/{name}"));
    }
    // Only the remuxed copy is told from the original by its age.
    for name in ["bitrate.mp4", "larger.mp4", "lossless.mkv"] {
        std::fs::File::open(studio.path("videos").join(name)).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    }
    assert!(studio.read("videos/larger.mp4").len() > studio.read("videos/original.mp4").len());
    studio.run("duplicates videos --plan plan.csv").expect(0).prints("Best copy: videos/original.mp4");
    assert_eq!(list_discards(&studio), copies.map(|(name, _)| name));
    studio.run("duplicates --apply plan.csv").expect(0);
    assert_eq!(studio.path("videos").read_dir().unwrap().count(), 1);
}

#[test]
fn a_degraded_copy_never_replaces_the_original() {
    let studio = Studio::new();
    generate_original(&studio, 2, "original.mp4");
    for (name, options, reason) in [
        ("blurry-upscale.mp4", "-vf scale=160:90,scale=480:270 -crf 18", "more detail"),
        ("upscale.mp4", "-vf scale=480:270 -crf 12", "detail"),
        ("sharpened-upscale.mp4", "-vf scale=480:270,unsharp=5:5:0.7 -crf 14", "sharpened"),
        ("sharpened.mp4", "-vf unsharp=5:5:0.4 -crf 14", "sharpened"),
        ("noisy.mp4", "-vf noise=alls=10:allf=t -crf 14", "noise"),
        ("10-fps.mp4", "-vf fps=10 -crf 5", "frame"),
        ("repeated-frames.mp4", "-vf fps=12.5,fps=25 -crf 5", "left in place"),
        ("trimmed.mp4", "-t 1.6 -crf 5", "left in place"),
        ("palette.gif", "", "256 colours"),
    ] {
        let preset = if name.ends_with("mp4") { "-preset veryfast" } else { "" };
        studio.ffmpeg(&format!("-i original.mp4 {options} {preset}"), name);
        assert_refused(&studio, "original.mp4", name, reason);
    }
}

#[test]
fn an_edited_copy_and_its_original_are_both_kept() {
    let studio = Studio::new();
    generate_original(&studio, 3, "original.mp4");
    for (name, filter, reason) in [
        ("grey.mp4", "hue=s=0", "colours"),
        ("brighter.mp4", "eq=brightness=0.03", "brightness"),
        ("watermark.mp4", WATERMARK, "pictures differ"),
        (
            "one-frame.mp4",
            "drawbox=x=100:y=150:w=16:h=16:c=white:t=fill:enable='eq(n,30)'",
            "differ by more than coding loss at 1.20 s",
        ),
        ("mirrored-region.mp4", "split[a][b];[b]crop=48:48,hflip[c];[a][c]overlay=136:66", "pictures differ"),
        ("black-frames.mp4", "drawbox=c=black:t=fill:enable='between(n,20,21)'", "pictures differ"),
        ("cropped.mp4", "crop=310:174,scale=320:180", "pictures differ"),
        ("letterboxed.mp4", "pad=320:240:0:30", "aspect ratio"),
    ] {
        studio.ffmpeg(&format!("-i original.mp4 -vf {filter} -crf 23 -preset veryfast"), name);
        assert_refused(&studio, "original.mp4", name, reason);
        assert_refused(&studio, name, "original.mp4", reason);
    }
}

#[test]
fn a_richer_pixel_format_is_kept() {
    let studio = Studio::new();
    generate_original(&studio, 4, "plain.mp4");
    for (name, options, reason) in [
        ("10-bit.mp4", "-pix_fmt yuv420p10le", "its bit depth is 10"),
        ("444.mp4", "-pix_fmt yuv444p", "chroma resolution"),
        ("hdr.mp4", "-pix_fmt yuv420p10le -color_trc smpte2084", "it is HDR (PQ), and the other file is SDR"),
        ("larger-frame.mp4", "-vf scale=384:216", "it has 384x216 pixels"),
    ] {
        studio.ffmpeg(&format!("-i plain.mp4 {options} -crf 23 -preset veryfast"), name);
        assert_refused(&studio, name, "plain.mp4", reason);
    }
}

#[test]
fn the_report_and_the_plan_give_the_reason_and_name_no_best_copy() {
    let studio = Studio::new();
    generate_original(&studio, 5, "videos/original.mp4");
    studio.ffmpeg(&format!("-i videos/original.mp4 -vf {WATERMARK} -crf 10"), "videos/marked.mp4");
    let output = studio.run("duplicates videos --plan plan.csv").expect(0).tells("would discard 0 files");
    assert!(!output.prints("keep videos/original.mp4: the pictures differ").stdout.contains("Best copy"));
    let plan = read_plan(&studio);
    assert!(
        plan.len() == 2 && plan.values().all(|(action, reason)| action == "keep" && reason.contains("pictures differ"))
    );
    let rows = studio.rows("duplicates videos");
    assert!(rows[0]["best_id"].is_null() && rows[0]["comparison"] == "different");
}
