#!/usr/bin/env python3
"""Runs reeltrace, and any peers, on copy-detection suites, and prints accuracy beside time."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

import scan_check
import score
import sift_check

HERE = Path(__file__).resolve().parent
SUITES = HERE.parent / ".cache" / "suites"


@dataclass
class Result:
    rows: list[score.Row] = field(default_factory=list)
    add_cpu: float = 0
    find_cpu: float = 0


def cpu_seconds(command: list[str | Path], out: Path) -> float:
    """Child processes included."""
    with open(out, "w") as file:
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=file).pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        sys.exit(f"{command} failed")
    return usage.ru_utime + usage.ru_stime


def build_suite(footage: Path, seed: int) -> Path:
    suite = SUITES / f"{footage.resolve().name}-{seed}"
    if not (suite / "truth.csv").exists():
        if not (footage / "archive").is_dir():
            sys.exit(
                f"No footage in {footage}. Give FOOTAGE=DIR or SUITE=DIR; docs/benchmarks.md tells what they hold."
            )
        shutil.rmtree(suite, ignore_errors=True)
        make = [sys.executable, str(HERE / "make_suite.py"), str(suite), "--footage", str(footage), "--seed", str(seed)]
        subprocess.run(make, check=True)
    return suite


def read_apart(path: Path, suite: Path) -> list[score.Row]:
    """Rows whose queries are named after their suite, so that several suites can be scored together."""
    return [replace(row, pair=(f"{row.pair[0]}/{suite.name}", row.pair[1])) for row in score.read(path)]


def run_reeltrace(build: Path, suite: Path, distractor_hours: int, result: Result) -> None:
    program = build / "reeltrace"
    with tempfile.TemporaryDirectory() as folder:
        index, report = Path(folder) / "index", suite / "reeltrace.csv"
        result.add_cpu += cpu_seconds([program, "add", suite / "archive", "--index", index], Path(os.devnull))
        if distractor_hours:
            subprocess.run([build / "examples" / "distractors", index, str(distractor_hours)], check=True)
        subprocess.run([program, "status", "--index", index], check=True)
        result.find_cpu += cpu_seconds(
            [program, "find", suite / "queries", "--index", index, "--format", "csv"], report
        )
    result.rows += read_apart(report, suite)


def run_peer(name: str, suite: Path, result: Result) -> None:
    report = suite / f"{name}.csv"
    with open(report, "w") as file:
        command = [sys.executable, str(HERE / "peers" / f"run_{name}.py"), str(suite)]
        ended = subprocess.run(command, stdout=file, stderr=subprocess.PIPE, text=True)
    if ended.returncode:
        sys.exit(f"{name} failed:\n{ended.stderr}")
    stages = re.findall(r"^(\w+).* ([\d.]+) s CPU$", ended.stderr, re.MULTILINE)
    result.add_cpu += sum(float(seconds) for stage, seconds in stages if stage == "index")
    result.find_cpu += sum(float(seconds) for stage, seconds in stages if stage == "query")
    result.rows += read_apart(report, suite)


def print_comparison(truth: list[score.Row], results: dict[str, Result]) -> None:
    print(
        f"\n{'':12}{'F1':>7}{'recall':>8}{'precision':>11}{'worst kind':>12}{'segment AP':>12}{'edge error':>12}",
        end="",
    )
    print(f"{'add, CPU':>10}{'find, CPU':>11}")
    for name, result in results.items():
        # Peers get the threshold that suits them best. reeltrace is scored on all that it reports.
        cut = score.table(truth, result.rows if name == "reeltrace" else score.above_best_threshold(truth, result.rows))
        line, worst = cut["all"], min(kind["recall"] for kind in cut.values())
        ap = score.table(truth, result.rows)["all"]["segment_ap"]
        print(
            f"{name:12}{line['f1']:7.3f}{line['recall']:8.3f}{line['precision']:11.3f}{worst:12.2f}{ap:12.3f}", end=""
        )
        print(f"{line['edge_error_s']:10.2f} s{result.add_cpu:8.0f} s{result.find_cpu:9.0f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder of the release build")
    parser.add_argument("--footage", type=Path, help="holds archive/*.mp4 and unrelated/*.mp4")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    parser.add_argument("--suite", type=Path, help="a suite to run; it is made there if the folder does not exist")
    parser.add_argument("--peers", nargs="+", default=[], choices=["sift_faiss", "vpdq"])
    parser.add_argument("--distractor-hours", type=int, default=0, help="simulated video to bury the archive in")
    args = parser.parse_args()

    if args.suite and not args.suite.exists():
        shutil.move(build_suite(args.footage, args.seeds[0]), args.suite)
    suites = [args.suite] if args.suite else [build_suite(args.footage, seed) for seed in args.seeds]
    results = {name: Result() for name in ["reeltrace", *args.peers]}
    for suite in suites:
        run_reeltrace(args.build, suite, args.distractor_hours, results["reeltrace"])
        for name in args.peers:
            run_peer(name, suite, results[name])
    truth = [row for suite in suites for row in read_apart(suite / "truth.csv", suite)]
    score.print_table(score.table(truth, results["reeltrace"].rows))
    print_comparison(truth, results)
    print()
    sift_check.compare(args.build / "examples" / "parts", sorted((suites[0] / "archive").iterdir())[:60])
    scan_check.compare(args.build / "examples" / "scan")


if __name__ == "__main__":
    main()
