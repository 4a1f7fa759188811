"""Times the commands of the daily work at a usual size and at ten times that, and scores those that match."""

import argparse
import csv
import json
import os
import shutil
import subprocess
import tempfile
import time
from datetime import datetime
from pathlib import Path

import score

UDP = "udp://127.0.7.1:17472"
HTTP = "127.0.7.1:17471"
SPOT_SECONDS = 6
CHANCE_FLOOR = 0.08
# Between two described frames, and between two thumbnails.
PICTURE_SECOND = 4.6


class Bench:
    def __init__(self, build: Path, suite: Path, folder: Path) -> None:
        self.build, self.suite, self.folder = build, suite, folder
        self.clips = sorted(path for path in (suite / "archive").iterdir() if "twin" not in path.name)
        os.environ["XDG_CACHE_HOME"] = str(folder / "cache")
        os.environ["XDG_DATA_HOME"] = str(folder / "data")

    def start(self, *words: object, out: str = "out") -> subprocess.Popen[bytes]:
        with (self.folder / out).open("wb") as file:
            command = [str(word) for word in [self.build / "reeltrace", *words]]
            return subprocess.Popen(command, cwd=self.folder, stdout=file, stderr=subprocess.DEVNULL)

    def run(self, *words: object, label: str = "") -> str:
        started = time.monotonic()
        _, status, usage = os.wait4(self.start(*words).pid, 0)
        assert os.waitstatus_to_exitcode(status) in (0, 1), words
        if label:
            cpu, wall = usage.ru_utime + usage.ru_stime, time.monotonic() - started
            print(f"{label:52}{cpu:8.2f} s CPU{wall:8.2f} s{usage.ru_maxrss / 1000:6.0f} MB", flush=True)
        return (self.folder / "out").read_text()

    def ffmpeg(self, *words: object) -> None:
        subprocess.run(["ffmpeg", "-v", "error", "-nostdin", "-y", *map(str, words)], cwd=self.folder, check=True)

    def evaluate(self, label: str, *words: object) -> None:
        (self.folder / "report.csv").write_text(self.run(*words, "--format", "csv", label=label))
        print("   ", self.run("evaluate", self.suite / "truth.csv", "report.csv", "--format", "jsonl").strip())

    def accuracy(self) -> None:
        archive, queries = self.suite / "archive", self.suite / "queries"
        self.run("add", archive, "--no-thumbnails", "--index", "blind")
        self.evaluate("find, without thumbnails", "find", queries, "--index", "blind")
        shutil.copytree(self.folder / "index", self.folder / "both")
        self.run("add", queries, "--index", "both")
        sides = ["--under", queries, "--with", archive, "--index", "both"]
        self.evaluate("duplicates, queries with archive", "duplicates", *sides)

    def chance(self) -> None:
        """The best score of each pair of a query and a video that was verified, but is no copy."""
        rows = self.run("find", self.suite / "queries", "--index", "index", "--explain", "--format", "csv")
        copies = {row.pair for row in score.read(self.suite / "truth.csv")}
        best: dict[tuple[str, str], float] = {}
        for row in csv.DictReader(rows.splitlines()):
            if (pair := (Path(row["query_id"]).stem, Path(row["ref_id"]).stem)) not in copies:
                best[pair] = max(best.get(pair, 0), float(row["score"]))
        low = sum(value <= CHANCE_FLOOR for value in best.values()) / len(best)
        print(f"chance: {len(best)} pairs, {low:.1%} at most {CHANCE_FLOOR}, the highest {sorted(best.values())[-3:]}")

    def pictures(self) -> None:
        """One frame of each clip, against an index of two thirds of them."""
        indexed = [clip for number, clip in enumerate(self.clips) if number % 3]
        self.run("add", *indexed, "--index", "pictures.index")
        # Named as their clips are, which is how rows are paired.
        names = [clip.name for clip in self.clips]
        for clip, name in zip(self.clips, names, strict=True):
            self.ffmpeg("-ss", PICTURE_SECOND, "-i", clip, "-frames:v", 1, "-q:v", 5, "-f", "mjpeg", name)
        search = ["find", *names, "--index", "pictures.index", "--format", "csv"]
        (self.folder / "report.csv").write_text(self.run(*search, label=f"find, {len(names)} pictures"))
        rows = score.read(self.folder / "report.csv")
        own = [row for row in rows if row.pair[0] == row.pair[1]]
        placed = {row.pair for row in own if row.spans[1][0] - 0.5 <= PICTURE_SECOND <= row.spans[1][1] + 0.5}
        print(
            f"    {len({row.pair for row in own})} of {len(indexed)} found, {len(placed)} within half a second;", end=""
        )
        print(" false:", sorted({row.pair for row in rows if row not in own}))

    def duplicates(self) -> None:
        shutil.copytree(self.folder / "index", self.folder / "large")
        subprocess.run([self.build / "examples/distractors", self.folder / "large", "8"], check=True)
        for index, size in [("index", "the archive"), ("large", "with 8 simulated hours")]:
            self.run("duplicates", "--index", index, "--plan", "plan.csv", label=f"duplicates, {size}")
            self.run("duplicates", "--index", index, label="    again")

    def time_identical_copies(self, copy_count: int) -> None:
        directory = self.folder / f"identical-{copy_count}"
        directory.mkdir()
        self.ffmpeg("-i", self.clips[0], "-t", 3, "clip.mp4")
        for index in range(copy_count):
            shutil.copy(self.folder / "clip.mp4", directory / f"{index}.mp4")
        index_options = ["--index", f"{directory}.index"]
        self.run("add", directory, *index_options)
        self.run("duplicates", "--plan", "plan.csv", *index_options, label=f"duplicates, {copy_count} identical files")
        self.run("duplicates", "--apply", "plan.csv", *index_options, label="    --apply")

    def managing(self, times: int) -> None:
        """On signature files, so that decoding does not hide the rest."""
        index = ["--index", f"managed-{times}"]
        for number in range(times):
            shutil.copytree(self.folder / "signatures", self.folder / f"old-{times}/{number}")
        self.run("add", f"old-{times}", *index, label=f"add, {times} x the archive's signature files")
        self.run("export", "--thumbnails", "--output", f"exported-{times}", *index, label="    export")
        rows = list(csv.DictReader(self.run("list", "--format", "csv", *index).splitlines()))
        table = "".join(f"{row['id']},Title {number},label-{number % 10}\n" for number, row in enumerate(rows))
        (self.folder / "titles.csv").write_text("id,title,labels\n" + table)
        self.run("edit", "--csv", "titles.csv", *index, label="    edit --csv")
        self.run("dismiss", self.clips[0], rows[0]["id"], *index, label="    dismiss")
        self.run("list", "--search", "title 7", *index, label="    list --search")
        (self.folder / f"old-{times}").rename(self.folder / f"new-{times}")
        self.run("add", f"new-{times}", *index, label="    add, all moved")
        for path in list((self.folder / f"new-{times}").glob("*/*"))[::2]:
            path.unlink()
        self.run("add", f"new-{times}", "--prune", *index, label="    add --prune, half deleted")

    def make_channel(self) -> None:
        """Three minutes, in which every other part is the start of an archived clip."""
        shape = "scale=640:360,setsar=1,fps=25"
        for number, clip in enumerate(self.clips[::9][:15]):
            filler = ["-f", "lavfi", "-i", f"life=seed={number}:s=64x36:mold=20", "-i", clip]
            graph = f"[0]{shape},trim=0:{SPOT_SECONDS}[a];[1]{shape},trim=0:{SPOT_SECONDS}[b];[a][b]concat"
            self.ffmpeg(*filler, "-filter_complex", graph, "-preset", "veryfast", "-g", 25, f"part-{number}.mp4")
        (self.folder / "parts").write_text("".join(f"file part-{number}.mp4\n" for number in range(15)))
        self.ffmpeg("-f", "concat", "-i", "parts", "-c", "copy", "1.ts")
        self.ffmpeg("-stream_loop", 9, "-i", "1.ts", "-c", "copy", "10.ts")

    def long_jobs(self, times: int) -> None:
        video, index = f"{times}.ts", ["--index", "index"]
        rows = self.run("find", video, "--format", "jsonl", *index, label=f"find, {3 * times} minutes")
        self.run("find", video, "--report", "r.html", "--edl", "r.edl", *index, label="    with --report and --edl")
        events = self.run("monitor", video, "--format", "csv", *index, label="    monitor")
        airings = sum(row["event"] == "end" for row in csv.DictReader(events.splitlines()))
        print(f"    {len(rows.splitlines())} copies, {airings} airings")
        with self.start("serve", "--http", HTTP, "--grpc", "127.0.7.1:0", *index, out="served") as server:
            curl = ["curl", "-sf", "--retry-connrefused", "--retry", "5", "-o", "/dev/null", "-w", "%{time_total}"]
            upload = [*curl, "-X", "POST", "-T", video, f"http://{HTTP}/v1/find"]
            seconds = subprocess.run(upload, cwd=self.folder, check=True, capture_output=True, text=True).stdout
            print(f"{'    POST /v1/find':66}{float(seconds):8.2f} s")
            server.terminate()

    def live(self) -> None:
        with self.start("monitor", UDP, "--index", "index", "--format", "jsonl", out="events") as monitor:
            time.sleep(1)
            send = ["ffmpeg", "-v", "error", "-nostdin", "-re", "-i", "1.ts", "-c", "copy", "-f", "mpegts"]
            delays, errors = [], []
            with (
                (self.folder / "events").open() as events,
                subprocess.Popen([*send, f"{UDP}?pkt_size=1316"], cwd=self.folder) as sender,
            ):
                began = time.time()
                while sender.poll() is None:
                    time.sleep(0.02)
                    for event in (it for it in map(json.loads, events.readlines()) if it["event"] == "start"):
                        start = datetime.fromisoformat(event["start_utc"]).timestamp() - began
                        true_start = start // (2 * SPOT_SECONDS) * 2 * SPOT_SECONDS + SPOT_SECONDS
                        delays.append(round(time.time() - began - true_start, 1))
                        errors.append(round(start - true_start, 1))
            monitor.terminate()
        print(f"live over UDP: reported after {sorted(delays)} s; start_utc off by {sorted(errors)} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with reeltrace and examples/")
    parser.add_argument("suite", type=Path, help="a folder with archive/, queries/ and truth.csv")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(args.build.resolve(), args.suite.resolve(), Path(folder))
        bench.run("add", bench.suite / "archive", "--index", "index", label="add, the archive")
        bench.duplicates()
        for copy_count in (20, 200):
            bench.time_identical_copies(copy_count)
        bench.run("extract", bench.suite / "archive", "--thumbnails", "--output", "signatures", label="extract")
        for times in (1, 10):
            bench.managing(times)
        bench.make_channel()
        bench.live()
        for times in (1, 10):
            bench.long_jobs(times)
        bench.accuracy()
        bench.pictures()
        bench.chance()


if __name__ == "__main__":
    main()
