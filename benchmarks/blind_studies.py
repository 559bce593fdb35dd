"""How often a small blind study ranks its winner first, by simulation.

    python benchmarks/blind_studies.py [--studies 500]

Exits with 1 if a model that won every pairing was ever not first.
"""

import argparse
import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parent.parent / "tests/support"))
from voting import simulate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=500)
    count, missed = parser.parse_args().studies, 0
    for name, balanced in (("Balanced", True), ("Random", False)):
        studies = [simulate(np.random.default_rng(1000 + seed), balanced) for seed in range(count)]
        decided = [study for study in studies if study.won_every_pairing is not None]
        first = sum(study.ranked_first == study.won_every_pairing for study in decided)
        strongest = sum(study.strongest == study.won_every_pairing for study in decided)
        most_wins = sum(study.ranked_first in study.most_wins for study in studies)
        print(f"{name} orders, {count} studies. The model that is ranked first has the most wins in {most_wins}.")
        print(f"  One won every pairing in {len(decided)}. It is first in {first}, and the strongest in {strongest}.")
        missed += len(decided) - first
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
