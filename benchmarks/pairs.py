"""All ordered pairs of 12 images: the local engine against one plain forward pass for each pair.

    python benchmarks/pairs.py FOLDER [--model ID] [--sample N]

The two are interleaved. With --sample, plain passes are timed and compared on that many pairs, evenly spread.
Exits with 1 if a target is missed.
"""

import argparse
import sys
import time
from itertools import permutations
from pathlib import Path

import numpy as np
from PIL import Image
from rivals import Plain

from askance.files.images import decode_image, looks_like_image
from askance.models.local.judge import LocalJudge
from askance.scorers.pairwise.scorer import choice_prompt

IMAGES, TARGET_RATIO, TARGET_DIFFERENCE = 12, 10, 1e-4


def main() -> None:
    """Time both ways on the same pairs, and compare their probabilities."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolVLM-256M-Instruct")
    parser.add_argument("--sample", type=int, default=IMAGES * (IMAGES - 1))
    arguments = parser.parse_args()
    files = [path for path in sorted(arguments.folder.iterdir()) if looks_like_image(path)][:IMAGES]
    pairs = list(permutations([decode_image(path.read_bytes()) for path in files], 2))
    prompt = choice_prompt("Which product would you buy?", local=True)
    judge, plain = LocalJudge(arguments.model, device="cpu"), Plain(arguments.model)
    warm_up = [Image.new("RGB", (64, 64), colour) for colour in ("red", "blue")]
    judge.judge(warm_up, [prompt])
    plain.probabilities(warm_up, prompt)

    sampled = set(np.linspace(0, len(pairs) - 1, arguments.sample).round().tolist())
    fast_time, plain_times, difference = 0.0, [], 0.0
    for number, pair in enumerate(pairs):
        started = time.perf_counter()
        fast = np.array(judge.judge(pair, [prompt])[0].probabilities)
        fast_time += time.perf_counter() - started
        if number in sampled:
            started = time.perf_counter()
            slow = np.array(plain.probabilities(pair, prompt))
            plain_times.append(time.perf_counter() - started)
            difference = max(difference, *np.abs(fast - slow), abs(fast[0] / fast.sum() - slow[0] / slow.sum()))

    ratio = np.mean(plain_times) * len(pairs) / fast_time
    print(f"{arguments.model}, float32, one tile, {len(pairs)} ordered pairs of {len(files)} images")
    print(f"plain    {np.mean(plain_times):.2f} s a pair, over {len(plain_times)} pairs")
    print(f"askance  {fast_time / len(pairs):.2f} s a pair, with the encodings")
    print(f"ratio    {ratio:.1f} (target: {TARGET_RATIO} or more)")
    print(f"largest difference in probability  {difference:.1e} (target: {TARGET_DIFFERENCE:.0e} or less)")
    sys.exit(not (ratio >= TARGET_RATIO and difference <= TARGET_DIFFERENCE))


if __name__ == "__main__":
    main()
