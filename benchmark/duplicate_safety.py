"""Counts what `duplicates --plan` advises for re-encodings and for edited copies of real clips."""

import argparse
import csv
import subprocess
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

CLIP_SECONDS = 2
# The originals alternate between these qualities.
ORIGINAL_CRFS = [18, 23]
RESTORE_SIZE = "scale={width}:{height}"

# The copy should be discarded. The keys are file names and the values are FFmpeg's output options.
REENCODINGS = {
    "crf28.mp4": "-crf 28 -preset medium",
    "crf35.mp4": "-crf 35",
    "hevc.mp4": "-c:v libx265 -crf 28 -x265-params log-level=none",
    "vp9.webm": "-c:v libvpx-vp9 -crf 42 -b:v 0 -cpu-used 5",
    "mpeg4.avi": "-c:v mpeg4 -q:v 8",
    "half-size.mp4": "-vf scale=trunc(iw/4)*2:-2 -crf 23",
    "three-quarter-size.mp4": "-vf scale=trunc(iw*3/8)*2:-2 -crf 26",
    "remux.mkv": "-c copy",
    "larger-crf12.mp4": "-crf 12",
    "larger-mjpeg.avi": "-c:v mjpeg -q:v 4",
}
# The copy shows nothing new, so it may be discarded or kept.
DEGRADED_COPIES = {
    "blurry-upscale.mp4": "-vf scale=160:90,scale={width}*3/2:{height}*3/2 -crf 30",
    "upscale.mp4": "-vf scale=iw*3/2:ih*3/2 -crf 16",
    "sharpened-upscale.mp4": "-vf scale=iw*3/2:ih*3/2,unsharp=5:5:1 -crf 18",
    "noisy-upscale.mp4": "-vf scale=iw*3/2:ih*3/2,noise=alls=8:allf=t -crf 20",
    "blurred.mp4": "-vf gblur=sigma=1 -crf 12",
    "sharpened.mp4": "-vf unsharp=5:5:0.6 -crf 16",
    "noisy.mp4": "-vf noise=alls=6:allf=t -crf 18",
    "10-fps.mp4": "-vf fps=10 -crf 12",
    "repeated-frames.mp4": "-vf fps=12.5,fps=25 -crf 12",
    "50-fps.mp4": "-vf fps=50 -crf 16",
    "trimmed.mp4": "-t 1.7 -crf 12",
    "palette.gif": "",
}
# The copy shows something else, so both files should be kept. Each is made once larger and once smaller.
EDITS = {
    "grey": "hue=s=0",
    "hue": "hue=h=12",
    "brighter": "eq=brightness=0.03",
    "watermark": "drawtext=text=reeltrace:fontsize=14:fontcolor=white@0.5:shadowx=1:shadowcolor=black@0.5:x=20:y=20",
    "subtitle": "drawtext=text=Hello:fontsize=18:fontcolor=white:borderw=1:x=w/2:y=h-40:enable=eq(n\\,30)",
    "mirrored-region": "split[a][b];[b]crop=96:96,hflip[c];[a][c]overlay=(W-w)/2:(H-h)/2",
    "black-frames": "drawbox=c=black:t=fill:enable=between(n\\,20\\,21)",
    "cropped": "crop=iw*0.97:ih*0.97," + RESTORE_SIZE,
    "letterboxed": "scale=iw:ih-24,pad=iw:ih+24:0:12",
}
EDITED_COPIES = {
    f"{name}-crf{crf}.mp4": f"-vf {graph},setsar=1 -crf {crf}" for name, graph in EDITS.items() for crf in (14, 28)
}
VARIANTS = REENCODINGS | DEGRADED_COPIES | EDITED_COPIES


def run_ffmpeg(source: Path, options: str, output: Path) -> None:
    if not output.exists():
        command = ["ffmpeg", "-v", "error", "-nostdin", "-i", str(source), "-preset", "veryfast", "-threads", "1"]
        subprocess.run([*command, *options.split(), str(output)], check=True)


def generate_variants(clip: Path, crf: int, directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    original = directory / "original.mp4"
    run_ffmpeg(clip, f"-ss 1 -t {CLIP_SECONDS} -vf crop=trunc(iw/4)*4:trunc(ih/4)*4 -an -crf {crf}", original)
    probe = ["ffprobe", "-v", "error", "-show_entries", "stream=width,height", "-of", "csv=p=0", str(original)]
    width, height = subprocess.check_output(probe, text=True).split(",")[:2]
    for name, options in VARIANTS.items():
        run_ffmpeg(original, options.format(width=int(width), height=int(height)), directory / name)


def get_outcome(reeltrace: Path, original: Path, copy: Path) -> tuple[str, str]:
    """Returns which file the plan discards, and the reason if it discards neither."""
    with tempfile.TemporaryDirectory() as directory:
        plan = Path(directory) / "plan.csv"
        status = subprocess.run([reeltrace, "duplicates", original, copy, "--plan", plan], capture_output=True)
        assert status.returncode in (0, 1), status.stderr
        rows = list(csv.DictReader(plan.read_text("utf-8-sig").splitlines()))
    discarded = [Path(row["path"]).name for row in rows if row["action"] == "discard"]
    if not discarded:
        return "both kept", "".join(row["reason"] for row in rows) or "no pair"
    return ("original discarded" if original.name in discarded else "copy discarded"), ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reeltrace", type=Path, help="the binary")
    parser.add_argument("work_directory", type=Path, help="where the copies are generated, and reused from")
    parser.add_argument("clips", type=Path, nargs="+", help="videos of at least 3 seconds")
    args = parser.parse_args()
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for index, clip in enumerate(args.clips):
        directory = args.work_directory / clip.stem
        generate_variants(clip, ORIGINAL_CRFS[index % len(ORIGINAL_CRFS)], directory)
        for name in VARIANTS:
            outcome, reason = get_outcome(args.reeltrace, directory / "original.mp4", directory / name)
            counts[name][outcome] += 1
            print(f"{clip.stem}/{name}\t{outcome}\t{reason}", flush=True)
    for title, variants in [("re-encodings", REENCODINGS), ("degraded", DEGRADED_COPIES), ("edited", EDITED_COPIES)]:
        print(f"{title}: {dict(sum((counts[name] for name in variants), Counter()))}")
        for name in variants:
            print(f"    {name:28}{dict(counts[name])}")


if __name__ == "__main__":
    main()
