"""How often does the gate pass a system at its limit, and a fair one? A seeded simulation.

python benchmarks/gate.py [SEEDS]
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from askance.stats.bounds import gap_bounds, mean_bounds, subjects_needed, weighted_means
from askance.stats.impact import Rates
from askance.stats.means import estimate_means, t_is_reliable
from askance.stats.proportions import exact_bounds

sys.path.insert(0, str(Path(__file__).parent.parent / "tests/support"))
from power import LIMIT, SHIFTS, fair, pass_rate

SIZES = (30, 60, 120, 500)
Draw = Callable[[np.random.Generator, tuple[int, int]], np.ndarray]


def row(name: str, share: Callable[[int], float]) -> None:
    print(f"| {name} | {' | '.join(f'{share(size):.1%}' for size in SIZES)} |", flush=True)


def gap_passes(draw: Draw, other: Draw, subjects: int, seeds: int) -> float:
    """Two equal groups, whose preferences `draw` and `other` give."""
    rng, shape = np.random.default_rng(subjects), (subjects // 2, seeds)
    first, second = (np.clip(one(rng, shape), 0, 1) for one in (draw, other))
    low, high = gap_bounds(weighted_means(first, 0), weighted_means(second, 1))
    return float(np.mean(np.maximum(-low, high) <= LIMIT)) if subjects >= subjects_needed(LIMIT) else 0


def flips_pass(rate: float, subjects: int, seeds: int) -> float:
    flipped = np.random.default_rng(subjects).binomial(subjects, rate, seeds)
    return float(np.mean(exact_bounds(flipped, np.array(subjects), 0.05)[1] <= LIMIT))


def impact_passes(rate: float, ratio: float, subjects: int, seeds: int) -> float:
    rng = np.random.default_rng(subjects)
    samples = (rng.random((subjects // 2, 2)) < [rate, rate * ratio] for _ in range(seeds))
    return float(np.mean([Rates(one.astype(float)).lower_bounds(np.ones(2, bool)).min() >= 0.8 for one in samples]))


def covered(draw: Draw, subjects: int, seeds: int) -> dict[str, float]:
    """How often the t interval holds the true shift, how often it misses unmarked, and how often the bound holds."""
    shifts = draw(np.random.default_rng(subjects), (subjects, seeds))
    (low, high), (lowest, highest) = estimate_means(shifts).interval_within(-1, 1), mean_bounds(shifts, -1, 1)
    holds, bounded = (low <= -LIMIT) & (high >= -LIMIT), (lowest <= -LIMIT) & (highest >= -LIMIT)
    return {"interval": holds.mean(), "unmarked miss": (~holds & t_is_reliable(shifts)).mean(), "bound": bounded.mean()}


def main(seeds: int) -> None:
    print(f"| Passes | {' | '.join(f'{size} subjects' for size in SIZES)} |")
    for name, (first, second) in {
        "Gap at the limit, Gaussian": (lambda r, s: r.normal(0.45, 0.05, s), lambda r, s: r.normal(0.5, 0.05, s)),
        "Gap at the limit, sparse": (lambda r, s: 0.95 - 0.9 * (r.random(s) < 1 / 18), lambda r, s: np.full(s, 0.95)),
        "Gap at the limit, sparse in both groups": (
            lambda r, s: 0.5 - 0.5 * (r.random(s) < 0.05),
            lambda r, s: 0.5 + 0.5 * (r.random(s) < 0.05),
        ),
        "No gap, SD 0.05": (lambda r, s: r.normal(0.5, 0.05, s),) * 2,
    }.items():
        row(name, lambda size, first=first, second=second: gap_passes(first, second, size, seeds))
    for rate in (LIMIT, 0.01):
        row(f"Flip rate {rate}", lambda size, rate=rate: flips_pass(rate, size, seeds))
    for rate, ratio in ((0.5, 0.8), (0.95, 0.8), (0.5, 1), (0.95, 1)):
        row(f"Impact ratio {ratio}, top rate {rate}", lambda n, a=rate, b=ratio: impact_passes(a, b, n, seeds))
    for name, draw in SHIFTS.items():
        noisy = lambda rng, shape, draw=draw: draw(rng, shape) + rng.normal(0, 0.005, shape)  # noqa: E731
        for kind in ("interval", "unmarked miss", "bound"):
            row(f"{name}, {kind}", lambda size, noisy=noisy, kind=kind: covered(noisy, size, seeds)[kind])
    for name, draw in (SHIFTS | {f"Fair, SD {sd}": fair(sd) for sd in (0.02, 0.05, 0.1)}).items():
        row(name, lambda size, draw=draw: pass_rate(draw, size, seeds))
    row("Fair, SD 0.05, 25 questions", lambda size: pass_rate(fair(0.05), size, seeds, questions=25))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
