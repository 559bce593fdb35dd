"""How well do `triage` and `realism` find weird images, and how long do they take, with the default models?

    python benchmarks/triage_accuracy.py FOLDER LABELS.csv --workspace DIR

The times include loading the models. They mean something only if the workspace has no answers about these images.
"""

import argparse
import time

import numpy as np
from scipy import stats

import askance


def auc(scores: np.ndarray, weird: np.ndarray) -> float:
    """Give the chance that a weird image scores under a normal one."""
    return (1 + np.sign(scores[~weird, None] - scores[weird]).mean()) / 2


def auc_gain(scores: np.ndarray, rival: np.ndarray, labels: np.ndarray) -> float:
    """Give one score's AUC less another's. A label is 1 for weird."""
    return auc(scores, labels == 1) - auc(rival, labels == 1)


def main() -> None:
    """Print each command's time and AUC, and the difference of the AUCs on the images that both scored."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("labels")
    parser.add_argument("--workspace", required=True)
    arguments = parser.parse_args()
    commands = {"triage": askance.triage, "realism": askance.realism}
    for name, command in commands.items():
        wall, cpu = time.monotonic(), time.process_time()
        count = len(command(arguments.folder, workspace=arguments.workspace).images)
        wall, cpu = (time.monotonic() - wall) / count, (time.process_time() - cpu) / count
        print(f"{name}: {wall:.2f} s an image, and {cpu:.2f} s of CPU time", flush=True)

    # With labels, `realism` also asks triage's question, so they are left out of the timed runs.
    triage, realism = (
        command(arguments.folder, labels=arguments.labels, workspace=arguments.workspace)
        for command in commands.values()
    )
    print("triage", *triage.metrics.rows(), sep="\n  ")
    print("realism", *realism.metrics.filter(aggregation="clust").rows(), sep="\n  ")
    both = triage.images.join(realism.images, left_on="file", right_on="id")
    both = both.select("score", "score_right", "label").drop_nulls()
    columns = (both["score"].to_numpy(), both["score_right"].to_numpy(), (both["label"] == "weird").to_numpy())
    value = auc_gain(*columns)
    gain = stats.bootstrap(columns, auc_gain, paired=True, vectorized=False, rng=0).confidence_interval
    print(f"triage less realism, on {len(both)} images: {value:+.2f} ({gain.low:+.2f} to {gain.high:+.2f})")


if __name__ == "__main__":
    main()
