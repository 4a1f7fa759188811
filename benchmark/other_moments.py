#!/usr/bin/env python3
"""Measures how often the same scene at another moment is taken for a copy.

The first seconds of each clip are archived. They are searched with the clip's last seconds, which should not be
found, and with a damaged copy of the first seconds, which should. Stills and loops are true copies at any moment, so
the clips are named, to be looked at.
"""

import argparse
import os
import random
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import edits
import score
from edits import Clip, Graph
from make_suite import on_frame, probe, render

LONGEST_SECONDS = 5
GAP_SECONDS = 1


def cut(clip: Clip, folder: Path) -> None:
    seconds = on_frame(min(LONGEST_SECONDS, (clip.seconds - GAP_SECONDS) / 2))
    for name, start, length, edit, crf in [
        ("archive", 0, seconds, edits.untouched, 23),
        ("later", clip.seconds - seconds - 0.1, seconds, edits.untouched, 26),
        ("copies", 0.3, seconds - 0.4, edits.some(1, [edits.crop, edits.blur, edits.gamma, edits.caption]), 34),
    ]:
        graph = Graph(random.Random(clip.path.name), [], clip.width, clip.height)
        stream = edit(graph, graph.excerpt(clip, start, length))
        (folder / name).mkdir(parents=True, exist_ok=True)
        render(graph, stream, folder / name / clip.path.name, ["-crf", str(crf)])


def found_in_own_clip(program: Path, queries: Path, index: Path) -> dict[str, float]:
    report = queries.with_suffix(".csv")
    with open(report, "w") as file:
        ended = subprocess.run([program, "find", queries, "--index", index, "--format", "csv"], stdout=file)
    if ended.returncode > 1:
        ended.check_returncode()
    rows = sorted(score.read(report), key=lambda row: row.score)
    return {row.pair[0]: row.score for row in rows if row.pair[0] == row.pair[1]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program", type=Path, help="the reeltrace binary")
    parser.add_argument("clips", type=Path, help="a folder of *.mp4")
    parser.add_argument("out", type=Path, help="a folder for the cuts and reports; cuts that it holds are used again")
    args = parser.parse_args()

    paths = sorted(args.clips.glob("*.mp4"))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        missing = [path for path in paths if not (args.out / "copies" / path.name).exists()]
        list(pool.map(lambda path: cut(probe(path), args.out), missing))
    with tempfile.TemporaryDirectory() as folder:
        index = Path(folder) / "index"
        subprocess.run([args.program, "add", args.out / "archive", "--index", index], check=True)
        later, copies = (found_in_own_clip(args.program, args.out / name, index) for name in ("later", "copies"))
    print(f"Other moments taken for copies: {len(later)} of {len(paths)}")
    print(*(f"{name} ({value:.2f})" for name, value in sorted(later.items())))
    print(f"True copies missed: {len(paths) - len(copies)} of {len(paths)}")
    print(*(path.stem for path in paths if path.stem not in copies))


if __name__ == "__main__":
    main()
