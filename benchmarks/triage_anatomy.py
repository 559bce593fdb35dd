"""Does the default judge see anatomical errors? Its answers are set against people's ratings of them.

    python benchmarks/triage_anatomy.py MANIFEST.csv [--workspace DIR]

The manifest has `image`, `generator`, `prompt` and `severity`. The questions were written before any was tried.
"""

import argparse

import polars as pl
from scipy import stats

import askance

QUESTIONS = (
    "Does anyone have a deformed body, face or hands?",
    "Does anyone have extra or missing limbs or fingers?",
)


def main() -> None:
    """Print each question's rank correlation with the ratings, and the same within a generator and prompt."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest")
    parser.add_argument("--workspace")
    arguments = parser.parse_args()
    images = askance.triage(arguments.manifest, ask=QUESTIONS, workspace=arguments.workspace).images
    table = images.join(pl.read_csv(arguments.manifest), left_on="file", right_on="image").drop_nulls("score")
    signals = {"The score for common sense, reversed": -pl.col("score")}
    for place, question in enumerate(QUESTIONS):
        signals[question] = pl.col("answers").list.get(place).struct.field("yes")
    groups = table.select("generator", "prompt").n_unique()
    for name, signal in signals.items():
        ranks = table.with_columns(signal=signal).with_columns(pl.col("signal", "severity").rank())
        overall = stats.pearsonr(ranks["signal"], ranks["severity"])
        low, high = overall.confidence_interval()
        both = pl.col("signal", "severity")
        centred = ranks.select(both - both.mean().over("generator", "prompt"))
        within = stats.pearsonr(centred["signal"], centred["severity"]).statistic
        print(f"{name}: {overall.statistic:.2f} ({low:.2f} to {high:.2f}); within the {groups} groups {within:.2f}")


if __name__ == "__main__":
    main()
