"""The parts of the benchmark commands, and what they share. They use the tests' fakes, so those are on the path."""

import sys
from pathlib import Path

BENCHMARKS = Path(__file__).resolve().parents[1]
DATA = BENCHMARKS / "data"
sys.path.insert(0, str(BENCHMARKS.parent / "tests/support"))
