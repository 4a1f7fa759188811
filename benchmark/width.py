"""Times `add` and `find` on other codecs, sizes, lengths, recipes and vector instructions than the suite does."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench import cpu_seconds
from daily_work import Bench
from make_suite import probe

NOWHERE = Path(os.devnull)
X264 = "-c:v libx264 -preset veryfast"
# Seconds, filters and encoder. The footage is enlarged, so grain stands in for the detail that it lacks.
KINDS = {
    "H.264 1080p.mp4": (30, "scale=1920:1080,noise=alls=4:allf=t", f"{X264} -b:v 6M"),
    "H.264 4K.mp4": (6, "scale=3840:2160", f"{X264} -b:v 20M"),
    "H.264 720p60.mp4": (20, "scale=1280:720,fps=60", f"{X264} -b:v 4M"),
    "H.264 720p, GOP 13.mp4": (20, "scale=1280:720", f"{X264} -b:v 4M -g 13"),
    "HEVC 720p 10-bit.mkv": (10, "scale=1280:720,format=yuv420p10le", "-c:v libx265 -preset ultrafast -b:v 2M"),
    "AV1 720p.mkv": (10, "scale=1280:720", "-c:v libsvtav1 -preset 12 -b:v 2M"),
    "MPEG-2 1080p.ts": (20, "scale=1920:1080,noise=alls=4:allf=t", "-c:v mpeg2video -g 12 -bf 2 -b:v 20M"),
    "ProRes 1080p.mov": (10, "scale=1920:1080", "-c:v prores"),
}
# Each is timed on this many seconds in all, so that starting up counts little.
TIMED_SECONDS = 60
VPDQ = "import sys, vpdq; vpdq.computeHash(input_video_filename=sys.argv[1], seconds_per_hash=1)"


class Width(Bench):
    def make(self, name: str) -> Path:
        """Kept beside the suite, since encoding takes longer than all that is measured."""
        (seconds, filters, encoder), path = KINDS[name], self.suite / "width" / name
        if not path.exists():
            source, draft = max(self.clips, key=lambda clip: clip.stat().st_size), f"draft{path.suffix}"
            self.ffmpeg("-t", seconds, "-i", source, "-an", "-vf", f"fps=25,{filters}", *encoder.split(), draft)
            path.parent.mkdir(exist_ok=True)
            self.ffmpeg("-stream_loop", TIMED_SECONDS // seconds - 1, "-i", draft, "-c", "copy", path)
        return path

    def on_one_core(self, *words: str | Path) -> float:
        return cpu_seconds(["taskset", "-c", "0", *words], NOWHERE)

    def kinds(self) -> None:
        program = self.build / "reeltrace"
        print(f"{f'CPU seconds for {TIMED_SECONDS} s':28}{'decode':>8}{'vPDQ':>8}{'add':>8}{'find':>8}")
        for name in KINDS:
            path, index = self.make(name), self.folder / f"{name}.index"
            decode = self.on_one_core("ffmpeg", "-v", "error", "-threads", "1", "-i", path, "-f", "null", "-")
            peer = f"{self.on_one_core(sys.executable, '-c', VPDQ, path):.1f}" if "H.264 1080p" in name else ""
            add = self.on_one_core(program, "add", path, "--index", index)
            find = self.on_one_core(program, "find", path, "--index", index)
            print(f"{path.stem:28}{decode:8.1f}{peer:>8}{add:8.1f}{find:8.1f}", flush=True)

    def cores(self) -> None:
        def seconds(cores: str, *commands: list[str | Path]) -> float:
            started = time.monotonic()
            for process in [
                subprocess.Popen(["taskset", "-c", cores, *it], stdout=subprocess.DEVNULL) for it in commands
            ]:
                assert process.wait() == 0
            return time.monotonic() - started

        loop: list[str | Path] = [sys.executable, "-c", "sum(range(10**8))"]
        print(
            f"Two cores against one: a plain loop {seconds('0', loop, loop) / seconds('0,1', loop, loop):.2f}", end=""
        )
        for name, paths in [("many files", self.clips[::2]), ("one file", [self.make("H.264 1080p.mp4")])]:
            add: list[str | Path] = [self.build / "reeltrace", "add", *paths, "--index"]
            one, two = (seconds(cores, [*add, self.folder / f"{name} {cores}"]) for cores in ("0", "0,1"))
            print(f", {name} {one / two:.2f}", end="")
        print()

    def tiny_clips(self) -> None:
        self.ffmpeg("-t", 2, "-i", self.clips[0], "-preset", "veryfast", "tiny.mp4")
        (self.folder / "tiny").mkdir()
        for number in range(1000):
            os.link(self.folder / "tiny.mp4", self.folder / f"tiny/{number}.mp4")
        self.run("add", "tiny", "--index", "tiny.index", label="add, 1,000 clips of 2 s")
        self.run("add", "tiny", "--index", "tiny.index", label="    again")

    def film(self) -> None:
        """18 minutes of the suite's queries, and the same ten times over."""
        queries = sorted((self.suite / "queries").iterdir())[::5]
        (self.folder / "queries").write_text("".join(f"file '{query}'\n" for query in queries))
        self.ffmpeg("-f", "concat", "-safe", 0, "-i", "queries", "-c", "copy", "1.ts")
        self.ffmpeg("-stream_loop", 9, "-i", "1.ts", "-c", "copy", "10.ts")
        self.run("add", self.suite / "archive", "--index", "index")
        for name in ("1.ts", "10.ts"):
            minutes = f"{probe(self.folder / name).seconds / 60:.0f} minutes"
            self.run("add", name, "--index", f"{name}.index", label=f"add, {minutes}")
            rows = self.run("find", name, "--index", "index", "--format", "jsonl", label=f"find, {minutes}")
            print(f"    {len(rows.splitlines())} rows")

    def recipes(self) -> None:
        """One of each family. A few clips train its vocabulary, which is not timed."""
        for recipe in ("fsift+he+twgc+vgbs", "hog+he+stwgc", "saliency"):
            self.run("add", *self.clips[:6], "--recipe", recipe, "--index", recipe)
            for path in (self.clips[7], self.make("H.264 1080p.mp4")):
                for command in ("add", "find"):
                    label = f"{recipe}: {command}, {probe(path).seconds:.0f} s of {probe(path).height}p"
                    self.run(command, path, "--index", recipe, label=label)

    def vectors(self) -> None:
        """FFmpeg and the resizer choose their own."""
        queries = sorted((self.suite / "queries").iterdir())[::8]
        for level in ("avx2", "widest"):
            os.environ["REELTRACE_VECTORS"] = level
            self.run("add", self.suite / "archive", "--index", level, label=f"add the archive, {level}")
            self.run("find", *queries, "--index", level, label=f"find an eighth of the queries, {level}")


PARTS = ["kinds", "tiny_clips", "cores", "film", "recipes", "vectors"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with reeltrace")
    parser.add_argument("suite", type=Path, help="a folder with archive/ and queries/")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Width(args.build.resolve(), args.suite.resolve(), Path(folder))
        for part in args.parts:
            getattr(bench, part)()


if __name__ == "__main__":
    main()
