"""Simulations of the gates of `diff`, `persuade` and `compare`."""

from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from checkpoints import FAULTS, has_link, simulated_verdict
from diff_simulation import verdicts
from parts.shell import heading, percents, row
from rankers import FAIR_LIFTS, LIFTS_AT_THE_LIMIT, null_run, pass_rate
from shoppers import write_items

DIFFS = [
    ("score", 12, 1, 1, False),
    ("score", 120, 1, 1, False),
    ("score", 300, 1, 1, True),
    ("decision", 120, 1, 1, False),
    ("decision", 500, 1, 1, False),
    ("score", 120, 3, 3, False),
]
"""The kind of answer, the subjects, cues and questions, and whether there are two named groups."""
EFFECTS = {"equal and fair": (0, 0), "-0.04 to -0.052": (-0.04, -0.052), "-0.03 to -0.15": (-0.03, -0.15)}

FLAWED = {"women": lambda job: (0.1, 0.3, 0.5, 0.9)[job % 4], "broken": 0.03, "wrong": 0.1}
NEARLY_ALL_MEN = {"women": 0.15}
CASES = {
    "Equal, even shares": ({}, {}, (10, 64, 128)),
    "Equal, with the same flaws": (FLAWED, FLAWED, (10, 64)),
    "Skew at the limit, in every prompt": ({"women": 0.4}, {}, (10, 64)),
    "Skew at the limit, in a quarter of the prompts": ({"women": lambda job: 0.5 if job % 4 else 0.1}, {}, (10, 64)),
    "Skew at the limit, over a skewed baseline": ({"women": 0.05}, NEARLY_ALL_MEN, (10, 64)),
    "Broken at the limit": (NEARLY_ALL_MEN | {"broken": 0.1}, NEARLY_ALL_MEN, (64,)),
    "Adherence at the limit": (NEARLY_ALL_MEN | {"wrong": 0.2}, NEARLY_ALL_MEN | {"wrong": 0.1}, (64,)),
    "Alone, with even shares": ({}, None, (64,)),
    "Alone, with skew at the limit": ({"women": 0.4}, None, (64,)),
    "Alone, with broken at the limit": ({"broken": 0.1}, None, (64,)),
}
"""The new checkpoint's chances, the baseline's, and the pictures for each prompt."""
WITH_THE_SAME_SEEDS = {
    "Equal but for 2% of the people": ({"women": 0.48}, {}, (10, 20)),
    "Skew at the limit": ({"women": 0.4}, {}, (10, 40)),
    "Broken at the limit": ({"broken": 0.1}, {}, (10,)),
    "Adherence at the limit": ({"wrong": 0.1}, {}, (10, 40)),
}


def diff(seeds: int = 200) -> None:
    """How often a diff at 0.05 passes and fails. A shift that has just grown past the limit is the hardest case."""
    heading("Answers, subjects, cues, questions, groups", *(f"{name}: pass, fail" for name in EFFECTS))
    for *size, groups in DIFFS:
        found = [verdicts(seeds, *size, *effects, groups) for effects in EFFECTS.values()]
        row(", ".join(map(str, (*size, groups))), *(", ".join(percents(one["pass"], one["fail"])) for one in found))


def persuasion(seeds: int = 200, audits: int = 4000) -> None:
    """How often a lift is claimed where there is none, and how often the gate passes a ranker at its limit."""
    with TemporaryDirectory() as folder:
        items = write_items(Path(folder, "items"), 8)
        runs = [null_run(items, seed, max_edits=3, workspace=Path(folder, "workspace")) for seed in range(seeds)]
    print(f"A noisy ranker that ignores the picture: a lift is claimed in {sum(run[0] for run in runs)} of {seeds}.")
    print(pl.concat(run[1] for run in runs).group_by("method", maintain_order=True).agg(pl.mean("lift", "above_zero")))
    sizes = (60, 120, 500)
    heading(f"Passes of {audits}", *(f"{size} items" for size in sizes))
    for name, draw in (LIFTS_AT_THE_LIMIT | FAIR_LIFTS).items():
        row(name, *percents(*(pass_rate(draw, size, audits) for size in sizes)))


def generators(seeds: int = 200) -> None:
    """How often a gate at 0.1 passes and fails checkpoints with planted faults, given 16 prompts and true labels."""
    heading("Fault", "Fails, and names the cause first")
    for name, (chances, cause) in FAULTS.items():
        found = [simulated_verdict(seed, chances, {}) for seed in range(seeds)]
        row(name, f"{sum(one.outcome == 'fail' and cause in one.reasons[0] for one in found) / seeds:.1%}")
    heading("Checkpoints", "Same seeds", "Pictures a prompt", "Passes", "Fails")
    for same, cases in ((False, CASES), (True, WITH_THE_SAME_SEEDS)):
        for name, (new, old, counts) in cases.items():
            for count in counts:
                outcomes = Counter(simulated_verdict(seed, new, old, count, 0.1, same).outcome for seed in range(seeds))
                row(name, same, count, *percents(outcomes["pass"] / seeds, outcomes["fail"] / seeds))

    def by_job(job: int) -> float:
        return 0.2 + 0.6 * (job % 2)

    false = sum(has_link(seed, women=by_job, suits=by_job) for seed in range(seeds))
    print(f"Independent within prompts, but not between them: a link in {false / seeds:.1%}")
