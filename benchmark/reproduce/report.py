"""The tables, as Markdown, and the plot."""

import statistics
from collections.abc import Iterable, Iterator
from pathlib import Path

from matplotlib.figure import Figure

import score

from . import jobs, metrics, published
from .jobs import BEST, SPATIAL, TRAJECTORIES, Job, rows_of
from .running import Runner


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join("| " + " | ".join(row) + " |" for row in [header, ["---"] * len(header), *rows])


def shares(*values: float) -> list[str]:
    return [f"{value:.2f}".removeprefix("0") for value in values]


class Report:
    def __init__(self, runner: Runner, query_seconds: float) -> None:
        self.runner, self.query_seconds = runner, query_seconds
        self.truth = metrics.true_pairs(runner.suite)
        self.answers = {job: metrics.read(runner.out / f"{job.name}.csv") for job in jobs.ALL}

    def accuracy(self, job: Job) -> metrics.Accuracy:
        return metrics.accuracy(self.truth, self.answers[job][1])

    def milliseconds(self, job: Job, figure: str = "cpu") -> float:
        return 1000 * self.runner.figures(job.name)[figure] / self.query_seconds

    def thesis(self, features: list[str]) -> str:
        def line(row: str) -> Iterator[str]:
            yield row
            own = [Job(f"{feature}+{row}") for feature in features]
            for job in own:
                ours = self.accuracy(job)
                both = [shares(ours.recall, ours.precision, ours.f1), shares(*published.of(job.recipe))]
                yield f"**{' '.join(both[0])}**<br>{' '.join(both[1])}"
            yield f"**{statistics.mean(map(self.milliseconds, own)):.1f}**<br>{published.MILLISECONDS[row]}"
            sizes = [round(self.runner.figures(job.name)["mb_per_hour"]) for job in own]
            yield " to ".join(map(str, sorted({min(sizes), max(sizes)})))

        return table(["", *features, "ms", "MB an hour"], (list(line(row)) for row in rows_of(features[0])))

    def variants(self) -> str:
        def line(name: str, copies: metrics.Pairs, rankings: metrics.Rankings | None) -> list[str]:
            ours = metrics.accuracy(self.truth, copies)
            ranks = [metrics.accuracy(self.truth, metrics.among_first(rankings or {}, n)).recall for n in (1, 10)]
            kinds = metrics.recall_by_kind(self.truth, copies)
            cells = [*shares(ours.recall, ours.precision), f"{ours.f1:.3f}".removeprefix("0")]
            return [name, *cells, *(shares(*ranks) if rankings else ["", ""]), *shares(*kinds)]

        others = ["sift+he+twgc+vgbs", "fsift+pq+twgc+vgbs", "hog+he+stwgc", "mbh+he", "mbh+he+stwgc"]
        rows = [
            line(job.recipe + (f", {job.words} words" if job.words != 20_000 else ""), *self.answers[job][::-1])
            for job in [Job(BEST), *map(Job, others), *jobs.VARIANTS]
        ]
        rows.insert(1, ["the thesis's", *shares(*published.of(BEST)), "", "", *shares(*published.BEST_BY_KIND)])
        rows.insert(1, line("in 100 simulated hours", *metrics.read(self.runner.out / "in-100-hours.csv")[::-1]))
        pair = [self.answers[Job(recipe)] for recipe in (BEST, "hog+he+stwgc")]
        rows.append(line("the best with HoG, scores added", metrics.joined([it[0] for it in pair]), None))
        rows.append(line("the best with HoG, either", pair[0][1] | pair[1][1], None))
        return table(["", "recall", "precision", "F1", "first", "first 10", *score.GROUPS["trecvid"]], rows)

    def ren(self) -> str:
        def line(name: str, job: Job) -> list[str]:
            threshold, copies = metrics.above_best_threshold(self.truth, self.answers[job][0])
            ours, theirs = metrics.accuracy(self.truth, copies), " ".join(shares(*published.REN.get(name, ())))
            costs = [f"{self.milliseconds(job):.1f}", f"{self.runner.figures(job.name)['mb_per_hour']:.0f}"]
            cells = [" ".join(shares(ours.precision, ours.recall, ours.f1)), theirs, f"{threshold:.3f}", *costs]
            return [name, *cells, *shares(*metrics.recall_by_kind(self.truth, copies))]

        header = ["", "precision, recall, F1", "Ren's", "threshold", "ms", "MB an hour", *score.GROUPS["trecvid"]]
        return table(header, (line(name, job) for name, job in jobs.REN.items()))

    def differences(self) -> str:
        def line(first: str, second: str, features: list[str]) -> list[str]:
            """Over the recipes that hold `first`, against the same with `second` in its place."""
            recipes = [f"+{job.recipe}+" for job in jobs.THESIS if job.feature in features]
            pairs = [(it[1:-1], it.replace(f"+{first}+", f"+{second}+").replace("++", "+")[1:-1]) for it in recipes]
            pairs = [pair for pair in pairs if pair[0] != pair[1]]
            ours = [self.accuracy(Job(a)).recall - self.accuracy(Job(b)).recall for a, b in pairs]
            theirs = [published.of(a)[0] - published.of(b)[0] for a, b in pairs]
            cells = (
                f"{sum(it > 0 for it in all)} of {len(all)}, {min(all):+.2f} to {max(all):+.2f}"
                for all in (ours, theirs)
            )
            return [f"{first} over {second or 'none'}", *cells]

        pairs = [("he", "bow"), ("pq", "bow"), ("he", "pq"), ("fsift", "sift"), ("fsift", "surf")]
        pairs += [("sift", "opponent"), ("surf", "opponent"), ("twgc", "swgc"), ("swgc+vgbs", "swgc")]
        pairs += [("twgc+vgbs", "twgc")]
        rows = [line(*pair, SPATIAL) for pair in pairs]
        rows += [line(*pair, TRAJECTORIES) for pair in [("hog", "mbh"), ("stwgc", "")]]
        return table(["Gain in recall", "ours", "the thesis's"], rows)

    def speeds(self) -> str:
        timed = [Job(f"{it}+he+{'twgc' if it in SPATIAL else 'stwgc'}") for it in SPATIAL + TRAJECTORIES]
        speeds = [f"{self.runner.figures(job.name)['times_real_time']:.0f}" for job in timed]
        search = f"`{BEST}` searches 100 simulated hours in {self.milliseconds(Job(BEST), 'cpu_in_100_hours'):.0f} ms."
        return table(["", *SPATIAL, *TRAJECTORIES], [["times real time", *speeds]]) + f"\n\n{search}"

    def markdown(self) -> str:
        parts = [self.thesis(SPATIAL), self.thesis(TRAJECTORIES), self.variants(), self.differences()]
        return "\n\n".join([*parts, self.speeds(), self.ren()]) + "\n"

    def plot(self, path: Path) -> None:
        figure = Figure(figsize=(6.4, 5), layout="constrained")
        axes = figure.subplots()
        axes.axline((0.5, 0.5), slope=1, color="0.8", zorder=0)
        for feature, marker in zip(SPATIAL + TRAJECTORIES, "osD^Pv"):
            own = [job for job in jobs.THESIS if job.feature == feature]
            theirs, ours = [published.of(job.recipe)[2] for job in own], [self.accuracy(job).f1 for job in own]
            axes.scatter(theirs, ours, s=22, marker=marker, label=feature)
        axes.set(xlabel="F1 in the thesis, on TRECVID 2009", ylabel="F1 here, on other footage")
        axes.set_title("The thesis's 60 combinations")
        axes.legend()
        figure.savefig(path, dpi=110)
