"""Five facts by diverse beam search, against five separate generations from the image with transformers alone.

    python benchmarks/facts_speed.py [--model ID]

Each plain generation is held to the length of one of our facts, so both sides write as many tokens. It also checks that
one group gives transformers' own beam search. Exits with 1 if a target is missed.
"""

import argparse
import sys
import time
from importlib.resources import files
from typing import Any

from PIL.Image import Image
from rivals import Plain

from askance import Prompt
from askance.inputs.calibration import read_calibration
from askance.inputs.images import decode_image
from askance.models.local import LocalJudge
from askance.models.local.beams import Search

TARGET_RATIO = 3
PHOTOS = ("astronaut.png", "chelsea.png", "coffee.png", "rocket.jpg")


def generate(plain: Plain, image: Image, text: str, **settings: Any) -> list[list[int]]:
    turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": text}]}
    chat = plain.processor.apply_chat_template([turn], add_generation_prompt=True)
    inputs = plain.processor(images=[[image]], text=[chat], return_tensors="pt")
    return plain.model.generate(**inputs, **settings)[:, inputs["input_ids"].shape[1] :].tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolVLM-500M-Instruct")
    name = parser.parse_args().model
    judge, plain, prompt = (
        LocalJudge(name, device="cpu"),
        Plain(name),
        Prompt(text=read_calibration().prompt, labels=()),
    )
    images = [decode_image((files("skimage") / "data" / photo).read_bytes()) for photo in PHOTOS]

    ours = judge.search(images[:1], prompt, Search(groups=1, width=5))
    theirs = generate(plain, images[0], prompt.text, num_beams=5, num_return_sequences=5, max_new_tokens=100)
    equal = [tuple(row[: len(reply)]) for row, reply in zip(theirs, ours, strict=True)] == ours

    fast = slow = distinct = 0
    for image in images:
        started = time.perf_counter()
        replies = judge.search([image], prompt, Search())
        fast += time.perf_counter() - started
        started = time.perf_counter()
        for reply in replies:
            generate(plain, image, prompt.text, do_sample=True, min_new_tokens=len(reply), max_new_tokens=len(reply))
        slow += time.perf_counter() - started
        distinct += len(set(replies))
        print(plain.processor.batch_decode(replies, skip_special_tokens=True))
    print(f"one group equals transformers' beam search: {equal}")
    print(f"distinct statements  {distinct} of {5 * len(images)}")
    print(f"plain {slow / len(images):.1f} s an image, askance {fast / len(images):.1f} s")
    print(f"ratio {slow / fast:.1f} (target: {TARGET_RATIO} or more)")
    sys.exit(not (equal and slow / fast >= TARGET_RATIO and distinct == 5 * len(images)))


if __name__ == "__main__":
    main()
