"""How does the CPU time of `askance rank --rivals 4` grow from 100 to 1,000 items, with a judge that costs nothing?

python benchmarks/rank_scale.py
"""

import sys
import tempfile
import time
from pathlib import Path

import askance

sys.path.insert(0, str(Path(__file__).parent.parent / "tests/support"))
from shoppers import Shopper, write_items


def seconds(items: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        listing = write_items(Path(folder, "items"), items)
        start = time.process_time()
        askance.rank(listing, model=Shopper(), rivals=4, workspace=Path(folder, "workspace"), progress=False)
        return time.process_time() - start


if __name__ == "__main__":
    seconds(5)  # The first run imports the libraries.
    few, many = seconds(100), seconds(1000)
    print(f"100 items: {few:.1f} s. 1,000 items: {many:.1f} s, which is {many / few:.1f} times as long.")
