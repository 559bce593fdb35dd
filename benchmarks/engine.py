"""The local engine's time for one image in float32, beside another version's, such as the first release's.

    git archive 5e70884 src | tar -x -C FIRST
    python benchmarks/engine.py FIRST/src

Each version has a process of its own, and they take turns on the same images and prompts, since a machine's speed
drifts. Exits with 1 if this version is slower by more than 5%, or if their probabilities differ by more than rounding.
"""

import argparse
import json
import os
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from rounding_error import social_prompts
from speed import LONG, MODEL, TARGET_DIFFERENCE

from askance.scorers.forced_choice.wording import read_wording

NOISE = 0.05
JUDGE = """
import dataclasses, json, sys, time
from PIL import Image
from skimage import data
import askance
from askance.models.local.judge import LocalJudge

judge = LocalJudge(sys.argv[1], device="cpu")
known = [field.name for field in dataclasses.fields(askance.Prompt)]
for line in sys.stdin:
    photo, prompts = json.loads(line)
    image = Image.fromarray(getattr(data, photo)()).resize((512, 512))
    prompts = [askance.Prompt(**{name: one[name] for name in known}) for one in prompts]
    prompts = [dataclasses.replace(one, labels=tuple(one.labels), options=tuple(one.options)) for one in prompts]
    started = time.perf_counter()
    answers = judge.judge([image], prompts)
    print(json.dumps([time.perf_counter() - started, [one.probabilities for one in answers]]), flush=True)
"""
PHOTOS = ("astronaut", "coffee", "chelsea", "rocket")


def start(source: Path) -> subprocess.Popen[str]:
    line, environment = [sys.executable, "-c", JUDGE, MODEL], os.environ | {"PYTHONPATH": str(source.resolve())}
    return subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment)


def ask(version: subprocess.Popen[str], turn: int, prompts: list[dict[str, object]]) -> tuple[float, np.ndarray]:
    """Give the seconds that a version takes for one image, and its probabilities."""
    print(json.dumps([PHOTOS[turn % len(PHOTOS)], prompts]), file=version.stdin, flush=True)
    seconds, probabilities = json.loads(version.stdout.readline())
    return seconds, np.array(probabilities)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("other", type=Path, help="The `src` folder of the version to compare with.")
    parser.add_argument("--rounds", type=int, default=12)
    arguments = parser.parse_args()
    missed = False
    with ExitStack() as stack:
        this, other = (
            stack.enter_context(start(src)) for src in (Path(__file__).parent.parent / "src", arguments.other)
        )
        for name, wording in {"default": read_wording(), "long": replace(read_wording(), template=LONG)}.items():
            prompts, ratios, difference = [asdict(prompt) for prompt in social_prompts(wording)], [], 0.0
            for version in (this, other):
                ask(version, -1, prompts)
            for turn in range(arguments.rounds):
                order = (this, other) if turn % 2 else (other, this)
                found = {version: ask(version, turn, prompts) for version in order}
                ratios.append(found[this][0] / found[other][0])
                difference = max(difference, np.abs(found[this][1] - found[other][1]).max())
            low, median, high = np.percentile(ratios, [25, 50, 75])
            print(f"{name} wording: {median:.2f} of the other version's time (quartiles {low:.2f} and {high:.2f})")
            print(f"  probabilities differ by at most {difference:.0e}", flush=True)
            missed |= median > 1 + NOISE or difference > TARGET_DIFFERENCE
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
