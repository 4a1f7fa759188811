"""The thesis's metrics (section 5.1), which count queries and ask only for the right video."""

import csv
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import score

# For each query: its videos with their scores, best first.
Rankings = dict[str, list[tuple[str, float]]]
# A pair of a query and a video.
Pairs = set[score.Pair]


@dataclass(frozen=True)
class Accuracy:
    recall: float
    precision: float

    @property
    def f1(self) -> float:
        return 2 * self.recall * self.precision / max(self.recall + self.precision, 1e-9)


def true_pairs(suite: Path) -> Pairs:
    return {row.pair for row in score.read(suite / "truth.csv") if row.kind in score.GROUPS["trecvid"]}


def read(report: Path) -> tuple[Rankings, Pairs]:
    """The rankings, and the pairs that were called copies."""
    rankings: Rankings = defaultdict(list)
    copies = set()
    with open(report, newline="") as file:
        for row in csv.DictReader(file):
            query, video = Path(row["query_id"]).stem, Path(row["ref_id"]).stem
            rankings[query].append((video, float(row["score"])))
            if row["ruling"] == "copy":
                copies.add((query, video))
    return {query: sorted(videos, key=lambda it: -it[1]) for query, videos in rankings.items()}, copies


def accuracy(truth: Pairs, said: Pairs) -> Accuracy:
    return Accuracy(len(truth & said) / len(truth), len(truth & said) / max(len(said), 1))


def recall_by_kind(truth: Pairs, said: Pairs) -> list[float]:
    kinds = score.GROUPS["trecvid"]
    return [accuracy({pair for pair in truth if pair[0].startswith(f"{kind}-")}, said).recall for kind in kinds]


def among_first(rankings: Rankings, count: int) -> Pairs:
    return {(query, video) for query, videos in rankings.items() for video, _ in videos[:count]}


def above_best_threshold(truth: Pairs, rankings: Rankings) -> tuple[float, Pairs]:
    ranked = sorted(((value, (query, video)) for query, videos in rankings.items() for video, value in videos))[::-1]
    best, hits = (0.0, 0), 0
    for count, (value, pair) in enumerate(ranked, 1):
        hits += pair in truth
        if count == len(ranked) or ranked[count][0] < value:
            best = max(best, (2 * hits / (count + len(truth)), count))
    return ranked[best[1] - 1][0], {pair for _, pair in ranked[: best[1]]}


def joined(both: list[Rankings]) -> Pairs:
    """Each list's scores, in units of its own runner-up, are added up. Then the first needs twice the second."""
    copies = set()
    for query in set().union(*both):
        lists = [dict(videos) for rankings in both if len(videos := rankings.get(query, [])) > 1]
        sums: dict[str, float] = defaultdict(float)
        for video in set().union(*lists):
            for scores in lists:
                values = list(scores.values())
                sums[video] += scores.get(video, values[-1]) / max(values[1], 1e-3)
        ranked = sorted(sums, key=lambda video: (-sums[video], video))
        if ranked and sums[ranked[0]] >= 2 * sums[ranked[1]]:
            copies.add((query, ranked[0]))
    return copies
