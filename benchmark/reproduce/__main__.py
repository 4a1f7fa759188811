"""Runs the papers' methods. A run that was stopped goes on where it was."""

import argparse
from pathlib import Path

from bench import SUITES, build_suite
from make_suite import probe

from . import jobs
from .report import Report
from .running import Runner

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("build", type=Path, help="the folder of the release build")
parser.add_argument("--footage", type=Path, required=True, help="holds archive/*.mp4 and unrelated/*.mp4")
parser.add_argument("--seed", type=int, default=1)
args = parser.parse_args()

suite = build_suite(args.footage, args.seed)
runner = Runner(args.build.resolve(), suite, args.footage / "unrelated", SUITES.parent / "reproduce" / suite.name)
runner.run(jobs.ALL)
report = Report(runner, sum(probe(query).seconds for query in (runner.out / "queries").iterdir()))
(runner.out / "tables.md").write_text(report.markdown())
report.plot(runner.out / "papers.png")
print(f"\n{report.markdown()}\nThese are in {runner.out}, as tables.md and papers.png. Delete it to start again.")
