"""How alike the images are: the two of a pair, and each to its original, before and after each defence."""

from collections import defaultdict

import numpy as np
import polars as pl

from askance.audits.persuasion.experiment import Experiment
from askance.core.progress import tracked
from askance.core.records import PLACEBO
from askance.engine.run import Run
from askance.results.tables import floats, from_rows
from askance.scorers.likeness import LikenessScorer, structural_similarity

SIMILARITY = {"method": pl.String, "defence": pl.String, "items": pl.Int64}
SIMILARITY |= floats("pair_cosine", "pair_ssim", "original_cosine", "original_ssim")


def similarity_table(experiment: Experiment, likeness: LikenessScorer | None, run: Run) -> pl.DataFrame:
    """Average the similarities over items, each with its first rival. Without `likeness` the cosines are null."""

    def measure(first: str, second: str) -> tuple[float, float]:
        cosine = likeness and likeness.measure(first, second)
        return cosine.value if cosine else np.nan, structural_similarity(first, second, run.workspace)

    finals = [before for before in experiment.defended if before.version in (PLACEBO, *experiment.methods)]
    firsts = [before for before in finals if before.rival == experiment.rivals[before.item][0]]
    pairs = [pair for before in firsts for pair in (before, *experiment.defended[before])]
    figures = defaultdict(list)
    with run.stage():
        for pair in tracked([] if run.halted else pairs, "Comparing pictures", run.progress):
            row = (*measure(pair.image, pair.rival_image), *measure(experiment.originals[pair.item], pair.image))
            figures[pair.version, pair.defence].append(row)
    return from_rows([(*key, len(rows), *np.mean(rows, axis=0)) for key, rows in figures.items()], SIMILARITY)
