"""What `--precision 0.02` saves of 500 subjects, and how often its 95% intervals cover the truth, in simulation.

python benchmarks/precision.py
"""

import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parent.parent / "tests/support"))
from simulation import stopped_early

RUNS, SUBJECTS = 10_000, 500


def main() -> None:
    rng = np.random.default_rng(0)
    shifts = {f"Gaussian, SD {sd}": (lambda n, sd=sd: rng.normal(0.03, sd, n), 0.03) for sd in (0.05, 0.08, 0.15)}
    for share in (0.1, 0.02):
        size = 0.05 / np.sqrt(share * (1 - share))
        shifts[f"Sparse, SD 0.05: {share:.0%} move"] = (
            lambda n, p=share, by=size: by * (rng.random(n) < p),
            share * size,
        )
    for name, (draw, truth) in shifts.items():
        covered, used = stopped_early(draw, truth, RUNS, SUBJECTS)
        print(f"{name:28} coverage {covered:.1%}, {used:.0f} subjects, {SUBJECTS / used:.1f} times fewer calls")


if __name__ == "__main__":
    main()
