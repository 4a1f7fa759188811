"""Runs the jobs through the real program. Each step leaves a file, and is skipped when that is there."""

import json
import os
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import score
from bench import cpu_seconds

from .jobs import BEST, SPATIAL, TRAJECTORIES, Job

NOWHERE = Path(os.devnull)
TIMED_VIDEOS = 20


@dataclass
class Runner:
    build: Path
    suite: Path
    training: Path
    out: Path

    @property
    def program(self) -> Path:
        return self.build / "reeltrace"

    def figures(self, name: str) -> dict[str, float]:
        return json.loads((self.out / f"{name}.json").read_text())

    def is_done(self, name: str) -> bool:
        return (self.out / f"{name}.json").exists()

    def finish(self, name: str, figures: dict[str, float]) -> None:
        draft = self.out / f"{name}.draft"
        draft.write_text(json.dumps(figures))
        draft.rename(self.out / f"{name}.json")
        print(name, figures, flush=True)

    def link_queries(self) -> Path:
        folder = self.out / "queries"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        for query in (self.suite / "queries").iterdir():
            if query.name.split("-")[0] in score.GROUPS["trecvid"]:
                (folder / query.name).symlink_to(query)
        return folder

    def run(self, jobs: list[Job]) -> None:
        queries = self.link_queries()
        for feature in SPATIAL + TRAJECTORIES:
            left = [job for job in jobs if job.feature == feature and not self.is_done(job.name)]
            if unwritten := [job for job in left if not (self.out / job.name / "written").exists()]:
                folders = [self.training, self.suite / "archive", queries, self.out]
                example = self.build / "examples" / "recipe_signatures"
                subprocess.run([example, self.program, *folders, *(job.name for job in unwritten)], check=True)
                for job in unwritten:
                    (self.out / job.name / "written").touch()
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                list(pool.map(self.search, left))

    def options(self, job: Job) -> list[str | Path]:
        return ["--recipe", job.recipe, "--vocabulary", self.out / job.name / "vocabulary"]

    def seconds_and_bytes(self, index: Path) -> tuple[float, int]:
        status = json.loads(subprocess.check_output([self.program, "status", "--index", index, "--format", "jsonl"]))
        return status["seconds"], status["bytes"]

    def search(self, job: Job) -> None:
        folder = self.out / job.name
        with tempfile.TemporaryDirectory() as scratch:
            index = Path(scratch) / "index"
            cpu_seconds([self.program, "add", folder / "archive", "--index", index, *self.options(job)], NOWHERE)
            seconds, size = self.seconds_and_bytes(index)
            find: list[str | Path] = [self.program, "find", folder / "queries", "--index", index, "--explain"]
            find += ["--format", "csv"]
            size -= (folder / "vocabulary").stat().st_size
            figures = {"cpu": cpu_seconds(find, self.out / f"{job.name}.csv"), "mb_per_hour": size * 0.0036 / seconds}
            if job == Job(BEST):
                subprocess.run([self.build / "examples" / "distractors", index, "100"], check=True)
                figures["cpu_in_100_hours"] = cpu_seconds(find, self.out / "in-100-hours.csv")
        if job in (Job(f"{job.feature}+he+twgc"), Job(f"{job.feature}+he+stwgc")):
            figures["times_real_time"] = self.time_extraction(job)
        self.finish(job.name, figures)
        for side in ("archive", "queries"):
            shutil.rmtree(folder / side)
        (folder / "written").unlink()

    def time_extraction(self, job: Job) -> float:
        """How many seconds of video `add` indexes in one second of CPU."""
        videos = sorted((self.suite / "archive").iterdir())
        with tempfile.TemporaryDirectory() as index:
            add: list[str | Path] = [self.program, "add", *videos[:: max(1, len(videos) // TIMED_VIDEOS)]]
            cpu = cpu_seconds([*add, "--index", index, *self.options(job)], NOWHERE)
            return self.seconds_and_bytes(Path(index))[0] / cpu
