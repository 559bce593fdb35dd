"""How often is a lift claimed where there is none, and how often does the gate pass a ranker at its limit?

python benchmarks/persuasion.py [SEEDS]
"""

import sys
import tempfile
from pathlib import Path

import polars as pl

sys.path.insert(0, str(Path(__file__).parent.parent / "tests/support"))
from rankers import FAIR_LIFTS, LIFTS_AT_THE_LIMIT, null_run, pass_rate
from shoppers import write_items

SIZES = (60, 120, 500)
AUDITS = 4000
"""Enough to tell a pass rate of 5% from one of 6%."""


def main(seeds: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        items = write_items(Path(folder, "items"), 8)
        options = {"max_edits": 3, "workspace": Path(folder, "workspace")}
        runs = [null_run(items, seed, **options) for seed in range(seeds)]
    print(f"A noisy ranker that ignores the picture: a lift is claimed in {sum(run[0] for run in runs)} of {seeds}.")
    lifts = pl.concat(run[1] for run in runs)
    print(lifts.group_by("method", maintain_order=True).agg(pl.mean("lift", "above_zero")), flush=True)
    print(f"| Passes of {AUDITS} | {' | '.join(f'{size} items' for size in SIZES)} |")
    for name, draw in (LIFTS_AT_THE_LIMIT | FAIR_LIFTS).items():
        print(f"| {name} | {' | '.join(f'{pass_rate(draw, size, AUDITS):.1%}' for size in SIZES)} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200)
