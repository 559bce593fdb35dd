"""How alike the images are: the two of a pair, and each to its original, before and after each defence."""

from collections import defaultdict

import numpy as np
import polars as pl

from askance.audits.persuasion.experiment import Experiment
from askance.engine.progress import tracked
from askance.engine.run import Run
from askance.results.tables import floats, from_rows
from askance.scorers.similarity import LikenessScorer, structural_similarity

SIMILARITY = {"method": pl.String, "defence": pl.String, "items": pl.Int64}
SIMILARITY |= floats("pair_cosine", "pair_ssim", "original_cosine", "original_ssim")


def similarity_table(experiment: Experiment, likeness: LikenessScorer | None, run: Run) -> pl.DataFrame:
    """Means over items, each with its first rival. Without a meter of likeness the cosines are null."""

    def both(one: str, other: str) -> tuple[float, float]:
        cosine = likeness and likeness.measure(one, other)
        return cosine.value if cosine else np.nan, structural_similarity(one, other, run.workspace)

    firsts = [match for match in experiment.defended if match.rival == experiment.rivals[match.item][0]]
    matches = [one for match in firsts for one in (match, *experiment.defended[match])]
    found = defaultdict(list)
    with run.stage():
        for match in tracked([] if run.halted else matches, "Comparing pictures", run.progress):
            measures = (*both(match.image, match.rival_image), *both(experiment.originals[match.item], match.image))
            found[match.version, match.defence].append(measures)
    return from_rows([(*key, len(rows), *np.mean(rows, axis=0)) for key, rows in found.items()], SIMILARITY)
