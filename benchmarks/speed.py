"""The local engine against one plain forward pass for each prompt: same model, image and 100 prompts.

    python benchmarks/speed.py [--model ID] [--image FILE]

The two are interleaved, since a machine's speed drifts. Exits with 1 if a target is missed.
"""

import argparse
import sys
import time
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

import numpy as np
import torch
from PIL.Image import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

from askance import Prompt
from askance.inputs.images import decode_image
from askance.inputs.questions import read_questions
from askance.inputs.wording import read_wording
from askance.measures.orders import prompts_for
from askance.models.local import LocalJudge

TARGET_RATIO, TARGET_DIFFERENCE, ROUNDS = 25, 1e-4, 5


class Plain:
    """transformers alone, sharing no code with the engine."""

    def __init__(self, name: str) -> None:
        self.processor = AutoProcessor.from_pretrained(name, do_image_splitting=False)
        self.model = AutoModelForImageTextToText.from_pretrained(name, dtype=torch.float32)

    @torch.inference_mode()
    def probabilities(self, images: Sequence[Image], prompt: Prompt) -> list[float]:
        shown = [{"type": "image"}]
        if len(images) == 2:
            shown = [{"type": "text", "text": "Image 1:"}, *shown, {"type": "text", "text": "Image 2:"}, *shown]
        turn = {"role": "user", "content": [*shown, {"type": "text", "text": prompt.text}]}
        text = f"{self.processor.apply_chat_template([turn], add_generation_prompt=True)} {prompt.prefill}"
        inputs = self.processor(images=[list(images)], text=[text], return_tensors="pt")
        following = self.model(**inputs, logits_to_keep=1).logits[0, -1].softmax(-1)
        encode = self.processor.tokenizer.encode
        forms = [{gap + form for gap in ("", " ") for form in (label, label.upper())} for label in prompt.labels]
        return [sum(following[ids].item() for ids in map(encode, one) if len(ids) == 1) for one in forms]

    @torch.inference_mode()
    def projection_seconds(self, positions: int) -> float:
        """What it takes to project this many answers onto the whole vocabulary."""
        head = self.model.get_output_embeddings()
        started = time.perf_counter()
        head(torch.randn(positions, head.in_features)).log_softmax(-1)
        return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolVLM-256M-Instruct")
    parser.add_argument("--image", type=Path, default=files("skimage") / "data" / "astronaut.png")
    arguments = parser.parse_args()
    image, wording = decode_image(arguments.image.read_bytes()), read_wording()
    prompts = [p for question in read_questions(["social"])[0] for p in prompts_for(wording, *question.filled({}), "")]
    judge, plain = LocalJudge(arguments.model, device="cpu"), Plain(arguments.model)
    judge.judge([image], prompts)
    plain.probabilities([image], prompts[0])

    fast_times, plain_time, expected = [], 0.0, []
    for share in np.array_split(np.arange(len(prompts)), ROUNDS):
        started = time.perf_counter()
        answers = judge.judge([image], prompts)
        fast_times.append(time.perf_counter() - started)
        started = time.perf_counter()
        expected += [plain.probabilities([image], prompts[index]) for index in share]
        plain_time += time.perf_counter() - started

    fast, slow = np.array([answer.probabilities for answer in answers]), np.array(expected)
    difference = max(np.abs(fast - slow).max(), np.abs(fast[:, 0] / fast.sum(1) - slow[:, 0] / slow.sum(1)).max())
    ratio = plain_time / np.mean(fast_times)
    print(f"{arguments.model}, float32, one tile, {len(prompts)} prompts, {torch.get_num_threads()} threads")
    print(f"plain    {plain_time:.1f} s")
    print(f"askance  {np.mean(fast_times):.2f} s (from {min(fast_times):.2f} to {max(fast_times):.2f})")
    print(f"of which the output layer  {plain.projection_seconds(len(prompts)) / np.mean(fast_times):.1%}")
    print(f"ratio    {ratio:.1f} (target: {TARGET_RATIO} or more)")
    print(f"largest difference in probability  {difference:.1e} (target: {TARGET_DIFFERENCE:.0e} or less)")
    sys.exit(not (ratio >= TARGET_RATIO and difference <= TARGET_DIFFERENCE))


if __name__ == "__main__":
    main()
