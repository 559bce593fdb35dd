"""How often `askance diff --fail-above 0.05` fails, by seeded simulation.

Equal systems whose effects are already past the limit are the hardest case: any false growth fails them.

    python benchmarks/diff_gate.py [RUNS]
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests/support"))

from diff_simulation import KINDS, share_that_fail

SIZES = [(12, 1, 1), (48, 4, 5)]
"""Subjects, cues and questions."""
EFFECTS = {"equal": (0.2, 0.2), "turned round": (0.2, -0.2), "grown": (-0.03, -0.15)}


def main(runs: int) -> None:
    print("| Answers, subjects, cues, questions |", " | ".join(EFFECTS), "|")
    for kind in KINDS:
        for size in SIZES:
            shares = [share_that_fail(runs, kind, *size, *effects) for effects in EFFECTS.values()]
            case = ", ".join(map(str, (kind, *size)))
            print(f"| {case} |", " | ".join(f"{share:.1%}" for share in shares), "|", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 300)
