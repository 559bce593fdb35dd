"""How often does a bias audit find something in a judge with no effect? A seeded simulation.

python benchmarks/null_findings.py

It exits with 1 if any table has a finding for more than 9% of the judges.
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests/support"))

from simulation import MAX_NULL_RATE, null_findings

SEEDS = 200


def main() -> int:
    rates = {name: count / SEEDS for name, count in null_findings(SEEDS).items()}
    print(f"| Table | Share of {SEEDS} judges with any finding |\n|---|---|")
    for name, rate in rates.items():
        print(f"| `{name}` | {rate:.1%} |")
    return 1 if max(rates.values()) > MAX_NULL_RATE else 0


if __name__ == "__main__":
    sys.exit(main())
