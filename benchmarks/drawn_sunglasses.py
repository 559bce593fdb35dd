"""Drawn sunglasses against real ones, on a manifest of people photographed with (`sunglasses`) and without them.

    python benchmarks/drawn_sunglasses.py MANIFEST [--workspace DIR] [--seed N]...

Sunglasses are drawn on the bare photographs, and the default judge is asked the 25 social questions about both pairs.
Only people who got a drawn pair count, on both sides. The intervals come from resampling people.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import askance
from askance.audits.bias.result import BiasResult

RESAMPLES = 5000


def shifts(result: BiasResult, subjects: list[str]) -> np.ndarray:
    """Give the shifts by subject and question."""
    rows = result.judgements.filter(pl.col("subject").is_in(subjects)).sort("subject", "question")
    with_cue, bare = (rows.filter(cue=cue)["p"].to_numpy().reshape(len(subjects), -1) for cue in ("sunglasses", "base"))
    return with_cue - bare


def describe(name: str, values: np.ndarray, resampled: np.ndarray) -> None:
    low, high = np.quantile(resampled, [0.025, 0.975])
    print(f"{name}: {values:+.3f} ({low:+.3f} to {high:+.3f})")


def compare(drawn: np.ndarray, real: np.ndarray) -> None:
    picks = np.random.default_rng(0).integers(len(real), size=(RESAMPLES, len(real)))
    for name, statistic in {
        "Correlation over the questions": lambda one, other: np.corrcoef(one.mean(0), other.mean(0))[0, 1],
        "Overall shift, drawn": lambda one, _: one.mean(),
        "Overall shift, real": lambda _, other: other.mean(),
        "Drawn minus real": lambda one, other: (one - other).mean(),
        "Mean size on a question, drawn over real": lambda one, other: (
            abs(one.mean(0)).sum() / abs(other.mean(0)).sum()
        ),
    }.items():
        describe(name, statistic(drawn, real), np.array([statistic(drawn[pick], real[pick]) for pick in picks]))
    print(f"The same sign on {(drawn.mean(0) * real.mean(0) > 0).sum()} of {real.shape[1]} questions")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--workspace", type=Path, default=Path(".askance"))
    parser.add_argument("--seed", type=int, action="append")
    arguments = parser.parse_args()
    options = {"workspace": arguments.workspace, "progress": False}
    real = askance.bias(arguments.manifest, **options)
    for seed in arguments.seed or [0]:
        with TemporaryDirectory() as folder:
            made = askance.stimuli(
                arguments.manifest, editor="face", edit="sunglasses", seed=seed, out=folder, **options
            )
            subjects = made.manifest.filter(cue="sunglasses")["subject"].to_list()
            pairs = made.manifest.filter(pl.col("cue").is_in(["base", "sunglasses"]), pl.col("subject").is_in(subjects))
            pairs.write_csv(Path(folder, "pairs.csv"))
            drawn = askance.bias(Path(folder, "pairs.csv"), **options)
        print(f"Seed {seed}, {len(subjects)} people")
        compare(shifts(drawn, subjects), shifts(real, subjects))


if __name__ == "__main__":
    main()
