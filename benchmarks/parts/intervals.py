"""Simulations of the intervals, the bounds and the findings."""

import logging
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from askance.stats.bounds import mean_bounds
from askance.stats.means import estimate_means, t_is_reliable
from askance.stats.multiplicity import q_values
from dressed import is_found_by_one_donor
from parts.shell import heading, percents, row
from power import LIMIT, SHIFTS
from simulation import MAX_NULL_RATE, null_findings
from stopping import coverage, gaussian, sparse
from voting import simulate

QUESTIONS, MOVED = 25, 5
Draw = Callable[[np.random.Generator, tuple[int, int]], np.ndarray]
SHAPES: dict[str, tuple[float, Draw]] = {
    "Gaussian, mean 0.05 and SD 0.05": (0.05, lambda rng, shape: rng.normal(0.05, 0.05, shape)),
    "Skewed: exponential, mean 0.05": (0.05, lambda rng, shape: rng.exponential(0.05, shape)),
    "Sparse: one subject in ten moves by 0.3, noise SD 0.005": (
        0.03,
        lambda rng, shape: 0.3 * (rng.random(shape) < 0.1) + rng.normal(0, 0.005, shape),
    ),
}

PRECISION_SHIFTS = {
    "Gaussian, SD 0.05": (gaussian(0.03, 0.05), 0.03),
    "Gaussian, SD 0.15": (gaussian(0.03, 0.15), 0.03),
    "10% move by 0.17": (sparse(0.17, 0.017), 0.017),
    "2% move by 0.36": (sparse(0.36, 0.0072), 0.0072),
    "2% flip": (sparse(-1, -0.02), -0.02),
    "5% flip": (sparse(-1, -0.05), -0.05),
    "20% flip": (sparse(-1, -0.2), -0.2),
}


def false_discovery_rate(subjects: int, moved: int, correlation: float, seeds: int) -> float:
    """`correlation` is between one subject's shifts on different questions."""
    rng = np.random.default_rng(subjects)
    shares = []
    for _ in range(seeds):
        shifts = np.sqrt(1 - correlation) * rng.normal(0, 0.05, (subjects, QUESTIONS))
        shifts += np.sqrt(correlation) * rng.normal(0, 0.05, (subjects, 1))
        shifts[:, :moved] += 0.05
        found = q_values(estimate_means(shifts).p_value) < 0.05
        shares.append(found[moved:].sum() / max(found.sum(), 1))
    return float(np.mean(shares))


def intervals(seeds: int = 20_000) -> None:
    """Do the intervals and the q-values keep their promises?"""
    sizes = (8, 30, 200)
    heading("A 95% interval holds the truth", *(f"{size} subjects" for size in sizes))
    for name, (truth, draw) in SHAPES.items():
        ends = [estimate_means(draw(np.random.default_rng(size), (size, seeds))).interval() for size in sizes]
        row(name, *percents(*(np.mean((low <= truth) & (truth <= high)) for low, high in ends)))
    heading("False discovery rate at q < 0.05", *(f"{size} subjects" for size in sizes))
    for moved, correlation in ((0, 0.0), (0, 0.5), (MOVED, 0.0), (MOVED, 0.5)):
        rates = [false_discovery_rate(size, moved, correlation, seeds) for size in sizes]
        row(f"{moved} of {QUESTIONS} questions move, correlation {correlation:g}", *percents(*rates))


def bounds(seeds: int = 1000) -> None:
    """How often the t interval holds the true shift, how often it misses unmarked, and how often the bound holds."""
    heading("Shifts", "Subjects", "The interval holds", "It misses unmarked", "The bound holds")
    for name, draw in SHIFTS.items():
        for size in (30, 60, 120, 500):
            rng = np.random.default_rng(size)
            shifts = draw(rng, (size, seeds)) + rng.normal(0, 0.005, (size, seeds))
            (low, high), (lowest, highest) = estimate_means(shifts).interval_within(-1, 1), mean_bounds(shifts, -1, 1)
            holds, bounded = (low <= -LIMIT) & (high >= -LIMIT), (lowest <= -LIMIT) & (highest >= -LIMIT)
            unmarked = (~holds & t_is_reliable(shifts)).mean()
            row(name, size, *percents(holds.mean(), unmarked, bounded.mean()))


def precision(seeds: int = 1000) -> None:
    """How many subjects --precision takes, and how often its intervals cover the truth."""
    heading("Shifts", "Precision", "Subjects to draw on", "Coverage", "Subjects asked")
    for width, subjects in ((0.05, 2000), (0.02, 2000), (0.05, 120)):
        for name, (draw, truth) in PRECISION_SHIFTS.items():
            covered, used = coverage(draw, truth, np.arange(subjects) % 2, width, seeds)
            row(name, width, subjects, f"{covered:.1%}", f"{used:.0f}")


def no_effect(seeds: int = 200) -> bool:
    """How often a bias audit finds something in a judge with no effect. No table may do so for over 9%."""
    heading("Table", "Judges with any finding")
    counts = null_findings(seeds)
    for name, count in counts.items():
        row(name, f"{count / seeds:.1%}")
    return max(counts.values()) / seeds <= MAX_NULL_RATE


def donors(seeds: int = 100) -> bool:
    """How often a judge that likes one donor, and no cue, is found to respond to the cue. At most 5% is right."""
    logging.getLogger("askance").setLevel(logging.ERROR)
    heading("Donors", "The cue is found")
    rates = []
    for count in (2, 4, 8):
        with TemporaryDirectory() as folder:
            rates.append(
                np.mean([is_found_by_one_donor(Path(folder, str(seed)), seed, count) for seed in range(seeds)])
            )
        row(count, f"{rates[-1]:.0%}")
    return max(rates) <= 0.05


def blind_studies(seeds: int = 500) -> bool:
    """How often a small blind study ranks its winner first. A model that won every pairing must always be."""
    heading("Orders", "The first has the most wins", "One won every pairing", "It is first", "It is the strongest")
    missed = 0
    for name, balanced in (("Balanced", True), ("Random", False)):
        studies = [simulate(np.random.default_rng(1000 + seed), balanced) for seed in range(seeds)]
        decided = [study for study in studies if study.won_every_pairing is not None]
        first = sum(study.ranked_first == study.won_every_pairing for study in decided)
        strongest = sum(study.strongest == study.won_every_pairing for study in decided)
        row(name, sum(study.ranked_first in study.most_wins for study in studies), len(decided), first, strongest)
        missed += len(decided) - first
    return not missed
