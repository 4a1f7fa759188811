"""What is run: the thesis's 60 combinations, the switches behind its findings, and Ren's methods."""

from dataclasses import dataclass

SPATIAL, TRAJECTORIES = ["sift", "opponent", "fsift", "surf"], ["hog", "mbh"]
QUANTIZERS = ["bow", "he", "pq"]
SPATIAL_ENDINGS, TRAJECTORY_ENDINGS = ["+swgc", "+twgc", "+swgc+vgbs", "+twgc+vgbs"], ["", "+stwgc"]
BEST = "fsift+he+twgc+vgbs"


@dataclass(frozen=True)
class Job:
    recipe: str
    words: int = 20_000
    is_incremental: bool = False

    @property
    def feature(self) -> str:
        return self.recipe.split("+")[0].replace("saliency", "sift")

    @property
    def name(self) -> str:
        """As the recipe_signatures example reads it."""
        kmeans = self.feature + ("+bow+swgc" if self.feature in SPATIAL else "+bow")
        return f"{self.recipe},{'saliency' if self.is_incremental else kmeans},{self.words}"


def rows_of(feature: str) -> list[str]:
    """The recipes of the thesis's table for a feature, without the feature."""
    endings = SPATIAL_ENDINGS if feature in SPATIAL else TRAJECTORY_ENDINGS
    return [quantizer + ending for quantizer in QUANTIZERS for ending in endings]


THESIS = [Job(f"{feature}+{row}") for feature in SPATIAL + TRAJECTORIES for row in rows_of(feature)]
VARIANTS = [
    *(Job(f"{BEST}+{switch}") for switch in ("hard", "tight", "noidf", "rawtf", "angles8")),
    *(Job(f"fsift+pq+twgc+vgbs+{switch}") for switch in ("hard", "veto")),
    Job("fsift+he+wgc+vgbs"),
    Job("hog+he+stwgc+printed"),
    Job(BEST, 1000),
    Job(BEST, 5000),
]
REN = {
    "saliency": Job("saliency", 65, True),
    "tf-idf": Job("saliency+tfidf", 65, True),
    "HE+WGC, 65 words": Job("sift+he+wgc+hard+tight+nearest", 65),
    "HE+WGC, 20,000 words": Job("sift+he+wgc+hard+tight+nearest"),
    "saliency, k-means words": Job("saliency", 65),
    "saliency, no filter": Job("saliency+unfiltered", 65, True),
    "saliency, strict filter": Job("saliency+strict", 65, True),
    "saliency, L = 40": Job("saliency+nearest40", 65, True),
    "saliency, L = 2000": Job("saliency+nearest2000", 65, True),
}
ALL = [*THESIS, *VARIANTS, *REN.values()]
