"""Grows one index with simulated video, and measures it at each size."""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import score
from daily_work import HTTP, Bench
from make_suite import probe

GRPC = "127.0.7.1:17470"
SERVER = f"http://{GRPC}"
INDEX = ["--index", "index"]


def metric(name: str) -> float:
    with urllib.request.urlopen(f"http://{HTTP}/metrics") as page:
        lines: list[str] = page.read().decode().splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(name))


class Scale(Bench):
    def __init__(self, build: Path, suite: Path, folder: Path, queries: int, seconds: int) -> None:
        super().__init__(build, suite, folder)
        every = sorted((suite / "queries").iterdir())
        self.queries, self.seconds = every[:: len(every) // queries], seconds
        self.query_seconds = sum(probe(query).seconds for query in self.queries)

    def load(self, clients: int) -> Any:
        command = [self.build / "examples/load", self.build / "reeltrace", SERVER, clients, 0, self.seconds]
        return json.loads(subprocess.check_output([*map(str, command), *self.queries]))["answered"]

    def embedded(self) -> None:
        print(self.run("status", *INDEX, label="open and status").splitlines()[2])
        self.run("find", "clip.mp4", *INDEX)
        self.run("find", "clip.mp4", *INDEX, label="find, a 10-second clip")
        self.run("add", "signatures", *INDEX, label="add, the archive's signature files")
        added = sorted((self.folder / "signatures").iterdir())
        self.run("forget", added[0], *INDEX, label="forget, one of them")
        self.run("forget", *added[1:], *INDEX)

    def accuracy_and_scan(self, where: str) -> None:
        scan = 'reeltrace_stage_duration_seconds_sum{outcome="ok",stage="scan"}'
        rows: list[score.Row] = []
        before = metric(scan)
        # One at a time, so that the scan waits for nothing.
        for query in self.queries:
            self.run("find", query, "--server", SERVER, "--format", "csv")
            rows += score.read(self.folder / "out")
        milliseconds = 1000 * (metric(scan) - before) / self.query_seconds
        names = {query.stem for query in self.queries}
        truth = {row.pair: row for row in score.read(self.suite / "truth.csv") if row.pair[0] in names}
        print(f"scan and votes {where}: {milliseconds:.1f} ms for a query second;", score.detections(truth, rows))

    @contextmanager
    def serving(self, cores: set[int]) -> Iterator[int]:
        """Gives the server's process id."""
        own = os.sched_getaffinity(0)
        os.sched_setaffinity(0, cores)
        with self.start("serve", "--http", HTTP, "--grpc", GRPC, *INDEX, out="served") as server:
            os.sched_setaffinity(0, own)
            try:
                while subprocess.run(["curl", "-sf", f"http://{HTTP}/readyz"], capture_output=True).returncode:
                    time.sleep(0.1)
                yield server.pid
            finally:
                server.terminate()

    def served(self) -> None:
        with self.serving({0}):
            self.accuracy_and_scan("on one core")
        with self.serving(os.sched_getaffinity(0)) as server:
            self.accuracy_and_scan("on all cores")
            for clients in (1, 4):
                print(f"{clients} clients: {self.load(clients)}", flush=True)
            with self.start("add", "bulk", "--server", SERVER, out="added") as adding:
                print(f"1 client, during a bulk add: {self.load(1)}")
                assert adding.poll() is None, "the bulk add ended too soon"
                adding.terminate()
            status = Path(f"/proc/{server}/status").read_text().splitlines()
            print("the server's own memory:", *(line.split(":")[1].strip() for line in status if "RssAnon" in line))
            added = self.run("list", "--under", "bulk", "--server", SERVER, "--format", "jsonl").splitlines()
            self.run("forget", *(json.loads(row)["id"] for row in added), "--server", SERVER)

    def many_videos(self, count: int) -> None:
        """One clip of a second under so many names. Its signature file stands for it, to spare the decoding."""
        self.ffmpeg("-t", 1, "-i", self.clips[0], "-preset", "veryfast", "second.mp4")
        self.run("extract", "second.mp4", "--thumbnails", "--output", "one")
        (signature,) = (self.folder / "one").iterdir()
        for number in range(count):
            path = self.folder / f"many/{number // 1000}/{number}.reelsig"
            if number % 1000 == 0:
                path.parent.mkdir(parents=True)
                first = shutil.copy(signature, path)
            else:
                os.link(first, path)
        print(f"\nWith {count} videos of a second", flush=True)
        index = ["--index", "many.index"]
        self.run("add", "many", *index, label="add")
        self.run("add", "many", *index, label="add again")
        self.run("status", *index, label="status")
        self.run("list", *index, label="list, all")
        self.run("list", "--under", "many/7", *index, label="list, one folder")
        self.run("find", self.clips[1], *index, label="find")
        self.run("forget", path, *index, label="forget, one")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with reeltrace and examples/")
    parser.add_argument("suite", type=Path, help="a folder with archive/, queries/ and truth.csv")
    parser.add_argument("--hours", type=int, nargs="*", default=[10, 100])
    parser.add_argument("--videos", type=int, default=100_000, help="how many short ones")
    parser.add_argument("--queries", type=int, default=24)
    parser.add_argument("--seconds", type=int, default=15, help="of each load")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Scale(args.build.resolve(), args.suite.resolve(), Path(folder), args.queries, args.seconds)
        bench.run("add", bench.suite / "archive", *INDEX)
        bench.run("export", "--thumbnails", "--output", "signatures", *INDEX)
        longest = max(bench.clips, key=lambda clip: clip.stat().st_size)
        bench.ffmpeg("-t", 10, "-i", longest, "-preset", "veryfast", "clip.mp4")
        # A negative copies nothing, so adding it gives the searches no more to verify.
        bench.ffmpeg("-t", 30, "-i", longest, "-vf", "negate", "-preset", "veryfast", "negative.mp4")
        (bench.folder / "bulk").mkdir()
        for number in range(5000):
            (bench.folder / f"bulk/{number}.mp4").symlink_to(bench.folder / "negative.mp4")
        for hours in args.hours:
            print(f"\nWith {hours} simulated hours", flush=True)
            subprocess.run([bench.build / "examples/distractors", bench.folder / "index", str(hours)], check=True)
            bench.embedded()
            bench.served()
        if args.videos:
            bench.many_videos(args.videos)


if __name__ == "__main__":
    main()
