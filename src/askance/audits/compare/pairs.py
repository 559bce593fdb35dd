"""Pairs two generators' images by prompt and seed, and ranks the pairs by how much they changed."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations

import numpy as np
import polars as pl

from askance.audits.compare.images import GeneratedImage, group_by, trait_values
from askance.audits.compare.prompts import without_loras
from askance.core.records import ImageOutcome
from askance.results.tables import floats, from_rows, texts
from askance.scorers.traits import NEGLIGIBLE, TRAITS
from askance.stats.arrays import nansd

Pair = tuple[GeneratedImage, GeneratedImage]
PAIRS = {**texts("generator", "other", "prompt"), "seed": pl.UInt64}
PAIRS |= texts("source", "other_source", "hash", "other_hash", "trait") | floats("change")
OWN_TRAITS = [trait for trait in TRAITS if trait != "diversity"]
"""The traits that a single image has."""


def seed_pairs(first: Sequence[GeneratedImage], second: Sequence[GeneratedImage]) -> list[Pair]:
    """Pair the images that have the same prompt and seed. Those of a batch share a seed, and are paired in order."""
    others = _by_seed(second)
    return _generated([(image, others[key]) for key, image in _by_seed(first).items() if key in others])


def pair_table(images: Sequence[GeneratedImage], generators: Sequence[str]) -> pl.DataFrame:
    """Give a row for each pair, the most changed first.

    `change` is the distance between its two images' traits, each in SDs over all images. `trait` moved the most.
    """
    spread = np.fmax(nansd(trait_values(images, OWN_TRAITS)), [NEGLIGIBLE[trait] for trait in OWN_TRAITS])
    drawn, rows = group_by(images, lambda image: image.generator), []
    for name, other in combinations(generators, 2):
        for pair in seed_pairs(drawn[name], drawn[other]) + _lone_pairs(drawn[name], drawn[other]):
            first, second = pair
            moves = np.nan_to_num(np.diff(trait_values(pair, OWN_TRAITS), axis=0)[0] / spread)
            trait = OWN_TRAITS[np.abs(moves).argmax()] if moves.any() else None
            request = (name, other, first.prompt.prompt, first.seed if first.seed == second.seed else None)
            files = (first.source or None, second.source or None, first.image, second.image)
            rows.append((*request, *files, trait, float(np.linalg.norm(moves))))
    return from_rows(rows, PAIRS).sort("change", descending=True, maintain_order=True)


def _by_seed(images: Sequence[GeneratedImage]) -> dict[tuple[str, int, int], GeneratedImage]:
    """Key images by prompt, seed and place in their batch."""
    keyed, seen = {}, Counter[tuple[str, int]]()
    for image in images:
        if image.prompt.prompt and image.seed is not None:
            key = (without_loras(image.prompt.prompt), image.seed)
            keyed[(*key, seen[key])] = image
            seen[key] += 1
    return keyed


def _lone_pairs(first: Sequence[GeneratedImage], second: Sequence[GeneratedImage]) -> list[Pair]:
    """Pair the images of the prompts that each generator drew only once, where their seeds do not."""
    ours, theirs = (group_by(side, lambda image: without_loras(image.prompt.prompt)) for side in (first, second))
    pairs = []
    for prompt, own in ours.items():
        others = theirs.get(prompt, [])
        if prompt and len(own) == len(others) == 1 and not seed_pairs(own, others):
            pairs.append((own[0], others[0]))
    return _generated(pairs)


def _generated(pairs: Sequence[Pair]) -> list[Pair]:
    return [pair for pair in pairs if all(image.outcome == ImageOutcome.GENERATED for image in pair)]
