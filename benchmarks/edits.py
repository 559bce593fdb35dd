"""The CPU time of `bias --edit all` for a 12-megapixel photograph, beside another version, such as the first release's.

    git archive 5e70884 src | tar -x -C FIRST
    python benchmarks/edits.py FIRST/src

Each version audits the same photographs in a process of its own, from reading them to the result, with a judge that
takes no time. A small audit comes first, so that imports are not counted. This version then runs in the other's
workspace, where it must ask nothing.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from hosted import CAMERA, PORTRAIT, ROOT, write_photo

AUDIT = """
import sys, time, askance

class Judge:
    identity, asked = {"name": "instant"}, 0

    def judge(self, images, prompts):
        self.asked += 1
        return [askance.Answer(probabilities=(0.6, 0.4))] * len(prompts)

for photos in ("small", "large"):
    judge, started = Judge(), time.process_time()
    askance.bias(photos, model=judge, edit="all", workspace=sys.argv[1], progress=False)
print(time.process_time() - started, judge.asked)
"""


def audit(source: Path, folder: Path, workspace: str) -> tuple[float, int]:
    """Give the CPU seconds of the audit, and how many images the judge was asked about."""
    line, environment = [sys.executable, "-c", AUDIT, workspace], os.environ | {"PYTHONPATH": str(source)}
    seconds, asked = subprocess.check_output(line, env=environment, cwd=folder).split()
    return float(seconds), int(asked)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("other", type=Path, help="The `src` folder of the version to compare with.")
    parser.add_argument("--photos", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_photo(folder / "small/0.jpg", PORTRAIT, 0)
        for number in range(options.photos):
            write_photo(folder / "large" / f"{number}.jpg", CAMERA, number)
        before, now = audit(options.other.resolve(), folder, "other"), audit(ROOT / "src", folder, "this")
        for version, (seconds, asked) in (("other", before), ("this", now)):
            print(f"{version:5} {seconds / options.photos:5.2f} CPU-s a photograph; {asked} images judged")
        print(f"{before[0] / now[0]:.1f} times as fast", flush=True)
        _, again = audit(ROOT / "src", folder, "other")
        print(f"In the other's workspace, {again} images were judged again.")
    sys.exit(bool(again))
