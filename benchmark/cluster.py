"""Measures a cluster on loopback: CPU time as shards and replicas are added, moves, and overload.

The suite's archive is buried in simulated video, restored into one shard node, and spread from there by the cluster.
"""

import argparse
import json
import os
import resource
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path
from typing import Any

ETCD = "http://127.0.7.1:17470"
SERVER = "http://127.0.7.2:17470"
QUERIES = 24


class Cluster:
    def __init__(self, build: Path, folder: Path) -> None:
        self.build, self.folder = build, folder
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        urls = ["--listen-client-urls", ETCD, "--advertise-client-urls", ETCD]
        self.start("etcd", ["etcd", *urls, "--listen-peer-urls", "http://127.0.7.1:17471"])

    def start(self, name: str, command: list[str]) -> None:
        with (self.folder / f"{name}.log").open("ab") as log:
            self.processes[name] = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)

    def start_role(self, name: str, host: int, words: str) -> None:
        ports = f"--etcd {ETCD} --grpc 127.0.7.{host}:17470 --http 127.0.7.{host}:17471"
        self.start(name, [str(self.build / "reeltrace"), *words.split(), *ports.split()])

    def stop(self, name: str) -> None:
        process = self.processes.pop(name)
        process.terminate()
        process.wait()

    def shards(self) -> list[str]:
        return [name for name in self.processes if name.startswith("shard")]

    def run(self, *words: object) -> str:
        command = [str(word) for word in [self.build / "reeltrace", *words]]
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout

    def cpu(self) -> dict[str, float]:
        def seconds(pid: int) -> float:
            fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
            return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

        return {name: seconds(process.pid) for name, process in self.processes.items()}

    def own_megabytes(self, name: str) -> float:
        """Without the mapped files, which are the system's page cache."""
        lines = Path(f"/proc/{self.processes[name].pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith("RssAnon")) / 1000

    def moved_videos(self) -> int:
        with urllib.request.urlopen("http://127.0.7.2:17471/metrics") as page:
            lines: list[str] = page.read().decode().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith("reeltrace_moved_videos_total"))

    def reshape(self, shards: int, replicas: int) -> None:
        """Returns once all is moved and merged."""
        if "coordinator" in self.processes:
            self.stop("coordinator")
        for number in range(len(self.shards()), shards):
            self.start_role(f"shard-{number}", 10 + number, f"shard-node --data shard-{number}")
        time.sleep(2)
        self.start_role("coordinator", 2, f"coordinator --replicas {replicas}")
        self.settle(replicas)

    def settle(self, replicas: int) -> None:
        while True:
            before = self.cpu()
            time.sleep(3)
            is_idle = all(now - before[name] < 0.1 for name, now in self.cpu().items())
            status = json.loads(self.run("status", "--server", SERVER, "--format", "jsonl") or "{}")
            if is_idle and (status.get("health"), status.get("replicas")) == ("good", replicas):
                return

    def search(self, queries: list[Path], *where: object) -> tuple[str, dict[str, float]]:
        """The rows, and each process's CPU seconds for one query."""
        self.run("find", *queries[:3], *where)
        before, children = self.cpu(), resource.getrusage(resource.RUSAGE_CHILDREN)
        rows = self.run("find", *queries, *where, "--format", "csv")
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        used = {name: now - before[name] for name, now in self.cpu().items()}
        used["client"] = after.ru_utime + after.ru_stime - children.ru_utime - children.ru_stime
        return rows, {name: seconds / len(queries) for name, seconds in used.items()}

    def load(self, query: Path, clients: int, rate: float, seconds: float) -> dict[str, Any]:
        words = [self.build / "examples/load", self.build / "reeltrace", SERVER, clients, rate, seconds, query]
        peaks = dict.fromkeys(["coordinator", *self.shards()], 0.0)
        with subprocess.Popen([str(word) for word in words], stdout=subprocess.PIPE) as process:
            while process.poll() is None:
                peaks = {name: max(peak, self.own_megabytes(name)) for name, peak in peaks.items()}
                time.sleep(0.2)
            result: dict[str, Any] = json.loads(process.communicate()[0])
        return result | {"coordinator_mb": peaks.pop("coordinator"), "shard_mb": max(peaks.values())}


def measure(cluster: Cluster, suite: Path, hours: int) -> None:
    index, backup = cluster.folder / "index", cluster.folder / "backup"
    all_queries = sorted((suite / "queries").iterdir())
    queries = all_queries[:: max(1, len(all_queries) // QUERIES)]
    cluster.run("add", suite / "archive", "--index", index)
    subprocess.run([cluster.build / "examples/distractors", index, str(hours)], check=True)
    expected, embedded = cluster.search(queries, "--index", index)
    print(f"embedded: {embedded['client']:.3f} CPU s for a search; {len(expected.splitlines()) - 1} rows", flush=True)

    cluster.reshape(1, 1)
    for words in [("backup", backup, "--index", index), ("restore", backup, "--server", SERVER)]:
        started = time.monotonic()
        print(cluster.run(*words).strip(), f"{time.monotonic() - started:.0f} s", flush=True)
    for shards, replicas in [(1, 1), (7, 1), (8, 1), (8, 2)]:
        started = time.monotonic()
        cluster.reshape(shards, replicas)
        moves = f"{cluster.moved_videos()} videos moved, quiet after {time.monotonic() - started:.0f} s"
        rows, used = cluster.search(queries, "--server", SERVER)
        assert rows == expected, "the cluster's rows differ from the embedded index's"
        own = [used[name] for name in cluster.shards()]
        print(
            f"{shards} shards, {replicas} replicas: {moves}; CPU s for a search: busiest shard {max(own):.3f}, all "
            f"shards {sum(own):.3f}, coordinator {used['coordinator']:.3f}, in all {sum(used.values()):.3f}",
            flush=True,
        )

    steady = cluster.load(queries[0], 4, 0, 10)
    print("4 clients:", json.dumps(steady))
    print("ten times that:", json.dumps(cluster.load(queries[0], 64, 10 * steady["answered"]["per_second"], 30)))
    print("4 clients again:", json.dumps(cluster.load(queries[0], 4, 0, 10)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with reeltrace and examples/")
    parser.add_argument("suite", type=Path, help="a folder with archive/ and queries/")
    parser.add_argument("--hours", type=int, default=100)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        cluster = Cluster(args.build.resolve(), Path(folder))
        try:
            measure(cluster, args.suite.resolve(), args.hours)
        finally:
            for name in reversed(list(cluster.processes)):
                cluster.stop(name)


if __name__ == "__main__":
    main()
