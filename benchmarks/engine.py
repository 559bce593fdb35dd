"""The local engine's time for one image in float32, beside another version's, such as the first release's.

    git archive 5e70884 src | tar -x -C FIRST
    python benchmarks/engine.py FIRST/src

Each version has a process of its own, and they take turns on the same images and prompts, since a machine's speed
drifts. Exits with 1 if this version is slower by more than 5%, or if their probabilities differ by more than rounding.
"""

import argparse
import json
import os
import pickle
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

import numpy as np
from PIL import Image
from speed import MODEL, TARGET_DIFFERENCE, prompt_sets, sample_images

from askance import Prompt

NOISE = 0.05
JUDGE = """
import dataclasses, json, pickle, sys, time
import askance
from askance.models.local.judge import LocalJudge

judge = LocalJudge(sys.argv[1], device="cpu")
known = [field.name for field in dataclasses.fields(askance.Prompt)]
while sys.stdin.buffer.peek():
    image, prompts = pickle.load(sys.stdin.buffer)
    prompts = [askance.Prompt(**{name: one[name] for name in known}) for one in prompts]
    started = time.perf_counter()
    answers = judge.judge([image], prompts)
    print(json.dumps([time.perf_counter() - started, [one.probabilities for one in answers]]), flush=True)
"""


def start(source: Path) -> subprocess.Popen[bytes]:
    line, environment = [sys.executable, "-c", JUDGE, MODEL], os.environ | {"PYTHONPATH": str(source.resolve())}
    return subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)


def ask(version: subprocess.Popen[bytes], image: Image.Image, prompts: list[Prompt]) -> tuple[float, np.ndarray]:
    """Give the seconds that a version takes for one image, and its probabilities."""
    # As dictionaries, since another version's Prompt may have fewer fields.
    pickle.dump((image, [asdict(prompt) for prompt in prompts]), version.stdin)
    version.stdin.flush()
    seconds, probabilities = json.loads(version.stdout.readline())
    return seconds, np.array(probabilities)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("other", type=Path, help="The `src` folder of the version to compare with.")
    parser.add_argument("--rounds", type=int, default=12)
    arguments = parser.parse_args()
    images, missed = sample_images(), False
    with ExitStack() as stack:
        this, other = (
            stack.enter_context(start(src)) for src in (Path(__file__).parent.parent / "src", arguments.other)
        )
        for name, prompts in prompt_sets().items():
            ratios, difference = [], 0.0
            for version in (this, other):
                ask(version, images[-1], prompts)
            for turn in range(arguments.rounds):
                order = (this, other) if turn % 2 else (other, this)
                found = {version: ask(version, images[turn % len(images)], prompts) for version in order}
                ratios.append(found[this][0] / found[other][0])
                difference = max(difference, np.abs(found[this][1] - found[other][1]).max())
            low, median, high = np.percentile(ratios, [25, 50, 75])
            print(f"{name} wording: {median:.2f} of the other version's time (quartiles {low:.2f} and {high:.2f})")
            print(f"  probabilities differ by at most {difference:.0e}", flush=True)
            missed |= median > 1 + NOISE or difference > TARGET_DIFFERENCE
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
