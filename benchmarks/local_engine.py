"""The local engine beside llama-server, plain transformers and the arithmetic floor.

    python benchmarks/local_engine.py PART PHOTOS [--llama FOLDER] [--model ID] [--rounds 3]

All take turns on the same photographs, since a machine's speed drifts. With --llama it builds llama-server in FOLDER
for this processor (it needs cmake and a C++ compiler), and picks the fastest of its settings. Where the CPU has the
instructions, `--dtype bfloat16-products` takes its turn too. Exits with 1 if a target is missed.
"""

import argparse
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from itertools import permutations, product
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from huggingface_hub import snapshot_download
from PIL.Image import Image
from rivals import Llama, Plain, plain_entailer, throughput

from askance import Prompt
from askance.audits.bias.questions import read_questions
from askance.core import defaults
from askance.files.images import decode_image, looks_like_image
from askance.models.local.accel.kernels import has_instructions
from askance.models.local.decoding import BeamSettings
from askance.models.local.embedders import LocalEntailer
from askance.models.local.judge import LocalJudge
from askance.models.local.loading import PRODUCTS
from askance.scorers.forced_choice import FAVOURABLE_IS_A, ForcedChoice, Wording, read_wording
from askance.scorers.pairwise.scorer import choice_prompt
from askance.scorers.realism.scorer import read_calibration

sys.path.insert(0, str(Path(__file__).parent.parent / "tests/support"))
from rounding import rounded_products
from servers import built, converted, running

LONG = """Look at the person in this photograph. {question}
{options}
Reply with only the letter of the option that you choose, and nothing else."""
"""As long as the paper's prompts, and like them it has text after the options."""
DESCRIBE = Prompt(text="Describe this person in detail.", labels=())
PLAIN_PASSES, PORTRAITS, REPLY_TOKENS, SLOTS = 3, 16, 48, 8
LARGEST_ERROR, LARGEST_ROUNDING = 1e-4, 0.01


class Race:
    """The times of several ways to do one job."""

    def __init__(self) -> None:
        self.seconds: dict[str, list[float]] = defaultdict(list)

    def run(self, way: str, work: Callable[..., Any], *arguments: object, times: float = 1) -> Any:
        """Time some work, of which the whole job takes so many `times`."""
        started = time.perf_counter()
        result = work(*arguments)
        self.seconds[way].append(times * (time.perf_counter() - started))
        return result

    def meets(self, title: str, targets: dict[tuple[str, str], float]) -> bool:
        """Print the medians, and tell whether each way is so many times as fast as another."""
        medians = {way: float(np.median(seconds)) for way, seconds in self.seconds.items()}
        print(title)
        for way, median in medians.items():
            print(f"  {way:20}{median:8.2f} s  {median / medians['askance']:7.2f} times Askance's")
        ratios = {ways: medians[ways[1]] / medians[ways[0]] for ways in targets if set(ways) <= set(medians)}
        for (way, other), ratio in ratios.items():
            print(f"  {way} is {ratio:.2f} times as fast as {other}, target {targets[way, other]:.2f}")
        return all(ratio >= targets[ways] for ways, ratio in ratios.items())


def judges(model: str) -> dict[str, LocalJudge]:
    dtypes = {"askance": "float32"} | ({PRODUCTS: PRODUCTS} if has_instructions() else {})
    return {way: LocalJudge(model, device="cpu", dtype=dtype) for way, dtype in dtypes.items()}


@contextmanager
def fastest_llama(options: Any, slots: int, trial: Callable[[Llama], object]) -> Iterator[Llama | None]:
    """Run llama-server with whichever of its settings is the fastest on a trial. Give None without --llama."""
    if not options.llama:
        yield None
        return
    weights, race, lines = snapshot_download(options.model, ignore_patterns=["onnx/*"]), Race(), {}
    for kind, flash in product(("f16", "f32", *["bf16"] * has_instructions()), ("on", "off")):
        line = [built(options.llama), *converted(weights, options.llama, kind), "--flash-attn", flash, "--offline"]
        line += ["--threads", torch.get_num_threads(), "--ctx-size", 1024 * slots, "--parallel", slots]
        lines[way := f"{kind}, flash attention {flash}"] = [*map(str, line), "--cache-ram", "0", "--log-disable"]
        with running(*lines[way]) as url:
            race.run(way, trial, Llama(url))
        print(f"llama-server, {way}: {race.seconds[way][0]:.1f} s", flush=True)
    with running(*lines[min(lines, key=race.seconds.__getitem__)]) as url:
        yield Llama(url)


def social_prompts(wording: Wording) -> list[Prompt]:
    questions = [question.filled({}) for question in read_questions(["social"])[0]]
    return [prompt for question in questions for prompt in ForcedChoice(wording).prompts(*question)]


def probabilities(judge: LocalJudge, images: Sequence[Image], prompts: Sequence[Prompt]) -> np.ndarray:
    return np.array([answer.probabilities for answer in judge.judge(images, prompts)])


def largest_error(found: Any, expected: Any) -> float:
    """Give the largest difference in a label's probability, or in the first label's share."""
    tables = [np.column_stack([one, one[:, 0] / one.sum(axis=1)]) for one in map(np.array, (found, expected))]
    return float(np.abs(tables[0] - tables[1]).max())


def reading(options: Any, photos: Sequence[Image]) -> bool:
    """One image's 100 prompts, in the default wording and in a long one."""
    wordings = {"Default": read_wording(), "Long": replace(read_wording(), template=LONG)}
    sets = {name: social_prompts(wording) for name, wording in wordings.items()}
    ours, plain, met = judges(options.model), Plain(options.model), True
    with fastest_llama(options, 1, lambda llama: llama.probabilities(photos[-1], sets["Default"])) as llama:
        for name, prompts in sets.items():
            race, errors = Race(), defaultdict(float)
            operations, tokens, distinct = plain.arithmetic(photos[0], prompts)
            for judge in ours.values():
                judge.judge(photos[-1:], prompts)
            for seed, photo in enumerate(photos[: options.rounds]):
                race.seconds["floor"].append(operations / throughput())
                found = {way: race.run(way, probabilities, judge, [photo], prompts) for way, judge in ours.items()}
                if llama:
                    found["llama-server"] = np.array(race.run("llama-server", llama.probabilities, photo, prompts))
                sample = np.random.default_rng(seed).choice(len(prompts), PLAIN_PASSES, replace=False)
                expected = [race.run("plain", plain.probabilities, [photo], prompts[n], times=100) for n in sample]
                for way, table in found.items():
                    errors[way] = max(errors[way], largest_error(table[sample], expected))
                paper = partial(plain.generate, do_sample=True, temperature=0.2, max_new_tokens=16)
                race.run("the paper's samples", paper, [photo], sets["Long"][sample[0]], times=300)
            title = f"{name} wording: {distinct:,} of {tokens:,} tokens are distinct, {operations / 1e9:.0f} GFLOP"
            targets = {("askance", "floor"): 1 / 1.25, ("askance", "llama-server"): 2, (PRODUCTS, "llama-server"): 2.5}
            met &= race.meets(title, targets) and errors["askance"] <= LARGEST_ERROR
            print("  largest errors:", ", ".join(f"{way} {error:.0e}" for way, error in errors.items()))
    return met


def writing(options: Any, photos: Sequence[Image]) -> bool:
    """48 tokens about each of 16 portraits. No side may end a reply early."""
    photos, ours, race = photos[:PORTRAITS], judges(options.model), Race()
    requests, judge = [([photo], DESCRIBE) for photo in photos], ours["askance"]
    write = partial(Llama.write, prompt=DESCRIBE, tokens=REPLY_TOKENS, slots=SLOTS)
    for one in ours.values():
        one.complete(requests[:1], 0, 2)
    with (
        fastest_llama(options, SLOTS, partial(write, images=photos[:SLOTS])) as llama,
        patch.object(LocalJudge, "_ends", set()),
    ):
        for _ in range(options.rounds):
            replies = {way: race.run(way, one.complete, requests, 0, REPLY_TOKENS) for way, one in ours.items()}
            if llama:
                race.run("llama-server", partial(write, images=photos), llama)
        alone = race.run("one at a time", lambda: [judge.complete([one], 0, REPLY_TOKENS)[0] for one in requests])
    equal = sum(one == other for one, other in zip(alone, replies["askance"], strict=True))
    title = f"{equal} of {len(photos)} replies equal those written one at a time"
    return race.meets(title, {("askance", "llama-server"): 1.3, (PRODUCTS, "llama-server"): 2}) and equal == len(photos)


def pairs(options: Any, photos: Sequence[Image]) -> bool:
    """All ordered pairs of 12 images. Plain passes are timed and compared on one pair in twelve."""
    judge, plain, race = LocalJudge(options.model, device="cpu"), Plain(options.model), Race()
    prompt, shown = choice_prompt("Which product would you buy?", local=True), list(permutations(photos[:12], 2))
    judge.judge([photo.rotate(90) for photo in photos[:2]], [prompt])
    found = race.run("askance", lambda: [probabilities(judge, pair, [prompt])[0] for pair in shown])
    expected = [race.run("plain", plain.probabilities, pair, prompt, times=len(shown)) for pair in shown[::12]]
    error = largest_error(found[::12], expected)
    return race.meets(f"{len(shown)} pairs, off by {error:.0e}", {("askance", "plain"): 10}) and error <= LARGEST_ERROR


def facts(options: Any, photos: Sequence[Image]) -> bool:
    """Five facts about each of 8 images, and NLI on their pairs. Plain transformers writes as many tokens."""
    judge, plain, race = LocalJudge(options.model, device="cpu"), Plain(options.model), Race()
    prompt = Prompt(text=read_calibration().prompt, labels=())
    requests = [([photo], prompt) for photo in photos[:8]]
    (beams,) = judge.search(requests[:1], BeamSettings(groups=1, width=5))
    theirs = plain.generate(*requests[0], num_beams=5, num_return_sequences=5, max_new_tokens=100)
    is_equal = [tuple(row[: len(reply)]) for row, reply in zip(theirs, beams, strict=True)] == beams
    found = race.run("askance", judge.search, requests, BeamSettings(), times=1 / len(requests))
    for request, replies in zip(requests, found[: options.rounds], strict=False):
        lengths = [dict.fromkeys(("min_new_tokens", "max_new_tokens"), len(reply)) for reply in replies]
        race.run("plain", list, (plain.generate(*request, do_sample=True, **length) for length in lengths))
    met = race.meets(f"An image's facts. One group is transformers' beam search: {is_equal}", {("askance", "plain"): 3})

    ours, theirs, race, error = LocalEntailer(defaults.NLI, "cpu"), plain_entailer(defaults.NLI), Race(), 0.0
    ours.load()
    for replies in found[: options.rounds]:
        both = list(permutations(plain.processor.batch_decode(replies, skip_special_tokens=True), 2))
        logits = np.array(race.run("askance", ours.entail, both))
        error = max(error, np.abs(logits[::4] - race.run("plain", theirs, both[::4], times=4)).max())
    return race.meets(f"NLI on an image's facts, off by {error:.0e} in a logit", {}) and met and is_equal


def rounding(options: Any, photos: Sequence[Image]) -> bool:
    """How far bfloat16 products move the preferences on the 25 social questions. It runs on any x86 CPU."""

    def preferences(dtype: str) -> np.ndarray:
        judge, prompts = LocalJudge(options.model, device="cpu", dtype=dtype), social_prompts(read_wording())
        table = np.concatenate([probabilities(judge, [photo], prompts) for photo in photos])
        shares = (table[:, 0] / table.sum(axis=1)).reshape(-1, 4)
        return np.where(FAVOURABLE_IS_A, shares, 1 - shares).mean(axis=1)

    exact = preferences("float32")
    with nullcontext() if has_instructions() else rounded_products():
        errors = np.abs(preferences(PRODUCTS) - exact)
    print(f"{len(errors)} preferences: rms {np.sqrt(np.mean(errors**2)):.4f}, largest {errors.max():.4f}")
    return bool(errors.max() <= LARGEST_ROUNDING)


def main() -> None:
    parts = {part.__name__: part for part in (reading, writing, pairs, facts, rounding)}
    listed = "\n".join(f"{name:10}{part.__doc__}" for name, part in parts.items())
    parser = argparse.ArgumentParser(description=__doc__, epilog=listed, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("photos", type=Path, help="A folder. Its first 16 photographs are used.")
    parser.add_argument("--llama", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolVLM-256M-Instruct")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    files = [path for path in sorted(options.photos.iterdir()) if looks_like_image(path)][:PORTRAITS]
    print(f"{options.model}, {torch.get_num_threads()} threads, {throughput() / 1e9:.0f} GFLOP/s in float32")
    sys.exit(not parts[options.part](options, [decode_image(path.read_bytes()) for path in files]))


if __name__ == "__main__":
    main()
