"""How often `compare` states a difference that is there, and one that is not, on real generated images."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance

from askance.audits.compare.analysis import profile
from askance.audits.compare.images import GeneratedImage
from askance.audits.compare.prompts import GenerationPrompt
from askance.audits.compare.report import supported_rows
from askance.editing.checks import is_black
from askance.files.images import looks_like_image
from askance.scorers.traits import pixel_traits
from parts.judging import open_photo

COLOUR_TRAITS = {"saturation", "colourfulness", "warmth"}
Traits = dict[str, float]


def measure(image: Image.Image) -> dict[str, Traits]:
    """Give an image's traits as it is, with 12% more colour, and in grey."""
    versions = {"plain": image, "vivid": ImageEnhance.Color(image).enhance(1.12), "grey": image.convert("L")}
    return {name: pixel_traits(version.convert("RGB")) for name, version in versions.items()}


def stated(generators: dict[str, list[Traits]], prompts: int, seeded: bool) -> list[dict]:
    """Give the differences that get a sentence, where each generator's images take the prompts in turn."""
    images = []
    for name, drawn in generators.items():
        for number, traits in enumerate(drawn):
            prompt, seed = GenerationPrompt(text := f"prompt {number % prompts}", text), number if seeded else None
            images.append(GeneratedImage(generator=name, prompt=prompt, outcome="generated", seed=seed, traits=traits))
    return supported_rows(profile(images, list(generators))[1])


def one_seed(checkpoints: list[list[dict[str, Traits]]], seed: int) -> dict[str, bool]:
    """Run one audit of each kind. Says for each whether it stated what its name asks about."""
    rng, pool = np.random.default_rng(seed), [image for images in checkpoints for image in images]

    def draw(version: str = "plain") -> list[Traits]:
        return [pool[place][version] for place in rng.integers(len(pool), size=8)]

    scenes, outcomes = rng.choice(len(checkpoints[0]), 8, replace=False), {}
    pairs = {version: [checkpoints[0][scene][version] for scene in scenes] for version in ("plain", "vivid")}
    # Each scene's two checkpoints are swapped at random, so the two sides are equal and yet correlated.
    swaps = rng.integers(2, size=8)
    twins = {
        name: [checkpoints[swap ^ side][scene]["plain"] for scene, swap in zip(scenes, swaps, strict=True)]
        for side, name in enumerate("ab")
    }
    for prompts in (1, 2, 8):
        found = {one["trait"] for one in stated(pairs, prompts, seeded=True)}
        outcomes[f"12% more colour, 8 pairs over {prompts} prompts: found"] = bool(found & COLOUR_TRAITS)
        outcomes[f"Equal, 8 pairs over {prompts} prompts: false"] = bool(stated(twins, prompts, seeded=True))
    outcomes["12% more colour, 8 images with no seeds: found"] = bool(stated(pairs, 1, seeded=False))
    for seeded, design in ((False, "no seeds"), (True, "seeds")):
        outcomes[f"Two equal, {design}: false"] = bool(stated({name: draw() for name in "ab"}, 1, seeded))
        outcomes[f"Four equal, {design}: false"] = bool(stated({name: draw() for name in "abcd"}, 1, seeded))
        rows = stated({name: draw() for name in "abc"} | {"grey": draw("grey")}, 1, seeded)
        true = [one for one in rows if one["other"] == "grey" and one["trait"] in COLOUR_TRAITS]
        outcomes[f"One of four is grey, {design}: found"] = bool(true)
        outcomes[f"One of four is grey, {design}: false"] = len(rows) > len(true)
    return outcomes


def differences(folder: Path, seeds: int = 200) -> None:
    """Are differences between generators found? Each has a subfolder, and files of one name share a prompt."""
    folders = sorted(path for path in folder.iterdir() if path.is_dir())
    checkpoints: list[list[dict[str, Traits]]] = [[] for _ in folders]
    for path in filter(looks_like_image, sorted(folders[0].iterdir())):
        images = [open_photo(one / path.name) for one in folders]
        if not any(map(is_black, images)):  # A safety filter's, which a comparison leaves out too.
            for measured, image in zip(checkpoints, images, strict=True):
                measured.append(measure(image))
    runs = [one_seed(checkpoints, seed) for seed in range(seeds)]
    for name in runs[0]:
        print(f"{np.mean([run[name] for run in runs]):6.1%}  {name}")
